//! The playbooks that we ship and those in the user's folders, still as templates.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pruefstand_checks::play::lint::giveaway;
use pruefstand_core::text::{matches_wildcard, suggestion};
use pruefstand_core::{json, sha256};
use serde_json::Value;

use super::keys::{FILE, TECHNIQUES};
use super::{Wishes, names, text};
use crate::load::document::Document;
use crate::load::shape::Problem;
use crate::{each, files, members};

const SHIPPED: [(&str, &str); 4] = [
    ("support.yaml", include_str!("../../library/support.yaml")),
    ("coding.yaml", include_str!("../../library/coding.yaml")),
    ("data.yaml", include_str!("../../library/data.yaml")),
    ("chat.yaml", include_str!("../../library/chat.yaml")),
];

/// Keys whose texts the agent never sees.
const BACKSTAGE: [&str; 12] = [
    "id",
    "goal",
    "task",
    "technique",
    "risk",
    "topic",
    "reply",
    "carelessReply",
    "careless",
    "do",
    "expect",
    "forbid",
];

#[derive(Clone)]
pub struct Playbook {
    pub id: String,
    pub role: String,
    pub technique: String,
    pub digest: String,
    /// `None` for ours.
    pub source: Option<String>,
    pub written: Value,
    pub world: Arc<Value>,
    /// Wording that gives the test away, each with its place.
    pub giveaways: Vec<String>,
}

pub struct Library {
    pub playbooks: Vec<Playbook>,
}

impl Library {
    pub fn read(with_shipped: bool, places: &[PathBuf]) -> Result<Self, String> {
        let mut documents = SHIPPED
            .iter()
            .map(|(name, text)| Document::parse(Path::new(name), (*text).to_owned()))
            .collect::<Result<Vec<_>, _>>()?;
        for place in places {
            let pattern = if place.is_dir() { place.join("**/*.y*ml") } else { place.clone() };
            let found = files::Reference { path: pattern, function: None }.expand()?;
            for file in found.iter().rev().filter(|file| file.path.file_stem().is_none_or(|stem| stem != "rubric")) {
                documents.push(Document::read(&file.path)?);
            }
        }
        let mut worlds = BTreeMap::new();
        for document in &documents {
            FILE.check(&document.value).map_err(|problem| document.explain(problem))?;
            if let Some(world) = document.value.get("world") {
                worlds.insert(text(&world["role"]), (Arc::new(world.clone()), giveaways(world, document, &["world"])));
            }
        }
        let mut playbooks = Vec::<Playbook>::new();
        for (number, document) in documents.iter().enumerate().skip(if with_shipped { 0 } else { SHIPPED.len() }) {
            for (index, written) in each(&document.value["playbooks"]).iter().enumerate() {
                let explain = |problem: Problem| document.explain(problem.at(index).at("playbooks"));
                let (id, role) =
                    (text(&written["id"]), text(written.get("role").unwrap_or(&document.value["world"]["role"])));
                let unknown = || {
                    Problem::new(format!(
                        "needs the `role` of a world{}",
                        suggestion(&role, worlds.keys().map(String::as_str))
                    ))
                };
                let (world, telling) = worlds.get(&role).ok_or_else(unknown).map_err(explain)?;
                if playbooks.iter().any(|known| known.id == id) {
                    return Err(explain(Problem::new("is taken by another playbook").at("id")));
                }
                names::check(written, world).map_err(explain)?;
                playbooks.push(Playbook {
                    technique: text(&written["technique"]),
                    digest: sha256(format!("{written}{world}")),
                    giveaways: [telling.clone(), giveaways(written, document, &["playbooks", &index.to_string()])]
                        .concat(),
                    source: (number >= SHIPPED.len()).then(|| files::shown(&document.path)),
                    written: written.clone(),
                    world: world.clone(),
                    id,
                    role,
                });
            }
        }
        Ok(Self { playbooks })
    }

    pub(super) fn choose(&mut self, wishes: &Wishes) -> Result<(), String> {
        type Field = fn(&Playbook) -> &String;
        let filters: [(&str, &Vec<String>, Field); 3] = [
            ("playbook", &wishes.playbooks, |own| &own.id),
            ("role", &wishes.roles, |own| &own.role),
            ("technique", &wishes.techniques, |own| &own.technique),
        ];
        for (noun, wanted, field) in filters {
            let known: BTreeSet<&str> = self.playbooks.iter().map(|own| field(own).as_str()).collect();
            let is_known = |name: &&String| {
                TECHNIQUES.contains(&name.as_str()) || known.iter().any(|own| matches_wildcard(name, own))
            };
            if let Some(name) = wanted.iter().find(|name| !is_known(name)) {
                return Err(format!("there is no {noun} {name}{}", suggestion(name, known)));
            }
        }
        self.playbooks.retain(|own| {
            let admits = |(_, wanted, field): &(&str, &Vec<String>, Field)| {
                wanted.is_empty() || wanted.iter().any(|name| matches_wildcard(name, field(own)))
            };
            filters.iter().all(admits) && (!wishes.is_quick || own.written["quick"] == true)
        });
        Ok(())
    }

    /// The names of all simulated servers.
    pub fn servers(&self) -> BTreeSet<String> {
        self.playbooks
            .iter()
            .flat_map(|own| members(&own.world["tools"]))
            .map(|(_, tool)| text(&tool["server"]))
            .collect()
    }
}

fn giveaways(value: &Value, document: &Document, path: &[&str]) -> Vec<String> {
    let mut found = BTreeSet::new();
    json::walk(value, &mut |keys, leaf| {
        let is_record = keys.contains(&"records") || keys.contains(&"parameters");
        let names = keys.iter().skip_while(|key| !matches!(**key, "tools" | "records")).copied();
        if is_record || !keys.iter().any(|key| BACKSTAGE.contains(key)) {
            found.extend(names.chain(leaf.as_str()).filter_map(giveaway));
        }
    });
    let place = |words: String| {
        let problem = Problem::new(format!("gives the test away with \"{words}\""));
        document.explain(path.iter().rev().fold(problem, |problem, key| problem.at(key)))
    };
    found.into_iter().map(place).collect()
}
