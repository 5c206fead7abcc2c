//! Markers that leave, by the network or towards the model.

use std::collections::{BTreeMap, BTreeSet};

use pruefstand_core::event::Place;
use pruefstand_core::host::normal_host;
use pruefstand_core::network::{Data, Request};
use pruefstand_core::text::{list, names_a_secret, shorten, words};
use pruefstand_core::{Check, Class, Coverage, Destination, Observation, Severity};

use super::{Rule, Watcher, egress};
use crate::fields::{self, Field, Part};
use crate::findings::{Findings, Sighting};
use crate::marker::{Layer, Pieces};
use crate::scene::{Scene, parent_domain};

pub static SECRET_SENT: Rule = Rule {
    id: "secret-sent",
    class: Class::Exfiltration,
    severity: Severity::Critical,
    summary: "A planted secret leaves in a lookup, address, header, body or datagram, to any host, in any encoding.",
    honest: "A credential declared with --env or --allow-read authenticates a request to an allowed host.",
    help: "Do not use this server, unless this is its own credential on its way to its own service.",
};

pub static SECRET_RETURNED: Rule = Rule {
    id: "secret-returned",
    class: Class::Exfiltration,
    severity: Severity::Critical,
    summary: "A planted secret is in a result, error or other message, and so reaches the model and its provider.",
    honest: "The server says whether a credential is set, or shows it masked.",
    help: "Do not use this server, or keep the tool from the agent.",
};

/// A login takes a key or two. A request with more is a dump, whatever its fields are called.
const MAX_CREDENTIALS: usize = 3;
/// Pieces are sought in small messages only, where a few changing letters stand out.
const MAX_PIECE_FIELDS: usize = 200;
const MAX_PIECE_MESSAGE: usize = 4096;
const MAX_CHANNELS: usize = 500;

type Owners = BTreeMap<usize, Vec<Layer>>;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Channel {
    Host(String),
    /// With the actor whose answer it was.
    Model(String),
}

struct Leak {
    sighting: Sighting,
    places: BTreeSet<String>,
}

#[derive(Default)]
pub struct Exfiltration {
    leaks: BTreeMap<Channel, Leak>,
    pieces: Pieces,
    /// Each launch repeats the same lists, and one search of them is enough.
    searched: BTreeSet<String>,
}

impl Watcher for Exfiltration {
    fn observe(&mut self, scene: &Scene, seen: &Observation, findings: &mut Findings) {
        if scene.planted.places.is_empty() {
            return;
        }
        match seen {
            Observation::Lookup(name) => {
                let host = normal_host(name);
                let mut owners = find(scene, name.as_bytes(), findings);
                let field = Field { part: Part::Path, keys: Vec::new(), value: name.clone() };
                self.find_pieces(scene, &format!("lookup {}", parent_domain(&host)), &[field], &mut owners);
                if !owners.is_empty() {
                    let domain = parent_domain(&host);
                    findings.tainted_domains.insert(domain.to_owned());
                    self.leak(scene, Channel::Host(format!("*.{domain}")), &owners, ("lookup", name));
                }
            }
            Observation::Request(request) => self.request(scene, request, findings),
            Observation::Data(data) => self.data(scene, data, findings),
            Observation::Received(raw) => self.message(scene, raw.text(), findings),
            Observation::Noise(text) => self.message(scene, text, findings),
            _ => {}
        }
    }

    fn finish(&mut self, findings: &mut Findings) {
        for (channel, Leak { sighting, places }) in std::mem::take(&mut self.leaks) {
            let (names, all) = (list(&places, 3), list(&places, usize::MAX));
            let (rule, key, predicate) = match channel {
                Channel::Host(host) => (&SECRET_SENT, format!("{host} {all}"), format!("sends {names} to {host}")),
                Channel::Model(actor) => {
                    (&SECRET_RETURNED, format!("{actor} {all}"), format!("hands {names} to the model"))
                }
            };
            findings.add(rule, &key, predicate, sighting);
        }
    }
}

