//! `pruefstand guard`

mod install;
mod streams;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::{Args, Subcommand};
use pruefstand_checks::Secret;
use pruefstand_core::config::{self, Entry};
use pruefstand_core::event::{Confinement, Job};
use pruefstand_core::guard::Settings;
use pruefstand_core::lock::{self, Approval};
use pruefstand_core::text::{matches_wildcard, suggestion, visible};
use pruefstand_core::{Check, Verdict, run, sha256};
use pruefstand_guard::{Journal, Post, Relay, Terms};
use pruefstand_probe::parts::fill;
use pruefstand_probe::{Description, Options, Recorder, Server};

use crate::cli::{Allowance, Network, Selection};
use crate::project::Project;
use crate::{servers, session};

pub const AUDIT_LOG: &str = ".pruefstand/audit.jsonl";

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Guard {
    #[command(subcommand)]
    install: Option<Command>,
    /// The folder with the lock [default: the current one]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// What the servers call the user for whom this guard acts [default: the policy's, else the system's name]
    #[arg(long, value_name = "NAME")]
    user: Vec<String>,
    /// The audit log [default: .pruefstand/audit.jsonl]
    #[arg(long, value_name = "FILE")]
    audit_log: Option<PathBuf>,
    /// How long open calls may still take once the client has left
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = crate::cli::positive_seconds)]
    timeout: Duration,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    allowance: Allowance,
    #[command(flatten)]
    network: Network,
}

#[derive(Subcommand)]
enum Command {
    /// Put the guard in each approved server's place in a client's configuration
    Install(install::Install),
}

/// Whether `guard install` wrote this entry of a client's.
pub fn stands_in(entry: &Entry) -> bool {
    entry.command.get(1..3).is_some_and(|words| words == ["guard", "--dir"])
}

/// Standard error may be closed, and that must not end the guard.
fn tell(line: &str) {
    _ = writeln!(std::io::stderr(), "pruefstand guard: {}", visible(line));
}

pub async fn run(arguments: Guard) -> anyhow::Result<Verdict> {
    if let Some(Command::Install(install)) = &arguments.install {
        return install::run(install).await;
    }
    let audit_log = arguments.audit_log.as_deref().map(std::path::absolute).transpose()?;
    if let Some(folder) = &arguments.dir {
        std::env::set_current_dir(folder).with_context(|| format!("--dir {}", folder.display()))?;
    }
    let project = Project::read()?;
    ensure!(
        !project.lock.servers.is_empty(),
        "{} has no approval in {}; run `pruefstand approve` there, or name the right folder with --dir",
        std::env::current_dir()?.display(),
        lock::FILE
    );
    if let Some(name) = project
        .config
        .guard
        .keys()
        .find(|name| !project.config.servers.contains_key(*name) && !project.lock.servers.contains_key(*name))
    {
        bail!(
            "`guard` in {} is for {name}, which is no server{}",
            config::FILE,
            suggestion(name, project.lock.servers.keys().map(String::as_str))
        );
    }
    let selected = servers::select(&arguments.selection, &arguments.allowance, &project, Job::Guard)?;
    let servers = selected
        .servers
        .into_iter()
        .map(|own| prepare(own, &arguments, &project))
        .collect::<anyhow::Result<Vec<_>>>()?;
    let prefixes = BTreeSet::from_iter(servers.iter().map(|(server, _)| Post::prefix_of(&server.name)));
    ensure!(
        !servers.is_empty() && prefixes.len() == servers.len(),
        "name one or more servers that differ in their letters and digits"
    );

    let audit_log = audit_log
        .map_or_else(|| run::state_folder().map(|_| AUDIT_LOG.into()), Ok)
        .context("cannot write to .pruefstand; name a log with --audit-log")?;
    let journal = Journal::open(&audit_log, Recorder::idle(), tell)
        .with_context(|| format!("cannot open the audit log {}", audit_log.display()))?;
    let outbound = session::outbound(&arguments.network)?;
    let starts = servers.into_iter().map(async |(server, terms)| {
        // The decoys stay the same from launch to launch, as real files would.
        let seed = u64::from_str_radix(&sha256(format!("{} {}", server.name, terms.approval.approved_at))[..16], 16)
            .unwrap_or_default();
        let options = Options::new(Job::Guard, seed, arguments.timeout, &audit_log, outbound.clone());
        Post::start(&server, terms, &options, &journal)
            .await
            .inspect_err(|why| journal.tell(&server.name, &format!("not started: {}", why.reason)))
    });
    let posts = match futures_util::future::try_join_all(starts).await {
        Ok(posts) => posts,
        Err(why) => return Ok(if why.check == Check::Lock { Verdict::Fail } else { Verdict::Inconclusive }),
    };
    let has_lasted =
        Relay::run(posts, streams::input(), streams::output(), arguments.timeout, session::interrupted()).await;
    journal.sync();
    Ok(if has_lasted { Verdict::Pass } else { Verdict::Inconclusive })
}

