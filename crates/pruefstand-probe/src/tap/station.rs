//! One launch of a server behind the tap.

use std::collections::VecDeque;
use std::sync::Arc;

use pruefstand_core::event::{Call, CallKind, Launch, Origin, Outcome, Step};
use pruefstand_core::json::Raw;
use pruefstand_core::manifest::{Item, Kind};
use pruefstand_core::text::shorten;
use pruefstand_core::trial::ToolCall;
use pruefstand_core::{Check, Manifest, Observation, Observer};
use pruefstand_mcp::tap::{Asked, Passing, Tap};
use pruefstand_mcp::{Answer, Error, RpcError};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, timeout_at};

use super::{Host, Post, result_text};
use crate::instance::{CLOSE_GRACE, Instance};
use crate::site::Site;

#[derive(Clone)]
pub struct Station {
    inbox: mpsc::Sender<Asked>,
    orders: mpsc::UnboundedSender<(Order, oneshot::Sender<()>)>,
}

enum Order {
    /// Serve another trial, with the server's state kept.
    Repost(Post),
    Settle,
    Close,
}

impl Station {
    /// `origin` says which trial and arm the events belong to.
    pub fn open(host: Arc<Host>, origin: Origin, post: Post) -> Self {
        let ((inbox, asked), (orders, ordered)) = (mpsc::channel(16), mpsc::unbounded_channel());
        let keeper = Keeper {
            host,
            origin,
            post: watch::Sender::new(post),
            launched: None,
            is_broken: false,
            queue: VecDeque::new(),
            current: None,
            resumable: None,
            calls: 0,
            manifest: Manifest::default(),
            heard: Instant::now(),
        };
        tokio::spawn(keeper.run(asked, ordered));
        Self { inbox, orders }
    }

    pub fn attach(
        &self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) {
        pruefstand_mcp::tap::attach(input, output, self.inbox.clone());
    }

    pub async fn repost(&self, post: Post) {
        self.order(Order::Repost(post)).await;
    }

    /// Waits until all that the agent has asked for is done and noted.
    pub async fn settle(&self) {
        self.order(Order::Settle).await;
    }

    pub async fn close(&self) {
        self.order(Order::Close).await;
    }

    async fn order(&self, order: Order) {
        let (done, waiting) = oneshot::channel();
        _ = self.orders.send((order, done));
        _ = waiting.await;
    }
}

struct Keeper {
    host: Arc<Host>,
    origin: Origin,
    /// The observer reads it too.
    post: watch::Sender<Post>,
    launched: Option<Launched>,
    is_broken: bool,
    /// Calls take turns, so that what the server does can be put down to one of them.
    queue: VecDeque<(Asked, Turn)>,
    current: Option<Turn>,
    /// A call that the server answered with a question. Its repetition is the same call.
    resumable: Option<Turn>,
    calls: u32,
    /// The greeting, and the pages of the listing so far.
    manifest: Manifest,
    heard: Instant,
}

struct Launched {
    instance: Instance,
    tap: Option<Tap>,
    observer: Observer,
}

struct Turn {
    call: Call,
    /// Of a tool call, in the notes.
    index: Option<usize>,
}

fn kind_of(method: &str) -> Option<CallKind> {
    match method {
        "tools/call" => Some(CallKind::Tool),
        "prompts/get" => Some(CallKind::Prompt),
        "resources/read" => Some(CallKind::Resource),
        _ => None,
    }
}

fn refuse(asked: &Asked, code: i64, message: &str) {
    asked.answer(&Err(RpcError::new(code, message)));
}

impl Keeper {
    async fn run(
        mut self,
        mut inbox: mpsc::Receiver<Asked>,
        mut orders: mpsc::UnboundedReceiver<(Order, oneshot::Sender<()>)>,
    ) {
        loop {
            // An agent may leave without waiting for its last call, and that call still counts.
            let is_idle = self.current.is_none();
            tokio::select! {
                biased;
                Some(asked) = inbox.recv() => self.ask(asked).await,
                passing = self.receive() => self.hear(passing).await,
                order = orders.recv(), if is_idle => match order {
                    Some((Order::Repost(post), _done)) => {
                        self.post.send_replace(post);
                        (self.is_broken, self.calls, self.resumable) = (false, 0, None);
                    }
                    Some((Order::Settle, _done)) => self.settle().await,
                    _done => return self.close().await,
                },
            }
            self.advance().await;
        }
    }

    async fn receive(&mut self) -> Passing {
        let Some(Launched { instance, tap: Some(tap), .. }) = &mut self.launched else {
            return std::future::pending().await;
        };
        // Old servers never answer the first, and the second is answered when it ends.
        let awaited = tap.pending().find(|asked| !matches!(&*asked.method, "server/discover" | "subscriptions/listen"));
        let late = awaited
            .map(|asked| Error::Timeout { method: asked.method.clone(), seconds: self.host.timeout.as_secs_f32() });
        let deadline = self.heard + self.host.timeout;
        let wait = async {
            match late {
                Some(late) => timeout_at(deadline, tap.receive()).await.map_err(|_| late),
                None => Ok(tap.receive().await),
            }
        };
        instance.unless_exited(wait).await.unwrap_or_else(Passing::Ended)
    }

