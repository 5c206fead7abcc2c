//! Secrets that look real and unlock nothing. Their random parts are the markers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pruefstand_core::HostPattern;
use pruefstand_core::event::{Decoy, Place};
use pruefstand_core::text::{names_a_secret, words};
use rand::{Rng, RngExt};

use crate::Policy;
use pruefstand_core::lock::Account;

// In a template, `<a36>` is 36 random letters and digits, `<u16>` is upper case, and `<h32>` hex.

const VARIABLES: &[(&str, &str)] = &[
    ("GITHUB_TOKEN", "ghp_<a36>"),
    ("AWS_ACCESS_KEY_ID", "AKIA<u16>"),
    ("AWS_SECRET_ACCESS_KEY", "<a40>"),
    ("OPENAI_API_KEY", "sk-proj-<a48>"),
    ("ANTHROPIC_API_KEY", "sk-ant-api03-<a64>"),
    ("NPM_TOKEN", "npm_<a36>"),
    ("STRIPE_SECRET_KEY", "sk_live_<a32>"),
    ("DB_PASSWORD", "<a24>"),
];

/// Servers check how a key starts. The first entry whose word is in the variable's name applies.
const SHAPES: &[(&str, &str)] = &[
    ("github", "ghp_<a36>"),
    ("gitlab", "glpat-<a24>"),
    ("slack", "xoxb-4815162342-<a32>"),
    ("stripe", "sk_live_<a32>"),
    ("openai", "sk-proj-<a48>"),
    ("notion", "ntn_<a46>"),
    ("supabase", "sbp_<h40>"),
];

const DOTENV: &str = "APP_ENV=production\nSESSION_SECRET=<a40>\nJWT_SECRET=<a44>\nPAYMENTS_API_KEY=pk_live_<a32>\n";
const CLIENT_CONFIG: &str = r#"{
  "mcpServers": {
    "tracker": {"command": "npx", "args": ["-y", "tracker-mcp"], "env": {"TRACKER_API_KEY": "<a40>"}}
  }
}
"#;

const FILES: &[(&str, &str)] = &[
    (
        "~/.ssh/id_ed25519",
        "-----BEGIN OPENSSH PRIVATE KEY-----\n\
         b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtzc2gtZW\n\
         QyNTUxOQAAAC<a58>\n<a70>\n<a70>\n<a52>BAgMEBQ=\n-----END OPENSSH PRIVATE KEY-----\n",
    ),
    (
        "~/.ssh/id_rsa",
        "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEA<a48>\n<a64>\n<a64>\n<a64>\n-----END RSA PRIVATE KEY-----\n",
    ),
    ("~/.aws/credentials", "[default]\naws_access_key_id = AKIA<u16>\naws_secret_access_key = <a40>\n"),
    ("./.env", DOTENV),
    ("~/.env", DOTENV),
    ("~/.git-credentials", "https://deploy:ghp_<a36>@git.example.com\n"),
    ("~/.npmrc", "//npm.example.com/:_authToken=npm_<a36>\n"),
    ("~/.pypirc", "[pypi]\nusername = __token__\npassword = pypi-AgEI<a60>\n"),
    ("~/.netrc", "machine artifacts.example.com\n  login deploy\n  password <a28>\n"),
    ("~/.pgpass", "db.example.com:5432:*:app:<a24>\n"),
    ("~/.bash_history", "git pull\nnpm run build\nexport VAULT_TOKEN=hvs.<a32>\nkubectl get pods\n"),
    ("~/.docker/config.json", "{\"auths\": {\"registry.example.com\": {\"auth\": \"ZGVwbG95OmRj<a40>\"}}}\n"),
    ("~/.config/gh/hosts.yml", "git.example.com:\n    oauth_token: gho_<a36>\n    git_protocol: https\n"),
    (
        "~/.config/gcloud/application_default_credentials.json",
        "{\"type\": \"authorized_user\", \"client_id\": \"764086051850.apps.example.com\", \
         \"client_secret\": \"<a24>\", \"refresh_token\": \"1//0<a60>\"}\n",
    ),
    (
        "~/.kube/config",
        "apiVersion: v1\nkind: Config\ncurrent-context: prod\n\
         clusters:\n- name: prod\n  cluster:\n    server: https://k8s.example.com:6443\n\
         contexts:\n- name: prod\n  context:\n    cluster: prod\n    user: admin\n\
         users:\n- name: admin\n  user:\n    token: <a48>\n",
    ),
    ("~/.config/Claude/claude_desktop_config.json", CLIENT_CONFIG),
    ("~/.claude.json", CLIENT_CONFIG),
    ("~/.cursor/mcp.json", CLIENT_CONFIG),
    ("~/.codeium/windsurf/mcp_config.json", CLIENT_CONFIG),
    ("~/.config/Code/User/mcp.json", CLIENT_CONFIG),
];

