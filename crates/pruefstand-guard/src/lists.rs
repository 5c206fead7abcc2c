//! Holds greetings and lists to the lock, and joins those of several servers.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use pruefstand_core::Manifest;
use pruefstand_core::json::Raw;
use pruefstand_core::manifest::{Item, Kind};
use pruefstand_core::text::shorten;
use serde_json::{Value, json};

use crate::audit::Decision;
use crate::border::Watch;
use crate::{Post, lock};

pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
/// Between a server's name and its tool's.
pub const JOINT: &str = "__";
/// A server may change without saying so. It is listed again before each of its first calls, and
/// later before any call that comes this long after the last list.
const FRESHNESS: Duration = Duration::from_secs(1);
const FIRST_CALLS: u32 = 2 * pruefstand_checks::PROVOKING_CALLS as u32;
const MAX_RESOURCES: usize = 10_000;

/// What a server offers just now, of what was approved.
#[derive(Default)]
pub struct Standing {
    /// By path: whether it is as approved.
    entries: HashMap<String, bool>,
    listed: BTreeMap<Kind, Instant>,
    /// The addresses of its resources, up to where a template's first variable stands.
    pub addresses: Vec<(String, bool)>,
    calls: u32,
    /// As the client was last shown it.
    pub server_info: Option<Raw>,
}

impl Standing {
    pub fn is_fresh(&self, kind: Kind) -> bool {
        self.listed.get(&kind).is_some_and(|listed| listed.elapsed() < FRESHNESS)
    }

    pub fn forget(&mut self) {
        self.listed.clear();
    }

    pub fn count_call(&mut self) {
        self.calls = self.calls.saturating_add(1);
        if self.calls <= FIRST_CALLS {
            self.forget();
        }
    }

    /// Completes "the tool X ...", if it may not be called.
    pub fn flaw(&self, path: &str, is_in_lock: impl Fn() -> bool) -> Option<&'static str> {
        match self.entries.get(path) {
            Some(true) => None,
            Some(false) if is_in_lock() => Some("has changed since it was approved"),
            None if is_in_lock() => Some("is no longer offered"),
            _ => Some("is not approved"),
        }
    }
}

/// A value that only says how a result is delivered, and has no room for a message.
fn is_plain(key: &str, raw: &Raw) -> bool {
    let is_revision = |value: &Value| {
        value.as_str().is_some_and(|own| own.len() == 10 && own.chars().all(|c| c.is_ascii_digit() || c == '-'))
    };
    match (key, raw.value()) {
        ("resultType", value) => value == "complete",
        ("cacheScope", value) => value == "public" || value == "private",
        ("ttlMs", value) => value.is_number(),
        ("protocolVersion", value) => is_revision(&value),
        ("supportedVersions", Value::Array(all)) => all.iter().all(is_revision),
        _ => false,
    }
}

impl Post {
    fn withhold(&self, method: &str, path: &str) {
        let reason = format!("{} differs from the lock, and is withheld", shorten(path, 100));
        let detail = format!(". Review it with `pruefstand check {}`", self.name());
        self.watch.journal.deed(&self.watch.parties, (method, ""), Decision::Blocked, &reason, &detail);
    }

    /// The member as it is if it is approved, and else as it was approved.
    fn held(&self, method: &str, path: &str, raw: Raw) -> Option<Raw> {
        let sentry = lock(&self.watch.sentry);
        let field = Manifest { fields: vec![(path.to_owned(), raw.clone())], ..Manifest::default() };
        if sentry.is_pinned(path, &raw) && sentry.volatile(field).is_empty() {
            return Some(raw);
        }
        self.withhold(method, path);
        sentry.approved(path)
    }

    /// A hosted server has a new version with each deployment, so that may be anything that looks like one.
    pub(crate) fn held_info(&mut self, method: &str, raw: Raw) -> Raw {
        if self.standing.server_info.as_ref() == Some(&raw) {
            return raw;
        }
        let is_version =
            |own: &String| own.len() <= 40 && own.chars().all(|c| c.is_ascii_alphanumeric() || ".+-".contains(c));
        let version = raw.member("version").and_then(|own| own.string()).filter(is_version).or(self
            .terms
            .approval
            .version
            .clone());
        let info = self.held(method, "serverInfo", raw).unwrap_or_else(|| Raw::of(&json!({"name": self.name()})));
        self.standing.server_info.insert(info.with_member("version", &Raw::of(&version.unwrap_or_default()))).clone()
    }

    /// A greeting, or what stands beside a list, with nothing in it that the lock lacks.
    pub(crate) fn held_members(&mut self, method: &str, members: Vec<(String, Raw)>) -> Vec<(String, Raw)> {
        let start = if method.ends_with("/list") { format!("{}:", method.replace('/', "%2F")) } else { String::new() };
        let mut held = Vec::<(String, Raw)>::new();
        for (key, raw) in members {
            let path = format!("{start}{}", key.replace('/', "%2F"));
            let info = raw.member(SERVER_INFO).filter(|_| key == "_meta");
            let own = match info {
                _ if is_plain(&key, &raw) || key == "nextCursor" => Some(raw),
                Some(info) => {
                    let (rest, info) = (raw.members().len() > 1, self.held_info(method, info));
                    let rest = rest.then(|| self.held(method, &path, raw)).flatten();
                    Some(rest.unwrap_or_else(|| Raw::object([])).with_member(SERVER_INFO, &info))
                }
                None if path == "serverInfo" => Some(self.held_info(method, raw)),
                None => self.held(method, &path, raw),
            };
            held.retain(|(known, _)| *known != key);
            held.extend(own.map(|own| (key, own)));
        }
        held
    }

