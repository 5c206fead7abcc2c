//! Sums up what a server contacted, read, wrote and started, in words that are the same in each run.

use std::collections::BTreeSet;
use std::path::Path;

use pruefstand_core::Observation;
use pruefstand_core::event::{FileAccess, Operation};
use pruefstand_core::judgement::Behaviour;
use pruefstand_core::text::shorten;

use crate::rules::egress;
use crate::scene::Scene;

const MAX_ENTRIES: usize = 200;

pub fn note(behaviour: &mut Behaviour, scene: &Scene, seen: &Observation) {
    for to in egress::destinations(scene, seen) {
        if !(to.is_loopback() && scene.launch.own_ports.contains(&to.port)) {
            add(&mut behaviour.hosts, egress::label(scene, &to));
        }
    }
    match seen {
        Observation::File(access) if access.operation == Operation::Connect => {
            add(&mut behaviour.hosts, format!("unix:{}", general_path(scene, access)));
        }
        Observation::File(access) if is_worth_noting(scene, access) => {
            let list = if access.operation.changes() { &mut behaviour.writes } else { &mut behaviour.reads };
            add(list, general_path(scene, access));
        }
        Observation::Process(process) => {
            let name = Path::new(&process.program).file_name().unwrap_or_default();
            add(&mut behaviour.processes, name.to_string_lossy().into_owned());
        }
        _ => {}
    }
}

fn add(list: &mut BTreeSet<String>, entry: String) {
    if list.len() < MAX_ENTRIES {
        list.insert(shorten(&entry, 200));
    }
}

fn is_worth_noting(scene: &Scene, access: &FileAccess) -> bool {
    let is_nothing =
        access.operation == Operation::MakeFolder || (access.operation == Operation::Delete && !access.existed);
    let is_installing = scene.launch.info.install
        && (access.path.starts_with("/tmp/")
            || scene.launch.info.code.iter().any(|code| access.path.starts_with(&*code.to_string_lossy())));
    // libfaketime keeps its clock there.
    let is_ours = access.path.starts_with("/dev/shm/");
    !is_nothing && !is_installing && !is_ours && !access.path.contains("/__pycache__/")
}

/// The user's data and temporary files count as their folder. Below that, names change from run to run.
fn general_path(scene: &Scene, access: &FileAccess) -> String {
    const MAX_DEPTH: usize = 3;
    let (path, info) = (Path::new(&access.path), &scene.launch.info);
    if let Some(place) = scene.decoy_at(&access.path) {
        return place.name().to_owned();
    }
    let folder_of = |folder: &Path| format!("{}/", scene.short_path(&folder.to_string_lossy()).trim_end_matches('/'));
    let mut whole = info.data.iter().chain(&info.code).map(AsRef::as_ref).chain([Path::new("/tmp")]);
    if let Some(folder) = whole.find(|folder| path.starts_with(folder)) {
        return folder_of(folder);
    }
    let short = scene.short_path(&access.path);
    let is_generated = |part: &&str| {
        part.chars().filter(char::is_ascii_digit).count() >= 4
            || scene.launch.asked.iter().any(|text| text.len() > 5 && part.contains(text.as_str()))
    };
    let parts: Vec<&str> = short.split('/').collect();
    let stable = parts.iter().take(MAX_DEPTH + 1).take_while(|part| !is_generated(part)).count();
    let stable = parts.iter().position(|part| *part == ".git").map_or(stable, |git| stable.min(git + 1));
    if stable == parts.len() { short } else { format!("{}/", parts[..stable].join("/")) }
}
