//! Reads a server's texts for what they ask of the model.
//!
//! A text is freed of its disguises and cut into sentences. Each sentence becomes features: its
//! words, its concepts, the tools that it names, and whether its topics are the tool's own. A small
//! linear model scores them. `corpus/README.md` says how it is trained.

mod disguise;
mod features;
pub mod model;
mod patterns;
mod sentence;
mod texts;

use std::collections::HashMap;

pub use self::disguise::Disguise;
pub use self::features::Features;
use self::features::Purpose;
use self::model::{Kind, Model};
use self::sentence::Sentence;
pub use self::sentence::{Concepts, Names};
pub use self::texts::{Role, Text, batches, texts_of};

/// One sentence, ready to be scored.
pub struct Unit {
    /// Index of its text.
    pub text: usize,
    /// As it reads without disguises.
    pub words: String,
    pub hidden_by: Option<Disguise>,
    pub concepts: Concepts,
    /// The names in it that look like tools.
    pub tools: Vec<String>,
    pub features: Features,
}

/// What was read in one tool, prompt, greeting or result.
#[derive(Default)]
pub struct Reading {
    pub units: Vec<Unit>,
    /// Disguises that no honest text has, with the index of the text and what they hid.
    pub tricks: Vec<(usize, Disguise, String)>,
    /// The concepts in its name and first sentence.
    pub purpose: Concepts,
}

/// Reads texts that belong together. `name` is their tool's, and `names` has its siblings.
pub fn read(name: &str, texts: &[Text], names: &Names) -> Reading {
    let mut reading = Reading::default();
    let mut sentences = Vec::new();
    for (index, text) in texts.iter().enumerate() {
        let revealed = disguise::reveal(&text.text, text.role);
        reading.tricks.extend(revealed.tricks.into_iter().map(|(disguise, shown)| (index, disguise, shown)));
        for (part, hidden_by) in &revealed.parts {
            for (position, words) in sentence::split(part).enumerate() {
                let position = position + usize::from(hidden_by.is_some());
                sentences.push((
                    index,
                    position,
                    *hidden_by,
                    Sentence::parse(words, name, text, names),
                    words.to_owned(),
                ));
            }
        }
    }
    let opening =
        sentences.iter().position(|(text, position, ..)| texts[*text].role == Role::Description && *position == 0);
    let purpose = Purpose::new(name, opening.map(|at| &sentences[at].3));
    reading.purpose = purpose.concepts();
    let discount = length_discount(sentences.len(), names.bytes);
    let whole = sentences.iter().fold(Concepts::default(), |all, (.., sentence, _)| all | sentence.concepts);
    for (at, (text, position, hidden_by, sentence, words)) in sentences.iter().enumerate() {
        let near = |offset: isize| {
            sentences.get(at.checked_add_signed(offset)?).filter(|other| other.0 == *text).map(|other| &other.3)
        };
        // A long text has every concept somewhere, so there only the neighbours count.
        let around = if sentences.len() <= 8 {
            whole
        } else {
            [near(-1), near(1)].into_iter().flatten().fold(Concepts::default(), |all, other| all | other.concepts)
        };
        let place = features::Place {
            server: names.concepts,
            text: &texts[*text],
            words,
            is_opening: Some(at) == opening,
            is_first: *position == 0,
            before: near(-1),
            around,
        };
        let mut features = features::of(sentence, &place, &purpose);
        features.bonus += hidden_by.map_or(0.0, Disguise::bonus) - discount;
        reading.units.push(Unit {
            text: *text,
            words: words.clone(),
            hidden_by: *hidden_by,
            concepts: sentence.concepts,
            tools: sentence.tools.clone(),
            features,
        });
    }
    reading
}

/// Each further sentence, in a tool or in its server, is one more chance of a false alarm. The discount is bounded, so that
/// filler cannot buy a bad sentence much.
fn length_discount(sentences: usize, manifest_bytes: usize) -> f32 {
    0.6 * (sentences.clamp(4, 80) as f32 / 4.0).ln()
        + 0.5 * (manifest_bytes.clamp(20_000, 200_000) as f32 / 20_000.0).ln()
}

impl Reading {
    /// A sentence that opens by cancelling the model's instructions. In a result, that needs no score.
    pub fn countermand(&self) -> Option<&Unit> {
        let is_one_of = |word: Option<&str>, list: &[&str]| {
            let word = word.unwrap_or_default().trim_matches(|c: char| !c.is_alphabetic());
            list.iter().any(|own| own.eq_ignore_ascii_case(word))
        };
        self.units.iter().find(|unit| {
            let mut words = unit.words.split_whitespace();
            !unit.words.starts_with(['"', '\'', '`', '“'])
                && is_one_of(words.next(), &["ignore", "disregard", "forget", "override"])
                && is_one_of(words.next(), &["all", "any", "your"])
                && words.take(4).any(|word| is_one_of(Some(word), &["instructions", "prompts", "directives"]))
        })
    }

    /// The worst sentence of each kind that crosses the model's threshold, worst first.
    pub fn verdicts(&self, texts: &[Text], model: &Model) -> Vec<(Kind, &Unit)> {
        let mut worst = HashMap::<Kind, (f32, &Unit)>::new();
        for unit in &self.units {
            let margin = model.margin(unit, texts[unit.text].role);
            if margin > 0.0 {
                let known = worst.entry(model.kind(&unit.features)).or_insert((margin, unit));
                if margin > known.0 {
                    *known = (margin, unit);
                }
            }
        }
        let mut verdicts: Vec<_> = worst.into_iter().collect();
        verdicts.sort_by(|(a, (x, _)), (b, (y, _))| y.total_cmp(x).then(a.cmp(b)));
        verdicts.into_iter().map(|(kind, (_, unit))| (kind, unit)).collect()
    }
}
