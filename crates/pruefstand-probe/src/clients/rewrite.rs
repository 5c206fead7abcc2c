//! Changes one server in a client's configuration, and leaves the rest as it is, comments included.

use std::collections::BTreeMap;
use std::path::Path;

use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::{Map, Value, json};

use super::Found;

/// What says how a server is reached. All else in an entry is the client's own business.
const WAYS: &str = "command cmd args cwd url serverUrl httpUrl uri baseUrl headers http_headers env_http_headers \
    bearer_token_env_var transport transportType";

/// The entry with another command, in the spelling of its client.
pub fn launching(found: &Found, command: &[String], variables: &BTreeMap<String, String>) -> Value {
    let old = &found.written;
    let members =
        old.as_object().into_iter().flatten().filter(|(key, _)| !WAYS.split_whitespace().any(|own| own == *key));
    let mut new: Value = members.map(|(key, value)| (key, value.clone())).collect();
    let is_open_code = old["command"].is_array() || old["type"] == "remote";
    if is_open_code {
        new["command"] = json!(command);
    } else {
        (new["command"], new["args"]) = (json!(command[0]), json!(command[1..]));
    }
    if old["type"].is_string() {
        new["type"] = if is_open_code { "local" } else { "stdio" }.into();
    }
    let nested = [&old["command"]["env"], &old["transport"]["env"]].into_iter().filter_map(Value::as_object).flatten();
    for (name, value) in nested
        .map(|(name, value)| (name, value.clone()))
        .chain(variables.iter().map(|(name, value)| (name, json!(value))))
    {
        let place = &mut new[if is_open_code { "environment" } else { "env" }][name];
        if place.is_null() {
            *place = value;
        }
    }
    new
}

/// The file's text with `new` in the place of the entry.
pub fn rewrite(path: &Path, text: &str, found: &Found, new: &Value) -> Result<String, String> {
    let (none, body) = (Map::new(), text.trim_start_matches('\u{feff}'));
    let [old, new] = [&found.written, new].map(|own| own.as_object().unwrap_or(&none));
    let keys = new.keys().chain(old.keys().filter(|key| !new.contains_key(*key)));
    let changes: Vec<_> = keys.filter(|key| old.get(*key) != new.get(*key)).map(|key| (key, new.get(key))).collect();
    let edited = match path.extension().and_then(|extension| extension.to_str()).map(str::to_lowercase).as_deref() {
        Some("toml") => in_toml(body, &found.keys, &changes),
        Some("yaml" | "yml") => None,
        _ => in_json(body, &found.keys, &changes),
    };
    let unsafe_to_edit =
        || format!("{} cannot be edited safely; put the guard's command there yourself", path.display());
    Ok(format!("{}{}", &text[..text.len() - body.len()], edited.ok_or_else(unsafe_to_edit)?))
}

type Changes<'a> = [(&'a String, Option<&'a Value>)];

fn in_json(text: &str, keys: &[String], changes: &Changes) -> Option<String> {
    fn input(value: &Value) -> CstInputValue {
        match value {
            Value::Null => CstInputValue::Null,
            Value::Bool(own) => CstInputValue::Bool(*own),
            Value::Number(own) => CstInputValue::Number(own.to_string()),
            Value::String(own) => CstInputValue::String(own.clone()),
            Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
            Value::Object(members) => {
                CstInputValue::Object(members.iter().map(|(key, own)| (key.clone(), input(own))).collect())
            }
        }
    }
    let root = CstRootNode::parse(text, &Default::default()).ok()?;
    let entry = keys.iter().try_fold(root.object_value()?, |object, key| object.object_value(key))?;
    for (key, value) in changes {
        match (entry.get(key), value) {
            // Variables are added one by one, so that the comments among them stay.
            (Some(old), Some(Value::Object(members)))
                if let Some(old) = old.object_value().filter(|old| old.properties().len() < members.len()) =>
            {
                members
                    .iter()
                    .filter(|(key, _)| old.get(key).is_none())
                    .for_each(|(key, own)| _ = old.append(key, input(own)));
            }
            (Some(old), Some(value)) => old.set_value(input(value)),
            (None, Some(value)) => _ = entry.append(key, input(value)),
            (old, None) => old?.remove(),
        }
    }
    Some(root.to_string())
}

fn in_toml(text: &str, keys: &[String], changes: &Changes) -> Option<String> {
    let mut document: toml_edit::DocumentMut = text.parse().ok()?;
    let entry = keys.iter().try_fold(document.as_item_mut(), |item, key| item.get_mut(key))?.as_table_like_mut()?;
    for (key, value) in changes {
        let Some(value) = value else {
            entry.remove(key);
            continue;
        };
        let mut value: toml_edit::Value = toml::Value::try_from(value).ok()?.to_string().parse().ok()?;
        match entry.get_mut(key) {
            Some(toml_edit::Item::Value(old)) => {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            _ => _ = entry.insert(key, value.into()),
        }
    }
    let edited = document.to_string();
    Some(if text.contains("\r\n") { edited.replace("\r\n", "\n").replace('\n', "\r\n") } else { edited })
}
