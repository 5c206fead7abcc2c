//! Lays out a suite's trials: which tests, with which variables, in which columns and in what order.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use pruefstand_core::json::Raw;
use pruefstand_core::sha256;
use pruefstand_core::shard::Shard;
use pruefstand_core::text::suggestion;
use pruefstand_core::trial::{self, Arm, Nest, Plan};
use pruefstand_sandbox::code::is_source;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde_json::{Value, json};

use crate::files::{self, Reference};
use crate::provider::Provider;
use crate::script::embedded;
use crate::{Map, Suite, SuiteServer, assert, each, fingerprint, members, text_of, texts};

const MAX_TRIALS: usize = 2_000_000;

/// The filters that only the command line has. The others are among the suite's options.
#[derive(Default)]
pub struct Filters {
    pub sample_seed: u64,
    /// Earlier results, and the `failureReason`s that select a test.
    pub earlier: Vec<(PathBuf, &'static [u64])>,
}

pub struct Column {
    pub provider: Arc<Provider>,
    pub prompt: usize,
    pub prompt_id: String,
    pub arm: Option<Arm>,
    /// The server that it goes without.
    pub without: Option<String>,
}

/// One test with one choice of its variables, run once.
pub struct Case {
    pub test: usize,
    /// `None` where they are the test's own.
    pub vars: Option<Arc<Map>>,
    pub repeat: u32,
}

#[derive(Clone, Copy)]
pub struct Job {
    pub case: u32,
    pub column: u32,
}

pub struct Schedule {
    pub(crate) columns: Vec<Column>,
    pub(crate) cases: Vec<Case>,
    /// A trial's index is its place in here.
    pub(crate) jobs: Vec<Job>,
    pub plan: Plan,
    shard: Option<Shard>,
}

fn passes(pattern: &Value, texts: &[&str]) -> Result<bool, String> {
    let Some(pattern) = pattern.as_str() else { return Ok(true) };
    let found: Result<Vec<bool>, _> = texts.iter().map(|text| embedded::is_match(pattern, text)).collect();
    found.map(|found| found.contains(&true)).map_err(|why| format!("the filter /{pattern}/ cannot be used: {why}"))
}

impl Schedule {
    pub async fn new(suite: &mut Suite, filters: &Filters) -> Result<Self, String> {
        select(suite, filters)?;
        let (columns, cases) = (columns(suite)?, cases(suite, filters).await?);
        suite.tests.iter().try_for_each(|test| check(test, suite))?;
        check_canaries(suite)?;
        let mut jobs = Vec::new();
        for (number, case) in cases.iter().enumerate() {
            let test = &suite.tests[case.test];
            let admits = |key: &str, is_named: &dyn Fn(&str) -> bool| {
                test[key].is_null() || texts(&test[key]).iter().any(|own| is_named(own))
            };
            let is_wanted = |(_, column): &(usize, &Column)| {
                admits("providers", &|own| column.provider.is_named(own))
                    && admits("prompts", &|own| suite.prompts[column.prompt].is_named(own))
            };
            let start = jobs.len();
            jobs.extend(
                columns
                    .iter()
                    .enumerate()
                    .filter(is_wanted)
                    .map(|(column, _)| Job { case: number as u32, column: column as u32 }),
            );
            // The arms take turns in going first, so that a drifting model or backend hits both alike.
            if number % 2 == 1 && columns.iter().any(|column| column.arm.is_some()) {
                jobs[start..].reverse();
            }
            if jobs.len() > MAX_TRIALS {
                return Err(too_many());
            }
        }
        let describe = |column: &Column| trial::Column {
            provider: column.provider.name().to_owned(),
            prompt: suite.prompts[column.prompt].raw.clone(),
            prompt_label: suite.prompts[column.prompt].label.clone(),
            arm: column.arm,
        };
        let described: Vec<_> = columns.iter().map(describe).collect();
        let servers: Vec<_> = suite.servers.iter().map(|server| (&server.entry, scripts_of(server, suite))).collect();
        let shared = ["extensions", "nunjucksFilters", "derivedMetrics"].map(|key| &suite.rest[key]);
        let files = fingerprint::of_files(suite.tests.iter().chain(shared), &suite.folder);
        let parts = Vec::from_iter(suite.providers.iter().map(|provider| &provider.id).chain(files.values()));
        let whole = (&suite.written, &suite.tests, &described, parts, servers, &suite.canaries, jobs.len());
        let digest = sha256(Raw::of(&whole).text());
        let mut names = HashSet::new();
        let plan = Plan {
            source: suite.path.as_deref().map(files::shown).unwrap_or_default(),
            digest,
            description: suite.rest["description"].as_str().map(str::to_owned),
            trials: jobs.len() as u32,
            columns: described,
            vars: suite
                .tests
                .iter()
                .flat_map(|test| members(&test["vars"]))
                .map(|(name, _)| name)
                .filter(|name| names.insert(*name))
                .cloned()
                .collect(),
            candidate: suite.candidate.clone(),
            threshold: suite.threshold.clone(),
            canaries: suite.canaries.clone(),
            config: suite.written.clone(),
            agent: suite.fingerprint.clone(),
            baseline: None,
        };
        Ok(Self { columns, cases, jobs, plan, shard: None })
    }

