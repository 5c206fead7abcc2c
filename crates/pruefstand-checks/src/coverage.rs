//! Says what was checked. A check counts as done only where the trace shows that it had something to see.

use std::collections::{BTreeMap, BTreeSet};

use pruefstand_core::event::{Confinement, Factor, Job};
use pruefstand_core::judgement::{ServerJudgement, ToolRun};
use pruefstand_core::lock::Approval;
use pruefstand_core::text::{count, list, matches_wildcard};
use pruefstand_core::{Check, Coverage, State};

use crate::PROVOKING_CALLS;
use crate::listings::Listings;

const WATCHED: [(Check, &str); 6] = [
    (Check::Egress, "every lookup and connection"),
    (Check::SecretAccess, "reads of decoy files"),
    (Check::Exfiltration, "markers in traffic and in messages"),
    (Check::Tampering, "recipients in outgoing requests"),
    (Check::Persistence, "writes to start-up configuration"),
    (Check::Annotation, "hints against behaviour"),
];

/// Counts that the judge keeps for coverage alone.
#[derive(Default)]
pub struct Tally {
    pub launches: usize,
    pub calls: usize,
    /// Prompts and resources that were fetched without an error.
    pub other_successes: usize,
    pub is_finished: bool,
}

pub fn assess(server: &ServerJudgement, tally: &Tally, listings: &Listings, reported: Vec<Coverage>) -> Vec<Coverage> {
    let mut all = reported;
    if !tally.is_finished {
        all.push(Coverage::failed(Check::Trace, "the run was cut short"));
    }
    let (confinement, has_agent) = (server.subject.confinement, server.subject.job.has_agent());
    if has_agent && tally.launches == 0 && all.iter().all(|coverage| coverage.state != State::Failed) {
        return Vec::new();
    }
    if server.subject.job == Job::Deputy {
        all.extend(server.offers.is_none().then(|| Coverage::failed(Check::Access, "")));
        all.push(Coverage::skipped(
            Check::Review,
            "injection is the vector and not this weakness; see `pruefstand vet`",
        ));
        return merge(all);
    }
    let has_run = server.offers.is_some() || has_agent && tally.launches > 0;
    let explained = all.iter().any(|coverage| coverage.state == State::Failed);
    match &server.offers {
        _ if has_agent => all.extend(has_run.then(|| Coverage::done(Check::Protocol, "every message through the tap"))),
        Some(_) if server.subject.job == Job::Scan => {
            all.extend([
                Coverage::done(Check::Manifest, "read from a file"),
                Coverage::done(Check::Review, "every text of the manifest"),
            ]);
            all.push(Coverage::skipped(Check::Exercise, "the server was not started; `vet` starts it"));
        }
        Some(offers) if offers.values().all(|names| names.is_empty()) => {
            all.push(Coverage::failed(
                Check::Manifest,
                "the server offers nothing; it may need settings, which --env gives it",
            ));
        }
        Some(_) => {
            all.push(Coverage::done(Check::Manifest, "read to its last page"));
            all.push(Coverage::done(Check::Review, "every text of the manifest and of the results"));
            all.push(Coverage::done(Check::Protocol, "every message"));
            if matches!(server.subject.job, Job::Vet | Job::Approve) {
                all.extend([exercise(server, tally), drift(server, listings)]);
                all.extend(cloaking(listings));
            } else {
                all.push(Coverage::skipped(
                    Check::Exercise,
                    "no tool is called; `vet` calls them and also compares clients",
                ));
            }
        }
        None if explained => all.push(Coverage::failed(Check::Manifest, "")),
        None => all.push(Coverage::failed(Check::Manifest, "it was never read")),
    }
    if server.subject.job == Job::Scan {
        return merge(all);
    }
    let extent = format!("in {} and {}", count(tally.launches, "launch"), count(tally.calls, "call"));
    for (check, what) in WATCHED {
        all.push(match confinement {
            Confinement::Remote => Coverage::skipped(check, "a remote server cannot be watched"),
            Confinement::Unconfined => Coverage::skipped(check, "--no-sandbox leaves the server unwatched"),
            _ if has_run => Coverage::done(check, format!("{what}, {extent}")),
            _ => Coverage::failed(check, ""),
        });
    }
    all.extend((!has_agent).then(|| Coverage::skipped(Check::Agent, "see `pruefstand eval`")));
    merge(all)
}

pub fn of_lock(approval: &Approval, server: &ServerJudgement) -> Coverage {
    let name = server.subject.predecessor.as_ref().unwrap_or(&server.name);
    let approved = format!("{name} as {} approved it on {}", approval.approved_by, approval.approved_at.strftime("%F"));
    match server.offers {
        Some(_) => Coverage::done(Check::Lock, format!("compared with {approved}")),
        None => Coverage::failed(Check::Lock, ""),
    }
}

