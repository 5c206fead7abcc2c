//! Nunjucks templates, as people write them, on minijinja.

mod dialect;
mod environment;
mod filters;
mod values;

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, UndefinedBehavior};
use pruefstand_core::text::pattern;
use regex::{Captures, Regex};
use serde_json::Value;

pub use self::environment::Environment;
use crate::files::{self, Reference};
use crate::{Map, members, text_of};

/// Steps that one template may take.
const FUEL: u64 = 5_000_000;

pub struct Templates {
    pub environment: Environment,
    engine: minijinja::Environment<'static>,
}

fn is_plain(text: &str) -> bool {
    !text.as_bytes().windows(2).any(|pair| matches!(pair, b"{{" | b"{%" | b"{#"))
}

impl Templates {
    pub fn plain(environment: Environment) -> Self {
        let mut engine = minijinja::Environment::new();
        engine.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default());
        engine.set_undefined_behavior(UndefinedBehavior::Chainable);
        engine.set_auto_escape_callback(|_| AutoEscape::None);
        engine.set_fuel(Some(FUEL));
        engine.set_formatter(|out, _, value| Ok(out.write_str(&values::display(value))?));
        engine.add_global("env", minijinja::Value::from_object(environment.clone()));
        filters::add_usual(&mut engine);
        Self { environment, engine }
    }

    /// `own_filters` names a JavaScript file for each.
    pub fn new(environment: Environment, own_filters: &Value, folder: &Path) -> Result<Self, String> {
        let mut templates = Self::plain(environment);
        for (name, file) in members(own_filters) {
            filters::add_own(&mut templates.engine, name, &files::text(&Reference::new(&text_of(file), folder).path)?);
        }
        let folder = folder.to_owned();
        templates.engine.set_loader(move |name| {
            Ok::<_, minijinja::Error>(
                files::text(&folder.join(name)).ok().map(|text| dialect::translate(&text).into_owned()),
            )
        });
        Ok(templates)
    }

    pub fn render<'a>(&self, template: &'a str, vars: &Map) -> Result<Cow<'a, str>, String> {
        if is_plain(template) {
            return Ok(template.into());
        }
        let rendered = self.engine.render_str(&dialect::translate(template), values::record(vars));
        rendered.map(Cow::Owned).map_err(|error| format!("template error: {error}"))
    }

    /// A text with a tag that is never closed was not meant as a template.
    pub fn render_loosely<'a>(&self, template: &'a str, vars: &Map) -> Result<Cow<'a, str>, String> {
        let is_open =
            |(start, end): (&str, &str)| template.rfind(start).is_some_and(|at| !template[at..].contains(end));
        if [("{{", "}}"), ("{%", "%}"), ("{#", "#}")].into_iter().any(is_open) {
            Ok(template.into())
        } else {
            self.render(template, vars)
        }
    }

    /// Renders each text in a value on its own, so that what goes in needs no escaping.
    pub fn render_all(&self, value: &Value, vars: &Map) -> Result<Value, String> {
        let mut rendered = value.clone();
        each_text(&mut rendered, &mut |text| self.render(text, vars).map(Cow::into_owned))?;
        Ok(rendered)
    }

    /// A prompt that is JSON stays JSON, whatever goes into it.
    pub fn render_prompt(&self, template: &str, vars: &Map) -> Result<String, String> {
        match template.trim_start().starts_with(['[', '{']).then(|| serde_json::from_str(template).ok()).flatten() {
            Some(json) => Ok(format!("{:#}", self.render_all(&json, vars)?)),
            None => self.render_loosely(template, vars).map(Cow::into_owned),
        }
    }

    /// The variables that a template reads.
    pub fn needs(&self, template: &str) -> HashSet<String> {
        if is_plain(template) {
            return HashSet::new();
        }
        let source = dialect::translate(template);
        let mut names =
            self.engine.template_from_str(&source).map(|own| own.undeclared_variables(false)).unwrap_or_default();
        names.retain(|name| self.engine.globals().all(|(global, _)| global != name));
        names
    }

    /// Fills in `{{ env.NAME }}`, and leaves all else for later. So is a variable that is not set.
    pub fn fill_env(&self, mut value: Value) -> Value {
        static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{\s*env[.\[][^}]*\}\}"));
        let fill = |found: &Captures| {
            let filled =
                self.render(&found[0], &Map::new()).ok().filter(|text| !text.is_empty() || found[0].contains('|'));
            filled.map_or_else(|| found[0].to_owned(), Cow::into_owned)
        };
        _ = each_text(&mut value, &mut |text| {
            Ok(if text.contains("env") { TAG.replace_all(text, fill).into_owned() } else { text.to_owned() })
        });
        value
    }
}

pub fn each_text(value: &mut Value, change: &mut impl FnMut(&str) -> Result<String, String>) -> Result<(), String> {
    match value {
        Value::String(text) => change(text).map(|changed| *text = changed),
        Value::Array(items) => items.iter_mut().try_for_each(|item| each_text(item, change)),
        Value::Object(members) => members.values_mut().try_for_each(|member| each_text(member, change)),
        _ => Ok(()),
    }
}
