//! Confines a process, plants decoys and stands in for the network. Knows nothing of MCP.
//!
//! A [`Policy`] says what the process sees: [`code`] finds what it needs to run, and [`scenery`]
//! furnishes a machine around it. A [`Sandbox`] builds that machine and reports file access and
//! processes, and a [`network::Network`] answers and reports every connection.
//!
//! Only the `linux` module talks to the kernel. Elsewhere a sandbox refuses to start.

pub mod code;
pub mod network;
mod policy;
mod process;
pub mod scenery;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod platform;

pub use platform::{Sandbox, diagnose, run_if_init};
pub use policy::{Access, Layers, Limits, Planted, Policy, View};
pub use process::{Control, Group, Process, Program, Signal, spawn_unconfined};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no sandbox can be had here ({0}); `pruefstand doctor` says how to get one")]
    Unavailable(String),
    #[error("the sandbox could not be built: {0}")]
    Setup(String),
    #[error("cannot start {0}")]
    Spawn(String),
}

/// One requirement of the sandbox, as this machine meets it.
#[derive(Debug)]
pub struct Diagnosis {
    pub finding: String,
    /// What to do, if something is wrong.
    pub remedy: Option<String>,
}
