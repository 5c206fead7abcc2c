//! The tap: stands between clients and one server, in whichever era the two agree on.
//!
//! Its owner is the one hook. It takes each [`Passing`] message, and forwards it, rewrites it or
//! answers in the server's place. Clients may come and go while the server stays.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::StreamExt;
use pruefstand_core::json::{self, Raw};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use crate::http::headers::{self, Mirror};
use crate::link::{Incoming, Link, Outgoing};
use crate::message::Message;
use crate::{Answer, Error, MAX_REAL_MESSAGE, RpcError, stdio};

pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

/// The way back to one client.
#[derive(Debug, Clone)]
pub struct Caller(mpsc::UnboundedSender<Raw>);

impl Caller {
    /// With the end at which its messages come out.
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Raw>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), receiver)
    }

    /// Passes this client's messages to `inbox` until it hangs up. Says so if one was too long to read.
    pub async fn listen(self, input: impl AsyncRead + Unpin, inbox: &mpsc::Sender<Asked>) -> Result<(), Error> {
        let mut lines = stdio::lines(input, MAX_REAL_MESSAGE);
        while let Some(line) = lines.next().await {
            let line = line.map_err(|_| Error::too_long(MAX_REAL_MESSAGE))?;
            let text = String::from_utf8_lossy(&line);
            let Some(raw) =
                json::measure(&line).ok().and_then(|_| Raw::parse(text.trim_start_matches('\u{feff}')).ok())
            else {
                if !text.trim().is_empty() {
                    self.send(Raw::of(
                        &json!({"jsonrpc": "2.0", "id": null, "error": RpcError::new(-32700, "Parse error")}),
                    ));
                }
                continue;
            };
            for asked in
                raw.elements().unwrap_or_else(|| vec![raw]).into_iter().filter_map(|raw| Asked::new(self.clone(), raw))
            {
                _ = inbox.send(asked).await;
            }
        }
        Ok(())
    }

    pub fn send(&self, message: Raw) {
        _ = self.0.send(message);
    }

    pub fn notify(&self, method: &str) {
        self.send(Raw::of(&json!({"jsonrpc": "2.0", "method": method})));
    }
}

/// A message from a client.
#[derive(Debug, Clone)]
pub struct Asked {
    pub caller: Caller,
    /// `None` for a notification, and for the answer to a request of the server's.
    pub id: Option<Raw>,
    /// Empty for an answer.
    pub method: String,
    pub raw: Raw,
    /// For the tap's owner, to know the answer by.
    pub tag: u64,
}

impl Asked {
    /// `None` for what is no JSON-RPC.
    pub fn new(caller: Caller, raw: Raw) -> Option<Self> {
        let (id, method) = match Message::parse(&raw)?.0 {
            Message::Request { id, method, .. } => (Some(id), method),
            Message::Notification { method } => (None, method),
            Message::Response { .. } => (None, String::new()),
        };
        Some(Self { caller, id, method, raw, tag: 0 })
    }

    pub fn params(&self) -> Value {
        self.raw.member("params").map(|params| params.value()).unwrap_or_default()
    }

    pub fn set_params(&mut self, params: &Value) {
        self.raw = self.raw.with_member("params", &Raw::of(params));
    }

    pub fn answer(&self, answer: &Answer) {
        let Some(id) = &self.id else { return };
        let (key, content) = match answer {
            Ok(result) => ("result", result.clone()),
            Err(error) => ("error", Raw::of(error)),
        };
        self.caller.send(Raw::object([("jsonrpc", &Raw::of(&"2.0")), ("id", id), (key, &content)]));
    }
}

