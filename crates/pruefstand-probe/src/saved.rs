//! Reads the files that the user names.

use std::path::Path;

use pruefstand_core::Manifest;

const MAX_MIB: u64 = 64;

/// Without a byte order mark. The error names the file.
pub fn text(path: &Path) -> Result<String, String> {
    let problem = |why: &dyn std::fmt::Display| format!("{}: {why}", path.display());
    if path.metadata().map_err(|error| problem(&error))?.len() > MAX_MIB << 20 {
        return Err(problem(&format_args!("it is larger than {MAX_MIB} MiB")));
    }
    let text =
        std::fs::read_to_string(path).map_err(|error| problem(&format_args!("{error}; save it as UTF-8 text")))?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

pub fn manifest(path: &Path) -> Result<Manifest, String> {
    Manifest::from_text(&text(path)?).map_err(|why| format!("{}: {why}", path.display()))
}
