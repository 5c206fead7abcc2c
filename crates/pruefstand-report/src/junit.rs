//! JUnit XML. It has a failure exactly if the run fails, and otherwise an error exactly if it is inconclusive.

use std::collections::BTreeMap;

use pruefstand_core::{Judgement, State, Verdict};
use serde::Serialize;
use serde_json::json;

use crate::template::{Error, Pages};
use crate::words;

#[derive(Serialize)]
struct Case {
    name: String,
    /// The element that says why it did not pass.
    outcome: Option<&'static str>,
    message: String,
    lines: Vec<String>,
    seconds: f64,
}

fn case(name: String, outcome: Option<&'static str>, message: &str) -> Case {
    Case { name, outcome, message: message.to_owned(), lines: Vec::new(), seconds: 0.0 }
}

pub fn render(judgement: &Judgement) -> Result<String, Error> {
    const RUN: &str = "pruefstand";
    let mut suites = BTreeMap::<&str, Vec<Case>>::new();
    let outcome = match judgement.verdict() {
        Verdict::Pass => None,
        Verdict::Inconclusive => Some("error"),
        Verdict::Fail => Some("failure"),
    };
    suites.insert(RUN, vec![case("verdict".to_owned(), outcome, &words::run::headline(judgement))]);
    for (server, finding) in judgement.findings() {
        let mut own =
            case(format!("{} {}", finding.rule, finding.id), finding.blocks().then_some("failure"), &finding.message);
        own.lines.extend(finding.evidence.iter().map(|evidence| format!("{}: {}", evidence.label, evidence.text)));
        own.lines.push(finding.help.clone());
        suites.entry(server.map_or(RUN, |server| &server.name)).or_default().push(own);
    }
    for (server, coverage) in judgement.all_coverage() {
        let outcome = match coverage.state {
            State::Done => None,
            State::Skipped => Some("skipped"),
            State::Failed => Some("error"),
        };
        suites.entry(server.unwrap_or(RUN)).or_default().push(case(
            format!("check {}", coverage.check),
            outcome,
            &coverage.reason,
        ));
    }
    if let Some(suite) = &judgement.suite {
        let names = words::column_names(&suite.plan);
        let runs = suite.trials.iter().map(|trial| {
            // A control run is a comparison, and under a threshold only the rate decides.
            let counts = suite.plan.is_tested(trial) && suite.plan.threshold.is_none();
            let outcome =
                if trial.is_valid() { (trial.has_failed() && counts).then_some("failure") } else { Some("error") };
            let name = format!("{} [{}] run {}", trial.title, names[trial.column as usize], trial.index + 1);
            Case {
                seconds: trial.tally.latency_ms as f64 / 1000.0,
                ..case(name, outcome, trial.reason().unwrap_or_default())
            }
        });
        suites.entry("runs").or_default().extend(runs);
    }
    Pages::new().render("junit.xml", &json!({"suites": suites, "all": suites.values().flatten().map(|own| json!({"outcome": own.outcome})).collect::<Vec<_>>()}))
}
