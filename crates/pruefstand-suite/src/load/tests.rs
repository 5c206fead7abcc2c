//! Reads a suite's tests and scenarios, inline, from files and from generators.

use std::path::Path;

use serde_json::{Value, json};

use super::csv_tests;
use super::document::{Document, sentence};
use super::keys::{SCENARIOS, TEST, TESTS};
use crate::files::{self, Reference};
use crate::script::Scripts;
use crate::{Map, each, members, texts};

const MAX_NESTING: usize = 8;

fn into_items(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        one => vec![one],
    }
}

pub async fn read(written: Value, folder: &Path, scripts: &Scripts, nesting: usize) -> Result<Vec<Value>, String> {
    let mut tests = Vec::new();
    for mut item in into_items(written) {
        let Some(source) = item.as_str().or(item["path"].as_str()).map(str::to_owned) else {
            load_vars(&mut item, folder)?;
            tests.push(item);
            continue;
        };
        if nesting > MAX_NESTING {
            return Err(format!("{source} is included in a circle"));
        }
        if source.contains("://") && !source.starts_with(files::PREFIX) {
            return Err(format!("tests from {source} are not supported; save them as a file"));
        }
        for file in Reference::new(&source, folder).expand()? {
            let mut config = item.get("config").cloned();
            config.iter_mut().try_for_each(|config| files::inline(config, folder))?;
            let own = from_file(&file, config, scripts).await?;
            tests.extend(Box::pin(read(own, &file.path.with_file_name(""), scripts, nesting + 1)).await?);
        }
    }
    Ok(tests)
}

async fn from_file(file: &Reference, config: Option<Value>, scripts: &Scripts) -> Result<Value, String> {
    let name = files::shown(&file.path);
    let checked = |place: String, tests: Value| match TESTS.check(&tests) {
        Ok(()) => Ok(tests),
        Err(problem) => Err(format!("{place}: {}", sentence(problem))),
    };
    match &*files::extension(&file.path) {
        _ if file.language().is_some() => {
            let tests = scripts.call(file, "generate_tests", config.into_iter().collect()).await;
            checked(format!("what {name} returns"), tests.map_err(|why| format!("{name}: {why}"))?)
        }
        "csv" | "tsv" => csv_tests::read(&file.path).map(Value::Array),
        "jsonl" => {
            let text = files::text(&file.path)?;
            let test = |(number, line): (usize, &str)| {
                let place = format!("{name}, line {}", number + 1);
                checked(place.clone(), serde_json::from_str(line).map_err(|error| format!("{place}: {error}"))?)
            };
            text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()).map(test).collect()
        }
        "yaml" | "yml" | "json" => Document::checked(&file.path, &TESTS),
        _ => Err(format!(
            "{name}: tests come from .yaml, .json, .jsonl, .csv, .py and .js files; save it as one of these"
        )),
    }
}

/// `vars` may name files that hold them.
fn load_vars(test: &mut Value, folder: &Path) -> Result<(), String> {
    if test["vars"].is_string() || test["vars"].is_array() {
        let mut vars = Map::new();
        for source in texts(&test["vars"]) {
            for file in Reference::new(&source, folder).expand()? {
                vars.extend(members(&files::data(&file.path)?).map(|(name, value)| (name.clone(), value.clone())));
            }
        }
        test["vars"] = vars.into();
    }
    Ok(())
}

pub fn read_default(written: Value, folder: &Path) -> Result<Value, String> {
    let mut default = match written {
        Value::String(source) => Document::checked(&Reference::new(&source, folder).path, &TEST)?,
        written => written,
    };
    load_vars(&mut default, folder)?;
    Ok(if default.is_null() { json!({}) } else { default })
}

/// Each of a scenario's configurations with each of its tests.
pub async fn from_scenarios(written: Value, folder: &Path, scripts: &Scripts) -> Result<Vec<Value>, String> {
    let mut scenarios = Vec::new();
    for item in into_items(written) {
        match item.as_str() {
            Some(source) => {
                for file in Reference::new(source, folder).expand()? {
                    scenarios.extend(into_items(Document::checked(&file.path, &SCENARIOS)?));
                }
            }
            None => scenarios.push(item),
        }
    }
    let mut tests = Vec::new();
    for scenario in scenarios {
        let [configurations, own] = ["config", "tests"].map(|key| scenario.get(key).cloned().unwrap_or(json!({})));
        let own = read(own, folder, scripts, 0).await?;
        for configuration in read(configurations, folder, scripts, 0).await? {
            let conversation = format!("__scenario_{}__", tests.len());
            for mut test in own.iter().cloned() {
                inherit(&mut test, &configuration, true);
                inherit(&mut test, &json!({"metadata": {"conversationId": conversation}}), false);
                tests.push(test);
            }
        }
    }
    Ok(tests)
}

/// Scripts count on these keys, which promptfoo gives every test.
pub fn complete(test: &mut Value) {
    inherit(test, &json!({"vars": {}, "assert": [], "options": {}, "metadata": {}}), true);
}

/// Gives a test what it does not say itself. Lists are joined, with the general part first.
pub fn inherit(test: &mut Value, general: &Value, with_assertions: bool) {
    for (key, value) in members(general) {
        match (&**key, &mut test[key]) {
            ("assert", _) if !with_assertions => {}
            (_, own @ Value::Null) => *own = value.clone(),
            ("assert" | "fixtures", Value::Array(own)) => _ = own.splice(..0, each(value).iter().cloned()),
            ("vars" | "options" | "metadata", Value::Object(own)) => {
                let mut merged = value.as_object().cloned().unwrap_or_default();
                // As in promptfoo, an empty prefix or suffix does not replace the general one.
                merged.extend(std::mem::take(own).into_iter().filter(|(_, own)| key != "options" || own != ""));
                *own = merged;
            }
            _ => {}
        }
    }
}
