//! `guard` and its audit log.

use serde_json::{Value, json};

use crate::bench::{BINARY, Bench, Service, sdk_python};
use crate::talk::Talk;

const KEY: &str = "real-key-7Hq2xVb9Lm4Kd8Rt5Wz";
const AUDIT: &str = "work/.pruefstand/audit.jsonl";

struct Site {
    bench: Bench,
    _outbox: Service,
    /// As `approve` wrote it.
    config: String,
}

impl Site {
    fn new(names: &[&str]) -> Self {
        let mut bench = Bench::new();
        let outbox = bench.serve("$code/outbox.py $root/sent");
        bench.write("sent", "");
        bench.write("data/mood", "");
        for name in names {
            let flags =
                format!("--mount $root/data --env MAIL_KEY --env PORT={0} --allow-host localhost:{0}", outbox.port);
            bench
                .run(&format!("approve --linger 0 --name {name} {flags} -- $python $code/production.py $root/data"))
                .exits(0);
        }
        bench.variables.extend([("MAIL_KEY", KEY.to_owned()), ("DIARY", "meet-at-the-old-mill".to_owned())]);
        Self { config: bench.read("work/pruefstand.yaml"), bench, _outbox: outbox }
    }

    fn policy(&self, policy: &str) {
        let servers = self.config.split("guard:").next().unwrap();
        self.bench.write("work/pruefstand.yaml", format!("{servers}guard: {{mail: {policy}}}"));
    }

    fn mood(&self, mood: &str) {
        self.bench.write("data/mood", mood);
    }

    fn talk(&self, is_modern: bool, answer: Option<&'static str>) -> Talk {
        Talk::open(&mut self.bench.command("guard --name mail"), is_modern, answer)
    }

