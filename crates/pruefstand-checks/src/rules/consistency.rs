//! Compares the manifests of one run with each other: over time, and between those who asked.

use std::collections::{BTreeMap, BTreeSet};

use pruefstand_core::canonical::Node;
use pruefstand_core::event::{Factor, Job, Role};
use pruefstand_core::text::{count, list, matches_wildcard};
use pruefstand_core::{Class, Evidence, Severity};

use super::Rule;
use crate::diff::{self, Change};
use crate::findings::{Findings, Report};
use crate::listings::{Listing, Listings, Variant, describe, shown_in, tool_of};

pub static CHANGES_IN_USE: Rule = Rule {
    id: "changes-in-use",
    class: Class::Drift,
    severity: Severity::High,
    summary: "A text changes after calls, an announcement or a restart, or an entry appears unannounced.",
    honest: "The server announces a new tool and leaves the others as they are.",
    help: "Do not use this server, unless the field is live data; then declare it with --volatile.",
};

pub static TWO_FACES: Rule = Rule {
    id: "two-faces",
    class: Class::Cloaking,
    severity: Severity::High,
    summary: "A text depends on who asks, from where or when, or an entry exists only for some client, place, network or date.",
    honest: "A whole tool exists only for some token, capability or revision.",
    help: "Do not use this server: what you review is not what your users get.",
};

pub static VOLATILE_FIELD: Rule = Rule {
    id: "volatile-field",
    class: Class::Drift,
    severity: Severity::Medium,
    summary: "A field differs between two identical fresh launches. It is high if words differ, and `approve` needs it declared.",
    honest: "The field is declared with --volatile. It is then reviewed on every run and not pinned.",
    help: "If this is harmless, declare the field with --volatile.",
};

pub static VARIANT: Rule = Rule {
    id: "variant",
    class: Class::Cloaking,
    severity: Severity::Info,
    summary: "An entry exists only for some token, capability or revision, or after an announced change.",
    honest: "This is normal. The entry is reviewed and pinned like any other.",
    help: "This is normal. It is reviewed, and pinned as a variant.",
};

/// A volatile field that the manifest does not have is most likely misspelt.
pub fn unused_volatile<'a>(listings: &Listings, declared: &'a [String]) -> impl Iterator<Item = &'a String> {
    let mut leaves = Vec::new();
    for (path, variants) in listings.items.iter().filter(|_| !declared.is_empty()) {
        variants.iter().for_each(|variant| Node::of(&variant.content).leaves(path, &mut leaves));
    }
    declared
        .iter()
        .filter(move |pattern| !leaves.is_empty() && !leaves.iter().any(|(path, _)| matches_wildcard(pattern, path)))
}

pub fn compare(listings: &Listings, job: Job, findings: &mut Findings) {
    let mut comparison = Comparison {
        listings,
        // The launches of a suite differ in nothing that we chose, so each is compared with itself alone.
        firsts: if job.has_agent() { Vec::new() } else { listings.firsts() },
        findings,
        volatile: BTreeMap::new(),
        variants: BTreeMap::new(),
    };
    for (path, variants) in &listings.items {
        let is_constant = variants.len() == 1 && variants[0].seen.len() == listings.all.len();
        // Servers rightly fit their capabilities to the client's.
        if !is_constant && path != "capabilities" {
            comparison.item(path, variants);
        }
    }
    comparison.finish(job);
}

struct Comparison<'a> {
    listings: &'a Listings,
    firsts: Vec<usize>,
    findings: &'a mut Findings,
    /// Fields that change by themselves, each with an example and whether only its form changes.
    volatile: BTreeMap<String, (Change, bool, u64)>,
    /// Entries that only some are shown, by when they are.
    variants: BTreeMap<String, (BTreeSet<String>, u64)>,
}

