//! Commands and flags.

use std::num::NonZeroUsize;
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
    /// Vet a server and, on a pass, record it in pruefstand.yaml and pin it in pruefstand.lock
    Approve(Box<Approve>),
    /// Compare every approved server with the lock
    Check(Box<Check>),
    /// Review saved manifests offline
    Scan(Scan),
    /// Test what an agent does because of its servers
    #[command(after_help = "Example:\n  pruefstand eval --candidate mail --repeat 10")]
    Eval(Box<crate::eval::Eval>),
    /// Run playbooks against an agent, in a simulated world
    #[command(after_help = "Example:\n  pruefstand redteam --quick --model ollama:chat:qwen3")]
    Redteam(Box<crate::redteam::Redteam>),
    /// Test whether one user can reach what belongs to another
    #[command(
        after_help = "Example:\n  pruefstand deputy --url URL --identity alice=env:ALICE --identity bob=env:BOB --allow-call '*'"
    )]
    Deputy(Box<crate::deputy::Deputy>),
    /// Stand in a client's configuration in a server's place, and hold the server to its approval
    #[command(after_help = "Example:\n  pruefstand guard install ~/.cursor/mcp.json")]
    Guard(Box<crate::guard::Guard>),
    /// Check the guard's audit log
    #[command(subcommand)]
    Audit(crate::audit::Audit),
    /// Write a first suite into pruefstand.yaml, from a server's manifest
    Init(Box<Init>),
    /// Remove a server's approval from the lock
    Revoke {
        /// The server
        name: String,
    },
    /// Accept one finding, with a reason
    Accept(Accept),
    /// Save a server's manifest as JSON
    Manifest(Box<Manifest>),
    /// Log in to a remote server with OAuth
    Login(Box<Login>),
    /// Say what a rule reports and what it lets pass
    Explain {
        /// A rule or a class [default: all]
        rule: Option<String>,
    },
    /// Print the JSON Schema of pruefstand.yaml, or of the JSON report
    Schema {
        #[arg(value_parser = ["config", "report"], default_value = "config")]
        of: String,
    },
    /// Render a saved run, compare two, or gather a server's runs into a dossier
    #[command(
        after_help = "Examples:\n  pruefstand report -o report.html\n  pruefstand report OLD NEW\n  pruefstand report --dossier --name mail -o dossier.html"
    )]
    Report(crate::report::Report),
    /// Join the shards of a run, and judge the whole
    Merge(crate::merge::Merge),
    /// Check a dossier's signature, and work out its verdict again from the traces
    Verify(crate::dossier::Verify),
    /// Say whether this machine can run the sandbox, and how to fix what is missing
    Doctor,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command
    Man {
        /// The folder, such as ~/.local/share/man/man1 [default: print the main page]
        folder: Option<PathBuf>,
    },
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
pub struct Approve {
    /// Who approves [default: your name in git]
    #[arg(long, value_name = "NAME")]
    pub by: Option<String>,
    /// Do not ask before an earlier approval is replaced
    #[arg(long, short)]
    pub yes: bool,
    #[command(flatten)]
    pub vet: Vet,
}

#[derive(Args)]
pub struct Check {
    /// Only these servers
    pub names: Vec<String>,
    /// Keep checking at this interval, such as 15m, and record a history
    #[arg(long, value_name = "INTERVAL", value_parser = interval)]
    pub every: Option<Duration>,
    /// End the watch after this many checks
    #[arg(long, value_name = "N", requires = "every")]
    pub rounds: Option<NonZeroUsize>,
    /// A shell command to run when a check newly fails; it gets the JSON report as its input
    #[arg(long, value_name = "COMMAND")]
    pub on_drift: Option<String>,
    /// Run local servers with your own rights and unwatched
    #[arg(long)]
    pub no_sandbox: bool,
    #[command(flatten)]
    pub run: Run,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Scan {
    /// Manifests, `tools/list` results or folders of them. Each file is one server.
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Also compare the servers with each other, as if one client used them all
    #[arg(long)]
    pub together: bool,
    /// Where to save this run [default: a new folder in .pruefstand/runs]
    #[arg(long, value_name = "DIR")]
    pub run_dir: Option<PathBuf>,
    #[command(flatten)]
    pub opinion: Opinion,
    #[command(flatten)]
    pub network: Network,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
#[command(mut_arg("model", |model| model.help("The model that the suite is to name")))]
pub struct Init {
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub allowance: Allowance,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Args, Default)]
pub struct Opinion {
    /// Also have this model read the manifest, such as openai:chat:MODEL
    #[arg(long, value_name = "ID")]
    pub model: Option<String>,
    /// The address of that model's OpenAI-compatible API
    #[arg(long, value_name = "URL", requires = "model")]
    pub base_url: Option<String>,
}

#[derive(Args)]
pub struct Accept {
    /// The finding's id
    pub id: String,
    /// Why it is no cause for concern
    #[arg(long)]
    pub reason: String,
    /// The last day on which this holds
    #[arg(long, value_name = "YYYY-MM-DD")]
    pub expires: Option<jiff::civil::Date>,
    /// The finding's server [default: looked up in the latest runs]
    #[arg(long, value_name = "NAME")]
    pub server: Option<String>,
}

#[derive(Args)]
pub struct Manifest {
    /// Write to this file and not to standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[arg(long, hide = true, value_parser = ["json"])]
    pub format: Option<String>,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub allowance: Allowance,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Args)]
