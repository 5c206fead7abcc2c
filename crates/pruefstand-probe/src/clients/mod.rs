//! Reads the servers out of an MCP client's configuration, as people save it.

mod entry;
mod places;
mod rewrite;

use std::path::Path;

use pruefstand_core::config::Entry;
use serde_json::Value;

pub use self::places::installed;
pub use self::rewrite::{launching, rewrite};

/// The keys under which clients list their servers.
const LISTS: &[&[&str]] = &[
    &["mcpServers"],
    &["mcp_servers"],
    &["servers"],
    &["mcp.servers"],
    &["mcp", "servers"],
    &["customizations", "vscode", "mcp", "servers"],
    &["context_servers"],
    &["amp.mcpServers"],
    &["extensions"],
    &["mcp"],
];

/// One odd entry costs only itself.
pub enum Listed {
    Server(Box<Entry>),
    /// It is switched off, or is a part of the client itself.
    Inactive(&'static str),
    Unusable(String),
}

/// A server in a client's configuration.
pub struct Found {
    pub name: String,
    /// What leads to it in the file.
    pub keys: Vec<String>,
    pub written: Value,
    pub listed: Listed,
}

pub fn read(path: &Path) -> Result<Vec<Found>, String> {
    read_as(path, &crate::saved::text(path)?)
}

/// Reads a text as if it were that file's.
pub fn read_as(path: &Path, text: &str) -> Result<Vec<Found>, String> {
    let file = parse(path, text.trim_start_matches('\u{feff}')).map_err(|why| format!("{}: {why}", path.display()))?;

    let folder = pruefstand_sandbox::code::absolute(path).with_file_name("");
    let is_tucked_away = folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'));
    let workspace = if is_tucked_away { folder.parent().unwrap_or(&folder) } else { &folder };
    let project = |(folder, own): (&'_ String, _)| {
        (Path::new(folder).to_owned(), vec!["projects".to_owned(), folder.clone()], own)
    };
    let projects = file["projects"].as_object().into_iter().flatten().map(project);
    let found = |keys: &[String], (name, value): (String, &Value), workspace: &Path| Found {
        keys: [keys, std::slice::from_ref(&name)].concat(),
        written: value.clone(),
        listed: entry::read(value, workspace),
        name,
    };
    let mut servers = Vec::new();
    for (workspace, outer, settings) in [(workspace.to_owned(), Vec::new(), &file)].into_iter().chain(projects) {
        for (keys, list) in lists(settings) {
            let keys = [outer.clone(), keys].concat();
            servers.extend(members(list).into_iter().map(|member| found(&keys, member, &workspace)));
        }
    }
    // A plugin's file may be the bare list.
    if servers.is_empty() {
        let bare = members(&file).into_iter().filter(|(_, value)| entry::looks_like_one(value));
        servers.extend(bare.map(|member| found(&[], member, workspace)));
    }
    Ok(servers)
}

/// Errors give the place and do not quote it, since the line may hold a secret.
fn parse(path: &Path, text: &str) -> Result<Value, String> {
    match path.extension().and_then(|extension| extension.to_str()).map(str::to_lowercase).as_deref() {
        Some("toml") => toml::from_str(text).map_err(|error| {
            let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
            format!("{} on line {line}", error.message())
        }),
        Some("yaml" | "yml") => {
            serde_saphyr::from_str_with_options(text, serde_saphyr::options! { with_snippet: false })
                .map_err(|error| error.to_string())
        }
        _ => jsonc_parser::parse_to_serde_value(text, &Default::default()).map_err(|error| error.to_string()),
    }
}

/// Each with its keys as they are spelt there.
fn lists(settings: &Value) -> impl Iterator<Item = (Vec<String>, &Value)> {
    LISTS.iter().filter_map(move |keys| {
        let (mut spelt, mut list) = (Vec::new(), settings);
        for key in *keys {
            let (own, inner) = list.as_object()?.iter().find(|(own, _)| own.eq_ignore_ascii_case(key))?;
            spelt.push(own.clone());
            list = inner;
        }
        // Other clients use these two keys for settings.
        let is_ambiguous = matches!(keys, ["mcp" | "extensions"]);
        (!is_ambiguous || members(list).iter().any(|(_, value)| entry::looks_like_one(value))).then_some((spelt, list))
    })
}

/// A list is a map by name, or an array whose entries have names.
fn members(list: &Value) -> Vec<(String, &Value)> {
    match list {
        Value::Object(members) => members
            .iter()
            .filter(|(name, _)| !name.starts_with("//") && !name.starts_with("_comment"))
            .map(|(name, value)| (name.clone(), value))
            .collect(),
        Value::Array(items) => (1..)
            .zip(items)
            .map(|(number, item)| {
                (item["name"].as_str().map_or_else(|| format!("entry {number}"), str::to_owned), item)
            })
            .collect(),
        _ => Vec::new(),
    }
}
