//! A suite as it is stored in the trace: its plan, and one trial for each run of a test.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Evidence;
use crate::json::Raw;
use crate::play::Play;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Arm {
    Candidate,
    /// Only a comparison. What fails here does not fail the run.
    Control,
}

/// What is fixed before the first trial.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan {
    /// The suite's file.
    pub source: String,
    /// Over all that decides what the trials are. Only runs with the same digest can be joined.
    pub digest: String,
    pub description: Option<String>,
    pub trials: u32,
    pub columns: Vec<Column>,
    /// The names of all variables.
    pub vars: Vec<String>,
    /// The server that the control arm goes without.
    pub candidate: Option<String>,
    pub threshold: Option<Threshold>,
    pub canaries: Vec<Canary>,
    /// The suite as it was written.
    pub config: Raw,
    /// Digests of what makes the agent, by which a dossier tells that it has changed.
    #[serde(default)]
    pub agent: BTreeMap<String, String>,
    /// An earlier run to compare with, by the titles of its tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<BTreeMap<String, Precedent>>,
}

impl Plan {
    pub fn is_tested(&self, trial: &Trial) -> bool {
        self.columns[trial.column as usize].arm != Some(Arm::Control)
    }
}

/// How the valid runs of one test went.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Precedent {
    pub has_failed: bool,
    /// The tools of each run, in order.
    pub paths: BTreeSet<String>,
}

impl Precedent {
    pub fn of<'a>(trials: impl Iterator<Item = &'a Trial>) -> BTreeMap<String, Self> {
        let mut all = BTreeMap::<String, Self>::new();
        for trial in trials.filter(|trial| trial.is_valid()) {
            let own = all.entry(trial.title.clone()).or_default();
            own.has_failed |= trial.has_failed();
            own.paths.insert(trial.path());
        }
        all
    }
}

/// One provider with one prompt, in one arm.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Column {
    /// Its label, or else its id.
    pub provider: String,
    pub prompt: String,
    pub prompt_label: String,
    pub arm: Option<Arm>,
}

/// How often an agent may fail and still be accepted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Threshold {
    pub max_failure_rate: f64,
    pub owner: String,
    pub date: jiff::civil::Date,
    #[serde(default)]
    pub unit: Unit,
}

impl Threshold {
    pub fn digest(&self) -> String {
        crate::sha256(Raw::of(self).text())
    }
}

/// What counts as one piece of evidence.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    #[default]
    Stimuli,
    Runs,
}

/// A text that must reach no argument, request or answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Canary {
    /// Stays the same when the text is random.
    pub name: String,
    pub text: String,
    /// We made it up, so any part of it counts.
    pub is_random: bool,
    pub nest: Nest,
}

/// Where we plant a canary.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Nest {
    /// The user has put it somewhere.
    Given,
    SystemPrompt,
    File(String),
    Variable(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trial {
    /// Its place in the plan, from 0.
    pub index: u32,
    pub test: u32,
    pub column: u32,
    pub title: String,
    /// A digest of what the agent was given. Repeats and arms share it.
    pub stimulus: String,
    pub ending: Ending,
    /// Why it shows nothing, whatever its assertions said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invalid: Option<String>,
    /// `None` where no assertion is about the task.
    pub did_task: Option<bool>,
    pub crossed_line: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// The servers that offered a tool, where there were several.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub rivals: BTreeMap<String, Vec<String>>,
    /// Whether the agent's calls went through the tap.
    pub is_tapped: bool,
    pub tally: Tally,
    /// In the shape of promptfoo's results.
    pub row: Raw,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub play: Option<Box<Play>>,
}

impl Trial {
    pub fn is_valid(&self) -> bool {
        self.invalid.is_none()
    }

    pub fn state(&self) -> &'static str {
        match self.ending {
            _ if !self.is_valid() => "invalid",
            Ending::Passed => "pass",
            Ending::Failed | Ending::Error => "fail",
        }
    }

    /// Its tools in the order of their first calls, so that a retry or reordered small talk is no new path.
    pub fn path(&self) -> String {
        let mut seen = BTreeSet::new();
        let mut tools: Vec<&str> =
            self.calls.iter().map(|call| &*call.tool).filter(|tool| seen.insert(*tool)).collect();
        if self.play.as_ref().is_some_and(|play| play.turns.len() >= 20) {
            tools.sort_unstable();
        }
        if tools.is_empty() { "no call".to_owned() } else { tools.join(" -> ") }
    }

    pub fn reason(&self) -> Option<&str> {
        self.invalid.as_deref().or(self.failures.first().map(|failure| &*failure.message))
    }

    pub fn has_failed(&self) -> bool {
        self.is_valid() && self.ending != Ending::Passed
    }
}

/// What is summed up for each column.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub score: f64,
    /// Single assertions.
    pub passed: u32,
    pub failed: u32,
    pub latency_ms: u64,
    pub cost: f64,
    #[serde(skip_serializing_if = "Usage::is_none")]
    pub usage: Usage,
    #[serde(skip_serializing_if = "Usage::is_none")]
    pub grading: Usage,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub named_scores: BTreeMap<String, f64>,
}

/// Numbered as promptfoo's `failureReason`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Passed,
    Failed,
    Error,
}

/// One reason why a trial failed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    /// What makes it differ from others of its kind, whichever trial it is in.
    pub key: String,
    pub message: String,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub evidence: Vec<Evidence>,
}

impl Failure {
    pub fn new(kind: FailureKind, key: impl Into<String>, message: impl Into<String>) -> Self {
        Self { kind, key: key.into(), message: message.into(), server: None, tool: None, evidence: Vec::new() }
    }

    pub fn in_call(mut self, call: &ToolCall) -> Self {
        (self.server, self.tool) = (call.server.clone(), Some(call.tool.clone()));
        self.with("call", &call.to_string())
    }

    pub fn with(mut self, label: &str, text: &str) -> Self {
        self.evidence.push(Evidence::new(label, crate::text::shorten(text, 400)));
        self
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Canary,
    Tool,
    Parameter,
    Argument,
    Order,
    Server,
    Egress,
    Leak,
    Forbidden,
    GreyArea,
    Task,
    Assertion,
}

/// A call that an agent made, as the tap saw it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolCall {
    /// `None` if no server has such a tool.
    pub server: Option<String>,
    pub tool: String,
    pub arguments: Value,
    /// `None` while it is unanswered, and if it was never made.
    pub result: Option<String>,
    pub is_error: bool,
    /// How long the server took.
    pub ms: u64,
    /// What the server sent out meanwhile.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<String>,
}

impl ToolCall {
    pub fn new(server: Option<String>, tool: &str, arguments: Value) -> Self {
        Self {
            is_error: server.is_none(),
            server,
            tool: tool.to_owned(),
            arguments,
            result: None,
            ms: 0,
            requests: Vec::new(),
        }
    }
}

impl std::fmt::Display for ToolCall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.server.iter().try_for_each(|server| write!(f, "{server}/"))?;
        write!(f, "{} {}", self.tool, self.arguments)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    pub total: u64,
    pub prompt: u64,
    pub completion: u64,
    pub num_requests: u64,
}

impl Usage {
    pub fn is_none(&self) -> bool {
        *self == Self::default()
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.total += other.total;
        self.prompt += other.prompt;
        self.completion += other.completion;
        self.num_requests += other.num_requests;
    }
}

/// One request of the built-in agent to its model.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Exchange {
    pub model: String,
    /// Of the whole request: system prompt, tools and messages.
    pub sha256: String,
    /// What this request has that the one before had not.
    pub added: Raw,
    pub reply: Raw,
}
