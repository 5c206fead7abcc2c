//! Sets one entry in the user's YAML and keeps the rest, comments included. Each edit is checked
//! by reading the result back.

use serde::Serialize;
use serde_json::Value;

use super::{Acceptance, Config, Entry, Error};
use crate::text::escape_json;

pub fn with_server(text: &str, name: &str, entry: &Entry) -> Result<String, Error> {
    edit(text, ["servers", name], entry, |config| config.servers.insert(name.to_owned(), entry.clone()))
}

pub fn with_acceptance(text: &str, id: &str, acceptance: &Acceptance) -> Result<String, Error> {
    edit(text, ["accepted", id], acceptance, |config| config.accepted.insert(id.to_owned(), acceptance.clone()))
}

/// For a server whose `guard` has no `writes` yet.
pub fn with_writes(text: &str, name: &str, tools: &[String]) -> Result<String, Error> {
    edit(text, ["guard", name], &serde_json::json!({"writes": tools}), |config| {
        config.guard.entry(name.to_owned()).or_default().writes = Some(tools.to_vec());
        None
    })
}

fn edit<T: Serialize + PartialEq>(
    text: &str,
    keys: [&str; 2],
    new: &T,
    apply: impl Fn(&mut Config) -> Option<T>,
) -> Result<String, Error> {
    let mut expected = Config::parse(text)?;
    let old = apply(&mut expected);
    if old.as_ref() == Some(new) {
        return Ok(text.to_owned());
    }
    let fields =
        |value: &T| serde_json::to_value(value).ok().and_then(|value| value.as_object().cloned()).unwrap_or_default();
    let (old, new) = (old.as_ref().map(fields).unwrap_or_default(), fields(new));
    let body = text.trim_start_matches('\u{feff}');
    let mut lines: Vec<String> = body.lines().map(str::to_owned).collect();
    for field in new.keys().chain(old.keys()).filter(|field| old.get(*field) != new.get(*field)) {
        set(&mut lines, 0, 0, &[keys[0], keys[1], field], new.get(field));
    }
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let edited = format!("{}{}{line_end}", &text[..text.len() - body.len()], lines.join(line_end));
    if Config::parse(&edited).is_ok_and(|config| config == expected) {
        return Ok(edited);
    }
    Err(Error::Uneditable(render(keys[0], &serde_json::json!({keys[1]: new}), 0).join("\n")))
}

fn indent_of(line: &str) -> Option<usize> {
    let content = line.trim_start();
    (!content.is_empty() && !content.starts_with('#') && !content.starts_with("---"))
        .then(|| line.len() - content.len())
}

/// Where the mapping ends that begins at `start` and is indented by at least `indent`.
fn block_end(lines: &[String], start: usize, indent: usize) -> usize {
    // A list may stand at the same depth as its key.
    let is_inside =
        |line: &str, own: usize| own >= indent || (own + 1 == indent && line.trim_start().starts_with("- "));
    let content = (start..lines.len()).filter_map(|at| Some((at, indent_of(&lines[at])?)));
    content.take_while(|(at, own)| is_inside(&lines[*at], *own)).last().map_or(start, |(at, _)| at + 1)
}

/// Sets or removes the value under `keys` in the mapping that begins at `start`.
fn set(lines: &mut Vec<String>, start: usize, least_indent: usize, keys: &[&str], value: Option<&Value>) {
    let end = if start == 0 { lines.len() } else { block_end(lines, start, least_indent) };
    let indent =
        lines[start..end].iter().find_map(|line| indent_of(line)).unwrap_or(least_indent + usize::from(start > 0));
    let spellings = [format!("{}:", keys[0]), format!("\"{}\":", keys[0]), format!("'{}':", keys[0])];
    let is_key =
        |line: &str| indent_of(line) == Some(indent) && spellings.iter().any(|key| line[indent..].starts_with(key));
    let found = (start..end).find(|at| is_key(&lines[*at]));
    if keys.len() == 1 {
        let old = found.map_or(end..end, |at| at..block_end(lines, at + 1, indent + 1));
        let comments: Vec<_> = lines[old.clone()].iter().filter(|line| indent_of(line).is_none()).cloned().collect();
        lines.splice(
            old,
            comments.into_iter().chain(value.into_iter().flat_map(|value| render(keys[0], value, indent))),
        );
        return;
    }
    let at = found.unwrap_or_else(|| {
        lines.insert(end, format!("{:indent$}{}:", "", scalar(keys[0])));
        end
    });
    lines[at] = lines[at].replacen(": {}", ":", 1);
    set(lines, at + 1, indent + 1, &keys[1..], value);
}

fn render(key: &str, value: &Value, indent: usize) -> Vec<String> {
    let start = format!("{:indent$}{}:", "", scalar(key));
    let inline = |value: &Value| value.as_str().map_or_else(|| value.to_string(), scalar);
    match value {
        Value::Object(members) => {
            [start].into_iter().chain(members.iter().flat_map(|(key, value)| render(key, value, indent + 2))).collect()
        }
        Value::Array(items) => vec![format!("{start} [{}]", items.iter().map(inline).collect::<Vec<_>>().join(", "))],
        _ => vec![format!("{start} {}", inline(value))],
    }
}

/// Bare where no YAML parser could take it for anything but a string.
pub fn scalar(text: &str) -> String {
    const KEYWORDS: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let is_bare = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._/-".contains(c))
        && !KEYWORDS.contains(&&*text.to_lowercase());
    if is_bare { text.to_owned() } else { escape_json(Value::from(text).to_string()).into_owned() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn entry(command: &[&str]) -> Entry {
        Entry { command: command.iter().map(|word| (*word).to_owned()).collect(), ..Entry::default() }
    }

    #[test]
    fn comments_and_layout_survive() {
        let before = "\u{feff}# ours\r\nservers:\r\n    mail: # vendor\r\n        command:\r\n        - old\r\n        # needed\r\n        live: true # why\r\n\r\n# end\r\naccepted: {}\r\n";
        let after = with_server(before, "mail", &Entry { live: true, ..entry(&["new"]) }).unwrap();
        assert_eq!(after, before.replace("command:\r\n        - old", "command: [new]"));
        assert!(
            with_server(&after, "b", &entry(&["x"]))
                .unwrap()
                .contains("# why\r\n    b:\r\n      command: [x]\r\n\r\n# end")
        );
    }

    #[test]
    fn a_layout_that_cannot_be_edited_is_left_alone() {
        let error = with_server("servers: {a: {command: [x]}}", "b", &entry(&["y"])).unwrap_err();
        assert!(error.to_string().ends_with("servers:\n  b:\n    command: [\"y\"]"), "{error}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn any_words_are_read_back(name in "[a-z0-9@/ .-]{1,8}", words in prop::collection::vec("[ -~\n\u{85}ü]{0,8}", 1..4)) {
            let entry = Entry { env: [("A".to_owned(), words.first().cloned()), ("B".to_owned(), None)].into(), command: words, ..Entry::default() };
            let text = with_server("# only a comment\n", &name, &entry).unwrap();
            prop_assert_eq!(&Config::parse(&text).unwrap().servers[&name], &entry);
        }
    }
}
