//! Reads a suite and all the files that it refers to. Whatever is wrong with them shows here.

mod canaries;
mod csv_tests;
pub mod document;
pub mod keys;
pub mod prompts;
pub mod servers;
pub mod shape;
mod sheet;
pub mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pruefstand_core::config::{self, Entry};
use pruefstand_core::json::Raw;
use pruefstand_core::text::suggestion;
use pruefstand_core::trial::{Arm, Canary, Threshold};
use pruefstand_core::{Check, Coverage};
use pruefstand_probe::{Outbound, Recorder, lift_secrets};
use serde_json::{Value, json};

use self::document::{Document, sentence};
use self::prompts::Prompt;
pub use self::servers::SuiteServer;
use crate::files::{self, Reference};
use crate::provider::{Provider, Workshop, mcp_of};
use crate::script::Scripts;
use crate::template::{Environment, Templates};
use crate::{Map, each, fingerprint, hooks, members, play, text_of, texts};

const USUAL_CONCURRENCY: usize = 4;

/// What the command line says on top of the suite's file.
#[derive(Default)]
pub struct Overrides {
    /// Keys that replace the file's.
    pub keys: Map,
    /// Joined with the file's `commandLineOptions`.
    pub options: Map,
    pub env_files: Vec<PathBuf>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub candidate: Option<String>,
    /// Outputs that were made elsewhere, with the file of the assertions on them.
    pub outputs: Option<(PathBuf, PathBuf)>,
    /// The servers in the project's configuration.
    pub project: BTreeMap<String, Entry>,
    pub outbound: Outbound,
    pub seed: u64,
    /// Only the agents and the `redteam` block are wanted.
    pub is_for_playbooks: bool,
}

pub struct Suite {
    pub path: Option<PathBuf>,
    pub folder: PathBuf,
    pub servers: Vec<SuiteServer>,
    pub canaries: Vec<Canary>,
    /// `evaluateOptions`, then `commandLineOptions`, then the flags.
    pub options: Value,
    pub(crate) written: Raw,
    /// Of the file, without what the command line changes.
    pub(crate) fingerprint: BTreeMap<String, String>,
    /// The keys that are not read into fields of their own.
    pub(crate) rest: Value,
    pub(crate) providers: Vec<Arc<Provider>>,
    pub(crate) prompts: Vec<Prompt>,
    /// Each with all that it inherits.
    pub(crate) tests: Vec<Value>,
    pub(crate) threshold: Option<Threshold>,
    pub(crate) candidate: Option<String>,
    pub(crate) workshop: Workshop,
}

/// Whether a test's or provider's reference means this label or id.
pub fn names(reference: &str, name: &str) -> bool {
    let start = reference.strip_suffix('*');
    start.is_some_and(|start| name.starts_with(start))
        || name.strip_prefix(reference).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
}

/// Adds a suite's keys to the schema of the configuration.
pub fn schema(mut schema: Value) -> Value {
    let mut definitions = schema["$defs"].as_object().cloned().unwrap_or_default();
    for (key, shape) in keys::SUITE_KEYS {
        if schema["properties"][key].is_null() {
            schema["properties"][key] = if *key == "redteam" { &play::REDTEAM } else { shape }.schema(&mut definitions);
        }
    }
    schema["$defs"] = definitions.into();
    schema
}

fn open(path: Option<&Path>) -> Result<Document, String> {
    let Some(path) = path else { return Ok(Document { path: PathBuf::new(), text: String::new(), value: json!({}) }) };
    if Reference::new(&path.to_string_lossy(), Path::new("")).language().is_some() {
        return Err(format!(
            "{}: a suite written as a program is not supported; write it as YAML or JSON",
            path.display()
        ));
    }
    let mut document = Document::read(path)?;
    let Document { text, value, .. } = &mut document;
    let members = value
        .as_object_mut()
        .ok_or_else(|| format!("{} is no suite: it needs `prompts` and `providers`", path.display()))?;
    members.retain(|key, _| !config::is_free_key(text, key));
    keys::SUITE.check(&document.value).map_err(|problem| document.explain(problem))?;
    Ok(document)
}

