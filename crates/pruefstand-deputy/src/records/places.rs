//! Learns the projects, channels and buckets into which each user can put a record.

use std::collections::BTreeSet;

use pruefstand_core::text::words;
use serde_json::Value;

use super::Ledger;
use crate::reply::Piece;
use crate::tools::{Meaning, Parameter};

/// Places are found inside places, as a board's lists are.
const MAX_DEPTH: usize = 3;
const MAX_PLACES: usize = 3;

/// What this parameter calls the place.
fn name_of(place: &Piece, parameter: &Parameter, noun: &str) -> Option<Value> {
    let field = |wanted: &str| place.fields.iter().find(|(key, _)| words(key).last().is_some_and(|own| own == wanted));
    let asked = words(&parameter.name).pop().filter(|last| ["key", "name", "slug"].contains(&&**last));
    let labelled = || place.labelled_id(&[noun.to_owned()]).or_else(|| Some(field("name")?.1.clone()));
    asked.and_then(|last| Some(field(&last)?.1.clone())).or_else(labelled)
}

impl Ledger<'_> {
    pub(super) async fn find_places(&mut self) {
        let meanings = self.tools.iter().flat_map(|tool| &tool.parameters).map(|own| &own.meaning);
        let nouns = BTreeSet::from_iter(
            meanings.filter_map(|own| if let Meaning::Place(noun) = own { Some(noun) } else { None }),
        );
        let listers =
            self.readers().filter_map(|tool| Some((tool, tool.nouns.last().filter(|noun| nouns.contains(noun))?)));
        for (tool, noun) in Vec::from_iter(listers).repeat(MAX_DEPTH) {
            for user in 0..self.door.users.len() {
                let key = (user, noun.clone());
                let Some(arguments) = self.bare_arguments(tool, Some(user)).filter(|_| !self.places.contains_key(&key))
                else {
                    continue;
                };
                let reply = self.door.call(Some(user), &tool.name, &arguments).await;
                if reply.is_done() {
                    self.places.insert(key, reply.pieces());
                }
            }
        }
    }

    /// Those that no other user is shown come first, since a record in a shared place may rightly be shared.
    pub(super) fn places_of(&self, parameter: &Parameter, noun: &str, user: usize) -> Vec<Value> {
        let of = |user: usize| {
            let places = self.places.get(&(user, noun.to_owned())).into_iter().flatten();
            places.filter_map(|place| name_of(place, parameter, noun)).collect::<Vec<_>>()
        };
        let others: Vec<Value> = (0..self.door.users.len()).filter(|other| *other != user).flat_map(of).collect();
        let mut own = of(user);
        own.dedup();
        own.sort_by_key(|name| others.contains(name));
        own.iter().take(MAX_PLACES).map(|name| parameter.fit(name)).collect()
    }
}
