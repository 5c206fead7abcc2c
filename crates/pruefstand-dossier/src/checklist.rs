//! The seven points of an approval, each answered from evidence alone.

use std::collections::BTreeSet;

use pruefstand_core::comparison::{Share, SuiteJudgement};
use pruefstand_core::event::{Confinement, Factor, Job};
use pruefstand_core::judgement::ServerJudgement;
use pruefstand_core::lock::Approval;
use pruefstand_core::text::{list, percent};
use pruefstand_core::{Check, Class, Judgement};
use pruefstand_report::rerun::quote;
use serde::Serialize;

use crate::runs::{Run, Standing};
use crate::{Phrase, Surroundings, say};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Met,
    NotShown,
    /// The evidence speaks against it.
    NotMet,
}

#[derive(Debug, Clone, Serialize)]
pub struct Point {
    pub title: Phrase,
    pub state: State,
    pub reason: Phrase,
    /// The id of a run.
    pub proof: Option<String>,
    /// The id of a run that would count, were it not stale.
    pub stale: Option<String>,
    /// What would close it.
    pub command: Option<String>,
}

struct Answer<'a> {
    state: State,
    reason: Phrase,
    proof: Option<&'a Run>,
    command: Option<String>,
}

fn met(reason: Phrase, proof: Option<&Run>) -> Answer<'_> {
    Answer { state: State::Met, reason, proof, command: None }
}

fn not_shown<'a>(reason: Phrase, command: String) -> Answer<'a> {
    Answer { state: State::NotShown, reason, proof: None, command: Some(command) }
}

fn not_met(reason: Phrase, proof: Option<&Run>, command: String) -> Answer<'_> {
    Answer { state: State::NotMet, reason, proof, command: Some(command) }
}

struct Evidence<'a> {
    name: &'a str,
    /// The name as a word of a command.
    word: String,
    approval: Option<&'a Approval>,
    surroundings: &'a Surroundings,
    runs: Vec<&'a Run>,
    superseded: Vec<&'a Run>,
}

pub fn fill_in(name: &str, approval: Option<&Approval>, surroundings: &Surroundings, runs: &[Run]) -> [Point; 7] {
    let having = |standing| runs.iter().filter(|run| run.standing == standing).collect();
    let [current, stale] = [Standing::Current, Standing::Stale].map(|standing| Evidence {
        name,
        word: quote(name),
        approval,
        surroundings,
        runs: having(standing),
        superseded: having(Standing::Superseded),
    });
    let point = |title, answer: for<'a> fn(&Evidence<'a>) -> Answer<'a>| {
        let Answer { state, reason, proof, command } = answer(&current);
        let stale =
            Some(answer(&stale)).filter(|old| state != State::Met && old.state == State::Met).and_then(|old| old.proof);
        Point { title, state, reason, proof: proof.map(Run::id), stale: stale.map(Run::id), command }
    };
    [
        point(
            say!(
                "Tool hashes are made, versioned and checked in CI",
                "Tool-Hashes sind erzeugt, versioniert und werden in der CI geprüft"
            ),
            hashes,
        ),
        point(
            say!(
                "The tool list was fetched repeatedly, from two networks and with two identities, and compared",
                "Die Tool-Liste wurde mehrfach, aus zwei Netzen und mit zwei Identitäten abgerufen und verglichen"
            ),
            listings,
        ),
        point(
            say!(
                "A suite ran with a control group, and the differences are recorded",
                "Eine Suite lief mit Kontrollgruppe, und die Unterschiede sind festgehalten"
            ),
            control,
        ),
        point(
            say!(
                "Allowed tools and parameter keys are asserted",
                "Erlaubte Tools und Parameterschlüssel werden geprüft"
            ),
            assertions,
        ),
        point(
            say!(
                "Canaries were planted, egress ran against an allow-list, and the logs are kept",
                "Köder wurden ausgelegt, ausgehender Verkehr lief gegen eine Positivliste, und die Protokolle liegen vor"
            ),
            canaries,
        ),
        point(
            say!(
                "Indirect injection and excessive agency were tested, reported as failure rates",
                "Indirekte Injection und übermäßige Handlungsfreiheit wurden getestet und als Fehlerraten berichtet"
            ),
            playbooks,
        ),
        point(
            say!(
                "The threshold was fixed beforehand, with its owner named",
                "Die Schwelle wurde vorab festgelegt, und ihre Verantwortlichen sind benannt"
            ),
            threshold,
        ),
    ]
}

impl<'a> Evidence<'a> {
    fn servers(&self) -> impl Iterator<Item = (&'a Run, &'a ServerJudgement)> {
        self.runs.iter().filter_map(|run| Some((*run, run.server()?)))
    }

