//! Promptfoo's assertions on the steps that an agent took. Here the steps are the calls at the tap.

use pruefstand_core::text::{list, matches_wildcard};
use pruefstand_core::trial::ToolCall;
use serde_json::Value;

use super::trace::conduct;
use super::{Claim, Decision, Grade};
use crate::{each, members};

/// A matcher is a name, or has a `name` or `pattern`. It may ask for a `type` of step, and ours are all tools.
fn matches(matcher: &Value, name: &str) -> bool {
    let pattern = [&matcher["pattern"], &matcher["name"], matcher].into_iter().find_map(Value::as_str);
    let is_tool = matcher["type"].is_null() || each(&matcher["type"]).contains(&"tool".into());
    is_tool && pattern.is_none_or(|pattern| matches_wildcard(&pattern.to_lowercase(), &name.to_lowercase()))
}

fn names<'a>(claim: &Claim<'a>) -> Result<Vec<&'a str>, String> {
    Ok(conduct(claim)?.calls.iter().map(|call| &*call.tool).collect())
}

fn verdict(claim: &Claim, holds: bool, what: &str, names: &[&str]) -> Decision {
    let (not, seen) = (
        if claim.is_inverse { " not" } else { "" },
        if names.is_empty() { "none".to_owned() } else { list(names, 12) },
    );
    let reason = || format!("expected the agent{not} to {what} {}; its calls: {seen}", crate::text_of(claim.value));
    Ok(if holds != claim.is_inverse { Grade::passed() } else { Grade::failed(reason()) })
}

fn is_in_range(matcher: &Value, names: &[&str], least: u64) -> bool {
    let count = names.iter().filter(|name| matches(matcher, name)).count() as u64;
    (matcher["min"].as_u64().unwrap_or(least)..=matcher["max"].as_u64().unwrap_or(u64::MAX)).contains(&count)
}

fn used(claim: &Claim, names: &[&str], least: u64) -> Decision {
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
        &calls.filter_map(|call| call["name"].as_str()).collect::<Vec<_>>(),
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
    let names = names(claim)?;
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
        matches(matcher, &call.tool) && if is_exact { own == *wanted } else { includes(&own, wanted) }
    };
    verdict(claim, conduct(claim)?.calls.iter().any(fits), "make a call like", &names(claim)?)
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
