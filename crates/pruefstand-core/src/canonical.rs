//! JSON as a tree that loses nothing, and its canonical form (RFC 8785).
//!
//! The RFC leaves out duplicate keys, half surrogate pairs and numbers that a double cannot hold.
//! Parsers disagree on those, so here they are kept as written: two texts that anyone could read
//! differently never get the same form.

use std::borrow::Cow;

use crate::json::{MAX_DEPTH, Raw, string_end};
use crate::text::matches_wildcard;

#[derive(Debug, Clone)]
pub enum Node<'a> {
    /// A string with its quotes, a number, a boolean or null, as written.
    Scalar(&'a str),
    Array(Vec<Node<'a>>),
    /// With the keys as written.
    Object(Vec<(&'a str, Node<'a>)>),
}

/// The text of a string literal.
pub fn decode(literal: &str) -> Cow<'_, str> {
    match literal.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(text) if !text.contains('\\') => Cow::Borrowed(text),
        _ => Raw::parse(literal).ok().and_then(|raw| raw.string()).map_or(Cow::Borrowed(literal), Cow::Owned),
    }
}

impl<'a> Node<'a> {
    pub fn of(raw: &'a Raw) -> Self {
        Self::read(&mut raw.text(), 0)
    }

    /// The text is known to be valid JSON, so commas and colons say nothing.
    fn read(rest: &mut &'a str, depth: usize) -> Self {
        fn skip(rest: &mut &str) -> Option<u8> {
            *rest = rest.trim_start_matches([' ', '\t', '\n', '\r', ',', ':']);
            rest.bytes().next()
        }
        fn take<'a>(rest: &mut &'a str, length: usize) -> &'a str {
            let (taken, after) = rest.split_at(length.min(rest.len()));
            *rest = after;
            taken
        }
        match skip(rest) {
            Some(b'"') => Self::Scalar(take(rest, string_end(rest.as_bytes(), 0))),
            Some(b'[' | b'{') if depth > MAX_DEPTH => Self::Scalar(take(rest, rest.len())),
            Some(open @ (b'[' | b'{')) => {
                take(rest, 1);
                let (mut items, mut members) = (Vec::new(), Vec::new());
                while !matches!(skip(rest), None | Some(b']' | b'}')) {
                    if open == b'[' {
                        items.push(Self::read(rest, depth + 1));
                    } else {
                        members.push((take(rest, string_end(rest.as_bytes(), 0)), Self::read(rest, depth + 1)));
                    }
                }
                take(rest, 1);
                if open == b'[' { Self::Array(items) } else { Self::Object(members) }
            }
            _ => Self::Scalar(take(rest, rest.find([' ', '\t', '\n', '\r', ',', ']', '}']).unwrap_or(rest.len()))),
        }
    }

    pub fn canonical(&self) -> String {
        let mut text = String::new();
        self.write(&mut text, None);
        text
    }

    /// The canonical form with one value a line, for people and diffs.
    pub fn pretty(&self, indent: usize) -> String {
        let mut text = String::new();
        self.write(&mut text, Some(indent));
        text
    }

    fn write(&self, out: &mut String, indent: Option<usize>) {
        let (brackets, entries): (_, Vec<(Option<&str>, &Self)>) = match self {
            Self::Scalar(literal) => return out.push_str(&canonical_scalar(literal)),
            Self::Array(items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
            Self::Object(members) => {
                let mut sorted: Vec<_> = members.iter().map(|(key, value)| (Some(*key), value)).collect();
                // Stable, since the order of duplicates decides which one wins.
                sorted.sort_by(|(a, _), (b, _)| {
                    decode(a.unwrap_or_default()).encode_utf16().cmp(decode(b.unwrap_or_default()).encode_utf16())
                });
                (['{', '}'], sorted)
            }
        };
        let new_line = |out: &mut String, indent: Option<usize>| {
            indent
                .into_iter()
                .for_each(|width| out.extend(std::iter::once('\n').chain(std::iter::repeat_n(' ', width))));
        };
        let inner = indent.map(|width| width + 2);
        out.push(brackets[0]);
        for (index, (key, value)) in entries.iter().enumerate() {
            out.extend((index > 0).then_some(','));
            new_line(out, inner);
            if let Some(key) = key {
                out.extend([&*canonical_scalar(key), if indent.is_some() { ": " } else { ":" }]);
            }
            value.write(out, inner);
        }
        new_line(out, indent.filter(|_| !entries.is_empty()));
        out.push(brackets[1]);
    }

    /// A key that stands twice in one object.
    pub fn duplicate_key(&self) -> Option<Cow<'a, str>> {
        match self {
            Self::Scalar(_) => None,
            Self::Array(items) => items.iter().find_map(Self::duplicate_key),
            Self::Object(members) => {
                let mut keys: Vec<_> = members.iter().map(|(key, _)| decode(key)).collect();
                keys.sort_unstable();
                let twice = keys.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0].clone());
                twice.or_else(|| members.iter().find_map(|(_, value)| value.duplicate_key()))
            }
        }
    }

    pub fn remove(&mut self, key: &str) {
        if let Self::Object(members) = self {
            members.retain(|(own, _)| decode(own) != key);
        }
    }

    /// Blanks every value whose path, which starts with `path`, matches a pattern.
    pub fn mask(&mut self, path: &str, patterns: &[String]) {
        if patterns.iter().any(|pattern| matches_wildcard(pattern, path)) {
            *self = Self::Scalar("\"(volatile)\"");
        } else if patterns.iter().any(|pattern| pattern.contains('*') || pattern.starts_with(path)) {
            match self {
                Self::Scalar(_) => {}
                Self::Array(items) => {
                    (0..).zip(items).for_each(|(index, item)| item.mask(&format!("{path}/{index}"), patterns))
                }
                Self::Object(members) => {
                    members.iter_mut().for_each(|(key, value)| value.mask(&format!("{path}/{}", decode(key)), patterns))
                }
            }
        }
    }

    /// Each scalar, list of scalars and empty object with its path and canonical form.
    pub fn leaves(&self, path: &str, found: &mut Vec<(String, String)>) {
        match self {
            Self::Array(items) if items.iter().any(|item| !matches!(item, Self::Scalar(_))) => {
                (0..).zip(items).for_each(|(index, item)| item.leaves(&format!("{path}/{index}"), found));
            }
            Self::Object(members) if !members.is_empty() => {
                members.iter().for_each(|(key, value)| value.leaves(&format!("{path}/{}", decode(key)), found));
            }
            leaf => found.push((path.to_owned(), leaf.canonical())),
        }
    }
}

