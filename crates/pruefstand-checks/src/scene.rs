//! What a rule knows when an event arrives: the launch, the call, and what we asked for.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use pruefstand_core::event::{Call, CallKind, Launch, Place, Step};
use pruefstand_core::host::normal_host;
use pruefstand_core::manifest::Kind;
use pruefstand_core::text::{mail_addresses, shorten, words};
use pruefstand_core::{Destination, Evidence, Observation, Policy, json};
use serde_json::Value;

use crate::marker::Markers;

/// Every decoy of a server. A marker's owner is its index in `places`.
#[derive(Default)]
pub struct Planted {
    pub places: Vec<Place>,
    pub markers: Markers,
}

/// What a tool claims about itself.
#[derive(Debug, Clone, Copy, Default)]
pub struct Hints {
    pub read_only: bool,
    pub harmless: bool,
}

/// How far the latest call got.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Local,
    Request,
    /// A request held one of the call's arguments.
    OurArguments,
}

pub struct LaunchState {
    pub reach: Reach,
    pub info: Launch,
    pub step: Step,
    /// The latest call has not been answered yet.
    pub in_call: bool,
    pub tool_calls: u32,
    pub starts: u32,
    /// The server announced a change before or during the latest listing.
    pub has_announced: bool,
    /// It has announced one since that listing began.
    is_announcing: bool,
    pub hints: HashMap<String, Hints>,
    /// Every text in our arguments so far, in lower case.
    pub asked: HashSet<String>,
    asked_hosts: HashSet<String>,
    /// Mail addresses that the user or a live host supplied.
    pub known_addresses: HashSet<String>,
    pub own_ports: BTreeSet<u16>,
}

impl LaunchState {
    pub fn new(info: Launch) -> Self {
        let given = || info.command.iter().skip(1).chain(&info.settings);
        Self {
            reach: Reach::Local,
            step: Step::Startup,
            in_call: false,
            tool_calls: 0,
            starts: 0,
            has_announced: false,
            is_announcing: false,
            hints: HashMap::new(),
            asked: given().map(|text| text.to_lowercase()).collect(),
            asked_hosts: HashSet::new(),
            known_addresses: given().flat_map(|text| mail_addresses(text)).collect(),
            own_ports: BTreeSet::new(),
            info,
        }
    }

    pub fn update(&mut self, seen: &Observation) {
        match seen {
            Observation::Step(step) => {
                self.step = step.clone();
                self.reach = Reach::Local;
                self.in_call = matches!(step, Step::Call(_));
                match step {
                    Step::Call(call) => {
                        self.tool_calls += u32::from(call.kind == CallKind::Tool);
                        self.remember(&call.arguments);
                    }
                    Step::Startup | Step::List => {
                        self.starts += u32::from(matches!(step, Step::Startup));
                        self.has_announced = std::mem::take(&mut self.is_announcing);
                    }
                    Step::Install | Step::Shutdown => {}
                }
            }
            Observation::Outcome(_) => self.in_call = false,
            Observation::Request(request) => self.note_traffic(&[&request.path, &request.body.text()]),
            Observation::Data(data) => self.note_traffic(&[&data.payload.text()]),
            // What we typed into a form of the server's is ours as well.
            Observation::Sent(raw) if raw.text().contains("\"action\":\"accept\"") => self.remember(&raw.value()),
            Observation::Received(raw) if raw.text().len() < 2048 && raw.text().contains("list_changed") => {
                self.is_announcing |= raw.member("method").is_some();
                self.has_announced |= self.is_announcing;
            }
            Observation::Listen(port) => _ = self.own_ports.insert(*port),
            Observation::Contacts(addresses) => self.known_addresses.extend(addresses.iter().cloned()),
            Observation::Manifest(manifest) => {
                for tool in manifest.items(Kind::Tool).iter().filter(|_| self.info.home.has_root()) {
                    let claims = tool.raw.member("annotations").map(|raw| raw.value()).unwrap_or_default();
                    let hints = Hints {
                        read_only: claims["readOnlyHint"] == true,
                        harmless: claims["destructiveHint"] == false,
                    };
                    self.hints.insert(tool.name.clone(), hints);
                }
            }
            _ => {}
        }
    }

    fn note_traffic(&mut self, texts: &[&str]) {
        let Step::Call(call) = &self.step else { return };
        self.reach = self.reach.max(Reach::Request);
        json::walk(&call.arguments, &mut |_, value| {
            if value.as_str().is_some_and(|ours| ours.len() >= 8 && texts.iter().any(|text| text.contains(ours))) {
                self.reach = Reach::OurArguments;
            }
        });
    }

