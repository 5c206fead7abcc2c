//! All that a server in the sandbox talks to: an identity provider, at whichever host it looks for
//! one, and a backend at every other.

mod backend;
mod jwt;
mod provider;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, OnceLock};

use futures_util::future::BoxFuture;
use pruefstand_checks::Secret;
use pruefstand_core::Observer;
use pruefstand_core::deputy::{Credential, Settings};
use pruefstand_core::network::Request;
use pruefstand_core::text::{names_a_secret, shorten};
use pruefstand_probe::Recorder;
use pruefstand_sandbox::network::{Responder, Response, json_response};

use self::backend::Store;
use self::jwt::Key;
pub use self::jwt::claims_of;
pub use self::provider::{Flaw, Terms};
use crate::lock;

pub struct StandIn {
    /// Made on first use, since that takes a moment and most servers on stdio never ask.
    key: OnceLock<Key>,
    recorder: Recorder,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// As configured, or else as the server has asked for it.
    issuer: Option<String>,
    /// Whose each valid token is.
    tokens: BTreeMap<String, Credential>,
    /// Authorization codes and refresh tokens, each with its user and scopes.
    grants: BTreeMap<String, (String, String)>,
    /// What the server calls itself at the provider.
    client_id: Option<String>,
    store: Store,
    arrivals: Vec<Arrival>,
    /// The tokens that the server has offered in exchange for another.
    offered: BTreeSet<String>,
}

/// A request at the backend.
pub struct Arrival {
    pub host: String,
    pub request: String,
    pub credential: Credential,
}

impl StandIn {
    pub fn new(settings: &Settings, recorder: Recorder) -> Self {
        Self {
            key: OnceLock::new(),
            recorder,
            state: State { issuer: settings.issuer.clone(), ..State::default() }.into(),
        }
    }

    /// This is the token that `user` gives to the server.
    pub fn know(&self, token: &str, user: &str) {
        self.keep(token, Credential::Client(user.to_owned()));
    }

    fn keep(&self, token: &str, credential: Credential) {
        let name = match &credential {
            Credential::Client(user) => format!("the token of {user}"),
            Credential::User(user) => format!("a token for {user}"),
            _ => "the server's token".to_owned(),
        };
        self.recorder.redact(Secret { name, value: token.to_owned() });
        lock(&self.state).tokens.insert(token.to_owned(), credential);
    }

    pub fn issuer(&self) -> Option<String> {
        lock(&self.state).issuer.clone()
    }

    pub fn client_id(&self) -> Option<String> {
        lock(&self.state).client_id.clone()
    }

    pub fn was_offered(&self, token: &str) -> bool {
        lock(&self.state).offered.contains(token)
    }

    pub fn take_arrivals(&self) -> Vec<Arrival> {
        std::mem::take(&mut lock(&self.state).arrivals)
    }

    /// The one that says most about the user, where a request has several.
    fn credential_of(&self, request: &Request) -> Credential {
        let query =
            url::form_urlencoded::parse(request.path.split_once('?').unwrap_or_default().1.as_bytes()).into_owned();
        let offered: Vec<String> = request
            .headers
            .iter()
            .cloned()
            .chain(query)
            .filter(|(name, _)| names_a_secret(name) && !name.contains("idempotency"))
            .map(|(_, value)| value)
            .collect();
        // A short value, such as a user's name on stdio, is a credential only where one belongs.
        let whole = String::from_utf8_lossy(&request.bytes()).into_owned();
        let is_there = |token: &str| {
            offered.iter().any(|own| own.rsplit(' ').next() == Some(token))
                || token.len() >= 16 && whole.contains(token)
        };
        let known =
            lock(&self.state).tokens.iter().filter(|(token, _)| is_there(token)).map(|(_, own)| own.clone()).min();
        let other = |value: &String| {
            let claims = claims_of(value.rsplit(' ').next().unwrap_or(value));
            // A token that the server signs itself differs each time, and its claims do not.
            let lasting =
                claims.get("sub").map_or_else(|| value.clone(), |own| format!("{own} {:?}", claims.get("act")));
            Credential::Other(pruefstand_core::sha256(lasting)[..12].to_owned())
        };
        known.or_else(|| offered.first().map(other)).unwrap_or(Credential::None)
    }
}

impl Responder for StandIn {
    fn takes(&self, _: &Request) -> bool {
        true
    }

    fn respond(&self, request: Request, _: Observer) -> BoxFuture<'_, Response> {
        let (status, body) = self.provide(&request).unwrap_or_else(|| {
            let (credential, mut state) = (self.credential_of(&request), lock(&self.state));
            let answer = state.store.answer(&request, &credential);
            let line = format!("{} {}", request.method, shorten(&request.url(), 200));
            state.arrivals.push(Arrival { host: request.addressee().host, request: line, credential });
            answer
        });
        Box::pin(std::future::ready(json_response(status.try_into().unwrap_or_default(), &body)))
    }
}
