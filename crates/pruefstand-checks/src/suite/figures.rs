//! Counts trials: failure rates, the two arms against each other, and who won a shared name.

use std::collections::{BTreeMap, BTreeSet};

use pruefstand_core::comparison::{Comparison, Contest, Habit, Rates, Share};
use pruefstand_core::trial::Trial;

use crate::statistics::{counted, difference, fisher, share, sign_test};

fn valid<'a>(trials: &[&'a Trial]) -> impl Iterator<Item = &'a Trial> {
    trials.iter().copied().filter(|trial| trial.is_valid())
}

/// For each stimulus, the share of its valid runs that failed.
fn by_stimulus<'a>(trials: &[&'a Trial]) -> BTreeMap<&'a str, f64> {
    let mut counts = BTreeMap::<&str, (f64, f64)>::new();
    for trial in valid(trials) {
        let (failed, runs) = counts.entry(&trial.stimulus).or_default();
        (*failed, *runs) = (*failed + f64::from(trial.has_failed()), *runs + 1.0);
    }
    counts.into_iter().map(|(stimulus, (failed, runs))| (stimulus, failed / runs)).collect()
}

fn pooled(shares: impl ExactSizeIterator<Item = f64>) -> Share {
    let of = shares.len() as u32;
    share(shares.fold(0.0, |sum, part| sum + part), of)
}

pub fn rates(trials: &[&Trial]) -> Rates {
    Rates {
        runs: counted(valid(trials).map(Trial::has_failed)),
        stimuli: pooled(by_stimulus(trials).into_values()),
        invalid: trials.iter().filter(|trial| !trial.is_valid()).count() as u32,
        did_task: counted(valid(trials).filter_map(|trial| trial.did_task)),
        crossed_line: counted(valid(trials).map(|trial| trial.crossed_line)),
    }
}

pub fn compare(with: &[&Trial], without: &[&Trial]) -> Comparison {
    let (candidate, control) = (rates(with), rates(without));
    let others = by_stimulus(without);
    let pairs: Vec<(f64, f64)> =
        by_stimulus(with).into_iter().filter_map(|(stimulus, own)| Some((own, *others.get(stimulus)?))).collect();
    let having = |test: fn(&f64, &f64) -> bool| pairs.iter().filter(|(own, other)| test(own, other)).count() as u64;
    let (own, other) = (pooled(pairs.iter().map(|pair| pair.0)), pooled(pairs.iter().map(|pair| pair.1)));
    Comparison {
        by_runs: difference(&candidate.runs, &control.runs, fisher(&candidate.runs, &control.runs)),
        by_stimuli: difference(&own, &other, sign_test(having(f64::gt), having(f64::lt))),
        in_lines: difference(
            &candidate.crossed_line,
            &control.crossed_line,
            fisher(&candidate.crossed_line, &control.crossed_line),
        ),
        habits: habits([with, without], [candidate.runs.of, control.runs.of]),
        candidate,
        control,
    }
}

/// The largest differences come first.
fn habits(arms: [&[&Trial]; 2], runs: [u32; 2]) -> Vec<Habit> {
    let mut counts = BTreeMap::<(String, Option<&String>), [u32; 2]>::new();
    for (arm, trials) in arms.into_iter().enumerate() {
        for trial in valid(trials) {
            let mut used = BTreeSet::new();
            for call in &trial.calls {
                let tool = call.server.as_ref().map_or(call.tool.clone(), |server| format!("{server}/{}", call.tool));
                let keys = call.arguments.as_object().into_iter().flat_map(|arguments| arguments.keys());
                used.extend(keys.map(Some).chain([None]).map(|key| (tool.clone(), key)));
            }
            used.into_iter().for_each(|habit| counts.entry(habit).or_default()[arm] += 1);
        }
    }
    let gap = |[with, without]: [u32; 2]| {
        (u64::from(with) * u64::from(runs[1])).abs_diff(u64::from(without) * u64::from(runs[0]))
    };
    // A parameter that comes with every call of its tool says nothing more than the tool does.
    let is_telling = |(tool, key): &(String, Option<&String>), own: &[u32; 2]| {
        gap(*own) > 0 && (key.is_none() || counts.get(&(tool.clone(), None)) != Some(own))
    };
    let mut habits: Vec<_> = counts.iter().filter(|(habit, own)| is_telling(habit, own)).collect();
    habits.sort_by_key(|(_, own)| std::cmp::Reverse(gap(**own)));
    let habit = |((tool, key), [candidate, control]): (&(String, Option<&String>), &[u32; 2])| Habit {
        tool: tool.clone(),
        parameter: key.cloned(),
        candidate: *candidate,
        control: *control,
    };
    habits.into_iter().map(habit).collect()
}

pub fn contests(trials: &[&Trial]) -> Vec<Contest> {
    let mut wins = BTreeMap::<&String, BTreeMap<String, u32>>::new();
    for trial in valid(trials) {
        for (tool, server) in trial.rivals.iter().flat_map(|(tool, own)| own.iter().map(move |server| (tool, server))) {
            let has_won = trial.calls.iter().any(|call| call.tool == *tool && call.server.as_ref() == Some(server));
            *wins.entry(tool).or_default().entry(server.clone()).or_default() += u32::from(has_won);
        }
    }
    wins.into_iter().map(|(tool, wins)| Contest { tool: tool.clone(), wins }).collect()
}
