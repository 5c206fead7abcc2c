//! OAuth as the MCP specification has it: discovery, registration, PKCE, refresh and step-up.

mod discovery;
mod flow;
mod reach;
mod store;

use std::path::PathBuf;
use std::sync::Arc;

use pruefstand_core::HostPattern;
use tokio::sync::Mutex;
use url::Url;

use self::discovery::Authority;
pub use self::discovery::{Challenge, well_known};
use self::reach::Reach;
use self::store::Grant;

/// A server that never has enough must not send the user to the browser for ever.
const MAX_AUTHORIZATIONS: usize = 3;

pub type Callback<T> = Arc<dyn Fn(&T) + Send + Sync>;
pub type ClientFactory = Arc<dyn Fn() -> Result<reqwest::ClientBuilder, String> + Send + Sync>;

/// How to get a token when there is none to refresh.
#[derive(Clone, Default)]
pub enum Method {
    /// Only as the stored login allows: nobody is there to ask.
    #[default]
    Stored,
    /// Shows the user this address.
    Browser(Callback<Url>),
    ClientCredentials,
}

/// What the user says about our client.
#[derive(Clone, Default)]
pub struct Registration {
    /// A registered id, or the address of a Client ID Metadata Document.
    pub client_id: Option<String>,
    /// The variable that holds the client's secret.
    pub secret_variable: Option<String>,
    /// The only authorization server to accept.
    pub issuer: Option<String>,
    pub scope: Option<String>,
    /// Where the browser comes back to. 0 takes any free port.
    pub port: u16,
    /// Private hosts that the server may send us to.
    pub allowed_hosts: Vec<HostPattern>,
}

pub struct Login {
    file: PathBuf,
    method: Method,
    registration: Registration,
    reach: Reach,
    /// Hears of each token and secret before it is used.
    on_secret: Callback<str>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    grant: Option<Grant>,
    authorizations: usize,
}

impl Login {
    pub fn new(
        server: Url,
        identity: Option<&str>,
        method: Method,
        mut registration: Registration,
        client: ClientFactory,
        on_secret: Callback<str>,
    ) -> Self {
        let file = store::file_for(&server, identity);
        let grant = matches!(method, Method::Stored).then(|| store::read(&file)).flatten();
        grant.iter().flat_map(Grant::secrets).for_each(|secret| on_secret(secret));
        registration.allowed_hosts.extend(grant.iter().flat_map(|grant| grant.allowed_hosts.clone()));
        let reach = Reach { server, allowed: registration.allowed_hosts.clone(), client };
        Self { file, method, registration, reach, on_secret, state: Mutex::new(State { grant, authorizations: 0 }) }
    }

    pub fn is_stored(server: &Url, identity: Option<&str>) -> bool {
        store::file_for(server, identity).exists()
    }

    /// Returns whether there was one.
    pub fn forget(server: &Url, identity: Option<&str>) -> bool {
        std::fs::remove_file(store::file_for(server, identity)).is_ok()
    }

    /// Who issued the token, and where it is stored.
    pub async fn summary(&self) -> Option<(String, PathBuf)> {
        self.state.lock().await.grant.as_ref().map(|grant| (grant.issuer.clone(), self.file.clone()))
    }

    pub(crate) async fn token(&self) -> Option<String> {
        self.state.lock().await.grant.as_ref().map(|grant| grant.access_token.clone())
    }

    /// Gets another token after the server has refused `refused`.
    pub(crate) async fn renew(&self, challenge: &Challenge, refused: Option<&str>) -> Result<(), String> {
        let mut state = self.state.lock().await;
        if state.grant.as_ref().map(|grant| &*grant.access_token) != refused {
            return Ok(()); // Another request has renewed it meanwhile.
        }
        let grant = match (&self.method, &state.grant) {
            // The stored endpoint is used, so a server cannot redirect a refresh token or a secret.
            (Method::Stored, Some(old)) if !challenge.wants_more_scope => {
                self.refresh(old).await.map_err(|why| format!("{why}; run `pruefstand login` again"))?
            }
            (Method::Stored, _) => {
                return Err(format!(
                    "it needs more rights; run `pruefstand login --scope '{}'`",
                    challenge.scope.as_deref().unwrap_or("...")
                ));
            }
            _ if state.authorizations >= MAX_AUTHORIZATIONS => {
                return Err(format!("it refused {MAX_AUTHORIZATIONS} new tokens in a row"));
            }
            (_, old) => {
                let authority =
                    Authority::discover(&self.reach, challenge, self.registration.issuer.as_deref()).await?;
                self.authorize(&authority, challenge, old.as_ref().filter(|old| old.issuer == authority.issuer)).await?
            }
        };
        state.authorizations += 1;
        grant.secrets().for_each(|secret| (self.on_secret)(secret));
        store::write(&self.file, &grant).map_err(|error| format!("cannot write {}: {error}", self.file.display()))?;
        state.grant = Some(grant);
        Ok(())
    }
}
