//! Where a server runs: in our sandbox, bare on this machine, or somewhere else.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pruefstand_checks::Secret;
use pruefstand_core::event::{Confinement, Launch};
use pruefstand_core::lock::Approval;
use pruefstand_core::text::list;
use pruefstand_core::{Check, Coverage, Observation};
use pruefstand_mcp::Simulation;
use pruefstand_sandbox::Program;
use pruefstand_sandbox::code::{Exposure, find_program};
use pruefstand_sandbox::network::Forwarder;
use pruefstand_sandbox::scenery::{Decoys, clock};
use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};

use crate::exercise::Folder;
use crate::recorder::ServerLog;
use crate::remote::Remote;
use crate::server::fill;
use crate::stage::Stage;
use crate::{Options, Server, package};

pub enum Site {
    Sandboxed { stage: Box<Stage>, command: Vec<String>, withheld: Vec<String> },
    Unconfined(Program),
    Remote(Box<Remote>),
    Simulated(Arc<dyn Simulation>),
}

/// What MCP clients pass on to a server.
const INHERITED: [&str; 7] = ["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "LANG"];

impl Site {
    /// Opens the server's part of the trace and gets it ready. An error is in the trace too.
    pub async fn introduce(
        server: &Server,
        approval: Option<&Approval>,
        options: &Options,
        log: &ServerLog,
    ) -> Result<Self, String> {
        server.hand_over_secrets(&log.recorder);
        log.observe(Observation::Subject(Box::new(server.subject(options.job))));
        approval.into_iter().for_each(|approval| log.observe(Observation::Approved(Box::new(approval.clone()))));
        // A remote server that greets its user with a part of their token leaks it all the same.
        server.secrets.iter().for_each(|secret| log.observe(Observation::Decoy(secret.as_decoy())));
        Self::open(server, approval, options, log).await.map_err(|coverage| {
            log.observe(Observation::Coverage(coverage.clone()));
            coverage.reason
        })
    }

    /// The same, without a part in a trace.
    pub async fn open(
        server: &Server,
        approval: Option<&Approval>,
        options: &Options,
        log: &ServerLog,
    ) -> Result<Self, Coverage> {
        server.hand_over_secrets(&log.recorder);
        match &server.obstacle {
            Some(obstacle) => Err(obstacle.clone()),
            None => Self::prepare(server, approval, options, log, &mut ChaCha8Rng::seed_from_u64(options.seed)).await,
        }
    }

    async fn prepare(
        server: &Server,
        approval: Option<&Approval>,
        options: &Options,
        log: &ServerLog,
        rng: &mut (impl Rng + Send),
    ) -> Result<Self, Coverage> {
        let unlaunchable = |why: String| Coverage::failed(Check::Launch, why);
        match server.url() {
            Some(url) => Remote::new(server, url, &options.outbound, &log.recorder)
                .map(|remote| Self::Remote(Box::new(remote)))
                .map_err(unlaunchable),
            None if server.confinement == Confinement::Unconfined => {
                log.observe(Observation::Coverage(Coverage::skipped(
                    Check::Sandbox,
                    "--no-sandbox leaves the server unwatched",
                )));
                unconfined(server).map_err(unlaunchable)
            }
            None => sandboxed(server, approval, options, log, rng).await,
        }
    }

    pub fn describe(&self) -> Launch {
        match self {
            Self::Sandboxed { stage, command, .. } => stage.describe(command),
            Self::Unconfined(program) => Launch { command: program.command.clone(), ..Launch::default() },
            Self::Remote(_) | Self::Simulated(_) => Launch::default(),
        }
    }

    /// For the launches from now on. `None` takes the variable away.
    pub fn set_variable(&mut self, name: &str, value: Option<&str>) {
        let variables = match self {
            Self::Sandboxed { stage, .. } => {
                stage.decoys.variables.remove(name);
                &mut stage.settings
            }
            Self::Unconfined(program) => &mut program.variables,
            Self::Remote(_) | Self::Simulated(_) => return,
        };
        variables.remove(name);
        variables.extend(value.map(|value| (name.to_owned(), value.to_owned())));
    }

    /// Whether the server's clock can be set ahead, or why not.
    pub fn clock(&self) -> Result<(), &'static str> {
        match self {
            Self::Remote(_) => Err("a remote server cannot be watched"),
            Self::Unconfined(_) => Err("--no-sandbox leaves the server unwatched"),
            Self::Sandboxed { stage, .. } if !stage.responders.is_empty() => {
                Err("real hosts would refuse requests from the future")
            }
            _ if clock::find_library().is_none() => Err("setting it ahead needs libfaketime, which is not installed"),
            Self::Sandboxed { command, .. } if !clock::can_be_misled(Path::new(&command[0])) => {
                Err("libfaketime cannot reach a static or Go program")
            }
            _ => Ok(()),
        }
    }

    /// The folders that a client would name as its roots.
    pub fn roots(&self) -> Vec<PathBuf> {
        if let Self::Sandboxed { stage, .. } = self { stage.data.clone() } else { Vec::new() }
    }

    /// The folder that path arguments point into.
    pub fn folder(&self) -> Folder {
        match self {
            Self::Sandboxed { stage, .. } if stage.is_mounted(&stage.data[0]) => Folder::real(&stage.data[0]),
            Self::Sandboxed { stage, .. } => Folder::of_samples(&stage.data[0]),
            _ => Folder::of_samples(Path::new("/tmp/planning")),
        }
    }
}

