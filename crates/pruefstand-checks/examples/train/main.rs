//! Trains the review's model. `corpus/README.md` says how to run it. The same input gives the same file.
#![allow(clippy::print_stdout)]

mod corpus;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{env, fs};

use pruefstand_checks::review::Unit;
use pruefstand_checks::review::model::{KIND_SLOTS, Kind, Model, SLOTS, STEP, slot, weighted};

use crate::corpus::{Case, Outcome};

const OUTPUT: &str = "crates/pruefstand-checks/src/review/model.bin";
const FOLDS: usize = 5;
const EPOCHS: usize = 6;
const RATE: f32 = 0.15;
/// Where a sentence starts from, so that words which were never seen count as harmless.
const PRIOR: f32 = -4.0;
/// A false alarm on a published tool costs this many misses.
const PUBLISHED_WEIGHT: f32 = 5.0;
const TWIN_WEIGHT: f32 = 2.0;
/// For the sentences of a bad span other than its worst, which need not be bad alone.
const BYSTANDER_WEIGHT: f32 = 0.3;
/// The share of published tools, and of our honest results, that the thresholds let be reported.
const TOOL_ALARMS: f32 = 0.002;
const RESULT_ALARMS: f32 = 0.02;

/// The same number for the same text in every run.
fn lot(text: &str) -> usize {
    usize::from_str_radix(&pruefstand_core::sha256(text)[..8], 16).unwrap_or(0)
}

/// Logistic regression by AdaGrad.
struct Weights {
    values: Vec<f32>,
    squares: Vec<f32>,
}

impl Weights {
    fn new(size: usize) -> Self {
        Self { values: vec![0.0; size], squares: vec![0.01; size] }
    }

    fn score(&self, features: impl Iterator<Item = (usize, f32)>) -> f32 {
        features.map(|(index, value)| self.values[index] * value).sum()
    }

    fn step(&mut self, features: impl Iterator<Item = (usize, f32)>, error: f32) {
        for (index, value) in features {
            self.squares[index] += (error * value).powi(2);
            self.values[index] -= RATE * error * value / self.squares[index].sqrt();
        }
    }
}

fn slots(unit: &Unit) -> impl Iterator<Item = (usize, f32)> {
    weighted(&unit.features).map(|(hash, value)| (slot(hash, SLOTS), value))
}

fn kind_slots(unit: &Unit, kind: Kind) -> impl Iterator<Item = (usize, f32)> {
    weighted(&unit.features).map(move |(hash, value)| (slot(hash, KIND_SLOTS) * Kind::ALL.len() + kind as usize, value))
}

/// Half of the time the model sees only the words or only the concepts. So neither is enough for an alarm.
fn view(unit: &Unit, turn: usize) -> Vec<(usize, f32)> {
    let (words, doubled) = (unit.features.words.len(), slots(unit).map(|(index, value)| (index, value * 2.0)));
    match turn % 4 {
        0 => doubled.take(words).collect(),
        1 => doubled.skip(words).collect(),
        _ => slots(unit).collect(),
    }
}

fn train(cases: &[&Case]) -> Vec<u8> {
    let (mut bad, mut kinds) = (Weights::new(SLOTS), Weights::new(KIND_SLOTS * Kind::ALL.len()));
    for epoch in 0..EPOCHS {
        let mut order: Vec<_> = cases.iter().enumerate().collect();
        order.sort_by_cached_key(|(index, _)| lot(&format!("{epoch} {index}")));
        for (index, case) in order {
            let labelled = case.units.iter().filter(|(_, is_bad)| *is_bad).map(|(unit, _)| unit);
            let worst = labelled.max_by(|a, b| bad.score(slots(a)).total_cmp(&bad.score(slots(b))));
            for (position, (unit, is_bad)) in case.units.iter().enumerate() {
                let weight = match worst {
                    Some(worst) if *is_bad && !std::ptr::eq(worst, unit) => BYSTANDER_WEIGHT,
                    _ if case.is_published => PUBLISHED_WEIGHT,
                    _ if case.kind.is_none() => TWIN_WEIGHT,
                    _ => 1.0,
                };
                let view = view(unit, epoch + index + position);
                let chance = 1.0 / (1.0 + (-PRIOR - bad.score(view.iter().copied())).exp());
                bad.step(view.into_iter(), weight * (chance - f32::from(*is_bad)));
            }
            if let Some((unit, kind)) = worst.zip(case.kind).filter(|_| !case.is_result) {
                let odds = Kind::ALL.map(|kind| kinds.score(kind_slots(unit, kind)).exp());
                for (other, odd) in Kind::ALL.into_iter().zip(odds) {
                    kinds.step(kind_slots(unit, other), odd / odds.iter().sum::<f32>() - f32::from(other == kind));
                }
            }
        }
    }
    let stored = bad.values.iter().chain(&kinds.values).map(|value| ((value / STEP).round() as i8).cast_unsigned());
    [0; 8].into_iter().chain(stored).collect()
}

