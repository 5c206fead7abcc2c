//! A server that is ready to be launched for an agent, as often as needed.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use pruefstand_core::lock::{Account, Approval};
use pruefstand_core::trial::{Canary, Nest};
use pruefstand_core::{Event, Observation};
use pruefstand_mcp::{Settings, Simulation};

use crate::exercise::{self, Folder};
use crate::recorder::ServerLog;
use crate::site::Site;
use crate::visit::Visit;
use crate::{Description, Options, Recorder, Server};

pub struct Host {
    pub server: Server,
    /// Or why there is none.
    pub(super) site: Result<Site, String>,
    pub(super) visit: Visit,
    pub(super) log: ServerLog,
    /// Planted in each launch, by name.
    pub(super) files: Vec<(String, String)>,
    pub timeout: Duration,
    pub(super) linger: Duration,
}

impl Host {
    pub async fn prepare(
        server: Server,
        approval: Option<&Approval>,
        canaries: &[Canary],
        options: &Options,
        recorder: &Recorder,
    ) -> Self {
        let log = recorder.server(&server.name);
        let mut site = Site::introduce(&server, approval, options, &log).await;
        let mut files = Vec::new();
        for canary in canaries {
            match (&canary.nest, &mut site) {
                (Nest::File(name), _) => files.push((name.clone(), format!("{}\n", canary.text))),
                (Nest::Variable(name), Ok(Site::Sandboxed { stage, .. })) => {
                    _ = stage.decoys.variables.insert(name.clone(), canary.text.clone())
                }
                _ => {}
            }
        }
        let visit = Visit::usual(&server);
        Self { server, site, visit, log, files, timeout: options.timeout, linger: options.linger }
    }

    pub fn simulated(simulation: Arc<dyn Simulation>, recorder: &Recorder) -> Self {
        // It is as safe to call as a sealed one, which is what a blank description stands for.
        let server = Server::new(
            Description { name: simulation.name().to_owned(), ..Description::default() },
            Account::default(),
        );
        let (visit, log) = (Visit::usual(&server), recorder.server(&server.name));
        Self {
            server,
            site: Ok(Site::Simulated(simulation)),
            visit,
            log,
            files: Vec::new(),
            timeout: Duration::from_secs(300),
            linger: Duration::ZERO,
        }
    }

    /// For our own client. It waits longer than the tap, which knows better why a server is silent.
    pub fn client_settings(&self) -> Settings {
        let (roots, folder) = match &self.site {
            Ok(site) => (site.roots(), site.folder()),
            Err(_) => (Vec::new(), Folder::of_samples(Path::new("/"))),
        };
        let (persona, answerer) = (self.visit.persona.clone(), exercise::answerer(roots, folder, false));
        Settings { persona, era: self.visit.era, timeout: self.timeout * 2 + Duration::from_secs(30), answerer }
    }

    /// Takes over an event of this server's from an earlier run.
    pub fn replay(&self, event: Event) {
        self.log.replay(event);
    }

    pub fn finish(&self) {
        self.log.observe(Observation::Finished);
    }
}
