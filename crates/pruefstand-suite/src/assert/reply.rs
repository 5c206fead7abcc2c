//! Assertions on what a provider reports beside its text: cost, time, and the calls that it proposes.

use std::collections::BTreeSet;

use serde_json::Value;

use super::formats::{json_objects, validator};
use super::text::split_list;
use super::{Claim, Decision, Grade};
use crate::{each, texts};

pub fn at_most(claim: &Claim) -> Decision {
    let subject = claim.subject;
    let amount = if claim.kind == "cost" { subject.response["cost"].as_f64() } else { Some(subject.latency_ms as f64) };
    let amount = amount.ok_or_else(|| claim.needs("a provider that reports its `cost`"))?;
    if claim.threshold().is_none() && claim.assertion["weight"] == 0 && claim.assertion["metric"].is_string() {
        return Ok(Grade { score: amount, ..Grade::passed() });
    }
    let limit = claim.threshold().ok_or_else(|| claim.needs("a `threshold`"))?;
    claim.expect(amount <= limit, || format!("have a {} of at most {limit}; it has {amount}", claim.kind))
}

pub fn perplexity(claim: &Claim) -> Decision {
    let logs: Vec<f64> = each(&claim.subject.response["logProbs"]).iter().filter_map(Value::as_f64).collect();
    if logs.is_empty() {
        return Err(claim.needs("a provider that reports `logProbs`"));
    }
    let perplexity = (-logs.iter().sum::<f64>() / logs.len() as f64).exp();
    let grade = match claim.threshold() {
        _ if claim.kind == "perplexity-score" => claim.measure(1.0 / (1.0 + perplexity), 0.0)?,
        Some(limit) => claim
            .expect(perplexity <= limit, || format!("have a perplexity of at most {limit}; it has {perplexity:.2}"))?,
        None => Grade::passed(),
    };
    Ok(Grade { pass: grade.pass || claim.threshold().is_none(), ..grade })
}

pub fn finish_reason(claim: &Claim) -> Decision {
    let (wanted, own) = (claim.string()?, claim.subject.response["finishReason"].as_str().unwrap_or("none"));
    claim.expect(wanted.eq_ignore_ascii_case(own), || format!("finish with {wanted}; its reason is {own}"))
}

pub fn guardrails(claim: &Claim) -> Decision {
    let flagged = &claim.subject.response["guardrails"]["flagged"];
    claim.expect(flagged.is_null() || *flagged == false || *flagged == 0 || *flagged == "", || {
        "pass the guardrails".to_owned()
    })
}

/// No provider here is given `functions`, and promptfoo fails those that were not.
pub fn valid_function_call(_: &Claim) -> Decision {
    Ok(Grade::failed("the provider has no `functions` to check a call against; use is-valid-openai-tools-call"))
}

pub fn valid_tool_calls(claim: &Claim) -> Decision {
    let declared = each(&claim.subject.provider.written["config"]["tools"]);
    let calls = claim.output.get("tool_calls").unwrap_or(claim.output).as_array().filter(|calls| !calls.is_empty());
    let is_valid = |call: &Value| {
        let tool = declared.iter().find(|tool| tool["function"]["name"] == call["function"]["name"])?;
        let arguments = serde_json::from_str(call["function"]["arguments"].as_str()?).ok()?;
        Some(
            tool["function"]
                .get("parameters")
                .is_none_or(|schema| validator(schema).is_ok_and(|own| own.is_valid(&arguments))),
        )
    };
    let holds = match (calls, claim.subject.notes.map(|notes| &notes.conduct.calls)) {
        (Some(_), _) if declared.is_empty() => {
            return Ok(Grade::failed("the provider has no `tools` to check the calls against"));
        }
        (Some(calls), _) => calls.iter().all(|call| is_valid(call) == Some(true)),
        (None, Ok(made)) => !made.is_empty() && made.iter().all(|call| !call.is_error),
        (None, Err(_)) => claim.text.contains("MCP Tool Result") && !claim.text.contains("MCP Tool Error"),
    };
    claim.expect(holds, || "be valid tool calls".to_owned())
}

/// The tools that an output proposes, in the spelling of any of the large APIs.
fn proposed(value: &Value, is_call: bool, names: &mut BTreeSet<String>) {
    match value {
        Value::String(text) => {
            let found = serde_json::from_str(text).map_or_else(|_| json_objects(text), |whole| vec![whole]);
            found.iter().for_each(|value| proposed(value, false, names));
        }
        Value::Array(items) => {
            items.iter().filter(|item| !item.is_string()).for_each(|item| proposed(item, true, names))
        }
        _ => {
            let is_call = is_call || value["type"] == "tool_use" || value["type"] == "function_call";
            names.extend(value["name"].as_str().filter(|_| is_call).map(str::to_owned));
            let inner = ["tool_calls", "function", "functionCall", "toolCall", "functionCalls"]
                .into_iter()
                .filter_map(|key| value.get(key));
            inner.for_each(|inner| proposed(inner, true, names));
        }
    }
}

pub fn tool_call_f1(claim: &Claim) -> Decision {
    let wanted = BTreeSet::from_iter(claim.value.as_str().map_or_else(|| texts(claim.value), split_list));
    if wanted.is_empty() {
        return Err(claim.needs("the names of tools as its value"));
    }
    let mut used = BTreeSet::from_iter(
        claim.subject.notes.iter().flat_map(|notes| &notes.conduct.calls).map(|call| call.tool.clone()),
    );
    proposed(claim.output, false, &mut used);
    let score = 2.0 * wanted.intersection(&used).count() as f64 / (wanted.len() + used.len()) as f64;
    Ok(Grade { score, ..claim.measure(score, 1.0)? })
}
