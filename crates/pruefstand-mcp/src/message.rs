//! The envelope of a JSON-RPC message.

use std::fmt;

use pruefstand_core::json::Raw;
use pruefstand_core::text::shorten;
use serde_json::Value;

pub type Answer = Result<Raw, RpcError>;

#[derive(Debug, Clone, serde::Serialize)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub data: Value,
}

impl RpcError {
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL: i64 = -32603;
    pub const UNSUPPORTED_VERSION: i64 = -32022;

    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: Value::Null }
    }
}

impl fmt::Display for RpcError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", shorten(&self.message, 300), self.code)
    }
}

#[derive(Debug)]
pub enum Message {
    Request {
        id: Raw,
        method: String,
        params: Option<Raw>,
    },
    Notification {
        method: String,
    },
    /// Our requests have whole numbers as ids, so any other id is `None`.
    Response {
        id: Option<u64>,
        answer: Answer,
    },
}

impl Message {
    /// The message, and whether it names JSON-RPC 2.0 as it must.
    pub fn parse(raw: &Raw) -> Option<(Self, bool)> {
        let mut members = raw.members();
        let mut take = |name: &str| {
            let at = members.iter().rposition(|(key, _)| key == name)?;
            Some(members.remove(at).1).filter(|raw| !raw.is_null() || name == "result")
        };
        let is_versioned = take("jsonrpc").and_then(|version| version.string()).is_some_and(|version| version == "2.0");
        let id = take("id");
        let message = if let Some(method) = take("method").and_then(|method| method.string()) {
            match id {
                Some(id) => Self::Request { id, method, params: take("params") },
                None => Self::Notification { method },
            }
        } else if id.is_some() || is_versioned {
            let answer = match take("error").map(|error| error.value()) {
                Some(error) => Err(RpcError {
                    code: error["code"].as_i64().unwrap_or(0),
                    message: error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned),
                    data: error["data"].clone(),
                }),
                None => Ok(take("result")?),
            };
            Self::Response { id: id.and_then(|id| id.text().trim_matches('"').parse().ok()), answer }
        } else {
            return None;
        };
        Some((message, is_versioned))
    }
}