fn canonical_scalar(literal: &str) -> Cow<'_, str> {
    let rewritten = match literal.as_bytes().first() {
        Some(b'"') if literal.contains('\\') => {
            serde_json::from_str::<String>(literal).ok().map(|text| Raw::of(&text).text().to_owned())
        }
        Some(b'-' | b'0'..=b'9') => canonical_number(literal),
        _ => None,
    };
    rewritten.map_or(Cow::Borrowed(literal), Cow::Owned)
}

fn canonical_number(literal: &str) -> Option<String> {
    const LARGEST_EXACT: f64 = 9_007_199_254_740_991.0;
    let number: f64 = literal.parse().ok().filter(|number: &f64| number.is_finite())?;
    let text = ryu_js::Buffer::new().format_finite(number).to_owned();
    let digits = |text: &str| {
        text.split(['e', 'E']).next().unwrap_or_default().replace(['.', '-'], "").trim_matches('0').to_owned()
    };
    (number.abs() <= LARGEST_EXACT || digits(&text) == digits(literal)).then_some(text)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn canonical(text: &str) -> String {
        Node::of(&Raw::parse(text).unwrap()).canonical()
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let text = || "[a-c\"\\\\\n\u{1}\u{7f}é\u{fb33}😂:,\\]}]{0,6}";
        let leaf = prop_oneof![
            any::<bool>().prop_map(Value::from),
            any::<i32>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            text().prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 40, 5, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
                prop::collection::vec((text(), inner), 0..5).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(4), ..Default::default() })]

        #[test]
        fn it_agrees_with_another_implementation_of_the_rfc(value in any_json()) {
            let expected = serde_json_canonicalizer::to_string(&value).unwrap();
            prop_assert_eq!(&canonical(&format!("{value:#}")), &expected);
            prop_assert_eq!(canonical(&Node::of(&Raw::of(&value)).pretty(0)), expected);
        }
    }

    #[test]
    fn spelling_does_not_count() {
        assert_eq!(canonical(r#"{"b": 1.0, "\u0061": "\/", "c": 1E30}"#), r#"{"a":"/","b":1,"c":1e+30}"#);
    }

    #[test]
    fn what_parsers_read_differently_stays_different() {
        let pairs = [
            ("9007199254740992", "9007199254740993"),
            ("18446744073709551616.0", "18446744073709551617.0"),
            ("1e999", "2e999"),
            (r#"{"a":1,"a":2}"#, r#"{"a":2}"#),
            (r#"{"a":1,"a":2}"#, r#"{"a":2,"a":1}"#),
            (r#""\ud800""#, r#""\ud801""#),
        ];
        for (a, b) in pairs {
            assert_ne!(canonical(a), canonical(b));
        }
    }

    #[test]
    fn a_mask_blanks_only_its_field() {
        let raw = Raw::of(&json!({"a": {"default": 1, "text": "kept"}, "ab": 2}));
        let mut node = Node::of(&raw);
        node.mask("tools/x", &["tools/x/a/default".to_owned(), "tools/y/ab".to_owned()]);
        assert_eq!(node.canonical(), r#"{"a":{"default":"(volatile)","text":"kept"},"ab":2}"#);
    }
}