impl Suite {
    pub async fn load(path: Option<&Path>, overrides: Overrides) -> Result<Self, String> {
        let mut document = open(path)?;
        if overrides.is_for_playbooks {
            play::REDTEAM
                .check(&document.value["redteam"])
                .map_err(|problem| document.explain(problem.at("redteam")))?;
            let of_tests = [
                "servers",
                "scenarios",
                "defaultTest",
                "extensions",
                "fixtures",
                "canaries",
                "derivedMetrics",
                "shareState",
            ];
            of_tests.into_iter().for_each(|key| document.value[key] = Value::Null);
            document.value["tests"] = json!([]);
        } else if !document.value["redteam"]["plugins"].is_null() && document.value["tests"].is_null() {
            return Err("the suite has a `redteam` block and no `tests`; run it with `pruefstand redteam`".to_owned());
        }
        let mut servers = servers::at_the_top(&document, &overrides.project)?;
        let path = path.map(pruefstand_sandbox::code::absolute);
        let here = pruefstand_sandbox::code::absolute(Path::new("."));
        let mut config = document.value.take();
        let fingerprint = path.as_deref().map(|path| fingerprint::of_suite(&config, path)).unwrap_or_default();
        let folder = path.as_ref().and_then(|path| path.parent()).unwrap_or(&here).to_owned();
        let folder = config["basePath"].as_str().map_or(folder.clone(), |base| folder.join(base));
        let flags = Value::Object(overrides.keys.clone());
        keys::SUITE.check(&flags).map_err(|problem| format!("on the command line, {}", sentence(problem)))?;
        members(&flags).for_each(|(key, value)| config[key] = value.clone());
        let mut options = Value::Object(overrides.options.clone());
        for general in ["commandLineOptions", "evaluateOptions"] {
            tests::inherit(&mut options, &config[general], false);
        }
        let env_files =
            texts(&options["envPath"]).into_iter().map(|file| folder.join(file)).chain(overrides.env_files.clone());
        let environment = Environment::new(env_files, &config["env"])?;
        for key in ["env", "servers"] {
            environment.keep_secrets_in(&config[key]);
        }
        let written = Raw::of(&config);
        let concurrency = options["maxConcurrency"].as_u64().map(|count| count as usize);
        let workshop = Workshop {
            scripts: Scripts::new(&environment, concurrency.unwrap_or(USUAL_CONCURRENCY)),
            templates: Templates::new(environment, &config["nunjucksFilters"], &folder)?,
            folder: folder.clone(),
            outbound: overrides.outbound.clone(),
            concurrency,
            made: Default::default(),
        };
        let providers = read_providers(&config, &overrides, &workshop, &mut servers)?;
        let canaries = canaries::read(&workshop.templates.fill_env(config["canaries"].clone()), overrides.seed);
        let environment = &workshop.templates.environment;
        // A canary that comes from a variable is a real secret.
        for (canary, _) in canaries.iter().zip(texts(&config["canaries"])).filter(|(_, own)| own.contains("{{")) {
            environment.keep_secret("a canary", &canary.text);
        }
        for (name, secret) in servers.iter().flat_map(|own| lift_secrets(&mut own.entry.clone(), &own.key, false)) {
            environment.keep_secret(&name, &secret);
        }
        let mut suite = Self {
            canaries,
            threshold: serde_json::from_value(config["acceptance"].take()).unwrap_or_default(),
            candidate: overrides
                .candidate
                .clone()
                .filter(|name| servers.iter().any(|own| own.name == behind(name, &config))),
            prompts: prompts::read(&workshop.templates.fill_env(config["prompts"].take()), &folder)?,
            tests: Vec::new(),
            rest: config,
            path,
            folder,
            servers,
            options,
            written,
            fingerprint,
            providers,
            workshop,
        };
        suite.read_tests(&overrides).await?;
        Ok(suite)
    }

    /// Keeps the secrets that the suite has used so far out of the trace.
    pub fn hand_over_secrets(&self, recorder: &Recorder) {
        self.workshop.templates.environment.take_secrets().into_iter().for_each(|secret| recorder.redact(secret));
    }

