//! `pruefstand guard install`

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use pruefstand_core::config::Entry;
use pruefstand_core::event::{Confinement, Job};
use pruefstand_core::text::{list, visible};
use pruefstand_core::{Check, Verdict, lock, run};
use pruefstand_probe::clients::{self, Found, Listed};
use pruefstand_probe::parts::Site;
use pruefstand_probe::{Description, Options, Recorder, Server, lift_secrets};

use crate::project::Project;

#[derive(Args)]
pub struct Install {
    /// A client's configuration
    #[arg(value_name = "FILE", required_unless_present_any = ["config", "installed"])]
    files: Vec<PathBuf>,
    /// The same as FILE
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// The configurations of all MCP clients of this user and folder
    #[arg(long)]
    installed: bool,
    /// Put the servers back as they were
    #[arg(long)]
    undo: bool,
}

pub async fn run(arguments: &Install) -> anyhow::Result<Verdict> {
    let found = if arguments.installed { clients::installed() } else { Vec::new() };
    let mut changed = 0;
    for file in arguments.files.iter().chain(&arguments.config).chain(&found) {
        changed += if arguments.undo { undo(file) } else { install(file).await }
            .with_context(|| file.display().to_string())?;
    }
    if changed == 0 {
        eprintln!("No server is {}.", if arguments.undo { "guarded there" } else { "guarded" });
        return Ok(Verdict::Inconclusive);
    }
    eprintln!("Restart the client for this to take effect.");
    Ok(Verdict::Pass)
}

fn read(file: &Path) -> anyhow::Result<(String, Vec<Found>)> {
    let servers = clients::read(file).map_err(anyhow::Error::msg)?;
    Ok((fs::read_to_string(file).context("it must be UTF-8 text")?, servers))
}

fn is_guarded(found: &Found) -> bool {
    matches!(&found.listed, Listed::Server(entry) if super::stands_in(entry))
}

/// Why the guard could not give this server its sandbox. In a client, that would only show as a closed connection.
async fn obstacle(found: &Found, project: &Project) -> Option<String> {
    let Listed::Server(entry) = &found.listed else { return None };
    let (name, lifted) = approved_as(entry, &found.name, project)?;
    let approval = Some(&project.lock.servers[name]).filter(|own| own.confinement.is_watched())?;
    let production = super::state_folder(name).ok();
    let description =
        Description { name: name.clone(), entry: approval.entry.clone(), lifted, production, ..Description::default() };
    let outbound = crate::session::outbound(&Default::default()).ok()?;
    let options = Options::new(Job::Guard, 0, Duration::from_secs(20), Path::new(super::AUDIT_LOG), outbound);
    let (server, log) = (Server::new(description, approval.account.clone()), Recorder::idle().server(name));
    Site::open(&server, Some(approval), &options, &log)
        .await
        .err()
        .filter(|why| why.check == Check::Sandbox)
        .map(|why| why.reason)
}

fn backups(file: &Path) -> impl Iterator<Item = PathBuf> {
    (1..).map(move |number| {
        file.with_added_extension(if number == 1 {
            "before-guard".to_owned()
        } else {
            format!("before-guard.{number}")
        })
    })
}

/// The approved server that this entry starts, and the secrets that the guard needs as variables.
fn approved_as<'a>(
    entry: &Entry,
    own_name: &str,
    project: &'a Project,
) -> Option<(&'a String, BTreeMap<String, String>)> {
    let mut names: Vec<&String> = project.lock.servers.keys().collect();
    names.sort_by_key(|name| *name != own_name);
    names.into_iter().flat_map(|name| [(name, true), (name, false)]).find_map(|(name, is_wary)| {
        let (approved, mut entry) = (&project.lock.servers[name].entry, entry.clone());
        let lifted = lift_secrets(&mut entry, name, is_wary);
        let rooted = |word: &String| std::path::absolute(word).unwrap_or_default();
        let is_same = |(own, other): (&String, &String)| own == other || rooted(own) == rooted(other);
        let has_command =
            entry.command.len() == approved.command.len() && entry.command.iter().zip(&approved.command).all(is_same);
        // Another value or header would quietly stop working.
        let has_settings = entry.env.iter().all(|(key, value)| {
            approved.env.get(key).is_some_and(|own| own == value || own.as_ref().is_none_or(|own| own.contains("${")))
        }) && entry.headers.iter().all(|(key, value)| approved.headers.get(key) == Some(value));
        (has_command && entry.url == approved.url && has_settings).then_some((name, lifted))
    })
}

