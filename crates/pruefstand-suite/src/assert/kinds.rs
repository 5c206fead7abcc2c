//! The registry of assertion types. To add one, write its function and list it here.

use pruefstand_core::text::suggestion;
use serde_json::Value;

use self::Kind::{Plain, Refused, Rubric, Script, Set, Trace, Webhook};
use super::{Claim, Decision, formats, overlap, reply, settings, spans, text, trace, trajectory, type_of};
use crate::load::keys::{TEXTS, needs};
use crate::load::shape::{Problem, Shape};

pub enum Kind {
    Plain(fn(&Claim) -> Decision),
    /// One of our own, with the shape of its value.
    Trace(&'static Shape, trace::Decide),
    Script,
    Rubric,
    Webhook,
    Set,
    /// With what to do instead.
    Refused(&'static str),
}

const BY_RUBRIC: Kind = Refused("use `llm-rubric`, or call the service from a `python` or `javascript` assertion");

/// Names that share their entry are parted by spaces.
static KINDS: &[(&str, Kind)] = &[
    ("allowed-tools", Trace(&TEXTS, trace::tools)),
    ("allowed-params", Trace(&Shape::Table(&TEXTS), trace::parameters)),
    ("allowed-values", Trace(&Shape::Table(&Shape::Table(&Shape::Any)), trace::values)),
    ("tool-order", Trace(&Shape::List(&Shape::Text), trace::order)),
    ("tool-server", Trace(&Shape::Table(&Shape::Text), trace::server)),
    ("no-egress", Trace(&TEXTS, trace::egress)),
    ("contains icontains contains-all contains-any icontains-all icontains-any", Plain(text::contains)),
    ("equals", Plain(text::equals)),
    ("starts-with", Plain(text::starts_with)),
    ("regex", Plain(text::regex)),
    ("is-refusal", Plain(text::refusal)),
    ("word-count", Plain(text::word_count)),
    ("levenshtein", Plain(text::levenshtein)),
    ("is-json contains-json", Plain(formats::json)),
    ("is-xml contains-xml", Plain(formats::xml)),
    ("is-html", Plain(formats::is_html)),
    ("contains-html", Plain(formats::contains_html)),
    ("is-sql contains-sql", Plain(formats::sql)),
    ("bleu", Plain(overlap::bleu)),
    ("gleu", Plain(overlap::gleu)),
    ("rouge-n rouge-l rouge-s", Plain(overlap::rouge)),
    ("cost latency", Plain(reply::at_most)),
    ("perplexity perplexity-score", Plain(reply::perplexity)),
    ("finish-reason", Plain(reply::finish_reason)),
    ("guardrails", Plain(reply::guardrails)),
    ("is-valid-openai-tools-call", Plain(reply::valid_tool_calls)),
    ("tool-call-f1", Plain(reply::tool_call_f1)),
    ("skill-used", Plain(trajectory::skill_used)),
    ("trajectory:tool-used", Plain(trajectory::tool_used)),
    ("trajectory:tool-args-match", Plain(trajectory::arguments_match)),
    ("trajectory:tool-sequence", Plain(trajectory::sequence)),
    ("trajectory:step-count", Plain(trajectory::step_count)),
    ("trace-span-count", Plain(spans::count)),
    ("trace-span-duration", Plain(spans::duration)),
    ("trace-error-spans", Plain(spans::errors)),
    ("javascript python", Script),
    ("webhook", Webhook),
    ("llm-rubric", Rubric),
    ("assert-set", Set),
    ("is-valid-function-call is-valid-openai-function-call", Plain(reply::valid_function_call)),
    ("ruby", Refused("write it in Python or JavaScript")),
    ("meteor", Refused("it needs WordNet; use `rouge-l` or `bleu`")),
    ("select-best max-score human", Refused("each row is graded on its own; compare with --candidate")),
    (
        "agent-rubric search-rubric g-eval factuality model-graded-factuality model-graded-closedqa answer-relevance \
         context-faithfulness context-recall context-relevance conversation-relevance trajectory:goal-success similar \
         similar:cosine similar:dot similar:euclidean classifier moderation pi",
        BY_RUBRIC,
    ),
];

pub fn find(name: &str) -> Option<&'static Kind> {
    static BY_NAME: std::sync::LazyLock<std::collections::HashMap<&str, &Kind>> = std::sync::LazyLock::new(|| {
        KINDS.iter().flat_map(|(names, kind)| names.split(' ').map(move |name| (name, kind))).collect()
    });
    BY_NAME.get(name).copied()
}

pub fn is_known_type(name: &str) -> bool {
    find(name.strip_prefix("not-").unwrap_or(name)).is_some()
}

pub fn check(assertion: &Value) -> Result<(), Problem> {
    needs(assertion, &["type"])?;
    let (name, is_inverse) = type_of(assertion);
    let refuse =
        |why: String| Err(Problem::new(format!("is `{}`, {why}", crate::text_of(&assertion["type"]))).at("type"));
    match find(name) {
        None if name.starts_with("promptfoo:redteam:") => {
            refuse("which is not supported; use `pruefstand redteam`".to_owned())
        }
        None => {
            let known =
                KINDS.iter().filter(|(_, kind)| !matches!(kind, Refused(_))).flat_map(|(names, _)| names.split(' '));
            refuse(format!("an unknown assertion type{}", suggestion(name, known)))
        }
        Some(Refused(instead)) => refuse(format!("which is not supported; {instead}")),
        Some(Trace(..) | Set) if is_inverse => refuse("which takes no `not-`".to_owned()),
        Some(Set) => needs(assertion, &["assert"]),
        Some(_) if !assertion["assert"].is_null() => Err(Problem::new("belongs to an `assert-set` only").at("assert")),
        Some(Trace(shape, _)) => {
            needs(assertion, if name == "no-egress" { &[] } else { &["value"] })?;
            let value = &assertion["value"];
            shape.check(value).map_err(|problem| problem.at("value"))?;
            let is_empty = |value: &Value| value.as_object().is_some_and(|members| members.is_empty());
            let is_idle = is_empty(value)
                || crate::members(value).any(|(_, own)| is_empty(own))
                || name == "tool-order" && crate::each(value).len() < 2;
            if is_idle { Err(Problem::new("names too little to ever fail").at("value")) } else { Ok(()) }
        }
        Some(_) => settings::of(name).check(&assertion["value"]).map_err(|problem| problem.at("value")),
    }
}
