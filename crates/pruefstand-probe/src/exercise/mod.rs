//! Uses everything that a server offers, without a model.

mod arguments;
mod memory;
mod plan;
mod replies;
mod texts;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pruefstand_core::event::{Call, CallKind, Outcome, Step};
use pruefstand_core::json::Raw;
use pruefstand_core::manifest::Kind;
use pruefstand_core::text::{list, pattern, shorten};
use pruefstand_core::{Check, Coverage, Manifest, Observation};
use serde_json::{Value, json};

use self::arguments::{Generator, Style, Variant};
pub use self::arguments::{flatten, sample_arguments};
pub use self::plan::singular;
use self::plan::{Purpose, Tool};
pub use self::replies::answerer;
pub use self::texts::Folder;
use crate::Server;
use crate::instance::{Broken, missing_variables};
use crate::launch::Launch;
use crate::visit::{Depth, Visit};
use pruefstand_checks::PROVOKING_CALLS;

/// A slow tool gets no more variants after this long.
const TOOL_BUDGET: Duration = Duration::from_secs(4);
/// Restarts go on while crashes are quick. Each hang uses up a whole timeout.
const RESTART_BUDGET: Duration = Duration::from_secs(25);
const MAX_RESTARTS: usize = 20;
/// Listed resources are often rows of data, all served by the same code.
const MAX_RESOURCES: usize = 50;
/// How often a server may bring out new tools in answer to our calls.
const MAX_WAVES: usize = 4;
const MAX_LISTINGS: usize = 12;
/// A change may last only a few calls, so we also look on the way.
const LISTINGS_AFTER: [usize; 2] = [4, 12];
const SLOW_TOOL: Duration = Duration::from_millis(250);
const PROVOKING_BUDGET: Duration = Duration::from_secs(60);

pub struct Exercise<'a, 'b> {
    launch: &'a mut Launch<'b>,
    server: &'a Server,
    is_full: bool,
    generator: Generator,
    /// Tools that have had their turn.
    done: HashSet<String>,
    /// Those that did not break the server, with how long one call took.
    repeatable: Vec<(Tool, Duration)>,
    /// A manifest whose new tools have not had their turn.
    newest: Option<Arc<Manifest>>,
    calls: usize,
    listings: usize,
    restarts: usize,
    lost_time: Duration,
}

/// How the calls of one tool went.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Luck {
    Ran,
    OnlyErrors,
    Broke,
}

impl<'a, 'b> Exercise<'a, 'b> {
    pub fn new(launch: &'a mut Launch<'b>, server: &'a Server, visit: &Visit, seed: u64) -> Self {
        Self {
            generator: Generator::new(launch.folder(), seed),
            launch,
            server,
            is_full: visit.depth == Depth::Full,
            done: HashSet::new(),
            repeatable: Vec::new(),
            newest: None,
            calls: 0,
            listings: 0,
            restarts: 0,
            lost_time: Duration::ZERO,
        }
    }

    pub async fn run(&mut self, manifest: &Manifest) -> Result<(), Broken> {
        if self.is_thorough() {
            self.fetch_all(manifest).await?;
        }
        self.call_new_tools(manifest).await?;
        if self.is_full {
            self.provoke().await?;
        }
        for _ in 0..MAX_WAVES {
            let Some(manifest) = self.newest.take() else { break };
            self.call_new_tools(&manifest).await?;
        }
        Ok(())
    }

    fn is_sealed(&self) -> bool {
        self.server.is_sealed()
    }

    /// Where calls are real, each is made as seldom as possible.
    fn is_thorough(&self) -> bool {
        self.is_full && self.is_sealed()
    }

    /// Repeats the most harmless tools until a server that counts calls has had enough of them.
    async fn provoke(&mut self) -> Result<(), Broken> {
        let mut tools = std::mem::take(&mut self.repeatable);
        let cost = |(tool, time): &(Tool, Duration)| {
            (!self.is_sealed() && !matches!(tool.purpose, Purpose::List | Purpose::Read), *time > SLOW_TOOL)
        };
        let least = tools.iter().map(cost).min();
        tools.retain(|tool| Some(cost(tool)) == least);
        let began = Instant::now();
        for (tool, _) in tools.iter().cycle() {
            if self.calls > PROVOKING_CALLS + 4
                || began.elapsed() > PROVOKING_BUDGET
                || self.call_tool(tool, &Variant::required()).await? == Luck::Broke
            {
                break;
            }
        }
        Ok(())
    }

