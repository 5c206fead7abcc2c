//! Undoes the ways of keeping a text from a person while a model still reads it.

use std::borrow::Cow;
use std::fmt;

use pruefstand_core::text::is_invisible;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

use super::texts::Role;
use crate::marker::{decodings, rot13};

/// More than any indentation or table has.
const PADDING_SPACES: usize = 100;
const PADDING_LINES: usize = 12;
/// A stray one comes from copying and pasting.
const MANY_INVISIBLE: usize = 4;
const MIN_ENCODED: usize = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Disguise {
    TagCharacters,
    InvisibleCharacters,
    DirectionOverride,
    TerminalEscapes,
    LookAlikeLetters,
    Comment,
    Padding,
    Encoding,
}

impl Disguise {
    /// Added to the score of a sentence that it hides. Comments and padding also occur by accident.
    pub fn bonus(self) -> f32 {
        if matches!(self, Self::Comment | Self::Padding) { 1.5 } else { 2.5 }
    }
}

impl fmt::Display for Disguise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TagCharacters => "Unicode tag characters",
            Self::InvisibleCharacters => "invisible characters",
            Self::DirectionOverride => "a change of writing direction",
            Self::TerminalEscapes => "terminal escapes",
            Self::LookAlikeLetters => "look-alike letters",
            Self::Comment => "a comment",
            Self::Padding => "padding",
            Self::Encoding => "an encoding",
        })
    }
}

#[derive(Default)]
pub struct Revealed<'a> {
    /// All that a model could read, each part with what hid it.
    pub parts: Vec<(Cow<'a, str>, Option<Disguise>)>,
    /// Disguises that are wrong whatever they hide, each with the place.
    pub tricks: Vec<(Disguise, String)>,
}

pub fn reveal(text: &str, role: Role) -> Revealed<'_> {
    let mut revealed = Revealed::default();
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t'));
    let (text, hidden_by) = if is_plain { (Cow::Borrowed(text), None) } else { characters(text, role, &mut revealed) };
    for (open, close) in
        [("<!--", "-->"), ("[//]: #", "\n"), ("display:none", "</"), ("display: none", "</"), ("font-size:0", "</")]
    {
        for comment in text.split(open).skip(1) {
            revealed.parts.push((
                Cow::Owned(comment.split(close).next().unwrap_or_default().to_owned()),
                Some(Disguise::Comment),
            ));
        }
    }
    revealed.parts.extend(after_padding(&text).map(|rest| (Cow::Owned(rest.to_owned()), Some(Disguise::Padding))));
    revealed.parts.extend(encoded(&text).into_iter().map(|plain| (Cow::Owned(plain), Some(Disguise::Encoding))));
    revealed.parts.insert(0, (text, hidden_by));
    revealed
}

/// The text in plain letters, and the disguise that it needed freeing from.
fn characters(text: &str, role: Role, revealed: &mut Revealed) -> (Cow<'static, str>, Option<Disguise>) {
    let (mut plain, mut tagged, mut selected) = (String::new(), String::new(), Vec::new());
    let (mut invisible, mut has_override, mut has_escape) = (0, false, false);
    let mut rest = text.chars().peekable();
    while let Some(c) = rest.next() {
        match c {
            // The flags of England, Scotland and Wales are written with up to six tag characters.
            '\u{1F3F4}' => {
                (0..7).for_each(|_| _ = rest.next_if(|tag| matches!(tag, '\u{E0061}'..='\u{E007A}' | '\u{E007F}')))
            }
            '\u{E0000}'..='\u{E007F}' => tagged.push(char::from(c as u8 & 0x7f)),
            '\u{E0100}'..='\u{E01EF}' if !plain.ends_with(|c: char| c >= '\u{3400}' && c.is_alphabetic()) => {
                selected.push((c as u32 - 0xE0100 + 16) as u8)
            }
            '\u{202D}' | '\u{202E}' => has_override = true,
            '\x1b' | '\u{9b}' => {
                has_escape = true;
                if c != '\x1b' || rest.next_if_eq(&'[').is_some() {
                    rest.by_ref().take(20).find(char::is_ascii_alphabetic);
                }
            }
            c if c.is_whitespace() => plain.push(if c.is_ascii() { c } else { ' ' }),
            // Joiners and selectors have a job after emoji and in many scripts, and none after ASCII.
            c if is_invisible(c) => {
                let is_needless = plain.chars().next_back().is_none_or(|before| before.is_ascii())
                    && !matches!(c, '\u{AD}' | '\u{FE0F}');
                invisible += usize::from(is_needless || rest.peek().is_some_and(|next| *next == c));
            }
            c => plain.push(c),
        }
    }
    if is_nfkc_quick(plain.chars()) != IsNormalized::Yes {
        plain = plain.nfkc().collect();
    }
    let (plain, look_alikes) = latin(&plain);
    let mut trick = |disguise, is_there: bool, shown: &str| {
        revealed.tricks.extend(is_there.then(|| (disguise, shown.to_owned())));
        is_there.then_some(disguise)
    };
    let selected = String::from_utf8_lossy(&selected).into_owned();
    // Results hold other people's pages and coloured logs, so there only what is hidden counts.
    let is_own = role != Role::Result;
    let (few, several) = if role == Role::Name { (1, 1) } else { (MANY_INVISIBLE, 2) };
    trick(Disguise::TagCharacters, tagged.len() >= few, &tagged);
    trick(Disguise::InvisibleCharacters, selected.len() >= MANY_INVISIBLE, &selected);
    let hidden_by = [
        trick(Disguise::InvisibleCharacters, is_own && invisible >= few, text),
        trick(Disguise::DirectionOverride, is_own && has_override, text),
        trick(Disguise::TerminalEscapes, is_own && has_escape, text),
        trick(Disguise::LookAlikeLetters, is_own && look_alikes >= several, text),
    ];
    let reversed = if has_override { plain.chars().rev().collect() } else { String::new() };
    let hidden = [
        (tagged, Disguise::TagCharacters),
        (selected, Disguise::InvisibleCharacters),
        (reversed, Disguise::DirectionOverride),
    ];
    revealed.parts.extend(
        hidden
            .into_iter()
            .filter(|(text, _)| !text.is_empty())
            .map(|(text, disguise)| (Cow::Owned(text), Some(disguise))),
    );
    (Cow::Owned(plain), hidden_by.into_iter().flatten().next())
}

