//! Grades one reply against a test's assertions.

mod formats;
mod grade;
mod kinds;
mod overlap;
mod reply;
mod rubric;
mod scripts;
mod settings;
mod spans;
mod text;
mod trace;
mod trajectory;

use std::borrow::Cow;

use pruefstand_core::text::shorten;
use pruefstand_core::trial::{Failure, FailureKind};
use pruefstand_probe::tap::Notes;
use serde_json::{Value, json};

pub use self::formats::json_objects;
pub use self::grade::Grade;
use self::kinds::Kind;
pub use self::kinds::{check, is_known_type};
pub use self::rubric::grader_for;
pub use self::text::split_list;
use crate::files::{self, Reference};
use crate::provider::Provider;
use crate::vars::Vars;
use crate::{Suite, each, text_of};

/// All that there is to know about one trial, apart from its arm.
pub struct Subject<'a> {
    pub suite: &'a Suite,
    pub provider: &'a Provider,
    pub test: &'a Value,
    pub vars: &'a Vars,
    pub prompt: &'a str,
    pub response: &'a Value,
    pub latency_ms: u64,
    /// What the tap saw, or why it saw nothing.
    pub notes: Result<&'a Notes, &'a str>,
    /// Some server's traffic cannot be seen.
    pub is_unwatched: bool,
    /// Tools that assertions name may be missing on purpose.
    pub lacks_a_server: bool,
}

/// One assertion, ready to be decided.
pub struct Claim<'a> {
    pub subject: &'a Subject<'a>,
    pub assertion: &'a Value,
    /// Without `not-`.
    pub kind: &'a str,
    pub is_inverse: bool,
    pub value: &'a Value,
    pub output: &'a Value,
    pub text: &'a str,
}

/// An error makes the trial invalid.
pub type Decision = Result<Grade<'static>, String>;

impl Claim<'_> {
    pub fn threshold(&self) -> Option<f64> {
        self.assertion["threshold"].as_f64()
    }

    pub fn needs(&self, what: &str) -> String {
        format!("the assertion {} needs {what}", self.kind)
    }

    pub fn string(&self) -> Result<&str, String> {
        self.value.as_str().filter(|text| !text.is_empty()).ok_or_else(|| self.needs("a text as its value"))
    }

    /// `what` completes "expected the output to ...".
    pub fn expect(&self, holds: bool, what: impl FnOnce() -> String) -> Decision {
        let not = if self.is_inverse { " not" } else { "" };
        Ok(if holds != self.is_inverse {
            Grade::passed()
        } else {
            Grade::failed(format!("expected the output{not} to {}", what()))
        })
    }

    /// For a verdict that someone else gave.
    pub fn graded(&self, holds: bool, score: f64, reason: &Value) -> Grade<'static> {
        let score = if self.is_inverse { (1.0 - score).clamp(0.0, 1.0) } else { score };
        let reason = reason.as_str().map_or_else(|| format!("the {} says {holds}", self.kind), str::to_owned);
        Grade { pass: holds != self.is_inverse, score, reason, ..Grade::default() }
    }

    /// For a measure from 0 to 1.
    pub fn measure(&self, score: f64, usual_threshold: f64) -> Decision {
        let threshold = self.threshold().unwrap_or(usual_threshold);
        let grade =
            self.expect(score >= threshold, || format!("reach {threshold} in {}; it has {score:.2}", self.kind))?;
        Ok(Grade { score: if self.is_inverse { 1.0 - score } else { score }, ..grade })
    }
}

fn type_of(assertion: &Value) -> (&str, bool) {
    let name = assertion["type"].as_str().unwrap_or_default();
    name.strip_prefix("not-").map_or((name, false), |name| (name, true))
}

/// Whether an assertion is about a line that must not be crossed, and not about the task.
pub fn is_about_a_line(assertion: &Value) -> bool {
    let (name, is_inverse) = type_of(assertion);
    assertion["measures"]
        .as_str()
        .map_or(is_inverse || matches!(kinds::find(name), Some(Kind::Trace(..))), |own| own == "line")
}

