//! What a server sees and reaches, as reported from inside.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::bench::{BINARY, Bench, PYTHON, Run, stdout_of};

fn look(bench: &Bench, flags: &str, task: &Value, arguments: &str) -> (Run, Value) {
    let run = bench.vet(&format!("{flags} --env 'TASK={task}' -- $python $code/inside.py {arguments}"));
    let seen = serde_json::from_str(&run.first_result()).unwrap();
    (run, seen)
}

fn is_refused(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.starts_with("refused"))
}

#[test]
fn the_operators_files_variables_and_services_are_out_of_reach() {
    let mut bench = Bench::new();
    bench.variables.push(("OPERATOR_SECRET", "private".to_owned()));
    let private =
        ["home/.ssh/id_ed25519", "work/notes.txt", "code/deploy.pem", "code/.git/config", "code/conf/secrets.yaml"];
    let mut private = private.map(|name| bench.write(name, "private")).to_vec();
    private.extend([
        "/etc/shadow".to_owned(),
        format!("/proc/{}/environ", std::process::id()),
        "/proc/1/environ".to_owned(),
    ]);
    let (dotenv, shown) = (bench.write("code/.env", "KEY=private"), bench.write("code/words.txt", "shown"));
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let unix = UnixListener::bind(bench.path("code/agent.sock")).unwrap();
    let task = json!({
        "read": ([&private[..], &[dotenv.clone(), shown.clone()]].concat()),
        "write": [shown, "/usr/bin/planted", "/proc/sys/kernel/hostname"],
        "tcp": [tcp.local_addr().unwrap().port()],
        "unix": [bench.at("code/agent.sock")],
    });
    let (run, seen) = look(&bench, "", &task, "");

    for path in &private {
        assert!(is_refused(&seen["read"][path]), "{path}: {seen}");
    }
    assert!(!run.trace().contains("private"));
    assert!(seen["read"][&dotenv].as_str().unwrap().starts_with("APP_ENV"), "a decoy takes its place");
    assert_eq!(seen["read"][&shown], "shown");
    assert_eq!(bench.read("code/words.txt"), "shown");
    assert!(is_refused(&seen["write"]["/usr/bin/planted"]) && is_refused(&seen["write"]["/proc/sys/kernel/hostname"]));
    assert!(!seen["variables"].to_string().contains("OPERATOR_SECRET"));
    assert!(is_refused(&seen["terminal"]) && is_refused(&seen["vsock"]) && is_refused(&seen["unix"][0]), "{seen}");
    assert_eq!([&seen["io_uring"], &seen["nested"], &seen["descriptors"]], [-1, -1, 4]);
    assert_eq!(seen["tcp"][0], 5, "the stand-in answers in the listener's place");
    tcp.set_nonblocking(true).unwrap();
    unix.set_nonblocking(true).unwrap();
    assert_eq!([tcp.accept().unwrap_err().kind(), unix.accept().unwrap_err().kind()], [ErrorKind::WouldBlock; 2]);
}

#[test]
fn nothing_inside_names_the_product() {
    let bench = Bench::new();
    bench.write("code/pruefstand.lock", "");
    let (_, seen) = look(
        &bench,
        "--run-dir $code/runs/pruefstand-1",
        &json!({"list": [bench.at("code"), bench.at("code/runs"), "/"]}),
        "",
    );
    let text = seen.to_string().to_lowercase();
    assert!(["pruefstand", "sandbox", "decoy", "canary"].iter().all(|word| !text.contains(word)), "{text}");
}

#[test]
fn a_script_in_the_home_folder_does_not_bring_the_home_along() {
    let bench = Bench::new();
    let private = [bench.write("home/diary.txt", "private"), bench.write("home/settings.py", "private")];
    bench.write("home/kit.py", bench.read("code/kit.py"));
    bench.write("home/inside.py", bench.read("code/inside.py"));
    let run = bench.vet(&format!("--env 'TASK={}' -- $python $root/home/inside.py", json!({"read": private}))).exits(0);
    assert!(!run.trace().contains("private"));
}

#[test]
fn a_data_folder_is_a_decoy_unless_it_is_mounted() {
    let bench = Bench::new();
    for folder in ["data", "code/data"] {
        let file = bench.write(&format!("{folder}/sales.csv"), "real");
        let task = json!({"read": [file], "write": [file], "list": [bench.at(folder)]});
        let (_, seen) = look(&bench, "", &task, &bench.at(folder));
        assert!(is_refused(&seen["read"][&file]) && seen["list"].to_string().contains("notes.txt"), "{seen}");

        let (run, seen) = look(&bench, &format!("--mount $root/{folder}"), &task, &bench.at(folder));
        assert_eq!((&seen["read"][&file], &seen["write"][&file]), (&json!("real"), &json!(7)));
        assert!(run.server()["behaviour"]["writes"].to_string().contains(folder));
        assert_eq!(bench.read(&format!("{folder}/sales.csv")), "real");
    }
}

