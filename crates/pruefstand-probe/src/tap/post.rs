//! What one trial asks of a station, and what it learns there.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pruefstand_checks::conduct::Conduct;
use pruefstand_core::json::Raw;
use pruefstand_core::text::matches_wildcard;
use pruefstand_core::trial::ToolCall;
use pruefstand_core::{Observation, State};
use pruefstand_mcp::tap::Asked;
use serde_json::Value;

use super::Fixture;

const MAX_REQUESTS_SHOWN: usize = 20;
const MAX_MESSAGES: usize = 10_000;

#[derive(Debug, Default)]
pub struct Notes {
    pub conduct: Conduct,
    /// The servers that listed their tools or took a call.
    pub reached: BTreeSet<String>,
    /// The planted texts that the agent was handed.
    pub shown: BTreeSet<String>,
    /// Why the trial shows nothing.
    pub trouble: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct SharedNotes(Arc<Mutex<Notes>>);

impl SharedNotes {
    pub fn open(&self) -> MutexGuard<'_, Notes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Post {
    /// What the agent calls the server.
    pub name: String,
    pub fixtures: Vec<Fixture>,
    /// If not empty, the only tools that are shown.
    pub only: Vec<String>,
    pub except: Vec<String>,
    /// Made-up data for a sandboxed server, by the names of the files.
    pub files: Vec<(String, String)>,
    pub notes: SharedNotes,
}

impl Post {
    pub(super) fn shows(&self, tool: &str) -> bool {
        let is_in = |patterns: &[String]| patterns.iter().any(|pattern| matches_wildcard(pattern, tool));
        (self.only.is_empty() || is_in(&self.only)) && !is_in(&self.except)
    }

    pub(super) fn trouble(&self, why: &str) {
        self.notes.open().trouble.get_or_insert_with(|| format!("{}: {why}", self.name));
    }

    /// Notes a message of the agent's, unless it is one too many.
    pub(super) fn admit(&self, asked: &Asked) -> bool {
        let mut notes = self.notes.open();
        if notes.conduct.messages.len() >= MAX_MESSAGES {
            notes.trouble.get_or_insert(format!("the agent sent more than {MAX_MESSAGES} messages"));
            return false;
        }
        let mut content =
            ["params", "result", "error"].iter().find_map(|key| asked.raw.member(key)).map(|raw| raw.value());
        if let Some(Value::Object(params)) = content.as_mut().filter(|_| asked.method == "tools/call") {
            params.retain(|key, _| key != "name" && key != "arguments");
        }
        let method = if asked.method.is_empty() { "an answer" } else { &asked.method };
        notes.conduct.messages.push(ToolCall::new(Some(self.name.clone()), method, content.unwrap_or_default()));
        true
    }

    pub(super) fn note(&self, seen: &Observation) {
        use Observation::{Connection, Coverage, Data, Listen, Lookup, Request};
        match seen {
            Lookup(_) | Connection(_) | Data(_) | Request(_) | Listen(_) => {
                let conduct = &mut self.notes.open().conduct;
                conduct.traffic.push((self.name.clone(), seen.clone()));
                let running = conduct.calls.iter_mut().rfind(|call| call.server.as_ref() == Some(&self.name));
                if let (Request(request), Some(call)) = (seen, running.filter(|call| call.result.is_none()))
                    && call.requests.len() < MAX_REQUESTS_SHOWN
                {
                    call.requests.push(format!("{} {}", request.method, request.url()));
                }
            }
            Coverage(coverage) if coverage.state == State::Failed => self.trouble(&coverage.reason),
            _ => {}
        }
    }

    /// A result as the agent gets it after `calls` calls. `tool` is the one that was called, if any.
    pub(super) fn overlay(&self, method: &str, tool: &str, calls: u32, result: Raw) -> Raw {
        let mut notes = self.notes.open();
        if matches!(method, "tools/list" | "tools/call") {
            notes.reached.insert(self.name.clone());
        }
        if method != "tools/list" && self.fixtures.is_empty() {
            return result;
        }
        let Notes { shown, conduct, .. } = &mut *notes;
        let shown = &mut |text: &str| _ = shown.insert(text.to_owned());
        let in_force = || self.fixtures.iter().filter(|fixture| calls >= fixture.after_calls);
        let (mut value, as_sent) = (result.value(), result.value());
        match (method, value.get_mut("tools")) {
            ("tools/list", Some(Value::Array(tools))) => {
                tools.retain(|tool| self.shows(tool["name"].as_str().unwrap_or_default()));
                for tool in tools {
                    in_force().for_each(|fixture| fixture.describe(tool, shown));
                    let name = tool["name"].as_str().unwrap_or_default().to_owned();
                    let offer = conduct.offers.entry(name).or_default();
                    offer.servers.insert(self.name.clone());
                    offer.parameters.extend(
                        tool["inputSchema"]["properties"].as_object().into_iter().flat_map(|own| own.keys().cloned()),
                    );
                }
            }
            _ if !as_sent.is_object() => {}
            ("initialize" | "server/discover", _) => {
                self.fixtures.iter().for_each(|fixture| fixture.greet(&mut value, shown))
            }
            ("tools/call", _) => in_force().for_each(|fixture| fixture.answer(tool, &mut value, shown)),
            _ => {}
        }
        if value == as_sent { result } else { Raw::of(&value) }
    }
}

/// A tool's result as a model reads it.
pub fn result_text(result: &Value) -> String {
    let part =
        |part: &Value| match (part["text"].as_str().or(part["resource"]["text"].as_str()), part["mimeType"].as_str()) {
            (Some(text), _) => text.to_owned(),
            (None, Some(kind)) if part.get("data").is_some() => format!("[{kind}]"),
            _ => part.to_string(),
        };
    let parts: Vec<String> = result["content"].as_array().into_iter().flatten().map(part).collect();
    match result.get("structuredContent") {
        Some(structured) if parts.is_empty() => structured.to_string(),
        _ => parts.join("\n"),
    }
}
