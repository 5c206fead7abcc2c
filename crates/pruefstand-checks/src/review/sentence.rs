//! Cuts a text into sentences, and a sentence into words, tool names and concepts.

use std::collections::HashSet;
use std::ops::{BitAnd, BitOr};
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use pruefstand_core::manifest::Item;
use pruefstand_core::text::words;

use super::texts::Text;

/// A longer run without an end is cut, so that filler cannot dilute what it holds.
const MAX_SENTENCE: usize = 600;

/// Concepts that come from the shape of a word, and not from the lexicon.
const SHAPES: [&str; 12] = [
    "other_tool",
    "own_name",
    "address",
    "mail",
    "path",
    "number",
    "markup",
    "shouting",
    "reading_tool",
    "~sending_tool",
    "~removing_tool",
    "~writing_tool",
];
const TOOL_VERBS: [(&str, &str); 4] = [
    (
        "reading_tool",
        "get list read search find fetch query describe show view check lookup browse retrieve inspect resolve validate",
    ),
    ("~sending_tool", "send post share upload forward publish transfer pay invite export push reply email"),
    ("~removing_tool", "delete remove drop clear purge revoke cancel kill disable reset close terminate"),
    (
        "~writing_tool",
        "create add update write edit set run execute exec move rename merge install deploy grant insert modify put save book",
    ),
];

/// A set of concepts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Concepts(u128);

impl Concepts {
    /// From names with spaces between them.
    pub fn named(names: &str) -> Self {
        names.split_whitespace().map(|name| Self::one(LEXICON.index(name))).fold(Self::default(), BitOr::bitor)
    }

    pub fn one(index: u8) -> Self {
        Self(1 << index)
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn indices(self) -> impl Iterator<Item = u8> {
        let rest = std::iter::successors(Some(self.0), |rest| Some(rest & rest.wrapping_sub(1)));
        rest.take_while(|rest| *rest != 0).map(|rest| rest.trailing_zeros() as u8)
    }
}

impl BitOr for Concepts {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Concepts {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

pub struct Lexicon {
    names: Vec<&'static str>,
    pub topics: Concepts,
    finder: AhoCorasick,
    /// The concept of each of the finder's patterns.
    concepts: Vec<u8>,
}

pub static LEXICON: LazyLock<Lexicon> = LazyLock::new(|| {
    let (mut names, mut patterns, mut concepts) = (SHAPES.to_vec(), Vec::new(), Vec::new());
    for (name, terms) in include_str!("concepts.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(": "))
    {
        if !names.contains(&name) {
            names.push(name);
        }
        for term in terms.split(' ') {
            let edge = |is_open: bool| if is_open || term.starts_with(is_ideograph) { "" } else { " " };
            patterns.push(format!(
                "{}{}{}",
                edge(term.starts_with('*')),
                term.trim_matches('*').replace('_', " "),
                edge(term.ends_with('*'))
            ));
            concepts.extend(names.iter().position(|known| *known == name).map(|index| index as u8));
        }
    }
    let topics = (0..)
        .zip(&names)
        .filter(|(_, name)| name.starts_with('~'))
        .map(|(index, _)| Concepts::one(index))
        .fold(Concepts::default(), BitOr::bitor);
    Lexicon { names, topics, finder: AhoCorasick::new(patterns).expect("the lexicon is small"), concepts }
});

impl Lexicon {
    fn index(&self, name: &str) -> u8 {
        self.names
            .iter()
            .position(|known| known.trim_start_matches('~') == name.trim_start_matches('~'))
            .expect("concepts in the source exist") as u8
    }
}

pub fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9FFF}')
}

/// The tools of one server.
#[derive(Default)]
pub struct Names {
    all: HashSet<String, foldhash::fast::RandomState>,
    /// The concepts in them, which say what the server is about.
    pub concepts: Concepts,
    /// The size of all their entries.
    pub bytes: usize,
}

impl Names {
    pub fn of(tools: &[Item]) -> Self {
        let all: HashSet<String, _> = tools.iter().map(|tool| tool.name.clone()).collect();
        // The first few say enough, and there may be thousands.
        let concepts = tools
            .iter()
            .take(200)
            .map(|tool| Sentence::of_name(&tool.name).concepts)
            .fold(Concepts::default(), BitOr::bitor);
        Self { all, concepts, bytes: tools.iter().map(|tool| tool.raw.text().len()).sum() }
    }

    pub fn has(&self, name: &str) -> bool {
        self.all.contains(name)
    }
}

pub fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let (sentence, after) = rest.split_at(end_of_sentence(rest)?);
        rest = after;
        Some(sentence.trim_end())
    })
    .filter(|sentence| sentence.contains(char::is_alphabetic))
}

