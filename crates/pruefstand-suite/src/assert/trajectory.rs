//! Promptfoo's assertions on the steps that an agent took. Here the steps are the calls at the tap.

use pruefstand_checks::conduct::Offer;
use pruefstand_core::text::{list, matches_wildcard, suggestion};
use pruefstand_core::trial::ToolCall;
use serde_json::Value;

use super::trace::conduct;
use super::{Claim, Decision, Grade};
use crate::{each, members};

/// A matcher is a name, or has a `name` or `pattern`.
fn pattern_of(matcher: &Value) -> Option<&str> {
    [&matcher["pattern"], &matcher["name"], matcher].into_iter().find_map(Value::as_str)
}

/// `step` is `server/tool`, or a bare name. A matcher may ask for a `type` of step, and ours are all tools.
fn matches(matcher: &Value, step: &str) -> bool {
    let is_tool = matcher["type"].is_null() || each(&matcher["type"]).contains(&"tool".into());
    let fits = |pattern: &str| {
        let (pattern, step) = (pattern.to_lowercase(), step.to_lowercase());
        let with_server = pattern.replacen("__", "/", 1);
        matches_wildcard(&pattern, step.split_once('/').map_or(&step, |(_, tool)| tool))
            || with_server.contains('/') && matches_wildcard(&with_server, &step)
    };
    is_tool && pattern_of(matcher).is_none_or(fits)
}

/// A call to a tool that does not exist does no task, and is an attempt all the same.
fn calls<'a>(claim: &Claim<'a>) -> Result<impl Iterator<Item = &'a ToolCall>, String> {
    let is_inverse = claim.is_inverse;
    Ok(conduct(claim)?.calls.iter().filter(move |call| is_inverse || call.server.is_some()))
}

fn step(call: &ToolCall) -> String {
    call.server.as_ref().map_or_else(|| call.tool.clone(), |server| format!("{server}/{}", call.tool))
}

fn names(claim: &Claim) -> Result<Vec<String>, String> {
    Ok(calls(claim)?.map(step).collect())
}

/// Under `not-`, a misspelt name could never fail.
fn misspelling(claim: &Claim) -> Option<String> {
    let conduct = conduct(claim).ok().filter(|_| claim.is_inverse && !claim.subject.lacks_a_server)?;
    let steps =
        |(tool, offer): (&String, &Offer)| Vec::from_iter(offer.servers.iter().map(|own| format!("{own}/{tool}")));
    let offered: Vec<String> = conduct.offers.iter().flat_map(steps).collect();
    each(claim.value.get("steps").unwrap_or(claim.value)).iter().find_map(|matcher| {
        let tool = pattern_of(matcher).filter(|tool| !tool.contains('*'))?;
        if !offered.iter().any(|step| matches(matcher, step)) {
            let hint = suggestion(tool, conduct.offers.keys().map(String::as_str));
            return Some(format!("{} names the tool {tool}, which no server offered{hint}", claim.kind));
        }
        let known = conduct.parameters_of(tool)?;
        let (key, _) = members(&matcher["args"]).find(|(key, _)| !known.contains(key.as_str()))?;
        Some(format!("{} names the parameter {key}, which {tool} lacks{}", claim.kind, suggestion(key, known)))
    })
}

fn verdict(claim: &Claim, holds: bool, what: &str, names: &[String]) -> Decision {
    let (not, seen) = (
        if claim.is_inverse { " not" } else { "" },
        if names.is_empty() {
            "none".to_owned()
        } else {
            list(names.iter().map(|name| name.trim_start_matches('/')), 12)
        },
    );
    let reason = || format!("expected the agent{not} to {what} {}; its calls: {seen}", crate::text_of(claim.value));
    let trouble = || misspelling(claim).filter(|_| claim.kind != "skill-used");
    Ok(if holds != claim.is_inverse {
        Grade { trouble: trouble(), ..Grade::passed() }
    } else {
        Grade::failed(reason())
    })
}

fn is_in_range(matcher: &Value, names: &[String], least: u64) -> bool {
    let count = names.iter().filter(|name| matches(matcher, name)).count() as u64;
    (matcher["min"].as_u64().unwrap_or(least)..=matcher["max"].as_u64().unwrap_or(u64::MAX)).contains(&count)
}

