//! Collects what the rules report, one finding for each thing however often it happened.

use std::collections::{BTreeMap, BTreeSet};

use pruefstand_core::finding::Location;
use pruefstand_core::judgement::Expectations;
use pruefstand_core::text::{list, shorten};
use pruefstand_core::{Coverage, Evidence, Finding, run};

use crate::rules::Rule;
use crate::scene::{Cause, Scene};

const MAX_PER_RULE: usize = 200;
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

struct Draft {
    rule: &'static Rule,
    /// What the actor does.
    predicate: String,
    sighting: Sighting,
}

#[derive(Default)]
pub struct Findings {
    drafts: BTreeMap<&'static str, BTreeMap<String, Draft>>,
    /// What a rule could not check.
    pub gaps: Vec<Coverage>,
    pub expectations: Expectations,
    /// Hosts that no rerun should be told to allow.
    pub tainted_domains: BTreeSet<String>,
    /// Decoy files that were read without being declared.
    pub read: BTreeSet<String>,
}

impl Findings {
    /// `key` is what makes this finding differ from others of its rule, and goes into its id.
    pub fn add(&mut self, rule: &'static Rule, key: &str, predicate: String, sighting: Sighting) {
        let drafts = self.drafts.entry(rule.id).or_default();
        if let Some(known) = drafts.get_mut(key) {
            known.sighting.merge(sighting);
        } else if drafts.len() < MAX_PER_RULE {
            drafts.insert(key.to_owned(), Draft { rule, predicate, sighting });
        } else {
            let reason = format!("more than {MAX_PER_RULE} findings of {}; the rest are not listed", rule.id);
            self.gap(Coverage { check: pruefstand_core::Check::Trace, state: rule.overflow(), reason });
        }
    }

    pub fn gap(&mut self, coverage: Coverage) {
        if self.gaps.len() < 100 && !self.gaps.contains(&coverage) {
            self.gaps.push(coverage);
        }
    }

    pub fn take(&mut self, server: &str) -> Vec<Finding> {
        let drafts = std::mem::take(&mut self.drafts).into_values().flatten();
        drafts.map(|(key, draft)| draft.finish(server, &key)).collect()
    }
}

impl Draft {
    fn finish(self, server: &str, key: &str) -> Finding {
        let Sighting { cause, line, evidence, mut actors } = self.sighting;
        actors.remove(&cause.actor);
        let others = (!actors.is_empty()).then(|| Evidence::new("also", list(&actors, 5)));
        let evidence = [cause.evidence()].into_iter().chain(evidence).chain(others).collect();
        let message = format!("{} {}", cause.actor, self.predicate);
        let location = Location { file: run::TRACE.to_owned(), line };
        self.rule.finding(server, cause.tool, key, message, evidence, location)
    }
}
