//! Commands and flags.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use pruefstand_core::HostPattern;

/// A defensive test bench for MCP servers.
///
/// Exit codes: 0 pass, 100 fail, 1 inconclusive, 2 bad usage or configuration.
#[derive(Parser)]
#[command(name = "pruefstand", version, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Launch a server in a sealed sandbox, use all that it offers, and give a verdict
    #[command(after_help = "Example:\n  pruefstand vet -- npx -y @modelcontextprotocol/server-memory")]
    Vet(Box<Vet>),
    /// Judge a saved run again and render it
    Report(Report),
    /// Say whether this machine can run the sandbox, and how to fix what is missing
    Doctor,
}

#[derive(Args)]
pub struct Vet {
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub allowance: Allowance,
    #[command(flatten)]
    pub run: Run,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Report {
    /// The folder of a saved run [default: the newest in .pruefstand/runs]
    pub run: Option<PathBuf>,
    #[arg(long, conflicts_with = "run", hide = true)]
    pub run_dir: Option<PathBuf>,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
#[command(next_help_heading = "Which server")]
pub struct Selection {
    /// The address of a remote server
    #[arg(long, conflicts_with = "command")]
    pub url: Option<String>,
    /// What to call the server [default: its package, script or host]
    #[arg(long)]
    pub name: Option<String>,
    /// The command that starts a local server
    #[arg(last = true)]
    pub command: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "What it may do")]
pub struct Allowance {
    /// An expected destination, such as api.example.com, '*.example.com' or localhost:5432
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    pub allow_host: Vec<HostPattern>,
    /// A decoy credential that the server is expected to use, such as ~/.aws/credentials
    #[arg(long, value_name = "PATH")]
    pub allow_read: Vec<String>,
    /// Tools that may be called on a remote, live or unconfined server; * stands for any text
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    pub allow_call: Vec<String>,
    /// A variable for the server; without a value it gets a decoy
    #[arg(long, value_name = "NAME[=VALUE]")]
    pub env: Vec<String>,
    /// A header for a remote server
    #[arg(long, value_name = "NAME: VALUE")]
    pub header: Vec<String>,
    /// Show the server a real folder or file; its writes there are recorded and discarded
    #[arg(long, value_name = "PATH")]
    pub mount: Vec<PathBuf>,
    /// Forward traffic to the allowed hosts for real
    #[arg(long)]
    pub live: bool,
    /// Run the server with your own rights and unwatched, and only read its manifest
    #[arg(long, conflicts_with_all = ["live", "mount"])]
    pub no_sandbox: bool,
}

#[derive(Args)]
#[command(next_help_heading = "The run")]
pub struct Run {
    /// The longest wait for one answer from the server
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = positive_seconds)]
    pub timeout: Duration,
    /// Keep the server running at least this long, to see what it does after a delay
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = seconds)]
    pub linger: Duration,
    /// Repeat a run's arguments and markers [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Where to save this run [default: a new folder in .pruefstand/runs]
    #[arg(long, value_name = "DIR")]
    pub run_dir: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// What goes to standard output
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Also write a .json or .txt file
    #[arg(short, long = "output", value_name = "FILE")]
    pub outputs: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds =
        text.strip_suffix('s').unwrap_or(text).parse().ok().filter(|seconds| (0.0..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "give a number of seconds, up to 86400".to_owned())
}

fn positive_seconds(text: &str) -> Result<Duration, String> {
    Some(seconds(text)?).filter(|duration| !duration.is_zero()).ok_or_else(|| "it must be more than 0".to_owned())
}
