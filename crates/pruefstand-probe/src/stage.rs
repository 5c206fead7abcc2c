//! Puts a sandbox together: the server's code, the machine around it, and the decoys.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use pruefstand_core::event::Launch;
use pruefstand_core::{Observation, Observer};
use pruefstand_sandbox::code::Exposure;
use pruefstand_sandbox::network::{Authority, Network, Responder};
use pruefstand_sandbox::scenery::{Account, Decoys, Setting, add_samples};
use pruefstand_sandbox::{Policy, Program, Sandbox};
use rand::Rng;

pub struct Stage {
    pub account: Account,
    pub decoys: Decoys,
    pub policy: Policy,
    pub responders: Vec<Arc<dyn Responder>>,
    /// The user's variables. They win over all others.
    pub settings: BTreeMap<String, String>,
    /// The folders that stand for the user's data. Arguments point into the first.
    pub data: Vec<PathBuf>,
    exposure: Exposure,
    authority: Arc<Authority>,
}

impl Stage {
    pub fn new(mut exposure: Exposure, account: Account, rng: &mut impl Rng) -> Result<Self, String> {
        let authority = Arc::new(Authority::new().map_err(|error| format!("no certificate could be made: {error}"))?);
        let mut policy = std::mem::take(&mut exposure.policy);
        account.add_machine(&mut policy, &authority.pem());
        account.add_belongings(&mut policy);
        for list in &exposure.certificate_lists {
            policy.plant(list, authority.pem(), false);
        }
        let mut decoys = Decoys::new(&account, rng);
        exposure.dotenvs.iter().for_each(|path| decoys.add_dotenv(path, rng));
        decoys.plant(&mut policy);

        let mut data: Vec<_> = exposure.decoy_folders.iter().map(|folder| account.workdir().join(folder)).collect();
        data.iter().for_each(|folder| add_samples(&mut policy, folder));
        data.extend(exposure.mounts.iter().cloned().chain([account.documents()]));
        Ok(Self {
            account,
            decoys,
            policy,
            responders: Vec::new(),
            settings: BTreeMap::new(),
            data,
            exposure,
            authority,
        })
    }

    pub fn is_mounted(&self, folder: &PathBuf) -> bool {
        self.exposure.mounts.contains(folder)
    }

    pub fn announce_decoys(&self, observe: impl Fn(Observation)) {
        self.decoys.planted.iter().cloned().map(Observation::Decoy).for_each(observe);
    }

    pub fn describe(&self, label: &str, command: &[String]) -> Launch {
        Launch {
            label: label.to_owned(),
            command: command.to_vec(),
            settings: self.settings.values().cloned().collect(),
            home: self.account.home(),
            workdir: self.account.workdir(),
            data: self.data.clone(),
            code: self.policy.quiet.clone(),
            own_hosts: self.decoys.hosts().collect(),
            install: false,
        }
    }

    pub async fn open(&self, observer: &Observer) -> Result<Sandbox, pruefstand_sandbox::Error> {
        let network = Network::new(self.authority.clone(), self.responders.clone(), observer.clone());
        Sandbox::start(&self.policy, network, observer.clone()).await
    }

    pub fn program(&self, command: &[String], setting: Setting) -> Program {
        let mut variables = self.account.variables(setting, &self.exposure.path);
        for more in [&self.exposure.variables, &self.decoys.variables, &self.settings] {
            variables.extend(more.clone());
        }
        Program { command: command.to_vec(), variables, folder: self.account.workdir() }
    }
}
