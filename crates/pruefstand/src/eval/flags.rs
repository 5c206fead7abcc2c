//! The flags of `eval`, most of them in promptfoo's spelling.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use clap::{Args, Parser};
use pruefstand_suite::{Filters, Overrides};
use serde_json::{Map, Value, json};

use crate::cli::{Allowance, Network, Output};

#[derive(Args)]
pub struct Eval {
    /// Run each test with and without this server
    #[arg(long, value_name = "NAME")]
    candidate: Option<String>,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    replace: Replace,
    #[command(flatten)]
    pub filter: Filter,
    #[command(flatten)]
    promptfoo: Promptfoo,
}

// What `redteam` takes as well.
#[derive(Parser)]
pub struct Common {
    /// The suite [default: pruefstand.yaml, else promptfooconfig.yaml]
    #[arg(short, long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The built-in agent's model, such as openai:chat:MODEL
    #[arg(long, value_name = "ID")]
    pub model: Option<String>,
    /// The address of that model's API
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// Run each test this often
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub repeat: Option<u32>,
    /// Go on with an interrupted run [default: the newest of this suite]
    #[arg(long, value_name = "DIR")]
    pub resume: Option<Option<PathBuf>>,
    /// Like --resume, and run the invalid runs again
    #[arg(long)]
    pub retry_errors: bool,
    /// Do not compare the approved servers with the lock first
    #[arg(long)]
    pub skip_lock: bool,
    /// Report regressions and new paths against this saved run
    #[arg(long, value_name = "DIR")]
    pub baseline: Option<PathBuf>,
    #[command(flatten)]
    pub allowance: Allowance,
    #[command(flatten)]
    pub run: Run,
    #[command(flatten)]
    pub output: Output,
    /// Leave the table of tests out
    #[arg(long)]
    pub no_table: bool,
    /// Show no progress
    #[arg(long)]
    pub no_progress_bar: bool,
    /// Do not save the run, unless --run-dir is given
    #[arg(long)]
    pub no_write: bool,
}

#[derive(Args)]
#[command(next_help_heading = "The run")]
pub struct Run {
    /// The longest wait for one answer from a server
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = crate::cli::positive_seconds)]
    pub timeout: std::time::Duration,
    /// Keep each server running this long after the agent's answer, to see what it does after a delay
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = crate::cli::seconds)]
    pub linger: std::time::Duration,
    /// Repeat a run's wording, canaries and decoys [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Where to save this run [default: a new folder in .pruefstand/runs]
    #[arg(long, value_name = "DIR")]
    pub run_dir: Option<PathBuf>,
    /// Run only this part, counted from 1; `pruefstand merge` joins the parts
    #[arg(long, value_name = "I/N")]
    pub shard: Option<pruefstand_core::shard::Shard>,
    /// How many runs go side by side [default: 4]
    #[arg(short = 'j', long = "max-concurrency", alias = "jobs", value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Wait this long after each run
    #[arg(long, value_name = "MILLISECONDS")]
    pub delay: Option<u32>,
    /// Files with variables
    #[arg(long, alias = "env-path", value_name = "FILE", value_delimiter = ',')]
    pub env_file: Vec<PathBuf>,
    #[command(flatten)]
    pub network: Network,
}