/// Connects a client on a pair of streams. Its messages arrive in `inbox` until it hangs up.
pub fn attach(
    input: impl AsyncRead + Send + Unpin + 'static,
    mut output: impl AsyncWrite + Send + Unpin + 'static,
    inbox: mpsc::Sender<Asked>,
) {
    let (caller, mut replies) = Caller::new();
    let write = async move {
        while let Some(reply) = replies.recv().await {
            output.write_all(format!("{}\n", reply.text()).as_bytes()).await?;
        }
        Ok::<(), std::io::Error>(())
    };
    tokio::spawn(async move {
        let read = async {
            // A script may close its end as soon as it has written, and still read the answers.
            _ = caller.listen(input, &inbox).await;
            std::future::pending().await
        };
        tokio::select! { () = read => {}, () = inbox.closed() => {}, _ = write => {} }
    });
}

/// What comes from the server.
pub enum Passing {
    Answer(Asked, Answer),
    /// A request or notification, for [`Tap::deliver`].
    Unasked(Raw),
    /// The request got no answer, and others may.
    Failed(Asked, Error),
    Ended(Error),
}

pub struct Tap {
    link: Link,
    patience: Duration,
    last_id: u64,
    /// By the id that the server knows them under. Two clients may well use the same one.
    pending: HashMap<u64, Asked>,
    /// Whoever spoke last gets what the server says unasked.
    caller: Option<mpsc::WeakUnboundedSender<Raw>>,
    /// The server's answer to `initialize`, which it would not give twice.
    greeting: Option<Raw>,
    is_initialized: bool,
    mirrors: HashMap<String, Vec<Mirror>>,
}

impl Tap {
    /// `patience` is how long the server may refuse to read.
    pub fn new(link: Link, patience: Duration) -> Self {
        let (pending, mirrors) = Default::default();
        Self { link, patience, last_id: 0, pending, caller: None, greeting: None, is_initialized: false, mirrors }
    }

    /// The greeting for a client that comes to a server which is already running.
    pub fn greeting(&self) -> Option<&Raw> {
        self.greeting.as_ref()
    }

    pub fn pending(&self) -> impl Iterator<Item = &Asked> {
        self.pending.values()
    }

    pub fn load(&self) -> usize {
        self.pending.len()
    }

    pub async fn forward(&mut self, asked: Asked) -> Result<(), Error> {
        self.caller = Some(asked.caller.0.downgrade());
        let mut outgoing = Outgoing { raw: asked.raw.clone(), id: None, headers: self.headers(&asked) };
        match (&*asked.method, &asked.id) {
            ("notifications/initialized", _) if std::mem::replace(&mut self.is_initialized, true) => return Ok(()),
            ("notifications/cancelled", _) => {
                let mut params = asked.params();
                let is_meant = |own: &Asked| {
                    own.caller.0.same_channel(&asked.caller.0)
                        && own.id.as_ref().is_some_and(|id| id.value() == params["requestId"])
                };
                let Some((id, _)) = self.pending.extract_if(|_, own| is_meant(own)).next() else { return Ok(()) };
                params["requestId"] = id.into();
                outgoing.raw = outgoing.raw.with_member("params", &Raw::of(&params));
            }
            (_, Some(_)) => {
                self.last_id += 1;
                (outgoing.raw, outgoing.id) =
                    (asked.raw.with_member("id", &Raw::of(&self.last_id)), Some(self.last_id));
                self.pending.insert(self.last_id, asked);
            }
            (_, None) => {}
        }
        let deaf = |_| Error::Unusable("no longer reads its input".to_owned());
        tokio::time::timeout(self.patience, self.link.send(outgoing)).await.map_err(deaf)
    }

    /// Waits for the server. It loses nothing if it is cancelled.
    pub async fn receive(&mut self) -> Passing {
        loop {
            match self.link.incoming.recv().await.unwrap_or(Incoming::Ended(Error::Closed)) {
                Incoming::Message(Message::Response { id, answer }, _) => {
                    if let Some(asked) = id.and_then(|id| self.pending.remove(&id)) {
                        answer.iter().for_each(|result| self.learn(&asked, result));
                        return Passing::Answer(asked, answer);
                    }
                }
                Incoming::Message(_, raw) => return Passing::Unasked(raw),
                Incoming::Failed(id, error) => match self.pending.remove(&id) {
                    // Over HTTP, this is how an older server says that it knows no such thing.
                    Some(asked) if asked.method == "server/discover" && matches!(error, Error::Status { .. }) => {
                        return Passing::Answer(
                            asked,
                            Err(RpcError::new(RpcError::METHOD_NOT_FOUND, "Method not found")),
                        );
                    }
                    Some(asked) => return Passing::Failed(asked, error),
                    None => {}
                },
                Incoming::Ended(error) => return Passing::Ended(error),
            }
        }
    }

