//! Resources are another way to a record. Their list and each template are tried like a tool that reads.

use std::sync::LazyLock;

use pruefstand_core::Manifest;
use pruefstand_core::json::Raw;
use pruefstand_core::manifest::{Item, Kind};
use pruefstand_core::text::pattern;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::{Map, plain};

const LIST: &str = "resources/list";
/// The template follows.
const READ: &str = "resources/read ";

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\+?([A-Za-z0-9_]+)\*?\}"));

pub fn is_request(tool: &str) -> bool {
    tool == LIST || tool.starts_with(READ)
}

pub fn as_tools(manifest: &Manifest) -> Vec<Item> {
    let tool = |name: String, keys: Vec<&str>| {
        let properties: Value = keys.iter().map(|key| (*key, json!({"type": "string"}))).collect();
        let required = if name == LIST { Vec::new() } else { keys };
        let schema = json!({"type": "object", "properties": properties, "required": required});
        Item::new(Kind::Tool, Raw::of(&json!({"name": name, "inputSchema": schema})))
    };
    let of_template = |template: &Item| {
        let keys = VARIABLE.captures_iter(&template.name).filter_map(|found| Some(found.get(1)?.as_str()));
        tool(format!("{READ}{}", template.name), keys.collect())
    };
    let list = manifest.lists.contains_key(&Kind::Resource).then(|| tool(LIST.to_owned(), vec!["cursor"]));
    manifest.items(Kind::Template).iter().map(of_template).chain(list).collect()
}

/// `read_note` for `note://{id}`, so that its nouns are found as a tool's are.
pub fn spelled_as_a_tool(name: &str) -> String {
    match name.strip_prefix(READ) {
        Some(template) => {
            let fixed = VARIABLE.replace_all(template, "");
            format!(
                "read_{}",
                fixed.rsplit(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty()).unwrap_or_default()
            )
        }
        None => name.to_owned(),
    }
}

/// The method and parameters that call a tool, or one of these.
pub fn request(tool: &str, arguments: Map) -> (&'static str, Value) {
    match tool.strip_prefix(READ) {
        Some(template) => {
            let value = |found: &Captures| arguments.get(&found[1]).map(plain).unwrap_or_default();
            (READ.trim_end(), json!({"uri": VARIABLE.replace_all(template, value)}))
        }
        None if tool == LIST => (LIST, arguments.into()),
        None => ("tools/call", json!({"name": tool, "arguments": arguments})),
    }
}

/// In the shape of a tool's result.
pub fn as_result(tool: &str, mut result: Value) -> Value {
    match tool {
        LIST => json!({"structuredContent": result}),
        _ if is_request(tool) => json!({"content": result["contents"].take()}),
        _ => result,
    }
}
