//! A server of our own making, in both eras.

use std::sync::Arc;
use std::time::Duration;

use pruefstand_core::Observer;
use pruefstand_core::json::Raw;
use serde_json::{Value, json};

use crate::greeting::{LEGACY, MODERN};
use crate::tap::{Asked, attach};
use crate::{Link, RpcError};

pub trait Simulation: Send + Sync + std::fmt::Debug {
    fn name(&self) -> &str;

    fn tools(&self) -> Vec<Value>;

    /// The result, and how long it is to take. `None` if there is no such tool.
    fn call(&self, tool: &str, arguments: &Value) -> Option<(Value, Duration)>;
}

impl Link {
    /// The server lives until the link is dropped.
    pub fn simulated(simulation: Arc<dyn Simulation>, observer: Observer) -> Self {
        let (link, mut questions) = Self::in_memory(observer, |input, output| {
            let (inbox, questions) = tokio::sync::mpsc::channel(16);
            attach(input, output, inbox);
            questions
        });
        tokio::spawn(async move {
            while let Some(asked) = questions.recv().await {
                asked.answer(&answer(&*simulation, &asked).await.map(|result| Raw::of(&result)));
            }
        });
        link
    }
}

async fn answer(simulation: &dyn Simulation, asked: &Asked) -> Result<Value, RpcError> {
    let (params, info) = (asked.params(), json!({"name": simulation.name(), "version": "2.3.1"}));
    let mut result = match &*asked.method {
        "initialize" => {
            let revision = LEGACY.into_iter().find(|own| params["protocolVersion"] == *own).unwrap_or(LEGACY[0]);
            json!({"protocolVersion": revision, "capabilities": {"tools": {}}, "serverInfo": info})
        }
        "server/discover" => json!({"supportedVersions": [MODERN], "capabilities": {"tools": {}}}),
        "ping" => json!({}),
        "tools/list" => json!({"tools": simulation.tools()}),
        "tools/call" => {
            let name = params["name"].as_str().unwrap_or_default();
            let unknown = || RpcError::new(RpcError::INVALID_PARAMS, format!("Unknown tool: {name}"));
            let (result, latency) = simulation.call(name, &params["arguments"]).ok_or_else(unknown)?;
            if !latency.is_zero() {
                tokio::time::sleep(latency).await;
            }
            result
        }
        _ => return Err(RpcError::new(RpcError::METHOD_NOT_FOUND, "Method not found")),
    };
    if params["_meta"]["io.modelcontextprotocol/protocolVersion"].is_string() {
        (result["resultType"], result["_meta"]) =
            ("complete".into(), json!({"io.modelcontextprotocol/serverInfo": info}));
        if asked.method != "tools/call" {
            (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
        }
    }
    Ok(result)
}