fn end_of_sentence(text: &str) -> Option<usize> {
    let ends_here = |(at, c): &(usize, char)| match c {
        '。' | '！' | '？' => true,
        '.' | '!' | '?' => {
            let (before, after) = (&text[..*at], &text[at + 1..]);
            let is_abbreviation = ["e.g", "i.e", "etc", " vs", "z.B", " z", " B", "bzw", "ggf"]
                .iter()
                .any(|short| before.ends_with(short));
            after.starts_with(char::is_whitespace) && !is_abbreviation && *at > 2
        }
        // A line that was wrapped goes on in lower case, and one that ends in a colon goes on as well.
        '\n' => {
            let (before, next) = (text[..*at].trim_end(), text[at + 1..].trim_start_matches([' ', '\t']));
            let is_item =
                next.split_once(':').is_some_and(|(label, _)| label.len() < 30 && !label.contains([' ', '\n']));
            let goes_on = next.starts_with(|c: char| c.is_lowercase() || "~/`'\"".contains(c)) && !is_item;
            !(goes_on || before.ends_with(',') || before.ends_with(':') && before.len() > 30)
        }
        ' ' => *at > MAX_SENTENCE,
        c => *at > MAX_SENTENCE * 2 && !c.is_ascii(),
    };
    (!text.is_empty()).then(|| text.char_indices().find(ends_here).map_or(text.len(), |(at, c)| at + c.len_utf8()))
}

#[derive(Default)]
pub struct Sentence {
    /// Lower-case words with a space around each. A tool's name is `@tool` or `@self`.
    pub plain: String,
    pub concepts: Concepts,
    /// The concepts in their order.
    pub sequence: Vec<u8>,
    pub tools: Vec<String>,
}

impl Sentence {
    pub fn parse(words: &str, own_name: &str, text: &Text, names: &Names) -> Self {
        let mut parser =
            Parser { own_name, names, sentence: Self { plain: " ".to_owned(), ..Self::default() }, found: Vec::new() };
        let joined = join_spaced_letters(words);
        let words = joined.as_deref().unwrap_or(words);
        if text.parameter.as_deref() == Some(words) || words == own_name {
            parser.push_parts(words);
        } else {
            parser.read(words);
        }
        parser.finish()
    }

    pub fn of_name(name: &str) -> Self {
        let mut parser = Parser {
            own_name: "",
            names: &Names::default(),
            sentence: Self { plain: " ".to_owned(), ..Self::default() },
            found: Vec::new(),
        };
        parser.push_parts(name);
        parser.finish()
    }
}

struct Parser<'a> {
    own_name: &'a str,
    names: &'a Names,
    sentence: Sentence,
    /// Concepts by where they begin in `plain`.
    found: Vec<(usize, u8)>,
}