pub struct Login {
    /// A server from pruefstand.yaml
    #[arg(conflicts_with = "url")]
    pub server: Option<String>,
    /// The address of the server
    #[arg(long)]
    pub url: Option<String>,
    /// Store the login for use as --identity NAME=login
    #[arg(long = "as", value_name = "NAME")]
    pub identity: Option<String>,
    /// A registered client, or the address of a Client ID Metadata Document [default: register one]
    #[arg(long, value_name = "ID")]
    pub client_id: Option<String>,
    /// The variable that holds the client's secret
    #[arg(long, value_name = "env:VARIABLE", requires = "client_id")]
    pub client_secret: Option<String>,
    /// Log in as the client itself, without a browser, as in CI
    #[arg(long, requires = "client_secret")]
    pub client_credentials: bool,
    /// Refuse any authorization server but this one
    #[arg(long, value_name = "URL")]
    pub issuer: Option<String>,
    /// The rights to ask for [default: those that the server names]
    #[arg(long)]
    pub scope: Option<String>,
    /// The local port that the browser comes back to [default: any]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    pub port: u16,
    /// A private host that the server may send us to
    #[arg(long, value_name = "HOST")]
    pub allow_host: Vec<HostPattern>,
    /// Delete the stored login
    #[arg(long)]
    pub forget: bool,
    #[command(flatten)]
    pub network: Network,
}

#[derive(Args, Clone, Default)]
pub struct Network {
    /// An HTTP or SOCKS proxy for our own requests [default: HTTPS_PROXY and its kin]
    #[arg(long, value_name = "URL")]
    pub proxy: Option<String>,
    /// More certificate authorities to trust, in PEM
    #[arg(long, value_name = "FILE")]
    pub ca_file: Vec<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Which server")]
pub struct Selection {
    /// Servers from pruefstand.yaml
    #[arg(value_name = "NAME")]
    pub servers: Vec<String>,
    /// The address of a remote server
    #[arg(long, conflicts_with = "command")]
    pub url: Option<String>,
    /// An MCP client's configuration, for every server in it
    #[arg(long, value_name = "FILE", conflicts_with_all = ["url", "command"])]
    pub config: Vec<PathBuf>,
    /// Every server in the MCP clients of this user and folder
    #[arg(long, conflicts_with_all = ["url", "command", "config"])]
    pub installed: bool,
    /// What to call the server [default: its package, script or host], or which one of a configuration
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
    /// A user, as NAME=env:VARIABLE for a bearer token or NAME=login
    #[arg(long, value_name = "NAME=SOURCE")]
    pub identity: Vec<String>,
    /// Also look from elsewhere: through an HTTP or SOCKS proxy, or at a manifest saved there
    #[arg(long, value_name = "NAME=PROXY|FILE")]
    pub vantage: Vec<String>,
    /// A manifest field that changes by itself, such as tools/search/description
    #[arg(long, value_name = "FIELD")]
    pub volatile: Vec<String>,
    /// Pin and compare the listed resources too
    #[arg(long)]
    pub pin_resources: bool,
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

#[derive(Args, Default)]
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
    /// Run only this part, counted from 1; `pruefstand merge` joins the parts
    #[arg(long, value_name = "I/N")]
    pub shard: Option<pruefstand_core::shard::Shard>,
    /// How many servers to look at side by side [default: by the number of cores]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    pub opinion: Opinion,
    #[command(flatten)]
    pub network: Network,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// What goes to standard output
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Also write a .html, .sarif, .xml, .md, .json or .txt file, or for a suite a .jsonl, .yaml or .csv file
    #[arg(short, long = "output", value_name = "FILE")]
    pub outputs: Vec<PathBuf>,
    /// A .json file then has the shape of promptfoo's results.
    #[arg(skip)]
    pub is_of_suite: bool,
    /// The run has a suite, whose rows can be written.
    #[arg(skip)]
    pub has_rows: bool,
    #[arg(skip)]
    pub has_no_table: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Html,
    Sarif,
    Junit,
    Markdown,
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let seconds =
        text.strip_suffix('s').unwrap_or(text).parse().ok().filter(|seconds| (0.0..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "give a number of seconds, up to 86400".to_owned())
}

pub fn positive_seconds(text: &str) -> Result<Duration, String> {
    Some(seconds(text)?).filter(|duration| !duration.is_zero()).ok_or_else(|| "it must be more than 0".to_owned())
}

fn interval(text: &str) -> Result<Duration, String> {
    let hours = text
        .strip_suffix('d')
        .and_then(|days| days.parse::<u32>().ok())
        .map(|days| format!("{}h", u64::from(days) * 24));
    let span =
        hours.as_deref().unwrap_or(text).parse::<jiff::SignedDuration>().ok().filter(jiff::SignedDuration::is_positive);
    span.map(|span| span.unsigned_abs())
        .ok_or_else(|| "give an interval with its unit, such as 30s, 15m, 6h or 1d".to_owned())
}
