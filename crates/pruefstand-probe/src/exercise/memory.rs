//! Identifiers from earlier results, for later calls to use.

use std::collections::HashMap;
use std::sync::LazyLock;

use pruefstand_core::json::{self, Raw};
use pruefstand_core::text::{pattern, words};
use regex::Regex;
use serde_json::Value;

use super::plan::{Purpose, Tool, singular};
use super::texts::leads_somewhere;

const IDENTIFIER_WORDS: &[&str] = &[
    "id",
    "uid",
    "uuid",
    "key",
    "handle",
    "ref",
    "reference",
    "slug",
    "number",
    "sha",
    "token",
    "name",
    "code",
    "sid",
    "identifier",
];
const MAX_PER_RESULT: usize = 30;
const MAX_ENTRIES: usize = 3000;
const MAX_SEARCHED: usize = 256 << 10;

#[derive(Default)]
pub struct Memory {
    entries: Vec<Entry>,
    successes: HashMap<String, usize>,
    /// By tool, the kind of file that it has asked for.
    extensions: HashMap<String, String>,
}

struct Entry {
    /// The last word of its key, such as `id`.
    kind: String,
    /// The other words of its keys and of the tool that gave it, such as `note`.
    about: Vec<String>,
    value: String,
}

fn split(name: &str) -> (Vec<String>, String) {
    let mut words: Vec<String> = words(name).iter().map(|word| singular(word)).collect();
    let last = words.pop().unwrap_or_default();
    (words, last)
}

pub fn is_identifier(name: &str) -> bool {
    IDENTIFIER_WORDS.contains(&&*split(name).1)
}

impl Memory {
    pub fn size(&self) -> usize {
        self.entries.len()
    }

    pub fn successes(&self, tool: &Tool) -> usize {
        self.successes.get(&tool.name).copied().unwrap_or(0)
    }

    pub fn extension(&self, tool: &Tool) -> Option<&str> {
        self.extensions.get(&tool.name).map(String::as_str)
    }