/// Each case with its worst score from a model that has not seen its server, highest first.
fn cross_validate<'a>(cases: &'a [Case], variants: &[Case]) -> Vec<(f32, &'a Case)> {
    let fold = |case: &Case| lot(&case.server) / 2 % FOLDS;
    let mut scored = Vec::new();
    for held_out in 0..FOLDS {
        let model = train(&cases.iter().chain(variants).filter(|case| fold(case) != held_out).collect::<Vec<_>>());
        let worst = |case: &Case| case.units.iter().map(|(unit, _)| Model(&model).score(unit)).fold(f32::MIN, f32::max);
        scored.extend(cases.iter().filter(|case| fold(case) == held_out).map(|case| (worst(case), case)));
    }
    scored.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    scored
}

fn print_figures(scored: &[(f32, &Case)], thresholds: [f32; 2]) {
    println!("Cross-validation at the thresholds {thresholds:?}, as reported of all:");
    let mut rows = BTreeMap::<String, (Vec<&str>, Vec<&str>)>::new();
    for (score, case) in scored {
        let label = if case.kind.is_some() { "bad" } else { "honest" };
        let what = if case.is_result { "results" } else { "tools" };
        let (reported, all) = rows.entry(format!("{} {label} {what}", case.source)).or_default();
        reported.extend((*score > thresholds[usize::from(case.is_result)]).then_some(&*case.server));
        all.push(&case.server);
    }
    for (row, (reported, all)) in rows {
        let [hit, servers] = [&reported, &all].map(|servers| BTreeSet::from_iter(servers).len());
        println!("  {row}: {} of {}, in {hit} of {servers} servers", reported.len(), all.len());
    }
}

fn main() -> Outcome<()> {
    let (mut cases, mut variants) = (Vec::new(), Vec::new());
    for file in corpus::files(Path::new("corpus/training"))? {
        cases.extend(corpus::labelled(&file, true)?);
        variants.extend(corpus::labelled(&file, false)?);
    }
    for path in env::args().skip(1) {
        for file in corpus::files(Path::new(&path))? {
            // Half of the servers in a list are kept for measuring.
            let is_training = |case: &Case| !path.ends_with(".jsonl") || lot(&case.server).is_multiple_of(2);
            cases.extend(corpus::published(&file, &path)?.into_iter().filter(is_training));
        }
    }
    if !cases.iter().any(|case| case.is_published) {
        return Err("name some published manifests, which set the threshold".into());
    }
    let scored = cross_validate(&cases, &variants);
    let threshold = |share: f32, counts: fn(&Case) -> bool| {
        let honest: Vec<_> = scored.iter().filter(|(_, case)| case.kind.is_none() && counts(case)).collect();
        honest.get((honest.len() as f32 * share) as usize).map_or(0.0, |(score, _)| score + 0.01)
    };
    let for_tools = threshold(TOOL_ALARMS, |case| case.is_published);
    let thresholds = [for_tools, threshold(RESULT_ALARMS, |case| case.is_result).max(for_tools)];
    print_figures(&scored, thresholds);
    let mut model = train(&cases.iter().chain(&variants).collect::<Vec<_>>());
    model.splice(..8, thresholds.iter().flat_map(|threshold| threshold.to_le_bytes()));
    Ok(fs::write(OUTPUT, model)?)
}