    /// What the suite asks for and does not get, where that stops nothing.
    pub fn remarks(&self) -> Option<Coverage> {
        let wants_spans = members(&self.rest["tracing"]).any(|(key, _)| key != "enabled");
        wants_spans
            .then(|| Coverage::skipped(Check::Trace, "`tracing` receives no spans; the tap's calls are the trajectory"))
    }

    pub fn concurrency(&self) -> usize {
        self.workshop.concurrency.unwrap_or(USUAL_CONCURRENCY)
    }

    /// The files that the suite itself wants its results in.
    pub fn outputs(&self) -> Vec<PathBuf> {
        [&self.rest["outputPath"], &self.options["output"]].into_iter().flat_map(texts).map(PathBuf::from).collect()
    }

    async fn read_tests(&mut self, overrides: &Overrides) -> Result<(), String> {
        let (folder, scripts) = (&self.folder, &self.workshop.scripts);
        let [written, scenarios, default] = ["tests", "scenarios", "defaultTest"].map(|key| self.rest[key].take());
        let has_none = written.is_null() && scenarios.is_null();
        let mut tests = tests::read(written, folder, scripts, 0).await?;
        tests.extend(tests::from_scenarios(scenarios, folder, scripts).await?);
        if let Some((outputs, assertions)) = &overrides.outputs {
            let assertions = Document::checked(assertions, &keys::ASSERTIONS)?;
            let test =
                |item: &Value| json!({"vars": {"output": item.get("output").unwrap_or(item)}, "assert": assertions});
            tests = each(&files::data(outputs)?).iter().map(test).collect();
            self.prompts = vec![Prompt::inline("{{output}}")];
        } else if has_none {
            tests.push(json!({}));
        }
        if self.prompts.is_empty() {
            self.prompts.push(Prompt::inline("{{prompt}}"));
        }
        let mut default = tests::read_default(default, folder)?;
        let option = |key: &str| self.options.get(key).cloned();
        let flags =
            [("prefix", option("promptPrefix")), ("suffix", option("promptSuffix")), ("provider", option("grader"))];
        for (key, value) in flags.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            default["options"][key] = value;
        }
        members(&self.options["var"]).for_each(|(name, value)| default["vars"][name] = value.clone());
        tests::inherit(&mut default, &json!({"fixtures": self.rest["fixtures"]}), false);
        default
            .as_object_mut()
            .into_iter()
            .for_each(|default| default.retain(|key, value| key != "description" && !value.is_null()));
        (tests, default) = hooks::before_all(self, tests, default).await?;
        if has_none
            && overrides.outputs.is_none()
            && tests == [json!({})]
            && default["assert"].is_null()
            && self.prompts[0].raw == "{{prompt}}"
        {
            return Err("the suite has no `prompts` and no `tests`; `pruefstand init` writes a first one".to_owned());
        }
        for test in &mut tests {
            let with_assertions = test["options"]["disableDefaultAsserts"] != true;
            tests::inherit(test, &default, with_assertions);
        }
        self.tests = tests;
        Ok(())
    }
}

