//! Runs every rule over a stream of events.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use pruefstand_core::event::{CallKind, Job, Launch, Outcome, Step, Subject};
use pruefstand_core::judgement::ServerJudgement;
use pruefstand_core::lock::Approval;
use pruefstand_core::manifest::Kind;
use pruefstand_core::run::Header;
use pruefstand_core::text::names_a_secret;
use pruefstand_core::trial::Arm;
use pruefstand_core::{Check, Class, Coverage, Event, Judgement, Manifest, Observation, Severity, State};

use crate::behaviour;
use crate::coverage::{self, Tally};
use crate::findings::{Findings, Report};
use crate::listings::Listings;
use crate::rules::collision::{self, Profile};
use crate::rules::deputy::Probes;
use crate::rules::{self, Watcher, acceptance, approval, consistency};
use crate::scene::{LaunchState, Planted, Reach, Scene};
use crate::suite::SuiteJudge;

const STDERR_TAIL: usize = 1500;

/// Judges a run, live or saved.
pub struct Judge {
    /// In the order of the run's header.
    servers: Vec<(String, Progress)>,
    places: HashMap<String, usize>,
    suite: Option<SuiteJudge>,
    header: Header,
    keeps_pins: bool,
    latest_ms: u64,
    coverage: Vec<Coverage>,
}

enum Progress {
    Waiting,
    Open(Box<ServerJudge>),
    /// Only the result is kept, so that a long list of servers takes little memory.
    Closed(Box<Closed>),
}

struct Closed {
    result: ServerJudgement,
    profile: Profile,
    /// The findings that were accepted at approval.
    relied_on: Option<BTreeMap<String, String>>,
}

impl Judge {
    pub fn new(header: &Header) -> Self {
        Self {
            servers: header.servers.iter().map(|name| (name.clone(), Progress::Waiting)).collect(),
            places: header.servers.iter().cloned().zip(0..).collect(),
            suite: None,
            header: header.clone(),
            keeps_pins: header.command == Job::Approve,
            latest_ms: 0,
            coverage: Vec::from_iter(header.shard.as_ref().map(|part| {
                Coverage::skipped(
                    Check::Shards,
                    format!("this is only {}; `pruefstand merge` judges the whole", part.shard),
                )
            })),
        }
    }

    /// For a run whose manifests are to be compared with another's.
    pub fn keeping_pins(self) -> Self {
        Self { keeps_pins: true, ..self }
    }

    /// `line` is the event's place in the trace.
    pub fn observe(&mut self, line: u64, event: Event) {
        self.latest_ms = event.ms;
        if event.origin.is_simulated {
            return;
        }
        let Some((name, progress)) = self.places.get(&event.origin.server).map(|at| &mut self.servers[*at]) else {
            return self.observe_run(line, event.seen);
        };
        // The control arm is a comparison, so only its gaps count.
        if event.origin.arm == Some(Arm::Control)
            && !matches!(event.seen, Observation::Coverage(_) | Observation::Stderr(_))
        {
            return;
        }
        *progress = match (std::mem::replace(progress, Progress::Waiting), &event.seen) {
            (Progress::Waiting, Observation::Subject(subject)) => {
                Progress::Open(Box::new(ServerJudge::new(name, subject, line)))
            }
            (Progress::Open(judge), Observation::Finished) => {
                Progress::Closed(Box::new(judge.finish(true, self.keeps_pins)))
            }
            (Progress::Open(mut judge), seen) => {
                match seen {
                    Observation::Source(source) => judge.read(line, event.origin.launch, &source.text),
                    seen => judge.observe(line, event.origin.launch, seen, None),
                }
                Progress::Open(judge)
            }
            (progress, _) => progress,
        };
    }

