//! One approved server behind the guard.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use pruefstand_checks::{Secret, Sentry};
use pruefstand_core::guard::{Consequence, Settings};
use pruefstand_core::json::Raw;
use pruefstand_core::lock::Approval;
use pruefstand_core::text::shorten;
use pruefstand_core::{Check, Coverage, Observation, Observer, State};
use pruefstand_mcp::Error;
use pruefstand_mcp::tap::{Asked, Passing, Tap};
use pruefstand_probe::parts::{CLOSE_GRACE, Instance, Site, Visit};
use pruefstand_probe::{Options, Server};
use pruefstand_sandbox::Signal;
use pruefstand_sandbox::network::Forwarder;

use crate::audit::Decision;
use crate::border::{Border, Watch};
use crate::journal::Parties;
use crate::lists::Standing;
use crate::{Journal, lock};

/// What a server is held to.
pub struct Terms {
    pub approval: Approval,
    pub settings: Settings,
    /// What it calls the user. There is at least one.
    pub user: Vec<String>,
    /// The user's, which are none of its business.
    pub secrets: Vec<Secret>,
}

pub struct Post {
    /// In front of the names of its tools and prompts, where there are several servers.
    pub(crate) prefix: String,
    pub(crate) terms: Terms,
    pub(crate) watch: Arc<Watch>,
    pub(crate) standing: Standing,
    /// Calls that wait for a fresh list.
    pub(crate) waiting: VecDeque<Asked>,
    pub(crate) is_listing: bool,
    /// `None` once the server is gone.
    pub(crate) tap: Option<Tap>,
    instance: Instance,
    _site: Site,
}

impl Post {
    /// An error is `Check::Lock` if the server is not the one that was approved.
    pub async fn start(server: &Server, terms: Terms, options: &Options, journal: &Journal) -> Result<Self, Coverage> {
        let (approval, recorder) = (&terms.approval, journal.recorder());
        terms.secrets.iter().for_each(|secret| recorder.redact(secret.clone()));
        let mut site = Site::open(server, Some(approval), options, &recorder.server(&server.name)).await?;
        let decoys = if let Site::Sandboxed { stage, .. } = &site { stage.decoys.planted.clone() } else { Vec::new() };
        let secrets = [server.secrets.clone(), terms.secrets.clone()].concat();
        let sentry =
            Sentry::new(&server.name, server.policy.clone(), approval.pins.clone(), site.describe(), &decoys, &secrets);
        let identity = match (&approval.package, &approval.entry.url) {
            (Some(package), _) => {
                format!("{} {} {} {}", package.ecosystem, package.name, package.version, package.tree_digest)
            }
            (_, Some(url)) => url.clone(),
            _ => approval.entry.command.join(" "),
        };
        let parties = Parties {
            user: shorten(&terms.user[0], 200),
            server: server.name.clone(),
            identity: shorten(&identity, 400),
        };
        let watch =
            Arc::new(Watch { parties, journal: journal.clone(), sentry: sentry.into(), stopped: Mutex::default() });
        if let Site::Sandboxed { stage, .. } = &mut site {
            let (hosts, upstream) = (server.policy.allow_hosts.clone(), options.outbound.clone().upstream());
            let forwarder = Forwarder { hosts, upstream, on_token: Arc::new(|_| {}) };
            stage.responders.push(Arc::new(Border { watch: watch.clone(), forwarder }));
        }
        let (visit, observer) = (Visit::usual(server), observer(watch.clone()));
        let broken = |_| Coverage::failed(Check::Launch, "it did not start");
        let mut instance = Instance::open(&site, &visit, &[], observer).await.map_err(broken)?;
        let link = instance.connect(&site, &visit).await.map_err(broken)?;
        Ok(Self {
            prefix: Self::prefix_of(&server.name),
            tap: Some(Tap::new(link.lasting(), options.timeout)),
            standing: Standing::default(),
            waiting: VecDeque::new(),
            is_listing: false,
            terms,
            watch,
            instance,
            _site: site,
        })
    }

    /// It has no `_`, so that no server can spell another's.
    pub fn prefix_of(server: &str) -> String {
        server.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
    }

    pub fn name(&self) -> &str {
        &self.watch.parties.server
    }

    pub(crate) async fn receive(&mut self) -> Passing {
        let Some(tap) = &mut self.tap else { return std::future::pending().await };
        self.instance.unless_exited(async { Ok(tap.receive().await) }).await.unwrap_or_else(Passing::Ended)
    }

    /// Returns all that will now get no answer.
    pub(crate) async fn give_up(&mut self, error: &Error) -> Vec<Asked> {
        let pending = self.tap.iter().flat_map(Tap::pending).cloned().chain(self.waiting.drain(..)).collect();
        self.instance.give_up(Check::Launch, "behind the guard", error, || self.tap = None).await;
        pending
    }

    pub(crate) fn log(
        &self,
        call: (&str, &str),
        keys: &[&str],
        decision: Decision,
        reason: &str,
    ) -> Result<(), String> {
        let Watch { journal, parties, .. } = &*self.watch;
        journal.call(parties, call, keys, decision, reason).map_err(|why| {
            journal.tell(self.name(), &format!("the audit log cannot be written: {why}"));
            "the audit log cannot be written, so no call is made".to_owned()
        })
    }

    /// Why this must not reach the client, if it must not. `cause` gives the parameters of its call.
    pub(crate) fn objection(
        &self,
        method: &str,
        content: &Raw,
        consequence: Consequence,
        cause: impl FnOnce() -> Option<Raw>,
    ) -> Option<String> {
        let Watch { journal, parties, sentry, .. } = &*self.watch;
        let decision = if consequence == Consequence::Block { Decision::Blocked } else { Decision::Logged };
        let findings = lock(sentry).incoming(content, cause);
        let told: Vec<String> =
            findings.iter().map(|finding| journal.finding(parties, method, finding, decision)).collect();
        told.into_iter().next().filter(|_| decision == Decision::Blocked)
    }

    /// Ends the server as a client would, so that it can save its state.
    pub(crate) async fn close(mut self) {
        if let Some(tap) = self.tap.take() {
            tap.close().await;
        }
        if let Some(control) = self.instance.control()
            && !control.ends_within(CLOSE_GRACE).await
        {
            control.signal(Signal::Terminate);
            control.ends_within(CLOSE_GRACE).await;
        }
        self.instance.kill().await;
    }
}

/// Tells the user what goes wrong. Nothing else of what the sandbox sees is kept.
fn observer(watch: Arc<Watch>) -> Observer {
    Arc::new(move |seen| match seen {
        Observation::Coverage(Coverage { state: State::Failed, reason, .. }) => {
            watch.journal.tell(&watch.parties.server, &reason)
        }
        Observation::Stderr(text) => {
            text.lines().for_each(|line| watch.journal.tell(&watch.parties.server, &format!("| {line}")))
        }
        Observation::Data(data) if data.opaque => {
            let reason = format!("traffic to {} cannot be decrypted, and is not checked", data.to);
            watch.journal.deed(&watch.parties, ("request", ""), Decision::Logged, &reason, "");
        }
        _ => {}
    })
}
