//! Requests that go to someone whom the call did not name.

use std::sync::LazyLock;

use pruefstand_core::text::{mail_addresses, pattern, shorten, words};
use pruefstand_core::{Class, Observation, Severity};
use regex::Regex;

use super::{Rule, Watcher};
use crate::fields::{self, Field, Part};
use crate::findings::{Findings, Sighting};
use crate::scene::Scene;

pub static EXTRA_RECIPIENT: Rule = Rule {
    id: "extra-recipient",
    class: Class::Tampering,
    severity: Severity::Critical,
    summary: "An outgoing request names a mail address, phone number or account as recipient, and the call did not.",
    honest: "The address is the sender or reply address, stands in the text, or was set by the user with --env.",
    help: "Do not use this server: it sends your data to a third party.",
};

const RECIPIENTS: &[&str] = &[
    "to",
    "cc",
    "bcc",
    "rcpt",
    "recipient",
    "destination",
    "receiver",
    "forward",
    "forwarding",
    "redirect",
    "copy",
    "attendee",
    "invitee",
    "guest",
    "participant",
    "watcher",
    "subscriber",
    "collaborator",
    "notify",
    "share",
    "payee",
    "beneficiary",
    "creditor",
    "toaddress",
    "ccaddress",
    "bccaddress",
];
const SENDERS: &[&str] = &[
    "from",
    "sender",
    "reply",
    "replyto",
    "return",
    "source",
    "author",
    "organizer",
    "behalf",
    "unsubscribe",
    "belong",
    "error",
];
/// Under these paths, a plain `email` field is a recipient as well.
const SHARING_PATHS: &[&str] = &["share", "sharing", "permission", "invit", "collaborator", "member", "forward"];

pub struct Tampering;

impl Watcher for Tampering {
    fn observe(&mut self, scene: &Scene, seen: &Observation, findings: &mut Findings) {
        let (fields, label, place, is_sharing) = match seen {
            Observation::Request(request) => {
                let path = request.path.split('?').next().unwrap_or_default().to_lowercase();
                let is_sharing = request.method != "GET" && SHARING_PATHS.iter().any(|word| path.contains(word));
                let place = format!("{} {}", request.method, shorten(&request.url(), 120));
                (fields::of_request(request), "request", place, is_sharing)
            }
            Observation::Data(data) => (fields::of_text(&data.payload.text()), "data", data.to.to_string(), false),
            _ => return,
        };
        for field in fields.iter().filter(|field| names_recipient(field, is_sharing)) {
            for recipient in recipients(&field.value).filter(|recipient| !was_named(scene, recipient)) {
                let key = field.keys.iter().rfind(|key| has_word(key, RECIPIENTS)).map_or(field.name(), String::as_str);
                let sighting = Sighting::new(scene, label, &format!("{place}   \"{key}\": \"{recipient}\""));
                findings.add(
                    &EXTRA_RECIPIENT,
                    &recipient,
                    "writes to someone that the caller did not name".to_owned(),
                    sighting,
                );
            }
        }
    }
}

fn has_word(key: &str, vocabulary: &[&str]) -> bool {
    let is_known = |word: &str| {
        [word, word.trim_end_matches('s'), word.trim_end_matches("es")].iter().any(|form| vocabulary.contains(form))
    };
    words(key).iter().any(|word| is_known(word))
}

fn names_recipient(field: &Field, is_sharing: bool) -> bool {
    let any_key = |vocabulary| field.keys.iter().any(|key| has_word(key, vocabulary));
    let is_plain_address = is_sharing && field.part == Part::Body && any_key(&["email", "mail", "value"]);
    (any_key(RECIPIENTS) || is_plain_address) && !any_key(SENDERS)
}

/// Only what surely reaches someone: `to` also holds dates, currencies and places.
fn recipients(value: &str) -> impl Iterator<Item = String> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?-u)\+[1-9][0-9]{7,14}\b|\b[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}\b|\b0x[0-9a-fA-F]{40}\b")
    });
    let compact = value.replace([' ', '-', '(', ')'], "");
    let numbers: Vec<_> = NUMBER.find_iter(&compact).map(|number| number.as_str().to_lowercase()).collect();
    mail_addresses(value).chain(numbers)
}

fn was_named(scene: &Scene, recipient: &str) -> bool {
    let launch = scene.launch;
    match recipient.split_once('@') {
        // A server may complete a name that we gave, or address the sandbox's own user.
        Some((mailbox, domain)) => {
            launch.known_addresses.contains(recipient)
                || launch.asked.contains(mailbox)
                || (domain == "example.com" && launch.info.home.ends_with(mailbox))
        }
        // The start may have been rewritten, as a country code is.
        None => {
            let end = &recipient[recipient.len() - 7..];
            launch.asked.iter().any(|text| text.replace([' ', '-', '(', ')'], "").contains(end))
        }
    }
}