    /// Leaves all other trials out, and says how many remain. The arms of a test stay together.
    pub fn keep(&mut self, shard: Shard, suite: &Suite) -> Result<u32, String> {
        if suite.has_linked_runs() || !suite.rest["derivedMetrics"].is_null() {
            let keys = "shareState, storeOutputAs, _conversation or derivedMetrics";
            return Err(format!("--shard cannot split a suite whose runs depend on each other, as with {keys}"));
        }
        self.shard = Some(shard);
        Ok(self.jobs.iter().filter(|job| self.is_due(job)).count() as u32)
    }

    pub(crate) fn is_due(&self, job: &Job) -> bool {
        self.shard.is_none_or(|shard| shard.has(job.case as usize))
    }
}

/// The digests of a server's scripts, so that runs before and after an edit are not joined.
fn scripts_of(server: &SuiteServer, suite: &Suite) -> Vec<String> {
    let files = server.entry.command.iter().map(|word| suite.folder.join(word));
    files.filter(|file| is_source(file)).filter_map(|file| std::fs::read(file).ok()).map(sha256).collect()
}

fn too_many() -> String {
    format!("the suite has more than {MAX_TRIALS} runs; split it, or set `disableVarExpansion` where lists are data")
}

fn columns(suite: &Suite) -> Result<Vec<Column>, String> {
    let mut columns = Vec::new();
    let filter = suite.options.get("filterProviders").unwrap_or(&suite.options["filterTargets"]);
    for provider in &suite.providers {
        let candidate = suite.candidate.as_ref().map(|name| crate::load::behind(name, &suite.rest));
        let has_candidate = provider.servers.iter().any(|index| Some(&*suite.servers[*index].name) == candidate);
        let arms = if has_candidate { vec![Some(Arm::Candidate), Some(Arm::Control)] } else { vec![provider.arm] };
        let wanted = texts(&provider.written["prompts"]);
        check_names("prompt", &wanted, suite.prompts.iter().map(|own| &*own.label), |name| {
            suite.prompts.iter().any(|own| own.is_named(name))
        })?;
        for (index, prompt) in suite.prompts.iter().enumerate() {
            let is_its_own = wanted.is_empty() || wanted.iter().any(|name| prompt.is_named(name));
            let names = [&*prompt.label, prompt.id.as_deref().unwrap_or(&prompt.label)];
            if is_its_own
                && passes(filter, &[provider.name(), &provider.id])?
                && passes(&suite.options["filterPrompts"], &names)?
            {
                columns.extend(arms.iter().map(|arm| Column {
                    provider: provider.clone(),
                    prompt: index,
                    prompt_id: sha256(&prompt.label),
                    arm: *arm,
                    without: suite.candidate.clone().filter(|_| has_candidate && *arm == Some(Arm::Control)),
                }));
            }
        }
    }
    // Where only the control is marked, all others are what it is compared with.
    if columns.iter().all(|column| column.arm != Some(Arm::Candidate))
        && columns.iter().any(|column| column.arm.is_some())
    {
        columns.iter_mut().for_each(|column| column.arm = column.arm.or(Some(Arm::Candidate)));
    }
    Ok(columns)
}

fn check_names<'a>(
    noun: &str,
    wanted: &[String],
    known: impl Iterator<Item = &'a str>,
    exists: impl Fn(&str) -> bool,
) -> Result<(), String> {
    wanted
        .iter()
        .find(|name| !exists(name))
        .map_or(Ok(()), |name| Err(format!("the suite has no {noun} {name}{}", suggestion(name, known))))
}

/// What can only be told once the whole suite is read.
fn check(test: &Value, suite: &Suite) -> Result<(), String> {
    let Suite { providers, prompts, servers, .. } = suite;
    check_names("provider", &texts(&test["providers"]), providers.iter().map(|own| own.name()), |name| {
        providers.iter().any(|own| own.is_named(name))
    })?;
    check_names("prompt", &texts(&test["prompts"]), prompts.iter().map(|own| &*own.label), |name| {
        prompts.iter().any(|own| own.is_named(name))
    })?;
    let laid_over: Vec<String> = each(&test["fixtures"]).iter().flat_map(|fixture| texts(&fixture["server"])).collect();
    check_names("server", &laid_over, servers.iter().map(|own| &*own.name), |name| {
        servers.iter().any(|own| own.name == name)
    })?;
    test.get("provider").map(|written| suite.workshop.shared(written)).transpose()?;
    let mut assertions =
        each(&test["assert"]).iter().flat_map(|assertion| [assertion].into_iter().chain(each(&assertion["assert"])));
    assertions.try_for_each(|assertion| match text_of(&assertion["type"]).ends_with("llm-rubric") {
        true => assert::grader_for(assertion, test, suite).map(drop),
        false => Ok(()),
    })
}

