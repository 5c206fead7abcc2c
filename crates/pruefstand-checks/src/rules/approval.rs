//! Compares a run with what the lock says was approved.

use std::collections::BTreeSet;

use pruefstand_core::event::{Job, Package};
use pruefstand_core::json::Raw;
use pruefstand_core::judgement::ServerJudgement;
use pruefstand_core::lock::{Approval, Pin};
use pruefstand_core::text::list;
use pruefstand_core::{Class, Evidence, Severity};

use super::Rule;
use crate::diff;
use crate::findings::{Findings, Report};
use crate::listings::{Listings, describe, shown_in, tool_of};

const REVIEW: &str = "Review the change. If it is harmless, approve the server again.";

pub static MANIFEST_CHANGED: Rule = Rule {
    id: "manifest-changed",
    class: Class::Drift,
    severity: Severity::High,
    summary: "A tool, prompt, template, skill or the instructions differ from the lock, or one was added or removed.",
    honest: "Only the order of keys or entries differs, or a field that is declared volatile.",
    help: REVIEW,
};

pub static LAUNCH_CHANGED: Rule = Rule {
    id: "launch-changed",
    class: Class::Drift,
    severity: Severity::High,
    summary: "The server's command, address, variables or allowances in pruefstand.yaml differ from the lock.",
    honest: "Only comments or layout differ.",
    help: REVIEW,
};

pub static PACKAGE_CHANGED: Rule = Rule {
    id: "package-changed",
    class: Class::SupplyChain,
    severity: Severity::High,
    summary: "The command now installs another version of the package, or other files under the same version.",
    honest: "The command names an exact version.",
    help: REVIEW,
};

pub static CODE_MOVED: Rule = Rule {
    id: "code-moved",
    class: Class::SupplyChain,
    severity: Severity::Medium,
    summary: "The package is the same and its dependencies are not, or a server without a package reports another version.",
    honest: "Nothing was released since the approval.",
    help: "Vet the server to see whether it behaves as before, and approve it again.",
};

pub static NEW_BEHAVIOUR: Rule = Rule {
    id: "new-behaviour",
    class: Class::Drift,
    severity: Severity::Medium,
    summary: "The server contacts a host, touches a file or starts a program that it did not when it was approved.",
    honest: "It does the same or less.",
    help: REVIEW,
};

pub fn compare(approval: &Approval, server: &ServerJudgement, listings: &Listings, findings: &mut Findings) {
    let subject = &server.subject;
    // When a change is what the user came to look at, it informs and does not block.
    let severity = (subject.job == Job::Approve || subject.predecessor.is_some()).then_some(Severity::Info);
    let mut report =
        |rule, report: Report| findings.report(rule, Report { severity, line: report.line.max(server.line), ..report });

    let [old, new] = [&approval.entry, &subject.entry].map(Raw::of);
    let changes = diff::changes("", Some(&old), Some(&new));
    if approval.entry != subject.entry && subject.predecessor.is_none() {
        let message = "the server's entry is not the one that was approved".to_owned();
        report(
            &LAUNCH_CHANGED,
            Report { key: new.text().to_owned(), message, evidence: diff::evidence("", &changes), ..Report::default() },
        );
    }
    if let Some((rule, found)) = code(approval, server) {
        report(rule, found);
    }
    if listings.all.is_empty() {
        return;
    }
    manifest(approval, listings, subject.job).into_iter().for_each(|found| report(&MANIFEST_CHANGED, found));

    let (old, new) = (&approval.behaviour, &server.behaviour);
    let sets = [
        ("contacts", &old.hosts, &new.hosts),
        ("reads", &old.reads, &new.reads),
        ("writes", &old.writes, &new.writes),
        ("starts", &old.processes, &new.processes),
    ];
    let added = sets.into_iter().map(|(label, old, new)| Evidence::new(label, list(new.difference(old), 20)));
    let evidence: Vec<_> = added.filter(|evidence| !evidence.text.is_empty()).collect();
    // An agent passes other arguments than we do, and so reaches other files and hosts.
    if !evidence.is_empty() && !subject.job.has_agent() {
        let message = "the server does things that it did not when it was approved".to_owned();
        report(&NEW_BEHAVIOUR, Report { key: format!("{evidence:?}"), message, evidence, ..Report::default() });
    }
}

