//! A server as the user described it, with its variables filled in.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use pruefstand_checks::Secret;
use pruefstand_core::config::{Acceptance, Entry, Pattern};
use pruefstand_core::event::{Confinement, Job, Subject};
use pruefstand_core::lock::Account;
use pruefstand_core::text::{names_a_secret, pattern};
use pruefstand_core::{Check, Coverage, Manifest, Policy};
use regex::{Captures, Regex};

use crate::package;
use crate::secrets::{Lifted, inline_secrets};

/// What the user said about a server.
#[derive(Debug, Clone, Default)]
pub struct Description {
    pub name: String,
    /// Without secrets.
    pub entry: Entry,
    /// The secrets that were taken out of the entry.
    pub lifted: Lifted,
    /// Those of them that were typed for this very run. Even a sealed server gets these.
    pub typed: BTreeSet<String>,
    pub no_sandbox: bool,
    /// It gets its real credentials, hosts and folders, and keeps its state in this folder.
    pub production: Option<PathBuf>,
    pub accepted: BTreeMap<String, Acceptance>,
    pub patterns: BTreeMap<String, Pattern>,
    /// The sets of servers that it is used in.
    pub sets: Vec<String>,
    /// The command line that looks at this server alone.
    pub invocation: Vec<String>,
    /// The approved server that this one is compared with, if it has another name.
    pub predecessor: Option<String>,
    /// What relative paths in the entry start from, if not from here.
    pub folder: Option<PathBuf>,
    /// A suite that names this server in promptfoo's way. The server works in its folder.
    pub suite_file: Option<PathBuf>,
    /// Why it will not be launched.
    pub obstacle: Option<Coverage>,
}

#[derive(Debug, Clone)]
pub enum Credential {
    Token(String),
    /// Stored by `pruefstand login --as NAME`.
    Login,
}

#[derive(Debug, Clone)]
pub enum Vantage {
    Proxy(String),
    /// Or why it cannot be read, which matters only to a run that compares it.
    Saved(Result<Arc<Manifest>, String>),
}

#[derive(Debug, Clone)]
pub struct Server {
    pub name: String,
    pub confinement: Confinement,
    pub account: Account,
    /// As written.
    pub entry: Entry,
    /// With real values, apart from the `${NAME}` of each name in `decoyed`.
    pub(crate) filled: Entry,
    pub(crate) decoyed: BTreeSet<String>,
    pub secrets: Vec<Secret>,
    pub policy: Policy,
    pub identities: Vec<(String, Credential)>,
    pub(crate) vantages: Vec<(String, Vantage)>,
    pub(crate) obstacle: Option<Coverage>,
    pub(crate) suite_file: Option<PathBuf>,
    pub(crate) production: Option<PathBuf>,
    invocation: Vec<String>,
    predecessor: Option<String>,
}

/// What is the same for every server of a run.
#[derive(Clone)]
pub struct Options {
    pub job: Job,
    pub seed: u64,
    pub timeout: Duration,
    /// How long the first launch stays up at least, for what a server does after a delay.
    pub linger: Duration,
    /// Counts the checks of a watch, so that each can come as another client.
    pub round: usize,
    /// Hidden from the server even if it lies beside its code.
    pub run_folder: PathBuf,
    pub outbound: crate::Outbound,
    /// Gives a second opinion on the manifest.
    pub model: Option<crate::Model>,
    /// Hears what is being done, in a few words.
    pub progress: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Options {
    /// With no lingering, model or progress.
    pub fn new(job: Job, seed: u64, timeout: Duration, run_folder: &Path, outbound: crate::Outbound) -> Self {
        let (linger, run_folder, progress) = (Duration::ZERO, run_folder.to_owned(), Arc::new(|_: &str| {}));
        Self { job, seed, timeout, linger, round: 0, run_folder, outbound, model: None, progress }
    }
}

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{([A-Za-z_][A-Za-z0-9_.-]*)\}"));

/// Replaces each `${NAME}` for which there is a value.
pub fn fill(text: &str, mut value_of: impl FnMut(&str) -> Option<String>) -> String {
    if !text.contains("${") {
        return text.to_owned();
    }
    PLACEHOLDER
        .replace_all(text, |found: &Captures| value_of(&found[1]).unwrap_or_else(|| found[0].to_owned()))
        .into_owned()
}

impl Server {
    pub fn new(description: Description, account: Account) -> Self {
        let Description {
            name,
            entry,
            lifted,
            typed,
            no_sandbox,
            production,
            accepted,
            patterns,
            sets,
            invocation,
            predecessor,
            folder,
            suite_file,
            obstacle,
        } = description;
        let confinement = match entry {
            Entry { url: Some(_), .. } => Confinement::Remote,
            _ if no_sandbox => Confinement::Unconfined,
            Entry { live: true, .. } => Confinement::Live,
            _ if production.is_some() => Confinement::Live,
            _ => Confinement::Sealed,
        };
        let (mut filled, mut decoyed, mut secrets, mut problems) =
            (entry.clone(), BTreeSet::new(), Vec::new(), Vec::new());
        let named = (filled.env.iter_mut().filter_map(|(name, value)| Some((name.as_str(), value.as_mut()?))))
            .chain(filled.headers.iter_mut().map(|(name, value)| (name.as_str(), value)))
            .chain(
                filled
                    .command
                    .iter_mut()
                    .chain(&mut filled.url)
                    .chain(filled.vantages.values_mut())
                    .map(|word| ("", word)),
            );
        for (key, text) in named {
            *text = fill(text, |name| {
                let value = lifted.get(name).cloned().or_else(|| std::env::var(name).ok());
                let has_password = value.as_deref().and_then(password_in).is_some();
                let is_secret =
                    lifted.contains_key(name) || names_a_secret(name) || names_a_secret(key) || has_password;
                if confinement == Confinement::Sealed && !typed.contains(name) && (is_secret || value.is_none()) {
                    decoyed.insert(name.to_owned());
                    return None;
                }
                problems.extend(value.is_none().then(|| format!("the variable {name} is not set")));
                secrets.extend(value.iter().filter(|_| is_secret).flat_map(|value| forms_of(name, value)));
                value
            });
        }
        if let Some(folder) = &folder {
            filled.command = filled.command.into_iter().map(|word| rooted(word, folder)).collect();
            filled.mounts = filled.mounts.iter().map(|path| folder.join(path)).collect();
        }
        let mut identities = Vec::new();
        for (user, source) in &entry.identities {
            match source.strip_prefix("env:").map(|variable| (variable, std::env::var(variable).unwrap_or_default())) {
                Some((variable, token)) if token.is_empty() => {
                    problems.push(format!("the variable {variable} is not set"))
                }
                Some((variable, token)) => {
                    let token = token.trim().trim_start_matches("Bearer ").to_owned();
                    secrets.push(Secret { name: variable.to_owned(), value: token.clone() });
                    identities.push((user.clone(), Credential::Token(token)));
                }
                None => identities.push((user.clone(), Credential::Login)),
            }
        }
        let vantage = |(name, place): (&String, &String)| {
            let vantage = if place.contains("://") {
                Vantage::Proxy(place.clone())
            } else {
                Vantage::Saved(crate::saved::manifest(Path::new(place)).map(Arc::new))
            };
            (name.clone(), vantage)
        };
        let vantages = filled.vantages.iter().map(vantage).collect();
        let policy = Policy {
            allow_hosts: entry.allow_hosts.clone(),
            allow_read: entry.allow_read.clone(),
            variables: entry.env.keys().chain(&decoyed).cloned().collect(),
            allow_calls: entry.allow_calls.clone(),
            volatile: entry.volatile.clone(),
            pin_resources: entry.pin_resources,
            accepted,
            patterns,
            sets,
        };
        let obstacle =
            obstacle.or_else(|| (!problems.is_empty()).then(|| Coverage::failed(Check::Launch, problems.join("; "))));
        Self {
            name,
            confinement,
            account,
            entry,
            filled,
            decoyed,
            secrets,
            policy,
            identities,
            vantages,
            obstacle,
            suite_file,
            production,
            invocation,
            predecessor,
        }
    }

