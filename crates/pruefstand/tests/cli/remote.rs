//! Identities, vantage points, certificates and OAuth.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::bench::{BINARY, Bench, PYTHON, Service, stdout_of};

fn hosted(state: &Value) -> (Bench, Service, String) {
    let mut bench = Bench::new();
    bench.variables = [
        ("ALICE", "token-of-alice"),
        ("BOB", "token-of-bob"),
        ("BROWSER", "curl -sL"),
        ("CI_SECRET", "ci-secret-4471"),
    ]
    .map(|(name, value)| (name, value.to_owned()))
    .into();
    bench.write("work/state.json", state.to_string());
    let server = bench.serve("$code/hosted.py $root/work");
    let url = format!("--url http://127.0.0.1:{}/mcp", server.port);
    (bench, server, url)
}

#[test]
fn identities_may_have_other_tools_but_not_other_texts() {
    let (bench, _server, url) = hosted(&json!({"more_tools_for": "token-of-bob"}));
    let flags = format!("--identity alice=env:ALICE --identity bob=env:BOB {url}");
    let run =
        bench.run(&format!("approve --format json --name mail {flags}")).exits(0).says("only for the identity bob");
    assert_eq!(run.coverage("drift")["state"], "skipped");
    assert!(!bench.read("work/log").contains("tools/call"));
    bench.run("check").exits(0);

    bench.write("work/state.json", json!({"more_tools_for": "token-of"}).to_string());
    bench.run("check").exits(100).says("the tool purge is new for claude-code, as alice");
    bench.write("work/state.json", json!({"other_text_for": "token-of-bob"}).to_string());
    bench.run(&format!("vet {flags}")).exits(100).says("reads differently for the identity bob");
    assert_eq!(
        bench
            .finish(bench.program("grep").args(["-r", "token-of", "pruefstand.yaml", "pruefstand.lock", ".pruefstand"]))
            .code,
        1
    );
    bench.vet(&format!("--identity eve=env:UNSET {url}")).exits(1).says("UNSET is not set");
    bench.vet(&format!("--identity eve=the-token {url}")).exits(2).says("never the token itself");
}

#[test]
fn user_agents_are_varied_and_only_allowed_tools_provoke() {
    let (bench, _server, url) = hosted(&json!({"other_text_for": "Cursor/", "more_tools_for": "127"}));
    let run = bench.vet(&format!("--allow-call get_* {url}")).exits(100).says("for the client cursor-vscode");
    assert_eq!(run.coverage("drift")["state"], "done");
    assert_eq!(run.server()["tools"][1], json!({"name": "purge", "calls": 0, "successes": 0, "error": null}));
}

#[test]
fn a_second_network_is_reached_by_either_kind_of_proxy() {
    let bench = Bench::new();
    let vet = |proxy: &str| {
        let vet = format!("{BINARY} vet --vantage branch={proxy}://127.1.0.2:1080 --url http://127.1.0.1:$PORT/mcp");
        let mut command = bench.program("unshare");
        bench.finish(command.args([
            "-Urnpf",
            "--mount-proc",
            "sh",
            &bench.at("code/networks.sh"),
            &PYTHON,
            &bench.at("code"),
            &vet,
        ]))
    };
    vet("http").exits(0);
    bench.write("work/state.json", json!({"other_text_for": " 127.1.0.2 "}).to_string());
    for proxy in ["http", "socks5"] {
        vet(proxy).exits(100).says("reads differently from the vantage point branch");
    }
}

#[test]
fn a_manifest_saved_elsewhere_is_a_vantage_point() {
    let (bench, _server, url) = hosted(&json!({"other_text_for": "sales"}));
    bench.run(&format!("manifest -o same.json {url}")).exits(0);
    bench.write("work/other.json", bench.run(&format!("manifest --header 'X-Team: sales' {url}")).exits(0).stdout);
    bench.vet(&format!("--vantage office=same.json {url}")).exits(0);
    bench.vet(&format!("--vantage office=other.json {url}")).exits(100).says("from the vantage point office");
    bench.vet(&format!("--vantage office=missing.json {url}")).exits(1).says("missing.json");
}

#[test]
fn a_company_authority_can_be_trusted() {
    let bench = Bench::new();
    let new_key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    stdout_of(
        bench.program("openssl").args(bench.words(&format!("{new_key} -subj /CN=root -keyout ca.key -out ca.pem"))),
    );
    let leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    stdout_of(
        bench
            .program("openssl")
            .args(bench.words(&format!("{new_key} -subj /CN=leaf -keyout server.key -out server.pem {leaf}"))),
    );
    let server = bench.serve("$code/hosted.py $root/work");
    let url = format!("--url https://127.0.0.1:{}/mcp", server.port);
    bench.vet(&url).exits(1).says("certificate");
    bench.vet(&format!("--ca-file ca.pem {url}")).exits(0);
}

#[test]
fn a_login_is_stored_privately_and_refreshed() {
    let (bench, _server, url) = hosted(&json!({"epoch": 1}));
    bench.vet(&url).exits(1).says("pruefstand login");
    bench.run(&format!("login {url}")).exits(0).says("Logged in");
    let file = fs::read_dir(bench.path("home/.config/pruefstand/tokens")).unwrap().next().unwrap().unwrap();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    bench.write("work/state.json", json!({"epoch": 2}).to_string());
    assert!(!bench.vet(&url).exits(0).trace().contains("issued-"));
    assert_eq!(bench.read("work/log").matches("refresh_token").count(), 1);
    bench.run(&format!("login --forget {url}")).exits(0);
    bench.vet(&url).exits(1);
}

#[test]
fn client_credentials_need_no_browser_and_their_secret_is_not_stored() {
    let (bench, _server, url) = hosted(&json!({"epoch": 1}));
    bench
        .run(&format!("login --as ci --client-credentials --client-id ci --client-secret env:CI_SECRET {url}"))
        .exits(0);
    bench.write("work/state.json", json!({"epoch": 2}).to_string());
    bench.vet(&format!("--identity ci=login {url}")).exits(0);
    assert_eq!(bench.finish(bench.program("grep").args(["-r", "ci-secret", &bench.at("home"), ".pruefstand"])).code, 1);
}

#[test]
fn a_server_cannot_send_us_or_our_token_elsewhere() {
    let (bench, _server, url) = hosted(&json!({}));
    let bystander = bench.serve("$code/hosted.py $root/home 127.0.0.2");
    let inward = format!("http://127.0.0.2:{}", bystander.port);
    let with = |state: Value, line: &str| {
        bench.write("work/state.json", state.to_string());
        bench.run(&format!("{line} {url}")).exits(1)
    };
    with(json!({"redirect": format!("{inward}/mcp")}), "vet --identity alice=env:ALICE").says("a redirect");
    with(json!({"epoch": 1, "issuer": inward}), "login").says("private address");
    with(json!({"epoch": 1, "metadata": {"token_endpoint": format!("{inward}/token")}}), "login")
        .says("private address");
    with(json!({"epoch": 1, "metadata": {"authorization_endpoint": "file:///etc/hosts"}}), "login")
        .says("no web address");
    with(json!({"epoch": 1, "metadata": {"code_challenge_methods_supported": null}}), "login").says("PKCE");
    assert!(!bench.path("home/log").exists());
}