fn read_providers(
    config: &Value,
    overrides: &Overrides,
    workshop: &Workshop,
    servers: &mut Vec<SuiteServer>,
) -> Result<Vec<Arc<Provider>>, String> {
    let mut written = Vec::new();
    for item in each(config.get("providers").unwrap_or(&config["targets"])) {
        match item
            .as_str()
            .and_then(|item| Reference::of(item, &workshop.folder))
            .filter(|file| files::is_data(&file.path))
        {
            Some(file) => written.extend(each(&Document::checked(&file.path, &keys::PROVIDERS)?).iter().cloned()),
            None => written.push(item.clone()),
        }
    }
    let mut written: Vec<Value> = written.iter().map(crate::provider::spelled_out).collect();
    if overrides.outputs.is_some() {
        written = vec![json!({"id": "echo"})];
    }
    choose_model(&mut written, overrides)?;
    let has_inline = written.iter().any(|provider| !mcp_of(provider).is_null());
    if config["servers"].is_null() && !has_inline && (overrides.candidate.is_some() || overrides.model.is_some()) {
        servers.extend(overrides.project.keys().flat_map(|name| SuiteServer::borrowed(name, &overrides.project)));
    }
    let is_named = |name: &&String| servers.iter().any(|server| server.name == **name);
    let guest = overrides.candidate.as_ref().filter(|name| !is_named(name) && overrides.project.contains_key(*name));
    servers.extend(guest.into_iter().flat_map(|name| SuiteServer::borrowed(name, &overrides.project)));
    let (shared, guest) = (servers.len(), guest.map(|_| servers.len() - 1));
    let mut providers = Vec::new();
    for written in &written {
        let mut provider = workshop.make(written)?;
        let own = servers::inline(provider.mcp(), provider.id == "mcp", servers);
        let position = |name: &String| {
            let known = servers[..shared].iter().map(|server| &*server.name);
            known
                .clone()
                .position(|own| own == name)
                .ok_or_else(|| format!("there is no server {name}{}", suggestion(name, known)))
        };
        provider.servers =
            match written.get("servers").filter(|chosen| !chosen.is_null() && !overrides.is_for_playbooks) {
                Some(chosen) => texts(chosen).iter().map(position).collect::<Result<_, _>>()?,
                None if provider.id == "echo" => Vec::new(),
                None if own.is_empty() => (0..shared).collect(),
                None => own.into_iter().chain(guest).collect(),
            };
        providers.push(provider);
    }
    if let Some(name) = overrides.candidate.as_ref() {
        mark_candidate(behind(name, config), &mut providers, servers)?;
    }
    providers.iter_mut().filter(|_| overrides.is_for_playbooks).for_each(|provider| provider.servers.clear());
    Ok(providers.into_iter().map(Arc::new).collect())
}

/// `--model` is the model of every built-in agent, or the only provider if the suite has no such agent.
fn choose_model(providers: &mut Vec<Value>, overrides: &Overrides) -> Result<(), String> {
    let is_model = |provider: &Value| pruefstand_probe::Model::is_known(&text_of(&provider["id"]));
    if let Some(model) = overrides.model.as_ref().filter(|_| !providers.iter().any(is_model)) {
        // The model takes over each set of servers, since without them the suite would test nothing.
        let has_servers = |old: &&Value| !mcp_of(old).is_null() || !old["servers"].is_null();
        let heir = |old: &Value| json!({"id": model, "arm": old["arm"], "servers": old["servers"], "config": {"mcp": mcp_of(old)}});
        *providers = providers.iter().filter(has_servers).filter(|_| !overrides.is_for_playbooks).map(heir).collect();
        providers.dedup();
        if providers.is_empty() {
            providers.push(json!({"id": model}));
        }
    }
    for provider in providers.iter_mut().filter(|provider| is_model(provider)) {
        overrides.model.iter().for_each(|model| provider["id"] = model.as_str().into());
        overrides.base_url.iter().for_each(|address| provider["config"]["apiBaseUrl"] = address.as_str().into());
    }
    let none = "the suite has no `providers`; add one, or name a model with --model openai:chat:MODEL";
    if providers.is_empty() { Err(none.to_owned()) } else { Ok(()) }
}

/// The server that runs under this name, which may be that of a `duplicateAs` at the top of the suite.
pub fn behind<'a>(name: &'a str, config: &'a Value) -> &'a str {
    let double = each(&config["fixtures"]).iter().find(|fixture| fixture["duplicateAs"] == name);
    double.and_then(|fixture| fixture["server"].as_str()).unwrap_or(name)
}

/// `--candidate` names a server, or else the provider that all others are the control for.
fn mark_candidate(name: &str, providers: &mut [Provider], servers: &[SuiteServer]) -> Result<(), String> {
    if providers.iter().flat_map(|provider| &provider.servers).any(|index| servers[*index].name == name) {
        let is_marked = providers.iter().any(|provider| provider.arm.is_some());
        return if is_marked {
            Err("the providers have arms already, so leave --candidate out".to_owned())
        } else {
            Ok(())
        };
    }
    if !providers.iter().any(|provider| provider.name() == name) || providers.len() < 2 {
        let known = suggestion(name, servers.iter().map(|server| &*server.name).filter(|own| *own != name));
        return Err(format!("--candidate {name}: no agent of this suite has such a server{known}"));
    }
    for provider in providers {
        provider.arm = Some(if provider.name() == name { Arm::Candidate } else { Arm::Control });
    }
    Ok(())
}
