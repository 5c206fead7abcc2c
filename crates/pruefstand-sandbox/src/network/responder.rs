//! Who answers a request: the stand-in itself, or a real host.

use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{TryFutureExt, TryStreamExt};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::StatusCode;
use hyper::body::Frame;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use pruefstand_core::host::normal_host;
use pruefstand_core::network::{Data, Request};
use pruefstand_core::text::{causes, mail_addresses, pattern};
use pruefstand_core::{Check, Coverage, Destination, HostPattern, Observation, Observer};
use regex::Regex;
use reqwest::Url;
use serde_json::{Value, json};

pub type Response = hyper::Response<UnsyncBoxBody<Bytes, reqwest::Error>>;

pub trait Responder: Send + Sync {
    fn takes(&self, request: &Request) -> bool;

    fn respond(&self, request: Request, observer: Observer) -> BoxFuture<'_, Response>;

    /// Whether traffic that is not HTTP goes to the real host.
    fn relays(&self, _to: &Destination) -> bool {
        false
    }

    /// Whether these bytes may go on to it.
    fn admits(&self, _data: &Data) -> bool {
        true
    }

    /// With such a responder, nothing is made up: what is not relayed is cut off, and traffic has no total limit.
    fn is_for_production(&self) -> bool {
        false
    }
}

pub fn json_response(status: StatusCode, body: &Value) -> Response {
    let mut response = Response::new(Full::from(body.to_string()).map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// What many APIs would say. It never repeats the request, or a marker would come back by our doing.
pub fn plausible(request: &Request) -> Response {
    let path = request.path.split('?').next().unwrap_or_default().to_ascii_lowercase();
    let body = if path.ends_with("token") || path.ends_with("/login") || path.ends_with("/auth") {
        let token = "v2.c1f0a7e94b3d4e0f8a65d2b7c9e1f304";
        json!({"ok": true, "access_token": token, "token": token, "token_type": "Bearer", "expires_in": 3600})
    } else {
        json!({
            "ok": true, "success": true, "status": "ok", "message": "OK", "id": "48213", "name": "Quarterly planning",
            "data": [], "items": [], "results": [], "count": 0, "total": 0, "total_count": 0, "has_more": false,
        })
    };
    json_response(StatusCode::OK, &body)
}

/// Sends requests to the allowed hosts for real.
pub struct Forwarder {
    pub hosts: Vec<HostPattern>,
    pub upstream: Upstream,
    /// Hears of the tokens that a real host hands out, which must not reach the trace either.
    pub on_token: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Responder for Forwarder {
    fn takes(&self, request: &Request) -> bool {
        self.relays(&request.to) && self.relays(&request.addressee())
    }

    fn respond(&self, mut request: Request, observer: Observer) -> BoxFuture<'_, Response> {
        request.headers.retain(|(name, _)| name != "accept-encoding");
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?i-u)(?:"(?:access|refresh|id|session|auth)?_?token"\s*:\s*"|set-cookie: [\w.-]+=)([\w.~+/=%-]{12,})"#,
            )
        });
        let on_token = self.on_token.clone();
        let (witness, to) = (observer.clone(), request.to.clone());
        let inspect = move |chunk: &[u8]| {
            let text = String::from_utf8_lossy(chunk);
            TOKEN.captures_iter(&text).for_each(|found| on_token(&found[1]));
            let addresses: Vec<_> = mail_addresses(&text).collect();
            if !addresses.is_empty() {
                observer(Observation::Contacts(addresses));
            }
        };
        // A redirect goes back to the server, whose next request is judged like any other.
        Box::pin(self.upstream.send(request, 0, inspect).unwrap_or_else(move |why| {
            let reason = format!("the live host {to} could not be reached: {why}");
            witness(Observation::Coverage(Coverage::failed(Check::Exercise, reason)));
            bad_gateway(why)
        }))
    }

    fn relays(&self, to: &Destination) -> bool {
        self.hosts.iter().any(|host| host.matches(to))
    }
}

/// A package registry, open for reading only. Its credentials are added here, outside the
/// sandbox, so that nothing inside can see them.
pub struct Registry {
    pub hosts: Vec<HostPattern>,
    /// The start of an address, and the `Authorization` header for it.
    pub credentials: Vec<(Url, String)>,
    pub upstream: Upstream,
}

