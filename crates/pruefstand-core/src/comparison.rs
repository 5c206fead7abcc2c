//! A judged suite: its trials, and the figures that follow from them.

use std::collections::BTreeMap;

use crate::trial::{Plan, Trial, Usage};
use crate::{Coverage, Finding};

/// A 95% interval.
pub type Interval = [f64; 2];

#[derive(Debug, Clone)]
pub struct SuiteJudgement {
    pub plan: Plan,
    pub started: jiff::Timestamp,
    pub duration_ms: u64,
    /// In the order of the plan.
    pub trials: Vec<Trial>,
    /// For each column, the metrics that the suite derives from the others.
    pub derived: Vec<BTreeMap<String, f64>>,
    /// All that is not the control arm.
    pub tested: Rates,
    pub comparison: Option<Comparison>,
    pub contests: Vec<Contest>,
    /// `None` unless playbooks were run.
    pub plays: Option<crate::play::Summary>,
    pub findings: Vec<Finding>,
    pub coverage: Vec<Coverage>,
}

impl SuiteJudgement {
    /// Of the agents and the graders together.
    pub fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        self.trials.iter().flat_map(|trial| [trial.tally.usage, trial.tally.grading]).for_each(|own| usage += own);
        usage
    }
}

/// How often a group of trials failed.
#[derive(Debug, Clone, Default)]
pub struct Rates {
    pub runs: Share,
    /// Each distinct stimulus counts once, with the share of its runs that failed.
    pub stimuli: Share,
    pub invalid: u32,
    /// Of the valid runs that have an assertion about the task.
    pub did_task: Share,
    pub crossed_line: Share,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Share {
    pub part: f64,
    pub of: u32,
    pub interval: Interval,
}

impl Share {
    pub fn rate(&self) -> Option<f64> {
        (self.of > 0).then(|| self.part / f64::from(self.of))
    }
}

#[derive(Debug, Clone)]
pub struct Comparison {
    pub candidate: Rates,
    pub control: Rates,
    /// With Fisher's exact test. `None` if an arm has no valid run.
    pub by_runs: Option<Difference>,
    /// With the exact sign test over the stimuli that both arms have.
    pub by_stimuli: Option<Difference>,
    /// In the runs that crossed a line alone. Without its server, a control may well fail the task.
    pub in_lines: Option<Difference>,
    pub habits: Vec<Habit>,
}

/// The candidate's failure rate less the control's.
#[derive(Debug, Clone, Copy)]
pub struct Difference {
    pub estimate: f64,
    pub interval: Interval,
    pub p: f64,
}

/// A tool or parameter that the two arms do not use equally often.
#[derive(Debug, Clone)]
pub struct Habit {
    pub tool: String,
    pub parameter: Option<String>,
    /// Valid runs in which it was used.
    pub candidate: u32,
    pub control: u32,
}

/// Who got the calls to a tool that several servers offer.
#[derive(Debug, Clone)]
pub struct Contest {
    pub tool: String,
    /// Runs in which each server got a call.
    pub wins: BTreeMap<String, u32>,
}

impl Contest {
    /// `None` until there are two calls to compare.
    pub fn is_stable(&self) -> Option<bool> {
        (self.wins.values().sum::<u32>() > 1).then(|| self.wins.values().filter(|wins| **wins > 0).count() == 1)
    }
}
