//! The headers in which revision 2026-07-28 mirrors parts of a request.

use data_encoding::BASE64;
use serde_json::Value;

/// A tool parameter that goes into a header, as the keys that lead to it and the header's name.
pub type Mirror = (Vec<String>, String);

const MARK: &str = "x-mcp-header";

pub fn for_request(method: &str, params: &Value, mirrors: &[Mirror]) -> Vec<(String, String)> {
    let mut headers = vec![("mcp-method".to_owned(), method.to_owned())];
    if matches!(method, "tools/call" | "prompts/get" | "resources/read")
        && let Some(name) = params["name"].as_str().or(params["uri"].as_str())
    {
        headers.push(("mcp-name".to_owned(), encode(name)));
    }
    for (keys, name) in mirrors {
        let text = match keys.iter().fold(&params["arguments"], |value, key| &value[key]) {
            Value::Null => continue,
            Value::String(text) => encode(text),
            other => other.to_string(),
        };
        headers.push((format!("mcp-param-{name}"), text));
    }
    headers
}

fn encode(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text;
    if is_plain && !(text.starts_with("=?base64?") && text.ends_with("?=")) {
        text.to_owned()
    } else {
        format!("=?base64?{}?=", BASE64.encode(text.as_bytes()))
    }
}

/// The mirrored parameters of an input schema, or why a client must not call the tool.
pub fn mirrors(schema: &Value) -> Result<Vec<Mirror>, String> {
    let mut found = Vec::new();
    collect(schema, &mut Vec::new(), &mut found)?;
    let mut marks = 0;
    pruefstand_core::json::walk(schema, &mut |keys, _| marks += usize::from(keys.last() == Some(&MARK)));
    if marks > found.len() {
        return Err(format!("{MARK} stands where it is not allowed"));
    }
    Ok(found)
}

fn collect(schema: &Value, keys: &mut Vec<String>, found: &mut Vec<Mirror>) -> Result<(), String> {
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        keys.push(key.clone());
        if let Some(mark) = property.get(MARK) {
            let name = mark.as_str().unwrap_or_default().to_ascii_lowercase();
            if reqwest::header::HeaderName::try_from(&name).is_err() || found.iter().any(|(_, other)| *other == name) {
                return Err(format!("{MARK} of {key} is no header name of its own"));
            }
            let types = property["type"].as_array().map_or(std::slice::from_ref(&property["type"]), Vec::as_slice);
            let is_simple = |kind: &Value| matches!(kind.as_str(), Some("string" | "integer" | "boolean"));
            if !types.iter().any(is_simple) || !types.iter().all(|kind| is_simple(kind) || kind == "null") {
                return Err(format!("{MARK} is on {key}, which is no string, integer or boolean"));
            }
            found.push((keys.clone(), name));
        }
        collect(property, keys, found)?;
        keys.pop();
    }
    Ok(())
}
