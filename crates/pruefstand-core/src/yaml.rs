//! Reads the YAML that users write, and finds the line of a value in it.

use serde::de::DeserializeOwned;
use serde_saphyr::granit_parser::{Event, Parser};

const MAX_NODES: usize = 20_000_000;

/// Where `T` asks for a boolean, `yes` and `on` are one.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    read(text, false)
}

/// Only `true` and `false` are booleans, so that the answer `no` stays a text.
pub fn parse_untyped(text: &str) -> Result<serde_json::Value, String> {
    read(text, true)
}

fn read<T: DeserializeOwned>(text: &str, strict_booleans: bool) -> Result<T, String> {
    let options = serde_saphyr::options! {
        // A quoted line could hold a secret, so errors give its number only.
        with_snippet: false,
        emit_comments: false,
        strict_booleans: strict_booleans,
        budget: serde_saphyr::budget! {
            max_events: 2 * MAX_NODES,
            max_nodes: MAX_NODES,
            max_aliases: MAX_NODES,
            max_merge_keys: MAX_NODES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_NODES / 4 },
    };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| error.to_string().replace(", set DuplicateKeyPolicy in Options if acceptable", ""))
}

/// Where a value stands.
#[derive(Debug, Clone, Copy, Default)]
pub struct Spot {
    /// Of the value, or of the nearest one around it that the text spells out.
    pub line: usize,
    pub is_there: bool,
    pub holds_anchor: bool,
}

/// `path` holds keys and indices. The text is read again, so this is for errors and not for loops.
pub fn locate(text: &str, path: &[String]) -> Spot {
    enum Frame {
        List { index: usize },
        Map { key: Option<String> },
    }
    let name = |frame: &Frame| match frame {
        Frame::List { index } => Some(index.to_string()),
        Frame::Map { key } => key.clone(),
    };
    let (mut frames, mut spot, mut depth) = (Vec::new(), Spot { line: 1, ..Spot::default() }, 0);
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let ends_value = match (&event, frames.last_mut()) {
            (Event::Scalar { value, .. }, Some(Frame::Map { key: key @ None })) => {
                *key = Some(value.to_string());
                false
            }
            (Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _) => frames.pop().is_some(),
            (event, _) => matches!(event, Event::Scalar { .. } | Event::Alias { .. }),
        };
        let shared = frames.iter().zip(path).take_while(|(frame, step)| name(frame).as_ref() == Some(step)).count();
        if shared > depth {
            (depth, spot.line) = (shared, span.start.line());
        }
        spot.holds_anchor |= shared == path.len()
            && matches!(
                event,
                Event::Scalar { anchor_id: 1.., .. }
                    | Event::SequenceStart { anchor_id: 1.., .. }
                    | Event::MappingStart { anchor_id: 1.., .. }
            );
        match (event, frames.last_mut()) {
            (Event::SequenceStart { .. }, _) => frames.push(Frame::List { index: 0 }),
            (Event::MappingStart { .. }, _) => frames.push(Frame::Map { key: None }),
            (_, Some(Frame::List { index })) if ends_value => *index += 1,
            (_, Some(Frame::Map { key })) if ends_value => *key = None,
            _ => {}
        }
    }
    Spot { is_there: depth == path.len(), ..spot }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_lines_and_anchors() {
        let text = "shared:\n  - &a {k: 1}\ntests:\n  - vars: {a: 1}\n  - *a\n  - assert:\n      - type: x\n        value: y\n";
        let at = |path: &str| locate(text, &path.split('/').map(str::to_owned).collect::<Vec<_>>());
        assert_eq!([at("tests/2/assert/0/value").line, at("tests/1/k").line, at("tests").line], [8, 5, 3]);
        assert_eq!([at("shared").holds_anchor, at("tests").holds_anchor], [true, false]);
    }
}
