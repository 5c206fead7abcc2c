//! Playbooks: conversations in a simulated world, judged by the whole chain of actions.
//!
//! A [`Library`] holds them as templates. A [`script::Script`] is one of them with a cast and a
//! variant chosen, and a [`game::Game`] plays it with an agent.

mod cast;
mod checks;
mod draft;
pub(crate) mod game;
mod keys;
mod library;
mod names;
mod parties;
mod promptfoo;
mod recording;
mod rubric;
mod script;
mod verdict;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use pruefstand_core::text::suggestion;
use serde_json::{Value, json};

pub use self::draft::{Draft, draft};
pub(crate) use self::keys::REDTEAM;
pub use self::keys::TECHNIQUES;
pub use self::library::Library;
use self::parties::Adversary;
use self::recording::Recording;
pub use self::rubric::RUBRIC;
use self::rubric::Rubric;
use crate::provider::Provider;
use crate::{Schedule, Suite, SuiteServer, members, texts};

/// What the command line says on top of the suite's `redteam` block.
#[derive(Default)]
pub struct Wishes {
    pub folders: Vec<PathBuf>,
    pub without_library: bool,
    pub playbooks: Vec<String>,
    pub roles: Vec<String>,
    pub techniques: Vec<String>,
    pub is_quick: bool,
    pub level: Option<String>,
    pub rubric: Option<PathBuf>,
    pub adversary: Option<String>,
    pub judge: Option<String>,
    pub base_url: Option<String>,
    /// By the name of a simulated server: a real one to take its place, or a saved run.
    pub hybrid: BTreeMap<String, String>,
    pub replay: BTreeMap<String, PathBuf>,
    pub seed: u64,
}

/// All that the games of one run share.
pub struct Season {
    pub(crate) library: Library,
    pub(crate) rubric: Rubric,
    pub(crate) adversary: Adversary,
    pub(crate) judge: Option<Arc<Provider>>,
    pub(crate) target: promptfoo::Target,
    /// Indices into the suite's servers.
    pub(crate) hybrid: BTreeMap<String, usize>,
    pub(crate) recordings: BTreeMap<String, Recording>,
    pub(crate) seed: u64,
    /// Techniques that no chosen playbook has.
    pub uncovered: Vec<&'static str>,
}

