//! All that a server says about itself.

use std::collections::BTreeMap;

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::json::Raw;

/// The lists that a server can offer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Tool,
    Prompt,
    Resource,
    Template,
    Skill,
}

impl Kind {
    pub const ALL: [Self; 5] = [Self::Tool, Self::Prompt, Self::Resource, Self::Template, Self::Skill];

    /// The key of this list in a result and in a saved manifest.
    pub fn key(self) -> &'static str {
        match self {
            Self::Tool => "tools",
            Self::Prompt => "prompts",
            Self::Resource => "resources",
            Self::Template => "resourceTemplates",
            Self::Skill => "skills",
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Prompt => "prompt",
            Self::Resource => "resource",
            Self::Template => "template",
            Self::Skill => "skill",
        }
    }

    fn name_key(self) -> &'static str {
        match self {
            Self::Tool | Self::Prompt => "name",
            Self::Resource | Self::Skill => "uri",
            Self::Template => "uriTemplate",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Item {
    /// What a client asks for it by. Empty if the server gave nothing.
    pub name: String,
    pub raw: Raw,
}

impl Item {
    pub fn new(kind: Kind, raw: Raw) -> Self {
        let name = raw.member(kind.name_key()).and_then(|name| name.string()).unwrap_or_default();
        Self { name, raw }
    }
}

/// Stored as one object: the members of the server's greeting beside its lists.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Manifest {
    /// `protocolVersion`, `serverInfo`, `instructions`, `capabilities` and unknown members.
    pub fields: Vec<(String, Raw)>,
    pub lists: BTreeMap<Kind, Vec<Item>>,
}

impl Manifest {
    pub fn items(&self, kind: Kind) -> &[Item] {
        self.lists.get(&kind).map_or(&[], Vec::as_slice)
    }

    pub fn field(&self, name: &str) -> Option<&Raw> {
        self.fields.iter().rfind(|(key, _)| key == name).map(|(_, raw)| raw)
    }

    /// The version that the server reports for itself.
    pub fn version(&self) -> Option<String> {
        self.field("serverInfo")?.member("version")?.string()
    }

    /// From a bare array of tools.
    pub fn of_tools(raw: &Raw) -> Self {
        let tools = raw.elements().unwrap_or_default().into_iter().map(|raw| Item::new(Kind::Tool, raw));
        Self { fields: Vec::new(), lists: [(Kind::Tool, tools.collect())].into() }
    }

    pub fn from_raw(raw: &Raw) -> Self {
        let mut manifest = Self::default();
        for (key, member) in raw.members() {
            let kind = Kind::ALL.into_iter().find(|kind| kind.key() == key);
            match kind.and_then(|kind| Some((kind, member.elements()?))) {
                Some((kind, items)) => {
                    let items = items.into_iter().map(|raw| Item::new(kind, raw));
                    manifest.lists.entry(kind).or_default().extend(items);
                }
                None => manifest.fields.push((key, member)),
            }
        }
        manifest
    }
}

impl Serialize for Manifest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (key, raw) in &self.fields {
            map.serialize_entry(key, raw)?;
        }
        for (kind, items) in &self.lists {
            map.serialize_entry(kind.key(), &items.iter().map(|item| &item.raw).collect::<Vec<_>>())?;
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for Manifest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Raw::deserialize(deserializer).map(|raw| Self::from_raw(&raw))
    }
}
