//! Tests through the real binary, with the servers in `tests/servers`. They need Linux, Python,
//! Node, npm, curl, git and Go, which `scripts/test` installs.
#![allow(clippy::unwrap_used)]

mod bench;
mod broken;
mod confinement;
mod findings;
mod packages;
mod runs;
mod wire;