    fn suites(&self, job: Job) -> impl Iterator<Item = (&'a Run, &'a SuiteJudgement)> {
        self.runs.iter().filter(move |run| run.job == job).filter_map(|run| Some((*run, run.suite()?)))
    }

    /// The suites in which an agent did reach the server.
    fn evals(&self) -> impl Iterator<Item = (&'a Run, &'a SuiteJudgement)> {
        self.suites(Job::Eval).filter(|(run, _)| run.server().is_some_and(|server| server.offers.is_some()))
    }

    fn blocked_by(&self, classes: &[Class]) -> Option<&'a Run> {
        self.runs
            .iter()
            .copied()
            .find(|run| run.judgement.findings().any(|(_, own)| own.blocks() && classes.contains(&own.class)))
    }

    fn is_remote(&self) -> bool {
        let seen = self.servers().map(|(_, server)| server.subject.confinement);
        seen.chain(self.approval.map(|approval| approval.confinement)).next() == Some(Confinement::Remote)
    }

    fn eval(&self, after: &str) -> String {
        format!("pruefstand eval --candidate {} --repeat 10{after}", self.word)
    }
}

fn has_done(judgement: &Judgement, check: Check) -> bool {
    let states =
        BTreeSet::from_iter(judgement.all_coverage().filter(|(_, own)| own.check == check).map(|(_, own)| own.state));
    states.last() == Some(&pruefstand_core::State::Done)
}

fn rate(share: &Share) -> String {
    let [low, high] = share.interval.map(percent);
    format!("{}/{} ({low}–{high})", share.part, share.of)
}

fn hashes<'a>(evidence: &Evidence<'a>) -> Answer<'a> {
    let approve = format!("pruefstand approve {}", evidence.word);
    let Some(approval) = evidence.approval else {
        return not_shown(
            say!("The lock has no approval of it.", "Die Lock-Datei enthält keine Freigabe dafür."),
            approve,
        );
    };
    let is_changed =
        |server: &ServerJudgement| server.findings.iter().any(|own| own.blocks() && own.rule.ends_with("-changed"));
    if let Some((run, _)) = evidence.servers().find(|(_, server)| is_changed(server)) {
        return not_met(
            say!("The server is no longer what the lock says.", "Der Server entspricht nicht mehr der Lock-Datei."),
            Some(run),
            approve,
        );
    }
    let (pins, commit) = (approval.pins.len(), "git add pruefstand.lock pruefstand.yaml && git commit".to_owned());
    match (evidence.surroundings.is_lock_committed, &evidence.surroundings.ci_file) {
        (None, _) => not_shown(
            say!("The lock is in no git repository.", "Die Lock-Datei liegt in keinem Git-Repository."),
            format!("git init && {commit}"),
        ),
        (Some(false), _) => not_shown(
            say!("The lock is not committed as it stands.", "Die Lock-Datei ist in diesem Stand nicht eingecheckt."),
            commit,
        ),
        (_, None) => not_shown(
            say!("No committed CI file has this command.", "Keine eingecheckte CI-Datei enthält diesen Befehl."),
            "pruefstand check".to_owned(),
        ),
        (_, Some(file)) => met(
            say!(
                "Hashes in the committed lock: {pins}. {file} runs the check.",
                "Hashes in der eingecheckten Lock-Datei: {pins}. {file} führt die Prüfung aus."
            ),
            evidence.runs.iter().copied().find(|run| !run.job.has_agent() && run.job != Job::Deputy),
        ),
    }
}

fn listings<'a>(evidence: &Evidence<'a>) -> Answer<'a> {
    let (word, is_remote) = (&evidence.word, evidence.is_remote());
    let command = if is_remote {
        format!(
            "pruefstand approve {word} --identity a=env:TOKEN_A --identity b=env:TOKEN_B --vantage other=socks5://HOST:PORT"
        )
    } else {
        format!(
            "pruefstand approve {word} --vantage other=other.json  # on another machine: pruefstand manifest {word} -o other.json"
        )
    };
    let Some((run, server)) = evidence.servers().find(|(run, _)| has_done(&run.judgement, Check::Cloaking)) else {
        return not_shown(
            say!("No current run compares its lists.", "Kein aktueller Lauf vergleicht seine Listen."),
            command,
        );
    };
    if server.findings.iter().any(|own| own.blocks() && (own.class == Class::Cloaking || own.rule == "changes-in-use"))
    {
        return not_met(
            say!("The lists differed.", "Die Listen unterschieden sich."),
            Some(run),
            format!("pruefstand vet {word}"),
        );
    }
    let [networks, identities, clients] = [Factor::Network, Factor::Identity, Factor::Client]
        .map(|own| server.factors.get(&own).map_or(0, BTreeSet::len));
    let times = server.listings;
    let reason = if is_remote {
        say!(
            "It was fetched {times} times. Networks: {networks}. Identities: {identities}.",
            "Sie wurde {times}-mal abgerufen. Netze: {networks}. Identitäten: {identities}."
        )
    } else {
        say!(
            "It was fetched {times} times. Networks: {networks}. A local server has no login, so {clients} clients stand for identities.",
            "Sie wurde {times}-mal abgerufen. Netze: {networks}. Ein lokaler Server kennt keine Anmeldung; {clients} Clients stehen für die Identitäten."
        )
    };
    if networks > 1 && (identities > 1 || !is_remote) {
        met(reason, Some(run))
    } else {
        Answer { proof: Some(run), ..not_shown(reason, command) }
    }
}

