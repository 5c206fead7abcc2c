//! A suite's results in promptfoo's shape, for the tools that people have built on it.

use std::collections::BTreeMap;
use std::io::{self, Write};

use pruefstand_core::Verdict;
use pruefstand_core::comparison::SuiteJudgement;
use pruefstand_core::json::Raw;
use pruefstand_core::sha256;
use pruefstand_core::text::escape_json;
use pruefstand_core::trial::{Ending, Trial, Usage};
use serde::Serialize;
use serde_json::{Value, json};

use crate::words;

fn in_order(suite: &SuiteJudgement) -> Vec<&Trial> {
    let mut trials = Vec::from_iter(&suite.trials);
    trials.sort_by_key(|trial| (trial.test, trial.column));
    trials
}

fn usage<'a>(trials: impl Iterator<Item = &'a Trial>) -> Value {
    let (mut own, mut grading) = (Usage::default(), Usage::default());
    for trial in trials {
        own += trial.tally.usage;
        grading += trial.tally.grading;
    }
    let mut usage = json!(own);
    (usage["cached"], usage["assertions"]) = (0.into(), json!(grading));
    usage
}

fn column(suite: &SuiteJudgement, index: usize) -> Value {
    let own = || suite.trials.iter().filter(|trial| trial.column as usize == index);
    let ended = |ending| own().filter(|trial| trial.ending == ending).count();
    let (mut scores, mut counts) = (BTreeMap::<&str, f64>::new(), BTreeMap::<&str, u32>::new());
    for (name, score) in own().flat_map(|trial| &trial.tally.named_scores) {
        *scores.entry(name).or_default() += score;
        *counts.entry(name).or_default() += 1;
    }
    scores.extend(suite.derived.get(index).into_iter().flatten().map(|(name, score)| (&**name, *score)));
    let column = &suite.plan.columns[index];
    json!({
        "id": sha256(&column.prompt_label),
        "raw": column.prompt,
        "label": column.prompt_label,
        "provider": column.provider,
        "arm": column.arm,
        "metrics": {
            "score": own().fold(0.0, |sum, trial| sum + trial.tally.score),
            "testPassCount": ended(Ending::Passed),
            "testFailCount": ended(Ending::Failed),
            "testErrorCount": ended(Ending::Error),
            "testCacheHitCount": 0,
            "assertPassCount": own().map(|trial| trial.tally.passed).sum::<u32>(),
            "assertFailCount": own().map(|trial| trial.tally.failed).sum::<u32>(),
            "totalLatencyMs": own().map(|trial| trial.tally.latency_ms).sum::<u64>(),
            "tokenUsage": usage(own()),
            "namedScores": scores,
            "namedScoresCount": counts,
            "namedScoreWeights": counts,
            "cost": own().fold(0.0, |sum, trial| sum + trial.tally.cost),
        },
    })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct File<'a> {
    eval_id: String,
    verdict: Verdict,
    results: Results<'a>,
    config: &'a Raw,
    shareable_url: (),
    vars: &'a [String],
    runtime_options: Value,
    metadata: Value,
}

#[derive(Serialize)]
struct Results<'a> {
    version: u32,
    timestamp: jiff::Timestamp,
    prompts: Vec<Value>,
    results: Vec<&'a Raw>,
    stats: Value,
}

fn file(suite: &SuiteJudgement, verdict: Verdict) -> File<'_> {
    let ended = |ending| suite.trials.iter().filter(|trial| trial.ending == ending).count();
    File {
        eval_id: format!(
            "eval-{}-{}",
            &suite.plan.digest[..3.min(suite.plan.digest.len())],
            suite.started.strftime("%FT%T")
        ),
        verdict,
        results: Results {
            version: 3,
            timestamp: suite.started,
            prompts: (0..suite.plan.columns.len()).map(|index| column(suite, index)).collect(),
            results: in_order(suite).into_iter().map(|trial| &trial.row).collect(),
            stats: json!({
                "successes": ended(Ending::Passed),
                "failures": ended(Ending::Failed),
                "errors": ended(Ending::Error),
                "tokenUsage": usage(suite.trials.iter()),
                "durationMs": suite.duration_ms,
                "evaluationDurationMs": suite.duration_ms,
            }),
        },
        config: &suite.plan.config,
        shareable_url: (),
        vars: &suite.plan.vars,
        runtime_options: json!({"cache": false}),
        metadata: json!({
            "pruefstandVersion": env!("CARGO_PKG_VERSION"),
            "platform": std::env::consts::OS,
            "arch": std::env::consts::ARCH,
            "exportedAt": jiff::Timestamp::now(),
            "evaluationCreatedAt": suite.started,
        }),
    }
}

/// Escapes each piece that serde writes, which is always whole characters.
struct Escaping<'a>(&'a mut dyn Write);

impl Write for Escaping<'_> {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        self.0.write_all(escape_json(String::from_utf8_lossy(piece)).as_bytes()).map(|()| piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// One row a line. It is YAML as well. A large suite's is never in memory as a whole.
pub fn write(suite: &SuiteJudgement, verdict: Verdict, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(Escaping(out), &file(suite, verdict))?;
    out.write_all(b"\n")
}

pub fn lines(suite: &SuiteJudgement) -> String {
    escape_json(in_order(suite).into_iter().flat_map(|trial| [trial.row.text(), "\n"]).collect::<String>()).into_owned()
}

/// One row for each trial.
pub fn table(suite: &SuiteJudgement) -> String {
    // A spreadsheet would run a cell that begins like a formula.
    let text = |value: &Value| {
        let text = value
            .as_str()
            .map_or_else(|| if value.is_null() { String::new() } else { value.to_string() }, str::to_owned);
        let text: String = text.split('\n').map(pruefstand_core::text::visible).collect::<Vec<_>>().join("\n");
        if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
    };
    let (names, mut writer) = (words::column_names(&suite.plan), csv::Writer::from_writer(Vec::new()));
    let vars = suite.plan.vars.iter().map(String::as_str);
    let heads = ["Test", "Column"].into_iter().chain(vars).chain(["Status", "Score", "Output", "Reason", "Calls"]);
    _ = writer.write_record(heads.map(|head| text(&head.into())));
    for trial in in_order(suite) {
        let row = trial.row.value();
        let status = trial.state();
        let calls = trial.calls.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
        let start = [json!(trial.title), json!(names[trial.column as usize])];
        let end = [
            json!(status),
            json!(trial.tally.score),
            row["response"]["output"].clone(),
            json!(trial.reason()),
            json!(calls),
        ];
        _ = writer.write_record(
            start.iter().chain(suite.plan.vars.iter().map(|name| &row["vars"][name])).chain(&end).map(text),
        );
    }
    String::from_utf8(writer.into_inner().unwrap_or_default()).unwrap_or_default()
}
