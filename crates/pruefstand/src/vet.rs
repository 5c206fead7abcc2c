//! `pruefstand vet`

use std::sync::Arc;

use pruefstand_core::{Verdict, run};
use pruefstand_probe::{Options, Recorder};

use crate::cli::Vet;
use crate::output::{self, Progress};
use crate::servers;

pub async fn run(arguments: Vet) -> anyhow::Result<Verdict> {
    let servers = servers::select(&arguments.selection, &arguments.allowance)?;
    output::check(&arguments.output)?;
    let names: Vec<_> = servers.iter().map(|server| server.name.clone()).collect();
    // JSON readers keep only 53 bits of a number.
    let seed = arguments.run.seed.unwrap_or_else(|| rand::random::<u64>() >> 11);
    let (folder, file) = run::create(arguments.run.run_dir.as_deref(), &run::Header::new("vet", seed, names.clone()))?;
    let recorder = Recorder::new(file, &names);
    let progress = Arc::new(Progress::new());
    let work = async {
        for server in &servers {
            let (progress, name) = (progress.clone(), server.name.clone());
            let options = Options {
                seed,
                timeout: arguments.run.timeout,
                linger: arguments.run.linger,
                run_folder: folder.clone(),
                progress: Arc::new(move |doing| progress.show(&name, doing)),
            };
            pruefstand_probe::vet(server, &options, &recorder).await;
        }
    };
    // An interrupted run still reports what it found, and says that it was cut short.
    tokio::select! {
        () = work => {}
        () = interrupted() => {}
    }
    progress.clear();
    output::deliver(&recorder.finish(), &folder, &arguments.output)
}

async fn interrupted() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        tokio::select! {
            _ = terminate.recv() => return,
            _ = tokio::signal::ctrl_c() => return,
        }
    }
    _ = tokio::signal::ctrl_c().await;
}
