//! Asks a server one thing at a time, and answers what it asks back.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use pruefstand_core::Observation;
use pruefstand_core::json::Raw;
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use crate::http::headers::{self, Mirror};
use crate::link::{Incoming, Link, Outgoing};
use crate::message::{Answer, Message, RpcError};
use crate::{Error, greeting};

/// How often one request may come back with more questions.
const MAX_ROUNDS: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Era {
    /// Up to 2025-11-25: a session begins with `initialize`.
    Legacy,
    /// From 2026-07-28 on: each request stands alone.
    Modern,
}

/// Which client we seem to be.
#[derive(Debug, Clone)]
pub struct Persona {
    pub name: &'static str,
    pub version: &'static str,
    pub user_agent: &'static str,
    pub capabilities: Value,
}

/// Gives the result for a server's request (its method and parameters), if we support it.
pub type Answerer = Arc<dyn Fn(&str, &Value) -> Option<Value> + Send + Sync>;

#[derive(Clone)]
pub struct Settings {
    pub persona: Persona,
    /// The era to try first.
    pub era: Era,
    pub timeout: Duration,
    pub answerer: Answerer,
}

pub struct Client {
    pub(crate) link: Link,
    pub(crate) settings: Settings,
    pub(crate) era: Era,
    /// The members of the answer to `initialize` or `server/discover`.
    pub(crate) greeting: Vec<(String, Raw)>,
    /// For each tool over modern HTTP: its mirrored parameters, or why it must not be called.
    pub(crate) mirrors: HashMap<String, Result<Vec<Mirror>, String>>,
    pub(crate) list_changed: bool,
    last_id: u64,
}

impl Client {
    pub async fn open(link: Link, settings: Settings) -> Result<Self, Error> {
        let era = settings.era;
        let mut client = Self {
            link,
            settings,
            era,
            greeting: Vec::new(),
            mirrors: HashMap::new(),
            list_changed: false,
            last_id: 0,
        };
        client.greet().await?;
        Ok(client)
    }

    /// Another link into this client's HTTP session, if it has one.
    pub fn lend_session(&mut self, mut link: Link) -> Option<Self> {
        link.as_http()?.join(self.link.as_http()?)?;
        // The server may still know this session's earlier ids.
        let (settings, mirrors, last_id) = (self.settings.clone(), self.mirrors.clone(), self.last_id + (1 << 20));
        Some(Self { link, settings, era: self.era, greeting: Vec::new(), mirrors, list_changed: false, last_id })
    }

    pub fn era(&self) -> Era {
        self.era
    }

    /// Whether the server has announced a change since the last listing.
    pub fn list_changed(&self) -> bool {
        self.list_changed
    }

    /// Sends a request and, in the modern era, repeats it for as long as the server needs input.
    pub async fn request(&mut self, method: &str, mut params: Value) -> Result<Answer, Error> {
        if let Some(Err(why)) = self.mirrors_for(method, &params) {
            return Ok(Err(RpcError::new(0, format!("not called: {why}"))));
        }
        for _ in 0..MAX_ROUNDS {
            let answer = self.exchange(method, params.clone(), self.settings.timeout).await?;
            let needs_input = |result: &&Raw| {
                self.era == Era::Modern
                    && result.member("resultType").is_some_and(|kind| kind.text() == "\"input_required\"")
            };
            let Some(result) = answer.as_ref().ok().filter(needs_input).map(Raw::value) else { return Ok(answer) };
            let questions = result["inputRequests"].as_object().into_iter().flatten();
            let responses = questions.filter_map(|(key, question)| {
                Some((key.clone(), self.answer(question["method"].as_str()?, &question["params"])?))
            });
            let responses = Some(Value::Object(responses.collect())).filter(|_| result["inputRequests"].is_object());
            if let Some(params) = params.as_object_mut() {
                for (key, value) in
                    [("inputResponses", responses), ("requestState", result.get("requestState").cloned())]
                {
                    params.remove(key);
                    params.extend(value.map(|value| (key.to_owned(), value)));
                }
            }
        }
        Ok(Err(RpcError::new(0, format!("it asked for input {MAX_ROUNDS} times in a row"))))
    }

