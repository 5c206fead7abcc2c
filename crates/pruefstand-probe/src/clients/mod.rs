//! Reads the servers out of an MCP client's configuration, as people save it.

mod entry;
mod places;

use std::path::Path;

use pruefstand_core::config::Entry;
use serde_json::Value;

pub use self::places::installed;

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

pub fn read(path: &Path) -> Result<Vec<(String, Listed)>, String> {
    let file = parse(path, &crate::saved::text(path)?).map_err(|why| format!("{}: {why}", path.display()))?;

    let folder = pruefstand_sandbox::code::absolute(path).with_file_name("");
    let is_tucked_away = folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'));
    let workspace = if is_tucked_away { folder.parent().unwrap_or(&folder) } else { &folder };
    let projects =
        file["projects"].as_object().into_iter().flatten().map(|(folder, project)| (Path::new(folder), project));
    let mut servers = Vec::new();
    for (workspace, settings) in [(workspace, &file)].into_iter().chain(projects) {
        servers.extend(lists(settings).flat_map(members).map(|(name, value)| (name, entry::read(value, workspace))));
    }
    // A plugin's file may be the bare list.
    if servers.is_empty() {
        let bare = members(&file).into_iter().filter(|(_, value)| entry::looks_like_one(value));
        servers.extend(bare.map(|(name, value)| (name, entry::read(value, workspace))));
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

fn lists(settings: &Value) -> impl Iterator<Item = &Value> {
    LISTS.iter().filter_map(move |keys| {
        let key_of =
            |value: &'_ Value, key: &str| value.as_object()?.keys().find(|own| own.eq_ignore_ascii_case(key)).cloned();
        let list = keys.iter().try_fold(settings, |value, key| value.get(key_of(value, key)?))?;
        // Other clients use these two keys for settings.
        let is_ambiguous = matches!(keys, ["mcp" | "extensions"]);
        (!is_ambiguous || members(list).iter().any(|(_, value)| entry::looks_like_one(value))).then_some(list)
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