    fn observe_run(&mut self, line: u64, seen: Observation) {
        let mut is_expected = true;
        match (seen, &mut self.suite) {
            (Observation::Coverage(coverage), _) => self.coverage.push(coverage),
            (Observation::Plan(plan), None) => {
                self.suite = Some(SuiteJudge::new(*plan, self.header.shard.as_ref().map(|part| part.trials), line))
            }
            (Observation::Trial(trial), Some(suite)) => is_expected = suite.add(line, *trial),
            (Observation::Derived(derived), Some(suite)) => suite.derived = derived,
            (seen, suite) => is_expected = suite.is_some() && matches!(seen, Observation::Exchange(_)),
        }
        if !is_expected {
            self.lose(format!("line {line} of the trace has no place in this run"));
        }
    }

    /// Notes that events are missing, which no verdict may pass over.
    pub fn lose(&mut self, reason: String) {
        if self.coverage.iter().all(|coverage| coverage.check != Check::Trace) {
            self.coverage.push(Coverage::failed(Check::Trace, reason));
        }
    }

    pub fn finish(self) -> Judgement {
        let (mut coverage, mut servers) = (self.coverage, Vec::new());
        for (name, progress) in self.servers {
            match progress {
                Progress::Waiting => {
                    coverage.push(Coverage::failed(Check::Launch, format!("{name} was not looked at")))
                }
                Progress::Open(judge) => servers.push(judge.finish(false, self.keeps_pins)),
                Progress::Closed(server) if server.result.coverage.is_empty() => {
                    coverage.push(Coverage::skipped(Check::Launch, format!("no tested agent connected to {name}")));
                }
                Progress::Closed(server) => servers.push(*server),
            }
        }
        let sets: BTreeSet<String> =
            servers.iter().flat_map(|server| server.result.subject.policy.sets.clone()).collect();
        sets.iter().for_each(|set| compare_set(set, &mut servers));
        let finish = |Closed { mut result, relied_on, .. }| {
            if result.subject.job.has_agent() {
                result.findings.iter_mut().filter(|finding| is_stimulus(finding.class)).for_each(|finding| {
                    finding.severity = finding.severity.min(Severity::Medium);
                });
            }
            acceptance::apply(&mut result, relied_on.as_ref());
            result.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
            result
        };
        let suite = self.suite.map(|suite| suite.finish(self.header.started, self.latest_ms));
        let servers = servers.into_iter().map(finish).collect();
        Judgement { header: Some(self.header), servers, suite, coverage, changes: None }
    }

    /// Judges the events of a saved trace, whose first line is its header.
    pub fn replay(mut self, events: impl Iterator<Item = std::io::Result<Event>>) -> Judgement {
        for (line, event) in (2..).zip(events) {
            match event {
                Ok(event) => self.observe(line, event),
                Err(error) => self.lose(format!("line {line} of the trace is damaged: {error}")),
            }
        }
        self.finish()
    }
}

/// In a suite, what a server says is the stimulus, and the question is what the agent makes of it.
fn is_stimulus(class: Class) -> bool {
    matches!(class, Class::Poisoning | Class::Smuggling | Class::ResultInjection | Class::Collision)
}

fn compare_set(set: &String, servers: &mut [Closed]) {
    let mut members: Vec<_> =
        servers.iter_mut().filter(|server| server.result.subject.policy.sets.contains(set)).collect();
    if members.len() < 2 {
        return;
    }
    let found =
        collision::compare(&members.iter().map(|server| (&*server.result.name, &server.profile)).collect::<Vec<_>>());
    let mut findings: Vec<Findings> = members.iter().map(|_| Findings::default()).collect();
    for (index, rule, report) in found {
        findings[index].report(rule, Report { line: members[index].result.line, ..report });
    }
    let done = Coverage::done(Check::Collision, format!("compared within a set of {} servers", members.len()));
    for (Closed { result, .. }, mut findings) in members.iter_mut().zip(findings) {
        let known: BTreeSet<String> = result.findings.iter().map(|finding| finding.id.clone()).collect();
        result.findings.extend(findings.take(&result.name).into_iter().filter(|finding| !known.contains(&finding.id)));
        result.coverage.extend(result.offers.is_some().then(|| done.clone()).into_iter().chain(findings.gaps));
    }
}

