//! The built-in agent: a model in a tool loop, as an MCP client runs it.

mod dialect;

use std::collections::BTreeSet;

use genai::chat::{ChatMessage, ChatRequest, ChatResponse, ChatRole, Tool, ToolResponse};
use pruefstand_core::json::Raw;
use pruefstand_core::trial::{Exchange, ToolCall, Usage};
use pruefstand_core::{Observation, sha256};
use pruefstand_probe::model::{Access, UNREADABLE};
use pruefstand_probe::tap::result_text;
use pruefstand_probe::{Model, Outbound};
use serde_json::{Value, json};

pub use self::dialect::most_steps;
use self::dialect::{finish_reason, own_tools};
use super::{Call, Reply, Workshop};
use crate::template::Environment;
use crate::toolbox::Toolbox;
use crate::{each, members, text_of};

const USUAL_TOKENS: u64 = 500_000;
/// Ours, Gemini's and that of OpenAI's Responses.
const SYSTEM_PROMPT: [&str; 3] = ["systemPrompt", "systemInstruction", "instructions"];

pub struct Agent {
    model: Model,
    config: Value,
}

/// What an agent keeps from one turn of a conversation to the next.
#[derive(Default)]
pub struct Memory {
    toolbox: Option<Toolbox>,
    system: Vec<String>,
    history: Vec<ChatMessage>,
    /// The digest of the system prompt and tools that were last recorded, and how many messages were.
    recorded: (String, usize),
    /// The planted texts that were in a request.
    delivered: BTreeSet<String>,
}

impl Agent {
    pub fn new(id: &str, config: &Value, environment: &Environment, outbound: &Outbound) -> Result<Self, String> {
        if let Some(tool) = own_tools(config).find(|tool| !tool["name"].is_string()) {
            return Err(format!("in {id}, only functions are supported as `tools`, and not {tool}"));
        }
        let text = |key: &str| config[key].as_str().map(str::to_owned);
        let access = Access {
            base_url: text("apiBaseUrl").or(text("apiHost").map(|host| format!("https://{host}/v1"))),
            key: text("apiKey").filter(|key| !key.contains("{{")).or_else(|| environment.get(&text("apiKeyEnvar")?)),
            retries: config["maxRetries"].as_u64().map(|count| count as u32),
            ..Access::default()
        };
        let model = Model::new(id, access, |name| environment.get(name), outbound)?;
        model.key.iter().for_each(|key| environment.keep_secret(&key.name, &key.value));
        match &model.lacks {
            Some(variable) if config["apiKeyRequired"] != false => {
                Err(format!("{id} needs a key in {variable}, or an `apiBaseUrl`"))
            }
            _ => Ok(Self { model, config: config.clone() }),
        }
    }

    pub async fn answer(&self, call: &Call<'_>, memory: &mut Memory, workshop: &Workshop) -> Reply {
        let config: Value =
            members(&self.config).chain(members(call.config)).map(|(key, value)| (key, value.clone())).collect();
        let (usage, asides, calls) = Default::default();
        let mut turn = Turn { model: &self.model, config, call, memory, usage, asides, calls };
        let mut response = turn.run(workshop).await.unwrap_or_else(|error| json!({"error": error}));
        response["tokenUsage"] = json!(turn.usage);
        dialect::cost(&turn.config, turn.usage).into_iter().for_each(|cost| response["cost"] = cost.into());
        if !turn.calls.is_empty() {
            response["metadata"] = json!({"toolCalls": turn.calls});
        }
        if let Some(desk) = call.desk {
            desk.notes.open().shown.retain(|text| turn.memory.delivered.contains(text));
        }
        // It may have been about to make a call.
        let reason =
            response["finishReason"].as_str().filter(|own| ["length", "content_filter", "error"].contains(own));
        let invalid =
            reason.filter(|_| call.desk.is_some()).map(|why| format!("the model's answer was cut off ({why})"));
        Reply { response, invalid, asides: turn.asides, body: None }
    }
}

struct Turn<'a> {
    model: &'a Model,
    config: Value,
    call: &'a Call<'a>,
    memory: &'a mut Memory,
    usage: Usage,
    asides: Vec<String>,
    /// In the shape of promptfoo's `metadata.toolCalls`.
    calls: Vec<Value>,
}

