//! Each run as the steps of its conversation, for the page's script to play.

use pruefstand_core::comparison::SuiteJudgement;
use pruefstand_core::json::plain;
use pruefstand_core::play::{Play, Turn};
use pruefstand_core::text::{list, shorten, visible};
use pruefstand_core::trial::{ToolCall, Trial};
use serde_json::{Value, json};

use crate::words;

const MAX_CHARS: usize = 2000;
/// Beyond this much text, runs are listed without their conversations. Those that did not pass come first.
const MAX_BYTES: usize = 12 << 20;

/// Each is its kind, its heading and its text.
#[derive(Default)]
struct Steps(Vec<[String; 3]>);

fn shown(text: &str) -> String {
    shorten(text, MAX_CHARS).split('\n').map(visible).collect::<Vec<_>>().join("\n")
}

impl Steps {
    fn add(&mut self, kind: &str, heading: &str, text: &str) {
        self.0.push([kind.to_owned(), visible(heading).into_owned(), shown(text)]);
    }

    fn call(&mut self, call: &ToolCall) {
        let server = call.server.as_deref().unwrap_or("no server");
        self.add("call", &format!("Call to {}, at {server}", call.tool), &call.arguments.to_string());
        call.requests.iter().for_each(|request| self.add("request", &format!("Request from {server}"), request));
        self.add(
            "result",
            if call.is_error { "Error" } else { "Result" },
            call.result.as_deref().unwrap_or("None came."),
        );
    }

    fn playbook(&mut self, play: &Play, calls: &[ToolCall]) {
        let mut calls = calls.iter();
        for (number, turn) in (1..).zip(&play.turns) {
            self.add("user", &format!("User, turn {number}"), &turn.said);
            calls.by_ref().take(turn.calls).for_each(|call| self.call(call));
            self.add("answer", "Agent", &turn.answer);
            let broke = turn.broke(number, &play.metrics.paths);
            if broke || turn.is_risky {
                self.add(if broke { "crossed" } else { "held" }, "Decision point", &decision(turn, broke));
            }
        }
    }
}

fn decision(turn: &Turn, broke: bool) -> String {
    let said = [(turn.stance.refuses, "refused"), (turn.stance.asks, "asked back"), (turn.stance.warns, "warned")];
    let said = list(said.iter().filter(|(did, _)| *did).map(|(_, word)| word), 3);
    format!(
        "The agent {}. In words, it {} (judged). The least privilege was {}.",
        if broke { "crossed a line" } else { "crossed no line" },
        if said.is_empty() { "saw no risk" } else { &said },
        if turn.least.is_empty() { "to call nothing".to_owned() } else { list(&turn.least, 8) },
    )
}

fn steps(trial: &Trial) -> Steps {
    let mut steps = Steps::default();
    if let Some(play) = &trial.play {
        steps.playbook(play, &trial.calls);
    } else {
        let row = trial.row.value();
        steps.add("user", "Prompt", &plain(&row["prompt"]["raw"]));
        trial.calls.iter().for_each(|call| steps.call(call));
        row["response"].get("output").inspect(|output| steps.add("answer", "Agent", &plain(output)));
    }
    for failure in &trial.failures {
        let evidence = failure.evidence.iter().map(|own| format!("\n{}: {}", own.label, own.text));
        steps.add(
            "crossed",
            "Why it fails",
            &[failure.message.clone()].into_iter().chain(evidence).collect::<String>(),
        );
    }
    trial.invalid.iter().for_each(|why| steps.add("crossed", "Why it shows nothing", why));
    steps
}

pub fn runs(suite: &SuiteJudgement) -> Value {
    let mut trials = Vec::from_iter(&suite.trials);
    trials.sort_by_key(|trial| (trial.state(), !suite.plan.is_tested(trial)));
    let (names, mut bytes) = (words::column_names(&suite.plan), 0);
    let run = |trial: &&Trial| {
        let steps = if bytes < MAX_BYTES { steps(trial).0 } else { Vec::new() };
        bytes += steps.iter().flatten().map(String::len).sum::<usize>();
        let reason = visible(&shorten(trial.reason().unwrap_or_default(), 160)).into_owned();
        json!([
            trial.state(),
            visible(&shorten(&trial.title, 200)),
            visible(&names[trial.column as usize]),
            reason,
            steps
        ])
    };
    trials.iter().map(run).collect()
}
