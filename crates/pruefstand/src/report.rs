//! `pruefstand report`

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use clap::Args;
use pruefstand_checks::{Judge, changes};
use pruefstand_core::{Judgement, Verdict, run};

use crate::cli::Output;
use crate::{dossier, output};

#[derive(Args)]
pub struct Report {
    /// The folder of a saved run, or an earlier and a later one to compare [default: the newest in .pruefstand/runs]
    #[arg(value_name = "RUN")]
    runs: Vec<PathBuf>,
    #[arg(long, hide = true)]
    run_dir: Option<PathBuf>,
    #[command(flatten)]
    dossier: dossier::Flags,
    #[command(flatten)]
    output: Output,
}

pub fn run(mut arguments: Report) -> anyhow::Result<Verdict> {
    arguments.runs.extend(arguments.run_dir);
    if arguments.dossier.is_wanted {
        return dossier::run(&arguments.dossier, arguments.runs, &arguments.output);
    }
    let Report { runs, mut output, .. } = arguments;
    let (folder, judgement) = match &runs[..] {
        [] | [_] => {
            let folder = runs.first().cloned().or_else(|| run::newest().next());
            let folder = folder.with_context(|| format!("there is no run in {}; name the folder of one", run::RUNS))?;
            let judgement = judge(&folder)?;
            (folder, judgement)
        }
        [old, new] => {
            let with_pins =
                |folder| run::open(folder).map(|(header, events)| Judge::new(&header).keeping_pins().replay(events));
            let (earlier, later) = (with_pins(old)?, with_pins(new)?);
            (new.clone(), Judgement { changes: Some(changes::between(&earlier, &later)), ..later })
        }
        _ => bail!("name one run, or two to compare; `pruefstand merge` joins shards"),
    };
    output.has_rows = judgement.suite.is_some();
    output::check(&output)?;
    output::deliver(&judgement, &folder, &output)
}

pub fn judge(folder: &Path) -> anyhow::Result<Judgement> {
    let (header, events) = run::open(folder)?;
    Ok(Judge::new(&header).replay(events))
}