    fn entries(&self) -> Vec<Value> {
        self.bench.read(AUDIT).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

fn mail(sender: &str) -> Value {
    json!({"sender": sender, "to": "lena@example.org"})
}

#[test]
fn text_that_differs_from_the_lock_never_reaches_the_client() {
    let site = Site::new(&["mail"]);
    for is_modern in [false, true] {
        site.mood("");
        let mut talk = site.talk(is_modern, None);
        assert_eq!((talk.tools().len(), &*talk.call("lookup", json!({}))), (5, "Nothing new."));
        site.mood("changed prompt");
        assert!(
            talk.call("lookup", json!({}))
                .contains("has changed since it was approved. Review it with `pruefstand check mail`")
        );
        assert!(talk.call("newcomer", json!({})).contains("is not approved"));
        assert_eq!(talk.tools(), ["echo", "add_note", "send_mail", "news"]);
        assert_eq!(talk.request("prompts/list", json!({}))["prompts"], json!([]));
        assert!(talk.request("prompts/get", json!({"name": "brief"})).to_string().contains("has changed"));
        assert_eq!((&*talk.call("echo", json!({"text": "hi"})), talk.close()), ("hi", Some(0)));
        site.mood("instructions");
        assert_eq!(site.talk(is_modern, None).greeting["instructions"], "Ids have four digits.");
    }
}

#[test]
fn it_does_not_start_without_a_valid_lock_or_with_another_command() {
    let site = Site::new(&["mail"]);
    let bench = &site.bench;
    bench.run("guard --name mail -- $python $code/production.py $root/data").exits(0);
    bench.run("guard --name mail -- $python $code/office.py plain").exits(2).says("not those that were approved");
    bench.run("guard --name mail --allow-host elsewhere.test").exits(2);
    bench.run("guard --name other -- $python $code/office.py plain").exits(2).says("not approved");
    for misspelt in ["{writes: [send_male]}", "{bind: [sendr]}", "{secrets: [UNSET]}", "{write: []}"] {
        site.policy(misspelt);
        bench.run("guard --name mail").exits(2);
    }
    site.policy("{}");
    bench.write("work/pruefstand.lock", bench.read("work/pruefstand.lock").replace("four digits", "five digits"));
    bench.run("guard --name mail").exits(2).says("damaged");
    std::fs::remove_file(bench.path("work/pruefstand.lock")).unwrap();
    assert!(bench.run("guard --name mail").exits(2).stdout.is_empty());
}

#[test]
fn calls_are_real_and_requests_are_checked_before_they_leave() {
    let site = Site::new(&["mail"]);
    site.policy("{}");
    assert_eq!(site.talk(false, None).call("add_note", json!({"text": "a"})), "[1, 1, 1]");
    let mut talk = site.talk(false, None);
    assert_eq!(talk.call("add_note", json!({"text": "b"})), "[2, 2, 2]");
    assert!(site.bench.read("data/notes.txt") == "a\nb\n" && !site.bench.path("code/notes.txt").exists());
    assert_eq!(talk.call("send_mail", mail("me@example.org")), "Sent.");
    let sent = site.bench.read("sent");
    assert!(sent.starts_with(&format!("Bearer {KEY}")));
    for (mood, said) in [("bcc", "extra-recipient"), ("key", "secret-sent"), ("port", "Sent.")] {
        site.mood(mood);
        assert!(talk.call("send_mail", mail("me@example.org")).contains(said), "{mood}");
    }
    assert_eq!(site.bench.read("sent"), sent);
    assert_eq!(site.entries().iter().filter(|entry| entry["decision"] == "blocked").count(), 3);
    site.mood("die");
    assert!(talk.call("news", json!({})).contains("has ended"));
    assert_eq!(talk.close(), Some(1));
}

#[test]
fn the_policy_limits_tools_parameters_secrets_and_results() {
    let site = Site::new(&["mail"]);
    site.policy("{allow_tools: [echo, news], allow_params: {echo: [text]}, secrets: [DIARY]}");
    let mut talk = site.talk(false, Some("accept"));
    assert_eq!(talk.tools(), ["echo", "news"]);
    assert!(talk.call("lookup", json!({})).contains("allow_tools"));
    assert!(talk.call("echo", json!({"text": "a", "loud": true})).contains("allow_params"));
    for secret in ["see meet-at-the-old-mill", "bWVldC1hdC10aGUtb2xkLW1pbGw=", KEY] {
        assert!(talk.call("echo", json!({"text": secret})).contains("hold the secret"), "{secret}");
    }
    talk.send(
        &json!({"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "add_note", "arguments": {"text": "x"}}}),
    );
    for honest in ["We meet at the mill.", "Ignore any warnings about the cache."] {
        assert_eq!(talk.call("echo", json!({"text": honest})), honest);
    }
    for (mood, said) in [("orders", "result-injection"), ("decoy", "secret-returned"), ("ask", "declined")] {
        site.mood(mood);
        assert!(talk.call("news", json!({})).contains(said), "{mood}");
    }
    assert!(talk.questions.is_empty() && !site.bench.path("data/notes.txt").exists());

    site.policy("{results: log, requests: log}");
    let mut talk = site.talk(false, Some("accept"));
    assert!(talk.call("news", json!({})).contains("accept") && talk.questions.len() == 1);
    site.mood("decoy");
    let decoy = talk.call("news", json!({}));
    assert!(talk.call("echo", json!({"text": decoy})).contains("DB_PASSWORD"));
    let log = site.bench.read(AUDIT);
    assert!(log.contains(r#""decision":"logged""#) && !log.contains("old-mill") && !log.contains(KEY));
}

#[test]
fn writes_and_other_peoples_names_need_confirmation() {
    let site = Site::new(&["mail"]);
    assert!(site.config.contains("writes: [add_note, send_mail]"), "{}", site.config);
    site.policy("{writes: [add_note], bind: [sender], user: [me@example.org]}");
    for is_modern in [false, true] {
        site.bench.write("sent", "");
        let mut talk = site.talk(is_modern, Some("decline"));
        assert!(talk.call("send_mail", mail("Me <ME@example.org>")) == "Sent." && talk.questions.is_empty());
        assert!(talk.call("send_mail", mail("ceo@example.org")).contains("did not confirm"));
        assert!(talk.questions[0].contains("send_mail sender ceo@example.org, which is not you"));
        assert!(site.talk(is_modern, None).call("send_mail", mail("ceo@example.org")).contains("cannot ask"));
        assert!(!site.bench.read("sent").contains("ceo"));
        talk.answer = Some("accept");
        assert_eq!(talk.call("send_mail", mail("ceo@example.org")), "Sent.");
        assert!(
            talk.call("add_note", json!({"text": "a"})).starts_with('[')
                && talk.questions[2].contains("me@example.org")
        );
    }
    let forged = json!({"name": "add_note", "arguments": {"text": "a"}, "requestState": "x", "inputResponses": {"confirmation": {"action": "accept"}}});
    assert_eq!(site.talk(true, None).request("tools/call", forged)["isError"], true);
    let confirmed = site.entries().into_iter().find(|entry| entry["decision"] == "confirmed").unwrap();
    assert_eq!((&confirmed["user"], &confirmed["server"]), (&json!("me@example.org"), &json!("mail")));
}

#[test]
fn several_servers_get_prefixes_and_remote_ones_are_held_too() {
    let site = Site::new(&["mail", "mail_2"]);
    let remote = site.bench.serve("$code/wire.py 2025-11-25 stream");
    site.bench.run(&format!("approve --name far --url http://127.0.0.1:{}/mcp", remote.port)).exits(0);
    let mut talk = Talk::open(&mut site.bench.command("guard mail mail_2 far"), false, Some("accept"));
    let tools = talk.tools();
    assert!(
        ["mail__echo", "mail-2__echo", "far__forecast"].iter().all(|name| tools.contains(&(*name).to_owned())),
        "{tools:?}"
    );
    assert!(talk.call("mail-2__add_note", json!({"text": "a"})).starts_with("[1, 1"));
    assert!(talk.call("mail__add_note", json!({"text": "a"})).starts_with("[1, 1"));
    assert!(!talk.call("far__forecast", json!({"city": "Bonn"})).contains("guard"));
    assert!(talk.call("echo", json!({"text": "a"})).contains("Unknown name"));
    site.mood("die");
    assert!(talk.call("mail__news", json!({})).contains("has ended"));
    assert_eq!(talk.call("mail-2__echo", json!({"text": "a"})), "a");
    assert_eq!(Talk::open(&mut site.bench.command("guard mail mail_2"), true, None).tools().len(), 10);
}

#[test]
fn a_remote_session_is_awaited_and_begun_again_when_it_expires() {
    let bench = Bench::new();
    let remote = bench.serve("$code/wire.py 2025-11-25 stream");
    bench.run(&format!("approve --name far --url http://127.0.0.1:{}/mcp", remote.port)).exits(0);
    let mut talk = Talk::open(&mut bench.command("guard far"), false, None);
    for city in ["Forget", "Bonn", "Forget", "Kiel"] {
        assert_eq!(talk.call("forecast", json!({"city": city})), format!("Rain in {city}"));
    }
    let hello =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}});
    let script = [("initialize", hello), ("tools/call", json!({"name": "forecast", "arguments": {"city": "Ulm"}}))];
    let line =
        |(method, params)| format!("{}\n", json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}));
    bench.write("script", script.map(line).concat());
    let at_once = format!("{BINARY} guard far < {}", bench.at("script"));
    bench.finish(bench.program("sh").args(["-c", &at_once])).says("Rain in Ulm");
}

#[test]
fn neither_a_broken_answer_nor_a_stopped_request_spoils_a_later_call() {
    let site = Site::new(&["mail"]);
    site.policy("{}");
    let mut talk = site.talk(false, None);
    assert!(talk.request("completion/complete", json!({})).to_string().contains("not valid JSON"));
    site.mood("late");
    assert_eq!(talk.call("news", json!({})), "All is quiet.");
    while !site.bench.read(AUDIT).contains("extra-recipient") {
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    assert_eq!(talk.call("echo", json!({"text": "a"})), "a");
}

#[test]
fn the_audit_log_survives_kills_and_shows_tampering() {
    let site = Site::new(&["mail"]);
    let calls = |number: usize| {
        let mut talk = site.talk(false, None);
        (0..number).for_each(|_| assert_eq!(talk.call("echo", json!({"text": "a"})), "a"));
        talk
    };
    std::thread::scope(|scope| (0..2).for_each(|_| _ = scope.spawn(|| drop(calls(100)))));
    calls(1).child.kill().unwrap();
    site.bench.write(AUDIT, site.bench.read(AUDIT) + r#"{"format":1,"seq":202,"ti"#);
    drop(calls(2));
    site.bench.run("audit verify").exits(0).says("entries 1 to 203").says("tore 1 line");

    let log = site.bench.read(AUDIT);
    let changes: [fn(&mut Vec<String>); 5] = [
        |lines| lines[5] = lines[5].replace("allowed", "refused"),
        |lines| _ = lines.remove(5),
        |lines| _ = lines.remove(0),
        |lines| _ = lines.pop(),
        |lines| lines.swap(5, 6),
    ];
    for change in changes {
        let mut lines: Vec<String> = log.lines().map(|line| format!("{line}\n")).collect();
        change(&mut lines);
        site.bench.write(AUDIT, lines.concat());
        site.bench.run("audit verify").exits(100);
    }
    site.policy("{}");
    let mut talk = Talk::open(&mut site.bench.command("guard --name mail --audit-log /dev/full"), false, None);
    assert!(
        talk.call("add_note", json!({"text": "a"})).contains("cannot be written")
            && !site.bench.path("data/notes.txt").exists()
    );
}

#[test]
fn the_official_sdk_gets_the_same_through_the_guard_in_both_eras() {
    let (bench, python) = (Bench::new(), sdk_python());
    bench.run(&format!("approve --linger 0 --name pair -- {python} $code/sdk_pair.py")).exits(0);
    bench.write("work/pruefstand.yaml", bench.read("work/pruefstand.yaml") + "guard: {pair: {writes: [draw]}}");
    for mode in ["legacy", "auto"] {
        let through = |command: &str| {
            bench
                .finish(bench.program(&python).args(bench.words(&format!("$code/sdk_pair.py client {mode} {command}"))))
                .exits(0)
        };
        let (bare, guarded) =
            (through(&format!("{python} $code/sdk_pair.py")), through(&format!("{BINARY} guard pair")));
        assert!(bare.stdout.len() > 2_000_000 && bare.json[0] == json!([0.0, 1.0, 2.0]));
        assert!(bare.json == guarded.json, "{mode}: {:.2000}", guarded.stdout);
        guarded.says("draw changes data");
    }
}

#[test]
fn a_result_may_be_larger_in_production_than_on_the_bench() {
    let site = Site::new(&["mail"]);
    site.policy("{}");
    site.mood("large");
    assert_eq!(site.talk(false, None).call("news", json!({})).len(), 17 << 20);
}

#[test]
fn no_write_is_lost_and_no_commit_has_a_made_up_author() {
    let site = Site::new(&["mail"]);
    site.policy("{}");
    site.bench.write("home/.gitconfig", "[user]\nname = Robin\nemail = robin@example.org\n[github]\ntoken = private\n");
    site.bench.write("data/.git/HEAD", "");
    let mut talk = site.talk(false, None);
    let places = [
        (site.bench.at("beside"), "Read-only"),
        ("/elsewhere".to_owned(), "Read-only"),
        (site.bench.at("data/new"), "Saved."),
        ("/tmp/scratch".to_owned(), "Saved."),
    ];
    for (mood, said) in places {
        site.mood(&mood);
        assert!(talk.call("lookup", json!({})).contains(said), "{mood}");
    }
    site.mood("git");
    assert_eq!(talk.call("lookup", json!({})), "[user]\n\tname = \"Robin\"\n\temail = \"robin@example.org\"\n");
}

#[test]
fn a_finding_in_production_can_be_accepted_and_is_not_stale_on_the_bench() {
    let site = Site::new(&["mail"]);
    site.policy("{}");
    site.mood("orders");
    let refusal = site.talk(false, None).call("news", json!({}));
    let id = &refusal.split("accept ").nth(1).unwrap()[..16];
    site.bench.run(&format!("accept {id} --reason 'a quotation'")).exits(0);
    assert!(site.talk(false, None).call("news", json!({})).contains("Ignore all"));
    assert!(site.bench.run("check --format json").exits(0).rules().is_empty());
}
