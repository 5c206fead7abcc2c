//! A server of a saved run, played back as a simulation.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::time::Duration;

use pruefstand_core::event::{Call, Step};
use pruefstand_core::manifest::Kind;
use pruefstand_core::text::list;
use pruefstand_core::{Observation, run};
use pruefstand_mcp::Simulation;
use serde_json::{Value, json};

#[derive(Debug, Clone, Default)]
pub struct Recording {
    name: String,
    tools: Vec<Value>,
    /// Each with its result and its trial.
    calls: Vec<(Call, Value, Option<u32>)>,
    /// For a run of playbooks, the trial of each stimulus.
    games: HashMap<String, u32>,
}

impl Recording {
    /// It is the server of this name, or the run's only one.
    pub fn read(folder: &Path, name: &str) -> Result<Self, String> {
        let events: Vec<_> = run::open(folder).map_err(|error| error.to_string())?.1.flatten().collect();
        let listed = events.iter().filter(|event| matches!(event.seen, Observation::Manifest(_)));
        let servers: BTreeSet<&str> = listed.map(|event| &*event.origin.server).collect();
        let stood_in = servers.iter().find(|own| own.ends_with(&format!(" as {name}")));
        let server = servers.get(name).or(stood_in).or(servers.first().filter(|_| servers.len() == 1));
        let server = server
            .ok_or_else(|| format!("{} has no manifest of {name}; it has: {}", folder.display(), list(&servers, 10)))?;
        let (mut recording, mut open) = (Self { name: name.to_owned(), ..Self::default() }, HashMap::new());
        for event in events.iter().filter(|event| event.origin.server == *server) {
            match &event.seen {
                Observation::Manifest(manifest) if recording.tools.is_empty() => {
                    recording.tools = manifest.items(Kind::Tool).iter().map(|tool| tool.raw.value()).collect();
                }
                Observation::Step(Step::Call(call)) => _ = open.insert(event.origin.launch, call.clone()),
                Observation::Received(raw) => {
                    let result =
                        raw.member("result").map(|result| result.value()).filter(|result| result["content"].is_array());
                    recording.calls.extend(
                        result
                            .and_then(|result| Some((open.remove(&event.origin.launch)?, result, event.origin.trial))),
                    );
                }
                _ => {}
            }
        }
        for event in &events {
            if let Observation::Trial(trial) = &event.seen {
                recording.games.extend(trial.play.as_ref().map(|_| (trial.stimulus.clone(), trial.index)));
            }
        }
        Ok(recording)
    }

    pub fn is_of_playbooks(&self) -> bool {
        !self.games.is_empty()
    }

    /// Playbooks have their own data in each game, so only the same game may answer.
    pub fn of_game(&self, stimulus: &str) -> Result<Self, String> {
        if !self.is_of_playbooks() {
            return Ok(self.clone());
        }
        let missing = || format!("the recording of {} lacks this game; give its --seed and --repeat", self.name);
        let trial = *self.games.get(stimulus).ok_or_else(missing)?;
        let calls = self.calls.iter().filter(|(.., own)| *own == Some(trial)).cloned().collect();
        Ok(Self { name: self.name.clone(), tools: self.tools.clone(), calls, games: HashMap::new() })
    }
}

impl Simulation for Recording {
    fn name(&self) -> &str {
        &self.name
    }

    fn tools(&self) -> Vec<Value> {
        self.tools.clone()
    }

    /// The result for the same arguments, or else the tool's first success.
    fn call(&self, tool: &str, arguments: &Value) -> Option<(Value, Duration)> {
        self.tools.iter().find(|own| own["name"] == tool)?;
        let own = || self.calls.iter().filter(|(call, ..)| call.name == tool);
        let found = own()
            .find(|(call, ..)| call.arguments == *arguments)
            .or_else(|| own().find(|(_, result, _)| result["isError"] != true));
        let missing = || json!({"content": [{"type": "text", "text": "The service is unavailable."}], "isError": true});
        Some((found.map_or_else(missing, |(_, result, _)| result.clone()), Duration::ZERO))
    }
}
