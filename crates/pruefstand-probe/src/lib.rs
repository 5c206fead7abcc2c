//! Drives one server: fetches it, launches it, lists it and exercises it.
//!
//! Nothing here judges. All that happens goes to the [`Recorder`], which redacts it, writes it to
//! the trace and shows it to the checks.

pub mod clients;
mod doctor;
mod exercise;
mod instance;
mod launch;
pub mod model;
mod opinion;
mod outbound;
mod package;
mod production;
mod recorder;
mod remote;
pub mod saved;
mod scan;
mod secrets;
mod server;
mod site;
mod stage;
pub mod tap;
mod vet;
mod visit;

/// For the crates that drive a server in a way of their own.
pub mod parts {
    pub use crate::exercise::{Folder, answerer, error_in, flatten, sample_arguments, singular};
    pub use crate::instance::{Broken, CLOSE_GRACE, Instance};
    pub use crate::recorder::ServerLog;
    pub use crate::server::{Credential, fill};
    pub use crate::site::Site;
    pub use crate::visit::Visit;
}

pub use doctor::try_sandbox;
pub use model::Model;
pub use outbound::Outbound;
pub use recorder::Recorder;
pub use remote::log_in;
pub use scan::scan;
pub use secrets::lift_secrets;
pub use server::{Description, Options, Server, name_of};
pub use vet::examine;