fn code(approval: &Approval, server: &ServerJudgement) -> Option<(&'static Rule, Report)> {
    let show = |package: &Package| format!("{} {} {}", package.name, package.version, package.digest);
    let (rule, message, old, new) = match (&approval.package, &server.package) {
        (Some(old), Some(new)) if show(old) != show(new) => {
            let what = if old.version == new.version { "other files under version" } else { "version" };
            (
                &PACKAGE_CHANGED,
                format!("the command now installs {what} {} of {}", new.version, new.name),
                show(old),
                show(new),
            )
        }
        (Some(old), Some(new)) if old.tree_digest != new.tree_digest => (
            &CODE_MOVED,
            format!("the dependencies of {} have changed", new.name),
            old.tree_digest.clone(),
            new.tree_digest.clone(),
        ),
        (Some(old), None) if server.offers.is_some() => (
            &PACKAGE_CHANGED,
            format!("the command no longer installs {}", old.name),
            show(old),
            "no package".to_owned(),
        ),
        (None, None) if server.offers.is_some() && approval.version != server.version => {
            let [old, new] = [&approval.version, &server.version].map(|version| version.clone().unwrap_or_default());
            (&CODE_MOVED, "the server reports another version".to_owned(), old, new)
        }
        _ => return None,
    };
    let evidence = vec![Evidence::new("approved", old), Evidence::new("now", &new)];
    Some((rule, Report { key: new, message, evidence, ..Report::default() }))
}

fn manifest(approval: &Approval, listings: &Listings, job: Job) -> Vec<Report> {
    let (mut reports, firsts) = (Vec::new(), listings.firsts());
    let paths: BTreeSet<&String> = approval.pins.keys().chain(listings.items.keys()).collect();
    for path in paths {
        let pins = approval.pins.get(path).map_or(&[][..], Vec::as_slice);
        let variants = listings.items.get(path).map_or(&[][..], Vec::as_slice);
        let mut reported = Vec::new();
        for (index, listing) in listings.all.iter().enumerate() {
            let is_due = |pin: &&Pin| pin.is_due(&listing.label);
            // A kind of launch that the approval did not make, as with a clock set ahead, may see any variant.
            let is_new_launch = !approval.launches.contains(&listing.label);
            let is_permitted = |pin: &&Pin| {
                is_due(pin)
                    || is_new_launch
                    || pin.only.iter().any(|label| label.strip_suffix(Pin::LATER) == Some(&listing.label))
            };
            let now = shown_in(variants, index).map(|variant| &variant.content);
            let was = pins.iter().find(is_due);
            let has_changed = match now {
                Some(now) => !pins.iter().filter(is_permitted).any(|pin| pin.content.get() == now.text()),
                // The tap sees only what the agent asks for.
                None => was.is_some() && !job.has_agent() && firsts.contains(&index),
            };
            if !has_changed || reported.contains(&now.map(Raw::text)) {
                continue;
            }
            reported.push(now.map(Raw::text));
            let was = was.or(pins.iter().find(is_permitted)).map(Pin::raw);
            let what = match (&was, now) {
                (Some(_), Some(_)) => "has changed since it was approved".to_owned(),
                (None, _) if pins.is_empty() => "is new".to_owned(),
                (None, _) => format!("is new for {}", listing.label),
                (_, None) => "is gone".to_owned(),
            };
            let evidence = diff::evidence(path, &diff::changes(path, was.as_ref(), now));
            let key = format!("{path} {}", now.map_or("", Raw::text));
            reports.push(Report {
                tool: tool_of(path),
                key,
                message: format!("{} {what}", describe(path)),
                evidence,
                line: listing.line,
                ..Report::default()
            });
        }
    }
    reports
}
