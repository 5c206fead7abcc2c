//! Every revision on every transport gives the whole manifest.

use serde_json::json;

use crate::bench::{Bench, Run};

const REVISIONS: [&str; 5] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"];

#[track_caller]
fn assert_whole(run: &Run) {
    let offers = json!({
        "tools": ["alerts", "forecast"],
        "prompts": ["briefing"],
        "resources": ["weather://stations"],
        "resourceTemplates": ["weather://{city}"],
        "skills": ["skill://pack/SKILL.md"],
    });
    assert_eq!(run.server()["offers"], offers);
    assert!(run.rules().is_empty(), "{}", run.stdout);
    let trace = run.trace();
    let manifest = trace.lines().find(|line| line.contains("\"manifest\":")).unwrap();
    for kept in ["Look a city up first.", "12345678901234567890123", "x-unknown"] {
        assert!(manifest.contains(kept), "{manifest}");
    }
}

#[test]
fn stdio() {
    for revision in REVISIONS {
        let bench = Bench::new();
        let run = bench.vet(&format!("-- $python $code/wire.py {revision} stdio")).exits(0);
        assert_whole(&run);
        for fetched in ["\"answered\"", "\"uri\": \"weather://Hamburg\"", "Rain in Hamburg"] {
            assert!(run.trace().contains(fetched), "{revision}: {fetched}");
        }
    }
}

#[test]
fn http() {
    let streamable = REVISIONS[1..].iter().flat_map(|revision| [(*revision, "json"), (*revision, "stream")]);
    for (revision, transport) in streamable.chain([("2024-11-05", "sse")]) {
        let bench = Bench::new();
        let server = bench.serve(&format!("$code/wire.py {revision} {transport}"));
        let run = bench.vet(&format!("--allow-call fore* --url http://127.0.0.1:{}/mcp", server.port)).exits(0);
        assert_whole(&run);
        assert_eq!(run.first_result(), "Rain in Hamburg", "{revision} {transport}");
        assert_eq!(run.server()["tools"][0]["calls"], 0);
    }
}

#[test]
fn a_remote_pass_says_manifest_only_and_calls_nothing() {
    let bench = Bench::new();
    let server = bench.serve("$code/wire.py 2025-11-25 json");
    let url = format!("--url http://127.0.0.1:{}/mcp", server.port);
    let run = bench.run(&format!("vet {url}")).exits(0);
    assert!(run.stdout.lines().next().unwrap().contains("manifest only"));
    assert!(!bench.vet(&url).trace().contains("tools/call"));
    bench.vet(&format!("--allow-call forcast {url}")).exits(1).says("matches no tool");
    drop(server);
    bench.vet(&url).exits(1).says("could not be reached");
}

#[test]
fn an_old_stream_cannot_send_us_to_another_origin() {
    let bench = Bench::new();
    let server = bench.serve("$code/wire.py 2024-11-05 sse elsewhere");
    bench.vet(&format!("--url http://127.0.0.1:{}/sse", server.port)).exits(1).says("another origin");
}
