//! Reads a suite's prompts, inline and from files.

use std::path::Path;

use serde_json::{Value, json};

use super::sheet::Sheet;
use crate::files::{self, Reference};
use crate::provider::Workshop;
use crate::{Map, each, members, text_of};

const EXTENSIONS: [&str; 12] = ["txt", "md", "j2", "json", "jsonl", "yaml", "yml", "csv", "py", "js", "cjs", "mjs"];

#[derive(Debug, Clone)]
pub struct Prompt {
    pub id: Option<String>,
    pub label: String,
    /// A template, or the source of `function`.
    pub raw: String,
    pub function: Option<Reference>,
    pub config: Value,
}

impl Prompt {
    pub fn inline(raw: &str) -> Self {
        Self { id: None, label: raw.to_owned(), raw: raw.to_owned(), function: None, config: Value::Null }
    }

    /// What its function makes: a text, and settings for the provider.
    pub async fn call(&self, vars: &Map, provider: Value, workshop: &Workshop) -> Result<(String, Value), String> {
        let (function, context) = (
            self.function.as_ref().ok_or("it is no function")?,
            json!({"vars": vars, "provider": provider, "config": self.config}),
        );
        let made = workshop.scripts.call(function, "get_prompt", vec![context]).await;
        match made.map_err(|why| format!("the prompt {} failed: {why}", self.label))? {
            Value::Null => Err(format!("the prompt {} returned nothing", self.label)),
            made => Ok((text_of(made.get("prompt").unwrap_or(&made)).into_owned(), made["config"].clone())),
        }
    }

    /// For variables that may hold output, which is put in once and never rendered.
    pub async fn render(&self, vars: &Map, workshop: &Workshop) -> Result<String, String> {
        match self.function {
            Some(_) => self.call(vars, Value::Null, workshop).await.map(|(text, _)| text),
            None => workshop.templates.render_prompt(&self.raw, vars),
        }
    }

    pub fn is_named(&self, reference: &str) -> bool {
        [&self.label].into_iter().chain(&self.id).any(|name| super::names(reference, name))
    }
}

pub fn read(written: &Value, folder: &Path) -> Result<Vec<Prompt>, String> {
    let labelled: Vec<Value> = members(written).map(|(raw, label)| json!({"raw": raw, "label": label})).collect();
    let mut prompts = Vec::new();
    for item in if written.is_object() { &labelled } else { each(written) } {
        let source = [&item["raw"], &item["id"], item].into_iter().find(|source| !source.is_null()).map(text_of);
        let (source, label) = (source.unwrap_or_default(), item["label"].as_str().or(item["display"].as_str()));
        if ["portkey://", "langfuse://", "helicone://", "exec:"].iter().any(|start| source.starts_with(start)) {
            return Err(format!(
                "the prompt {source} is not supported; use a file, or a Python or JavaScript function"
            ));
        }
        let file = Reference::new(&source, folder);
        let is_bare_path = !source.contains(['\n', ' ', '{']) && EXTENSIONS.contains(&&*files::extension(&file.path));
        let mut own = Vec::new();
        if source.starts_with(files::PREFIX) || is_bare_path {
            for file in file.expand()? {
                own.extend(from_file(&file, folder, label)?);
            }
        } else {
            own.push(Prompt { label: label.unwrap_or(&source).to_owned(), ..Prompt::inline(&source) });
        }
        let id = item["id"].as_str().map(str::to_owned);
        prompts.extend(own.into_iter().map(|prompt| Prompt {
            id: id.clone(),
            config: item["config"].clone(),
            ..prompt
        }));
    }
    Ok(prompts)
}

fn from_file(file: &Reference, folder: &Path, label: Option<&str>) -> Result<Vec<Prompt>, String> {
    let text = files::text(&file.path)?.replace("\r\n", "\n");
    let name = file.path.strip_prefix(folder).unwrap_or(&file.path).display().to_string();
    let whole = |raw: &str| Prompt {
        label: label.map_or_else(|| format!("{name}: {raw}"), str::to_owned),
        ..Prompt::inline(raw)
    };
    let part = |raw: &str| Prompt {
        label: label.into_iter().chain([&*name, raw]).collect::<Vec<_>>().join(": "),
        ..Prompt::inline(raw)
    };
    let prompts = match &*files::extension(&file.path) {
        "py" if file.function.is_none() => {
            return Err(format!("name the function that makes the prompt, as in file://{name}:FUNCTION"));
        }
        _ if file.language().is_some() => {
            let own = [name.clone()].into_iter().chain(file.function.clone()).collect::<Vec<_>>().join(":");
            vec![Prompt {
                label: label.map_or(own, str::to_owned),
                function: Some(file.clone()),
                ..Prompt::inline(&text)
            }]
        }
        "txt" => {
            let lines: Vec<&str> = text.lines().collect();
            let parts = lines.split(|line| line.trim() == "---").map(|lines| lines.join("\n"));
            parts.filter(|raw| !raw.trim().is_empty()).map(|raw| part(raw.trim())).collect()
        }
        "jsonl" => text.lines().filter(|line| !line.trim().is_empty()).map(part).collect(),
        "csv" => match Sheet::read(&file.path) {
            Ok(sheet) if sheet.has_column("prompt") => (sheet.rows.iter())
                .filter_map(|(_, row)| {
                    let raw = sheet.cell(row, "prompt")?;
                    Some(Prompt { label: sheet.cell(row, "label").unwrap_or(raw).to_owned(), ..Prompt::inline(raw) })
                })
                .collect(),
            _ => text.lines().filter(|line| !line.trim().is_empty()).map(Prompt::inline).collect(),
        },
        // A template with loops is no data until it is rendered.
        "json" | "yaml" | "yml" => match files::parse(&text).ok().filter(|_| !text.contains("{%")) {
            Some(mut data) => {
                files::inline(&mut data, folder)?;
                vec![whole(&data.to_string())]
            }
            None => vec![whole(&text)],
        },
        _ => vec![whole(&text)],
    };
    if prompts.is_empty() { Err(format!("{name} holds no prompt")) } else { Ok(prompts) }
}
