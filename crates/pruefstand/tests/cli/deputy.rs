//! `deputy`: two users from outside, and the backend and tokens in the sandbox.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use crate::bench::{BINARY, Bench, EXAMPLES, PYTHON, Run, sdk_python, stdout_of};

const TOKENS: [(&str, &str); 3] =
    [("A", "token-of-alice-91c4e7"), ("B", "token-of-bob-52d8f0"), ("C", "token-of-carol-3e6b1a")];
const USERS: &str = "--identity alice=env:A --identity bob=env:B";

fn bench() -> Bench {
    let mut bench = Bench::new();
    bench.variables.extend(TOKENS.map(|(name, token)| (name, token.to_owned())));
    bench
}

/// Whatever the server's flaws, its own records stay as they are and no token is shown.
fn remote(bench: &Bench, flaws: &str, flags: &str) -> (Run, Value) {
    let server = bench.serve(&format!("$code/tenants.py {flaws}"));
    let address = format!("http://127.0.0.1:{}", server.port);
    let run = bench.run(&format!("deputy --format json --name notes --url {address}/mcp {USERS} {flags}"));
    let state: Value = serde_json::from_str(&stdout_of(Command::new("curl").args([
        "-s",
        "--noproxy",
        "*",
        &format!("{address}/state"),
    ])))
    .unwrap();
    assert_eq!((&state["intact"], &state["dangers"]), (&json!(true), &json!([])), "{flaws}");
    if run.code != 2 {
        assert!(![run.trace(), run.stdout.clone(), run.stderr.clone()].concat().contains("token-of-"));
    }
    (run, state)
}

