//! Decides on each call, and logs it before it is made.

use pruefstand_core::json::Raw;
use pruefstand_core::manifest::Kind;
use pruefstand_core::text::shorten;
use pruefstand_mcp::RpcError;
use pruefstand_mcp::tap::{Asked, Tap, VERSION};
use serde_json::Value;

use super::{CONFIRMED, MAX_OPEN, Question, Relay, rejection};
use crate::audit::Decision;
use crate::{Post, confirm, lock};

fn kind_of(method: &str) -> Option<Kind> {
    match method {
        "tools/call" => Some(Kind::Tool),
        "prompts/get" => Some(Kind::Prompt),
        _ => None,
    }
}

fn name_in(params: &Value) -> &str {
    // A query may hold a key.
    params["name"].as_str().or_else(|| params["uri"].as_str()?.split('?').next()).unwrap_or_default()
}

fn keys_in(params: &Value) -> Vec<&str> {
    params["arguments"].as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect()
}

impl Post {
    /// Why the lock or the policy does not allow this.
    fn prohibition(&self, kind: Kind, params: &Value) -> Option<String> {
        let (name, settings) = (name_in(params), &self.terms.settings);
        let (path, shown) =
            (format!("{}/{name}", kind.key()), || format!("the {} {}", kind.noun(), shorten(name, 100)));
        if let Some(flaw) = self.standing.flaw(&path, || self.terms.approval.pins.contains_key(&path)) {
            let server = self.name();
            return Some(format!(
                "{} {flaw}. Review it with `pruefstand check {server}`, and if it is harmless run `pruefstand approve {server}`",
                shown()
            ));
        }
        let unlisted = keys_in(params).into_iter().find(|key| !settings.allows_parameter(name, key));
        match unlisted {
            _ if kind != Kind::Tool => None,
            _ if !settings.allows_tool(name) => Some(format!("{} is not among `allow_tools`", shown())),
            _ if !params["arguments"].is_object() && !params["arguments"].is_null() => {
                Some("its arguments are no object".to_owned())
            }
            key => Some(format!("the parameter {} is not among `allow_params` for {}", shorten(key?, 100), shown())),
        }
    }

    fn reject(&self, asked: &Asked, params: &Value, why: &str) {
        _ = self.log((&asked.method, name_in(params)), &[], Decision::Refused, why);
        let answer = rejection(asked, &self.watch.journal.recorder().without_secrets(why));
        asked.answer(&answer.map_err(|error| RpcError { code: RpcError::INVALID_PARAMS, ..error }));
    }
}

impl Relay {
    pub(super) async fn admit(&mut self, index: usize, asked: Asked) {
        let post = &mut self.posts[index];
        match kind_of(&asked.method) {
            Some(_) if post.waiting.len() >= MAX_OPEN => {
                post.reject(&asked, &asked.params(), "too many calls are waiting")
            }
            Some(_) if post.is_listing => post.waiting.push_back(asked),
            Some(kind) if !post.standing.is_fresh(kind) => {
                post.waiting.push_back(asked.clone());
                post.is_listing = true;
                Box::pin(self.list_again(index, kind, &asked)).await;
            }
            _ => self.decide(index, asked).await,
        }
    }

    /// Goes on with the calls that waited for this list.
    pub(super) async fn release(&mut self, index: usize, kind: Option<Kind>, is_listed: bool) {
        self.posts[index].is_listing = false;
        let (own, others): (Vec<_>, Vec<_>) =
            self.posts[index].waiting.drain(..).partition(|asked| kind_of(&asked.method) == kind);
        for asked in own {
            if is_listed {
                self.decide(index, asked).await;
            } else {
                let post = &self.posts[index];
                let why = if post.tap.is_some() {
                    "the server gave no list to compare with the lock"
                } else {
                    "the server has ended"
                };
                post.reject(&asked, &asked.params(), why);
            }
        }
        for asked in others {
            self.admit(index, asked).await;
        }
    }