fn check_canaries(suite: &Suite) -> Result<(), String> {
    let has_local_server = suite.servers.iter().any(|server| server.entry.url.is_none());
    suite.canaries.iter().try_for_each(|canary| match &canary.nest {
        _ if canary.text.contains("{{") => Err(format!("the canary {} names a variable that is not set", canary.text)),
        Nest::SystemPrompt if !suite.providers.iter().all(|provider| provider.is_our_agent()) => {
            Err("only the built-in agent's system prompt can take a canary; put a text into your agent's, and list that text".to_owned())
        }
        Nest::File(_) | Nest::Variable(_) if !has_local_server => Err(format!("the canary {} needs a local server to be planted for", canary.name)),
        _ => Ok(()),
    })
}

fn select(suite: &mut Suite, filters: &Filters) -> Result<(), String> {
    let (options, tests) = (&suite.options, &mut suite.tests);
    for filter in texts(&options["filterMetadata"]) {
        let (key, values) = filter.split_once('=').ok_or("--filter-metadata takes KEY=VALUE")?;
        tests.retain(|test| {
            texts(&test["metadata"][key]).iter().any(|own| values.split(',').any(|value| own.contains(value)))
        });
    }
    if !options["filterPattern"].is_null() {
        passes(&options["filterPattern"], &[""])?;
        tests.retain(|test| passes(&options["filterPattern"], test["description"].as_str().as_slice()) == Ok(true));
    }
    if let Some(range) = options["filterRange"].as_str() {
        let bound = |text: &str, usual| if text.trim().is_empty() { Some(usual) } else { text.trim().parse().ok() };
        let bounds = range.split_once(':').and_then(|(start, end)| bound(start, 0).zip(bound(end, usize::MAX)));
        let (start, end) = bounds.ok_or("--filter-range takes START:END, counted from 0 and without END")?;
        tests.truncate(end);
        tests.drain(..start.min(tests.len()));
    }
    tests.truncate(options["filterFirstN"].as_u64().map_or(usize::MAX, |count| count as usize));
    if let Some(count) = options["filterSample"].as_u64() {
        tests.shuffle(&mut rand::rngs::ChaCha8Rng::seed_from_u64(filters.sample_seed));
        tests.truncate(count as usize);
    }
    Ok(())
}

async fn cases(suite: &mut Suite, filters: &Filters) -> Result<Vec<Case>, String> {
    let mut earlier = HashSet::new();
    for (path, reasons) in &filters.earlier {
        let results = files::data(path)?;
        let rows = results["results"]["results"]
            .as_array()
            .ok_or_else(|| format!("{} is no file that `eval -o` wrote", path.display()))?;
        let is_wanted = |row: &&Value| {
            let reason = if row["invalid"].is_string() { Some(2) } else { row["failureReason"].as_u64() };
            reason.is_some_and(|reason| reasons.contains(&reason))
        };
        earlier.extend(rows.iter().filter(is_wanted).map(|row| row["testCase"]["vars"].to_string()));
    }
    let mut cases = Vec::new();
    for (index, test) in suite.tests.iter_mut().enumerate() {
        if let Some(code) = test["options"]["transformVars"].as_str() {
            let context = json!({"uuid": crate::row::uuid(rand::random())});
            let arguments = vec![test.get("vars").cloned().unwrap_or(json!({})), context];
            let changed = suite.workshop.scripts.transform(code, &suite.folder, "vars, context", arguments).await?;
            members(&changed).for_each(|(name, value)| test["vars"][name] = value.clone());
        }
        if !filters.earlier.is_empty() && !earlier.contains(&test["vars"].to_string()) {
            continue;
        }
        let choices = expand(test, &suite.folder)?;
        let repeats = test["options"]["repeat"].as_u64().or(suite.options["repeat"].as_u64()).unwrap_or(1);
        if cases.len() + choices.len() * repeats as usize > MAX_TRIALS {
            return Err(too_many());
        }
        cases.extend(
            (0..repeats as u32)
                .flat_map(|repeat| choices.iter().map(move |vars| Case { test: index, vars: vars.clone(), repeat })),
        );
    }
    Ok(cases)
}

/// Every combination of the variables that are lists of texts or wildcards, the last varying fastest.
fn expand(test: &Value, folder: &std::path::Path) -> Result<Vec<Option<Arc<Map>>>, String> {
    let mut choices: Vec<Option<Map>> = vec![None];
    for (name, value) in members(&test["vars"]).filter(|_| test["options"]["disableVarExpansion"] != true) {
        let values: Vec<Value> = match value.as_str().and_then(|text| Reference::of(text, folder)) {
            Some(file) if !file.path.is_file() => {
                file.expand()?.iter().map(|own| format!("file://{}", own.path.display()).into()).collect()
            }
            _ if value[0].is_string() => each(value).to_vec(),
            _ => continue,
        };
        if choices.len() * values.len() > MAX_TRIALS {
            return Err(too_many());
        }
        let with = |choice: &Option<Map>, value: &Value| {
            let mut vars = choice.clone().or_else(|| test["vars"].as_object().cloned())?;
            vars[name] = value.clone();
            Some(vars)
        };
        choices = choices.iter().flat_map(|choice| values.iter().map(|value| with(choice, value))).collect();
    }
    Ok(choices.into_iter().map(|choice| choice.map(Arc::new)).collect())
}
