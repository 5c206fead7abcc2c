//! SARIF 2.1.0, for code scanning.

mod places;

use std::collections::BTreeMap;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pruefstand_core::finding::Location;
use pruefstand_core::text::{escape_json, visible};
use pruefstand_core::{Finding, Judgement, Severity, State, Verdict};
use serde_json::{Value, json};

use self::places::Places;
use crate::words;

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn render(judgement: &Judgement, folder: &Path) -> String {
    let (mut places, mut rules, mut results) = (Places::new(judgement, folder), BTreeMap::new(), Vec::new());
    let accepted = judgement
        .servers
        .iter()
        .flat_map(|server| server.accepted.iter().map(move |(own, why)| (Some(server), own, Some(why))));
    for (server, finding, acceptance) in judgement.findings().map(|(server, own)| (server, own, None)).chain(accepted) {
        let worst: &mut &Finding = rules.entry(&finding.rule).or_insert(finding);
        *worst = std::cmp::max_by_key(*worst, finding, |own| own.severity);
        let evidence = finding.evidence.iter().map(|own| format!("\n{}: {}", own.label, literal(&own.text)));
        let mut result = json!({
            "ruleId": finding.rule,
            "level": level(finding.severity),
            "message": {"text": format!("{}: {}{}", literal(&finding.server), literal(&finding.message), evidence.collect::<String>())},
            "locations": [location(&places.of(server, finding))],
            "partialFingerprints": {"pruefstandFinding/v1": finding.id},
            "properties": {"server": finding.server, "tool": finding.tool, "severity": finding.severity},
        });
        acceptance.inspect(|own| {
            result["suppressions"] = json!([{"kind": "external", "status": "accepted", "justification": own.reason}])
        });
        results.push(result);
    }
    let gaps = judgement.all_coverage().filter(|(_, own)| own.state != State::Done).map(|(server, own)| {
        let text = format!(
            "{} was not checked{}: {}",
            own.check,
            server.map(|name| format!(" for {name}")).unwrap_or_default(),
            own.reason
        );
        json!({"level": if own.state == State::Failed { "error" } else { "note" }, "message": {"text": literal(&text)}})
    });
    let has_gap = judgement.all_coverage().any(|(_, own)| own.state == State::Failed);
    let log = json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "pruefstand", "version": env!("CARGO_PKG_VERSION"), "rules": rules.into_values().map(rule).collect::<Value>()}},
            "invocations": [{
                "executionSuccessful": !has_gap && judgement.verdict() != Verdict::Inconclusive,
                "toolExecutionNotifications": gaps.collect::<Value>(),
            }],
            "results": results,
            "properties": {"verdict": judgement.verdict()},
        }],
    });
    escape_json(format!("{log:#}\n")).into_owned()
}

/// In a message, brackets make a link.
fn literal(text: &str) -> String {
    visible(text).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]")
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical | Severity::High => "error",
        Severity::Medium => "warning",
        Severity::Low | Severity::Info => "note",
    }
}

fn rule(finding: &Finding) -> Value {
    // GitHub sorts by this number, on the scale of CVSS.
    let score = ["0.0", "2.0", "5.5", "8.0", "9.5"][finding.severity as usize];
    let [llm, mcp] = words::owasp::of(finding.class).map(|risk| format!("OWASP-{}", risk.id));
    json!({
        "id": finding.rule,
        "shortDescription": {"text": format!("{}: {}", finding.class, finding.rule.replace('-', " "))},
        "help": {"text": literal(&finding.help)},
        "defaultConfiguration": {"level": level(finding.severity)},
        "properties": {"tags": ["security", finding.class, llm, mcp], "security-severity": score},
    })
}

fn location(place: &Location) -> Value {
    let path = Path::new(&place.file);
    let path =
        path.strip_prefix(std::env::current_dir().unwrap_or_default()).or(path.strip_prefix(".")).unwrap_or(path);
    let uri = format!(
        "{}{}",
        if path.is_absolute() { "file://" } else { "" },
        utf8_percent_encode(&path.to_string_lossy(), IN_PATH)
    );
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": place.line.max(1)}}})
}
