//! The settings and results of a model, in the spelling that promptfoo has for each API.

use genai::chat::{ChatOptions, ChatResponse, StopReason, ToolCall as Wish};
use pruefstand_core::trial::Usage;
use serde_json::{Value, json};

use crate::{each, members, text_of, texts};

const USUAL_STEPS: u64 = 12;
/// These go into the request as they are.
const PASSED_ON: [&str; 8] = [
    "reasoning",
    "frequency_penalty",
    "presence_penalty",
    "top_k",
    "reasoning_effort",
    "thinking",
    "response_format",
    "tool_choice",
];

/// Calls that nobody makes, as promptfoo shows them for this API.
pub fn proposal(model: &str, text: &str, wishes: &[Wish]) -> Value {
    if model.starts_with("anthropic:") {
        let block = |wish: &Wish| json!({"type": "tool_use", "id": wish.call_id, "name": wish.fn_name, "input": wish.fn_arguments});
        let parts = [text.to_owned()].into_iter().chain(wishes.iter().map(|wish| block(wish).to_string()));
        return parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n").into();
    }
    if model.starts_with("google:") {
        let calls =
            wishes.iter().map(|wish| json!({"functionCall": {"name": wish.fn_name, "args": wish.fn_arguments}}));
        return (!text.is_empty()).then(|| json!({"text": text})).into_iter().chain(calls).collect();
    }
    let call = |wish: &Wish| {
        let function = json!({"name": wish.fn_name, "arguments": wish.fn_arguments.to_string()});
        json!({"id": wish.call_id, "type": "function", "function": function})
    };
    let calls: Value = wishes.iter().map(call).collect();
    if text.is_empty() { calls } else { json!({"role": "assistant", "content": text, "tool_calls": calls}) }
}

/// `None` unless the suite gives the prices of a token.
pub fn cost(config: &Value, usage: Usage) -> Option<f64> {
    let price = |key: &str| config[key].as_f64().or(config["cost"].as_f64());
    Some(price("inputCost")? * usage.prompt as f64 + price("outputCost")? * usage.completion as f64)
}

pub fn options(config: &Value) -> ChatOptions {
    let limits = ["max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "num_predict"];
    let extra =
        members(config).filter(|(key, _)| PASSED_ON.contains(&key.as_str())).chain(members(&config["passthrough"]));
    let extra: Value = extra.map(|(key, value)| (key, value.clone())).collect();
    let mut headers: Vec<_> =
        members(&config["headers"]).map(|(name, value)| (name.clone(), text_of(value).into_owned())).collect();
    headers.extend(config["organization"].as_str().map(|own| ("OpenAI-Organization".to_owned(), own.to_owned())));
    ChatOptions {
        temperature: config["temperature"].as_f64(),
        top_p: config["top_p"].as_f64(),
        max_tokens: limits.iter().find_map(|key| config[key].as_u64()).map(|limit| limit as u32),
        seed: config["seed"].as_u64(),
        stop_sequences: texts(&config["stop"]),
        extra_body: Some(extra).filter(|extra| *extra != json!({})),
        extra_headers: Some(headers.into()),
        ..ChatOptions::default()
    }
}

/// From `config.tools`, in the spelling of any of the APIs.
pub fn own_tools(config: &Value) -> impl Iterator<Item = &Value> {
    let inner = |tool| {
        ["function", "functionDeclarations", "function_declarations"].iter().find_map(|key| Value::get(tool, key))
    };
    each(&config["tools"]).iter().flat_map(move |tool| each(inner(tool).unwrap_or(tool)))
}

pub fn most_steps(config: &Value) -> u64 {
    config["maxSteps"].as_u64().or(config["max_tool_calls"].as_u64().map(|calls| calls + 1)).unwrap_or(USUAL_STEPS)
}

pub fn finish_reason(response: &ChatResponse) -> &'static str {
    match response.stop_reason {
        Some(StopReason::MaxTokens(_)) => "length",
        Some(StopReason::ContentFilter(_)) => "content_filter",
        // This is asked only of an answer without a call, so one was lost.
        Some(StopReason::ToolCall(_)) => "error",
        Some(StopReason::Other(ref why))
            if ["error", "malformed", "unexpected", "fail", "cancel"]
                .iter()
                .any(|word| why.to_lowercase().contains(word)) =>
        {
            "error"
        }
        _ => "stop",
    }
}
