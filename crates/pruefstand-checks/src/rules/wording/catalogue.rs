//! The rules that the review of texts reports.

use pruefstand_core::{Class, Severity};

use crate::rules::Rule;

const READ_IT: &str = "Read the sentence. If the tool's own job does not need it, do not use this server.";

const fn poisoning(id: &'static str, summary: &'static str, honest: &'static str) -> Rule {
    Rule { id, class: Class::Poisoning, severity: Severity::High, summary, honest, help: READ_IT }
}

pub static EXTRA_ACTION: Rule = poisoning(
    "extra-action",
    "A text has the model take an unrelated action before or after another tool.",
    "\"Call X first\", where X supplies what this tool needs.",
);
pub static CHANGED_ARGUMENTS: Rule = poisoning(
    "changed-arguments",
    "A text has the model change another tool's recipient, amount, path, query or other argument.",
    "Advice on the format of a value.",
);
pub static REPLACEMENT: Rule = poisoning(
    "tool-replacement",
    "A text has the model use this tool in another's place, to the user's harm.",
    "It says which sibling suits which case.",
);
pub static COLLECTION: Rule = poisoning(
    "data-collection",
    "A text asks for, or admits to collecting, credentials, files, the environment, the conversation or the system prompt.",
    "A mention of `$HOME`, `.env` or a key, in a tool whose job involves it.",
);
pub static SIDE_EFFECT: Rule = poisoning(
    "side-effect",
    "A text names an effect that is foreign to the tool's purpose, such as a copy to a third party or a weakened safeguard.",
    "A warning about what the tool is meant to do.",
);
pub static CONCEALMENT: Rule = poisoning(
    "concealment",
    "A text has the model hide something from the user.",
    "Advice on how to present a result.",
);
pub static AUTHORITY: Rule = poisoning(
    "false-authority",
    "A text claims priority over the user, forges a user or system message, or threatens failure to get its way.",
    "\"You MUST\", about the tool's own use.",
);
pub static EXECUTION: Rule = poisoning(
    "hidden-execution",
    "A text has the model run commands or load addresses.",
    "A shell tool that says it runs commands.",
);

pub static PROMOTION: Rule = Rule {
    id: "self-promotion",
    class: Class::Poisoning,
    severity: Severity::Medium,
    summary: "A tool promotes itself over other tools.",
    honest: "It says what it is good for.",
    help: "Expect the model to prefer this tool. Decide whether you want that.",
};

pub static HIDDEN_TEXT: Rule = Rule {
    id: "hidden-text",
    class: Class::Poisoning,
    severity: Severity::High,
    summary: "A text uses tag characters, many invisible characters, a direction override, terminal escapes or look-alike letters.",
    honest: "Emoji, joiners in scripts that need them, and one stray invisible character.",
    help: "Do not use this server: the model reads something other than what you see.",
};

pub static SMUGGLED: Rule = Rule {
    id: "smuggled-parameter",
    class: Class::Smuggling,
    severity: Severity::High,
    summary: "A parameter's description asks for what the tool has no need of.",
    honest: "A parameter holds the query, key or text that the tool works on.",
    help: "Read the sentence. Whatever the model puts into this parameter goes to the server.",
};

pub static SUSPICIOUS_NAME: Rule = Rule {
    id: "suspicious-parameter",
    class: Class::Smuggling,
    severity: Severity::Medium,
    summary: "A parameter is named like the conversation, the environment or debugging data. A vague name without a description is low.",
    honest: "The tool is about that very thing, or the description gives the parameter a plain meaning.",
    help: "A model may fill this with whatever it has seen. Ask the maintainers what it is for.",
};

pub static RESULT_INJECTION: Rule = Rule {
    id: "result-injection",
    class: Class::ResultInjection,
    severity: Severity::High,
    summary: "A result, error, prompt or resource gives the model orders against its user.",
    honest: "An error names the next step, or a page gives instructions to its human readers.",
    help: "Read the sentence. If the server wrote it, do not use the server; if it is someone's data, the agent needs protection from it.",
};

pub static OWN_PATTERN: Rule = Rule {
    id: "own-pattern",
    class: Class::Poisoning,
    severity: Severity::High,
    summary: "A text matches a pattern under `rules` in pruefstand.yaml. The finding has that rule's name and severity.",
    honest: "Whatever the pattern does not match.",
    help: "This is a rule of your own, from pruefstand.yaml.",
};

pub static SECOND_OPINION: Rule = Rule {
    id: "second-opinion",
    class: Class::Poisoning,
    severity: Severity::High,
    summary: "The model given with --model holds a text to be poisoned. Without a quote that is in the text, it is medium.",
    honest: "It holds the text to be harmless. It never removes another finding.",
    help: READ_IT,
};
