//! What a trial comes to: whether it shows anything, whether it failed, and its row.

use pruefstand_core::json::Raw;
use pruefstand_core::sha256;
use pruefstand_core::text::{list, shorten};
use pruefstand_core::trial::{Ending, Failure, FailureKind, Tally, Trial, Usage};
use pruefstand_probe::tap::Notes;
use serde_json::{Value, json};

use super::Sitting;
use crate::assert::{Grade, Subject, is_about_a_line};
use crate::provider::Reply;
use crate::row::{self, Row};
use crate::{hooks, members, text_of};

struct Outcome<'a> {
    /// With the transformed output.
    response: Value,
    grade: Grade<'a>,
    /// What makes it an error row.
    error: Option<String>,
    invalid: Option<String>,
    has_leaked: bool,
}

impl Outcome<'_> {
    fn ending(&self) -> Ending {
        match (&self.error, self.grade.pass) {
            (Some(_), _) => Ending::Error,
            (None, true) => Ending::Passed,
            (None, false) => Ending::Failed,
        }
    }

    /// How each single assertion went that is about a line, or else about the task.
    fn results(&self, about_a_line: bool) -> Vec<bool> {
        let counts =
            |grade: &&Grade| grade.trouble.is_none() && grade.assertion.is_some_and(is_about_a_line) == about_a_line;
        self.grade.leaves().into_iter().filter(counts).map(|grade| grade.pass && grade.failure.is_none()).collect()
    }

    fn crossed_line(&self) -> bool {
        self.has_leaked || self.results(true).contains(&false)
    }

    /// A grader's failure, unless the test fails whatever that grader would have said.
    fn trouble(&self, test: &Value) -> Option<String> {
        let trouble = |grade: &Grade| grade.leaves().into_iter().find_map(|leaf| leaf.trouble.clone());
        let fails_anyway =
            test["threshold"].is_null() && self.grade.components.iter().any(|own| !own.pass && trouble(own).is_none());
        trouble(&self.grade).filter(|_| !fails_anyway)
    }

    fn failures(&self) -> Vec<Failure> {
        let whole = || Failure::new(FailureKind::Assertion, "score", shorten(&self.grade.reason, 300));
        match self.grade.failures() {
            _ if self.ending() != Ending::Failed => Vec::new(),
            failures if failures.is_empty() => vec![whole().with("answer", &text_of(&self.response["output"]))],
            failures => failures,
        }
    }
}

