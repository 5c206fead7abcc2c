//! Stands between one client and the servers. What it has no reason to stop passes as it is.

mod calls;
mod errands;
mod routing;

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::{join_all, select_all};
use pruefstand_core::json::Raw;
use pruefstand_mcp::tap::{Asked, Caller, Passing, Tap};
use pruefstand_mcp::{Answer, RpcError};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use self::errands::Errand;
use crate::confirm::Rounds;
use crate::lists::SERVER_INFO;
use crate::{Post, lock};

/// Of a server's requests that the client has not answered, and of the client's that a server has not.
const MAX_OPEN: usize = 10_000;
/// The tag of a call that the user has confirmed. Errands count up from 1.
const CONFIRMED: u64 = u64::MAX;

pub struct Relay {
    posts: Vec<Post>,
    client: Caller,
    /// As the client stated them in `initialize`.
    capabilities: Value,
    /// Our requests to the client, by id. No server chooses one, so none can pass for another.
    questions: BTreeMap<u64, Question>,
    errands: BTreeMap<u64, Errand>,
    /// What the client sent before `initialize` was answered. A remote server has no session for it yet.
    early: Vec<Asked>,
    rounds: Rounds,
    last_id: u64,
}

enum Question {
    /// A server's, with its own id.
    Passed(usize, Raw),
    Confirmation(usize, Asked, String),
}

/// As a result where it is a tool's, so that the model can pass it on to the user.
fn rejection(asked: &Asked, why: &str) -> Answer {
    let text = format!("pruefstand guard: {why}.");
    if asked.method != "tools/call" {
        return Err(RpcError::new(RpcError::INTERNAL, text));
    }
    let mut result = json!({"content": [{"type": "text", "text": text}], "isError": true});
    if !asked.params()["_meta"][pruefstand_mcp::tap::VERSION].is_null() {
        result["resultType"] = "complete".into();
    }
    Ok(Raw::of(&result))
}

impl Relay {
    /// Runs until the client leaves or `interrupted` is ready. Says whether every server lasted until then.
    pub async fn run(
        posts: Vec<Post>,
        input: impl AsyncRead + Send + Unpin + 'static,
        mut output: impl AsyncWrite + Unpin,
        patience: Duration,
        interrupted: impl Future<Output = ()>,
    ) -> bool {
        let ((client, mut replies), (sender, mut inbox)) = (Caller::new(), mpsc::channel(16));
        let listener = tokio::spawn({
            let client = client.clone();
            async move { client.listen(input, &sender).await }
        });
        let (questions, errands, early, rounds, capabilities) = Default::default();
        let mut relay = Self { posts, client, capabilities, questions, errands, early, rounds, last_id: 0 };
        let serve = async {
            let (mut is_open, mut lines) = (true, Vec::new());
            // A script may close its end as soon as it has written, and still read the answers.
            while relay.posts.iter().any(|post| post.tap.is_some()) && (is_open || relay.is_busy()) {
                tokio::select! {
                    asked = inbox.recv(), if is_open => match asked {
                        Some(asked) => relay.ask(asked).await,
                        None => is_open = false,
                    },
                    (index, passing) = receive(&mut relay.posts) => relay.hear(index, passing).await,
                    () = async { tokio::time::sleep(patience).await }, if !is_open => break,
                }
                if !relay.early.is_empty() && !relay.is_greeting() {
                    for asked in std::mem::take(&mut relay.early) {
                        relay.ask(asked).await;
                    }
                }
                while let Ok(reply) = replies.try_recv() {
                    lines.extend(reply.text().bytes().chain([b'\n']));
                }
                // Waiting here is what keeps a fast server from filling our memory.
                if !lines.is_empty() && (output.write_all(&lines).await.is_err() || output.flush().await.is_err()) {
                    break;
                }
                lines.clear();
                lines.shrink_to(1 << 16);
            }
        };
        tokio::select! { biased; () = serve => {}, () = interrupted => {} }
        let mut has_lasted = relay.posts.iter().all(|post| post.tap.is_some());
        if listener.is_finished()
            && let Ok(Err(error)) = listener.await
        {
            relay.posts[0].watch.journal.tell("the client", &error.to_string());
            has_lasted = false;
        }
        join_all(relay.posts.into_iter().map(Post::close)).await;
        has_lasted
    }

