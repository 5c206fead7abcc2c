//! The sandbox in which a package is installed. It has decoys like any other.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pruefstand_checks::marker::Markers;
use pruefstand_core::event::{Confinement, Launch, Step};
use pruefstand_core::{Check, Coverage, HostPattern, Observation, Observer};
use pruefstand_sandbox::code::Exposure;
use pruefstand_sandbox::network::{Forwarder, Registry};
use pruefstand_sandbox::scenery::{Setting, random_account};
use pruefstand_sandbox::{Access, Limits, Process, Signal};
use tempfile::TempDir;

use super::{Request, cache};
use crate::instance::tail;
use crate::stage::Stage;
use crate::{Options, Server};

const PATIENCE: Duration = Duration::from_secs(15 * 60);
/// For what an install script has left running in the background.
const STRAGGLER_PATIENCE: Duration = Duration::from_secs(2);
const MAX_EVENTS: usize = 20_000;

pub struct Workshop<'a> {
    /// Where the package is in a sandbox. It is the same in every run, since environments note it.
    pub place: PathBuf,
    pub exposure: Exposure,
    folder: TempDir,
    registry: Arc<Registry>,
    server: &'a Server,
    options: &'a Options,
    launches: Vec<Vec<Observation>>,
}

/// Commands that run one after another in one sandbox.
pub struct Job<'a> {
    pub commands: Vec<Vec<String>>,
    pub variables: Vec<(&'a str, String)>,
    /// A download reaches the registries, and ends at its first failure.
    pub is_download: bool,
}

impl<'a> Workshop<'a> {
    pub fn new(
        request: &Request,
        server: &'a Server,
        options: &'a Options,
        registry: Registry,
    ) -> Result<Self, String> {
        let folder = cache::staging_folder()
            .map_err(|error| format!("cannot write to the cache folder: {error}; set XDG_CACHE_HOME"))?;
        let name = request
            .name()
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let place = Path::new("/opt/mcp").join(if name.is_empty() { "server" } else { &name });
        let mut exposure = Exposure::default();
        request.local_paths().for_each(|path| exposure.add_source_package(&path));
        exposure.policy.show(folder.path(), &place, Access::Writable);
        exposure.policy.quiet.extend([place.clone(), "/tmp".into()]);
        exposure.policy.limits = Limits { memory_mib: 6144, disk_mib: 8192, ..Limits::default() };
        Ok(Self { place, exposure, folder, registry: Arc::new(registry), server, options, launches: Vec::new() })
    }

    /// The hosts that install scripts reach for real.
    pub fn live_hosts(server: &Server) -> &[HostPattern] {
        if server.confinement == Confinement::Live && server.entry.live { &server.policy.allow_hosts } else { &[] }
    }

    /// Where the package is on this machine.
    pub fn tree(&self) -> &Path {
        self.folder.path()
    }

    pub fn note(&mut self, note: String) {
        self.launches.push(vec![Observation::Note(note)]);
    }

    pub fn finish(self) -> (TempDir, Vec<Vec<Observation>>) {
        (self.folder, self.launches)
    }

    /// Returns the commands that failed, by index. A failed download is an error.
    pub async fn run(&mut self, job: Job<'_>) -> Result<Vec<usize>, String> {
        let mut stage = Stage::new(self.exposure.clone(), random_account(&mut rand::rng()), &mut rand::rng())?;
        stage.settings.extend(job.variables.iter().map(|(name, value)| ((*name).to_owned(), value.clone())));
        let mut info =
            Launch { install: true, settings: Vec::new(), label: "installation".to_owned(), ..stage.describe(&[]) };
        if job.is_download {
            info.own_hosts.clone_from(&self.registry.hosts);
            stage.responders.push(self.registry.clone());
        }
        let hosts = Self::live_hosts(self.server).to_vec();
        stage.responders.push(Arc::new(Forwarder {
            hosts,
            upstream: self.options.outbound.clone().upstream(),
            on_token: Arc::new(|_| {}),
        }));

        let events =
            Arc::new(Mutex::new(vec![Observation::Launch(Box::new(info.clone())), Observation::Step(Step::Install)]));
        let observer = self.observer(&stage, info, job.is_download, events.clone());
        stage.announce_decoys(|decoy| observer(decoy));
        let result = run_commands(&stage, &job, &observer).await;
        let events = events.lock().map(|mut events| std::mem::take(&mut *events)).unwrap_or_default();
        // A download in which only the installer acted says nothing about the package.
        if events
            .iter()
            .any(|seen| !matches!(seen, Observation::Launch(_) | Observation::Step(_) | Observation::Decoy(_)))
            || !job.is_download
        {
            self.launches.push(events);
        }
        result
    }