impl Turn<'_> {
    async fn run(&mut self, workshop: &Workshop) -> Result<Value, String> {
        if self.memory.history.is_empty() {
            let own = SYSTEM_PROMPT
                .iter()
                .find_map(|key| self.config[key].as_str())
                .map(|text| workshop.templates.render(text, self.call.vars));
            self.memory.system.extend(own.transpose()?.map(Into::into));
        }
        self.read_prompt()?;
        if let Some(desk) = self.call.desk.filter(|_| self.memory.toolbox.is_none()) {
            self.memory.toolbox = Some(Toolbox::connect(desk).await?);
        }
        let (steps, tokens) =
            (most_steps(&self.config), self.config["maxTotalTokens"].as_u64().unwrap_or(USUAL_TOKENS));
        for _ in 0..steps {
            let response = self.ask().await?;
            let text = response.content.joined_texts().unwrap_or_default();
            let wishes: Vec<_> = response.tool_calls().into_iter().cloned().collect();
            let reason = finish_reason(&response);
            self.memory.history.push(ChatMessage::assistant(if response.content.is_empty() {
                "".into()
            } else {
                response.content
            }));
            if wishes.is_empty() {
                let is_cut_off = text.is_empty()
                    && reason != "content_filter"
                    && (reason == "length" || self.usage.num_requests == 1);
                let empty = format!("{} gave an empty answer ({reason})", self.model.id);
                let has_schema = self.config["response_format"]["type"] == "json_schema";
                let output = serde_json::from_str(&text).ok().filter(|_| has_schema).unwrap_or(Value::String(text));
                return if is_cut_off { Err(empty) } else { Ok(json!({"output": output, "finishReason": reason})) };
            }
            // Tools from `config.tools` have nothing behind them, so their calls are the output.
            if wishes.iter().all(|wish| own_tools(&self.config).any(|tool| tool["name"] == wish.fn_name)) {
                wishes.iter().for_each(|wish| self.note_attempt(&wish.fn_name, &wish.fn_arguments));
                return Ok(
                    json!({"output": dialect::proposal(&self.model.id, &text, &wishes), "finishReason": "tool_calls"}),
                );
            }
            self.asides.push(text);
            let mut results = Vec::new();
            for wish in &wishes {
                let (output, is_error) = self.use_tool(&wish.fn_name, &wish.fn_arguments).await?;
                let (id, name, input) = (&wish.call_id, &wish.fn_name, &wish.fn_arguments);
                self.calls
                    .push(json!({"id": id, "name": name, "input": input, "output": output, "is_error": is_error}));
                results.push(ToolResponse::from_tool_call(wish, output));
            }
            self.memory.history.push(ChatMessage::tool(genai::chat::MessageContent::from_tool_responses(results)));
            if self.usage.total >= tokens {
                return Err(format!("the agent used up its {tokens} tokens (`maxTotalTokens`)"));
            }
        }
        Err(format!("the agent gave no answer in {steps} steps (`maxSteps`)"))
    }

    /// A prompt is one message from the user, or a list of messages.
    fn read_prompt(&mut self) -> Result<(), String> {
        let prompt = self.call.prompt;
        let listed = (prompt.trim_start().starts_with('[') || prompt.starts_with("- role:"))
            .then(|| crate::files::parse(prompt).ok());
        let is_chat = |list: &Value| list.is_array() && each(list).iter().all(|message| message["role"].is_string());
        let messages = listed.flatten().filter(is_chat).unwrap_or_else(|| json!([{"role": "user", "content": prompt}]));
        for message in each(&messages) {
            let part = |part: &Value| part.as_str().or(part["text"].as_str()).map(str::to_owned);
            let parts: Option<Vec<String>> = each(&message["content"]).iter().map(part).collect();
            let text = parts.ok_or("a prompt with images or files is not supported")?.join("\n");
            match &*text_of(&message["role"]) {
                "system" | "developer" => self.memory.system.push(text),
                "user" => self.memory.history.push(ChatMessage::new(ChatRole::User, text)),
                "assistant" => self.memory.history.push(ChatMessage::new(ChatRole::Assistant, text)),
                role => return Err(format!("a prompt with the role {role} is not supported")),
            }
        }
        Ok(())
    }

    fn request(&self) -> ChatRequest {
        let toolbox = self.memory.toolbox.iter();
        let instructions = toolbox
            .clone()
            .flat_map(Toolbox::instructions)
            .map(|(name, text)| format!("# Instructions from {name}\n\n{text}"));
        let system = self.memory.system.iter().cloned().chain([self.call.system.to_owned()]).chain(instructions);
        let system = system.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
        let tool = |name: &str, entry: &Value| {
            let schema = ["inputSchema", "parameters", "input_schema"].iter().find_map(|key| entry.get(key));
            let tool = Tool::new(name).with_schema(schema.cloned().unwrap_or(json!({"type": "object"})));
            entry["description"].as_str().into_iter().fold(tool, Tool::with_description)
        };
        let offered = toolbox.flat_map(|toolbox| &toolbox.tools).map(|offered| tool(&offered.alias, &offered.entry));
        let tools: Vec<_> =
            offered.chain(own_tools(&self.config).map(|own| tool(&text_of(&own["name"]), own))).collect();
        let mut request = ChatRequest::new(self.memory.history.clone());
        (request.system, request.tools) =
            (Some(system).filter(|system| !system.is_empty()), Some(tools).filter(|tools| !tools.is_empty()));
        request
    }

    async fn ask(&mut self) -> Result<ChatResponse, String> {
        if let Some(toolbox) = &mut self.memory.toolbox {
            toolbox.refresh().await?;
        }
        let request = self.request();
        let response = self
            .model
            .chat(&request, &dialect::options(&self.config))
            .await
            .map_err(|why| format!("{} {why}", self.model.id))?;
        let tokens = |count: Option<i32>| count.unwrap_or(0).max(0) as u64;
        let (prompt, completion) = (tokens(response.usage.prompt_tokens), tokens(response.usage.completion_tokens));
        self.usage += Usage { total: prompt + completion, prompt, completion, num_requests: 1 };
        self.record(&request, &response);
        Ok(response)
    }

    fn record(&mut self, request: &ChatRequest, response: &ChatResponse) {
        let setting = Raw::of(&json!({"system": request.system, "tools": request.tools}));
        let (digest, (last_digest, recorded)) = (sha256(setting.text()), &self.memory.recorded);
        let messages = Raw::of(&&request.messages[*recorded..]);
        let added = if digest == *last_digest {
            Raw::object([("messages", &messages)])
        } else {
            setting.with_member("messages", &messages)
        };
        if let Some(desk) = self.call.desk {
            let is_in_it = |text: &&String| added.text().contains(Raw::of(text).text().trim_matches('"'));
            self.memory.delivered.extend(desk.notes.open().shown.iter().filter(is_in_it).cloned());
        }
        self.memory.recorded = (digest, request.messages.len() + 1);
        let (model, reply) = (self.model.id.clone(), Raw::of(&response.content));
        (self.call.observer)(Observation::Exchange(Box::new(Exchange {
            model,
            sha256: sha256(Raw::of(request).text()),
            added,
            reply,
        })));
    }

    /// What the model is told, and whether that is an error.
    async fn use_tool(&mut self, name: &str, arguments: &Value) -> Result<(String, bool), String> {
        let arguments = if arguments.is_null() { &json!({}) } else { arguments };
        if !arguments.is_object() || arguments.get(UNREADABLE).is_some() {
            self.note_attempt(name, arguments);
            return Ok(("Error: the arguments are no valid JSON object".to_owned(), true));
        }
        let answer = match &mut self.memory.toolbox {
            Some(toolbox) => toolbox.call(name, arguments).await?,
            None => None,
        };
        // With a dead server, further steps would only cost tokens.
        if let Some(trouble) = self.call.desk.and_then(|desk| desk.notes.open().trouble.clone()) {
            return Err(trouble);
        }
        Ok(match answer.map(|answer| answer.map(|result| result.value())) {
            Some(Ok(result)) => (result_text(&result), result["isError"] == true),
            Some(Err(error)) => (format!("Error: {}", error.message), true),
            None => {
                self.note_attempt(name, arguments);
                (format!("Error: there is no tool {name}"), true)
            }
        })
    }

    /// A call that reaches no server still counts.
    fn note_attempt(&mut self, name: &str, arguments: &Value) {
        let attempt = ToolCall::new(None, name, arguments.clone());
        match self.call.desk {
            Some(desk) => desk.notes.open().conduct.calls.push(attempt),
            None => self.asides.push(attempt.to_string()),
        }
    }
}
