//! The audit log: one JSON object a line, each with the hash of the one before.
//!
//! An entry's `hash` is the SHA-256 of its line up to `,"hash"`. Beside the log, `NAME.head` names the
//! latest entry that is known to be on disk, so that a log which is cut short or moved away shows too.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use pruefstand_core::{run, sha256};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
const SEAL: &str = ",\"hash\":\"";
/// Far more than an entry takes, whose texts are all shortened.
const MAX_ENTRY: u64 = 64 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Allowed,
    /// The user was asked, and agreed.
    Confirmed,
    Asked,
    Refused,
    /// A result, request or text was kept from whomever it was for.
    Blocked,
    /// It would have been, and the policy lets it pass.
    Logged,
}

#[derive(Serialize)]
pub struct Entry<'a> {
    pub user: &'a str,
    pub server: &'a str,
    /// Its package and digest, its address, or its command.
    pub identity: &'a str,
    pub method: &'a str,
    pub name: &'a str,
    /// Their keys only, since values are the user's data.
    pub parameters: &'a [&'a str],
    pub decision: Decision,
    pub reason: &'a str,
}

/// An entry's place in the chain.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub seq: u64,
    pub hash: String,
}

#[derive(Serialize)]
struct Line<'a> {
    format: u32,
    seq: u64,
    time: jiff::Timestamp,
    #[serde(flatten)]
    entry: &'a Entry<'a>,
    /// The hash of what a kill or a full disk left of the line before.
    #[serde(skip_serializing_if = "Option::is_none")]
    torn: Option<String>,
    prev: &'a str,
}

#[derive(Deserialize)]
struct Sealed {
    format: u32,
    seq: u64,
    torn: Option<String>,
    prev: String,
    hash: String,
}

impl Sealed {
    /// `None` if the line is no entry. Also says whether it matches its hash.
    fn read(line: &[u8]) -> Option<(Self, bool)> {
        let sealed: Self = serde_json::from_slice(line).ok()?;
        let text = str::from_utf8(line).ok()?.trim_end_matches('\r');
        let body = text.strip_suffix(&format!("{SEAL}{}\"}}", sealed.hash));
        let is_intact = body.is_some_and(|body| sha256(body) == sealed.hash);
        Some((sealed, is_intact))
    }
}

fn head_file(log: &Path) -> PathBuf {
    log.with_added_extension("head")
}

fn read_head(log: &Path) -> Option<Head> {
    serde_json::from_slice(&fs::read(head_file(log)).ok()?).ok()
}

pub struct Log {
    path: PathBuf,
    file: File,
    head: Head,
    /// Where our last entry ended. At any other length, someone else has written since.
    end: Option<u64>,
    line: Vec<u8>,
}

impl Log {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.read(true).append(true).create(true).open(path)?;
        Ok(Self { path: path.to_owned(), file, head: Head::default(), end: None, line: Vec::new() })
    }

    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        self.file.lock()?;
        let written = self.append_alone(entry);
        self.end = written.as_ref().ok().copied();
        self.file.unlock().and(written.map(drop))
    }

    fn append_alone(&mut self, entry: &Entry) -> io::Result<u64> {
        let length = self.file.seek(SeekFrom::End(0))?;
        let rest = if self.end == Some(length) { Vec::new() } else { self.catch_up(length)? };
        let torn = (!rest.is_empty() && Sealed::read(&rest).is_none()).then(|| sha256(&rest));
        self.line.clear();
        self.line.extend((!rest.is_empty()).then_some(b'\n'));
        let (start, seq) = (self.line.len(), self.head.seq + 1);
        let line = Line { format: FORMAT, seq, time: jiff::Timestamp::now(), entry, torn, prev: &self.head.hash };
        serde_json::to_writer(&mut self.line, &line)?;
        self.line.pop();
        let hash = sha256(&self.line[start..]);
        writeln!(self.line, "{SEAL}{hash}\"}}")?;
        self.file.write_all(&self.line)?;
        self.head = Head { seq, hash };
        Ok(length + self.line.len() as u64)
    }

    /// Finds the latest entry. Returns what stands after the last line break.
    fn catch_up(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let mut tail = Vec::new();
        self.file.seek(SeekFrom::Start(length.saturating_sub(MAX_ENTRY)))?;
        (&self.file).take(MAX_ENTRY).read_to_end(&mut tail)?;
        let last = tail
            .rsplit(|byte| *byte == b'\n')
            .find_map(Sealed::read)
            .map(|(own, _)| Head { seq: own.seq, hash: own.hash });
        // After entries were removed, the chain goes on from them, and so keeps the gap in sight.
        self.head = [read_head(&self.path), Some(self.head.clone()), last]
            .into_iter()
            .flatten()
            .max_by_key(|own| own.seq)
            .unwrap_or_default();
        Ok(tail.rsplit(|byte| *byte == b'\n').next().unwrap_or_default().to_vec())
    }

    /// What it takes to put the entries so far on disk, without holding up the next.
    pub fn syncer(&self) -> io::Result<impl FnOnce() -> io::Result<()> + use<>> {
        let (file, path, head) = (self.file.try_clone()?, self.path.clone(), self.head.clone());
        Ok(move || {
            file.sync_data()?;
            if read_head(&path).is_none_or(|known| known.seq < head.seq) {
                run::replace_file(&head_file(&path), &serde_json::to_vec(&head)?)?;
            }
            Ok(())
        })
    }

    /// Follows a log that was moved away or deleted to its new file.
    pub fn reopen_if_moved(&mut self) -> io::Result<()> {
        #[cfg(unix)]
        {
            let inode = |metadata: fs::Metadata| std::os::unix::fs::MetadataExt::ino(&metadata);
            if fs::metadata(&self.path).map(inode).ok() != Some(inode(self.file.metadata()?)) {
                self.catch_up(self.file.metadata()?.len())?;
                *self = Self { head: self.head.clone(), ..Self::open(&self.path)? };
            }
        }
        Ok(())
    }
}