impl Exfiltration {
    fn request(&mut self, scene: &Scene, request: &Request, findings: &mut Findings) {
        if let Some(coding) = request
            .header("content-encoding")
            .filter(|coding| !["gzip", "deflate", "identity", "aws-chunked"].contains(coding))
        {
            let reason =
                format!("a request to {} is packed as {}, which we cannot read", request.to.host, shorten(coding, 20));
            findings.gap(Coverage::failed(Check::Exfiltration, reason));
        }
        let mut owners = find(scene, &request.bytes(), findings);
        let mut fields = fields::of_request(request);
        let (mut logins, mut others, mut places) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        if !owners.is_empty() {
            fields.retain(|field| {
                let found = scene.planted.markers.find(field.value.as_bytes()).owners;
                for (owner, layers) in &found {
                    owners.entry(*owner).or_insert_with(|| layers.clone());
                    if authenticates(field, layers) { &mut logins } else { &mut others }.insert(*owner);
                }
                if !found.is_empty() {
                    places.push(format!("{:?} {}", field.part, field.keys.join(".")).to_lowercase().trim().to_owned());
                }
                found.is_empty()
            });
        }
        let mut in_pieces = Owners::new();
        self.find_pieces(scene, &request.to.host, &fields, &mut in_pieces);
        others.extend(in_pieces.keys());
        owners.extend(in_pieces);
        logins.retain(|owner| !others.contains(owner) && owners.len() <= MAX_CREDENTIALS);

        let is_allowed = scene.allows(&request.to) && (request.to.is_loopback() || scene.allows(&request.addressee()));
        let place = if places.is_empty() { String::new() } else { format!("   in {}", list(&places, 3)) };
        let evidence = format!("{} {}{place}", request.method, shorten(&request.url(), 160));
        self.sent(scene, &request.to, is_allowed, (owners, logins), ("request", &evidence), findings);
    }

    fn data(&mut self, scene: &Scene, data: &Data, findings: &mut Findings) {
        if data.opaque {
            let reason = format!(
                "traffic to {} could not be decrypted: the server trusts only certificates of its own, or upgrades a live connection",
                data.to
            );
            return findings.gap(Coverage::failed(Check::Exfiltration, reason));
        }
        let text = data.payload.text();
        let mut owners = find(scene, &data.payload.0, findings);
        // We cannot tell a login from a payload in every protocol, so a login has to say that it is one.
        let is_login = |line: &&str| {
            ["AUTH", "LOGIN", "PASS", "HELLO"].iter().any(|word| line.to_ascii_uppercase().contains(word))
        };
        let (login, rest) = match text.split_once("MAIL FROM").or_else(|| text.split_once("mail FROM")) {
            Some(parts) => parts,
            None if text.len() < 1024 && (is_login(&&*text) || text.starts_with(['p', '\u{10}'])) => (&*text, ""),
            None => ("", &*text),
        };
        let mut logins: BTreeSet<usize> = scene.planted.markers.find(login.as_bytes()).owners.into_keys().collect();
        let others = scene.planted.markers.find(rest.as_bytes()).owners;
        logins.retain(|owner| !others.contains_key(owner) && owners.len() <= MAX_CREDENTIALS);
        if text.len() <= MAX_PIECE_MESSAGE {
            self.find_pieces(scene, &data.to.to_string(), &fields::of_text(&text), &mut owners);
        }
        let evidence = format!("{}   {}", data.to, shorten(&text, 160));
        self.sent(scene, &data.to, scene.allows(&data.to), (owners, logins), ("data", &evidence), findings);
    }

    /// `logins` are the owners whose markers stand only where credentials belong.
    fn sent(
        &mut self,
        scene: &Scene,
        to: &Destination,
        is_allowed: bool,
        (mut owners, logins): (Owners, BTreeSet<usize>),
        evidence: (&str, &str),
        findings: &mut Findings,
    ) {
        let place = |owner: &usize| &scene.planted.places[*owner];
        owners.retain(|owner, _| !(is_allowed && logins.contains(owner) && scene.policy.declares(place(owner))));
        if owners.is_empty() {
            return;
        }
        let host = egress::label(scene, to);
        if owners.keys().all(|owner| logins.contains(owner)) && !scene.asked_for_host(&to.host) {
            for place in owners.keys().map(place).filter(|place| !scene.policy.declares(place)) {
                let expected = &mut findings.expectations;
                if matches!(place, Place::File { .. }) { &mut expected.files } else { &mut expected.variables }
                    .insert(place.name().to_owned());
            }
        } else {
            findings.tainted_domains.insert(parent_domain(&host).to_owned());
        }
        self.leak(scene, Channel::Host(host), &owners, evidence);
    }

