//! `pruefstand doctor`

use pruefstand_core::Verdict;
use pruefstand_sandbox::code::find_program;

const TOOLS: [(&str, &str, &str); 3] = [
    ("npm", "npx servers", "Install Node.js with npm."),
    ("python3", "uvx and pipx servers", "Install Python 3 with its venv module."),
    ("uv", "fast uvx downloads", "Without it, pip is used. `pipx install uv` adds it."),
];

pub async fn run() -> Verdict {
    let sandbox = pruefstand_probe::try_sandbox().await;
    match &sandbox {
        Ok(()) => println!("ok       the sandbox starts, and its observer sees a decoy being read"),
        Err(why) => {
            println!("PROBLEM  the sandbox does not work: {why}");
            let causes = pruefstand_sandbox::diagnose();
            for cause in &causes {
                println!("cause    {}", cause.finding);
                cause.remedy.iter().flat_map(|remedy| remedy.lines()).for_each(|line| println!("         {line}"));
            }
            if causes.is_empty() {
                println!("         It needs unprivileged user namespaces and seccomp notifications. An outer sandbox");
                println!("         or a security module may forbid them; a Linux virtual machine has both.");
            }
            println!("         Until then, `vet --url` works, and `vet --no-sandbox` runs a server unconfined.");
        }
    }
    for (program, purpose, remedy) in TOOLS {
        match find_program(program) {
            Ok(path) => println!("ok       {} (for {purpose})", path.display()),
            Err(_) => println!("missing  {program} (for {purpose}). {remedy}"),
        }
    }
    match pruefstand_sandbox::scenery::clock::find_library() {
        Some(path) => println!("ok       {} (for a clock set ahead)", path.display()),
        None => println!("missing  libfaketime (for a clock set ahead). Install the package libfaketime."),
    }
    if sandbox.is_ok() { Verdict::Pass } else { Verdict::Inconclusive }
}
