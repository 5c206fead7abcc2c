//! Finds the line of a string in the file that an entry was read from.

use pruefstand_core::json::Raw;

pub struct Lines<'a> {
    text: &'a str,
    /// With line breaks as spaces, as entries are kept. Made when it is first needed.
    flat: Option<String>,
    /// Entries come in order, so each search goes on from the last.
    from: (usize, u64),
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, flat: None, from: (0, 1) }
    }

    pub fn of(&mut self, entry: &Raw, literal: &str) -> u64 {
        let flat = self.flat.get_or_insert_with(|| self.text.replace(['\n', '\r'], " "));
        let breaks =
            |from: usize, to: usize| memchr::memchr_iter(b'\n', &self.text.as_bytes()[from..to]).count() as u64;
        let found = [self.from, (0, 1)].into_iter().find_map(|(at, line)| {
            flat[at..].find(entry.text()).map(|start| (at + start, line + breaks(at, at + start)))
        });
        self.from = found.unwrap_or(self.from);
        let (start, line) = self.from;
        line + found.and(entry.text().find(literal)).map_or(0, |offset| breaks(start, start + offset))
    }
}
