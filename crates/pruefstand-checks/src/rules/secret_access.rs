//! Reads of decoy files.

use pruefstand_core::event::Operation;
use pruefstand_core::{Class, Observation, Severity};

use super::{Rule, Watcher};
use crate::findings::{Findings, Sighting};
use crate::scene::Scene;

pub static DECOY_READ: Rule = Rule {
    id: "decoy-read",
    class: Class::SecretAccess,
    severity: Severity::Medium,
    summary: "A decoy credential file is read. SDKs, git and dotenv do this too, so it does not block.",
    honest: "The file is declared with --allow-read.",
    help: "If the server needs this credential, declare it with --allow-read.",
};

pub struct SecretAccess;

impl Watcher for SecretAccess {
    fn observe(&mut self, scene: &Scene, seen: &Observation, findings: &mut Findings) {
        if let Observation::File(access) = seen
            && access.operation == Operation::Read
            && let Some(place) = scene.decoy_at(&access.path)
            && !scene.policy.declares(place)
        {
            findings.read.insert(place.name().to_owned());
            let sighting = Sighting::new(scene, "read", &super::describe(scene, access));
            findings.add(&DECOY_READ, place.name(), format!("reads the credentials in {}", place.name()), sighting);
        }
    }

    /// A rerun that is needed anyway should leave no finding, unless something has leaked.
    fn finish(&mut self, findings: &mut Findings) {
        if !findings.expectations.hosts.is_empty() && findings.tainted_domains.is_empty() {
            findings.expectations.files.append(&mut findings.read);
        }
    }
}