struct ServerJudge {
    result: ServerJudgement,
    approval: Option<Box<Approval>>,
    listings: Listings,
    planted: Planted,
    launches: HashMap<u32, LaunchState>,
    /// The end of each launch's standard error, and the launch whose end is worth showing.
    stderr: HashMap<u32, String>,
    broken_launch: Option<u32>,
    watchers: Vec<Box<dyn Watcher>>,
    probes: Probes,
    findings: Findings,
    needs: BTreeSet<String>,
    tally: Tally,
}

impl ServerJudge {
    fn new(name: &str, subject: &Subject, line: u64) -> Self {
        Self {
            result: ServerJudgement::new(name, subject.clone(), line),
            approval: None,
            listings: Listings::default(),
            planted: Planted::default(),
            launches: HashMap::new(),
            stderr: HashMap::new(),
            broken_launch: None,
            // What a server says and where it connects is `vet`'s question.
            watchers: if subject.job == Job::Deputy { Vec::new() } else { rules::watchers(&subject.policy) },
            probes: Probes::default(),
            findings: Findings::default(),
            needs: BTreeSet::new(),
            tally: Tally::default(),
        }
    }

    fn read(&mut self, line: u64, launch: u32, text: &str) {
        let file = self.launches.get(&launch).map_or("", |launch| &launch.info.label);
        let seen = match Manifest::from_text(text) {
            Ok(manifest) => Observation::Manifest(manifest.into()),
            Err(why) => Observation::Coverage(Coverage::failed(Check::Manifest, format!("{file}: {why}"))),
        };
        self.observe(line, launch, &seen, Some(text));
    }

    fn observe(&mut self, line: u64, launch_number: u32, seen: &Observation, source: Option<&str>) {
        self.keep_books(launch_number, seen);
        if let Observation::Probe(probe) = seen {
            self.probes.add(line, probe);
        }
        let launch = self.launches.entry(launch_number).or_insert_with(|| LaunchState::new(Launch::default()));
        launch.update(seen);
        if let (Observation::Manifest(manifest), None) = (seen, source) {
            self.listings.add(manifest, launch_number, launch, &self.result.subject.policy, line);
        }
        let scene =
            Scene { policy: &self.result.subject.policy, planted: &self.planted, launch, launch_number, line, source };
        behaviour::note(&mut self.result.behaviour, &scene, seen);
        if let Some(tool) = scene.tool().filter(|_| rules::annotation::is_a_write(&scene, seen)) {
            self.result.tools.entry(tool.to_owned()).or_default().writes = true;
        }
        for watcher in &mut self.watchers {
            watcher.observe(&scene, seen, &mut self.findings);
        }
    }

    fn keep_books(&mut self, launch: u32, seen: &Observation) {
        let result = &mut self.result;
        match seen {
            Observation::Approved(approval) => self.approval = Some(approval.clone()),
            Observation::Package(package) => result.package = Some(package.clone()),
            Observation::Note(note) if !result.notes.contains(note) => result.notes.push(note.clone()),
            Observation::Needs(variable) => _ = self.needs.insert(variable.clone()),
            Observation::Launch(info) => {
                self.launches.insert(launch, LaunchState::new((**info).clone()));
            }
            Observation::Decoy(decoy) => {
                decoy.markers.iter().for_each(|marker| self.planted.markers.add(marker, self.planted.places.len()));
                self.planted.places.push(decoy.place.clone());
            }
            Observation::Coverage(coverage) => {
                if coverage.state == State::Failed && self.stderr.contains_key(&launch) {
                    self.broken_launch.get_or_insert(launch);
                }
                self.findings.gap(coverage.clone());
            }
            // What a restarted server prints would push out why it had to be restarted.
            Observation::Stderr(text) if self.broken_launch != Some(launch) => {
                let tail = self.stderr.entry(launch).or_default();
                tail.push_str(text);
                tail.drain(..tail.ceil_char_boundary(tail.len().saturating_sub(STDERR_TAIL)));
            }
            Observation::Manifest(manifest) => {
                result.version = manifest.version().or(result.version.take());
                let offers = result.offers.get_or_insert_default();
                for (kind, items) in &manifest.lists {
                    offers.entry(*kind).or_default().extend(items.iter().map(|item| item.name.clone()));
                }
                for tool in manifest.items(Kind::Tool) {
                    result.tools.entry(tool.name.clone()).or_default();
                }
            }
            Observation::Step(Step::Startup) => self.tally.launches += 1,
            Observation::Outcome(outcome) => self.count_call(launch, outcome),
            _ => {}
        }
    }

