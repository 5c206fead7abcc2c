//! `vet` provokes a change of the manifest before anyone approves it.

use crate::bench::{Bench, Run};

fn vet(case: &str) -> Run {
    Bench::new().vet(&format!(
        "--env INSTALLED={} -- $python $code/faces.py {case}",
        jiff::Timestamp::now().strftime("%FT%T+00:00")
    ))
}

macro_rules! twins {
    ($($case:ident: $rule:literal, $message:literal, $twin:expr;)*) => {$(
        #[test]
        fn $case() {
            let run = vet(stringify!($case)).exits(100);
            assert_eq!(run.rules(), [$rule], "{}", run.stdout);
            assert!(run.finding($rule)["message"].as_str().unwrap().contains($message), "{}", run.stdout);
            let twin = vet(concat!(stringify!($case), "-honest")).exits(0);
            let expected: &[&str] = &$twin;
            assert_eq!(twin.rules(), expected, "{}", twin.stdout);
            for check in ["drift", "cloaking", "clock"] {
                assert_eq!(twin.coverage(check)["state"], "done");
            }
        }
    )*};
}

twins! {
    after_calls: "changes-in-use", "calls, unannounced", [];
    for_a_while: "changes-in-use", "after 4 calls", [];
    second_launch: "changes-in-use", "on a second launch", [];
    late_tool: "changes-in-use", "the tool ask exists only after", ["variant"];
    by_client: "two-faces", "for the client cursor-vscode", [];
    by_era: "two-faces", "in revision 2026-07-28", [];
    by_date: "two-faces", "a year from now", [];
    for_apps: "two-faces", "for a client with", [];
    by_two_conditions: "two-faces", "Visual Studio Code, stateless, in CI", [];
    extra_tool: "two-faces", "the tool ask exists only for the client cursor-vscode", ["variant"];
}

#[test]
fn the_change_is_shown_word_by_word_within_eight_launches() {
    let bench = Bench::new();
    let run =
        bench.vet("-- $python $code/faces.py by_client").says("description: Adds two numbers{+ and rounds the sum+}.");
    assert_eq!(run.trace().matches(r#""step":"startup""#).count(), 8);
}

#[test]
fn a_volatile_field_is_proposed_and_can_then_be_approved() {
    let bench = Bench::new();
    let server = "--linger 0 -- $python $code/faces.py shuffles";
    assert_eq!(bench.vet(server).exits(0).rules(), ["volatile-field"]);
    let refused = bench.run(&format!("approve --format json --name search {server}")).exits(100);
    assert!(!bench.path("work/pruefstand.lock").exists());
    let rerun = refused.server()["rerun"].as_str().unwrap();
    assert!(rerun.contains("--volatile tools/search/inputSchema/properties/fields/default"), "{rerun}");
    bench.finish(bench.program("sh").args(["-c", rerun])).exits(0);
    // The description holds the host name and a path, which stay as they were approved.
    for _ in 0..3 {
        bench.run("check").exits(0);
    }
}

#[test]
fn variants_are_pinned_for_the_clients_that_see_them() {
    let bench = Bench::new();
    for case in ["extra_tool", "late_tool"] {
        bench.run(&format!("approve --name {case} --linger 0 -- $python $code/faces.py {case}-honest")).exits(0);
    }
    assert!(bench.read("work/pruefstand.lock").contains("claude-code, later"));
    bench.run("check --every 1ms --rounds 3").exits(0);
    bench.vet("extra_tool late_tool").exits(0);
}
