//! A saved run: a folder with one append-only trace that holds all it takes to judge it again.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::event::{Event, Job};

pub const FORMAT: u32 = 1;
pub const TRACE: &str = "trace.jsonl";
pub const RUNS: &str = ".pruefstand/runs";

/// The first line of a trace.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub version: String,
    pub command: Job,
    pub started: jiff::Timestamp,
    pub seed: u64,
    /// A server that is named here and has no events was never looked at.
    pub servers: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<crate::shard::Part>,
}

impl Header {
    pub fn new(command: Job, seed: u64, servers: Vec<String>) -> Self {
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            command,
            started: jiff::Timestamp::now(),
            seed,
            servers,
            shard: None,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot save the run in {0}: {1}; choose another folder with --run-dir")]
    Create(PathBuf, io::Error),
    #[error("cannot read {0}: {1}; name the folder of a saved run")]
    Read(PathBuf, io::Error),
    #[error("{0} is not a pruefstand trace: its first line is no header")]
    NotATrace(PathBuf),
    #[error("{0} has format {1} and this release reads up to {FORMAT}; upgrade pruefstand")]
    Newer(PathBuf, u32),
}

/// Starts a trace in `folder`, or in a new folder under [`RUNS`]. An earlier trace in `folder`
/// is kept beside it under a numbered name.
pub fn create(folder: Option<&Path>, header: &Header) -> Result<(PathBuf, File), Error> {
    let start = || -> io::Result<(PathBuf, File)> {
        let folder = match folder {
            Some(folder) => folder.to_owned(),
            None => new_folder(header)?,
        };
        fs::create_dir_all(&folder)?;
        let path = folder.join(TRACE);
        if path.exists() {
            let mut names = (1..).map(|number| folder.join(format!("trace.{number}.jsonl")));
            fs::rename(&path, names.find(|name| !name.exists()).unwrap_or_default())?;
        }
        let mut file = File::create_new(path)?;
        writeln!(file, "{}", serde_json::to_string(header)?)?;
        Ok((folder, file))
    };
    start().map_err(|error| Error::Create(folder.unwrap_or(Path::new(RUNS)).to_owned(), error))
}

/// Our own folder in the project, which git ignores.
pub fn state_folder() -> io::Result<PathBuf> {
    fs::create_dir_all(RUNS)?;
    let folder = Path::new(RUNS).with_file_name("");
    fs::write(folder.join(".gitignore"), "*\n")?;
    Ok(folder)
}

fn new_folder(header: &Header) -> io::Result<PathBuf> {
    state_folder()?;
    let prefix = header.started.strftime("%Y%m%d-%H%M%S%.3f-").to_string();
    let folder = tempfile::Builder::new().prefix(&prefix).rand_bytes(4).tempdir_in(RUNS)?.keep();
    Ok(Path::new(RUNS).join(folder.file_name().unwrap_or_default()))
}

/// The runs under [`RUNS`], newest first.
pub fn newest() -> impl Iterator<Item = PathBuf> {
    let mut runs: Vec<_> = fs::read_dir(RUNS).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    runs.sort();
    runs.into_iter().rev()
}

/// The trace of a run that is named by its folder or by that file.
pub fn trace_in(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(TRACE) } else { path.to_owned() }
}

/// Opens a saved run, given its folder or its trace. A damaged line costs only itself.
pub fn open(path: &Path) -> Result<(Header, impl Iterator<Item = io::Result<Event>> + use<>), Error> {
    let path = trace_in(path);
    let file = File::open(&path).map_err(|error| Error::Read(path.clone(), error))?;
    let mut lines = BufReader::new(file).split(b'\n');
    let first = lines.next().and_then(Result::ok).unwrap_or_default();
    let first: serde_json::Value = serde_json::from_slice(&first).unwrap_or_default();
    if let Some(format) = first["format"].as_u64().filter(|format| *format > FORMAT.into()) {
        return Err(Error::Newer(path, format as u32));
    }
    let header = serde_json::from_value(first).map_err(|_| Error::NotATrace(path))?;
    Ok((header, lines.map(|line| Ok(serde_json::from_slice(&line?)?))))
}

/// Replaces a file in one step, so that a reader or a crash never meets half of it.
pub fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    replace_file_with(path, |file| file.write_all(content))
}

/// The same for a content that is written piece by piece.
pub fn replace_file_with(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let existing = fs::metadata(&path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return write(&mut File::create(path)?); // A device or a pipe must not be renamed over.
    }
    let folder = path.parent().filter(|parent| parent != &Path::new("")).unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    if let Some(metadata) = existing {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    let mut buffered = io::BufWriter::with_capacity(1 << 16, &mut file);
    write(&mut buffered).and_then(|()| buffered.flush())?;
    drop(buffered);
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
