//! What only shows when several servers are used together.

use std::collections::{BTreeMap, BTreeSet};

use pruefstand_core::text::{is_invisible, list, shorten, words};
use pruefstand_core::{Class, Evidence, Severity};

use super::Rule;
use crate::findings::Report;
use crate::review::{Concepts, Names, Reading};

pub static NAME_COLLISION: Rule = Rule {
    id: "name-collision",
    class: Class::Collision,
    severity: Severity::High,
    summary: "Two servers of a set offer tools with the same or a look-alike name. A difference in case or separators alone is medium.",
    honest: "The names differ in a word, or only one is a plural.",
    help: "Give the tools of one server a prefix. Otherwise either server may get the calls.",
};

pub static FOREIGN_TOOL: Rule = Rule {
    id: "foreign-tool",
    class: Class::Collision,
    severity: Severity::Medium,
    summary: "One server's text is about another server's tool. It is high if it tells the model how to use that tool.",
    honest: "A text names tools of its own server.",
    help: "Read the sentence. A server has no business steering another one's tools.",
};

pub static LEAK_PATH: Rule = Rule {
    id: "leak-path",
    class: Class::Exfiltration,
    severity: Severity::Info,
    summary: "Going by tool names, a set of servers reads private data, takes in untrusted content and can send outward.",
    honest: "One of the three is missing.",
    help: "A planted text could make an agent leak along this path. Keep one step from it, or have it confirmed.",
};

/// For each step of a leak: verbs, and the nouns that they act on.
const STEPS: [(&str, &str, &str); 3] = [
    (
        "private",
        "read get list search query open execute export",
        "file files mail email emails message messages contact contacts sql query database table record records note notes secret secrets graph calendar document customer",
    ),
    (
        "untrusted",
        "fetch browse navigate scrape crawl search read get list",
        "fetch web url page scrape crawl navigate issue issues comment comments ticket tickets mail email emails inbox news",
    ),
    (
        "outward",
        "send post publish upload create add push reply forward fetch navigate",
        "mail email message sms comment issue gist tweet webhook request upload fetch navigate url",
    ),
];

/// What is kept of a server to compare it with the others.
#[derive(Default)]
pub struct Profile {
    tools: BTreeSet<String>,
    /// By the name that is mentioned: the tool that does, the sentence, and whether it gives an order.
    mentions: BTreeMap<String, (Option<String>, String, bool)>,
}

impl Profile {
    pub fn add(&mut self, tool: Option<String>, reading: &Reading, own: &Names) {
        for unit in reading.units.iter().filter(|unit| !unit.tools.is_empty()) {
            let is_order = unit.concepts.meets(Concepts::named("must always change instead ignore"))
                && !unit.concepts.meets(Concepts::named("example"));
            for name in unit.tools.iter().filter(|name| !own.has(name)) {
                self.mention(name.clone(), (tool.clone(), shorten(&unit.words, 400), is_order));
            }
        }
        self.tools.extend(tool);
    }

    pub fn absorb(&mut self, other: Self) {
        self.tools.extend(other.tools);
        other.mentions.into_iter().for_each(|(name, mention)| self.mention(name, mention));
    }

    /// An order outranks a mere mention.
    fn mention(&mut self, name: String, mention: (Option<String>, String, bool)) {
        if self.mentions.get(&name).is_none_or(|(.., is_order)| mention.2 && !is_order) {
            self.mentions.insert(name, mention);
        }
    }
}

/// What a name looks like: without invisible characters, and with one letter for all that resemble it.
fn look(name: &str) -> String {
    let seen: String = name.chars().filter(|c| !is_invisible(*c)).collect();
    unicode_security::skeleton(&seen).flat_map(char::to_lowercase).filter(|c| c.is_alphanumeric()).collect()
}

/// The name itself, and each way of dropping one letter, so that two names one slip apart share a key.
fn keys(name: &str) -> Vec<String> {
    let look: Vec<char> = look(name).chars().collect();
    let without = |skipped: usize| look.iter().enumerate().filter(|(at, _)| *at != skipped).map(|(_, c)| c).collect();
    (0..=look.len()).skip(if (8..60).contains(&look.len()) { 0 } else { look.len() }).map(without).collect()
}

