//! The command line. Only this crate prints or picks an exit code.
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod approve;
mod audit;
mod check;
mod cli;
mod deputy;
mod doctor;
mod dossier;
mod eval;
mod explain;
mod flags;
mod guard;
mod init;
mod invocation;
mod login;
mod manual;
mod merge;
mod output;
mod project;
mod redteam;
mod report;
mod scan;
mod servers;
mod session;
mod vet;

use std::process::ExitCode;

use clap::Parser;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use pruefstand_core::Verdict;
use pruefstand_core::config::Config;
use tokio::runtime::Builder;

use crate::cli::{Cli, Command};

const BAD_USAGE: u8 = 2;

fn main() -> ExitCode {
    pruefstand_sandbox::run_if_init();
    pruefstand_suite::run_if_bridge();
    ExitCode::from(match run(parse()) {
        Ok(Verdict::Pass) => 0,
        Ok(Verdict::Fail) => 100,
        Ok(Verdict::Inconclusive) => 1,
        Err(error) => {
            output::complain(&error);
            BAD_USAGE
        }
    })
}

fn parse() -> Cli {
    Cli::try_parse().unwrap_or_else(|mut error| {
        // clap would advise passing the server's own flag as a value, which is not the cure.
        if error.kind() == ErrorKind::UnknownArgument && error.get(ContextKind::SuggestedArg).is_none() {
            let tip = "a server's command goes after --, as in `pruefstand vet -- npx -y SERVER`";
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
        error.exit()
    })
}

fn run(cli: Cli) -> anyhow::Result<Verdict> {
    pruefstand_mcp::set_up_tls();
    // For the guard, handing a message to another thread would cost more than checking it.
    let is_guard = matches!(cli.command, Command::Guard(_));
    let runtime =
        if is_guard { Builder::new_current_thread() } else { Builder::new_multi_thread() }.enable_all().build()?;
    let verdict = runtime.block_on(async {
        match cli.command {
            Command::Vet(arguments) => vet::run(*arguments).await,
            Command::Approve(arguments) => approve::run(*arguments).await,
            Command::Check(arguments) => check::run(*arguments).await,
            Command::Scan(arguments) => scan::run(arguments).await,
            Command::Eval(arguments) => eval::run(*arguments).await,
            Command::Redteam(arguments) => redteam::run(*arguments).await,
            Command::Deputy(arguments) => deputy::run(*arguments).await,
            Command::Guard(arguments) => guard::run(*arguments).await,
            Command::Audit(arguments) => audit::run(&arguments),
            Command::Init(arguments) => init::run(*arguments).await,
            Command::Revoke { name } => approve::revoke(&name),
            Command::Accept(arguments) => approve::accept(&arguments),
            Command::Manifest(arguments) => vet::save_manifest(*arguments).await,
            Command::Login(arguments) => login::run(*arguments).await,
            Command::Explain { rule } => explain::run(rule.as_deref()),
            Command::Schema { of } if of == "report" => {
                output::print(pruefstand_report::SCHEMA).map(|()| Verdict::Pass)
            }
            Command::Schema { .. } => {
                output::print(&format!("{:#}\n", pruefstand_suite::schema(Config::schema()))).map(|()| Verdict::Pass)
            }
            Command::Report(arguments) => report::run(arguments),
            Command::Verify(arguments) => dossier::verify(&arguments),
            Command::Doctor => Ok(doctor::run().await),
            Command::Merge(arguments) => merge::run(arguments),
            Command::Completions { shell } => manual::completions(shell),
            Command::Man { folder } => manual::pages(folder.as_deref()),
        }
    });
    // A lookup that hangs must not hold up the exit.
    runtime.shutdown_timeout(std::time::Duration::from_millis(100));
    verdict
}
