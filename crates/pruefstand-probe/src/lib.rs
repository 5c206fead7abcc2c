//! Drives one server: fetches it, launches it, lists it and exercises it.
//!
//! Nothing here judges. All that happens goes to the [`Recorder`], which redacts it, writes it to
//! the trace and shows it to the checks.

mod doctor;
mod exercise;
mod launch;
mod outbound;
mod package;
mod recorder;
mod server;
mod site;
mod stage;
mod vet;
mod visit;

pub use doctor::try_sandbox;
pub use recorder::Recorder;
pub use server::{Options, Server, name_of};
pub use vet::vet;
