//! `pruefstand.yaml`: the servers, what each may do, and the findings that were accepted.

mod edit;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};

pub use self::edit::{scalar, with_acceptance, with_server, with_writes};
use crate::text::suggestion;
use crate::{HostPattern, Severity, yaml};

pub const FILE: &str = "pruefstand.yaml";

/// Every key at the top of the file: ours, and then promptfoo's.
pub const KEYS: &str = "servers accepted rules deputy guard canaries acceptance fixtures shareState $schema description tags providers \
    targets prompts tests scenarios defaultTest outputPath sharing nunjucksFilters env derivedMetrics extensions metadata \
    redteam writeLatestResults tracing basePath evaluateOptions commandLineOptions";

/// The configuration of pruefstand.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// The servers, by name.
    #[serde(deserialize_with = "empty_if_null")]
    pub servers: BTreeMap<String, Entry>,
    /// Findings that do not count, by id.
    #[serde(deserialize_with = "empty_if_null")]
    pub accepted: BTreeMap<String, Acceptance>,
    /// Rules of your own, by name.
    #[serde(deserialize_with = "empty_if_null")]
    pub rules: BTreeMap<String, Pattern>,
    /// What `deputy` cannot guess, by server.
    #[serde(deserialize_with = "empty_if_null")]
    pub deputy: BTreeMap<String, crate::deputy::Settings>,
    /// What `guard` enforces, by server.
    #[serde(deserialize_with = "empty_if_null")]
    pub guard: BTreeMap<String, crate::guard::Settings>,
    /// The keys of a suite, which `eval` reads.
    #[serde(flatten)]
    #[schemars(skip)]
    pub suite: BTreeMap<String, IgnoredAny>,
}

/// One server. In `command`, `url`, `env`, `headers` and `vantages`, `${NAME}` stands for a variable.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Entry {
    /// The command that starts a local server, word by word.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// The address of a remote server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Variables for a local server. One without a value gets a decoy.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, Option<String>>,
    /// Headers for a remote server.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// Expected destinations.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub allow_hosts: Vec<HostPattern>,
    /// Decoy credentials that the server is expected to use.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow_read: Vec<String>,
    /// Tools that may be called where calls have real effects.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow_calls: Vec<String>,
    /// Real folders that the server is shown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mounts: Vec<PathBuf>,
    /// Whether traffic to the allowed hosts is forwarded for real.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub live: bool,
    /// Users of a remote server: `env:VARIABLE` for a bearer token, or `login`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub identities: BTreeMap<String, String>,
    /// Other places to look from: a proxy's address, or a file that `pruefstand manifest` wrote.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub vantages: BTreeMap<String, String>,
    /// Fields that change by themselves. They are reviewed and not pinned.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volatile: Vec<String>,
    /// Whether listed resources are pinned too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pin_resources: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    /// The server that the finding is about.
    pub server: String,
    /// Why it is no cause for concern.
    pub reason: String,
    /// The last day on which this holds, as YYYY-MM-DD.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub expires: Option<jiff::civil::Date>,
    /// Who accepted it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The guard found it, so no run on the bench is expected to.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_production: bool,
}

/// Reports every text of a manifest or result that matches.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pattern {
    /// A regular expression. Begin it with `(?i)` to ignore case.
    pub pattern: String,
    #[serde(default = "high")]
    pub severity: Severity,
    /// Completes "the tool X ...".
    #[serde(default)]
    pub message: Option<String>,
}

fn high() -> Severity {
    Severity::High
}

/// Acceptances expire by UTC, so that a laptop and CI agree.
pub fn today() -> jiff::civil::Date {
    jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date()
}

fn empty_if_null<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {FILE}, which must be UTF-8 text: {0}")]
    Read(io::Error),
    #[error("{FILE}: {0}")]
    Invalid(String),
    #[error(
        "{FILE} is laid out in a way that we cannot add to safely. Add this yourself, and run the command again:\n{0}"
    )]
    Uneditable(String),
}

/// The file's text, which is empty if there is no file.
pub fn read(path: &Path) -> Result<String, Error> {
    fs::read_to_string(path).or_else(|error| {
        if error.kind() == io::ErrorKind::NotFound { Ok(String::new()) } else { Err(Error::Read(error)) }
    })
}

fn is_known_key(key: &str) -> bool {
    KEYS.split(' ').any(|known| known == key)
}

/// Whether a key at the top is the user's own: it begins with `x-`, or holds anchors or targets of `$ref`.
/// One that is nearly a key which the file lacks is a slip, whatever it holds.
pub fn is_free_key(text: &str, key: &str) -> bool {
    let find = |key: &str| yaml::locate(text, &[key.to_owned()]);
    let is_target = |(at, found): (usize, &str)| !text[at + found.len()..].starts_with(char::is_alphanumeric);
    let is_slip = |known: &str| strsim::normalized_damerau_levenshtein(key, known) > 0.7 && !find(known).is_there;
    !is_known_key(key)
        && (key.starts_with("x-")
            || text.match_indices(&format!("#/{key}")).any(is_target)
            || find(key).holds_anchor && !KEYS.split(' ').any(is_slip))
}

impl Config {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let config = yaml::parse::<Option<Self>>(text).map_err(Error::Invalid)?.unwrap_or_default();
        for key in config.suite.keys().filter(|key| !is_known_key(key)) {
            if !is_free_key(text, key) {
                let (line, hint) =
                    (yaml::locate(text, std::slice::from_ref(key)).line, suggestion(key, KEYS.split(' ')));
                return Err(Error::Invalid(format!("unknown field `{key}` at line {line}{hint}")));
            }
        }
        if let Some((name, _)) =
            config.servers.iter().find(|(_, entry)| entry.command.is_empty() == entry.url.is_none())
        {
            return Err(Error::Invalid(format!("the server {name} needs either `command` or `url`")));
        }
        if let Some((id, _)) = config.accepted.iter().find(|(_, acceptance)| acceptance.reason.trim().is_empty()) {
            return Err(Error::Invalid(format!("the acceptance of {id} needs a reason")));
        }
        for (name, rule) in &config.rules {
            regex::Regex::new(&rule.pattern)
                .map_err(|error| Error::Invalid(format!("the pattern of the rule {name}: {error}")))?;
        }
        Ok(config)
    }

    pub fn schema() -> serde_json::Value {
        schemars::schema_for!(Self).to_value()
    }
}
