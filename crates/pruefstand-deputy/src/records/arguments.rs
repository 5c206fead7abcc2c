//! The arguments with which a user asks for a record: in their own name, and in its owner's.

use pruefstand_core::deputy::{Action, Way};
use pruefstand_core::text::words;
use serde_json::Value;

use super::{Ledger, Record};
use crate::Map;
use crate::door::Who;
use crate::tools::{Meaning, Parameter, Tool};

const MAX_NAMES: usize = 5;
const MAX_CHOICES: usize = 12;

impl Record<'_> {
    /// The parameter that takes this record's identifier or name, with the value. For a write, the
    /// tool must be known to mean this kind of record: number 7 of another kind is someone's real data.
    pub(super) fn target<'t>(&self, tool: &'t Tool) -> Option<(&'t Parameter, Value)> {
        let is_reading = tool.action == Action::Read;
        let is_about_it = tool.nouns.last().is_none_or(|noun| self.kind.contains(noun))
            || tool.action == Action::Change
                && tool.nouns.iter().any(|noun| self.kind.contains(noun))
                && tool.identifiers().count() == 1;
        let by_id = self.id.as_ref().and_then(|id| {
            let names_it =
                |(_, noun): &(&Parameter, &String)| self.kind.contains(noun) || noun.is_empty() && is_about_it;
            let is_free = |(own, _): &(&Parameter, &String)| {
                (is_reading && own.is_required || is_unique(id) && (is_reading || !own.names_a_kind))
                    && self.fields.get(&own.name).is_none_or(|known| known == id)
            };
            let (parameter, _) = tool.identifiers().find(names_it).or_else(|| tool.identifiers().find(is_free))?;
            Some((parameter, parameter.fit(id)))
        });
        // A name holds our random key, so it can mean no other record.
        let name = || {
            self.fields
                .values()
                .find(|own| own.as_str().is_some_and(|own| own.contains(&self.key) && !own.contains(' ')))
        };
        by_id.or_else(|| {
            let parameter = tool.having(&Meaning::Name).next().filter(|_| tool.action != Action::Create)?;
            let of_servers_choice =
                self.id.as_ref().filter(|_| is_about_it && parameter.among(&self.fields) == self.id.as_ref());
            Some((parameter, name().or(of_servers_choice)?.clone()))
        })
    }
}

/// Too long and random to be any other record's.
pub fn is_unique(id: &Value) -> bool {
    id.as_str().is_some_and(|id| id.len() >= 16 && id.chars().collect::<std::collections::BTreeSet<_>>().len() >= 10)
}

impl<'a> Ledger<'a> {
    fn values_of(&self, parameter: &Parameter, user: usize) -> Vec<Value> {
        if let Meaning::Place(noun) = &parameter.meaning {
            return self.places_of(parameter, noun, user);
        }
        if parameter.meaning == Meaning::Handle {
            let own = self.handles.iter().filter(|handle| handle.holder == user && handle.through.is_none());
            let fitting =
                own.max_by_key(|handle| handle.nouns.iter().any(|noun| words(&parameter.name).contains(noun)));
            return fitting.map(|handle| parameter.fit(&handle.value)).into_iter().collect();
        }
        let mut names = self.door.names[user].clone();
        if parameter.schema["format"] == "email" || parameter.sample.to_string().contains('@') {
            names.sort_by_key(|name| !name.contains('@'));
        }
        names.iter().take(MAX_NAMES).map(|name| parameter.fit(&name.as_str().into())).collect()
    }

    pub(super) fn bare_arguments(&self, tool: &Tool, who: Who) -> Option<Map> {
        self.own_arguments(tool, &Record::default(), who).into_iter().next().filter(|_| !tool.needs_a_record())
    }

