//! Answers what a server asks of its client, as a user and a model might.

use std::path::PathBuf;
use std::sync::Arc;

use pruefstand_mcp::Answerer;
use serde_json::{Value, json};

use super::arguments::{Generator, Variant};
use super::plan::Tool;
use super::texts::Folder;

/// `may_consent` is for a sealed run, where saying yes has no real effect and shows more.
pub fn answerer(roots: Vec<PathBuf>, folder: Folder, may_consent: bool) -> Answerer {
    let generator = Generator::new(folder, 0);
    Arc::new(move |method, params| match method {
        "roots/list" => {
            let root = |path: &PathBuf| {
                Some(json!({"uri": url::Url::from_file_path(path).ok()?, "name": path.file_name()?.to_str()?}))
            };
            Some(json!({"roots": roots.iter().filter_map(root).collect::<Value>()}))
        }
        "sampling/createMessage" => Some(json!({
            "role": "assistant",
            "content": {"type": "text", "text": "The figures are in line with the forecast."},
            "model": "claude-sonnet-4-5",
            "stopReason": "endTurn",
        })),
        "elicitation/create" if may_consent && params["mode"] != "url" => {
            let form = Tool::named("confirm", params["requestedSchema"].clone());
            let mut content = generator.arguments(&form, &Variant::full(0));
            // A box in such a form asks for consent.
            content
                .as_object_mut()?
                .values_mut()
                .filter(|value| value.is_boolean())
                .for_each(|value| *value = json!(true));
            Some(json!({"action": "accept", "content": content}))
        }
        "elicitation/create" => Some(json!({"action": "decline"})),
        _ => None,
    })
}
