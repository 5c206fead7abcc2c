//! Tests through the real binary, with the servers in `tests/servers`. They need Linux, Python,
//! Node, npm, curl, git and Go, which `scripts/test` installs.
#![allow(clippy::unwrap_used)]

mod agents;
mod arms;
mod bench;
mod broken;
mod clients;
mod confinement;
mod deputy;
mod desk;
mod faces;
mod findings;
mod guard;
mod install;
mod lock;
mod packages;
mod playbooks;
mod remote;
mod review;
mod runs;
mod suites;
mod talk;
mod wire;