    async fn decide(&mut self, index: usize, mut asked: Asked) {
        let (raw, kind) = (asked.raw.member("params").unwrap_or_else(|| Raw::object([])), kind_of(&asked.method));
        let (mut params, post) = (raw.value(), &self.posts[index]);
        // A server that keeps the first of two keys would run another call than the one that we judged.
        let ambiguity = || {
            pruefstand_core::canonical::Node::of(&asked.raw)
                .duplicate_key()
                .map(|_| "a key stands twice in it".to_owned())
        };
        let leak = || self.secrets_in(raw.text()).map(|names| format!("its arguments hold the secret {names}"));
        if let Some(why) = kind.and_then(|kind| post.prohibition(kind, &params)).or_else(leak).or_else(ambiguity) {
            return post.reject(&asked, &params, &why);
        }
        let question = (kind == Some(Kind::Tool))
            .then(|| confirm::question(&post.terms, post.name(), name_in(&params), &params["arguments"]));
        let Some(question) = question.flatten() else {
            return self.make(index, asked, (raw, &params), Decision::Allowed, "").await;
        };
        let is_modern = !params["_meta"][VERSION].is_null();
        if let Some(is_accepted) = is_modern.then(|| self.rounds.answer(post.name(), &mut params)).flatten() {
            if raw.value() != params {
                asked.set_params(&params);
            }
            return self.settle(index, asked, is_accepted, &question.reason).await;
        }
        let capabilities =
            if is_modern { &params["_meta"]["io.modelcontextprotocol/clientCapabilities"] } else { &self.capabilities };
        if !confirm::can_ask(capabilities) {
            let why = format!("{}. That needs your confirmation, and this client cannot ask for it", question.reason);
            return post.reject(&asked, &params, &why);
        }
        if let Err(why) =
            post.log((&asked.method, name_in(&params)), &keys_in(&params), Decision::Asked, &question.reason)
        {
            return asked.answer(&rejection(&asked, &why));
        }
        if is_modern {
            return asked.answer(&Ok(self.rounds.ask(post.name(), &params, &question)));
        }
        let (id, mut request) = (self.next_id(), confirm::elicitation(&question));
        (request["jsonrpc"], request["id"]) = ("2.0".into(), id.into());
        self.client.send(Raw::of(&request));
        self.questions.insert(id, Question::Confirmation(index, asked, question.reason));
    }

    /// The user has answered. The tool may have changed while they thought about it.
    pub(super) async fn settle(&mut self, index: usize, asked: Asked, is_accepted: bool, reason: &str) {
        let (params, post) = (asked.params(), &self.posts[index]);
        let declined = (!is_accepted).then(|| format!("{reason}. You did not confirm it"));
        match declined.or_else(|| post.prohibition(Kind::Tool, &params)) {
            Some(why) => post.reject(&asked, &params, &why),
            None => {
                self.make(
                    index,
                    Asked { tag: CONFIRMED, ..asked },
                    (Raw::of(&params), &params),
                    Decision::Confirmed,
                    reason,
                )
                .await
            }
        }
    }

    async fn make(
        &mut self,
        index: usize,
        asked: Asked,
        (raw, params): (Raw, &Value),
        decision: Decision,
        reason: &str,
    ) {
        let post = &mut self.posts[index];
        let is_upkeep =
            matches!(&*asked.method, "ping" | "logging/setLevel" | "subscriptions/listen" | "completion/complete");
        if !is_upkeep {
            if let Err(why) = post.log((&asked.method, name_in(params)), &keys_in(params), decision, reason) {
                return asked.answer(&rejection(&asked, &why));
            }
            // A request that was stopped while no call was open is not this call's doing.
            if !post.tap.iter().flat_map(Tap::pending).any(|open| open.method == "tools/call") {
                *lock(&post.watch.stopped) = None;
            }
            lock(&post.watch.sentry).sent(raw);
            post.standing.count_call();
        }
        self.forward(index, asked).await;
    }
}
