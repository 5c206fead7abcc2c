//! `guard install`, on clients' files as people keep them.

use serde_json::json;

use crate::bench::{BINARY, Bench, PYTHON};
use crate::talk::Talk;

#[test]
fn it_keeps_comments_and_a_backup_and_can_be_undone() {
    let bench = Bench::new();
    let (python, script) = (&*PYTHON, bench.at("code/office.py"));
    let json = format!(
        "\u{feff}{{\r\n  // ours\r\n  \"mcpServers\": {{\r\n    \"office\": {{\r\n      \"command\": \"{python}\", // pinned\r\n      \
         \"args\": [\"{script}\", \"mutable\", \"--token\", \"tok-5566778899\"],\r\n    }},\r\n    \"other\": {{\"command\": \"x\"}}\r\n  }}\r\n}}\r\n"
    );
    let toml = format!(
        "# ours\n[mcp_servers.office]\ncommand = \"{python}\" # pinned\nargs = [\"{script}\", \"mutable\", \"--token\", \"tok-5566778899\"]\n"
    );
    bench.write("code/office.py.txt", "Reads a ticket.");
    bench.write("work/mcp.json", &json);
    bench.run("guard install mcp.json").exits(1).says("office stays unguarded");
    bench.run("approve --linger 0 --config mcp.json --name office").exits(0);
    for (name, before) in [("mcp.json", json), ("config.toml", toml)] {
        let path = format!("work/{name}");
        bench.write(&path, &before);
        bench.run(&format!("guard install {name}")).exits(0).says("office is guarded");
        let after = bench.read(&path);
        assert!(
            ["ours", "pinned", BINARY, "OFFICE_TOKEN"].iter().all(|part| after.contains(part))
                && !after.contains("mutable"),
            "{after}"
        );
        assert_eq!(bench.read(&format!("{path}.before-guard")), before);
        bench.run(&format!("guard install {name}")).exits(0);
        assert_eq!(bench.read(&path), after);
        bench.run(&format!("guard install --undo {name}")).exits(0);
        assert_eq!(bench.read(&path), before);

        bench.run(&format!("guard install {name}")).exits(0);
        bench.write(&path, bench.read(&path).replace("ours", "edited since"));
        bench.run(&format!("guard install --undo {name}")).exits(0);
        let undone = bench.read(&path);
        assert!(undone.contains("edited since") && undone.contains("mutable") && !undone.contains("guard"), "{undone}");
    }
    let mut command = bench.command("guard --dir $root/work --name office");
    let mut talk = Talk::open(command.current_dir("/").env("OFFICE_TOKEN", "tok-5566778899"), false, None);
    assert_eq!(talk.call("read_ticket", json!({"id": "7"})), "The printer jams.");
}

#[test]
fn a_server_that_would_not_start_stays_as_it_is_and_a_guarded_one_can_be_vetted() {
    let bench = Bench::new();
    bench.write("code/office.py.txt", "Reads a ticket.");
    bench.write("data/real.txt", "a");
    let server = json!({"command": *PYTHON, "args": [bench.at("code/office.py"), "mutable", bench.at("data")]});
    bench.write("work/mcp.json", json!({"mcpServers": {"office": server}}).to_string());
    bench.run("approve --linger 0 --config mcp.json").exits(0);
    bench.run("guard install mcp.json").exits(1).says("approve office --mount");
    bench.run("approve office --linger 0 --mount $root/data").exits(0);
    bench.run("guard install mcp.json").exits(0);
    bench.run("vet --linger 0 --config mcp.json").exits(0).says("read_ticket");
}
