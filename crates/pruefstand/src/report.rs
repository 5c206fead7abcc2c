//! `pruefstand report`

use std::path::Path;

use anyhow::Context;
use pruefstand_checks::Judge;
use pruefstand_core::{Judgement, Verdict, run};

use crate::cli::Report;
use crate::output;

pub fn run(arguments: &Report) -> anyhow::Result<Verdict> {
    output::check(&arguments.output)?;
    let folder = arguments.run.clone().or_else(|| arguments.run_dir.clone()).or_else(|| run::newest().next());
    let folder = folder.with_context(|| format!("there is no run in {}; name the folder of one", run::RUNS))?;
    output::deliver(&judge(&folder)?, &folder, &arguments.output)
}

pub fn judge(folder: &Path) -> anyhow::Result<Judgement> {
    let (header, events) = run::open(folder)?;
    let mut judge = Judge::new(&header);
    for (line, event) in (2..).zip(events) {
        match event {
            Ok(event) => judge.observe(line, event),
            Err(error) => judge.lose(format!("line {line} of the trace is damaged: {error}")),
        }
    }
    Ok(judge.finish())
}
