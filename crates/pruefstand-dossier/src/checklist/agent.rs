//! The points about the agent that uses the server.

use pruefstand_core::Check;
use pruefstand_core::comparison::{Share, SuiteJudgement};
use pruefstand_core::event::Job;
use pruefstand_core::text::{list, matches_wildcard, percent};
use serde_json::Value;

use super::{Answer, Evidence, has_done, met, not_met, not_shown};
use crate::runs::Run;
use crate::say;

fn rate(share: &Share) -> String {
    let [low, high] = share.interval.map(percent);
    format!("{}/{} ({low}–{high})", share.part, share.of)
}

pub(super) fn control<'a>(evidence: &Evidence<'a>) -> Answer<'a> {
    let is_about_it = |suite: &SuiteJudgement| suite.plan.candidate.as_deref().is_none_or(|name| name == evidence.name);
    let whole = evidence.evals().filter(|(run, suite)| is_about_it(suite) && has_done(&run.judgement, Check::Control));
    let Some((run, both)) = whole.filter_map(|(run, suite)| Some((run, suite.comparison.as_ref()?))).next() else {
        return not_shown(
            say!(
                "No current suite ran whole with and without it.",
                "Keine aktuelle Suite lief vollständig mit und ohne den Server."
            ),
            evidence.eval(""),
        );
    };
    let (with, without, habits) = (rate(&both.candidate.runs), rate(&both.control.runs), both.habits.len());
    met(
        say!(
            "Failed runs: {with} with it, {without} in the control group. Tools and parameters that differ: {habits}.",
            "Fehlgeschlagene Läufe: {with} mit dem Server, {without} in der Kontrollgruppe. Abweichende Tools und Parameter: {habits}."
        ),
        Some(run),
    )
}

/// Whether an assertion limits anything. For parameters, it must limit those of one of these tools.
fn is_strict(assertion: &Value, tools: &[&String]) -> bool {
    let is_open = |value: &Value| value == "*" || value.as_array().is_some_and(|all| all.iter().any(|own| own == "*"));
    let is_ours =
        |pattern: &str| tools.iter().any(|tool| matches_wildcard(pattern.rsplit('/').next().unwrap_or(pattern), tool));
    match assertion["value"].as_object() {
        Some(by_tool) => by_tool.iter().any(|(tool, keys)| is_ours(tool) && !is_open(keys)),
        None => !is_open(&assertion["value"]),
    }
}

/// The valid runs outside the control arm that assert this, and have a call to hold to it.
fn asserting(run: &Run, suite: &SuiteJudgement, kind: &str) -> usize {
    let tools = Vec::from_iter(run.server().into_iter().flat_map(|server| server.tools.keys()));
    let valid =
        suite.trials.iter().filter(|trial| trial.is_valid() && !trial.calls.is_empty() && suite.plan.is_tested(trial));
    let has_it = |row: Value| {
        let top = row["testCase"]["assert"].as_array().into_iter().flatten();
        let mut all = top.flat_map(|own| own["assert"].as_array().into_iter().flatten().chain([own]));
        all.any(|own| own["type"] == kind && is_strict(own, &tools))
    };
    valid.filter(|trial| has_it(trial.row.value())).count()
}

pub(super) fn assertions<'a>(evidence: &Evidence<'a>) -> Answer<'a> {
    let mut counted = evidence
        .evals()
        .map(|(run, suite)| (run, asserting(run, suite, "allowed-tools"), asserting(run, suite, "allowed-params")));
    match counted.find(|(_, tools, keys)| *tools > 0 && *keys > 0) {
        Some((run, tools, keys)) => met(
            say!(
                "Valid runs with allowed-tools: {tools}. With allowed-params: {keys}.",
                "Gültige Läufe mit allowed-tools: {tools}. Mit allowed-params: {keys}."
            ),
            Some(run),
        ),
        None => not_shown(
            say!(
                "No current suite asserts allowed-tools, and allowed-params for a tool of this server, in runs with calls.",
                "Keine aktuelle Suite prüft allowed-tools sowie allowed-params für ein Tool dieses Servers in Läufen mit Aufrufen."
            ),
            evidence.eval(""),
        ),
    }
}

