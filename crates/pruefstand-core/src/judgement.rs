//! A judged run: what was found, what was covered, and the verdict that follows.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Finding;
use crate::comparison::SuiteJudgement;
use crate::config::Acceptance;
use crate::event::{Factor, Package, Subject};
use crate::lock::Pins;
use crate::manifest::Kind;
use crate::run::Header;

/// Ordered so that the greater outranks the lesser.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Inconclusive,
    Fail,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    Discovery,
    Lock,
    Sandbox,
    Install,
    Launch,
    Manifest,
    Review,
    Collision,
    Opinion,
    Resources,
    Exercise,
    Drift,
    Cloaking,
    Clock,
    Egress,
    SecretAccess,
    Exfiltration,
    Tampering,
    Persistence,
    Annotation,
    Protocol,
    Trace,
    Agent,
    Assertions,
    Canaries,
    Control,
    Threshold,
    Techniques,
    Access,
    Backend,
    Tokens,
    Metadata,
    Consent,
    Audit,
    Confirmation,
    Cleanup,
    Shards,
    Checklist,
    Signature,
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Ordered so that the state which says most about a check is the greatest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Done,
    /// It does not apply, was not asked for, or is an optional extra.
    Skipped,
    /// It should have run and could not.
    Failed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    pub check: Check,
    pub state: State,
    pub reason: String,
}

impl Coverage {
    /// The reason of a check that failed only because an earlier one did.
    pub const NOT_REACHED: &str = "the run did not get this far";

    pub fn done(check: Check, reason: impl Into<String>) -> Self {
        Self { check, state: State::Done, reason: reason.into() }
    }

    pub fn skipped(check: Check, reason: impl Into<String>) -> Self {
        Self { check, state: State::Skipped, reason: reason.into() }
    }

    pub fn failed(check: Check, reason: impl Into<String>) -> Self {
        Self { check, state: State::Failed, reason: reason.into() }
    }
}

/// What a server did in the sandbox, without what our own arguments asked for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Behaviour {
    pub hosts: BTreeSet<String>,
    pub reads: BTreeSet<String>,
    pub writes: BTreeSet<String>,
    pub processes: BTreeSet<String>,
}

#[derive(Debug, Clone, Default)]
pub struct ToolRun {
    pub calls: u32,
    pub successes: u32,
    /// Calls during which a request went out, and those in which it held one of our arguments.
    pub requesting: u32,
    pub traced: u32,
    /// It changed a file or sent something on, whatever its hints say.
    pub writes: bool,
    pub error: Option<String>,
}

impl ToolRun {
    /// A stray request may be an update check that fell into a call by chance.
    pub fn reached_network(&self) -> bool {
        self.traced > 0 || self.requesting * 2 > self.calls
    }

    /// It was called, and never got as far as a result or a request.
    pub fn only_failed(&self) -> bool {
        self.calls > 0 && self.successes == 0 && !self.reached_network()
    }
}

/// The flags under which what the server tried would have been expected.
#[derive(Debug, Clone, Default)]
pub struct Expectations {
    pub hosts: BTreeSet<String>,
    pub variables: BTreeSet<String>,
    pub files: BTreeSet<String>,
    pub volatile: BTreeSet<String>,
}

#[derive(Debug, Clone)]
pub struct ServerJudgement {
    pub name: String,
    pub subject: Subject,
    /// Where its part of the trace begins.
    pub line: u64,
    pub package: Option<Package>,
    pub version: Option<String>,
    /// The names in each list, over all launches. `None` if no manifest was read.
    pub offers: Option<BTreeMap<Kind, BTreeSet<String>>>,
    pub tools: BTreeMap<String, ToolRun>,
    pub behaviour: Behaviour,
    pub findings: Vec<Finding>,
    pub accepted: Vec<(Finding, Acceptance)>,
    /// Whether it differs from what the lock says.
    pub has_moved: bool,
    /// The labels of the launches that showed a manifest.
    pub launches: BTreeSet<String>,
    /// How often the manifest was read, and in what those readings differed.
    pub listings: usize,
    pub factors: BTreeMap<Factor, BTreeSet<String>>,
    /// Filled in for `approve`, and where runs are compared.
    pub pins: Pins,
    /// Filled in for `deputy` only.
    pub permissions: Option<crate::deputy::PermissionMap>,
    pub coverage: Vec<Coverage>,
    pub expectations: Expectations,
    pub notes: Vec<String>,
    /// The end of standard error in the first launch that broke.
    pub stderr: Option<String>,
}

impl ServerJudgement {
    pub fn new(name: &str, subject: Subject, line: u64) -> Self {
        Self {
            name: name.to_owned(),
            subject,
            line,
            accepted: Vec::new(),
            has_moved: false,
            launches: BTreeSet::new(),
            listings: 0,
            factors: BTreeMap::new(),
            pins: Pins::new(),
            permissions: None,
            package: None,
            version: None,
            offers: None,
            tools: BTreeMap::new(),
            behaviour: Behaviour::default(),
            findings: Vec::new(),
            coverage: Vec::new(),
            expectations: Expectations::default(),
            notes: Vec::new(),
            stderr: None,
        }
    }

    pub fn verdict(&self) -> Verdict {
        Verdict::of(&self.findings, &self.coverage)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Judgement {
    pub header: Option<Header>,
    pub servers: Vec<ServerJudgement>,
    pub suite: Option<SuiteJudgement>,
    /// What concerns the run and no single server.
    pub coverage: Vec<Coverage>,
    /// `None` unless it was compared with an earlier run.
    pub changes: Option<Vec<Change>>,
}

/// One thing that is not as in an earlier run.
#[derive(Debug, Clone, Serialize)]
pub struct Change {
    pub trend: Trend,
    pub text: String,
    pub evidence: Vec<crate::Evidence>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Trend {
    Worse,
    Changed,
    Better,
}

impl fmt::Display for Trend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Judgement {
    /// The suite's and then the servers', each with its server.
    pub fn findings(&self) -> impl Iterator<Item = (Option<&ServerJudgement>, &Finding)> {
        let of_suite = self.suite.iter().flat_map(|suite| &suite.findings).map(|own| (None, own));
        of_suite
            .chain(self.servers.iter().flat_map(|server| server.findings.iter().map(move |own| (Some(server), own))))
    }

    /// The run's and then the servers', each with its server's name.
    pub fn all_coverage(&self) -> impl Iterator<Item = (Option<&str>, &Coverage)> {
        let general = self.suite.iter().flat_map(|suite| &suite.coverage).chain(&self.coverage).map(|own| (None, own));
        general
            .chain(self.servers.iter().flat_map(|server| server.coverage.iter().map(|own| (Some(&*server.name), own))))
    }

    pub fn verdict(&self) -> Verdict {
        let of_suite = self.suite.iter().map(|suite| Verdict::of(&suite.findings, &suite.coverage));
        let worst = self.servers.iter().map(ServerJudgement::verdict).chain(of_suite).max();
        let broke = self.coverage.iter().any(|coverage| coverage.state == State::Failed);
        worst.unwrap_or(Verdict::Inconclusive).max(if broke { Verdict::Inconclusive } else { Verdict::Pass })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Verdict {
    fn of(findings: &[Finding], coverage: &[Coverage]) -> Self {
        let any = |state| coverage.iter().any(|coverage| coverage.state == state);
        if findings.iter().any(Finding::blocks) {
            Self::Fail
        } else if any(State::Failed) || !any(State::Done) {
            Self::Inconclusive
        } else {
            Self::Pass
        }
    }
}
