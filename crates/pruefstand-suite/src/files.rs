//! The files that a suite refers to.

use std::path::{Path, PathBuf};

use pruefstand_core::yaml;
pub use pruefstand_probe::saved::text;
use serde_json::Value;

pub const PREFIX: &str = "file://";

/// A file, and perhaps a function in it.
#[derive(Debug, Clone)]
pub struct Reference {
    pub path: PathBuf,
    pub function: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Language {
    JavaScript,
    Python,
}

impl Reference {
    pub fn new(written: &str, folder: &Path) -> Self {
        let written = written.strip_prefix(PREFIX).unwrap_or(written).trim();
        let split = written.rsplit_once(':').filter(|(path, _)| language_of(Path::new(path)).is_some());
        let (path, function) = split.map_or((written, None), |(path, function)| (path, Some(function.to_owned())));
        Self { path: folder.join(path.trim_start_matches("./")), function }
    }

    /// `None` for a text that does not begin with `file://`.
    pub fn of(written: &str, folder: &Path) -> Option<Self> {
        written.starts_with(PREFIX).then(|| Self::new(written, folder))
    }

    pub fn language(&self) -> Option<Language> {
        language_of(&self.path)
    }

    /// The files that its wildcards match, of which there must be one.
    pub fn expand(&self) -> Result<Vec<Self>, String> {
        if self.path.is_file() {
            return Ok(vec![self.clone()]);
        }
        let paths =
            glob::glob(&self.path.to_string_lossy()).into_iter().flatten().flatten().filter(|path| path.is_file());
        let mut found: Vec<_> = paths.map(|path| Self { path, function: self.function.clone() }).collect();
        // Promptfoo takes them in this order, and the rows are numbered by it.
        found.reverse();
        if found.is_empty() { Err(format!("there is no file {}", shown(&self.path))) } else { Ok(found) }
    }
}

fn language_of(path: &Path) -> Option<Language> {
    match &*extension(path) {
        "js" | "cjs" | "mjs" | "ts" | "cts" | "mts" => Some(Language::JavaScript),
        "py" => Some(Language::Python),
        _ => None,
    }
}

pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

pub fn is_data(path: &Path) -> bool {
    matches!(&*extension(path), "json" | "yaml" | "yml")
}

/// From the current folder, if it lies below it.
pub fn shown(path: &Path) -> String {
    path.strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(path).display().to_string()
}

/// JSON, or else YAML, which also reads the JSON that people write by hand.
pub fn parse(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).or_else(|_| yaml::parse_untyped(text))
}

pub fn data(path: &Path) -> Result<Value, String> {
    parse(&text(path)?).map_err(|why| format!("{}: {why}", shown(path)))
}

/// Data for JSON and YAML, and otherwise the trimmed text.
pub fn content(path: &Path) -> Result<Value, String> {
    if is_data(path) { data(path) } else { Ok(text(path)?.trim().replace("\r\n", "\n").into()) }
}

/// Puts in the content of every file that a value refers to, scripts apart.
pub fn inline(value: &mut Value, folder: &Path) -> Result<(), String> {
    match value {
        Value::String(text) => {
            if let Some(file) = Reference::of(text, folder).filter(|file| file.language().is_none()) {
                *value = content(&file.path)?;
            }
            Ok(())
        }
        Value::Array(items) => items.iter_mut().try_for_each(|item| inline(item, folder)),
        Value::Object(members) => members.values_mut().try_for_each(|member| inline(member, folder)),
        _ => Ok(()),
    }
}
