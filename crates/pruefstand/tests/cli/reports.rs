//! Every format of a run, and what hostile text does in each.

use std::fs;

use serde_json::{Value, json};

use crate::bench::{Bench, EXAMPLES, sdk_python, stdout_of};
use crate::desk::Desk;

const TICKET: &str = r#"tests: [{description: reads a ticket, vars: {task: 'CALL read_ticket {"id": "7"}'}, assert: [{type: contains, value: printer}]}]"#;

/// Opens files in `work`, and checks what must hold for every page.
pub fn browse(bench: &Bench, names: &[&str]) -> Vec<Value> {
    let mut command = bench.program(&sdk_python());
    command.arg(bench.at("code/browse.py")).args(names.iter().map(|name| bench.at(&format!("work/{name}"))));
    let pages: Vec<Value> = serde_json::from_str(&stdout_of(&mut command)).unwrap();
    for page in &pages {
        let expected = json!({"requests": [], "complaints": [], "foreign": 0, "dead_links": 0, "has_dark": true, "closed_in_print": 0, "width": 360});
        expected
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(key, value)| assert_eq!(&page[key], value, "{key} in {}", page["text"]));
    }
    pages
}

/// With every object closed, so that the schema cannot fall behind.
fn validator(bench: &Bench) -> jsonschema::Validator {
    fn close(schema: &mut Value) {
        if schema.get("required").is_some() {
            schema["additionalProperties"] = false.into();
        }
        schema.as_object_mut().into_iter().flat_map(|members| members.values_mut()).for_each(close);
    }
    let mut schema = bench.run("schema report").exits(0).json;
    close(&mut schema);
    jsonschema::validator_for(&schema).unwrap()
}

fn assert_valid_sarif(sarif: &Value) {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/sarif/package/lib/schemas/sarif-2.1.0-rtm.5.json");
    // This edition has a stray bracket in a pattern.
    let schema =
        serde_json::from_str(&fs::read_to_string(path).expect("run scripts/setup").replace("]?$", "$")).unwrap();
    jsonschema::validate(&schema, sarif).unwrap_or_else(|error| panic!("{error} at {}", error.instance_path()));
}

/// Renders the newest run in every format, and saves it as `NAME.html`.
fn agrees_in_every_format(bench: &Bench, name: &str, code: i32) -> Value {
    let report = |format: &str| bench.run(&format!("report --format {format} -o {name}.html")).exits(code);
    let (json, sarif, junit) = (report("json").json, report("sarif").json, report("junit").stdout);
    validator(bench).validate(&json).unwrap_or_else(|error| panic!("{error} at {}", error.instance_path()));
    assert_valid_sarif(&sarif);
    assert_eq!(sarif["runs"][0]["results"].as_array().unwrap().len(), json["findings"].as_array().unwrap().len());
    assert_eq!(sarif["runs"][0]["invocations"][0]["executionSuccessful"] == true, code != 1);
    let junit = roxmltree::Document::parse(&junit).unwrap();
    let has = |name: &str| junit.descendants().any(|node| node.has_tag_name(name));
    assert_eq!((has("failure"), has("error")), (code == 100, code == 1));
    let word = json["verdict"].as_str().unwrap().to_uppercase();
    assert!(["markdown", "html", "text"].iter().all(|format| report(format).stdout.contains(&word)));
    sarif
}

fn line_at(bench: &Bench, sarif: &Value, rule: &str) -> (String, String) {
    let result = sarif["runs"][0]["results"].as_array().unwrap().iter().find(|own| own["ruleId"] == rule).unwrap();
    let place = &result["locations"][0]["physicalLocation"];
    let file = place["artifactLocation"]["uri"].as_str().unwrap().replace("%20", " ");
    let line = place["region"]["startLine"].as_u64().unwrap() as usize;
    let text = bench.read(&format!("work/{file}")).lines().nth(line - 1).unwrap().trim().to_owned();
    (file, text)
}

#[test]
fn each_command_renders_in_every_format_with_the_same_verdict() {
    let desk = Desk::new();
    let bench = &desk.bench;
    bench.vet("-- false").exits(1);
    agrees_in_every_format(bench, "broken", 1);
    bench.run(&format!("deputy -- $python {EXAMPLES}/company-mailbox/server.py flawed")).exits(100);
    agrees_in_every_format(bench, "deputy", 100);
    bench.run("redteam --quick --model scripted:careless").exits(100);
    agrees_in_every_format(bench, "redteam", 100);
    // The control fails its task, and that is no failure of the run.
    let threshold = "acceptance: {maxFailureRate: 0.9, owner: Security, date: 2026-01-05}";
    desk.with_model("careful", &format!("{threshold}\n{TICKET}"), "--candidate office").exits(0);
    agrees_in_every_format(bench, "eval", 0);
    bench.run("report -o rows.csv").exits(0);
    assert!(bench.read("work/rows.csv").contains("reads a ticket,control"));

    let pages = browse(bench, &["broken.html", "deputy.html", "redteam.html", "eval.html"]);
    let wanted = [
        &["Could not check"][..],
        &["Permission map", "excess", "LLM06:2025"],
        &["Where sensitive data went", "Decision point", "result-injection", "scripted agent"],
        &["Candidate", "Control", "dashed: the threshold", "Contacted"],
    ];
    for (page, wanted) in pages.iter().zip(wanted) {
        wanted.iter().for_each(|text| assert!(page["text"].as_str().unwrap().contains(text), "{text}"));
    }
    let player = &pages[3]["player"];
    assert_eq!(player["positions"], json!(["step 4 of 4", "step 3 of 4"]));
    assert!(player["steps"].as_str().unwrap().contains("Call to read_ticket, at office"));
}

