//! Small operations on text that comes from a server.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::LazyLock;

use icu_properties::CodePointSetData;
use icu_properties::props::DefaultIgnorableCodePoint;
use regex::Regex;

/// Whether a character leaves no mark of its own, or steers the terminal.
pub fn is_invisible(c: char) -> bool {
    c.is_control()
        || !c.is_ascii() && (c.is_whitespace() || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c))
}

/// One line that is safe to print, with invisible characters spelled out.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(is_invisible) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => shown.extend(c.escape_default()),
            c if is_invisible(c) => _ = write!(shown, "<U+{:04X}>", c as u32),
            c => shown.push(c),
        }
    }
    Cow::Owned(shown)
}

/// JSON is often read in a terminal or a diff, and its own escapes cover only the ASCII controls.
pub fn escape_json<'a>(json: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
    let json = json.into();
    if json.is_ascii() && memchr::memchr3(0x7f, b'\t', b'\r', json.as_bytes()).is_none() {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c != '\n' && is_invisible(c) {
            c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(escaped, "\\u{unit:04x}"));
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// At most `limit` characters, and `...` if there were more.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// `1 tool`, `2 tools`.
pub fn count(number: usize, noun: &str) -> String {
    let ending = match noun {
        _ if number == 1 => "",
        _ if noun.ends_with("ch") || noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{number} {noun}{ending}")
}

/// `5%`, `27.8%`.
pub fn percent(rate: f64) -> String {
    let digits = if rate.abs() < 0.01 { 10_000.0 } else { 1000.0 };
    format!("{}%", (rate * digits).round() / (digits / 100.0) + 0.0)
}

/// `; did you mean X?` with the known word that is closest, or else a list of them.
pub fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known = Vec::from_iter(known);
    let plain = |word: &str| words(word).concat();
    let likeness = |other: &&str| strsim::normalized_damerau_levenshtein(&plain(word), &plain(other));
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(best) if likeness(best) >= 0.5 => format!("; did you mean `{best}`?"),
        Some(_) => format!("; known are: {}", list(&known, 24)),
        None => String::new(),
    }
}

/// `a, b and 3 more`.
pub fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>, limit: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(limit).map(|item| shorten(item.as_ref(), 100)).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Matches a pattern in which `*` stands for any text.
pub fn matches_wildcard(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(head).and_then(|text| text.strip_suffix(tail));
    let after = |text: &'_ str, part: &str| text.find(part).map(|at| at + part.len());
    inner.is_some_and(|inner| middle.split('*').try_fold(0, |at, part| Some(at + after(&inner[at..], part)?)).is_some())
}

/// The lower-case words of an identifier in any style: `toAddress`, `TO_ADDRESS`, `to-address`.
pub fn words(identifier: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut after_lower = false;
    for c in identifier.chars() {
        if !c.is_alphanumeric() || (c.is_uppercase() && after_lower) {
            words.push(String::new());
        }
        after_lower = c.is_lowercase() || c.is_numeric();
        if let Some(word) = words.last_mut().filter(|_| c.is_alphanumeric()) {
            word.extend(c.to_lowercase());
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

/// Whether a variable, flag, header or field of this name holds a credential.
pub fn names_a_secret(name: &str) -> bool {
    const ENDINGS: [&str; 9] =
        ["key", "token", "secret", "password", "passwd", "passphrase", "credential", "credentials", "cookie"];
    const WORDS: [&str; 9] = ["auth", "authorization", "pass", "pwd", "pat", "bearer", "jwt", "sig", "signature"];
    const ABOUT_ONE: [&str; 14] = [
        "url", "uri", "file", "path", "dir", "type", "mode", "method", "name", "host", "endpoint", "enabled",
        "provider", "header",
    ];
    let words = words(name);
    let is_secret = |word: &String| WORDS.contains(&&**word) || ENDINGS.iter().any(|end| word.ends_with(end));
    words.iter().any(is_secret) && !words.last().is_some_and(|word| ABOUT_ONE.contains(&&**word))
}

/// Whether a name is safe to write into a template, a file name or a pattern.
pub fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

/// The mail addresses in a text, in lower case.
pub fn mail_addresses(text: &str) -> impl Iterator<Item = String> {
    static ADDRESS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[A-Za-z0-9._+-]+@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}"));
    let found = text.contains('@').then(|| ADDRESS.find_iter(text));
    found.into_iter().flatten().map(|address| address.as_str().to_ascii_lowercase())
}

/// An error with all its causes on one line.
pub fn causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// Compiles a regular expression that is written in the source.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("patterns in the source are valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_invisible_reaches_a_terminal() {
        assert_eq!(
            visible("a\x1b[2J\u{202e}\u{200b}\u{e0041}\u{9b}\nü"),
            "a<U+001B>[2J<U+202E><U+200B><U+E0041><U+009B>\\nü"
        );
    }

    #[test]
    fn wildcards() {
        assert!(matches_wildcard("get_*", "get_user"));
        assert!(matches_wildcard("*", ""));
        assert!(matches_wildcard("a*b*c", "a-b-b-c"));
        assert!(!matches_wildcard("a*a", "a"));
        assert!(!matches_wildcard("get_*", "forget_user"));
    }

    #[test]
    fn names_of_secrets() {
        for name in ["GITHUB_TOKEN", "--api-key", "apikey", "X-Api-Key", "DB_PASS", "AWS_ACCESS_KEY_ID"] {
            assert!(names_a_secret(name), "{name}");
        }
        for name in ["LOG_LEVEL", "TOKEN_URL", "--author", "AUTH_TYPE", "PATH", "--max-tokens"] {
            assert!(!names_a_secret(name), "{name}");
        }
    }
}
