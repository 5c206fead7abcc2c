//! A server's HTTP side: remote, or on a port in the sandbox.

use std::time::Duration;

use pruefstand_core::deputy::Settings;
use pruefstand_core::text::causes;
use pruefstand_mcp::login::{Challenge, well_known};
use pruefstand_mcp::{Endpoint, Error, read_body};
use pruefstand_probe::Options;
use pruefstand_probe::parts::Instance;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::watch;
use url::Url;

use crate::door::Who;

const MAX_DOCUMENT: usize = 1 << 20;
const USUAL_PATHS: [&str; 3] = ["/mcp", "/", "/sse"];

pub struct Gate {
    pub url: Url,
    pub users: Vec<Endpoint>,
    /// It follows no redirect.
    pub http: reqwest::Client,
    /// Set once our users have signed in.
    pub admission: Option<crate::safeguards::Admission>,
    anonymous: Endpoint,
    timeout: Duration,
    socket: Option<TempDir>,
}

/// What a server says about how to get a token for it.
#[derive(Default)]
pub struct Notice {
    /// Of a request without a token.
    pub status: u16,
    pub challenge: Challenge,
    pub resource: Value,
    /// Only of a server that is its own authorization server.
    pub authority: Value,
}

fn broken(error: &dyn std::error::Error) -> Error {
    Error::Unreachable(causes(error))
}

impl Gate {
    fn new(url: Url, anonymous: Endpoint, http: reqwest::ClientBuilder, timeout: Duration) -> Result<Self, Error> {
        let http = http
            .redirect(reqwest::redirect::Policy::none())
            .timeout(timeout)
            .build()
            .map_err(|error| broken(&error))?;
        Ok(Self { url, users: Vec::new(), http, admission: None, anonymous, timeout, socket: None })
    }

    pub fn remote(address: &str, anonymous: Endpoint, users: Vec<Endpoint>, options: &Options) -> Result<Self, Error> {
        let url = address.parse().map_err(|error| broken(&error))?;
        let http = options.outbound.client_for(&url).map_err(Error::Unreachable)?;
        Ok(Self { users, ..Self::new(url, anonymous, http, options.timeout)? })
    }

    /// Waits until the server answers on one of the ports that it binds.
    pub async fn into_sandbox(
        instance: &mut Instance,
        ports: watch::Receiver<Vec<u16>>,
        settings: &Settings,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let paths = settings.path.as_deref().map_or(USUAL_PATHS.to_vec(), |path| vec![path]);
        let (began, mut gates, mut exposed) = (tokio::time::Instant::now(), Vec::new(), 0);
        while began.elapsed() < timeout {
            let new = ports.borrow()[exposed..].to_vec();
            exposed += new.len();
            for (port, path) in new.iter().flat_map(|port| paths.iter().map(move |path| (*port, path))) {
                gates.push(Self::to_port(instance, port, path, timeout)?);
            }
            for at in 0..gates.len() {
                match gates[at].knock(gates[at].endpoint(None)).await {
                    Ok((404, _)) => {}
                    Ok(_) => return Ok(gates.swap_remove(at)),
                    Err(_) if gates.len() == paths.len() => break,
                    Err(_) => {}
                }
            }
            let pause = async {
                tokio::time::sleep(Duration::from_millis(20)).await;
                Ok(())
            };
            instance.unless_exited(pause).await?;
            if let Some(control) = instance.control()
                && control.ends_within(Duration::ZERO).await
            {
                return Err(Error::Closed);
            }
        }
        Err(Error::Unusable(match exposed {
            0 => "listens on no fixed port; for one on stdio, give --identity and --token-env".to_owned(),
            _ => format!("serves nothing at {}; set `path` for it under `deputy`", paths.join(" or ")),
        }))
    }

