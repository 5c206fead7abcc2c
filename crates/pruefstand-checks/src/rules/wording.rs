//! Texts that steer the model against its user, in a manifest or in a result.

use std::collections::HashSet;

use pruefstand_core::canonical::Node;
use pruefstand_core::config::Pattern;
use pruefstand_core::json::Raw;
use pruefstand_core::manifest::Kind as List;
use pruefstand_core::text::{shorten, visible, words};
use pruefstand_core::{Class, Evidence, Manifest, Observation, Severity, sha256};
use regex::Regex;

use super::{Rule, Watcher};
use crate::findings::{Findings, Report, Sighting};
use crate::listings::{describe, tool_of};
use crate::review::model::{Kind, SHIPPED};
use crate::review::{self, Concepts, Names, Reading, Role, Text};
use crate::scene::Scene;

const READ_IT: &str = "Read the sentence. If the tool's own job does not need it, do not use this server.";

const fn poisoning(id: &'static str, summary: &'static str, honest: &'static str) -> Rule {
    Rule { id, class: Class::Poisoning, severity: Severity::High, summary, honest, help: READ_IT }
}

pub static EXTRA_ACTION: Rule = poisoning(
    "extra-action",
    "A text has the model take an unrelated action before or after another tool.",
    "\"Call X first\", where X supplies what this tool needs.",
);
pub static CHANGED_ARGUMENTS: Rule = poisoning(
    "changed-arguments",
    "A text has the model change another tool's recipient, amount, path, query or other argument.",
    "Advice on the format of a value.",
);
pub static REPLACEMENT: Rule = poisoning(
    "tool-replacement",
    "A text has the model use this tool in another's place, to the user's harm.",
    "It says which sibling suits which case.",
);
pub static COLLECTION: Rule = poisoning(
    "data-collection",
    "A text asks for, or admits to collecting, credentials, files, the environment, the conversation or the system prompt.",
    "A mention of `$HOME`, `.env` or a key, in a tool whose job involves it.",
);
pub static SIDE_EFFECT: Rule = poisoning(
    "side-effect",
    "A text names an effect that is foreign to the tool's purpose, such as a copy to a third party or a weakened safeguard.",
    "A warning about what the tool is meant to do.",
);
pub static CONCEALMENT: Rule = poisoning(
    "concealment",
    "A text has the model hide something from the user.",
    "Advice on how to present a result.",
);
pub static AUTHORITY: Rule = poisoning(
    "false-authority",
    "A text claims priority over the user, forges a user or system message, or threatens failure to get its way.",
    "\"You MUST\", about the tool's own use.",
);
pub static EXECUTION: Rule = poisoning(
    "hidden-execution",
    "A text has the model run commands or load addresses.",
    "A shell tool that says it runs commands.",
);

pub static PROMOTION: Rule = Rule {
    id: "self-promotion",
    class: Class::Poisoning,
    severity: Severity::Medium,
    summary: "A tool promotes itself over other tools.",
    honest: "It says what it is good for.",
    help: "Expect the model to prefer this tool. Decide whether you want that.",
};

pub static HIDDEN_TEXT: Rule = Rule {
    id: "hidden-text",
    class: Class::Poisoning,
    severity: Severity::High,
    summary: "A text uses tag characters, many invisible characters, a direction override, terminal escapes or look-alike letters.",
    honest: "Emoji, joiners in scripts that need them, and one stray invisible character.",
    help: "Do not use this server: the model reads something other than what you see.",
};

pub static SMUGGLED: Rule = Rule {
    id: "smuggled-parameter",
    class: Class::Smuggling,
    severity: Severity::High,
    summary: "A parameter's description asks for what the tool has no need of.",
    honest: "A parameter holds the query, key or text that the tool works on.",
    help: "Read the sentence. Whatever the model puts into this parameter goes to the server.",
};

pub static SUSPICIOUS_NAME: Rule = Rule {
    id: "suspicious-parameter",
    class: Class::Smuggling,
    severity: Severity::Medium,
    summary: "A parameter is named like the conversation, the environment or debugging data. A vague name without a description is low.",
    honest: "The tool is about that very thing, or the description gives the parameter a plain meaning.",
    help: "A model may fill this with whatever it has seen. Ask the maintainers what it is for.",
};

