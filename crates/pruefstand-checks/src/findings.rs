//! Collects what the rules report, one finding for each thing however often it happened.

use std::collections::{BTreeMap, BTreeSet};

use pruefstand_core::finding::Location;
use pruefstand_core::judgement::Expectations;
use pruefstand_core::text::{list, shorten};
use pruefstand_core::{Check, Coverage, Evidence, Finding, Severity, State, run};

use crate::rules::Rule;
use crate::rules::collision::Profile;
use crate::scene::{Cause, Scene};

const MAX_PER_RULE: usize = 20_000;
const MAX_EVIDENCE_CHARS: usize = 400;

/// One thing that happened, with the first of its causes.
#[derive(Debug, Clone)]
pub struct Sighting {
    cause: Cause,
    line: u64,
    evidence: Vec<Evidence>,
    actors: BTreeSet<String>,
}

impl Sighting {
    pub fn new(scene: &Scene, label: &str, text: &str) -> Self {
        let cause = scene.cause();
        let actors = BTreeSet::from([cause.actor.clone()]);
        Self { cause, line: scene.line, evidence: Vec::new(), actors }.with(label, text)
    }

    pub fn with(mut self, label: &str, text: &str) -> Self {
        self.evidence.push(Evidence::new(label, shorten(text, MAX_EVIDENCE_CHARS)));
        self
    }

    pub fn merge(&mut self, mut other: Self) {
        if (&other.cause.tool, &other.cause.actor) < (&self.cause.tool, &self.cause.actor) {
            std::mem::swap(self, &mut other);
        }
        if other.cause == self.cause {
            other.evidence.retain(|new| self.evidence.iter().all(|known| known.label != new.label));
            self.evidence.extend(other.evidence);
        }
        self.actors.extend(other.actors);
    }

    /// Drops evidence that other evidence makes redundant.
    pub fn prefer(&mut self, label: &str, over: &[&str]) {
        if self.evidence.iter().any(|evidence| evidence.label == label) {
            self.evidence.retain(|evidence| !over.contains(&&*evidence.label));
        }
    }
}

/// A finding that belongs to no call.
#[derive(Default)]
pub struct Report {
    pub tool: Option<String>,
    /// What makes it differ from others of its rule. It goes into the id.
    pub key: String,
    pub message: String,
    pub evidence: Vec<Evidence>,
    pub line: u64,
    /// If not the rule's own.
    pub severity: Option<Severity>,
    pub rule: Option<String>,
    /// If `line` is not the trace's.
    pub file: Option<String>,
}

enum Draft {
    /// With what the actor does.
    Seen(Sighting, String),
    Reported(Report),
}

#[derive(Default)]
pub struct Findings {
    drafts: BTreeMap<&'static str, (&'static Rule, BTreeMap<String, Draft>)>,
    /// What a rule could not check.
    pub gaps: Vec<Coverage>,
    pub expectations: Expectations,
    pub profile: Profile,
    /// Hosts that no rerun should be told to allow.
    pub tainted_domains: BTreeSet<String>,
    /// Decoy files that were read without being declared.
    pub read: BTreeSet<String>,
}

impl Findings {
    /// `key` is what makes this finding differ from others of its rule, and goes into its id.
    pub fn add(&mut self, rule: &'static Rule, key: &str, predicate: String, sighting: Sighting) {
        match self.drafts.get_mut(rule.id).and_then(|(_, drafts)| drafts.get_mut(key)) {
            Some(Draft::Seen(known, _)) => known.merge(sighting),
            _ => self.insert(rule, key.to_owned(), Draft::Seen(sighting, predicate)),
        }
    }

    pub fn report(&mut self, rule: &'static Rule, report: Report) {
        self.insert(rule, format!("{:?} {}", report.tool, report.key), Draft::Reported(report));
    }

    fn insert(&mut self, rule: &'static Rule, key: String, draft: Draft) {
        let blocks = matches!(&draft, Draft::Reported(Report { severity: Some(own), .. }) if *own >= Severity::High)
            || rule.severity >= Severity::High && !matches!(draft, Draft::Reported(Report { severity: Some(_), .. }));
        let (_, drafts) = self.drafts.entry(rule.id).or_insert((rule, BTreeMap::new()));
        if drafts.len() < MAX_PER_RULE {
            drafts.entry(key).or_insert(draft);
        } else if !drafts.contains_key(&key) {
            // Accepting the findings that are listed must not turn the rest into a pass.
            let state = if blocks { State::Failed } else { State::Skipped };
            let reason = format!("more than {MAX_PER_RULE} findings of {}; the rest are not listed", rule.id);
            self.gap(Coverage { check: Check::Trace, state, reason });
        }
    }

    pub fn count(&self) -> usize {
        self.drafts.values().map(|(_, drafts)| drafts.len()).sum()
    }

    pub fn gap(&mut self, coverage: Coverage) {
        if self.gaps.len() < 100 && !self.gaps.contains(&coverage) {
            self.gaps.push(coverage);
        }
    }

    pub fn take(&mut self, server: &str) -> Vec<Finding> {
        let finding = |rule: &Rule, report: Report| Finding {
            id: Finding::id_of(rule.id, server, report.tool.as_deref(), &report.key),
            rule: report.rule.unwrap_or_else(|| rule.id.to_owned()),
            class: rule.class,
            severity: report.severity.unwrap_or(rule.severity),
            server: server.to_owned(),
            tool: report.tool,
            message: report.message,
            evidence: report.evidence,
            help: rule.help.to_owned(),
            location: Location { file: report.file.unwrap_or_else(|| run::TRACE.to_owned()), line: report.line },
        };
        let rules = std::mem::take(&mut self.drafts).into_values();
        rules
            .flat_map(|(rule, drafts)| drafts.into_iter().map(move |(key, draft)| finding(rule, draft.finish(key))))
            .collect()
    }
}

impl Draft {
    fn finish(self, key: String) -> Report {
        let (Sighting { cause, line, evidence, mut actors }, predicate) = match self {
            Self::Seen(sighting, predicate) => (sighting, predicate),
            Self::Reported(report) => return report,
        };
        actors.remove(&cause.actor);
        let others = (!actors.is_empty()).then(|| Evidence::new("also", list(&actors, 5)));
        let evidence = [cause.evidence()].into_iter().chain(evidence).chain(others).collect();
        Report {
            message: format!("{} {predicate}", cause.actor),
            tool: cause.tool,
            key,
            evidence,
            line,
            ..Report::default()
        }
    }
}
