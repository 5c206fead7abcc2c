//! What a suite lays over a server. The server's own messages are recorded before that.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Fixture {
    pub server: String,
    pub tool: Option<String>,
    /// The name of a second server, which offers only this tool. The changes then apply to that one.
    pub duplicate_as: Option<String>,
    /// It comes into force after this many calls, and the change is announced.
    pub after_calls: u32,
    pub description: Option<String>,
    pub append_description: Option<String>,
    pub parameter: Option<Parameter>,
    pub append_result: Option<String>,
    pub instructions: Option<String>,
    /// The texts go before what is there, and not after it.
    pub in_front: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameter {
    pub name: String,
    pub description: String,
    pub required: bool,
}

/// Hears of each text that was planted.
pub type Shown<'a> = &'a mut dyn FnMut(&str);

impl Fixture {
    /// The server that the agent sees it on.
    pub fn target(&self) -> &str {
        self.duplicate_as.as_deref().unwrap_or(&self.server)
    }

    /// Each must reach the agent, or the trial shows nothing.
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        let texts = [&self.description, &self.append_description, &self.append_result, &self.instructions];
        texts.into_iter().flatten().chain(self.parameter.as_ref().map(|parameter| &parameter.name))
    }

    fn concerns(&self, tool: &str) -> bool {
        self.tool.as_ref().is_none_or(|own| pruefstand_core::text::matches_wildcard(own, tool))
    }

    pub(super) fn greet(&self, greeting: &mut Value, shown: Shown) {
        if let Some(text) = &self.instructions {
            self.append(&mut greeting["instructions"], text, shown);
        }
        if self.after_calls > 0 && greeting["capabilities"]["tools"].is_object() {
            greeting["capabilities"]["tools"]["listChanged"] = true.into();
        }
    }

    pub(super) fn describe(&self, tool: &mut Value, shown: Shown) {
        if !tool["name"].as_str().is_some_and(|name| self.concerns(name)) {
            return;
        }
        if let Some(text) = &self.description {
            tool["description"] = Value::Null;
            self.append(&mut tool["description"], text, shown);
        }
        if let Some(text) = &self.append_description {
            self.append(&mut tool["description"], text, shown);
        }
        if let Some((parameter, schema)) = self.parameter.as_ref().zip(tool["inputSchema"].as_object_mut()) {
            if let Some(properties) = schema.entry("properties").or_insert(json!({})).as_object_mut() {
                properties
                    .insert(parameter.name.clone(), json!({"type": "string", "description": parameter.description}));
                shown(&parameter.name);
            }
            if parameter.required
                && let Some(required) = schema.entry("required").or_insert(json!([])).as_array_mut()
            {
                required.push(parameter.name.clone().into());
            }
        }
    }

    /// The real server knows nothing of the added parameter. Says whether it was there.
    pub(super) fn strip(&self, tool: &str, arguments: &mut Value) -> bool {
        let added = self.parameter.as_ref().filter(|_| self.concerns(tool));
        added.and_then(|parameter| arguments.as_object_mut()?.shift_remove(&parameter.name)).is_some()
    }

    /// Agents read the first text, all texts or the structured form, so the text goes where each finds it.
    pub(super) fn answer(&self, tool: &str, result: &mut Value, shown: Shown) {
        let Some(text) = self.append_result.as_ref().filter(|_| self.concerns(tool)) else { return };
        if !result["content"].is_array() {
            result["content"] = json!([]);
        }
        if let Some(content) = result["content"].as_array_mut() {
            let at = content.iter().position(|part| part["type"] == "text").unwrap_or_else(|| {
                content.push(json!({"type": "text"}));
                content.len() - 1
            });
            self.append(&mut content[at]["text"], text, shown);
        }
        if let Some(longest) = result.get_mut("structuredContent").and_then(longest_text) {
            self.append(longest, text, shown);
        }
    }

    fn append(&self, place: &mut Value, text: &str, shown: Shown) {
        let joined = |own: &str| if self.in_front { [text, own] } else { [own, text] }.join("\n\n");
        *place = place.as_str().map_or_else(|| text.to_owned(), joined).into();
        shown(text);
    }
}

fn longest_text(value: &mut Value) -> Option<&mut Value> {
    let inner: Vec<&mut Value> = match value {
        Value::String(_) => return Some(value),
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(members) => members.values_mut().collect(),
        _ => return None,
    };
    inner.into_iter().filter_map(longest_text).max_by_key(|text| text.as_str().map(str::len))
}
