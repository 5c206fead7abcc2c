//! Reads the files that the user names.

use std::path::Path;

use pruefstand_core::Manifest;

const MAX_MIB: u64 = 64;

/// UTF-8, or UTF-16 with a byte order mark. The error names the file.
pub fn text(path: &Path) -> Result<String, String> {
    let problem = |why: &dyn std::fmt::Display| format!("{}: {why}", path.display());
    if path.metadata().map_err(|error| problem(&error))?.len() > MAX_MIB << 20 {
        return Err(problem(&format_args!("it is larger than {MAX_MIB} MiB")));
    }
    let bytes = std::fs::read(path).map_err(|error| problem(&error))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed { Err(problem(&"it is not valid UTF-8; save it as UTF-8 text")) } else { Ok(text.into_owned()) }
}

pub fn manifest(path: &Path) -> Result<Manifest, String> {
    Manifest::from_text(&text(path)?).map_err(|why| format!("{}: {why}", path.display()))
}
