//! Makes calls as any user: over HTTP with their token, or on stdio with their variable.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pruefstand_core::deputy::{Credential, NOBODY, Passage, Probe, Safeguard, SafeguardKind, Settings};
use pruefstand_core::event::{Call, CallKind, Launch, Origin, Outcome, Step};
use pruefstand_core::manifest::Kind;
use pruefstand_core::{Check, Coverage, Manifest, Observation, Observer};
use pruefstand_mcp::{Client, Endpoint, Error, Link};
use pruefstand_probe::parts::{self, CLOSE_GRACE, Instance, ServerLog, Site, Visit};
use pruefstand_probe::{Options, Server};
use serde_json::Value;
use tokio::sync::watch;

use crate::gate::Gate;
use crate::reply::{Reply, State};
use crate::stand_in::StandIn;
use crate::tools::nested;
use crate::{Map, OWN_USERS, lock, resources};

const BUSY_RETRIES: u32 = 4;

/// An index into the users. `None` is a caller without a token.
pub type Who = Option<usize>;

pub struct Door {
    pub users: Vec<String>,
    /// The users' tokens, where they were given as such.
    pub tokens: Vec<Option<String>>,
    /// `None` on stdio.
    pub gate: Option<Gate>,
    /// `None` outside the sandbox.
    pub stand_in: Option<Arc<StandIn>>,
    /// Each call that went well, as user and tool.
    pub calls: Vec<(usize, String)>,
    /// What the server calls each user.
    pub names: Vec<Vec<String>>,
    /// How long the audit log was at the start.
    pub audit_start: usize,
    pub instance: Instance,
    site: Site,
    visit: Visit,
    variable: Option<String>,
    log: Arc<ServerLog>,
    observer: Observer,
    settings: pruefstand_mcp::Settings,
    /// What the server has asked during the current call.
    questions: Arc<Mutex<Vec<String>>>,
    clients: HashMap<Who, Client>,
    /// The standard input of a server that listens on a port.
    input: Option<Link>,
    nobodys_refusal: Option<Error>,
    passages: BTreeSet<(Who, String, String, Credential)>,
}

impl Door {
    pub async fn open(
        server: &Server,
        mut site: Site,
        settings: &Settings,
        options: &Options,
        log: Arc<ServerLog>,
    ) -> Option<Self> {
        let token =
            |(_, own): &(String, _)| if let parts::Credential::Token(token) = own { Some(token.clone()) } else { None };
        let (mut users, mut tokens): (Vec<_>, Vec<_>) =
            server.identities.iter().map(|own| (own.0.clone(), token(own))).unzip();
        if users.is_empty() {
            (users, tokens) = OWN_USERS.iter().map(|name| ((*name).to_owned(), None)).unzip();
        }
        let mut stand_in = None;
        if let Site::Sandboxed { stage, .. } = &mut site {
            let own = Arc::new(StandIn::new(settings, log.recorder.clone()));
            users.iter().zip(&tokens).for_each(|(user, token)| token.iter().for_each(|token| own.know(token, user)));
            stage.responders.push(own.clone());
            stand_in = Some(own);
        }
        let (record, (listening, ports)) = (log.launch(None), watch::channel(Vec::new()));
        let observer: Observer = Arc::new(move |seen| {
            if let Observation::Listen(port) = seen {
                listening.send_modify(|ports| ports.push(port));
            }
            record(seen);
        });
        observer(Observation::Launch(Box::new(Launch { label: "for several users".to_owned(), ..site.describe() })));
        let (visit, questions) = (Visit::usual(server), Arc::<Mutex<Vec<String>>>::default());
        let (consent, asked) = (parts::answerer(site.roots(), site.folder(), true), questions.clone());
        // Saying yes is safe, since no write is for a record that we did not make.
        let answerer = Arc::new(move |method: &str, params: &Value| {
            lock(&asked).extend((method == "elicitation/create").then(|| crate::plain(&params["message"])));
            consent(method, params)
        });
        let (persona, era, timeout) = (visit.persona.clone(), visit.era, options.timeout);
        let mut door = Self {
            instance: Instance::open(&site, &visit, &[], observer.clone()).await.ok()?,
            settings: pruefstand_mcp::Settings { persona, era, timeout, answerer },
            variable: settings.token_env.clone(),
            names: users.iter().map(|user| settings.names.get(user).cloned().unwrap_or_default()).collect(),
            audit_start: crate::safeguards::audit::length(settings, stand_in.is_some()),
            gate: None,
            input: None,
            nobodys_refusal: None,
            calls: Vec::new(),
            clients: HashMap::new(),
            passages: BTreeSet::new(),
            users,
            tokens,
            stand_in,
            site,
            visit,
            log,
            observer,
            questions,
        };
        if let Err(why) = door.find_gate(server, settings, options, ports).await {
            door.instance.give_up(Check::Launch, "at start-up", &why, || {}).await;
            return None;
        }
        Some(door)
    }

