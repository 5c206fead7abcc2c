//! A trial in the shape of a row of promptfoo's results.

use std::collections::BTreeMap;

use pruefstand_core::trial::{Arm, Usage};
use serde::Serialize;
use serde_json::Value;

use crate::Map;
use crate::assert::Grade;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row<'a> {
    pub id: String,
    pub test_idx: u32,
    pub prompt_idx: u32,
    pub prompt_id: &'a str,
    pub provider: Named<'a>,
    pub prompt: Prompt<'a>,
    pub vars: Map,
    pub test_case: &'a Value,
    pub response: &'a Value,
    pub success: bool,
    pub score: f64,
    /// 0 for none, 1 for an assertion, 2 for an error.
    pub failure_reason: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<&'a str>,
    pub latency_ms: u64,
    pub cost: f64,
    pub token_usage: Usage,
    pub named_scores: BTreeMap<String, f64>,
    pub metadata: Map,
    pub grading_result: Option<&'a Grade<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arm: Option<Arm>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invalid: Option<&'a str>,
}

#[derive(Serialize)]
pub struct Named<'a> {
    pub id: &'a str,
    pub label: &'a str,
}

#[derive(Serialize)]
pub struct Prompt<'a> {
    pub raw: &'a str,
    pub label: &'a str,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub config: &'a Value,
}

pub fn uuid(random: u128) -> String {
    let hex = format!("{random:032x}");
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}

/// Promptfoo writes a variable that holds JSON without its spaces.
pub fn shown_vars(mut vars: Map) -> Map {
    for value in vars.values_mut() {
        let text = value.as_str().filter(|text| text.starts_with(['{', '[']));
        if let Some(json) = text.and_then(|text| serde_json::from_str::<Value>(text).ok()) {
            *value = json.to_string().into();
        }
    }
    vars
}
