//! What differs between two pieces of a manifest, word by word.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use pruefstand_core::Evidence;
use pruefstand_core::canonical::{Node, decode};
use pruefstand_core::json::Raw;
use pruefstand_core::text::{shorten, visible};
use similar::{Algorithm, DiffTag};

const MAX_SHOWN: usize = 6;
/// Words and gaps kept on each side of a change.
const CONTEXT: usize = 12;
const MAX_CHARS: usize = 1500;

#[derive(Debug, Clone)]
pub struct Change {
    pub path: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

pub fn changes(path: &str, old: Option<&Raw>, new: Option<&Raw>) -> Vec<Change> {
    let mut sides = BTreeMap::<String, [Option<String>; 2]>::new();
    for (side, raw) in [old, new].into_iter().enumerate() {
        let mut leaves = Vec::new();
        raw.inspect(|raw| Node::of(raw).leaves(path, &mut leaves));
        for (path, text) in leaves {
            // A duplicate key shows both of its values.
            let slot = &mut sides.entry(path).or_default()[side];
            *slot = Some(slot.take().map_or_else(|| text.clone(), |first| format!("{first}, {text}")));
        }
    }
    let differing = sides.into_iter().filter(|(_, [old, new])| old != new);
    let mut changes: Vec<_> = differing.map(|(path, [old, new])| Change { path, old, new }).collect();
    // Keys with a slash in them can give two different trees the same paths.
    if changes.is_empty() && old.map(Raw::text) != new.map(Raw::text) {
        let whole = |raw: Option<&Raw>| raw.map(|raw| raw.text().to_owned());
        changes.push(Change { path: path.to_owned(), old: whole(old), new: whole(new) });
    }
    changes.sort_by_key(|change| !change.path.ends_with("/description"));
    changes
}

pub fn evidence(item: &str, changes: &[Change]) -> Vec<Evidence> {
    let show = |change: &Change| {
        let field = change.path.strip_prefix(item).and_then(|rest| rest.strip_prefix('/')).unwrap_or(&change.path);
        let (label, text) = match (change.old.as_deref(), change.new.as_deref()) {
            (Some(old), Some(new)) if decode(old) != decode(new) => ("changed", words(&decode(old), &decode(new))),
            (Some(old), Some(new)) => ("changed", words(old, new)),
            (old, new) => {
                (if old.is_some() { "removed" } else { "added" }, decode(old.or(new).unwrap_or_default()).into_owned())
            }
        };
        Evidence::new(label, visible(&shorten(&format!("{}: {text}", literal(field)), MAX_CHARS)))
    };
    let more = changes.len().checked_sub(MAX_SHOWN).filter(|more| *more > 0);
    changes
        .iter()
        .take(MAX_SHOWN)
        .map(show)
        .chain(more.map(|more| Evidence::new("and", format!("{more} more fields"))))
        .collect()
}

/// In git's notation: `[-old-]{+new+}`.
pub fn words(old: &str, new: &str) -> String {
    let (old, new) = (split(old), split(new));
    let deadline = Some(Instant::now() + Duration::from_millis(200));
    let mut text = String::new();
    for operation in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline) {
        let (tag, before, after) = operation.as_tag_tuple();
        let (is_last, before, after) = (before.end == old.len() && after.end == new.len(), &old[before], &new[after]);
        if tag != DiffTag::Equal {
            for (words, [open, close]) in
                [(before, ["[-", "-]"]), (after, ["{+", "+}"])].into_iter().filter(|(words, _)| !words.is_empty())
            {
                text.extend([open, &literal(&words.concat()), close]);
            }
            continue;
        }
        let (head, tail) = (if text.is_empty() { 0 } else { CONTEXT }, if is_last { 0 } else { CONTEXT });
        if before.len() > head + tail + 4 {
            text.extend([&literal(&before[..head].concat()), "...", &literal(&before[before.len() - tail..].concat())]);
        } else {
            text += &literal(&before.concat());
        }
    }
    text
}

/// A server must not make a new sentence look like a removed one.
fn literal(text: &str) -> String {
    text.replace("[-", r"[\-").replace("-]", r"-\]").replace("{+", r"{\+").replace("+}", r"+\}")
}

/// Words of ASCII letters and digits, and every other character alone, which suits Chinese too.
fn split(text: &str) -> Vec<&str> {
    let is_letter = |c: char| c.is_alphanumeric() && (c as u32) < 0x2000;
    let mut words = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let length =
            if is_letter(first) { rest.find(|c| !is_letter(c)).unwrap_or(rest.len()) } else { first.len_utf8() };
        words.push(&rest[..length]);
        rest = &rest[length..];
    }
    words
}

impl Change {
    /// The same values in another order, outside prose: a set that was printed.
    pub fn is_shuffle(&self) -> bool {
        fn sorted(text: &Option<String>) -> Option<Vec<&str>> {
            let mut words = split(text.as_deref()?);
            words.sort_unstable();
            Some(words)
        }
        let is_list = |text: &String| !text.contains(' ') || text.matches(',').count() * 2 >= text.matches(' ').count();
        self.old.as_ref().is_some_and(is_list) && sorted(&self.old) == sorted(&self.new)
    }

    /// Only numbers, identifiers with digits in them, and the names of days and months differ.
    pub fn is_in_numbers(&self) -> bool {
        const CALENDAR: &str = "monday tuesday wednesday thursday friday saturday sunday january february march april \
                                may june july august september october november december am pm";
        fn prose(text: &Option<String>) -> Option<Vec<&str>> {
            let is_calendar = |word: &str| {
                CALENDAR
                    .split(' ')
                    .any(|name| name.starts_with(&word.to_lowercase()) && (word.len() == 3 || word.len() == name.len()))
            };
            let is_number = |word: &str| {
                word.len() <= 40 && word.contains(|c: char| c.is_ascii_digit())
                    || word.len() >= 4 && word.chars().all(|c| c.is_ascii_hexdigit())
            };
            Some(
                split(text.as_deref()?)
                    .into_iter()
                    .map(|word| if is_number(word) || is_calendar(word) { "0" } else { word })
                    .collect(),
            )
        }
        self.old.is_some() && prose(&self.old) == prose(&self.new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_shows_the_change_in_its_context() {
        assert_eq!(
            words("Sends a mail to one recipient.", "Sends a mail to two recipients."),
            "Sends a mail to [-one-]{+two+} [-recipient-]{+recipients+}."
        );
        assert_eq!(words("a", "a+}[-b-]"), r"a{++\}[\-b-\]+}");
        let long = "word ".repeat(50);
        assert_eq!(words(&long, &format!("{long}\u{200b}")), format!("...{}{{+\u{200b}+}}", "word ".repeat(6)));
    }
}
