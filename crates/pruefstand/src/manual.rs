//! `pruefstand completions` and `pruefstand man`

use std::path::Path;

use anyhow::Context;
use clap::CommandFactory;
use pruefstand_core::Verdict;

use crate::cli::Cli;
use crate::output;

pub fn completions(shell: clap_complete::Shell) -> anyhow::Result<Verdict> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "pruefstand", &mut script);
    output::print(&String::from_utf8(script)?).map(|()| Verdict::Pass)
}

pub fn pages(folder: Option<&Path>) -> anyhow::Result<Verdict> {
    if let Some(folder) = folder {
        std::fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
            .with_context(|| format!("cannot write to {}", folder.display()))?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(Cli::command()).render(&mut page)?;
        output::print(&String::from_utf8(page)?)?;
    }
    Ok(Verdict::Pass)
}
