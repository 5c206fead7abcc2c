//! All that a server says about itself.

use std::collections::BTreeMap;

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::json::{self, Raw, TooComplex};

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

    /// The request for this list.
    pub fn method(self) -> &'static str {
        match self {
            Self::Tool => "tools/list",
            Self::Prompt => "prompts/list",
            Self::Resource => "resources/list",
            Self::Template => "resources/templates/list",
            Self::Skill => "skills/list",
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

    pub fn name_key(self) -> &'static str {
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

    /// Each field and item with its path, such as `tools/send_mail`, and its name.
    pub fn entries(&self) -> impl Iterator<Item = (String, &str, &Raw)> {
        let fields = self.fields.iter().map(|(key, raw)| (key.replace('/', "%2F"), "", raw));
        let items = self.lists.iter().flat_map(|(kind, items)| {
            items.iter().map(|item| (format!("{}/{}", kind.key(), item.name), &*item.name, &item.raw))
        });
        fields.chain(items)
    }

    /// Reads a saved manifest, a bare `tools/list` result or array, or its JSON-RPC envelope.
    pub fn from_text(text: &str) -> Result<Self, String> {
        let raw = Raw::parse(text).map_err(|error| format!("it is not JSON: {error}"))?;
        // Entries are looked at one by one, so only their depth needs a limit.
        if json::measure(text.as_bytes()) == Err(TooComplex::Depth) {
            return Err(format!("it {}", TooComplex::Depth));
        }
        let mut manifest = Self::from_raw(&raw);
        if let Some(tools) = raw.elements() {
            manifest.lists.insert(Kind::Tool, tools.into_iter().map(|raw| Item::new(Kind::Tool, raw)).collect());
        } else if let Some(result) = manifest.field("result").filter(|_| manifest.lists.is_empty()) {
            manifest = Self::from_raw(result);
        }
        if manifest.lists.values().flatten().all(|item| item.name.is_empty())
            && manifest.field("instructions").is_none()
        {
            return Err("it is no manifest: it lists no tool, prompt or resource".to_owned());
        }
        if manifest.field("nextCursor").is_some_and(|cursor| !cursor.is_null()) {
            return Err("it is only the first page of a list; save it whole with `pruefstand manifest`".to_owned());
        }
        Ok(manifest)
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
