//! What an earlier run of a suite has finished.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use pruefstand_core::event::Job;
use pruefstand_core::shard::Shard;
use pruefstand_core::trial::Plan;
use pruefstand_core::{Event, Observation, run};

pub struct Earlier {
    pub folder: PathBuf,
    pub seed: u64,
    pub shard: Option<Shard>,
    digest: String,
    events: Vec<Event>,
}

/// The plan comes before the first trial, so this reads little.
fn plan_of(job: Job, folder: &Path) -> Option<Box<Plan>> {
    let (_, events) = run::open(folder).ok().filter(|(header, _)| header.command == job)?;
    events.flatten().find_map(|event| if let Observation::Plan(plan) = event.seen { Some(plan) } else { None })
}

impl Earlier {
    /// Without a folder, it is the newest run of the suite in this file.
    pub fn read(job: Job, folder: Option<PathBuf>, file: Option<&Path>, retries_invalid: bool) -> anyhow::Result<Self> {
        let is_its_own =
            |plan: Box<Plan>| file.is_none_or(|file| Path::new(&plan.source).file_name() == file.file_name());
        let folder = folder.or_else(|| run::newest().find(|folder| plan_of(job, folder).is_some_and(is_its_own)));
        let folder = folder.with_context(|| format!("{} has no run of this suite to go on with", run::RUNS))?;
        let (header, events) = run::open(&folder)?;
        let digest =
            plan_of(job, &folder).with_context(|| format!("{} is no run of a suite", folder.display()))?.digest;
        // A kill may have cut the last line short. Its trial is then missing, and runs again.
        let mut events: Vec<Event> = events.flatten().collect();
        let is_kept =
            |event: &&Event| matches!(&event.seen, Observation::Trial(trial) if trial.is_valid() || !retries_invalid);
        let finished: HashSet<u32> = events.iter().filter(is_kept).filter_map(|event| event.origin.trial).collect();
        // A launch that trials shared belongs to none of them, and its gaps are those of the trials.
        let is_shared = |event: &Event| event.origin.launch > 0 && !matches!(event.seen, Observation::Coverage(_));
        events.retain(|event| event.origin.trial.map_or_else(|| is_shared(event), |trial| finished.contains(&trial)));
        Ok(Self { folder, seed: header.seed, shard: header.shard.map(|part| part.shard), digest, events })
    }

    pub fn events_for(self, plan: &Plan) -> anyhow::Result<Vec<Event>> {
        ensure!(
            self.digest == plan.digest,
            "the suite, its files or its flags have changed since {}; give the same flags as then, such as --candidate and --repeat, or run it afresh",
            self.folder.display()
        );
        Ok(self.events)
    }
}
