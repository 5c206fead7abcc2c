//! Finds the line in the user's own files that a finding is about.

use std::collections::HashMap;
use std::path::Path;

use pruefstand_core::finding::Location;
use pruefstand_core::judgement::ServerJudgement;
use pruefstand_core::play::Play;
use pruefstand_core::{Finding, Judgement, config, lock, run, yaml};

/// Each search reads a whole file, so further findings point at their server.
const MAX_EXACT: usize = 50;

pub struct Places<'a> {
    suite: Option<&'a str>,
    /// By the title of the run.
    plays: HashMap<&'a str, &'a Play>,
    folder: &'a Path,
    texts: HashMap<String, String>,
    /// Many findings share a server.
    keys: HashMap<(String, Vec<String>), Option<u64>>,
}

fn line_with(text: &str, wanted: &str) -> Option<u64> {
    text.find(wanted).map(|at| text[..at].matches('\n').count() as u64 + 1)
}

impl<'a> Places<'a> {
    pub fn new(judgement: &'a Judgement, folder: &'a Path) -> Self {
        let suite = judgement.suite.as_ref().map(|suite| &*suite.plan.source).filter(|source| !source.is_empty());
        let trials = judgement.suite.iter().flat_map(|suite| &suite.trials);
        let plays = trials.filter_map(|trial| Some((&*trial.title, trial.play.as_deref()?))).collect();
        Self { suite, plays, folder, texts: HashMap::new(), keys: HashMap::new() }
    }

    /// The trace stands in where no file of the user's names the server.
    pub fn of(&mut self, server: Option<&ServerJudgement>, finding: &Finding) -> Location {
        if finding.location.file != run::TRACE {
            return finding.location.clone();
        }
        let own = server.and_then(|server| self.of_server(server, finding)).or_else(|| self.in_suite(finding));
        own.unwrap_or_else(|| Location {
            file: self.folder.join(run::TRACE).display().to_string(),
            line: finding.location.line,
        })
    }

    fn of_server(&mut self, server: &ServerJudgement, finding: &Finding) -> Option<Location> {
        let name = &*server.name;
        let pin = finding.tool.as_ref().map(|tool| format!("tools/{tool}")).unwrap_or_default();
        let pinned = match &*finding.rule {
            "manifest-changed" => self.key(lock::FILE, &["servers", name, "pins", &pin]),
            "package-changed" | "code-moved" => self.key(lock::FILE, &["servers", name, "package"]),
            _ => None,
        };
        let tool = finding.tool.as_deref().unwrap_or_default();
        let is_own_script = |word: &&String| {
            let path = std::path::absolute(word).unwrap_or_default();
            path.is_file() && std::env::current_dir().is_ok_and(|here| path.starts_with(here))
        };
        pinned
            .or_else(|| {
                server.subject.policy.sets.iter().find_map(|file| self.mention(file, &[&format!("\"{name}\""), name]))
            })
            .or_else(|| self.key(config::FILE, &["servers", name]))
            .or_else(|| {
                server
                    .subject
                    .entry
                    .command
                    .iter()
                    .filter(is_own_script)
                    .find_map(|file| self.mention(file, &[tool, ""]))
            })
    }

    fn in_suite(&mut self, finding: &Finding) -> Option<Location> {
        let title = finding.evidence.iter().find(|own| own.label == "test").map_or(&finding.server, |own| &own.text);
        if let Some(Play { source: Some(file), playbook, .. }) = self.plays.get(&**title).copied() {
            return self.mention(file, &[&format!("id: {playbook}"), playbook]);
        }
        let key = if finding.rule == "over-threshold" { "acceptance" } else { title };
        // A test without a description is titled by its variables.
        let value = title.split_once('=').map_or(key, |(_, rest)| rest.split(", ").next().unwrap_or(rest));
        self.mention(self.suite?, &[key, value, "tests", ""])
    }

    fn text(&mut self, file: &str) -> Option<&str> {
        let text =
            self.texts.entry(file.to_owned()).or_insert_with(|| std::fs::read_to_string(file).unwrap_or_default());
        Some(text.trim_start_matches('\u{feff}')).filter(|text| !text.is_empty())
    }

    fn mention(&mut self, file: &str, candidates: &[&str]) -> Option<Location> {
        let text = self.text(file)?;
        Some(Location { file: file.to_owned(), line: candidates.iter().find_map(|wanted| line_with(text, wanted))? })
    }

    /// `None` unless the file has the first two keys.
    fn key(&mut self, file: &str, keys: &[&str]) -> Option<Location> {
        let keys = if self.keys.len() < MAX_EXACT { keys } else { &keys[..2] };
        let wanted = (file.to_owned(), keys.iter().map(|key| (*key).to_owned()).collect::<Vec<_>>());
        if !self.keys.contains_key(&wanted) {
            let text = self.text(file)?;
            let is_there = yaml::parse_untyped(text).is_ok_and(|all| all[keys[0]].get(keys[1]).is_some());
            let line = is_there.then(|| yaml::locate(text, &wanted.1).line as u64);
            self.keys.insert(wanted.clone(), line);
        }
        Some(Location { file: file.to_owned(), line: self.keys[&wanted]? })
    }
}
