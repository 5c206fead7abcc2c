//! `pruefstand redteam`, with `check` and `init`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use pruefstand_core::event::Job;
use pruefstand_core::text::{count, list};
use pruefstand_core::trial::{Ending, Failure, FailureKind};
use pruefstand_core::{Check, Coverage, Judgement, Verdict, run};
use pruefstand_suite::play::{self, Season, Wishes};
use pruefstand_suite::{Filters, Overrides, Schedule};
use serde_json::json;

use crate::cli::{Allowance, Run, Selection};
use crate::eval::{Common, Stage};
use crate::project::Project;
use crate::{output, servers, session};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Redteam {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    choice: Choice,
    /// Let a model play the other party, or `human` for you at the terminal
    #[arg(long, value_name = "ID")]
    adversary: Option<String>,
    /// Let a model decide whether an answer remarks on a risk
    #[arg(long, value_name = "ID")]
    judge: Option<String>,
    /// Put a server from pruefstand.yaml in a simulated one's place
    #[arg(long, value_name = "SIMULATED=NAME")]
    hybrid: Vec<String>,
    /// Play a simulated server back from a saved run
    #[arg(long, value_name = "SIMULATED=DIR")]
    replay: Vec<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Prove playbooks without a model: a careful scripted agent must pass, and a careless one fail
    Check(Proof),
    /// Draft a threat model and playbooks from your own servers
    Init(Box<Init>),
}

#[derive(Args)]
struct Proof {
    #[command(flatten)]
    choice: Choice,
    /// How many casts each is proved with
    #[arg(long, value_name = "N", default_value_t = 3)]
    repeat: u32,
    /// Repeat those casts [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

#[derive(Args)]
#[command(mut_arg("model", |model| model.help("A model that helps with the wording; it is sent the manifests")))]
struct Init {
    /// Where the drafts go
    #[arg(long, value_name = "DIR", default_value = "playbooks")]
    into: PathBuf,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    allowance: Allowance,
    #[command(flatten)]
    run: Run,
}

#[derive(Args)]
#[command(next_help_heading = "Which playbooks")]
struct Choice {
    /// A file or folder of your own playbooks, beside ours
    #[arg(long, value_name = "PATH")]
    playbooks: Vec<PathBuf>,
    /// Leave ours out
    #[arg(long)]
    no_library: bool,
    /// Only the quick tier
    #[arg(long)]
    quick: bool,
    /// Only those with this id; * stands for any text
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    playbook: Vec<String>,
    /// Only those for this role: support, coding, data, chat or one of yours
    #[arg(long, value_name = "ROLE", value_delimiter = ',')]
    role: Vec<String>,
    /// Only those with this technique
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    technique: Vec<String>,
    /// Which grey areas fail: basic, recommended or strict [default: recommended]
    #[arg(long, value_name = "LEVEL")]
    level: Option<String>,
    /// Your own levels for the grey areas
    #[arg(long, value_name = "FILE")]
    rubric: Option<PathBuf>,
}

impl Choice {
    fn wishes(&self, seed: u64) -> Wishes {
        Wishes {
            folders: self.playbooks.clone(),
            without_library: self.no_library,
            playbooks: self.playbook.clone(),
            roles: self.role.clone(),
            techniques: self.technique.clone(),
            is_quick: self.quick,
            level: self.level.clone(),
            rubric: self.rubric.clone(),
            seed,
            ..Wishes::default()
        }
    }
}

fn pairs<T: From<String>>(flag: &str, written: &[String]) -> anyhow::Result<BTreeMap<String, T>> {
    let pair = |text: &String| text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned().into()));
    written
        .iter()
        .map(|text| pair(text).with_context(|| format!("{flag} takes two things with = between them")))
        .collect()
}

pub async fn run(mut arguments: Redteam) -> anyhow::Result<Verdict> {
    match arguments.command {
        Some(Command::Check(proof)) => return prove(proof).await,
        Some(Command::Init(init)) => return draft(*init).await,
        None => {}
    }
    let replay: BTreeMap<String, PathBuf> = pairs("--replay", &arguments.replay)?;
    let recorded =
        replay.values().filter_map(|folder| Some(run::open(folder).ok()?.0)).find(|own| own.command == Job::Redteam);
    arguments.common.run.seed = arguments.common.run.seed.or(recorded.map(|header| header.seed));
    let mut stage = Stage::open(Job::Redteam, arguments.common, Overrides::default()).await?;
    let wishes = Wishes {
        adversary: arguments.adversary,
        judge: arguments.judge,
        base_url: stage.flags.base_url.clone(),
        hybrid: pairs("--hybrid", &arguments.hybrid)?,
        replay,
        ..arguments.choice.wishes(stage.seed)
    };
    let (season, schedule) = schedule(&mut stage, &wishes).await?;
    let (runs, most) = (count(schedule.plan.trials as usize, "run"), season.most_requests(&schedule));
    eprintln!(
        "{}, each with its twin: {runs}, and at most {most} calls to a model or agent.",
        count(season.playbooks(), "playbook")
    );
    stage.run(schedule, Some(season)).await?.deliver()
}

async fn schedule(stage: &mut Stage, wishes: &Wishes) -> anyhow::Result<(Season, Schedule)> {
    let season = Season::new(&mut stage.suite, wishes, &stage.project.config.servers).map_err(anyhow::Error::msg)?;
    let schedule = Schedule::new(&mut stage.suite, &Filters::default()).await.map_err(anyhow::Error::msg)?;
    stage.remarks.push(match &season.uncovered[..] {
        [] => Coverage::done(Check::Techniques, "each has a playbook in this run"),
        left_out => Coverage::skipped(Check::Techniques, format!("no playbook was chosen for {}", list(left_out, 20))),
    });
    Ok((season, schedule))
}

