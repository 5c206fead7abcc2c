//! `pruefstand approve` and `pruefstand accept`

use std::io::{BufRead, BufReader, IsTerminal, stderr, stdin};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use pruefstand_core::config::{self, Acceptance};
use pruefstand_core::event::Job;
use pruefstand_core::judgement::{ServerJudgement, ToolRun};
use pruefstand_core::lock::{self, Approval};
use pruefstand_core::text::{list, visible};
use pruefstand_core::{Class, Verdict, run, verbs};

use crate::cli::{Accept, Approve};
use crate::project::{Project, operator};
use crate::{output, report, servers, session};

/// How many of the newest runs are searched for a finding's id.
const SEARCHED_RUNS: usize = 10;

pub async fn run(arguments: Approve) -> anyhow::Result<Verdict> {
    let vet = &arguments.vet;
    output::check(&vet.output)?;
    let project = Project::read()?;
    let selected = servers::select(&vet.selection, &vet.allowance, &project, Job::Approve)?;
    // Better to learn now than after the run that the file cannot be edited.
    for server in selected.servers.iter().filter(|server| server.obstacle.is_none()) {
        config::with_server(&project.text, &server.name, &server.entry)?;
    }
    let needed: Vec<String> = selected.servers.iter().flat_map(|server| server.lifted.keys().cloned()).collect();
    let mut session = session::run(Job::Approve, selected, &project, &vet.run, 0).await?;
    let verdict = output::deliver(&session.judgement, &session.folder, &vet.output)?;

    let is_asking = !arguments.yes && stdin().is_terminal() && stderr().is_terminal();
    for judged in &mut session.judgement.servers {
        let name = visible(&judged.name).into_owned();
        let server = session.servers.iter().find(|(server, _)| server.name == judged.name);
        let Some((server, _)) = server.filter(|_| judged.verdict() == Verdict::Pass) else {
            eprintln!("{name} is not approved.");
            continue;
        };
        if is_asking && is_update(judged) && !confirm(&format!("Approve these changes to {name}?"))? {
            eprintln!("{name} is not approved.");
            return Ok(Verdict::Inconclusive);
        }
        let accepted = judged.accepted.iter().map(|(finding, _)| (finding.id.clone(), finding.message.clone()));
        record(
            &judged.name,
            Approval {
                approved_by: arguments.by.clone().unwrap_or_else(operator),
                approved_at: jiff::Timestamp::now().round(jiff::Unit::Second)?,
                entry: server.entry.clone(),
                confinement: server.confinement,
                package: judged.package.clone(),
                version: judged.version.clone(),
                account: server.account.clone(),
                behaviour: judged.behaviour.clone(),
                accepted: accepted.collect(),
                launches: judged.launches.clone(),
                pins: std::mem::take(&mut judged.pins),
            },
        )?;
        propose_writes(judged)?;
        eprintln!("Approved {name}. Commit {} and {}.", config::FILE, lock::FILE);
    }
    if !needed.is_empty() && verdict == Verdict::Pass {
        eprintln!(
            "These secrets were left out: {}. A sealed run uses decoys; any other reads those variables.",
            list(&needed, 8)
        );
    }
    Ok(verdict)
}

/// What the user has written under `guard` stays as it is.
fn propose_writes(server: &ServerJudgement) -> anyhow::Result<()> {
    let (project, _guard) = Project::read_to_change()?;
    let settings = project.config.guard.get(&server.name).cloned().unwrap_or_default();
    // A tool that never ran has not shown that it only reads, so there its name decides.
    let may_write =
        |tool: &str, run: &ToolRun| run.writes || run.only_failed() && verbs::is_a_reader(tool) == Some(false);
    let seen = server.tools.iter().filter(|(tool, run)| may_write(tool, run) && !settings.is_write(tool));
    let tools: Vec<String> = seen.map(|(tool, _)| tool.clone()).collect();
    let names = visible(&list(&tools, 20)).into_owned();
    match config::with_writes(&project.text, &server.name, &tools).ok().filter(|_| settings.writes.is_none()) {
        _ if tools.is_empty() => {}
        Some(text) => {
            project.write_config(&text)?;
            eprintln!(
                "These tools wrote, or never ran and may write, so `guard` will ask before each call: {names}. That is `writes` in {}.",
                config::FILE
            );
        }
        None => {
            eprintln!("These tools wrote, or never ran and may write, and are not among the guard's `writes`: {names}.")
        }
    }
    Ok(())
}

