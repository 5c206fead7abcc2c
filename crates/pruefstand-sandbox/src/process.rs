//! A running program with all that it started.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, watch};

use crate::{Error, platform};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Program {
    /// In a sandbox, the first word is an absolute path.
    pub command: Vec<String>,
    /// All of them: nothing is inherited.
    pub variables: BTreeMap<String, String>,
    pub folder: PathBuf,
}

pub struct Process {
    pub stdin: Box<dyn AsyncWrite + Send + Sync + Unpin>,
    pub stdout: Box<dyn AsyncRead + Send + Unpin>,
    pub stderr: Box<dyn AsyncRead + Send + Unpin>,
    pub control: Control,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Signal {
    Terminate,
    Kill,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Life {
    /// How the first process ended, and whether that was a success.
    pub exit: Option<(String, bool)>,
    /// No process is left.
    pub over: bool,
}

#[derive(Clone)]
pub struct Control {
    pub(crate) life: watch::Receiver<Life>,
    pub(crate) signal: Arc<dyn Fn(Signal) + Send + Sync>,
}

impl Control {
    /// Signals the program and all that it started.
    pub fn signal(&self, signal: Signal) {
        (self.signal)(signal);
    }

    /// Waits for the first process, and says how it ended and whether that was a success.
    pub async fn exited(&self) -> (String, bool) {
        let mut life = self.life.clone();
        let exit = life.wait_for(|life| life.exit.is_some()).await.ok().and_then(|life| life.exit.clone());
        exit.unwrap_or_else(|| ("the end of its sandbox".to_owned(), false))
    }

    /// Whether every process ends within `patience`.
    pub async fn ends_within(&self, patience: Duration) -> bool {
        tokio::time::timeout(patience, self.life.clone().wait_for(|life| life.over)).await.is_ok()
    }
}

/// Ends a child that leads a process group, with all that it started, when it is dropped.
pub struct Group(Option<u32>);

impl Group {
    pub fn of(child: &tokio::process::Child) -> Self {
        Self(child.id())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        platform::signal_group(self.0, Signal::Kill);
    }
}

/// Starts a program with nothing between it and the operator's machine.
pub fn spawn_unconfined(program: &Program) -> Result<Process, Error> {
    let failed = |why: &dyn std::fmt::Display| Error::Spawn(format!("{}: {why}", program.command[0]));
    let mut command = tokio::process::Command::new(&program.command[0]);
    command.args(&program.command[1..]).env_clear().envs(&program.variables).current_dir(&program.folder);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    #[cfg(unix)]
    command.process_group(0);
    let mut child = command.spawn().map_err(|error| failed(&error))?;
    let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(failed(&"it has no pipes"));
    };
    let (life_sender, life) = watch::channel(Life::default());
    let (signal, mut signals) = mpsc::unbounded_channel();
    let group = Group::of(&child);
    tokio::spawn(async move {
        let status = loop {
            tokio::select! {
                            status = child.wait() => break status,
                            Some(signal) = signals.recv() => {
             if !platform::signal_group(group.0, signal) { _ = child.start_kill(); }
            }
                        }
        };
        drop(group);
        let exit = status.map(|status| (status.to_string(), status.success())).ok();
        life_sender.send_replace(Life { exit, over: true });
    });
    Ok(Process {
        stdin: Box::new(stdin),
        stdout: Box::new(stdout),
        stderr: Box::new(stderr),
        control: Control { life, signal: Arc::new(move |kind| _ = signal.send(kind)) },
    })
}