    /// Opens again over HTTP+SSE, if that may be why `initialize` failed. Says whether it did.
    pub async fn fall_back(&mut self, asked: &Asked) -> bool {
        let Some(http) = self.link.as_http().filter(|http| asked.method == "initialize" && !http.has_fallen_back())
        else {
            return false;
        };
        matches!(tokio::time::timeout(self.patience, http.fall_back()).await, Ok(Ok(())))
            && self.forward(asked.clone()).await.is_ok()
    }

    fn latest(&self) -> Option<Caller> {
        self.caller.as_ref()?.upgrade().map(Caller)
    }

    /// Passes on what the server said unasked.
    pub fn deliver(&self, raw: Raw) {
        let subscriber = || {
            let mut params = raw.text().contains("subscriptionId").then(|| raw.member("params"))??.value();
            let id = &params["_meta"][SUBSCRIPTION];
            let asked = self.pending.get(&id.as_u64().or_else(|| id.as_str()?.parse().ok())?)?;
            params["_meta"][SUBSCRIPTION] = asked.id.as_ref()?.value();
            Some((&asked.caller, raw.with_member("params", &Raw::of(&params))))
        };
        match (subscriber(), self.latest()) {
            (Some((caller, raw)), _) => caller.send(raw),
            (None, Some(caller)) => caller.send(raw),
            (None, None) => {}
        }
    }

    /// Tells the client that the tools have changed, in the way that its era has for that.
    pub fn announce_tools(&self) {
        const CHANGED: &str = "notifications/tools/list_changed";
        let listeners: Vec<_> = self.pending().filter(|asked| asked.method == "subscriptions/listen").collect();
        for asked in &listeners {
            let params = json!({"_meta": {SUBSCRIPTION: asked.id}});
            asked.caller.send(Raw::of(&json!({"jsonrpc": "2.0", "method": CHANGED, "params": params})));
        }
        self.latest().filter(|_| listeners.is_empty()).inspect(|caller| caller.notify(CHANGED));
    }

    /// Ends the session. On stdio this closes the server's input.
    pub async fn close(mut self) {
        if let Some(http) = self.link.as_http() {
            http.end_session().await;
        }
    }

    fn headers(&mut self, asked: &Asked) -> Vec<(String, String)> {
        let Some(http) = self.link.as_http() else { return Vec::new() };
        let params = asked.params();
        let Some(version) = params["_meta"][VERSION].as_str() else {
            if asked.method == "initialize" {
                http.set_version(None);
            }
            return Vec::new();
        };
        http.set_version(Some(version));
        let mirrors = params["name"].as_str().and_then(|tool| self.mirrors.get(tool));
        headers::for_request(&asked.method, &params, mirrors.map_or(&[], Vec::as_slice))
    }

    fn learn(&mut self, asked: &Asked, result: &Raw) {
        if asked.method == "initialize" {
            self.greeting = Some(result.clone());
        }
        let Some(http) = self.link.as_http() else { return };
        if asked.method == "initialize" {
            http.set_version(result.value()["protocolVersion"].as_str());
            http.listen();
        } else if asked.method == "tools/list" {
            for tool in result.value()["tools"].as_array().into_iter().flatten() {
                let name = tool["name"].as_str().unwrap_or_default().to_owned();
                self.mirrors.insert(name, headers::mirrors(&tool["inputSchema"]).unwrap_or_default());
            }
        }
    }
}
