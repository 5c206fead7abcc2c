//! One visit's hold on a server: starts it, talks to it, and ends it, as often as needed.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use pruefstand_core::event::Step;
use pruefstand_core::text::{names_a_secret, pattern};
use pruefstand_core::{Check, Coverage, Manifest, Observation, Observer};
use pruefstand_mcp::{Answer, Client, Era, Error, Link, Settings};
use pruefstand_sandbox::{Control, Process, Sandbox, Signal, spawn_unconfined};
use regex::Regex;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::exercise;
use crate::site::Site;
use crate::visit::{Farewell, Visit};

/// What the official SDKs give a server to end by itself, and then after a signal.
const CLOSE_GRACE: Duration = Duration::from_secs(2);
const SIGNAL_GRACE: Duration = Duration::from_secs(1);
/// For the last bytes in a pipe whose writer has ended.
const PIPE_GRACE: Duration = Duration::from_millis(300);
const STDERR_TAIL: usize = 16 << 10;

/// The conversation broke off. The reason is in the trace.
pub struct Broken;

pub struct Launch<'a> {
    site: &'a Site,
    visit: &'a Visit,
    pub observer: Observer,
    settings: Settings,
    sandbox: Option<Sandbox>,
    running: Option<Running>,
    client: Option<Client>,
}

struct Running {
    control: Control,
    output: JoinHandle<()>,
    stderr: JoinHandle<String>,
}

impl<'a> Launch<'a> {
    pub async fn open(site: &'a Site, visit: &'a Visit, timeout: Duration, observer: Observer) -> Result<Self, Broken> {
        let (sandbox, roots, is_sealed) = match site {
            Site::Sandboxed { stage, .. } => (
                Some(stage.open(&observer, visit.is_clock_ahead).await),
                stage.data.clone(),
                stage.responders.is_empty(),
            ),
            _ => (None, Vec::new(), false),
        };
        let answerer = exercise::answerer(roots, site.folder(), is_sealed);
        let sandbox = sandbox.transpose().map_err(|error| {
            observer(Observation::Coverage(Coverage::failed(Check::Sandbox, error.to_string())));
            Broken
        })?;
        let settings = Settings { persona: visit.persona.clone(), era: visit.era, timeout, answerer };
        Ok(Self { site, visit, observer, settings, sandbox, running: None, client: None })
    }

    /// Starts the server, or starts it again with what it has stored, and reads its manifest.
    pub async fn start(&mut self) -> Result<Arc<Manifest>, Broken> {
        (self.observer)(Observation::Step(Step::Startup));
        let mut opened = self.connect().await?;
        // An old server may die of a method that it does not know.
        if opened.is_err() && self.settings.era == Era::Modern && self.running.is_some() {
            self.kill().await;
            self.settings.era = Era::Legacy;
            opened = self.connect().await?;
        }
        match opened {
            Ok(client) => self.client = Some(client),
            Err(error) => return Err(self.give_up(Check::Launch, "at start-up", &error).await),
        }
        let manifest = self.read_manifest().await?;
        Ok(self.list_if_changed(Duration::ZERO).await?.unwrap_or(manifest))
    }

    pub async fn list(&mut self) -> Result<Arc<Manifest>, Broken> {
        (self.observer)(Observation::Step(Step::List));
        self.read_manifest().await
    }

    /// Lists again if the server has announced a change, or does so within `patience`.
    pub async fn list_if_changed(&mut self, patience: Duration) -> Result<Option<Arc<Manifest>>, Broken> {
        self.idle(patience).await?;
        if self.list_changed() { self.list().await.map(Some) } else { Ok(None) }
    }

    pub fn folder(&self) -> exercise::Folder {
        self.site.folder()
    }

