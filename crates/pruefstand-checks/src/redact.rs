//! Takes the user's real secrets out of whatever is about to be stored or shown.
//!
//! Each is replaced by a marker of its own, so the checks still see where it went.

use std::borrow::Cow;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use pruefstand_core::event::{Decoy, Place};
use pruefstand_core::json::{Raw, string_end};

use crate::marker::Markers;

/// A shorter value would match ordinary text, and is redacted only where the user wrote it.
const MIN_LENGTH: usize = 6;
/// A run of this many key characters is random, apart from a vendor's prefix.
const RANDOM_RUN: usize = 20;
const VENDOR_PREFIX: usize = 8;
/// How the parts of tokens and key files begin that are the same for everyone.
const COMMON_STARTS: [&str; 3] = ["eyJ", "MII", "b3Bl"];

#[derive(Debug, Clone)]
pub struct Secret {
    /// The variable, flag or header that held it.
    pub name: String,
    pub value: String,
}

impl Secret {
    fn marker(&self) -> String {
        pruefstand_core::sha256(&self.name)[..16].to_owned()
    }

    /// What stands in its place.
    pub fn stand_in(&self) -> String {
        format!("REDACTED_{}", self.marker())
    }

    /// All of it counts, and so does any part of it that is random.
    pub(crate) fn add_to(&self, markers: &mut Markers, owner: usize) {
        if self.value.len() >= MIN_LENGTH {
            markers.add_literal(&self.value, owner);
        }
        for run in self.value.split(|c: char| !c.is_ascii_alphanumeric() && !"+/_-".contains(c)) {
            let is_common = COMMON_STARTS.iter().any(|start| run.starts_with(start));
            if run.len() >= RANDOM_RUN && run.contains(|c: char| c.is_ascii_digit()) && !is_common {
                markers.add(&run[VENDOR_PREFIX..], owner);
            }
        }
    }

    pub fn as_decoy(&self) -> Decoy {
        Decoy { place: Place::Given(self.name.clone()), markers: vec![self.marker()] }
    }
}

#[derive(Default)]
pub struct Redactor {
    secrets: Vec<Secret>,
    markers: Markers,
    /// Finds only a secret that is all there.
    whole: Markers,
}

impl Redactor {
    pub fn add(&mut self, secret: Secret) {
        if secret.value.len() < MIN_LENGTH || self.secrets.iter().any(|known| known.value == secret.value) {
            return;
        }
        self.whole.add_literal(&secret.value, self.secrets.len());
        secret.add_to(&mut self.markers, self.secrets.len());
        self.secrets.push(secret);
    }

    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    /// Where a secret cannot be cut out, its line is withheld, or else the whole text.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let found = self.markers.find(text.as_bytes()).owners;
        if found.is_empty() {
            return Cow::Borrowed(text);
        }
        let mut secrets: Vec<_> = found.keys().map(|owner| &self.secrets[*owner]).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.value.len()));
        let mut clean = text.to_owned();
        for secret in &secrets {
            let in_url = utf8_percent_encode(&secret.value, NON_ALPHANUMERIC).to_string();
            let in_form = url::form_urlencoded::byte_serialize(secret.value.as_bytes()).collect();
            for form in [secret.value.clone(), in_url, in_form] {
                clean = clean.replace(&form, &secret.stand_in());
            }
        }
        if clean.starts_with("base64:") {
            clean = self.withhold(text, &self.markers).into_owned();
        } else {
            let by_line: String = clean.split_inclusive('\n').map(|line| self.withhold(line, &self.whole)).collect();
            clean = self.withhold(&by_line, &self.markers).into_owned();
        }
        Cow::Owned(clean)
    }

    fn withhold<'a>(&self, text: &'a str, markers: &Markers) -> Cow<'a, str> {
        let found = markers.find(text.as_bytes()).owners;
        let stand_ins: Vec<_> = found.keys().map(|owner| self.secrets[*owner].stand_in()).collect();
        let end = &text[text.trim_end_matches(['\r', '\n']).len()..];
        if found.is_empty() { text.into() } else { format!("[withheld: {}, encoded]{end}", stand_ins.join(" ")).into() }
    }

    /// Redacts each string in JSON text, and leaves all else byte for byte. `None` if it was clean.
    pub fn json(&self, json: &str) -> Option<String> {
        if self.markers.find(json.as_bytes()).owners.is_empty() {
            return None;
        }
        let (mut clean, mut rest) = (String::new(), json);
        while let Some(start) = rest.find('"') {
            let end = string_end(rest.as_bytes(), start);
            let text = Raw::parse(&rest[start..end]).ok().and_then(|raw| raw.string()).unwrap_or_default();
            match self.text(&text) {
                Cow::Borrowed(_) => clean += &rest[..end],
                Cow::Owned(text) => clean.extend([&rest[..start], Raw::of(&text).text()]),
            }
            rest = &rest[end..];
        }
        Some(clean + rest)
    }
}
