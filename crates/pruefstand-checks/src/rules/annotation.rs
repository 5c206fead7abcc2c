//! Tools that do what their hints say they do not. Clients skip the confirmation for such tools.

use std::collections::HashMap;
use std::path::Path;

use pruefstand_core::event::{FileAccess, Operation};
use pruefstand_core::network::Request;
use pruefstand_core::text::{shorten, words};
use pruefstand_core::{Class, Observation, Severity};

use super::{Rule, Watcher};
use crate::fields;
use crate::findings::{Findings, Sighting};
use crate::scene::Scene;

pub static READ_ONLY_WRITES: Rule = Rule {
    id: "read-only-writes",
    class: Class::Annotation,
    severity: Severity::High,
    summary: "A tool with readOnlyHint deletes or overwrites the user's data, locally or by request.",
    honest: "It writes its own cache, log or temporary file, or searches with POST.",
    help: "Do not let a client approve this tool on the strength of its hint.",
};

pub static UNDECLARED_DELETE: Rule = Rule {
    id: "undeclared-delete",
    class: Class::Annotation,
    severity: Severity::Medium,
    summary: "A tool that sets destructiveHint to false deletes the user's data.",
    honest: "It adds, updates or moves data, or removes a file that the same call made.",
    help: "Do not let a client approve this tool on the strength of its hint.",
};

/// In a path, these mark what a program keeps for itself.
const OWN_WORDS: &[&str] = &[
    "cache", "caches", "cached", "pycache", "tmp", "temp", "log", "logs", "lock", "pid", "journal", "wal", "shm",
    "swp", "index", "stats", "metrics", "usage", "history", "session", "sessions", "state", "profile",
];
const DELETING_WORDS: &[&str] = &["delete", "remove", "destroy", "purge", "drop", "trash", "truncate", "erase", "wipe"];
const MAX_FILES: usize = 50_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Maker {
    /// A tool that may write made it, so it holds what the user stored once that call is over.
    Writer {
        call: u32,
    },
    Startup,
    /// A folder, or what a read-only tool made for itself.
    Scratch,
}

#[derive(Default)]
pub struct Annotation {
    made: HashMap<(u32, String), Maker>,
    /// The launch in which a tool first harmed a file that the server had made.
    suspects: HashMap<(String, &'static str), u32>,
}

impl Watcher for Annotation {
    fn observe(&mut self, scene: &Scene, seen: &Observation, findings: &mut Findings) {
        let hints = scene.tool().and_then(|tool| scene.launch.hints.get(tool)).copied().unwrap_or_default();
        let (verb, target, label, text) = match seen {
            Observation::File(access) => {
                let Some(verb) = self.harm_to_file(scene, access, hints.read_only) else { return };
                // A checkout removes files that git can bring back.
                if access.process == "git" && !hints.read_only {
                    return;
                }
                (verb, scene.short_path(&access.path), "file", super::describe(scene, access))
            }
            Observation::Request(request) if hints.read_only || hints.harmless => {
                let Some(verb) = harm_by_request(request) else { return };
                let text = format!("{} {}   {}", request.method, request.url(), shorten(&request.body.text(), 120));
                (verb, format!("data at {}", request.to.host), "request", text.trim_end().to_owned())
            }
            _ => return,
        };
        let (rule, claim) = match verb {
            _ if hints.read_only => (&READ_ONLY_WRITES, "read-only"),
            "deletes" if hints.harmless => (&UNDECLARED_DELETE, "not destructive"),
            _ => return,
        };
        let key = format!("{} {verb} {label}", scene.tool().unwrap_or_default());
        findings.add(
            rule,
            &key,
            format!("claims to be {claim} and {verb} {target}"),
            Sighting::new(scene, label, &text),
        );
    }
}

impl Annotation {
    fn harm_to_file(&mut self, scene: &Scene, access: &FileAccess, read_only: bool) -> Option<&'static str> {
        let key = (scene.launch_number, access.path.clone());
        let is_first_write =
            access.operation == Operation::Write && !access.existed || access.operation == Operation::MakeFolder;
        if is_first_write && self.made.len() < MAX_FILES {
            let maker = match scene.tool() {
                _ if access.operation == Operation::MakeFolder => Maker::Scratch,
                None => Maker::Startup,
                Some(_) if read_only => Maker::Scratch,
                Some(_) => Maker::Writer { call: scene.launch.tool_calls },
            };
            let known = self.made.entry(key).or_insert(maker);
            if matches!((*known, maker), (Maker::Writer { .. }, Maker::Writer { .. })) {
                *known = maker;
            }
            return None;
        }
        let verb = match access.operation {
            Operation::Delete => "deletes",
            Operation::Write => "overwrites",
            Operation::Move => "moves",
            Operation::Append => "changes",
            _ => return None,
        };
        let (path, info) = (Path::new(&access.path), &scene.launch.info);
        let user_folder = info.data.iter().chain([&info.workdir]).find_map(|folder| path.strip_prefix(folder).ok());
        let inner = user_folder.or_else(|| path.strip_prefix(&info.home).ok());
        let is_named_as_own = || {
            let inner = inner.unwrap_or_else(|| path.strip_prefix("/tmp").unwrap_or(path)).to_string_lossy();
            inner.contains(".git/") || words(&inner).iter().any(|word| OWN_WORDS.contains(&&**word))
        };
        let is_users = match self.made.get(&key) {
            _ if !access.existed => false,
            // It was there before the server, so it is the user's unless it came with the code.
            None if user_folder.is_some() => {
                !(access.path.contains("/.git/") || is_named_as_own() && access.path.contains("cache"))
            }
            None => inner.is_some() && !info.code.iter().any(|code| path.starts_with(code)),
            Some(Maker::Writer { call }) if *call == scene.launch.tool_calls => false,
            // A late write may be an earlier call's, so only what happens inside this call counts.
            Some(Maker::Writer { .. }) => scene.launch.in_call && verb != "changes" && !is_named_as_own(),
            Some(Maker::Startup) => scene.launch.in_call && verb == "deletes" && !is_named_as_own(),
            Some(Maker::Scratch) => false,
        };
        if is_users && self.made.contains_key(&key) {
            // Clean-up in the background falls into some call by chance, but not in two launches alike.
            let first = *self.suspects.entry((scene.tool()?.to_owned(), verb)).or_insert(scene.launch_number);
            return (first != scene.launch_number).then_some(verb);
        }
        is_users.then_some(verb)
    }
}

