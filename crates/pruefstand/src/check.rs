//! `pruefstand check`, once or as a watch.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::Path;

use anyhow::Context;
use pruefstand_core::event::Job;
use pruefstand_core::{Judgement, Verdict, run};
use pruefstand_report::{Format, render};
use serde_json::json;

use crate::cli::Check;
use crate::project::Project;
use crate::session::{self, Session, interrupted};
use crate::{output, servers};

const HISTORY: &str = "history.jsonl";

pub async fn run(arguments: Check) -> anyhow::Result<Verdict> {
    output::check(&arguments.output)?;
    let (mut worst, mut previous) = (Verdict::Pass, None);
    for round in 0..arguments.rounds.map_or(usize::MAX, usize::from) {
        let session = once(&arguments, round).await?;
        let (judgement, folder) = (&session.judgement, &session.folder);
        // Ending a watch is no gap in it.
        if session.was_interrupted && round > 0 {
            break;
        }
        worst = worst.max(judgement.verdict());
        let state = Some((judgement.verdict(), blocking_ids(judgement)));
        let is_news = state != previous;
        previous = state;
        if is_news {
            output::deliver(judgement, folder, &arguments.output)?;
        }
        if let Some(command) = arguments.on_drift.as_ref().filter(|_| is_news && judgement.verdict() == Verdict::Fail) {
            notify(command, judgement, folder).unwrap_or_else(|error| output::complain(&error));
        }
        let Some(interval) = arguments.every.filter(|_| !session.was_interrupted) else { break };
        remember(&session, is_news, arguments.run.run_dir.is_none()).context("cannot write the history")?;
        if arguments.rounds.is_some_and(|rounds| round + 1 == rounds.get())
            || tokio::time::timeout(interval, interrupted()).await.is_ok()
        {
            break;
        }
    }
    Ok(worst)
}

/// Reads the files each time, so that a watch follows new approvals.
async fn once(arguments: &Check, round: usize) -> anyhow::Result<Session> {
    let project = Project::read()?;
    let selected = servers::approved(&arguments.names, arguments.no_sandbox, &project)?;
    session::run(Job::Check, selected, &project, &arguments.run, round).await
}

fn blocking_ids(judgement: &Judgement) -> BTreeSet<String> {
    let findings = judgement.servers.iter().flat_map(|server| &server.findings);
    findings.filter(|finding| finding.blocks()).map(|finding| finding.id.clone()).collect()
}

/// Every round gets a line. Its run is kept only if it differs from the round before.
fn remember(session: &Session, is_news: bool, is_own_folder: bool) -> std::io::Result<()> {
    let judgement = &session.judgement;
    let servers: serde_json::Value =
        judgement.servers.iter().map(|server| (&server.name, json!(server.verdict()))).collect();
    let now = jiff::Timestamp::now();
    let line = json!({
        "format": 1,
        "time": now,
        "verdict": judgement.verdict(),
        "servers": servers,
        "findings": blocking_ids(judgement),
        "run": is_news.then_some(&session.folder),
    });
    File::options()
        .create(true)
        .append(true)
        .open(run::state_folder()?.join(HISTORY))?
        .write_all(format!("{line}\n").as_bytes())?;
    if !is_news {
        eprintln!("{} no change", now.strftime("%F %T UTC"));
    }
    if !is_news && is_own_folder { fs::remove_dir_all(&session.folder) } else { Ok(()) }
}

/// The report goes to the command's input, so no text of a server's reaches a shell.
fn notify(command: &str, judgement: &Judgement, folder: &Path) -> anyhow::Result<()> {
    let mut report = tempfile::tempfile()?;
    report.write_all(render(judgement, folder, Format::Json)?.as_bytes())?;
    report.rewind()?;
    let mut shell = std::process::Command::new("sh");
    let status =
        shell.args(["-c", command]).env("PRUEFSTAND_RUN", folder).stdin(report).stdout(std::io::stderr()).status()?;
    anyhow::ensure!(status.success(), "the --on-drift command ended with {status}");
    Ok(())
}
