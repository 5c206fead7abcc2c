//! Turns a sandbox for vetting into one for real use: no made-up data, real folders and credentials,
//! and state that lasts. The decoy secrets stay.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use pruefstand_core::event::Place;
use pruefstand_core::{config, lock, run, sha256};
use pruefstand_sandbox::{Access, Layers, Limits};

use crate::Server;
use crate::stage::Stage;

const LIMITS: Limits = Limits { memory_mib: 8192, tasks: 4096, disk_mib: 4096 };

/// `own_folders` are those of the files that its arguments and variables name.
pub fn adapt(stage: &mut Stage, server: &Server, state: &Path, own_folders: &[PathBuf]) -> Result<(), String> {
    let has_content =
        |path: &&PathBuf| path.is_absolute() && fs::read_dir(path).is_ok_and(|mut all| all.next().is_some());
    if let Some(path) = stage.exposure.decoy_folders.iter().find(has_content).or(stage.exposure.withheld.first()) {
        let hint = if path.is_file() { ", or mount its folder if the server replaces the file" } else { "" };
        let (path, name) = (path.display(), &server.name);
        return Err(format!(
            "it is given {path}, which it was not approved to see; run `pruefstand approve {name} --mount {path}`{hint}"
        ));
    }
    let (home, decoys): (_, Vec<PathBuf>) = (stage.account.home(), stage.decoys.paths().map(Path::to_owned).collect());
    let is_made_up =
        |path: &PathBuf| path.starts_with(&home) || stage.data.iter().any(|folder| path.starts_with(folder));
    stage.policy.files.retain(|file| decoys.contains(&file.path) || !is_made_up(&file.path));
    show_real_credentials(stage, server);
    let mounts: Vec<PathBuf> = server.filled.mounts.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let policy = &mut stage.policy;
    git_author(&mounts).into_iter().for_each(|text| policy.plant(home.join(".gitconfig"), text, false));
    policy.views.retain(|view| view.access != Access::Empty);
    policy
        .views
        .iter_mut()
        .filter(|view| mounts.contains(&view.source))
        .for_each(|view| view.access = Access::Writable);
    // With these it could approve itself, or rewrite its own record.
    let ours = [lock::FILE, config::FILE, run::RUNS.trim_end_matches("/runs")].map(PathBuf::from);
    policy
        .hidden
        .extend(ours.iter().map(PathBuf::as_path).chain(state.parent()).filter_map(|path| path.canonicalize().ok()));
    policy.limits = LIMITS;

    let folders = stage.exposure.decoy_folders.iter().filter(|folder| folder.is_absolute()).chain(own_folders);
    let mut keep = |name: &str, target: &Path| {
        fs::create_dir_all(state.join(name))?;
        let is_free = target.parent().is_some()
            && policy.view_of(target).is_none_or(|view| target == home && view.target != home);
        if is_free {
            policy.show(state.join(name).canonicalize()?, target, Access::Kept);
        }
        Ok::<_, std::io::Error>(())
    };
    let arrange = || {
        keep("home", &home)?;
        folders.clone().try_for_each(|folder| {
            keep(&format!("folders/{}", &sha256(folder.as_os_str().as_encoded_bytes())[..16]), folder)
        })?;
        fs::create_dir_all(state.join("layers"))?;
        for slot in 0.. {
            let claim = File::create(state.join(format!("layers/slot{slot}")))?;
            if !matches!(claim.try_lock(), Err(fs::TryLockError::WouldBlock)) {
                return Ok((claim, Layers { folder: state.join("layers").canonicalize()?, slot }));
            }
        }
        Err(std::io::Error::other("no slot is free"))
    };
    let (claim, layers) = { arrange }()
        .map_err(|error| format!("cannot keep its state in {}: {error}; set XDG_STATE_HOME", state.display()))?;
    (stage.claim, stage.policy.layers) = (Some(claim), Some(layers));
    Ok(())
}

/// A commit to a real repository must have the real author, and not the sandbox's account.
fn git_author(mounts: &[PathBuf]) -> Option<String> {
    let is_in_a_repository = |folder: &&PathBuf| folder.ancestors().any(|own| own.join(".git").exists());
    let holds_one = |folder: &&PathBuf| {
        fs::read_dir(folder).into_iter().flatten().flatten().any(|own| own.path().join(".git").exists())
    };
    mounts.iter().find(|folder| is_in_a_repository(folder) || holds_one(folder))?;
    // Asked outside the mount, since the server can write the repository's own configuration.
    let setting = |key: &str| {
        let output =
            Command::new("git").args(["config", "--global", "--includes", key]).current_dir("/").output().ok()?;
        Some(String::from_utf8(output.stdout).ok()?.trim().replace(['"', '\\'], "")).filter(|own| !own.is_empty())
    };
    Some(match setting("user.name").zip(setting("user.email")) {
        Some((name, email)) => format!("[user]\n\tname = \"{name}\"\n\temail = \"{email}\"\n"),
        None => "[user]\n\tuseConfigOnly = true\n".to_owned(),
    })
}

/// Each decoy file that it was approved to read gives way to the user's own.
fn show_real_credentials(stage: &mut Stage, server: &Server) {
    let is_declared = |place: &Place| matches!(place, Place::File { .. }) && server.policy.declares(place);
    for decoy in stage.decoys.planted.extract_if(.., |decoy| is_declared(&decoy.place)) {
        let Place::File { name, path } = decoy.place else { continue };
        stage.policy.files.retain(|file| file.path != path);
        let real = name
            .strip_prefix("~/")
            .map_or_else(|| PathBuf::from(&name), |rest| std::env::home_dir().unwrap_or_default().join(rest));
        real.canonicalize().into_iter().for_each(|real| stage.policy.show(real, &path, Access::ReadOnly));
    }
    // Libraries prefer a variable to a file. A declared one that has no real value must not get a decoy either.
    stage
        .decoys
        .variables
        .retain(|name, _| server.policy.allow_read.is_empty() && !server.entry.env.contains_key(name));
}
