//! Puts a sandbox together: the server's code, the machine around it, and the decoys.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use pruefstand_core::event::Launch;
use pruefstand_core::lock::Account;
use pruefstand_core::{Observation, Observer};
use pruefstand_sandbox::code::Exposure;
use pruefstand_sandbox::network::{Authority, Network, Responder};
use pruefstand_sandbox::scenery::{self, Decoys, Setting, add_samples, clock};
use pruefstand_sandbox::{Policy, Program, Sandbox};
use rand::Rng;

pub struct Stage {
    pub account: Account,
    pub workdir: PathBuf,
    pub decoys: Decoys,
    pub policy: Policy,
    pub responders: Vec<Arc<dyn Responder>>,
    /// The user's variables. They win over all others.
    pub settings: BTreeMap<String, String>,
    /// The folders that stand for the user's data. Arguments point into the first.
    pub data: Vec<PathBuf>,
    /// Keeps other launches out of this one's slot in the state folder.
    pub(crate) claim: Option<std::fs::File>,
    pub(crate) exposure: Exposure,
    authority: Arc<Authority>,
}

impl Stage {
    pub fn new(mut exposure: Exposure, account: Account, rng: &mut impl Rng) -> Result<Self, String> {
        let authority = Arc::new(Authority::new().map_err(|error| format!("no certificate could be made: {error}"))?);
        let mut policy = std::mem::take(&mut exposure.policy);
        scenery::add_machine(&account, &mut policy, &authority.pem());
        scenery::add_belongings(&account, &mut policy);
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
            workdir: account.workdir(),
            account,
            decoys,
            policy,
            responders: Vec::new(),
            settings: BTreeMap::new(),
            data,
            claim: None,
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

    pub fn describe(&self, command: &[String]) -> Launch {
        Launch {
            command: command.to_vec(),
            settings: self.settings.values().cloned().collect(),
            home: self.account.home(),
            workdir: self.workdir.clone(),
            data: self.data.clone(),
            code: self.policy.quiet.clone(),
            own_hosts: self.decoys.hosts().collect(),
            ..Launch::default()
        }
    }

    pub async fn open(&self, observer: &Observer, is_clock_ahead: bool) -> Result<Sandbox, pruefstand_sandbox::Error> {
        self.open_with(&[], observer, is_clock_ahead).await
    }

    /// `~/` is the home and `./` the working folder. Any other name starts from the data folder.
    fn place_of(&self, name: &str) -> PathBuf {
        match (name.strip_prefix("~/"), name.strip_prefix("./")) {
            (Some(rest), _) => self.account.home().join(rest),
            (_, Some(rest)) => self.workdir.join(rest),
            _ => self.data[0].join(name),
        }
    }

    pub async fn open_with(
        &self,
        files: &[(String, String)],
        observer: &Observer,
        is_clock_ahead: bool,
    ) -> Result<Sandbox, pruefstand_sandbox::Error> {
        let network = Network::new(self.authority.clone(), self.responders.clone(), observer.clone());
        let mut policy = self.policy.clone();
        for (path, content) in files.iter().map(|(name, content)| (self.place_of(name), content)) {
            policy.files.retain(|file| file.path != path);
            policy.plant(path, content.as_bytes(), true);
        }
        if let Some(library) = clock::find_library().filter(|_| is_clock_ahead) {
            clock::set_ahead(&mut policy, &library)
                .map_err(|error| pruefstand_sandbox::Error::Setup(error.to_string()))?;
        }
        Sandbox::start(&policy, network, observer.clone()).await
    }

    pub fn program(&self, command: &[String], setting: Setting, is_clock_ahead: bool) -> Program {
        let mut variables = scenery::variables(&self.account, setting, &self.exposure.path);
        for more in [&self.exposure.variables, &self.decoys.variables, &self.settings] {
            variables.extend(more.clone());
        }
        variables
            .extend(is_clock_ahead.then_some(clock::VARIABLE).map(|(name, value)| (name.to_owned(), value.to_owned())));
        Program { command: command.to_vec(), variables, folder: self.workdir.clone() }
    }
}
