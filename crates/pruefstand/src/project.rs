//! The configuration and the lock in the current folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use pruefstand_core::config::{self, Config};
use pruefstand_core::lock::{self, Lock};
use pruefstand_core::run;

pub struct Project {
    pub config: Config,
    pub lock: Lock,
    /// The configuration as the user wrote it.
    pub text: String,
    /// `None` for the current one.
    pub folder: Option<PathBuf>,
}

impl Project {
    pub fn read() -> anyhow::Result<Self> {
        Self::read_beside(None)
    }

    /// The project in a suite's folder, or else the one here.
    pub fn read_beside(suite: Option<&Path>) -> anyhow::Result<Self> {
        let folder = suite.map(|path| if path.is_dir() { path.to_owned() } else { path.with_file_name("") });
        let folder = folder.filter(|folder| [config::FILE, lock::FILE].iter().any(|file| folder.join(file).exists()));
        let path = |file: &str| folder.as_deref().unwrap_or(Path::new("")).join(file);
        let text = config::read(&path(config::FILE))?;
        Ok(Self { config: Config::parse(&text)?, lock: Lock::read(&path(lock::FILE))?, text, folder })
    }

    /// Reads the files again, with other runs in this folder kept out until the guard is dropped.
    pub fn read_to_change() -> anyhow::Result<(Self, File)> {
        let guard = run::state_folder()
            .and_then(|folder| File::create(folder.join("busy")))
            .context("cannot write to .pruefstand")?;
        guard.lock()?;
        Ok((Self::read()?, guard))
    }

    pub fn write_config(&self, text: &str) -> anyhow::Result<()> {
        if text != self.text || fs::metadata(config::FILE).is_err() {
            run::replace_file(Path::new(config::FILE), text.as_bytes())
                .with_context(|| format!("cannot write {}", config::FILE))?;
        }
        Ok(())
    }
}

/// What a program prints, if it succeeds.
pub fn ask(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned()).filter(|answer| !answer.is_empty())
}

pub fn system_user() -> String {
    ask("whoami", &[]).or_else(|| std::env::var("USER").ok()).unwrap_or_else(|| "unknown".to_owned())
}

/// Who is at work, as git knows them, or else as the system does.
pub fn operator() -> String {
    let from_git =
        || Some(format!("{} <{}>", ask("git", &["config", "user.name"])?, ask("git", &["config", "user.email"])?));
    from_git().unwrap_or_else(system_user)
}
