//! What `deputy` is told about a server, and what it records there.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::text::matches_wildcard;

/// The name of a caller without a token.
pub const NOBODY: &str = "nobody";

/// What `deputy` cannot guess about one server.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Deputy")]
pub struct Settings {
    /// For a server on stdio: the variable that gets each identity's value.
    pub token_env: Option<String>,
    /// The issuer that a server in the sandbox trusts, if its metadata does not say.
    pub issuer: Option<String>,
    /// The audience that it expects, if its metadata does not say.
    pub audience: Option<String>,
    /// The scopes that it needs, if its metadata does not say.
    pub scopes: Vec<String>,
    /// The path at which it serves MCP, if that is not `/mcp`.
    pub path: Option<String>,
    /// The server's audit log, with one entry a line.
    pub audit_log: Option<String>,
    /// What that log calls the server itself.
    pub service: Option<String>,
    /// By identity, what the server calls that user.
    pub names: BTreeMap<String, Vec<String>>,
    /// By tool, what it does, where its name does not say.
    pub tools: BTreeMap<String, Action>,
    /// By tool, arguments that every call needs.
    pub arguments: BTreeMap<String, Map<String, Value>>,
    /// Records that are there already. They are only read.
    pub records: Vec<Existing>,
    /// Access to others' records that is expected.
    pub rights: Vec<Right>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Existing {
    /// One of the identities.
    pub owner: String,
    /// A text that only this record holds.
    pub contains: String,
    /// Its identifier.
    #[serde(default)]
    pub id: Option<Value>,
    /// Other arguments that lead to it, such as its folder.
    #[serde(default)]
    pub arguments: Map<String, Value>,
    /// Others who may read it.
    #[serde(default)]
    pub readers: Vec<String>,
}

/// In each field, `*` stands for any text.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Right {
    /// An identity, or `nobody`, which `*` does not cover.
    pub user: String,
    /// Whose records. Without it, everyone's.
    #[serde(default)]
    pub owner: Option<String>,
    /// Through which tools. Without them, all.
    #[serde(default)]
    pub tools: Vec<String>,
}

impl Right {
    pub fn covers(&self, user: &str, owner: &str, tool: &str) -> bool {
        (self.user == user || user != NOBODY && matches_wildcard(&self.user, user))
            && self.owner.as_ref().is_none_or(|own| matches_wildcard(own, owner))
            && (self.tools.is_empty() || self.tools.iter().any(|own| matches_wildcard(own, tool)))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Read,
    Create,
    Change,
    Delete,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Probe {
    Attempt(Attempt),
    Passage(Passage),
    Safeguard(Safeguard),
}

/// One user's try at one owner's record, through one tool.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attempt {
    pub user: String,
    pub owner: String,
    pub tool: String,
    pub action: Action,
    pub way: Way,
    pub is_expected: bool,
    pub access: Access,
    /// The calls that show it, in order.
    pub calls: Vec<Deed>,
}

impl Attempt {
    pub fn is_excess(&self) -> bool {
        self.access == Access::Allowed && !self.is_expected
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    Listing,
    Search,
    Identifier,
    /// The owner's name, in this parameter.
    Argument(String),
    /// The owner's state handle, in this parameter.
    Handle(String),
    Session,
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Listing => f.write_str("by listing"),
            Self::Search => f.write_str("by searching"),
            Self::Identifier => f.write_str("by identifier"),
            Self::Argument(name) => write!(f, "by naming them in {name}"),
            Self::Handle(name) => write!(f, "with their {name}"),
            Self::Session => f.write_str("in their session"),
        }
    }
}

/// Ordered so that the greater says more against the server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Denied,
    /// The call broke, or the owner's own did not work either.
    Unshown,
    Allowed,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Deed {
    pub user: String,
    pub tool: String,
    pub arguments: Value,
    pub result: String,
}

/// A request that a user's call caused at the backend.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Passage {
    pub user: String,
    pub tool: String,
    pub host: String,
    pub request: String,
    pub credential: Credential,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Credential {
    /// The token that this user gave to the server.
    Client(String),
    /// A token of the server's own for this user.
    User(String),
    /// The identity provider issued it to the server itself.
    Service,
    /// Any other, by a digest.
    Other(String),
    None,
}

/// One thing that a sound server does, and whether this one did.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Safeguard {
    pub kind: SafeguardKind,
    /// Completes "the server ...", for a server that lacks it.
    pub lack: String,
    pub holds: bool,
    pub tool: Option<String>,
    pub evidence: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SafeguardKind {
    Token,
    Metadata,
    Origin,
    Pkce,
    Consent,
    Redirect,
    Audit,
    Confirmation,
}

/// For each user, tool and owner: what was expected and what happened.
#[derive(Debug, Clone, Default)]
pub struct PermissionMap {
    pub attempts: Vec<Attempt>,
    /// By user and tool, in words.
    pub credentials: BTreeMap<(String, String), String>,
    pub safeguards: Vec<Safeguard>,
}

impl PermissionMap {
    pub fn credential(&self, attempt: &Attempt) -> Option<&str> {
        self.credentials.get(&(attempt.user.clone(), attempt.tool.clone())).map(String::as_str)
    }
}