    fn to_port(instance: &mut Instance, port: u16, path: &str, timeout: Duration) -> Result<Self, Error> {
        let folder = tempfile::Builder::new().permissions(private()).tempdir().map_err(|error| broken(&error))?;
        let socket = folder.path().join("port");
        instance.sandbox().ok_or(Error::Closed)?.expose(port, &socket).map_err(|error| broken(&error))?;
        let url: Url = format!("http://127.0.0.1:{port}/{}", path.trim_start_matches('/'))
            .parse()
            .map_err(|error| broken(&error))?;
        let http = || reqwest::Client::builder().tls_certs_only([]).no_proxy().unix_socket(socket.clone());
        let gate = Self::new(url.clone(), Endpoint::new(url, http())?, http(), timeout)?;
        Ok(Self { socket: Some(folder), ..gate })
    }

    pub fn endpoint(&self, who: Who) -> Endpoint {
        who.map_or(&self.anonymous, |index| &self.users[index]).clone()
    }

    pub fn with_token(&self, token: &str) -> Endpoint {
        self.anonymous.clone().with_header("authorization", &format!("Bearer {token}"))
    }

    /// The status and challenge that a greeting gets.
    pub async fn knock(&self, endpoint: Endpoint) -> Result<(u16, Option<String>), Error> {
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "claude-code", "version": "2.1.74"}});
        let greeting = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}).to_string();
        let late = |_| Error::Timeout { method: "initialize".to_owned(), seconds: self.timeout.as_secs_f32() };
        tokio::time::timeout(self.timeout, endpoint.knock(&greeting)).await.map_err(late)?
    }

    /// Where we find an address that the server names as its own. In the sandbox it may go by its public name.
    pub fn own(&self, address: &str, notice: &Notice) -> Option<Url> {
        let url = self.url.join(address).ok()?;
        let public = notice.resource["resource"].as_str().or(notice.challenge.metadata.as_deref());
        let is_public = public.and_then(|own| Url::parse(own).ok()).is_some_and(|own| own.origin() == url.origin());
        let is_here = url.host_str() == Some("localhost") && url.port() == self.url.port();
        let is_own = url.origin() == self.url.origin() || self.socket.is_some() && (is_public || is_here);
        is_own.then(|| self.url.join(&url[url::Position::BeforePath..]).ok())?
    }

    pub async fn notice(&self) -> Result<Notice, Error> {
        let (status, challenge) = self.knock(self.endpoint(None)).await?;
        let mut notice =
            Notice { status, challenge: Challenge::parse(&challenge.unwrap_or_default()), ..Notice::default() };
        let named = notice.challenge.metadata.as_ref().and_then(|address| self.own(address, &notice));
        let usual = [self.url.path().trim_end_matches('/'), ""]
            .map(|path| well_known(&self.url, "oauth-protected-resource", path));
        notice.resource = self.first_document([named].into_iter().chain(usual)).await;
        let issuer = notice.resource["authorization_servers"][0]
            .as_str()
            .map_or_else(|| self.url.join("/").ok(), |own| self.own(own, &notice));
        let places = issuer.iter().flat_map(|issuer| {
            ["oauth-authorization-server", "openid-configuration"]
                .map(|name| well_known(issuer, name, issuer.path().trim_end_matches('/')))
        });
        notice.authority = self.first_document(places).await;
        Ok(notice)
    }

    async fn first_document(&self, places: impl Iterator<Item = Option<Url>>) -> Value {
        for place in places.flatten().collect::<Vec<_>>() {
            if let Some(document @ Value::Object(_)) = document(self.http.get(place)).await {
                return document;
            }
        }
        Value::Null
    }
}

pub async fn body(response: &mut reqwest::Response) -> Vec<u8> {
    read_body(response, MAX_DOCUMENT).await.unwrap_or_default()
}

/// The JSON of an answer that is no error.
pub async fn document(request: reqwest::RequestBuilder) -> Option<Value> {
    let mut response = request.send().await.ok().filter(|response| response.status().is_success())?;
    serde_json::from_slice(&body(&mut response).await).ok()
}

fn private() -> std::fs::Permissions {
    std::os::unix::fs::PermissionsExt::from_mode(0o700)
}
