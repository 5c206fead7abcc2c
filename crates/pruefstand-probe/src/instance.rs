//! One sandbox or connection with a server in it: starts the process, watches it, and ends it.

use std::sync::LazyLock;
use std::time::Duration;

use pruefstand_core::text::{names_a_secret, pattern};
use pruefstand_core::{Check, Coverage, Observation, Observer};
use pruefstand_mcp::{Error, Link};
use pruefstand_sandbox::{Control, Process, Sandbox, Signal, spawn_unconfined};
use regex::Regex;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::site::Site;
use crate::visit::Visit;

/// What the official SDKs give a server to end by itself.
pub const CLOSE_GRACE: Duration = Duration::from_secs(2);
/// For the last bytes in a pipe whose writer has ended.
pub const PIPE_GRACE: Duration = Duration::from_millis(300);
const STDERR_TAIL: usize = 16 << 10;

/// The conversation broke off. The reason is in the trace.
pub struct Broken;

pub struct Instance {
    observer: Observer,
    sandbox: Option<Sandbox>,
    running: Option<Running>,
}

struct Running {
    control: Control,
    output: JoinHandle<()>,
    stderr: JoinHandle<String>,
}

impl Instance {
    /// `files` are planted in the sandbox, each by its name.
    pub async fn open(
        site: &Site,
        visit: &Visit,
        files: &[(String, String)],
        observer: Observer,
    ) -> Result<Self, Broken> {
        let mut instance = Self { observer, sandbox: None, running: None };
        if let Site::Sandboxed { stage, .. } = site {
            let opened = stage.open_with(files, &instance.observer, visit.is_clock_ahead).await;
            instance.sandbox = Some(opened.map_err(|error| instance.fail(Check::Sandbox, error.to_string()))?);
        }
        Ok(instance)
    }

    /// Starts the server, with whatever an earlier start has stored.
    pub async fn connect(&mut self, site: &Site, visit: &Visit) -> Result<Link, Broken> {
        let process = match (site, &mut self.sandbox) {
            (Site::Remote(remote), _) => return Ok(Link::http(remote.endpoint(visit), self.observer.clone())),
            (Site::Simulated(own), _) => return Ok(Link::simulated(own.clone(), self.observer.clone())),
            (Site::Unconfined(program), _) => spawn_unconfined(program),
            (Site::Sandboxed { stage, command, .. }, Some(sandbox)) => {
                sandbox.spawn(&stage.program(command, visit.setting, visit.is_clock_ahead)).await
            }
            (Site::Sandboxed { .. }, None) => return Err(Broken),
        };
        let Process { stdin, stdout, stderr, control } =
            process.map_err(|error| self.fail(Check::Launch, error.to_string()))?;
        let (link, output) = Link::stdio(stdin, stdout, self.observer.clone());
        self.running = Some(Running { control, output, stderr: tokio::spawn(tail(stderr)) });
        Ok(link)
    }

    pub fn sandbox(&mut self) -> Option<&mut Sandbox> {
        self.sandbox.as_mut()
    }

    /// `None` for a remote server, and for one that is not running.
    pub fn control(&self) -> Option<Control> {
        self.running.as_ref().map(|running| running.control.clone())
    }

    /// A child may hold the output open after the server has died, and we would wait for nothing.
    pub async fn unless_exited<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let Some(running) = &self.running else { return work.await };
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

    pub async fn settle(&mut self) {
        if let Some(sandbox) = &mut self.sandbox {
            sandbox.settle().await;
        }
    }

    /// Returns the end of standard error.
    pub async fn kill(&mut self) -> String {
        let Some(running) = self.running.take() else { return String::new() };
        running.control.signal(Signal::Kill);
        running.control.ends_within(CLOSE_GRACE).await;
        _ = timeout(CLOSE_GRACE, running.output).await;
        timeout(PIPE_GRACE, running.stderr).await.ok().and_then(Result::ok).unwrap_or_default()
    }

    pub fn keep(&self, stderr: String) {
        if !stderr.trim().is_empty() {
            (self.observer)(Observation::Stderr(stderr));
        }
    }

    /// Records why the conversation is over. `hang_up` drops the link, once we know how the server ended.
    pub async fn give_up(&mut self, check: Check, when: &str, error: &Error, hang_up: impl FnOnce()) -> Broken {
        let exit = match (&self.running, error) {
            (Some(running), Error::Closed) => timeout(PIPE_GRACE, running.control.exited()).await.ok(),
            _ => None,
        };
        hang_up();
        let stderr = self.kill().await;
        self.settle().await;
        if check == Check::Launch {
            missing_variables(&stderr).for_each(|name| (self.observer)(Observation::Needs(name.to_owned())));
        }
        self.keep(stderr);
        let what = exit.map_or_else(|| error.to_string(), |(how, _)| format!("ended with {how}"));
        self.fail(check, format!("{when}, the server {what}"))
    }

    fn fail(&self, check: Check, reason: String) -> Broken {
        (self.observer)(Observation::Coverage(Coverage::failed(check, reason)));
        Broken
    }

    pub async fn close(self) {
        if let Some(sandbox) = self.sandbox {
            sandbox.close().await;
        }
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