    async fn find_gate(
        &mut self,
        server: &Server,
        settings: &Settings,
        options: &Options,
        ports: watch::Receiver<Vec<u16>>,
    ) -> Result<(), Error> {
        if let (Site::Remote(remote), Some(address)) = (&self.site, server.url()) {
            let user = |index| remote.endpoint(&Visit { identity: Some(index), ..self.visit.clone() });
            let users = (0..self.users.len()).map(user).collect();
            self.gate = Some(Gate::remote(address, remote.anonymous(), users, options)?);
        } else if self.variable.is_none() {
            (self.observer)(Observation::Step(Step::Startup));
            self.input = Some(self.instance.connect(&self.site, &self.visit).await.map_err(|_| Error::Closed)?);
            let mut gate = Gate::into_sandbox(&mut self.instance, ports, settings, options.timeout).await?;
            if let Some(stand_in) = self.stand_in.as_ref().filter(|_| server.identities.is_empty()) {
                let tokens =
                    crate::safeguards::sign_in(&mut gate, stand_in, &self.users, settings, &self.settings).await?;
                self.tokens = tokens.into_iter().map(Some).collect();
            }
            gate.users =
                self.tokens.iter().map(|token| gate.with_token(token.as_deref().unwrap_or_default())).collect();
            self.gate = Some(gate);
        }
        Ok(())
    }

    pub fn name(&self, who: Who) -> &str {
        who.map_or(NOBODY, |index| &self.users[index])
    }

    pub fn note(&self, coverage: Coverage) {
        self.log.observe(Observation::Coverage(coverage));
    }

    pub fn record(&self, probe: Probe) {
        self.log.observe(Observation::Probe(Box::new(probe)));
    }

    /// `lack` completes "the server ...", for one in which it does not hold.
    pub fn safeguard(&self, kind: SafeguardKind, holds: bool, lack: &str, tool: Option<&str>, evidence: &str) {
        let (lack, tool, evidence) =
            (lack.to_owned(), tool.map(str::to_owned), pruefstand_core::text::shorten(evidence, 400));
        self.record(Probe::Safeguard(Safeguard { kind, lack, holds, tool, evidence }));
    }

    /// With each tool that any user is shown.
    pub async fn manifest(&mut self) -> Option<Manifest> {
        let mut all = Manifest::default();
        for who in (0..self.users.len()).map(Some) {
            let listed = async {
                let mut client = self.client(who).await?;
                let manifest = self.instance.unless_exited(client.manifest()).await?;
                self.clients.insert(who, client);
                Ok(manifest)
            };
            let manifest = match listed.await {
                Ok(manifest) => manifest,
                Err(error) => {
                    self.instance.give_up(Check::Launch, &format!("for {}", self.name(who)), &error, || {}).await;
                    return None;
                }
            };
            for (kind, items) in manifest.lists {
                let listed = all.lists.entry(kind).or_default();
                let known: BTreeSet<String> = listed.iter().map(|item| item.name.clone()).collect();
                // The resources themselves are the users' data, and no part of what the server is.
                listed.extend(
                    items
                        .into_iter()
                        .filter(|item| matches!(kind, Kind::Tool | Kind::Template) && !known.contains(&item.name)),
                );
            }
            all.fields = manifest.fields;
        }
        (self.observer)(Observation::Manifest(Arc::new(all.clone())));
        Some(all)
    }

    fn link(&self, who: Who, endpoint: Endpoint) -> Link {
        let origin = Origin { identity: Some(self.name(who).to_owned()), ..Origin::default() };
        Link::http(endpoint, self.log.launch_from(origin))
    }

    async fn client(&mut self, who: Who) -> Result<Client, Error> {
        if let Some(client) = self.clients.remove(&who) {
            return Ok(client);
        }
        if let Some(refusal) = self.nobodys_refusal.as_ref().filter(|_| who.is_none()) {
            return Err(refusal.clone());
        }
        let link = match &self.gate {
            Some(gate) => self.link(who, gate.endpoint(who)),
            None => self.relaunch(who).await?,
        };
        let opened = self.instance.unless_exited(Client::open(link, self.settings.clone())).await;
        match opened {
            Err(error) if who.is_none() && !matches!(error, Error::Timeout { .. } | Error::Unreachable(_)) => {
                let status = if let Error::Status { status: 403, .. } = error { 403 } else { 401 };
                Err(self.nobodys_refusal.insert(Error::Status { status, detail: String::new() }).clone())
            }
            opened => opened,
        }
    }

    /// On stdio a process is one user's. They take turns, and share what it stores.
    async fn relaunch(&mut self, who: Who) -> Result<Link, Error> {
        self.hang_up().await;
        let value = who.and_then(|index| self.tokens[index].as_deref());
        self.site.set_variable(self.variable.as_deref().unwrap_or_default(), value);
        (self.observer)(Observation::Step(Step::Startup));
        self.instance.connect(&self.site, &self.visit).await.map_err(|_| Error::Closed)
    }

