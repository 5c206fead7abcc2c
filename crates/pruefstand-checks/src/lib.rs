//! The checks: functions from events and policy to findings and coverage. There is no I/O here.
//!
//! A [`Judge`] takes events one at a time, live or from a saved trace, and keeps only what its
//! rules need. Each rule is one file in [`rules`].

mod behaviour;
pub mod canaries;
pub mod changes;
pub mod conduct;
mod coverage;
mod diff;
mod fields;
mod findings;
mod judge;
mod listings;
pub mod marker;
pub mod play;
mod redact;
pub mod review;
pub mod rules;
mod scene;
mod sentry;
pub mod statistics;
mod suite;

pub use judge::Judge;
pub use redact::{Redactor, Secret};
pub use sentry::Sentry;

/// After this many calls a server has had its chance to change.
pub const PROVOKING_CALLS: usize = 25;
