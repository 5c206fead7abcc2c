//! One visit's hold on a server: starts it, talks to it, and ends it, as often as needed.

use std::sync::Arc;
use std::time::Duration;

use pruefstand_core::event::Step;
use pruefstand_core::{Check, Coverage, Manifest, Observation, Observer};
use pruefstand_mcp::{Answer, Client, Era, Error, Settings};
use pruefstand_sandbox::Signal;
use serde_json::Value;

use crate::exercise;
use crate::instance::{Broken, CLOSE_GRACE, Instance, PIPE_GRACE};
use crate::site::Site;
use crate::visit::{Farewell, Visit};

/// What the official SDKs give a server to end after a signal.
const SIGNAL_GRACE: Duration = Duration::from_secs(1);

pub struct Launch<'a> {
    site: &'a Site,
    visit: &'a Visit,
    pub observer: Observer,
    settings: Settings,
    instance: Instance,
    client: Option<Client>,
}

impl<'a> Launch<'a> {
    pub async fn open(site: &'a Site, visit: &'a Visit, timeout: Duration, observer: Observer) -> Result<Self, Broken> {
        let is_sealed = matches!(site, Site::Sandboxed { stage, .. } if stage.responders.is_empty());
        let answerer = exercise::answerer(site.roots(), site.folder(), is_sealed);
        let instance = Instance::open(site, visit, &[], observer.clone()).await?;
        let settings = Settings { persona: visit.persona.clone(), era: visit.era, timeout, answerer };
        Ok(Self { site, visit, observer, settings, instance, client: None })
    }

    /// Starts the server, or starts it again with what it has stored, and reads its manifest.
    pub async fn start(&mut self) -> Result<Arc<Manifest>, Broken> {
        (self.observer)(Observation::Step(Step::Startup));
        let mut opened = self.connect().await?;
        // An old server may die of a method that it does not know.
        if opened.is_err() && self.settings.era == Era::Modern && self.instance.control().is_some() {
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
        match self.instance.unless_exited(client.manifest()).await {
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
        match self.instance.unless_exited(client.request(method, params)).await {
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
        match self.instance.unless_exited(client.idle(duration)).await {
            Ok(()) => Ok(()),
            Err(error) => Err(self.give_up(Check::Exercise, "after its last answer", &error).await),
        }
    }

    pub fn list_changed(&self) -> bool {
        self.client.as_ref().is_some_and(Client::list_changed)
    }

    pub async fn settle(&mut self) {
        self.instance.settle().await;
    }

    /// Ends the server as a client would, and watches it go.
    pub async fn stop(&mut self) {
        let Some(client) = self.client.take() else { return };
        (self.observer)(Observation::Step(Step::Shutdown));
        let Some(control) = self.instance.control() else {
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
        self.instance.keep(stderr);
    }

    pub async fn close(mut self) {
        self.stop().await;
        self.instance.close().await;
    }

    async fn connect(&mut self) -> Result<Result<Client, Error>, Broken> {
        let link = self.instance.connect(self.site, self.visit).await?;
        Ok(self.instance.unless_exited(Client::open(link, self.settings.clone())).await)
    }

    /// Returns the end of standard error.
    async fn kill(&mut self) -> String {
        self.client = None;
        self.instance.kill().await
    }

    async fn give_up(&mut self, check: Check, when: &str, error: &Error) -> Broken {
        let visit = if self.visit.is_clock_ahead {
            " with the clock a year ahead"
        } else if self.visit.vantage.is_some() {
            " through a vantage point"
        } else {
            ""
        };
        self.instance.give_up(check, &format!("{when}{visit}"), error, || self.client = None).await
    }
}
