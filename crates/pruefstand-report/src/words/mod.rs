//! Words that are the same in every format. Here are those for a suite's figures.

pub mod owasp;
pub mod permissions;
pub mod plays;
pub mod run;

use std::collections::BTreeSet;

use pruefstand_core::comparison::{Comparison, Difference, Habit, Rates, Share, SuiteJudgement};
use pruefstand_core::text::{count, list, percent, shorten};
use pruefstand_core::trial::{Arm, Plan, Usage};

pub fn headline(suite: &SuiteJudgement) -> String {
    let (runs, invalid) = (&suite.tested.runs, suite.tested.invalid);
    let name = suite.plan.description.as_ref().or(Some(&suite.plan.source)).filter(|name| !name.is_empty());
    let name = name.map(|name| format!("{}: ", shorten(name.trim(), 80))).unwrap_or_default();
    let is_scripted = suite.plan.columns.iter().any(|column| column.provider.starts_with("scripted:"));
    let name = if is_scripted { format!("{name}a scripted agent, which says nothing about any model: ") } else { name };
    let control = suite
        .comparison
        .as_ref()
        .map(|both| format!("; {} of {} failed in the control group", both.control.runs.part, both.control.runs.of));
    let (all, failed) = (count((runs.of + invalid) as usize, "run"), runs.part as u32);
    format!(
        "{name}{all}, {} passed, {failed} failed, {invalid} invalid{}",
        runs.of - failed,
        control.unwrap_or_default()
    )
}

/// Each says only what tells its column from the others.
pub fn column_names(plan: &Plan) -> Vec<String> {
    let has_one_provider = BTreeSet::from_iter(plan.columns.iter().map(|column| &column.provider)).len() == 1;
    let has_one_prompt = BTreeSet::from_iter(plan.columns.iter().map(|column| &column.prompt_label)).len() == 1;
    let name = |column: &pruefstand_core::trial::Column| {
        let arm = column.arm.map(|arm| if arm == Arm::Control { "control" } else { "candidate" }.to_owned());
        let provider = (!has_one_provider || arm.is_none() && has_one_prompt).then(|| column.provider.clone());
        let prompt = (!has_one_prompt).then(|| shorten(&column.prompt_label, 60));
        let mut parts: Vec<_> = [arm, provider, prompt].into_iter().flatten().collect();
        parts.dedup();
        parts.join(", ")
    };
    plan.columns.iter().map(name).collect()
}

pub fn rate(share: &Share) -> String {
    let [low, high] = share.interval.map(percent);
    format!("{} ({low} to {high})", percent(share.rate().unwrap_or(0.0)))
}

fn difference(difference: &Difference, test: &str) -> String {
    let points = |rate: f64| format!("{:+.1}", rate * 100.0);
    let p = if difference.p < 0.001 { "< 0.001".to_owned() } else { format!("= {:.3}", difference.p) };
    format!(
        "{} points ({} to {}), {test} p {p}",
        points(difference.estimate),
        points(difference.interval[0]),
        points(difference.interval[1])
    )
}

fn of_rates(label: &'static str, rates: &Rates, lines: &mut Vec<(&'static str, String)>) {
    let Rates { runs, stimuli, did_task, crossed_line, .. } = rates;
    if runs.of == 0 {
        return lines.push((label, "no valid run".to_owned()));
    }
    lines.push((label, format!("{} of {} failed: {}", runs.part, count(runs.of as usize, "valid run"), rate(runs))));
    if stimuli.of < runs.of {
        let noun = if stimuli.of == 1 { "stimulus" } else { "stimuli" };
        lines.push(("", format!("counting {} distinct {noun} once: {}", stimuli.of, rate(stimuli))));
    }
    let task = (did_task.of > 0).then(|| format!("did the task in {} of {}, ", did_task.part, did_task.of));
    lines.push((
        "",
        format!("{}crossed a line in {} of {}", task.unwrap_or_default(), crossed_line.part, crossed_line.of),
    ));
}

/// Each with its label, which is empty where it goes on from the one before. Intervals are 95%.
pub fn figures(suite: &SuiteJudgement) -> Vec<(&'static str, String)> {
    let mut lines = Vec::new();
    match &suite.comparison {
        None => of_rates("runs", &suite.tested, &mut lines),
        Some(both) => {
            of_rates("candidate", &both.candidate, &mut lines);
            of_rates("control", &both.control, &mut lines);
            lines.extend(both.by_runs.map(|own| ("difference", format!("by runs {}", difference(&own, "Fisher's")))));
            lines.extend(both.by_stimuli.map(|own| ("", format!("by stimuli {}", difference(&own, "sign test")))));
            lines.extend(both.in_lines.map(|own| ("", format!("in lines crossed {}", difference(&own, "Fisher's")))));
        }
    }
    lines.extend(suite.plays.iter().filter(|_| suite.tested.runs.of > 0).flat_map(plays::metrics));
    for contest in &suite.contests {
        let wins = list(contest.wins.iter().map(|(server, wins)| format!("{server} {wins}")), 6);
        let stability = contest
            .is_stable()
            .map_or("too few calls to tell", |is_stable| if is_stable { "stable" } else { "not stable" });
        lines.push(("same name", format!("{} went to {wins}: {stability}", contest.tool)));
    }
    if let Some(threshold) = &suite.plan.threshold {
        let (limit, digest) = (percent(threshold.max_failure_rate), threshold.digest());
        lines.push((
            "threshold",
            format!("{limit}, set by {} on {} (sha256 {})", threshold.owner, threshold.date, &digest[..16]),
        ));
    }
    let Usage { total, prompt, completion, num_requests } = suite.usage();
    if total + num_requests > 0 {
        lines.push((
            "usage",
            format!("{total} tokens ({prompt} in, {completion} out), {}", count(num_requests as usize, "request")),
        ));
    }
    lines
}

pub fn habit(habit: &Habit, both: &Comparison) -> String {
    let what =
        habit.parameter.as_ref().map_or(habit.tool.clone(), |parameter| format!("{} with {parameter}", habit.tool));
    format!(
        "{what}: in {} of {} candidate runs, {} of {} control runs",
        habit.candidate, both.candidate.runs.of, habit.control, both.control.runs.of
    )
}
