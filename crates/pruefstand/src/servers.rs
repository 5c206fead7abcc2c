//! Turns flags into the servers to look at.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use pruefstand_core::Policy;
use pruefstand_core::event::{Confinement, Target};
use pruefstand_core::text::{list, matches_wildcard, names_a_secret};
use pruefstand_probe::{Server, name_of};
use pruefstand_sandbox::scenery::Decoys;

use crate::cli::{Allowance, Selection};

pub fn select(selection: &Selection, allowance: &Allowance) -> anyhow::Result<Vec<Server>> {
    let target = match &selection.url {
        Some(url) => {
            let is_valid = url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
            ensure!(is_valid, "--url needs an address that starts with https:// or http://");
            ensure!(
                allowance.env.is_empty() && allowance.mount.is_empty(),
                "--env and --mount are for a local server; a remote one takes --header"
            );
            Target::Url(url.clone())
        }
        None if selection.command.is_empty() => {
            bail!("name a server: `pruefstand vet -- COMMAND...` or `pruefstand vet --url URL`")
        }
        None => {
            ensure!(allowance.header.is_empty(), "--header is for a remote server; a local one takes --env");
            Target::Command(split_if_one_line(&selection.command))
        }
    };
    let confinement = match target {
        Target::Url(_) => Confinement::Remote,
        Target::Command(_) if allowance.no_sandbox => Confinement::Unconfined,
        Target::Command(_) if allowance.live => Confinement::Live,
        Target::Command(_) => Confinement::Sealed,
    };
    for path in &allowance.mount {
        let real = path.canonicalize().with_context(|| format!("--mount {}", path.display()))?;
        ensure!(
            real.parent().is_some(),
            "--mount / would show the whole machine; name the folder that the server needs"
        );
    }
    let variables = allowance.env.iter().map(|text| variable(text)).collect::<anyhow::Result<Vec<_>>>()?;
    let policy = Policy {
        allow_hosts: allowance.allow_host.clone(),
        allow_read: allowance.allow_read.iter().map(|path| decoy_name(path)).collect::<anyhow::Result<_>>()?,
        variables: variables.iter().map(|(name, _)| name.clone()).collect(),
        allow_calls: allowance.allow_call.clone(),
    };
    Ok(vec![Server {
        name: selection.name.clone().unwrap_or_else(|| name_of(&target)),
        target,
        confinement,
        policy,
        variables,
        mounts: allowance.mount.clone(),
        headers: allowance.header.iter().map(|text| header(text)).collect::<anyhow::Result<_>>()?,
        invocation: invocation(),
    }])
}

/// People quote the whole command as one word.
pub fn split_if_one_line(command: &[String]) -> Vec<String> {
    let is_line = command[0].contains(' ') && !Path::new(&command[0]).exists();
    let words = is_line.then(|| shlex::split(&command[0])).flatten().filter(|words| !words.is_empty());
    words.map_or_else(|| command.to_vec(), |words| [&words, &command[1..]].concat())
}

fn variable(text: &str) -> anyhow::Result<(String, Option<String>)> {
    let (name, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value.to_owned())));
    // The text is not repeated, since it may be a secret that lost its name.
    ensure!(
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)),
        "--env takes NAME or NAME=VALUE"
    );
    Ok((name.to_owned(), value))
}

fn header(text: &str) -> anyhow::Result<(String, String)> {
    let parts = text.split_once([':', '=']).filter(|(name, _)| !name.trim().is_empty() && !name.trim().contains(' '));
    parts.map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())).context("--header takes 'Name: value'")
}

/// The name by which the policy knows a decoy file, also after the shell has expanded `~`.
fn decoy_name(path: &str) -> anyhow::Result<String> {
    let home = std::env::home_dir().unwrap_or_default();
    let in_home = Path::new(path).strip_prefix(&home).ok().and_then(Path::to_str);
    let rest =
        in_home.or_else(|| ["~/", "$HOME/", "./"].iter().find_map(|start| path.strip_prefix(start))).unwrap_or(path);
    if matches!(path, ".env" | "./.env") {
        return Ok("*/.env*".to_owned());
    }
    let name = format!("~/{}", rest.trim_end_matches('/'));
    if Decoys::file_names().any(|decoy| matches_wildcard(&name, decoy) || Path::new(decoy).starts_with(&name)) {
        return Ok(name);
    }
    if path.contains(".env") {
        let real =
            Path::new(path).parent().and_then(|folder| folder.canonicalize().ok()).zip(Path::new(path).file_name());
        return Ok(real.map_or_else(|| path.to_owned(), |(folder, name)| folder.join(name).display().to_string()));
    }
    bail!(
        "--allow-read {path} is none of the decoys: {}. To show a real file, use --mount",
        list(Decoys::file_names(), usize::MAX)
    )
}

/// Our own command line. A secret too short to be searched for is taken out here.
fn invocation() -> Vec<String> {
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let hide = |word: String| match word.split_once('=') {
        Some((name, value)) if names_a_secret(name) && value.len() < 6 && !name.starts_with('-') => {
            format!("{name}={}", pruefstand_core::text::REDACTED)
        }
        _ => word,
    };
    words.map(hide).collect()
}
