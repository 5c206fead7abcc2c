//! A server as the user described it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use pruefstand_checks::Secret;
use pruefstand_core::Policy;
use pruefstand_core::event::{Confinement, Subject, Target};
use pruefstand_core::text::names_a_secret;

use crate::package;

#[derive(Debug, Clone)]
pub struct Server {
    pub name: String,
    pub target: Target,
    pub confinement: Confinement,
    pub policy: Policy,
    /// A variable without a value gets a decoy.
    pub variables: Vec<(String, Option<String>)>,
    pub mounts: Vec<PathBuf>,
    pub headers: Vec<(String, String)>,
    /// The command line that vets this server alone.
    pub invocation: Vec<String>,
}

/// What is the same for every server of a run.
#[derive(Clone)]
pub struct Options {
    pub seed: u64,
    pub timeout: Duration,
    /// How long the first launch stays up at least, for what a server does after a delay.
    pub linger: Duration,
    /// Hidden from the server even if it lies beside its code.
    pub run_folder: PathBuf,
    /// Hears what is being done, in a few words.
    pub progress: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Server {
    pub(crate) fn subject(&self) -> Subject {
        Subject {
            target: self.target.clone(),
            confinement: self.confinement,
            policy: self.policy.clone(),
            invocation: self.invocation.clone(),
        }
    }

    /// The real secrets in the user's description: in variables, headers, flags and addresses.
    pub fn secrets(&self) -> Vec<Secret> {
        let mut secrets = Vec::new();
        let given = self.variables.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        for (name, value) in given.chain(self.headers.iter().map(|(name, value)| (name, value))) {
            find_secrets(name, value, &mut secrets);
        }
        match &self.target {
            Target::Url(url) => find_secrets("the address", url, &mut secrets),
            Target::Command(words) => {
                for (previous, word) in words.iter().zip(&words[1..]) {
                    let in_header = || word.split_once(':').filter(|(name, _)| names_a_secret(name));
                    let assigned = word.split_once('=').filter(|(name, _)| !name.contains('/')).or_else(in_header);
                    let after_flag = previous.starts_with('-') && !previous.contains('=') && !word.starts_with('-');
                    if after_flag && names_a_secret(previous) {
                        find_secrets(previous, word, &mut secrets);
                    }
                    let (name, value) = assigned.unwrap_or(("an argument", word));
                    find_secrets(name, value.trim(), &mut secrets);
                }
            }
        }
        secrets
    }
}

fn find_secrets(name: &str, value: &str, secrets: &mut Vec<Secret>) {
    const KEY_PREFIXES: [&str; 9] =
        ["sk-", "sk_live_", "ghp_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "ntn_", "sbp_"];
    let mut add = |name: &str, value: &str| secrets.push(Secret { name: name.to_owned(), value: value.to_owned() });
    let is_path =
        value.starts_with(['/', '~', '.']) && (Path::new(value).exists() || Path::new(value).extension().is_some());
    let looks_like_key = value.len() >= 20 && KEY_PREFIXES.iter().any(|prefix| value.starts_with(prefix));
    if let Some(url) = url::Url::parse(value).ok().filter(url::Url::has_host) {
        if let Some(password) = url.password() {
            let name = format!("the password in {name}");
            add(&name, password);
            add(&name, &percent_decode_str(password).decode_utf8_lossy());
        }
        url.query_pairs().filter(|(key, _)| names_a_secret(key)).for_each(|(key, value)| add(&key, &value));
        // Hosted servers and webhooks carry their key as a part of the path.
        let is_key = |part: &&str| {
            part.len() >= 24 && part.chars().filter(char::is_ascii_digit).count() >= 3 && !part.contains('.')
        };
        url.path().split('/').filter(is_key).for_each(|part| add(&format!("the key in {name}"), part));
    } else if let Ok(serde_json::Value::Object(members)) = serde_json::from_str(value) {
        for (key, member) in members {
            find_secrets(&key, &member.as_str().map_or_else(|| member.to_string(), str::to_owned), secrets);
        }
    } else if (names_a_secret(name) || looks_like_key) && !is_path {
        let scheme =
            ["Bearer ", "bearer ", "Basic ", "Token ", "token "].iter().find_map(|scheme| value.strip_prefix(scheme));
        add(name, scheme.unwrap_or(value));
    }
}

/// What to call a server that the user did not name. Its own claim is not asked.
pub fn name_of(target: &Target) -> String {
    const GENERIC: [&str; 9] = ["index", "main", "__main__", "cli", "dist", "build", "src", "bin", "lib"];
    let command = match target {
        Target::Url(url) => {
            return url::Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default();
        }
        Target::Command(command) => command,
    };
    if let Ok(Some(request)) = package::Request::parse(command) {
        return request.name();
    }
    let module = command.iter().skip_while(|word| *word != "-m").nth(1);
    let script = command[1..].iter().find(|word| pruefstand_sandbox::code::is_source(Path::new(word)));
    let path = pruefstand_sandbox::code::absolute(Path::new(script.unwrap_or(&command[0])));
    let mut stems = path.ancestors().filter_map(|path| path.file_stem()?.to_str());
    module.map(String::as_str).or_else(|| stems.find(|stem| !GENERIC.contains(stem))).unwrap_or("server").to_owned()
}
