//! A client that talks to the guard on stdio.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

pub struct Talk {
    pub child: Child,
    output: Lines<BufReader<ChildStdout>>,
    /// What it does when it is asked. `None` is a client that cannot ask.
    pub answer: Option<&'static str>,
    pub questions: Vec<String>,
    pub greeting: Value,
    is_modern: bool,
}

impl Talk {
    pub fn open(command: &mut Command, is_modern: bool, answer: Option<&'static str>) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut talk = Self { child, output, answer, questions: Vec::new(), greeting: Value::Null, is_modern };
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": talk.capabilities(), "clientInfo": {"name": "c", "version": "1"}});
        talk.greeting =
            if is_modern { talk.request("server/discover", json!({})) } else { talk.request("initialize", hello) };
        talk
    }

    fn capabilities(&self) -> Value {
        if self.answer.is_some() { json!({"elicitation": {}}) } else { json!({}) }
    }

    pub fn send(&mut self, message: &Value) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    /// The result, or else the error.
    pub fn request(&mut self, method: &str, mut params: Value) -> Value {
        if self.is_modern {
            let key = |name: &str| format!("io.modelcontextprotocol/{name}");
            params["_meta"] =
                json!({key("protocolVersion"): "2026-07-28", key("clientCapabilities"): self.capabilities()});
        }
        self.send(&json!({"jsonrpc": "2.0", "id": "mine", "method": method, "params": params}));
        loop {
            let message: Value =
                serde_json::from_str(&self.output.next().expect("the guard has ended").unwrap()).unwrap();
            if message["method"] == "elicitation/create" {
                self.questions.push(message["params"]["message"].to_string());
                self.send(&json!({"jsonrpc": "2.0", "id": message["id"], "result": {"action": self.answer}}));
            } else if let Some((key, question)) =
                message["result"]["inputRequests"].as_object().and_then(|all| all.iter().next())
            {
                self.questions.push(question["params"]["message"].to_string());
                params["inputResponses"] = json!({key: {"action": self.answer}});
                params["requestState"] = message["result"]["requestState"].clone();
                return self.request(method, params);
            } else if message["id"] == "mine" {
                return message.get("result").unwrap_or(&message["error"]).clone();
            }
        }
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        result["content"][0]["text"].as_str().map_or_else(|| result.to_string(), str::to_owned)
    }

    pub fn tools(&mut self) -> Vec<String> {
        let listed = self.request("tools/list", json!({}));
        listed["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    pub fn close(&mut self) -> Option<i32> {
        self.child.stdin.take();
        self.child.wait().unwrap().code()
    }
}

impl Drop for Talk {
    fn drop(&mut self) {
        self.close();
    }
}
