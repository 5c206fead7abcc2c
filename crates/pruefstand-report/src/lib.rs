//! Renders a judged run. Text from a server is escaped here, for each format in its own way.

mod html;
pub mod json;
mod junit;
pub mod rerun;
mod results;
mod sarif;
pub mod template;
mod text;
pub mod view;
pub mod words;

use std::path::Path;

use pruefstand_core::Judgement;

pub use crate::results::write as write_results;

/// The JSON Schema of [`Format::Json`].
pub const SCHEMA: &str = include_str!("../report.schema.json");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// With colour codes, for the caller to strip where there is no terminal.
    Text,
    /// The same without a suite's table.
    Summary,
    Json,
    Html,
    Sarif,
    Junit,
    Markdown,
    /// Promptfoo's shape, through [`write_results`]. A run without a suite falls back to our JSON.
    Results,
    ResultLines,
    Csv,
}

/// `folder` is where the run is saved, and empty if it is not.
pub fn render(judgement: &Judgement, folder: &Path, format: Format) -> Result<String, template::Error> {
    Ok(match (format, &judgement.suite) {
        (Format::Text | Format::Summary, _) => text::render(judgement, folder, format == Format::Text),
        (Format::Html, _) => html::render(judgement, folder)?,
        (Format::Markdown, _) => template::Pages::new().render("report.md", &view::of(judgement, folder))?,
        (Format::Junit, _) => junit::render(judgement)?,
        (Format::Sarif, _) => sarif::render(judgement, folder),
        (Format::ResultLines, Some(suite)) => results::lines(suite),
        (Format::Csv, Some(suite)) => results::table(suite),
        (Format::Json | Format::Results, _) => json::render(judgement, folder),
        (Format::ResultLines | Format::Csv, None) => String::new(),
    })
}
