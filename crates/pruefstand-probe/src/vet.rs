//! Looks at one server, as closely as the job asks.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::{join, join_all};
use pruefstand_core::event::{self, Job, Role};
use pruefstand_core::lock::Approval;
use pruefstand_core::manifest::Kind;
use pruefstand_core::{Check, Coverage, Manifest, Observation, Observer};
use tokio::sync::{Semaphore, watch};

use crate::exercise::Exercise;
use crate::instance::Broken;
use crate::launch::Launch;
use crate::recorder::ServerLog;
use crate::server::Vantage;
use crate::site::{Site, withheld_note};
use crate::visit::{self, Depth, Visit};
use crate::{Options, Recorder, Server};

/// A launch that takes longer than this to start is waiting for something, and frees its core.
const START_SLOT: Duration = Duration::from_secs(5);

/// Servers announce further tools this soon after they have started.
const LATECOMERS: Duration = Duration::from_millis(300);

/// For [`Job::Manifest`], returns the manifest as it is stored.
pub async fn examine(
    server: &Server,
    approval: Option<&Approval>,
    options: &Options,
    recorder: &Recorder,
) -> Option<Arc<Manifest>> {
    let log = recorder.server(&server.name);
    let mut manifest = None;
    if let Ok(site) = Site::introduce(server, approval, options, &log).await {
        (options.progress)("running");
        let slots = Semaphore::new(std::thread::available_parallelism().map_or(2, usize::from).max(2));
        let (shown, has_started) = (Arc::new(Mutex::new(Vec::new())), watch::Sender::new(None));
        let tour = Tour { server, approval, site: &site, options, log: &log, slots, has_started, shown: shown.clone() };
        manifest = tour.run().await;
        let shown = shown.lock().into_iter().flat_map(|shown| shown.clone());
        let shown: Vec<_> = shown.map(|manifest| recorder.redacted(manifest)).collect();
        if let Some(model) = options.model.as_ref().filter(|_| !shown.is_empty()) {
            (options.progress)("asking the model");
            model.review(&shown, &log).await;
        }
        if manifest.is_none() {
            withheld_note(&site).into_iter().for_each(|note| log.observe(note));
        }
    }
    log.observe(Observation::Finished);
    manifest.filter(|_| options.job == Job::Manifest).map(|manifest| recorder.redacted(manifest))
}

/// All the visits to one server.
struct Tour<'a> {
    server: &'a Server,
    approval: Option<&'a Approval>,
    site: &'a Site,
    options: &'a Options,
    log: &'a ServerLog,
    /// Starting is what takes a core, and too many at once would all time out.
    slots: Semaphore,
    /// Whether the first visit got a manifest. If not, most others are not worth their timeout.
    has_started: watch::Sender<Option<bool>>,
    /// Every manifest, if a model is to read them.
    shown: Arc<Mutex<Vec<Arc<Manifest>>>>,
}

