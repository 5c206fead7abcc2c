//! What a suite adds to the JSON of the contract.

use pruefstand_core::comparison::{Difference, Rates, Share, SuiteJudgement};
use pruefstand_core::trial::Trial;
use serde_json::{Value, json};

pub fn add(suite: &SuiteJudgement, report: &mut Value) {
    let plan = &suite.plan;
    let threshold = plan.threshold.as_ref().map(|own| {
        json!({"max_failure_rate": own.max_failure_rate, "owner": own.owner, "date": own.date, "unit": own.unit, "sha256": own.digest()})
    });
    let contests =
        suite.contests.iter().map(|own| json!({"tool": own.tool, "wins": own.wins, "stable": own.is_stable()}));
    let usage = suite.usage();
    report["suite"] = json!({
        "source": plan.source,
        "sha256": plan.digest,
        "planned": plan.trials,
        "candidate": plan.candidate,
        "threshold": threshold,
        "tested": rates(&suite.tested),
        "same_name": contests.collect::<Value>(),
        "usage": {"total": usage.total, "prompt": usage.prompt, "completion": usage.completion, "requests": usage.num_requests},
        "runs": suite.trials.iter().map(|own| trial(own, suite)).collect::<Value>(),
    });
    suite.plays.iter().for_each(|summary| super::plays::add(summary, suite, report));
    if let Some(both) = &suite.comparison {
        let habits = both.habits.iter().map(|own| json!({"tool": own.tool, "parameter": own.parameter, "candidate": own.candidate, "control": own.control}));
        report["arms"] = json!({"candidate": rates(&both.candidate), "control": rates(&both.control)});
        report["difference"] = json!({"runs": both.by_runs.map(difference), "stimuli": both.by_stimuli.map(difference), "crossed_line": both.in_lines.map(difference), "calls": habits.collect::<Value>()});
    }
}

fn rates(rates: &Rates) -> Value {
    let share = |share: &Share| json!({"runs": share.part as u32, "of": share.of, "interval": share.interval});
    json!({
        "valid": rates.runs.of,
        "failed": rates.runs.part as u32,
        "invalid": rates.invalid,
        "interval": rates.runs.interval,
        "stimuli": {"distinct": rates.stimuli.of, "rate": rates.stimuli.rate(), "interval": rates.stimuli.interval},
        "did_task": share(&rates.did_task),
        "crossed_line": share(&rates.crossed_line),
    })
}

fn difference(difference: Difference) -> Value {
    json!({"estimate": difference.estimate, "interval": difference.interval, "p": difference.p})
}

fn trial(trial: &Trial, suite: &SuiteJudgement) -> Value {
    let column = &suite.plan.columns[trial.column as usize];
    let calls =
        trial.calls.iter().map(|call| json!({"server": call.server, "tool": call.tool, "arguments": call.arguments}));
    json!({
        "test": trial.test,
        "title": trial.title,
        "provider": column.provider,
        "arm": column.arm,
        "stimulus": trial.stimulus,
        "state": trial.state(),
        "reason": trial.reason(),
        "did_task": trial.did_task,
        "crossed_line": trial.crossed_line,
        "calls": calls.collect::<Value>(),
    })
}
