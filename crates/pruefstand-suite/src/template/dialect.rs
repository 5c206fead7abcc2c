//! Respells what Nunjucks writes differently from minijinja.

use std::borrow::Cow;
use std::sync::LazyLock;

use pruefstand_core::text::pattern;
use regex::{Captures, Regex};

const STRING: &str = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;

pub fn translate(template: &str) -> Cow<'_, str> {
    const HINTS: [&str; 8] = ["{%", ".length", "==", "null", "undefined", "+", "r/", "loop."];
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        let raw = r"\{%-?\s*(?:raw|verbatim)\s*-?%\}(?<raw>.*?)\{%-?\s*end(?:raw|verbatim)\s*-?%\}";
        pattern(&format!(r"(?s){raw}|\{{#.*?#\}}|(?<tag>\{{\{{(?:{STRING}|.)*?\}}\}}|\{{%(?:{STRING}|.)*?%\}})"))
    });
    if !HINTS.iter().any(|hint| template.contains(hint)) {
        return template.into();
    }
    TAG.replace_all(template, |found: &Captures| match (found.name("raw"), found.name("tag")) {
        (Some(raw), _) => format!("{{% raw %}}{}{{% endraw %}}", raw.as_str()),
        (_, Some(tag)) => translate_tag(tag.as_str()),
        _ => found[0].to_owned(),
    })
}

fn translate_tag(tag: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let regex = r"(?-u:\b)r/(?<regex>(?:[^/\\]|\\.)+)/(?<flags>[gimy]*)";
        pattern(&format!(r"{STRING}|{regex}|\.?[A-Za-z_][A-Za-z0-9_]*|[=!]==|\+"))
    });
    static PAIRS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?s)^(\{%-?\s*for\s+[A-Za-z0-9_]+\s*,[^%]*?\sin\s)(.*?)(\s*-?%\})$"));
    // Where a text is one of the terms, `+` joins.
    let joins = [r#"" +"#, "' +", r#"+ ""#, "+ '", r#""+"#, "'+", r#"+""#, "+'"].iter().any(|seam| tag.contains(seam));
    let respelled = TOKEN.replace_all(tag, |found: &Captures| match &found[0] {
        _ if found.name("regex").is_some() => format!("{:?}|regex({:?})", &found["regex"], &found["flags"]),
        ".length" => "|length".to_owned(),
        "===" => "==".to_owned(),
        "!==" => "!=".to_owned(),
        "null" => "none".to_owned(),
        "elseif" => "elif".to_owned(),
        "+" if joins => "~".to_owned(),
        other => other.to_owned(),
    });
    PAIRS.replace(&respelled, "$1($2)|pairs$3").into_owned()
}
