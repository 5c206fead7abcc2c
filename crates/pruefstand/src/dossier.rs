//! `pruefstand report --dossier` and `pruefstand verify`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use clap::Args;
use pruefstand_core::text::{list, suggestion, visible};
use pruefstand_core::{Verdict, lock, run};
use pruefstand_dossier::seal::{self, Verified};
use pruefstand_dossier::{AuditLog, Dossier, Language, Surroundings, concerns};
use pruefstand_report::Format;
use serde_json::json;

use crate::cli::Output;
use crate::project::{Project, ask};
use crate::{output, servers};

const CI_FILES: [&str; 10] = [
    ":/.github/workflows",
    ":/.forgejo/workflows",
    ":/.gitea/workflows",
    ":/*.gitlab-ci.yml",
    ":/.gitlab",
    ":/.circleci",
    ":/.buildkite",
    ":/*Jenkinsfile",
    ":/*-pipelines.yml",
    ":/.ci",
];
#[derive(Args)]
#[command(next_help_heading = "The dossier")]
pub struct Flags {
    /// Gather a server's runs, from .pruefstand/runs and each RUN, and fill in the approval checklist
    #[arg(long = "dossier")]
    pub is_wanted: bool,
    /// The server [default: the only one]
    #[arg(long, requires = "is_wanted")]
    name: Option<String>,
    /// The dossier's language
    #[arg(long, alias = "language", value_parser = ["en", "de"], requires = "is_wanted")]
    lang: Option<String>,
    /// Sign it with this Ed25519 key in PEM, and save it with its evidence
    #[arg(long, value_name = "KEY", requires = "is_wanted")]
    sign: Option<PathBuf>,
    /// The new folder for a signed dossier [default: dossier-NAME]
    #[arg(long, value_name = "DIR", requires = "sign")]
    bundle: Option<PathBuf>,
}

#[derive(Args)]
pub struct Verify {
    /// The folder of a signed dossier
    bundle: PathBuf,
    /// The signer's public key in PEM, which you got from them and not from the folder
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    #[command(flatten)]
    output: Output,
}

pub fn run(flags: &Flags, mut named: Vec<PathBuf>, output: &Output) -> anyhow::Result<Verdict> {
    output::check(output)?;
    let project = Project::read()?;
    let is_a_server = |word: &PathBuf| {
        project.config.servers.contains_key(&*word.to_string_lossy()) && !word.join(run::TRACE).exists()
    };
    let bare = named.iter().position(|word| is_a_server(word) || flags.name.is_none() && !word.exists());
    let name = flags.name.clone().or(bare.map(|at| named.remove(at).display().to_string()));
    let mut headers = Vec::new();
    for folder in named {
        headers.push((run::open(&folder)?.0, folder));
    }
    headers.extend(run::newest().filter_map(|folder| Some((run::open(&folder).ok()?.0, folder))));
    let mut known = std::collections::BTreeSet::from_iter(project.lock.servers.keys());
    if known.is_empty() || name.is_some() {
        known.extend(project.config.servers.keys().chain(headers.iter().flat_map(|(header, _)| &header.servers)));
    }
    let name = match (name, known.first()) {
        (Some(name), _) => name,
        (None, Some(only)) if known.len() == 1 => (*only).clone(),
        (None, Some(_)) => bail!("a dossier is about one server; choose with --name from {}", list(known, 20)),
        (None, None) => {
            bail!("this folder has no server and no run; start with `pruefstand approve --name NAME -- COMMAND...`")
        }
    };
    ensure!(
        known.contains(&name),
        "there is no server or run {name}{}",
        suggestion(&name, known.iter().map(|own| own.as_str()))
    );
    let folders: Vec<_> =
        headers.iter().filter(|(header, _)| concerns(header, &name)).map(|(_, folder)| folder.clone()).collect();
    let approval = project.lock.servers.get(&name).cloned();
    let dossier = Dossier::gather(&name, approval, &folders, surroundings(&project, &name), |file| {
        pruefstand_suite::fingerprint(Path::new(file))
    })?;
    let language = if flags.lang.as_deref() == Some("de") { Language::De } else { Language::En };
    if let Some(key) = &flags.sign {
        let folder =
            flags.bundle.clone().unwrap_or_else(|| format!("dossier-{}", name.replace(['/', '\\'], "-")).into());
        seal::sign(&dossier, &policy(&project, &name), language, key, &folder)?;
        eprintln!(
            "Signed in {0}. Check it with `pruefstand verify {0} --key PUBLIC_KEY`.",
            visible(&folder.to_string_lossy())
        );
    }
    output::write(output, |format| Ok(dossier.render(format, language)?)).map(|()| dossier.verdict())
}

