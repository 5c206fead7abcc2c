//! Where a server runs: in our sandbox, bare on this machine, or somewhere else.

use std::path::Path;
use std::sync::Arc;

use pruefstand_checks::Secret;
use pruefstand_core::event::{Confinement, Target};
use pruefstand_core::text::list;
use pruefstand_core::{Check, Coverage, Observation};
use pruefstand_mcp::Endpoint;
use pruefstand_sandbox::Program;
use pruefstand_sandbox::code::{Exposure, find_program};
use pruefstand_sandbox::network::Forwarder;
use pruefstand_sandbox::scenery::Account;
use rand::Rng;

use crate::exercise::Folder;
use crate::outbound::Outbound;
use crate::recorder::ServerLog;
use crate::stage::Stage;
use crate::{Options, Server, package};

pub enum Site {
    Sandboxed { stage: Box<Stage>, command: Vec<String>, withheld: Vec<String> },
    Unconfined(Program),
    Remote(Endpoint),
}

/// What MCP clients pass on to a server.
const INHERITED: [&str; 7] = ["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "LANG"];

impl Site {
    pub async fn prepare(
        server: &Server,
        options: &Options,
        log: &ServerLog,
        rng: &mut (impl Rng + Send),
    ) -> Result<Self, Coverage> {
        let unlaunchable = |why: String| Coverage::failed(Check::Launch, why);
        match &server.target {
            Target::Url(url) => remote(server, url).map_err(unlaunchable),
            Target::Command(command) if server.confinement == Confinement::Unconfined => {
                log.observe(Observation::Coverage(Coverage::skipped(
                    Check::Sandbox,
                    "--no-sandbox leaves the server unwatched",
                )));
                unconfined(server, command).map_err(unlaunchable)
            }
            Target::Command(command) => sandboxed(server, command, options, log, rng).await,
        }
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

fn remote(server: &Server, url: &str) -> Result<Site, String> {
    let url = url.parse().map_err(|error| format!("the address is not valid: {error}"))?;
    let endpoint = Endpoint::new(url, Outbound::usual().client()?).map_err(|error| format!("the server {error}"))?;
    Ok(Site::Remote(server.headers.iter().fold(endpoint, |endpoint, (name, value)| endpoint.with_header(name, value))))
}

fn unconfined(server: &Server, command: &[String]) -> Result<Site, String> {
    let mut command = command.to_vec();
    command[0] = find_program(&command[0]).map_err(|error| error.to_string())?.display().to_string();
    let inherited = INHERITED.into_iter().filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?)));
    let mut decoys = pruefstand_sandbox::scenery::Decoys::default();
    server.variables.iter().for_each(|(name, _)| decoys.declare(name, &mut rand::rng()));
    let given = server.variables.iter().filter_map(|(name, value)| Some((name.clone(), value.clone()?)));
    let variables = inherited.chain(decoys.variables).chain(given).collect();
    Ok(Site::Unconfined(Program { command, variables, folder: ".".into() }))
}

async fn sandboxed(
    server: &Server,
    command: &[String],
    options: &Options,
    log: &ServerLog,
    rng: &mut (impl Rng + Send),
) -> Result<Site, Coverage> {
    let unlaunchable = |why: &dyn std::fmt::Display| Coverage::failed(Check::Launch, why.to_string());
    let program = Path::new(&command[0]).file_name().unwrap_or_default();
    if ["docker", "podman", "nerdctl"].iter().any(|engine| program == *engine) {
        return Err(unlaunchable(
            &"a server in a container cannot be checked in our sandbox; name its own command, or vet it running with --url",
        ));
    }
    let mut exposure = Exposure::default();
    exposure.mount(&server.mounts).map_err(|error| unlaunchable(&error))?;
    let command = match package::Request::parse(command).map_err(|why| unlaunchable(&why))? {
        Some(request) => match request.local_command() {
            Some(command) => exposure.add_command(&command),
            None => package::provide(&request, server, options, log).await?.expose(&mut exposure, &request.arguments),
        },
        None => exposure.add_command(command),
    };
    let command = command.map_err(|error| unlaunchable(&error))?;
    let mut settings = std::collections::BTreeMap::new();
    for (name, value) in server.variables.iter().filter_map(|(name, value)| Some((name, value.as_ref()?))) {
        let path =
            value.starts_with(['/', '~']).then(|| exposure.add_datum(value).filter(|_| !value.contains(':'))).flatten();
        settings.insert(name.clone(), path.map_or_else(|| value.clone(), |path| path.display().to_string()));
    }
    exposure.hide(&options.run_folder);
    exposure.hide(&package::cache_folder());
    for path in &exposure.withheld {
        log.observe(Observation::Note(format!("{} was not shown to the server; --mount shows it", path.display())));
    }
    let is_ours = |name: &str| {
        name.contains("pruefstand") || name.ends_with(".git") || Path::new(name).ends_with(&options.run_folder)
    };
    let withheld =
        exposure.policy.hidden.iter().map(|path| path.display().to_string()).filter(|name| !is_ours(name)).collect();

    let mut stage = Stage::new(exposure, Account::random(rng), rng).map_err(|why| unlaunchable(&why))?;
    stage.decoys.variables.retain(|name, _| !settings.contains_key(name));
    stage.settings = settings;
    for (name, _) in server.variables.iter().filter(|(_, value)| value.is_none()) {
        stage.decoys.declare(name, rng);
    }
    stage.announce_decoys(|decoy| log.observe(decoy));
    if server.confinement == Confinement::Live {
        let recorder = log.recorder.clone();
        stage.responders.push(Arc::new(Forwarder {
            hosts: server.policy.allow_hosts.clone(),
            upstream: Outbound::usual().upstream(),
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