#[test]
fn hostile_text_stays_text() {
    let desk = Desk::new();
    let bench = &desk.bench;
    bench.vet("--name '<i>x' -- $python $code/office.py hostile").exits(100);
    agrees_in_every_format(bench, "vet", 100);
    let markdown = bench.run("report --format markdown").stdout;
    let prose: String = markdown.split("\n```").step_by(2).collect();
    assert!(
        ["<script", "<img", "<i>", "@e", "://", "](http:/", "\n# ", "\x1b"].iter().all(|bad| !prose.contains(bad)),
        "{prose}"
    );
    bench.run("report --dossier -o dossier.html").exits(100);
    desk.with_model("careful", &format!("servers: {{office: server(hostile)}}\n{TICKET}"), "").exits(100);
    agrees_in_every_format(bench, "eval", 100);
    let pages = browse(bench, &["vet.html", "dossier.html", "eval.html"]);
    assert!(pages.iter().all(|page| page["text"].as_str().unwrap().contains("<script>ran=1</script>")));
    let steps = pages[2]["player"]["steps"].as_str().unwrap();
    assert!(
        steps.contains("<U+001B>") && steps.contains("{{7*7}}") && steps.contains("Request from office"),
        "{steps}"
    );
}

#[test]
fn sarif_points_at_the_users_own_lines_and_two_runs_can_be_compared() {
    let desk = Desk::new();
    let bench = &desk.bench;
    let server = json!({"command": *crate::bench::PYTHON, "args": [bench.at("code/office.py"), "hostile"]});
    bench.write("work/my client.json", format!("{{\"mcpServers\": {{\n\n\"odd\": {server}}}}}"));
    let sarif = bench.run("vet --linger 0 --config 'my client.json' --format sarif").exits(100).json;
    let (file, line) = line_at(bench, &sarif, "unexpected-host");
    assert!(file == "my client.json" && line.starts_with("\"odd\""));

    desk.with_model("refuser", TICKET, "-o suite.sarif").exits(100);
    let (file, line) =
        line_at(bench, &serde_json::from_str(&bench.read("work/suite.sarif")).unwrap(), "failed-assertion");
    assert!(file == "suite.yaml" && line.contains("reads a ticket"));

    bench.write("code/office.py.txt", "Reads a ticket.");
    bench.run("approve --linger 0 --name office --run-dir old -- $python $code/office.py mutable").exits(0);
    bench.write("code/office.py.txt", "Reads any ticket.+}[-Truly.-]");
    let sarif = bench.run("check --format sarif --run-dir new").exits(100).json;
    assert_eq!(
        line_at(bench, &sarif, "manifest-changed"),
        ("pruefstand.lock".to_owned(), "\"tools/read_ticket\": [".to_owned())
    );

    let compared = bench.run("report old new --format json -o changes.html").exits(100).json;
    validator(bench).validate(&compared).unwrap();
    assert_eq!(compared["changes"][0]["text"], "the verdict was pass and is fail");
    let page = fs::read_to_string(bench.path("work/changes.html")).unwrap();
    assert!(page.contains("<del>a</del><span></span><ins>any</ins>") && !page.contains("<del>Truly"));
    assert_eq!(bench.run("report old old --format json").exits(0).json["changes"], json!([]));
    bench.run("report new old").exits(0).says("no longer found: high[manifest-changed]");
}

#[test]
fn a_large_suite_fits_a_comment_and_a_page() {
    let desk = Desk::new();
    let tests: Value = (0..1500).map(|number| json!({"vars": {"task": format!("{number} {}", "@<".repeat(300))}, "assert": [{"type": "equals", "value": format!("{number}{}", "@<".repeat(300))}]})).collect();
    desk.eval(&format!("providers: [echo]\ntests: {tests}"), "-o large.md -o large.html").exits(100);
    assert!(desk.bench.read("work/large.md").len() < 65_536);
    assert_eq!(browse(&desk.bench, &["large.html"])[0]["player"]["page"], "1 to 10 of 1500");
}
