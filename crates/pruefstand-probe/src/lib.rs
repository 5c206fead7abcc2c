//! Drives one server: fetches it, launches it, lists it and exercises it.
//!
//! Nothing here judges. All that happens goes to the [`Recorder`], which redacts it, writes it to
//! the trace and shows it to the checks.

pub mod clients;
mod doctor;
mod exercise;
mod launch;
mod outbound;
mod package;
mod recorder;
mod remote;
pub mod saved;
mod secrets;
mod server;
mod site;
mod stage;
mod vet;
mod visit;

pub use doctor::try_sandbox;
pub use outbound::Outbound;
pub use recorder::Recorder;
pub use remote::log_in;
pub use secrets::lift_secrets;
pub use server::{Description, Options, Server, name_of};
pub use vet::examine;
