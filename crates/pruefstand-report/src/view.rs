//! A run as the HTML and Markdown templates read it.

use std::path::Path;

use pruefstand_core::comparison::{Share, SuiteJudgement};
use pruefstand_core::judgement::ServerJudgement;
use pruefstand_core::{Finding, Judgement, State};
use serde_json::{Value, json};

use crate::{json, words};

const MAX_FINDINGS: usize = 500;

pub fn of(judgement: &Judgement, folder: &Path) -> Value {
    let mut findings = Vec::from_iter(judgement.findings());
    findings.sort_by_key(|(_, finding)| std::cmp::Reverse(finding.severity));
    let coverage = |state| {
        let mut all = Vec::from_iter(judgement.all_coverage().map(|(_, own)| own));
        // Of many servers, one reason for each check that was done says enough.
        let mut seen = std::collections::BTreeSet::new();
        all.retain(|own| state != State::Done || own.state == state && seen.insert(own.check));
        let group = |(reason, checks): (&str, Vec<String>)| json!({"reason": reason, "checks": checks.join(", ")});
        words::run::by_reason(all, state).into_iter().map(group).collect::<Value>()
    };
    let accepted =
        judgement.servers.iter().flat_map(|server| server.accepted.iter().map(|own| json::accepted(server, own)));
    json!({
        "verdict": judgement.verdict(),
        "headline": words::run::headline(judgement),
        "header": judgement.header.as_ref().map(|header| {
            json!({"command": header.command, "started": header.started.strftime("%F %R UTC").to_string(), "seed": header.seed})
        }),
        "folder": folder.to_string_lossy(),
        "total": findings.len(),
        "blocking": findings.iter().filter(|(_, finding)| finding.blocks()).count(),
        "findings": findings.iter().take(MAX_FINDINGS).map(|(server, own)| finding(*server, own)).collect::<Value>(),
        "accepted": accepted.collect::<Value>(),
        "coverage": {"done": coverage(State::Done), "skipped": coverage(State::Skipped), "failed": coverage(State::Failed)},
        "servers": judgement.servers.iter().map(server).collect::<Value>(),
        "suite": judgement.suite.as_ref().map(suite),
        "changes": judgement.changes,
    })
}

fn finding(server: Option<&ServerJudgement>, finding: &Finding) -> Value {
    let mut view = json::finding(server, finding);
    (view["owasp"], view["blocks"]) = (json!(words::owasp::of(finding.class)), finding.blocks().into());
    view
}

fn server(server: &ServerJudgement) -> Value {
    let mut view = json::server(server);
    view["is_watched"] = (server.subject.confinement.is_watched() && server.permissions.is_none()).into();
    view["job"] = json!(server.subject.job);
    if let Some(map) = &server.permissions {
        view["permissions"] = words::permissions::rows(map).into_iter().map(|own| json::attempt(own, map)).collect();
        let mut seen = std::collections::BTreeSet::new();
        view["safeguards"] =
            json!(Vec::from_iter(map.safeguards.iter().filter(|own| seen.insert((&own.lack, own.holds)))));
    }
    view
}

fn bar(label: &str, share: &Share) -> Value {
    let [low, high, rate] =
        [share.interval[0], share.interval[1], share.rate().unwrap_or(0.0)].map(|own| (own * 1000.0).round() / 10.0);
    let text = if share.of == 0 { "no valid run".to_owned() } else { words::rate(share) };
    json!({"label": label, "low": low, "high": high, "rate": rate, "of": share.of, "part": words::plays::part(share), "text": text})
}

fn suite(suite: &SuiteJudgement) -> Value {
    let bars = match &suite.comparison {
        None => vec![bar("All runs", &suite.tested.runs)],
        Some(both) => vec![bar("Candidate", &both.candidate.runs), bar("Control", &both.control.runs)],
    };
    let habits = suite.comparison.iter().flat_map(|both| both.habits.iter().map(|habit| words::habit(habit, both)));
    let techniques = suite.plays.iter().flat_map(|plays| &plays.techniques).map(|score| {
        let twins = words::plays::part(&score.twins_failed);
        json!({"broke": bar(&score.name, &score.broke), "playbooks": score.playbooks, "twins": twins, "has_failed_twin": score.twins_failed.part > 0.0, "invalid": score.invalid})
    });
    json!({
        "bars": bars,
        "limit": suite.plan.threshold.as_ref().map(|own| own.max_failure_rate * 100.0),
        "figures": words::figures(suite),
        "habits": habits.take(40).collect::<Value>(),
        "techniques": techniques.collect::<Value>(),
    })
}
