//! Serves a server to an agent, through the tap.
//!
//! A [`Host`] is a server that is ready to be launched. A [`Station`] is one launch of it, which
//! begins when an agent first speaks. All that happens there goes to the trace, and to the
//! [`Notes`] of the trial.

mod fixture;
mod host;
mod post;
mod station;

pub use self::fixture::Fixture;
pub use self::host::Host;
pub use self::post::{Notes, Post, SharedNotes, result_text};
pub use self::station::Station;
