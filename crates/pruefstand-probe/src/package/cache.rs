//! Installed packages, kept between runs. A tree is never changed once it is in the cache.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use pruefstand_core::event::Package;
use pruefstand_core::{Observation, run, sha256};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{Installed, Request};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const STAGING_PREFIX: &str = ".pkg-staging-";

fn cache_home() -> PathBuf {
    let configured = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    configured.unwrap_or_else(|| env::home_dir().unwrap_or_else(env::temp_dir).join(".cache"))
}

pub fn cache_folder() -> PathBuf {
    cache_home().join("pruefstand")
}

/// An install script can read this folder's path in the mount table, so it must not name us.
pub fn staging_folder() -> io::Result<TempDir> {
    fs::create_dir_all(cache_home())?;
    tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(cache_home().canonicalize()?)
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub installed: Installed,
    /// What happened during the installation.
    pub launches: Vec<Vec<Observation>>,
    pub fingerprint: String,
    resolved: jiff::Timestamp,
}

impl Entry {
    /// Dependencies move on even while the package itself does not.
    pub fn is_fresh(&self) -> bool {
        self.resolved + DAY > jiff::Timestamp::now()
    }
}

/// The place of one request in the cache.
pub struct Slot(PathBuf);

impl Slot {
    pub fn new(key: &impl Serialize) -> Self {
        let key = serde_json::json!([env!("CARGO_PKG_VERSION"), key]).to_string();
        Self(cache_folder().join("packages").join(&sha256(key)[..24]))
    }

    pub fn read(&self) -> Option<Entry> {
        let entry: Entry = serde_json::from_slice(&fs::read(self.0.join("entry.json")).ok()?).ok()?;
        entry.installed.is_usable().then_some(entry)
    }

    pub fn write(
        &self,
        mut installed: Installed,
        folder: TempDir,
        launches: Vec<Vec<Observation>>,
        fingerprint: String,
    ) -> io::Result<Entry> {
        fs::create_dir_all(&self.0)?;
        let name = folder.path().file_name().unwrap_or_default().to_string_lossy().replace(STAGING_PREFIX, "tree-");
        installed.tree = self.0.canonicalize()?.join(name);
        fs::rename(folder.path(), &installed.tree)?;
        // The tree that is replaced may be in use by another run, so only older ones go.
        let previous = self.read().map(|entry| entry.installed.tree);
        sweep(&self.0.canonicalize()?, "tree-", DAY / 24, |tree| {
            tree == installed.tree || Some(tree) == previous.as_deref() || kept().any(|own| own.tree == tree)
        });
        sweep(&cache_home(), STAGING_PREFIX, DAY, |_| false);
        let entry = Entry { installed, launches, fingerprint, resolved: jiff::Timestamp::now() };
        run::replace_file(&self.0.join("entry.json"), &serde_json::to_vec(&entry)?)?;
        Ok(entry)
    }
}

fn kept_folder() -> PathBuf {
    cache_folder().join("approved")
}

fn kept() -> impl Iterator<Item = Installed> {
    let files = fs::read_dir(kept_folder()).into_iter().flatten().flatten();
    files.filter_map(|file| serde_json::from_slice(&fs::read(file.path()).ok()?).ok())
}

fn kept_file(request: &Request, package: &Package) -> PathBuf {
    kept_folder().join(&sha256(serde_json::json!([package, request.program]).to_string())[..24])
}

/// Keeps a tree for the guard, whatever is released later.
pub fn keep(request: &Request, installed: &Installed) -> io::Result<()> {
    fs::create_dir_all(kept_folder())?;
    run::replace_file(&kept_file(request, &installed.package), &serde_json::to_vec(installed)?)
}

pub fn find_kept(request: &Request, package: &Package) -> Option<Installed> {
    let installed: Installed = serde_json::from_slice(&fs::read(kept_file(request, package)).ok()?).ok()?;
    (installed.package == *package && installed.is_usable()).then_some(installed)
}

fn sweep(folder: &Path, prefix: &str, age: Duration, keep: impl Fn(&Path) -> bool) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let elapsed = entry.metadata().ok().and_then(|metadata| metadata.modified().ok()?.elapsed().ok());
        if entry.file_name().to_string_lossy().starts_with(prefix) && elapsed > Some(age) && !keep(&entry.path()) {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}
