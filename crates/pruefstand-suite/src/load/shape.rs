//! Says what a value in a suite may look like. One description checks a file and gives the JSON Schema.

use pruefstand_core::text::suggestion;
use serde_json::{Value, json};

use crate::{Map, members};

pub type Keys = &'static [(&'static str, &'static Shape)];

pub enum Shape {
    Any,
    /// A number or boolean counts as its text.
    Text,
    Number,
    /// A whole number from 1 on.
    Count,
    Flag,
    Word(&'static [&'static str]),
    List(&'static Shape),
    /// With any keys.
    Table(&'static Shape),
    /// With its name.
    Object(&'static str, Keys),
    /// The first whose type fits.
    Either(&'static [&'static Shape]),
    /// With a check that a shape cannot express.
    Checked(&'static Shape, fn(&Value) -> Result<(), Problem>),
    /// Promptfoo knows it and we do not. Only `false` is taken. With what to do instead.
    Refused(&'static str),
}

#[derive(Debug)]
pub struct Problem {
    /// From the inside out.
    pub path: Vec<String>,
    pub message: String,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { path: Vec::new(), message: message.into() }
    }

    pub fn at(mut self, key: impl ToString) -> Self {
        self.path.push(key.to_string());
        self
    }
}

impl Shape {
    fn has_type(&self, value: &Value) -> bool {
        match self {
            Self::Any | Self::Refused(_) => true,
            Self::Text => !value.is_array() && !value.is_object(),
            Self::Word(_) => value.is_string(),
            Self::Number => value.is_number(),
            Self::Count => value.as_u64().is_some_and(|count| (1..=1_000_000).contains(&count)),
            Self::Flag => value.is_boolean(),
            Self::List(_) => value.is_array(),
            Self::Table(_) | Self::Object(..) => value.is_object(),
            Self::Either(shapes) => shapes.iter().any(|shape| shape.has_type(value)),
            Self::Checked(shape, _) => shape.has_type(value),
        }
    }

    fn noun(&self) -> String {
        match self {
            Self::Any | Self::Refused(_) | Self::Text | Self::Word(_) => "a text".to_owned(),
            Self::Number => "a number".to_owned(),
            Self::Count => "a whole number from 1 to 1000000".to_owned(),
            Self::Flag => "true or false".to_owned(),
            Self::List(_) => "a list".to_owned(),
            Self::Table(_) | Self::Object(..) => "a mapping".to_owned(),
            Self::Either(shapes) => shapes.iter().map(|shape| shape.noun()).collect::<Vec<_>>().join(" or "),
            Self::Checked(shape, _) => shape.noun(),
        }
    }

    /// Null is the same as leaving the key out.
    pub fn check(&self, value: &Value) -> Result<(), Problem> {
        match self {
            _ if value.is_null() => Ok(()),
            _ if !self.has_type(value) => Err(Problem::new(format!("must be {}", self.noun()))),
            Self::Word(words) if !words.iter().any(|word| value == word) => {
                let word = value.as_str().unwrap_or_default();
                Err(Problem::new(format!("cannot be `{word}`{}", suggestion(word, words.iter().copied()))))
            }
            Self::List(shape) => crate::each(value).iter().enumerate().try_for_each(|(index, item)| {
                let checked = if item.is_null() { Err(Problem::new("is empty")) } else { shape.check(item) };
                checked.map_err(|problem| problem.at(index))
            }),
            Self::Table(shape) => {
                members(value).try_for_each(|(key, own)| shape.check(own).map_err(|problem| problem.at(key)))
            }
            Self::Object(name, keys) => {
                members(value).filter(|(key, _)| !key.starts_with("x-")).try_for_each(|(key, own)| {
                    let known =
                        || keys.iter().filter(|(_, shape)| !matches!(shape, Self::Refused(_))).map(|(key, _)| *key);
                    let unknown =
                        || Problem::new(format!("is an unknown key in this {name}{}", suggestion(key, known())));
                    let shape = keys.iter().find(|(known, _)| known == key).ok_or_else(unknown);
                    shape.and_then(|(_, shape)| shape.check(own)).map_err(|problem| problem.at(key))
                })
            }
            Self::Either(shapes) => {
                shapes.iter().find(|shape| shape.has_type(value)).map_or(Ok(()), |shape| shape.check(value))
            }
            Self::Checked(shape, check) => shape.check(value).and_then(|()| check(value)),
            Self::Refused(instead) if *value != false => Err(Problem::new(format!("is not supported; {instead}"))),
            _ => Ok(()),
        }
    }

    /// Objects go into `definitions` by name, since some hold themselves.
    pub fn schema(&self, definitions: &mut Map) -> Value {
        match self {
            Self::Any => json!(true),
            Self::Text => json!({"type": ["string", "number", "boolean"]}),
            Self::Number => json!({"type": "number"}),
            Self::Count => json!({"type": "integer", "minimum": 1}),
            Self::Flag => json!({"type": "boolean"}),
            Self::Word(words) => json!({"enum": words}),
            Self::List(shape) => json!({"type": "array", "items": shape.schema(definitions)}),
            Self::Table(shape) => json!({"type": "object", "additionalProperties": shape.schema(definitions)}),
            Self::Either(shapes) => {
                json!({"anyOf": shapes.iter().map(|shape| shape.schema(definitions)).collect::<Value>()})
            }
            Self::Checked(shape, _) => shape.schema(definitions),
            Self::Refused(_) => json!({"const": false}),
            Self::Object(name, keys) => {
                let name = name.replace(' ', "-");
                if !definitions.contains_key(&name) {
                    definitions.insert(name.clone(), Value::Null);
                    let properties: Value = keys.iter().map(|(key, shape)| (*key, shape.schema(definitions))).collect();
                    definitions[&name] = json!({
                        "type": "object",
                        "properties": properties,
                        "patternProperties": {"^(x-|\\$ref$)": true},
                        "additionalProperties": false,
                    });
                }
                json!({"$ref": format!("#/$defs/{name}")})
            }
        }
    }
}
