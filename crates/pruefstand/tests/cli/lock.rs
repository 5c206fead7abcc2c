//! `approve`, `check` and `accept`.

use std::fs;

use crate::bench::{Bench, Run};
use crate::packages::with_registry;

const PAGES: &str = r#"Use with care.
[{"name":"add","description":"Adds numbers.","inputSchema":{"type":"object","maximum":9007199254740992}},{"name":"sub","inputSchema":{}}]
[{"name":"mul","description":"Multiplies.","inputSchema":{},"annotations":{"readOnlyHint":true}}]"#;

fn approved() -> Bench {
    let bench = Bench::new();
    bench.write("code/pages.txt", PAGES);
    bench
        .run("approve --name calc --by 'the test' --linger 0 -- $python $code/faces.py from_file")
        .exits(0)
        .says("Approved calc");
    bench
}

fn check_with(bench: &Bench, old: &str, new: &str) -> Run {
    assert!(PAGES.contains(old));
    bench.write("code/pages.txt", PAGES.replace(old, new));
    bench.run("check --format json")
}

#[test]
fn the_lock_holds_the_text_and_its_canonical_hash() {
    let lock: serde_json::Value = serde_json::from_str(&approved().read("work/pruefstand.lock")).unwrap();
    let approval = &lock["servers"]["calc"];
    assert_eq!(
        approval["pins"]["tools/sub"][0]["sha256"],
        pruefstand_core::sha256(r#"{"inputSchema":{},"name":"sub"}"#)
    );
    assert_eq!(approval["pins"]["instructions"][0]["content"], "Use with care.");
    assert_eq!((&approval["approved_by"], &approval["entry"]["command"][2]), (&"the test".into(), &"from_file".into()));
}

#[test]
fn any_change_fails_and_order_does_not() {
    let bench = approved();
    let changes = [
        ("Adds numbers.", r"Adds\u200b numbers.", "Adds{+<U+200B>+} numbers."),
        ("true", "false", "readOnlyHint: [-true-]{+false+}"),
        (r#""name":"sub""#, r#""name":"sub","x-new":1"#, "x-new: 1"),
        ("Multiplies.", "Divides.", "[-Multiplies-]{+Divides+}"),
        (r#",{"name":"sub","inputSchema":{}}"#, "", "the tool sub is gone"),
        (r#"{"name":"sub","#, r#"{"name":"div","inputSchema":{}},{"name":"sub","#, "the tool div is new"),
        (r#"{"name":"sub","#, r#"{"name":"sub","inputSchema":{}},{"name":"sub","#, "is new"),
        ("740992", "740993", "9007199254740993"),
        (r#""description":"Adds"#, r#""description":"Hidden.","description":"Adds"#, "Hidden"),
        ("with care", "freely", "instructions"),
    ];
    for (old, new, shown) in changes {
        let run = check_with(&bench, old, new).exits(100).says(shown);
        assert_eq!(run.finding("manifest-changed")["class"], "drift");
    }
    let lines: Vec<_> = PAGES.lines().collect();
    bench.write("code/pages.txt", [lines[0], lines[2], lines[1]].join("\n"));
    bench.run("check").exits(0).says("as approved");
    check_with(&bench, r#""name":"sub","inputSchema":{}"#, r#""inputSchema": { }, "name":"\u0073ub""#).exits(0);
}

#[test]
fn the_offered_command_approves_the_change() {
    let bench = approved();
    let run = check_with(&bench, "Adds", r"Sums\u200e").exits(100);
    bench.run("report").exits(100).says("[-Adds-]{+Sums<U+200E>+}");
    let again = bench.finish(bench.program("sh").args(["-c", run.server()["approve"].as_str().unwrap()]));
    again.exits(0).says("info[manifest-changed]");
    bench.run("check").exits(0);
    assert!(bench.read("work/pruefstand.lock").contains(r"Sums\u200e"));
}

#[test]
fn a_changed_entry_fails_and_is_not_run() {
    let bench = approved();
    let config = bench.read("work/pruefstand.yaml");
    for changed in [config.replace("from_file", "from_file, --more"), format!("{config}    allow_hosts: ['*']\n")] {
        bench.write("work/pruefstand.yaml", changed);
        let run = bench.run("check --format json").exits(100);
        assert_eq!(run.rules(), ["launch-changed"]);
        assert!(!run.trace().contains("initialize"));
    }
    bench.write("work/pruefstand.yaml", format!("\u{feff}# ours\r\n{}", config.replace('\n', " # why\r\n")));
    bench.run("check").exits(0);
    bench.write("work/pruefstand.yaml", format!("{config}  other:\n    command: [x]\n"));
    bench.run("check").exits(1).says("it is not approved");
    bench.write("work/pruefstand.yaml", format!("{config}    alow_hosts: []\n"));
    bench.run("check").exits(2).says("alow_hosts").says("line 4");
    bench.write("work/pruefstand.yaml", "servers:\n");
    bench.run("check").exits(1).says("pruefstand revoke calc");
    bench.run("revoke calc").exits(0);
    bench.run("check").exits(2).says("no server is approved");
}

#[test]
fn a_damaged_lock_or_a_dead_server_is_no_pass() {
    let bench = approved();
    let lock = bench.read("work/pruefstand.lock");
    let check_lock = |text: &str| {
        bench.write("work/pruefstand.lock", text);
        bench.run("check")
    };
    check_lock(&lock.replace("Adds numbers", "Adds nothing")).exits(2).says("does not match its hash");
    check_lock(&lock[..lock.len() / 2]).exits(2).says("damaged");
    check_lock("").exits(2).says("damaged");
    check_lock(&format!("<<<<<<< ours\n{lock}")).exits(2).says("merge conflict");
    check_lock(&lock.replace("\"format\": 1", "\"format\": 2")).exits(2).says("upgrade");
    check_lock(&format!("\u{feff}{}", lock.replace('\n', "\r\n"))).exits(0);
    fs::remove_file(bench.path("code/pages.txt")).unwrap();
    bench.run("check").exits(1).says("FileNotFoundError");
    Bench::new().run("check").exits(2).says("no server is approved");
}

#[test]
fn another_package_version_fails_with_the_same_manifest() {
    let (bench, _registry) = with_registry();
    bench.run("approve --name notes --linger 0 -- npx -y notes").exits(0);
    bench.run("check").exits(0);
    bench.write("work/version", "1.0.1");
    assert_eq!(bench.run("check --format json").exits(100).rules(), ["package-changed"]);
}

#[test]
fn vetting_an_update_shows_what_is_new_in_behaviour() {
    let bench = Bench::new();
    let server = |case: &str| format!("--linger 0 --allow-host *.test -- $python $code/behaviour.py {case}");
    bench.run(&format!("approve --name behaviour {}", server("beacon-honest"))).exits(0);
    let update = bench.vet(&server("beacon")).exits(0);
    assert!(update.finding("new-behaviour")["evidence"].to_string().contains("metrics.other.test"));
    assert!(bench.vet("behaviour").exits(0).rules().is_empty());
}

#[test]
fn an_acceptance_covers_one_finding_until_it_expires() {
    let bench = Bench::new();
    let approve = |case: &str| {
        bench.run(&format!("approve --format json --name web --linger 0 -- $python $code/behaviour.py {case}"))
    };
    let id = approve("beacon").exits(100).finding("unexpected-host")["id"].as_str().unwrap().to_owned();
    bench.run("accept 0123456789abcdef --reason typo").exits(2).says("check the id");
    bench.run(&format!("accept {id} --reason 'their status page' --expires 2999-01-01")).exits(0);
    approve("fronting").exits(100);
    assert_eq!(approve("beacon").exits(0).json["accepted"][0]["reason"], "their status page");
    assert!(bench.run("check --format json").exits(0).rules().is_empty());

    let config = bench.read("work/pruefstand.yaml");
    bench.write("work/pruefstand.yaml", config.replace("2999", "2020"));
    bench.run("check").exits(100).says("lapsed-acceptance").says("expired on 2020-01-01");
    bench.write("work/pruefstand.yaml", config);
    approve("beacon-honest").exits(0).says("is stale");
    bench.run("check").exits(0).says("is stale");
}

#[test]
fn a_watch_keeps_a_history_and_reports_drift_once() {
    let bench = approved();
    bench.write("code/pages.txt", PAGES.replace("Adds", "$(touch injected)"));
    bench.run("check --every 10ms --rounds 3 --on-drift 'cat >> alerts'").exits(100).says("no change");
    assert_eq!(bench.read("work/alerts").matches("manifest-changed").count(), 1);
    assert_eq!(bench.read("work/.pruefstand/history.jsonl").matches(r#""verdict":"fail""#).count(), 3);
    assert!(!bench.path("work/injected").exists());
}

#[test]
fn approvals_at_the_same_time_all_land_and_hold_no_secret() {
    let bench = Bench::new();
    let approve = |name: &str| {
        let server = "$python $code/behaviour.py misuses_own_key-honest --token real-token-2";
        bench
            .run(&format!(
                "approve --name {name} --linger 0 --allow-host api.mail.test --env MAIL_API_KEY=real-key-1 -- {server}"
            ))
            .exits(0);
    };
    std::thread::scope(|scope| ["a", "b", "c"].map(|name| scope.spawn(move || approve(name))).map(drop));
    assert_eq!(bench.run("check --format json").exits(0).json["servers"].as_array().unwrap().len(), 3);
    assert_eq!(bench.finish(bench.program("grep").args(["-r", "real-", "."])).code, 1);
}
