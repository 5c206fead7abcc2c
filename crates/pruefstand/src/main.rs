//! The command line. Only this crate prints or picks an exit code.
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod cli;
mod doctor;
mod output;
mod report;
mod servers;
mod vet;

use std::process::ExitCode;

use clap::Parser;
use pruefstand_core::Verdict;

use crate::cli::{Cli, Command};

const BAD_USAGE: u8 = 2;

fn main() -> ExitCode {
    pruefstand_sandbox::run_if_init();
    ExitCode::from(match run(Cli::parse()) {
        Ok(Verdict::Pass) => 0,
        Ok(Verdict::Fail) => 100,
        Ok(Verdict::Inconclusive) => 1,
        Err(error) => {
            output::complain(&error);
            BAD_USAGE
        }
    })
}

fn run(cli: Cli) -> anyhow::Result<Verdict> {
    #[expect(deprecated, reason = "it lacks post-quantum key exchange, but builds far faster than the alternative")]
    let provider = rustls::crypto::ring::default_provider();
    _ = provider.install_default();
    let runtime = tokio::runtime::Runtime::new()?;
    let verdict = runtime.block_on(async {
        match cli.command {
            Command::Vet(arguments) => vet::run(*arguments).await,
            Command::Report(arguments) => report::run(&arguments),
            Command::Doctor => Ok(doctor::run().await),
        }
    });
    // A lookup that hangs must not hold up the exit.
    runtime.shutdown_timeout(std::time::Duration::from_millis(100));
    verdict
}
