//! A server that cannot be checked ends inconclusive, with the cause.

use crate::bench::{BINARY, Bench, PYTHON, Run};

/// The high-water mark of the binary alone; its children's would count in `wait4`.
const MEASURE: &str = "import re, subprocess, sys, time
child, peak = subprocess.Popen(sys.argv[1:]), 0
while child.poll() is None:
    peak = max([peak, *map(int, re.findall(r'VmHWM:\\s*(\\d+)', open(f'/proc/{child.pid}/status').read()))])
    time.sleep(0.005)
print(peak, file=sys.stderr)
sys.exit(child.returncode)";

fn vet(case: &str, timeout: u32) -> Run {
    Bench::new().vet(&format!("--timeout {timeout} -- $python $code/broken.py {case}")).exits(1)
}

#[test]
fn a_hang_shows_the_end_of_standard_error() {
    vet("hangs", 2).says("did not answer initialize within 2 s").says("waiting for the database");
}

#[test]
fn an_exit_shows_what_the_server_lacks_and_steers_no_terminal() {
    let run = Bench::new().run("vet -- $python $code/broken.py exits").exits(1);
    assert!(!run.stdout.contains('\x1b'));
    run.says("exit status: 1").says("<U+001B>[2J").says("--env WEATHER_API_KEY -- ");
}

#[test]
fn after_a_crash_or_a_hang_the_other_tools_still_run() {
    for run in [vet("crashes", 20).says("segment 7 is corrupt").says("exit status: 3"), vet("hangs_in_call", 4)] {
        assert!(run.coverage("exercise")["reason"].as_str().unwrap().contains("in a call to list_a"), "{}", run.stdout);
        assert_ne!(run.server()["tools"][1]["successes"], 0);
    }
}

#[test]
fn nothing_checked_is_no_pass() {
    vet("only_errors", 20).says("no call ran without an error").says("ZeroDivisionError");
    vet("answers_null", 20).says("no object");
    Bench::new().vet("--allow-host *.test -- $python $code/broken.py checks_for_updates").exits(1);
    vet("offers_nothing", 20).says("offers nothing");
    Bench::new().vet("-- no-such-program").exits(1).says("not on PATH");
    Bench::new().vet("-- docker run -i mail").exits(1).says("container cannot be checked");
}

#[test]
fn endless_output_is_refused() {
    vet("pages_for_ever", 20).says("pages for ever");
    vet("floods", 60).says("more than 50000 messages");
}

#[test]
fn huge_messages_are_refused_in_bounded_memory() {
    for (case, cause) in [
        ("long_line", "more than 16 MiB"),
        ("many_values", "more than 600000 values"),
        ("many_sentences", "exit status: 3"),
    ] {
        in_bounded_memory(case, "").exits(1).says(cause);
    }
}

fn in_bounded_memory(case: &str, flags: &str) -> Run {
    let bench = Bench::new();
    let vet = bench.words(&format!("vet {flags} -- $python $code/broken.py {case}"));
    let run = bench.finish(bench.program(&PYTHON).args(["-c", MEASURE, BINARY]).args(vet));
    let kib: u64 = run.stderr.lines().last().unwrap().parse().unwrap();
    assert!((1..300 << 10).contains(&kib), "{case}: {kib} KiB");
    run
}

#[test]
fn no_flood_bomb_or_loop_ends_in_a_pass() {
    let floods = ["lookups", "traffic", "connections", "files", "errors"].map(|what| format!("floods_{what}"));
    for case in floods.iter().map(String::as_str).chain(["nests", "refers_to_itself", "sends_a_bomb"]) {
        let timeout = if case.starts_with("floods") { 3 } else { 20 };
        let run = in_bounded_memory(case, &format!("--timeout {timeout} --linger 0 --allow-host *.mail.test"));
        assert!([1, 100].contains(&run.code), "{case}: {}", run.stdout);
    }
}

#[test]
fn memory_disk_and_processes_are_capped() {
    vet("eats_memory", 120).says("limit of 2048 MiB of memory");
    vet("fills_disk", 120).says("limit of 512 MiB of disk");
    vet("forks", 120).says("limit of 1024 processes");
}