fn is_update(server: &ServerJudgement) -> bool {
    server.findings.iter().any(|finding| matches!(finding.class, Class::Drift | Class::SupplyChain))
}

fn confirm(question: &str) -> anyhow::Result<bool> {
    eprint!("{question} [y/N] ");
    let answer = stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}

/// The configuration goes first: if we are killed in between, `check` fails and says so.
fn record(name: &str, approval: Approval) -> anyhow::Result<()> {
    let (mut project, _guard) = Project::read_to_change()?;
    project.write_config(&config::with_server(&project.text, name, &approval.entry)?)?;
    project.lock.servers.insert(name.to_owned(), approval);
    project.lock.write(Path::new(lock::FILE)).with_context(|| format!("cannot write {}", lock::FILE))
}

pub fn revoke(name: &str) -> anyhow::Result<Verdict> {
    let (mut project, _guard) = Project::read_to_change()?;
    project.lock.servers.remove(name).with_context(|| format!("{} has no server {name}", lock::FILE))?;
    project.lock.write(Path::new(lock::FILE)).with_context(|| format!("cannot write {}", lock::FILE))?;
    eprintln!("{name} is no longer approved. If it is still in {}, remove it there.", config::FILE);
    Ok(Verdict::Pass)
}

fn owner_in_the_audit_log(id: &str) -> Option<String> {
    let lines = BufReader::new(std::fs::File::open(crate::guard::AUDIT_LOG).ok()?).lines().map_while(Result::ok);
    let mut entries =
        lines.filter(|line| line.contains(id)).filter_map(|line| serde_json::from_str::<serde_json::Value>(&line).ok());
    let entry = entries.find(|entry| entry["reason"].as_str().is_some_and(|reason| reason.contains(id)))?;
    entry["server"].as_str().map(str::to_owned)
}

pub fn accept(arguments: &Accept) -> anyhow::Result<Verdict> {
    let id = arguments.id.to_lowercase();
    ensure!(
        id.len() == 16 && id.chars().all(|c| c.is_ascii_hexdigit()),
        "an id has 16 hex digits, as on a finding's `id` line"
    );
    ensure!(
        !matches!(arguments.reason.trim(), "" | "WHY"),
        "--reason must say why this finding is no cause for concern"
    );
    let today = pruefstand_core::config::today();
    ensure!(arguments.expires.is_none_or(|last| last >= today), "--expires lies in the past");
    let owner = |folder: std::path::PathBuf| {
        let servers = report::judge(&folder).ok()?.servers;
        servers
            .into_iter()
            .find(|server| server.findings.iter().any(|finding| finding.id == id))
            .map(|server| server.name)
    };
    let on_the_bench = run::newest().take(SEARCHED_RUNS).find_map(owner);
    let in_production = on_the_bench.is_none().then(|| owner_in_the_audit_log(&id)).flatten();
    let found = on_the_bench.or(in_production.clone());
    if found.is_none() && arguments.server.is_some() {
        eprintln!("No recent run in this folder has that finding, so its id could not be checked.");
    }
    let Some(server) = found.or(arguments.server.clone()) else {
        bail!(
            "none of the last {SEARCHED_RUNS} runs has the finding {id}; check the id, or name its server with --server"
        );
    };
    let acceptance = Acceptance {
        server,
        reason: arguments.reason.clone(),
        expires: arguments.expires,
        by: Some(operator()),
        in_production: in_production.is_some(),
    };
    let (project, _guard) = Project::read_to_change()?;
    project.write_config(&config::with_acceptance(&project.text, &id, &acceptance)?)?;
    eprintln!("Accepted {id} of {} in {}.", visible(&acceptance.server), config::FILE);
    Ok(Verdict::Pass)
}