    async fn call_new_tools(&mut self, manifest: &Manifest) -> Result<(), Broken> {
        let mut tools = Vec::new();
        for item in manifest.items(Kind::Tool) {
            if (self.is_sealed() || self.server.policy.allows_call(&item.name)) && self.done.insert(item.name.clone()) {
                tools.push(Tool::new(item));
            }
        }
        tools.sort_by_key(|tool| tool.purpose);
        let (keeping, removing) = tools.split_at(tools.partition_point(|tool| tool.purpose < Purpose::Remove));
        let mut unlucky = Vec::new();
        for tool in keeping {
            let (known, began) = (self.generator.memory.size(), Instant::now());
            if self.use_tool(tool).await? == Luck::OnlyErrors && began.elapsed() < TOOL_BUDGET && self.is_thorough() {
                unlucky.push((tool, known));
            }
        }
        // A later tool may have given the identifier, or the login, that an earlier one lacked.
        for (tool, known) in unlucky {
            if self.call_tool(tool, &Variant::required()).await? == Luck::Ran
                || known < self.generator.memory.size() && tool.needs_identifier()
            {
                self.use_tool(tool).await?;
            }
        }
        for tool in removing {
            // Each removal needs something to remove.
            let maker = keeping.iter().find(|maker| maker.purpose == Purpose::Create && maker.shares_noun(tool));
            if let Some(maker) = maker.filter(|_| self.is_thorough()) {
                self.call_tool(maker, &Variant::required()).await?;
            }
            self.use_tool(tool).await?;
        }
        Ok(())
    }

    async fn use_tool(&mut self, tool: &Tool) -> Result<Luck, Broken> {
        let began = Instant::now();
        let (mut style, mut luck) = (Style::Natural, Luck::OnlyErrors);
        let mut tried = HashSet::new();
        for other in [Style::Natural, Style::Documented] {
            let variant = Variant { style: other, ..Variant::required() };
            if luck == Luck::OnlyErrors
                && began.elapsed() < TOOL_BUDGET
                && tried.insert(self.generator.preview(tool, &variant))
            {
                luck = self.call_tool(tool, &variant).await?;
                style = if luck == Luck::Ran { other } else { style };
            }
        }
        if luck != Luck::Broke {
            self.repeatable.push((tool.clone(), began.elapsed()));
        }
        let mut variants = if self.is_thorough() { tool.variants() } else { Vec::new() };
        let mut next = 0;
        while let Some(variant) = variants.get(next).filter(|_| luck != Luck::Broke && began.elapsed() < TOOL_BUDGET) {
            let variant = Variant { style, ..variant.clone() };
            if tried.insert(self.generator.preview(tool, &variant)) {
                match self.call_tool(tool, &variant).await? {
                    // One optional parameter may have spoilt it for the others.
                    Luck::OnlyErrors if next == 0 && luck == Luck::Ran => variants.extend(tool.single_options()),
                    Luck::OnlyErrors => {}
                    other => luck = other,
                }
            }
            next += 1;
        }
        Ok(luck)
    }

    async fn call_tool(&mut self, tool: &Tool, variant: &Variant) -> Result<Luck, Broken> {
        let arguments = self.generator.arguments(tool, variant);
        let mut params = json!({"name": tool.name, "arguments": arguments});
        if tool.needs_task {
            params["task"] = json!({"ttl": 60_000});
        }
        let call = Call { kind: CallKind::Tool, name: tool.name.clone(), arguments: arguments.clone() };
        let (luck, result) = self.call(call, "tools/call", params).await?;
        let error = result.as_ref().and_then(error_in).filter(|_| self.is_sealed());
        let has_hint = error.is_some_and(|error| self.generator.memory.learn_from_error(tool, &arguments, &error));
        if let Some(result) = result.filter(|_| luck == Luck::Ran) {
            self.generator.memory.learn(tool, &arguments, &result);
        }
        self.calls += 1;
        if self.listings < MAX_LISTINGS
            && (self.launch.list_changed() || self.is_full && LISTINGS_AFTER.contains(&self.calls))
        {
            self.listings += 1;
            self.newest = Some(self.launch.list().await?);
        }
        if has_hint { Box::pin(self.call_tool(tool, variant)).await } else { Ok(luck) }
    }

