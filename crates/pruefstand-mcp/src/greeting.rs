//! Finds out which revision a server speaks, and opens the conversation in it.

use std::time::Duration;

use pruefstand_core::Observation;
use pruefstand_core::json::Raw;
use pruefstand_core::text::shorten;
use serde_json::{Value, json};

use crate::{Client, Era, Error, RpcError};

pub const MODERN: &str = "2026-07-28";
pub const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";

/// Some legacy servers never answer a method that they do not know.
const PROBE_PATIENCE: Duration = Duration::from_secs(4);

/// The server is there but did not take this way of opening.
type Refused = Error;

impl Client {
    pub(crate) async fn greet(&mut self) -> Result<(), Error> {
        let patience = self.settings.timeout;
        if self.settings.era == Era::Modern && self.discover(patience.min(PROBE_PATIENCE)).await?.is_ok() {
            return Ok(());
        }
        let Err(refusal) = self.initialize().await? else { return Ok(()) };
        if self.discover(patience).await?.is_ok() {
            return Ok(());
        }
        if let Some(http) = self.link.as_http() {
            http.set_version(None);
            match tokio::time::timeout(patience, http.fall_back()).await {
                Ok(Ok(())) => return self.initialize().await?,
                Ok(Err(error @ Error::Unusable(_))) => return Err(error),
                _ => {}
            }
        }
        Err(refusal)
    }

    async fn discover(&mut self, patience: Duration) -> Result<Result<(), Refused>, Error> {
        self.enter(Era::Modern, Some(MODERN));
        let offers_modern =
            |versions: &Value| versions.as_array().is_some_and(|versions| versions.contains(&json!(MODERN)));
        let mut answer = self.exchange("server/discover", json!({}), patience).await;
        if let Ok(Err(error)) = &answer
            && error.code == RpcError::UNSUPPORTED_VERSION
            && offers_modern(&error.data["supported"])
        {
            answer = self.exchange("server/discover", json!({}), patience).await;
        }
        let result = match answer {
            Err(error @ Error::Timeout { .. }) => return Ok(Err(error)),
            answer => match sort("server/discover", answer)? {
                Ok(result) => result,
                Err(refusal) => return Ok(Err(refusal)),
            },
        };
        // Some old servers answer every unknown method with an empty result.
        if !result.member("supportedVersions").is_some_and(|versions| offers_modern(&versions.value())) {
            return Ok(Err(Error::Unusable(format!("does not offer revision {MODERN}"))));
        }
        self.greeting = vec![("protocolVersion".to_owned(), Raw::of(&MODERN))];
        let info = result.member("_meta").and_then(|meta| meta.member(SERVER_INFO));
        self.greeting.extend(info.map(|info| ("serverInfo".to_owned(), info)));
        self.greeting.extend(own_members(&result, &[]));
        let announces = |list: &str| self.capabilities()[list]["listChanged"] == true;
        let wanted: Value = ["tools", "prompts", "resources"]
            .into_iter()
            .filter(|list| announces(list))
            .map(|list| (format!("{list}ListChanged"), true))
            .collect();
        if wanted != json!({}) {
            self.start("subscriptions/listen", json!({"notifications": wanted})).await;
        }
        Ok(Ok(()))
    }

    async fn initialize(&mut self) -> Result<Result<(), Refused>, Error> {
        self.enter(Era::Legacy, None);
        let mut offer = LEGACY[0];
        let result = loop {
            let persona = &self.settings.persona;
            let info = json!({"name": persona.name, "version": persona.version});
            let params = json!({"protocolVersion": offer, "capabilities": persona.capabilities, "clientInfo": info});
            let answer = self.exchange("initialize", params, self.settings.timeout).await;
            // A server should answer with its own revision, but some refuse and name it.
            let named = answer.as_ref().ok().and_then(|answer| answer.as_ref().err()).and_then(|error| {
                let text = format!("{} {}", error.message, error.data);
                LEGACY.into_iter().find(|older| *older < offer && text.contains(older))
            });
            match (named, sort("initialize", answer)?) {
                (_, Ok(result)) => break result,
                (Some(older), _) => offer = older,
                (None, Err(refusal)) => return Ok(Err(refusal)),
            }
        };
        let Some(version) = result.member("protocolVersion").and_then(|version| version.string()) else {
            return Ok(Err(Error::Unusable("answered initialize without a protocolVersion".to_owned())));
        };
        if !LEGACY.contains(&&*version) && version != MODERN {
            self.observe(Observation::Breach(format!("it speaks the unknown revision {}", shorten(&version, 40))));
        }
        self.enter(Era::Legacy, Some(&version));
        self.greeting = own_members(&result, &[]);
        self.tell(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await;
        if let Some(http) = self.link.as_http() {
            http.listen();
        }
        Ok(Ok(()))
    }

    fn enter(&mut self, era: Era, version: Option<&str>) {
        self.era = era;
        if let Some(http) = self.link.as_http() {
            http.set_version(version);
        }
    }

    pub(crate) fn capabilities(&self) -> Value {
        let member = self.greeting.iter().rfind(|(key, _)| key == "capabilities");
        member.map(|(_, raw)| raw.value()).unwrap_or_default()
    }
}

/// Tells a refusal, after which another way of opening may work, from the end of the link.
fn sort(method: &str, answer: Result<crate::Answer, Error>) -> Result<Result<Raw, Refused>, Error> {
    match answer {
        Ok(answer) => Ok(answer.map_err(|error| Error::Unusable(format!("refused {method}: {error}")))),
        Err(error @ Error::Status { status, .. }) if !matches!(status, 401 | 403) => Ok(Err(error)),
        Err(error) => Err(error),
    }
}

/// A result's members without those that only concern its delivery, and without `taken`.
pub(crate) fn own_members(result: &Raw, taken: &[&str]) -> Vec<(String, Raw)> {
    const DELIVERY: [&str; 4] = ["resultType", "ttlMs", "cacheScope", "nextCursor"];
    let is_delivery = |key: &str, raw: &Raw| {
        DELIVERY.contains(&key) || (key == "_meta" && raw.members().iter().all(|(key, _)| key == SERVER_INFO))
    };
    result.members().into_iter().filter(|(key, raw)| !taken.contains(&&**key) && !is_delivery(key, raw)).collect()
}