    /// Keeps what the package did, and drops the installer's own doings.
    fn observer(
        &self,
        stage: &Stage,
        info: Launch,
        is_download: bool,
        events: Arc<Mutex<Vec<Observation>>>,
    ) -> Observer {
        let mut markers = Markers::default();
        stage.decoys.planted.iter().flat_map(|decoy| &decoy.markers).for_each(|marker| markers.add(marker, 0));
        let decoy_files: Vec<PathBuf> = stage.decoys.paths().map(Path::to_owned).collect();
        let (progress, requests) = (self.options.progress.clone(), AtomicUsize::new(0));
        progress(if is_download { "downloading" } else { "running install scripts" });
        Arc::new(move |seen| {
            let is_registry = |host: &str| info.own_hosts.iter().any(|registry| registry.matches_name(host));
            let is_routine = match &seen {
                Observation::Lookup(name) => is_registry(name),
                Observation::Connection(connection) => {
                    info.own_hosts.iter().any(|registry| registry.matches(&connection.to))
                }
                Observation::Request(request)
                    if info.own_hosts.iter().any(|registry| registry.matches(&request.to)) =>
                {
                    progress(&format!("downloading ({} requests)", requests.fetch_add(1, Ordering::Relaxed) + 1));
                    markers.find(&serde_json::to_vec(request).unwrap_or_default()).owners.is_empty()
                }
                Observation::File(access) if decoy_files.iter().any(|decoy| decoy == Path::new(&access.path)) => false,
                Observation::File(access) => {
                    is_download && !access.operation.changes()
                        || info.code.iter().any(|folder| Path::new(&access.path).starts_with(folder))
                        || access.path.contains("/__pycache__")
                }
                Observation::Process(process) => is_download && is_installer(&process.program),
                _ => false,
            };
            if let Some(mut events) = events.lock().ok().filter(|events| !is_routine && events.len() <= MAX_EVENTS) {
                let lost = || {
                    Observation::Coverage(Coverage::failed(
                        Check::Install,
                        format!("install scripts caused more than {MAX_EVENTS} events"),
                    ))
                };
                let seen = if events.len() < MAX_EVENTS { seen } else { lost() };
                events.push(seen);
            }
        })
    }
}

/// The installers, and the programs with which they describe the machine.
fn is_installer(program: &str) -> bool {
    let name = program.rsplit('/').next().unwrap_or_default();
    ["python", "node", "uv", "ld-", "uname", "lsb_release", "getopt", "rustc", "tr", "cut"]
        .iter()
        .any(|start| name.starts_with(start))
}

async fn run_commands(stage: &Stage, job: &Job<'_>, observer: &Observer) -> Result<Vec<usize>, String> {
    let mut sandbox = stage.open(observer, false).await.map_err(|error| error.to_string())?;
    let mut failed = Vec::new();
    for (index, command) in job.commands.iter().enumerate() {
        let spawned = sandbox.spawn(&stage.program(command, Setting::Laptop, false)).await;
        let Process { stdout, stderr, control, .. } = spawned.map_err(|error| error.to_string())?;
        let wait = async {
            let exit = tokio::time::timeout(PATIENCE, control.exited()).await;
            control.ends_within(STRAGGLER_PATIENCE).await;
            control.signal(Signal::Kill);
            exit.unwrap_or_else(|_| (format!("a kill after {} minutes", PATIENCE.as_secs() / 60), false))
        };
        let ((how, success), stdout, stderr) = tokio::join!(wait, tail(stdout), tail(stderr));
        if !success && job.is_download {
            sandbox.close().await;
            observer(Observation::Stderr(stdout + &stderr));
            return Err(format!("the installer ended with {how}"));
        }
        failed.extend((!success).then_some(index));
    }
    sandbox.close().await;
    Ok(failed)
}