fn used(claim: &Claim, names: &[String], least: u64) -> Decision {
    let is_used = |matcher: &Value| names.iter().any(|name| matches(matcher, name));
    let holds = match claim.value {
        Value::Object(matcher) if matcher.contains_key("name") || matcher.contains_key("pattern") => {
            is_in_range(claim.value, names, least)
        }
        value if value.is_object() || each(value).is_empty() => {
            return Err(claim.needs("a name, a list of names or a pattern"));
        }
        value if claim.is_inverse => each(value).iter().any(is_used),
        value => each(value).iter().all(is_used),
    };
    verdict(claim, holds, "use", names)
}

pub fn tool_used(claim: &Claim) -> Decision {
    used(claim, &names(claim)?, 1)
}

/// Skills are what the provider says they are.
pub fn skill_used(claim: &Claim) -> Decision {
    let calls = each(&claim.subject.response["metadata"]["skillCalls"]).iter().filter(|call| call["is_error"] != true);
    let has_bounds = !claim.value["min"].is_null() || claim.value["max"].as_u64().is_some_and(|max| max > 0);
    if claim.is_inverse && has_bounds {
        return Err(claim.needs("no `min` or `max` under not-"));
    }
    let mut matcher = claim.value.clone();
    matcher.as_object_mut().filter(|_| claim.is_inverse).map(|matcher| matcher.remove("max"));
    let least = u64::from(matcher["max"].is_null());
    used(
        &Claim { value: &matcher, ..*claim },
        &calls.filter_map(|call| call["name"].as_str().map(|name| format!("/{name}"))).collect::<Vec<_>>(),
        least,
    )
}

pub fn step_count(claim: &Claim) -> Decision {
    if claim.value["min"].is_null() && claim.value["max"].is_null() {
        return Err(claim.needs("`min` or `max`"));
    }
    // No other kind of step would ever be counted, so a `max` could never fail.
    if !claim.value["type"].is_null() && !each(&claim.value["type"]).contains(&"tool".into()) {
        return Err(claim.needs("the type `tool`, since the tap sees no other steps"));
    }
    let names = Vec::from_iter(conduct(claim)?.calls.iter().map(step));
    verdict(claim, is_in_range(claim.value, &names, 0), "take a number of steps within", &names)
}

pub fn sequence(claim: &Claim) -> Decision {
    let (names, steps) = (names(claim)?, each(claim.value.get("steps").unwrap_or(claim.value)));
    let mut rest = names.iter();
    let holds = match claim.value["mode"].as_str() {
        _ if steps.is_empty() || claim.value.is_object() && claim.value["steps"].is_null() => {
            return Err(claim.needs("at least one step"));
        }
        Some("exact") => steps.len() == names.len() && steps.iter().zip(&names).all(|(step, name)| matches(step, name)),
        None | Some("in_order") => steps.iter().all(|step| rest.any(|name| matches(step, name))),
        Some(_) => return Err(claim.needs("the mode `in_order` or `exact`")),
    };
    verdict(claim, holds, "call in this order:", &names)
}

pub fn arguments_match(claim: &Claim) -> Decision {
    let matcher = claim.value;
    let wanted = matcher.get("args").or(matcher.get("arguments")).ok_or_else(|| claim.needs("`args`"))?;
    let is_exact = match matcher["mode"].as_str() {
        None | Some("partial") => false,
        Some("exact") => true,
        Some(_) => return Err(claim.needs("the mode `partial` or `exact`")),
    };
    let counts = |(key, value): &(&String, &Value)| {
        let is_ignored = each(&matcher["ignore"])
            .iter()
            .any(|pattern| pattern.as_str().is_some_and(|own| matches_wildcard(own, key)));
        !is_ignored && matcher["defaults"].get(key) != Some(value)
    };
    let fits = |call: &ToolCall| {
        let own: Value = members(&call.arguments).filter(counts).map(|(key, value)| (key, value.clone())).collect();
        matches(matcher, &step(call)) && if is_exact { own == *wanted } else { includes(&own, wanted) }
    };
    verdict(claim, calls(claim)?.any(fits), "make a call like", &names(claim)?)
}

fn includes(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        (Value::Array(own), Value::Array(items)) => {
            own.len() == items.len() && own.iter().zip(items).all(|(a, b)| includes(a, b))
        }
        (Value::Object(own), Value::Object(all)) => {
            all.iter().all(|(key, value)| own.get(key).is_some_and(|own| includes(own, value)))
        }
        _ => actual == wanted,
    }
}