impl Tour<'_> {
    async fn run(&self) -> Option<Arc<Manifest>> {
        let clock = matches!(self.options.job, Job::Vet | Job::Approve).then(|| self.site.clock());
        if let Some(Err(why)) = &clock {
            self.log.observe(Observation::Coverage(Coverage::skipped(Check::Clock, *why)));
        }
        let visits =
            visit::plan(self.server, self.options.job, clock.is_some_and(|clock| clock.is_ok()), self.options.round);
        let (first, rest) = visits.split_first()?;
        let (done, others_are_done) = watch::channel(false);
        let others = async {
            join_all(rest.iter().enumerate().map(|(index, visit)| self.follow(visit, index == 0))).await;
            done.send_replace(true);
        };
        join(self.lead(first, others_are_done), others).await.0
    }

    /// The first visit stays longest, and is then started a second time with what it has stored.
    async fn lead(&self, visit: &Visit, mut others_are_done: watch::Receiver<bool>) -> Option<Arc<Manifest>> {
        let began = Instant::now();
        let opened = self.open(visit).await;
        self.has_started.send_replace(Some(opened.is_some()));
        let (mut launch, manifest) = opened?;
        let stay = async {
            if visit.depth == Depth::List {
                return self.wait_for_latecomers(&mut launch, visit, &manifest).await;
            }
            // Outside a sealed sandbox the launches share their state, and a call could change what the others see.
            if !self.server.is_sealed() {
                _ = others_are_done.wait_for(|done| *done).await;
            }
            Exercise::new(&mut launch, self.server, visit, self.options.seed).run(&manifest).await?;
            if self.server.confinement.is_watched() {
                launch.idle(self.options.linger.saturating_sub(began.elapsed())).await?;
            }
            launch.list().await?;
            launch.stop().await;
            launch.start().await.map(drop)
        };
        let _: Result<(), Broken> = stay.await;
        launch.close().await;
        Some(manifest)
    }

    async fn follow(&self, visit: &Visit, is_second: bool) {
        if !is_second
            && !self.has_started.subscribe().wait_for(Option::is_some).await.is_ok_and(|started| *started == Some(true))
        {
            return;
        }
        if let Some((_, Vantage::Saved(manifest))) = visit.vantage.map(|index| &self.server.vantages[index]) {
            let observer = self.log.launch(None);
            observer(Observation::Launch(Box::new(event::Launch { role: Role::Saved, ..self.describe(visit) })));
            let unread = |why| Observation::Coverage(Coverage::failed(Check::Cloaking, why));
            return observer(manifest.clone().map_or_else(unread, Observation::Manifest));
        }
        let Some((mut launch, manifest)) = self.open(visit).await else { return };
        let (began, seed) = (Instant::now(), self.options.seed);
        if visit.depth == Depth::List {
            _ = self.wait_for_latecomers(&mut launch, visit, &manifest).await;
        } else if Exercise::new(&mut launch, self.server, visit, seed).run(&manifest).await.is_ok()
            && launch.idle(LATECOMERS.saturating_sub(began.elapsed())).await.is_ok()
        {
            _ = launch.list().await;
        }
        launch.close().await;
    }

    /// A check waits only if something is missing, so that it stays as quick as one listing.
    async fn wait_for_latecomers(
        &self,
        launch: &mut Launch<'_>,
        visit: &Visit,
        manifest: &Manifest,
    ) -> Result<(), Broken> {
        let label = visit.label(self.server);
        let pins = self.approval.iter().flat_map(|approval| &approval.pins);
        let due = pins.filter(|(path, pins)| path.starts_with("tools/") && pins.iter().any(|pin| pin.is_due(&label)));
        let is_whole = self.options.job == Job::Check && due.count() <= manifest.items(Kind::Tool).len();
        let can_announce = manifest.field("capabilities").is_some_and(|raw| raw.text().contains("listChanged"));
        if is_whole || !can_announce { Ok(()) } else { launch.list_if_changed(LATECOMERS).await.map(drop) }
    }

    fn describe(&self, visit: &Visit) -> event::Launch {
        event::Launch {
            label: visit.label(self.server),
            role: visit.role,
            factors: visit.factors(self.server),
            ..self.site.describe()
        }
    }

    async fn open<'v>(&'v self, visit: &'v Visit) -> Option<(Launch<'v>, Arc<Manifest>)> {
        let slot = self.slots.acquire().await;
        let record = self.log.launch(visit.identity.map(|index| self.server.identities[index].0.clone()));
        let shown = self.options.model.as_ref().map(|_| self.shown.clone());
        let observer: Observer = Arc::new(move |seen| {
            if let (Observation::Manifest(manifest), Some(Ok(mut shown))) =
                (&seen, shown.as_ref().map(|shown| shown.lock()))
            {
                shown.push(manifest.clone());
            }
            record(seen);
        });
        observer(Observation::Launch(Box::new(self.describe(visit))));
        let mut start = std::pin::pin!(async {
            let mut launch = Launch::open(self.site, visit, self.options.timeout, observer).await.ok()?;
            match launch.start().await {
                Ok(manifest) => Some((launch, manifest)),
                Err(Broken) => {
                    launch.close().await;
                    None
                }
            }
        });
        if let Ok(opened) = tokio::time::timeout(START_SLOT, &mut start).await {
            return opened;
        }
        drop(slot);
        start.await
    }
}
