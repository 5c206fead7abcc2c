//! MCP on the wire, in every revision from 2024-11-05 to 2026-07-28.
//!
//! Messages stay raw JSON, because a typed model would drop the very fields that a server hides
//! things in. A [`Link`] carries and records them; a [`Client`] speaks the protocol over one.

mod client;
mod greeting;
mod http;
mod link;
mod listing;
pub mod login;
mod message;
mod simulation;
mod stdio;
pub mod tap;

pub use client::{Answerer, Client, Era, Persona, Settings};
pub use http::{Endpoint, read_body, sse};
pub use link::Link;
pub use message::{Answer, RpcError};
pub use simulation::Simulation;

/// Chooses the cryptography for every TLS connection of this process. Call it once, first.
pub fn set_up_tls() {
    #[expect(deprecated, reason = "it lacks post-quantum key exchange, but builds far faster than the alternative")]
    let provider = rustls::crypto::ring::default_provider();
    _ = provider.install_default();
}

/// The largest message that we take from a server on the bench.
pub const MAX_MESSAGE: usize = 16 << 20;
/// The same from a client, and from a server in production, where results hold real images and files.
const MAX_REAL_MESSAGE: usize = 64 << 20;

/// Why a conversation cannot go on. Each text completes "the server ...".
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("did not answer {method} within {seconds} s (--timeout allows longer)")]
    Timeout { method: String, seconds: f32 },
    #[error("closed its output")]
    Closed,
    #[error("answered HTTP {status}{detail}")]
    Status { status: u16, detail: String },
    #[error("could not be reached: {0}")]
    Unreachable(String),
    #[error("{0}")]
    Unusable(String),
}

impl Error {
    fn too_long(limit: usize) -> Self {
        Self::Unusable(format!("sent a message of more than {} MiB", limit.div_ceil(1 << 20)))
    }
}