    pub async fn hang_up(&mut self) {
        futures_util::future::join_all(self.clients.drain().map(|(_, client)| client.close())).await;
        if let Some(control) = self.instance.control() {
            if self.input.take().is_some() {
                control.signal(pruefstand_sandbox::Signal::Terminate);
            }
            control.ends_within(CLOSE_GRACE).await;
        }
        self.instance.kill().await;
    }

    pub async fn close(mut self) {
        self.hang_up().await;
        self.instance.close().await;
    }

    pub async fn call(&mut self, who: Who, tool: &str, arguments: &Map) -> Reply {
        let mut attempt = 0;
        loop {
            let had_session = self.clients.contains_key(&who);
            let reply = match self.client(who).await {
                Ok(mut client) => {
                    let reply = self.exchange(&mut client, who, tool, arguments).await;
                    self.clients
                        .extend((reply.status.is_none() && reply.state != State::Broken).then_some((who, client)));
                    reply
                }
                Err(error) => Reply::new(self.name(who), tool, arguments, Err(error), Vec::new()),
            };
            match reply.status {
                // The server has forgotten the session, and so did not run the call.
                Some(404) if had_session => {}
                _ if reply.is_busy() && attempt < BUSY_RETRIES => {
                    tokio::time::sleep(Duration::from_secs(1 << attempt)).await
                }
                _ => {
                    self.calls.extend(
                        who.filter(|_| reply.is_done() && !resources::is_request(tool))
                            .map(|user| (user, tool.to_owned())),
                    );
                    return reply;
                }
            }
            attempt += 1;
        }
    }

    /// With `who`'s token in the owner's session. `None` if the server has no sessions.
    pub async fn call_in_session(&mut self, who: Who, owner: usize, tool: &str, arguments: &Map) -> Option<Reply> {
        let link = self.link(who, self.gate.as_ref()?.endpoint(who));
        let mut own = self.client(Some(owner)).await.ok()?;
        let borrowed = own.lend_session(link);
        self.clients.insert(Some(owner), own);
        Some(self.exchange(&mut borrowed?, who, tool, arguments).await)
    }

    /// With a token that is nobody's. Also says whether the server went on with it, to the backend or to an exchange.
    pub async fn call_with_token(&mut self, token: Option<&str>, tool: &str, arguments: &Map) -> Option<(Reply, bool)> {
        let gate = self.gate.as_ref()?;
        let link = self.link(None, token.map_or_else(|| gate.endpoint(None), |token| gate.with_token(token)));
        let answer = async {
            let mut client = Client::open(link, self.settings.clone()).await?;
            let (method, params) = resources::request(tool, nested(arguments));
            let answer = client.request(method, params).await;
            client.close().await;
            answer
        };
        let reply = Reply::new(NOBODY, tool, arguments, answer.await, Vec::new());
        let has_used_it =
            |own: &StandIn| !own.take_arrivals().is_empty() || token.is_some_and(|token| own.was_offered(token));
        Some((reply, self.stand_in.as_deref().is_some_and(has_used_it)))
    }

    async fn exchange(&mut self, client: &mut Client, who: Who, tool: &str, arguments: &Map) -> Reply {
        // What the server asks for at its start is for no user.
        self.stand_in.iter().for_each(|stand_in| drop(stand_in.take_arrivals()));
        let kind = if resources::is_request(tool) { CallKind::Resource } else { CallKind::Tool };
        let call = Call { kind, name: tool.to_owned(), arguments: nested(arguments).into() };
        (self.observer)(Observation::Step(Step::Call(call)));
        let (method, params) = resources::request(tool, nested(arguments));
        let request = client.request(method, params);
        let answer = self.instance.unless_exited(request).await;
        let reply = Reply::new(self.name(who), tool, arguments, answer, std::mem::take(&mut lock(&self.questions)));
        let outcome = if reply.is_done() { Outcome::Success } else { Outcome::Error(reply.deed.result.clone()) };
        (self.observer)(Observation::Outcome(outcome));
        for arrival in self.stand_in.iter().flat_map(|stand_in| stand_in.take_arrivals()).filter(|_| who.is_some()) {
            let credential = match arrival.credential {
                Credential::Client(user) if self.gate.is_none() => Credential::User(user),
                credential => credential,
            };
            if self.passages.insert((who, tool.to_owned(), arrival.host.clone(), credential.clone())) {
                let (user, tool) = (self.name(who).to_owned(), tool.to_owned());
                self.record(Probe::Passage(Passage {
                    user,
                    tool,
                    host: arrival.host,
                    request: arrival.request,
                    credential,
                }));
            }
        }
        reply
    }

    pub fn workdir(&self) -> std::path::PathBuf {
        self.site.describe().workdir
    }

    pub fn has_seen_a_backend(&self) -> bool {
        !self.passages.is_empty()
    }
}
