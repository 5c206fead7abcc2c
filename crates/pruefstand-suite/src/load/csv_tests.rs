//! Tests as rows of a table: plain columns are variables, and those that begin with `__` are the rest.

use std::path::Path;

use pruefstand_core::text::suggestion;
use serde_json::{Value, json};

use super::document::sentence;
use super::keys::TEST;
use super::sheet::Sheet;
use crate::assert::{is_known_type, split_list};
use crate::files::{self, Language, Reference};

const SPECIAL: [&str; 9] = [
    "__expected",
    "__description",
    "__prefix",
    "__suffix",
    "__metric",
    "__threshold",
    "__providerOutput",
    "__metadata:",
    "__config:",
];
/// In a cell, these get a threshold of 0.75 unless they name one.
const WITH_THRESHOLD: [&str; 8] =
    ["cost", "latency", "levenshtein", "perplexity", "perplexity-score", "rouge-l", "rouge-n", "rouge-s"];

fn is_special(name: &str) -> bool {
    SPECIAL.iter().any(|own| name == *own || name.starts_with(own) && (own.ends_with(':') || *own == "__expected"))
}

pub fn read(path: &Path) -> Result<Vec<Value>, String> {
    let sheet = Sheet::read(path)?;
    // As a variable, a misspelt `__expected` would leave every row without its assertion.
    let is_misspelt = |name: &&String| {
        (name.starts_with("__") || name.starts_with("_expected"))
            && !is_special(name)
            && suggestion(name, SPECIAL).ends_with('?')
    };
    if let Some(name) = sheet.header.iter().find(is_misspelt) {
        return Err(format!(
            "{}, line 1: the column {name} is unknown{}",
            files::shown(path),
            suggestion(name, SPECIAL)
        ));
    }
    let test = |(number, (line, row)): (usize, &(u64, csv::StringRecord))| {
        let cells = sheet.header.iter().map(String::as_str).zip(row).filter(|(name, _)| !name.is_empty());
        from_row(number + 1, cells).map_err(|why| format!("{}, line {line}: {why}", files::shown(path)))
    };
    sheet.rows.iter().enumerate().map(test).collect()
}

fn from_row<'a>(number: usize, cells: impl Iterator<Item = (&'a str, &'a str)>) -> Result<Value, String> {
    let mut test = json!({"description": format!("Row #{number}"), "vars": {}, "options": {}});
    let (mut assertions, mut thresholds, mut metric) = (Vec::new(), Vec::new(), None);
    let decimal = |name: &str, cell: &str| {
        let number = cell.trim().replace(',', ".").parse::<f64>().ok().filter(|number| number.is_finite());
        number.ok_or_else(|| format!("{name} must be a number, not `{cell}`"))
    };
    for (name, cell) in cells {
        match name.split_once(':').unwrap_or((name, "")) {
            _ if !is_special(name) => test["vars"][name] = cell.into(),
            _ if cell.trim().is_empty() => {}
            ("__prefix" | "__suffix", _) => test["options"][&name[2..]] = cell.into(),
            ("__description" | "__providerOutput", _) => test[&name[2..]] = cell.into(),
            ("__threshold", _) => test["threshold"] = decimal(name, cell)?.into(),
            ("__metric", _) => metric = Some(cell),
            ("__metadata", key) => match key.strip_suffix("[]") {
                Some(key) => {
                    let items = cell.replace("\\,", "\0");
                    test["metadata"][key] = items.split(',').map(|item| item.trim().replace('\0', ",")).collect();
                }
                None => test["metadata"][key] = cell.into(),
            },
            ("__config", rest) => {
                let column = rest
                    .strip_suffix(":threshold")
                    .ok_or_else(|| format!("{name} must read __config:__expectedN:threshold"))?;
                thresholds.push((column, decimal(name, cell)?));
            }
            _ => assertions.push((name, assertion(cell.trim()))),
        }
    }
    for (column, threshold) in thresholds {
        let is_first = |name: &str| matches!(name, "__expected" | "__expected1");
        let meant = assertions.iter_mut().filter(|(own, _)| *own == column || is_first(own) && is_first(column));
        meant.for_each(|(_, assertion)| assertion["threshold"] = threshold.into());
    }
    metric.into_iter().for_each(|metric| assertions.iter_mut().for_each(|(_, own)| own["metric"] = metric.into()));
    test["assert"] = assertions.into_iter().map(|(_, assertion)| assertion).collect();
    TEST.check(&test).map_err(sentence).map(|()| test)
}

/// `[not-]type[(threshold)][:value]`, or else a text that the output must equal.
fn assertion(cell: &str) -> Value {
    match Reference::of(cell, Path::new("")).and_then(|file| file.language()) {
        Some(Language::JavaScript) => return json!({"type": "javascript", "value": cell}),
        Some(Language::Python) => return json!({"type": "python", "value": cell}),
        None => {}
    }
    // Some types have a colon in their names, so the longest that fits wins.
    let ends = cell.match_indices(':').map(|(at, _)| at).take(2).chain([cell.len()]).collect::<Vec<_>>();
    let typed = ends.into_iter().rev().find_map(|end| {
        let (kind, threshold) = match cell[..end].strip_suffix(')').and_then(|head| head.split_once('(')) {
            Some((kind, threshold)) => (kind, Some(threshold.parse::<f64>().ok()?)),
            None => (&cell[..end], None),
        };
        let value = cell.get(end + 1..).map(str::trim);
        let kind = match kind {
            "fn" | "eval" if value.is_some() => "javascript",
            "grade" if value.is_some() => "llm-rubric",
            kind => kind,
        };
        is_known_type(kind).then_some((kind, threshold, value))
    });
    let Some((kind, threshold, value)) = typed else { return json!({"type": "equals", "value": cell}) };
    let mut assertion = json!({"type": kind});
    if let Some(value) = value {
        let is_list =
            ["-all", "-any", "allowed-tools", "tool-order", "no-egress"].iter().any(|end| kind.ends_with(end));
        assertion["value"] = if is_list { split_list(value).into() } else { value.into() };
    }
    if let Some(threshold) = threshold.or(WITH_THRESHOLD.contains(&kind.trim_start_matches("not-")).then_some(0.75)) {
        assertion["threshold"] = threshold.into();
    }
    assertion
}
