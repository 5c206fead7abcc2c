//! Standard output holds the report and nothing else. Progress and errors go to standard error.

use std::collections::BTreeMap;
use std::io::{ErrorKind, IsTerminal, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use indicatif::ProgressBar;
use pruefstand_core::text::{list, visible};
use pruefstand_core::trial::Trial;
use pruefstand_core::{Judgement, Verdict, run};
use pruefstand_report::{Format, render, write_results};

use crate::cli::{self, Output};

/// Without a terminal, a line of progress is printed at most this often.
const LOG_INTERVAL: Duration = Duration::from_secs(5);

fn format_of(path: &Path, output: &Output) -> anyhow::Result<Format> {
    match path.extension().and_then(|extension| extension.to_str()).map(str::to_ascii_lowercase).as_deref() {
        Some("json") if path.to_string_lossy().ends_with(".sarif.json") => Ok(Format::Sarif),
        Some("json") if output.is_of_suite => Ok(Format::Results),
        Some("yaml" | "yml") if output.has_rows => Ok(Format::Results),
        Some("jsonl") if output.has_rows => Ok(Format::ResultLines),
        Some("csv") if output.has_rows => Ok(Format::Csv),
        Some("json") => Ok(Format::Json),
        Some("txt") => Ok(Format::Text),
        Some("html" | "htm") => Ok(Format::Html),
        Some("sarif") => Ok(Format::Sarif),
        Some("xml") => Ok(Format::Junit),
        Some("md") => Ok(Format::Markdown),
        _ => bail!(
            "-o {}: the name must end in .html, .sarif, .xml, .md, .json or .txt{}",
            path.display(),
            if output.has_rows { ", or in .jsonl or .csv for the rows" } else { "" }
        ),
    }
}

/// Finds a mistake in the flags before the run, not after it.
pub fn check(output: &Output) -> anyhow::Result<()> {
    for path in &output.outputs {
        format_of(path, output)?;
        let folder = path.parent().filter(|folder| *folder != Path::new(""));
        ensure!(folder.is_none_or(Path::is_dir), "-o {}: that folder does not exist", path.display());
    }
    Ok(())
}

pub fn deliver(judgement: &Judgement, folder: &Path, output: &Output) -> anyhow::Result<Verdict> {
    let (verdict, render) = (judgement.verdict(), |format| Ok(render(judgement, folder, format)?));
    show(output, render)?;
    for path in &output.outputs {
        match (format_of(path, output)?, &judgement.suite) {
            (Format::Results, Some(suite)) => save(path, |file| write_results(suite, verdict, file))?,
            (format, _) => save_text(path, format, &render(format)?)?,
        }
    }
    Ok(verdict)
}

/// To standard output and to each file, in the format of each.
pub fn write(output: &Output, render: impl Fn(Format) -> anyhow::Result<String>) -> anyhow::Result<()> {
    show(output, &render)?;
    output.outputs.iter().try_for_each(|path| {
        let format = format_of(path, output)?;
        save_text(path, format, &render(format)?)
    })
}

fn save(path: &Path, write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> anyhow::Result<()> {
    run::replace_file_with(path, write).with_context(|| format!("cannot write {}", path.display()))
}

fn save_text(path: &Path, format: Format, report: &str) -> anyhow::Result<()> {
    match format {
        Format::Text => save(path, |file| write!(file, "{}", anstream::adapter::strip_str(report))),
        _ => save(path, |file| file.write_all(report.as_bytes())),
    }
}

fn show(output: &Output, render: impl Fn(Format) -> anyhow::Result<String>) -> anyhow::Result<()> {
    print(&render(match output.format {
        cli::Format::Text if output.has_no_table => Format::Summary,
        cli::Format::Text => Format::Text,
        cli::Format::Json => Format::Json,
        cli::Format::Html => Format::Html,
        cli::Format::Sarif => Format::Sarif,
        cli::Format::Junit => Format::Junit,
        cli::Format::Markdown => Format::Markdown,
    })?)
}

/// A reader that has seen enough, such as `head`, does not change the exit code.
pub fn print(text: &str) -> anyhow::Result<()> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write to standard output"),
        _ => Ok(()),
    }
}

/// Says on standard error why there is nothing for standard output.
pub fn explain(judgement: &Judgement, folder: &Path) {
    anstream::eprint!("{}", render(judgement, folder, Format::Text).unwrap_or_default());
}

pub fn complain(error: &anyhow::Error) {
    for (index, line) in format!("{error:#}").lines().enumerate() {
        eprintln!("{}{}", if index == 0 { "error: " } else { "" }, visible(line));
    }
}

pub struct Progress {
    spinner: Option<ProgressBar>,
    last_line: Mutex<Option<Instant>>,
}

impl Progress {
    pub fn new() -> Self {
        let spinner = std::io::stderr().is_terminal().then(ProgressBar::new_spinner);
        spinner.iter().for_each(|spinner| spinner.enable_steady_tick(Duration::from_millis(100)));
        Self { spinner, last_line: Mutex::new(None) }
    }

    pub fn hidden() -> Self {
        Self { spinner: Some(ProgressBar::hidden()), last_line: Mutex::new(None) }
    }

    /// Something to call with each trial that has ended.
    pub fn count_trials(self: Arc<Self>, planned: u32) -> Box<dyn Fn(&Trial) + Send + Sync> {
        const REDRAW: Duration = Duration::from_millis(100);
        let (began, state) = (Instant::now(), Mutex::new((BTreeMap::<&str, u32>::new(), Instant::now())));
        Box::new(move |trial| {
            let Ok(mut state) = state.lock() else { return };
            let (counts, drawn) = &mut *state;
            *counts.entry(trial.state()).or_default() += 1;
            if drawn.elapsed() > if self.spinner.is_some() { REDRAW } else { LOG_INTERVAL } {
                *drawn = Instant::now();
                let done: u32 = counts.values().sum();
                let left = began.elapsed().as_secs() * u64::from(planned.saturating_sub(done)) / u64::from(done);
                let states = list(counts.iter().map(|(state, count)| format!("{count} {state}")), 3);
                self.show(&format!("{done} of {planned} runs"), &format!("{states}; about {left} s left"));
            }
        })
    }

    pub fn show(&self, server: &str, doing: &str) {
        let message = format!("{}: {doing}", visible(server));
        if let Some(spinner) = &self.spinner {
            spinner.set_message(message);
        } else if let Some(mut last) =
            self.last_line.lock().ok().filter(|last| last.is_none_or(|last| last.elapsed() > LOG_INTERVAL))
        {
            *last = Some(Instant::now());
            _ = writeln!(std::io::stderr(), "{message}");
        }
    }

    pub fn clear(&self) {
        self.spinner.iter().for_each(ProgressBar::finish_and_clear);
    }
}
