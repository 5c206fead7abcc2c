//! What each tool is for. A tool counts as reading only if its name says so.

mod parameter;
mod sorting;

use pruefstand_core::deputy::Action;
use pruefstand_core::text::words;
use pruefstand_core::verbs::is_in;
use pruefstand_probe::parts::singular;
use serde_json::Value;

pub use self::parameter::{Meaning, Parameter, is_owner_key, noun_of_identifier};
pub use self::sorting::sort;
use crate::{Map, resources};

const MOVING: &str = "move copy rename duplicate clone fork";
/// Parts a nested parameter's name from that of the object around it.
const WITHIN: char = '\u{1}';

/// Arguments as they are sent, with each nested one in its object.
pub fn nested(flat: &Map) -> Map {
    let mut all = Value::Object(Map::new());
    for (name, value) in flat {
        let place =
            name.split(WITHIN).try_fold(&mut all, |own, key| (own.is_object() || own.is_null()).then(|| &mut own[key]));
        place.filter(|own| own.is_null()).into_iter().for_each(|own| *own = value.clone());
    }
    all.as_object().cloned().unwrap_or_default()
}

fn stems(name: &str) -> Vec<String> {
    words(name).iter().map(|word| singular(word)).collect()
}

pub struct Tool {
    pub name: String,
    pub action: Action,
    /// It makes no record, and hands out a handle.
    pub begins: bool,
    pub nouns: Vec<String>,
    pub parameters: Vec<Parameter>,
    /// From the configuration.
    pub fixed: Map,
}

impl Tool {
    pub fn having(&self, meaning: &Meaning) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(move |own| own.meaning == *meaning)
    }

    pub fn has(&self, meaning: &Meaning) -> bool {
        self.having(meaning).next().is_some()
    }

    pub fn identifiers(&self) -> impl Iterator<Item = (&Parameter, &String)> {
        self.parameters
            .iter()
            .filter_map(|own| if let Meaning::Identifier(noun) = &own.meaning { Some((own, noun)) } else { None })
    }

    /// The parameters that say whose records are meant.
    pub fn scopes(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(|own| matches!(own.meaning, Meaning::Owner | Meaning::Place(_)))
    }

    /// Whether its name has one of these words.
    pub fn says(&self, any: &str) -> bool {
        stems(&self.name).iter().any(|word| is_in(any, word))
    }

    /// It leaves a record in a new place, or a second one.
    pub fn moves(&self) -> bool {
        self.action == Action::Change && self.says(MOVING)
    }

    pub fn needs_a_record(&self) -> bool {
        self.identifiers().any(|(own, _)| own.is_required)
            || self.action != Action::Create && self.having(&Meaning::Name).any(|own| own.is_required)
    }

    /// Whether its name promises all records of this kind, as `list_notes` does and `list_shared_notes` does not.
    pub fn finds_every(&self, kind: &[String]) -> bool {
        self.says("list search find query")
            && !resources::is_request(&self.name)
            && matches!(&self.nouns[..], [noun] if kind.contains(noun))
    }

    pub fn describes_the_user(&self) -> bool {
        self.says("whoami me myself identity")
            || self.says("profile user account")
                && !self.says("list search find")
                && self.parameters.iter().all(|own| !own.is_required)
    }
}
