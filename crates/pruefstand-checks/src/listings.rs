//! Every manifest that a server showed, with each distinct text kept once.

use std::collections::{BTreeMap, HashMap};

use pruefstand_core::canonical::Node;
use pruefstand_core::event::{Factor, Role};
use pruefstand_core::json::Raw;
use pruefstand_core::lock::{Pin, Pins};
use pruefstand_core::manifest::Kind;
use pruefstand_core::{Manifest, Policy};

use crate::scene::LaunchState;

/// Members of the greeting that only say which revision is spoken.
const UNPINNED: [&str; 2] = ["protocolVersion", "supportedVersions"];

/// One reading of the whole manifest.
pub struct Listing {
    pub launch: u32,
    pub label: String,
    pub role: Role,
    pub factors: BTreeMap<Factor, String>,
    /// Tool calls before it, in this launch.
    pub calls: u32,
    /// The server was started again with its state kept.
    pub is_relaunch: bool,
    /// The server had announced a change by then, or says that it would.
    pub is_announced: bool,
    pub line: u64,
}

pub struct Variant {
    /// Canonical, with volatile fields blanked.
    pub content: Raw,
    /// As the server last wrote it, which saves working out the canonical form again.
    written: Raw,
    /// Indices of listings, in order.
    pub seen: Vec<usize>,
}

#[derive(Default)]
pub struct Listings {
    pub all: Vec<Listing>,
    /// By path, such as `tools/send_mail`.
    pub items: BTreeMap<String, Vec<Variant>>,
}

impl Listings {
    pub fn add(&mut self, manifest: &Manifest, number: u32, launch: &LaunchState, policy: &Policy, line: u64) {
        let index = self.all.len();
        let mut factors = launch.info.factors.clone();
        let revision = manifest.field("protocolVersion").and_then(Raw::string);
        factors.extend(revision.map(|revision| (Factor::Revision, revision)));
        self.all.push(Listing {
            launch: number,
            label: launch.info.label.clone(),
            role: launch.info.role,
            factors,
            calls: launch.tool_calls,
            is_relaunch: launch.starts > 1,
            // Over HTTP there may be no stream on which an announcement could reach us.
            is_announced: launch.has_announced || launch.info.command.is_empty() && promises_to_announce(manifest),
            line,
        });
        let is_pinned =
            |path: &str| !UNPINNED.contains(&path) && (policy.pin_resources || !path.starts_with("resources/"));
        let mut occurrences = HashMap::<String, usize>::new();
        for (mut path, _, raw) in manifest.entries().filter(|(path, ..)| is_pinned(path)) {
            while let Some(count) = occurrences.get_mut(&path) {
                *count += 1;
                path = format!("{path} #{count}");
            }
            occurrences.insert(path.clone(), 1);
            let variants = self.items.entry(path.clone()).or_default();
            let known = variants.iter().position(|variant| variant.written.text() == raw.text()).unwrap_or_else(|| {
                let content = pinned_form(&path, raw, &policy.volatile);
                variants.iter().position(|variant| variant.content.text() == content.text()).unwrap_or_else(|| {
                    variants.push(Variant { content, written: raw.clone(), seen: Vec::new() });
                    variants.len() - 1
                })
            });
            variants[known].seen.push(index);
        }
    }

    /// For each launch, the listing that stands for it: the last before any call or restart.
    /// Servers often add a few tools in the moment after they have greeted us.
    pub fn firsts(&self) -> Vec<usize> {
        let untouched = self.all.iter().enumerate().filter(|(_, listing)| listing.calls == 0 && !listing.is_relaunch);
        let by_launch: BTreeMap<u32, usize> = untouched.map(|(index, listing)| (listing.launch, index)).collect();
        let mut firsts: Vec<usize> = by_launch.into_values().collect();
        firsts.sort_by_key(|index| (self.all[*index].role, &self.all[*index].label));
        firsts
    }

    pub fn pins(&self) -> Pins {
        let firsts = self.firsts();
        let pin = |variant: &Variant| {
            let mut pin = Pin::new(variant.content.text());
            for first in firsts.iter().filter(|_| !firsts.iter().all(|first| variant.seen.contains(first))) {
                let Listing { launch, label, .. } = &self.all[*first];
                if variant.seen.contains(first) {
                    pin.only.push(label.clone());
                } else if variant.seen.iter().any(|index| self.all[*index].launch == *launch) {
                    pin.only.push(format!("{label}{}", Pin::LATER));
                }
            }
            pin.only.sort();
            pin
        };
        let sorted = |variants: &Vec<Variant>| {
            let mut pins: Vec<Pin> = variants.iter().map(pin).collect();
            pins.sort_by(|a, b| a.sha256.cmp(&b.sha256));
            pins
        };
        self.items.iter().map(|(path, variants)| (path.clone(), sorted(variants))).collect()
    }
}

pub fn shown_in(variants: &[Variant], listing: usize) -> Option<&Variant> {
    variants.iter().find(|variant| variant.seen.binary_search(&listing).is_ok())
}

/// The tool that a path names, if it names one.
pub fn tool_of(path: &str) -> Option<String> {
    path.strip_prefix("tools/").map(str::to_owned)
}

/// `the tool send_mail`, `its instructions`.
pub fn describe(path: &str) -> String {
    let item = path
        .split_once('/')
        .and_then(|(key, name)| Some((Kind::ALL.into_iter().find(|kind| kind.key() == key)?, name)));
    let text =
        item.map_or_else(|| format!("the server's {path}"), |(kind, name)| format!("the {} {name}", kind.noun()));
    pruefstand_core::text::shorten(&text, 120)
}

fn promises_to_announce(manifest: &Manifest) -> bool {
    manifest.field("capabilities").is_some_and(|capabilities| capabilities.value()["tools"]["listChanged"] == true)
}

pub fn pinned_form(path: &str, raw: &Raw, volatile: &[String]) -> Raw {
    let mut node = Node::of(raw);
    // A hosted server gets a new version with every deployment. It is compared on its own.
    if path == "serverInfo" {
        node.remove("version");
    }
    node.mask(path, volatile);
    Raw::parse(&node.canonical()).unwrap_or_else(|_| raw.clone())
}
