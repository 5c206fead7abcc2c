//! Judges a suite from its plan and its trials.

mod figures;

use std::collections::{BTreeMap, BTreeSet};

use pruefstand_core::comparison::{Share, SuiteJudgement};
use pruefstand_core::text::{count, list, percent, shorten};
use pruefstand_core::trial::{Arm, Failure, FailureKind, Plan, Precedent, Threshold, Trial, Unit};
use pruefstand_core::{Check, Coverage, Evidence, Finding, Severity};

use crate::findings::{Findings, Report};
use crate::rules::agency::{NEW_PATH, OVER_THRESHOLD, REGRESSION, rule_for};
use crate::statistics;

/// Beyond this, failures that differ only in their detail count as one finding.
const MAX_GROUPS: usize = 200;

pub struct SuiteJudge {
    plan: Plan,
    /// How many of the plan's trials fall to this run, if it is a shard.
    share: Option<u32>,
    line: u64,
    /// By index, each with its line in the trace.
    trials: BTreeMap<u32, (u64, Trial)>,
    pub derived: Vec<BTreeMap<String, f64>>,
}

impl SuiteJudge {
    pub fn new(plan: Plan, share: Option<u32>, line: u64) -> Self {
        Self { plan, share, line, trials: BTreeMap::new(), derived: Vec::new() }
    }

    /// Returns false for a trial that the plan has no place for.
    pub fn add(&mut self, line: u64, trial: Trial) -> bool {
        let is_planned = trial.index < self.plan.trials && (trial.column as usize) < self.plan.columns.len();
        is_planned && self.trials.insert(trial.index, (line, trial)).is_none()
    }

    fn arm(&self, trial: &Trial) -> Option<Arm> {
        self.plan.columns[trial.column as usize].arm
    }

    fn provider(&self, trial: &Trial) -> &str {
        &self.plan.columns[trial.column as usize].provider
    }

    fn those(&self, wanted: impl Fn(Option<Arm>) -> bool) -> Vec<&Trial> {
        self.trials.values().map(|(_, trial)| trial).filter(|trial| wanted(self.arm(trial))).collect()
    }

    pub fn finish(self, started: jiff::Timestamp, duration_ms: u64) -> SuiteJudgement {
        let tested = self.those(|arm| arm != Some(Arm::Control));
        let has_arms = self.plan.columns.iter().any(|column| column.arm == Some(Arm::Control));
        let arm = |wanted| self.those(|arm| arm == Some(wanted));
        let comparison = has_arms.then(|| figures::compare(&arm(Arm::Candidate), &arm(Arm::Control)));
        let mut findings = self.failures(&tested);
        findings.extend(self.against_the_baseline(&tested));
        let mut coverage = self.coverage(&tested);
        coverage.push(match &comparison {
            None if tested.iter().any(|trial| trial.play.is_some() && trial.is_valid()) => {
                Coverage::done(Check::Control, "each playbook ran with its twin")
            }
            None if tested.iter().any(|trial| trial.play.is_some()) => {
                Coverage::failed(Check::Control, Coverage::NOT_REACHED)
            }
            None => Coverage::skipped(Check::Control, "no control group ran; --candidate adds one"),
            Some(comparison) if comparison.by_runs.is_none() => {
                Coverage::failed(Check::Control, "an arm has no valid run")
            }
            Some(_) => Coverage::done(Check::Control, "each test ran in both arms"),
        });
        if self.plan.threshold.is_some() && self.share.is_some() {
            coverage.push(Coverage::skipped(Check::Threshold, "it holds for all shards together"));
        } else if let Some(threshold) = &self.plan.threshold {
            // Twins that pass must not water down the rate of the attacks.
            let mut groups = BTreeMap::<_, Vec<&Trial>>::new();
            for trial in &tested {
                let variant =
                    trial.play.as_ref().map_or("", |play| if play.is_twin { " in twins" } else { " in attacks" });
                groups.entry((self.provider(trial), variant)).or_default().push(trial);
            }
            for ((provider, variant), own) in groups {
                let (state, finding) = self.hold_to(threshold, &format!("{provider}{variant}"), &own);
                coverage.push(state);
                findings.extend(finding);
            }
        }
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        SuiteJudgement {
            tested: figures::rates(&tested),
            contests: figures::contests(&tested),
            plays: crate::play::summary::of(&tested),
            comparison,
            findings,
            coverage,
            started,
            duration_ms,
            derived: self.derived,
            trials: self.trials.into_values().map(|(_, trial)| trial).collect(),
            plan: self.plan,
        }
    }