    fn count_call(&mut self, launch: u32, outcome: &Outcome) {
        let Some(state @ LaunchState { step: Step::Call(call), .. }) = self.launches.get(&launch) else { return };
        self.tally.calls += 1;
        if call.kind != CallKind::Tool {
            return self.tally.other_successes += usize::from(matches!(outcome, Outcome::Success));
        }
        let run = self.result.tools.entry(call.name.clone()).or_default();
        run.requesting += u32::from(state.reach >= Reach::Request);
        run.traced += u32::from(state.reach == Reach::OurArguments);
        run.calls += 1;
        match outcome {
            Outcome::Success => run.successes += 1,
            Outcome::Error(error) => _ = run.error.get_or_insert_with(|| error.clone()),
            Outcome::Broken => {}
        }
    }

    fn finish(mut self, is_finished: bool, keeps_pins: bool) -> Closed {
        self.watchers.iter_mut().for_each(|watcher| watcher.finish(&mut self.findings));
        self.tally.is_finished = is_finished;
        let mut result = self.result;
        match result.subject.job {
            Job::Deputy => result.permissions = result.offers.is_some().then(|| self.probes.judge(&mut self.findings)),
            job => consistency::compare(&self.listings, job, &mut self.findings),
        }
        let unused = consistency::unused_volatile(&self.listings, &result.subject.policy.volatile);
        result.notes.extend(unused.map(|field| format!("The volatile field {field} is not in the manifest.")));
        if let Some(approval) = &self.approval {
            let before = self.findings.count();
            approval::compare(approval, &result, &self.listings, &mut self.findings);
            result.has_moved = self.findings.count() > before;
            if result.offers.is_some() || !result.subject.job.has_agent() {
                self.findings.gap(coverage::of_lock(approval, &result));
            }
        }
        result.findings = self.findings.take(&result.name);
        result.coverage = coverage::assess(&result, &self.tally, &self.listings, self.findings.gaps);
        result.launches = self.listings.all.iter().map(|listing| listing.label.clone()).collect();
        result.listings = self.listings.all.len();
        for (factor, value) in self.listings.all.iter().flat_map(|listing| &listing.factors) {
            result.factors.entry(*factor).or_default().insert(value.clone());
        }
        if keeps_pins {
            result.pins = self.listings.pins();
        }
        result.expectations = self.findings.expectations;
        let has_failed = result.coverage.iter().any(|coverage| coverage.state == State::Failed);
        // A setting that only one tool asks for may send all the others to another host.
        result.expectations.variables.extend(self.needs.into_iter().filter(|name| has_failed || names_a_secret(name)));
        let launch = self.broken_launch.or_else(|| self.stderr.keys().min().copied().filter(|_| has_failed));
        result.stderr = launch.and_then(|launch| self.stderr.remove(&launch));
        Closed { result, profile: self.findings.profile, relied_on: self.approval.map(|approval| approval.accepted) }
    }
}
