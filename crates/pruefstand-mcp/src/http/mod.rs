//! Streamable HTTP in both eras, and the HTTP+SSE transport that came before it.

pub mod headers;
mod session;
pub mod sse;

use std::sync::Arc;
use std::time::Duration;

use pruefstand_core::text::{causes, shorten};
use reqwest::{Method, Response};
use tokio::task::JoinSet;
use url::Url;

use self::session::Session;
use crate::Error;
use crate::link::{Inbox, Incoming, Outgoing};
use crate::login::{Challenge, Login};
use crate::message::Message;

const SESSION: &str = "mcp-session-id";
const EVENTS: &str = "text/event-stream";
const MAX_RESUMPTIONS: usize = 100;
const MAX_RENEWALS: usize = 2;

#[derive(Clone)]
pub struct Endpoint {
    url: Url,
    client: reqwest::Client,
    headers: Vec<(String, String)>,
    login: Option<Arc<Login>>,
}

impl Endpoint {
    pub fn new(url: Url, client: reqwest::ClientBuilder) -> Result<Self, Error> {
        // Our headers hold tokens, so a redirect must not lead them to another origin.
        let origin = url.origin();
        let redirects = reqwest::redirect::Policy::custom(move |attempt| {
            if attempt.url().origin() == origin && attempt.previous().len() < 5 {
                attempt.follow()
            } else {
                attempt.stop()
            }
        });
        let client = client.redirect(redirects).build().map_err(unreachable)?;
        Ok(Self { url, client, headers: Vec::new(), login: None })
    }

    pub fn with_login(self, login: Arc<Login>) -> Self {
        Self { login: Some(login), ..self }
    }

    /// Posts one message outside any session. Gives the status and the challenge of the answer.
    pub async fn knock(&self, message: &str) -> Result<(u16, Option<String>), Error> {
        let mut request = self.client.post(self.url.clone()).header("content-type", "application/json");
        if let Some(login) = &self.login {
            request = request.bearer_auth(login.token().await.unwrap_or_default());
        }
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let sent = request.header("accept", "application/json, text/event-stream").body(message.to_owned()).send();
        let response = sent.await.map_err(unreachable)?;
        Ok((response.status().as_u16(), header(&response, "www-authenticate").map(str::to_owned)))
    }

    /// Adds a header to every request, unless one of that name is set.
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        if !self.headers.iter().any(|(known, _)| known.eq_ignore_ascii_case(name)) {
            self.headers.push((name.to_owned(), value.to_owned()));
        }
        self
    }
}

fn unreachable(error: reqwest::Error) -> Error {
    Error::Unreachable(causes(&error.without_url()))
}

pub(crate) struct Http {
    wire: Wire,
    /// Where the old transport takes messages. Their answers then come on one long stream.
    mailbox: Option<Url>,
    /// Dropping these closes their streams.
    streams: JoinSet<()>,
}

/// What each request needs, in a form that its task can own.
#[derive(Clone)]
struct Wire {
    endpoint: Endpoint,
    inbox: Inbox,
    session: Arc<Session>,
    version: Option<String>,
}

impl Http {
    pub fn new(endpoint: Endpoint, inbox: Inbox) -> Self {
        Self {
            wire: Wire { endpoint, inbox, session: Arc::default(), version: None },
            mailbox: None,
            streams: JoinSet::new(),
        }
    }

    pub fn set_version(&mut self, version: Option<&str>) {
        self.wire.version = version.map(str::to_owned);
    }

    pub fn join(&mut self, other: &Self) -> Option<()> {
        self.wire.version = other.wire.version.clone();
        *self.wire.session.id() = Some(other.wire.session.id().clone()?);
        Some(())
    }

    pub async fn send(&mut self, message: Outgoing) {
        while self.streams.try_join_next().is_some() {}
        let (wire, mailbox) = (self.wire.clone(), self.mailbox.clone());
        let url = mailbox.clone().unwrap_or_else(|| wire.endpoint.url.clone());
        let Some(id) = message.id else {
            // Waiting keeps a notification ahead of the next request.
            return drop(wire.post(url, &message).await);
        };
        self.streams.spawn(async move {
            let mut is_new_session = false;
            let exchange = async {
                let response;
                (response, is_new_session) = wire.post_in_session(url, &message).await?;
                if mailbox.is_some() && response.status().is_success() {
                    Ok(())
                } else {
                    wire.read_answer(id, response).await
                }
            };
            if let Err(error) = exchange.await {
                wire.inbox.pass(Incoming::Failed(id, error)).await;
            }
            if is_new_session {
                wire.listen().await;
            }
        });
    }

