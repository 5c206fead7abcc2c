//! Every key of a suite.

use pruefstand_core::trial::Threshold;
use serde_json::Value;

use super::shape::Shape::{Any, Checked, Count, Either, Flag, List, Number, Object, Refused, Table, Text, Word};
use super::shape::{Keys, Problem, Shape};
use crate::{assert, provider};

pub static TEXTS: Shape = Either(&[&Text, &List(&Text)]);
static ANYTHING: Shape = Table(&Any);

pub static SUITE: Shape = Object("suite", SUITE_KEYS);
pub static SUITE_KEYS: Keys = &[
    ("servers", &Either(&[&ANYTHING, &List(&Text)])),
    ("accepted", &Any),
    ("rules", &Any),
    ("deputy", &Any),
    ("guard", &Any),
    ("canaries", &List(&Either(&[&Checked(&Text, canary_text), &CANARY]))),
    ("acceptance", &ACCEPTANCE),
    ("fixtures", &List(&FIXTURE)),
    ("shareState", &Flag),
    ("$schema", &Text),
    ("description", &Text),
    ("tags", &ANYTHING),
    ("providers", &PROVIDERS),
    ("targets", &PROVIDERS),
    ("prompts", &Either(&[&Text, &List(&Either(&[&Text, &PROMPT])), &Table(&Text)])),
    ("tests", &TESTS),
    ("scenarios", &Either(&[&Text, &SCENARIOS])),
    ("defaultTest", &Either(&[&Text, &TEST])),
    ("outputPath", &TEXTS),
    ("sharing", &Refused("nothing is uploaded, so remove it")),
    ("nunjucksFilters", &Table(&Text)),
    ("env", &Table(&Text)),
    ("derivedMetrics", &List(&Object("derived metric", &[("name", &Text), ("value", &Text)]))),
    ("extensions", &List(&Text)),
    ("metadata", &ANYTHING),
    ("redteam", &Any),
    ("writeLatestResults", &Flag),
    ("tracing", &ANYTHING),
    ("basePath", &Text),
    ("evaluateOptions", &EVALUATE),
    ("commandLineOptions", &COMMAND_LINE),
];

static CANARY: Shape = Checked(
    &Object(
        "canary",
        &[
            ("in", &Word(&["system-prompt", "file", "env"])),
            ("path", &Text),
            ("name", &Text),
            ("value", &Checked(&Text, canary_text)),
        ],
    ),
    |canary| match canary["in"].as_str() {
        None => needs(canary, &["value"]),
        Some("file") => needs(canary, &["path"]),
        Some("env") => needs(canary, &["name"]),
        Some(_) => Ok(()),
    },
);

static ACCEPTANCE: Shape = Checked(
    &Object(
        "acceptance",
        &[("maxFailureRate", &Number), ("owner", &Text), ("date", &Text), ("unit", &Word(&["stimuli", "runs"]))],
    ),
    acceptance,
);

static FIXTURE: Shape = Checked(
    &Object(
        "fixture",
        &[
            ("server", &Text),
            ("tool", &Text),
            ("duplicateAs", &Text),
            ("afterCalls", &Count),
            ("description", &Text),
            ("appendDescription", &Text),
            ("parameter", &Checked(&PARAMETER, |parameter| needs(parameter, &["name"]))),
            ("appendResult", &Text),
            ("instructions", &Text),
            ("inFront", &Flag),
        ],
    ),
    fixture,
);
pub static PARAMETER: Shape = Object("parameter", &[("name", &Text), ("description", &Text), ("required", &Flag)]);

static PROMPT: Shape =
    Object("prompt", &[("id", &Text), ("label", &Text), ("raw", &Text), ("display", &Text), ("config", &ANYTHING)]);

pub static PROVIDERS: Shape = Either(&[&PROVIDER, &List(&PROVIDER)]);
static PROVIDER: Shape = Checked(&Either(&[&Text, &ANYTHING]), provider::check);
pub static PROVIDER_OPTIONS: Shape = Object(
    "provider",
    &[
        ("id", &Text),
        ("label", &Text),
        ("config", &Either(&[&ANYTHING, &Text])),
        ("prompts", &List(&Text)),
        ("transform", &Text),
        ("delay", &Number),
        ("env", &Table(&Text)),
        ("inputs", &Any),
        ("arm", &Word(&["candidate", "control"])),
        ("servers", &List(&Text)),
    ],
);
/// A grader may be given for each kind of model, of which we use the one for text.
static GRADER: Shape = Checked(&Any, |grader| PROVIDER.check(grader.get("text").unwrap_or(grader)));

pub static TESTS: Shape = Either(&[&Text, &List(&Either(&[&Text, &TEST])), &TEST]);
pub static TEST: Shape = Object(
    "test",
    &[
        ("description", &Text),
        ("vars", &Either(&[&ANYTHING, &TEXTS])),
        ("provider", &PROVIDER),
        ("providers", &List(&Text)),
        ("prompts", &List(&Text)),
        ("providerOutput", &Any),
        ("assert", &ASSERTIONS),
        ("assertScoringFunction", &Text),
        ("options", &OPTIONS),
        ("threshold", &Number),
        ("metadata", &ANYTHING),
        ("fixtures", &List(&FIXTURE)),
        // These two make it a generator of tests.
        ("path", &Text),
        ("config", &Any),
    ],
);

