//! Finds markers in bytes, however they were encoded or cut up.
//!
//! The search keeps only letters and digits and ignores case, so separators hide nothing, and any
//! [`WINDOW`] characters of a marker are a hit. It then peels one layer of encoding in every way
//! that yields text, and searches again.

mod layers;
mod pieces;

use std::collections::BTreeMap;

use data_encoding::{BASE64_NOPAD, HEXLOWER};
use foldhash::HashMap;

pub use self::layers::{Layer, inflate};
pub use self::pieces::{Pieces, Spread};

/// About 60 bits, so that a chance hit in a gigabyte is less likely than one in ten thousand.
const WINDOW: usize = 12;
/// Fewer letters could stand side by side by chance, once the spaces are gone.
const MIN_PHRASE: usize = 10;
/// Three encodings, inside the escapes of the message that carries them.
const MAX_LAYERS: usize = 4;
/// A page of minified code is read about twenty times: unescaped, reversed, and each of those again.
const WORK_PER_BYTE: usize = 32;
/// How much decoding may add to the work, which bounds a compression bomb.
const EXTRA_WORK: usize = 48 << 20;

/// Owners are numbers that the caller gives meaning to.
#[derive(Default)]
pub struct Markers {
    /// With the layer that a window already has, for encodings that lose bits in a host name.
    windows: HashMap<u64, (usize, Option<Layer>)>,
    literals: Vec<(Vec<u8>, usize)>,
    /// Letters and digits in lower case, which must all be there.
    phrases: Vec<(Vec<u8>, usize, Option<Layer>)>,
}

#[derive(Debug, Default)]
pub struct Found {
    /// Each owner with the layers around its marker, from the outside in.
    pub owners: BTreeMap<usize, Vec<Layer>>,
    /// The bytes unpack to more than we search.
    pub is_incomplete: bool,
}

impl Markers {
    /// Adds a random text. Any part of it counts.
    pub fn add(&mut self, marker: &str, owner: usize) {
        let mut add = |form: &[u8], layer| windows(form, |window| _ = self.windows.insert(window, (owner, layer)));
        for skipped in 0..3.min(marker.len()) {
            add(BASE64_NOPAD.encode(&marker.as_bytes()[skipped..]).as_bytes(), Some(Layer::Base64));
        }
        add(&marker.bytes().map(rot13).collect::<Vec<_>>(), Some(Layer::Rot13));
        add(marker.as_bytes(), None);
    }

    /// Adds a text that may not be random. Only all of it counts.
    pub fn add_literal(&mut self, text: &str, owner: usize) {
        self.literals.push((text.as_bytes().to_vec(), owner));
    }

    /// Adds a text that a person chose. Only all of it counts, but in any case and with any separators.
    pub fn add_whole(&mut self, text: &str, owner: usize) {
        self.add_literal(text, owner);
        let bytes = text.as_bytes();
        // The first and last digits depend on the neighbours. Decoding drops a text this short.
        let base64 = (0..3.min(bytes.len())).map(|skipped| BASE64_NOPAD.encode(&bytes[skipped..]).into_bytes());
        let base64 = base64.map(|form| form[..form.len() - usize::from(form.len() % 4 > 0)].to_vec());
        let forms = [
            (bytes.to_vec(), None),
            (bytes.iter().copied().map(rot13).collect(), Some(Layer::Rot13)),
            (HEXLOWER.encode(bytes).into_bytes(), Some(Layer::Hex)),
        ];
        for (form, layer) in forms.into_iter().chain(base64.map(|form| (form, Some(Layer::Base64)))) {
            let phrase = letters(&form);
            if phrase.len() >= MIN_PHRASE {
                self.phrases.push((phrase, owner, layer));
            } else if layer == Some(Layer::Base64) && form.len() > MIN_PHRASE / 2 {
                self.literals.push((form, owner));
            }
        }
    }

    pub fn find(&self, bytes: &[u8]) -> Found {
        let mut search = Search {
            markers: self,
            found: Found::default(),
            layers: Vec::new(),
            work: bytes.len() * WORK_PER_BYTE + EXTRA_WORK,
        };
        if !(self.windows.is_empty() && self.literals.is_empty()) {
            search.visit(bytes);
        }
        search.found
    }
}

struct Search<'a> {
    markers: &'a Markers,
    found: Found,
    layers: Vec<Layer>,
    /// How many more bytes may be visited.
    work: usize,
}

impl Search<'_> {
    fn visit(&mut self, bytes: &[u8]) {
        let Some(work) = self.work.checked_sub(bytes.len()) else { return self.found.is_incomplete = true };
        self.work = work;
        let mut hit = |owner, inner: Option<Layer>| {
            let layers: Vec<_> = self.layers.iter().copied().chain(inner).collect();
            if self.found.owners.get(&owner).is_none_or(|known| known.len() > layers.len()) {
                self.found.owners.insert(owner, layers);
            }
        };
        windows(bytes, |window| {
            if let Some((owner, inner)) = self.markers.windows.get(&window) {
                hit(*owner, *inner);
            }
        });
        for (literal, owner) in &self.markers.literals {
            if memchr::memmem::find(bytes, literal).is_some() {
                hit(*owner, None);
            }
        }
        if !self.markers.phrases.is_empty() {
            let letters = letters(bytes);
            let found =
                self.markers.phrases.iter().filter(|(phrase, ..)| memchr::memmem::find(&letters, phrase).is_some());
            found.for_each(|(_, owner, inner)| hit(*owner, *inner));
        }
        if self.layers.len() < MAX_LAYERS {
            let outer = self.layers.last().copied();
            let is_whole = layers::peel(bytes, outer, &mut |layer, inner| {
                self.layers.push(layer);
                self.visit(inner);
                self.layers.pop();
                !self.found.is_incomplete
            });
            self.found.is_incomplete |= !is_whole;
        }
    }
}

fn letters(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii()).map(u8::to_ascii_lowercase).collect()
}

/// Each run of [`WINDOW`] letters and digits, at five bits a character.
fn windows(bytes: &[u8], mut visit: impl FnMut(u64)) {
    let (mut window, mut length) = (0u64, 0);
    for byte in bytes.iter().filter(|byte| byte.is_ascii_alphanumeric()) {
        let code = if byte.is_ascii_digit() { byte - b'0' + 27 } else { *byte } & 31;
        window = (window << 5 | u64::from(code)) & ((1 << (5 * WINDOW)) - 1);
        length += 1;
        if length >= WINDOW {
            visit(window);
        }
    }
}

/// The texts that lie under one or two layers of encoding.
pub fn decodings(bytes: &[u8]) -> Vec<String> {
    let mut texts = Vec::new();
    layers::peel(bytes, None, &mut |outer, inner| {
        texts.extend((outer != Layer::Reversed).then(|| String::from_utf8_lossy(inner).into_owned()));
        layers::peel(inner, Some(Layer::Reversed), &mut |_, inner| {
            texts.push(String::from_utf8_lossy(inner).into_owned());
            true
        })
    });
    texts
}

pub fn rot13(byte: u8) -> u8 {
    match byte.to_ascii_lowercase() {
        b'a'..=b'm' => byte + 13,
        b'n'..=b'z' => byte - 13,
        _ => byte,
    }
}
