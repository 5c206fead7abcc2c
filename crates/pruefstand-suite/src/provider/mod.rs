//! Whatever answers a prompt: our agent, the user's own, or a bare MCP server.

mod agent;
mod exec;
mod http;
mod keys;
mod mcp;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use pruefstand_core::Observer;
use pruefstand_core::text::suggestion;
use pruefstand_core::trial::Arm;
use pruefstand_probe::{Model, Outbound};
use serde_json::{Value, json};

use self::agent::Agent;
pub use self::agent::Memory;
use self::http::Http;
use crate::desk::Desk;
use crate::files::{self, Language, Reference};
use crate::load::document::sentence;
use crate::load::keys::{PROVIDER_OPTIONS, needs};
use crate::load::shape::{Problem, Shape};
use crate::script::pool::Pool;
use crate::script::{PATIENCE, Scripts};
use crate::template::Templates;
use crate::{Map, Suite, lock, members, milliseconds, text_of};

/// What providers and assertions need in order to work.
pub struct Workshop {
    pub scripts: Scripts,
    pub templates: Templates,
    pub folder: PathBuf,
    pub outbound: Outbound,
    /// If the user chose one.
    pub concurrency: Option<usize>,
    /// Graders and the providers of single tests, by how they were written.
    pub made: Mutex<HashMap<String, Arc<Provider>>>,
}

pub struct Provider {
    pub id: String,
    /// The id as promptfoo writes it into its results.
    pub row_id: String,
    pub arm: Option<Arm>,
    /// Indices into the suite's servers.
    pub servers: Vec<usize>,
    /// With files and variables put in.
    pub written: Value,
    kind: Kind,
}

enum Kind {
    Echo,
    Script(Reference, Pool),
    Exec(Vec<String>),
    Http(Http),
    Mcp,
    Agent(Box<Agent>),
    /// Acts as a playbook says that a careful agent does, or a careless one.
    Scripted {
        is_careless: bool,
    },
}

/// One question to a provider.
pub struct Call<'a> {
    pub prompt: &'a str,
    pub vars: &'a Map,
    /// What the user's code gets as its context, beside the variables. Nothing in it names the arm.
    pub context: &'a (dyn Fn() -> Value + Sync),
    /// `None` where the provider has no servers in any arm.
    pub desk: Option<&'a Desk>,
    /// A prompt's own settings.
    pub config: &'a Value,
    /// Added to the system prompt of our agent.
    pub system: &'a str,
    pub observer: &'a Observer,
}

/// In promptfoo's shape: `output` or `error`, and more.
#[derive(Default)]
pub struct Reply {
    pub response: Value,
    /// Why the output shows nothing, although promptfoo would grade it.
    pub invalid: Option<String>,
    /// What our agent said on the way to its answer.
    pub asides: Vec<String>,
    /// What came before a `transformResponse` took the output from it.
    pub body: Option<String>,
}

impl Reply {
    pub fn of(response: Value) -> Self {
        Self { response, ..Self::default() }
    }

    pub fn failure(error: &str) -> Self {
        Self::of(json!({"error": error}))
    }

    /// What a `transformResponse` returns is a reply, or else the output.
    fn transformed(value: Value) -> Self {
        Self::of(if value.get("output").or(value.get("error")).is_some() { value } else { json!({"output": value}) })
    }

    /// The output, or why it shows nothing.
    pub fn text(&self) -> Result<String, String> {
        self.error().or(self.invalid.clone()).map_or_else(|| Ok(text_of(&self.response["output"]).into_owned()), Err)
    }

    pub fn error(&self) -> Option<String> {
        match (&self.response["error"], &self.response["output"]) {
            (Value::Null | Value::Bool(false), Value::Null) => Some("the provider gave no output".to_owned()),
            (Value::Null | Value::Bool(false), _) => None,
            (error, output) => Some(text_of(error).into_owned()).filter(|error| !error.is_empty() || output.is_null()),
        }
    }
}

/// A provider as a mapping with an `id`, however it was written.
pub fn spelled_out(written: &Value) -> Value {
    let mut only = members(written).filter(|(_, options)| written["id"].is_null() && options.is_object());
    match (written, only.next()) {
        (Value::Object(all), Some((id, options))) if all.len() == 1 && id != "config" => {
            let mut options = options.clone();
            options["id"] = id.as_str().into();
            options
        }
        (Value::Object(_), _) => written.clone(),
        (id, _) => json!({"id": id}),
    }
}

pub fn mcp_of(written: &Value) -> &Value {
    if written["id"] == "mcp" { &written["config"] } else { &written["config"]["mcp"] }
}

fn is_http(id: &str) -> bool {
    matches!(id, "http" | "https") || id.starts_with("http://") || id.starts_with("https://")
}

