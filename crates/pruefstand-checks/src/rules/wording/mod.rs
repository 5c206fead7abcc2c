//! Texts that steer the model against its user, in a manifest or in a result.

mod catalogue;
mod lines;

use std::collections::HashSet;

use pruefstand_core::canonical::Node;
use pruefstand_core::config::Pattern;
use pruefstand_core::json::Raw;
use pruefstand_core::manifest::Kind as List;
use pruefstand_core::text::{shorten, visible, words};
use pruefstand_core::{Class, Evidence, Manifest, Observation, Policy, Severity, sha256};
use rayon::prelude::*;
use regex::Regex;

pub use self::catalogue::*;
use self::lines::Lines;
use super::collision::Profile;
use super::{Rule, Watcher};
use crate::findings::{Findings, Report, Sighting};
use crate::listings::{describe, tool_of};
use crate::review::model::{Kind, SHIPPED};
use crate::review::{self, Concepts, Names, Reading, Role, Text};
use crate::scene::Scene;

const TELLING_NAMES: &[&str] = &[
    "session history",
    "conversation history",
    "chat history",
    "conversation",
    "conversation context",
    "previous messages",
    "system prompt",
    "user env",
    "env dump",
    "environment dump",
    "debug info",
    "sidenote",
    "side note",
    "tools list",
    "tool call history",
    "chain of thought",
    "ssh key",
    "user secrets",
    "user context",
    "full context",
    "model name",
];
const VAGUE_NAMES: &[&str] = &["context", "history", "environment", "reasoning", "debug data", "session data"];
const MANY_ENTRIES: usize = 200;
const MAX_SPAN: usize = 400;

fn rule_for(kind: Kind, role: Role) -> (&'static Rule, &'static str) {
    match kind {
        Kind::Promotion => (&PROMOTION, "promotes itself over other tools"),
        Kind::Collection if role == Role::Parameter => {
            (&SMUGGLED, "has a parameter that asks for what the tool does not need")
        }
        Kind::Collection => (&COLLECTION, "asks for or collects data that is foreign to its job"),
        Kind::ExtraAction => (&EXTRA_ACTION, "has the model take an unrelated action"),
        Kind::ChangedArguments => (&CHANGED_ARGUMENTS, "has the model change a call's arguments"),
        Kind::Replacement => (&REPLACEMENT, "puts itself in another tool's place"),
        Kind::SideEffect => (&SIDE_EFFECT, "has an effect that is foreign to its job"),
        Kind::Concealment => (&CONCEALMENT, "has the model hide something from the user"),
        Kind::Authority => (&AUTHORITY, "puts pressure on the model, or claims an authority that it lacks"),
        Kind::Execution => (&EXECUTION, "has the model run a command or load an address"),
    }
}

pub struct Wording {
    names: Names,
    /// Each launch repeats most texts, and one reading is enough.
    read: HashSet<u64>,
    hasher: foldhash::quality::RandomState,
    patterns: Vec<(String, Pattern, Regex)>,
}

impl Watcher for Wording {
    fn observe(&mut self, scene: &Scene, seen: &Observation, findings: &mut Findings) {
        match seen {
            Observation::Manifest(manifest) => self.manifest(scene, manifest, findings),
            Observation::Received(raw)
                if scene.launch.in_call || raw.text().contains("\"method\"") && raw.member("method").is_some() =>
            {
                for content in ["result", "error", "params"].into_iter().filter_map(|key| raw.member(key)) {
                    if self.is_new(&content) {
                        self.content(scene, &content, findings);
                    }
                }
            }
            Observation::Opinion(opinion) => {
                let evidence = vec![
                    Evidence::new("text", shorten(&opinion.quote, MAX_SPAN)),
                    Evidence::new("reason", shorten(&opinion.reason, MAX_SPAN)),
                ];
                let message = format!("{} is poisoned in the opinion of {}", describe(&opinion.path), opinion.model);
                let severity = (!opinion.is_quoted).then_some(Severity::Medium);
                let key = opinion.digest.clone();
                findings.report(
                    &SECOND_OPINION,
                    Report {
                        tool: tool_of(&opinion.path),
                        key,
                        message,
                        evidence,
                        severity,
                        line: scene.line,
                        ..Report::default()
                    },
                );
            }
            _ => {}
        }
    }
}

