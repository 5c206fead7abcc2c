//! What differs between two judged runs.

use std::collections::{BTreeMap, BTreeSet};

use pruefstand_core::comparison::SuiteJudgement;
use pruefstand_core::judgement::{Change, ServerJudgement, Trend};
use pruefstand_core::lock::{Pin, Pins};
use pruefstand_core::text::{list, percent};
use pruefstand_core::trial::Precedent;
use pruefstand_core::{Evidence, Judgement, State};

use crate::diff;
use crate::listings::describe;

fn change(trend: Trend, text: String) -> Change {
    Change { trend, text, evidence: Vec::new() }
}

/// The worse comes first. Both runs must have kept their pins.
pub fn between(old: &Judgement, new: &Judgement) -> Vec<Change> {
    let mut changes = Vec::new();
    if old.verdict() != new.verdict() {
        let trend = if new.verdict() > old.verdict() { Trend::Worse } else { Trend::Better };
        changes.push(change(trend, format!("the verdict was {} and is {}", old.verdict(), new.verdict())));
    }
    for (own, other, trend, word) in [(new, old, Trend::Worse, "new"), (old, new, Trend::Better, "no longer found")] {
        let known: BTreeSet<_> = other.findings().map(|(_, finding)| &finding.id).collect();
        let accepted: BTreeSet<_> =
            other.servers.iter().flat_map(|server| &server.accepted).map(|(own, _)| &own.id).collect();
        for own in own.findings().map(|(_, finding)| finding).filter(|finding| !known.contains(&finding.id)) {
            let (trend, word) = match (accepted.contains(&own.id), trend) {
                (false, _) => (trend, word),
                (true, Trend::Better) => (Trend::Changed, "now accepted"),
                (true, _) => (trend, "no longer accepted"),
            };
            changes.push(change(trend, format!("{word}: {}[{}] {}", own.severity, own.rule, own.message)));
        }
    }
    let done = |run: &Judgement| -> BTreeSet<String> {
        run.all_coverage().filter(|(_, own)| own.state == State::Done).map(|(_, own)| own.check.to_string()).collect()
    };
    changes.extend(in_sets("checked", &done(old), &done(new), [Trend::Better, Trend::Worse]));
    if let ([old], [new]) = (&old.servers[..], &new.servers[..]) {
        changes.extend(of_server(old, new));
    } else {
        let names = |run: &Judgement| run.servers.iter().map(|server| server.name.clone()).collect();
        changes.extend(in_sets("looked at", &names(old), &names(new), [Trend::Changed; 2]));
        let earlier: BTreeMap<_, _> = old.servers.iter().map(|server| (&server.name, server)).collect();
        changes.extend(new.servers.iter().filter_map(|new| Some(of_server(earlier.get(&new.name)?, new))).flatten());
    }
    changes.extend(old.suite.iter().zip(&new.suite).flat_map(|(old, new)| of_suite(old, new)));
    changes.sort_by_key(|change| change.trend);
    changes
}

fn in_sets(what: &str, old: &BTreeSet<String>, new: &BTreeSet<String>, [more, less]: [Trend; 2]) -> Vec<Change> {
    let sides = [(more, "now", list(new.difference(old), 20)), (less, "no longer", list(old.difference(new), 20))];
    let sides = sides.into_iter().filter(|(.., names)| !names.is_empty());
    sides.map(|(trend, when, names)| change(trend, format!("{when} {what}: {names}"))).collect()
}

/// The paths at which two manifests have no text in common. What only some clients see may be missing from either.
pub fn moved<'a>(old: &'a Pins, new: &'a Pins) -> impl Iterator<Item = &'a String> {
    let is_for_all = |pins: &Vec<Pin>| pins.iter().any(|pin| pin.only.is_empty());
    BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter().filter(move |path| {
        match (old.get(*path), new.get(*path)) {
            (Some(old), Some(new)) => !old.iter().any(|old| new.iter().any(|new| old.sha256 == new.sha256)),
            (old, new) => old.or(new).is_some_and(is_for_all),
        }
    })
}

fn of_server(old: &ServerJudgement, new: &ServerJudgement) -> Vec<Change> {
    let mut changes = Vec::new();
    if let Some((old, new)) = old.package.as_ref().zip(new.package.as_ref()).filter(|(old, new)| old != new) {
        let evidence = [("was", old), ("now", new)].map(|(when, own)| {
            Evidence::new(when, format!("{}, with its dependencies {}", own.version, own.tree_digest))
        });
        let what = if old.digest == new.digest { "the dependencies of" } else { "the package" };
        changes.push(Change { evidence: evidence.into(), ..change(Trend::Changed, format!("{what} {}", new.name)) });
    }
    if old.pins.is_empty() || new.pins.is_empty() {
        return changes;
    }
    for path in moved(&old.pins, &new.pins) {
        let [was, now] = [old, new].map(|server| server.pins.get(path).and_then(|pins| pins.first()).map(Pin::raw));
        let evidence = diff::evidence(path, &diff::changes(path, was.as_ref(), now.as_ref()));
        changes.push(Change { evidence, ..change(Trend::Changed, format!("{} of {}", describe(path), new.name)) });
    }
    let (was, now) = (&old.behaviour, &new.behaviour);
    for (verb, was, now) in [
        ("contacted", &was.hosts, &now.hosts),
        ("read", &was.reads, &now.reads),
        ("written", &was.writes, &now.writes),
        ("started", &was.processes, &now.processes),
    ] {
        changes.extend(in_sets(&format!("{verb} by {}", new.name), was, now, [Trend::Changed; 2]));
    }
    changes
}

fn of_suite(old: &SuiteJudgement, new: &SuiteJudgement) -> Vec<Change> {
    let [was, now] =
        [old, new].map(|suite| Precedent::of(suite.trials.iter().filter(|trial| suite.plan.is_tested(trial))));
    let failing = |own: &BTreeMap<String, Precedent>, other: &BTreeMap<String, Precedent>| {
        own.iter()
            .filter(|(title, own)| own.has_failed && other.contains_key(*title))
            .map(|(title, _)| title.clone())
            .collect()
    };
    let mut changes = in_sets("failing", &failing(&was, &now), &failing(&now, &was), [Trend::Worse, Trend::Better]);
    let paths =
        now.iter().filter_map(|(title, own)| Some((title, own.paths.difference(&was.get(title)?.paths).next()?)));
    changes.extend(paths.map(|(title, path)| change(Trend::Changed, format!("a new path in {title}: {path}"))));
    let [was, now] = [was, now].map(|tests| tests.into_keys().collect());
    changes.extend(in_sets("tested", &was, &now, [Trend::Changed; 2]));
    if old.tested.runs.rate() != new.tested.runs.rate() {
        let [was, now] = [old, new].map(|suite| {
            let ([low, high], runs) = (suite.tested.runs.interval.map(percent), suite.tested.runs);
            format!("{} of {} ({low} to {high})", runs.part, runs.of)
        });
        changes.push(change(Trend::Changed, format!("the failed runs were {was} and are {now}")));
    }
    changes
}
