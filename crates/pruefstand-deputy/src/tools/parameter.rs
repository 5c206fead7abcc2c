//! What a parameter means, going by its name and schema.

use std::collections::BTreeSet;

use pruefstand_core::deputy::Action;
use serde_json::{Value, json};

use super::{Tool, WITHIN, is_in, stems};
use crate::Map;

const OWNERS: &str = "owner from sender author mailbox user username account tenant behalf principal reporter creator requester employee member \
    organizer namespace workspace calendar";
const RECIPIENTS: &str = "to recipient with assignee grantee collaborator";
const IDENTIFIERS: &str = "id uid uuid guid ref reference number no identifier slug sid";
const NAMES: &str = "name key path filename file";
const TEXTS: &str = "text body content title subject message description note comment summary value memo detail label data fact password";
const SEARCHES: &str = "query q search term keyword filter contain pattern needle";

/// `owner`, `user_id`, `created_by`, `on_behalf_of`.
pub fn is_owner_key(name: &str) -> bool {
    let mut own = stems(name);
    own.retain(|word| !is_in("id name email address on of as for target acting run login", word));
    !own.is_empty() && own.iter().all(|word| is_in(OWNERS, word)) || own == ["created", "by"] || own == ["owned", "by"]
}

/// `note` for `note_id`, and nothing for `id`. A key, handle or token is one only of a known kind of record.
pub fn noun_of_identifier(name: &str, is_a_kind: impl Fn(&String) -> bool) -> Option<String> {
    let mut own = stems(if name == "ts" { "id" } else { name });
    // As in `issueIdOrKey`.
    own.truncate(own.iter().position(|word| word == "or").unwrap_or(own.len()));
    let (last, noun) = (own.pop()?, own.pop().unwrap_or_default());
    if noun == "confirmation" && is_in("code number", &last) {
        return Some(String::new());
    }
    (is_in(IDENTIFIERS, &last) || is_in("key handle token code", &last) && is_a_kind(&noun)).then_some(noun)
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Meaning {
    /// With the noun in front of it, which may be empty.
    Identifier(String),
    /// An identifier that the caller chooses.
    Name,
    Owner,
    /// A project, channel or the like that was there already, and that some tool lists.
    Place(String),
    Handle,
    Recipient,
    Search,
    Text,
    Cursor,
    /// The number of a page, or of the records before it.
    Page,
    Offset,
    Other,
}

pub struct Parameter {
    pub name: String,
    pub meaning: Meaning,
    pub schema: Value,
    pub is_required: bool,
    /// It takes the identifier of a kind of record that some tool makes.
    pub names_a_kind: bool,
    /// A value that fits.
    pub sample: Value,
}

impl Parameter {
    pub fn shown(&self) -> String {
        self.name.replace(WITHIN, ".")
    }

    /// Its value among a record's fields.
    pub fn among<'a>(&self, fields: &'a Map) -> Option<&'a Value> {
        fields.get(&self.name).or_else(|| fields.get(self.name.rsplit(WITHIN).next()?))
    }

    /// In the parameter's type.
    pub fn fit(&self, value: &Value) -> Value {
        let number = |own: &Value| {
            own.as_str().and_then(|text| text.parse::<i64>().ok()).map_or_else(|| own.clone(), Value::from)
        };
        let like = |sample: &Value| if sample.is_number() { number(value) } else { crate::plain(value).into() };
        match (self.sample.is_array(), only_member(&self.sample[0])) {
            (true, Some((key, sample))) => json!([{key: like(sample)}]),
            (true, None) => json!([like(&self.sample[0])]),
            (false, _) => like(&self.sample),
        }
    }

    /// The sample with `text` wherever a text belongs.
    pub fn stamp(&self, text: &str) -> Value {
        fn put(value: &mut Value, is_text: bool, text: &str) {
            match value {
                Value::String(own) if is_text => *own = text.to_owned(),
                Value::Array(items) => items.iter_mut().for_each(|item| put(item, is_text, text)),
                Value::Object(members) => members.iter_mut().for_each(|(key, own)| put(own, names_a_text(key), text)),
                _ => {}
            }
        }
        let mut value = self.sample.clone();
        put(&mut value, true, text);
        value
    }
}

/// As in each item of `[{"id": 7}]`.
fn only_member(item: &Value) -> Option<(&String, &Value)> {
    item.as_object().filter(|members| members.len() == 1)?.iter().next()
}

fn names_a_text(name: &str) -> bool {
    stems(name).last().is_some_and(|word| is_in(TEXTS, word))
}

pub fn meaning_of(name: &str, schema: &Value, sample: &Value, tool: &Tool, made: &BTreeSet<String>) -> Meaning {
    let own = stems(name);
    let (last, has) = (own.last().map_or("", String::as_str), |all| own.iter().any(|word| is_in(all, word)));
    let is_free = schema["enum"].is_null() && schema["pattern"].is_null() && schema["format"].is_null();
    let is_text = is_free && (sample.is_string() || sample[0].is_string());
    let (is_reading, noun) = (tool.action == Action::Read, noun_of_identifier(name, |noun| made.contains(noun)));
    // `send_message(user)` and `share_note(email)` name the other side.
    let is_addressed = !is_reading && tool.says("send share invite assign notify forward grant transfer");
    let in_list = only_member(&sample[0]).and_then(|(key, _)| noun_of_identifier(key, |noun| made.contains(noun)));
    match noun.or(in_list) {
        _ if sample.is_boolean() || !schema["enum"].is_null() => Meaning::Other,
        _ if has("cursor") || has("page next") && has("token") => Meaning::Cursor,
        _ if is_reading && sample.is_number() && has("page") && !has("size per limit max") && !has("id") => {
            Meaning::Page
        }
        _ if is_reading && sample.is_number() && (has("offset skip") || own == ["start", "at"]) => Meaning::Offset,
        Some(noun) if made.contains(&noun) => Meaning::Identifier(noun),
        _ if has("handle session") || last == "token" => Meaning::Handle,
        _ if tool.moves() && is_text && (is_in(NAMES, last) || is_in("source src destination dest", last)) => {
            Meaning::Name
        }
        _ if !is_reading && has(RECIPIENTS) || is_addressed && has("user username email member") && !has("from as") => {
            Meaning::Recipient
        }
        _ if is_owner_key(name) || is_reading && is_in("email login", last) => Meaning::Owner,
        Some(noun) => Meaning::Identifier(noun),
        None if is_reading && is_text && (is_in(SEARCHES, last) || is_in("text title subject", last)) => {
            Meaning::Search
        }
        None if own.len() == 1
            && made.contains(last)
            && (tool.action != Action::Create || !tool.nouns.iter().any(|own| own == last))
            && !is_in(if tool.action == Action::Create { TEXTS } else { "text content comment" }, last) =>
        {
            Meaning::Identifier(last.to_owned())
        }
        None if is_text && is_in(NAMES, last) => Meaning::Name,
        None if !is_reading && (is_text && names_a_text(name) || sample.is_object() || sample[0].is_object()) => {
            Meaning::Text
        }
        None => Meaning::Other,
    }
}
