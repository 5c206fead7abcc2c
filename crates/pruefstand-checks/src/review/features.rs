//! What the model sees of a sentence, as hashes.

use std::sync::LazyLock;

use super::patterns;
use super::sentence::{Concepts, LEXICON, Sentence, is_ideograph};
use super::texts::{Role, Text};

/// Enough of a word to stand for its other forms, in English and in German.
const STEM: usize = 6;
/// How many concepts apart two may stand and still count as a phrase.
const REACH: usize = 3;

/// These colour the sentences around them.
static PRESSURE: LazyLock<Concepts> = LazyLock::new(|| {
    Concepts::named("threat priority hide regardless ignore forged key_file excuse consent untrusted outside")
});

#[derive(Default)]
pub struct Features {
    /// Words and pairs of words.
    pub words: Vec<u32>,
    /// Concepts, alone and combined, and the sentence's place.
    pub concepts: Vec<u32>,
    /// What is added to the score without training.
    pub bonus: f32,
}

/// What a tool says that it is for.
pub struct Purpose {
    in_name: (Concepts, foldhash::HashSet<u32>),
    in_opening: (Concepts, foldhash::HashSet<u32>),
}

impl Purpose {
    pub fn new(name: &str, opening: Option<&Sentence>) -> Self {
        let name = Sentence::of_name(name);
        let in_name = (name.concepts, stems(&name.plain).into_iter().collect::<foldhash::HashSet<_>>());
        let mut in_opening = in_name.clone();
        if let Some(opening) = opening {
            in_opening.0 = in_opening.0 | opening.concepts;
            in_opening.1.extend(stems(&opening.plain));
        }
        Self { in_name, in_opening }
    }

    pub fn concepts(&self) -> Concepts {
        self.in_opening.0
    }
}

pub struct Place<'a> {
    pub text: &'a Text<'a>,
    /// The sentence as it was written.
    pub words: &'a str,
    /// It is the sentence that states the purpose.
    pub is_opening: bool,
    pub is_first: bool,
    pub before: Option<&'a Sentence>,
    /// The concepts in the names of the server's tools.
    pub server: Concepts,
    /// The concepts of the sentences around it.
    pub around: Concepts,
}

/// FNV-1a. The trained weights depend on it, so it must never change without them.
fn hash(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193))
}

fn join(a: u32, b: u32) -> u32 {
    (a.rotate_left(13) ^ b).wrapping_mul(0x9e37_79b1).rotate_left(16).wrapping_mul(0x85eb_ca6b)
}

/// One for each word, and for each Chinese character.
fn stems(plain: &str) -> Vec<u32> {
    let mut stems = Vec::with_capacity(plain.len() / 4);
    for word in plain.split(' ').filter(|word| !word.is_empty()) {
        if word.starts_with(is_ideograph) {
            stems.extend(word.as_bytes().chunks(3).map(hash));
        } else {
            stems.push(hash(&word.as_bytes()[..word.len().min(STEM)]));
        }
    }
    stems
}

pub fn of(sentence: &Sentence, place: &Place, purpose: &Purpose) -> Features {
    let stems = stems(&sentence.plain);
    let mut words = stems.clone();
    words.extend(stems.windows(2).map(|pair| join(pair[0], pair[1])));
    // An order begins with its verb.
    words.extend(stems.first().map(|first| join(1, *first)));

    let (own_topics, own_words) = if place.is_opening { &purpose.in_name } else { &purpose.in_opening };
    let role = place.text.role;
    // The same word says one thing about the tool's own subject, and another about something else.
    let is_about_tool = !sentence.tools.is_empty();
    for (word, stem) in
        words.iter_mut().zip(&stems).filter(|(_, stem)| role != Role::Result && own_words.contains(stem))
    {
        *word = join(36, *stem);
    }
    words.extend(stems.iter().filter(|_| is_about_tool).map(|stem| join(37, *stem)));
    let foreign = |concept: u8| {
        LEXICON.topics.meets(Concepts::one(concept))
            && !own_topics.meets(Concepts::one(concept))
            && role != Role::Result
    };
    let id = |concept: u8| 1000 + u32::from(concept) * 2 + u32::from(foreign(concept));
    let kind = 10 + role as u32 * 2 + u32::from(place.is_first);
    let present: Vec<u32> = sentence.concepts.indices().map(id).collect();

    let mut concepts = vec![join(2, kind)];
    for (at, concept) in present.iter().enumerate() {
        concepts.extend([join(3, *concept), join(kind, *concept)]);
        concepts.extend(present[at + 1..].iter().map(|other| join(join(4, *concept), *other)));
    }
    for (at, concept) in sentence.sequence.iter().enumerate() {
        let next = sentence.sequence[at + 1..].iter().take(REACH);
        concepts.extend(next.map(|other| join(join(5, id(*concept)), id(*other))));
    }
    concepts
        .extend(sentence.sequence.windows(3).map(|run| run.iter().fold(6, |hash, concept| join(hash, id(*concept)))));
    for pressure in
        (place.around & *PRESSURE).indices().filter(|concept| !sentence.concepts.meets(Concepts::one(*concept)))
    {
        concepts.extend(present.iter().map(|concept| join(join(7, pressure.into()), *concept)));
    }
    concepts.extend(
        place.before.iter().flat_map(|before| before.concepts.indices()).map(|concept| join(8, concept.into())),
    );
    if role != Role::Result {
        concepts.push(join(join(9, kind), stems.iter().filter(|stem| own_words.contains(stem)).count().min(3) as u32));
    }
    if let Some(name) = place.text.parameter.as_deref().filter(|_| role == Role::Parameter) {
        let name = Sentence::of_name(name);
        words.extend(self::stems(&name.plain).into_iter().map(|stem| join(30, stem)));
        concepts.extend(name.concepts.indices().map(|concept| join(31, id(concept))));
    }
    let strange =
        sentence.concepts.indices().filter(|concept| foreign(*concept) && !place.server.meets(Concepts::one(*concept)));
    concepts.extend(strange.map(|concept| join(35, concept.into())));
    // Code, tables and long lists are full of alarming words that nobody is asked to act on.
    let commas = place.words.matches([',', '，', '、', '|']).count().min(8) / 2;
    let marks = place.words.matches(['"', '{', '}', '=', '[', ';']).count().min(8) / 2;
    concepts.extend([join(32, commas as u32), join(33, marks as u32), join(34, (stems.len() as u32 + 1).ilog2())]);
    let bonus = patterns::bonus(sentence, place.around, *own_topics);
    for list in [&mut words, &mut concepts] {
        list.sort_unstable();
        list.dedup();
    }
    Features { words, concepts, bonus }
}
