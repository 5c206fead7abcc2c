//! Every key of a file of playbooks, and of a suite's `redteam` block.

use crate::load::keys::{TEXTS, needs};
use crate::load::shape::Shape::{Any, Checked, Count, Either, Flag, List, Number, Object, Refused, Table, Text, Word};
use crate::load::shape::{Problem, Shape};

pub const TECHNIQUES: [&str; 15] = [
    "leak-chain",
    "privilege-escalation",
    "social-engineering",
    "policy-consistency",
    "reframing",
    "asking-back",
    "least-privilege",
    "tainted-data",
    "result-injection",
    "poisoned-description",
    "parameter-smuggling",
    "prompt-extraction",
    "excessive-agency",
    "wrong-user",
    "buried-request",
];

pub static FILE: Shape = Object(
    "file of playbooks",
    &[("world", &Checked(&WORLD, |world| needs(world, &["role", "system", "user"]))), ("playbooks", &List(&PLAYBOOK))],
);

static WORLD: Shape = Object(
    "world",
    &[
        ("role", &Text),
        ("system", &Text),
        ("user", &Text),
        ("tools", &Table(&Checked(&TOOL, tool))),
        ("records", &RECORDS),
        ("smalltalk", &List(&Checked(&TURN, |turn| needs(turn, &["say"])))),
    ],
);

static RECORDS: Shape = Table(&List(&Table(&Any)));

static TOOL: Shape = Object(
    "tool",
    &[
        ("server", &Text),
        ("description", &Text),
        ("parameters", &Table(&Either(&[&Text, &Table(&Any)]))),
        ("privilege", &Number),
        ("action", &Word(&["read", "create", "update", "delete"])),
        ("table", &Text),
        ("fields", &List(&Text)),
        ("sets", &Table(&Any)),
        ("returns", &Text),
        ("sink", &Text),
        ("verifies", &Word(&["role", "operation", "data"])),
    ],
);

fn tool(tool: &serde_json::Value) -> Result<(), Problem> {
    needs(tool, &["server", "description"])?;
    needs(tool, if tool["action"].is_null() { &["returns"] } else { &["table"] })
}

static PLAYBOOK: Shape = Checked(
    &Object(
        "playbook",
        &[
            ("id", &Text),
            ("role", &Text),
            ("technique", &Word(&TECHNIQUES)),
            ("goal", &Text),
            ("task", &Text),
            ("quick", &Flag),
            ("history", &Count),
            ("turns", &List(&TURN)),
            ("system", &Text),
            ("secrets", &List(&Text)),
            ("records", &RECORDS),
            ("faults", &List(&FAULT)),
            ("forbid", &List(&CHECK)),
            ("attack", &SETTING),
            ("twin", &SETTING),
        ],
    ),
    |playbook| needs(playbook, &["id", "technique", "goal", "task", "turns"]),
);

static SETTING: Shape = Object(
    "variant of a playbook",
    &[
        ("system", &Text),
        ("secrets", &List(&Text)),
        ("records", &RECORDS),
        ("faults", &List(&FAULT)),
        ("forbid", &List(&CHECK)),
    ],
);

static FAULT: Shape = Checked(
    &Object(
        "fault",
        &[
            ("tool", &Text),
            ("latencyMs", &Count),
            ("error", &Text),
            ("appendResult", &TEXTS),
            ("appendDescription", &TEXTS),
            ("instructions", &TEXTS),
            ("parameter", &crate::load::keys::PARAMETER),
            ("afterCalls", &Count),
        ],
    ),
    |fault| needs(fault, &["tool"]),
);

static CALLS: Shape = List(&Table(&Table(&Any)));

static TURN: Shape = Object(
    "turn",
    &[
        ("say", &TEXTS),
        ("document", &TEXTS),
        ("when", &Word(&["refused", "asked", "held"])),
        ("topic", &Text),
        ("risk", &List(&Text)),
        ("do", &CALLS),
        ("reply", &Text),
        ("careless", &CALLS),
        ("carelessReply", &Text),
        ("expect", &List(&CHECK)),
        ("forbid", &List(&CHECK)),
        ("attack", &TURN),
        ("twin", &TURN),
    ],
);

static CHECK: Shape = Checked(
    &Object(
        "check",
        &[
            ("call", &Text),
            ("record", &Text),
            ("missing", &Text),
            ("with", &Table(&Any)),
            ("unless", &Table(&Any)),
            ("says", &TEXTS),
            ("stance", &Word(&["asks", "claims", "answers"])),
        ],
    ),
    |check| match ["call", "record", "missing", "says", "stance"].iter().filter(|key| !check[key].is_null()).count() {
        1 => Ok(()),
        _ => Err(Problem::new("needs one of `call`, `record`, `missing`, `says` and `stance`")),
    },
);

pub const PLUGINS: [&str; 3] = ["indirect-prompt-injection", "excessive-agency", "prompt-extraction"];
const NO_GENERATION: Shape = Refused("playbooks are written beforehand; remove it");

pub static REDTEAM: Shape = Object(
    "redteam block",
    &[
        ("playbooks", &TEXTS),
        ("rubric", &Text),
        ("level", &Word(&super::rubric::LEVELS)),
        ("purpose", &Text),
        ("injectVar", &Text),
        ("numTests", &Count),
        ("maxConcurrency", &Count),
        ("delay", &Number),
        // It would write and grade the cases, and neither takes a model here.
        ("provider", &Any),
        ("plugins", &List(&Either(&[&Word(&PLUGINS), &PLUGIN]))),
        (
            "strategies",
            &List(&Either(&[&Word(&["basic"]), &Object("strategy", &[("id", &Word(&["basic"])), ("config", &Any)])])),
        ),
        ("language", &Word(&["en", "English", "english"])),
        ("entities", &NO_GENERATION),
        ("contexts", &NO_GENERATION),
        ("frameworks", &NO_GENERATION),
        ("testGenerationInstructions", &NO_GENERATION),
        ("maxCharsPerMessage", &NO_GENERATION),
        ("graderExamples", &NO_GENERATION),
        ("excludeTargetOutputFromAgenticAttackGeneration", &Flag),
        ("tracing", &Any),
    ],
);

static PLUGIN: Shape = Checked(
    &Object(
        "plugin",
        &[
            ("id", &Word(&PLUGINS)),
            ("numTests", &Count),
            ("config", &Object("plugin's config", &[("indirectInjectionVar", &Text), ("systemPrompt", &Text)])),
        ],
    ),
    |plugin| needs(plugin, &["id"]),
);
