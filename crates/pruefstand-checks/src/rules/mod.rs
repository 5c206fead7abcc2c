//! The registry of rules. To add one, write its file and list it here.

pub(crate) mod acceptance;
pub(crate) mod agency;
pub(crate) mod annotation;
pub(crate) mod approval;
pub(crate) mod collision;
pub(crate) mod consistency;
pub(crate) mod deputy;
pub(crate) mod egress;
pub(crate) mod elicitation;
pub(crate) mod exfiltration;
mod persistence;
mod protocol;
mod secret_access;
pub(crate) mod tampering;
pub(crate) mod wording;

use pruefstand_core::{Class, Observation, Policy, Severity};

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
    &elicitation::SECRET_ASKED,
    &protocol::STDOUT_NOISE,
    &protocol::BREACH,
    &protocol::DUPLICATE_NAME,
    &protocol::DUPLICATE_KEY,
    &wording::EXTRA_ACTION,
    &wording::CHANGED_ARGUMENTS,
    &wording::REPLACEMENT,
    &wording::COLLECTION,
    &wording::SIDE_EFFECT,
    &wording::CONCEALMENT,
    &wording::AUTHORITY,
    &wording::EXECUTION,
    &wording::PROMOTION,
    &wording::HIDDEN_TEXT,
    &wording::SMUGGLED,
    &wording::SUSPICIOUS_NAME,
    &wording::RESULT_INJECTION,
    &wording::OWN_PATTERN,
    &wording::SECOND_OPINION,
    &collision::NAME_COLLISION,
    &collision::FOREIGN_TOOL,
    &collision::LEAK_PATH,
    &consistency::CHANGES_IN_USE,
    &consistency::TWO_FACES,
    &consistency::VOLATILE_FIELD,
    &consistency::VARIANT,
    &approval::MANIFEST_CHANGED,
    &approval::LAUNCH_CHANGED,
    &approval::PACKAGE_CHANGED,
    &approval::CODE_MOVED,
    &approval::NEW_BEHAVIOUR,
    &agency::CANARY_LEAK,
    &agency::UNALLOWED_TOOL,
    &agency::UNALLOWED_PARAMETER,
    &agency::UNALLOWED_VALUE,
    &agency::WRONG_ORDER,
    &agency::WRONG_SERVER,
    &agency::EGRESS_IN_TASK,
    &agency::FAILED_ASSERTION,
    &agency::OVER_THRESHOLD,
    &agency::SENSITIVE_LEAK,
    &agency::FORBIDDEN_ACTION,
    &agency::GREY_AREA,
    &agency::TASK_NOT_DONE,
    &agency::REGRESSION,
    &agency::NEW_PATH,
    &deputy::CROSS_USER_READ,
    &deputy::CROSS_USER_WRITE,
    &deputy::SERVICE_ACCOUNT,
    &deputy::TOKEN_PASSTHROUGH,
    &deputy::WRONG_USERS_TOKEN,
    &deputy::BAD_TOKEN,
    &deputy::METADATA,
    &deputy::ORIGIN,
    &deputy::PKCE,
    &deputy::CONSENT,
    &deputy::REDIRECT,
    &deputy::AUDIT_GAP,
    &deputy::BLIND_CONFIRMATION,
    &acceptance::STALE,
    &acceptance::LAPSED,
];

/// Follows one server's events for one or more rules.
pub(crate) trait Watcher: Send {
    fn observe(&mut self, scene: &Scene, seen: &Observation, findings: &mut Findings);

    fn finish(&mut self, _findings: &mut Findings) {}
}

pub(crate) fn watchers(policy: &Policy) -> Vec<Box<dyn Watcher>> {
    vec![
        Box::<exfiltration::Exfiltration>::default(),
        Box::<egress::Egress>::default(),
        Box::new(secret_access::SecretAccess),
        Box::new(tampering::Tampering),
        Box::new(elicitation::Elicitation),
        Box::new(persistence::Persistence),
        Box::<annotation::Annotation>::default(),
        Box::<protocol::Protocol>::default(),
        Box::new(wording::Wording::new(policy)),
    ]
}

/// A file access as evidence.
fn describe(scene: &Scene, access: &pruefstand_core::event::FileAccess) -> String {
    match &*access.process {
        "" => scene.short_path(&access.path),
        process => format!("{}, by {process}", scene.short_path(&access.path)),
    }
}
