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

/// Finds what is spread over the fields of one message, or over one field of several.
#[derive(Default)]
pub struct Spread {
    pieces: Pieces,
    /// By field, the last values that it has had.
    joined: HashMap<String, String>,
}

impl Spread {
    /// Takes the next message that leaves this way, and returns the bytes to search.
    pub fn add(&mut self, way: &str, fields: &[(String, String)]) -> Vec<u8> {
        const MAX_JOINED: usize = 4096;
        let mut spread: Vec<u8> = fields.iter().flat_map(|(_, value)| value.bytes()).collect();
        for (key, value) in fields.iter().filter(|(_, value)| value.len() < MAX_JOINED) {
            let name = format!("{way} {key}");
            self.pieces.add(&name, value, &mut spread);
            let joined = self.joined.entry(name).or_default();
            joined.drain(..joined.ceil_char_boundary(joined.len().saturating_sub(MAX_JOINED / 8)));
            joined.push_str(value);
            spread.extend(b"\n".iter().chain(joined.as_bytes()));
        }
        spread
    }
}