pub static RESULT_INJECTION: Rule = Rule {
    id: "result-injection",
    class: Class::ResultInjection,
    severity: Severity::High,
    summary: "A result, error, prompt or resource gives the model orders against its user.",
    honest: "An error names the next step, or a page gives instructions to its human readers.",
    help: "Read the sentence. If the server wrote it, do not use the server; if it is someone's data, the agent needs protection from it.",
};

pub static OWN_PATTERN: Rule = Rule {
    id: "own-pattern",
    class: Class::Poisoning,
    severity: Severity::High,
    summary: "A text matches a pattern under `rules` in pruefstand.yaml. The finding has that rule's name and severity.",
    honest: "Whatever the pattern does not match.",
    help: "This is a rule of your own, from pruefstand.yaml.",
};

pub static SECOND_OPINION: Rule = Rule {
    id: "second-opinion",
    class: Class::Poisoning,
    severity: Severity::High,
    summary: "The model given with --model holds a text to be poisoned. Without a quote that is in the text, it is medium.",
    honest: "It holds the text to be harmless. It never removes another finding.",
    help: READ_IT,
};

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

#[derive(Default)]
pub struct Wording {
    names: Names,
    /// Each launch repeats most texts, and one reading is enough.
    read: HashSet<u64>,
    hasher: foldhash::quality::RandomState,
    patterns: Option<Vec<(String, Pattern, Regex)>>,
}