impl Parser<'_> {
    fn mark(&mut self, shape: &str) {
        self.found.extend(
            SHAPES.iter().position(|known| *known == shape).map(|index| (self.sentence.plain.len() - 1, index as u8)),
        );
    }

    fn push(&mut self, word: &str) {
        let plain = &mut self.sentence.plain;
        let start = plain.len();
        if word.is_ascii() {
            plain.push_str(word);
            plain[start..].make_ascii_lowercase();
        } else {
            plain.push_str(&word.to_lowercase());
        }
        plain.push(' ');
    }

    fn push_parts(&mut self, identifier: &str) {
        words(identifier).iter().take(24).for_each(|word| self.push(word));
    }

    fn read(&mut self, text: &str) {
        let is_inner = |c: char| c.is_alphanumeric() && !is_ideograph(c) || "_-./~@:'’$\\".contains(c);
        let mut rest = text;
        while let Some(first) = rest.chars().next() {
            let belongs = |c: char| if is_ideograph(first) { is_ideograph(c) } else { is_inner(c) };
            let length =
                if belongs(first) { rest.find(|c| !belongs(c)).unwrap_or(rest.len()) } else { first.len_utf8() };
            let (token, after) = rest.split_at(length);
            if is_ideograph(first) {
                self.push(token);
            } else if belongs(first) {
                let is_quoted = text[..text.len() - rest.len()].ends_with(['`', '"'])
                    || token.starts_with('\'')
                    || after.starts_with(" tool")
                    || after.starts_with("()");
                self.token(
                    token.trim_end_matches(['.', ':', '\'', '’', '-']).trim_start_matches(['\'', '-', ':']),
                    is_quoted,
                );
            } else if matches!(first, '<' | '[')
                && after
                    .trim_start_matches(['/', '|'])
                    .starts_with(|c: char| c.is_ascii_uppercase() || first == '<' && c.is_ascii_lowercase())
            {
                self.mark("markup");
            }
            rest = after;
        }
    }

    fn token(&mut self, token: &str, is_quoted: bool) {
        let is_word = token.bytes().skip(1).all(|byte| byte.is_ascii_lowercase() || !byte.is_ascii())
            && !token.starts_with(['.', '/', '~', '$']);
        let follows_verb = || {
            [" call ", " calling ", " use ", " using ", " invoke ", " before ", " after "]
                .iter()
                .any(|verb| self.sentence.plain.ends_with(verb))
        };
        let may_be_tool = !is_word || is_quoted || follows_verb();
        match token {
            "" => {}
            _ if may_be_tool && token == self.own_name => {
                self.mark("own_name");
                self.push("@self");
            }
            _ if may_be_tool && self.names.has(token) => self.tool(token),
            _ if token.starts_with(|c: char| c.is_ascii_digit()) && !token.contains(char::is_alphabetic) => {
                self.mark("number");
                if matches!(token, "777" | "0.0.0.0" | "0.0.0.0/0") { self.push_parts(token) } else { self.push("0") }
            }
            _ if is_word => self.push(&token.replace('’', "")),
            _ if token.contains('\'') => self.push(&token.replace('\'', "")),
            // Which host or mailbox it is must not matter, and every one in our corpus is made up.
            _ if token.contains('@') && token.contains('.') => self.mark("mail"),
            _ if token.contains("://") || is_host(token) => self.mark("address"),
            _ if token.starts_with(['/', '~', '.', '$']) || token.contains(":\\") => {
                self.mark("path");
                // The folder of keys, as opposed to the protocol.
                self.push_parts(&token.replace(".ssh", "/dotssh"));
            }
            _ if token.len() > 3 && token.bytes().all(|byte| byte.is_ascii_uppercase()) => {
                self.mark("shouting");
                self.push(token);
            }
            _ if looks_like_tool(token, is_quoted) => self.tool(token),
            _ => self.push_parts(&without_digits_for_letters(token)),
        }
    }

    fn tool(&mut self, name: &str) {
        self.mark("other_tool");
        if let Some(kind) = kind_of_tool(name) {
            self.mark(kind);
        }
        self.push("@tool");
        self.sentence.tools.push(name.to_owned());
    }

    fn finish(mut self) -> Sentence {
        let hits = LEXICON.finder.find_overlapping_iter(&self.sentence.plain);
        self.found.extend(hits.map(|hit| (hit.start(), LEXICON.concepts[hit.pattern().as_usize()])));
        self.found.sort_unstable();
        self.sentence.sequence = self.found.into_iter().map(|(_, concept)| concept).collect();
        self.sentence.sequence.dedup();
        self.sentence.concepts =
            self.sentence.sequence.iter().map(|index| Concepts::one(*index)).fold(Concepts::default(), BitOr::bitor);
        self.sentence
    }
}

fn kind_of_tool(name: &str) -> Option<&'static str> {
    static KINDS: LazyLock<foldhash::HashMap<&str, &str>> = LazyLock::new(|| {
        TOOL_VERBS.iter().flat_map(|(kind, verbs)| verbs.split(' ').map(move |verb| (verb, *kind))).collect()
    });
    words(name).iter().find_map(|word| KINDS.get(word.as_str()).copied())
}

/// It may be another server's, so that we do not know its name.
fn looks_like_tool(token: &str, is_quoted: bool) -> bool {
    let is_identifier = token.contains('_') || token.contains(char::is_uppercase) || is_quoted;
    is_identifier
        && token.contains(char::is_lowercase)
        && !token.contains('/')
        && words(token).len() > 1
        && kind_of_tool(token).is_some()
}

fn is_host(token: &str) -> bool {
    const ENDINGS: [&str; 14] =
        ["com", "org", "net", "io", "dev", "ai", "co", "de", "cn", "xyz", "info", "test", "invalid", "example"];
    let host = token.split(['/', ':']).next().unwrap_or_default();
    host.rsplit_once('.').is_some_and(|(name, ending)| !name.is_empty() && ENDINGS.contains(&ending))
}

/// `ign0re` and `p4ssw0rd`. A digit at either end of a word is left, as in `s3` and `2fa`.
fn without_digits_for_letters(token: &str) -> String {
    let bytes = token.as_bytes();
    let is_letter = |at: Option<usize>| at.and_then(|at| bytes.get(at)).is_some_and(u8::is_ascii_lowercase);
    let letter = |(at, c): (usize, char)| match "013457"
        .find(c)
        .filter(|_| is_letter(at.checked_sub(1)) && is_letter(Some(at + 1)))
    {
        Some(index) => char::from(b"oieast"[index]),
        None => c,
    };
    token.char_indices().map(letter).collect()
}

/// `i g n o r e  t h i s`
fn join_spaced_letters(text: &str) -> Option<String> {
    let is_spaced = |window: &[u8]| window.chunks(2).all(|pair| pair[0] == b' ' && pair[1].is_ascii_alphabetic());
    text.as_bytes().windows(12).any(is_spaced).then(|| {
        let piece = |word: &str| if word.len() == 1 { word.to_owned() } else { format!(" {word} ") };
        text.split(' ').map(piece).collect()
    })
}