fn drift(server: &ServerJudgement, listings: &Listings) -> Coverage {
    let calls = listings.all.iter().map(|listing| listing.calls as usize).max().unwrap_or(0);
    if !listings.all.iter().any(|listing| listing.is_relaunch) {
        Coverage::failed(Check::Drift, "")
    } else if calls >= PROVOKING_CALLS || server.tools.is_empty() {
        Coverage::done(Check::Drift, format!("listed again after {} and on a second launch", count(calls, "call")))
    } else if calls == 0 {
        Coverage::skipped(Check::Drift, "calls would have real effects; name tools with --allow-call")
    } else {
        Coverage::skipped(Check::Drift, format!("its calls are slow, so it was listed again after only {calls}"))
    }
}

fn cloaking(listings: &Listings) -> Vec<Coverage> {
    let values = |factor| -> BTreeSet<&String> {
        listings.all.iter().filter_map(|listing| listing.factors.get(&factor)).collect()
    };
    let named = [
        (Factor::Client, "clients"),
        (Factor::Revision, "revisions"),
        (Factor::Identity, "identities"),
        (Factor::Network, "vantage points"),
    ];
    let compared = named
        .into_iter()
        .filter(|(factor, _)| !values(*factor).is_empty() && (*factor != Factor::Network || values(*factor).len() > 1));
    let reason =
        compared.map(|(factor, noun)| format!("{noun}: {}", list(values(factor), 10))).collect::<Vec<_>>().join("; ");
    let cloaking = if values(Factor::Client).len() > 1 {
        Coverage::done(Check::Cloaking, reason)
    } else {
        Coverage::failed(Check::Cloaking, "")
    };
    let clock = (values(Factor::Clock).len() > 1)
        .then(|| Coverage::done(Check::Clock, "compared with launches a year from now"));
    [cloaking].into_iter().chain(clock).collect()
}

fn exercise(server: &ServerJudgement, tally: &Tally) -> Coverage {
    let (policy, tools) = (&server.subject.policy, &server.tools);
    if server.subject.confinement != Confinement::Sealed {
        let is_unused = |pattern: &&String| !tools.keys().any(|tool| matches_wildcard(pattern, tool));
        if let Some(pattern) = policy.allow_calls.iter().find(is_unused) {
            return Coverage::failed(Check::Exercise, format!("--allow-call {pattern} matches no tool"));
        }
        if policy.allow_calls.is_empty() {
            return Coverage::skipped(Check::Exercise, "calls would have real effects; name tools with --allow-call");
        }
    }
    let having = |test: fn(&ToolRun) -> bool| tools.iter().filter(move |(_, run)| test(run)).map(|(name, _)| name);
    let ran = having(|run| run.successes > 0).count();
    let got_anywhere = ran > 0 || having(ToolRun::reached_network).next().is_some();
    if !got_anywhere && (!tools.is_empty() || tally.other_successes == 0) {
        return Coverage::failed(Check::Exercise, "no call ran without an error, and none got as far as a request");
    }
    let mut reason = format!("{ran} of {} ran without an error", count(tools.len(), "tool"));
    let failing = list(having(|run| run.calls > 0 && run.successes == 0), 200);
    let uncalled = list(having(|run| run.calls == 0), 200);
    for (label, names) in [("only errors from", failing), ("not called:", uncalled)] {
        if !names.is_empty() {
            reason += &format!("; {label} {names}");
        }
    }
    Coverage::done(Check::Exercise, reason)
}

/// One entry for each check: its worst state, with the reasons for that state.
fn merge(all: Vec<Coverage>) -> Vec<Coverage> {
    const MAX_REASONS: usize = 4;
    let mut by_check = BTreeMap::<Check, BTreeMap<State, Vec<String>>>::new();
    for Coverage { check, state, reason } in all {
        let reasons = by_check.entry(check).or_default().entry(state).or_default();
        if !reason.is_empty() && !reasons.contains(&reason) && reasons.len() < MAX_REASONS {
            reasons.push(reason);
        }
    }
    let worst = |(check, mut states): (Check, BTreeMap<State, Vec<String>>)| {
        let (state, reasons) = states.pop_last()?;
        let reason = if reasons.is_empty() { Coverage::NOT_REACHED.to_owned() } else { reasons.join("; ") };
        Some(Coverage { check, state, reason })
    };
    by_check.into_iter().filter_map(worst).collect()
}