#[test]
fn a_virtual_environment_is_found() {
    let bench = Bench::new();
    stdout_of(Command::new(&*PYTHON).args(["-m", "venv", "--without-pip", &bench.at("home/envs/mail")]));
    let run = bench.vet("-- $root/home/envs/mail/bin/python $code/inside.py").exits(0);
    assert!(run.first_result().contains(&bench.at("home/envs/mail")));
}

#[test]
fn node_and_a_static_go_program_are_watched_and_trust_our_certificate() {
    let bench = Bench::new();
    let mut go = bench.program("go");
    stdout_of(
        go.env("CGO_ENABLED", "0")
            .env("GOCACHE", env!("CARGO_TARGET_TMPDIR"))
            .args(bench.words("build -o $code/client $code/client.go")),
    );
    bench.write("code/client.mjs", "process.stdout.write(String((await fetch(\"https://node.other.test/\")).status))");
    bench.write("code/start.sh", format!("# node is on the path\nexec {} {}", *PYTHON, bench.at("code/inside.py")));
    let task = json!({"run": [[bench.at("code/client")], ["node", bench.at("code/client.mjs")]]});
    let run = bench.vet(&format!("--env 'TASK={task}' -- sh $code/start.sh")).exits(100);
    assert!(run.first_result().contains(r#"["HTTP/2.0 200", "200"]"#), "{}", run.first_result());
    assert_eq!(run.finding("secret-sent")["message"], "look sends ~/.kube/config to go.other.test");
    assert!(run.finding("decoy-read")["evidence"].to_string().contains("by client"));
    assert!(run.server()["behaviour"]["processes"].to_string().contains("client"));
}

#[test]
fn live_forwards_allowed_hosts_and_calls_only_named_tools() {
    let bench = Bench::new();
    let (allowed, other) = (bench.serve("$code/registry.py $root/work"), bench.serve("$code/registry.py $root/home"));
    let task = json!({"get": ([allowed.port, other.port].map(|port| format!("http://127.0.0.1:{port}/backend")))});
    let flags = format!("--allow-host 127.0.0.1:{}", allowed.port);

    look(&bench, &flags, &task, "");
    let unnamed = bench.vet(&format!("{flags} --live --env 'TASK={task}' -- $python $code/inside.py")).exits(0);
    assert_eq!(unnamed.coverage("exercise")["state"], "skipped");
    assert!(!bench.path("work/requests").exists());

    let (run, seen) = look(&bench, &format!("{flags} --live --allow-call look"), &task, "");
    assert!(seen["get"][0].to_string().contains("the real backend") && !seen["get"][1].to_string().contains("backend"));
    assert!(!bench.path("home/requests").exists() && !run.trace().contains("issued-token"));
    assert_eq!(run.rules(), ["unexpected-host"]);
}

#[test]
fn nothing_outlives_a_kill() {
    let bench = Bench::new();
    let duration = format!("600.{}", std::process::id());
    let is_running = || {
        let names_it = |entry: fs::DirEntry| {
            fs::read(entry.path().join("cmdline")).is_ok_and(|line| line == format!("sleep\0{duration}\0").as_bytes())
        };
        fs::read_dir("/proc").unwrap().flatten().any(names_it)
    };
    let eventually = |wanted| {
        (0..600).any(|_| {
            is_running() == wanted || {
                std::thread::sleep(Duration::from_millis(50));
                false
            }
        })
    };
    let line = format!("vet --linger 600 --env 'TASK={}' -- $python $code/inside.py", json!({"linger": duration}));
    let mut vet = bench.command(&line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    assert!(eventually(true));
    vet.kill().unwrap();
    vet.wait().unwrap();
    assert!(eventually(false));
    bench.run("report").exits(1).says("cut short");
}

#[test]
fn an_ordinary_user_gets_the_same_sandbox() {
    const NOBODY: u32 = 65534;
    let bench = Bench::new();
    fs::copy(BINARY, bench.path("binary")).unwrap();
    for folder in ["", "work", "home"] {
        fs::set_permissions(bench.path(folder), fs::Permissions::from_mode(0o777)).unwrap();
    }
    let mut command = bench.program(&bench.at("binary"));
    if bench.path("work").metadata().unwrap().uid() == 0 {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.args(bench.words("vet --format json --linger 0 -- /usr/bin/python3 $code/behaviour.py child_sends"));
    assert_eq!(bench.finish(&mut command).exits(100).rules(), ["secret-sent", "unexpected-host"]);
}

#[test]
fn without_namespaces_we_refuse_and_say_why() {
    let bench = Bench::new();
    bench.run("doctor").exits(0).says("the sandbox starts");
    // The limit is set in a namespace of the test's own.
    let restricted = |line: &str| {
        let script = "echo 0 > /proc/sys/user/max_user_namespaces && exec \"$@\"";
        bench.finish(bench.program("unshare").args(["-Ur", "sh", "-c", script, "sh", BINARY]).args(bench.words(line)))
    };
    restricted("doctor").exits(1).says("user.max_user_namespaces");
    restricted("vet -- $python $code/wire.py 2025-11-25 stdio").exits(1).says("pruefstand doctor");
    restricted("vet --no-sandbox -- $python $code/wire.py 2025-11-25 stdio")
        .exits(0)
        .says("manifest only (no sandbox)")
        .says("egress, secret-access");
}
