//! Gathers a server's runs, fills in the approval checklist from them, and signs the result.

mod checklist;
mod envelope;
mod judgement;
mod page;
mod references;
mod runs;
pub mod seal;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use pruefstand_core::Verdict;
use pruefstand_core::lock::Approval;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::checklist::{Point, State};
use crate::runs::Run;
pub use crate::runs::concerns;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}: {1}")]
    File(PathBuf, std::io::Error),
    #[error(transparent)]
    Run(#[from] pruefstand_core::run::Error),
    #[error(transparent)]
    Lock(#[from] pruefstand_core::lock::Error),
    #[error(transparent)]
    Page(#[from] pruefstand_report::template::Error),
    #[error("{0}")]
    Usage(String),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[default]
    En,
    De,
}

/// One text in both languages.
#[derive(Debug, Clone, Serialize)]
struct Phrase {
    en: String,
    de: String,
}

/// Writes each rate as in German: `56,1 %`.
fn with_commas(text: &str) -> String {
    static RATE: LazyLock<Regex> = LazyLock::new(|| pruefstand_core::text::pattern(r"([0-9]+)(?:\.([0-9]+))?%"));
    RATE.replace_all(text, "$1,$2 %").replace(", %", " %")
}

macro_rules! say {
    ($en:literal, $de:literal) => {
        $crate::Phrase { en: format!($en), de: $crate::with_commas(&format!($de)) }
    };
}
pub(crate) use say;

/// What no trace holds. A signature vouches for it, and `verify` cannot work it out again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Surroundings {
    pub made: jiff::Timestamp,
    /// Whether the configuration has the server as the lock does.
    pub is_entry_approved: bool,
    /// Whether git has the lock as it stands. `None` outside a repository.
    pub is_lock_committed: Option<bool>,
    /// A CI file that runs `check`.
    pub ci_file: Option<String>,
    /// By suite file, the digests of what makes its agent today.
    pub agents: BTreeMap<String, BTreeMap<String, String>>,
    pub audit: Option<AuditLog>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AuditLog {
    pub entries: u64,
    pub head: String,
    pub is_whole: bool,
}

pub struct Dossier {
    server: String,
    approval: Option<Approval>,
    surroundings: Surroundings,
    /// Newest first.
    runs: Vec<Run>,
    points: [Point; 7],
}

impl Dossier {
    /// `fingerprint` reads a suite file that `surroundings` does not have yet.
    pub fn gather(
        server: &str,
        approval: Option<Approval>,
        folders: &[PathBuf],
        mut surroundings: Surroundings,
        fingerprint: impl Fn(&str) -> BTreeMap<String, String>,
    ) -> Result<Self, Error> {
        let mut runs = folders.iter().map(|folder| Run::read(folder, server)).collect::<Result<Vec<_>, _>>()?;
        runs.sort_by(|a, b| (b.started, &b.sha256).cmp(&(a.started, &a.sha256)));
        runs.dedup_by(|a, b| a.sha256 == b.sha256);
        for plan in runs.iter().filter_map(Run::suite).map(|suite| &suite.plan).filter(|plan| !plan.agent.is_empty()) {
            surroundings.agents.entry(plan.source.clone()).or_insert_with(|| fingerprint(&plan.source));
        }
        runs::rank(&mut runs, approval.as_ref(), &surroundings);
        let points = checklist::fill_in(server, approval.as_ref(), &surroundings, &runs);
        Ok(Self { server: server.to_owned(), approval, surroundings, runs, points })
    }

    /// A pass needs every point met and every current run passed.
    pub fn verdict(&self) -> Verdict {
        let of_points = self.points.iter().map(|point| match point.state {
            State::Met => Verdict::Pass,
            State::NotShown => Verdict::Inconclusive,
            State::NotMet => Verdict::Fail,
        });
        let of_runs = self.runs.iter().filter(|run| run.is_current()).map(|run| run.judgement.verdict());
        of_points.chain(of_runs).max().unwrap_or(Verdict::Inconclusive)
    }
}
