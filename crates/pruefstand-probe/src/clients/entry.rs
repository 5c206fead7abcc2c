//! One server in a client's configuration, in every client's spelling.

use std::collections::BTreeMap;
use std::path::Path;

use pruefstand_core::config::Entry;
use pruefstand_core::text::{pattern, words};
use regex::Captures;
use serde_json::Value;

use super::Listed;

const ADDRESS_KEYS: [&str; 5] = ["url", "serverUrl", "httpUrl", "uri", "baseUrl"];
const COMMAND_KEYS: [&str; 2] = ["command", "cmd"];

fn first<'a>(value: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().map(|key| &value[key]).find(|value| !value.is_null() && *value != "").unwrap_or(&Value::Null)
}

pub fn looks_like_one(value: &Value) -> bool {
    !first(value, &ADDRESS_KEYS).is_null() || !first(value, &COMMAND_KEYS).is_null()
}

/// A number or boolean is taken as the text that it would be on a command line.
fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub fn read(value: &Value, workspace: &Path) -> Listed {
    // Cline once nested the transport, and Zed the command.
    let inner = [&value["transport"], &value["command"]].into_iter().find(|inner| inner.is_object()).unwrap_or(value);
    let kind = first(inner, &["type", "transport", "transportType"]).as_str().unwrap_or_default().to_lowercase();
    if value["disabled"] == true || value["enabled"] == false {
        return Listed::Inactive("it is switched off");
    }
    if matches!(&*kind, "builtin" | "platform" | "frontend" | "sdk") {
        return Listed::Inactive("it is a part of the client");
    }
    let address = first(inner, &ADDRESS_KEYS).as_str().filter(|_| !matches!(&*kind, "stdio" | "local"));
    let entry = match address {
        Some(url) if url.starts_with("ws") || kind == "ws" => {
            Err("it uses WebSocket, which is no transport of MCP".to_owned())
        }
        Some(url) => Ok(remote(inner, url, workspace)),
        None => local(inner, workspace),
    };
    entry.map_or_else(Listed::Unusable, |entry| Listed::Server(Box::new(entry)))
}

fn map(value: &Value, workspace: &Path) -> BTreeMap<String, String> {
    let members = value.as_object().into_iter().flatten();
    members.filter_map(|(name, value)| Some((name.clone(), expand(&text(value)?, workspace)))).collect()
}

fn remote(value: &Value, url: &str, workspace: &Path) -> Entry {
    let mut headers = map(first(value, &["headers", "http_headers"]), workspace);
    headers.extend(
        map(&value["env_http_headers"], workspace)
            .into_iter()
            .map(|(name, variable)| (name, format!("${{{variable}}}"))),
    );
    headers.extend(
        value["bearer_token_env_var"]
            .as_str()
            .map(|variable| ("Authorization".to_owned(), format!("Bearer ${{{variable}}}"))),
    );
    Entry { url: Some(expand(url.trim(), workspace)), headers, ..Entry::default() }
}

fn local(value: &Value, workspace: &Path) -> Result<Entry, String> {
    let list = |value: &Value| match value {
        Value::Null => Some(Vec::new()),
        Value::Array(items) => items.iter().filter(|item| !item.is_null()).map(text).collect(),
        Value::String(line) if Path::new(&expand(line, workspace)).exists() => Some(vec![line.clone()]),
        Value::String(line) => shlex::split(line),
        _ => None,
    };
    let command = list(first(value, &["command", "cmd", "path"])).filter(|words| !words.is_empty());
    let mut command = command.ok_or("its entry has no usable command or address")?;
    command.extend(list(&value["args"]).ok_or("its `args` is no list of words")?);
    // Windows needs this wrapper around npx.
    if matches!(&command[..], [shell, flag, _, ..] if shell.trim_end_matches(".exe") == "cmd" && flag.eq_ignore_ascii_case("/c"))
    {
        command.drain(..2);
    }
    let folder = workspace.join(value["cwd"].as_str().map(|folder| expand(folder, workspace)).unwrap_or_default());
    let place = |word: &String| crate::server::rooted(expand(word, workspace), &folder);
    let mut env: BTreeMap<_, _> = map(first(value, &["env", "environment", "envs"]), workspace)
        .into_iter()
        .map(|(name, value)| (name, Some(value)))
        .collect();
    // These name variables whose values live elsewhere.
    let file = value["envFile"]
        .as_str()
        .and_then(|file| std::fs::read_to_string(folder.join(expand(file, workspace))).ok())
        .unwrap_or_default();
    let in_file =
        file.lines().filter(|line| !line.trim_start().starts_with('#')).filter_map(|line| line.split_once('='));
    for (name, value) in in_file {
        env.entry(name.trim().trim_start_matches("export ").to_owned())
            .or_insert(Some(value.trim().trim_matches(['"', '\'']).to_owned()));
    }
    for name in first(value, &["env_keys", "env_vars"]).as_array().into_iter().flatten().filter_map(Value::as_str) {
        env.entry(name.to_owned()).or_insert(Some(format!("${{{name}}}")));
    }
    Ok(Entry { command: command.iter().map(place).collect(), env, ..Entry::default() })
}

/// Fills in `~` and the client's own variables, and spells every other variable `${NAME}`.
fn expand(text: &str, workspace: &Path) -> String {
    let home = || std::env::home_dir().unwrap_or_default().display().to_string();
    let text = match text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) => format!("{}{rest}", home()),
        None => text.to_owned(),
    };
    if !text.contains(['$', '{']) {
        return text;
    }
    let variable = pattern(concat!(
        r"\$\{\{ *secrets\.(?<a>[A-Za-z0-9_]+) *\}\}",
        r"|\$\{(?<source>env:|localEnv:|input:)?(?<b>[A-Za-z0-9_.-]+)(?::-(?<default>[^}]*))?\}",
        r"|\{env:(?<c>[A-Za-z0-9_]+)\}|(?-u:\B)\$(?<d>[A-Z][A-Z0-9_]+)(?-u:\b)",
    ));
    let replace = |found: &Captures| {
        let name = ["a", "b", "c", "d"].iter().find_map(|group| found.name(group)).map_or("", |name| name.as_str());
        match (name, found.name("default")) {
            ("workspaceFolder" | "workspaceRoot" | "CLAUDE_PLUGIN_ROOT" | "CLAUDE_PROJECT_DIR", _) => {
                workspace.display().to_string().trim_end_matches('/').to_owned()
            }
            ("userHome" | "HOME" | "USERPROFILE", _) => home(),
            ("pathSeparator", _) => "/".to_owned(),
            (_, Some(default)) if std::env::var_os(name).is_none() => default.as_str().to_owned(),
            // The client would ask the user for this one.
            _ if found.name("source").is_some_and(|source| source.as_str() == "input:") => {
                format!("${{{}}}", words(name).join("_").to_uppercase())
            }
            _ => format!("${{{name}}}"),
        }
    };
    variable.replace_all(&text, replace).into_owned()
}