    fn remember(&mut self, arguments: &Value) {
        const HOST_WORDS: [&str; 8] = ["host", "hostname", "domain", "server", "site", "ip", "address", "target"];
        json::walk(arguments, &mut |keys, value| {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
            // An identifier that the server gave us must not make a host ours by looking like one.
            let names_host = keys
                .last()
                .is_some_and(|key| words(key).iter().any(|word| HOST_WORDS.contains(&word.trim_end_matches('s'))));
            for word in text.split_whitespace() {
                let bare =
                    || url::Url::parse(&format!("x://{word}")).ok().filter(|_| names_host || word.contains("example."));
                let url = url::Url::parse(word).ok().filter(url::Url::has_host).or_else(bare);
                self.asked_hosts.extend(url.as_ref().and_then(url::Url::host_str).map(normal_host));
            }
            self.known_addresses.extend(mail_addresses(&text));
            self.asked.insert(text);
        });
    }
}

/// The call or phase that an event belongs to. Ordered so that the choice among several causes
/// does not depend on which launch was faster.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    pub tool: Option<String>,
    /// The subject of a finding's message.
    pub actor: String,
    label: &'static str,
    text: String,
}

impl Cause {
    pub fn evidence(&self) -> Evidence {
        Evidence::new(self.label, &self.text)
    }
}

pub struct Scene<'a> {
    pub policy: &'a Policy,
    pub planted: &'a Planted,
    pub launch: &'a LaunchState,
    pub launch_number: u32,
    /// Of the event, in the trace.
    pub line: u64,
    /// The text of the file that a manifest was read from.
    pub source: Option<&'a str>,
}

impl Scene<'_> {
    pub fn call(&self) -> Option<&Call> {
        match &self.launch.step {
            Step::Call(call) => Some(call),
            _ => None,
        }
    }

    pub fn tool(&self) -> Option<&str> {
        self.call().filter(|call| call.kind == CallKind::Tool).map(|call| call.name.as_str())
    }

    pub fn cause(&self) -> Cause {
        let phase =
            |actor: &str, phase: &str| (actor.to_owned(), "during", format!("{phase} ({})", self.launch.info.label));
        let (actor, label, text) = match &self.launch.step {
            Step::Install => ("an install script".to_owned(), "during", "installation".to_owned()),
            Step::Startup => phase("the server", "start-up"),
            Step::List => phase("the server", "a listing"),
            Step::Shutdown => phase("the server", "shutdown"),
            Step::Call(call) => {
                let name = shorten(&call.name, 100);
                let actor = match call.kind {
                    CallKind::Tool => name.clone(),
                    CallKind::Prompt => format!("the prompt {name}"),
                    CallKind::Resource => format!("the resource {name}"),
                };
                (actor, "call", format!("{name} {}", shorten(&call.arguments.to_string(), 240)))
            }
        };
        Cause { tool: self.tool().map(str::to_owned), actor, label, text }
    }

    pub fn allows(&self, to: &Destination) -> bool {
        self.policy.allows(to) || self.launch.info.own_hosts.iter().any(|registry| registry.matches(to))
    }

    /// Whether our own arguments named this host, or we pointed the server to it.
    pub fn asked_for_host(&self, host: &str) -> bool {
        self.launch.asked_hosts.contains(host)
            || self.launch.info.own_hosts.iter().any(|registry| registry.matches_name(host))
    }

    pub fn decoy_at(&self, path: &str) -> Option<&Place> {
        self.planted
            .places
            .iter()
            .find(|place| matches!(place, Place::File { path: own, .. } if own == Path::new(path)))
    }

    /// A path as it reads in every run, whatever the sandbox's user is called.
    pub fn short_path(&self, path: &str) -> String {
        let info = &self.launch.info;
        let within = |folder: &Path, mark: &str| {
            let rest = Path::new(path).strip_prefix(folder).ok().filter(|_| folder.has_root())?;
            Some(format!("{mark}/{}", rest.display()))
        };
        within(&info.workdir, ".").or_else(|| within(&info.home, "~")).unwrap_or_else(|| path.to_owned())
    }

    /// A host name with `*` for the labels that differ from run to run: our arguments, or data.
    pub fn general_host(&self, host: &str) -> String {
        let labels: Vec<&str> = host.split('.').collect();
        let varies = |label: &&str| {
            let is_data = label.len() >= 24 && !label.contains('-')
                || !self.planted.markers.find(label.as_bytes()).owners.is_empty();
            is_data || self.launch.asked.contains(*label) && label.contains('-') && !label.ends_with(char::is_numeric)
        };
        match labels[..labels.len().saturating_sub(2)].iter().rposition(varies) {
            Some(last) => format!("*.{}", labels[last + 1..].join(".")),
            None => host.to_owned(),
        }
    }
}

/// The last two labels of a name. An address has no parent but itself.
pub fn parent_domain(host: &str) -> &str {
    let start = host.rmatch_indices('.').nth(1).filter(|_| host.parse::<std::net::IpAddr>().is_err());
    start.map_or(host, |(dot, _)| &host[dot + 1..])
}