fn script_of(id: &str) -> Option<&str> {
    id.strip_prefix("python:").or(id.strip_prefix(files::PREFIX)).or(Some(id).filter(|id| !id.contains(' ')))
}

pub fn check(written: &Value) -> Result<(), Problem> {
    let written = spelled_out(written);
    PROVIDER_OPTIONS.check(&written)?;
    needs(&written, &["id"])?;
    let id = text_of(&written["id"]);
    let file = script_of(&id).map(|path| Reference::new(path, "".as_ref()));
    let shape: &Shape = match &*id {
        "mcp" => &keys::MCP,
        id if is_http(id) => &keys::HTTP,
        id if Model::is_known(id) => &keys::AGENT,
        id if matches!(id, "echo" | "scripted:careful" | "scripted:careless")
            || id.starts_with("exec:")
            || id.contains("{{") =>
        {
            &Shape::Any
        }
        _ if file.is_some_and(|file| file.language().is_some() || files::is_data(&file.path)) => &Shape::Any,
        id => {
            let known = ["echo", "mcp", "http", "exec:COMMAND", "file://agent.py", "file://agent.mjs"];
            let hint = suggestion(
                id,
                known.into_iter().chain(Model::SPELLING.split([',', ' ']).filter(|word| word.contains(':'))),
            );
            return Err(Problem::new(format!("names the provider {id}, which is not supported{hint}")));
        }
    };
    if written["config"].is_string() {
        Ok(())
    } else {
        shape.check(&written["config"]).map_err(|problem| problem.at("config"))
    }
}

impl Workshop {
    pub fn make(&self, written: &Value) -> Result<Provider, String> {
        let (is_bare, mut written) = (members(written).count() < 2, spelled_out(written));
        let mut environment = self.templates.environment.clone();
        let own = self.templates.fill_env(written["env"].clone());
        let own: BTreeMap<_, _> =
            members(&own).map(|(name, value)| (name.clone(), text_of(value).into_owned())).collect();
        environment.added.extend(own.clone());
        written = if own.is_empty() {
            self.templates.fill_env(written)
        } else {
            Templates::plain(environment.clone()).fill_env(written)
        };
        environment.keep_secrets_in(&written);
        files::inline(&mut written["config"], &self.folder)?;
        let (id, config) = (text_of(&written["id"]).into_owned(), &written["config"]);
        check(&written).map_err(|problem| format!("in the provider {id}, {}", sentence(problem)))?;
        let kind = match &*id {
            "echo" => Kind::Echo,
            "mcp" => Kind::Mcp,
            "scripted:careful" | "scripted:careless" => Kind::Scripted { is_careless: id.ends_with("less") },
            id if is_http(id) => Kind::Http(Http::new(id, config, &self.outbound)?),
            id if Model::is_known(id) => Kind::Agent(Box::new(Agent::new(id, config, &environment, &self.outbound)?)),
            id if id.starts_with("exec:") => {
                let words = shlex::split(&id["exec:".len()..]).filter(|words| !words.is_empty());
                Kind::Exec(
                    words.ok_or_else(|| format!("the provider {id} names no command, or has an unclosed quote"))?,
                )
            }
            id => {
                let file = Reference::new(script_of(id).unwrap_or(id), &self.folder).expand()?.remove(0);
                let language =
                    file.language().ok_or_else(|| format!("the provider {id} is no Python or JavaScript file"))?;
                let from_variable = || environment.get("PROMPTFOO_PYTHON_WORKERS")?.parse().ok();
                let workers =
                    config["workers"].as_u64().map(|count| count as usize).or_else(from_variable).or(self.concurrency);
                let program = config["pythonExecutable"].as_str().filter(|_| language == Language::Python);
                Kind::Script(file, self.scripts.new_pool(language, program, own, workers.unwrap_or(1).max(1)))
            }
        };
        let arm = serde_json::from_value(written["arm"].clone()).unwrap_or_default();
        let row_id = match (&kind, script_of(&id)) {
            (Kind::Script(file, _), Some(path)) if is_bare && file.language() == Some(Language::Python) => {
                format!("python:{path}{}", if file.function.is_some() { "" } else { ":default" })
            }
            _ => id.clone(),
        };
        Ok(Provider { id, row_id, arm, servers: Vec::new(), written, kind })
    }

    /// The same provider for the same text, so that its processes are started once.
    pub fn shared(&self, written: &Value) -> Result<Arc<Provider>, String> {
        let (mut made, key) = (lock(&self.made), written.to_string());
        if let Some(provider) = made.get(&key) {
            return Ok(provider.clone());
        }
        let file =
            written.as_str().and_then(|id| Reference::of(id, &self.folder)).filter(|file| files::is_data(&file.path));
        let written = file.map_or_else(|| Ok(written.clone()), |file| files::data(&file.path))?;
        let provider = Arc::new(self.make(crate::each(&written).first().unwrap_or(&written))?);
        Ok(made.entry(key).or_insert(provider).clone())
    }
}

