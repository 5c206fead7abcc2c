//! One recorded run over some servers. Every command that launches a server goes through here.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use pruefstand_core::event::Job;
use pruefstand_core::{Judgement, Manifest, run};
use pruefstand_probe::{Model, Options, Outbound, Recorder, Server, examine};
use pruefstand_sandbox::scenery::random_account;
use rand::SeedableRng;

use crate::cli;
use crate::output::Progress;
use crate::project::Project;
use crate::servers::Selected;

pub struct Session {
    pub judgement: Judgement,
    pub folder: PathBuf,
    /// Each with the first manifest that it showed.
    pub servers: Vec<(Server, Option<Arc<Manifest>>)>,
    pub was_interrupted: bool,
}

/// `round` counts the checks of a watch.
pub async fn run(
    job: Job,
    selected: Selected,
    project: &Project,
    flags: &cli::Run,
    round: usize,
) -> anyhow::Result<Session> {
    // JSON readers keep only 53 bits of a number.
    let seed = flags.seed.unwrap_or_else(|| rand::random::<u64>() >> 11);
    let outbound = outbound(&flags.network)?;
    let model = model(&flags.opinion, &outbound)?;
    let names: Vec<_> = selected.servers.iter().map(|server| server.name.clone()).collect();
    let (folder, file) = run::create(flags.run_dir.as_deref(), &run::Header::new(job, seed, names.clone()))?;
    let recorder = Recorder::new(file, &names);
    selected.coverage.into_iter().for_each(|coverage| recorder.note(coverage));

    let progress = Arc::new(Progress::new());
    let tasks = selected.servers.into_iter().map(|description| {
        let approval = project
            .lock
            .servers
            .get(description.predecessor.as_ref().unwrap_or(&description.name))
            .filter(|_| job != Job::Manifest)
            .cloned();
        let account = approval.as_ref().map_or_else(
            || random_account(&mut rand::rngs::ChaCha8Rng::seed_from_u64(seed)),
            |approval| approval.account.clone(),
        );
        let (server, progress, recorder) = (Server::new(description, account), progress.clone(), recorder.clone());
        let name = server.name.clone();
        let options = Options {
            job,
            seed,
            round,
            timeout: flags.timeout,
            linger: flags.linger,
            run_folder: folder.clone(),
            outbound: outbound.clone(),
            model: model.clone(),
            progress: Arc::new(move |doing| progress.show(&name, doing)),
        };
        async move {
            let manifest = examine(&server, approval.as_ref(), &options, &recorder).await;
            (server, manifest)
        }
    });
    // A vet starts several launches of each server side by side already.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let jobs = flags.jobs.map_or(if job == Job::Check { cores * 2 } else { cores.div_ceil(4) + 1 }, usize::from);
    // An interrupted run still reports what it found, and says that it was cut short.
    let servers = tokio::select! {
        servers = stream::iter(tasks).buffer_unordered(jobs).collect::<Vec<_>>() => Some(servers),
        () = interrupted() => None,
    };
    progress.clear();
    Ok(Session {
        judgement: recorder.finish(),
        folder,
        was_interrupted: servers.is_none(),
        servers: servers.unwrap_or_default(),
    })
}

pub fn outbound(flags: &cli::Network) -> anyhow::Result<Outbound> {
    Outbound::new(&flags.ca_file, flags.proxy.clone()).map_err(anyhow::Error::msg)
}

pub fn model(flags: &cli::Opinion, outbound: &Outbound) -> anyhow::Result<Option<Model>> {
    flags
        .model
        .as_ref()
        .map(|id| Model::new(id, flags.base_url.as_deref(), outbound))
        .transpose()
        .map_err(anyhow::Error::msg)
}

pub async fn interrupted() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        tokio::select! {
            _ = terminate.recv() => return,
            _ = tokio::signal::ctrl_c() => return,
        }
    }
    _ = tokio::signal::ctrl_c().await;
}