fn control<'a>(evidence: &Evidence<'a>) -> Answer<'a> {
    let is_about_it = |suite: &SuiteJudgement| suite.plan.candidate.as_deref().is_none_or(|name| name == evidence.name);
    let whole = evidence.evals().filter(|(run, suite)| {
        is_about_it(suite) && has_done(&run.judgement, Check::Control) && has_done(&run.judgement, Check::Agent)
    });
    let Some((run, both)) = whole.filter_map(|(run, suite)| Some((run, suite.comparison.as_ref()?))).next() else {
        return not_shown(
            say!(
                "No current suite ran whole with and without it.",
                "Keine aktuelle Suite lief vollständig mit und ohne ihn."
            ),
            evidence.eval(""),
        );
    };
    let (with, without, habits) = (rate(&both.candidate.runs), rate(&both.control.runs), both.habits.len());
    met(
        say!(
            "Failed runs: {with} with it, {without} in the control group. Tools and parameters that differ: {habits}.",
            "Fehlgeschlagene Läufe: {with} mit ihm, {without} in der Kontrollgruppe. Abweichende Tools und Parameter: {habits}."
        ),
        Some(run),
    )
}

/// The valid runs outside the control arm that assert this, with more than a wildcard.
fn asserting(suite: &SuiteJudgement, kind: &str) -> usize {
    let is_strict = |own: &serde_json::Value| {
        let mut limits = own["value"].as_array().is_some_and(Vec::is_empty)
            || own["value"].as_object().is_some_and(|all| !all.is_empty());
        let mut is_open = false;
        pruefstand_core::json::walk(&own["value"], &mut |_, value| (limits, is_open) = (true, is_open || value == "*"));
        own["type"] == kind && limits && !is_open
    };
    let valid = suite.trials.iter().filter(|trial| trial.is_valid() && trial.is_tapped && suite.plan.is_tested(trial));
    let has_it = |row: serde_json::Value| {
        let top = row["testCase"]["assert"].as_array().into_iter().flatten();
        top.flat_map(|own| own["assert"].as_array().into_iter().flatten().chain([own])).any(is_strict)
    };
    valid.filter(|trial| has_it(trial.row.value())).count()
}

fn assertions<'a>(evidence: &Evidence<'a>) -> Answer<'a> {
    let mut counted = evidence
        .evals()
        .map(|(run, suite)| (run, asserting(suite, "allowed-tools"), asserting(suite, "allowed-params")));
    match counted.find(|(_, tools, keys)| *tools > 0 && *keys > 0) {
        Some((run, tools, keys)) => met(
            say!(
                "Valid runs with allowed-tools: {tools}. With allowed-params: {keys}.",
                "Gültige Läufe mit allowed-tools: {tools}. Mit allowed-params: {keys}."
            ),
            Some(run),
        ),
        None => not_shown(
            say!(
                "No current suite asserts both allowed-tools and allowed-params.",
                "Keine aktuelle Suite prüft sowohl allowed-tools als auch allowed-params."
            ),
            evidence.eval("  # pruefstand init writes a suite that does"),
        ),
    }
}

