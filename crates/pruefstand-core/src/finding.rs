//! What a check reports.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Low,
    Medium,
    High,
    Critical,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    Drift,
    Cloaking,
    Poisoning,
    Smuggling,
    Collision,
    ResultInjection,
    Egress,
    SecretAccess,
    Exfiltration,
    Tampering,
    Persistence,
    Annotation,
    Agency,
    Deputy,
    Protocol,
    SupplyChain,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    pub label: String,
    pub text: String,
}

impl Evidence {
    pub fn new(label: &str, text: impl Into<String>) -> Self {
        Self { label: label.to_owned(), text: text.into() }
    }
}

/// Where the evidence stands: a line of the run's trace, or of a file that was reviewed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u64,
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub id: String,
    pub rule: String,
    pub class: Class,
    pub severity: Severity,
    pub server: String,
    pub tool: Option<String>,
    pub message: String,
    pub evidence: Vec<Evidence>,
    /// What to do about it.
    pub help: String,
    pub location: Location,
}

impl Finding {
    /// `key` is the evidence without what differs between runs, so that the id stays the same
    /// until the text or the destination changes.
    pub fn id_of(rule: &str, server: &str, tool: Option<&str>, key: &str) -> String {
        crate::sha256(serde_json::json!([rule, server, tool, key]).to_string())[..16].to_owned()
    }

    pub fn blocks(&self) -> bool {
        self.severity >= Severity::High
    }
}
