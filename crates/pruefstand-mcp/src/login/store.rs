//! Tokens on disk, outside any project and readable by their user alone.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use pruefstand_core::{HostPattern, sha256};
use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    pub format: u32,
    pub issuer: String,
    pub token_endpoint: Url,
    pub resource: String,
    pub client: Client,
    pub scope: Option<String>,
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// The client's own credentials get the next token, not a refresh token.
    pub is_machine: bool,
    pub allowed_hosts: Vec<HostPattern>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    /// One that a registration gave us. The user's own stays in its variable.
    pub secret: Option<String>,
    pub secret_variable: Option<String>,
    pub authentication: String,
    pub port: u16,
}

impl Grant {
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        [Some(&self.access_token), self.refresh_token.as_ref(), self.client.secret.as_ref()]
            .into_iter()
            .flatten()
            .map(String::as_str)
    }
}

pub fn file_for(server: &Url, identity: Option<&str>) -> PathBuf {
    let configured = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let home = configured.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".config"));
    let key = sha256(format!("{server} {}", identity.unwrap_or_default()));
    home.join("pruefstand/tokens").join(format!("{}.json", &key[..24]))
}

pub fn read(file: &Path) -> Option<Grant> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

pub fn write(file: &Path, grant: &Grant) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    // A temporary file is private from its first byte on.
    let mut temporary = tempfile::NamedTempFile::new_in(folder)?;
    temporary.write_all(&serde_json::to_vec_pretty(grant)?)?;
    temporary.persist(file)?;
    Ok(())
}
