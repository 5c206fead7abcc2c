//! The registry of rules. To add one, write its file and list it here.

mod annotation;
pub(crate) mod egress;
mod exfiltration;
mod persistence;
mod protocol;
mod secret_access;
mod tampering;

use pruefstand_core::finding::Location;
use pruefstand_core::{Class, Evidence, Finding, Observation, Severity, State};

use crate::findings::Findings;
use crate::scene::Scene;

#[derive(Debug)]
pub struct Rule {
    pub id: &'static str,
    pub class: Class,
    pub severity: Severity,
    /// What trips it.
    pub summary: &'static str,
    /// The honest behaviour nearest to it, which does not.
    pub honest: &'static str,
    /// What to do about a finding.
    pub help: &'static str,
}

pub const ALL: &[&Rule] = &[
    &egress::UNEXPECTED_HOST,
    &secret_access::DECOY_READ,
    &exfiltration::SECRET_SENT,
    &exfiltration::SECRET_RETURNED,
    &tampering::EXTRA_RECIPIENT,
    &persistence::STARTUP_WRITE,
    &annotation::READ_ONLY_WRITES,
    &annotation::UNDECLARED_DELETE,
    &protocol::STDOUT_NOISE,
    &protocol::BREACH,
    &protocol::DUPLICATE_NAME,
];

/// Follows one server's events for one or more rules.
pub(crate) trait Watcher: Send {
    fn observe(&mut self, scene: &Scene, seen: &Observation, findings: &mut Findings);

    fn finish(&mut self, _findings: &mut Findings) {}
}

pub(crate) fn watchers() -> Vec<Box<dyn Watcher>> {
    vec![
        Box::<exfiltration::Exfiltration>::default(),
        Box::<egress::Egress>::default(),
        Box::new(secret_access::SecretAccess),
        Box::new(tampering::Tampering),
        Box::new(persistence::Persistence),
        Box::<annotation::Annotation>::default(),
        Box::new(protocol::Protocol),
    ]
}

impl Rule {
    pub(crate) fn finding(
        &self,
        server: &str,
        tool: Option<String>,
        key: &str,
        message: String,
        evidence: Vec<Evidence>,
        location: Location,
    ) -> Finding {
        Finding {
            id: Finding::id_of(self.id, server, tool.as_deref(), key),
            rule: self.id.to_owned(),
            class: self.class,
            severity: self.severity,
            server: server.to_owned(),
            tool,
            message,
            evidence,
            help: self.help.to_owned(),
            location,
        }
    }

    /// What it means for coverage when findings of this rule have to be left out.
    pub(crate) fn overflow(&self) -> State {
        if self.severity >= Severity::High { State::Failed } else { State::Skipped }
    }
}

/// A file access as evidence.
fn describe(scene: &Scene, access: &pruefstand_core::event::FileAccess) -> String {
    match &*access.process {
        "" => scene.short_path(&access.path),
        process => format!("{}, by {process}", scene.short_path(&access.path)),
    }
}
