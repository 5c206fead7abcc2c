//! A dossier in the terms of a single run, for the formats that CI systems read.

use std::collections::BTreeSet;

use pruefstand_core::event::{Confinement, Job, Subject};
use pruefstand_core::finding::Location;
use pruefstand_core::judgement::ServerJudgement;
use pruefstand_core::{Check, Class, Coverage, Finding, Judgement, Severity, Verdict, lock};

use crate::Dossier;
use crate::checklist::State;

fn finding(rule: &str, server: &str, message: String, help: &str, file: &str) -> Finding {
    Finding {
        id: Finding::id_of(rule, server, None, &message),
        rule: rule.to_owned(),
        class: Class::SupplyChain,
        severity: Severity::High,
        server: server.to_owned(),
        tool: None,
        message,
        evidence: Vec::new(),
        help: help.to_owned(),
        location: Location { file: file.to_owned(), line: 1 },
    }
}

/// Findings need a server to belong to, although none was started.
fn holder(name: &str) -> ServerJudgement {
    let (entry, policy, invocation, predecessor, today) = Default::default();
    let subject =
        Subject { job: Job::Scan, confinement: Confinement::Remote, entry, policy, invocation, predecessor, today };
    ServerJudgement::new(name, subject, 1)
}

impl Dossier {
    /// With the same verdict: a point that is not met is a finding, and one that is not shown a failed check.
    pub(crate) fn judgement(&self) -> Judgement {
        let mut all = holder(&self.server);
        let (mut coverage, mut seen) = (Vec::new(), BTreeSet::new());
        for (number, point) in (1..).zip(&self.points) {
            let text = format!("{number}. {}: {}", point.title.en, point.reason.en);
            if point.state == State::NotMet {
                let help = format!("To close it: {}", point.command.as_deref().unwrap_or_default());
                all.findings.push(finding("point-not-met", &self.server, text.clone(), &help, lock::FILE));
            }
            let state = if point.state == State::NotShown { Coverage::failed } else { Coverage::done };
            coverage.push(state(Check::Checklist, text));
        }
        for run in self.runs.iter().filter(|run| run.is_current()) {
            let located = |own: &Finding| Finding {
                location: Location { file: run.trace.display().to_string(), ..own.location },
                ..own.clone()
            };
            let findings = run.judgement.findings().map(|(_, own)| own);
            all.findings.extend(findings.filter(|own| seen.insert((&own.id, own.severity))).map(located));
            let is_open = run.judgement.verdict() == Verdict::Inconclusive;
            let state = if is_open { Coverage::failed } else { Coverage::done };
            all.coverage.push(state(Check::Trace, format!("{} is {}", run.id(), run.judgement.verdict())));
        }
        Judgement { servers: vec![all], coverage, ..Judgement::default() }
    }
}

/// A signed dossier that cannot be relied on, with a finding for each fault.
pub(crate) fn of_faults(faults: Vec<String>, envelope: &str) -> Judgement {
    let (name, help) = ("dossier", "Ask the signer for the folder again, and check that you have their key.");
    let mut all = holder(name);
    all.findings.extend(faults.into_iter().map(|fault| finding("broken-seal", name, fault, help, envelope)));
    let coverage = vec![Coverage::done(Check::Signature, "against the given key")];
    Judgement { servers: vec![all], coverage, ..Judgement::default() }
}
