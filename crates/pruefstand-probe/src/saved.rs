//! Reads a manifest from a file: one of ours, a bare `tools/list` result, or its JSON-RPC envelope.

use std::path::Path;

use pruefstand_core::Manifest;
use pruefstand_core::json::{self, Raw, TooComplex};

const MAX_MIB: u64 = 64;

pub struct Saved {
    pub manifest: Manifest,
    pub text: String,
}

pub fn read(path: &Path) -> Result<Saved, String> {
    let problem = |why: &dyn std::fmt::Display| format!("{}: {why}", path.display());
    if path.metadata().map_err(|error| problem(&error))?.len() > MAX_MIB << 20 {
        return Err(problem(&format_args!("it is larger than {MAX_MIB} MiB")));
    }
    let text =
        std::fs::read_to_string(path).map_err(|error| problem(&format_args!("{error}; it must be JSON in UTF-8")))?;
    let raw = Raw::parse(text.trim_start_matches('\u{feff}'))
        .map_err(|error| problem(&format_args!("it is not JSON: {error}")))?;
    // Entries are looked at one by one, so only their depth needs a limit.
    if json::measure(raw.text().as_bytes()) == Err(TooComplex::Depth) {
        return Err(problem(&format_args!("it {}", TooComplex::Depth)));
    }
    let mut manifest = if raw.text().starts_with('[') { Manifest::of_tools(&raw) } else { Manifest::from_raw(&raw) };
    if let Some(result) = manifest.field("result").filter(|_| manifest.lists.is_empty()) {
        manifest = Manifest::from_raw(result);
    }
    if manifest.lists.is_empty() && manifest.field("instructions").is_none() {
        return Err(problem(&"it is no manifest: it has no list of tools, prompts or resources"));
    }
    Ok(Saved { manifest, text })
}
