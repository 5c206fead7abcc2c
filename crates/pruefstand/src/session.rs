//! One recorded run over some servers. Every command that launches a server goes through here.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use pruefstand_core::event::Job;
use pruefstand_core::lock::{Account, Approval};
use pruefstand_core::run::Header;
use pruefstand_core::shard::{Part, Shard};
use pruefstand_core::{Judgement, Manifest, run, sha256};
use pruefstand_probe::model::Access;
use pruefstand_probe::{Description, Model, Options, Outbound, Recorder, Server, examine};
use pruefstand_sandbox::scenery::random_account;
use rand::SeedableRng;
use serde_json::json;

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
    mut selected: Selected,
    project: &Project,
    flags: &cli::Run,
    round: usize,
) -> anyhow::Result<Session> {
    let seed = seed(flags.seed);
    let outbound = outbound(&flags.network)?;
    let model = model(&flags.opinion, &outbound)?;
    let shard = flags.shard.map(|shard| keep(shard, job, &mut selected, project)).transpose()?;
    let names = selected.servers.iter().map(|server| server.name.clone()).collect();
    let (folder, recorder) = record(&Header { shard, ..Header::new(job, seed, names) }, flags.run_dir.as_deref())?;
    selected.coverage.into_iter().for_each(|coverage| recorder.note(coverage));

    let progress = Arc::new(Progress::new());
    let tasks = selected.servers.into_iter().map(|description| {
        let approval = project.lock.servers.get(description.predecessor.as_ref().unwrap_or(&description.name));
        let account = account(approval, seed);
        let approval = approval.filter(|_| job != Job::Manifest).cloned();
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

pub fn seed(given: Option<u64>) -> u64 {
    // JSON readers keep only 53 bits of a number.
    given.unwrap_or_else(|| rand::random::<u64>() >> 11)
}

/// An approved server meets the same machine again, since honest ones put its names into their texts.
pub fn account(approval: Option<&Approval>, seed: u64) -> Account {
    let random = || random_account(&mut rand::rngs::ChaCha8Rng::seed_from_u64(seed));
    approval.map_or_else(random, |approval| approval.account.clone())
}

/// Leaves the other shards' servers out.
fn keep(shard: Shard, job: Job, selected: &mut Selected, project: &Project) -> anyhow::Result<Part> {
    anyhow::ensure!(matches!(job, Job::Vet | Job::Check), "--shard splits vet, check, eval and redteam");
    let terms = |own: &Description| {
        json!([own.name, own.entry, own.accepted, own.patterns, project.lock.servers.get(&own.name)])
    };
    let digest = sha256(selected.servers.iter().map(terms).collect::<serde_json::Value>().to_string());
    let (servers, mut places) = (selected.servers.iter().map(|server| server.name.clone()).collect(), 0..);
    selected.servers.retain(|_| places.next().is_some_and(|place| shard.has(place)));
    Ok(Part { shard, digest, servers, trials: 0 })
}

/// A trace that is gone when we end.
pub fn record_unsaved(header: &Header) -> anyhow::Result<Recorder> {
    Ok(Recorder::new(tempfile::tempfile()?, header))
}

/// Starts a trace, and says in which folder.
pub fn record(header: &Header, folder: Option<&Path>) -> anyhow::Result<(PathBuf, Recorder)> {
    let (folder, file) = run::create(folder, header)?;
    Ok((folder, Recorder::new(file, header)))
}

pub fn outbound(flags: &cli::Network) -> anyhow::Result<Outbound> {
    Outbound::new(&flags.ca_file, flags.proxy.clone()).map_err(anyhow::Error::msg)
}

pub fn model(flags: &cli::Opinion, outbound: &Outbound) -> anyhow::Result<Option<Model>> {
    let access = Access {
        base_url: flags.base_url.clone(),
        is_openai_compatible: flags.base_url.is_some(),
        ..Access::default()
    };
    // Manifests go only where the flags say, so no variable may move the address.
    let variable = |name: &str| std::env::var(name).ok().filter(|_| name.ends_with("_KEY"));
    flags.model.as_ref().map(|id| Model::new(id, access, variable, outbound)).transpose().map_err(anyhow::Error::msg)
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