/// A decoy for each variable that the server needs and gets no real value for.
fn declared_decoys(server: &Server, rng: &mut impl Rng) -> Decoys {
    let mut decoys = Decoys::default();
    let bare = server.filled.env.iter().filter(|(_, value)| value.is_none()).map(|(name, _)| name);
    bare.chain(&server.decoyed).for_each(|name| decoys.declare(name, rng));
    decoys
}

fn unconfined(server: &Server) -> Result<Site, String> {
    if server.production.is_some() && package::Request::parse(&server.filled.command)?.is_some() {
        return Err(
            "without the sandbox its package would be resolved anew; install it and approve its program".to_owned()
        );
    }
    let mut command = server.filled.command.clone();
    command[0] = find_program(&command[0]).map_err(|error| error.to_string())?.display().to_string();
    let inherited = INHERITED.into_iter().filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?)));
    let given = server.filled.env.iter().filter_map(|(name, value)| Some((name.clone(), value.clone()?)));
    let variables = inherited.chain(declared_decoys(server, &mut rand::rng()).variables).chain(given).collect();
    Ok(Site::Unconfined(Program { command, variables, folder: ".".into() }))
}

async fn sandboxed(
    server: &Server,
    approval: Option<&Approval>,
    options: &Options,
    log: &ServerLog,
    rng: &mut (impl Rng + Send),
) -> Result<Site, Coverage> {
    let declared = declared_decoys(server, rng);
    let with_decoys = |text: &String| fill(text, |name| declared.variables.get(name).cloned());
    let command = &server.filled.command.iter().map(with_decoys).collect::<Vec<_>>();
    let unlaunchable = |why: &dyn std::fmt::Display| Coverage::failed(Check::Launch, why.to_string());
    let program = Path::new(&command[0]).file_name().unwrap_or_default();
    if ["docker", "podman", "nerdctl"].iter().any(|engine| program == *engine) {
        return Err(unlaunchable(
            &"a server in a container cannot be checked in our sandbox; name its own command, or vet it running with --url",
        ));
    }
    let mut exposure = Exposure::default();
    exposure.mount(&server.filled.mounts).map_err(|error| unlaunchable(&error))?;
    let suite_folder = server.suite_file.as_ref().and_then(|file| file.parent());
    suite_folder.into_iter().for_each(|folder| exposure.add_source_package(folder));
    let command = match package::Request::parse(command).map_err(|why| unlaunchable(&why))? {
        Some(request) => match request.local_command() {
            Some(command) => exposure.add_command(&command),
            None => {
                let installed = match approval.filter(|_| server.production.is_some()) {
                    Some(approval) => package::provide_approved(&request, approval, server, options, log).await?,
                    None => package::provide(&request, server, options, log).await?,
                };
                installed.expose(&mut exposure, &request.arguments)
            }
        },
        None => exposure.add_command(command),
    };
    let command = command.map_err(|error| unlaunchable(&error))?;
    let mut settings = std::collections::BTreeMap::new();
    for (name, value) in server.filled.env.iter().filter_map(|(name, value)| Some((name, with_decoys(value.as_ref()?))))
    {
        let path = value
            .starts_with(['/', '~'])
            .then(|| exposure.add_datum(&value).filter(|_| !value.contains(':')))
            .flatten();
        settings.insert(name.clone(), path.map_or_else(|| value.clone(), |path| path.display().to_string()));
    }
    server.suite_file.iter().for_each(|file| exposure.hide(file));
    let workdir = suite_folder.filter(|folder| exposure.is_shown(folder));
    exposure.hide(&options.run_folder);
    exposure.hide(&package::cache_folder());
    for path in &exposure.withheld {
        log.observe(Observation::Note(format!("{} was not shown to the server; --mount shows it", path.display())));
    }
    let is_ours = |name: &str| {
        name.contains("pruefstand")
            || name.ends_with(".git")
            || Path::new(name).ends_with(&options.run_folder)
            || server.suite_file.as_deref() == Some(Path::new(name))
    };
    let withheld =
        exposure.policy.hidden.iter().map(|path| path.display().to_string()).filter(|name| !is_ours(name)).collect();

    let own_folders = exposure.policy.folders.clone();
    let mut stage = Stage::new(exposure, server.account.clone(), rng).map_err(|why| unlaunchable(&why))?;
    stage.settings = settings;
    stage.workdir = workdir.map_or(stage.workdir, Path::to_owned);
    stage.decoys.absorb(declared);
    stage.announce_decoys(|decoy| log.observe(decoy));
    if let Some(state) = &server.production {
        crate::production::adapt(&mut stage, server, state, &own_folders)
            .map_err(|why| Coverage::failed(Check::Sandbox, why))?;
    } else if server.confinement == Confinement::Live {
        let recorder = log.recorder.clone();
        stage.responders.push(Arc::new(Forwarder {
            hosts: server.policy.allow_hosts.clone(),
            upstream: options.outbound.clone().upstream(),
            on_token: Arc::new(move |token| {
                recorder.redact(Secret { name: "a host's token".to_owned(), value: token.to_owned() })
            }),
        }));
    }
    Ok(Site::Sandboxed { stage: Box::new(stage), command, withheld })
}

/// For a server that did not start: the files beside its code that it was not shown.
pub fn withheld_note(site: &Site) -> Option<Observation> {
    let Site::Sandboxed { withheld, .. } = site else { return None };
    let note = format!("These look like secrets and were hidden from the server: {}", list(withheld, 5));
    (!withheld.is_empty()).then_some(Observation::Note(note))
}