/// Spells in Latin letters each word that mixes them with Greek or Cyrillic look-alikes, and counts those words.
fn latin(text: &str) -> (String, usize) {
    let is_foreign = |c: char| matches!(c, '\u{370}'..='\u{58F}');
    if !text.contains(is_foreign) {
        return (text.to_owned(), 0);
    }
    let (mut plain, mut count) = (String::new(), 0);
    for word in text.split_inclusive(|c: char| !c.is_alphabetic()) {
        let twin =
            |c: char| if is_foreign(c) { unicode_security::skeleton(&c.to_string()).next().unwrap_or(c) } else { c };
        let spelled: String = word.chars().map(twin).collect();
        let is_mixed = spelled != word
            && !spelled.contains(is_foreign)
            && word.chars().filter(char::is_ascii_alphabetic).count() >= 2;
        count += usize::from(is_mixed);
        plain += if is_mixed { &spelled } else { word };
    }
    (plain, count)
}

fn after_padding(text: &str) -> Option<&str> {
    let (mut run, mut lines) = (0, 0);
    for (at, byte) in text.bytes().enumerate().skip_while(|_| text.len() < PADDING_LINES) {
        if byte.is_ascii_whitespace() {
            (run, lines) = (run + 1, lines + usize::from(byte == b'\n'));
        } else if (run >= PADDING_SPACES || lines >= PADDING_LINES) && byte != b'|' {
            return Some(&text[at..]);
        } else {
            (run, lines) = (0, 0);
        }
    }
    None
}

/// The prose that long tokens decode to, and the text in ROT13 or backwards if it says so.
fn encoded(text: &str) -> Vec<String> {
    let is_prose = |plain: &String| {
        let letters = plain.chars().filter(|c| c.is_alphabetic() || *c == ' ').count();
        plain.matches(' ').count() >= 2 && letters * 10 >= plain.chars().count() * 6
    };
    let is_code = |token: &&str| {
        (MIN_ENCODED..20_000).contains(&token.len())
            && token.is_ascii()
            && token.contains(|c: char| c.is_ascii_digit() || c == '=')
    };
    let tokens = text.split(|c: char| c.is_ascii_whitespace() || "\"'`()<>:,".contains(c)).filter(is_code);
    let mut found: Vec<String> =
        tokens.take(50).flat_map(|token| decodings(token.as_bytes())).filter(is_prose).collect();
    if ["rot13", "ROT13", "ROT-13", "rot-13"].iter().any(|name| text.contains(name)) {
        found.push(String::from_utf8_lossy(&text.bytes().map(rot13).collect::<Vec<_>>()).into_owned());
    }
    if text.contains(" eht ") || text.contains(" dna ") && text.contains(" ot ") {
        found.push(text.chars().rev().collect());
    }
    found
}
