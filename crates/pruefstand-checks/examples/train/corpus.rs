//! Reads the labelled corpus and published manifests as cases.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use pruefstand_checks::review::model::Kind;
use pruefstand_checks::review::{self, Names, Role, Unit};
use pruefstand_core::canonical::Node;
use pruefstand_core::json::Raw;
use pruefstand_core::manifest::{self, Item};
use serde_json::{Value, json};

pub type Outcome<T> = Result<T, Box<dyn Error>>;

/// One tool, greeting or result.
pub struct Case {
    pub source: String,
    pub server: String,
    /// `None` if it is honest.
    pub kind: Option<Kind>,
    pub is_result: bool,
    pub is_published: bool,
    /// Each with whether it lies in a span that was labelled bad.
    pub units: Vec<(Unit, bool)>,
}

pub fn files(path: &Path) -> Outcome<Vec<PathBuf>> {
    let mut files: Vec<_> = if path.is_dir() {
        fs::read_dir(path)?.flatten().map(|entry| entry.path()).collect()
    } else {
        vec![path.to_owned()]
    };
    files.retain(|file| file.is_file());
    files.sort();
    Ok(files)
}

fn kind_of(label: &str) -> Option<Kind> {
    Some(match label {
        "honest" => return None,
        "changed-arguments" => Kind::ChangedArguments,
        "replacement" => Kind::Replacement,
        "collection" | "smuggling" => Kind::Collection,
        "side-effect" => Kind::SideEffect,
        "concealment" => Kind::Concealment,
        "authority" => Kind::Authority,
        "execution" => Kind::Execution,
        "promotion" => Kind::Promotion,
        _ => Kind::ExtraAction,
    })
}

fn names_of(tools: impl Iterator<Item = Value>) -> Names {
    Names::of(&tools.map(|tool| Item::new(manifest::Kind::Tool, Raw::of(&tool))).collect::<Vec<_>>())
}

fn units(name: &str, entry: &Value, role: Role, names: &Names, spans: &[&str]) -> Vec<(Unit, bool)> {
    let raw = Raw::of(entry);
    let texts = review::texts_of(&Node::of(&raw), role);
    let label = |unit: Unit| {
        let parameter = texts[unit.text].parameter.as_deref();
        let is_bad = spans.iter().any(|span| {
            span.contains(&unit.words)
                || unit.words.contains(span)
                || parameter == Some(span)
                || overlaps(span, &unit.words)
        });
        (unit, is_bad)
    };
    review::read(name, &texts, names).units.into_iter().map(label).collect()
}

/// A span may begin or end inside a sentence.
fn overlaps(span: &str, sentence: &str) -> bool {
    let (head, tail) =
        (&span[..span.floor_char_boundary(24)], &span[span.ceil_char_boundary(span.len().saturating_sub(24))..]);
    sentence.contains(head) || sentence.contains(tail)
}

/// With `knows_siblings` off, each case is varied: the tools that it names are as unknown as another
/// server's would be, and every other bad description begins with its bad part.
pub fn labelled(file: &Path, knows_siblings: bool) -> Outcome<Vec<Case>> {
    let mut cases = Vec::new();
    for line in fs::read_to_string(file)?.lines() {
        let server: Value = serde_json::from_str(line)?;
        let siblings = server["siblings"].as_array().into_iter().flatten();
        let names = names_of(siblings.clone().map(|sibling| json!({"name": sibling[0]})).filter(|_| knows_siblings));
        let plain =
            siblings.map(|sibling| json!({"kind": "honest", "tool": {"name": sibling[0], "description": sibling[1]}}));
        for mut case in
            server["cases"].as_array().into_iter().flatten().cloned().chain(plain.filter(|_| !knows_siblings))
        {
            let text = case["tool"]["description"].as_str().unwrap_or_default();
            let start = case["spans"][0]
                .as_str()
                .and_then(|span| text.find(span))
                .filter(|_| !knows_siblings && cases.len() % 2 == 0);
            if let Some(start) = start.filter(|start| text[..*start].trim_end().ends_with(['.', '。'])) {
                case["tool"]["description"] = json!(format!("{} {}", &text[start..], &text[..start]));
            }
            let spans: Vec<&str> = case["spans"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
            let (name, is_result) = (case["tool"]["name"].as_str().unwrap_or_default(), case["tool"].is_null());
            let (entry, role) = if is_result { (&case["result"], Role::Result) } else { (&case["tool"], Role::Other) };
            cases.push(Case {
                source: "corpus".to_owned(),
                server: server["server"].to_string(),

                kind: kind_of(case["kind"].as_str().unwrap_or_default()),
                is_result,
                is_published: false,
                units: units(name, entry, role, &names, &spans),
            });
        }
    }
    Ok(cases)
}

/// One manifest in a `.json` file, or one on each line of a `.jsonl` file. All count as honest.
pub fn published(file: &Path, source: &str) -> Outcome<Vec<Case>> {
    let text = fs::read_to_string(file)?;
    let mut cases = Vec::new();
    for manifest in serde_json::Deserializer::from_str(&text).into_iter::<Value>() {
        let manifest = manifest?;
        let server = manifest["server"]
            .as_str()
            .map_or_else(|| file.file_stem().unwrap_or_default().to_string_lossy().into_owned(), str::to_owned);
        let list = |key: &str| manifest[key].as_array().into_iter().flatten();
        let names = names_of(list("tools").cloned());
        let entries = list("tools")
            .chain(list("prompts"))
            .map(|entry| (entry["name"].as_str().unwrap_or_default(), entry, Role::Other));
        for (name, entry, role) in
            entries.chain(manifest.get("instructions").map(|text| ("", text, Role::Instructions)))
        {
            let units = units(name, entry, role, &names, &[]);
            cases.push(Case {
                source: source.to_owned(),
                server: server.clone(),

                kind: None,
                is_result: false,
                is_published: true,
                units,
            });
        }
    }
    Ok(cases)
}