#[derive(Args)]
#[command(next_help_heading = "In place of the suite's")]
pub struct Replace {
    /// Prompts, or files of them
    #[arg(short, long, num_args = 1.., value_name = "PROMPT")]
    prompts: Vec<String>,
    /// Providers
    #[arg(short = 'r', long, num_args = 1.., value_name = "ID")]
    providers: Vec<String>,
    /// A file of tests
    #[arg(short, long, short_alias = 'v', alias = "vars", value_name = "FILE")]
    tests: Option<PathBuf>,
    /// Hooks
    #[arg(short = 'x', long, num_args = 1.., value_name = "FILE:FUNCTION")]
    extension: Vec<String>,
    /// Grade the outputs in this JSON list, with the assertions of -a
    #[arg(long, value_name = "FILE", requires = "assertions")]
    model_outputs: Option<PathBuf>,
    /// A file of assertions for --model-outputs
    #[arg(short, long, value_name = "FILE", requires = "model_outputs")]
    assertions: Option<PathBuf>,
    /// A variable for the tests that do not set it
    #[arg(long, value_name = "NAME=VALUE")]
    var: Vec<String>,
    /// A tag that is saved with the run
    #[arg(long, value_name = "NAME=VALUE")]
    tag: Vec<String>,
    /// The provider that grades llm-rubric
    #[arg(long, value_name = "ID")]
    grader: Option<String>,
    /// The suite's description
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Goes in front of each prompt
    #[arg(long, value_name = "TEXT")]
    prompt_prefix: Option<String>,
    /// Goes after each prompt
    #[arg(long, value_name = "TEXT")]
    prompt_suffix: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Which tests")]
pub struct Filter {
    /// Those whose description matches
    #[arg(long, value_name = "REGEX")]
    filter_pattern: Option<String>,
    /// Those whose metadata holds this
    #[arg(long, value_name = "KEY=VALUE")]
    filter_metadata: Vec<String>,
    /// Counted from 0, without END
    #[arg(long, value_name = "START:END")]
    filter_range: Option<String>,
    /// The first few
    #[arg(short = 'n', long, value_name = "N")]
    filter_first_n: Option<u32>,
    /// A random few
    #[arg(long, value_name = "N")]
    filter_sample: Option<u32>,
    /// Repeat that choice [default: --seed]
    #[arg(long, value_name = "N")]
    filter_sample_seed: Option<u64>,
    /// The providers whose id or label matches
    #[arg(long, alias = "filter-targets", value_name = "REGEX")]
    filter_providers: Option<String>,
    /// The prompts whose id or label matches
    #[arg(long, value_name = "REGEX")]
    filter_prompts: Option<String>,
    /// Those that did not pass in these results
    #[arg(long, value_name = "FILE")]
    filter_failing: Option<PathBuf>,
    /// Those that failed an assertion there
    #[arg(long, value_name = "FILE")]
    filter_failing_only: Option<PathBuf>,
    /// Those that had an error there
    #[arg(long, value_name = "FILE")]
    filter_errors_only: Option<PathBuf>,
}

/// The first five change nothing here, and the others are refused by name.
#[derive(Args)]
struct Promptfoo {
    #[arg(long, hide = true)]
    no_cache: bool,
    #[arg(long, hide = true)]
    no_share: bool,
    #[arg(long, hide = true)]
    verbose: bool,
    #[arg(long, hide = true)]
    table: bool,
    #[arg(long, hide = true)]
    table_cell_max_length: Option<u32>,
    #[arg(long, hide = true)]
    share: bool,
    #[arg(long, hide = true)]
    remote: bool,
    #[arg(long, hide = true)]
    safe_mode: bool,
    #[arg(short, long, hide = true)]
    watch: bool,
    #[arg(long, hide = true)]
    suggest_prompts: Option<u32>,
}

fn given(all: Value) -> Map<String, Value> {
    let is_given = |(_, value): &(String, Value)| ![json!(null), json!([]), json!({})].contains(value);
    all.as_object().cloned().unwrap_or_default().into_iter().filter(is_given).collect()
}

fn pairs(flag: &str, written: &[String]) -> anyhow::Result<Value> {
    written.iter().map(|pair| pair.split_once('=').with_context(|| format!("{flag} takes NAME=VALUE"))).collect()
}

/// A path on the command line starts from here, and one in the suite from the suite's folder.
fn from_here(written: &str) -> String {
    let path = written.strip_prefix("file://").unwrap_or(written);
    let is_file = path != written || Path::new(path.split(':').next().unwrap_or(path)).is_file();
    if is_file {
        format!("file://{}", std::env::current_dir().unwrap_or_default().join(path).display())
    } else {
        written.to_owned()
    }
}

impl Eval {
    pub fn overrides(&self) -> anyhow::Result<Overrides> {
        let (Replace { prompts, providers, extension, .. }, own, filter) = (&self.replace, &self.replace, &self.filter);
        let Promptfoo { share, remote, safe_mode, watch, suggest_prompts, .. } = self.promptfoo;
        let refused = [
            ("--share", share),
            ("--remote", remote),
            ("--safe-mode", safe_mode),
            ("--watch", watch),
            ("--suggest-prompts", suggest_prompts.is_some()),
        ];
        if let Some((flag, _)) = refused.into_iter().find(|(_, is_given)| *is_given) {
            bail!("{flag} is not supported; leave it out");
        }
        let all = |written: &[String]| written.iter().map(|own| from_here(own)).collect::<Value>();
        let keys = json!({
            "prompts": all(prompts),
            "providers": all(providers),
            "extensions": all(extension),
            "tests": own.tests.as_ref().map(|path| from_here(&format!("file://{}", path.to_string_lossy().trim_start_matches("file://")))),
            "description": own.description,
            "tags": pairs("--tag", &own.tag)?,
        });
        let options = json!({
            "var": pairs("--var", &own.var)?,
            "grader": own.grader.as_deref().map(from_here),
            "promptPrefix": own.prompt_prefix,
            "promptSuffix": own.prompt_suffix,
            "filterPattern": filter.filter_pattern,
            "filterMetadata": filter.filter_metadata,
            "filterRange": filter.filter_range,
            "filterFirstN": filter.filter_first_n,
            "filterSample": filter.filter_sample,
            "filterProviders": filter.filter_providers,
            "filterPrompts": filter.filter_prompts,
        });
        Ok(Overrides {
            keys: given(keys),
            options: given(options),
            candidate: self.candidate.clone(),
            outputs: own.model_outputs.clone().zip(own.assertions.clone()),
            ..Overrides::default()
        })
    }
}

impl Common {
    /// For a run that is neither shown nor saved.
    pub fn quiet() -> Self {
        Self::parse_from(["", "--no-write", "--no-progress-bar"])
    }

    pub fn options(&self) -> Map<String, Value> {
        given(json!({"repeat": self.repeat, "maxConcurrency": self.run.jobs, "delay": self.run.delay}))
    }
}

impl Filter {
    pub fn filters(&self, seed: u64) -> Filters {
        let Filter { filter_failing, filter_failing_only, filter_errors_only, filter_sample_seed, .. } = self;
        let earlier: [(_, &[u64]); 3] =
            [(filter_failing, &[1, 2]), (filter_failing_only, &[1]), (filter_errors_only, &[2])];
        let earlier = earlier.into_iter().filter_map(|(path, reasons)| Some((path.clone()?, reasons)));
        Filters { sample_seed: filter_sample_seed.unwrap_or(seed), earlier: earlier.collect() }
    }
}