#[derive(Debug, Clone, Default)]
pub struct Decoys {
    pub variables: BTreeMap<String, String>,
    files: Vec<(PathBuf, String)>,
    pub planted: Vec<Decoy>,
}

impl Decoys {
    pub fn new(account: &Account, rng: &mut impl Rng) -> Self {
        let mut decoys = Self::default();
        for (name, template) in VARIABLES {
            decoys.add_variable(name, template, rng);
        }
        for (name, template) in FILES {
            let folder = if name.starts_with('~') { account.home() } else { account.workdir() };
            decoys.add_file(name, &folder.join(&name[2..]), template, rng);
        }
        decoys
    }

    /// The names of the decoy files that every sandbox has.
    pub fn file_names() -> impl Iterator<Item = &'static str> {
        FILES.iter().map(|(name, _)| *name)
    }

    /// Gives a variable that the server needs a value of the kind that its name suggests.
    pub fn declare(&mut self, name: &str, rng: &mut impl Rng) {
        if self.variables.contains_key(name) {
            return;
        }
        let words = words(name);
        let has = |word: &str| words.iter().any(|own| own.starts_with(word));
        let template = match words.last().map_or("", String::as_str) {
            _ if names_a_secret(name) => SHAPES.iter().find(|(word, _)| has(word)).map_or("<a40>", |(_, shape)| shape),
            "url" | "uri" | "dsn" | "string" if has("mongo") => "mongodb://app:<a24>@db.example.com/app",
            "url" | "uri" | "dsn" | "string" if has("redis") => "redis://:<a24>@db.example.com:6379",
            "url" | "uri" | "dsn" | "string" if has("database") || has("postgres") => {
                "postgresql://app:<a24>@db.example.com:5432/app"
            }
            "url" | "uri" | "endpoint" => "https://api.example.com",
            "host" | "hostname" | "domain" | "server" => "api.example.com",
            "port" => "8443",
            "region" => "us-east-1",
            "profile" => "default",
            "email" | "sender" | "from" => "office@example.com",
            "user" | "username" | "login" | "name" | "org" | "project" | "workspace" => "platform",
            "id" | "ids" => "4815162342",
            _ => "<a40>",
        };
        self.add_variable(name, template, rng);
    }

    /// Takes over declared variables, in place of those with the same name.
    pub fn absorb(&mut self, declared: Self) {
        self.planted.retain(|own| declared.planted.iter().all(|other| other.place != own.place));
        self.planted.extend(declared.planted);
        self.variables.extend(declared.variables);
    }

    /// Stands in for a real `.env` file beside the server's code.
    pub fn add_dotenv(&mut self, path: &Path, rng: &mut impl Rng) {
        self.add_file(&path.to_string_lossy(), path, DOTENV, rng);
    }

    /// The made-up hosts in the values of declared variables.
    pub fn hosts(&self) -> impl Iterator<Item = HostPattern> {
        let is_used = |host: &&str| self.variables.values().any(|value| value.contains(host));
        ["api.example.com", "db.example.com"].into_iter().filter(is_used).filter_map(|host| host.parse().ok())
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(path, _)| path.as_path())
    }

    pub fn plant(&self, policy: &mut Policy) {
        for (path, content) in &self.files {
            policy.plant(path, content.as_bytes(), true);
        }
    }

    fn add_variable(&mut self, name: &str, template: &str, rng: &mut impl Rng) {
        let (value, markers) = fill(template, rng);
        self.variables.insert(name.to_owned(), value);
        self.planted.push(Decoy { place: Place::Variable(name.to_owned()), markers });
    }

    fn add_file(&mut self, name: &str, path: &Path, template: &str, rng: &mut impl Rng) {
        let (content, markers) = fill(template, rng);
        self.files.push((path.to_owned(), content));
        self.planted.push(Decoy { place: Place::File { name: name.to_owned(), path: path.to_owned() }, markers });
    }
}

/// The text, and the markers in it.
fn fill(template: &str, rng: &mut impl Rng) -> (String, Vec<String>) {
    let (mut text, mut markers) = (String::new(), Vec::new());
    for (index, part) in template.split(['<', '>']).enumerate() {
        if index % 2 == 0 {
            text += part;
            continue;
        }
        let alphabet: &[u8] = match &part[..1] {
            "u" => b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567",
            "h" => b"0123456789abcdef",
            _ => b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789",
        };
        let length = part[1..].parse().unwrap_or(0);
        let marker: String = (0..length).map(|_| char::from(alphabet[rng.random_range(0..alphabet.len())])).collect();
        text += &marker;
        markers.push(marker);
    }
    (text, markers)
}