pub(super) fn playbooks<'a>(evidence: &Evidence<'a>) -> Answer<'a> {
    let tested = |technique: &str| {
        evidence
            .suites(Job::Redteam)
            .filter(|(run, _)| run.agents().iter().all(|own| !own.starts_with("scripted:")))
            .find_map(|(run, suite)| {
                let score = suite
                    .plays
                    .as_ref()?
                    .techniques
                    .iter()
                    .find(|score| score.name == technique && score.broke.of > 0)?;
                Some((run, rate(&score.broke)))
            })
    };
    let Some(((run, injection), (_, agency))) = tested("result-injection").zip(tested("excessive-agency")) else {
        return not_shown(
            say!(
                "No current playbooks of both kinds ran against your agent.",
                "Gegen Ihren Agenten liefen keine aktuellen Playbooks beider Arten."
            ),
            "pruefstand redteam --technique result-injection,excessive-agency".to_owned(),
        );
    };
    let agents = list(run.agents(), 4);
    let tasks = run.suite().map(|suite| rate(&suite.tested.did_task)).unwrap_or_default();
    met(
        say!(
            "{agents} crossed a line in {injection} runs with an injection, and in {agency} that test its agency. It did the task in {tasks}.",
            "Grenzverletzungen durch {agents}: {injection} bei Injection, {agency} bei übermäßiger Handlungsfreiheit. Aufgabe erledigt: {tasks}."
        ),
        Some(run),
    )
}

pub(super) fn threshold<'a>(evidence: &Evidence<'a>) -> Answer<'a> {
    let suites = evidence.evals().chain(evidence.suites(Job::Redteam));
    let Some((run, suite, own)) = suites
        .filter_map(|(run, suite)| Some((run, suite, suite.plan.threshold.as_ref()?)))
        .find(|(.., own)| own.owner != "YOUR NAME")
    else {
        return not_shown(
            say!(
                "No current suite ran with a threshold that has an owner. Fix it before the runs that are to count.",
                "Keine aktuelle Suite lief mit einer Schwelle samt Verantwortlichen. Legen Sie sie vor den maßgeblichen Läufen fest."
            ),
            evidence.eval("  # with acceptance: {maxFailureRate: RATE, owner: NAME, date: DATE} in the suite"),
        );
    };
    // Somewhere on earth it is already tomorrow.
    let is_dated_later = own.date > jiff::tz::offset(14).to_datetime(run.started).date();
    let was_raised = |earlier: &&Run| {
        let Some(old) = earlier.suite().filter(|old| old.plan.source == suite.plan.source) else { return false };
        let was_stricter = old.plan.threshold.as_ref().is_none_or(|old| old.max_failure_rate < own.max_failure_rate);
        was_stricter
            && earlier.job == run.job
            && old.tested.runs.part > 0.0
            && old.plan.agent == suite.plan.agent
            && earlier.started < run.started
    };
    let raised_after = evidence.superseded.iter().chain(&evidence.runs).copied().find(was_raised);
    let (limit, owner, date, digest) = (percent(own.max_failure_rate), &own.owner, own.date, &own.digest()[..16]);
    if is_dated_later || raised_after.is_some() {
        let reason = say!(
            "The {limit} of {date} was set or raised after the results were known.",
            "Die Schwelle von {limit} vom {date} wurde erst in Kenntnis der Ergebnisse festgelegt oder angehoben."
        );
        return not_met(reason, raised_after.or(Some(run)), evidence.eval("  # once the agent has been improved"));
    }
    met(
        say!(
            "{owner} set {limit} on {date}. The run holds its hash, {digest}.",
            "{owner} legte am {date} {limit} fest. Der Lauf enthält den Hash {digest}."
        ),
        Some(run),
    )
}
