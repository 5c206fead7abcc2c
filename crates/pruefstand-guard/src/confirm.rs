//! Which calls need the user's yes, and how each era asks for it.

use std::collections::VecDeque;

use pruefstand_core::json::plain;
use pruefstand_core::json::{self, Raw};
use pruefstand_core::text::{list, mail_addresses, shorten, visible};
use rand::distr::{Alphanumeric, SampleString};
use serde_json::{Value, json};

use crate::Terms;

/// Questions that are never answered make room for newer ones.
const MAX_OPEN: usize = 256;
const KEY: &str = "confirmation";

pub struct Question {
    pub text: String,
    /// For the audit log, without the arguments.
    pub reason: String,
}

/// `None` if the call needs no confirmation.
pub fn question(terms: &Terms, server: &str, tool: &str, arguments: &Value) -> Option<Question> {
    let is_user = |name: &str| terms.user.iter().any(|own| own.eq_ignore_ascii_case(name.trim()));
    let mut others = Vec::new();
    json::walk(arguments, &mut |keys, value| {
        let Some(key) = keys.iter().find(|key| terms.settings.binds(tool, key)).filter(|_| !value.is_null()) else {
            return;
        };
        let name = plain(value);
        // As in `Lena <lena@example.org>`.
        let is_named = name.ends_with('>')
            && name.matches('@').count() == 1
            && mail_addresses(&name).any(|own| name.to_lowercase().ends_with(&format!("<{own}>")) && is_user(&own));
        others.extend((!is_user(&name) && !is_named).then(|| format!("{key} {}", visible(&name))));
    });
    let user = &terms.user[0];
    let reason = match &others[..] {
        [] if !terms.settings.is_write(tool) => return None,
        [] => format!("{tool} changes data on your behalf ({user})"),
        _ => format!("{tool} {}, which is not you ({user})", list(&others, 5)),
    };
    let shown = |(key, value): (&String, &Value)| {
        format!("\n{}: {}", visible(&shorten(key, 60)), visible(&shorten(&value.to_string(), 300)))
    };
    let details: String = arguments.as_object().into_iter().flatten().take(40).map(shown).collect();
    Some(Question { text: format!("{reason}. Allow this call to {server}?\n{details}"), reason })
}

pub fn can_ask(capabilities: &Value) -> bool {
    capabilities["elicitation"].as_object().is_some_and(|modes| modes.is_empty() || modes.contains_key("form"))
}

pub fn elicitation(question: &Question) -> Value {
    let params = json!({"message": question.text, "requestedSchema": {"type": "object", "properties": {}}});
    json!({"method": "elicitation/create", "params": params})
}

/// The stateless era's way: the client repeats the call, with the answer and our state.
#[derive(Default)]
pub struct Rounds {
    /// Each state with the digest of its call. It can be used once.
    open: VecDeque<(String, String)>,
    /// Confirmed calls to which the server has had a question of its own, each with the server's state.
    continuing: VecDeque<(String, Value)>,
}

fn digest(server: &str, params: &Value) -> String {
    pruefstand_core::sha256(json!([server, params["name"], params["arguments"]]).to_string())
}

fn push<T>(queue: &mut VecDeque<T>, item: T) {
    queue.drain(..queue.len().saturating_sub(MAX_OPEN));
    queue.push_back(item);
}

impl Rounds {
    pub fn ask(&mut self, server: &str, params: &Value, question: &Question) -> Raw {
        let state = Alphanumeric.sample_string(&mut rand::rng(), 32);
        push(&mut self.open, (state.clone(), digest(server, params)));
        Raw::of(
            &json!({"resultType": "input_required", "inputRequests": {KEY: elicitation(question)}, "requestState": state}),
        )
    }

    /// The user's answer, if this call has one. What was ours is taken out of `params`.
    pub fn answer(&mut self, server: &str, params: &mut Value) -> Option<bool> {
        let digest = digest(server, params);
        let is_repeat = params.get("inputResponses").or(params.get("requestState")).is_some();
        if let Some(at) = self
            .continuing
            .iter()
            .position(|(own, state)| is_repeat && *own == digest && *state == params["requestState"])
        {
            return self.continuing.remove(at).map(|_| true);
        }
        self.open
            .remove(self.open.iter().position(|(state, own)| params["requestState"] == **state && *own == digest)?);
        let is_accepted = params["inputResponses"][KEY]["action"] == "accept";
        params.as_object_mut()?.retain(|key, _| key != "inputResponses" && key != "requestState");
        Some(is_accepted)
    }

    pub fn note_result(&mut self, server: &str, params: &Value, result: &Value) {
        if result["resultType"] == "input_required" {
            push(&mut self.continuing, (digest(server, params), result["requestState"].clone()));
        }
    }
}