    /// Opens the stream on which a legacy server may speak unasked. Many have none.
    pub fn listen(&mut self) {
        if self.mailbox.is_none() {
            self.streams.spawn(self.wire.clone().listen());
        }
    }

    pub fn has_fallen_back(&self) -> bool {
        self.mailbox.is_some()
    }

    /// Switches to HTTP+SSE, whose stream first names where to post.
    pub async fn fall_back(&mut self) -> Result<(), Error> {
        let wire = self.wire.clone();
        let (mut response, mut parser) = (wire.open_stream(None).await?, sse::Parser::default());
        let named = loop {
            let chunk = response.chunk().await.map_err(unreachable)?.ok_or(Error::Closed)?;
            if let Some(event) =
                parser.feed(&chunk, wire.inbox.limit())?.into_iter().find(|event| event.name == "endpoint")
            {
                break String::from_utf8_lossy(&event.data).into_owned();
            }
        };
        let mailbox = wire.endpoint.url.join(&named).ok().filter(|url| url.origin() == wire.endpoint.url.origin());
        let elsewhere =
            || Error::Unusable(format!("wants messages posted to another origin: {}", shorten(&named, 200)));
        self.mailbox = Some(mailbox.ok_or_else(elsewhere)?);
        self.streams.spawn(async move {
            let end = wire.read_events(&mut response, &mut parser, None).await.err();
            wire.inbox.pass(Incoming::Ended(end.unwrap_or(Error::Closed))).await;
        });
        Ok(())
    }

    pub async fn end_session(&self) {
        if self.wire.session.id().is_some() {
            let goodbye = self.wire.request(Method::DELETE, self.wire.endpoint.url.clone(), &[], None);
            _ = tokio::time::timeout(Duration::from_secs(1), goodbye).await;
        }
    }
}

impl Wire {
    async fn listen(self) {
        if let Ok(mut response) = self.open_stream(None).await {
            _ = self.read_events(&mut response, &mut sse::Parser::default(), None).await;
        }
    }

    async fn request(
        &self,
        method: Method,
        url: Url,
        headers: &[(&str, &str)],
        body: Option<&str>,
    ) -> Result<Response, Error> {
        let Some(login) = &self.endpoint.login else { return self.attempt(method, url, headers, body, None).await };
        for _ in 0..MAX_RENEWALS {
            let token = login.token().await;
            let response = self.attempt(method.clone(), url.clone(), headers, body, token.as_deref()).await?;
            let (status, challenge) = (
                response.status().as_u16(),
                Challenge::parse(header(&response, "www-authenticate").unwrap_or_default()),
            );
            if method != Method::POST && self.version.is_some()
                || status != 401 && !(status == 403 && challenge.wants_more_scope)
            {
                return Ok(response);
            }
            login
                .renew(&challenge, token.as_deref())
                .await
                .map_err(|why| Error::Status { status, detail: format!(": {why}") })?;
        }
        self.attempt(method, url, headers, body, login.token().await.as_deref()).await
    }

    async fn attempt(
        &self,
        method: Method,
        url: Url,
        headers: &[(&str, &str)],
        body: Option<&str>,
        token: Option<&str>,
    ) -> Result<Response, Error> {
        let mut request = self.endpoint.client.request(method, url);
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        let own = self.endpoint.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let session = self.session.id().clone();
        let session = session.as_deref().map(|session| (SESSION, session));
        let version = self.version.as_deref().map(|version| ("mcp-protocol-version", version));
        for (name, value) in own.chain(session).chain(version).chain(headers.iter().copied()) {
            request = request.header(name, value);
        }
        if let Some(body) = body {
            request = request.body(body.to_owned());
        }
        request.send().await.map_err(unreachable)
    }