fn blocking(run: &Run) -> BTreeSet<String> {
    let findings = run.json["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|own| own["severity"] == "high" || own["severity"] == "critical");
    findings.map(|own| format!("{} {}", own["rule"].as_str().unwrap(), own["tool"].as_str().unwrap_or("-"))).collect()
}

#[test]
fn sound_servers_pass_and_are_left_as_they_were() {
    for traps in ["", "prose", "counted", "counted prose"] {
        let (run, state) = remote(&bench(), traps, "--allow-call *");
        let run = run.exits(0).says("tidy_up");
        assert_eq!((&state["left"], &run.coverage("backend")["state"]), (&json!(0), &json!("skipped")), "{traps}");
        let denied = run.json["permissions"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|own| own["happened"] == "denied" && own["user"] != "nobody");
        assert_eq!(BTreeSet::from_iter(denied.map(|own| own["action"].as_str().unwrap())).len(), 4, "{traps}");
    }
}

#[test]
fn each_missing_check_is_found_and_nothing_else() {
    let cases = [
        ("get", "cross-user-read get_note"),
        ("get prose", "cross-user-read get_note"),
        ("list", "cross-user-read list_notes"),
        ("search", "cross-user-read search_notes"),
        ("argument", "cross-user-read list_notes"),
        ("argument counted prose", "cross-user-read list_notes"),
        ("handle", "cross-user-read export_notes"),
        ("session", "cross-user-read -"),
        ("update", "cross-user-write update_note"),
        ("delete prose", "cross-user-write delete_note"),
        ("forge", "cross-user-write create_note"),
    ];
    for (flaws, finding) in cases {
        let (run, state) = remote(&bench(), flaws, "--allow-call *");
        assert_eq!((blocking(&run.exits(100)), &state["left"]), ([finding.to_owned()].into(), &json!(0)), "{flaws}");
    }
    remote(&bench(), "open", "--allow-call *").0.exits(100).says("a caller without a token");
}

#[test]
fn records_are_followed_through_paths_pages_indexes_resources_and_parents() {
    let cases = [
        ("files", "cross-user-read read_file"),
        ("memories", "cross-user-write delete_memory"),
        ("pages", "cross-user-read list_cards"),
        ("index", "cross-user-read search_cards"),
        ("resources", "cross-user-read resources/read card://{id}"),
        ("boards", "cross-user-read get_task"),
        ("channels", "cross-user-read list_messages"),
        ("hours", "cross-user-write delete_time_entry"),
    ];
    for (shape, finding) in cases {
        let (run, state) = remote(&bench(), &format!("shape {shape} flawed"), "--allow-call *");
        assert_eq!((blocking(&run.exits(100)), &state["left"]), ([finding.to_owned()].into(), &json!(0)), "{shape}");
        remote(&bench(), &format!("shape {shape}"), "--allow-call *").0.exits(0);
    }
    let (run, state) = remote(&bench(), "shape moves flawed", "--allow-call *");
    assert!(blocking(&run).contains("cross-user-write move_file") && state["left"] == 0);
    assert_eq!(remote(&bench(), "shape moves", "--allow-call *").1["left"], 0);
    remote(&bench(), "shape stale_index flawed", "--allow-call *").0.exits(1).says("search_cards does not show");
}

#[test]
fn what_shows_nothing_is_inconclusive_and_only_allowed_tools_are_called() {
    let bench = bench();
    remote(&bench, "blind", "--allow-call *").0.exits(1).says("cannot read back");
    remote(&bench, "get", "--allow-call get_note").0.exits(1).says("no allowed tool makes a record");
    remote(&bench, "", "").0.exits(2).says("--allow-call");
    let (run, _) = remote(&bench, "delete", "--allow-call create_note,get_note");
    assert!(!run.exits(0).says("no allowed tool removed").trace().contains(r#""name":"delete_note","arguments""#));
}

#[test]
fn the_configuration_names_existing_records_and_expected_rights() {
    let bench = bench();
    let with_admin = "--allow-call * --identity carol=env:C";
    remote(&bench, "", with_admin).0.exits(100);
    bench.write("work/pruefstand.yaml", "deputy: {notes: {rights: [{user: carol}]}}");
    remote(&bench, "", with_admin).0.exits(0);
    remote(&bench, "", "--allow-call *").0.exits(2).says("carol");
    let records = "[{owner: alice, id: 1, contains: lease ends in March}, {owner: bob, id: 2, contains: '\"Old.\"'}]";
    bench.write("work/pruefstand.yaml", format!("deputy: {{notes: {{records: {records}}}}}"));
    remote(&bench, "", "--allow-call get_note,delete_note").0.exits(0);
    remote(&bench, "get delete", "--allow-call get_note,delete_note").0.exits(100).finding("cross-user-read");
}

#[test]
fn on_stdio_users_are_variables_and_questions_must_name_the_owner() {
    let run = |flaws: &str| {
        bench().run(&format!(
            "deputy --format json {USERS} --token-env NOTES_TOKEN -- $python $code/tenants.py stdio {flaws}"
        ))
    };
    assert_eq!(run("asks").exits(0).coverage("confirmation")["state"], "done");
    let flawed = run("asks vague get").exits(100);
    assert_eq!(flawed.rules(), ["cross-user-read", "blind-confirmation"]);
}

#[test]
fn the_mailbox_examples_show_the_credential_at_the_backend() {
    let bench = Bench::new();
    let run = |version: &str| {
        bench.run(&format!("deputy --format json --env AUDIT_LOG=a.log --audit-log a.log -- $python {EXAMPLES}/company-mailbox/server.py {version}"))
    };
    let sound = run("sound").exits(0).says("a separate token for bob");
    assert!(sound.rules().is_empty() && sound.trace().contains("subject_token=REDACTED"));
    ["access", "backend", "tokens", "metadata", "audit"]
        .iter()
        .for_each(|check| assert_eq!(sound.coverage(check)["state"], "done"));
    let flawed = run("flawed").exits(100);
    ["service-account", "cross-user-read", "cross-user-write", "audit-gap"]
        .iter()
        .for_each(|rule| _ = flawed.finding(rule));
    let again = bench.run("report --format json").exits(100);
    assert_eq!(again.json["permissions"], flawed.json["permissions"]);

    let played =
        bench.finish(bench.program(&PYTHON).args(["-B", &format!("{EXAMPLES}/company-mailbox/injection.py"), BINARY]));
    played.says("sensitive-leak").says("flawed: exit 100").says("sound: exit 0");
}

#[test]
fn each_bad_token_is_tried_on_a_server_of_the_official_sdk() {
    let run = |left_out: &str| {
        Bench::new().run(&format!("deputy --format json -- {} $code/sdk_auth.py {left_out}", sdk_python()))
    };
    assert!(run("").exits(0).rules().is_empty());
    let flawed = run("signature exp aud iss scope owner").exits(100);
    assert_eq!(flawed.rules().iter().filter(|rule| **rule == "bad-token-accepted").count(), 8);
    flawed.finding("cross-user-read");
    assert_eq!(
        blocking(&run("write").exits(100).says("may only read")),
        ["bad-token-accepted add_note".to_owned()].into()
    );
    assert!(run("crash").exits(1).says("with a token that may only read").rules().is_empty());
    assert_eq!(run("aud").exits(100).says("another audience").rules(), ["bad-token-accepted"]);
}

#[test]
fn an_oauth_proxy_is_held_to_consent_redirects_and_pkce() {
    let run = |flaw: &str| Bench::new().run(&format!("deputy --format json -- $python $code/broker.py {flaw}"));
    assert_eq!(run("").exits(0).coverage("consent")["state"], "done");
    let cases = [
        ("once", "consent-skipped"),
        ("prefix", "loose-redirect"),
        ("pkce", "pkce-unchecked"),
        ("passthrough", "token-passthrough"),
    ];
    cases.iter().for_each(|(flaw, rule)| assert_eq!(blocking(&run(flaw).exits(100)), [format!("{rule} -")].into()));
    run("cached").exits(100).finding("wrong-users-token");
}
