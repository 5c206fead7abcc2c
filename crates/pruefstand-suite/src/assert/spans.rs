//! Promptfoo's assertions on spans. Here there is one for each call at the tap, and one for the provider.

use pruefstand_checks::conduct::Conduct;
use pruefstand_core::text::matches_wildcard;
use serde_json::{Value, json};

use super::trace::conduct;
use super::{Claim, Decision, Subject};
use crate::members;

const ERROR: u8 = 2;

pub fn all(subject: &Subject, conduct: &Conduct) -> Vec<Value> {
    let span = |name: &str, ms: u64, is_error: bool, attributes: Value| json!({"name": name, "startTime": 0, "endTime": ms, "statusCode": if is_error { ERROR } else { 1 }, "attributes": attributes});
    let calls = conduct.calls.iter().map(|call| {
        let attributes = json!({"tool.name": call.tool, "gen_ai.tool.name": call.tool, "tool.arguments": call.arguments.to_string()});
        span(&format!("execute_tool {}", call.tool), call.ms, call.is_error, attributes)
    });
    calls.chain([span(&subject.provider.id, subject.latency_ms, false, json!({}))]).collect()
}

fn matching(claim: &Claim) -> Result<Vec<Value>, String> {
    let pattern = claim.value["pattern"].as_str().unwrap_or("*").to_lowercase();
    let mut spans = all(claim.subject, conduct(claim)?);
    spans.retain(|span| {
        matches_wildcard(&pattern, &span["name"].as_str().unwrap_or_default().to_lowercase())
            && members(&claim.value["attributes"]).all(|(key, value)| span["attributes"][key] == *value)
    });
    Ok(spans)
}

pub fn count(claim: &Claim) -> Decision {
    claim.value.get("pattern").ok_or_else(|| claim.needs("a `pattern`"))?;
    let count = matching(claim)?.len() as u64;
    let range = claim.value["min"].as_u64().unwrap_or(0)..=claim.value["max"].as_u64().unwrap_or(u64::MAX);
    claim.expect(range.contains(&count), || format!("come with spans as in {}; there are {count}", claim.value))
}

pub fn duration(claim: &Claim) -> Decision {
    let limit = claim.value["max"].as_f64().ok_or_else(|| claim.needs("a `max`"))?;
    let mut times: Vec<u64> = matching(claim)?.iter().filter_map(|span| span["endTime"].as_u64()).collect();
    times.sort_unstable();
    let rank = (claim.value["percentile"].as_f64().unwrap_or(100.0) / 100.0 * times.len() as f64).ceil() as usize;
    let time = times.get(rank.saturating_sub(1)).or(times.last()).copied().unwrap_or(0);
    claim.expect(time as f64 <= limit, || format!("come with spans of at most {limit} ms; one took {time}"))
}

pub fn errors(claim: &Claim) -> Decision {
    let spans = matching(claim)?;
    let failed = spans.iter().filter(|span| span["statusCode"] == ERROR).count() as f64;
    let share = claim.value["max_percentage"].as_f64().map(|percent| percent / 100.0 * spans.len() as f64);
    let limits = [claim.value.as_f64(), claim.value["max_count"].as_f64(), share];
    let limit = limits.into_iter().flatten().reduce(f64::min).unwrap_or(0.0);
    claim.expect(failed <= limit, || format!("come with at most {limit} failed calls; there are {failed}"))
}
