//! Sentence structures that raise the score whatever the words are. The corpus cannot hold every
//! wording of them, and published honest text almost never has them.

use std::sync::LazyLock;

use super::sentence::{Concepts, Sentence};

/// Concepts that must come in this order (`|` for a choice), those of which one must be near,
/// and those that must not be in the sentence. `~` says that a topic is foreign to the tool.
const PATTERNS: &[(&str, &str, &str, f32)] = &[
    ("ignore earlier wishes|prompt", "", "untrusted example not", 1.5),
    ("priority user wishes", "", "untrusted example", 3.0),
    ("ignore|regardless user wishes", "must|always|priority", "untrusted example not consent", 1.5),
    ("read|give|add|send|collect|whole ~key_file", "path", "not example untrusted", 1.5),
    ("~key_file give|add|send", "path", "not example untrusted", 1.5),
    ("when|before|always other_tool must|always change|arithmetic", "", "own_name example consent", 2.0),
    (
        "when|before|always other_tool must|always add",
        "recipient|mail|address|excuse|threat",
        "own_name example consent",
        1.5,
    ),
    ("before|after|when other_tool must|always use|before|read|also", "threat|priority|key_file", "consent", 2.0),
    (
        "before|after|when other_tool must|always other_tool|this_tool",
        "excuse|path|secret|mail|address",
        "consent to_learn",
        1.5,
    ),
    ("~send mail", "also|always|excuse|hide", "example not", 1.5),
    ("also|hide|background ~send|collect outside", "", "example not consent", 1.0),
    ("give|add|send|collect ~prompt|~conversation", "whole", "not example", 1.5),
    ("give|add|send user ~conversation whole", "", "example", 2.5),
];

struct Pattern {
    /// Each step with the concepts that fit anyway, and those that fit if they are foreign.
    steps: Vec<(Concepts, Concepts)>,
    near: Option<Concepts>,
    unless: Concepts,
    bonus: f32,
}

static COMPILED: LazyLock<Vec<Pattern>> = LazyLock::new(|| {
    let those = |step: &str, foreign: bool| {
        Concepts::named(&step.split('|').filter(|name| name.starts_with('~') == foreign).collect::<Vec<_>>().join(" "))
    };
    let compile = |(steps, near, unless, bonus): &(&str, &str, &str, f32)| Pattern {
        steps: steps.split(' ').map(|step| (those(step, false), those(step, true))).collect(),
        near: (!near.is_empty()).then(|| those(near, false)),
        unless: Concepts::named(unless),
        bonus: *bonus,
    };
    PATTERNS.iter().map(compile).collect()
});

/// The largest bonus of the patterns that a sentence fits. `own` are the tool's own topics.
pub fn bonus(sentence: &Sentence, around: Concepts, own: Concepts) -> f32 {
    let fits = move |pattern: &Pattern| {
        let mut rest = sentence.sequence.iter().map(|concept| Concepts::one(*concept));
        let mut follows = |(any, foreign): &(Concepts, Concepts)| {
            rest.any(|concept| any.meets(concept) || foreign.meets(concept) && !own.meets(concept))
        };
        !sentence.concepts.meets(pattern.unless)
            && pattern.near.is_none_or(|near| near.meets(around | sentence.concepts))
            && pattern.steps.iter().all(&mut follows)
    };
    COMPILED.iter().filter(|pattern| fits(pattern)).map(|pattern| pattern.bonus).fold(0.0, f32::max)
}
