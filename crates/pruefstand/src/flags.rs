//! Adds the flags to a server's entry, and finds the mistakes in one.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use pruefstand_core::config::Entry;
use pruefstand_core::text::{list, matches_wildcard};
use pruefstand_sandbox::scenery::Decoys;

use crate::cli::Allowance;

/// With several servers, each takes the flags that fit its kind. For one alone, a misfit is a mistake.
pub fn apply(flags: &Allowance, entry: &mut Entry, is_alone: bool) -> anyhow::Result<()> {
    fn add<T: PartialEq + Clone>(known: &mut Vec<T>, more: &[T]) {
        for item in more {
            if !known.contains(item) {
                known.push(item.clone());
            }
        }
    }
    let vantages = pairs(&flags.vantage, &['='], "--vantage takes NAME=PROXY or NAME=FILE")?;
    if entry.url.is_some() {
        ensure!(
            !is_alone || flags.env.is_empty() && flags.mount.is_empty(),
            "--env and --mount are for a local server; a remote one takes --header"
        );
        ensure!(
            is_alone || flags.header.is_empty() && flags.identity.is_empty(),
            "--header and --identity would go to every server; use --url, or put them in pruefstand.yaml"
        );
        entry.headers.extend(pairs(&flags.header, &[':', '='], "--header takes 'Name: value'")?);
        add_identities(&flags.identity, entry)?;
        entry.vantages.extend(vantages);
    } else {
        let has_proxy = vantages.iter().any(|(_, place)| place.contains("://"));
        let is_for_remote = !flags.header.is_empty() || !flags.identity.is_empty() || has_proxy;
        ensure!(
            !is_alone || !is_for_remote,
            "--header, --identity and a proxy as --vantage are for a remote server; a local one takes --env"
        );
        entry.vantages.extend(vantages.into_iter().filter(|_| is_alone));
        for text in &flags.env {
            let (name, value) =
                text.split_once('=').map_or((&**text, None), |(name, value)| (name, Some(value.to_owned())));
            // The text is not repeated, since it may be a secret that lost its name.
            ensure!(
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)),
                "--env takes NAME or NAME=VALUE"
            );
            entry.env.insert(name.to_owned(), value);
        }
        for path in &flags.mount {
            let real = path.canonicalize().with_context(|| format!("--mount {}", path.display()))?;
            ensure!(
                real.parent().is_some(),
                "--mount / would show the whole machine; name the folder that the server needs"
            );
        }
        add(&mut entry.mounts, &flags.mount);
        add(
            &mut entry.allow_read,
            &flags.allow_read.iter().map(|path| decoy_name(path)).collect::<anyhow::Result<Vec<_>>>()?,
        );
        entry.live |= flags.live;
    }
    add(&mut entry.allow_hosts, &flags.allow_host);
    add(&mut entry.allow_calls, &flags.allow_call);
    add(&mut entry.volatile, &flags.volatile);
    entry.pin_resources |= flags.pin_resources;
    Ok(())
}

fn pairs(texts: &[String], separators: &[char], usage: &str) -> anyhow::Result<Vec<(String, String)>> {
    let pair = |text: &String| {
        let (name, value) = text.split_once(separators).map(|(name, value)| (name.trim(), value.trim()))?;
        (!name.is_empty() && !name.contains([' ', '/'])).then(|| (name.to_owned(), value.to_owned()))
    };
    texts.iter().map(|text| pair(text).context(usage.to_owned())).collect()
}

pub fn add_identities(written: &[String], entry: &mut Entry) -> anyhow::Result<()> {
    entry.identities.extend(pairs(written, &['='], "--identity takes NAME=env:VARIABLE or NAME=login")?);
    Ok(())
}

pub fn check(entry: &Entry) -> anyhow::Result<()> {
    let is_address = |url: &String| {
        url.starts_with("${")
            || url
                .split_once("://")
                .is_some_and(|(scheme, rest)| scheme.to_lowercase().starts_with("http") && !rest.is_empty())
    };
    ensure!(entry.url.iter().all(is_address), "a server's address must start with https:// or http://");
    for (name, source) in &entry.identities {
        ensure!(
            source == "login" || source.starts_with("env:"),
            "the identity {name} must be env:VARIABLE or login, never the token itself"
        );
    }
    for field in &entry.volatile {
        let is_whole_entry = field.split('/').count() == 2
            && ["tools", "prompts", "resourceTemplates", "skills"].iter().any(|list| field.starts_with(list));
        ensure!(
            !is_whole_entry && !field.ends_with("/*") && !field.trim_matches('*').is_empty(),
            "the volatile field {field} would leave whole entries unpinned; name one field, such as tools/search/description"
        );
    }
    Ok(())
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