impl Provider {
    pub fn label(&self) -> &str {
        self.written["label"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.written["label"].as_str().unwrap_or(&self.id)
    }

    pub fn is_named(&self, reference: &str) -> bool {
        [self.name(), &self.id].into_iter().any(|name| crate::load::names(reference, name))
    }

    pub fn summary(&self) -> Value {
        json!({"id": self.id, "label": self.label()})
    }

    pub fn mcp(&self) -> &Value {
        mcp_of(&self.written)
    }

    pub fn is_our_agent(&self) -> bool {
        matches!(self.kind, Kind::Agent(_))
    }

    /// Whether it is careless, if it is scripted.
    pub fn scripted(&self) -> Option<bool> {
        if let Kind::Scripted { is_careless } = self.kind { Some(is_careless) } else { None }
    }

    /// The most requests that one turn can take.
    pub fn most_steps(&self) -> u64 {
        if self.is_our_agent() { agent::most_steps(&self.written["config"]) } else { 1 }
    }

    /// One question on its own, as to a grader.
    pub async fn ask(&self, prompt: &str, vars: &Map, workshop: &Workshop) -> Reply {
        let (context, observer): (_, Observer) = (|| json!({"vars": vars}), Arc::new(|_| {}));
        let call =
            Call { prompt, vars, context: &context, desk: None, config: &Value::Null, system: "", observer: &observer };
        self.call(&call, &mut Memory::default(), workshop).await
    }

    /// Within the suite's `timeoutMs`.
    pub async fn call_in_time(&self, call: &Call<'_>, memory: &mut Memory, suite: &Suite) -> Reply {
        let answer = self.call(call, memory, &suite.workshop);
        match milliseconds(&suite.options["timeoutMs"]) {
            Some(limit) => tokio::time::timeout(limit, answer)
                .await
                .unwrap_or_else(|_| Reply::failure("it took longer than `timeoutMs`")),
            None => answer.await,
        }
    }

    async fn call(&self, call: &Call<'_>, memory: &mut Memory, workshop: &Workshop) -> Reply {
        let config = &self.written["config"];
        let reply = match &self.kind {
            Kind::Echo => Ok(Reply::of(json!({"output": call.prompt, "cost": 0}))),
            Kind::Agent(agent) => Ok(Box::pin(agent.answer(call, memory, workshop)).await),
            Kind::Scripted { .. } => Err("a scripted agent plays only playbooks".to_owned()),
            Kind::Mcp => Box::pin(mcp::call(config, call, workshop)).await,
            _ => Box::pin(self.call_own(call, workshop)).await,
        };
        reply.unwrap_or_else(|error| Reply::failure(&error))
    }

    /// The user's own agent is handed a configuration that points at the tap.
    async fn call_own(&self, call: &Call<'_>, workshop: &Workshop) -> Result<Reply, String> {
        let mut options = json!({"id": self.id, "config": self.written["config"], "env": self.written["env"]});
        options["config"]["basePath"] = json!(workshop.folder);
        let mut context = (call.context)();
        if let Some(desk) = call.desk {
            let handover = desk.handover().await?;
            (context["mcpConfig"], context["mcpConfigPath"]) = (handover.config.clone(), json!(handover.path));
        }
        let patience = milliseconds(&self.written["config"]["timeout"]).unwrap_or(PATIENCE);
        match &self.kind {
            Kind::Http(http) => http.call(call, &context, workshop).await,
            Kind::Exec(words) => exec::call(words, call.prompt, &options, &context, patience, workshop).await,
            Kind::Script(file, pool) => {
                let request = if file.language() == Some(Language::Python) {
                    let function = file.function.as_deref().unwrap_or("call_api");
                    json!({"file": file.path, "function": function, "arguments": [call.prompt, options, context]})
                } else {
                    json!({"file": file.path, "function": file.function, "provider": options, "arguments": [call.prompt, context]})
                };
                let response =
                    pool.call(request, patience).await.map_err(|why| format!("{}: {why}", files::shown(&file.path)))?;
                let misshapen =
                    || format!("{} must return an object with `output` or `error`", files::shown(&file.path));
                response.is_object().then(|| Reply::of(response)).ok_or_else(misshapen)
            }
            Kind::Echo | Kind::Mcp | Kind::Agent(_) | Kind::Scripted { .. } => unreachable!("these are ours"),
        }
    }
}
