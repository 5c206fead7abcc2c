//! Decides which servers a command is about.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use pruefstand_core::config::{self, Entry};
use pruefstand_core::event::Job;
use pruefstand_core::text::list;
use pruefstand_core::{Check, Coverage, lock};
use pruefstand_probe::clients::{self, Found, Listed};
use pruefstand_probe::{Description, lift_secrets, name_of};

use crate::cli::{Allowance, Selection};
use crate::project::Project;
use crate::{flags, invocation};

#[derive(Default)]
pub struct Selected {
    pub servers: Vec<Description>,
    /// What was left out, and why.
    pub coverage: Vec<Coverage>,
}

pub fn select(selection: &Selection, allowance: &Allowance, project: &Project, job: Job) -> anyhow::Result<Selected> {
    let mut selected = Selected::default();
    let files = if selection.installed { clients::installed() } else { selection.config.clone() };
    if selection.installed || !files.is_empty() {
        from_clients(&files, selection, &mut selected)?;
    } else if selection.url.is_some() || !selection.command.is_empty() {
        selected.servers.push(typed(selection, project, job)?);
    } else {
        let names: Vec<_> = selection.servers.iter().chain(&selection.name).collect();
        ensure!(
            !names.is_empty(),
            "name a server: `pruefstand {} -- COMMAND...`, --url URL, --config FILE, or a name from {}",
            invocation::current().get(1).map_or("vet", String::as_str),
            config::FILE
        );
        for name in BTreeSet::from_iter(names) {
            let invocation = invocation::for_one(name, &selection.servers);
            selected.servers.push(Description {
                name: name.clone(),
                entry: entry_named(name, project)?,
                invocation,
                ..Description::default()
            });
        }
    }
    let is_alone = selected.servers.len() == 1 && files.is_empty();
    for server in &mut selected.servers {
        server.lifted = lift_secrets(&mut server.entry, &server.name, !files.is_empty());
        if !selection.command.is_empty() {
            server.typed.extend(server.lifted.keys().cloned());
        }
        allow(server, allowance, is_alone, project)?;
    }
    Ok(selected)
}

/// Adds the flags to a server whose own secrets are lifted already.
pub fn allow(server: &mut Description, allowance: &Allowance, is_alone: bool, project: &Project) -> anyhow::Result<()> {
    flags::apply(allowance, &mut server.entry, is_alone)?;
    let typed = lift_secrets(&mut server.entry, &server.name, false);
    server.typed.extend(typed.keys().cloned());
    server.lifted.extend(typed);
    server.invocation = invocation::without_secrets(&server.invocation, &server.lifted);
    complete(server, allowance.no_sandbox, project)
}

/// The servers for `check`: all that are in the lock or the configuration, or those named.
pub fn approved(names: &[String], no_sandbox: bool, project: &Project) -> anyhow::Result<Selected> {
    let all = project.lock.servers.keys().chain(project.config.servers.keys());
    let names: BTreeSet<_> = if names.is_empty() { all.collect() } else { names.iter().collect() };
    ensure!(
        !names.is_empty(),
        "no server is approved in this folder: it has no {}. Start with `pruefstand approve --name NAME -- COMMAND...`",
        lock::FILE
    );
    let mut selected = Selected::default();
    for name in names {
        let mut server = Description {
            name: name.clone(),
            entry: entry_named(name, project)?,
            invocation: invocation::current(),
            ..Description::default()
        };
        server.lifted = lift_secrets(&mut server.entry, name, false);
        server.obstacle = match project.lock.servers.get(name) {
            None => Some(Coverage::failed(Check::Lock, format!("it is not approved; run `pruefstand approve {name}`"))),
            // A changed entry could run anything, or send a token anywhere.
            Some(approval) if approval.entry != server.entry => {
                Some(Coverage::failed(Check::Launch, "it was not started, since its entry has changed"))
            }
            Some(_) if !project.text.is_empty() && !project.config.servers.contains_key(name) => {
                Some(Coverage::failed(
                    Check::Lock,
                    format!("it is approved but no longer in {}; run `pruefstand revoke {name}`", config::FILE),
                ))
            }
            Some(_) => None,
        };
        complete(&mut server, no_sandbox, project)?;
        selected.servers.push(server);
    }
    let orphans = project
        .config
        .accepted
        .iter()
        .filter(|(_, acceptance)| !project.config.servers.contains_key(&acceptance.server));
    let stale = |(id, acceptance): (&String, &config::Acceptance)| {
        Coverage::skipped(
            Check::Lock,
            format!("the acceptance of {id} is stale: there is no server {}", acceptance.server),
        )
    };
    selected.coverage.extend(orphans.map(stale));
    Ok(selected)
}

fn complete(server: &mut Description, no_sandbox: bool, project: &Project) -> anyhow::Result<()> {
    (server.no_sandbox, server.folder) = (no_sandbox, project.folder.clone());
    add_rules(server, project);
    flags::check(&server.entry)
}

/// The user's own patterns, and the findings that they have accepted for this server.
pub fn add_rules(server: &mut Description, project: &Project) {
    server.patterns = project.config.rules.clone();
    let own = project.config.accepted.iter().filter(|(_, acceptance)| acceptance.server == server.name);
    server.accepted = own.map(|(id, acceptance)| (id.clone(), acceptance.clone())).collect();
}

