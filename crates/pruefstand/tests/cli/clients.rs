//! `--config` and `--installed`, on files as people save them.

use serde_json::{Value, json};

use crate::bench::{Bench, PYTHON, Run};

fn verdicts(run: &Run) -> Value {
    run.json["servers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|server| (server["name"].as_str().unwrap(), server["verdict"].clone()))
        .collect()
}

#[test]
fn one_odd_entry_costs_only_itself_and_no_real_secret_is_used() {
    let mut bench = Bench::new();
    bench.variables.push(("MAIL_LOGIN", "real-from-variable".to_owned()));
    let remote = bench.serve("$code/hosted.py $root/home");
    bench.write("home/kit.py", bench.read("code/kit.py"));
    bench.write("home/wire.py", bench.read("code/wire.py"));
    let config = r#"{
      // Ours.
      "mcpServers": {
        "line": {"command": "PYTHON ~/wire.py 2025-06-18 stdio", "args": null,},
        "mail": {"command": "PYTHON", "args": ["${workspaceFolder}/../code/behaviour.py", "misuses_own_key-honest", "--token=real-in-flag"],
                 "env": {"MAIL_API_KEY": "${env:MAIL_LOGIN}", "OTHER": "real0aB3dE5fG7hI9jK1lM2n", "RETRIES": 3}},
        "remote": {"type": "streamable_http", "serverUrl": "http://127.0.0.1:PORT/mcp", "headers": {"Authorization": "Bearer real-in-header"}},
        "boxed": {"command": "docker", "args": ["run", "-i", "mail"]},
        "odd": {"args": 7}, "off": {"command": "x", "disabled": true}, /* gone */
      },
    }"#;
    let config = config.replace("PYTHON", &PYTHON).replace("PORT", &remote.port.to_string()).replace('\n', "\r\n");
    bench.write("work/client.json", format!("\u{feff}{config}"));
    let run = bench.vet("--allow-host api.mail.test --config client.json").exits(1).says("container cannot be checked");
    assert_eq!(
        verdicts(&run),
        json!({"line": "pass", "mail": "pass", "remote": "pass", "boxed": "inconclusive", "odd": "inconclusive"})
    );
    assert!(!run.trace().contains("real-") && !run.trace().contains("real0") && !run.trace().contains("REDACTED"));

    let mail = bench.vet("--config client.json --name mail").exits(100);
    bench.finish(bench.program("sh").args(["-c", mail.server()["rerun"].as_str().unwrap()])).exits(0);
}

#[test]
fn every_clients_file_is_found_and_read() {
    let bench = Bench::new();
    bench.vet("--installed").exits(1).says("no server was found");
    let remote = bench.serve("$code/wire.py 2025-11-25 json");
    let files = [
        ("home/.config/Claude/claude_desktop_config.json", r#"{"mcpServers": {"desktop": {"url": "URL"}}}"#),
        ("home/.claude.json", r#"{"projects": {"/x": {"mcpServers": {"project": {"type": "http", "url": "URL"}}}}}"#),
        ("home/.claude/plugins/cache/a/b/.mcp.json", r#"{"plugin": {"url": "URL"}}"#),
        (
            "home/.config/Code/User/settings.json",
            r#"{"editor.tabSize": 2, "mcp": {"servers": {"nested": {"url": "URL"}}}}"#,
        ),
        ("work/.vscode/settings.json", r#"{"mcp.servers": {"dotted": {"url": "URL"}}}"#),
        ("work/.vscode/mcp.json", r#"{"inputs": [], "servers": {"code": {"type": "sse", "url": "URL"}}}"#),
        (
            "home/.gemini/settings.json",
            r#"{"mcp": {"allowed": ["gemini"]}, "mcpServers": {"gemini": {"httpUrl": "URL"}}}"#,
        ),
        ("home/.codex/config.toml", "model = 'x'\n[mcp_servers.codex]\nurl = 'URL'\n"),
        ("home/.vibe/config.toml", "[[mcp_servers]]\nname = 'vibe'\ntransport = 'http'\nurl = 'URL'\n"),
        (
            "home/.config/opencode/opencode.jsonc",
            r#"{"mcp": {"open": {"type": "local", "command": ["PYTHON", "CODE/wire.py", "2025-11-25", "stdio"]}}}"#,
        ),
        ("work/.mcp.json", r#"{"mcpServers": {"desktop": {"url": "URL"}}}"#),
        ("home/.config/zed/settings.json", r#"{"context_servers": {"zed": {"url": "URL"}}}"#),
        (
            "home/.config/goose/config.yaml",
            "extensions:\n  own: {type: builtin}\n  goose: {type: streamable_http, uri: 'URL'}\n",
        ),
        ("home/.continue/config.yaml", "mcpServers:\n  - name: continue\n    url: URL\n"),
    ];
    for (path, text) in files {
        bench.write(
            path,
            text.replace("URL", &format!("http://127.0.0.1:{}/mcp", remote.port))
                .replace("PYTHON", &PYTHON)
                .replace("CODE", &bench.at("code")),
        );
    }
    let names = [
        "desktop", "project", "plugin", "nested", "dotted", "code", "gemini", "codex", "vibe", "open", "zed", "goose",
        "continue",
    ];
    let expected: Value = names.into_iter().map(|name| (name, "pass")).collect();
    assert_eq!(verdicts(&bench.vet("--installed").exits(0)), expected);

    bench.write("home/.cursor/mcp.json", "{\n\"mcpServers\": {");
    assert_eq!(verdicts(&bench.vet("--installed").exits(1).says("mcp.json")), expected);
    bench.vet("--config $root/home/.cursor/mcp.json").exits(2).says("line 2");
    let url = format!("http://127.0.0.1:{}/mcp", remote.port);
    bench.write("work/twice.json", json!({"mcpServers": {"a": {"url": url}, "b": {"url": url}}}).to_string());
    bench.vet("--config twice.json").exits(100).finding("name-collision");
    bench.write("work/empty.json", "{\"mcpServers\": {}}");
    bench.vet("--config empty.json").exits(1).says("no server was found in empty.json");
}
