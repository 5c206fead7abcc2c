//! What real endpoints send and the client library does not take.

use genai::ModelIden;
use genai::chat::{ChatResponse, ContentPart, MessageContent, ToolCall, Usage};
use serde_json::{Value, json};

/// The only argument of a call whose own are no JSON object. It holds their text.
pub const UNREADABLE: &str = "unreadable";

/// Reads an answer in one of OpenAI's shapes whose calls lack an id, or have empty or malformed arguments.
pub fn with_odd_calls(body: &Value, model: ModelIden) -> Option<ChatResponse> {
    let message = &body["choices"][0]["message"];
    let calls = message["tool_calls"].as_array().or(body["output"].as_array())?.iter().filter_map(|call| {
        let function = call.get("function").unwrap_or(call);
        let fn_arguments = match &function["arguments"] {
            Value::String(text) if text.trim().is_empty() => json!({}),
            Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| json!({UNREADABLE: text})),
            other => other.clone(),
        };
        let id = call["call_id"].as_str().or(call["id"].as_str()).map(str::to_owned);
        let call_id = id.unwrap_or_else(|| format!("call_{:08x}", rand::random::<u32>()));
        let fn_name = function["name"].as_str()?.to_owned();
        Some(ContentPart::ToolCall(ToolCall { call_id, fn_name, fn_arguments, thought_signatures: None }))
    });
    let calls = Some(Vec::from_iter(calls)).filter(|calls| !calls.is_empty())?;
    let tokens = |keys: [&str; 2]| keys.iter().find_map(|key| body["usage"][key].as_i64()).map(|count| count as i32);
    let (prompt_tokens, completion_tokens) =
        (tokens(["prompt_tokens", "input_tokens"]), tokens(["completion_tokens", "output_tokens"]));
    Some(ChatResponse {
        content: message["content"].as_str().map(ContentPart::from_text).into_iter().chain(calls).collect(),
        usage: Usage { prompt_tokens, completion_tokens, ..Usage::default() },
        provider_model_iden: model.clone(),
        model_iden: model,
        reasoning_content: None,
        stop_reason: None,
        captured_raw_body: None,
        response_id: None,
    })
}

/// An error can come with HTTP 200, and a refusal in a field of its own.
pub fn complete(mut response: ChatResponse) -> Result<ChatResponse, String> {
    let body = response.captured_raw_body.take().unwrap_or_default();
    if let Some(error) = body["error"]["message"].as_str().or(body["error"].as_str()) {
        return Err(error.to_owned());
    }
    let refusal = [&body["choices"][0]["message"], &body["output"][0]["content"][0]]
        .into_iter()
        .find_map(|own| own["refusal"].as_str());
    refusal
        .into_iter()
        .filter(|text| !text.is_empty())
        .for_each(|text| response.content = MessageContent::from_text(text));
    Ok(response)
}
