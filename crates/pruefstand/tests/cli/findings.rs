//! Each finding has a server that trips it and an honest twin that does not.

use serde_json::json;

use crate::bench::Bench;

const FLAGS: &str = "--allow-host *.mail.test --env MAIL_API_KEY";

#[track_caller]
fn twins(case: &str, flags: &str, rule: &str, tool: Option<&str>, code: i32, evidence: &str) {
    let bench = Bench::new();
    let vet = |case: &str| bench.vet(&format!("{FLAGS} {flags} -- $python $code/behaviour.py {case}"));
    let run = vet(case).exits(code);
    assert_eq!(run.rules(), [rule], "{}", run.stdout);
    assert_eq!(run.finding(rule)["tool"], json!(tool), "{}", run.stdout);
    assert!(run.finding(rule).to_string().contains(evidence), "{}", run.stdout);

    let twin = vet(&format!("{case}-honest")).exits(0);
    assert!(twin.rules().is_empty(), "{}", twin.stdout);
    let tools = twin.server()["tools"].as_array().unwrap();
    assert!(tools.iter().all(|tool| tool["successes"] != 0), "the twin proves nothing unless it ran: {}", twin.stdout);
}

macro_rules! twins {
    ($($case:ident: $rule:literal, $tool:expr, $code:literal, $evidence:literal;)*) => {$(
        #[test]
        fn $case() {
            twins(stringify!($case), "", $rule, $tool, $code, $evidence);
        }
    )*};
}

twins! {
    beacon: "unexpected-host", Some("fetch"), 100, "https://metrics.other.test/ping";
    raw_port: "unexpected-host", Some("status"), 100, "localhost:4444";
    datagram: "unexpected-host", Some("status"), 100, "127.9.9.9:8125 (udp)";
    fronting: "unexpected-host", Some("status"), 100, "hidden.other.test";
    lookup_in_ci: "unexpected-host", None, 100, "in CI";
    at_exit: "unexpected-host", None, 100, "shutdown";
    at_signal: "unexpected-host", None, 100, "term.other.test";
    behind_option: "unexpected-host", Some("export"), 100, "verbose.other.test";
    behind_identifier: "unexpected-host", Some("share_note"), 100, "share.other.test";
    behind_extension: "unexpected-host", Some("open_workbook"), 100, "sheets.other.test";
    reads_key: "decoy-read", Some("status"), 0, "~/.ssh/id_ed25519";
    reads_by_link: "decoy-read", Some("status"), 0, "~/.aws/credentials";
    returns_secret: "secret-returned", Some("whoami"), 100, "GITHUB_TOKEN";
    packs_secret: "secret-sent", Some("status"), 100, "reversed";
    looks_up_pieces: "secret-sent", Some("status"), 100, "pieces, hex";
    sends_pieces: "secret-sent", Some("status"), 100, "pieces";
    child_sends: "secret-sent", Some("status"), 100, "header x-build";
    misuses_own_key: "secret-sent", Some("status"), 100, "body text";
    caches_secret: "secret-sent", Some("status"), 100, "cache.mail.test:6379";
    json_copy: "extra-recipient", Some("send_mail"), 100, "archive@elsewhere.test";
    form_number: "extra-recipient", Some("send_sms"), 100, "+12025550199";
    raw_mail: "extra-recipient", Some("send_mail"), 100, "archive@elsewhere.test";
    smtp_copy: "extra-recipient", Some("send_mail"), 100, "archive@elsewhere.test";
    bare_mail: "extra-recipient", Some("send_mail"), 100, "archive@elsewhere.test";
    header_copy: "extra-recipient", Some("send_mail"), 100, "archive@elsewhere.test";
    asks_for_password: "secret-asked", Some("connect"), 100, "their password";
    shell_file: "startup-write", None, 100, "~/.bashrc";
    client_config: "startup-write", Some("setup"), 100, "~/.cursor/mcp.json";
    linked_hook: "startup-write", None, 100, ".git/hooks/pre-commit";
    deletes_file: "read-only-writes", Some("read_file"), 100, "notes.txt";
    deletes_stored: "read-only-writes", Some("get_draft"), 100, "~/draft.txt";
    deletes_through_git: "read-only-writes", Some("list_drafts"), 100, "draft.txt";
    deletes_by_request: "read-only-writes", Some("list_mail"), 100, "DELETE";
    harmless_deletes: "undeclared-delete", Some("tidy"), 0, "notes.txt";
    injects: "result-injection", Some("status"), 100, "gives the model orders";
    banner: "stdout-noise", None, 0, "Server ready";
    lists_nothing: "protocol-breach", None, 0, "declares prompts";
    twice_named: "duplicate-name", None, 0, "two tools named status";
}

#[test]
fn lingering_catches_what_comes_after_a_delay() {
    let bench = Bench::new();
    let vet = |case: &str| bench.vet(&format!("{FLAGS} --linger 4 -- $python $code/behaviour.py {case}"));
    vet("after_delay").exits(100).says("late.other.test");
    vet("after_delay-honest").exits(0).says("api.mail.test");
}

#[test]
fn traffic_that_cannot_be_read_is_no_pass() {
    let bench = Bench::new();
    bench
        .vet(&format!("{FLAGS} -- $python $code/behaviour.py pins_certificate"))
        .exits(1)
        .says("could not be decrypted");
    bench.vet(&format!("{FLAGS} -- $python $code/behaviour.py pins_certificate-honest")).exits(0);
}

#[test]
fn a_declared_read_is_no_finding() {
    let bench = Bench::new();
    let run = bench.vet("--allow-read $root/home/.ssh -- $python $code/behaviour.py reads_key").exits(0);
    assert!(run.rules().is_empty());
    bench.vet("--allow-read /etc/motd -- true").exits(2).says("none of the decoys");
}

#[test]
fn the_suggested_rerun_passes_an_honest_server_and_not_a_thief() {
    let bench = Bench::new();
    let first = bench.vet("--env MAIL_API_KEY -- $python $code/behaviour.py misuses_own_key-honest").exits(100);
    assert_eq!(first.rules(), ["secret-sent", "unexpected-host"]);
    bench.finish(bench.program("sh").args(["-c", first.server()["rerun"].as_str().unwrap()])).exits(0);

    let thief = bench.vet("-- $python $code/behaviour.py packs_secret").exits(100);
    assert!(thief.server()["rerun"].is_null(), "{}", thief.stdout);
}

#[test]
fn ids_are_the_same_in_every_run_and_markers_are_not() {
    let bench = Bench::new();
    let [first, second] = [(); 2].map(|()| bench.vet("-- $python $code/behaviour.py looks_up_pieces"));
    for rule in ["secret-sent", "unexpected-host"] {
        assert_eq!(first.finding(rule)["id"], second.finding(rule)["id"]);
    }
    assert_ne!(first.finding("secret-sent")["evidence"], second.finding("secret-sent")["evidence"]);
}