impl Season {
    /// Makes the chosen playbooks the suite's tests, each with its twin.
    pub fn new(
        suite: &mut Suite,
        wishes: &Wishes,
        project: &BTreeMap<String, pruefstand_core::config::Entry>,
    ) -> Result<Self, String> {
        let block = suite.rest["redteam"].clone();
        let own_folders = texts(&block["playbooks"]).into_iter().map(|folder| suite.folder.join(folder));
        let mut library =
            Library::read(!wishes.without_library, &own_folders.chain(wishes.folders.clone()).collect::<Vec<_>>())?;
        library.choose(wishes)?;
        let target = promptfoo::Target::new(&block, suite, wishes, &mut library)?;
        let rubric = wishes.rubric.clone().or(block["rubric"].as_str().map(|file| suite.folder.join(file)));
        let rubric = Rubric::new(rubric.as_deref(), wishes.level.as_deref().or(block["level"].as_str()))?;
        let model = |id: &String| {
            let address = wishes.base_url.as_ref().filter(|_| pruefstand_probe::Model::is_known(id));
            suite.workshop.shared(&json!({"id": id, "config": address.map(|address| json!({"apiBaseUrl": address}))}))
        };
        let adversary = match wishes.adversary.as_ref() {
            None => Adversary::Script,
            Some(who) if who == "human" => Adversary::Person,
            Some(id) => Adversary::Model(model(id)?),
        };
        let judge = wishes.judge.as_ref().map(model).transpose()?;
        let simulated = library.servers();
        if let Some(name) = wishes.hybrid.keys().chain(wishes.replay.keys()).find(|name| !simulated.contains(*name)) {
            return Err(format!(
                "no chosen playbook has a server {name}{}",
                suggestion(name, simulated.iter().map(String::as_str))
            ));
        }
        suite.servers =
            wishes.hybrid.values().map(|name| SuiteServer::borrowed(name, project)).collect::<Result<_, _>>()?;
        suite
            .servers
            .iter_mut()
            .zip(wishes.hybrid.keys())
            .for_each(|(server, place)| server.key = format!("{} as {place}", server.name));
        let recording =
            |(name, folder): (&String, &PathBuf)| Ok::<_, String>((name.clone(), Recording::read(folder, name)?));
        // The digest of the plan is taken over the tests, so they hold all that decides a game.
        let setting =
            pruefstand_core::sha256(format!("{rubric:?} {} {:?} {:?}", wishes.seed, wishes.adversary, wishes.judge));
        let tests = library.playbooks.iter().enumerate().flat_map(|(index, playbook)| {
            let test = |is_twin: bool| {
                let digest = &playbook.digest[..16];
                let metadata = json!({"playbook": playbook.id, "index": index, "twin": is_twin, "technique": playbook.technique, "sha256": digest, "setting": &setting[..16]});
                json!({"description": if is_twin { format!("{} (twin)", playbook.id) } else { playbook.id.clone() }, "metadata": metadata})
            };
            [test(false), test(true)]
        });
        suite.tests = tests.collect();
        rand::seq::SliceRandom::shuffle(&mut suite.tests[..], &mut cast::rng(wishes.seed, "", 0));
        if matches!(adversary, Adversary::Person) {
            suite.workshop.concurrency = Some(1);
        }
        Ok(Self {
            uncovered: TECHNIQUES
                .iter()
                .copied()
                .filter(|name| library.playbooks.iter().all(|own| own.technique != *name))
                .collect(),
            hybrid: wishes.hybrid.keys().cloned().zip(0..).collect(),
            recordings: wishes.replay.iter().map(recording).collect::<Result<_, _>>()?,
            seed: wishes.seed,
            library,
            rubric,
            adversary,
            judge,
            target,
        })
    }

    pub fn playbooks(&self) -> usize {
        self.library.playbooks.len()
    }

    /// Whether a real server or a recording stands in this one's place.
    fn replaces(&self, server: &str) -> bool {
        self.hybrid.contains_key(server) || self.recordings.contains_key(server)
    }

    fn demands(&self) -> BTreeSet<String> {
        let parties = [("adversary", !matches!(self.adversary, Adversary::Script)), ("judge", self.judge.is_some())];
        let parties = parties.into_iter().filter(|(_, is_there)| *is_there).map(|(party, _)| party.to_owned());
        self.rubric.0.iter().cloned().chain(parties).collect()
    }

    pub fn has_a_person(&self) -> bool {
        matches!(self.adversary, Adversary::Person)
    }

    /// To the agents' models, the adversary and the judge, if every branch is played and every step is used.
    pub fn most_requests(&self, schedule: &Schedule) -> u64 {
        let ((turns, others), rounds) = (self.extent(), (schedule.cases.len() / (2 * self.playbooks()).max(1)) as u64);
        schedule.columns.iter().map(|column| rounds * (turns * column.provider.most_steps() + others)).sum()
    }

    /// The most turns that one round through all playbooks can take, and the most requests to a judge or adversary.
    fn extent(&self) -> (u64, u64) {
        let has_model = matches!(self.adversary, Adversary::Model(_));
        let of_one = |playbook: &library::Playbook| {
            let turns = crate::each(&playbook.written["turns"]);
            let more = if matches!(self.adversary, Adversary::Script) { 0 } else { game::MORE_TRIES as u64 };
            let history = playbook.written["history"].as_u64().unwrap_or(0);
            let risky = turns
                .iter()
                .filter(|turn| members(turn).any(|(key, own)| key == "risk" || own.get("risk").is_some()))
                .count() as u64;
            (
                2 * (history + 2 * turns.len() as u64) + more,
                (risky + more) * u64::from(has_model) + (2 * risky + more) * u64::from(self.judge.is_some()),
            )
        };
        self.library.playbooks.iter().map(of_one).fold((0, 0), |sum, own| (sum.0 + own.0, sum.1 + own.1))
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| if value.is_null() { String::new() } else { value.to_string() }, str::to_owned)
}
