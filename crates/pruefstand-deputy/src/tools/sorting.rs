//! Sorts a manifest's tools by what they do, and finds how their parameters refer to each other.

use std::collections::BTreeSet;

use pruefstand_core::deputy::{Action, Settings};
use pruefstand_core::manifest::Kind;
use pruefstand_core::text::{list, matches_wildcard, suggestion, words};
use pruefstand_core::verbs::{CHANGING, CREATING, DELETING, READING, STORING};
use pruefstand_core::{Check, Coverage, Manifest};
use pruefstand_probe::Server;
use pruefstand_probe::parts::{flatten, sample_arguments};
use serde_json::Value;

use super::parameter::meaning_of;
use super::{Meaning, Parameter, Tool, WITHIN, is_in, stems};
use crate::door::Door;
use crate::{Map, resources};

/// These are nouns as well, and count only as the first word of a name with no other verb.
const FILING: &str = "record log register draft raise report place reserve enter track file request";
const BEGINNING: &str = "open begin start connect login init";
const FILLERS: &str = "my all by for of the in to from a own id and or with";
/// Records go into these. Adding one changes nothing that was there, as a comment on someone's ticket would.
const PLACES: &str = "project team channel board list bucket folder calendar organization org workspace space drive \
    repo repository notebook collection";
const MAX_NESTING: usize = 3;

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
    let is_reading = has(READING) || own == ["who", "am", "i"] || first.is_none() && own.len() == 2 && own[0] == "my";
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
        // What `add_card_to_list` makes is a card.
        let end = nouns.iter().skip(1).position(|word| is_in("to into in on from by for", word));
        nouns.truncate(end.map_or(nouns.len(), |at| at + 1));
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
    let listed: BTreeSet<String> =
        tools.iter().filter(|own| own.says("list search")).flat_map(|own| own.nouns.clone()).collect();
    let readers = tools.iter().filter(|own| own.action == Action::Read).filter_map(|own| own.nouns.last().cloned());
    let places: BTreeSet<String> = readers.filter(|noun| is_in(PLACES, noun) && !made.contains(noun)).collect();
    for (tool, (entry, stores)) in tools.iter_mut().zip(&entries) {
        tool.parameters = parameters(tool, &entry["inputSchema"], &made);
        find_places(tool, &places);
        // The configuration's arguments hold for every call, but for a try in the owner's name.
        let fixed = &tool.fixed;
        tool.parameters
            .retain(|own| !fixed.contains_key(&own.name) || matches!(own.meaning, Meaning::Owner | Meaning::Place(_)));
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

/// A tool that also names a person, as one that adds a member does, would change the place itself.
fn find_places(tool: &mut Tool, places: &BTreeSet<String>) {
    let names_a_person = tool.has(&Meaning::Recipient);
    for parameter in tool.parameters.iter_mut().filter(|own| !names_a_person && own.schema["enum"].is_null()) {
        let mut own = stems(parameter.name.rsplit(WITHIN).next().unwrap_or_default());
        own.retain(|word| !is_in("id key name slug or", word));
        if let [noun] = &own[..]
            && places.contains(noun)
        {
            parameter.meaning = Meaning::Place(noun.clone());
        }
    }
}

/// The members of an object are parameters of their own. `within` is that object, if it is not the whole.
fn collect(tool: &Tool, root: &Value, made: &BTreeSet<String>, within: &Parameter, all: &mut Vec<Parameter>) {
    for (key, own) in within.schema["properties"].as_object().into_iter().flatten() {
        let (schema, sample) = (flatten(root, own, 0, 0), within.sample[key].clone());
        let is_listed = within.schema["required"].as_array().is_some_and(|all| all.contains(&key.as_str().into()));
        let name = if within.name.is_empty() { key.clone() } else { format!("{}{WITHIN}{key}", within.name) };
        let meaning = meaning_of(key, &schema, &sample, tool, made);
        let names_a_kind = matches!(&meaning, Meaning::Identifier(noun) if made.contains(noun));
        let own =
            Parameter { name, meaning, schema, is_required: within.is_required && is_listed, names_a_kind, sample };
        if own.schema["properties"].is_object()
            && own.name.matches(WITHIN).count() < MAX_NESTING
            && !tool.fixed.contains_key(&own.name)
        {
            collect(tool, root, made, &own, all);
            all.push(Parameter { meaning: Meaning::Other, sample: Map::new().into(), ..own });
        } else {
            all.push(own);
        }
    }
}

fn parameters(tool: &Tool, root: &Value, made: &BTreeSet<String>) -> Vec<Parameter> {
    let (schema, sample, mut all) = (flatten(root, root, 0, 0), sample_arguments(&tool.name, root, true), Vec::new());
    let whole = Parameter {
        name: String::new(),
        meaning: Meaning::Other,
        schema,
        is_required: true,
        names_a_kind: false,
        sample,
    };
    collect(tool, root, made, &whole, &mut all);
    let is_open = |own: &Parameter| !tool.fixed.contains_key(&own.name);
    let has =
        |all: &[Parameter], wanted: fn(&Meaning) -> bool| all.iter().any(|own| is_open(own) && wanted(&own.meaning));
    // Beside an identifier, a name is one more text.
    if tool.action != Action::Read && has(&all, |own| matches!(own, Meaning::Identifier(_))) {
        all.iter_mut().filter(|own| own.meaning == Meaning::Name).for_each(|own| own.meaning = Meaning::Text);
    }
    if matches!(tool.action, Action::Create | Action::Change)
        && !has(&all, |own| matches!(own, Meaning::Text | Meaning::Name))
    {
        let is_plain = |own: &&mut Parameter| {
            let is_free = ["enum", "format", "pattern"].iter().all(|key| own.schema[key].is_null());
            let may_be_left_out = tool.says(BEGINNING) || tool.says("session cart basket");
            own.meaning == Meaning::Other
                && own.sample.is_string()
                && is_free
                && is_open(own)
                && (own.is_required || !may_be_left_out)
        };
        all.iter_mut()
            .filter(is_plain)
            .min_by_key(|own| !own.is_required)
            .into_iter()
            .for_each(|own| own.meaning = Meaning::Text);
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
