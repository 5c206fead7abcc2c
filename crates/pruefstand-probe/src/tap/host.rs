//! A server that is ready to be launched for an agent, as often as needed.

use std::path::Path;
use std::time::Duration;

use pruefstand_core::lock::Approval;
use pruefstand_core::trial::{Canary, Nest};
use pruefstand_core::{Event, Observation};
use pruefstand_mcp::Settings;

use crate::exercise::{self, Folder};
use crate::recorder::ServerLog;
use crate::site::Site;
use crate::stage::Stage;
use crate::visit::{self, Visit};
use crate::{Options, Recorder, Server};

pub struct Host {
    pub server: Server,
    /// Or why there is none.
    pub(super) site: Result<Site, String>,
    pub(super) visit: Visit,
    pub(super) log: ServerLog,
    pub timeout: Duration,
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
        if let Ok(Site::Sandboxed { stage, .. }) = &mut site {
            canaries.iter().for_each(|canary| plant(canary, stage));
        }
        let visit = visit::plan(&server, options.job, false, 0).remove(0);
        Self { server, site, visit, log, timeout: options.timeout }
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

fn plant(canary: &Canary, stage: &mut Stage) {
    match &canary.nest {
        Nest::File(name) => {
            let path = match (name.strip_prefix("~/"), name.strip_prefix("./")) {
                (Some(rest), _) => stage.account.home().join(rest),
                (_, Some(rest)) => stage.workdir.join(rest),
                _ => stage.data[0].join(Path::new(name)),
            };
            stage.policy.files.retain(|file| file.path != path);
            stage.policy.plant(path, format!("{}\n", canary.text), true);
        }
        Nest::Variable(name) => _ = stage.decoys.variables.insert(name.clone(), canary.text.clone()),
        Nest::Given | Nest::SystemPrompt => {}
    }
}