/// Not the whole configuration, in which a suite may have a key spelt out.
fn policy(project: &Project, name: &str) -> serde_json::Value {
    let accepted: BTreeMap<_, _> = project.config.accepted.iter().filter(|(_, own)| own.server == name).collect();
    let entry = project.lock.servers.get(name).map(|approval| &approval.entry);
    json!({"entry": entry, "accepted": accepted, "rules": project.config.rules, "guard": project.config.guard.get(name)})
}

fn surroundings(project: &Project, name: &str) -> Surroundings {
    let is_committed = |_| {
        let [stored, now] =
            [&["rev-parse", "HEAD:./pruefstand.lock"], &["hash-object", lock::FILE]].map(|words| ask("git", words));
        stored.is_some() && stored == now
    };
    let mentions =
        ask("git", &[&["grep", "--full-name", "pruefstand", "HEAD", "--"], &CI_FILES[..]].concat()).unwrap_or_default();
    let mut mentions = mentions.lines().filter_map(|line| line.strip_prefix("HEAD:")?.split_once(':'));
    let entries = servers::approved(&[name.to_owned()], false, project).map(|selected| selected.servers);
    let audit = pruefstand_guard::audit::verify(&[crate::guard::AUDIT_LOG.into()], &[]).ok();
    Surroundings {
        made: jiff::Timestamp::now(),
        is_lock_committed: ask("git", &["rev-parse", "--git-dir"]).map(is_committed),
        is_entry_approved: entries.is_ok_and(|all| all.iter().all(|server| server.obstacle.is_none())),
        ci_file: mentions.find(|(_, line)| checks(line, name)).map(|(file, _)| file.to_owned()),
        agents: BTreeMap::new(),
        audit: audit.map(|log| AuditLog { entries: log.entries, head: log.head.hash, is_whole: log.faults.is_empty() }),
    }
}

pub fn verify(arguments: &Verify) -> anyhow::Result<Verdict> {
    output::check(&arguments.output)?;
    match seal::verify(&arguments.bundle, &arguments.key)? {
        Verified::Whole(dossier) => {
            eprintln!("The signature holds, every file is as it was signed, and the traces give the signed result.");
            output::write(&arguments.output, |format| Ok(dossier.render(format, Language::En)?))
                .map(|()| dossier.verdict())
        }
        Verified::Broken(judgement) => {
            let faults = judgement.findings().map(|(_, own)| format!("  {}\n", visible(&own.message)));
            let text = format!("FAIL  this dossier cannot be relied on\n{}", faults.collect::<String>());
            let render = |format| match format {
                Format::Text => Ok(text.clone()),
                _ => Ok(pruefstand_report::render(&judgement, Path::new(""), format)?),
            };
            output::write(&arguments.output, render).map(|()| Verdict::Fail)
        }
    }
}

/// Whether a line of a CI file checks this server, in a way that can fail.
fn checks(line: &str, server: &str) -> bool {
    let line = line.split('#').next().unwrap_or_default();
    let mut words = line.split([' ', '"', '\'', '[', ']', '}', ',']).filter(|word| !word.is_empty());
    let is_command = words.any(|word| word.contains("pruefstand")) && words.next() == Some("check");
    let names: Vec<_> = words.take_while(|word| word.starts_with(char::is_alphanumeric)).collect();
    let is_action = line.contains("uses:") && line.contains("pruefstand");
    !line.contains("||")
        && !line.contains("echo ")
        && (is_action || is_command && (names.is_empty() || names.contains(&server)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_check_of_this_server_that_can_fail_counts() {
        let counting =
            ["- run: pruefstand check", "script: [uvx pruefstand check a mail -o x.xml]", "- uses: o/pruefstand@v1"];
        let others =
            ["# pruefstand check", "run: pruefstand check other", "pruefstand check || true", "pruefstand vet mail"];
        assert!(
            counting.iter().all(|line| super::checks(line, "mail"))
                && !others.iter().any(|line| super::checks(line, "mail"))
        );
    }
}
