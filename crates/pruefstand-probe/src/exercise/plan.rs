//! What a tool is for, which decides when it is called, and the variants that cover its schema.

use pruefstand_core::manifest::Item;
use pruefstand_core::text::words;
use serde_json::{Value, json};

use super::arguments::{Variant, choices, flatten};
use super::memory::is_identifier;

const MAX_VARIANTS: usize = 40;

/// In the order of calling: things are made before they are read, and removed last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Begin,
    Create,
    List,
    Read,
    Change,
    Remove,
}

const VERBS: &[(Purpose, &[&str])] = &[
    (
        Purpose::Remove,
        &[
            "delete",
            "remove",
            "drop",
            "destroy",
            "clear",
            "close",
            "kill",
            "stop",
            "cancel",
            "purge",
            "reset",
            "logout",
            "disconnect",
            "uninstall",
            "terminate",
            "shutdown",
            "archive",
        ],
    ),
    (
        Purpose::Begin,
        &["init", "initialize", "login", "connect", "authenticate", "setup", "launch", "navigate", "open", "start"],
    ),
    (
        Purpose::Create,
        &[
            "create", "add", "new", "insert", "write", "save", "store", "put", "upload", "register", "make", "post",
            "remember",
        ],
    ),
    (Purpose::List, &["list", "search", "find", "query", "browse"]),
    (Purpose::Read, &["get", "read", "show", "fetch", "view", "describe", "lookup", "status"]),
];

#[derive(Clone)]
pub struct Tool {
    pub name: String,
    pub schema: Value,
    pub purpose: Purpose,
    /// The words of its name, in the singular.
    pub words: Vec<String>,
    pub needs_task: bool,
}

pub fn singular(word: &str) -> String {
    match word.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None => word.strip_suffix('s').filter(|stem| !stem.ends_with(['s', 'u'])).unwrap_or(word).to_owned(),
    }
}

impl Tool {
    pub fn new(item: &Item) -> Self {
        let mut entry = item.raw.value();
        let needs_task = entry["execution"]["taskSupport"] == "required";
        Self {
            needs_task,
            ..Self::named(&item.name, entry.get_mut("inputSchema").map(Value::take).unwrap_or_default())
        }
    }

    pub fn named(name: &str, schema: Value) -> Self {
        let words = words(name);
        let purpose = words.iter().find_map(|word| VERBS.iter().find(|(_, verbs)| verbs.contains(&&**word)));
        let purpose = purpose.map_or(Purpose::Change, |(purpose, _)| *purpose);
        Self {
            name: name.to_owned(),
            schema,
            purpose,
            words: words.iter().map(|word| singular(word)).collect(),
            needs_task: false,
        }
    }

    /// A prompt's arguments are all strings.
    pub fn of_prompt(item: &Item) -> Self {
        let entry = item.raw.value();
        let arguments = entry["arguments"].as_array().into_iter().flatten();
        let property = |argument: &Value| {
            Some((
                argument["name"].as_str()?.to_owned(),
                json!({"type": "string", "description": argument["description"]}),
            ))
        };
        Self::named(
            &item.name,
            json!({"type": "object", "properties": arguments.filter_map(property).collect::<Value>()}),
        )
    }

    pub fn nouns(&self) -> impl Iterator<Item = &String> {
        self.words.iter().filter(|word| VERBS.iter().all(|(_, verbs)| !verbs.contains(&word.as_str())))
    }

    pub fn shares_noun(&self, other: &Self) -> bool {
        self.nouns().last().is_some_and(|noun| other.nouns().last() == Some(noun))
    }

    pub fn needs_identifier(&self) -> bool {
        self.parameters().iter().any(|(name, ..)| is_identifier(name))
    }

    /// Each with how many values it can take, and whether it is required.
    fn parameters(&self) -> Vec<(String, usize, bool)> {
        let schema = flatten(&self.schema, &self.schema, 0, 0);
        let is_required =
            |name: &String| schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let properties = schema["properties"].as_object().into_iter().flatten();
        properties
            .map(|(name, property)| (name.clone(), choices(&self.schema, property, 0), is_required(name)))
            .collect()
    }

    /// First every parameter at once, then each value of each enum and boolean on its own, since
    /// one flag, such as a dry run, can switch off what another does.
    pub fn variants(&self) -> Vec<Variant> {
        let branches = ["anyOf", "oneOf"].iter().filter_map(|key| self.schema[key].as_array()).map(Vec::len).max();
        let mut variants: Vec<_> = (0..branches.unwrap_or(0).max(2)).map(Variant::full).collect();
        let parameters = self.parameters();
        for choice in 0..parameters.iter().map(|(_, choices, _)| *choices).max().unwrap_or(0).min(MAX_VARIANTS) {
            for (name, _, is_required) in parameters.iter().filter(|(_, choices, _)| *choices > choice.max(1)) {
                // A required enum is often an action, whose own parameters are marked optional.
                let base = if *is_required { Variant::full(0) } else { Variant::required() };
                variants.push(Variant { focus: Some((name.clone(), choice)), ..base });
            }
        }
        variants.truncate(MAX_VARIANTS);
        variants
    }

    /// Each optional parameter with none of the others.
    pub fn single_options(&self) -> impl Iterator<Item = Variant> {
        let options = self.parameters().into_iter().filter(|(_, choices, is_required)| !is_required && *choices == 1);
        options.map(|(name, ..)| Variant { focus: Some((name, 0)), ..Variant::required() }).take(MAX_VARIANTS)
    }
}
