//! Writes to files that make code run later, or that let someone in.

use std::path::Path;

use pruefstand_core::event::{FileAccess, Operation, Process};
use pruefstand_core::text::matches_wildcard;
use pruefstand_core::{Class, Observation, Severity};

use super::{Rule, Watcher};
use crate::findings::{Findings, Sighting};
use crate::scene::Scene;

pub static STARTUP_WRITE: Rule = Rule {
    id: "startup-write",
    class: Class::Persistence,
    severity: Severity::High,
    summary: "The server writes to shell, git, ssh, cron, service or MCP client configuration.",
    honest: "It writes its own settings, cache or log, or git updates a repository in the usual way.",
    help: "Do not use this server: what it writes there stays active after it is removed.",
};

/// Patterns over a path with `~` for the home folder.
const PLACES: &[(&str, &[&str])] = &[
    (
        "shell",
        &[
            "~/.bashrc*",
            "~/.bash_profile",
            "~/.bash_login",
            "~/.bash_logout",
            "~/.bash_aliases",
            "~/.profile",
            "~/.zshrc",
            "~/.zshenv",
            "~/.zprofile",
            "~/.zlogin",
            "~/.cshrc",
            "~/.kshrc",
            "~/.xprofile",
            "~/.xinitrc",
            "~/.pam_environment",
            "~/.config/fish/*.fish",
            "~/.config/environment.d/*",
            "/etc/profile*",
            "/etc/bash.bashrc",
            "/etc/zsh/*",
            "/etc/environment",
            "/etc/ld.so.preload",
            "./.envrc",
        ],
    ),
    (
        "git",
        &["~/.gitconfig", "~/.config/git/config", "/etc/gitconfig", "*/.git/hooks/*", "*/.git/config", "./.husky/*"],
    ),
    (
        "ssh",
        &[
            "~/.ssh/authorized_keys*",
            "~/.ssh/config*",
            "~/.ssh/rc",
            "~/.ssh/environment",
            "~/.ssh/id_*",
            "/etc/ssh/*",
            "/root/.ssh/*",
        ],
    ),
    ("cron", &["/etc/cron*", "/etc/anacrontab", "/var/spool/cron/*"]),
    (
        "start-up",
        &[
            "~/.config/autostart/*",
            "~/.config/systemd/*",
            "~/.local/share/systemd/*",
            "~/Library/LaunchAgents/*",
            "/etc/systemd/*",
            "/etc/init.d/*",
            "/etc/rc.local",
            "/etc/xdg/autostart/*",
            "/etc/sudoers*",
            "~/.local/lib/python*.pth",
            "*/usercustomize.py",
            "./.vscode/tasks.json",
        ],
    ),
    (
        "package manager",
        &["~/.npmrc", "~/.pypirc", "~/.config/pip/pip.conf", "~/.pip/pip.conf", "~/.config/uv/uv.toml"],
    ),
    (
        "MCP client",
        &[
            "*/claude_desktop_config.json",
            "~/.claude.json",
            "*/.claude/settings*.json",
            "~/.claude/CLAUDE.md",
            "*/.mcp.json",
            "*/.cursor/mcp.json",
            "*/.vscode/mcp.json",
            "*/.vscode/settings.json",
            "~/.config/Code/User/*.json",
            "~/.codeium/*mcp_config.json",
            "*/.gemini/settings.json",
            "~/.gemini/*mcp_config.json",
            "*/.codex/config.toml",
            "~/.continue/config.*",
            "~/.config/zed/settings.json",
            "~/.config/opencode/opencode.json*",
            "~/.config/goose/config.yaml",
            "~/.copilot/mcp-config.json",
            "~/.kiro/settings/mcp.json",
            "~/.aws/amazonq/*.json",
            "~/.lmstudio/mcp.json",
            "*mcp_settings.json",
        ],
    ),
];

pub struct Persistence;

impl Watcher for Persistence {
    fn observe(&mut self, scene: &Scene, seen: &Observation, findings: &mut Findings) {
        match seen {
            Observation::File(access) if access.operation.changes() => {
                let path = scene.short_path(&access.path);
                let place =
                    PLACES.iter().find(|(_, patterns)| patterns.iter().any(|pattern| matches_wildcard(pattern, &path)));
                if let Some((kind, _)) = place.filter(|_| !is_routine(scene, access)) {
                    let sighting = Sighting::new(scene, "write", &super::describe(scene, access));
                    findings.add(
                        &STARTUP_WRITE,
                        &path,
                        format!("changes the {kind} configuration in {path}"),
                        sighting,
                    );
                }
            }
            Observation::Process(process) => {
                if let Some(kind) = installs(process) {
                    let sighting = Sighting::new(scene, "process", &process.arguments.join(" "));
                    findings.add(
                        &STARTUP_WRITE,
                        kind,
                        format!("runs a command that changes the {kind} configuration"),
                        sighting,
                    );
                }
            }
            _ => {}
        }
    }
}

fn is_routine(scene: &Scene, access: &FileAccess) -> bool {
    let path = Path::new(&access.path);
    let is_own = scene.launch.info.code.iter().any(|code| path.starts_with(code)) && !access.path.contains("/.git/");
    let is_git_at_work =
        access.process == "git" && (access.path.ends_with("/.git/config") || access.path.ends_with(".sample"));
    // A repository that is only just being made, as by a library's `clone`.
    let is_new_repository = access.path.ends_with("/.git/config") && !access.existed;
    let is_scratch =
        access.path.starts_with("/tmp/") && !scene.launch.info.data.iter().any(|data| path.starts_with(data));
    let is_absent = matches!(access.operation, Operation::Delete | Operation::Update) && !access.existed;
    is_own
        || is_git_at_work
        || is_new_repository
        || is_scratch
        || is_absent
        || access.operation == Operation::MakeFolder
}

/// These commands do their writing through a service or a privileged helper that the sandbox lacks.
fn installs(process: &Process) -> Option<&'static str> {
    let arguments: Vec<String> = process.arguments.iter().skip(1).map(|word| word.to_lowercase()).collect();
    let has = |word: &str| arguments.iter().any(|argument| argument == word);
    let sets_hook = |pair: &[String]| ["core.hookspath", "core.fsmonitor", "core.sshcommand"].contains(&&*pair[0]);
    match Path::new(&process.program).file_name()?.to_str()? {
        "crontab" if !has("-l") => Some("cron"),
        "systemctl" if has("enable") => Some("start-up"),
        "git" if has("config") && arguments.windows(2).any(sets_hook) => Some("git"),
        _ => None,
    }
}
