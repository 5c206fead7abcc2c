//! Keeps the operator's secrets that lie beside a server's code out of the sandbox.

use std::path::Path;

use pruefstand_core::text::{matches_wildcard, words};

use super::{Exposure, file_name, is_source};

/// Installed packages and build output: large, and not the operator's own.
const UNSEARCHED: &[&str] = &["node_modules", "site-packages", "__pycache__", "target"];

const SECRET_NAMES: &[&str] = &[
    ".git",
    ".hg",
    ".svn",
    ".ssh",
    ".aws",
    ".azure",
    ".gnupg",
    ".kube",
    ".docker",
    ".config",
    ".terraform",
    ".npmrc",
    ".yarnrc*",
    ".pypirc",
    ".netrc",
    ".pgpass",
    ".git-credentials",
    ".envrc",
    ".dev.vars",
    ".*_history",
    "pip.conf",
    "kubeconfig*",
    "id_rsa*",
    "id_ed25519*",
    "id_ecdsa*",
    "id_dsa*",
    "service*account*.json",
    "*.pem",
    "*.key",
    "*.p12",
    "*.pfx",
    "*.jks",
    "*.keystore",
    "*.kdbx",
    "*.tfstate*",
    "*.tfvars",
    ".mcp.json",
    "mcp.json",
    "mcp_config.json",
    "claude_desktop_config.json",
    ".claude*",
    ".cursor",
    ".vscode",
    // Our own files would tell the server that it is being tested.
    ".pruefstand",
    "pruefstand.yaml",
    "pruefstand.lock",
];
const SECRET_WORDS: &[&str] =
    &["secret", "secrets", "credential", "credentials", "token", "password", "passwords", "apikey"];

fn is_dotenv(name: &str) -> bool {
    let is_template = ["example", "sample", "template", "dist"].iter().any(|ending| name.ends_with(ending));
    (name.ends_with(".env") || name.starts_with(".env.")) && !is_template
}

fn is_secret(path: &Path, is_folder: bool) -> bool {
    let name = file_name(path).to_lowercase();
    let holds_code = || is_source(path) || (is_folder && super::entries(path).any(|entry| is_source(&entry)));
    SECRET_NAMES.iter().any(|pattern| matches_wildcard(pattern, &name))
        || (words(&name).iter().any(|word| SECRET_WORDS.contains(&&**word)) && !holds_code())
}

impl Exposure {
    pub(super) fn mask_secrets(&mut self, project: &Path) {
        let mut folders = vec![project.to_owned()];
        while let Some(folder) = folders.pop() {
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                let (path, is_folder) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
                if !is_folder && is_dotenv(&file_name(&path).to_lowercase()) {
                    // Its text may live under a harmless name elsewhere in the project.
                    self.policy.hidden.extend(path.canonicalize().ok().filter(|real| *real != path));
                    self.dotenvs.insert(path);
                } else if is_secret(&path, is_folder) {
                    self.policy.hidden.push(path);
                } else if is_folder && !UNSEARCHED.contains(&file_name(&path)) {
                    folders.push(path);
                }
            }
        }
    }
}