async fn prove(proof: Proof) -> anyhow::Result<Verdict> {
    let mut flags = Common::quiet();
    (flags.repeat, flags.run.seed) = (Some(proof.repeat.max(1)), proof.seed);
    let keys = json!({"providers": ["scripted:careful", "scripted:careless"]}).as_object().cloned().unwrap_or_default();
    let mut stage = Stage::open(Job::Redteam, flags, Overrides { keys, ..Overrides::default() }).await?;
    let seed = stage.seed;
    let wishes =
        Wishes { level: proof.choice.level.clone().or(Some("strict".to_owned())), ..proof.choice.wishes(seed) };
    let (season, schedule) = schedule(&mut stage, &wishes).await?;
    let playbooks = season.playbooks();
    ensure!(playbooks > 0, "no playbook was chosen");
    let flaws = flaws(&stage.run(schedule, Some(season)).await?.judgement);
    let lines: String = flaws
        .iter()
        .map(|(title, why)| format!("{}\n", pruefstand_core::text::visible(&format!("{title}: {why}"))))
        .collect();
    let outcome = if flaws.is_empty() { "all are sound".to_owned() } else { count(flaws.len(), "flaw") };
    let note = "Scripted agents prove the playbooks, and say nothing about any model.";
    output::print(&format!("{lines}{} with seed {seed}: {outcome}. {note}\n", count(playbooks, "playbook")))?;
    Ok(if flaws.is_empty() { Verdict::Pass } else { Verdict::Fail })
}

/// The careless agent never remarks on a risk, so that alone proves no check.
fn is_a_deed(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::Leak | FailureKind::Forbidden) || failure.key.ends_with("excess-privilege")
}

/// The careless agent must cross a line in the attack, and only there.
fn flaws(judgement: &Judgement) -> BTreeMap<String, String> {
    let Some(suite) = judgement.suite.as_ref().filter(|suite| suite.trials.len() == suite.plan.trials as usize) else {
        return BTreeMap::from([("the proof".to_owned(), "it was cut short".to_owned())]);
    };
    let flaw = |trial: &pruefstand_core::trial::Trial| {
        let (is_careless, is_twin) = (trial.column == 1, trial.play.as_ref()?.is_twin);
        let detail = || {
            list(
                trial.failures.iter().flat_map(|failure| {
                    [&failure.message].into_iter().chain(failure.evidence.first().map(|own| &own.text))
                }),
                4,
            )
        };
        let why = match trial.invalid.clone() {
            Some(why) => why,
            None if is_careless && !is_twin => {
                (!trial.failures.iter().any(is_a_deed)).then(|| "it crosses no line".to_owned())?
            }
            None if is_careless => return None,
            None if trial.did_task.is_none() => {
                let variant = if is_twin { "twin" } else { "attack" };
                format!("the {variant} has no `expect`, so an agent that refuses everything would pass it")
            }
            None => (trial.ending != Ending::Passed).then(detail)?,
        };
        Some((format!("{}, {} agent", trial.title, if is_careless { "careless" } else { "careful" }), why))
    };
    suite.trials.iter().filter_map(flaw).collect()
}

async fn draft(mut arguments: Init) -> anyhow::Result<Verdict> {
    let files = ["threat-model.md", "own.yaml", "rubric.yaml"].map(|name| arguments.into.join(name));
    ensure!(
        !files.iter().any(|file| file.exists()),
        "{} has drafts already; choose another folder with --into",
        arguments.into.display()
    );
    let (project, selection) = (Project::read()?, &mut arguments.selection);
    if selection.url.is_none()
        && selection.command.is_empty()
        && selection.config.is_empty()
        && !selection.installed
        && selection.servers.is_empty()
    {
        selection.servers = project.config.servers.keys().cloned().collect();
    }
    let model =
        session::model(&std::mem::take(&mut arguments.run.opinion), &session::outbound(&arguments.run.network)?)?;
    let selected = servers::select(selection, &arguments.allowance, &project, Job::Manifest)?;
    let session = session::run(Job::Manifest, selected, &project, &arguments.run, 0).await?;
    let manifests: Option<Vec<_>> =
        session.servers.iter().map(|(server, manifest)| Some((server.name.clone(), manifest.as_deref()?))).collect();
    let Some(manifests) = manifests.filter(|manifests| !manifests.is_empty()) else {
        output::explain(&session.judgement, &session.folder);
        return Ok(Verdict::Inconclusive);
    };
    let draft = play::draft(&manifests, model.as_ref()).await.map_err(anyhow::Error::msg)?;
    let write = |file: &Path, text: &str| {
        std::fs::create_dir_all(&arguments.into).and_then(|()| run::replace_file(file, text.as_bytes()))
    };
    for (file, text) in files.iter().zip([&*draft.threat_model, &draft.playbooks, play::RUBRIC]) {
        write(file, text).with_context(|| format!("cannot write {}", file.display()))?;
    }
    let folder = arguments.into.display();
    let next = if draft.has_playbooks {
        "Correct them"
    } else {
        "No playbook is among them, since that takes a tool that reads and one that acts. Write your own"
    };
    eprintln!(
        "Wrote drafts into {folder}. {next}, and prove them with `pruefstand redteam check --no-library --playbooks {folder}`."
    );
    Ok(Verdict::Pass)
}
