//! Plain data that every other crate shares, and the formats it is stored in.
//!
//! Observers turn what they see into [`Event`]s. Checks turn events into a [`Judgement`]:
//! [`Finding`]s, [`Coverage`] and, from those two, a [`Verdict`].

pub mod canonical;
pub mod comparison;
pub mod config;
pub mod deputy;
pub mod event;
pub mod finding;
pub mod guard;
pub mod host;
pub mod json;
pub mod judgement;
pub mod lock;
pub mod manifest;
pub mod network;
pub mod play;
pub mod policy;
pub mod run;
pub mod shard;
pub mod text;
pub mod trial;
pub mod verbs;
pub mod yaml;

pub use event::{Event, Observation, Observer};
pub use finding::{Class, Evidence, Finding, Severity};
pub use host::{Destination, HostPattern};
pub use judgement::{Check, Coverage, Judgement, State, Verdict};
pub use manifest::Manifest;
pub use policy::Policy;

use sha2::{Digest, Sha256};

/// SHA-256 in lower-case hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    data_encoding::HEXLOWER.encode(&Sha256::digest(bytes))
}
