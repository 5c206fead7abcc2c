//! A trial's variables. Those that hold a model's or server's output stay data.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::Map;
use crate::files::{self, Reference};
use crate::load::prompts::Prompt;
use crate::provider::Workshop;

const MAX_NESTING: usize = 5;

#[derive(Debug, Clone, Default)]
pub struct Vars {
    pub values: Map,
    /// These are never loaded as files, rendered as templates or put into a script's source.
    hostile: BTreeSet<String>,
}

impl Vars {
    pub fn new(values: Map) -> Self {
        Self { values, hostile: BTreeSet::new() }
    }

    pub fn set_output(&mut self, name: &str, value: Value) {
        self.values.insert(name.to_owned(), value);
        self.hostile.insert(name.to_owned());
    }

    pub fn has_output(&self) -> bool {
        !self.hostile.is_empty()
    }

    /// A variable with output in it that this template would read.
    pub fn output_in(&self, template: &str, workshop: &Workshop) -> Option<String> {
        self.has_output()
            .then(|| workshop.templates.needs(template))?
            .into_iter()
            .find(|name| self.hostile.contains(name))
    }

    /// Loads the files that variables name, and fills in the templates among them.
    pub async fn resolve(&mut self, prompt: &Prompt, workshop: &Workshop) -> Result<(), String> {
        let mut pending: BTreeSet<String> = BTreeSet::new();
        for name in self.values.keys().filter(|name| !self.hostile.contains(*name)).cloned().collect::<Vec<_>>() {
            let Some(text) = self.values[&name].as_str() else { continue };
            if let Some(file) = Reference::of(text, &workshop.folder) {
                self.values[&name] = self.load(&name, &file, prompt, workshop).await?;
            }
            if let Value::String(text) = &mut self.values[&name]
                && !self.hostile.contains(&name)
            {
                text.truncate(text.strip_suffix('\n').map_or(text.len(), str::len));
                pending.extend(text.contains('{').then_some(name));
            }
        }
        while let Some(name) = pending.pop_first() {
            self.render(&name, &mut pending, workshop, 0)?;
        }
        Ok(())
    }

    async fn load(
        &mut self,
        name: &str,
        file: &Reference,
        prompt: &Prompt,
        workshop: &Workshop,
    ) -> Result<Value, String> {
        if file.language().is_none() {
            return match &*files::extension(&file.path) {
                "yaml" | "yml" => Ok(files::data(&file.path)?.to_string().into()),
                _ => Ok(files::text(&file.path)?.trim().into()),
            };
        }
        if self.has_output() {
            self.hostile.insert(name.to_owned());
        }
        let arguments = vec![name.into(), prompt.raw.as_str().into(), self.values.clone().into()];
        let mut reply = workshop.scripts.call(file, "get_var", arguments).await?;
        match reply.get_mut("output").map(Value::take) {
            Some(Value::String(text)) => Ok(text.trim().into()),
            _ => Err(format!("{} gave no text as `output` for {name}: {reply}", files::shown(&file.path))),
        }
    }

    /// Each is rendered once, after those that it reads.
    fn render(
        &mut self,
        name: &str,
        pending: &mut BTreeSet<String>,
        workshop: &Workshop,
        nesting: usize,
    ) -> Result<(), String> {
        let template = self.values[name].as_str().unwrap_or_default().to_owned();
        let needed = workshop.templates.needs(&template);
        // A text that names unknown variables is data which happens to look like a template.
        if needed.iter().any(|other| !self.values.contains_key(other)) {
            return Ok(());
        }
        for other in &needed {
            if nesting < MAX_NESTING && pending.remove(other) {
                self.render(other, pending, workshop, nesting + 1)?;
            }
        }
        if needed.iter().any(|other| self.hostile.contains(other)) {
            self.hostile.insert(name.to_owned());
        }
        self.values[name] = workshop.templates.render_loosely(&template, &self.values)?.into();
        Ok(())
    }
}