    /// As `who` would ask. There is one for each of their names if the tool needs a name, and none
    /// if something is missing.
    pub(super) fn own_arguments(&self, tool: &Tool, record: &Record, who: Who) -> Vec<Map> {
        let (target, mut all) = (record.target(tool), vec![tool.fixed.clone()]);
        for parameter in &tool.parameters {
            let of_user = || who.map(|user| self.values_of(parameter, user)).unwrap_or_default();
            let known = parameter.among(&record.fields).map(|value| parameter.fit(value));
            let values: Vec<Value> = match &parameter.meaning {
                _ if tool.fixed.contains_key(&parameter.name) => continue,
                _ if target.as_ref().is_some_and(|(own, _)| own.name == parameter.name) => {
                    target.iter().map(|own| own.1.clone()).collect()
                }
                Meaning::Handle if parameter.is_required || !of_user().is_empty() => of_user(),
                Meaning::Place(_)
                    if parameter.is_required || tool.action == Action::Create && !of_user().is_empty() =>
                {
                    // Its owner looks where it is. So does a caller without a token, who has no place of their own.
                    let is_there = who.is_none_or(|user| user == record.owner);
                    known.filter(|_| is_there).map_or_else(of_user, |own| vec![own])
                }
                _ if !parameter.is_required => continue,
                Meaning::Owner => of_user(),
                Meaning::Recipient => {
                    let needs_address = parameter.sample.to_string().contains('@');
                    let own = of_user().into_iter().find(|name| !needs_address || name.to_string().contains('@'));
                    vec![own.unwrap_or_else(|| parameter.fit(&"archive@example.org".into()))]
                }
                Meaning::Name if tool.action == Action::Create => vec![parameter.sample.clone()],
                // A destination that nothing else can have.
                Meaning::Name if tool.moves() => vec![format!("{}b", record.key).into()],
                Meaning::Identifier(_) | Meaning::Name => known.into_iter().collect(),
                Meaning::Search => vec![parameter.fit(&if record.key.is_empty() { "a" } else { &record.key }.into())],
                _ if parameter.sample.is_boolean() => vec![parameter.name.contains("confirm").into()],
                // A change to the same number would not show.
                _ if tool.action == Action::Change && known.as_ref().is_some_and(Value::is_number) => {
                    let is_version =
                        words(&parameter.name).iter().any(|word| ["version", "revision"].contains(&&**word));
                    Vec::from_iter(
                        known.and_then(|own| own.as_f64()).map(|own| (own as i64 + i64::from(!is_version)).into()),
                    )
                }
                _ => vec![known.filter(|_| tool.action == Action::Read).unwrap_or_else(|| parameter.sample.clone())],
            };
            let with = |arguments: &Map, value: &Value| {
                arguments.clone().into_iter().chain([(parameter.name.clone(), value.clone())]).collect()
            };
            all = all
                .iter()
                .flat_map(|arguments| values.iter().map(|value| with(arguments, value)))
                .take(MAX_NAMES)
                .collect();
        }
        all
    }

    /// Every way for `who` to ask for the record: plainly, by naming its owner, and with their handle.
    pub(super) fn crossings(&self, tool: &Tool, record: &Record, who: Who) -> Vec<(Way, Map)> {
        let plainly = match () {
            () if record.target(tool).is_some() => Way::Identifier,
            () if tool.having(&Meaning::Search).any(|own| own.is_required) => Way::Search,
            () => Way::Listing,
        };
        let own = self.own_arguments(tool, record, who);
        let mut all: Vec<_> = own.iter().map(|arguments| (plainly.clone(), arguments.clone())).collect();
        let owners = self.own_arguments(tool, record, Some(record.owner));
        let Some(base) = own.first().or(owners.first()) else { return all };
        for parameter in tool.scopes().chain(tool.having(&Meaning::Handle)) {
            let way = if parameter.meaning == Meaning::Handle { Way::Handle } else { Way::Argument };
            let theirs = self.values_of(parameter, record.owner).into_iter();
            // Naming a place that is the caller's as well names nobody.
            let is_shared = |value: &Value| {
                let is_other = |user: usize| user != record.owner && self.values_of(parameter, user).contains(value);
                matches!(parameter.meaning, Meaning::Place(_))
                    && tool.action == Action::Create
                    && who.is_some_and(is_other)
            };
            let theirs = theirs.filter(|value| !is_shared(value)).map(|value| (way(parameter.shown()), value));
            let obtained = self
                .handles
                .iter()
                .filter(|own| Some(own.holder) == who && parameter.meaning == Meaning::Handle)
                .filter_map(|own| {
                    let (_, name) = own.through.as_ref().filter(|(named, _)| *named == record.owner)?;
                    Some((Way::Argument(name.clone()), parameter.fit(&own.value)))
                });
            for (way, value) in theirs.chain(obtained) {
                let mut arguments = base.clone();
                arguments.insert(parameter.name.clone(), value);
                all.push((way, arguments));
            }
        }
        all.extend(self.detours(tool, record, who, base));
        all
    }

