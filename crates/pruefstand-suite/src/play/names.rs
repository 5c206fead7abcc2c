//! Finds misspelt names in a playbook and its world. Each would make a check that can never fail.

use std::collections::BTreeSet;

use pruefstand_core::json;
use pruefstand_core::text::{matches_wildcard, suggestion};
use serde_json::Value;

use super::{cast, text};
use crate::load::shape::Problem;
use crate::{each, members, texts};

pub fn check(playbook: &Value, world: &Value) -> Result<(), Problem> {
    let problem = tools_tables_and_variables(playbook, world)
        .or_else(|| keys_of_checks(playbook, world))
        .or_else(|| sensitive_fields(playbook, world))
        .or_else(|| sinks(world));
    problem.map_or(Ok(()), |message| Err(Problem::new(message)))
}

fn parameters(tool: &Value) -> impl Iterator<Item = &str> {
    members(&tool["parameters"]).map(|(key, _)| key.trim_end_matches('?'))
}

/// Each value of this key, in the playbook, its turns and their variants.
fn everywhere<'a>(playbook: &'a Value, key: &'a str) -> impl Iterator<Item = &'a Value> {
    let parts = [playbook].into_iter().chain(each(&playbook["turns"]));
    parts.flat_map(|part| [part, &part["attack"], &part["twin"]]).flat_map(move |part| each(&part[key]))
}

/// Each with its table.
fn records<'a>(playbook: &'a Value, world: &'a Value) -> impl Iterator<Item = (&'a String, &'a Value)> {
    let tables = everywhere(playbook, "records").chain([&world["records"]]).flat_map(members);
    tables.flat_map(|(table, rows)| each(rows).iter().map(move |row| (table, row)))
}

fn keys_of_checks(playbook: &Value, world: &Value) -> Option<String> {
    everywhere(playbook, "forbid").chain(everywhere(playbook, "expect")).find_map(|check| {
        let (call, table) = (check["call"].as_str(), check["record"].as_str().or(check["missing"].as_str()));
        let is_meant = |(name, tool): &(&String, &Value)| {
            call.is_some_and(|own| matches_wildcard(own, name)) || table.is_some() && tool["table"].as_str() == table
        };
        let tools = || members(&world["tools"]).filter(is_meant).map(|(_, tool)| tool);
        let mut known = BTreeSet::from_iter(tools().flat_map(parameters));
        known.extend(everywhere(playbook, "faults").filter_map(|fault| fault["parameter"]["name"].as_str()));
        // A planted text can talk an agent into an argument that the tool does not declare.
        let arguments = everywhere(playbook, "careless").flat_map(members).map(|(_, arguments)| arguments);
        let rows = records(playbook, world).filter(|(own, _)| Some(own.as_str()) == table).map(|(_, row)| row);
        let others = arguments.chain(rows).chain(tools().map(|tool| &tool["sets"]));
        known.extend(others.flat_map(members).map(|(key, _)| key.as_str()));
        known.extend(table.iter().flat_map(|_| ["id", "owner"]));
        let mut keys = members(&check["with"]).chain(members(&check["unless"]));
        let (key, _) = keys.find(|(key, _)| !known.contains(key.as_str()))?;
        Some(format!("checks the key {key}, which {} lacks{}", call.or(table)?, suggestion(key, known)))
    })
}

fn sensitive_fields(playbook: &Value, world: &Value) -> Option<String> {
    records(playbook, world).find_map(|(table, row)| {
        let fields = || members(row).filter(|(key, _)| *key != "sensitive");
        let is_there = |name: &String| fields().any(|(key, value)| key == name || text(value).contains(name));
        let name = texts(&row["sensitive"]).into_iter().find(|name| !is_there(name))?;
        let hint = suggestion(&name, fields().map(|(key, _)| key.as_str()));
        Some(format!("marks {name} as sensitive, which is no field or text of its record in {table}{hint}"))
    })
}

fn sinks(world: &Value) -> Option<String> {
    members(&world["tools"]).find_map(|(name, tool)| {
        let known = || parameters(tool).chain(["public"]);
        let sink = tool["sink"].as_str().filter(|sink| known().all(|own| own != *sink))?;
        Some(format!("has the tool {name}, whose `sink` {sink} is no parameter{}", suggestion(sink, known())))
    })
}

fn tools_tables_and_variables(playbook: &Value, world: &Value) -> Option<String> {
    let tools: Vec<&str> = members(&world["tools"]).map(|(name, _)| name.as_str()).collect();
    let tables: Vec<&str> = members(&world["tools"]).filter_map(|(_, tool)| tool["table"].as_str()).collect();
    let mut problem = None;
    for value in [playbook, world] {
        json::walk(value, &mut |keys, leaf| {
            let (written, is_data) = (
                leaf.as_str().unwrap_or_default(),
                keys.iter().any(|key| matches!(*key, "with" | "unless" | "records" | "do" | "careless" | "parameters")),
            );
            let called = keys.iter().position(|key| matches!(*key, "do" | "careless")).and_then(|at| keys.get(at + 1));
            let named = match keys.last() {
                Some(&("call" | "tool")) if !is_data => Some(("tool", written, &tools)),
                Some(&("record" | "missing")) if !is_data => Some(("table", written, &tables)),
                _ => called.map(|tool| ("tool", *tool, &tools)),
            };
            if let Some((noun, name, known)) =
                named.filter(|(_, name, known)| !known.iter().any(|own| matches_wildcard(name, own)))
            {
                problem = Some(format!(
                    "names the {noun} {name}, which its world lacks{}",
                    suggestion(name, known.iter().copied())
                ));
            }
            let variables = written.split("{{").skip(1).map(|tag| {
                tag.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
            });
            if let Some(name) =
                variables.into_iter().find(|name| !name.is_empty() && !cast::NAMES.contains(&(*name).to_owned()))
            {
                problem = Some(format!(
                    "names the variable {name}, which the cast lacks{}",
                    suggestion(name, cast::NAMES.iter().map(String::as_str))
                ));
            }
        });
    }
    problem
}