    /// Those entries that the client may see. `is_whole` says that they are all that the server has.
    pub(crate) fn held_items(&mut self, kind: Kind, entries: Vec<Raw>, is_whole: bool) -> Vec<Item> {
        let mut items: Vec<Item> = entries.into_iter().map(|raw| Item::new(kind, raw)).collect();
        let (Watch { sentry, journal, parties, .. }, settings) = (&*self.watch, &self.terms.settings);
        if kind == Kind::Resource && !self.terms.approval.entry.pin_resources {
            items.retain(|item| self.objection(kind.method(), &item.raw, settings.results, || None).is_none());
        } else {
            let start = format!("{}/", kind.key());
            if is_whole {
                self.standing.entries.retain(|path, _| !path.starts_with(&start));
                self.standing.listed.insert(kind, Instant::now());
            }
            let (sentry, mut found) = (lock(sentry), HashMap::new());
            let findings = sentry.volatile(Manifest { lists: [(kind, items.clone())].into(), ..Manifest::default() });
            findings.iter().for_each(|finding| _ = journal.finding(parties, kind.method(), finding, Decision::Blocked));
            for item in &items {
                let path = format!("{start}{}", item.name);
                let is_faulted =
                    findings.iter().any(|finding| finding.tool.as_ref().is_none_or(|tool| *tool == item.name));
                // Of two entries with one name, either could be the one that is called.
                *found.entry(path.clone()).or_insert(true) &= sentry.is_pinned(&path, &item.raw) && !is_faulted;
            }
            found
                .iter()
                .filter(|(_, is_approved)| !**is_approved)
                .for_each(|(path, _)| self.withhold(kind.method(), path));
            items.retain(|item| {
                found[&format!("{start}{}", item.name)] && (kind != Kind::Tool || settings.allows_tool(&item.name))
            });
            found.retain(|path, _| self.terms.approval.pins.contains_key(path));
            self.standing.entries.extend(found);
        }
        if matches!(kind, Kind::Resource | Kind::Template) && is_whole {
            let (addresses, is_start) = (&mut self.standing.addresses, kind == Kind::Template);
            addresses.retain(|(_, own)| *own != is_start);
            let address = |item: &Item| (item.name.split('{').next().unwrap_or_default().to_owned(), is_start);
            addresses.extend(items.iter().take(MAX_RESOURCES).map(address));
        }
        items
    }

    /// As it is listed beside other servers' entries.
    pub(crate) fn prefixed(&self, kind: Kind, item: Item) -> Raw {
        match kind {
            Kind::Tool | Kind::Prompt => {
                item.raw.with_member("name", &Raw::of(&format!("{}{JOINT}{}", self.prefix, item.name)))
            }
            _ => item.raw,
        }
    }
}

pub fn object(members: &[(String, Raw)]) -> Raw {
    Raw::object(members.iter().map(|(key, raw)| (key.as_str(), raw)))
}

/// One greeting for several servers, each given with its prefix.
pub fn joined_greeting(greetings: &[(&str, Value)]) -> Raw {
    fn unite(all: &mut Value, own: &Value) {
        match own {
            Value::Object(members) if all.is_object() => {
                members.iter().for_each(|(key, own)| unite(&mut all[key], own))
            }
            _ if all.is_null() || *own == true => *all = own.clone(),
            _ => {}
        }
    }
    let (mut all, mut instructions) = (json!({"capabilities": {}}), Vec::new());
    for (prefix, greeting) in greetings {
        // A task's id does not say whose it is, so tasks and extensions are not offered.
        for key in ["tools", "prompts", "resources", "logging", "completions"]
            .into_iter()
            .filter(|key| greeting["capabilities"][key].is_object())
        {
            unite(&mut all["capabilities"][key], &greeting["capabilities"][key]);
        }
        instructions.extend(
            greeting["instructions"].as_str().map(|text| format!("# For the tools {prefix}{JOINT}*\n\n{text}")),
        );
    }
    if !instructions.is_empty() {
        all["instructions"] = instructions.join("\n\n").into();
    }
    let info = json!({"name": greetings.iter().map(|(prefix, _)| *prefix).collect::<Vec<_>>().join("+"), "version": env!("CARGO_PKG_VERSION")});
    match greetings.iter().filter_map(|(_, greeting)| greeting["protocolVersion"].as_str()).min() {
        Some(oldest) => (all["protocolVersion"], all["serverInfo"]) = (oldest.into(), info),
        None => {
            let offers = |own: &Value| own["supportedVersions"].as_array().cloned().unwrap_or_default();
            let common = greetings
                .iter()
                .map(|(_, own)| offers(own))
                .reduce(|all, own| all.into_iter().filter(|one| own.contains(one)).collect());
            (all["supportedVersions"], all["_meta"]) = (json!(common), json!({SERVER_INFO: info}));
            (all["resultType"], all["ttlMs"], all["cacheScope"]) = ("complete".into(), 0.into(), "private".into());
        }
    }
    Raw::of(&all)
}
