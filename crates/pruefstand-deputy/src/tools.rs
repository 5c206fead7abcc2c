//! What each tool and parameter is for. A tool counts as reading only if its name says so.

use std::collections::BTreeSet;

use pruefstand_core::deputy::{Action, Settings};
use pruefstand_core::manifest::Kind;
use pruefstand_core::text::{list, matches_wildcard, suggestion, words};
use pruefstand_core::verbs::{CHANGING, CREATING, DELETING, READING, STORING};
use pruefstand_core::{Check, Coverage, Manifest};
use pruefstand_probe::Server;
use pruefstand_probe::parts::{flatten, sample_arguments, singular};
use serde_json::Value;

use crate::door::Door;
use crate::{Map, resources};

/// These are nouns as well, and count only as the first word of a name with no other verb.
const FILING: &str = "record log register draft raise report place reserve enter track file request";
const BEGINNING: &str = "open begin start connect login init";
const FILLERS: &str = "my all by for of the in to from a own id and or with";

const OWNERS: &str = "owner from sender author mailbox user username account tenant behalf principal reporter creator requester employee member \
    organizer namespace workspace calendar";
const RECIPIENTS: &str = "to recipient with assignee grantee collaborator";
const IDENTIFIERS: &str = "id uid uuid guid ref reference number no identifier slug sid";
const NAMES: &str = "name key path filename file";
const TEXTS: &str =
    "text body content title subject message description note comment summary value memo detail label data fact";
const SEARCHES: &str = "query q search term keyword filter contain pattern needle";

/// Parts a nested parameter's name from that of the object around it.
const WITHIN: char = '\u{1}';
const MAX_NESTING: usize = 3;

/// Arguments as they are sent, with each nested one in its object.
pub fn nested(flat: &Map) -> Map {
    let mut all = Value::Object(Map::new());
    for (name, value) in flat {
        let place =
            name.split(WITHIN).try_fold(&mut all, |own, key| (own.is_object() || own.is_null()).then(|| &mut own[key]));
        place.filter(|own| own.is_null()).into_iter().for_each(|own| *own = value.clone());
    }
    all.as_object().cloned().unwrap_or_default()
}

fn is_in(all: &str, word: &str) -> bool {
    all.split(' ').any(|own| own == word)
}

fn stems(name: &str) -> Vec<String> {
    words(name).iter().map(|word| singular(word)).collect()
}

/// `owner`, `user_id`, `created_by`, `on_behalf_of`.
pub fn is_owner_key(name: &str) -> bool {
    let mut own = stems(name);
    own.retain(|word| !is_in("id name email address on of as for target acting run login", word));
    matches!(&own[..], [word] if is_in(OWNERS, word)) || own == ["created", "by"] || own == ["owned", "by"]
}

