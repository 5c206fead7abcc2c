//! Templates, in which every value is escaped for the format that the template's name ends in.

use data_encoding::BASE64;
pub use minijinja::Error;
use minijinja::value::Serde;
use minijinja::{Environment, Value};
use pruefstand_core::text::visible;
use sha2::{Digest, Sha256};

macro_rules! templates {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../templates/", $name)))),*] };
}

const STYLE: &str = include_str!("../templates/style.css");
const SCRIPT: &str = include_str!("../templates/page.js");

pub struct Pages(pub Environment<'static>);

impl Default for Pages {
    fn default() -> Self {
        Self::new()
    }
}

impl Pages {
    pub fn new() -> Self {
        let mut environment = Environment::new();
        let syntax =
            environment.syntax().to_builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
        environment.set_syntax(syntax.unwrap_or_default());
        let own = templates!(
            "page.html",
            "parts.html",
            "report.html",
            "suite.html",
            "server.html",
            "parts.md",
            "report.md",
            "junit.xml"
        );
        environment
            .set_loader(move |name| Ok(own.iter().find(|(own, _)| *own == name).map(|(_, text)| (*text).to_owned())));
        environment.set_formatter(|out, state, value| {
            let text = if value.is_none() { String::new() } else { value.to_string() };
            let escaped = match state.name().rsplit('.').next() {
                _ if value.is_safe() => text,
                Some("html" | "xml") => markup(&visible(&text)),
                Some("md") => markdown(&visible(&text)),
                _ => visible(&text).into_owned(),
            };
            Ok(out.write_str(&escaped)?)
        });
        // For a fenced block of Markdown, which a text cannot leave while something stands before it in its line.
        environment.add_filter("fenced", |text: &str| Value::from_safe_string(visible(text).into_owned()));
        environment.add_filter("diff", diff);
        for (name, text) in [("style", STYLE), ("script", SCRIPT)] {
            // A browser hashes the text with its line ends made uniform.
            let text = text.replace('\r', "");
            environment
                .add_global(format!("{name}_hash"), Value::from_safe_string(BASE64.encode(&Sha256::digest(&text))));
            environment.add_global(name, Value::from_safe_string(text));
        }
        environment.add_global("version", env!("CARGO_PKG_VERSION"));
        Self(environment)
    }

    pub fn render(&self, name: &str, context: &serde_json::Value) -> Result<String, Error> {
        self.0.get_template(name)?.render(Value::from(Serde(context)))
    }
}

fn markup(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            c => escaped.push(c),
        }
    }
    escaped
}

/// A forge also acts on plain text: it links addresses and notifies whoever is named. A word joiner stops that.
fn markdown(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', c]),
            '@' | '#' => escaped += &format!("{c}&#8288;"),
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            c => escaped.push(c),
        }
    }
    escaped.replace("://", ":&#8288;//").replace("www.", "www&#8288;.")
}

/// Cuts git's `[-old-]{+new+}` into pieces, each with the name of its element.
fn diff(mut text: &str) -> Vec<Vec<String>> {
    const MARKS: [[&str; 3]; 2] = [["[-", "-]", "del"], ["{+", "+}", "ins"]];
    let mut pieces = Vec::new();
    while let Some((at, [_, close, element])) = MARKS.iter().filter_map(|mark| Some((text.find(mark[0])?, mark))).min()
    {
        let (inner, rest) = text[at + 2..].split_once(close).unwrap_or((&text[at + 2..], ""));
        pieces.extend([["span", &text[..at]], [element, inner]]);
        text = rest;
    }
    pieces.push(["span", text]);
    pieces.into_iter().map(|piece| piece.map(str::to_owned).into()).collect()
}
