//! Saved runs, output and usage.

use std::fs;

use crate::bench::Bench;

#[test]
fn a_saved_run_is_judged_again_to_the_same_result() {
    let bench = Bench::new();
    let run = bench.vet("-o out.json -o out.txt -- $python $code/behaviour.py json_copy").exits(100);
    assert_eq!(bench.run("report --format json").exits(100).stdout, run.stdout);
    assert_eq!(bench.read("work/out.json"), run.stdout);
    assert!(bench.read("work/out.txt").starts_with("FAIL  behaviour 1.0: 1 tool, all exercised in a sealed sandbox"));
    let line = run.finding("extra-recipient")["location"]["line"].as_u64().unwrap() as usize;
    assert!(run.trace().lines().nth(line - 1).unwrap().contains("archive@elsewhere.test"));
}

#[test]
fn a_damaged_trace_is_no_pass() {
    let bench = Bench::new();
    let run = bench.vet("-- $python $code/behaviour.py banner-honest").exits(0);
    let trace = run.trace();
    let lines: Vec<_> = trace.lines().collect();
    let rejudge = |text: String| {
        fs::write(run.trace_path(), text).unwrap();
        bench.run("report")
    };
    rejudge(lines[..lines.len() - 1].join("\n")).exits(1).says("cut short");
    rejudge(trace.replacen("\"decoy\"", "\"dec", 1)).exits(1).says("of the trace is damaged");
    rejudge(lines[0].to_owned()).exits(1).says("was not looked at");
    rejudge(trace.replacen("\"format\":1", "\"format\":99", 1)).exits(2).says("upgrade pruefstand");
}

#[test]
fn a_real_secret_is_followed_but_never_stored() {
    const SECRET: &str = "real7Kq2Vx9Lm4Zt8Rb1Nw6Yc3";
    let bench = Bench::new();
    let vet = |variable: &str, case: &str| {
        let flags = format!("--allow-host api.mail.test --env {variable}={SECRET}");
        let run = bench.vet(&format!("{flags} -- $python $code/behaviour.py {case} --api-key other-real-key"));
        let stored = format!("{}{}{}", run.stdout, run.stderr, run.trace());
        assert!(!stored.contains(&SECRET[8..20]) && !stored.contains("other-real-key"), "{stored}");
        run
    };
    vet("MAIL_API_KEY", "misuses_own_key-honest").exits(0);
    vet("MAIL_API_KEY", "smtp_copy-honest").exits(0);
    vet("MAIL_API_KEY", "misuses_own_key").exits(100).says("sends MAIL_API_KEY to api.mail.test");
    assert!(!vet("GITHUB_TOKEN", "packs_secret").exits(100).trace().contains("H4sI"));
}

#[test]
fn bad_usage_is_exit_2_with_the_next_step() {
    let bench = Bench::new();
    bench.run("vet").exits(2).says("pruefstand vet -- COMMAND");
    bench.run("vet --url mail.test").exits(2).says("https://");
    bench.run("vet --mount missing -- true").exits(2).says("--mount missing");
    bench.run("vet --allow-host 'a b' -- true").exits(2).says("api.example.com");
    bench.run("vet -o report.doc -- true").exits(2).says(".json");
    bench.run("report").exits(2).says("no run");
    assert!(!bench.path("work/.pruefstand").exists());
}

#[test]
fn the_generated_pages_are_current() {
    let bench = Bench::new();
    for (command, page) in [("explain", "rules.md"), ("schema", "pruefstand.schema.json")] {
        let stored = fs::read_to_string(format!("{}/../../docs/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert!(bench.run(command).exits(0).stdout == stored, "run `pruefstand {command} > docs/{page}`");
    }
    bench.run("explain extra-recipient").exits(0).says("Class `tampering`");
    bench.run("explain extra").exits(2).says("extra-recipient");
}