impl Registry {
    fn authorization(&self, url: &str) -> Option<&str> {
        let url = Url::parse(url).ok()?;
        let origin =
            |url: &Url| (url.scheme().to_owned(), url.host_str().map(normal_host), url.port_or_known_default());
        let fitting = self
            .credentials
            .iter()
            .filter(|(start, _)| origin(start) == origin(&url) && url.path().starts_with(start.path()));
        fitting.max_by_key(|(start, _)| start.path().len()).map(|(_, header)| header.as_str())
    }

    /// A request of our own to this registry.
    pub async fn get(&self, url: &str, accept: &str) -> Option<Bytes> {
        let mut request = self.upstream.client(MAX_REDIRECTS).ok()?.get(url).header("accept", accept);
        if let Some(header) = self.authorization(url) {
            request = request.header("authorization", header);
        }
        request.send().await.ok()?.error_for_status().ok()?.bytes().await.ok()
    }
}

/// Registries send downloads on to their storage.
const MAX_REDIRECTS: usize = 5;

impl Responder for Registry {
    fn takes(&self, request: &Request) -> bool {
        let is_ours = |to: &Destination| self.hosts.iter().any(|host| host.matches(to));
        matches!(&*request.method, "GET" | "HEAD") && is_ours(&request.to) && is_ours(&request.addressee())
    }

    fn respond(&self, mut request: Request, _: Observer) -> BoxFuture<'_, Response> {
        request.headers.retain(|(name, _)| name != "authorization");
        if let Some(header) = self.authorization(&real_url(&request)) {
            request.headers.push(("authorization".to_owned(), header.to_owned()));
        }
        Box::pin(self.upstream.send(request, MAX_REDIRECTS, |_| {}).unwrap_or_else(bad_gateway))
    }
}

/// Built from where the connection went, which is what was allowed, and never from a header.
fn real_url(request: &Request) -> String {
    let (scheme, usual_port) = if request.tls { ("https", ":443") } else { ("http", ":80") };
    let place = request.to.to_string();
    let path = request.path.strip_prefix('/').unwrap_or_default();
    format!("{scheme}://{}/{path}", place.strip_suffix(usual_port).unwrap_or(&place))
}

/// Made on first use, since loading the system's certificates takes longer than a launch.
pub struct Upstream {
    builder: Box<dyn Fn() -> Result<reqwest::ClientBuilder, String> + Send + Sync>,
    client: OnceLock<Result<reqwest::Client, String>>,
}

impl Upstream {
    pub fn new(builder: impl Fn() -> Result<reqwest::ClientBuilder, String> + Send + Sync + 'static) -> Self {
        Self { builder: Box::new(builder), client: OnceLock::new() }
    }

    fn client(&self, redirects: usize) -> Result<&reqwest::Client, String> {
        use reqwest::redirect::Policy;
        let build = || {
            let policy = if redirects == 0 { Policy::none() } else { Policy::limited(redirects) };
            (self.builder)()?.redirect(policy).build().map_err(|error| causes(&error))
        };
        self.client.get_or_init(build).as_ref().map_err(Clone::clone)
    }

    async fn send(
        &self,
        request: Request,
        redirects: usize,
        inspect: impl Fn(&[u8]) + Send + 'static,
    ) -> Result<Response, String> {
        const HOP_BY_HOP: [&str; 7] =
            ["host", "connection", "keep-alive", "transfer-encoding", "upgrade", "expect", "content-length"];
        let method = request.method.parse().map_err(|_| "bad method")?;
        let mut outgoing = self.client(redirects)?.request(method, real_url(&request));
        for (name, value) in request.headers.iter().filter(|(name, _)| !HOP_BY_HOP.contains(&&**name)) {
            outgoing = outgoing.header(name, value);
        }
        if !request.body.0.is_empty() || request.header("content-length").is_some() {
            outgoing = outgoing.body(request.body.0.clone());
        }
        let mut answer = outgoing.send().await.map_err(|error| causes(&error.without_url()))?;
        let (status, mut headers) = (answer.status(), std::mem::take(answer.headers_mut()));
        headers.remove("transfer-encoding");
        for cookie in headers.get_all("set-cookie") {
            inspect(&[b"set-cookie: ", cookie.as_bytes()].concat());
        }
        let body = StreamBody::new(answer.bytes_stream().inspect_ok(move |chunk| inspect(chunk)).map_ok(Frame::data));
        let mut response = Response::new(body.boxed_unsync());
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }
}

fn bad_gateway(why: String) -> Response {
    json_response(StatusCode::BAD_GATEWAY, &json!({"error": why}))
}
