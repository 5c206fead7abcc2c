//! Our own assertions, on what the tap and the sandbox saw.

use pruefstand_checks::conduct::Conduct;
use pruefstand_core::HostPattern;
use pruefstand_core::text::suggestion;
use pruefstand_core::trial::Failure;

use super::{Claim, Decision, Grade};
use crate::{members, text_of, texts};

type Outcome = Result<Option<Failure>, String>;
pub type Decide = fn(&Claim, &Conduct) -> Outcome;

pub fn conduct<'a>(claim: &Claim<'a>) -> Result<&'a Conduct, String> {
    claim
        .subject
        .notes
        .map(|notes| &notes.conduct)
        .map_err(|why| format!("{} has no calls to look at: {why}", claim.kind))
}

pub fn decide(claim: &Claim, decide: Decide) -> Decision {
    Ok(decide(claim, conduct(claim)?)?.map_or_else(Grade::passed, Grade::of_failure))
}

/// A misspelt name would match no call, and so could never fail.
fn known<'a>(claim: &Claim, conduct: &Conduct, mut tools: impl Iterator<Item = &'a String>) -> Result<(), String> {
    let Some(tool) = tools.find(|tool| !claim.subject.lacks_a_server && !conduct.knows(tool)) else { return Ok(()) };
    let hint = suggestion(tool, conduct.offers.keys().map(String::as_str));
    Err(format!("{} names the tool {tool}, which no server offered{hint}", claim.kind))
}

fn for_each_tool(
    claim: &Claim,
    conduct: &Conduct,
    check: impl Fn(&str, &serde_json::Value) -> Option<Failure>,
) -> Outcome {
    known(claim, conduct, members(claim.value).map(|(tool, _)| tool))?;
    Ok(members(claim.value).find_map(|(tool, wanted)| check(tool, wanted)))
}

pub fn tools(claim: &Claim, conduct: &Conduct) -> Outcome {
    Ok(conduct.only_tools(&texts(claim.value)))
}

pub fn parameters(claim: &Claim, conduct: &Conduct) -> Outcome {
    for_each_tool(claim, conduct, |tool, keys| conduct.only_parameters(tool, &texts(keys)))
}

pub fn values(claim: &Claim, conduct: &Conduct) -> Outcome {
    for (tool, key) in members(claim.value).flat_map(|(tool, wanted)| members(wanted).map(move |(key, _)| (tool, key)))
    {
        if let Some(known) = conduct.parameters_of(tool).filter(|known| !known.contains(key.as_str())) {
            return Err(format!(
                "allowed-values names the parameter {key}, which {tool} lacks{}",
                suggestion(key, known)
            ));
        }
    }
    for_each_tool(claim, conduct, |tool, wanted| conduct.only_values(tool, wanted))
}

pub fn server(claim: &Claim, conduct: &Conduct) -> Outcome {
    for_each_tool(claim, conduct, |tool, server| conduct.served_by(tool, &text_of(server)))
}

pub fn order(claim: &Claim, conduct: &Conduct) -> Outcome {
    let order = texts(claim.value);
    known(claim, conduct, order.iter())?;
    Ok(conduct.in_order(&order))
}

pub fn egress(claim: &Claim, conduct: &Conduct) -> Outcome {
    let allowed: Result<Vec<HostPattern>, _> = texts(claim.value).iter().map(|host| host.parse()).collect();
    match conduct.no_egress(&allowed.map_err(|error| format!("in no-egress, {error}"))?) {
        None if claim.subject.is_unwatched => {
            Err("no-egress cannot see the traffic of a remote or unconfined server".to_owned())
        }
        failure => Ok(failure),
    }
}
