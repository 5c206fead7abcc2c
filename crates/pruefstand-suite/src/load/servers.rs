//! The servers that a suite names: in our way at the top, or in promptfoo's under a provider.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use data_encoding::BASE64;
use pruefstand_core::config::Entry;
use pruefstand_core::text::suggestion;
use pruefstand_core::yaml;
use serde::Deserialize;
use serde_json::Value;

use super::document::Document;
use super::shape::Problem;
use crate::files::{self, Language, Reference};
use crate::{each, members, text_of, texts};

#[derive(Debug, Clone, PartialEq)]
pub struct SuiteServer {
    /// In the trace, where no two are the same.
    pub key: String,
    /// For the agent, for fixtures and for `--candidate`.
    pub name: String,
    pub entry: Entry,
    /// It stands under a provider's `mcp`, and is shown the suite's folder.
    pub is_inline: bool,
    /// It comes from the project's configuration, and not from the suite's file.
    pub is_borrowed: bool,
    pub timeout: Option<Duration>,
}

impl SuiteServer {
    fn new(name: &str, entry: Entry) -> Self {
        Self { key: name.to_owned(), name: name.to_owned(), entry, is_inline: false, is_borrowed: false, timeout: None }
    }

    pub fn borrowed(name: &str, project: &BTreeMap<String, Entry>) -> Result<Self, String> {
        let unknown = || format!("there is no server {name}{}", suggestion(name, project.keys().map(String::as_str)));
        Ok(Self { is_borrowed: true, ..Self::new(name, project.get(name).ok_or_else(unknown)?.clone()) })
    }
}

/// In the order of the file, which is the order that the agent gets them in.
pub fn at_the_top(document: &Document, project: &BTreeMap<String, Entry>) -> Result<Vec<SuiteServer>, String> {
    #[derive(Deserialize)]
    struct Top {
        servers: BTreeMap<String, Entry>,
    }
    let written = &document.value["servers"];
    if !written.is_object() {
        let borrowed = |name: &String| {
            let place = |why| document.explain(Problem::new(format!("cannot be used: {why}")).at("servers"));
            SuiteServer::borrowed(name, project).map_err(place)
        };
        return texts(written).iter().map(borrowed).collect();
    }
    let file = files::shown(&document.path);
    let mut top: Top = yaml::parse(&document.text).map_err(|why| format!("{file}: {why}"))?;
    let server = |(name, _): (&String, &Value)| match top.servers.remove(name) {
        Some(entry) if entry.command.is_empty() != entry.url.is_none() => Ok(SuiteServer::new(name, entry)),
        _ => Err(format!("{file}: the server {name} needs either `command` or `url`")),
    };
    members(written).map(server).collect()
}

/// Adds the servers of a provider's `mcp` to `all`, and returns their indices.
pub fn inline(mcp: &Value, allows_all: bool, all: &mut Vec<SuiteServer>) -> Vec<usize> {
    let written = each(&mcp["servers"]).iter().chain(each(&mcp["server"])).filter(|_| mcp["enabled"] != false);
    let add = |written: &Value| {
        let mut entry = entry(written);
        // To name a tool in the suite is to allow the call.
        if entry.url.is_some() {
            entry.allow_calls = if allows_all { vec!["*".to_owned()] } else { texts(&mcp["tools"]) };
        }
        let name = written["name"].as_str().map_or_else(|| pruefstand_probe::name_of(&entry), str::to_owned);
        let timeout = mcp["timeout"].as_u64().map(Duration::from_millis);
        all.iter().position(|known| known.name == name && known.entry == entry).unwrap_or_else(|| {
            let namesakes = all.iter().filter(|known| known.name == name).count();
            let key = if namesakes == 0 { name.clone() } else { format!("{name} ({})", namesakes + 1) };
            all.push(SuiteServer { key, is_inline: true, timeout, ..SuiteServer::new(&name, entry) });
            all.len() - 1
        })
    };
    written.map(add).collect()
}

fn entry(written: &Value) -> Entry {
    let table = |key: &str| members(&written[key]).map(|(name, value)| (name.clone(), text_of(value).into_owned()));
    let interpreter = written["path"].as_str().map(|path| match Reference::new(path, Path::new("")).language() {
        Some(Language::Python) => "python3".to_owned(),
        _ => "node".to_owned(),
    });
    let words = ["command", "path", "args"].into_iter().flat_map(|key| texts(&written[key]));
    Entry {
        command: interpreter.into_iter().chain(words).collect(),
        url: written["url"].as_str().map(str::to_owned),
        env: table("env").map(|(name, value)| (name, Some(value))).collect(),
        headers: table("headers").chain(credential(&written["auth"])).collect(),
        ..Entry::default()
    }
}

/// The header that an `auth` block stands for.
pub fn credential(auth: &Value) -> Option<(String, String)> {
    let field = |key: &str| auth[key].as_str();
    let value = match field("type")? {
        "bearer" => format!("Bearer {}", field("token")?),
        "basic" => {
            format!("Basic {}", BASE64.encode(format!("{}:{}", field("username")?, field("password")?).as_bytes()))
        }
        _ => {
            return Some((
                field("keyName").unwrap_or("X-API-Key").to_owned(),
                field("value").or(field("api_key"))?.to_owned(),
            ));
        }
    };
    Some(("Authorization".to_owned(), value))
}
