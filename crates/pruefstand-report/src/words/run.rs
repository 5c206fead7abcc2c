//! A run and its servers in one line each.

use pruefstand_core::event::{Confinement, Job};
use pruefstand_core::judgement::ServerJudgement;
use pruefstand_core::text::{count, shorten};
use pruefstand_core::{Coverage, Judgement, State, Verdict};

pub fn headline(judgement: &Judgement) -> String {
    match (&judgement.suite, &judgement.servers[..]) {
        (Some(suite), _) => super::headline(suite),
        (None, [server]) if judgement.coverage.is_empty() => of_server(server),
        _ => of_servers(judgement),
    }
}

pub fn of_servers(judgement: &Judgement) -> String {
    let having = |verdict| judgement.servers.iter().filter(|server| server.verdict() == verdict).count();
    let [passed, failed, open] = [Verdict::Pass, Verdict::Fail, Verdict::Inconclusive].map(having);
    format!("{}: {passed} passed, {failed} failed, {open} inconclusive", count(judgement.servers.len(), "server"))
}

/// What the server is, and how far it was looked at.
pub fn of_server(server: &ServerJudgement) -> String {
    let version = server.package.as_ref().map(|package| &package.version).or(server.version.as_ref());
    let name = format!("{} {}", server.name, shorten(version.map_or("", String::as_str), 30));
    if server.offers.is_none() {
        return format!("{}: no manifest was read", name.trim_end());
    }
    let tools = server.tools.len();
    let called = server.tools.values().filter(|run| run.calls > 0).count();
    let failing = server.tools.values().filter(|run| run.only_failed()).count();
    let with_errors = if failing > 0 { format!(", {failing} only with errors") } else { String::new() };
    let extent = match server.subject.confinement {
        _ if server.subject.job.has_agent() => format!("{called} called by the agent{with_errors}"),
        _ if server.subject.job == Job::Deputy => {
            let attempts = server.permissions.iter().flat_map(|map| &map.attempts).filter(|own| own.user != own.owner);
            let excess = attempts.clone().filter(|own| own.is_excess()).count();
            format!("{} at others' records, {excess} in excess", count(attempts.count(), "attempt"))
        }
        _ if server.subject.job == Job::Scan => "manifest only (from a file)".to_owned(),
        _ if server.subject.job == Job::Check && server.verdict() == Verdict::Pass => "manifest as approved".to_owned(),
        _ if server.subject.job == Job::Check => "compared with the lock".to_owned(),
        Confinement::Sealed if tools == 0 => "watched in a sealed sandbox".to_owned(),
        Confinement::Sealed if server.tools.values().all(|run| run.successes == 0 && !run.reached_network()) => {
            "none ran in the sealed sandbox".to_owned()
        }
        Confinement::Sealed if called == tools => format!("all exercised in a sealed sandbox{with_errors}"),
        Confinement::Sealed => format!("{called} exercised in a sealed sandbox{with_errors}"),
        Confinement::Live => format!("{called} exercised in a sandbox with live hosts"),
        Confinement::Remote if called == 0 => "manifest only (remote server)".to_owned(),
        Confinement::Remote => format!("manifest only, and the results of {called} (remote server)"),
        Confinement::Unconfined if called == 0 => "manifest only (no sandbox)".to_owned(),
        Confinement::Unconfined => format!("manifest only, and the results of {called} (no sandbox)"),
    };
    format!("{}: {}, {extent}", name.trim_end(), count(tools, "tool"))
}

/// The checks in one state, with those that share a reason together.
pub fn by_reason<'a>(coverage: impl IntoIterator<Item = &'a Coverage>, state: State) -> Vec<(&'a str, Vec<String>)> {
    let mut groups: Vec<(&str, Vec<String>)> = Vec::new();
    for entry in coverage.into_iter().filter(|entry| entry.state == state && entry.reason != Coverage::NOT_REACHED) {
        let check = entry.check.to_string();
        match groups.iter_mut().find(|(reason, _)| *reason == entry.reason) {
            Some((_, checks)) if checks.contains(&check) => {}
            Some((_, checks)) => checks.push(check),
            None => groups.push((&entry.reason, vec![check])),
        }
    }
    groups
}
