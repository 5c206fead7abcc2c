//! A suite's `extensions`: the user's functions around the whole suite and around each test.

use serde_json::{Value, json};

use crate::files::Reference;
use crate::load::document::sentence;
use crate::load::keys::{TEST, TESTS};
use crate::load::tests::inherit;
use crate::{Suite, each, texts};

const NAMES: [&str; 4] = ["beforeAll", "beforeEach", "afterEach", "afterAll"];

/// Hooks add to these without looking whether they are there.
fn blank() -> Value {
    json!({"assert": [], "vars": {}, "options": {}, "metadata": {}})
}

pub fn has_any(suite: &Suite) -> bool {
    !each(&suite.rest["extensions"]).is_empty()
}

/// Each function gets what the one before it returned.
pub async fn run(suite: &Suite, hook: &str, mut context: Value) -> Result<Value, String> {
    for written in texts(&suite.rest["extensions"]) {
        let file = Reference::new(&written, &suite.folder);
        // A function that is named after a hook serves only that one.
        let arguments = match file.function.as_deref().filter(|name| NAMES.contains(name)) {
            Some(own) if own == hook => vec![context.clone(), json!({"hookName": hook})],
            Some(_) => continue,
            None => vec![hook.into(), context.clone()],
        };
        let returned = suite.workshop.scripts.call(&file, "hook", arguments).await;
        let returned = returned.map_err(|why| format!("the {hook} hook {written} failed: {why}"))?;
        if returned.is_object() {
            context = returned;
        }
    }
    Ok(context)
}

/// The tests and the default test, as the hooks leave them.
pub async fn before_all(suite: &Suite, tests: Vec<Value>, mut default: Value) -> Result<(Vec<Value>, Value), String> {
    if !has_any(suite) {
        return Ok((tests, default));
    }
    inherit(&mut default, &blank(), true);
    let prompts: Value = suite.prompts.iter().map(|prompt| json!({"raw": prompt.raw, "label": prompt.label})).collect();
    let providers: Value = suite.providers.iter().map(|provider| provider.summary()).collect();
    let own = json!({"description": suite.rest["description"], "prompts": prompts, "providers": providers, "tests": tests, "defaultTest": default});
    let mut context = run(suite, "beforeAll", json!({"suite": own})).await?;
    let [tests, default, changed] = ["tests", "defaultTest", "prompts"].map(|key| context["suite"][key].take());
    if changed != prompts {
        return Err("a beforeAll hook that changes the prompts is not supported; use a prompt function".to_owned());
    }
    TESTS
        .check(&tests)
        .and(TEST.check(&default))
        .map_err(|problem| format!("after beforeAll, {}", sentence(problem)))?;
    Ok((each(&tests).to_vec(), default))
}

pub async fn before_each(suite: &Suite, test: Value) -> Result<Value, String> {
    let test = run(suite, "beforeEach", json!({"test": test})).await?["test"].take();
    TEST.check(&test).map_err(|problem| format!("after beforeEach, {}", sentence(problem)))?;
    if test.is_object() { Ok(test) } else { Err("the beforeEach hook returned no `test`".to_owned()) }
}
