//! What the user expects of one server.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::config::{Acceptance, Pattern};
use crate::event::Place;
use crate::text::matches_wildcard;
use crate::{Destination, HostPattern};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    pub allow_hosts: Vec<HostPattern>,
    /// Decoy files or their folders, spelled like [`Place::File`]'s names.
    pub allow_read: Vec<String>,
    /// The names given with `--env`.
    pub variables: Vec<String>,
    /// Tools that may be called where calls have real effects.
    pub allow_calls: Vec<String>,
    /// Paths of manifest fields that are not pinned or compared.
    pub volatile: Vec<String>,
    pub pin_resources: bool,
    /// The sets of servers that it is used in, such as the clients' files that name it.
    pub sets: Vec<String>,
    /// The user's own rules, by name.
    pub patterns: BTreeMap<String, Pattern>,
    /// By finding id.
    pub accepted: BTreeMap<String, Acceptance>,
}

impl Policy {
    pub fn allows(&self, to: &Destination) -> bool {
        self.allow_hosts.iter().any(|pattern| pattern.matches(to))
    }

    pub fn allows_call(&self, tool: &str) -> bool {
        self.allow_calls.iter().any(|pattern| matches_wildcard(pattern, tool))
    }

    /// Whether the user said that the server needs this credential.
    pub fn declares(&self, place: &Place) -> bool {
        match place {
            Place::Variable(name) => self.variables.contains(name),
            Place::File { name, .. } => self
                .allow_read
                .iter()
                .any(|allowed| matches_wildcard(allowed, name) || std::path::Path::new(name).starts_with(allowed)),
            Place::Given(_) => true,
        }
    }
}