/// The text with each approved server guarded, and how many are guarded in it.
fn guarded(
    file: &Path,
    mut text: String,
    servers: &[Found],
    project: &Project,
    tell: fn(String),
) -> anyhow::Result<(String, usize)> {
    let (program, folder, mut count) = (std::env::current_exe()?, std::env::current_dir()?, 0);
    for found in servers {
        let (Listed::Server(entry), name) = (&found.listed, visible(&found.name)) else { continue };
        if is_guarded(found) {
            tell(format!("{name} is guarded already."));
            count += 1;
            continue;
        }
        let Some((approved, secrets)) = approved_as(entry, &found.name, project) else {
            tell(format!(
                "{name} stays unguarded: {} does not have it as it stands there. Run `pruefstand approve --config {} --name {name}`.",
                lock::FILE,
                file.display()
            ));
            continue;
        };
        let mut command = [&program.to_string_lossy(), "guard", "--dir", &folder.to_string_lossy(), "--name", approved]
            .map(str::to_owned)
            .to_vec();
        command.extend(
            (project.lock.servers[approved].confinement == Confinement::Unconfined).then(|| "--no-sandbox".to_owned()),
        );
        let rewritten = clients::rewrite(file, &text, found, &clients::launching(found, &command, &secrets));
        text = rewritten
            .map_err(anyhow::Error::msg)
            .with_context(|| format!("for {name}, that is: {}", command.join(" ")))?;
        let elsewhere =
            entry.headers.values().chain(&entry.url).chain(&entry.command).filter(|word| word.contains("${"));
        let needs = Some(list(elsewhere, 5))
            .filter(|needs| !needs.is_empty())
            .map(|needs| format!(" The guard must get the variables in {needs}."));
        tell(format!("{name} is guarded in {}.{}", file.display(), needs.unwrap_or_default()));
        count += 1;
    }
    Ok((text, count))
}

async fn install(file: &Path) -> anyhow::Result<usize> {
    let ((old, found), project, mut servers) = (read(file)?, Project::read()?, Vec::new());
    for own in found {
        match obstacle(&own, &project).await {
            Some(why) => eprintln!("{} stays unguarded: {}.", visible(&own.name), visible(&why)),
            None => servers.push(own),
        }
    }
    let (new, count) = guarded(file, old.clone(), &servers, &project, |line| eprintln!("{line}"))?;
    if new != old {
        let backup = backups(file).find(|path| !path.exists()).unwrap_or_default();
        fs::copy(file, &backup).context("cannot make a backup")?;
        run::replace_file(file, new.as_bytes())?;
        eprintln!("The earlier file is {}.", backup.display());
    }
    Ok(count)
}

/// What the user has changed in the file since then stays.
fn undo(file: &Path) -> anyhow::Result<usize> {
    let (mut text, servers) = read(file)?;
    let mut open: Vec<&Found> = servers.iter().filter(|found| is_guarded(found)).collect();
    let (count, kept) = (open.len(), Vec::from_iter(backups(file).take_while(|path| path.exists())));
    for backup in kept.iter().rev() {
        let earlier = fs::read_to_string(backup)?;
        let before = clients::read_as(file, &earlier).map_err(anyhow::Error::msg)?;
        let original = |found: &Found| before.iter().find(|own| own.keys == found.keys && !is_guarded(own));
        let is_untouched = Project::read()
            .and_then(|project| guarded(file, earlier.clone(), &before, &project, drop))
            .is_ok_and(|(again, _)| again == text);
        for found in open.extract_if(.., |found| original(found).is_some()) {
            text = clients::rewrite(file, &text, found, &original(found).unwrap_or(found).written)
                .map_err(anyhow::Error::msg)?;
        }
        if is_untouched {
            text = earlier;
        }
    }
    ensure!(
        open.is_empty(),
        "no backup beside it has {}; put that back yourself",
        list(open.iter().map(|found| &found.name), 5)
    );
    if count > 0 {
        run::replace_file(file, text.as_bytes())?;
        eprintln!("{} is as it was. Its backups are still there.", file.display());
    }
    Ok(count)
}
