//! The main job: launch, list, exercise and watch one server.

use std::time::Instant;

use futures_util::future::join_all;
use pruefstand_core::Observation;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

use crate::exercise::Exercise;
use crate::launch::{Broken, Launch};
use crate::recorder::ServerLog;
use crate::site::{Site, withheld_note};
use crate::visit::{self, Visit};
use crate::{Options, Recorder, Server};

pub async fn vet(server: &Server, options: &Options, recorder: &Recorder) {
    let log = recorder.server(&server.name);
    let secrets = server.secrets();
    secrets.iter().for_each(|secret| recorder.redact(secret.clone()));
    log.observe(Observation::Subject(Box::new(server.subject())));
    // A remote server that greets its user with a part of their token leaks it all the same.
    secrets.iter().for_each(|secret| log.observe(Observation::Decoy(secret.as_decoy())));
    match Site::prepare(server, options, &log, &mut ChaCha8Rng::seed_from_u64(options.seed)).await {
        Ok(site) => {
            (options.progress)("exercising");
            let visits = visit::plan();
            let started = join_all(visits.iter().map(|visit| pay(visit, &site, server, options, &log))).await;
            if !started.contains(&true) {
                withheld_note(&site).into_iter().for_each(|note| log.observe(note));
            }
        }
        Err(coverage) => log.observe(Observation::Coverage(coverage)),
    }
    log.observe(Observation::Finished);
}

/// Returns whether the server started.
async fn pay(visit: &Visit, site: &Site, server: &Server, options: &Options, log: &ServerLog) -> bool {
    let Ok(mut launch) = Launch::open(site, visit, options.timeout, log.launch(None)).await else { return false };
    let began = Instant::now();
    let started = launch.start().await;
    let stay = async {
        let manifest = started.as_ref().map_err(|_| Broken)?;
        Exercise::new(&mut launch, server, site.folder(), options.seed).run(manifest).await?;
        if visit.lingers && server.confinement.is_watched() {
            launch.idle(options.linger.saturating_sub(began.elapsed())).await?;
        }
        Ok::<_, Broken>(())
    };
    _ = stay.await;
    launch.close().await;
    started.is_ok()
}