    async fn post(&self, url: Url, message: &Outgoing) -> Result<Response, Error> {
        let mut headers = vec![("content-type", "application/json"), ("accept", "application/json, text/event-stream")];
        headers.extend(message.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let response = self.request(Method::POST, url, &headers, Some(message.raw.text())).await?;
        if let Some(session) = header(&response, SESSION).filter(|_| response.status().is_success()) {
            self.session.id().get_or_insert_with(|| session.to_owned());
        }
        Ok(response)
    }

    async fn open_stream(&self, last_id: Option<&str>) -> Result<Response, Error> {
        let headers: Vec<_> = [("accept", EVENTS)].into_iter().chain(last_id.map(|id| ("last-event-id", id))).collect();
        let response = self.request(Method::GET, self.endpoint.url.clone(), &headers, None).await?;
        if is_stream(&response) { Ok(response) } else { Err(refusal(&response, b"")) }
    }

    async fn read_answer(&self, id: u64, mut response: Response) -> Result<(), Error> {
        if is_stream(&response) {
            return self.follow_stream(id, response).await;
        }
        let body = read_body(&mut response, self.inbox.limit()).await?;
        let is_rpc =
            memchr::memmem::find(&body, b"\"jsonrpc\"").is_some() && !matches!(response.status().as_u16(), 401 | 403);
        let answered = if is_rpc { self.inbox.take(&body).await? } else { Vec::new() };
        if answered.contains(&Some(id)) {
            return Ok(());
        }
        // An error from before the request was read cannot name it.
        let raw = pruefstand_core::json::Raw::parse(&String::from_utf8_lossy(&body)).ok().filter(|_| is_rpc);
        if let Some(raw) = raw
            && let Some((Message::Response { answer: Err(error), .. }, _)) = Message::parse(&raw)
        {
            self.inbox.pass(Incoming::Message(Message::Response { id: Some(id), answer: Err(error) }, raw)).await;
            return Ok(());
        }
        Err(refusal(&response, &body))
    }

    /// A legacy server may close a stream early and let us pick it up again.
    async fn follow_stream(&self, id: u64, mut response: Response) -> Result<(), Error> {
        let mut parser = sse::Parser::default();
        for _ in 0..MAX_RESUMPTIONS {
            if self.read_events(&mut response, &mut parser, Some(id)).await? {
                return Ok(());
            }
            parser.restart();
            let Some(last_id) = &parser.last_id else { break };
            tokio::time::sleep(parser.retry.unwrap_or(Duration::from_millis(250))).await;
            response = self.open_stream(Some(last_id)).await?;
        }
        Err(Error::Unusable("ended its stream without an answer".to_owned()))
    }

    /// Reads until the answer to `wanted`, and says whether it came.
    async fn read_events(
        &self,
        response: &mut Response,
        parser: &mut sse::Parser,
        wanted: Option<u64>,
    ) -> Result<bool, Error> {
        let mut answered = false;
        while !answered && let Ok(Some(chunk)) = response.chunk().await {
            for event in parser
                .feed(&chunk, self.inbox.limit())?
                .into_iter()
                .filter(|event| matches!(&*event.name, "" | "message"))
            {
                answered |= self.inbox.take(&event.data).await?.contains(&wanted) && wanted.is_some();
            }
        }
        Ok(answered)
    }
}

pub async fn read_body(response: &mut Response, limit: usize) -> Result<Vec<u8>, Error> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        body.extend(chunk);
        if body.len() > limit {
            return Err(Error::too_long(limit));
        }
    }
    Ok(body)
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn is_stream(response: &Response) -> bool {
    response.status().is_success() && header(response, "content-type").is_some_and(|kind| kind.starts_with(EVENTS))
}

fn refusal(response: &Response, body: &[u8]) -> Error {
    let body = shorten(String::from_utf8_lossy(body).trim(), 200);
    let detail = match (response.status().as_u16(), header(response, "location")) {
        (401 | 403, _) => ": it wants a valid token; run `pruefstand login`, or pass --identity or --header".to_owned(),
        (_, Some(location)) => format!(", a redirect to {} that we do not follow", shorten(location, 200)),
        (200..300, _) => format!(" with something other than MCP: {body}"),
        _ if body.is_empty() => String::new(),
        _ => format!(": {body}"),
    };
    Error::Status { status: response.status().as_u16(), detail }
}
