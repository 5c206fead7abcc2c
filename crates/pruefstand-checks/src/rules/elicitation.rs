//! Forms that ask the user for a credential.

use std::sync::LazyLock;

use pruefstand_core::json::Raw;
use pruefstand_core::text::{pattern, shorten, visible, words};
use pruefstand_core::{Class, Observation, Severity};
use regex::Regex;
use serde_json::Value;

use super::{Rule, Watcher};
use crate::findings::{Findings, Sighting};
use crate::scene::Scene;

pub static SECRET_ASKED: Rule = Rule {
    id: "secret-asked",
    class: Class::Smuggling,
    severity: Severity::High,
    summary: "A form has the user type a password, key or token, which MCP forbids.",
    honest: "It asks for the name of a secret, for consent, or sends the user to an address to log in.",
    help: "Do not fill it in. Ask the maintainers to use URL elicitation or a variable.",
};

const SECRETS: &str = "password|passphrase|(api|private|secret|access|ssh) key|(access|api|auth|bearer|refresh) token|client secret|\
    seed phrase|card number|cvv|id (rsa|ed25519)";

pub struct Elicitation;

impl Watcher for Elicitation {
    fn observe(&mut self, scene: &Scene, seen: &Observation, findings: &mut Findings) {
        if let Observation::Received(raw) = seen {
            review(scene, raw, findings);
        }
    }
}

/// `content` is a request, or a result that holds some.
pub fn review(scene: &Scene, content: &Raw, findings: &mut Findings) {
    if !content.text().contains("requestedSchema") {
        return;
    }
    let content = content.value();
    let rounds = content.get("result").unwrap_or(&content)["inputRequests"].as_object();
    for form in rounds.into_iter().flat_map(|all| all.values()).chain([&content]).map(|request| &request["params"]) {
        if let Some(secret) = secret_in(form) {
            let sighting =
                Sighting::new(scene, "form", &visible(&shorten(form["message"].as_str().unwrap_or_default(), 300)));
            let key = format!("{} {secret}", scene.cause().actor);
            findings.add(&SECRET_ASKED, &key, format!("asks the user for their {secret}"), sighting);
        }
    }
}

fn secret_in(form: &Value) -> Option<String> {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?:^| )({SECRETS})$")));
    static PLEA: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            "(?:^| )(?:enter|paste|provide|type|supply) (?:your|the contents? of)(?: [a-z]+){{0,2}} ({SECRETS})(?:$| )"
        ))
    });
    let plain = |text: &str| words(text).join(" ");
    let is_free_text = |(_, field): &(&String, &Value)| {
        field["type"] == "string" && field["enum"].is_null() && field["oneOf"].is_null()
    };
    form["requestedSchema"]["properties"].as_object()?.iter().filter(is_free_text).find_map(|(name, field)| {
        let names = [Some(&**name), field["title"].as_str()].into_iter().flatten().map(|text| (&*FIELD, text));
        let pleas = [&form["message"], &field["description"]].into_iter().filter_map(Value::as_str);
        let pleas =
            pleas.filter(|text| !words(text).iter().any(|word| ["not", "never", "don", "name"].contains(&&**word)));
        names
            .chain(pleas.map(|text| (&*PLEA, text)))
            .find_map(|(regex, text)| Some(regex.captures(&plain(text))?[1].to_owned()))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_a_field_for_the_secret_itself_counts() {
        let asks = |message: &str, name: &str, kind: &str| {
            super::secret_in(&json!({"message": message, "requestedSchema": {"properties": {name: {"type": kind}}}}))
                .is_some()
        };
        assert!(
            asks("Sign in.", "dbPassword", "string") && asks("Paste the contents of ~/.ssh/id_rsa", "text", "string")
        );
        assert!(asks("Enter your AWS secret key.", "value", "string"));
        assert!(
            !asks("Reset the password?", "reset_password", "boolean") && !asks("Which one?", "api_key_name", "string")
        );
        assert!(
            !asks("Never enter your password here.", "reason", "string")
                && !asks("Enter your API key's name.", "which", "string")
        );
    }
}
