//! Trouble on our own side: a kill, a full disk, and files that would never end.

use std::process::Stdio;
use std::time::{Duration, Instant};

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::bench::{BINARY, Bench};

const APPROVE: &str = "approve --linger 0 --name office -- $python $code/office.py mutable";

fn approved() -> (Bench, Duration) {
    let (bench, start) = (Bench::new(), Instant::now());
    bench.write("code/office.py.txt", "Reads a ticket.");
    bench.run(APPROVE).exits(0);
    (bench, start.elapsed())
}

#[test]
fn a_kill_at_any_moment_leaves_a_whole_lock_and_no_process() {
    let ((bench, whole), mut rng) = (approved(), ChaCha8Rng::seed_from_u64(1));
    for _ in 0..8 {
        let mut approve = bench.command(APPROVE).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole.mul_f64(rng.random_range(0.0..1.1)));
        approve.kill().unwrap();
        approve.wait().unwrap();
        let report = bench.run("report");
        assert!(report.code != 0 || report.stdout.contains("all exercised"), "{}", report.stdout);
        bench.run("check").exits(0);
    }
    let script = bench.at("code/office.py");
    let names_it = |entry: std::fs::DirEntry| {
        std::fs::read_to_string(entry.path().join("cmdline")).is_ok_and(|line| line.contains(&script))
    };
    assert!(!std::fs::read_dir("/proc").unwrap().flatten().any(names_it));
}

#[test]
fn a_full_disk_is_no_pass_and_costs_no_lock() {
    let (bench, _) = approved();
    bench.write(
        "work/promptfooconfig.yaml",
        "{providers: [echo], prompts: [a], tests: [{assert: [{type: equals, value: a}]}]}",
    );
    // The second leaves room for the run, which is saved elsewhere, and none for the lock.
    let elsewhere = APPROVE.replace("--name", "--run-dir $root/run --name");
    for (command, room) in [(APPROVE, 3), (&*elsewhere, 1), ("eval --repeat 500", 3)] {
        let script = format!(
            "mkdir -p ../full; mount -t tmpfs -o size={}k none ../full; cp p* ../full; cd ../full
            \"$@\"; code=$?; cmp pruefstand.lock ../work/pruefstand.lock || exit 77; exit $code",
            4 * (3 + room)
        );
        let mut unshare = bench.program("unshare");
        unshare
            .args(["--user", "--map-root-user", "--mount", "sh", "-c", &script, "sh", BINARY])
            .args(bench.words(command));
        let run = bench.finish(&mut unshare).says("No space left");
        assert!([1, 2].contains(&run.code), "{command}: {}{}", run.stdout, run.stderr);
    }
}

#[test]
fn a_file_that_expands_without_end_is_refused() {
    let bench = Bench::new();
    let doubling: String = (1..40).map(|level| format!("x-{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
    let suite = "providers: [echo]\nprompts: [a]\n";
    for text in [
        format!("{suite}x-0: &a0 [a]\n{doubling}"),
        format!("{suite}tests: {}{}", "[".repeat(50_000), "]".repeat(50_000)),
        format!("{suite}tests: {{$ref: '#/tests'}}"),
        format!("{suite}tests: [{{vars: {{$ref: '#/tests'}}}}]"),
    ] {
        bench.write("work/promptfooconfig.yaml", text);
        bench.run("eval").exits(2).says("promptfooconfig.yaml");
    }
}
