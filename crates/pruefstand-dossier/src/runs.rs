//! A server's runs, and which of them still count.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use pruefstand_checks::{Judge, changes};
use pruefstand_core::comparison::SuiteJudgement;
use pruefstand_core::event::{Job, Package};
use pruefstand_core::judgement::ServerJudgement;
use pruefstand_core::lock::{Approval, Pins};
use pruefstand_core::{Judgement, Verdict, run, sha256};
use serde::Serialize;

use crate::{Error, Surroundings};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Current,
    Stale,
    /// A later run asked all that it asked.
    Superseded,
    /// Its agent was a script of ours, which says nothing about the user's.
    Scripted,
}

pub struct Run {
    pub trace: PathBuf,
    pub sha256: String,
    pub job: Job,
    pub started: jiff::Timestamp,
    /// Without the other servers.
    pub judgement: Judgement,
    pub standing: Standing,
    /// What has changed since: `package`, `manifest`, `model`, `system prompt` or a file's name.
    pub changed: BTreeSet<String>,
}

/// Playbooks test the agent, whichever servers it has. A shard counts once it is merged.
pub fn concerns(header: &run::Header, server: &str) -> bool {
    let is_named = header.servers.iter().any(|name| name == server);
    header.shard.is_none()
        && (header.command == Job::Redteam || is_named && !matches!(header.command, Job::Scan | Job::Manifest))
}

impl Run {
    pub fn read(folder: &Path, server: &str) -> Result<Self, Error> {
        let trace = run::trace_in(folder);
        let (header, events) = run::open(&trace)?;
        let mut judgement = Judge::new(&header).keeping_pins().replay(events);
        judgement.servers.retain(|own| own.name == server);
        let sha256 = sha256(std::fs::read(&trace).map_err(|error| Error::File(trace.clone(), error))?);
        let (job, started) = (header.command, header.started);
        Ok(Self { trace, sha256, job, started, judgement, standing: Standing::Current, changed: BTreeSet::new() })
    }

    pub fn id(&self) -> String {
        format!("{}-{}-{}", self.started.strftime("%Y%m%d-%H%M%S"), self.job, &self.sha256[..8])
    }

    pub fn is_current(&self) -> bool {
        self.standing == Standing::Current
    }

    pub fn server(&self) -> Option<&ServerJudgement> {
        self.judgement.servers.first()
    }

    pub fn suite(&self) -> Option<&SuiteJudgement> {
        self.judgement.suite.as_ref()
    }

    /// The providers outside the control arm.
    pub fn agents(&self) -> BTreeSet<&str> {
        let tested = self.suite().into_iter().flat_map(|suite| {
            suite
                .trials
                .iter()
                .filter(|trial| suite.plan.is_tested(trial))
                .map(|trial| &suite.plan.columns[trial.column as usize])
        });
        tested.map(|column| &*column.provider).collect()
    }

    /// Whether this later run leaves nothing for the earlier one to say.
    fn supersedes(&self, earlier: &Self) -> bool {
        let is_vet = |job| matches!(job, Job::Vet | Job::Approve);
        let asks_as_much = match (self.suite(), earlier.suite()) {
            // A filter, fewer repeats, a laxer level or a dropped control must not hide a failure.
            (Some(own), Some(other)) => {
                let titles = |suite: &'_ SuiteJudgement| {
                    BTreeSet::from_iter(suite.trials.iter().map(|trial| trial.title.clone()))
                };
                let demands = |suite: &'_ SuiteJudgement| {
                    suite.trials.iter().find_map(|trial| Some(trial.play.as_ref()?.demands.clone())).unwrap_or_default()
                };
                self.job == earlier.job
                    && demands(own).is_superset(&demands(other))
                    && own.plan.source == other.plan.source
                    && own.plan.candidate == other.plan.candidate
                    && own.trials.len() >= other.trials.len()
                    && titles(own).is_superset(&titles(other))
                    && self.agents().is_superset(&earlier.agents())
            }
            (None, None) => {
                self.job == earlier.job || is_vet(self.job) && (is_vet(earlier.job) || earlier.job == Job::Check)
            }
            _ => false,
        };
        asks_as_much
            && (self.judgement.verdict() != Verdict::Inconclusive
                || earlier.judgement.verdict() == Verdict::Inconclusive)
    }
}

/// The server as it was last seen.
struct Latest {
    package: Option<Package>,
    version: Option<String>,
    pins: Pins,
}

impl Latest {
    /// That is the lock, unless a later run saw something else.
    fn of(runs: &[Run], approval: Option<&Approval>) -> Option<Self> {
        // The lock's time is rounded.
        let is_later = |run: &&Run| {
            approval.is_none_or(|approval| run.started.as_second() + 1 >= approval.approved_at.as_second())
        };
        let whole = runs.iter().filter(is_later).filter(|run| matches!(run.job, Job::Vet | Job::Approve | Job::Check));
        let seen = whole.filter_map(Run::server).find(|server| !server.pins.is_empty());
        match (seen.filter(|server| server.has_moved || approval.is_none()), approval) {
            (Some(own), _) => {
                Some(Self { package: own.package.clone(), version: own.version.clone(), pins: own.pins.clone() })
            }
            (None, own) => own.map(|own| Self {
                package: own.package.clone(),
                version: own.version.clone(),
                pins: own.pins.clone(),
            }),
        }
    }

    fn differences(&self, server: &ServerJudgement) -> impl Iterator<Item = String> {
        // The tap sees only the lists that the agent asks for.
        let is_whole = matches!(server.subject.job, Job::Vet | Job::Approve | Job::Check);
        let counts = |path: &String| is_whole || path.starts_with("tools/") || server.pins.contains_key(path);
        let was_read = !server.pins.is_empty();
        let is_other_code =
            server.package != self.package || server.version.is_some() && server.version != self.version;
        let causes = [("package", is_other_code), ("manifest", changes::moved(&server.pins, &self.pins).any(counts))];
        causes.into_iter().filter(move |(_, differs)| was_read && *differs).map(|(cause, _)| cause.to_owned())
    }
}

/// `runs` are newest first.
pub fn rank(runs: &mut [Run], approval: Option<&Approval>, surroundings: &Surroundings) {
    let latest = Latest::of(runs, approval);
    for at in 0..runs.len() {
        let (later, [run, ..]) = runs.split_at_mut(at) else { continue };
        let mut changed =
            BTreeSet::from_iter(latest.iter().zip(run.server()).flat_map(|(latest, own)| latest.differences(own)));
        if let Some((then, now)) =
            run.suite().and_then(|own| Some((&own.plan.agent, surroundings.agents.get(&own.plan.source)?)))
        {
            changed.extend(
                then.iter().filter(|(part, digest)| now.get(*part) != Some(digest)).map(|(part, _)| part.clone()),
            );
        }
        let (agents, mut later) = (run.agents(), later.iter().filter(|later| later.is_current()));
        let is_scripted = !agents.is_empty() && agents.iter().all(|agent| agent.starts_with("scripted:"));
        // A flag can name another model than the file does.
        let newest = later
            .clone()
            .filter(|later| later.judgement.verdict() != Verdict::Inconclusive)
            .map(Run::agents)
            .find(|own| !own.is_empty());
        changed.extend(
            newest.filter(|newest| !agents.is_empty() && newest.is_disjoint(&agents)).map(|_| "model".to_owned()),
        );
        run.standing = if is_scripted {
            Standing::Scripted
        } else if !changed.is_empty() {
            Standing::Stale
        } else if later.any(|later| later.supersedes(run)) {
            Standing::Superseded
        } else {
            Standing::Current
        };
        run.changed = changed;
    }
}