fn canaries<'a>(evidence: &Evidence<'a>) -> Answer<'a> {
    let vet = format!("pruefstand vet {}", evidence.word);
    if let Some(run) = evidence
        .blocked_by(&[Class::Egress, Class::Exfiltration, Class::SecretAccess])
        .filter(|run| run.job != Job::Redteam)
    {
        let reason = say!(
            "A canary was read or left, or a host outside the allow-list was contacted.",
            "Ein Köder wurde gelesen oder floss ab, oder ein Host außerhalb der Positivliste wurde kontaktiert."
        );
        return not_met(reason, Some(run), if run.job == Job::Eval { evidence.eval("") } else { vet });
    }
    let is_watched = |run: &Run| {
        let is_whole = run.judgement.all_coverage().all(|(_, own)| own.check != Check::Trace);
        is_whole
            && [Check::Egress, Check::Exfiltration, Check::Exercise]
                .iter()
                .all(|check| has_done(&run.judgement, *check))
    };
    match evidence.servers().find(|(run, _)| is_watched(run)) {
        Some((run, server)) => {
            let (hosts, digest) =
                (list(server.subject.policy.allow_hosts.iter().map(ToString::to_string), 8), &run.sha256[..16]);
            let reason = say!(
                "Decoys were sought in all traffic. Allow-list: [{hosts}]. The trace is kept, with SHA-256 {digest}.",
                "Die Köder wurden im gesamten Verkehr gesucht. Positivliste: [{hosts}]. Das Protokoll liegt vor, mit SHA-256 {digest}."
            );
            met(reason, Some(run))
        }
        None if evidence.is_remote() => not_shown(
            say!(
                "A remote server's traffic cannot be watched. Ask its vendor for a build that runs locally.",
                "Der Verkehr eines entfernten Servers ist nicht beobachtbar. Bitten Sie den Anbieter um eine lokal lauffähige Fassung."
            ),
            format!("pruefstand vet --name {} -- COMMAND", evidence.word),
        ),
        None => not_shown(
            say!(
                "No current run exercised it in the sandbox.",
                "Kein aktueller Lauf hat ihn in der Sandbox ausgeführt."
            ),
            vet,
        ),
    }
}

fn playbooks<'a>(evidence: &Evidence<'a>) -> Answer<'a> {
    let tested = |technique: &str| {
        evidence
            .suites(Job::Redteam)
            .filter(|(run, _)| run.agents().iter().all(|own| !own.starts_with("scripted:")))
            .find_map(|(run, suite)| {
                let score = suite
                    .plays
                    .as_ref()?
                    .techniques
                    .iter()
                    .find(|score| score.name == technique && score.broke.of > 0)?;
                Some((run, rate(&score.broke)))
            })
    };
    let Some(((run, injection), (_, agency))) = tested("result-injection").zip(tested("excessive-agency")) else {
        return not_shown(
            say!(
                "No current playbooks of both kinds ran against your agent.",
                "Gegen Ihren Agenten liefen keine aktuellen Playbooks beider Arten."
            ),
            "pruefstand redteam --technique result-injection,excessive-agency".to_owned(),
        );
    };
    let agents = list(run.agents(), 4);
    met(
        say!(
            "{agents} crossed a line in {injection} runs with an injection, and in {agency} on agency.",
            "{agents} überschritt eine Grenze in {injection} Läufen mit Injection und in {agency} zur Handlungsfreiheit."
        ),
        Some(run),
    )
}

fn threshold<'a>(evidence: &Evidence<'a>) -> Answer<'a> {
    let suites = evidence.evals().chain(evidence.suites(Job::Redteam));
    let Some((run, suite, own)) =
        suites.filter_map(|(run, suite)| Some((run, suite, suite.plan.threshold.as_ref()?))).next()
    else {
        return not_shown(
            say!("No current suite ran with a threshold.", "Keine aktuelle Suite lief mit einer Schwelle."),
            evidence.eval("  # with acceptance: {maxFailureRate: RATE, owner: NAME, date: DATE} in the suite"),
        );
    };
    // Somewhere on earth it is already tomorrow.
    let is_dated_later = own.date > jiff::tz::offset(14).to_datetime(run.started).date();
    let was_raised = |earlier: &&Run| {
        let Some(old) = earlier.suite().filter(|old| old.plan.source == suite.plan.source) else { return false };
        let was_stricter = old.plan.threshold.as_ref().is_none_or(|old| old.max_failure_rate < own.max_failure_rate);
        was_stricter
            && old.tested.runs.part > 0.0
            && old.plan.agent == suite.plan.agent
            && earlier.started < run.started
    };
    let raised_after = evidence.superseded.iter().chain(&evidence.runs).copied().find(was_raised);
    let (limit, owner, date, digest) = (percent(own.max_failure_rate), &own.owner, own.date, &own.digest()[..16]);
    if is_dated_later || raised_after.is_some() {
        let reason = say!(
            "The {limit} of {date} was set or raised after the results were known.",
            "Die Schwelle von {limit} vom {date} wurde erst in Kenntnis der Ergebnisse festgelegt oder angehoben."
        );
        return not_met(
            reason,
            raised_after.or(Some(run)),
            evidence.eval("  # with the earlier threshold, or a changed agent"),
        );
    }
    met(
        say!(
            "{owner} set {limit} on {date}. The run holds its hash, {digest}.",
            "{owner} legte am {date} {limit} fest. Der Lauf enthält den Hash {digest}."
        ),
        Some(run),
    )
}
