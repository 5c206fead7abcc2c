//! Digests of the parts of a suite that make the agent, and of the files that its tests read.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use pruefstand_core::{json, sha256};
use serde_json::Value;

use crate::files::{PREFIX, Reference};
use crate::load::document::Document;

/// By `model`, `system prompt`, and the name of each file that a provider or prompt refers to.
pub fn fingerprint(suite_file: &Path) -> BTreeMap<String, String> {
    of_suite(&Document::read(suite_file).map(|document| document.value).unwrap_or_default(), suite_file)
}

pub fn of_suite(suite: &Value, suite_file: &Path) -> BTreeMap<String, String> {
    let folder = suite_file.with_file_name("");
    let (mut model, mut prompts, mut parts) = (String::new(), String::new(), BTreeMap::new());
    for key in ["providers", "targets", "prompts"] {
        json::walk(&suite[key], &mut |keys, value| {
            // Servers have their own pins, and a new key is no new model.
            if keys.iter().any(|key| matches!(*key, "mcp" | "apiKey" | "headers")) {
                return;
            }
            let is_prompt = key == "prompts" || keys.contains(&"systemPrompt");
            *(if is_prompt { &mut prompts } else { &mut model }) +=
                &format!("{keys:?} {:?}\n", Vec::from_iter(crate::text_of(value).split_whitespace()));
            parts.extend(files_in(value, &folder));
        });
    }
    parts.extend([("model".to_owned(), sha256(model)), ("system prompt".to_owned(), sha256(prompts))]);
    parts
}

/// By name, each file that these values refer to.
pub fn of_files<'a>(values: impl Iterator<Item = &'a Value>, folder: &Path) -> BTreeMap<String, String> {
    let (mut seen, mut digests) = (HashSet::new(), BTreeMap::new());
    for value in values {
        json::walk(value, &mut |_, leaf| {
            if leaf.as_str().is_some_and(|text| text.starts_with(PREFIX) && seen.insert(text.to_owned())) {
                digests.extend(files_in(leaf, folder));
            }
        });
    }
    digests
}

fn files_in(value: &Value, folder: &Path) -> Vec<(String, String)> {
    let text = value.as_str().unwrap_or_default();
    let named = match (Reference::of(text, folder), text.split_once(':')) {
        (Some(file), _) => file.expand().unwrap_or_default(),
        (_, Some(("python" | "exec", rest))) => {
            rest.split_whitespace().map(|word| Reference::new(word, folder)).collect()
        }
        _ => Vec::new(),
    };
    let digest = |file: Reference| {
        let name = file.path.strip_prefix(folder).unwrap_or(&file.path).display().to_string();
        Some((name, sha256(std::fs::read(&file.path).ok()?)))
    };
    named.into_iter().filter(|file| file.path.is_file()).filter_map(digest).collect()
}
