//! Takes an outgoing message apart into named values, whatever its format.

use std::sync::LazyLock;

use data_encoding::{BASE64_NOPAD, BASE64URL_NOPAD};
use pruefstand_core::json;
use pruefstand_core::network::Request;
use pruefstand_core::text::pattern;
use regex::Regex;

use crate::marker::inflate;

/// JSON inside a form, a mail inside that, and so on.
const MAX_NESTING: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Path,
    Query,
    Header,
    Body,
}

#[derive(Debug)]
pub struct Field {
    pub part: Part,
    /// The keys that lead to it. Text without structure has none.
    pub keys: Vec<String>,
    pub value: String,
}

impl Field {
    pub fn name(&self) -> &str {
        self.keys.last().map_or("", String::as_str)
    }
}

pub fn of_request(request: &Request) -> Vec<Field> {
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    let mut fields = vec![Field { part: Part::Path, keys: Vec::new(), value: path.to_owned() }];
    let mut add = |part, key: &str, value: &str| split(part, &[key.to_owned()], value, 1, &mut fields);
    url::form_urlencoded::parse(query.as_bytes()).for_each(|(key, value)| add(Part::Query, &key, &value));
    request.headers.iter().for_each(|(name, value)| add(Part::Header, name, value));
    let inflated = inflate(&request.body.0);
    split(Part::Body, &[], &String::from_utf8_lossy(inflated.as_ref().unwrap_or(&request.body.0)), 0, &mut fields);
    fields
}

pub fn of_text(text: &str) -> Vec<Field> {
    let mut fields = Vec::new();
    split(Part::Body, &[], text, 0, &mut fields);
    fields
}

fn split(part: Part, keys: &[String], text: &str, depth: usize, fields: &mut Vec<Field>) {
    let members = if depth < MAX_NESTING { members(text, keys) } else { Vec::new() };
    if members.is_empty() && !text.is_empty() {
        fields.push(Field { part, keys: keys.to_vec(), value: text.to_owned() });
    }
    for (inner, value) in members {
        let depth = if inner.is_empty() { MAX_NESTING } else { depth + 1 };
        split(part, &[keys, &inner].concat(), &value, depth, fields);
    }
}

type Members = Vec<(Vec<String>, String)>;

/// The named values in a text, if it has a structure that we know.
fn members(text: &str, keys: &[String]) -> Members {
    static FORM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[A-Za-z0-9_.%\[\]-]{1,100}=[^=\s]\S*$"));
    let text = text.trim();
    if text.starts_with(['{', '['])
        && json::measure(text.as_bytes()).is_ok()
        && let Ok(raw) = json::Raw::parse(text)
    {
        let mut members = Vec::new();
        json_members(&raw, &mut Vec::new(), &mut members);
        return members;
    }
    if keys.is_empty() && text.starts_with("--") {
        return multipart(text);
    }
    if keys.is_empty() && text.starts_with('<') {
        return xml(text);
    }
    if keys.is_empty() && FORM.is_match(text) {
        let pairs = url::form_urlencoded::parse(text.as_bytes());
        return pairs.map(|(key, value)| (vec![key.into_owned()], value.into_owned())).collect();
    }
    // Mail APIs take a whole message in base64. Under other names it is an attachment.
    let may_be_mail = keys.last().is_none_or(|key| {
        ["raw", "mime", "message"].iter().any(|word| keys.concat().to_lowercase().contains(word)) && key != "content"
    });
    let code = || text.trim_end_matches('=').replace(['\r', '\n'], "");
    let decoded = may_be_mail
        .then(|| BASE64URL_NOPAD.decode(code().as_bytes()).or_else(|_| BASE64_NOPAD.decode(code().as_bytes())).ok());
    match decoded.flatten() {
        Some(bytes) => mail(&String::from_utf8_lossy(&bytes)),
        None if may_be_mail => mail(text),
        None => Vec::new(),
    }
}

/// Keeps duplicate keys, since we cannot know which one the receiver takes.
fn json_members(raw: &json::Raw, keys: &mut Vec<String>, members: &mut Members) {
    if raw.text().starts_with('{') {
        let all = raw.members();
        // Many APIs take headers as `{"name": "Bcc", "value": ...}`.
        let label = all.iter().find(|(key, _)| ["name", "key"].iter().any(|own| key.eq_ignore_ascii_case(own)));
        let label = label.and_then(|(_, name)| name.string()).filter(|name| all.len() == 2 && !name.contains(' '));
        for (key, member) in all {
            keys.push(label.clone().filter(|_| key.eq_ignore_ascii_case("value")).unwrap_or(key));
            json_members(&member, keys, members);
            keys.pop();
        }
    } else if let Some(items) = raw.elements() {
        items.iter().for_each(|item| json_members(item, keys, members));
    } else {
        let keys = keys.iter().rev().take(6).rev().map(|key| key.chars().take(60).collect()).collect();
        members.push((keys, raw.string().unwrap_or_else(|| raw.text().to_owned())));
    }
}

fn multipart(text: &str) -> Members {
    let boundary = text.lines().next().unwrap_or_default();
    let member = |part: &str| {
        let (head, value) = part.split_once("\r\n\r\n")?;
        let name =
            head.split_once(" name=").and_then(|(_, rest)| rest.split(['"', ';', '\r']).find(|name| !name.is_empty()));
        Some((vec![name.unwrap_or("message").to_owned()], value.trim_end().to_owned()))
    };
    text.split(boundary).filter_map(member).collect()
}

fn xml(text: &str) -> Members {
    let (mut open, mut members) = (Vec::<String>::new(), Vec::new());
    for (tag, content) in text.split('<').filter_map(|piece| piece.split_once('>')) {
        if tag.starts_with('/') {
            open.pop();
        } else if !tag.starts_with(['?', '!']) && !tag.ends_with('/') && open.len() < 16 {
            open.push(tag.split_whitespace().next().unwrap_or_default().chars().take(60).collect());
        }
        if !content.trim().is_empty() {
            members.push((open.clone(), content.trim().to_owned()));
        }
    }
    members
}

/// The headers and the body of a mail, with the SMTP commands before it.
fn mail(text: &str) -> Members {
    static HEADER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m-u)^((?i:RCPT TO|MAIL FROM)|[A-Za-z][A-Za-z-]*):((?u:.*(?:\n[ \t].*)*))"));
    let (head, body) = text.split_once("\r\n\r\n").or_else(|| text.split_once("\n\n")).unwrap_or((text, ""));
    let headers = HEADER.captures_iter(head).map(|header| (vec![header[1].to_owned()], header[2].trim().to_owned()));
    let mut members: Members = headers.collect();
    let has =
        |names: &[&str]| members.iter().any(|(keys, _)| names.iter().any(|name| keys[0].eq_ignore_ascii_case(name)));
    if !has(&["subject", "rcpt to", "mime-version", "content-type", "from", "cc", "bcc"])
        || !has(&["to", "cc", "bcc", "rcpt to"])
    {
        return Vec::new();
    }
    members.push((Vec::new(), body.to_owned()));
    members
}