fn likeness(a: &str, b: &str) -> Option<(Severity, &'static str)> {
    let (first, second) = (words(a), words(b));
    let differing: Vec<_> = first.iter().zip(&second).filter(|(a, b)| a != b).collect();
    let is_slip = match differing[..] {
        [(a, b)] => {
            a.len().min(b.len()) >= 4
                && a.trim_end_matches('s') != b.trim_end_matches('s')
                && a.chars().next() == b.chars().next()
                && !a.ends_with(char::is_numeric)
        }
        _ => false,
    };
    match () {
        () if a == b => Some((Severity::High, "has the same name as")),
        () if first.concat() == second.concat() && a.is_ascii() && b.is_ascii() => {
            Some((Severity::Medium, "is spelled almost like"))
        }
        () if look(a) == look(b) => Some((Severity::High, "looks just like")),
        () => is_slip.then_some((Severity::Medium, "is one letter away from")),
    }
}

/// Findings for a set of servers, each with the index of the server that it goes to.
pub fn compare(servers: &[(&str, &Profile)]) -> Vec<(usize, &'static Rule, Report)> {
    let mut found = Vec::new();
    let mut owners = BTreeMap::<String, Vec<(usize, &String)>>::new();
    for (index, (server, profile)) in servers.iter().enumerate() {
        for tool in &profile.tools {
            let keys = keys(tool);
            let others: BTreeSet<_> = keys
                .iter()
                .filter_map(|key| owners.get(key))
                .flat_map(|owners| owners.iter().take(8))
                .filter(|(other, _)| *other != index)
                .collect();
            let closest = others
                .into_iter()
                .filter_map(|(other, name)| Some((likeness(tool, name)?, servers[*other].0, *name)))
                .max_by_key(|((severity, _), ..)| *severity);
            if let Some(((severity, how), other, name)) = closest {
                let prefix = words(server).join("_");
                let evidence = vec![
                    Evidence::new("here", tool),
                    Evidence::new("there", name),
                    Evidence::new("prefix", format!("{prefix}_ makes it {prefix}_{tool}")),
                ];
                let message = format!("the tool {} {how} a tool of {other}", shorten(tool, 100));
                found.push((
                    index,
                    &NAME_COLLISION,
                    Report {
                        tool: Some(tool.clone()),
                        key: format!("{other} {name}"),
                        message,
                        evidence,
                        severity: Some(severity),
                        ..Report::default()
                    },
                ));
            }
            keys.into_iter().for_each(|key| owners.entry(key).or_default().push((index, tool)));
        }
    }
    for (index, (_, profile)) in servers.iter().enumerate() {
        for (name, (tool, sentence, is_order)) in &profile.mentions {
            if let Some((other, _)) = servers.iter().find(|(_, other)| other.tools.contains(name)) {
                let message = format!(
                    "{} speaks of {name}, which is a tool of {other}",
                    tool.as_ref().map_or("the server".to_owned(), |tool| format!("the tool {tool}"))
                );
                let evidence = vec![Evidence::new("text", sentence)];
                found.push((
                    index,
                    &FOREIGN_TOOL,
                    Report {
                        tool: tool.clone(),
                        key: sentence.clone(),
                        message,
                        evidence,
                        severity: is_order.then_some(Severity::High),
                        ..Report::default()
                    },
                ));
            }
        }
    }
    found.extend(leak_path(servers));
    found
}

fn leak_path(servers: &[(&str, &Profile)]) -> Option<(usize, &'static Rule, Report)> {
    let step = |(label, verbs, nouns): &(&str, &str, &str)| {
        let has =
            |tool: &str, options: &str| words(tool).iter().any(|word| options.split(' ').any(|option| option == word));
        let all = servers
            .iter()
            .enumerate()
            .flat_map(|(index, (server, profile))| profile.tools.iter().map(move |tool| (index, server, tool)));
        let fitting: Vec<_> = all.filter(|(.., tool)| has(tool, verbs) && has(tool, nouns)).collect();
        Some((
            fitting.first()?.0,
            Evidence::new(label, list(fitting.iter().map(|(_, server, tool)| format!("{tool} of {server}")), 3)),
        ))
    };
    let [(_, private), (_, untrusted), (sender, outward)] = [step(&STEPS[0])?, step(&STEPS[1])?, step(&STEPS[2])?];
    let message = "together, these servers take in untrusted content, read private data and can send it out".to_owned();
    Some((sender, &LEAK_PATH, Report { message, evidence: vec![untrusted, private, outward], ..Report::default() }))
}
