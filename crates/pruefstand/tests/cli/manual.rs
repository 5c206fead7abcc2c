//! The manual's examples, completions and man pages.

use std::fs;
use std::path::{Path, PathBuf};

use crate::bench::{BINARY, Bench, EXAMPLES, stdout_of};

fn root() -> PathBuf {
    Path::new(EXAMPLES).with_file_name("")
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let docs = fs::read_dir(root().join("docs")).unwrap().flatten().map(|entry| entry.path());
    let others = [
        "README.md",
        "ARCHITECTURE.md",
        "SECURITY.md",
        "examples/scenarios/README.md",
        "examples/company-mailbox/README.md",
    ];
    docs.filter(|path| path.extension().is_some_and(|own| own == "md")).chain(others.map(|name| root().join(name)))
}

fn shell_lines(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap().replace("\\\n", "");
    text.split("```sh\n")
        .skip(1)
        .flat_map(|block| block.split("```").next().unwrap().lines())
        .map(str::to_owned)
        .collect()
}

#[test]
fn the_tour_runs_as_it_is_written() {
    let bench = Bench::new();
    stdout_of(bench.program("cp").args(["-r", &format!("{EXAMPLES}/scenarios/."), "."]));
    let lines = shell_lines(&root().join("docs/tour.md"));
    for line in &lines {
        let code = line.split_once("# exits with ").map_or(0, |(_, code)| code.parse().unwrap());
        bench.finish(bench.program("sh").args(["-c", &line.replace("pruefstand ", &format!("{BINARY} "))])).exits(code);
    }
    assert!(lines.len() > 10 && bench.read("work/.pruefstand/audit.jsonl").contains("\"allowed\""));
}

/// Most need a network or a key, so `--help` ends them once their own flags have been read.
#[test]
fn every_command_in_the_manual_has_only_flags_that_exist() {
    let bench = Bench::new();
    let commands: Vec<_> =
        pages().flat_map(|page| shell_lines(&page)).filter(|line| line.starts_with("pruefstand ")).collect();
    for command in &commands {
        let words =
            shlex::split(command).unwrap().into_iter().skip(1).take_while(|word| !["--", ">", "|"].contains(&&**word));
        let run = bench.finish(bench.program(BINARY).args(words).arg("--help"));
        assert_eq!(run.code, 0, "{command}: {}", run.stderr);
    }
    assert!(commands.len() > 50);
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    for page in pages() {
        for link in fs::read_to_string(&page)
            .unwrap()
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .to_lowercase()
                    .replace(['.', '`'], "")
                    .replace(' ', "-")
                    .contains(&format!("#-{anchor}"))
            };
            assert!(target.exists() && (anchor.is_empty() || has_heading()), "{link} in {}", page.display());
        }
    }
}

#[test]
fn completions_and_man_pages_know_the_flags() {
    let bench = Bench::new();
    bench.write("work/completions", bench.run("completions bash").exits(0).stdout);
    let script = ". ./completions; COMP_WORDS=(pruefstand vet --allow-h); COMP_CWORD=2; _pruefstand pruefstand --allow-h vet; echo $COMPREPLY";
    assert_eq!(stdout_of(bench.program("bash").args(["-c", script])), "--allow-host");
    bench.run("man man1").exits(0);
    assert!(bench.read("work/man1/pruefstand-eval.1").contains(r"\-\-shard"));
    bench.run("man").exits(0).says(".TH pruefstand 1");
}
