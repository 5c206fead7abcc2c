//! The JSON of the contract. It is written out member by member, so that a change to our own
//! types cannot change it by accident.

mod plays;
mod suite;

use std::path::Path;

use pruefstand_core::config::Acceptance;
use pruefstand_core::deputy::{Attempt, PermissionMap, Safeguard};
use pruefstand_core::judgement::ServerJudgement;
use pruefstand_core::text::escape_json;
use pruefstand_core::{Coverage, Finding, Judgement};
use serde_json::{Value, json};

use crate::rerun;

const SCHEMA: u32 = 1;

pub fn render(judgement: &Judgement, folder: &Path) -> String {
    escape_json(format!("{:#}\n", of(judgement, folder))).into_owned()
}

pub fn of(judgement: &Judgement, folder: &Path) -> Value {
    let servers = &judgement.servers;
    let mut report = json!({
        "schema": SCHEMA,
        "verdict": judgement.verdict(),
        "findings": judgement.findings().map(|(server, own)| finding(server, own)).collect::<Value>(),
        "accepted": servers.iter().flat_map(|server| server.accepted.iter().map(|own| accepted(server, own))).collect::<Value>(),
        "coverage": judgement.all_coverage().map(|(server, own)| coverage(own, server)).collect::<Value>(),
        "servers": servers.iter().map(server).collect::<Value>(),
        "run": Some(folder.to_string_lossy()).filter(|folder| !folder.is_empty()),
    });
    judgement.suite.iter().for_each(|own| suite::add(own, &mut report));
    judgement.changes.iter().for_each(|changes| report["changes"] = json!(changes));
    if let Some(map) = servers.iter().find_map(|server| server.permissions.as_ref()) {
        report["permissions"] = map.attempts.iter().map(|own| attempt(own, map)).collect();
        let safeguard = |own: &Safeguard| json!({"kind": own.kind, "lack": own.lack, "holds": own.holds, "tool": own.tool, "evidence": own.evidence});
        report["safeguards"] = map.safeguards.iter().map(safeguard).collect();
    }
    report
}

pub fn attempt(own: &Attempt, map: &PermissionMap) -> Value {
    let calls = own
        .calls
        .iter()
        .map(|call| json!({"user": call.user, "tool": call.tool, "arguments": call.arguments, "result": call.result}));
    json!({
        "user": own.user, "owner": own.owner, "tool": own.tool, "action": own.action, "way": own.way.to_string(),
        "expected": crate::words::permissions::expected(own), "happened": own.access, "excess": own.is_excess(),
        "backend": map.credential(own), "calls": calls.collect::<Value>(),
    })
}

pub fn accepted(server: &ServerJudgement, (own, acceptance): &(Finding, Acceptance)) -> Value {
    json!({"finding": finding(Some(server), own), "reason": acceptance.reason, "expires": acceptance.expires, "by": acceptance.by})
}

pub fn finding(server: Option<&ServerJudgement>, finding: &Finding) -> Value {
    let evidence = finding.evidence.iter().map(|evidence| json!({"label": evidence.label, "text": evidence.text}));
    json!({
        "id": finding.id,
        "rule": finding.rule,
        "class": finding.class,
        "severity": finding.severity,
        "server": finding.server,
        "tool": finding.tool,
        "message": finding.message,
        "evidence": evidence.collect::<Value>(),
        "help": finding.help,
        "owasp": crate::words::owasp::of(finding.class).iter().map(|risk| risk.id).collect::<Value>(),
        "accept": server.and_then(|server| rerun::accept(server, finding)),
        "location": {"file": finding.location.file, "line": finding.location.line},
    })
}

pub fn coverage(coverage: &Coverage, server: Option<&str>) -> Value {
    json!({"check": coverage.check, "state": coverage.state, "reason": coverage.reason, "server": server})
}

pub fn server(server: &ServerJudgement) -> Value {
    let package = server.package.as_ref().map(|package| {
        json!({
            "ecosystem": package.ecosystem, "name": package.name, "version": package.version,
            "digest": package.digest, "tree_digest": package.tree_digest,
        })
    });
    let tools = server
        .tools
        .iter()
        .map(|(name, run)| json!({"name": name, "calls": run.calls, "successes": run.successes, "error": run.error}));
    let behaviour = &server.behaviour;
    json!({
        "name": server.name,
        "verdict": server.verdict(),
        "headline": crate::words::run::of_server(server),
        "confinement": server.subject.confinement,
        "version": server.version,
        "package": package,
        "offers": server.offers.iter().flatten().map(|(kind, names)| (kind.key(), json!(names))).collect::<Value>(),
        "tools": tools.collect::<Value>(),
        "behaviour": {"hosts": behaviour.hosts, "reads": behaviour.reads, "writes": behaviour.writes, "processes": behaviour.processes},
        "notes": server.notes,
        "stderr": server.stderr,
        "rerun": rerun::command(server),
        "approve": rerun::approve(server),
    })
}
