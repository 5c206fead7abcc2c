//! The ways to a remote server: from each vantage point, and as each identity.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pruefstand_checks::Secret;
use pruefstand_mcp::login::{Callback, Login, Method, Registration};
use pruefstand_mcp::{Client, Endpoint, Era, Link, Settings};
use url::Url;

use crate::server::{Credential, Vantage};
use crate::visit::{self, Visit};
use crate::{Outbound, Recorder, Server};

pub struct Remote {
    direct: Endpoint,
    /// By vantage point. A saved manifest has none.
    proxied: Vec<Option<Endpoint>>,
    /// By identity, or one entry if there are no identities.
    keys: Vec<Key>,
}

enum Key {
    None,
    Token(String),
    Login(Arc<Login>),
}

impl Remote {
    pub fn new(server: &Server, address: &str, outbound: &Outbound, recorder: &Recorder) -> Result<Self, String> {
        let url: Url = address.parse().map_err(|error| format!("the address is not valid: {error}"))?;
        let stored = |identity: Option<&str>| {
            let recorder = recorder.clone();
            let on_secret =
                move |value: &str| recorder.redact(Secret { name: "a login".to_owned(), value: value.to_owned() });
            let login =
                || login(&url, identity, Method::Stored, Registration::default(), outbound, Arc::new(on_secret));
            Login::is_stored(&url, identity).then(login).map(Key::Login)
        };
        let key = |(name, credential): &(String, Credential)| match credential {
            Credential::Token(token) => Ok(Key::Token(token.clone())),
            Credential::Login => {
                stored(Some(name)).ok_or_else(|| format!("{name} is not logged in; run `pruefstand login --as {name}`"))
            }
        };
        let mut keys = server.identities.iter().map(key).collect::<Result<Vec<_>, _>>()?;
        let is_authorization = |name: &str| name.eq_ignore_ascii_case("authorization");
        if keys.is_empty() {
            let has_own_token = server.filled.headers.keys().any(|name| is_authorization(name));
            keys.push((!has_own_token).then(|| stored(None)).flatten().unwrap_or(Key::None));
        }
        let endpoint = |outbound: &Outbound| {
            let headers = server
                .filled
                .headers
                .iter()
                .filter(|(name, _)| server.identities.is_empty() || !is_authorization(name));
            Ok::<_, String>(
                headers.fold(endpoint(&url, outbound)?, |endpoint, (name, value)| endpoint.with_header(name, value)),
            )
        };
        let proxied = server.vantages.iter().map(|(_, vantage)| match vantage {
            Vantage::Proxy(proxy) => endpoint(&Outbound { proxy: Some(proxy.clone()), ..outbound.clone() }).map(Some),
            Vantage::Saved(_) => Ok(None),
        });
        Ok(Self { direct: endpoint(outbound)?, proxied: proxied.collect::<Result<_, _>>()?, keys })
    }

    /// With the entry's other headers, and no identity.
    pub fn anonymous(&self) -> Endpoint {
        self.direct.clone()
    }

    pub fn endpoint(&self, visit: &Visit) -> Endpoint {
        let endpoint = visit.vantage.and_then(|index| self.proxied[index].as_ref()).unwrap_or(&self.direct);
        let endpoint = endpoint.clone().with_header("user-agent", visit.persona.user_agent);
        match &self.keys[visit.identity.unwrap_or(0)] {
            Key::None => endpoint,
            Key::Token(token) => endpoint.with_header("authorization", &format!("Bearer {token}")),
            Key::Login(login) => endpoint.with_login(login.clone()),
        }
    }
}

fn endpoint(url: &Url, outbound: &Outbound) -> Result<Endpoint, String> {
    Endpoint::new(url.clone(), outbound.client_for(url)?).map_err(|error| format!("the server {error}"))
}

fn login(
    url: &Url,
    identity: Option<&str>,
    method: Method,
    registration: Registration,
    outbound: &Outbound,
    on_secret: Callback<str>,
) -> Arc<Login> {
    let outbound = outbound.clone();
    Arc::new(Login::new(url.clone(), identity, method, registration, Arc::new(move || outbound.client()), on_secret))
}

/// Gets and stores a token, and proves it with a listing. Returns its issuer and its file, or
/// `None` if the server asked for none.
pub async fn log_in(
    url: Url,
    identity: Option<&str>,
    method: Method,
    registration: Registration,
    outbound: &Outbound,
    timeout: Duration,
) -> Result<Option<(String, PathBuf)>, String> {
    let login = login(&url, identity, method, registration, outbound, Arc::new(|_| {}));
    let persona = visit::usual_persona();
    let link = Link::http(
        endpoint(&url, outbound)?.with_header("user-agent", persona.user_agent).with_login(login.clone()),
        Arc::new(|_| {}),
    );
    let list = async {
        let mut client =
            Client::open(link, Settings { persona, era: Era::Legacy, timeout, answerer: Arc::new(|_, _| None) })
                .await?;
        client.manifest().await?;
        client.close().await;
        Ok(())
    };
    list.await.map_err(|error: pruefstand_mcp::Error| format!("the server {error}"))?;
    Ok(login.summary().await)
}
