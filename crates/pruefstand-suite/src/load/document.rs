//! One YAML or JSON file of a suite, with its `$ref`s resolved and its mistakes found by line.

use std::path::{Path, PathBuf};

use pruefstand_core::yaml;
use serde_json::Value;

use super::shape::{Problem, Shape};
use crate::files;

/// Bounds references that multiply each other or lead in a circle.
const MAX_COPIED_MIB: usize = 64;
const MAX_NESTING: usize = 16;

pub struct Document {
    pub path: PathBuf,
    pub text: String,
    pub value: Value,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, String> {
        Self::parse(path, files::text(path)?)
    }

    pub fn parse(path: &Path, text: String) -> Result<Self, String> {
        let value = files::parse(&text).map_err(|why| format!("{}: {why}", files::shown(path)))?;
        let mut document = Self { path: path.to_owned(), text, value };
        if document.text.contains("$ref") {
            let mut resolver = Resolver { root: &document.value.clone(), folder: &path.with_file_name(""), copied: 0 };
            resolver.resolve(&mut document.value, 0, false).map_err(|problem| document.explain(problem))?;
        }
        Ok(document)
    }

    pub fn checked(path: &Path, shape: &Shape) -> Result<Value, String> {
        let document = Self::read(path)?;
        shape.check(&document.value).map_err(|problem| document.explain(problem))?;
        Ok(document.value)
    }

    pub fn explain(&self, mut problem: Problem) -> String {
        problem.path.reverse();
        let line = yaml::locate(&self.text, &problem.path).line;
        problem.path.reverse();
        format!("{}, line {line}: {}", files::shown(&self.path), sentence(problem))
    }
}

/// `tests[2].asert is an unknown key...`
pub fn sentence(problem: Problem) -> String {
    let step = |key: &String| if key.parse::<usize>().is_ok() { format!("[{key}]") } else { format!(".{key}") };
    let path: String = problem.path.iter().rev().map(step).collect();
    let subject = if path.is_empty() { "it".to_owned() } else { format!("`{}`", path.trim_start_matches('.')) };
    format!("{subject} {}", problem.message)
}

struct Resolver<'a> {
    root: &'a Value,
    folder: &'a Path,
    copied: usize,
}

impl Resolver<'_> {
    /// In the user's own data, a `$ref` that leads nowhere belongs to a JSON Schema and stays.
    fn resolve(&mut self, value: &mut Value, nesting: usize, is_data: bool) -> Result<(), Problem> {
        if let Some(reference) = value["$ref"].as_str().map(str::to_owned) {
            let problem = |why: &str| Problem::new(why).at("$ref");
            let (file, pointer) = reference.split_once('#').unwrap_or((&reference, ""));
            let other = (!file.is_empty()).then(|| files::data(&files::Reference::new(file, self.folder).path));
            let root = other.as_ref().map_or(Some(self.root), |other| other.as_ref().ok());
            let Some((root, target)) =
                root.and_then(|root| Some((root, root.pointer(pointer)?))).filter(|_| reference != "#")
            else {
                return if is_data { Ok(()) } else { Err(problem(&format!("leads nowhere: {reference}"))) };
            };
            self.copied += target.to_string().len();
            if nesting >= MAX_NESTING || self.copied > MAX_COPIED_MIB << 20 {
                return Err(problem(&format!("leads in a circle, or to more than {MAX_COPIED_MIB} MiB")));
            }
            let (mut target, mut inner) = (target.clone(), Resolver { root, folder: self.folder, copied: self.copied });
            inner.resolve(&mut target, nesting + 1, is_data).map_err(|inner| problem(&inner.message))?;
            self.copied = inner.copied;
            for (key, own) in crate::members(value).filter(|(key, _)| *key != "$ref") {
                target.as_object_mut().map(|target| target.insert(key.clone(), own.clone()));
            }
            *value = target;
            return Ok(());
        }
        match value {
            Value::Array(items) => items.iter_mut().enumerate().try_for_each(|(index, item)| {
                self.resolve(item, nesting, is_data).map_err(|problem| problem.at(index))
            }),
            Value::Object(members) => members.iter_mut().try_for_each(|(key, member)| {
                let is_data = is_data || matches!(&**key, "value" | "config" | "vars" | "metadata");
                self.resolve(member, nesting, is_data).map_err(|problem| problem.at(key))
            }),
            _ => Ok(()),
        }
    }
}
