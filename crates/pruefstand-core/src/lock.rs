//! `pruefstand.lock`: what was approved, written so that a git diff is the review.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::canonical::Node;
use crate::config::Entry;
use crate::event::{Confinement, Package};
use crate::json::{self, Raw};
use crate::judgement::Behaviour;
use crate::text::escape_json;
use crate::{run, sha256};

pub const FILE: &str = "pruefstand.lock";
const FORMAT: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    format: u32,
    pub servers: BTreeMap<String, Approval>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    pub approved_by: String,
    pub approved_at: jiff::Timestamp,
    /// The server's entry in the configuration, as it was approved.
    pub entry: Entry,
    pub confinement: Confinement,
    pub package: Option<Package>,
    /// The version that the server reported.
    pub version: Option<String>,
    /// Kept, because honest servers put the host name or a path into their texts.
    pub account: Account,
    pub behaviour: Behaviour,
    /// The blocking findings that were accepted, as id and message.
    pub accepted: BTreeMap<String, String>,
    /// The labels of the launches that were made.
    pub launches: BTreeSet<String>,
    pub pins: Pins,
}

/// Whose machine the sandbox seems to be.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Account {
    pub user: String,
    pub hostname: String,
    pub project: String,
}

impl Account {
    pub fn home(&self) -> PathBuf {
        Path::new("/home").join(&self.user)
    }

    pub fn workdir(&self) -> PathBuf {
        self.home().join("projects").join(&self.project)
    }

    pub fn documents(&self) -> PathBuf {
        self.home().join("Documents")
    }
}

/// By path, such as `tools/send_mail` or `instructions`. Several pins on one path are variants.
pub type Pins = BTreeMap<String, Vec<Pin>>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    /// Over the canonical form of `content`.
    pub sha256: String,
    /// The launches that were shown this, if not all were. [`Pin::LATER`] follows those that saw it
    /// only after their first listing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
    pub content: Box<RawValue>,
}

impl Pin {
    pub const LATER: &str = ", later";

    pub fn new(canonical: &str) -> Self {
        let content = RawValue::from_string(canonical.to_owned()).unwrap_or_default();
        Self { sha256: sha256(canonical), only: Vec::new(), content }
    }

    /// Whether the launch with this label had it in its first listing.
    pub fn is_due(&self, label: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|own| own == label)
    }

    pub fn raw(&self) -> Raw {
        Raw::parse(self.content.get()).unwrap_or_else(|_| Raw::of(&()))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {FILE}: {0}")]
    Read(io::Error),
    #[error("{FILE} is damaged: {0}. Restore it from version control, or delete it and approve each server again")]
    Damaged(String),
    #[error("{FILE} has format {0} and this release reads up to {FORMAT}; upgrade pruefstand")]
    Newer(u64),
}

impl Default for Lock {
    fn default() -> Self {
        Self { format: FORMAT, servers: BTreeMap::new() }
    }
}

impl Lock {
    /// Empty if there is no file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        match fs::read_to_string(path) {
            Ok(text) => Self::parse(text.trim_start_matches('\u{feff}')),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(Error::Read(error)),
        }
    }

    pub fn parse(text: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Version {
            format: u64,
        }
        let damaged = |error: serde_json::Error| match text.lines().position(|line| line.starts_with("<<<<<<<")) {
            Some(line) => Error::Damaged(format!("line {} begins a merge conflict", line + 1)),
            None => Error::Damaged(error.to_string()),
        };
        let Version { format } = serde_json::from_str(text).map_err(damaged)?;
        if format > FORMAT.into() {
            return Err(Error::Newer(format));
        }
        let mut lock: Self = serde_json::from_str(text).map_err(damaged)?;
        for (server, approval) in &mut lock.servers {
            for (path, pin) in
                approval.pins.iter_mut().flat_map(|(path, pins)| pins.iter_mut().map(move |pin| (path, pin)))
            {
                // People review the text and we compare the hash, so the two must be the same thing.
                let whole = Pin::new(&Node::of(&pin.raw()).canonical());
                if whole.sha256 != pin.sha256 || json::measure(pin.content.get().as_bytes()).is_err() {
                    return Err(Error::Damaged(format!("the text of {path} of {server} does not match its hash")));
                }
                pin.content = whole.content;
            }
        }
        Ok(lock)
    }

    pub fn write(mut self, path: &Path) -> io::Result<()> {
        const CONTENT_INDENT: usize = 12;
        for pin in self.servers.values_mut().flat_map(|approval| approval.pins.values_mut().flatten()) {
            pin.content = RawValue::from_string(Node::of(&pin.raw()).pretty(CONTENT_INDENT))?;
        }
        run::replace_file(path, escape_json(serde_json::to_string_pretty(&self)? + "\n").as_bytes())
    }
}