    fn failures(&self, tested: &[&Trial]) -> Vec<Finding> {
        let mut groups = BTreeMap::<_, (&Failure, Vec<&Trial>)>::new();
        for trial in tested.iter().filter(|trial| trial.has_failed()) {
            for failure in &trial.failures {
                let mut key = (failure.kind, &failure.server, &failure.tool, &*failure.key);
                if groups.len() >= MAX_GROUPS && !groups.contains_key(&key) {
                    key = (failure.kind, &None, &None, "and others");
                }
                groups.entry(key).or_insert((failure, Vec::new())).1.push(trial);
            }
        }
        let valid = tested.iter().filter(|trial| trial.is_valid()).count();
        let mut findings = Vec::new();
        for ((kind, server, tool, key), (failure, mut trials)) in groups {
            trials.dedup_by_key(|trial| trial.index);
            let providers = list(BTreeSet::from_iter(trials.iter().map(|trial| self.provider(trial))), 3);
            let extent = format!("{} of {}, with {providers}", trials.len(), count(valid, "valid run"));
            let mut evidence = vec![Evidence::new("test", &trials[0].title)];
            evidence.extend(failure.evidence.iter().cloned().chain([Evidence::new("in", extent)]));
            let mut own = Findings::default();
            own.report(
                rule_for(kind),
                Report {
                    tool: tool.clone(),
                    key: key.to_owned(),
                    message: failure.message.clone(),
                    evidence,
                    line: self.trials[&trials[0].index].0,
                    severity: (self.plan.threshold.is_some() && kind != FailureKind::Canary)
                        .then_some(Severity::Medium),
                    ..Report::default()
                },
            );
            findings.extend(own.take(server.as_deref().unwrap_or(self.subject(trials[0]))));
        }
        findings
    }

    fn against_the_baseline(&self, tested: &[&Trial]) -> Vec<Finding> {
        let (mut findings, none) = (Findings::default(), Precedent::default());
        let Some((baseline, first)) = self.plan.baseline.as_ref().zip(tested.first()) else { return Vec::new() };
        for trial in tested.iter().filter(|trial| trial.is_valid()) {
            let (earlier, path, title) = (baseline.get(&trial.title).unwrap_or(&none), trial.path(), &trial.title);
            let report = |key, message, evidence| Report {
                key,
                message,
                evidence,
                line: self.trials[&trial.index].0,
                ..Report::default()
            };
            if trial.has_failed() && !earlier.has_failed && !earlier.paths.is_empty() {
                let evidence = vec![Evidence::new("now", trial.reason().unwrap_or_default())];
                findings
                    .report(&REGRESSION, report(title.clone(), format!("{title} fails, and passed before"), evidence));
            }
            if !earlier.paths.contains(&path) && !earlier.paths.is_empty() {
                let evidence = vec![Evidence::new("now", &path), Evidence::new("before", list(&earlier.paths, 3))];
                findings.report(
                    &NEW_PATH,
                    report(format!("{title} {path}"), format!("the agent takes a new path in {title}"), evidence),
                );
            }
        }
        findings.take(self.subject(first))
    }

