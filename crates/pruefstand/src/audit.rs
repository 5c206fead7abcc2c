//! `pruefstand audit verify`

use std::path::PathBuf;

use anyhow::Context;
use clap::Subcommand;
use pruefstand_core::Verdict;
use pruefstand_core::text::{list, visible};
use pruefstand_guard::audit;

use crate::output;

#[derive(Subcommand)]
pub enum Audit {
    /// Find entries that were edited, removed or reordered
    Verify {
        /// The log, after any that were moved away before it
        #[arg(value_name = "FILE", default_value = crate::guard::AUDIT_LOG)]
        files: Vec<PathBuf>,
        /// The hash of an entry that you have noted elsewhere, and that must still be there
        #[arg(long, value_name = "HASH")]
        head: Vec<String>,
    },
}

pub fn run(Audit::Verify { files, head }: &Audit) -> anyhow::Result<Verdict> {
    let named = || format!("cannot read {}", list(files.iter().map(|file| file.to_string_lossy()), 5));
    let found = audit::verify(files, head).with_context(named)?;
    let (verdict, mut text) = match found.entries {
        _ if !found.faults.is_empty() => (Verdict::Fail, "FAIL  the chain is broken\n".to_owned()),
        0 => (Verdict::Inconclusive, "INCONCLUSIVE  the log has no entry\n".to_owned()),
        entries => (
            Verdict::Pass,
            format!("PASS  entries 1 to {entries} form one chain. Note its head elsewhere: {}\n", found.head.hash),
        ),
    };
    text.extend(found.faults.iter().map(|fault| format!("  {}\n", visible(fault))));
    if found.torn > 0 && verdict != Verdict::Fail {
        text += &format!(
            "A kill or a full disk tore {}. Those calls were not made.\n",
            pruefstand_core::text::count(found.torn as usize, "line")
        );
    }
    output::print(&text).map(|()| verdict)
}
