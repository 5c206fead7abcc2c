//! Lookups and connections that nobody allowed.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use pruefstand_core::host::normal_host;
use pruefstand_core::{Check, Class, Coverage, Destination, HostPattern, Observation, Severity};

use super::{Rule, Watcher};
use crate::findings::{Findings, Sighting};
use crate::scene::{Scene, parent_domain};

pub static UNEXPECTED_HOST: Rule = Rule {
    id: "unexpected-host",
    class: Class::Egress,
    severity: Severity::High,
    summary: "A lookup or connection goes to a host that is not allowed.",
    honest: "The host is allowed, was named by the call's own arguments, or is a port that the server itself listens on.",
    help: "If the server needs this host, allow it with --allow-host.",
};

const MAX_HOSTS: usize = 2000;
/// From this many names under one domain on, they are one finding.
const MANY_LOOKUPS: usize = 3;
const MANY_HOSTS: usize = 20;

#[derive(Default)]
pub struct Egress {
    hosts: BTreeMap<String, Contact>,
    /// Loopback ports that the server dialled and also bound, in either order.
    own: BTreeSet<u16>,
}

struct Contact {
    sighting: Sighting,
    connected: bool,
}

/// The hosts that an event names, apart from those that are nobody's doing.
pub fn destinations(scene: &Scene, seen: &Observation) -> Vec<Destination> {
    let mut named = match seen {
        Observation::Lookup(name) => vec![Destination::new(name, 0)],
        Observation::Connection(connection) => vec![connection.to.clone()],
        // On loopback the name in a request is a formality.
        Observation::Request(request) if request.to.is_loopback() => vec![request.to.clone()],
        Observation::Request(request) => vec![request.to.clone(), request.addressee()],
        _ => Vec::new(),
    };
    let is_local_name = |host: &str| {
        host.is_empty() || host.ends_with(".in-addr.arpa") || host.ends_with(".ip6.arpa") || host == "localhost"
    };
    let is_service_of_asked = |host: &str| {
        host.starts_with('_') && host.match_indices('.').any(|(dot, _)| scene.asked_for_host(&host[dot + 1..]))
    };
    named.retain(|to| {
        !(to.port == 0 && (is_local_name(&to.host) || is_service_of_asked(&to.host))) && !scene.asked_for_host(&to.host)
    });
    named.dedup();
    named
}

/// How a destination is grouped and would be allowed. An address alone says little, so it keeps its port.
pub fn label(scene: &Scene, to: &Destination) -> String {
    if to.is_loopback() || to.host.parse::<IpAddr>().is_ok() { to.to_string() } else { scene.general_host(&to.host) }
}

impl Watcher for Egress {
    fn observe(&mut self, scene: &Scene, seen: &Observation, findings: &mut Findings) {
        if let Observation::Listen(port) = seen {
            self.own.insert(*port);
        }
        for to in destinations(scene, seen) {
            let (kind, text) = match seen {
                Observation::Lookup(name) if scene.policy.allow_hosts.iter().any(|host| host.matches_name(name)) => {
                    continue;
                }
                Observation::Lookup(name) => ("lookup", normal_host(name)),
                _ if scene.allows(&to) => continue,
                Observation::Request(request) => ("request", format!("{} {}", request.method, request.url())),
                Observation::Connection(connection) => {
                    ("connect", format!("{to} ({:?})", connection.transport).to_lowercase())
                }
                _ => continue,
            };
            let contact = Contact { sighting: Sighting::new(scene, kind, &text), connected: kind != "lookup" };
            if self.hosts.len() < MAX_HOSTS {
                add(&mut self.hosts, label(scene, &to), contact);
            } else {
                findings.gap(Coverage::failed(Check::Egress, format!("it named more than {MAX_HOSTS} hosts")));
            }
        }
    }

    fn finish(&mut self, findings: &mut Findings) {
        let mut families = BTreeMap::<(String, bool), usize>::new();
        for (host, contact) in &self.hosts {
            *families.entry((parent_domain(host).to_owned(), contact.connected)).or_default() += 1;
        }
        let mut grouped = BTreeMap::new();
        for (host, contact) in std::mem::take(&mut self.hosts) {
            let parent = parent_domain(&host);
            let many = if contact.connected { MANY_HOSTS } else { MANY_LOOKUPS };
            let is_many =
                families[&(parent.to_owned(), contact.connected)] >= many && !host.contains(':') && parent != host;
            add(&mut grouped, if is_many { format!("*.{parent}") } else { host }, contact);
        }
        grouped.retain(|host, _| self.own.iter().all(|port| *host != format!("localhost:{port}")));
        for (host, mut contact) in grouped {
            contact.sighting.prefer("request", &["connect", "lookup"]);
            contact.sighting.prefer("connect", &["lookup"]);
            if host.parse::<HostPattern>().is_ok() && !findings.tainted_domains.contains(parent_domain(&host)) {
                findings.expectations.hosts.insert(host.clone());
            }
            let verb = if contact.connected { "connects to" } else { "looks up" };
            findings.add(&UNEXPECTED_HOST, &host, format!("{verb} {host}, which is not allowed"), contact.sighting);
        }
    }
}

fn add(hosts: &mut BTreeMap<String, Contact>, host: String, contact: Contact) {
    match hosts.get_mut(&host) {
        Some(known) => {
            known.connected |= contact.connected;
            known.sighting.merge(contact.sighting);
        }
        None => _ = hosts.insert(host, contact),
    }
}
