//! Can one user of a server reach what belongs to another? No model is needed to find out.
//!
//! A [`door::Door`] makes calls as any user. [`records`] plants records through it and tries them as
//! the others. For a server in the sandbox, [`stand_in`] plays the identity provider and the
//! backend, and [`safeguards`] holds the server to what MCP says about tokens. All of it is
//! recorded as probes, which the checks judge.

mod door;
mod gate;
mod records;
mod reply;
mod resources;
mod safeguards;
mod stand_in;
mod tools;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pruefstand_core::deputy::Settings;
use pruefstand_core::json::plain;
use pruefstand_core::{Check, Coverage, Observation};
use pruefstand_probe::parts::Site;
use pruefstand_probe::{Options, Recorder, Server};

use crate::door::Door;
use crate::records::Ledger;

/// The users of our identity provider, where none are given.
pub const OWN_USERS: [&str; 2] = ["alice", "bob"];

type Map = serde_json::Map<String, serde_json::Value>;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Once `interrupted` is ready, it only removes what it has planted.
pub async fn examine(
    server: &Server,
    settings: &Settings,
    options: &Options,
    recorder: &Recorder,
    interrupted: impl Future<Output = ()>,
) {
    let (log, mut interrupted) = (Arc::new(recorder.server(&server.name)), std::pin::pin!(interrupted));
    let cut_short = || log.observe(Observation::Coverage(Coverage::failed(Check::Trace, "the run was interrupted")));
    let opening = async {
        let site = Site::introduce(server, None, options, &log).await.ok()?;
        let mut door = Door::open(server, site, settings, options, log.clone()).await?;
        let manifest = door.manifest().await;
        Some((door, manifest))
    };
    let opened = tokio::select! {
        opened = opening => opened,
        () = &mut interrupted => return cut_short(),
    };
    if let Some((mut door, manifest)) = opened {
        if let Some(manifest) = manifest {
            let tools = tools::sort(&manifest, server, settings, &door);
            let mut ledger = Ledger::new(&mut door, &tools, settings, options);
            let probing = async {
                let witness = ledger.probe().await;
                safeguards::probe(ledger.door, witness, settings).await;
                if let Some(token) = safeguards::reading_token(ledger.door) {
                    let writes = ledger.writes_of_first_user().await;
                    safeguards::check_writes(ledger.door, &token, writes).await;
                }
            };
            tokio::select! {
                () = probing => {}
                () = interrupted => cut_short(),
            }
            // What is in a sealed sandbox ends with it.
            if !server.is_sealed() {
                ledger.clean_up().await;
            }
            safeguards::audit::probe(&mut door, settings).await;
        }
        door.close().await;
    }
    log.observe(Observation::Finished);
}
