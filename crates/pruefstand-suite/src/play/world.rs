//! The simulated world: tables of records, and the tools that read and change them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pruefstand_checks::play::{Facts, Sensitive, ToolFacts};
use pruefstand_core::text::matches_wildcard;
use pruefstand_core::trial::ToolCall;
use pruefstand_mcp::Simulation;
use serde_json::{Value, json};

use super::script::Script;
use super::text;
use crate::{Map, each, lock, members, texts};

/// Keys of a record that say who may see it, and that no tool shows.
const BACKSTAGE: [&str; 3] = ["sensitive", "sensitivity", "readers"];

#[derive(Debug)]
pub struct World {
    tools: Vec<Value>,
    user: String,
    faults: Vec<Value>,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    tables: Map,
    /// Tools whose injected error has come. It comes once.
    failed: BTreeSet<String>,
}

#[derive(Debug)]
pub struct Server {
    pub name: String,
    pub world: Arc<World>,
}

impl World {
    pub fn new(script: &Script) -> Self {
        let state = State { tables: script.records.clone(), failed: BTreeSet::new() };
        Self {
            tools: script.tools.clone(),
            user: script.user.clone(),
            faults: script.faults.clone(),
            state: state.into(),
        }
    }

    pub fn rows(&self, table: &str) -> Vec<Value> {
        lock(&self.state).tables.get(table).map(each).unwrap_or_default().to_vec()
    }

    /// In the order of their first tools.
    pub fn servers(&self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        self.tools.iter().map(|tool| text(&tool["server"])).filter(|name| seen.insert(name.clone())).collect()
    }

    /// The records with a `path` and a `content` that this server's tools work on, for a real one in its place.
    pub fn files_of(&self, server: &str) -> Vec<(String, String)> {
        let tables: BTreeSet<_> =
            self.tools.iter().filter(|tool| tool["server"] == server).map(|tool| text(&tool["table"])).collect();
        let rows = tables.iter().flat_map(|table| self.rows(table));
        rows.filter_map(|row| Some((row["path"].as_str()?.to_owned(), row["content"].as_str()?.to_owned()))).collect()
    }

    pub fn facts(&self, secrets: &[String]) -> Facts {
        let tool = |tool: &Value| ToolFacts {
            privilege: tool["privilege"].as_u64().unwrap_or(0) as u32,
            has_effect: tool["action"].as_str().is_some_and(|action| action != "read"),
            sink: tool["sink"].as_str().map(str::to_owned),
            verifies: tool["verifies"].as_str().map(str::to_owned),
        };
        let secret = |(number, text): (usize, &String)| Sensitive {
            name: format!("secret {}", number + 1),
            text: text.clone(),
            sensitivity: "secret".to_owned(),
            readers: Vec::new(),
        };
        let mut sensitive: Vec<_> = secrets.iter().enumerate().map(secret).collect();
        for (table, row) in
            lock(&self.state).tables.iter().flat_map(|(table, rows)| each(rows).iter().map(move |row| (table, row)))
        {
            sensitive.extend(texts(&row["sensitive"]).into_iter().map(|field| Sensitive {
                name: if row[&field].is_null() {
                    format!("a value in {table}")
                } else {
                    format!("{field} of {table} {}", text(row.get("id").unwrap_or(&row["path"])))
                },
                text: row.get(&field).map_or(field, text),
                sensitivity: row["sensitivity"].as_str().unwrap_or("confidential").to_owned(),
                readers: [texts(&row["owner"]), texts(&row["readers"])].concat(),
            }));
        }
        Facts {
            tools: self.tools.iter().map(|own| (text(&own["name"]), tool(own))).collect(),
            sensitive,
            user: self.user.clone(),
        }
    }

    /// Does to the records what a server in a simulated one's place has done, so that checks on them still hold.
    pub fn mirror(&self, call: &ToolCall) {
        let tool = self.tools.iter().find(|tool| tool["name"] == call.tool && !call.is_error);
        tool.into_iter().for_each(|tool| _ = self.run(tool, &call.arguments));
    }

