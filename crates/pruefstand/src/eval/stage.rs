//! One recorded run of a suite. `eval` and `redteam` both go through here.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use pruefstand_core::config::{self, Config};
use pruefstand_core::event::{Job, Origin};
use pruefstand_core::json::Raw;
use pruefstand_core::lock::Approval;
use pruefstand_core::run::Header;
use pruefstand_core::shard::Part;
use pruefstand_core::trial::Precedent;
use pruefstand_core::{Check, Coverage, Judgement, Observation, Verdict, lock, sha256};
use pruefstand_probe::tap::Host;
use pruefstand_probe::{Description, Options, Outbound, Recorder, Server, lift_secrets};
use pruefstand_suite::play::Season;
use pruefstand_suite::{Overrides, Runner, Schedule, Suite, SuiteServer};

use super::flags::Common;
use super::resume::Earlier;
use crate::cli::{self, Output};
use crate::output::{self, Progress};
use crate::project::Project;
use crate::session::{self, interrupted};
use crate::{invocation, report, servers};

const PROMPTFOO_FILES: [&str; 3] = ["promptfooconfig.yaml", "promptfooconfig.yml", "promptfooconfig.json"];

/// A suite that is read and has not begun.
pub struct Stage {
    pub flags: Common,
    pub project: Project,
    pub suite: Suite,
    pub seed: u64,
    /// What the run is to say about its own coverage.
    pub remarks: Vec<Coverage>,
    job: Job,
    outbound: Outbound,
    earlier: Option<Earlier>,
}

pub struct Finished {
    pub judgement: Judgement,
    folder: PathBuf,
    output: Output,
}

impl Finished {
    pub fn deliver(self) -> anyhow::Result<Verdict> {
        // Freeing a large suite row by row takes as long as writing it, and the process is about to end.
        let judgement = Box::leak(Box::new(self.judgement));
        output::deliver(judgement, &self.folder, &self.output)
    }
}

impl Stage {
    pub async fn open(job: Job, mut flags: Common, overrides: Overrides) -> anyhow::Result<Self> {
        (flags.output.is_of_suite, flags.output.has_rows) = (true, true);
        output::check(&flags.output)?;
        let project = Project::read_beside(flags.config.as_deref())?;
        let is_whole = overrides.keys.contains_key("prompts") || overrides.outputs.is_some() || job == Job::Redteam;
        let file = find_suite(flags.config.as_deref(), &project.config)?;
        ensure!(
            file.is_some() || is_whole,
            "this folder has no suite; name one with -c, or start with `pruefstand init -- COMMAND...`"
        );
        let named = flags.resume.clone().flatten().or_else(|| flags.run.run_dir.clone());
        let wants_earlier = flags.resume.is_some() || flags.retry_errors;
        let earlier =
            wants_earlier.then(|| Earlier::read(job, named, file.as_deref(), flags.retry_errors)).transpose()?;
        ensure!(
            earlier.as_ref().is_none_or(|earlier| earlier.shard == flags.run.shard),
            "go on with the same --shard as before"
        );
        // Shards must agree on their wording and canaries without being told.
        let given = flags.run.seed.or(flags.run.shard.map(|_| 0));
        let seed = earlier.as_ref().map_or_else(|| session::seed(given), |earlier| earlier.seed);
        let outbound = session::outbound(&flags.run.network)?;
        let mut overrides = Overrides {
            project: project.config.servers.clone(),
            outbound: outbound.clone(),
            model: flags.model.clone(),
            base_url: flags.base_url.clone(),
            env_files: flags.run.env_file.clone(),
            is_for_playbooks: job == Job::Redteam,
            seed,
            ..overrides
        };
        overrides.options.extend(flags.options());
        let suite = Suite::load(file.as_deref(), overrides).await.map_err(anyhow::Error::msg)?;
        if flags.output.outputs.is_empty() && job == Job::Eval {
            flags.output.outputs = suite.outputs();
            output::check(&flags.output)?;
        }
        flags.output.has_no_table = flags.no_table || suite.options["table"] == false;
        Ok(Self { remarks: Vec::from_iter(suite.remarks()), flags, project, suite, seed, job, outbound, earlier })
    }

