//! Respells what Nunjucks writes differently from minijinja.

use std::borrow::Cow;
use std::sync::LazyLock;

use pruefstand_core::text::pattern;
use regex::{Captures, Regex};

const STRING: &str = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;

pub fn translate(template: &str) -> Cow<'_, str> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        let raw = r"\{%-?\s*(?:raw|verbatim)\s*-?%\}(?<raw>.*?)\{%-?\s*end(?:raw|verbatim)\s*-?%\}";
        pattern(&format!(r"(?s){raw}|\{{#.*?#\}}|(?<tag>\{{\{{(?:{STRING}|.)*?\}}\}}|\{{%(?:{STRING}|.)*?%\}})"))
    });
    static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{%-?\s*set\s+([A-Za-z_][A-Za-z0-9_]*)\s*="));
    let is_bare_name = |tag: &str| {
        tag.split("}}").next().is_some_and(|name| {
            !name.contains(".length") && name.chars().all(|c| c.is_alphanumeric() || " _.".contains(c))
        })
    };
    if !template.contains("{%") && template.split("{{").skip(1).all(is_bare_name) {
        return template.into();
    }
    // In Nunjucks a loop can assign to a variable from outside it. Here that takes a namespace.
    let assigned: Vec<&str> =
        ASSIGNED.captures_iter(template).filter_map(|found| Some(found.get(1)?.as_str())).collect();
    let is_reassigned =
        |name: &&&str| template.contains("endfor") && assigned.iter().filter(|other| other == name).count() > 1;
    let shared: Vec<&str> = assigned.iter().filter(is_reassigned).copied().collect();
    let translated = TAG.replace_all(template, |found: &Captures| match (found.name("raw"), found.name("tag")) {
        (Some(raw), _) => format!("{{% raw %}}{}{{% endraw %}}", raw.as_str()),
        (_, Some(tag)) => translate_tag(tag.as_str(), &shared),
        _ => found[0].to_owned(),
    });
    if shared.is_empty() { translated } else { format!("{{% set _shared = namespace() %}}{translated}").into() }
}

fn translate_tag(tag: &str, shared: &[&str]) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let regex = r"(?-u:\b)r/(?<regex>(?:[^/\\]|\\.)+)/(?<flags>[gimy]*)";
        pattern(&format!(
            r"{STRING}|{regex}|\.?[A-Za-z_][A-Za-z0-9_]*|[=!]==|(?<nullish>[=!])=\s*(?:null|none|undefined)(?-u:\b)|\+|(?<numeric>[=!]=|[<>]=?|\*+|/+|\s-\s)\s*[0-9]"
        ))
    });
    static PAIRS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?s)^(\{%-?\s*for\s+[A-Za-z0-9_]+\s*,[^%]*?\sin\s)(.*?)(\s*-?%\})$"));
    // Where a text is one of the terms, `+` joins.
    let joins = [r#"" +"#, "' +", r#"+ ""#, "+ '", r#""+"#, "'+", r#"+""#, "+'"].iter().any(|seam| tag.contains(seam));
    let respelled = TOKEN.replace_all(tag, |found: &Captures| match &found[0] {
        _ if found.name("regex").is_some() => format!("{:?}|regex({:?})", &found["regex"], &found["flags"]),
        _ if found.name("nullish").is_some() => {
            format!(" is {}nullish", if &found["nullish"] == "!" { "not " } else { "" })
        }
        // Against a number, a text counts as the number that it spells. All cells of a CSV file are texts.
        operation if found.name("numeric").is_some() => format!("|number {operation}"),
        name if shared.contains(&name) => format!("_shared.{name}"),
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