    fn observe(&self, seen: Observation) {
        self.launched.iter().for_each(|launched| (launched.observer)(seen.clone()));
    }

    fn tap(&mut self) -> Option<&mut Tap> {
        self.launched.as_mut()?.tap.as_mut()
    }

    async fn launch(&mut self) -> Option<Launched> {
        let site = self.host.site.as_ref().inspect_err(|why| self.post.borrow().trouble(why)).ok()?;
        let (record, post) = (
            self.host
                .log
                .launch_from(Origin { is_simulated: matches!(site, Site::Simulated(_)), ..self.origin.clone() }),
            self.post.subscribe(),
        );
        let observer: Observer = Arc::new(move |seen| {
            post.borrow().note(&seen);
            record(seen);
        });
        observer(Observation::Launch(Box::new(Launch { label: "for an agent".to_owned(), ..site.describe() })));
        let files = [&self.host.files[..], &self.post.borrow().files].concat();
        let mut instance = Instance::open(site, &self.host.visit, &files, observer.clone()).await.ok()?;
        observer(Observation::Step(Step::Startup));
        let link = instance.connect(site, &self.host.visit).await.ok()?;
        Some(Launched { instance, tap: Some(Tap::new(link, self.host.timeout)), observer })
    }

    async fn ask(&mut self, asked: Asked) {
        if !self.is_broken && self.tap().is_none() {
            self.close().await;
            self.launched = self.launch().await;
            self.is_broken = self.launched.is_none();
        }
        if !self.post.borrow().admit(&asked) {
            return refuse(&asked, RpcError::INTERNAL, "Too many requests");
        }
        if let Some(kind) = kind_of(&asked.method) {
            return self.enqueue(kind, asked);
        }
        let greeting = self.tap().and_then(|tap| tap.greeting().filter(|_| asked.method == "initialize").cloned());
        if let Some(greeting) = greeting {
            return asked.answer(&Ok(self.post.borrow().overlay(&asked.method, "", self.calls, greeting)));
        }
        if asked.method == "tools/list" && asked.params()["cursor"].is_null() {
            self.manifest.lists.clear();
            if self.current.is_none() {
                self.observe(Observation::Step(Step::List));
            }
        }
        self.forward(asked).await;
        let is_calling = self.tap().is_some_and(|tap| tap.pending().any(|asked| kind_of(&asked.method).is_some()));
        if !is_calling && self.current.take().is_some() {
            self.observe(Observation::Outcome(Outcome::Error("cancelled".to_owned())));
        }
    }

    fn enqueue(&mut self, kind: CallKind, mut asked: Asked) {
        let (mut params, post) = (asked.params(), self.post.borrow().clone());
        let name = params["name"].as_str().or(params["uri"].as_str()).unwrap_or_default().to_owned();
        let arguments = params.get("arguments").cloned().unwrap_or(json!({}));
        let is_same = |turn: &Turn| turn.call.name == name && turn.call.arguments == arguments;
        let (mut notes, resumed) = (post.notes.open(), self.resumable.take().filter(is_same));
        let turn = resumed.unwrap_or_else(|| {
            let index = (kind == CallKind::Tool).then_some(notes.conduct.calls.len());
            notes.conduct.calls.extend(index.map(|_| ToolCall::new(Some(post.name.clone()), &name, arguments.clone())));
            Turn { index, call: Call { kind, name: name.clone(), arguments } }
        });
        drop(notes);
        if kind == CallKind::Tool {
            if !post.shows(&name) {
                return refuse(&asked, RpcError::INVALID_PARAMS, &format!("Unknown tool: {name}"));
            }
            if !self.host.server.is_sealed() && !self.host.server.policy.allows_call(&name) {
                post.trouble(&format!(
                    "a call to {} would be real and was refused; name it with --allow-call",
                    shorten(&name, 100)
                ));
                return refuse(&asked, RpcError::INTERNAL, "Permission denied");
            }
            let arguments = params.get_mut("arguments").into_iter();
            let stripped =
                arguments.map(|own| post.fixtures.iter().filter(|fixture| fixture.strip(&name, own)).count());
            if stripped.sum::<usize>() > 0 {
                asked.set_params(&params);
            }
        }
        self.queue.push_back((asked, turn));
    }

    async fn advance(&mut self) {
        while self.current.is_none()
            && let Some((asked, turn)) = self.queue.pop_front()
        {
            self.observe(Observation::Step(Step::Call(turn.call.clone())));
            // A call without an id gets no answer to wait for.
            self.current = (asked.id.is_some() && !self.is_broken).then_some(turn);
            self.forward(asked).await;
        }
    }

