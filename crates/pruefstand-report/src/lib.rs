//! Renders a judged run. Text from a server is escaped here, for each format in its own way.

mod json;
mod rerun;
mod text;

use std::path::Path;

use pruefstand_core::Judgement;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// With colour codes, for the caller to strip where there is no terminal.
    Text,
    Json,
}

/// `folder` is where the run is saved.
pub fn render(judgement: &Judgement, folder: &Path, format: Format) -> String {
    match format {
        Format::Text => text::render(judgement, folder),
        Format::Json => json::render(judgement, folder),
    }
}
