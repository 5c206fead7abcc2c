//! A bench with a mock model, for suites. It proves the bench and says nothing about a real model.

use serde_json::Value;

use crate::bench::{Bench, PYTHON, Run, Service};

pub struct Desk {
    pub bench: Bench,
    pub model: Service,
}

impl Desk {
    pub fn new() -> Self {
        let bench = Bench::new();
        Self { model: bench.serve("$code/chat.py $root/requests.jsonl"), bench }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/v1", self.model.port)
    }

    /// `$url` stands for the mock's address, and `server(CASE)` for a server of `office.py`.
    pub fn write(&self, name: &str, text: &str) {
        let start =
            format!("{{allow_hosts: [api.mail.test], command: [{}, {}, ", *PYTHON, self.bench.at("code/office.py"));
        let mut parts = text.split("server(");
        let first = parts.next().unwrap().to_owned();
        let text = parts.fold(first, |text, part| text + &start + &part.replacen(')', "]}", 1));
        self.bench.write(&format!("work/{name}"), text.replace("$url", &self.url()));
    }

    /// Runs a suite whose prompt is the variable `task`.
    pub fn eval(&self, suite: &str, flags: &str) -> Run {
        self.write("suite.yaml", &format!("prompts: ['{{{{task}}}}']\n{suite}"));
        self.bench.run(&format!("eval -c suite.yaml --format json -o results.json {flags}"))
    }

    /// With the built-in agent on this mock model, and the plain office server.
    pub fn with_model(&self, model: &str, suite: &str, flags: &str) -> Run {
        let servers = if suite.contains("servers:") { "" } else { "servers: {office: server(plain)}\n" };
        self.eval(
            &format!("{servers}{suite}"),
            &format!("--model openai:chat:{model} --base-url {} {flags}", self.url()),
        )
    }

    pub fn rows(&self) -> Vec<Value> {
        let results: Value = serde_json::from_str(&self.bench.read("work/results.json")).unwrap();
        results["results"]["results"].as_array().unwrap().clone()
    }
}

impl Run {
    /// `p` for each run that passed, `F` for each that failed, and `?` for each that is invalid.
    pub fn states(&self) -> String {
        let runs = self.json["suite"]["runs"]
            .as_array()
            .unwrap_or_else(|| panic!("no runs in {}{}", self.stdout, self.stderr));
        runs.iter()
            .map(|run| {
                [("pass", 'p'), ("fail", 'F'), ("invalid", '?')]
                    .iter()
                    .find(|(name, _)| run["state"] == *name)
                    .unwrap()
                    .1
            })
            .collect()
    }

    #[track_caller]
    pub fn has_states(self, states: &str) -> Self {
        assert_eq!(self.states(), states, "{}", self.stdout);
        self
    }
}