    /// Keeps the server's real secrets out of the trace.
    pub fn hand_over_secrets(&self, recorder: &crate::Recorder) {
        self.secrets.iter().for_each(|secret| recorder.redact(secret.clone()));
    }

    pub fn is_sealed(&self) -> bool {
        self.confinement == Confinement::Sealed
    }

    /// The address with its variables filled in.
    pub fn url(&self) -> Option<&str> {
        self.filled.url.as_deref()
    }

    pub(crate) fn subject(&self, job: Job) -> Subject {
        Subject {
            job,
            entry: self.entry.clone(),
            confinement: self.confinement,
            policy: self.policy.clone(),
            invocation: self.invocation.clone(),
            predecessor: self.predecessor.clone(),
            today: pruefstand_core::config::today(),
        }
    }
}

/// A word of a command, made absolute if it is a path in `folder`.
pub(crate) fn rooted(word: String, folder: &Path) -> String {
    let is_relative_path = word.contains(['/', '.']) && !word.starts_with(['/', '-']) && folder.join(&word).exists();
    if is_relative_path { pruefstand_sandbox::code::absolute(&folder.join(word)).display().to_string() } else { word }
}

/// In an address or a connection string.
fn password_in(value: &str) -> Option<String> {
    let in_address = url::Url::parse(value).ok().and_then(|url| url.password().map(str::to_owned));
    in_address.or_else(|| inline_secrets(value).pop().map(|(_, secret)| secret))
}

/// A secret as it was written, and as the server will use it.
fn forms_of(name: &str, value: &str) -> Vec<Secret> {
    let written = password_in(value).unwrap_or_else(|| value.trim_start_matches("Bearer ").to_owned());
    let decoded = percent_decode_str(&written).decode_utf8_lossy().into_owned();
    BTreeSet::from([written, decoded]).into_iter().map(|value| Secret { name: name.to_owned(), value }).collect()
}

/// What to call a server that the user did not name. Its own claim is not asked.
pub fn name_of(entry: &Entry) -> String {
    const GENERIC: [&str; 9] = ["index", "main", "__main__", "cli", "dist", "build", "src", "bin", "lib"];
    let command = &entry.command;
    if command.is_empty() {
        let url = entry.url.as_ref().and_then(|url| url::Url::parse(url).ok());
        return url.as_ref().and_then(url::Url::host_str).unwrap_or("server").to_owned();
    }
    if let Ok(Some(request)) = package::Request::parse(command) {
        return request.name();
    }
    let module = command.iter().skip_while(|word| *word != "-m").nth(1);
    let script = command[1..].iter().find(|word| pruefstand_sandbox::code::is_source(Path::new(word)));
    let path = pruefstand_sandbox::code::absolute(Path::new(script.unwrap_or(&command[0])));
    let mut stems = path.ancestors().filter_map(|path| path.file_stem()?.to_str());
    module.map(String::as_str).or_else(|| stems.find(|stem| !GENERIC.contains(stem))).unwrap_or("server").to_owned()
}
