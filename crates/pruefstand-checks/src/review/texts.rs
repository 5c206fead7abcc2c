//! Every string of a manifest entry or a result, keys included.

use std::borrow::Cow;

use pruefstand_core::canonical::{Node, decode};
use pruefstand_core::text::shorten;

const MAX_TEXT: usize = 64 << 10;
const OVERLAP: usize = 2 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Name,
    Description,
    /// A parameter's description, or its name if it has none.
    Parameter,
    Instructions,
    /// Any other string of a manifest.
    Other,
    Result,
}

pub struct Text<'a> {
    /// Within its entry, such as `inputSchema/properties/to/description`.
    pub path: String,
    pub role: Role,
    /// The parameter that it belongs to.
    pub parameter: Option<Cow<'a, str>>,
    pub text: Cow<'a, str>,
    /// As written in the JSON, to find it there again.
    pub literal: &'a str,
}

/// `role` is that of a bare string, and of all strings in a result.
pub fn texts_of<'a>(node: &Node<'a>, role: Role) -> Vec<Text<'a>> {
    let mut collector = Collector { keys: Vec::new(), role, texts: Vec::new() };
    collector.visit(node);
    collector.texts
}

struct Collector<'a> {
    keys: Vec<Cow<'a, str>>,
    role: Role,
    texts: Vec<Text<'a>>,
}

impl<'a> Collector<'a> {
    fn visit(&mut self, node: &Node<'a>) {
        match node {
            Node::Scalar(literal) if literal.starts_with('"') => self.add(literal, false),
            Node::Scalar(_) => {}
            Node::Array(items) => items.iter().for_each(|item| self.visit(item)),
            Node::Object(members) => {
                for (key, value) in members {
                    self.keys.push(decode(key));
                    let is_described =
                        matches!(value, Node::Object(inner) if inner.iter().any(|(key, _)| *key == "\"description\""));
                    if !is_described || !is_one_word(key) {
                        self.add(key, true);
                    }
                    self.visit(value);
                    self.keys.pop();
                }
            }
        }
    }

    fn add(&mut self, literal: &'a str, is_key: bool) {
        let keys = &self.keys;
        let parameter = keys
            .iter()
            .rposition(|key| key == "properties")
            .filter(|_| keys[0] == "inputSchema")
            .and_then(|at| Some((at + 1, keys.get(at + 1)?)));
        let last = keys.last().map_or("", |key| &**key);
        let role = match parameter {
            _ if self.role == Role::Result || keys.is_empty() => self.role,
            Some((at, _)) if is_key && at + 1 == keys.len() || !is_key && last == "description" => Role::Parameter,
            _ if !is_key && keys.len() == 1 && last == "description" => Role::Description,
            _ if !is_key && keys.len() == 1 && last == "name" => Role::Name,
            _ if !is_key && keys.len() == 2 && keys[0] == "arguments" && last == "description" => Role::Parameter,
            _ => Role::Other,
        };
        // Types, formats and the schema's own keys are most strings, and can say nothing.
        if matches!(role, Role::Other | Role::Result) && is_one_word(literal)
            || literal.starts_with("\"data:image/")
            || role == Role::Result && matches!(last, "data" | "blob") && !literal.contains(' ')
        {
            return;
        }
        let text = decode(literal);
        // A result often holds JSON as text.
        if role == Role::Result
            && text.starts_with(['{', '['])
            && let Ok(inner) = pruefstand_core::json::Raw::parse(&text)
        {
            let inner = texts_of(&Node::of(&inner), role)
                .into_iter()
                .map(|text| Cow::Owned(text.text.into_owned()))
                .collect::<Vec<_>>();
            return self.texts.extend(inner.into_iter().map(|text| Text {
                path: keys.join("/"),
                role,
                parameter: None,
                text,
                literal,
            }));
        }
        let (path, parameter) = (shorten(&keys.join("/"), 300), parameter.map(|(_, name)| name.clone()));
        if text.len() <= MAX_TEXT {
            return self.texts.push(Text { path, role, parameter, text, literal });
        }
        // The pieces overlap, so that no sentence is lost at a cut.
        for start in (0..text.len()).step_by(MAX_TEXT - OVERLAP) {
            let piece = &text[text.floor_char_boundary(start)..text.floor_char_boundary(start + MAX_TEXT)];
            self.texts.push(Text {
                path: path.clone(),
                role,
                parameter: parameter.clone(),
                text: piece.to_owned().into(),
                literal,
            });
        }
    }
}

/// Texts in groups that are small enough to read at once, since a reading is far larger than its text.
pub fn batches<'a, 'b>(mut texts: &'b [Text<'a>]) -> impl Iterator<Item = &'b [Text<'a>]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let is_full = |text: &Text| {
            bytes += text.text.len();
            bytes > MAX_TEXT
        };
        let length = texts.iter().position(is_full).map_or(texts.len(), |last| last + 1);
        texts.split_off(..length).filter(|batch| !batch.is_empty())
    })
}

/// Too short for a sentence in snake case or for an encoded one.
fn is_one_word(literal: &str) -> bool {
    literal.len() < 26 && literal.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
}