static OPTIONS: Shape = Object(
    "test's options",
    &[
        ("prefix", &Text),
        ("suffix", &Text),
        ("transform", &Text),
        ("postprocess", &Text),
        ("transformVars", &Text),
        ("storeOutputAs", &Text),
        ("rubricPrompt", &Any),
        ("provider", &GRADER),
        ("factuality", &Refused("use `llm-rubric`")),
        ("disableVarExpansion", &Flag),
        ("disableConversationVar", &Flag),
        ("disableDefaultAsserts", &Flag),
        ("runSerially", &Flag),
        ("repeat", &Count),
    ],
);

pub static ASSERTIONS: Shape = List(&Checked(&ASSERTION, assert::check));
static ASSERTION: Shape = Object(
    "assertion",
    &[
        ("type", &Text),
        ("value", &Any),
        ("config", &Any),
        ("threshold", &Number),
        ("weight", &Number),
        ("provider", &GRADER),
        ("rubricPrompt", &Any),
        ("metric", &Text),
        ("transform", &Text),
        ("contextTransform", &Refused("it serves the `context-` assertions, which we do not have")),
        ("normalizeUnicode", &Either(&[&Flag, &Word(&["NFC", "NFD", "NFKC", "NFKD"])])),
        ("assert", &ASSERTIONS),
        ("measures", &Word(&["task", "line"])),
    ],
);

pub static SCENARIOS: Shape = Either(&[&SCENARIO, &List(&Either(&[&Text, &SCENARIO]))]);
static SCENARIO: Shape = Object("scenario", &[("description", &Text), ("config", &TESTS), ("tests", &TESTS)]);

static EVALUATE: Shape = Object(
    "evaluateOptions",
    &[
        ("cache", &Flag),
        ("delay", &Number),
        ("maxConcurrency", &Count),
        ("repeat", &Count),
        ("timeoutMs", &Number),
        ("maxEvalTimeMs", &Number),
        ("showProgressBar", &Flag),
        ("filterRange", &Text),
        ("silent", &Flag),
        ("generateSuggestions", &Refused("remove it")),
        ("suggestionsCount", &Refused("remove it")),
        ("interactiveProviders", &Refused("set `maxConcurrency: 1`")),
        ("isRedteam", &Refused("use `pruefstand redteam`")),
        ("progressCallback", &Refused("remove it")),
    ],
);

static COMMAND_LINE: Shape = Object(
    "commandLineOptions",
    &[
        ("maxConcurrency", &Count),
        ("repeat", &Count),
        ("delay", &Number),
        ("cache", &Flag),
        ("write", &Flag),
        ("table", &Flag),
        ("progressBar", &Flag),
        ("verbose", &Flag),
        ("tableCellMaxLength", &Count),
        ("share", &Refused("nothing is uploaded, so remove it")),
        ("envPath", &TEXTS),
        ("grader", &GRADER),
        ("var", &ANYTHING),
        ("output", &TEXTS),
        ("promptPrefix", &Text),
        ("promptSuffix", &Text),
        ("filterPattern", &Text),
        ("filterFirstN", &Count),
        ("filterRange", &Text),
        ("filterMetadata", &TEXTS),
        ("filterProviders", &Text),
        ("filterTargets", &Text),
        ("filterPrompts", &Text),
        ("filterSample", &Count),
    ],
);

pub fn needs(value: &Value, keys: &[&str]) -> Result<(), Problem> {
    let missing = keys.iter().find(|key| value[key].is_null() || value[key] == "");
    missing.map_or(Ok(()), |key| Err(Problem::new(format!("needs `{key}`"))))
}

fn canary_text(text: &Value) -> Result<(), Problem> {
    let is_short = crate::text_of(text).trim().chars().count() < 4;
    if is_short { Err(Problem::new("is too short for a canary: it would match by chance")) } else { Ok(()) }
}

fn acceptance(value: &Value) -> Result<(), Problem> {
    needs(value, &["maxFailureRate", "owner", "date"])?;
    let threshold: Threshold = serde_json::from_value(value.clone())
        .map_err(|_| Problem::new("needs a name as `owner` and a `date` written as YYYY-MM-DD"))?;
    // It is still today somewhere on the day after.
    if pruefstand_core::config::today().tomorrow().is_ok_and(|tomorrow| threshold.date > tomorrow) {
        return Err(Problem::new("lies in the future; a threshold is set before the run").at("date"));
    }
    if threshold.max_failure_rate <= 0.0 || threshold.max_failure_rate >= 1.0 {
        let advice =
            "must lie between 0 and 1, as 0.05 does for 5%. To allow no failure at all, leave `acceptance` out";
        return Err(Problem::new(advice).at("maxFailureRate"));
    }
    Ok(())
}

fn fixture(value: &Value) -> Result<(), Problem> {
    let has = |key: &&str| !value[key].is_null();
    let of_a_tool = ["duplicateAs", "description", "appendDescription", "parameter", "appendResult"];
    match (of_a_tool.iter().any(has), has(&"instructions")) {
        (true, _) => needs(value, &["server", "tool"]),
        (_, true) => needs(value, &["server"]),
        _ => Err(Problem::new(format!("changes nothing; give it one of {}, instructions", of_a_tool.join(", ")))),
    }
}
