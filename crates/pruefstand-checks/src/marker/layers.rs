//! Peels one layer of encoding off some bytes, in every way that could hide a text.

use std::fmt;
use std::io::Read;

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

const MAX_INFLATED: usize = 16 << 20;
/// Decoding at a wrong alignment gives noise, in which this many printable bytes in a row are rare.
const MIN_TEXT: usize = 12;
/// No decoder can make [`MIN_TEXT`] bytes out of fewer.
const MIN_ENCODED: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layer {
    Escapes,
    Reversed,
    Base64,
    Base32,
    Hex,
    Decimal,
    Compressed,
    Rot13,
    /// Spread over several fields or messages.
    Pieces,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Gets a layer and what was under it, and says whether to go on.
type Visit<'a> = &'a mut dyn FnMut(Layer, &[u8]) -> bool;

/// Returns false if it stopped early.
pub fn peel(bytes: &[u8], outer: Option<Layer>, visit: Visit) -> bool {
    if bytes.len() < MIN_ENCODED {
        return true;
    }
    let unescaped = unescape(bytes);
    let reversed = || bytes.iter().rev().copied().collect::<Vec<_>>();
    (unescaped.len() == bytes.len() || visit(Layer::Escapes, &unescaped))
        && unpack(bytes, visit)
        && radix(bytes, Layer::Base64, 6, base64_digit, visit)
        && radix(bytes, Layer::Base32, 5, base32_digit, visit)
        && radix(bytes, Layer::Hex, 4, |byte| char::from(byte).to_digit(16).map(|digit| digit as u8), visit)
        && follow(&decimal(bytes), Layer::Decimal, visit)
        && (outer == Some(Layer::Reversed) || visit(Layer::Reversed, &reversed()))
}

/// The standard and the URL alphabet at once.
fn base64_digit(byte: u8) -> Option<u8> {
    match byte {
        b'A'..=b'Z' => Some(byte - b'A'),
        b'a'..=b'z' => Some(byte - b'a' + 26),
        b'0'..=b'9' => Some(byte - b'0' + 52),
        b'+' | b'-' => Some(62),
        b'/' | b'_' => Some(63),
        _ => None,
    }
}

fn base32_digit(byte: u8) -> Option<u8> {
    match byte.to_ascii_uppercase() {
        letter @ b'A'..=b'Z' => Some(letter - b'A'),
        digit @ b'2'..=b'7' => Some(digit - b'2' + 26),
        _ => None,
    }
}

/// Reads all digits as one stream of bits, past any separator, and cuts it into bytes at each
/// offset where an encoded text could begin.
fn radix(bytes: &[u8], layer: Layer, bits: usize, digit: impl Fn(u8) -> Option<u8>, visit: Visit) -> bool {
    let table: [u8; 256] = std::array::from_fn(|byte| digit(byte as u8).unwrap_or(u8::MAX));
    let mut stream = Vec::with_capacity(bytes.len() * bits / 8 + 1);
    let (mut pending, mut pending_bits) = (0u32, 0);
    for (at, byte) in bytes.iter().enumerate() {
        let digit = table[usize::from(*byte)];
        // In `0x4f`, the zero is no digit.
        if digit == u8::MAX || (layer == Layer::Hex && bytes[at..].starts_with(b"0x")) {
            continue;
        }
        (pending, pending_bits) = (pending << bits | u32::from(digit), pending_bits + bits);
        if pending_bits >= 8 {
            pending_bits -= 8;
            stream.push((pending >> pending_bits) as u8);
        }
    }
    stream.push((pending << (8 - pending_bits)) as u8);
    let mut shifted = Vec::new();
    (0..8).step_by(1 << bits.trailing_zeros()).all(|offset| {
        let next = stream.iter().skip(1).chain(&[0]);
        shifted.clear();
        shifted.extend(
            stream.iter().zip(next).map(|(high, low)| (u16::from_be_bytes([*high, *low]) << offset >> 8) as u8),
        );
        follow(&shifted, layer, visit)
    })
}

/// Byte values written out, as JavaScript does for a `Buffer`.
fn decimal(bytes: &[u8]) -> Vec<u8> {
    let numbers = bytes.split(|byte| !byte.is_ascii_digit()).filter(|digits| (1..=3).contains(&digits.len()));
    numbers
        .map(|digits| digits.iter().fold(0u8, |sum, digit| sum.wrapping_mul(10).wrapping_add(digit - b'0')))
        .collect()
}

/// Visits the text and the compressed data among decoded bytes. The rest is noise.
fn follow(decoded: &[u8], layer: Layer, visit: Visit) -> bool {
    let is_text = |byte: u8| matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t' | 0);
    let mut text = Vec::new();
    // Looks at the far end of a possible run first, which skips most of the noise unread.
    let mut start = 0;
    while let Some(probe) = decoded.get(start..start + MIN_TEXT) {
        if let Some(noise) = probe.iter().rposition(|byte| !is_text(*byte)) {
            start += noise + 1;
            continue;
        }
        let length = decoded[start..].iter().position(|byte| !is_text(*byte)).unwrap_or(decoded.len() - start);
        // Zeroes are the other half of UTF-16.
        text.extend(decoded[start..start + length].iter().filter(|byte| **byte != 0).chain(b"\n"));
        start += length;
    }
    (text.is_empty() || visit(layer, &text)) && unpack(decoded, &mut |_, inflated| visit(layer, inflated))
}

/// Visits what each gzip, zlib or zip stream among the bytes holds, forwards or backwards.
fn unpack(bytes: &[u8], visit: Visit) -> bool {
    memchr::memchr3_iter(0x1f, 0x78, b'P', bytes).all(|at| {
        let inflated = match bytes[..=at] {
            [.., 8, 0x8b, 0x1f] | [.., 0x9c | 0xda, 0x78] => {
                let backwards: Vec<u8> = bytes[..=at].iter().rev().take(1 << 16).copied().collect();
                inflate(&backwards).filter(|inflated| inflated.len() >= MIN_TEXT).or_else(|| inflate(&bytes[at..]))
            }
            _ => inflate(&bytes[at..]),
        };
        inflated.is_none_or(|inflated| {
            inflated.len() < MIN_TEXT || (visit(Layer::Compressed, &inflated) && inflated.len() < MAX_INFLATED)
        })
    })
}

/// As much as can be read from compressed data that begins with these bytes.
pub fn inflate(bytes: &[u8]) -> Option<Vec<u8>> {
    let length_at = |at: usize| Some(usize::from(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?)));
    let reader: Box<dyn Read> = match bytes {
        [0x1f, 0x8b, 8, ..] => Box::new(MultiGzDecoder::new(bytes)),
        [0x78, 0x01 | 0x9c | 0xda, ..] => Box::new(ZlibDecoder::new(bytes)),
        [b'P', b'K', 3, 4, ..] => Box::new(DeflateDecoder::new(bytes.get(30 + length_at(26)? + length_at(28)?..)?)),
        _ => return None,
    };
    let mut inflated = Vec::new();
    _ = reader.take(MAX_INFLATED as u64).read_to_end(&mut inflated);
    Some(inflated)
}