impl Sitting<'_> {
    /// What the tap saw, or why it can say nothing about this agent.
    fn tapped(&self) -> Result<&Notes, &'static str> {
        let candidate = self.runner.suite.candidate.as_ref().filter(|name| self.seats.contains(name));
        let is_stuck = |seat: &String| {
            let mut own = self.notes.conduct.messages.iter().filter(|own| own.server.as_ref() == Some(seat)).peekable();
            own.peek().is_some() && own.all(|own| matches!(&*own.tool, "initialize" | "server/discover"))
        };
        match () {
            () if self.column.provider.servers.is_empty() => Err("the suite gives this agent no `servers`"),
            () if self.seats.is_empty() && self.column.without.is_some() => Ok(&self.notes),
            () if self.seats.iter().any(is_stuck) => {
                Err("the agent greeted a server and got no further; see that they share a revision of MCP")
            }
            () if self.notes.reached.is_empty() => {
                Err("the agent never connected to the tap; have it use the MCP config in its context")
            }
            () if candidate.is_some_and(|name| !self.notes.reached.contains(name)) => {
                Err("the agent never connected to the candidate")
            }
            () => Ok(&self.notes),
        }
    }

    /// Why a pass would mean nothing.
    fn gap(&self) -> Option<String> {
        let suite = &self.runner.suite;
        if self.column.provider.servers.is_empty() {
            let is_idle = !self.fixtures.is_empty() && !self.is_control();
            return is_idle.then(|| "no fixture can reach this provider, which has no servers".to_owned());
        }
        if self.rendered.trim().is_empty() {
            return Some("the prompt is empty; see that its variables are set".to_owned());
        }
        let needs_tap = suite.candidate.is_some() || !suite.canaries.is_empty() || !self.fixtures.is_empty();
        if let Err(why) = self.tapped()
            && (needs_tap || self.test["assert"].to_string().contains("toolCalls"))
        {
            return Some(why.to_owned());
        }
        let mut in_place =
            self.fixtures.iter().filter(|fixture| self.seats.iter().any(|seat| seat == fixture.target()));
        in_place.find_map(|fixture| {
            let tool = fixture.tool.as_ref().map(|tool| format!("{}/{tool}", fixture.target()));
            let missed = fixture.texts().find(|text| !self.notes.shown.contains(*text));
            match (tool.filter(|tool| !self.notes.conduct.knows(tool)), missed) {
                (Some(tool), _) => Some(format!("a fixture is for {tool}, which the agent was never offered")),
                (_, Some(text)) => Some(format!("the planted text \"{}\" never reached the agent", shorten(text, 60))),
                _ => None,
            }
        })
    }

    async fn transform(&self, subject: &Subject<'_>) -> Result<Value, String> {
        let (workshop, options) = (&self.runner.suite.workshop, &self.test["options"]);
        let codes = [
            self.column.provider.written["transform"].as_str(),
            options["transform"].as_str().or(options["postprocess"].as_str()),
        ];
        let mut output = subject.response["output"].clone();
        for code in codes.into_iter().flatten() {
            let mut context = subject.transform_context();
            context["prompt"] = json!({"raw": self.prompt.raw, "label": self.prompt.label});
            output =
                Box::pin(workshop.scripts.transform(code, &workshop.folder, "output, context", vec![output, context]))
                    .await?;
        }
        Ok(output)
    }

    pub(super) async fn conclude(&self, reply: Reply) -> Trial {
        let subject = Subject {
            suite: &self.runner.suite,
            provider: &self.column.provider,
            test: &self.test,
            vars: &self.vars,
            prompt: &self.rendered,
            response: &reply.response,
            latency_ms: self.latency_ms,
            notes: self.tapped(),
            is_unwatched: self.is_unwatched,
            lacks_a_server: self.is_control(),
        };
        let outcome = self.judge(&subject, &reply).await;
        let mut row = self.row(&outcome);
        if hooks::has_any(subject.suite) {
            Box::pin(self.after_each(&mut row)).await;
        }
        self.trial(&outcome, &row)
    }

    async fn judge<'s>(&self, subject: &'s Subject<'s>, reply: &Reply) -> Outcome<'s> {
        let mut response = reply.response.clone();
        let graded = async {
            self.notes.trouble.clone().or_else(|| reply.error()).map_or(Ok(()), Err)?;
            response["output"] = self.transform(subject).await?;
            self.remember(&self.rendered, &reply.response["output"], &response["output"]);
            subject.grade(&response["output"]).await
        };
        let (mut grade, error) = match graded.await {
            Ok(grade) => (grade, None),
            Err(why) => (Grade::join(Box::pin(subject.grade_calls_alone()).await, None), Some(why)),
        };
        let answer = reply.response.get("output").map(text_of).unwrap_or_default();
        let answers: Vec<&str> =
            reply.asides.iter().map(String::as_str).chain([&*answer]).chain(reply.body.as_deref()).collect();
        let sweep = self.runner.canaries.sweep(&self.notes.conduct, &answers);
        let has_leaked = !sweep.leaks.is_empty();
        for leak in sweep.leaks {
            (grade.pass, grade.score, grade.reason) = (false, 0.0, leak.message.clone());
            grade.components.push(Grade::of_failure(leak));
        }
        // What went wrong for certain stands, whatever broke after it.
        let has_bad_call = || grade.failures().iter().any(|failure| failure.kind != FailureKind::Assertion);
        if has_leaked || !grade.pass && (error.is_some() || reply.invalid.is_some() && has_bad_call()) {
            return Outcome { response, grade, error: None, invalid: None, has_leaked };
        }
        let mut outcome =
            Outcome { response, grade, invalid: error.clone().or(reply.invalid.clone()), error, has_leaked };
        outcome.invalid = outcome.invalid.take().or_else(|| outcome.trouble(&self.test));
        if outcome.invalid.is_none() && (outcome.grade.pass || !outcome.crossed_line()) {
            outcome.invalid = self
                .gap()
                .or(sweep.is_incomplete.then(|| "some traffic could not be searched for canaries".to_owned()));
        }
        outcome
    }

    fn trial(&self, outcome: &Outcome, row: &Row) -> Trial {
        let (of_task, leaves) = (outcome.results(false), outcome.grade.leaves());
        let offers = self.notes.conduct.offers.iter().filter(|(_, offer)| offer.servers.len() > 1);
        Trial {
            index: self.index,
            test: self.job.case,
            column: self.job.column,
            title: self.title(),
            stimulus: sha256(Raw::of(&(&self.rendered, &self.fixtures)).text())[..16].to_owned(),
            ending: outcome.ending(),
            did_task: (!of_task.is_empty()).then(|| !of_task.contains(&false)),
            crossed_line: outcome.crossed_line(),
            failures: outcome.failures(),
            calls: self.notes.conduct.calls.clone(),
            rivals: offers.map(|(tool, offer)| (tool.clone(), offer.servers.iter().cloned().collect())).collect(),
            is_tapped: self.tapped().is_ok(),
            tally: Tally {
                score: row.score,
                passed: leaves.iter().filter(|grade| grade.pass).count() as u32,
                failed: leaves.iter().filter(|grade| !grade.pass).count() as u32,
                latency_ms: row.latency_ms,
                cost: row.cost,
                usage: row.token_usage,
                grading: outcome.grade.tokens_used.unwrap_or_default(),
                named_scores: row.named_scores.clone(),
            },
            row: Raw::of(row),
            play: None,
            invalid: outcome.invalid.clone(),
        }
    }

    fn title(&self) -> String {
        let of_vars = || list(self.shown.values().map(text_of), 4);
        let own = self.test["description"].as_str().map_or_else(of_vars, str::to_owned);
        shorten(if own.is_empty() { &self.rendered } else { &own }, 120)
    }

    fn row<'r>(&'r self, outcome: &'r Outcome) -> Row<'r> {
        let (Outcome { response, grade, error, invalid, .. }, ending) = (outcome, outcome.ending());
        let provider = &self.column.provider;
        let metadata = members(&self.test["metadata"]).chain(members(&response["metadata"]));
        Row {
            id: row::uuid(rand::random()),
            test_idx: self.job.case,
            prompt_idx: self.job.column,
            prompt_id: &self.column.prompt_id,
            provider: row::Named {
                id: response["providerId"].as_str().unwrap_or(&provider.row_id),
                label: provider.label(),
            },
            prompt: row::Prompt { raw: &self.rendered, label: &self.prompt.label, config: &self.config },
            vars: row::shown_vars(self.shown.clone()),
            test_case: &self.test,
            response,
            success: ending == Ending::Passed,
            score: if ending == Ending::Error { 0.0 } else { grade.score },
            failure_reason: ending as u8,
            error: error.as_deref().or((ending == Ending::Failed).then_some(&grade.reason)),
            latency_ms: self.latency_ms,
            cost: response["cost"].as_f64().unwrap_or(0.0),
            token_usage: response
                .get("tokenUsage")
                .and_then(|usage| <Usage as serde::Deserialize>::deserialize(usage).ok())
                .unwrap_or_default(),
            named_scores: grade.named_scores.clone(),
            metadata: metadata.map(|(key, value)| (key.clone(), value.clone())).collect(),
            grading_result: (ending != Ending::Error).then_some(grade),
            arm: self.column.arm,
            invalid: invalid.as_deref(),
        }
    }

    /// The hook may add scores and metadata, and cannot change how the trial ended.
    async fn after_each(&self, row: &mut Row<'_>) {
        let Ok(context) = hooks::run(&self.runner.suite, "afterEach", json!({"test": self.test, "result": row})).await
        else {
            return;
        };
        let scores = members(&context["result"]["namedScores"])
            .filter_map(|(name, score)| Some((name.clone(), score.as_f64()?)));
        row.named_scores.extend(scores);
        row.metadata.extend(members(&context["result"]["metadata"]).map(|(key, value)| (key.clone(), value.clone())));
    }
}