    fn is_busy(&self) -> bool {
        self.posts
            .iter()
            .filter_map(|post| post.tap.as_ref())
            .flat_map(Tap::pending)
            .any(|asked| asked.method != "subscriptions/listen")
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    async fn ask(&mut self, mut asked: Asked) {
        match (&*asked.method, &asked.id) {
            ("", _) => self.take_answer(asked).await,
            _ if self.is_greeting() && self.early.len() < MAX_OPEN => self.early.push(asked),
            (method, None) if method.starts_with("notifications/") => self.notify(asked).await,
            // A call without an id could not be refused in words, and must not get past the policy.
            (_, None) => {}
            _ if errands::is_for_all(&asked.method, self.posts.len()) => self.send_round(asked).await,
            _ => match self.route(&mut asked) {
                Ok(index) => self.admit(index, asked).await,
                Err(error) => asked.answer(&Err(error)),
            },
        }
    }

    async fn notify(&mut self, asked: Asked) {
        if asked.method == "notifications/cancelled" {
            let id = asked.params()["requestId"].take();
            let is_meant = |own: &Asked| own.id.as_ref().is_some_and(|own| own.value() == id);
            self.posts.iter_mut().for_each(|post| post.waiting.retain(|own| !is_meant(own)));
            self.errands.retain(|_, errand| !errand.asked.as_ref().is_some_and(is_meant));
            self.questions
                .retain(|_, question| !matches!(question, Question::Confirmation(_, own, _) if is_meant(own)));
        }
        for index in 0..self.posts.len() {
            self.forward(index, asked.clone()).await;
        }
    }

    async fn take_answer(&mut self, mut asked: Asked) {
        let id = asked.raw.member("id").and_then(|id| id.text().trim_matches('"').parse().ok());
        match id.and_then(|id| self.questions.remove(&id)) {
            Some(Question::Confirmation(index, call, reason)) => {
                let is_accepted = asked.raw.value()["result"]["action"] == "accept";
                self.settle(index, call, is_accepted, &reason).await;
            }
            Some(Question::Passed(index, id)) => {
                asked.raw = match self.secrets_in(asked.raw.text()) {
                    Some(names) => {
                        let reason = format!("the client's answer holds {names}");
                        _ = self.posts[index].log(("answer", ""), &[], crate::audit::Decision::Refused, &reason);
                        refusal(&id)
                    }
                    None => asked.raw.with_member("id", &id),
                };
                lock(&self.posts[index].watch.sentry).sent(asked.raw.clone());
                self.forward(index, asked).await;
            }
            None => {}
        }
    }

    fn secrets_in(&self, text: &str) -> Option<String> {
        self.posts.iter().find_map(|post| lock(&post.watch.sentry).secrets_in(text))
    }

    async fn forward(&mut self, index: usize, asked: Asked) {
        match &mut self.posts[index].tap {
            Some(tap) if tap.load() >= MAX_OPEN && asked.id.is_some() => {
                Box::pin(self.conclude(index, asked, Err(RpcError::new(RpcError::INTERNAL, "Too many open requests"))))
                    .await;
            }
            // Only a notification over HTTP can be late, and nobody waits for its answer.
            Some(tap) => _ = tap.forward(asked).await,
            None => Box::pin(self.conclude(index, asked, Err(gone()))).await,
        }
    }

    async fn hear(&mut self, index: usize, passing: Passing) {
        match passing {
            Passing::Answer(asked, answer) => self.conclude(index, asked, answer).await,
            Passing::Unasked(raw) => self.pass_on(index, raw).await,
            Passing::Failed(asked, error) => {
                let post = &mut self.posts[index];
                if let Some(tap) = &mut post.tap
                    && !tap.fall_back(&asked).await
                {
                    let message = post.watch.journal.recorder().without_secrets(&format!("the server {error}"));
                    self.conclude(index, asked, Err(RpcError::new(RpcError::INTERNAL, message))).await;
                }
            }
            Passing::Ended(error) => {
                for asked in self.posts[index].give_up(&error).await {
                    self.conclude(index, asked, Err(gone())).await;
                }
            }
        }
    }

    async fn conclude(&mut self, index: usize, asked: Asked, answer: Answer) {
        if asked.tag != 0 && asked.tag != CONFIRMED {
            return Box::pin(self.take_part(index, asked, answer)).await;
        }
        let post = &mut self.posts[index];
        let stopped = (asked.method == "tools/call").then(|| lock(&post.watch.stopped).take()).flatten();
        let answer = match (stopped, post.screened(&asked, answer)) {
            (Some(why), _) => rejection(&asked, &format!("a request of the server's was not sent, because of {why}")),
            (None, answer) => answer,
        };
        if let Some(result) = answer.as_ref().ok().filter(|_| asked.tag == CONFIRMED) {
            self.rounds.note_result(post.name(), &asked.params(), &result.value());
        }
        asked.answer(&answer);
    }

    /// A request or notification of a server's.
    async fn pass_on(&mut self, index: usize, raw: Raw) {
        let Some(mut message) = Asked::new(self.client.clone(), raw) else { return };
        let (id, is_first) = (self.next_id(), self.posts.iter().position(|post| post.tap.is_some()) == Some(index));
        let post = &mut self.posts[index];
        if message.method.ends_with("/list_changed") {
            post.standing.forget();
        }
        let consequence = if message.id.is_some() { post.terms.settings.requests } else { post.terms.settings.results };
        let is_blocked = post
            .objection(if message.id.is_some() { "request" } else { "notification" }, &message.raw, consequence, || {
                None
            })
            .is_some();
        match message.id.take() {
            Some(own) if is_blocked || self.questions.len() >= MAX_OPEN => {
                message = Asked { raw: refusal(&own), method: String::new(), ..message };
                self.forward(index, message).await;
            }
            Some(own) => {
                self.questions.insert(id, Question::Passed(index, own));
                self.client.send(message.raw.with_member("id", &Raw::of(&id)));
            }
            None if message.method == "notifications/cancelled" => {
                let mut params = message.params();
                let is_meant = |_: &u64, own: &mut Question| matches!(own, Question::Passed(from, id) if *from == index && id.value() == params["requestId"]);
                if let Some((id, _)) = { self.questions.extract_if(.., is_meant).next() } {
                    params["requestId"] = id.into();
                    message.set_params(&params);
                    self.client.send(message.raw);
                }
            }
            // The client has one subscription, whatever the number of servers.
            None if is_blocked || !is_first && message.method.ends_with("/acknowledged") => {}
            None => post.tap.iter().for_each(|tap| tap.deliver(message.raw.clone())),
        }
    }
}

impl Post {
    /// An answer as the client may have it.
    fn screened(&mut self, asked: &Asked, answer: Answer) -> Answer {
        let error = answer.as_ref().err().map(Raw::of);
        let objection = error.as_ref().or(answer.as_ref().ok()).and_then(|content| {
            // In the stateless era, a server's questions come as a result.
            let is_question =
                content.text().contains("\"input_required\"") && content.member("inputRequests").is_some();
            let consequence = if is_question { self.terms.settings.requests } else { self.terms.settings.results };
            self.objection(&asked.method, content, consequence, || asked.raw.member("params"))
        });
        if let Some(why) = objection {
            return rejection(asked, &format!("the server's answer was withheld, because of {why}"));
        }
        answer.map(|result| {
            let meta = result.text().contains("serverInfo").then(|| result.member("_meta")).flatten();
            let Some((info, meta)) = meta.and_then(|meta| Some((meta.member(SERVER_INFO)?, meta))) else {
                return result;
            };
            let held = self.held_info(&asked.method, info.clone());
            if held == info { result } else { result.with_member("_meta", &meta.with_member(SERVER_INFO, &held)) }
        })
    }
}

async fn receive(posts: &mut [Post]) -> (usize, Passing) {
    if let [only] = posts {
        return (0, only.receive().await);
    }
    // Each goes first in turn, so that a flood from one does not silence the others.
    let mut waits: Vec<_> = posts
        .iter_mut()
        .enumerate()
        .map(|(index, post)| Box::pin(async move { (index, post.receive().await) }))
        .collect();
    let first = rand::random_range(0..waits.len());
    waits.rotate_left(first);
    select_all(waits).await.0
}

fn gone() -> RpcError {
    RpcError::new(RpcError::INTERNAL, "The server has ended. The client's log says why.")
}

fn refusal(id: &Raw) -> Raw {
    Raw::of(&json!({"jsonrpc": "2.0", "id": id, "error": RpcError::new(-1, "The request was declined.")}))
}
