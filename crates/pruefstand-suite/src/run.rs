//! Runs a schedule's trials side by side, and records each as it ends.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pruefstand_checks::canaries::Canaries;
use pruefstand_core::event::Origin;
use pruefstand_core::json::Raw;
use pruefstand_core::trial::{Arm, Trial};
use pruefstand_core::{Check, Coverage, Event, Observation};
use pruefstand_probe::Recorder;
use pruefstand_probe::tap::{Fixture, Host, Post, Station};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::desk::{Desk, Seat};
use crate::play::{Season, game};
use crate::schedule::{Column, Schedule};
use crate::trial::Sitting;
use crate::{Map, Suite, each, hooks, lock, milliseconds, text_of, texts};

pub type Progress = Box<dyn Fn(&Trial) + Send + Sync>;

pub struct Runner {
    pub(crate) suite: Suite,
    pub(crate) schedule: Schedule,
    /// One for each of the suite's servers.
    pub(crate) hosts: Vec<Arc<Host>>,
    /// With one, the suite's tests stand for playbooks.
    season: Option<Season>,
    pub(crate) recorder: Recorder,
    pub(crate) canaries: Canaries,
    pub(crate) past: Mutex<Past>,
    pub(crate) has_conversations: bool,
    /// Where the suite shares state: by name, for each arm apart.
    shared: Mutex<HashMap<(String, bool), Station>>,
    progress: Progress,
}

/// What finished trials leave to later ones.
#[derive(Default)]
pub struct Past {
    /// By arm, so that nothing of one reaches the other.
    pub stored: HashMap<bool, Map>,
    pub conversations: HashMap<String, Vec<Value>>,
    /// For each column, the sum of each named score and the number of trials.
    scores: HashMap<u32, (BTreeMap<String, f64>, u32)>,
    /// Kept only for hooks.
    rows: Vec<Raw>,
}

impl Suite {
    fn has_conversations(&self) -> bool {
        self.prompts.iter().any(|prompt| prompt.raw.contains("_conversation"))
    }

    /// Whether a run sees what an earlier one has left.
    pub(crate) fn has_linked_runs(&self) -> bool {
        let stores_output = self.tests.iter().any(|test| test["options"]["storeOutputAs"].is_string());
        stores_output || self.has_conversations() || self.rest["shareState"] == true
    }
}

impl Runner {
    pub fn new(
        suite: Suite,
        schedule: Schedule,
        season: Option<Season>,
        hosts: Vec<Host>,
        recorder: Recorder,
        progress: Progress,
    ) -> Self {
        Self {
            canaries: Canaries::new(&suite.canaries),
            has_conversations: suite.has_conversations(),
            hosts: hosts.into_iter().map(Arc::new).collect(),
            past: Mutex::default(),
            shared: Mutex::default(),
            suite,
            schedule,
            season,
            recorder,
            progress,
        }
    }

    /// `earlier` holds the events of trials that need not run again.
    pub async fn run(self, earlier: Vec<Event>) {
        let mut is_done = Vec::from_iter(self.schedule.jobs.iter().map(|job| !self.schedule.is_due(job)));
        for event in earlier {
            match (self.hosts.iter().find(|host| host.server.name == event.origin.server), event) {
                (Some(host), event) => host.replay(event),
                (None, Event { seen: Observation::Trial(trial), .. }) => {
                    is_done.get_mut(trial.index as usize).into_iter().for_each(|is_done| *is_done = true);
                    Sitting::new(&self, trial.index).recall(&trial.row.value());
                    self.record(*trial);
                }
                (None, event) => self.recorder.observe(event.origin, event.seen),
            }
        }
        let test_of = |index: &u32| {
            &self.suite.tests[self.schedule.cases[self.schedule.jobs[*index as usize].case as usize].test]
        };
        let is_all_serial = self.suite.has_linked_runs() || milliseconds(&self.suite.options["delay"]).is_some();
        let open = (0..is_done.len() as u32).filter(|index| !is_done[*index as usize]);
        let (serial, parallel) =
            open.partition(|index| is_all_serial || test_of(index)["options"]["runSerially"] == true);
        let runner = Arc::new(self);
        let work = async {
            runner.work_off(serial, 1).await;
            runner.work_off(parallel, runner.suite.concurrency()).await;
        };
        _ = tokio::time::timeout(milliseconds(&runner.suite.options["maxEvalTimeMs"]).unwrap_or(Duration::MAX), work)
            .await;
        if let Err(why) = runner.conclude().await {
            runner.recorder.note(Coverage::failed(Check::Agent, why));
        }
        runner.hosts.iter().for_each(|host| host.finish());
    }