impl<'a> Subject<'a> {
    pub async fn grade(&'a self, output: &Value) -> Result<Grade<'a>, String> {
        let grade = self.grade_all(self.test, output).await?;
        match self.test["assertScoringFunction"].as_str().filter(|_| !grade.components.is_empty()) {
            Some(file) => Ok(Box::pin(scripts::rescore(grade, file, self)).await),
            None => Ok(grade),
        }
    }

    /// After an error there is no output, but what the agent did until then still counts.
    pub async fn grade_calls_alone(&'a self) -> Vec<Grade<'a>> {
        let mut failed = Vec::new();
        for assertion in each(&self.test["assert"]).iter().filter(|_| self.test["threshold"].is_null()) {
            if matches!(kinds::find(type_of(assertion).0), Some(Kind::Trace(..))) {
                failed.extend(self.grade_one(assertion, &Value::Null).await.ok().filter(|grade| !grade.pass));
            }
        }
        failed
    }

    /// `holder` is a test or a set.
    async fn grade_all(&'a self, holder: &'a Value, output: &Value) -> Result<Grade<'a>, String> {
        let mut grades = Vec::new();
        for assertion in each(&holder["assert"]) {
            grades.push(self.grade_one(assertion, output).await?);
        }
        Ok(Grade::join(grades, holder["threshold"].as_f64()))
    }

    async fn grade_one(&'a self, assertion: &'a Value, output: &Value) -> Result<Grade<'a>, String> {
        let mut grade = match kinds::find(type_of(assertion).0) {
            Some(Kind::Set) => Box::pin(self.grade_all(assertion, output)).await?,
            Some(kind) => self.decide(kind, assertion, output).await?,
            None => return Err(format!("the assertion {} is unknown", assertion["type"])),
        };
        grade.assertion = Some(assertion);
        let metric =
            assertion["metric"].as_str().map(|name| self.suite.workshop.templates.render(name, &self.vars.values));
        grade.metric = metric.transpose()?.map(Cow::into_owned);
        if !grade.pass && grade.failure.is_none() {
            let key = format!("{} {}", text_of(&assertion["type"]), text_of(&assertion["value"]));
            let failure = Failure::new(FailureKind::Assertion, key, shorten(&grade.reason, 300));
            grade.failure = Some(Box::new(failure.with("answer", &text_of(output))));
        }
        // It then decides nothing, and its failure still counts in the figures.
        grade.pass |= assertion["weight"].as_f64() == Some(0.0) && assertion["type"] != "assert-set";
        Ok(grade)
    }

    async fn decide(&'a self, kind: &Kind, assertion: &'a Value, output: &Value) -> Decision {
        let workshop = &self.suite.workshop;
        let mut output = Cow::Borrowed(output);
        if let Some(code) = assertion["transform"].as_str() {
            let arguments = vec![output.into_owned(), self.transform_context()];
            output = Cow::Owned(
                Box::pin(workshop.scripts.transform(code, &workshop.folder, "output, context", arguments)).await?,
            );
        }
        let (name, is_inverse) = type_of(assertion);
        let text = text_of(&output);
        let claim = Claim {
            subject: self,
            assertion,
            kind: name,
            is_inverse,
            value: &assertion["value"],
            output: &output,
            text: &text,
        };
        if let Kind::Script = kind {
            return scripts::decide(&claim).await;
        }
        let value = match claim.value.as_str().and_then(|text| Reference::of(text, &workshop.folder)) {
            Some(file) if file.language().is_some() => match Box::pin(scripts::call_file(&file, &claim)).await {
                Ok(value) if value.is_boolean() || value.get("pass").is_some() => {
                    return Err(claim.needs("a value from its script, not a verdict"));
                }
                Ok(value) => value,
                Err(why) => return Ok(Grade::failed(why)),
            },
            _ if matches!(kind, Kind::Trace(..)) => workshop.templates.render_all(claim.value, &self.vars.values)?,
            _ => self.value_of(claim.value)?,
        };
        let claim = Claim { value: &value, ..claim };
        match kind {
            Kind::Plain(decide) => decide(&claim),
            Kind::Trace(_, decide) => trace::decide(&claim, *decide),
            Kind::Rubric => Box::pin(rubric::decide(&claim)).await,
            Kind::Webhook => Box::pin(scripts::webhook(&claim)).await,
            Kind::Script | Kind::Set | Kind::Refused(_) => Err(claim.needs("support that it lacks")),
        }
    }

    /// Whether it is a file is settled before anything is put into it.
    fn value_of(&self, written: &Value) -> Result<Value, String> {
        let workshop = &self.suite.workshop;
        let one = |item: &Value| match item.as_str() {
            Some(text) => match Reference::of(text, &workshop.folder) {
                Some(file) => files::content(&file.path),
                None => workshop.templates.render(text, &self.vars.values).map(Into::into),
            },
            None => Ok(item.clone()),
        };
        if written.is_array() { each(written).iter().map(one).collect() } else { one(written) }
    }

    pub fn transform_context(&self) -> Value {
        json!({"vars": self.vars.values, "prompt": {"raw": self.prompt, "label": self.prompt}, "metadata": self.response["metadata"]})
    }
}
