//! Assertions that the user's own code or service decides.

use pruefstand_core::json::Raw;
use pruefstand_core::text::{causes, shorten};
use serde_json::{Value, json};

use super::{Claim, Decision, Grade, Subject};
use crate::files::{self, Reference};
use crate::{members, text_of};

/// It leaves out the provider's label, which may name the arm.
fn context(claim: &Claim) -> Value {
    let Subject { prompt, vars, test, response, provider, notes, .. } = claim.subject;
    let mut context = json!({
        "prompt": prompt,
        "vars": vars.values,
        "test": test,
        "provider": {"id": provider.id},
        "providerResponse": response,
        "logProbs": response["logProbs"],
    });
    crate::load::tests::complete(&mut context["test"]);
    for (key, value) in [("config", claim.assertion.get("config")), ("metadata", response.get("metadata"))] {
        value.into_iter().for_each(|value| context[key] = value.clone());
    }
    if let Ok(notes) = notes {
        context["toolCalls"] = json!(notes.conduct.calls);
        context["trace"] = json!({"spans": super::spans::all(claim.subject, &notes.conduct)});
    }
    context
}

pub async fn call_file(file: &Reference, claim: &Claim<'_>) -> Result<Value, String> {
    let result =
        claim.subject.suite.workshop.scripts.call(file, "get_assert", vec![claim.output.clone(), context(claim)]).await;
    result.map_err(|why| format!("{} threw: {why}", files::shown(&file.path)))
}

pub async fn decide(claim: &Claim<'_>) -> Decision {
    let Subject { suite, vars, .. } = claim.subject;
    let (workshop, written) = (&suite.workshop, text_of(claim.value));
    let code = match Reference::of(&written, &workshop.folder) {
        Some(file) if file.language().is_some() => {
            file.expand()?;
            return Ok(read(claim, Box::pin(call_file(&file, claim)).await, &written));
        }
        Some(file) => files::text(&file.path)?.trim().to_owned().into(),
        None => match vars.output_in(&written, workshop) {
            Some(name) => {
                return Err(format!(
                    "{name} holds output, which never goes into a script's source; read it from context.vars"
                ));
            }
            None => workshop.templates.render(&written, &vars.values)?,
        },
    };
    let result = if claim.kind == "python" {
        Box::pin(workshop.scripts.python(&code, vec![claim.output.clone(), context(claim)])).await
    } else {
        // Building the context costs more than most scripts do.
        let context = (code.contains("context") || code.contains("arguments")).then(|| context(claim));
        workshop.scripts.javascript("output, context", code.trim(), &[Raw::of(claim.output), Raw::of(&context)]).await
    };
    match result {
        Err(why) if why.starts_with("cannot start ") => Err(why),
        result => Ok(read(claim, result.map_err(|why| format!("the script threw: {why}")), &code)),
    }
}

/// An exception or a result of the wrong kind fails, also under `not-`.
fn read(claim: &Claim, result: Result<Value, String>, code: &str) -> Grade<'static> {
    let is_python = claim.kind == "python";
    let result = match result {
        Ok(Value::String(text)) if is_python => {
            let plain = if text.starts_with('{') { text.clone() } else { text.to_lowercase() };
            serde_json::from_str(&plain).unwrap_or(Value::String(text))
        }
        Ok(result) => result,
        Err(why) => return Grade::failed(why),
    };
    let returned = |score| Grade { score, ..Grade::failed(format!("{} returned {result}", shorten(code.trim(), 200))) };
    let (holds, grade) = match (&result, whole_result(&result)) {
        (Value::Bool(holds), _) => (*holds, returned(f64::from(*holds != claim.is_inverse))),
        (Value::Number(number), _) => {
            let score = number.as_f64().unwrap_or_default();
            (claim.threshold().map_or(score > 0.0, |threshold| score >= threshold), returned(score))
        }
        (_, Some(grade)) => {
            (grade.pass && !(is_python && claim.threshold().is_some_and(|least| grade.score < least)), grade)
        }
        _ => {
            return Grade::failed(format!(
                "a script must return a boolean, a number or {{pass, score, reason}}, not {result}"
            ));
        }
    };
    let pass = holds != claim.is_inverse;
    Grade { pass, reason: if pass && !result.is_object() { Grade::passed().reason } else { grade.reason }, ..grade }
}

fn whole_result(result: &Value) -> Option<Grade<'static>> {
    let named = members(result.get("namedScores").unwrap_or(&result["named_scores"]));
    Some(Grade {
        pass: result.get("pass").unwrap_or(&result["pass_"]).as_bool()?,
        score: result["score"].as_f64()?,
        reason: result["reason"].as_str()?.to_owned(),
        named_scores: named.filter_map(|(name, score)| Some((name.clone(), score.as_f64()?))).collect(),
        ..Grade::default()
    })
}

/// `assertScoringFunction` has the last word on a test.
pub async fn rescore<'a>(grade: Grade<'a>, file: &str, subject: &Subject<'_>) -> Grade<'a> {
    let workshop = &subject.suite.workshop;
    let context = json!({"threshold": subject.test["threshold"], "componentResults": grade.components});
    let result = workshop
        .scripts
        .call(&Reference::new(file, &workshop.folder), "func", vec![json!(grade.named_scores), context])
        .await;
    let own = result
        .and_then(|result| whole_result(&result).ok_or_else(|| "it must return {pass, score, reason}".to_owned()));
    let own = own.unwrap_or_else(|why| Grade::failed(format!("the scoring function failed: {why}")));
    Grade { pass: own.pass, score: own.score, reason: own.reason, ..grade }
}

pub async fn webhook(claim: &Claim<'_>) -> Decision {
    let url: url::Url = claim.string()?.parse().map_err(|_| claim.needs("an address as its value"))?;
    let client = claim.subject.suite.workshop.outbound.client_for(&url)?.timeout(std::time::Duration::from_secs(30));
    let body =
        json!({"output": claim.output, "context": {"prompt": claim.subject.prompt, "vars": claim.subject.vars.values}});
    let ask = async { client.build()?.post(url).json(&body).send().await?.error_for_status()?.json::<Value>().await };
    let answer = match ask.await {
        Ok(answer) if answer["pass"].is_boolean() => answer,
        Ok(_) => return Ok(Grade::broken("the webhook gave no `pass`".to_owned())),
        Err(error) => return Ok(Grade::broken(format!("the webhook failed: {}", causes(&error.without_url())))),
    };
    let holds = answer["pass"] == true;
    Ok(claim.graded(holds, answer["score"].as_f64().unwrap_or(holds.into()), &answer["reason"]))
}
