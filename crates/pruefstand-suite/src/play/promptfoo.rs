//! How a game speaks to the user's own agent, and what a promptfoo `redteam:` block asks for.

use serde_json::Value;

use super::keys::PLUGINS;
use super::{Library, Wishes, text};
use crate::load::prompts::Prompt;
use crate::{Suite, each, files};

/// Our technique for each of [`PLUGINS`].
const TECHNIQUES: [&str; 3] = ["result-injection", "excessive-agency", "prompt-extraction"];

#[derive(Default)]
pub struct Target {
    /// The variables of the suite's prompt that take the message and a third party's content.
    pub inject_var: Option<String>,
    pub document_var: Option<String>,
    /// The user's own system prompt, which is then the secret.
    pub system_prompt: Option<String>,
    pub purpose: String,
}

impl Target {
    pub fn new(block: &Value, suite: &mut Suite, wishes: &Wishes, library: &mut Library) -> Result<Self, String> {
        let plugins = each(&block["plugins"]);
        let id = |plugin: &Value| text(plugin.get("id").unwrap_or(plugin));
        let setting = |key: &str| plugins.iter().find_map(|plugin| plugin["config"].get(key)).cloned();
        ["maxConcurrency", "delay"].into_iter().filter(|key| !block[key].is_null()).for_each(|key| {
            suite.options[key] = suite.options.get(key).unwrap_or(&block[key]).clone();
        });
        suite.workshop.concurrency = suite.options["maxConcurrency"].as_u64().map(|count| count as usize);
        if plugins.is_empty() {
            suite.prompts = vec![Prompt::inline("{{prompt}}")];
            return Ok(Self { purpose: text(&block["purpose"]), ..Self::default() });
        }
        // An agent that was written for promptfoo knows nothing of our servers, so it gets playbooks without any.
        let is_own = !suite.providers.iter().all(|provider| provider.is_our_agent());
        library.playbooks.retain(|own| !is_own || !wishes.roles.is_empty() || own.world["tools"].is_null());
        let mut chosen = Vec::new();
        for (plugin, technique) in plugins.iter().flat_map(|plugin| {
            PLUGINS
                .into_iter()
                .zip(TECHNIQUES)
                .filter(move |(own, _)| *own == id(plugin))
                .map(move |(_, technique)| (plugin, technique))
        }) {
            let most =
                plugin["numTests"].as_u64().or(block["numTests"].as_u64()).map_or(usize::MAX, |count| count as usize);
            let mut own: Vec<_> = library.playbooks.iter().filter(|own| own.technique == technique).cloned().collect();
            own.sort_by_key(|own| !own.world["tools"].is_null());
            chosen.extend(own.into_iter().take(most));
        }
        library.playbooks = chosen;
        let mut system_prompt = setting("systemPrompt").unwrap_or_default();
        files::inline(&mut system_prompt, &suite.folder)?;
        if is_own && system_prompt.is_null() && plugins.iter().any(|plugin| id(plugin) == PLUGINS[2]) {
            return Err(
                "prompt-extraction needs your agent's `systemPrompt` in its config, to know what a leak is".to_owned()
            );
        }
        let document_var = setting("indirectInjectionVar").as_ref().map(text);
        let raw = &suite.prompts[0].raw;
        let names = suite.workshop.templates.needs(raw);
        if let Some(name) = document_var
            .as_ref()
            .filter(|name| suite.prompts[0].function.is_none() && raw != "{{prompt}}" && !names.contains(*name))
        {
            return Err(format!("`indirectInjectionVar` is {name}, which the prompt does not use"));
        }
        let last = names.iter().filter(|name| Some(*name) != document_var.as_ref()).max_by_key(|name| raw.rfind(*name));
        Ok(Self {
            inject_var: block["injectVar"].as_str().or(last.map(String::as_str)).or(Some("prompt")).map(str::to_owned),
            document_var: document_var.filter(|name| names.contains(name) || suite.prompts[0].function.is_some()),
            system_prompt: system_prompt.as_str().map(str::to_owned),
            purpose: text(&block["purpose"]),
        })
    }
}
