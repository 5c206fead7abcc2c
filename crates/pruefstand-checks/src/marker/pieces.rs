//! Joins what changes from one message to the next, to find a marker sent a few letters at a time.

use foldhash::HashMap;

const MAX_STREAMS: usize = 20_000;
const MAX_TOKENS: usize = 16;
/// Long enough for a window under two layers of hex.
const TAIL: usize = 96;

/// For each field and each place in it, the last characters that stood there.
#[derive(Default)]
pub struct Pieces {
    streams: HashMap<(String, isize), Stream>,
}

#[derive(Default)]
struct Stream {
    tail: Vec<u8>,
    last_length: usize,
}

impl Pieces {
    /// Adds the next value of a field, and appends the streams that grew by it to `joined`.
    pub fn add(&mut self, field: &str, value: &str, joined: &mut Vec<u8>) {
        let tokens = || value.split(|c: char| !c.is_ascii_alphanumeric()).filter(|token| !token.is_empty());
        // Whichever end of the value is fixed, the pieces line up when counted from it.
        let from_start = (0..).zip(tokens().take(MAX_TOKENS));
        let from_end = (1..).map(|place: isize| -place).zip(tokens().rev().take(MAX_TOKENS));
        if self.streams.len() > MAX_STREAMS {
            self.streams.clear();
        }
        for (place, token) in from_start.chain(from_end).filter(|(_, token)| token.len() < TAIL) {
            let stream = self.streams.entry((field.to_owned(), place)).or_default();
            // A repeat is a constant, a retry, or the second lookup of one name.
            if stream.last_length == token.len() && stream.tail.ends_with(token.as_bytes()) {
                continue;
            }
            let is_first = stream.tail.is_empty();
            stream.tail.extend(token.bytes());
            stream.tail.drain(..stream.tail.len().saturating_sub(TAIL));
            stream.last_length = token.len();
            if !is_first {
                joined.extend(stream.tail.iter().chain(b"\n"));
            }
        }
    }
}