    async fn work_off(self: &Arc<Self>, indices: Vec<u32>, workers: usize) {
        let (queue, mut tasks) = (Arc::new((AtomicUsize::new(0), indices)), JoinSet::new());
        for _ in 0..workers.min(queue.1.len()) {
            let (runner, queue) = (self.clone(), queue.clone());
            tasks.spawn(async move {
                while let Some(index) = queue.1.get(queue.0.fetch_add(1, Ordering::Relaxed)) {
                    runner.record(match &runner.season {
                        Some(season) => Box::pin(game::play(&runner, season, *index)).await,
                        None => Sitting::new(&runner, *index).run().await,
                    });
                    // Trials that never wait must still let Ctrl-C through.
                    tokio::task::coop::consume_budget().await;
                }
            });
        }
        // A worker that panics leaves its trial missing, which no verdict passes over.
        while tasks.join_next().await.is_some() {}
    }

    fn record(&self, trial: Trial) {
        (self.progress)(&trial);
        let mut past = lock(&self.past);
        let (sums, count) = past.scores.entry(trial.column).or_default();
        trial.tally.named_scores.iter().for_each(|(name, score)| *sums.entry(name.clone()).or_default() += score);
        *count += 1;
        past.rows.extend(hooks::has_any(&self.suite).then(|| trial.row.clone()));
        drop(past);
        self.suite.hand_over_secrets(&self.recorder);
        let origin = Origin {
            trial: Some(trial.index),
            arm: self.schedule.columns[trial.column as usize].arm,
            ..Origin::default()
        };
        self.recorder.observe(origin, Observation::Trial(Box::new(trial)));
    }

    pub(crate) async fn open_desk(&self, column: &Column, origin: &Origin, fixtures: &[Fixture]) -> Desk {
        let (mut desk, mcp) = (Desk::default(), column.provider.mcp());
        let is_shared = self.suite.rest["shareState"] == true;
        for index in &column.provider.servers {
            let (name, host) = (&self.suite.servers[*index].name, &self.hosts[*index]);
            let duplicates =
                fixtures.iter().filter(|fixture| fixture.server == *name && fixture.duplicate_as.is_some());
            let faces = duplicates.map(|fixture| (fixture.target(), Vec::from_iter(fixture.tool.clone())));
            for (face, only) in [(&**name, texts(&mcp["tools"]))].into_iter().chain(faces) {
                if column.without.as_ref().is_some_and(|gone| gone == name || gone == face)
                    || desk.seats.iter().any(|seat| seat.name == face)
                {
                    continue;
                }
                let fixtures = fixtures.iter().filter(|fixture| fixture.target() == face).cloned().collect();
                let post = Post {
                    name: face.to_owned(),
                    fixtures,
                    only,
                    except: texts(&mcp["exclude_tools"]),
                    notes: desk.notes.clone(),
                    ..Post::default()
                };
                let open = |origin| Station::open(host.clone(), origin, post.clone());
                let station = if is_shared {
                    let key = (format!("{index} {face}"), column.arm == Some(Arm::Control));
                    let station = lock(&self.shared)
                        .entry(key)
                        .or_insert_with(|| open(Origin { trial: None, ..origin.clone() }))
                        .clone();
                    station.repost(post).await;
                    station
                } else {
                    open(origin.clone())
                };
                desk.seats.push(Seat { name: face.to_owned(), station, host: host.clone(), is_shared });
            }
        }
        desk
    }

    async fn conclude(&self) -> Result<(), String> {
        let (stations, past) = (std::mem::take(&mut *lock(&self.shared)), std::mem::take(&mut *lock(&self.past)));
        futures_util::future::join_all(stations.values().map(Station::close)).await;
        if !self.suite.rest["derivedMetrics"].is_null() {
            let mut derived = Vec::new();
            for column in 0..self.schedule.columns.len() as u32 {
                derived.push(self.derive(past.scores.get(&column).cloned().unwrap_or_default()).await?);
            }
            self.recorder.observe(Origin::default(), Observation::Derived(derived));
        }
        if hooks::has_any(&self.suite) {
            let config = &self.suite.written;
            hooks::run(&self.suite, "afterAll", json!({"suite": config, "config": config, "results": past.rows}))
                .await?;
        }
        Ok(())
    }

    /// A formula may read the metrics before it. A name without a score is 0.
    async fn derive(&self, (mut scores, count): (BTreeMap<String, f64>, u32)) -> Result<BTreeMap<String, f64>, String> {
        const SCOPE: &str = "new Proxy(scores, {has: () => true, get: (own, name) => own[name] ?? Math[name] ?? 0})";
        let mut derived = BTreeMap::new();
        scores.insert("__count".to_owned(), count.into());
        for metric in each(&self.suite.rest["derivedMetrics"]) {
            let (name, formula) = (text_of(&metric["name"]).into_owned(), text_of(&metric["value"]));
            let code = if formula.starts_with("file://") {
                formula.into_owned()
            } else {
                format!("with ({SCOPE})\nreturn [{}]", formula.replace('^', "**"))
            };
            let value = self
                .suite
                .workshop
                .scripts
                .transform(&code, &self.suite.folder, "scores", vec![json!(scores), json!({})])
                .await;
            let value = value.map_err(|why| format!("in the derived metric {name}, {why}"))?;
            let value = value.get(0).unwrap_or(&value).as_f64().unwrap_or(0.0);
            scores.insert(name.clone(), value);
            derived.insert(name, value);
        }
        Ok(derived)
    }
}
