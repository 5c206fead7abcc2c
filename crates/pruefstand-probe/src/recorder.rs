//! The one writer of a trace. It redacts each event, stores it, and shows the stored form to the
//! judge, so that judging the saved run again gives the same result.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pruefstand_checks::{Judge, Redactor, Secret};
use pruefstand_core::event::{FileAccess, Origin, Step};
use pruefstand_core::json::Raw;
use pruefstand_core::run::Header;
use pruefstand_core::{Check, Coverage, Event, Judgement, Manifest, Observation, Observer};

const MAX_LAUNCH_EVENTS: usize = 200_000;
const MAX_LAUNCH_MIB: usize = 192;
/// Trials that end faster than this are cheap to run again.
const FLUSH_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub struct Recorder(Arc<Mutex<Trace>>);

struct Trace {
    file: BufWriter<Box<dyn Write + Send>>,
    /// `None` once the run is over.
    judge: Option<Judge>,
    redactor: Redactor,
    lines: u64,
    started: Instant,
    flushed: Instant,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Recorder {
    /// `file` already holds the header.
    pub fn new(file: File, header: &Header) -> Self {
        Self::with(BufWriter::with_capacity(1 << 16, Box::new(file)), Some(Judge::new(header)))
    }

    /// One that keeps no trace, and only knows the secrets.
    pub fn idle() -> Self {
        Self::with(BufWriter::with_capacity(0, Box::new(std::io::sink())), None)
    }

    pub fn without_secrets(&self, text: &str) -> String {
        lock(&self.0).redactor.text(text).into_owned()
    }

    fn with(file: BufWriter<Box<dyn Write + Send>>, judge: Option<Judge>) -> Self {
        Self(Arc::new(Mutex::new(Trace {
            file,
            judge,
            redactor: Redactor::default(),
            lines: 1,
            started: Instant::now(),
            flushed: Instant::now(),
        })))
    }

    /// Keeps a secret out of all later events.
    pub fn redact(&self, secret: Secret) {
        lock(&self.0).redactor.add(secret);
    }

    /// A manifest as the trace has it.
    pub(crate) fn redacted(&self, manifest: Arc<Manifest>) -> Arc<Manifest> {
        let clean = lock(&self.0).redactor.json(Raw::of(&manifest).text());
        clean.map_or(manifest, |clean| Arc::new(serde_json::from_str(&clean).unwrap_or_default()))
    }

    /// Records something about the run as a whole.
    pub fn note(&self, coverage: Coverage) {
        self.observe(Origin::default(), Observation::Coverage(coverage));
    }

    /// Records something that belongs to no server.
    pub fn observe(&self, origin: Origin, seen: Observation) {
        lock(&self.0).record(origin, seen);
    }

    pub fn server(&self, name: &str) -> ServerLog {
        ServerLog { recorder: self.clone(), name: name.to_owned(), launches: AtomicU32::new(0) }
    }

    pub fn finish(&self) -> Judgement {
        let mut trace = lock(&self.0);
        trace.store(|file| file.flush());
        if self.0.is_poisoned() {
            trace.lose("a check crashed, which is a bug in pruefstand".to_owned());
        }
        trace.judge.take().map(Judge::finish).unwrap_or_default()
    }
}

impl Trace {
    /// Returns the size of the stored line.
    fn record(&mut self, origin: Origin, seen: Observation) -> usize {
        if self.judge.is_none() {
            return 0;
        }
        let event = Event { ms: self.started.elapsed().as_millis() as u64, origin, seen };
        let Ok((event, line)) = self.redacted(event) else {
            self.lose("an event could not be stored".to_owned());
            return 0;
        };
        self.store(|file| writeln!(file, "{line}"));
        // If we are killed, the trace is whole up to the call that was running.
        let is_slow_trial = matches!(event.seen, Observation::Trial(_)) && self.flushed.elapsed() > FLUSH_INTERVAL;
        if is_slow_trial || matches!(event.seen, Observation::Step(_) | Observation::Plan(_) | Observation::Finished) {
            self.flushed = Instant::now();
            self.store(|file| file.flush());
        }
        self.lines += 1;
        if let Some(judge) = &mut self.judge {
            judge.observe(self.lines, event);
        }
        line.len()
    }

    fn redacted(&self, mut event: Event) -> serde_json::Result<(Event, String)> {
        if !self.redactor.is_empty()
            && let Some(clean) = self.redactor.json(&serde_json::to_string(&event.seen)?)
        {
            event.seen = serde_json::from_str(&clean)?;
        }
        let line = serde_json::to_string(&event)?;
        Ok((event, line))
    }

    fn store(&mut self, write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) {
        if let Err(error) = write(&mut self.file) {
            self.lose(format!("the trace could not be written: {error}"));
        }
    }

    fn lose(&mut self, reason: String) {
        if let Some(judge) = &mut self.judge {
            judge.lose(reason);
        }
    }
}

/// One server's part of the trace.
pub struct ServerLog {
    pub recorder: Recorder,
    name: String,
    launches: AtomicU32,
}

#[derive(Default)]
struct LaunchBooks {
    calls: u32,
    in_call: bool,
    events: usize,
    bytes: usize,
    has_overflowed: bool,
    /// A loop that opens one file again and again is one event for each step.
    files: HashSet<FileAccess>,
}

impl ServerLog {
    pub fn observe(&self, seen: Observation) {
        lock(&self.recorder.0).record(Origin { server: self.name.clone(), ..Origin::default() }, seen);
    }

    pub fn replay(&self, event: Event) {
        self.launches.fetch_max(event.origin.launch, Ordering::SeqCst);
        self.recorder.observe(event.origin, event.seen);
    }

    /// An observer for a new launch.
    pub fn launch(&self, identity: Option<String>) -> Observer {
        self.launch_from(Origin { identity, ..Origin::default() })
    }

    pub fn launch_from(&self, origin: Origin) -> Observer {
        let launch = self.launches.fetch_add(1, Ordering::SeqCst) + 1;
        let origin = Origin { server: self.name.clone(), launch, ..origin };
        let (recorder, books) = (self.recorder.clone(), Mutex::new(LaunchBooks::default()));
        Arc::new(move |seen| {
            let mut books = lock(&books);
            if let Some(seen) = books.admit(seen) {
                let origin = Origin { call: books.in_call.then_some(books.calls), ..origin.clone() };
                books.bytes += lock(&recorder.0).record(origin, seen);
            }
        })
    }
}

impl LaunchBooks {
    fn admit(&mut self, seen: Observation) -> Option<Observation> {
        match &seen {
            Observation::Step(step) => {
                self.in_call = matches!(step, Step::Call(_));
                self.calls += u32::from(self.in_call);
                self.files.clear();
            }
            Observation::Outcome(_) | Observation::Stderr(_) | Observation::Coverage(_) => {}
            _ if self.has_overflowed => return None,
            Observation::File(access) if !self.files.insert(access.clone()) => return None,
            _ if self.events >= MAX_LAUNCH_EVENTS || self.bytes > MAX_LAUNCH_MIB << 20 => {
                self.has_overflowed = true;
                let reason = format!(
                    "one launch caused more than {MAX_LAUNCH_EVENTS} events or {MAX_LAUNCH_MIB} MiB; the rest is lost"
                );
                return Some(Observation::Coverage(Coverage::failed(Check::Trace, reason)));
            }
            _ => self.events += 1,
        }
        Some(seen)
    }
}
