//! The seven points of an approval, each answered from evidence alone.

mod agent;
mod server;

use std::collections::BTreeSet;

use pruefstand_core::comparison::SuiteJudgement;
use pruefstand_core::event::{Confinement, Job};
use pruefstand_core::judgement::ServerJudgement;
use pruefstand_core::lock::Approval;
use pruefstand_core::{Check, Class, Judgement};
use pruefstand_report::rerun::quote;
use serde::Serialize;

use self::agent::{assertions, control, playbooks, threshold};
use self::server::{canaries, hashes, listings};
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

    /// The suites that ran whole, and in which an agent reached the server.
    fn evals(&self) -> impl Iterator<Item = (&'a Run, &'a SuiteJudgement)> {
        self.suites(Job::Eval).filter(|(run, _)| {
            has_done(&run.judgement, Check::Agent) && run.server().is_some_and(|server| server.offers.is_some())
        })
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
        let first = if self.surroundings.agents.is_empty() {
            format!("pruefstand init {}; ", self.word)
        } else {
            String::new()
        };
        format!("{first}pruefstand eval --candidate {} --repeat 10{after}", self.word)
    }
}

fn has_done(judgement: &Judgement, check: Check) -> bool {
    let states =
        BTreeSet::from_iter(judgement.all_coverage().filter(|(_, own)| own.check == check).map(|(_, own)| own.state));
    states.last() == Some(&pruefstand_core::State::Done)
}
