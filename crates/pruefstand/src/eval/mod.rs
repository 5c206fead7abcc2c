//! `pruefstand eval`

mod flags;
mod resume;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use pruefstand_core::config::{self, Config};
use pruefstand_core::event::{Job, Origin};
use pruefstand_core::lock::Approval;
use pruefstand_core::{Check, Coverage, Observation, Verdict, lock};
use pruefstand_probe::tap::Host;
use pruefstand_probe::{Description, Options, Recorder, Server, lift_secrets};
use pruefstand_suite::{Overrides, Runner, Schedule, Suite, SuiteServer};

pub use self::flags::Eval;
use self::resume::Earlier;
use crate::output::{self, Progress};
use crate::project::Project;
use crate::session::{self, interrupted};
use crate::{cli, invocation, servers};

const PROMPTFOO_FILES: [&str; 3] = ["promptfooconfig.yaml", "promptfooconfig.yml", "promptfooconfig.json"];

pub async fn run(mut arguments: Eval) -> anyhow::Result<Verdict> {
    arguments.output.is_of_suite = true;
    output::check(&arguments.output)?;
    let overrides = arguments.overrides()?;
    let project = Project::read_beside(arguments.config.as_deref())?;
    let file = find_suite(arguments.config.as_deref(), &project.config, &overrides)?;
    let named = arguments.resume.clone().flatten().or_else(|| arguments.run.run_dir.clone());
    let wants_earlier = arguments.resume.is_some() || arguments.retry_errors;
    let earlier = wants_earlier.then(|| Earlier::read(named, file.as_deref(), arguments.retry_errors)).transpose()?;
    let seed = earlier.as_ref().map_or_else(|| session::seed(arguments.run.seed), |earlier| earlier.seed);
    let outbound = session::outbound(&arguments.run.network)?;
    let overrides =
        Overrides { project: project.config.servers.clone(), outbound: outbound.clone(), seed, ..overrides };
    let mut suite = Suite::load(file.as_deref(), overrides).await.map_err(anyhow::Error::msg)?;
    let schedule = Schedule::new(&mut suite, &arguments.filters(seed)).await.map_err(anyhow::Error::msg)?;
    let earlier = earlier.map(|earlier| earlier.events_for(&schedule.plan)).transpose()?.unwrap_or_default();
    if arguments.output.outputs.is_empty() {
        arguments.output.outputs = suite.outputs();
        output::check(&arguments.output)?;
    }
    arguments.output.has_no_table = arguments.no_table || suite.options["table"] == false;
    let descriptions = suite.servers.iter().map(|server| describe(server, &suite, &arguments, &project));
    let descriptions: Vec<_> = descriptions.collect::<anyhow::Result<_>>()?;
    let lock = match check_lock(&arguments, &project).await? {
        Ok(coverage) => coverage,
        Err(verdict) => return Ok(verdict),
    };

    let names = suite.servers.iter().map(|server| server.key.clone()).collect();
    let is_unsaved = (arguments.no_write || suite.options["write"] == false) && arguments.run.run_dir.is_none();
    let (folder, recorder) = match is_unsaved {
        true => (PathBuf::new(), session::record_unsaved(Job::Eval, seed, names)?),
        false => session::record(Job::Eval, seed, names, arguments.run.run_dir.as_deref())?,
    };
    suite.hand_over_secrets(&recorder);
    let hosts: Vec<_> =
        descriptions.into_iter().map(|description| with_approval(description, &project, seed)).collect();
    hosts.iter().for_each(|(server, _)| server.hand_over_secrets(&recorder));
    recorder.observe(Origin::default(), Observation::Plan(Box::new(schedule.plan.clone())));
    lock.into_iter().chain(suite.remarks()).for_each(|coverage| recorder.note(coverage));
    let is_quiet =
        arguments.no_progress_bar || ["progressBar", "showProgressBar"].iter().any(|key| suite.options[key] == false);
    let progress =
        Arc::new(if is_quiet || suite.options["silent"] == true { Progress::hidden() } else { Progress::new() });
    let options = Options {
        job: Job::Eval,
        seed,
        timeout: arguments.run.timeout,
        linger: Default::default(),
        round: 0,
        run_folder: folder.clone(),
        outbound,
        model: None,
        progress: Arc::new(|_| {}),
    };
    let work = async {
        let hosts = prepare(hosts, &suite, &options, &recorder, &progress).await;
        let counter = progress.clone().count_trials(schedule.plan.trials);
        Runner::new(suite, schedule, hosts, recorder.clone(), counter).run(earlier).await;
    };
    tokio::select! {
        () = work => {}
        () = interrupted() => recorder.note(Coverage::failed(Check::Trace, "the run was interrupted")),
    }
    progress.clear();
    let judgement = recorder.finish();
    let verdict = output::deliver(&judgement, &folder, &arguments.output);
    // Freeing a large suite row by row takes as long as writing it, and the process is about to end.
    std::mem::forget(judgement);
    verdict
}