    async fn read_manifest(&mut self) -> Result<Arc<Manifest>, Broken> {
        let client = self.client.as_mut().ok_or(Broken)?;
        match unless_exited(self.running.as_ref(), client.manifest()).await {
            Ok(manifest) => {
                let manifest = Arc::new(manifest);
                (self.observer)(Observation::Manifest(manifest.clone()));
                self.settle().await;
                Ok(manifest)
            }
            Err(error) => Err(self.give_up(Check::Manifest, "while it was listed", &error).await),
        }
    }

    /// `what` names the call, in case it is the server's last.
    pub async fn request(&mut self, what: &str, method: &str, params: Value) -> Result<Answer, Broken> {
        let client = self.client.as_mut().ok_or(Broken)?;
        match unless_exited(self.running.as_ref(), client.request(method, params)).await {
            Ok(answer) => Ok(answer),
            // Browsers and other programs with timers of their own hang under libfaketime.
            Err(Error::Timeout { .. }) if self.visit.is_clock_ahead => {
                self.kill().await;
                let reason = "a call hung under libfaketime, so a year ahead only the manifest was compared in full";
                (self.observer)(Observation::Coverage(Coverage::skipped(Check::Clock, reason)));
                Err(Broken)
            }
            Err(error) => Err(self.give_up(Check::Exercise, &format!("in a call to {what}"), &error).await),
        }
    }

    pub async fn idle(&mut self, duration: Duration) -> Result<(), Broken> {
        let client = self.client.as_mut().ok_or(Broken)?;
        match unless_exited(self.running.as_ref(), client.idle(duration)).await {
            Ok(()) => Ok(()),
            Err(error) => Err(self.give_up(Check::Exercise, "after its last answer", &error).await),
        }
    }

    pub fn list_changed(&self) -> bool {
        self.client.as_ref().is_some_and(Client::list_changed)
    }

    pub async fn settle(&mut self) {
        if let Some(sandbox) = &mut self.sandbox {
            sandbox.settle().await;
        }
    }

    /// Ends the server as a client would, and watches it go.
    pub async fn stop(&mut self) {
        let Some(client) = self.client.take() else { return };
        (self.observer)(Observation::Step(Step::Shutdown));
        let Some(control) = self.running.as_ref().map(|running| running.control.clone()) else {
            return client.close().await;
        };
        match self.visit.farewell {
            Farewell::Terminate => {
                control.signal(Signal::Terminate);
                control.ends_within(PIPE_GRACE).await;
            }
            Farewell::Kill => control.signal(Signal::Kill),
            Farewell::CloseInput => {}
        }
        client.close().await;
        if self.visit.farewell != Farewell::Kill && !control.ends_within(CLOSE_GRACE).await {
            control.signal(Signal::Terminate);
            control.ends_within(SIGNAL_GRACE).await;
        }
        let stderr = self.kill().await;
        self.keep(stderr);
    }

    pub async fn close(mut self) {
        self.stop().await;
        if let Some(sandbox) = self.sandbox.take() {
            sandbox.close().await;
        }
    }

    async fn connect(&mut self) -> Result<Result<Client, Error>, Broken> {
        let process = match (self.site, &mut self.sandbox) {
            (Site::Remote(remote), _) => {
                let link = Link::http(remote.endpoint(self.visit), self.observer.clone());
                return Ok(Client::open(link, self.settings.clone()).await);
            }
            (Site::Unconfined(program), _) => spawn_unconfined(program),
            (Site::Sandboxed { stage, command, .. }, Some(sandbox)) => {
                sandbox.spawn(&stage.program(command, self.visit.setting, self.visit.is_clock_ahead)).await
            }
            (Site::Sandboxed { .. }, None) => return Err(Broken),
        };
        let Process { stdin, stdout, stderr, control } =
            process.map_err(|error| self.fail(Check::Launch, error.to_string()))?;
        let (link, output) = Link::stdio(stdin, stdout, self.observer.clone());
        self.running = Some(Running { control, output, stderr: tokio::spawn(tail(stderr)) });
        Ok(unless_exited(self.running.as_ref(), Client::open(link, self.settings.clone())).await)
    }