#[derive(Debug, Default)]
pub struct Verified {
    pub entries: u64,
    pub head: Head,
    /// Lines that a kill or a full disk cut short. Their calls were not made.
    pub torn: u64,
    /// Each with its place.
    pub faults: Vec<String>,
}

/// Checks files that follow one another. `known` are hashes that were noted elsewhere.
pub fn verify(paths: &[PathBuf], known: &[String]) -> io::Result<Verified> {
    const MAX_FAULTS: usize = 20;
    let (mut all, mut missing) = (Verified::default(), known.to_vec());
    let head = paths.last().and_then(|path| read_head(path));
    missing.extend(head.map(|head| head.hash).filter(|hash| !hash.is_empty()));
    for path in paths {
        let (mut file, mut line, mut fragment) = (BufReader::new(File::open(path)?), Vec::new(), None::<(u64, String)>);
        for number in 1.. {
            line.clear();
            if (&mut file).take(2 * MAX_ENTRY).read_until(b'\n', &mut line)? == 0 || all.faults.len() >= MAX_FAULTS {
                break;
            }
            let mut fault =
                |number: u64, what: &str| all.faults.push(format!("{}, line {number}: {what}", path.display()));
            let is_whole = line.pop_if(|last| *last == b'\n').is_some();
            let Some((entry, is_intact)) = Sealed::read(&line) else {
                all.torn += 1;
                let earlier = std::mem::replace(&mut fragment, is_whole.then(|| (number, sha256(&line))));
                // A write can tear again right after it has ended a torn line.
                earlier
                    .filter(|_| !line.starts_with(b"{"))
                    .into_iter()
                    .for_each(|(number, _)| fault(number, "it is no entry"));
                continue;
            };
            if entry.format > FORMAT {
                return Err(io::Error::other(format!("it has format {}; upgrade pruefstand", entry.format)));
            }
            if let Some((number, _)) = fragment.take().filter(|(_, hash)| entry.torn.as_ref() != Some(hash)) {
                fault(number, "it is no entry");
            }
            let expected = all.head.seq + 1;
            match () {
                () if !is_intact => fault(number, "it was edited"),
                () if entry.seq != expected => fault(
                    number,
                    &format!("entry {} stands where {expected} should: entries were removed or reordered", entry.seq),
                ),
                () if entry.prev != all.head.hash => fault(number, "the entry before it was replaced"),
                () => {}
            }
            missing.retain(|hash| *hash != entry.hash);
            (all.entries, all.head) = (all.entries + 1, Head { seq: entry.seq, hash: entry.hash });
        }
        all.faults.extend(fragment.map(|(number, _)| format!("{}, line {number}: it is no entry", path.display())));
    }
    all.faults.extend(
        missing
            .iter()
            .map(|hash| format!("the entry with the hash {hash} is gone: the log was cut short or rewritten")),
    );
    Ok(all)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn write(path: &Path, entries: usize) {
        let mut log = Log::open(path).unwrap();
        let (decision, parameters) = (Decision::Allowed, &["to"][..]);
        let entry =
            Entry { user: "u", server: "s", identity: "i", method: "m", name: "n", parameters, decision, reason: "" };
        (0..entries).for_each(|_| log.append(&entry).unwrap());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), ..Default::default() })]

        #[test]
        fn a_cut_at_any_byte_costs_no_earlier_entry(cut in 1usize..250) {
            let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
            write(&path, 3);
            let bytes = fs::read(&path).unwrap();
            fs::write(&path, &bytes[..bytes.len() - cut]).unwrap();
            write(&path, 2);
            let verified = verify(&[path.to_path_buf()], &[]).unwrap();
            prop_assert!(verified.faults.is_empty() && verified.entries >= 4, "{verified:?}");
        }

        #[test]
        fn any_changed_byte_is_found(at in 0usize..700, flip in 1u8..=255) {
            let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
            write(&path, 4);
            let mut bytes = fs::read(&path).unwrap();
            bytes[at] ^= flip;
            fs::write(&path, bytes).unwrap();
            prop_assert!(!verify(&[path.to_path_buf()], &[]).is_ok_and(|verified| verified.faults.is_empty()));
        }
    }
}