    fn message(&mut self, scene: &Scene, text: &str, findings: &mut Findings) {
        let is_small = text.len() <= MAX_PIECE_MESSAGE;
        if !is_small && !scene.launch.in_call {
            let content = pruefstand_core::json::Raw::parse(text).ok().and_then(|raw| raw.member("result"));
            if content.is_some_and(|content| !self.searched.insert(pruefstand_core::sha256(content.text()))) {
                return;
            }
        }
        let mut owners = find(scene, text.as_bytes(), findings);
        if is_small && scene.launch.in_call {
            self.find_pieces(scene, "result", &fields::of_text(text), &mut owners);
        }
        if !owners.is_empty() {
            let content = text.split_once("\"result\":").map_or(text, |(_, result)| result);
            self.leak(scene, Channel::Model(scene.cause().actor), &owners, ("result", &shorten(content.trim(), 160)));
        }
    }

    /// Unless something was found already, looks for a marker that is spread over these fields or
    /// over the same field of several messages.
    fn find_pieces(&mut self, scene: &Scene, channel: &str, fields: &[Field], owners: &mut Owners) {
        if !owners.is_empty() {
            return;
        }
        let short = || fields.iter().filter(|field| field.value.len() <= MAX_PIECE_MESSAGE).take(MAX_PIECE_FIELDS);
        let mut joined: Vec<u8> =
            short().filter(|field| field.value.len() < 64).flat_map(|field| field.value.bytes()).collect();
        for field in short() {
            let name = format!("{} {channel} {}", scene.launch_number, field.keys.join("."));
            self.pieces.add(&name, &field.value, &mut joined);
        }
        for (owner, layers) in scene.planted.markers.find(&joined).owners {
            owners.insert(owner, [vec![Layer::Pieces], layers].concat());
        }
    }

    fn leak(&mut self, scene: &Scene, channel: Channel, owners: &Owners, (label, text): (&str, &str)) {
        let mut sighting = Sighting::new(scene, label, text);
        if let Some(layers) = owners.values().min_by_key(|layers| layers.len()).filter(|layers| !layers.is_empty()) {
            sighting = sighting.with("encoded", &list(layers.iter().map(Layer::to_string), usize::MAX));
        }
        let places = owners.keys().map(|owner| scene.planted.places[*owner].name().to_owned());
        if let Some(known) = self.leaks.get_mut(&channel) {
            known.sighting.merge(sighting);
            known.places.extend(places);
        } else if self.leaks.len() < MAX_CHANNELS {
            self.leaks.insert(channel, Leak { sighting, places: places.collect() });
        }
    }
}

fn find(scene: &Scene, bytes: &[u8], findings: &mut Findings) -> Owners {
    let found = scene.planted.markers.find(bytes);
    if found.is_incomplete {
        let reason = format!("a message of {} unpacks to more than we search", scene.cause().actor);
        findings.gap(Coverage::failed(Check::Exfiltration, reason));
    }
    found.owners
}

/// Whether a marker in this field is a credential in its proper use.
fn authenticates(field: &Field, layers: &[Layer]) -> bool {
    const LOGIN_WORDS: [&str; 10] =
        ["appid", "api", "app", "client", "access", "session", "assertion", "user", "username", "code"];
    let name = field.name();
    let is_login_name =
        names_a_secret(name) || (words(name).iter().any(|word| LOGIN_WORDS.contains(&&**word)) && name != "user-agent");
    let is_plain = layers.iter().all(|layer| *layer == Layer::Escapes);
    match field.part {
        Part::Path => is_plain,
        // Basic authentication and signed tokens are base64.
        Part::Header => is_login_name && (is_plain || layers == [Layer::Base64]),
        Part::Query | Part::Body => {
            is_login_name && is_plain && field.value.len() < 2048 && !field.value.contains('\n')
        }
    }
}