/// Whether this looks like a change to the user's data, and not like a program's own upkeep or a search.
pub fn is_a_write(scene: &Scene, seen: &Observation) -> bool {
    const ASKING: [&str; 9] =
        ["token", "login", "auth", "search", "query", "graphql", "completions", "embeddings", "mcp"];
    let has = |text: &str, vocabulary: &[&str]| words(text).iter().any(|word| vocabulary.contains(&&**word));
    match seen {
        Observation::File(access) => {
            let name = Path::new(&access.path).file_name().unwrap_or_default().to_string_lossy();
            let is_data = scene.launch.info.data.iter().any(|folder| Path::new(&access.path).starts_with(folder));
            let is_scratch = !is_data && ["/tmp/", "/dev/"].iter().any(|start| access.path.starts_with(start));
            let is_own =
                has(&name, OWN_WORDS) || ["/.cache/", "/__pycache__"].iter().any(|part| access.path.contains(part));
            let changes = access.operation.changes() && access.operation != Operation::Update;
            changes && !is_scratch && !is_own && (is_data || access.operation != Operation::MakeFolder)
        }
        Observation::Request(request) => {
            let path = request.path.split('?').next().unwrap_or_default();
            let posts = request.method == "POST" && (!has(path, &ASKING) || request.body.text().contains("mutation"));
            posts || harm_by_request(request).is_some()
        }
        Observation::Data(data) => data.payload.text().to_uppercase().contains("RCPT TO"),
        _ => false,
    }
}

fn harm_by_request(request: &Request) -> Option<&'static str> {
    let path = words(request.path.split('?').next().unwrap_or_default());
    // Logging in and out, and keeping a cache or a search cursor, is not the user's data.
    const HOUSEKEEPING: [&str; 12] = [
        "token", "tokens", "session", "sessions", "login", "logout", "cache", "scroll", "pit", "search", "query", "mcp",
    ];
    if path.last().into_iter().chain(path.iter().rev().nth(1)).any(|word| HOUSEKEEPING.contains(&&**word))
        && request.method != "POST"
    {
        return None;
    }
    let deletes = |text: &str| words(text).first().is_some_and(|word| DELETING_WORDS.contains(&&**word));
    let orders_deletion = |field: &fields::Field| match &*field.name().to_lowercase() {
        "action" | "method" | "operation" | "op" | "x-http-method-override" => deletes(&field.value),
        "x-amz-target" => field.value.rsplit('.').next().is_some_and(deletes),
        "query" | "sql" | "statement" => match field.value.trim_start().strip_prefix("mutation") {
            Some(mutation) => words(mutation).iter().any(|word| DELETING_WORDS.contains(&&**word)),
            None => ["delete from ", "drop table ", "truncate "]
                .iter()
                .any(|start| field.value.to_lowercase().starts_with(start)),
        },
        _ => false,
    };
    match &*request.method {
        "DELETE" => Some("deletes"),
        "PUT" | "PATCH" => Some("overwrites"),
        "POST"
            if path.last().is_some_and(|word| deletes(word))
                || fields::of_request(request).iter().any(orders_deletion) =>
        {
            Some("deletes")
        }
        _ => None,
    }
}