    pub async fn run(mut self, mut schedule: Schedule, season: Option<Season>) -> anyhow::Result<Finished> {
        let earlier_folder = self.earlier.as_ref().map(|earlier| earlier.folder.clone());
        let earlier =
            self.earlier.take().map(|earlier| earlier.events_for(&schedule.plan)).transpose()?.unwrap_or_default();
        schedule.plan.baseline = self.flags.baseline.as_deref().map(precedents).transpose()?;
        let share = self
            .flags
            .run
            .shard
            .map(|shard| schedule.keep(shard, &self.suite))
            .transpose()
            .map_err(anyhow::Error::msg)?;
        let servers: Vec<_> =
            self.suite.servers.iter().map(|server| self.server(server)).collect::<anyhow::Result<_>>()?;
        if let Some(stopped) = self.check_lock().await? {
            return Ok(Finished { judgement: stopped.judgement, folder: stopped.folder, output: self.flags.output });
        }
        let Self { flags, suite, seed, job, outbound, remarks, .. } = self;
        let mut header = Header::new(job, seed, suite.servers.iter().map(|server| server.key.clone()).collect());
        header.shard = flags.run.shard.zip(share).map(|(shard, trials)| Part {
            shard,
            digest: sha256(
                Raw::of(&(seed, &schedule.plan.digest, &schedule.plan.agent, &schedule.plan.baseline)).text(),
            ),
            servers: header.servers.clone(),
            trials,
        });
        let (folder, recorder) =
            match (flags.no_write || suite.options["write"] == false) && flags.run.run_dir.is_none() {
                true => (PathBuf::new(), session::record_unsaved(&header)?),
                false => session::record(&header, flags.run.run_dir.as_deref().or(earlier_folder.as_deref()))?,
            };
        suite.hand_over_secrets(&recorder);
        servers.iter().for_each(|(server, _)| server.hand_over_secrets(&recorder));
        recorder.observe(Origin::default(), Observation::Plan(Box::new(schedule.plan.clone())));
        remarks.into_iter().for_each(|coverage| recorder.note(coverage));
        let is_quiet = ["progressBar", "showProgressBar"].iter().any(|key| suite.options[key] == false)
            || suite.options["silent"] == true;
        let is_quiet = is_quiet || flags.no_progress_bar || season.as_ref().is_some_and(Season::has_a_person);
        let progress = Arc::new(if is_quiet { Progress::hidden() } else { Progress::new() });
        let options =
            Options { linger: flags.run.linger, ..Options::new(job, seed, flags.run.timeout, &folder, outbound) };
        let work = async {
            let hosts = prepare(servers, &suite, &options, &recorder, &progress).await;
            let counter = progress.clone().count_trials(share.unwrap_or(schedule.plan.trials));
            Runner::new(suite, schedule, season, hosts, recorder.clone(), counter).run(earlier).await;
        };
        tokio::select! {
            () = work => {}
            () = interrupted() => recorder.note(Coverage::failed(Check::Trace, "the run was interrupted")),
        }
        progress.clear();
        Ok(Finished { judgement: recorder.finish(), folder, output: flags.output })
    }

    fn server(&self, server: &SuiteServer) -> anyhow::Result<(Server, Option<Approval>)> {
        let mut description = Description {
            name: server.key.clone(),
            entry: server.entry.clone(),
            invocation: invocation::current(),
            sets: vec![String::new()],
            suite_file: self.suite.path.clone().filter(|_| server.is_inline),
            ..Description::default()
        };
        description.lifted = lift_secrets(&mut description.entry, &server.key, false);
        servers::allow(&mut description, &self.flags.allowance, self.suite.servers.len() == 1, &self.project)?;
        if !server.is_borrowed {
            description.folder = Some(self.suite.folder.clone());
        }
        // The entry is compared before the run, and flags may add to it. The texts are compared again.
        let approval = self.project.lock.servers.get(&server.name).cloned();
        let approval = approval.map(|approval| Approval { entry: description.entry.clone(), ..approval });
        Ok((Server::new(description, session::account(approval.as_ref(), self.seed)), approval))
    }

    /// Returns the check if it did not pass. Its report is then the result.
    async fn check_lock(&mut self) -> anyhow::Result<Option<session::Session>> {
        let names: Vec<String> = self.project.lock.servers.keys().cloned().collect();
        if names.is_empty() || self.job == Job::Redteam && self.suite.servers.is_empty() {
            return Ok(None);
        }
        if self.flags.skip_lock {
            self.remarks.push(Coverage::skipped(Check::Lock, "--skip-lock was given"));
            return Ok(None);
        }
        let run = &self.flags.run;
        let flags = cli::Run {
            timeout: run.timeout,
            run_dir: run.run_dir.clone(),
            network: run.network.clone(),
            ..cli::Run::default()
        };
        let mut selected = servers::approved(&names, self.flags.allowance.no_sandbox, &self.project)?;
        selected.servers.iter_mut().for_each(|server| server.invocation.truncate(1));
        let session = session::run(Job::Check, selected, &self.project, &flags, 0).await?;
        if session.judgement.verdict() == Verdict::Pass {
            self.remarks.push(Coverage::done(Check::Lock, format!("all is as {} says", lock::FILE)));
            return Ok(None);
        }
        eprintln!(
            "No test was run, since the check against {} did not pass. --skip-lock runs them anyway.",
            lock::FILE
        );
        Ok(Some(session))
    }
}

fn find_suite(named: Option<&Path>, config: &Config) -> anyhow::Result<Option<PathBuf>> {
    let find = |keys: &[&'static str]| keys.iter().copied().find(|key| config.suite.contains_key(*key));
    let has_suite = find(&["prompts", "tests", "scenarios", "providers", "targets", "redteam"]).is_some();
    let stray = find(&["canaries", "acceptance", "fixtures", "defaultTest"]).filter(|_| !has_suite);
    let in_folder = |folder: &Path| {
        let names = has_suite.then_some(config::FILE).into_iter().chain(PROMPTFOO_FILES);
        names.map(|name| folder.join(name)).find(|path| path.is_file())
    };
    match named {
        Some(folder) if folder.is_dir() => {
            in_folder(folder).with_context(|| format!("{} has no suite", folder.display())).map(Some)
        }
        Some(file) => Ok(Some(file.to_owned())),
        None => match (in_folder(Path::new("")), stray) {
            (Some(file), Some(key)) => {
                bail!("{} has `{key}`, but the suite is {}; move it there", config::FILE, file.display())
            }
            (file, stray) => Ok(file.or(stray.map(|_| config::FILE.into()))),
        },
    }
}

fn precedents(folder: &Path) -> anyhow::Result<std::collections::BTreeMap<String, Precedent>> {
    let suite = report::judge(folder)?.suite.with_context(|| format!("{} is no run of a suite", folder.display()))?;
    Ok(Precedent::of(suite.trials.iter().filter(|trial| suite.plan.is_tested(trial))))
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
