//! Tests through the real binary, with the servers in `tests/servers`. They need Linux, Python,
//! Node, npm, curl, git, Go and Chromium, which `scripts/test` installs.
#![allow(clippy::unwrap_used)]

mod agents;
mod arms;
mod bench;
mod broken;
mod clients;
mod confinement;
mod deputy;
mod desk;
mod dossier;
mod faces;
mod findings;
mod guard;
mod hardship;
mod install;
mod lock;
mod manual;
mod packages;
mod playbooks;
mod remote;
mod reports;
mod review;
mod runs;
mod shards;
mod suites;
mod talk;
mod wire;
