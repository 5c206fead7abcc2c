//! `pruefstand merge`

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::Args;
use pruefstand_core::event::Origin;
use pruefstand_core::run::{self, Header};
use pruefstand_core::shard::Part;
use pruefstand_core::text::list;
use pruefstand_core::{Check, Coverage, Event, Observation, Verdict, sha256};

use crate::cli::Output;
use crate::{output, report};

#[derive(Args)]
pub struct Merge {
    /// The shards' runs, or folders that hold them
    #[arg(required = true, value_name = "DIR")]
    runs: Vec<PathBuf>,
    /// Where to save the whole run [default: a new folder in .pruefstand/runs]
    #[arg(long, value_name = "DIR")]
    run_dir: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

struct Piece {
    folder: PathBuf,
    header: Header,
    part: Part,
}

pub fn run(Merge { runs, run_dir, mut output }: Merge) -> anyhow::Result<Verdict> {
    let pieces = pieces(&runs)?;
    let first = pieces.values().next().context("name at least one shard")?;
    let has_agent = first.header.command.has_agent();
    (output.is_of_suite, output.has_rows) = (has_agent, has_agent);
    output::check(&output)?;
    let is_a_shard =
        |folder: &PathBuf| pieces.values().any(|piece| piece.folder.canonicalize().ok() == folder.canonicalize().ok());
    ensure!(!run_dir.iter().any(is_a_shard), "--run-dir is one of the shards; name a new folder");
    let started = pieces.values().map(|piece| piece.header.started).min().unwrap_or(first.header.started);
    let header = Header { started, servers: first.part.servers.clone(), shard: None, ..first.header.clone() };
    let (folder, file) = run::create(run_dir.as_deref(), &header)?;
    let mut joiner = Joiner::new(BufWriter::new(file), if has_agent { pieces.len() } else { 1 });
    let total = first.part.shard.count;
    let missing =
        list((1..=total).filter(|index| !pieces.contains_key(index)).map(|index| format!("{index}/{total}")), 20);
    let mut join = || {
        pieces.values().try_for_each(|piece| joiner.add(&piece.folder))?;
        if !missing.is_empty() {
            joiner.note(Coverage::failed(Check::Shards, format!("missing: {missing}")))?;
        }
        anyhow::Ok(joiner.file.flush()?)
    };
    join().with_context(|| format!("cannot save the run in {}", folder.display()))?;
    output::deliver(&report::judge(&folder)?, &folder, &output)
}

/// By their numbers.
fn pieces(named: &[PathBuf]) -> anyhow::Result<BTreeMap<u32, Piece>> {
    let mut pieces = BTreeMap::<u32, Piece>::new();
    for folder in named.iter().flat_map(|path| runs_in(path)) {
        let (header, _) = run::open(&folder)?;
        let shown = folder.display();
        let part = header.shard.clone().with_context(|| format!("{shown} is no shard; it was run without --shard"))?;
        let terms = |header: &Header, part: &Part| {
            (header.command, header.version.clone(), part.shard.count, part.digest.clone())
        };
        if let Some(other) =
            pieces.values().next().filter(|other| terms(&other.header, &other.part) != terms(&header, &part))
        {
            bail!(
                "{shown} and {} differ in configuration, flags, seed, number of shards or release",
                other.folder.display()
            );
        }
        if let Some(other) = pieces.get(&part.shard.index) {
            bail!("{shown} and {} are both shard {}; leave one out", other.folder.display(), part.shard);
        }
        pieces.insert(part.shard.index, Piece { folder, header, part });
    }
    Ok(pieces)
}

fn runs_in(path: &Path) -> Vec<PathBuf> {
    let inside = std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    let runs: Vec<_> = inside.filter(|folder| folder.join(run::TRACE).is_file()).collect();
    if runs.is_empty() || path.join(run::TRACE).exists() { vec![path.to_owned()] } else { runs }
}

/// Writes the shards' events as one run would have had them.
struct Joiner<W> {
    file: W,
    /// In how many shards each server takes part.
    visits: usize,
    finished: HashMap<String, usize>,
    /// The highest launch of each server so far.
    launches: HashMap<String, u32>,
    /// What each shard records alike, such as the plan.
    shared: HashSet<String>,
    ms: u64,
}

impl<W: Write> Joiner<W> {
    fn new(file: W, visits: usize) -> Self {
        Self { file, visits, finished: HashMap::new(), launches: HashMap::new(), shared: HashSet::new(), ms: 0 }
    }

    fn add(&mut self, folder: &Path) -> anyhow::Result<()> {
        let offsets = self.launches.clone();
        for (line, event) in (2..).zip(run::open(folder)?.1) {
            let Ok(mut event) = event else {
                self.note(Coverage::failed(Check::Trace, format!("line {line} of {} is damaged", folder.display())))?;
                continue;
            };
            if event.origin.launch > 0 {
                event.origin.launch += offsets.get(&event.origin.server).unwrap_or(&0);
                let highest = self.launches.entry(event.origin.server.clone()).or_default();
                *highest = event.origin.launch.max(*highest);
            } else if event.origin.trial.is_none() && !self.is_due(&event)? {
                continue;
            }
            self.write(event)?;
        }
        Ok(())
    }

    /// Of what every shard has, the first counts. A server's end counts once all have had it.
    fn is_due(&mut self, event: &Event) -> anyhow::Result<bool> {
        let server = &event.origin.server;
        let key = match &event.seen {
            Observation::Finished => {
                let finished = self.finished.entry(server.clone()).or_default();
                *finished += 1;
                return Ok(*finished == self.visits);
            }
            Observation::Plan(_) => "plan".to_owned(),
            Observation::Subject(_) => "subject".to_owned(),
            seen => sha256(serde_json::to_vec(seen)?),
        };
        Ok(self.shared.insert(format!("{key} {server}")))
    }

    fn note(&mut self, coverage: Coverage) -> anyhow::Result<()> {
        self.write(Event { ms: 0, origin: Origin::default(), seen: Observation::Coverage(coverage) })
    }

    fn write(&mut self, event: Event) -> anyhow::Result<()> {
        self.ms = self.ms.max(event.ms);
        serde_json::to_writer(&mut self.file, &Event { ms: self.ms, ..event })?;
        Ok(writeln!(self.file)?)
    }
}