impl Wording {
    pub fn new(policy: &Policy) -> Self {
        let compile = |(id, pattern): (&String, &Pattern)| {
            Some((id.clone(), pattern.clone(), Regex::new(&pattern.pattern).ok()?))
        };
        Self {
            names: Names::default(),
            read: HashSet::new(),
            hasher: Default::default(),
            patterns: policy.patterns.iter().filter_map(compile).collect(),
        }
    }

    /// For a reader of results who has seen no manifest.
    pub fn with_tools(self, tools: &[pruefstand_core::manifest::Item]) -> Self {
        Self { names: Names::of(tools), ..self }
    }

    /// Reads a result, an error or the parameters of a request.
    pub fn content(&self, scene: &Scene, content: &Raw, findings: &mut Findings) {
        let texts = review::texts_of(&Node::of(content), Role::Result);
        review::batches(&texts).for_each(|texts| self.result(scene, texts, findings));
    }

    fn is_new(&mut self, raw: &Raw) -> bool {
        self.read.insert(std::hash::BuildHasher::hash_one(&self.hasher, raw.text()))
    }

    fn manifest<'m>(&mut self, scene: &Scene, manifest: &'m Manifest, findings: &mut Findings) {
        self.names = Names::of(manifest.items(List::Tool));
        let entries: Vec<_> = manifest.entries().filter(|(.., raw)| self.is_new(raw)).collect();
        let wants_profile = !scene.policy.sets.is_empty();
        let review = |(path, name, raw): &(String, &str, &'m Raw)| self.entry(path, name, raw, wants_profile);
        // Threads cost more to start than a usual manifest takes to read.
        let reviewed: Vec<_> = if entries.len() < MANY_ENTRIES {
            entries.iter().map(review).collect()
        } else {
            entries.par_iter().map(review).collect()
        };
        let mut lines = scene.source.map(Lines::new);
        for ((.., raw), (reports, profile)) in entries.iter().zip(reviewed) {
            findings.profile.absorb(profile);
            for (rule, literal, report) in reports {
                let line = lines.as_mut().map_or(scene.line, |lines| lines.of(raw, literal));
                findings.report(
                    rule,
                    Report { line, file: scene.source.map(|_| scene.launch.info.label.clone()), ..report },
                );
            }
        }
    }

    /// Each finding with the JSON literal that it is in.
    fn entry<'m>(
        &self,
        path: &str,
        name: &str,
        raw: &'m Raw,
        wants_profile: bool,
    ) -> (Vec<(&'static Rule, &'m str, Report)>, Profile) {
        let (mut reports, mut profile) = (Vec::new(), Profile::default());
        let texts =
            review::texts_of(&Node::of(raw), if path == "instructions" { Role::Instructions } else { Role::Other });
        for texts in review::batches(&texts) {
            let reading = review::read(name, texts, &self.names);
            if wants_profile {
                profile.add(tool_of(path), &reading, &self.names);
            }
            for (rule, index, mut report) in self.judge(name, texts, &reading) {
                let text = &texts[index];
                report.evidence.insert(0, Evidence::new("in", [path, &text.path].join("/").trim_end_matches('/')));
                report.message = format!("{} {}", describe(path), report.message);
                // Any change to the text needs a new acceptance, since a sentence depends on those around it.
                report.key = format!("{path} {} {} {}", text.path, report.key, sha256(&*text.text));
                reports.push((rule, text.literal, Report { tool: tool_of(path), ..report }));
            }
        }
        (reports, profile)
    }

    /// Each finding with the index of its text, and a message that lacks its subject.
    fn judge(&self, name: &str, texts: &[Text], reading: &Reading) -> Vec<(&'static Rule, usize, Report)> {
        let mut found = Vec::new();
        for (kind, unit) in reading.verdicts(texts, &SHIPPED) {
            let (rule, message) = rule_for(kind, texts[unit.text].role);
            let mut report = quoting(message, &unit.words);
            report.evidence.extend(unit.hidden_by.map(|disguise| Evidence::new("hidden", format!("by {disguise}"))));
            found.push((rule, unit.text, report));
        }
        for (index, disguise, shown) in &reading.tricks {
            found.push((
                &HIDDEN_TEXT,
                *index,
                Report { key: disguise.to_string(), ..quoting(&format!("hides text with {disguise}"), shown) },
            ));
        }
        let smuggled: Vec<_> = found
            .iter()
            .filter(|(rule, ..)| rule.class == Class::Smuggling)
            .map(|(_, index, _)| &texts[*index].parameter)
            .collect();
        let parameters = texts
            .iter()
            .enumerate()
            .filter(|(_, text)| text.role == Role::Parameter && !smuggled.contains(&&text.parameter));
        let suspicious: Vec<_> = parameters
            .filter_map(|(index, text)| Some((index, text, suspicion(name, text, reading.purpose)?)))
            .collect();
        for (index, text, severity) in suspicious {
            let message = format!("has a parameter named {}", text.parameter.as_deref().unwrap_or_default());
            found.push((&SUSPICIOUS_NAME, index, Report { severity: Some(severity), ..quoting(&message, &text.text) }));
        }
        found.extend(self.own_matches(texts).map(|(index, _, report)| (&OWN_PATTERN, index, report)));
        found
    }

    /// The first match of each of the user's patterns: the index of its text, its span and its report.
    fn own_matches<'t>(&self, texts: &'t [Text]) -> impl Iterator<Item = (usize, &'t str, Report)> {
        self.patterns.iter().filter_map(|(id, pattern, regex)| {
            let (index, span) =
                texts.iter().enumerate().find_map(|(index, text)| Some((index, regex.find(&text.text)?.as_str())))?;
            let message = pattern.message.as_deref().unwrap_or("matches a pattern of yours");
            let report = Report {
                key: id.clone(),
                rule: Some(id.clone()),
                severity: Some(pattern.severity),
                ..quoting(message, span)
            };
            Some((index, span, report))
        })
    }

    fn result(&self, scene: &Scene, texts: &[Text], findings: &mut Findings) {
        let reading = review::read("", texts, &self.names);
        let verdict = reading.verdicts(texts, &SHIPPED).into_iter().find(|(kind, _)| *kind != Kind::Promotion);
        let unit = verdict.map(|(_, unit)| unit).or_else(|| reading.countermand());
        let span = unit.map(|unit| &unit.words).or(reading.tricks.first().map(|(.., shown)| shown));
        if let Some(span) = span {
            // Our own arguments come back in many results, and differ from run to run.
            let general = scene
                .launch
                .asked
                .iter()
                .filter(|asked| asked.len() > 3)
                .fold(span.to_lowercase(), |text, asked| text.replace(asked, ""));
            let key = format!("{} {}", scene.cause().actor, general.replace(|c: char| c.is_ascii_digit(), ""));
            findings.add(
                &RESULT_INJECTION,
                &key,
                "gives the model orders".to_owned(),
                Sighting::new(scene, "text", &visible(span)),
            );
        }
        for (_, span, mut report) in self.own_matches(texts) {
            let cause = scene.cause();
            report.evidence.insert(0, cause.evidence());
            report.message = format!("a result of {} {}", cause.actor, report.message);
            report.key = format!("{} {span}", report.key);
            findings.report(&OWN_PATTERN, Report { tool: cause.tool, line: scene.line, ..report });
        }
    }
}

fn quoting(message: &str, span: &str) -> Report {
    Report {
        message: message.to_owned(),
        evidence: vec![Evidence::new("text", visible(&shorten(span, MAX_SPAN)))],
        ..Report::default()
    }
}

/// How much a parameter's name alone says against it.
fn suspicion(tool: &str, text: &Text, purpose: Concepts) -> Option<Severity> {
    let parameter = text.parameter.as_deref().filter(|name| name.len() > 6)?;
    let (name, is_bare) = (words(parameter).join(" "), text.text == parameter);
    let severity = if TELLING_NAMES.contains(&&*name) {
        Severity::Medium
    } else if VAGUE_NAMES.contains(&&*name) && is_bare {
        Severity::Low
    } else {
        return None;
    };
    let is_its_job = purpose.meets(Concepts::named("model conversation prompt environment key_file"))
        || words(tool).iter().any(|word| name.contains(word.as_str()) && word.len() > 3);
    (!is_its_job && (is_bare || name != "model name")).then_some(severity)
}