fn entry_named(name: &str, project: &Project) -> anyhow::Result<Entry> {
    let approved = || project.lock.servers.get(name).map(|approval| &approval.entry);
    let Some(entry) = project.config.servers.get(name).or_else(approved) else {
        let known = list(project.config.servers.keys(), 10);
        let known = if known.is_empty() { String::new() } else { format!(" (it has {known})") };
        bail!(
            "{} has no server {name}{known}. A command goes after --, as in `pruefstand vet -- {name}`",
            config::FILE
        );
    };
    Ok(entry.clone())
}

/// A server given by its command or address. Under a known name it keeps that name's allowances.
fn typed(selection: &Selection, project: &Project, job: Job) -> anyhow::Result<Description> {
    let target =
        Entry { command: split_if_one_line(&selection.command), url: selection.url.clone(), ..Entry::default() };
    ensure!(selection.servers.is_empty(), "put the whole command after --, and a name after --name");
    let name = selection.name.clone().unwrap_or_else(|| name_of(&target));
    let origin = |entry: &Entry| entry.url.as_ref().and_then(|url| url::Url::parse(url).ok()).map(|url| url.origin());
    let is_named = selection.name.is_some() || job == Job::Approve;
    // Headers and identities hold tokens, and must not follow a name to another origin.
    let known = project.config.servers.get(&name).filter(|known| is_named && origin(known) == origin(&target));
    let entry = Entry { command: target.command, url: target.url, ..known.cloned().unwrap_or_default() };
    let same = project.lock.servers.iter().find(|(own, approval)| {
        **own == name || name_of(&approval.entry) == name && origin(&approval.entry) == origin(&entry)
    });
    let predecessor = same.map(|(name, _)| name.clone()).filter(|_| !is_named);
    Ok(Description { name, entry, predecessor, invocation: invocation::current(), ..Description::default() })
}

/// People quote the whole command as one word.
fn split_if_one_line(command: &[String]) -> Vec<String> {
    let line = command.first().filter(|first| first.contains(' ') && !Path::new(first).exists());
    let words = line.and_then(|line| shlex::split(line)).filter(|words| !words.is_empty());
    words.map_or_else(|| command.to_vec(), |words| [&words, &command[1..]].concat())
}

/// The server for which a guard stands in.
fn behind_the_guard(guard: &Entry) -> anyhow::Result<Entry> {
    let after = |flag: &str| guard.command.iter().skip_while(|word| *word != flag).nth(1);
    let (folder, name) = after("--dir").zip(after("--name")).context("it is a guard for several servers; name each")?;
    let approval = lock::Lock::read(&Path::new(folder).join(lock::FILE))?.servers.remove(name);
    Ok(approval.with_context(|| format!("it is a guard for {name}, which is not approved in {folder}"))?.entry)
}

fn from_clients(files: &[PathBuf], selection: &Selection, selected: &mut Selected) -> anyhow::Result<()> {
    let wanted: Vec<_> = selection.servers.iter().chain(&selection.name).collect();
    let mut seen: Vec<(String, Entry, String)> = Vec::new();
    for file in files {
        let listed = match clients::read(file) {
            Ok(listed) => listed,
            Err(why) if selection.installed => {
                selected.coverage.push(Coverage::failed(Check::Discovery, why));
                continue;
            }
            Err(why) => bail!(why),
        };
        for Found { name: own_name, listed, .. } in listed {
            let (entry, obstacle) = match listed {
                Listed::Server(entry) if crate::guard::stands_in(&entry) => match behind_the_guard(&entry) {
                    Ok(approved) => (approved, None),
                    Err(why) => (Entry::default(), Some(why.to_string())),
                },
                Listed::Server(entry) => match flags::check(&entry) {
                    Ok(()) => (*entry, None),
                    Err(why) => (Entry::default(), Some(why.to_string())),
                },
                Listed::Unusable(why) => (Entry::default(), Some(why)),
                Listed::Inactive(why) => {
                    selected
                        .coverage
                        .push(Coverage::skipped(Check::Discovery, format!("{own_name} in {}: {why}", file.display())));
                    continue;
                }
            };
            // People set up the same server in several clients.
            let set = file.display().to_string();
            if let Some(at) =
                seen.iter().position(|known| obstacle.is_none() && known.0 == own_name && known.1 == entry)
            {
                selected
                    .servers
                    .iter_mut()
                    .filter(|server| server.name == seen[at].2)
                    .for_each(|server| server.sets.push(set.clone()));
                continue;
            }
            let namesakes = seen.iter().filter(|(name, ..)| *name == own_name).count();
            let name = if namesakes == 0 { own_name.clone() } else { format!("{own_name} ({})", namesakes + 1) };
            seen.push((own_name, entry.clone(), name.clone()));
            let obstacle = obstacle.map(|why| Coverage::failed(Check::Launch, format!("in {}, {why}", file.display())));
            if wanted.is_empty() || wanted.contains(&&name) {
                let invocation = invocation::for_one(&name, &selection.servers);
                selected.servers.push(Description {
                    name,
                    entry,
                    obstacle,
                    invocation,
                    sets: vec![set],
                    ..Description::default()
                });
            }
        }
    }
    if let Some(missing) = wanted.iter().find(|name| selected.servers.iter().all(|server| server.name != ***name)) {
        bail!("there is no server {missing}; there are: {}", list(seen.iter().map(|(.., name)| name), 20));
    }
    if selected.servers.is_empty() {
        let searched = list(files.iter().map(|file| file.to_string_lossy()), 10);
        let reason = if files.is_empty() {
            "no server was found: no MCP client has a configuration here".to_owned()
        } else {
            format!("no server was found in {searched}")
        };
        selected.coverage.push(Coverage::failed(Check::Discovery, reason));
    }
    Ok(())
}