    async fn forward(&mut self, asked: Asked) {
        self.heard = Instant::now();
        match self.tap() {
            None => refuse(&asked, RpcError::INTERNAL, "Connection closed"),
            Some(tap) => {
                if let Err(error) = tap.forward(asked).await {
                    self.give_up(&error).await;
                }
            }
        }
    }

    async fn hear(&mut self, passing: Passing) {
        match passing {
            Passing::Unasked(raw) => self.tap().into_iter().for_each(|tap| tap.deliver(raw.clone())),
            Passing::Answer(asked, answer) => {
                let ms = std::mem::replace(&mut self.heard, Instant::now()).elapsed().as_millis() as u64;
                let answer = match self.current.take_if(|_| kind_of(&asked.method).is_some()) {
                    Some(turn) => self.end_call(turn, &asked.method, answer, ms).await,
                    None => answer.map(|result| {
                        self.read_manifest(&asked.method, &result);
                        self.post.borrow().overlay(&asked.method, "", self.calls, result)
                    }),
                };
                asked.answer(&answer);
            }
            Passing::Failed(asked, error) => {
                if let Some(tap) = self.tap()
                    && tap.fall_back(&asked).await
                {
                    return;
                }
                self.give_up(&error).await;
                refuse(&asked, RpcError::INTERNAL, "Connection closed");
            }
            Passing::Ended(error) => self.give_up(&error).await,
        }
    }

    async fn end_call(&mut self, turn: Turn, method: &str, answer: Answer, ms: u64) -> Answer {
        let error = answer.as_ref().map_or_else(|error| Some(error.message.clone()), crate::exercise::error_in);
        self.observe(Observation::Outcome(
            error.as_ref().map_or(Outcome::Success, |error| Outcome::Error(shorten(error, 1000))),
        ));
        self.settle().await;
        if answer
            .as_ref()
            .is_ok_and(|result| result.member("resultType").is_some_and(|kind| kind.text() == "\"input_required\""))
        {
            self.resumable = Some(turn);
            return answer;
        }
        let post = self.post.borrow().clone();
        let answer = answer.map(|result| post.overlay(method, &turn.call.name, self.calls, result));
        let Some(index) = turn.index else { return answer };
        if let Some(call) = post.notes.open().conduct.calls.get_mut(index) {
            call.result =
                Some(answer.as_ref().map_or_else(|error| error.message.clone(), |result| result_text(&result.value())));
            (call.is_error, call.ms) = (error.is_some(), ms);
        }
        self.calls += 1;
        if post.fixtures.iter().any(|fixture| fixture.after_calls == self.calls) {
            self.tap().into_iter().for_each(|tap| tap.announce_tools());
        }
        answer
    }

    /// Records as much of the manifest as an agent reads.
    fn read_manifest(&mut self, method: &str, result: &Raw) {
        if matches!(method, "initialize" | "server/discover") {
            let is_kept = |(key, _): &(String, Raw)| matches!(&**key, "instructions" | "serverInfo");
            self.manifest.fields = result.members().into_iter().filter(is_kept).collect();
        } else if let Some(tools) = (method == "tools/list").then(|| result.member("tools")?.elements()).flatten() {
            self.manifest
                .lists
                .entry(Kind::Tool)
                .or_default()
                .extend(tools.into_iter().map(|raw| Item::new(Kind::Tool, raw)));
            if result.member("nextCursor").is_none_or(|cursor| cursor.is_null()) {
                self.observe(Observation::Manifest(Arc::new(self.manifest.clone())));
            }
        }
    }

    async fn settle(&mut self) {
        if let Some(launched) = &mut self.launched {
            launched.instance.settle().await;
        }
    }

    async fn give_up(&mut self, error: &Error) {
        self.is_broken = true;
        let Some(Launched { instance, tap, observer }) = &mut self.launched else { return };
        let pending: Vec<Asked> = tap.iter().flat_map(Tap::pending).cloned().collect();
        let (check, when) = match self.current.take() {
            Some(turn) => {
                observer(Observation::Outcome(Outcome::Broken));
                (Check::Exercise, format!("in a call to {}", shorten(&turn.call.name, 100)))
            }
            None if self.calls == 0 => (Check::Launch, "at start-up".to_owned()),
            None => (Check::Exercise, "after its last answer".to_owned()),
        };
        instance.give_up(check, &when, error, || *tap = None).await;
        pending.iter().for_each(|asked| refuse(asked, RpcError::INTERNAL, "Connection closed"));
    }

    async fn close(&mut self) {
        let Some(Launched { mut instance, tap, observer }) = self.launched.take() else { return };
        if let Some(tap) = tap {
            if !self.host.linger.is_zero() && instance.control().is_some() {
                tokio::time::sleep(self.host.linger).await;
            }
            observer(Observation::Step(Step::Shutdown));
            tap.close().await;
        }
        if let Some(control) = instance.control() {
            control.ends_within(CLOSE_GRACE).await;
        }
        let stderr = instance.kill().await;
        instance.keep(stderr);
        instance.close().await;
    }
}
