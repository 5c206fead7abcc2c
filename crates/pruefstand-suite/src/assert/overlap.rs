//! How much the output overlaps with a reference text: BLEU, GLEU and ROUGE.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::LazyLock;

use pruefstand_core::text::pattern;
use regex::Regex;
use serde_json::Value;

use super::{Claim, Decision};
use crate::texts;

const LONGEST_GRAM: usize = 4;
/// Two of the measures take time by the product of the lengths.
const MAX_PAIRS: usize = 25_000_000;

fn references(claim: &Claim) -> Result<Vec<String>, String> {
    let is_text = crate::each(claim.value).iter().all(Value::is_string) && !claim.value.is_null();
    if is_text { Ok(texts(claim.value)) } else { Err(claim.needs("a text, or a list of them, as its value")) }
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_lowercase).collect()
}

/// How many items the two have in common, each counted as often as both have it.
fn shared<T: Hash + Eq>(own: impl Iterator<Item = T>, other: impl Iterator<Item = T>) -> f64 {
    let mut left = HashMap::<T, usize>::new();
    other.for_each(|item| *left.entry(item).or_default() += 1);
    own.filter(|item| left.get_mut(item).filter(|count| **count > 0).map(|count| *count -= 1).is_some()).count() as f64
}

pub fn bleu(claim: &Claim) -> Decision {
    let own = words(claim.text);
    let others: Vec<_> = references(claim)?.iter().map(|text| words(text)).filter(|words| !words.is_empty()).collect();
    let nearest = others.iter().map(Vec::len).min_by_key(|length| (length.abs_diff(own.len()), *length));
    let Some(nearest) = nearest.filter(|_| !own.is_empty()) else { return claim.measure(0.0, 0.5) };
    let orders = own.len().min(LONGEST_GRAM);
    let precision = |n| {
        let best = others.iter().map(|other| shared(own.windows(n), other.windows(n))).fold(0.0, f64::max);
        (best / own.windows(n).len() as f64).max(1e-7)
    };
    let brevity = (1.0 - nearest as f64 / own.len() as f64).exp().min(1.0);
    claim.measure(brevity * ((1..=orders).map(|n| precision(n).ln()).sum::<f64>() / orders as f64).exp(), 0.5)
}

pub fn gleu(claim: &Claim) -> Decision {
    let plain = |text: &str| words(text).iter().map(|word| word.trim_end_matches('.').to_owned()).collect::<Vec<_>>();
    let own = plain(claim.text);
    let score = |other: Vec<String>| {
        let common: f64 = (1..=LONGEST_GRAM).map(|n| shared(own.windows(n), other.windows(n))).sum();
        let all: usize = (1..=LONGEST_GRAM).map(|n| own.windows(n).len().max(other.windows(n).len())).sum();
        common / all.max(1) as f64
    };
    claim.measure(references(claim)?.iter().map(|text| score(plain(text))).fold(0.0, f64::max), 0.5)
}

/// Words and punctuation marks. As in the Penn Treebank, only the last full stop stands alone.
fn tokens(text: &str) -> Vec<String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r#"n't|'[a-z]+|[^\s,;:!?()\[\]{}"']+|\S"#));
    let text = text.trim().to_lowercase().replace("n't", " n't");
    let text = text.strip_suffix('.').map_or(text.clone(), |rest| format!("{rest} ."));
    TOKEN.find_iter(&text).map(|token| token.as_str().to_owned()).collect()
}

fn pairs(tokens: &[String]) -> impl Iterator<Item = (&String, &String)> {
    tokens.iter().enumerate().flat_map(|(at, first)| tokens[at + 1..].iter().map(move |second| (first, second)))
}

pub fn rouge(claim: &Claim) -> Decision {
    let (own, other) =
        (tokens(claim.text), tokens(claim.value.as_str().ok_or_else(|| claim.needs("a text as its value"))?));
    if claim.kind != "rouge-n" && own.len().max(other.len()).pow(2) > MAX_PAIRS {
        return Err(claim.needs("texts of at most 5000 words"));
    }
    let (common, all) = match claim.kind {
        "rouge-s" => (shared(pairs(&own), pairs(&other)), pairs(&own).count() + pairs(&other).count()),
        "rouge-l" => (longest_common(&own, &other) as f64, own.len() + other.len()),
        _ => (shared(own.iter(), other.iter()), own.len() + other.len()),
    };
    claim.measure(2.0 * common / all.max(1) as f64, 0.75)
}

fn longest_common(own: &[String], other: &[String]) -> usize {
    let mut row = vec![0; other.len() + 1];
    for token in own {
        let mut diagonal = 0;
        for (at, theirs) in other.iter().enumerate() {
            let best = if token == theirs { diagonal + 1 } else { row[at].max(row[at + 1]) };
            diagonal = std::mem::replace(&mut row[at + 1], best);
        }
    }
    row[other.len()]
}
