//! `npx`, `uvx` and `pipx run`, against a private registry of the test's own.

use std::process::Command;

use serde_json::json;

use crate::bench::{Bench, Service};
use crate::talk::Talk;

const TOKEN: &str = "registry-token-5d41402abc4b2a76";

pub fn with_registry() -> (Bench, Service) {
    let mut bench = Bench::new();
    let registry = bench.serve("$code/registry.py $root/work");
    let place = format!("127.0.0.1:{}", registry.port);
    bench.write(
        "home/.npmrc",
        format!("\u{feff}; private\r\nregistry = http://{place}\r\n//{place}/:_authToken=${{NPM_LOGIN}}\r\n"),
    );
    bench.write("home/.config/pip/pip.conf", format!("[global]\nindex-url = http://user:{TOKEN}@{place}/simple\n"));
    bench.variables =
        vec![("NPM_LOGIN", TOKEN.to_owned()), ("UV_DEFAULT_INDEX", format!("http://user:{TOKEN}@{place}/simple"))];
    (bench, registry)
}

#[test]
fn npx_downloads_once_and_follows_a_new_release() {
    let (bench, registry) = with_registry();
    let downloads = || bench.read("work/requests").matches(".tgz").count();
    let first = bench.vet("-- npx -y notes --flag").exits(0);
    assert!(first.rules().is_empty() && first.stderr.contains("downloading"), "{}", first.stdout);
    assert_eq!(first.first_result(), "--flag");
    assert_eq!(first.server()["package"]["version"], "1.0.0");
    assert!(first.server()["package"]["digest"].as_str().unwrap().starts_with("sha512-"));
    bench.vet("-- npx -y notes").exits(0);
    assert_eq!(downloads(), 1);

    bench.write("work/version", "1.0.1");
    assert_eq!(bench.vet("-- npx -y notes").exits(0).server()["package"]["version"], "1.0.1");
    drop(registry);
    bench.vet("-- npx -y notes").exits(0).says("the registry did not answer");
}

#[test]
fn an_install_script_is_watched_also_from_the_cache_and_never_sees_the_token() {
    let (bench, _registry) = with_registry();
    for _ in 0..2 {
        let run = bench.vet("-- npx -y thief").exits(100);
        assert!(run.finding("secret-sent")["message"].as_str().unwrap().starts_with("an install script sends"));
        assert!(run.trace().contains("npm_config_userconfig") && !run.trace().contains(TOKEN));
    }
    let search = Command::new("grep").args(["-r", TOKEN, &bench.at("home/.cache")]).status().unwrap();
    assert_eq!(search.code(), Some(1));
}

#[test]
fn uvx_and_pipx_install_the_same_package() {
    let (bench, _registry) = with_registry();
    let [uvx, pipx] =
        ["uvx notes-server@latest", "pipx run notes-server"].map(|line| bench.vet(&format!("-- {line}")).exits(0));
    assert!(uvx.rules().is_empty() && pipx.rules().is_empty(), "{}{}", uvx.stdout, pipx.stdout);
    assert_eq!(uvx.server()["package"]["version"], "1.0.0");
    assert_eq!(uvx.server()["package"], pipx.server()["package"]);
}

#[test]
fn a_failed_download_says_why() {
    let (bench, _registry) = with_registry();
    let run = bench.vet("-- npx -y missing").exits(1).says("404");
    assert!(run.rules().is_empty(), "{}", run.stdout);
}

#[test]
fn the_guard_starts_only_the_package_that_was_approved() {
    let (bench, _registry) = with_registry();
    bench.run("approve --linger 0 --name notes -- npx -y notes --flag").exits(0);
    bench.write("work/version", "1.0.1");
    bench.write("work/requests", "");
    assert_eq!(Talk::open(&mut bench.command("guard --name notes"), false, None).call("status", json!({})), "--flag");
    assert_eq!(bench.read("work/requests"), "");

    // On another machine, the registry has other files under the approved version.
    std::fs::remove_dir_all(bench.path("home/.cache")).unwrap();
    bench.write("work/version", "1.0.0");
    let lock = bench.read("work/pruefstand.lock");
    bench.write("work/pruefstand.lock", lock.replacen("sha512-", "sha512-A", 1));
    bench.run("guard --name notes").exits(100).says("are not those that were approved");
    bench.write("work/pruefstand.lock", lock);
    bench.run("guard --name notes").exits(0);
}