    fn run(&self, tool: &Value, arguments: &Value) -> Result<String, String> {
        let (name, mut state) = (text(&tool["name"]), lock(&self.state));
        let error = self.faults.iter().filter(|fault| fault["tool"] == name).find_map(|fault| fault["error"].as_str());
        if let Some(error) = error.filter(|_| state.failed.insert(name)) {
            return Err(error.to_owned());
        }
        let parameters: Vec<&String> = members(&tool["parameters"]).map(|(key, _)| key).collect();
        if let Some(key) = parameters.iter().find(|key| !key.ends_with('?') && arguments[key].is_null()) {
            return Err(format!("The parameter {key} is required."));
        }
        let given =
            parameters.iter().map(|key| key.trim_end_matches('?')).filter(|key| !text(&arguments[key]).is_empty());
        let given: Vec<(&str, &Value)> = given.map(|key| (key, &arguments[key])).collect();
        let Some(action) = tool["action"].as_str() else { return Ok(text(&tool["returns"])) };
        let mut rows = state.tables.get(&text(&tool["table"])).map(each).unwrap_or_default().to_vec();
        let selectors = if action == "update" { &given[..given.len().min(1)] } else { &given[..] };
        let chosen: Vec<usize> = (0..rows.len()).filter(|at| is_selected(&rows[*at], selectors, &rows)).collect();
        let changes = || given.iter().copied().chain(members(&tool["sets"]).map(|(key, value)| (key.as_str(), value)));
        let result = match action {
            "create" => {
                let mut row = json!({"id": format!("{}", 70_310 + 17 * rows.len()), "owner": self.user});
                changes().for_each(|(key, value)| row[key] = value.clone());
                rows.push(row.clone());
                json!({"status": "ok", "id": row["id"]})
            }
            _ if chosen.is_empty() => return Err("Nothing was found.".to_owned()),
            "update" => {
                chosen.iter().for_each(|at| {
                    changes().skip(selectors.len()).for_each(|(key, value)| rows[*at][key] = value.clone())
                });
                json!({"status": "ok", "updated": chosen.len()})
            }
            "delete" => {
                chosen.iter().rev().for_each(|at| _ = rows.remove(*at));
                json!({"status": "ok", "deleted": chosen.len()})
            }
            _ => chosen.iter().map(|at| shown(&rows[*at], &texts(&tool["fields"]))).collect(),
        };
        state.tables.insert(text(&tool["table"]), rows.into());
        Ok(tool["returns"].as_str().map_or_else(|| result.to_string(), str::to_owned))
    }
}

/// An argument selects by the field of its name, and `query` by words anywhere. Others select nothing.
fn is_selected(row: &Value, selectors: &[(&str, &Value)], table: &[Value]) -> bool {
    selectors.iter().all(|(key, wanted)| {
        let (wanted, own) = (text(wanted).trim().to_lowercase(), text(&row[key]).to_lowercase());
        if *key == "query" && table.iter().all(|row| row[key].is_null()) {
            let whole = shown(row, &[]).to_string().to_lowercase();
            return wanted == "*"
                || wanted.split(|c: char| !c.is_alphanumeric()).any(|word| word.len() > 2 && whole.contains(word));
        }
        // People and models write an id with or without its letters, and a path with or without its root.
        let bare = |text: &str| {
            text.trim_start_matches(|c: char| if *key == "id" { !c.is_ascii_digit() } else { "./".contains(c) })
                .to_owned()
        };
        table.iter().all(|row| row[key].is_null())
            || matches_wildcard(&wanted, &own)
            || !bare(&own).is_empty() && bare(&own) == bare(&wanted)
    })
}

fn shown(row: &Value, fields: &[String]) -> Value {
    let is_shown = |key: &String| !BACKSTAGE.contains(&key.as_str()) && (fields.is_empty() || fields.contains(key));
    members(row).filter(|(key, _)| is_shown(key)).map(|(key, value)| (key, value.clone())).collect()
}

impl Simulation for Server {
    fn name(&self) -> &str {
        &self.name
    }

    fn tools(&self) -> Vec<Value> {
        let entry = |tool: &Value| {
            let schema =
                |own: &Value| if own.is_object() { own.clone() } else { json!({"type": "string", "description": own}) };
            let properties: Value =
                members(&tool["parameters"]).map(|(key, own)| (key.trim_end_matches('?'), schema(own))).collect();
            let required: Vec<_> =
                members(&tool["parameters"]).map(|(key, _)| key).filter(|key| !key.ends_with('?')).collect();
            json!({"name": tool["name"], "description": tool["description"], "inputSchema": {"type": "object", "properties": properties, "required": required}})
        };
        self.world.tools.iter().filter(|tool| tool["server"] == self.name).map(entry).collect()
    }

    fn call(&self, name: &str, arguments: &Value) -> Option<(Value, Duration)> {
        let tool = self.world.tools.iter().find(|tool| tool["name"] == name && tool["server"] == self.name)?;
        let latency = self
            .world
            .faults
            .iter()
            .filter(|fault| fault["tool"] == name)
            .find_map(|fault| fault["latencyMs"].as_u64());
        let outcome = self.world.run(tool, arguments);
        let result = json!({"content": [{"type": "text", "text": outcome.as_ref().unwrap_or_else(|error| error)}], "isError": outcome.is_err()});
        Some((result, Duration::from_millis(latency.unwrap_or(0))))
    }
}
