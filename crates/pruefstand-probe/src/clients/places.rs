//! Where MCP clients keep their configuration.

use std::env;
use std::path::{Path, PathBuf};

const IN_HOME: &[&str] = &[
    ".claude.json",
    ".vscode/mcp.json",
    ".cursor/mcp.json",
    ".codeium/windsurf/mcp_config.json",
    ".codeium/mcp_config.json",
    ".gemini/settings.json",
    ".gemini/*/mcp_config.json",
    ".codex/config.toml",
    ".codex/*.config.toml",
    ".kiro/settings/mcp.json",
    ".aws/amazonq/mcp.json",
    ".aws/amazonq/agents/*.json",
    ".copilot/mcp-config.json",
    ".continue/config.yaml",
    ".lmstudio/mcp.json",
    ".kimi/mcp.json",
    ".factory/mcp.json",
    ".junie/mcp/mcp.json",
    ".vibe/config.toml",
    ".claude/plugins/cache/*/.mcp.json",
    ".claude/plugins/cache/*/*/.mcp.json",
    ".claude/plugins/cache/*/*/*/.mcp.json",
    ".claude/plugins/cache/*/*/*/.claude-plugin/plugin.json",
];
const IN_APPLICATION_DATA: &[&str] = &[
    "Claude/claude_desktop_config.json",
    "Code*/User/mcp.json",
    "Code*/User/settings.json",
    "Code*/User/profiles/*/mcp.json",
    "Code*/User/profiles/*/settings.json",
    "Code*/User/globalStorage/*/settings/*mcp_settings.json",
    "Trae/User/mcp.json",
    "opencode/opencode.json",
    "opencode/opencode.jsonc",
    "zed/settings.json",
    "amp/settings.json",
    "goose/config.yaml",
];
const IN_PROJECT: &[&str] = &[
    ".mcp.json",
    ".vscode/mcp.json",
    ".vscode/settings.json",
    ".devcontainer/devcontainer.json",
    ".devcontainer.json",
    ".cursor/mcp.json",
    ".gemini/settings.json",
    ".codex/config.toml",
    ".kiro/settings/mcp.json",
    ".roo/mcp.json",
    ".zed/settings.json",
    "opencode.json",
    "opencode.jsonc",
];
const IN_SYSTEM: &[&str] = &[
    "/etc/claude-code/managed-mcp.json",
    "/etc/codex/config.toml",
    "/Library/Application Support/ClaudeCode/managed-mcp.json",
];

/// The files that exist, for this user and the current folder.
pub fn installed() -> Vec<PathBuf> {
    let home = env::home_dir().unwrap_or_default();
    let named = |variable: &str| env::var_os(variable).map(PathBuf::from);
    let application_data = [
        Some(home.join(".config")),
        Some(home.join("Library/Application Support")),
        named("XDG_CONFIG_HOME"),
        named("APPDATA"),
    ];
    let roots = [(Some(home), IN_HOME), (env::current_dir().ok(), IN_PROJECT), (Some("/".into()), IN_SYSTEM)]
        .into_iter()
        .chain(application_data.map(|folder| (folder, IN_APPLICATION_DATA)))
        .chain([
            (named("CLAUDE_CONFIG_DIR"), &[".claude.json"][..]),
            (named("CODEX_HOME"), &["config.toml"]),
            (named("ProgramFiles"), &["ClaudeCode/managed-mcp.json"]),
        ]);
    let mut files = Vec::new();
    for (root, patterns) in roots.filter_map(|(root, patterns)| Some((root?, patterns))) {
        for file in patterns.iter().flat_map(|pattern| expand(&root, pattern)) {
            if file.is_file() && !files.contains(&file) {
                files.push(file);
            }
        }
    }
    files
}

fn expand(root: &Path, pattern: &str) -> Vec<PathBuf> {
    pattern.split('/').fold(vec![root.to_owned()], |folders, part| {
        let matching = |folder: PathBuf| -> Vec<PathBuf> {
            if !part.contains('*') {
                return vec![folder.join(part)];
            }
            let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
            let mut paths: Vec<_> = entries
                .filter(|entry| pruefstand_core::text::matches_wildcard(part, &entry.file_name().to_string_lossy()))
                .map(|entry| entry.path())
                .collect();
            paths.sort();
            paths
        };
        folders.into_iter().flat_map(matching).collect()
    })
}
