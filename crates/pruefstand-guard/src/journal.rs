//! Where the guard's decisions go: into the audit log at once, and onto the disk in batches.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pruefstand_core::Finding;
use pruefstand_core::text::shorten;
use pruefstand_probe::Recorder;

use crate::audit::{Decision, Entry, Log};
use crate::lock;

const SYNC_INTERVAL: Duration = Duration::from_secs(1);
const MAX_PARAMETERS: usize = 64;
/// A server must not fill the disk by repeating itself, so this many of its deeds are logged only once.
const MAX_REMEMBERED: usize = 4096;

#[derive(Clone)]
pub struct Journal(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    recorder: Recorder,
    tell: Box<dyn Fn(&str) + Send + Sync>,
}

struct State {
    log: Log,
    is_synced: bool,
    /// Why the last batch may not be on disk.
    failure: Option<String>,
    told: HashSet<String>,
}

/// Who acts, for whom.
pub struct Parties {
    pub user: String,
    pub server: String,
    pub identity: String,
}

impl Journal {
    /// `recorder` knows the secrets, and `tell` shows a line to the user.
    pub fn open(path: &Path, recorder: Recorder, tell: impl Fn(&str) + Send + Sync + 'static) -> io::Result<Self> {
        let state = State { log: Log::open(path)?, is_synced: true, failure: None, told: HashSet::new() }.into();
        let journal = Self(Arc::new(Shared { state, recorder, tell: Box::new(tell) }));
        let background = journal.clone();
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(SYNC_INTERVAL);
                background.sync();
            }
        });
        Ok(journal)
    }

    pub fn sync(&self) {
        let mut state = lock(&self.0.state);
        let is_needed = !std::mem::replace(&mut state.is_synced, true) || state.failure.is_some();
        let sync = state.log.syncer().and_then(|sync| state.log.reopen_if_moved().map(|()| sync));
        drop(state);
        let outcome = sync.and_then(|sync| if is_needed { sync() } else { Ok(()) });
        lock(&self.0.state).failure = outcome.err().map(|error| error.to_string());
    }

    pub fn recorder(&self) -> &Recorder {
        &self.0.recorder
    }

    pub fn tell(&self, server: &str, line: &str) {
        (self.0.tell)(&self.0.recorder.without_secrets(&format!("{server}: {line}")));
    }

    /// An error means that the call must not be made.
    pub(crate) fn call(
        &self,
        parties: &Parties,
        (method, name): (&str, &str),
        keys: &[&str],
        decision: Decision,
        reason: &str,
    ) -> Result<(), String> {
        let Parties { user, server, identity } = parties;
        let clean = |text: &str, limit| shorten(&self.0.recorder.without_secrets(text), limit);
        // An allowed call was searched for secrets already.
        let (name, reason) = if decision == Decision::Allowed {
            (shorten(name, 200), String::new())
        } else {
            (clean(name, 200), clean(reason, 1000))
        };
        let keys = keys.iter().take(MAX_PARAMETERS).filter(|_| decision != Decision::Refused);
        let parameters: Vec<&str> = keys.map(|key| &key[..key.floor_char_boundary(100)]).collect();
        let entry =
            Entry { user, server, identity, method, name: &name, parameters: &parameters, decision, reason: &reason };
        let mut state = lock(&self.0.state);
        state.is_synced = false;
        state.failure.clone().map_or_else(|| state.log.append(&entry).map_err(|error| error.to_string()), Err)
    }

    /// Logs and shows something that a server did, the first time.
    pub(crate) fn deed(
        &self,
        parties: &Parties,
        (method, name): (&str, &str),
        decision: Decision,
        reason: &str,
        detail: &str,
    ) {
        let mut state = lock(&self.0.state);
        let key = pruefstand_core::sha256(format!("{} {method} {name} {reason}", parties.server));
        if state.told.len() < MAX_REMEMBERED && state.told.insert(key) {
            drop(state);
            self.always(parties, (method, name), decision, reason, detail);
        }
    }

    fn always(&self, parties: &Parties, (method, name): (&str, &str), decision: Decision, reason: &str, detail: &str) {
        _ = self.call(parties, (method, name), &[], decision, reason);
        let word = if decision == Decision::Logged { "let pass" } else { "blocked" };
        self.tell(&parties.server, &format!("{word}: {reason}{detail}"));
    }

    /// Returns how a client is told of it, which is without any of the server's words.
    pub(crate) fn finding(&self, parties: &Parties, method: &str, finding: &Finding, decision: Decision) -> String {
        let Finding { id, rule, message, evidence, tool, .. } = finding;
        let evidence: String = evidence
            .iter()
            .filter(|own| own.label != "call")
            .map(|own| format!("; {}: {}", own.label, own.text))
            .collect();
        let (about, reason) = ((method, tool.as_deref().unwrap_or_default()), format!("{rule} {id}: {message}"));
        // Each answer stands for a call of the client's, so these cannot flood the log.
        if method.ends_with("/call") {
            self.always(parties, about, decision, &reason, &evidence);
        } else {
            self.deed(parties, about, decision, &reason, &evidence);
        }
        format!(
            "{rule}. The client's log has the evidence. If it is harmless, run `pruefstand accept {id} --server {} --reason WHY`",
            parties.server
        )
    }
}
