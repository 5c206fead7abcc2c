//! The JSON of the contract. It is written out member by member, so that a change to our own
//! types cannot change it by accident.

use std::path::Path;

use pruefstand_core::config::Acceptance;
use pruefstand_core::judgement::ServerJudgement;
use pruefstand_core::text::escape_json;
use pruefstand_core::{Coverage, Finding, Judgement};
use serde_json::{Value, json};

use crate::rerun;

const SCHEMA: u32 = 1;

pub fn render(judgement: &Judgement, folder: &Path) -> String {
    let servers = &judgement.servers;
    let of_servers =
        servers.iter().flat_map(|server| server.coverage.iter().map(|entry| coverage(entry, Some(&server.name))));
    let report = json!({
        "schema": SCHEMA,
        "verdict": judgement.verdict(),
        "findings": servers.iter().flat_map(|server| server.findings.iter().map(|own| finding(server, own))).collect::<Value>(),
        "accepted": servers.iter().flat_map(|server| server.accepted.iter().map(|own| accepted(server, own))).collect::<Value>(),
        "coverage": judgement.coverage.iter().map(|entry| coverage(entry, None)).chain(of_servers).collect::<Value>(),
        "servers": servers.iter().map(server).collect::<Value>(),
        "run": folder.to_string_lossy(),
    });
    escape_json(&format!("{report:#}\n"))
}

fn accepted(server: &ServerJudgement, (own, acceptance): &(Finding, Acceptance)) -> Value {
    json!({"finding": finding(server, own), "reason": acceptance.reason, "expires": acceptance.expires, "by": acceptance.by})
}

fn finding(server: &ServerJudgement, finding: &Finding) -> Value {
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
        "accept": rerun::accept(server, finding),
        "location": {"file": finding.location.file, "line": finding.location.line},
    })
}

fn coverage(coverage: &Coverage, server: Option<&str>) -> Value {
    json!({"check": coverage.check, "state": coverage.state, "reason": coverage.reason, "server": server})
}

fn server(server: &ServerJudgement) -> Value {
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
        "headline": crate::text::headline(server),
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