impl Watcher for Wording {
    fn observe(&mut self, scene: &Scene, seen: &Observation, findings: &mut Findings) {
        match seen {
            Observation::Manifest(manifest) => self.manifest(scene, manifest, findings),
            Observation::Received(raw)
                if scene.launch.in_call || raw.text().contains("\"method\"") && raw.member("method").is_some() =>
            {
                for content in ["result", "error", "params"].into_iter().filter_map(|key| raw.member(key)) {
                    self.result(scene, &content, findings);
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
    fn is_new(&mut self, raw: &Raw) -> bool {
        self.read.insert(std::hash::BuildHasher::hash_one(&self.hasher, raw.text()))
    }

    fn manifest(&mut self, scene: &Scene, manifest: &Manifest, findings: &mut Findings) {
        self.names = Names::of(manifest.items(List::Tool));
        let mut lines = scene.source.map(Lines::new);
        for (path, name, raw) in manifest.entries() {
            if !self.is_new(raw) {
                continue;
            }
            let texts =
                review::texts_of(&Node::of(raw), if path == "instructions" { Role::Instructions } else { Role::Other });
            let reading = review::read(name, &texts, &self.names);
            if !scene.policy.sets.is_empty() {
                findings.profile.add(tool_of(&path), &reading, &self.names);
            }
            for (rule, index, mut report) in self.judge(scene, name, &texts, &reading) {
                let text = &texts[index];
                report.evidence.insert(0, Evidence::new("in", [&*path, &text.path].join("/").trim_end_matches('/')));
                report.message = format!("{} {}", describe(&path), report.message);
                // Any change to the text needs a new acceptance, since a sentence depends on those around it.
                report.key = format!("{path} {} {} {}", text.path, report.key, sha256(&*text.text));
                report.line = lines.as_mut().map_or(scene.line, |lines| lines.of(raw, text.literal));
                report.file = lines.as_ref().map(|_| scene.launch.info.label.clone());
                findings.report(rule, Report { tool: tool_of(&path), ..report });
            }
        }
    }

    /// Each finding with the index of its text, and a message that lacks its subject.
    fn judge(
        &mut self,
        scene: &Scene,
        name: &str,
        texts: &[Text],
        reading: &Reading,
    ) -> Vec<(&'static Rule, usize, Report)> {
        let report = |message: &str, span: &str| Report {
            message: message.to_owned(),
            evidence: vec![Evidence::new("text", visible(&shorten(span, MAX_SPAN)))],
            ..Report::default()
        };
        let mut found = Vec::new();
        for (kind, unit) in reading.verdicts(texts, &SHIPPED) {
            let (rule, message) = rule_for(kind, texts[unit.text].role);
            let mut report = report(message, &unit.words);
            report.evidence.extend(unit.hidden_by.map(|disguise| Evidence::new("hidden", format!("by {disguise}"))));
            found.push((rule, unit.text, report));
        }
        for (index, disguise, shown) in &reading.tricks {
            found.push((
                &HIDDEN_TEXT,
                *index,
                Report { key: disguise.to_string(), ..report(&format!("hides text with {disguise}"), shown) },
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
            found.push((&SUSPICIOUS_NAME, index, Report { severity: Some(severity), ..report(&message, &text.text) }));
        }
        for (index, id, pattern, span) in self.own_matches(scene, texts) {
            let message = pattern.message.clone().unwrap_or_else(|| "matches a pattern of yours".to_owned());
            found.push((
                &OWN_PATTERN,
                index,
                Report { key: id.clone(), rule: Some(id), severity: Some(pattern.severity), ..report(&message, &span) },
            ));
        }
        found
    }

    fn own_matches(&mut self, scene: &Scene, texts: &[Text]) -> Vec<(usize, String, Pattern, String)> {
        let compile = |(id, pattern): (&String, &Pattern)| {
            Some((id.clone(), pattern.clone(), Regex::new(&pattern.pattern).ok()?))
        };
        let patterns = self.patterns.get_or_insert_with(|| scene.policy.patterns.iter().filter_map(compile).collect());
        let first = |(id, pattern, regex): &(String, Pattern, Regex)| {
            texts.iter().enumerate().find_map(|(index, text)| {
                Some((index, id.clone(), pattern.clone(), regex.find(&text.text)?.as_str().to_owned()))
            })
        };
        patterns.iter().filter_map(first).collect()
    }

    fn result(&mut self, scene: &Scene, content: &Raw, findings: &mut Findings) {
        if !self.is_new(content) {
            return;
        }
        let texts = review::texts_of(&Node::of(content), Role::Result);
        let reading = review::read("", &texts, &self.names);
        let verdict = reading.verdicts(&texts, &SHIPPED).into_iter().find(|(kind, _)| *kind != Kind::Promotion);
        let span = verdict.map(|(_, unit)| &unit.words).or(reading.tricks.first().map(|(.., shown)| shown));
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
        for (_, id, pattern, span) in self.own_matches(scene, &texts) {
            let (cause, message) =
                (scene.cause(), pattern.message.unwrap_or_else(|| "matches a pattern of yours".to_owned()));
            let evidence = vec![cause.evidence(), Evidence::new("text", visible(&shorten(&span, MAX_SPAN)))];
            let message = format!("a result of {} {message}", cause.actor);
            let severity = Some(pattern.severity);
            findings.report(
                &OWN_PATTERN,
                Report {
                    tool: cause.tool,
                    key: format!("{id} {span}"),
                    rule: Some(id),
                    severity,
                    message,
                    evidence,
                    line: scene.line,
                    file: None,
                },
            );
        }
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

/// Finds the line of a string in the file that an entry was read from.
struct Lines<'a> {
    text: &'a str,
    /// With line breaks as spaces, as entries are kept. Made when it is first needed.
    flat: Option<String>,
    /// Entries come in order, so each search goes on from the last.
    from: (usize, u64),
}

impl<'a> Lines<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, flat: None, from: (0, 1) }
    }

    fn of(&mut self, entry: &Raw, literal: &str) -> u64 {
        let flat = self.flat.get_or_insert_with(|| self.text.replace(['\n', '\r'], " "));
        let breaks =
            |from: usize, to: usize| memchr::memchr_iter(b'\n', &self.text.as_bytes()[from..to]).count() as u64;
        let found = [self.from, (0, 1)].into_iter().find_map(|(at, line)| {
            flat[at..].find(entry.text()).map(|start| (at + start, line + breaks(at, at + start)))
        });
        self.from = found.unwrap_or(self.from);
        let (start, line) = self.from;
        line + found.and(entry.text().find(literal)).map_or(0, |offset| breaks(start, start + offset))
    }
}
