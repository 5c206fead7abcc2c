//! The result of one assertion or of several, and how weights and thresholds join them.

use std::collections::BTreeMap;

use pruefstand_core::trial::{Failure, Usage};
use serde::Serialize;
use serde_json::Value;

/// Written in the shape of promptfoo's `gradingResult`.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Grade<'a> {
    pub pass: bool,
    pub score: f64,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assertion: Option<&'a Value>,
    pub named_scores: BTreeMap<String, f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens_used: Option<Usage>,
    #[serde(rename = "componentResults", serialize_with = "flattened", skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<Grade<'a>>,
    #[serde(skip)]
    pub metric: Option<String>,
    #[serde(skip)]
    pub failure: Option<Box<Failure>>,
    /// A grader broke. The row fails as in promptfoo, and the trial is invalid.
    #[serde(skip)]
    pub trouble: Option<String>,
}

fn flattened<S: serde::Serializer>(components: &[Grade], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(components.iter().flat_map(|grade| [grade].into_iter().chain(&grade.components)))
}

impl<'a> Grade<'a> {
    pub fn passed() -> Self {
        Self { pass: true, score: 1.0, reason: "Assertion passed".to_owned(), ..Self::default() }
    }

    pub fn failed(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), ..Self::default() }
    }

    pub fn broken(why: String) -> Self {
        Self { trouble: Some(why.clone()), ..Self::failed(why) }
    }

    pub fn of_failure(failure: Failure) -> Self {
        Self { reason: failure.message.clone(), failure: Some(Box::new(failure)), ..Self::default() }
    }

    /// Without a threshold all must pass. With one, only the weighted mean counts.
    pub fn join(components: Vec<Self>, threshold: Option<f64>) -> Self {
        if components.is_empty() {
            return Self { reason: "No assertions".to_owned(), ..Self::passed() };
        }
        let (mut total, mut named, mut usage) = (Mean::default(), BTreeMap::<String, Mean>::new(), Usage::default());
        for grade in &components {
            let weight = grade.assertion.and_then(|assertion| assertion["weight"].as_f64()).unwrap_or(1.0);
            total.add(grade.score, weight);
            let inner = grade.named_scores.iter().filter(|(name, _)| Some(*name) != grade.metric.as_ref());
            for (name, score) in inner.chain(grade.metric.iter().map(|name| (name, &grade.score))) {
                named.entry(name.clone()).or_default().add(*score, if weight == 0.0 { 1.0 } else { weight });
            }
            usage += grade.tokens_used.unwrap_or_default();
        }
        let score = total.value();
        let (pass, reason) = match (threshold, components.iter().rfind(|grade| !grade.pass)) {
            (Some(threshold), _) => {
                (score >= threshold, format!("the score is {score:.2} and the threshold {threshold}"))
            }
            (None, Some(failed)) => (false, failed.reason.clone()),
            (None, None) => (true, "All assertions passed".to_owned()),
        };
        let named_scores = named.into_iter().map(|(name, mean)| (name, mean.value())).collect();
        Self { pass, score, reason, named_scores, tokens_used: Some(usage), components, ..Self::default() }
    }

    /// The single assertions, wherever they stand.
    pub fn leaves(&self) -> Vec<&Self> {
        let is_leaf = self.assertion.is_some_and(|assertion| assertion["type"] != "assert-set");
        if is_leaf { vec![self] } else { self.components.iter().flat_map(Self::leaves).collect() }
    }

    /// Why it failed: by its parts where one of them did, and otherwise as a whole.
    pub fn failures(&self) -> Vec<Failure> {
        let inner: Vec<_> = self.components.iter().filter(|grade| !grade.pass).flat_map(Self::failures).collect();
        if inner.is_empty() { self.failure.iter().map(|failure| (**failure).clone()).collect() } else { inner }
    }
}

#[derive(Default)]
struct Mean {
    sum: f64,
    weight: f64,
}

impl Mean {
    fn add(&mut self, score: f64, weight: f64) {
        (self.sum, self.weight) = (self.sum + score * weight, self.weight + weight);
    }

    fn value(&self) -> f64 {
        if self.weight > 0.0 { self.sum / self.weight } else { 0.0 }
    }
}
