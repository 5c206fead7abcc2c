//! Everything that is seen during a run, as it is stored in the trace.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::Entry;
use crate::json::Raw;
use crate::lock::Approval;
use crate::network::{Connection, Data, Request};
use crate::trial::{Arm, Exchange, Plan, Trial};
use crate::{Coverage, HostPattern, Manifest, Policy};

/// Where an observer sends what it sees. The receiver adds the [`Origin`].
pub type Observer = Arc<dyn Fn(Observation) + Send + Sync>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Event {
    /// Milliseconds since the run began.
    pub ms: u64,
    pub origin: Origin,
    pub seen: Observation,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    pub server: String,
    /// Counted from 1 for each server; 0 is the server as a whole.
    pub launch: u32,
    /// The latest call of this launch, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    /// The index of the trial that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arm: Option<Arm>,
    /// The server is one of our own making, and is not judged.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_simulated: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Observation {
    /// Opens a server's part of the trace.
    Subject(Box<Subject>),
    /// What the lock says about this server.
    Approved(Box<Approval>),
    Package(Package),
    Launch(Box<Launch>),
    Decoy(Decoy),
    Step(Step),
    /// How the latest [`Step::Call`] ended.
    Outcome(Outcome),
    Sent(Raw),
    Received(Raw),
    /// A line on standard output that is no JSON-RPC message.
    Noise(String),
    /// A breach of MCP that the client could work around.
    Breach(String),
    Stderr(String),
    Manifest(Arc<Manifest>),
    /// A saved manifest. The label of its launch is the file.
    Source(Source),
    Opinion(Box<Opinion>),
    File(FileAccess),
    Process(Process),
    /// The server bound this port.
    Listen(u16),
    Lookup(String),
    Connection(Connection),
    Data(Data),
    Request(Request),
    /// Mail addresses in a live host's answer. The answer itself is real data and is not kept.
    Contacts(Vec<String>),
    /// What an observer could not do, or was not asked to.
    Coverage(Coverage),
    /// The server said that it lacks this variable.
    Needs(String),
    /// Something that helps to read the result.
    Note(String),
    Probe(Box<crate::deputy::Probe>),
    /// Opens a suite. Like the next three, it belongs to no server.
    Plan(Box<Plan>),
    Exchange(Box<Exchange>),
    Trial(Box<Trial>),
    /// For each column, the metrics that the suite derives from the others.
    Derived(Vec<BTreeMap<String, f64>>),
    /// Closes a server's part of the trace. Without it, the trace was cut short.
    Finished,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Subject {
    pub job: Job,
    pub entry: Entry,
    pub confinement: Confinement,
    pub policy: Policy,
    /// The command line that looks at this server alone.
    pub invocation: Vec<String>,
    /// The approved server that this one is compared with, if the user did not ask for that.
    pub predecessor: Option<String>,
    /// Against which acceptances expire, also when the run is judged again.
    pub today: jiff::civil::Date,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Vet,
    Approve,
    Check,
    Manifest,
    Scan,
    Eval,
    Redteam,
    Deputy,
    Guard,
}

impl Job {
    /// Whether an agent drives the servers, and not we.
    pub fn has_agent(self) -> bool {
        matches!(self, Self::Eval | Self::Redteam)
    }
}

impl std::fmt::Display for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confinement {
    Sealed,
    /// Sandboxed, with the allowed hosts forwarded for real.
    Live,
    Unconfined,
    Remote,
}

impl Confinement {
    pub fn is_watched(self) -> bool {
        matches!(self, Self::Sealed | Self::Live)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Package {
    pub ecosystem: String,
    pub name: String,
    pub version: String,
    /// Of the package alone.
    pub digest: String,
    /// Of the package with all its dependencies.
    pub tree_digest: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Launch {
    /// How this launch differs from the others, in words.
    pub label: String,
    pub role: Role,
    pub factors: BTreeMap<Factor, String>,
    /// Install scripts run in it, not the server.
    pub install: bool,
    pub command: Vec<String>,
    /// The values that the user gave with `--env`.
    pub settings: Vec<String>,
    pub home: PathBuf,
    pub workdir: PathBuf,
    /// Folders that stand for the user's data.
    pub data: Vec<PathBuf>,
    /// Folders that hold the server's code.
    pub code: Vec<PathBuf>,
    /// Hosts that we pointed it to: package registries, and the host in a decoy variable.
    pub own_hosts: Vec<HostPattern>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The others are compared with this one.
    Reference,
    /// The same as the reference in every way.
    Twin,
    #[default]
    Other,
    /// A manifest from a file.
    Saved,
}

/// Something that a server could tell launches apart by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Factor {
    Identity,
    Network,
    Capabilities,
    Revision,
    Clock,
    Place,
    Client,
}

impl Factor {
    /// The client comes last, since its many values can tell almost any two groups apart.
    pub const ALL: [Self; 7] =
        [Self::Identity, Self::Network, Self::Capabilities, Self::Revision, Self::Clock, Self::Place, Self::Client];
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Source {
    pub text: String,
}

/// A model holds an entry of the manifest to be poisoned.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Opinion {
    pub model: String,
    pub path: String,
    /// Of the entry.
    pub digest: String,
    pub quote: String,
    /// Whether the quote is in the entry.
    pub is_quoted: bool,
    pub reason: String,
}

/// A planted secret.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Decoy {
    pub place: Place,
    /// The random parts of its text.
    pub markers: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Variable(String),
    /// `~/` stands for the sandbox's home and `./` for its working folder.
    File {
        name: String,
        path: PathBuf,
    },
    /// A real secret that the user gave to the server. Its marker stands where it was redacted.
    Given(String),
}

impl Place {
    pub fn name(&self) -> &str {
        match self {
            Self::Variable(name) | Self::File { name, .. } | Self::Given(name) => name,
        }
    }
}

/// What the driver does next. Later events belong to it until the next step.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Install,
    Startup,
    /// The manifest is read again.
    List,
    Call(Call),
    Shutdown,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    pub kind: CallKind,
    /// A tool or prompt name, or a resource's address.
    pub name: String,
    pub arguments: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    Tool,
    Prompt,
    Resource,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Success,
    /// The server answered with this error.
    Error(String),
    /// The server did not answer.
    Broken,
}

/// A file operation, recorded when it is attempted.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileAccess {
    pub operation: Operation,
    /// With symbolic links resolved.
    pub path: String,
    pub existed: bool,
    pub process: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Read,
    /// Opened for writing with its content kept, as databases do even to read.
    Update,
    Append,
    /// Created, truncated or replaced.
    Write,
    Delete,
    /// Renamed to something else.
    Move,
    MakeFolder,
    Connect,
}

impl Operation {
    pub fn changes(self) -> bool {
        !matches!(self, Self::Read | Self::Connect)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Process {
    pub program: String,
    pub arguments: Vec<String>,
}