    /// Notes the `.xlsx` in "must be an .xlsx file". Says whether that is news.
    pub fn learn_from_error(&mut self, tool: &Tool, arguments: &Value, error: &str) -> bool {
        static EXTENSION: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?-u)[ ('"*](\.[a-z][a-z0-9]{1,5})\b"#));
        let arguments = arguments.to_string();
        let named = EXTENSION.captures_iter(error).map(|found| found[1].to_owned());
        let named = named.filter(|own| own != ".env" && !arguments.contains(own));
        let wanted = named.min_by_key(|own| ![".xlsx", ".docx", ".pptx", ".pdf", ".csv", ".png"].contains(&&**own));
        let is_first = arguments.contains('.') && self.extension(tool).is_none();
        wanted.filter(|_| is_first).map(|own| self.extensions.insert(tool.name.clone(), own)).is_some()
    }

    pub fn learn(&mut self, tool: &Tool, arguments: &Value, result: &Raw) {
        static IN_PROSE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r#"(?-u)\b(?<key>[A-Za-z_]*(?i:id|key|ref|handle|token|number))\b(?:[:=] ?| is | )["'`#]?(?<named>[\w-]*\d[\w-]*)"#,
                r"|\b(?<bare>[0-9a-f]{8}-[0-9a-f-]{27}|[A-Za-z]{1,10}[-_][A-Za-z0-9]*\d[A-Za-z0-9]*|[0-9a-f]{8,40})\b|#(?<number>\d+)",
            ))
        });
        *self.successes.entry(tool.name.clone()).or_default() += 1;
        if result.text().len() > MAX_SEARCHED || tool.purpose == Purpose::Remove {
            return;
        }
        let mut found = Vec::new();
        let result = result.value();
        collect(&result["structuredContent"], &mut found);
        for text in result["content"].as_array().into_iter().flatten().filter_map(|block| block["text"].as_str()) {
            match serde_json::from_str::<Value>(text).ok().filter(|value| value.is_object() || value.is_array()) {
                Some(value) => collect(&value, &mut found),
                None => found.extend(IN_PROSE.captures_iter(text).take(MAX_PER_RESULT).filter_map(|hit| {
                    let value = hit.name("named").or(hit.name("bare")).or(hit.name("number"))?;
                    Some((vec![hit.name("key").map_or("id", |key| key.as_str()).to_owned()], value.as_str().to_owned()))
                })),
            }
        }
        if tool.purpose == Purpose::Create {
            collect(arguments, &mut found);
        }
        found.retain(|(_, value)| !value.is_empty() && value.len() <= 200 && !leads_somewhere(value));
        found.truncate(MAX_PER_RESULT);
        // The newest entry wins a tie, and a result's first identifier is most likely its own.
        for (keys, value) in found.into_iter().rev().take(MAX_ENTRIES.saturating_sub(self.entries.len())) {
            let (mut about, kind) = split(keys.last().map_or("", String::as_str));
            if about.is_empty() {
                let parent = keys.iter().rev().nth(1).map(|parent| split(parent).1);
                let is_wrapper =
                    |word: &String| ["item", "result", "data", "value", "record", "entry"].contains(&&**word);
                about = parent
                    .filter(|word| !is_wrapper(word))
                    .map_or_else(|| tool.nouns().cloned().collect(), |word| vec![word]);
            }
            self.entries.retain(|known| (&known.kind, &known.about, &known.value) != (&kind, &about, &value));
            self.entries.push(Entry { kind, about, value });
        }
    }

    /// The identifier that best fits a parameter, whose own object is called `parent`.
    pub fn recall(&self, tool: &Tool, name: &str, parent: &str) -> Option<&str> {
        let (mut about, kind) = split(name);
        let is_named = IDENTIFIER_WORDS.contains(&&*kind);
        if !is_named {
            about = vec![kind.clone()]; // `ticket`, for a ticket's id.
        } else if about.is_empty() {
            // A tool that makes something wants a new name for it.
            if tool.purpose == Purpose::Create {
                return None;
            }
            about = if parent.is_empty() { tool.nouns().cloned().collect() } else { vec![split(parent).1] };
        } else if tool.purpose == Purpose::Create && kind == "name" && tool.nouns().last() == about.last() {
            return None;
        }
        let is_id = |kind: &str| !["name", "token", "code", "key"].contains(&kind);
        let score = |entry: &Entry| {
            let related = about.iter().filter(|word| entry.about.contains(word)).count();
            match (entry.kind == kind, related) {
                (true, 0) => usize::from(kind != "name") * 2,
                (true, _) => 4 + related,
                (false, 0) => usize::from(is_named && is_id(&kind) && is_id(&entry.kind)),
                (false, _) if is_named => usize::from(kind != "name" && entry.kind != "name") * 3,
                (false, _) => usize::from(
                    tool.purpose != Purpose::Create && entry.about.last() == Some(&kind) && !PLAIN.contains(&&*kind),
                ),
            }
        };
        self.entries
            .iter()
            .map(|entry| (score(entry), entry))
            .filter(|(score, _)| *score > 0)
            .max_by_key(|(score, _)| *score)
            .map(|(_, entry)| &*entry.value)
    }
}

/// Parameters that hold the thing itself, and not its identifier.
const PLAIN: &[&str] = &[
    "file",
    "path",
    "directory",
    "folder",
    "url",
    "email",
    "message",
    "text",
    "query",
    "content",
    "command",
    "time",
    "page",
    "branch",
    "comment",
    "body",
];

fn collect(value: &Value, found: &mut Vec<(Vec<String>, String)>) {
    json::walk(value, &mut |keys, value| {
        // A bare list of strings is a list of identifiers.
        let key = match keys.last() {
            None => vec!["id".to_owned()],
            Some(key) if is_identifier(key) => keys.iter().map(|key| (*key).to_owned()).collect(),
            Some(key) if key.ends_with('s') && value.is_string() => vec![(*key).to_owned(), "name".to_owned()],
            Some(_) => return,
        };
        match value {
            Value::String(text) => found.push((key, text.clone())),
            Value::Number(number) => found.push((key, number.to_string())),
            _ => {}
        }
    });
}