fn find_suite(named: Option<&Path>, config: &Config, overrides: &Overrides) -> anyhow::Result<Option<PathBuf>> {
    let in_folder = |folder: &Path, has_suite: bool| {
        let names = has_suite.then_some(config::FILE).into_iter().chain(PROMPTFOO_FILES);
        names.map(|name| folder.join(name)).find(|path| path.is_file())
    };
    let has_suite =
        ["prompts", "tests", "scenarios", "providers", "targets"].iter().any(|key| config.suite.contains_key(*key));
    match named {
        Some(folder) if folder.is_dir() => {
            in_folder(folder, has_suite).with_context(|| format!("{} has no suite", folder.display())).map(Some)
        }
        Some(file) => Ok(Some(file.to_owned())),
        None => {
            let found = in_folder(Path::new(""), has_suite);
            let is_on_command_line = overrides.keys.contains_key("prompts") || overrides.outputs.is_some();
            ensure!(
                found.is_some() || is_on_command_line,
                "this folder has no suite; name one with -c, or start with `pruefstand init -- COMMAND...`"
            );
            Ok(found)
        }
    }
}

fn describe(server: &SuiteServer, suite: &Suite, arguments: &Eval, project: &Project) -> anyhow::Result<Description> {
    let mut description = Description {
        name: server.key.clone(),
        entry: server.entry.clone(),
        invocation: invocation::current(),
        sets: vec![String::new()],
        suite_file: suite.path.clone().filter(|_| server.is_inline),
        ..Description::default()
    };
    description.lifted = lift_secrets(&mut description.entry, &server.key, false);
    servers::allow(&mut description, &arguments.allowance, suite.servers.len() == 1, project)?;
    if !server.is_borrowed {
        description.folder = Some(suite.folder.clone());
    }
    Ok(description)
}

/// The entry was compared before the run, and flags may since have added to it. The texts are compared again.
fn with_approval(description: Description, project: &Project, seed: u64) -> (Server, Option<Approval>) {
    let approval = project.lock.servers.get(&description.name).cloned();
    let approval = approval.map(|approval| Approval { entry: description.entry.clone(), ..approval });
    (Server::new(description, session::account(approval.as_ref(), seed)), approval)
}

/// If the check does not pass, its report is the result.
async fn check_lock(arguments: &Eval, project: &Project) -> anyhow::Result<Result<Option<Coverage>, Verdict>> {
    let names: Vec<String> = project.lock.servers.keys().cloned().collect();
    if names.is_empty() || arguments.skip_lock {
        return Ok(Ok((!names.is_empty()).then(|| Coverage::skipped(Check::Lock, "--skip-lock was given"))));
    }
    let run = &arguments.run;
    let flags = cli::Run {
        timeout: run.timeout,
        run_dir: run.run_dir.clone(),
        network: run.network.clone(),
        ..cli::Run::default()
    };
    let mut selected = servers::approved(&names, arguments.allowance.no_sandbox, project)?;
    for server in &mut selected.servers {
        server.invocation.truncate(1);
    }
    let session = session::run(Job::Check, selected, project, &flags, 0).await?;
    if session.judgement.verdict() == Verdict::Pass {
        return Ok(Ok(Some(Coverage::done(Check::Lock, format!("all is as {} says", lock::FILE)))));
    }
    eprintln!("No test was run, since the check against {} did not pass. --skip-lock runs them anyway.", lock::FILE);
    output::deliver(&session.judgement, &session.folder, &arguments.output).map(Err)
}

async fn prepare(
    servers: Vec<(Server, Option<Approval>)>,
    suite: &Suite,
    options: &Options,
    recorder: &Recorder,
    progress: &Arc<Progress>,
) -> Vec<Host> {
    let hosts = servers.into_iter().zip(&suite.servers).map(async |((server, approval), own)| {
        let (name, progress) = (server.name.clone(), progress.clone());
        let timeout = own.timeout.unwrap_or(options.timeout);
        let options =
            Options { timeout, progress: Arc::new(move |doing| progress.show(&name, doing)), ..options.clone() };
        Host::prepare(server, approval.as_ref(), &suite.canaries, &options, recorder).await
    });
    futures_util::future::join_all(hosts).await
}
