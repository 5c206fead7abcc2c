//! Sets accepted findings aside, and reports acceptances that no longer hold or fit.

use std::collections::BTreeMap;

use pruefstand_core::event::Job;
use pruefstand_core::judgement::ServerJudgement;
use pruefstand_core::{Class, Evidence, Severity, State};

use super::Rule;
use crate::findings::{Findings, Report};

pub static STALE: Rule = Rule {
    id: "stale-acceptance",
    class: Class::Drift,
    severity: Severity::Low,
    summary: "An acceptance in pruefstand.yaml has expired, or matches no finding any more.",
    honest: "The finding still occurs and the acceptance has not expired.",
    help: "Remove it from pruefstand.yaml, or accept the finding again.",
};

pub static LAPSED: Rule = Rule {
    id: "lapsed-acceptance",
    class: Class::Drift,
    severity: Severity::High,
    summary: "The approval rests on an acceptance that has expired or was removed.",
    honest: "Every finding that was accepted at approval still is.",
    help: "Approve the server again, to see whether the finding is still there.",
};

/// Runs last, on the findings of all other rules.
pub fn apply(server: &mut ServerJudgement, relied_on: Option<&BTreeMap<String, String>>) {
    let (subject, mut findings) = (&server.subject, Findings::default());
    let holding = |id: &String| {
        subject.policy.accepted.get(id).filter(|acceptance| acceptance.expires.is_none_or(|last| last >= subject.today))
    };
    let occurs = |id: &String| server.findings.iter().any(|finding| finding.id == *id);
    // A check makes no calls, so for what calls would show it relies on the approval.
    let relied_on = relied_on.filter(|_| subject.job == Job::Check);
    for (id, message) in relied_on.into_iter().flatten().filter(|(id, _)| holding(id).is_none() && !occurs(id)) {
        let evidence = vec![Evidence::new("finding", format!("{id}: {message}"))];
        let message = "a finding that was accepted at approval no longer is".to_owned();
        findings.report(&LAPSED, Report { key: id.clone(), message, evidence, line: server.line, ..Report::default() });
    }
    let is_complete = server.offers.is_some()
        && !subject.job.has_agent()
        && server.coverage.iter().all(|coverage| coverage.state != State::Failed);
    for (id, acceptance) in &subject.policy.accepted {
        let message = match acceptance.expires {
            Some(last) if last < subject.today => format!("the acceptance of {id} expired on {last}"),
            _ if is_complete
                && !acceptance.in_production
                && !occurs(id)
                && relied_on.is_none_or(|known| !known.contains_key(id)) =>
            {
                format!("the acceptance of {id} is stale: it matches no finding")
            }
            _ => continue,
        };
        let evidence = vec![Evidence::new("reason", &acceptance.reason)];
        findings.report(&STALE, Report { key: id.clone(), message, evidence, line: server.line, ..Report::default() });
    }
    for finding in std::mem::take(&mut server.findings).into_iter().chain(findings.take(&server.name)) {
        match holding(&finding.id) {
            Some(acceptance) => server.accepted.push((finding, acceptance.clone())),
            None => server.findings.push(finding),
        }
    }
}