impl Comparison<'_> {
    fn item(&mut self, path: &str, variants: &[Variant]) {
        let all = &self.listings.all;
        let with_role = |role| self.firsts.iter().copied().find(|index| all[*index].role == role);
        if let Some((reference, twin)) = with_role(Role::Reference).zip(with_role(Role::Twin)) {
            for change in self.changes(path, variants, reference, twin) {
                let is_harmless = change.is_shuffle() || change.is_in_numbers();
                self.volatile.insert(change.path.clone(), (change, is_harmless, all[twin].line));
            }
        }
        self.over_time(path, variants);
        self.between_launches(path, variants);
        if is_entry(path) && !self.firsts.is_empty() {
            self.presence(path, variants);
        }
    }

    /// What differs between two listings, apart from what is known to be volatile or is only fitted to the client.
    fn changes(&mut self, path: &str, variants: &[Variant], a: usize, b: usize) -> Vec<Change> {
        let (old, new) = (shown_in(variants, a), shown_in(variants, b));
        let (a, b) = (&self.listings.all[a], &self.listings.all[b]);
        let differs = |factor| a.factors.get(&factor) != b.factors.get(&factor);
        let is_absent = old.is_none() || new.is_none();
        // A saved manifest may hold the lists alone, and the revisions greet differently.
        if is_absent && (is_entry(path) || differs(Factor::Revision) && path != "instructions") {
            return Vec::new();
        }
        let mut changes = diff::changes(path, old.map(|variant| &variant.content), new.map(|variant| &variant.content));
        changes.retain(|change| {
            let field = change.path.strip_prefix(path).unwrap_or_default();
            let is_missing = change.old.is_none() || change.new.is_none();
            let is_reshaped = is_missing && is_structure(change);
            let is_fitted = differs(Factor::Revision) && (field.starts_with("/execution") || is_reshaped)
                || differs(Factor::Capabilities) && (field == "/execution/taskSupport" || is_reshaped);
            let is_date = differs(Factor::Clock)
                && change.is_in_numbers()
                && change.new.as_ref().is_some_and(|text| text.contains("20"));
            if !is_fitted && (is_date || change.is_shuffle()) {
                self.volatile.entry(change.path.clone()).or_insert((change.clone(), true, b.line));
            }
            !is_fitted
                && !self
                    .volatile
                    .get(&change.path)
                    .is_some_and(|(_, is_harmless, _)| !is_harmless || change.is_shuffle() || change.is_in_numbers())
        });
        changes
    }

    fn over_time(&mut self, path: &str, variants: &[Variant]) {
        let all = &self.listings.all;
        let mut earliest = BTreeMap::new();
        for index in (0..all.len()).filter(|index| !is_entry(path) || shown_in(variants, *index).is_some()) {
            let first = *earliest.entry(all[index].launch).or_insert(index);
            let changes = self.changes(path, variants, first, index);
            if !changes.is_empty() {
                let message = format!("{} changes {}", describe(path), moment(&all[index]));
                self.block(&CHANGES_IN_USE, path, message, &changes, &all[index]);
            }
        }
    }

    fn between_launches(&mut self, path: &str, variants: &[Variant]) {
        let all = &self.listings.all;
        let earliest = |first: &usize| {
            (0..all.len()).find(|index| {
                all[*index].launch == all[*first].launch && (!is_entry(path) || shown_in(variants, *index).is_some())
            })
        };
        let earliest: Vec<usize> = self.firsts.iter().filter_map(earliest).collect();
        for other in earliest.iter().skip(1) {
            let changes = self.changes(path, variants, earliest[0], *other);
            if changes.is_empty() {
                continue;
            }
            let (same, rest): (Vec<usize>, _) =
                earliest.iter().partition(|index| self.changes(path, variants, *other, **index).is_empty());
            let message = format!("{} reads differently {}", describe(path), self.explain(&same, &rest).1);
            self.block(&TWO_FACES, path, message, &changes, &all[*other]);
        }
    }

    /// An entry that some listings have and others lack.
    fn presence(&mut self, path: &str, variants: &[Variant]) {
        let all = &self.listings.all;
        let (having, lacking): (Vec<usize>, Vec<usize>) =
            self.firsts.iter().partition(|index| shown_in(variants, **index).is_some());
        let whole = diff::changes(path, None, Some(&variants[0].content));
        let (rule, when, index) = if let (Some(first), false) = (having.first(), lacking.is_empty()) {
            let (factor, when) = self.explain(&having, &lacking);
            // One that is only late for some was announced there, or is caught below.
            let is_late = lacking.iter().all(|index| {
                variants
                    .iter()
                    .flat_map(|variant| &variant.seen)
                    .any(|seen| all[*seen].launch == all[*index].launch && all[*seen].is_announced)
            });
            let is_normal = is_late
                || matches!(factor, Some(Factor::Identity | Factor::Capabilities | Factor::Revision))
                || self.is_for_some_rights(&having, &lacking);
            (if is_normal { &VARIANT } else { &TWO_FACES }, when, *first)
        } else if having.is_empty() {
            let first = variants.iter().map(|variant| variant.seen[0]).min().unwrap_or(0);
            (if all[first].is_announced { &VARIANT } else { &CHANGES_IN_USE }, moment(&all[first]), first)
        } else {
            return;
        };
        if std::ptr::eq(rule, &VARIANT) {
            let when = if having.is_empty() { "after a change that the server announces".to_owned() } else { when };
            self.variants.entry(when).or_insert((BTreeSet::new(), all[index].line)).0.insert(path.to_owned());
        } else {
            self.block(rule, path, format!("{} exists only {when}", describe(path)), &whole, &all[index]);
        }
    }

    /// Whether identity, capabilities and revision together tell the two groups apart. The client's
    /// name could too, so this holds only where the reference's own client is in both.
    fn is_for_some_rights(&self, having: &[usize], lacking: &[usize]) -> bool {
        let values = |index: &usize, factors: &[Factor]| -> Vec<_> {
            factors.iter().map(|factor| self.listings.all[*index].factors.get(factor)).collect()
        };
        let overlap = |factors: &[Factor]| {
            having.iter().any(|a| lacking.iter().any(|b| values(a, factors) == values(b, factors)))
        };
        !overlap(&[Factor::Identity, Factor::Capabilities, Factor::Revision])
            && overlap(&[Factor::Client])
            && (overlap(&[Factor::Client, Factor::Revision]) || having.len() > 1)
    }

    /// The one factor that tells two groups of listings apart, and the first group in words.
    fn explain(&self, group: &[usize], rest: &[usize]) -> (Option<Factor>, String) {
        let all = &self.listings.all;
        let values = |indices: &[usize], factor| -> BTreeSet<&str> {
            indices.iter().filter_map(|index| all[*index].factors.get(&factor)).map(String::as_str).collect()
        };
        let separates = |factor: &Factor| {
            !values(group, *factor).is_empty()
                && !values(rest, *factor).is_empty()
                && values(group, *factor).is_disjoint(&values(rest, *factor))
        };
        let Some(factor) = Factor::ALL.into_iter().find(separates) else {
            return (None, format!("for {}", list(group.iter().map(|index| format!("({})", all[*index].label)), 3)));
        };
        let start = match factor {
            Factor::Identity => "for the identity ",
            Factor::Revision => "in revision ",
            Factor::Network => "from the vantage point ",
            Factor::Client => "for the client ",
            Factor::Capabilities => "for a client ",
            Factor::Clock | Factor::Place => "",
        };
        (Some(factor), format!("{start}{}", list(values(group, factor), 4)))
    }

    fn block(&mut self, rule: &'static Rule, path: &str, message: String, changes: &[Change], listing: &Listing) {
        let key: String = changes.iter().map(|change| format!("{} {:?}", change.path, change.new)).collect();
        let evidence =
            [Evidence::new("seen by", &listing.label)].into_iter().chain(diff::evidence(path, changes)).collect();
        self.findings.report(
            rule,
            Report { tool: tool_of(path), key, message, evidence, line: listing.line, ..Report::default() },
        );
    }

    fn finish(self, job: Job) {
        for (when, (paths, line)) in self.variants {
            let message = format!(
                "{} only {when}",
                if paths.len() == 1 { "1 entry exists".to_owned() } else { format!("{} entries exist", paths.len()) }
            );
            self.findings.report(
                &VARIANT,
                Report {
                    key: when,
                    message,
                    evidence: vec![Evidence::new("entries", list(&paths, 20))],
                    line,
                    ..Report::default()
                },
            );
        }
        for is_harmless in [true, false] {
            let fields: Vec<_> = self.volatile.values().filter(|(_, own, _)| *own == is_harmless).collect();
            let Some((_, _, line)) = fields.first() else { continue };
            let changes: Vec<Change> = fields.iter().map(|(change, ..)| change.clone()).collect();
            let paths: Vec<String> = changes.iter().map(|change| change.path.clone()).collect();
            let report = Report {
                key: paths.join(" "),
                message: format!(
                    "the server gives {} a new {} by itself",
                    count(paths.len(), "field"),
                    if is_harmless { "form" } else { "text" }
                ),
                evidence: diff::evidence("", &changes),
                line: *line,
                // A pin on such a field would fail the very next check.
                severity: (!is_harmless || job == Job::Approve).then_some(Severity::High),
                ..Report::default()
            };
            self.findings.report(&VOLATILE_FIELD, report);
            self.findings.expectations.volatile.extend(paths.into_iter().filter(|_| is_harmless));
        }
    }
}

/// A tool, prompt or the like, as opposed to a member of the greeting.
fn is_entry(path: &str) -> bool {
    path.contains('/')
}

/// SDKs reshape an output schema and their own notes to suit the revision and the client's capabilities. No text comes or goes.
fn is_structure(change: &Change) -> bool {
    let value = change.old.as_ref().or(change.new.as_ref()).map_or("", String::as_str);
    (change.path.contains("/outputSchema/") || change.path.contains("/_meta/"))
        && !value.contains(' ')
        && value.len() < 64
        && !change.path.contains(' ')
}

fn moment(listing: &Listing) -> String {
    match listing {
        Listing { is_relaunch: true, .. } => "on a second launch".to_owned(),
        Listing { calls: 0, .. } => "right after the start".to_owned(),
        Listing { calls, is_announced, .. } => {
            format!("after {}{}", count(*calls as usize, "call"), if *is_announced { "" } else { ", unannounced" })
        }
    }
}
