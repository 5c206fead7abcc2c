//! JSON kept as it was sent, and limits for JSON from a server.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

/// A parsed value costs about a hundred bytes, so this bounds memory where a byte limit cannot.
pub const MAX_VALUES: usize = 600_000;
/// Below serde_json's own limit, so that whatever passes here can be stored and parsed again.
pub const MAX_DEPTH: usize = 100;

/// JSON text, with duplicate keys and long numbers intact.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Raw(Box<RawValue>);

impl PartialEq for Raw {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Raw {
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::value::to_raw_value(value).expect("our own types serialise"))
    }

    /// Line breaks between tokens become spaces, so that the text fits on one line of a trace.
    pub fn parse(text: &str) -> serde_json::Result<Self> {
        let raw: Box<RawValue> = serde_json::from_str(text)?;
        if memchr::memchr2(b'\n', b'\r', raw.get().as_bytes()).is_some() {
            return RawValue::from_string(raw.get().replace(['\n', '\r'], " ")).map(Self);
        }
        Ok(Self(raw))
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    /// What a JavaScript client would read. JavaScript also takes half a surrogate pair and
    /// numbers beyond `f64`; these become U+FFFD and null, so that they cannot hide the rest.
    pub fn value(&self) -> Value {
        serde_json::from_str(self.text()).unwrap_or_else(|_| self.repaired(0))
    }

    fn repaired(&self, depth: usize) -> Value {
        let inner = |raw: Raw| serde_json::from_str(raw.text()).unwrap_or_else(|_| raw.repaired(depth + 1));
        match self.text().as_bytes().first() {
            _ if depth > MAX_DEPTH => Value::Null,
            Some(b'{') => self.members().into_iter().map(|(key, raw)| (key, inner(raw))).collect(),
            Some(b'[') => self.elements().unwrap_or_default().into_iter().map(inner).collect(),
            _ => self.string().map_or(Value::Null, Value::String),
        }
    }

    pub fn string(&self) -> Option<String> {
        let text = self.text();
        text.starts_with('"').then(|| serde_json::from_str::<LossyString>(text).ok())?.map(|text| text.0)
    }

    pub fn elements(&self) -> Option<Vec<Raw>> {
        self.text().starts_with('[').then(|| serde_json::from_str(self.text()).ok())?
    }

    /// An object's members in order, duplicates included. Anything else has none.
    pub fn members(&self) -> Vec<(String, Raw)> {
        serde_json::from_str::<Members>(self.text()).map(|members| members.0).unwrap_or_default()
    }

    /// The last member of this name, which is the one that most parsers keep.
    pub fn member(&self, name: &str) -> Option<Raw> {
        self.members().into_iter().rfind(|(key, _)| key == name).map(|(_, raw)| raw)
    }

    pub fn object<'a>(members: impl IntoIterator<Item = (&'a str, &'a Raw)>) -> Self {
        struct Members<'a>(Vec<(&'a str, &'a Raw)>);
        impl Serialize for Members<'_> {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.iter().copied())
            }
        }
        Self::of(&Members(members.into_iter().collect()))
    }

    /// The same object with one member set, and all others as they were written.
    pub fn with_member(&self, name: &str, value: &Raw) -> Self {
        let members = self.members();
        let is_new = members.iter().all(|(key, _)| key != name);
        let kept = members.iter().map(|(key, own)| (key.as_str(), if key == name { value } else { own }));
        Self::object(kept.chain(is_new.then_some((name, value))))
    }

    pub fn is_null(&self) -> bool {
        self.text() == "null"
    }
}

struct LossyString(String);

impl<'de> Deserialize<'de> for LossyString {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl serde::de::Visitor<'_> for Visitor {
            type Value = LossyString;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a string")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<LossyString, E> {
                Ok(LossyString(String::from_utf8_lossy(bytes).into_owned()))
            }
        }
        deserializer.deserialize_bytes(Visitor)
    }
}

struct Members(Vec<(String, Raw)>);

impl<'de> Deserialize<'de> for Members {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> serde::de::Visitor<'de> for Visitor {
            type Value = Members;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: serde::de::MapAccess<'de>>(self, mut map: A) -> Result<Members, A::Error> {
                let mut members = Vec::new();
                while let Some((LossyString(key), raw)) = map.next_entry()? {
                    members.push((key, raw));
                }
                Ok(Members(members))
            }
        }
        deserializer.deserialize_map(Visitor)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TooComplex {
    #[error("is nested more than {MAX_DEPTH} levels deep")]
    Depth,
    #[error("holds more than {MAX_VALUES} values")]
    Values,
}

/// Counts the values in JSON text without building them, and refuses past the limits.
pub fn measure(text: &[u8]) -> Result<usize, TooComplex> {
    let (mut values, mut depth) = (1, 0usize);
    let mut at = 0;
    while let Some(byte) = text.get(at) {
        match byte {
            b'"' => at = string_end(text, at) - 1,
            b'[' | b'{' => (values, depth) = (values + 1, depth + 1),
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' => values += 1,
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(TooComplex::Depth);
        }
        at += 1;
    }
    if values > MAX_VALUES { Err(TooComplex::Values) } else { Ok(values) }
}

/// The index just past the string literal that opens at `start`.
pub fn string_end(text: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while let Some(offset) = text.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if text[at + offset] == b'"' {
            return at + offset + 1;
        }
        at += offset + 2;
    }
    text.len()
}

/// A value as a person would write it: a string has no quotes.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Visits every scalar with the keys that lead to it. Array indices are not keys.
pub fn walk<'a>(value: &'a Value, visit: &mut impl FnMut(&[&'a str], &'a Value)) {
    fn descend<'a>(value: &'a Value, keys: &mut Vec<&'a str>, visit: &mut impl FnMut(&[&'a str], &'a Value)) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| descend(item, keys, visit)),
            Value::Object(members) => {
                for (key, member) in members {
                    keys.push(key);
                    descend(member, keys, visit);
                    keys.pop();
                }
            }
            scalar => visit(keys, scalar),
        }
    }
    descend(value, &mut Vec::new(), visit);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_only_javascript_parses_hides_nothing() {
        let raw = Raw::parse(r#"{"a\ud800": 1e999, "list": ["x\ud800y", 2], "text": "kept"}"#).unwrap();
        let value = raw.value();
        assert_eq!(value["text"], "kept");
        assert!(value["list"][0].as_str().unwrap().ends_with('y'));
        assert_eq!(value["list"][1], json!(2));
    }

    #[test]
    fn limits_count_structure_and_not_text() {
        assert_eq!(measure(br#"{"a": "[[,,\"{{", "b": [1, 2]}"#), Ok(5));
        assert_eq!(measure("[".repeat(MAX_DEPTH + 1).as_bytes()), Err(TooComplex::Depth));
        assert_eq!(measure("0,".repeat(MAX_VALUES).as_bytes()), Err(TooComplex::Values));
    }
}