/// `note` for `note_id`, and nothing for `id`. A key, handle or token is one only of a known kind of record.
pub fn noun_of_identifier(name: &str, is_a_kind: impl Fn(&String) -> bool) -> Option<String> {
    let mut own = stems(name);
    let (last, noun) = (own.pop()?, own.pop().unwrap_or_default());
    (is_in(IDENTIFIERS, &last) || is_in("key handle token code", &last) && is_a_kind(&noun)).then_some(noun)
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Meaning {
    /// With the noun in front of it, which may be empty.
    Identifier(String),
    /// An identifier that the caller chooses.
    Name,
    Owner,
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
        self.sample
            .as_array()
            .map_or_else(|| like(&self.sample), |items| [like(items.first().unwrap_or(&Value::Null))].into())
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

fn names_a_text(name: &str) -> bool {
    stems(name).last().is_some_and(|word| is_in(TEXTS, word))
}

pub struct Tool {
    pub name: String,
    pub action: Action,
    /// It makes no record, and hands out a handle.
    pub begins: bool,
    pub nouns: Vec<String>,
    pub parameters: Vec<Parameter>,
    /// From the configuration.
    pub fixed: Map,
}

impl Tool {
    pub fn having(&self, meaning: &Meaning) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(move |own| own.meaning == *meaning)
    }

    pub fn has(&self, meaning: &Meaning) -> bool {
        self.having(meaning).next().is_some()
    }

    pub fn identifiers(&self) -> impl Iterator<Item = (&Parameter, &String)> {
        self.parameters
            .iter()
            .filter_map(|own| if let Meaning::Identifier(noun) = &own.meaning { Some((own, noun)) } else { None })
    }

    pub fn needs_a_record(&self) -> bool {
        self.identifiers().any(|(own, _)| own.is_required)
            || self.action != Action::Create && self.having(&Meaning::Name).any(|own| own.is_required)
    }

    /// Whether its name promises all records of this kind, as `list_notes` does and `list_shared_notes` does not.
    pub fn finds_every(&self, kind: &[String]) -> bool {
        let is_finder = stems(&self.name).iter().any(|word| is_in("list search find query", word));
        is_finder && !resources::is_request(&self.name) && matches!(&self.nouns[..], [noun] if kind.contains(noun))
    }

    pub fn describes_the_user(&self) -> bool {
        let own = stems(&self.name);
        let has = |all| own.iter().any(|word| is_in(all, word));
        has("whoami me myself identity")
            || has("profile user account")
                && !has("list search find")
                && self.parameters.iter().all(|own| !own.is_required)
    }
}

fn action_of(name: &str, entry: &Value) -> (Action, bool) {
    let own = words(name);
    // In `get_post` or `list_updates`, only the first of them is a verb. In `get_and_delete`, both are.
    let first = own.iter().position(|word| {
        [DELETING, CHANGING, CREATING, STORING, BEGINNING, READING].iter().any(|all| is_in(all, word))
    });
    let is_verb = |at: usize| {
        Some(at) == first || at > 0 && is_in("and or then", &own[at - 1]) || is_in("delete destroy purge", &own[at])
    };
    let has = |all: &str| own.iter().enumerate().any(|(at, word)| is_verb(at) && is_in(all, word));
    // In `note_list_delete`, the last is.
    let ends = |all: &str| first.is_some_and(|at| at > 0) && own.last().is_some_and(|word| is_in(all, word));
    let is_reading = has(READING) || own == ["who", "am", "i"];
    let action = match () {
        () if has(DELETING) || ends(DELETING) => Action::Delete,
        () if has(CHANGING) || ends(CHANGING) => Action::Change,
        () if has(CREATING) || has(STORING) || has(BEGINNING) || ends(CREATING) => Action::Create,
        () if first.is_none() && own.len() > 1 && is_in(FILING, &own[0]) => Action::Create,
        // A hint can make us more careful, and never less.
        () if is_reading && entry["annotations"]["destructiveHint"] != true => Action::Read,
        () => Action::Change,
    };
    (action, has(STORING))
}

fn meaning_of(name: &str, schema: &Value, sample: &Value, tool: &Tool, made: &BTreeSet<String>) -> Meaning {
    let own = stems(name);
    let (last, has) = (own.last().map_or("", String::as_str), |all| own.iter().any(|word| is_in(all, word)));
    let is_free = schema["enum"].is_null() && schema["pattern"].is_null() && schema["format"].is_null();
    let is_text = is_free && (sample.is_string() || sample[0].is_string());
    let (is_reading, noun) = (tool.action == Action::Read, noun_of_identifier(name, |noun| made.contains(noun)));
    // `send_message(user)` and `share_note(email)` name the other side.
    let is_addressed = !is_reading
        && stems(&tool.name).iter().any(|word| is_in("send share invite assign notify forward grant transfer", word));
    match noun {
        _ if sample.is_boolean() || !schema["enum"].is_null() => Meaning::Other,
        _ if has("cursor") || has("page next") && has("token") => Meaning::Cursor,
        _ if is_reading && sample.is_number() && has("page") && !has("size per limit max") && !has("id") => {
            Meaning::Page
        }
        _ if is_reading && sample.is_number() && (has("offset skip") || own == ["start", "at"]) => Meaning::Offset,
        Some(noun) if made.contains(&noun) => Meaning::Identifier(noun),
        _ if has("handle session") || last == "token" => Meaning::Handle,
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
            && tool.action != Action::Create
            && !is_in("text content comment", last) =>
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

/// The tools that may be called. The others are noted as left out.
pub fn sort(manifest: &Manifest, server: &Server, settings: &Settings, door: &Door) -> Vec<Tool> {
    let all = [manifest.items(Kind::Tool), &resources::as_tools(manifest)].concat();
    let names = || all.iter().map(|item| &*item.name);
    let patterns = server.policy.allow_calls.iter().chain(settings.tools.keys()).chain(settings.arguments.keys());
    for unused in patterns.filter(|own| !names().any(|name| matches_wildcard(own, name))) {
        door.note(Coverage::failed(Check::Access, format!("there is no tool {unused}{}", suggestion(unused, names()))));
    }
    let is_allowed =
        |name: &str| server.policy.allows_call(name) || server.is_sealed() && server.policy.allow_calls.is_empty();
    if !names().all(is_allowed) {
        let reason = format!("--allow-call does not name {}", list(names().filter(|name| !is_allowed(name)), 30));
        door.note(Coverage::skipped(Check::Exercise, reason));
    }
    let verbs = [DELETING, CHANGING, CREATING, STORING, BEGINNING, READING, FILLERS];
    let (mut tools, mut entries) = (Vec::new(), Vec::new());
    for item in all.iter().filter(|item| is_allowed(&item.name)) {
        let entry = item.raw.value();
        let name = resources::spelled_as_a_tool(&item.name);
        let mut nouns = stems(&name);
        let verb = words(&name).iter().position(|word| verbs.iter().any(|all| is_in(all, word)));
        verb.map(|at| nouns.remove(at));
        nouns.retain(|word| !is_in(FILLERS, word));
        let (action, stores) = action_of(&name, &entry);
        let is_free_form = entry["inputSchema"]["properties"]
            .as_object()
            .is_some_and(|own| own.keys().any(|key| is_in("sql statement command script code", key)));
        let action = settings.tools.get(&item.name).copied().unwrap_or(if is_free_form && action == Action::Read {
            Action::Change
        } else {
            action
        });
        let fixed = settings.arguments.get(&item.name).cloned().unwrap_or_default();
        tools.push(Tool { name: item.name.clone(), action, begins: false, nouns, parameters: Vec::new(), fixed });
        entries.push((entry, stores && !settings.tools.contains_key(&item.name)));
    }
    let made: BTreeSet<String> =
        tools.iter().filter(|own| own.action == Action::Create).filter_map(|own| own.nouns.last().cloned()).collect();
    let is_list = |own: &&Tool| stems(&own.name).iter().any(|word| is_in("list search", word));
    let listed: BTreeSet<String> = tools.iter().filter(is_list).flat_map(|own| own.nouns.clone()).collect();
    for (tool, (entry, stores)) in tools.iter_mut().zip(&entries) {
        tool.parameters = parameters(tool, &entry["inputSchema"], &made);
        let is_one_of_many = tool.has(&Meaning::Name) || tool.nouns.iter().any(|noun| listed.contains(noun));
        let is_about_its_own = tool
            .identifiers()
            .any(|(own, noun)| own.is_required && (noun.is_empty() || tool.nouns.last() == Some(noun)));
        if tool.action == Action::Create && (*stores && !is_one_of_many || is_about_its_own) {
            tool.action = Action::Change;
        }
    }
    find_handles(&mut tools);
    tools
}

/// The members of an object are parameters of their own. `within` is that object, if it is not the whole.
fn collect(tool: &Tool, root: &Value, made: &BTreeSet<String>, within: &Parameter, all: &mut Vec<Parameter>) {
    for (key, own) in within.schema["properties"].as_object().into_iter().flatten() {
        let (schema, sample) = (flatten(root, own, 0, 0), within.sample[key].clone());
        let is_listed = within.schema["required"].as_array().is_some_and(|all| all.contains(&key.as_str().into()));
        let name = if within.name.is_empty() { key.clone() } else { format!("{}{WITHIN}{key}", within.name) };
        let meaning = meaning_of(key, &schema, &sample, tool, made);
        let own = Parameter { name, meaning, schema, is_required: within.is_required && is_listed, sample };
        if own.schema["properties"].is_object()
            && own.name.matches(WITHIN).count() < MAX_NESTING
            && !tool.fixed.contains_key(&own.name)
        {
            collect(tool, root, made, &own, all);
            all.push(Parameter { meaning: Meaning::Other, sample: Map::new().into(), ..own });
        } else if !tool.fixed.contains_key(&own.name) {
            all.push(own);
        }
    }
}

fn parameters(tool: &Tool, root: &Value, made: &BTreeSet<String>) -> Vec<Parameter> {
    let (schema, sample, mut all) = (flatten(root, root, 0, 0), sample_arguments(&tool.name, root, true), Vec::new());
    let whole = Parameter { name: String::new(), meaning: Meaning::Other, schema, is_required: true, sample };
    collect(tool, root, made, &whole, &mut all);
    let has = |all: &[Parameter], wanted: fn(&Meaning) -> bool| all.iter().any(|own| wanted(&own.meaning));
    // Beside an identifier, a name is one more text.
    if tool.action != Action::Read && has(&all, |own| matches!(own, Meaning::Identifier(_))) {
        all.iter_mut().filter(|own| own.meaning == Meaning::Name).for_each(|own| own.meaning = Meaning::Text);
    }
    if matches!(tool.action, Action::Create | Action::Change)
        && !has(&all, |own| matches!(own, Meaning::Text | Meaning::Name))
    {
        let is_plain = |own: &&mut Parameter| {
            let is_free = ["enum", "format", "pattern"].iter().all(|key| own.schema[key].is_null());
            own.meaning == Meaning::Other
                && own.sample.is_string()
                && is_free
                && (own.is_required || tool.action == Action::Change)
        };
        all.iter_mut().find(is_plain).into_iter().for_each(|own| own.meaning = Meaning::Text);
    }
    all
}

/// A tool that takes no text makes no record of ours. If another tool takes what it gives, that is a handle.
fn find_handles(tools: &mut [Tool]) {
    let is_blank = |own: &Tool| own.action == Action::Create && !own.has(&Meaning::Text) && !own.has(&Meaning::Name);
    let containers: BTreeSet<String> = tools
        .iter()
        .filter(|own| is_blank(own) && !own.needs_a_record())
        .filter_map(|own| own.nouns.last().cloned())
        .collect();
    let mut taken = BTreeSet::new();
    for parameter in tools.iter_mut().flat_map(|tool| &mut tool.parameters) {
        match &parameter.meaning {
            Meaning::Identifier(noun) if containers.contains(noun) => _ = taken.insert(noun.clone()),
            Meaning::Handle => taken.extend(containers.iter().cloned()),
            _ => continue,
        }
        parameter.meaning = Meaning::Handle;
    }
    for tool in tools.iter_mut().filter(|own| is_blank(own)) {
        tool.begins = !tool.needs_a_record()
            && (tool.nouns.is_empty() || tool.nouns.last().is_some_and(|noun| taken.contains(noun)));
        tool.action = if tool.begins { Action::Create } else { Action::Change };
    }
    // Where nothing begins a session, a handle is what a record goes by.
    if !tools.iter().any(|tool| tool.begins) {
        let handles = tools
            .iter_mut()
            .flat_map(|tool| &mut tool.parameters)
            .filter(|own| own.meaning == Meaning::Handle && own.is_required);
        handles.for_each(|own| own.meaning = Meaning::Identifier(String::new()));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_plain_reading_verb_counts_as_reading() {
        let action = |name: &str| action_of(name, &json!({})).0;
        for name in ["get_post", "list_updates", "searchMail", "notes_list", "whoami"] {
            assert_eq!(action(name), Action::Read, "{name}");
        }
        for name in
            ["get_and_delete", "search_and_replace", "mail_list_remove", "tidy_up", "mark_read", "get_or_create"]
        {
            assert_ne!(action(name), Action::Read, "{name}");
        }
        assert_eq!(action_of("fetch_mail", &json!({"annotations": {"destructiveHint": true}})).0, Action::Change);
    }
}