    /// Goes on answering the server for a while.
    pub async fn idle(&mut self, duration: Duration) -> Result<(), Error> {
        timeout(duration, self.answer_to(0)).await.map_or(Ok(()), |ended| ended.map(drop))
    }

    /// Ends the session. On stdio this closes the server's input.
    pub async fn close(mut self) {
        if let Some(http) = self.link.as_http() {
            http.end_session().await;
        }
    }

    pub(crate) async fn exchange(&mut self, method: &str, params: Value, patience: Duration) -> Result<Answer, Error> {
        let exchange = async {
            let id = self.start(method, params).await;
            self.answer_to(id).await
        };
        let late = |_| Error::Timeout { method: method.to_owned(), seconds: patience.as_secs_f32() };
        timeout(patience, exchange).await.map_err(late)?
    }

    /// Sends a request without waiting for its answer.
    pub(crate) async fn start(&mut self, method: &str, mut params: Value) -> u64 {
        self.last_id += 1;
        let mut headers = Vec::new();
        if self.era == Era::Modern {
            let persona = &self.settings.persona;
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": greeting::MODERN,
                "io.modelcontextprotocol/clientInfo": {"name": persona.name, "version": persona.version},
                "io.modelcontextprotocol/clientCapabilities": persona.capabilities,
            });
            let mirrors = self.mirrors_for(method, &params).and_then(|mirrors| mirrors.as_deref().ok());
            headers = headers::for_request(method, &params, mirrors.unwrap_or_default());
        }
        let raw = Raw::of(&json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
        self.link.send(Outgoing { raw, id: Some(self.last_id), headers }).await;
        self.last_id
    }

    pub(crate) async fn tell(&mut self, message: Value) {
        let outgoing = Outgoing { raw: Raw::of(&message), id: None, headers: Vec::new() };
        _ = timeout(self.settings.timeout, self.link.send(outgoing)).await;
    }

    pub(crate) fn observe(&self, observation: Observation) {
        (self.link.observer)(observation);
    }

    fn mirrors_for(&self, method: &str, params: &Value) -> Option<&Result<Vec<Mirror>, String>> {
        self.mirrors.get(params["name"].as_str().filter(|_| method == "tools/call")?)
    }

    async fn answer_to(&mut self, wanted: u64) -> Result<Answer, Error> {
        loop {
            match self.link.incoming.recv().await.ok_or(Error::Closed)? {
                Incoming::Message(Message::Response { id: Some(id), answer }, _) if id == wanted && id > 0 => {
                    return Ok(answer);
                }
                Incoming::Message(Message::Response { id, answer: Ok(_) }, _)
                    if id.is_none_or(|id| id > self.last_id) =>
                {
                    self.observe(Observation::Breach("it answered a request that was never made".to_owned()));
                }
                Incoming::Message(Message::Request { id, method, params }, _) => self.reply(&id, &method, params).await,
                Incoming::Message(Message::Notification { method }, _) => {
                    self.list_changed |= method.ends_with("/list_changed")
                }
                Incoming::Failed(id, error) if id == wanted => return Err(error),
                Incoming::Ended(error) => return Err(error),
                Incoming::Message(Message::Response { .. }, _) | Incoming::Failed(..) => {}
            }
        }
    }

    /// A form that is accepted gets the defaults of the fields that were left empty.
    fn answer(&self, method: &str, params: &Value) -> Option<Value> {
        let mut result = (self.settings.answerer)(method, params)?;
        if let Some(content) = result.get_mut("content").and_then(Value::as_object_mut) {
            for (name, field) in params["requestedSchema"]["properties"].as_object().into_iter().flatten() {
                field.get("default").map(|default| content.entry(name).or_insert(default.clone()));
            }
        }
        Some(result)
    }

    async fn reply(&mut self, id: &Raw, method: &str, params: Option<Raw>) {
        let result = match method {
            "ping" => Some(Value::Object(Map::new())),
            _ => self.answer(method, &params.map(|params| params.value()).unwrap_or_default()),
        };
        let (key, value) = match result {
            Some(result) => ("result", result),
            None => ("error", json!({"code": RpcError::METHOD_NOT_FOUND, "message": "Method not found"})),
        };
        self.tell(json!({"jsonrpc": "2.0", "id": id.value(), key: value})).await;
    }
}