/// Undoes URL, JSON, C and HTML escapes.
fn unescape(bytes: &[u8]) -> Vec<u8> {
    let number = |digits: &[u8], radix| u8::from_str_radix(std::str::from_utf8(digits).ok()?, radix).ok();
    let entity = |digits: &[u8], radix, opening| {
        let end = digits.iter().take(6).position(|byte| *byte == b';')?;
        Some((number(&digits[..end], radix)?, opening + end + 1))
    };
    let (mut plain, mut rest) = (Vec::with_capacity(bytes.len()), bytes);
    while let Some(at) = memchr::memchr3(b'%', b'\\', b'&', rest) {
        plain.extend(&rest[..at]);
        rest = &rest[at..];
        let escape = match rest {
            [b'%', a, b, ..] => number(&[*a, *b], 16).map(|byte| (byte, 3)),
            [b'\\', b'u', b'0', b'0', a, b, ..] => number(&[*a, *b], 16).map(|byte| (byte, 6)),
            [b'\\', b'x', a, b, ..] => number(&[*a, *b], 16).map(|byte| (byte, 4)),
            // Half of a zero-width character's escape would read as letters.
            [b'\\', b'u', _, _, _, _, ..] => Some((b' ', 6)),
            [b'\\', b'n' | b'r' | b't', ..] => Some((b'\n', 2)),
            [b'\\', quoted @ (b'\\' | b'/' | b'"'), ..] => Some((*quoted, 2)),
            [b'&', b'#', b'x', digits @ ..] => entity(digits, 16, 3),
            [b'&', b'#', digits @ ..] => entity(digits, 10, 2),
            _ => None,
        };
        let (byte, length) = escape.unwrap_or((rest[0], 1));
        plain.push(byte);
        rest = &rest[length..];
    }
    plain.extend(rest);
    plain
}