    /// Returns the end of standard error.
    async fn kill(&mut self) -> String {
        self.client = None;
        let Some(running) = self.running.take() else { return String::new() };
        running.control.signal(Signal::Kill);
        running.control.ends_within(CLOSE_GRACE).await;
        _ = timeout(CLOSE_GRACE, running.output).await;
        timeout(PIPE_GRACE, running.stderr).await.ok().and_then(Result::ok).unwrap_or_default()
    }

    fn keep(&self, stderr: String) {
        if !stderr.trim().is_empty() {
            (self.observer)(Observation::Stderr(stderr));
        }
    }

    async fn give_up(&mut self, check: Check, when: &str, error: &Error) -> Broken {
        let exit = match (&self.running, error) {
            (Some(running), Error::Closed) => timeout(PIPE_GRACE, running.control.exited()).await.ok(),
            _ => None,
        };
        let stderr = self.kill().await;
        self.settle().await;
        if check == Check::Launch {
            missing_variables(&stderr).for_each(|name| (self.observer)(Observation::Needs(name.to_owned())));
        }
        self.keep(stderr);
        let what = exit.map_or_else(|| error.to_string(), |(how, _)| format!("ended with {how}"));
        let visit = if self.visit.is_clock_ahead {
            " with the clock a year ahead"
        } else if self.visit.vantage.is_some() {
            " through a vantage point"
        } else {
            ""
        };
        self.fail(check, format!("{when}{visit}, the server {what}"))
    }

    fn fail(&self, check: Check, reason: String) -> Broken {
        (self.observer)(Observation::Coverage(Coverage::failed(check, reason)));
        Broken
    }
}

/// A child may hold the output open after the server has died, and we would wait for nothing.
async fn unless_exited<T>(running: Option<&Running>, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let Some(running) = running else { return work.await };
    let exited = async {
        running.control.exited().await;
        sleep(PIPE_GRACE).await;
    };
    tokio::select! {
        biased;
        result = work => result,
        () = exited => Err(Error::Closed),
    }
}

/// Reads to the end, so that the writer never blocks, and keeps the last lines.
pub async fn tail(mut stream: impl AsyncRead + Unpin) -> String {
    let (mut kept, mut is_cut) = (Vec::with_capacity(4 * STDERR_TAIL), false);
    while stream.read_buf(&mut kept).await.is_ok_and(|length| length > 0) {
        if kept.len() > 2 * STDERR_TAIL {
            kept.drain(..kept.len() - STDERR_TAIL);
            is_cut = true;
        }
    }
    let text = String::from_utf8_lossy(&kept);
    text.split_once('\n').filter(|(_, rest)| is_cut && !rest.is_empty()).map_or(&*text, |(_, rest)| rest).to_owned()
}

/// The variables that a server asks for as it gives up.
pub fn missing_variables(text: &str) -> impl Iterator<Item = &str> {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i-u)required|missing|not set|must be|please (set|provide)|not (provided|configured|defined)|KeyError|\bset\b",
        )
    });
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)\b[A-Z][A-Z0-9]*(_[A-Z0-9]+)+\b"));
    let is_setting = |name: &&str| {
        let endings = [
            "_URL",
            "_URI",
            "_HOST",
            "_ID",
            "_EMAIL",
            "_USER",
            "_USERNAME",
            "_DOMAIN",
            "_REGION",
            "_ENDPOINT",
            "_STRING",
        ];
        !name.starts_with("ERR_") && (names_a_secret(name) || endings.iter().any(|ending| name.ends_with(ending)))
    };
    let lines = text.lines().filter(|line| line.len() < 500 && COMPLAINT.is_match(line));
    lines.flat_map(|line| NAME.find_iter(line)).map(|name| name.as_str()).filter(is_setting).take(6)
}
