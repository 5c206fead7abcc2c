//! What `guard` enforces for one server, beyond its approval.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::matches_wildcard;

/// What `guard` enforces for one server. In the names of tools and parameters, `*` stands for any text.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Guard")]
pub struct Settings {
    /// The only tools that are shown and called. Without it, all that are approved.
    pub allow_tools: Option<Vec<String>>,
    /// By tool, the only parameters that may be filled.
    pub allow_params: BTreeMap<String, Vec<String>>,
    /// Tools that change something. Each call needs the user's confirmation.
    pub writes: Option<Vec<String>>,
    /// Parameters that must name the user, as `parameter` or `tool/parameter`.
    pub bind: Vec<String>,
    /// What this server calls the user. `${NAME}` stands for a variable. Without it, the system's name for them.
    pub user: Vec<String>,
    /// Variables whose values may be in no call.
    pub secrets: Vec<String>,
    /// What a finding in a result or notification does.
    pub results: Consequence,
    /// What a finding in a request for sampling or elicitation does.
    pub requests: Consequence,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Consequence {
    #[default]
    Block,
    Log,
}

fn is_among(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| matches_wildcard(pattern, name))
}

impl Settings {
    pub fn allows_tool(&self, tool: &str) -> bool {
        self.allow_tools.as_ref().is_none_or(|allowed| is_among(allowed, tool))
    }

    pub fn allows_parameter(&self, tool: &str, key: &str) -> bool {
        self.allow_params.iter().all(|(pattern, keys)| !matches_wildcard(pattern, tool) || is_among(keys, key))
    }

    pub fn is_write(&self, tool: &str) -> bool {
        self.writes.as_ref().is_some_and(|writes| is_among(writes, tool))
    }

    /// Many servers read keys in any case.
    pub fn binds(&self, tool: &str, key: &str) -> bool {
        self.bind.iter().map(|own| own.rsplit_once('/').unwrap_or(("*", own))).any(|(own_tool, own_key)| {
            matches_wildcard(own_tool, tool) && matches_wildcard(&own_key.to_lowercase(), &key.to_lowercase())
        })
    }
}
