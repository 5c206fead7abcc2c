//! Renders a judged run. Text from a server is escaped here, for each format in its own way.

mod json;
mod rerun;
mod results;
mod text;
mod words;

use std::path::Path;

use pruefstand_core::Judgement;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// With colour codes, for the caller to strip where there is no terminal.
    Text,
    /// The same without a suite's table.
    Summary,
    Json,
    /// Promptfoo's shape. A run without a suite falls back to our JSON.
    Results,
    ResultLines,
    Csv,
}

/// `folder` is where the run is saved, and empty if it is not.
pub fn render(judgement: &Judgement, folder: &Path, format: Format) -> String {
    match (format, &judgement.suite) {
        (Format::Text | Format::Summary, _) => text::render(judgement, folder, format == Format::Text),
        (Format::Results, Some(suite)) => results::whole(suite, judgement.verdict()),
        (Format::ResultLines, Some(suite)) => results::lines(suite),
        (Format::Csv, Some(suite)) => results::table(suite),
        (Format::Json | Format::Results, _) => json::render(judgement, folder),
        (Format::ResultLines | Format::Csv, None) => String::new(),
    }
}
