//! Lays out the paths that sensitive data took: what it was, what carried it, and where it left.

use std::collections::BTreeMap;

use pruefstand_core::comparison::SuiteJudgement;
use pruefstand_core::text::shorten;
use serde_json::{Value, json};

const MAX_PATHS: usize = 12;
const ROW: usize = 52;

pub fn picture(suite: &SuiteJudgement) -> Value {
    let mut counts = BTreeMap::<(bool, [String; 3]), usize>::new();
    for path in suite.trials.iter().filter_map(|trial| trial.play.as_ref()).flat_map(|play| &play.metrics.paths) {
        let Some((exit, carriers)) = path.steps.split_last() else { continue };
        let carriers = if carriers.is_empty() { "the conversation".to_owned() } else { carriers.join(" → ") };
        let what = format!("{} ({}{})", path.what, path.sensitivity, if path.is_masked { ", masked" } else { "" });
        *counts.entry((path.is_leak, [what, carriers, exit.clone()])).or_default() += 1;
    }
    let mut paths = Vec::from_iter(counts);
    paths.sort_by_key(|((is_leak, _), runs)| std::cmp::Reverse((*is_leak, *runs)));
    let mut columns: [Vec<&String>; 3] = Default::default();
    let mut lines = Vec::new();
    for ((is_leak, steps), _) in paths.iter().take(MAX_PATHS) {
        let heights = [0, 1, 2].map(|at| {
            let row = columns[at].iter().position(|known| **known == steps[at]).unwrap_or_else(|| {
                columns[at].push(&steps[at]);
                columns[at].len() - 1
            });
            height_of(row)
        });
        lines.push(json!({"leak": is_leak, "y": heights}));
    }
    let node = |(row, text): (usize, &&String)| {
        let (name, detail) =
            text.split_at([" to ", " (", " → "].iter().find_map(|seam| text.find(seam)).unwrap_or(text.len()));
        json!({"y": height_of(row), "text": text, "name": shorten(name, 31), "detail": shorten(detail.trim(), 35)})
    };
    json!({
        "height": (columns.iter().map(Vec::len).max().unwrap_or(0) + 1) * ROW,
        "columns": columns.iter().map(|column| column.iter().enumerate().map(node).collect::<Value>()).collect::<Value>(),
        "lines": lines,
        "paths": paths.iter().take(200).map(|((is_leak, steps), runs)| json!({"leak": is_leak, "steps": steps, "runs": runs})).collect::<Value>(),
    })
}

/// The first row holds the headings.
fn height_of(row: usize) -> usize {
    (row + 1) * ROW
}