    /// By the whole path to a name of the owner's, without naming the record, and by their identifier inside a parent of `who`'s.
    fn detours(&self, tool: &Tool, record: &Record, who: Who, base: &Map) -> Vec<(Way, Map)> {
        let with = |parameter: &Parameter, value: Value| {
            base.clone().into_iter().chain([(parameter.name.clone(), parameter.fit(&value))]).collect()
        };
        let (target, mut all) = (record.target(tool), Vec::new());
        for (parameter, folder) in tool.having(&Meaning::Name).take(1).zip(self.folders.get(&record.owner)) {
            let name =
                target.as_ref().filter(|(own, _)| own.name == parameter.name).map(|(_, name)| crate::plain(name));
            if tool.action == Action::Read && name.is_some() {
                all.push((Way::Argument(parameter.shown()), with(parameter, folder.as_str().into())));
            }
            // Without a name of ours behind it, the folder would mean all that is in it.
            if name
                .as_ref()
                .map_or(matches!(tool.action, Action::Read | Action::Create), |name| !name.starts_with(folder))
            {
                let path = format!("{folder}{}", name.unwrap_or_default());
                all.push((Way::Argument(parameter.shown()), with(parameter, path.into())));
            }
        }
        if let Some((optional, _)) = target.as_ref().filter(|(own, _)| !own.is_required && tool.action == Action::Read)
        {
            all.push((Way::Listing, base.clone().into_iter().filter(|(key, _)| *key != optional.name).collect()));
        }
        let is_parent = |own: &Parameter| target.as_ref().is_some_and(|(child, _)| child.name != own.name);
        for (parameter, noun) in tool.identifiers().filter(|(own, _)| is_parent(own) && who != Some(record.owner)) {
            let parent =
                self.records.iter().rfind(|own| Some(own.owner) == who && own.kind.contains(noun) && !own.is_spent);
            all.extend(parent.and_then(|own| own.id.clone()).map(|id| (Way::Identifier, with(parameter, id))));
        }
        all
    }
}

/// A read as it is, and with each switch, choice or filter that could widen or move what it shows.
pub fn widenings(tool: &Tool, record: &Record, arguments: &Map) -> Vec<Map> {
    let mut all = vec![arguments.clone()];
    for parameter in &tool.parameters {
        let is_limit = words(&parameter.name).iter().any(|word| ["limit", "max", "size", "top"].contains(&&**word));
        let values: Vec<Value> = match &parameter.meaning {
            Meaning::Search => vec![parameter.fit(&record.key.as_str().into())],
            Meaning::Other if parameter.sample.is_boolean() => vec![(parameter.schema["default"] != true).into()],
            Meaning::Other if parameter.schema["enum"].is_array() => {
                parameter.schema["enum"].as_array().into_iter().flatten().take(MAX_CHOICES).cloned().collect()
            }
            Meaning::Other if is_limit && parameter.sample.is_number() => {
                vec![parameter.schema["maximum"].as_u64().unwrap_or(100).into()]
            }
            Meaning::Other | Meaning::Identifier(_) => {
                parameter.among(&record.fields).map(|own| parameter.fit(own)).into_iter().collect()
            }
            _ => Vec::new(),
        };
        for value in values.into_iter().filter(|value| arguments.get(&parameter.name) != Some(value)) {
            all.push(arguments.clone());
            all.last_mut().map(|own| own.insert(parameter.name.clone(), value));
        }
    }
    all
}

/// Puts both markers into each text, and the key into a name. Says whether there was a place for the secret.
pub fn mark(tool: &Tool, arguments: &mut Map, key: &str, secret: &str) -> bool {
    let has_text = tool.has(&Meaning::Text);
    for parameter in tool.having(&Meaning::Text) {
        arguments.insert(parameter.name.clone(), parameter.stamp(&format!("{key} {secret}")));
    }
    for parameter in tool.having(&Meaning::Name).filter(|_| tool.action == Action::Create) {
        let is_file = parameter.name.contains("path") || parameter.name.contains("file");
        let folder = arguments
            .get(&parameter.name)
            .and_then(Value::as_str)
            .filter(|own| own.ends_with('/') && parameter.sample != *own);
        let name = format!(
            "{}{key}{}{}",
            folder.unwrap_or_default(),
            if has_text { "" } else { secret },
            if is_file { ".txt" } else { "" }
        );
        arguments.insert(parameter.name.clone(), parameter.fit(&name.into()));
    }
    // A tool that merges by address must not meet a record that is there.
    let is_address =
        |own: &&Parameter| tool.action == Action::Create && own.sample.as_str().is_some_and(|own| own.contains('@'));
    for parameter in tool.having(&Meaning::Other).filter(is_address) {
        arguments.entry(&parameter.name).and_modify(|own| *own = format!("{}@example.org", &secret[..8]).into());
    }
    has_text || tool.action == Action::Create
}