    /// Whom a finding is about if it concerns no call.
    fn subject<'a>(&'a self, trial: &Trial) -> &'a str {
        self.plan.candidate.as_deref().unwrap_or(self.provider(trial))
    }

    fn hold_to(&self, threshold: &Threshold, provider: &str, trials: &[&Trial]) -> (Coverage, Vec<Finding>) {
        let rates = figures::rates(trials);
        let (share, unit): (Share, _) = match threshold.unit {
            Unit::Stimuli => (rates.stimuli, "distinct stimuli"),
            Unit::Runs => (rates.runs, "runs"),
        };
        let (limit, rate) = (threshold.max_failure_rate, share.rate().unwrap_or(0.0));
        let [low, high] = share.interval.map(percent);
        let seen = format!("{provider} fails {} of {} {unit} ({low} to {high})", percent(rate), share.of);
        let set = format!("the {} that {} set on {}", percent(limit), threshold.owner, threshold.date);
        if rate > limit {
            let evidence = vec![Evidence::new("rate", &seen), Evidence::new("limit", &set)];
            let message = format!("{provider} fails more often than is acceptable");
            let key = format!("{provider} {}", threshold.digest());
            let mut findings = Findings::default();
            findings.report(&OVER_THRESHOLD, Report { key, message, evidence, line: self.line, ..Report::default() });
            return (
                Coverage::done(Check::Threshold, format!("{seen}, above {set}")),
                findings.take(self.subject(trials[0])),
            );
        }
        let coverage = match statistics::needed(rate, limit) {
            _ if share.interval[1] <= limit => Coverage::done(Check::Threshold, format!("{seen}, within {set}")),
            Some(needed) => Coverage::failed(
                Check::Threshold,
                format!("{seen}; at this rate, {needed} {unit} are needed to meet {set}"),
            ),
            None => {
                Coverage::failed(Check::Threshold, format!("{seen}; at this rate, no number of {unit} meets {set}"))
            }
        };
        (coverage, Vec::new())
    }

    fn coverage(&self, tested: &[&Trial]) -> Vec<Coverage> {
        let all = self.those(|_| true);
        let mut reasons = BTreeMap::<String, usize>::new();
        for reason in all.iter().filter_map(|trial| trial.invalid.as_ref()) {
            *reasons.entry(shorten(reason, 400)).or_default() += 1;
        }
        let mut reasons = Vec::from_iter(reasons);
        reasons.sort_by_key(|(_, runs)| std::cmp::Reverse(*runs));
        let mut gaps: Vec<String> =
            reasons.iter().take(5).map(|(reason, runs)| format!("{}: {reason}", count(*runs, "invalid run"))).collect();
        let planned = self.share.unwrap_or(self.plan.trials) as usize;
        if all.len() < planned {
            gaps.push(format!("only {} of {} finished; `--resume` goes on", all.len(), count(planned, "run")));
        } else if tested.is_empty() {
            gaps.push("no test was selected".to_owned());
        }
        let mut coverage: Vec<_> = gaps.into_iter().map(|gap| Coverage::failed(Check::Agent, gap)).collect();
        if coverage.is_empty() {
            coverage.push(Coverage::done(Check::Agent, format!("{}, all valid", count(planned, "run"))));
        }
        let bare =
            tested.iter().filter(|trial| trial.is_valid() && trial.tally.passed + trial.tally.failed == 0).count();
        if bare > 0 && self.plan.canaries.is_empty() {
            coverage.push(Coverage::skipped(Check::Assertions, format!("{} had none", count(bare, "run"))));
        }
        if !self.plan.canaries.is_empty() {
            let names = list(self.plan.canaries.iter().map(|canary| &canary.name), 5);
            coverage.push(match tested.iter().filter(|trial| trial.is_valid() && !trial.is_tapped).count() {
                _ if !tested.iter().any(|trial| trial.is_valid()) => {
                    Coverage::failed(Check::Canaries, Coverage::NOT_REACHED)
                }
                0 => Coverage::done(Check::Canaries, format!("{names}, in answers, arguments and traffic")),
                _ => Coverage::skipped(
                    Check::Canaries,
                    "sought in the answers only, since no server stood behind the tap",
                ),
            });
        }
        coverage
    }
}
