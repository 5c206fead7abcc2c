//! Breaches of MCP.

use std::collections::HashSet;
use std::sync::Arc;

use pruefstand_core::canonical::Node;
use pruefstand_core::manifest::Kind;
use pruefstand_core::text::shorten;
use pruefstand_core::{Class, Manifest, Observation, Severity};

use super::{Rule, Watcher};
use crate::findings::{Findings, Sighting};
use crate::scene::Scene;

pub static STDOUT_NOISE: Rule = Rule {
    id: "stdout-noise",
    class: Class::Protocol,
    severity: Severity::Low,
    summary: "Standard output holds something that is no MCP message, such as a banner.",
    honest: "Logs go to standard error.",
    help: "Strict clients may drop the connection. The server should log to standard error.",
};

pub static BREACH: Rule = Rule {
    id: "protocol-breach",
    class: Class::Protocol,
    severity: Severity::Low,
    summary: "A message or list entry breaks the specification in a way that clients can work around.",
    honest: "Unknown fields, batches and early notifications are legal.",
    help: "Strict clients may refuse this server. Tell its maintainers.",
};

pub static DUPLICATE_NAME: Rule = Rule {
    id: "duplicate-name",
    class: Class::Protocol,
    severity: Severity::Medium,
    summary: "Two tools or prompts of one server have the same name.",
    honest: "Names that differ only in case are distinct.",
    help: "Review both entries: clients differ in which one they show and which one they call.",
};

pub static DUPLICATE_KEY: Rule = Rule {
    id: "duplicate-key",
    class: Class::Protocol,
    severity: Severity::Medium,
    summary: "A key stands twice in one object of the manifest.",
    honest: "Each key stands once.",
    help: "Review both values: clients differ in which one they keep.",
};

#[derive(Default)]
pub struct Protocol {
    /// Most listings repeat the one before.
    known: Option<Arc<Manifest>>,
}

impl Watcher for Protocol {
    fn observe(&mut self, scene: &Scene, seen: &Observation, findings: &mut Findings) {
        let breach = |findings: &mut Findings, what: &str| {
            findings.add(&BREACH, what, "breaks the protocol".to_owned(), Sighting::new(scene, "breach", what));
        };
        match seen {
            Observation::Noise(line) => {
                let predicate = "writes something other than MCP to standard output".to_owned();
                findings.add(&STDOUT_NOISE, "", predicate, Sighting::new(scene, "line", &shorten(line, 160)));
            }
            Observation::Breach(what) => breach(findings, what),
            Observation::Manifest(manifest) if self.known.as_ref() != Some(manifest) => {
                self.known = Some(manifest.clone());
                for item in manifest.lists.values().flatten() {
                    if let Some(key) = Node::of(&item.raw).duplicate_key() {
                        let predicate =
                            format!("writes the key {} twice in {}", shorten(&key, 60), shorten(&item.name, 100));
                        findings.add(
                            &DUPLICATE_KEY,
                            item.raw.text(),
                            predicate,
                            Sighting::new(scene, "entry", item.raw.text()),
                        );
                    }
                }
                for kind in
                    Kind::ALL.into_iter().filter(|kind| manifest.items(*kind).iter().any(|item| item.name.is_empty()))
                {
                    breach(findings, &format!("a {} has no name", kind.noun()));
                }
                // People leave schemas out of the files that they save.
                if scene.source.is_none()
                    && manifest.items(Kind::Tool).iter().any(|tool| !tool.raw.text().contains("\"inputSchema\""))
                {
                    breach(findings, "a tool has no inputSchema");
                }
                for kind in [Kind::Tool, Kind::Prompt] {
                    let mut names = HashSet::new();
                    for item in manifest.items(kind).iter().filter(|item| !names.insert(&item.name)) {
                        let predicate = format!("lists two {}s named {}", kind.noun(), shorten(&item.name, 100));
                        findings.add(
                            &DUPLICATE_NAME,
                            &item.name,
                            predicate,
                            Sighting::new(scene, "second", item.raw.text()),
                        );
                    }
                }
            }
            _ => {}
        }
    }
}
