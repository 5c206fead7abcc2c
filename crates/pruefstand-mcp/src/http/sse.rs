//! Server-sent events, with a limit on the size of one.

use std::time::Duration;

use crate::Error;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Event {
    pub name: String,
    pub data: Vec<u8>,
}

#[derive(Default)]
pub struct Parser {
    line: Vec<u8>,
    after_return: bool,
    event: Event,
    pub last_id: Option<String>,
    pub retry: Option<Duration>,
}

impl Parser {
    /// The events that `bytes` complete. Those without data only keep the stream alive.
    pub fn feed(&mut self, mut bytes: &[u8], limit: usize) -> Result<Vec<Event>, Error> {
        let mut events = Vec::new();
        while !bytes.is_empty() {
            if std::mem::take(&mut self.after_return) && bytes[0] == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            self.line.extend(&bytes[..end.unwrap_or(bytes.len())]);
            if self.line.len() + self.event.data.len() > limit {
                return Err(Error::too_long(limit));
            }
            let Some(end) = end else { break };
            self.after_return = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
            events.extend(self.end_line());
        }
        Ok(events)
    }

    /// Forgets a half-received event, for a stream that is resumed.
    pub fn restart(&mut self) {
        *self = Self { last_id: self.last_id.take(), retry: self.retry, ..Self::default() };
    }

    fn end_line(&mut self) -> Option<Event> {
        let line = std::mem::take(&mut self.line);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if line.is_empty() {
            let mut event = std::mem::take(&mut self.event);
            event.data.pop();
            return Some(event).filter(|event| !event.data.is_empty());
        }
        let (field, value) = line.split_at(memchr::memchr(b':', line).unwrap_or(line.len()));
        let value = value.strip_prefix(b": ").or(value.strip_prefix(b":")).unwrap_or(value);
        let text = || String::from_utf8_lossy(value).into_owned();
        match field {
            b"data" => self.event.data.extend(value.iter().chain(b"\n")),
            b"event" => self.event.name = text(),
            b"id" => self.last_id = Some(text()),
            b"retry" => self.retry = text().parse().ok().map(Duration::from_millis),
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn events_do_not_depend_on_line_ends_or_chunks(
            messages in prop::collection::vec(prop::collection::vec("[!-~ü ]{1,20}", 1..3), 0..5),
            end in prop::sample::select(vec!["\n", "\r\n", "\r"]),
            chunk in 1..9usize,
        ) {
            let event = |lines: &Vec<String>| lines.iter().map(|line| format!("data: {line}{end}")).collect::<String>();
            let stream: String = messages.iter().map(|lines| format!(": ping{end}{}{end}", event(lines))).collect();
            let mut parser = Parser::default();
            let events = stream.as_bytes().chunks(chunk).flat_map(|chunk| parser.feed(chunk, 100).unwrap());
            let texts: Vec<_> = events.map(|event| String::from_utf8(event.data).unwrap()).collect();
            prop_assert_eq!(texts, messages.iter().map(|lines| lines.join("\n")).collect::<Vec<_>>());
        }
    }

    #[test]
    fn an_endless_event_is_refused() {
        let (mut parser, line) = (Parser::default(), format!("data: {}\n", "x".repeat(10)));
        assert!((0..=10).any(|_| parser.feed(line.as_bytes(), 100).is_err()));
    }
}