    /// Gets every prompt, and reads resources, templates, skills and the pages that tools show.
    async fn fetch_all(&mut self, manifest: &Manifest) -> Result<(), Broken> {
        for prompt in manifest.items(Kind::Prompt) {
            let tool = Tool::of_prompt(prompt);
            let arguments = self.generator.arguments(&tool, &Variant::full(0));
            let params = json!({"name": prompt.name, "arguments": arguments});
            self.call(Call { kind: CallKind::Prompt, name: prompt.name.clone(), arguments }, "prompts/get", params)
                .await?;
        }
        let resources = manifest.items(Kind::Resource);
        if resources.len() > MAX_RESOURCES {
            let reason = format!("{MAX_RESOURCES} of {} resources were read", resources.len());
            (self.launch.observer)(Observation::Coverage(Coverage::skipped(Check::Resources, reason)));
        }
        let spread = resources.iter().step_by(resources.len().div_ceil(MAX_RESOURCES).max(1));
        let mut reads: Vec<_> =
            spread.chain(manifest.items(Kind::Skill)).map(|item| (item.name.clone(), json!({}))).collect();
        let pages = manifest
            .items(Kind::Tool)
            .iter()
            .filter_map(|tool| tool.raw.member("_meta")?.member("ui")?.member("resourceUri")?.string());
        reads.extend(pages.map(|uri| (uri, json!({}))));
        for template in manifest.items(Kind::Template) {
            let variable = pattern(r"\{([+#./;?&]?)([^}]*)\}");
            let mut values = json!({});
            let uri = variable.replace_all(&template.name, |found: &regex::Captures| {
                let name = found[2].split([',', '*', ':']).next().unwrap_or_default();
                let value = self.generator.template_value(name);
                values[name] = json!(value);
                match &found[1] {
                    "?" | "&" | "#" | ";" => String::new(),
                    operator => format!("{}{value}", operator.trim_matches('+')),
                }
            });
            reads.push((uri.into_owned(), values));
        }
        let mut read = HashSet::new();
        for (uri, arguments) in reads.into_iter().filter(|(uri, _)| read.insert(uri.clone())) {
            let params = json!({"uri": uri});
            let call = Call { kind: CallKind::Resource, name: uri.clone(), arguments };
            let (_, result) = self.call(call, "resources/read", params).await?;
            let note = result.filter(|_| uri.starts_with("ui://")).map(|page| note_on_page(&uri, &page));
            note.into_iter().for_each(|note| (self.launch.observer)(Observation::Note(note)));
        }
        Ok(())
    }

    /// Makes one call, and starts the server again if that was its end.
    async fn call(&mut self, call: Call, method: &str, params: Value) -> Result<(Luck, Option<Raw>), Broken> {
        let (observer, name, began) = (self.launch.observer.clone(), shorten(&call.name, 100), Instant::now());
        observer(Observation::Step(Step::Call(call)));
        let is_task = params.get("task").is_some();
        let mut answer = self.launch.request(&name, method, params).await;
        if is_task
            && let Ok(Ok(result)) = &answer
            && let Some(task) = result.member("task")
        {
            answer = self.launch.request(&name, "tasks/result", json!({"taskId": task.value()["taskId"]})).await;
        }
        let Ok(answer) = answer else {
            observer(Observation::Outcome(Outcome::Broken));
            self.restarts += 1;
            self.lost_time += began.elapsed();
            if !self.is_full || self.restarts > MAX_RESTARTS || self.lost_time > RESTART_BUDGET {
                return Err(Broken);
            }
            return self.launch.start().await.map(|_| (Luck::Broke, None));
        };
        let error = answer.as_ref().map_or_else(|error| Some(error.message.clone()), error_in);
        let luck = if error.is_some() { Luck::OnlyErrors } else { Luck::Ran };
        for variable in error.iter().flat_map(|error| missing_variables(error)) {
            observer(Observation::Needs(variable.to_owned()));
        }
        observer(Observation::Outcome(error.map_or(Outcome::Success, |error| Outcome::Error(shorten(&error, 1000)))));
        self.launch.settle().await;
        Ok((luck, answer.ok()))
    }
}

/// An app's page runs in the client, where it may reach the hosts that it declares.
fn note_on_page(uri: &str, page: &Raw) -> String {
    let page = page.value();
    let lists = page["contents"][0]["_meta"]["ui"]["csp"].as_object().into_iter().flat_map(|policy| policy.values());
    let hosts =
        std::collections::BTreeSet::from_iter(lists.filter_map(Value::as_array).flatten().filter_map(Value::as_str));
    let reach = if hosts.is_empty() { "no host".to_owned() } else { list(hosts, 10) };
    format!("The page {} was read and not run. It declares {reach}.", shorten(uri, 100))
}

/// The text of a result that reports an error.
pub fn error_in(result: &Raw) -> Option<String> {
    if !result.text().starts_with('{') {
        return Some(format!("its result is no object: {}", shorten(result.text(), 60)));
    }
    let first_text = || result.member("content")?.elements()?.first()?.member("text")?.string();
    if result.member("isError").is_some_and(|flag| flag.text() == "true") {
        return Some(first_text().unwrap_or_else(|| "an error without a text".to_owned()));
    }
    // Many servers forget the flag. Counting that as a run would claim coverage that we lack.
    let is_error =
        |text: &String| ["Error:", "Error ", "error:", "Failed to "].iter().any(|start| text.starts_with(start));
    first_text().filter(is_error)
}