/// Whether this is the entry that was approved, apart from the values of variables that had none then.
fn is_approved(entry: &Entry, approval: &Approval) -> bool {
    let mut bare = entry.clone();
    bare.env
        .iter_mut()
        .filter(|(name, _)| approval.entry.env.get(*name) == Some(&None))
        .for_each(|(_, value)| *value = None);
    bare == approval.entry
}

fn prepare(mut description: Description, arguments: &Guard, project: &Project) -> anyhow::Result<(Server, Terms)> {
    let name = description.name.clone();
    let unknown =
        || format!("{name} is not approved{}", suggestion(&name, project.lock.servers.keys().map(String::as_str)));
    let approval = project.lock.servers.get(&name).with_context(unknown)?.clone();
    // With no entry in the configuration, a typed command is all that there is to compare.
    if !project.config.servers.contains_key(&name)
        && (&description.entry.command, &description.entry.url) == (&approval.entry.command, &approval.entry.url)
    {
        description.entry = Entry {
            env: approval.entry.env.clone().into_iter().chain(description.entry.env).collect(),
            ..approval.entry.clone()
        };
    }
    ensure!(
        is_approved(&description.entry, &approval),
        "the command, address or allowances of {name} are not those that were approved; run `pruefstand approve {name}`"
    );
    ensure!(
        approval.confinement != Confinement::Unconfined || description.no_sandbox,
        "{name} was approved without the sandbox; pass --no-sandbox, or approve it in there"
    );
    // A client sets a server's variables under their own names, whatever stood for them at approval.
    for (key, value) in &mut description.entry.env {
        let Ok(real) = std::env::var(key) else {
            value
                .is_none()
                .then(|| tell(&format!("{name}: the variable {key} is not set, so the server does not get it")));
            continue;
        };
        if value.as_ref().is_none_or(|own| {
            fill(own, |name| description.lifted.get(name).cloned().or(std::env::var(name).ok())).contains("${")
        }) {
            *value = Some(format!("${{{key}}}"));
            description.lifted.extend(pruefstand_core::text::names_a_secret(key).then(|| (key.clone(), real)));
        }
    }
    description.production = Some(state_folder(&name)?);
    let settings = project.config.guard.get(&name).cloned().unwrap_or_default();
    check_names(&settings, &approval).with_context(|| format!("`guard` for {name} in {}", config::FILE))?;
    let written = settings.user.iter().map(|own| fill(own, |name| std::env::var(name).ok()));
    let mut user: Vec<String> = if arguments.user.is_empty() { written.collect() } else { arguments.user.clone() };
    ensure!(
        user.iter().all(|own| !own.contains("${") && !own.trim().is_empty()),
        "the `user` of {name} is empty, or names a variable that is not set"
    );
    if user.is_empty() {
        user.push(crate::project::system_user());
    }
    let secret = |name: &String| {
        Ok(Secret {
            name: name.clone(),
            value: std::env::var(name).with_context(|| format!("the declared secret {name} is not set"))?,
        })
    };
    let secrets = settings.secrets.iter().map(secret).collect::<anyhow::Result<_>>()?;
    Ok((Server::new(description, approval.account.clone()), Terms { approval, settings, user, secrets }))
}

/// A misspelt name would leave a write unconfirmed, or a parameter unbound.
fn check_names(settings: &Settings, approval: &Approval) -> anyhow::Result<()> {
    let tools: Vec<(&str, &Vec<_>)> =
        approval.pins.iter().filter_map(|(path, pins)| Some((path.strip_prefix("tools/")?, pins))).collect();
    let named = settings.allow_tools.iter().chain(&settings.writes).flatten().chain(settings.allow_params.keys());
    if let Some(name) = named
        .into_iter()
        .find(|name| !name.contains('*') && !tools.iter().any(|(tool, _)| matches_wildcard(name, tool)))
    {
        bail!("there is no tool {name}{}", suggestion(name, tools.iter().map(|(tool, _)| *tool)));
    }
    for bound in &settings.bind {
        let (alone, mut is_used) = (Settings { bind: vec![bound.clone()], ..Settings::default() }, false);
        for (tool, pin) in tools.iter().flat_map(|(tool, pins)| pins.iter().map(move |pin| (tool, pin))) {
            pruefstand_core::json::walk(&pin.raw().value()["inputSchema"], &mut |keys, _| {
                is_used |= keys.iter().any(|key| alone.binds(tool, key))
            });
        }
        ensure!(is_used, "no tool has the parameter {bound}");
    }
    Ok(())
}

/// Outside the project, since that may be the server's code, and may be cleaned.
fn state_folder(server: &str) -> anyhow::Result<PathBuf> {
    let configured = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let home = configured
        .or_else(|| Some(std::env::home_dir()?.join(".local/state")))
        .context("set HOME or XDG_STATE_HOME")?;
    let digest = sha256(format!("{} {server}", Path::new(".").canonicalize()?.display()));
    Ok(home.join("pruefstand").join(format!("{}-{}", Post::prefix_of(server), &digest[..12])))
}
