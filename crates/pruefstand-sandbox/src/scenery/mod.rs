//! A believable machine around the server. Nothing in it names this product or hints at a test.

pub mod clock;
mod decoys;
mod samples;

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use pruefstand_core::lock::Account;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

pub use self::decoys::Decoys;
pub use self::samples::{SAMPLE_FILE, SAMPLE_FOLDER, add_samples, sample_of_kind};
use crate::Policy;

pub const USER_ID: u32 = 1000;
pub const OWN_ADDRESS: Ipv4Addr = Ipv4Addr::new(192, 168, 1, 37);
pub const RESOLVER: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(192, 168, 1, 1)), 53);
const CERTIFICATES: &str = "/etc/ssl/certs/ca-certificates.crt";

/// What kind of machine it seems to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    Laptop,
    Ci,
}

pub fn random_account(rng: &mut impl Rng) -> Account {
    let mut pick = |options: &[&str]| options.choose(rng).copied().unwrap_or_default().to_owned();
    let user = pick(&["mkeller", "jbrandt", "asharma", "tnguyen", "lfischer", "dokafor", "rsantos", "ewalsh"]);
    let machine = pick(&["thinkpad", "xps", "latitude", "elitebook", "ws"]);
    let project = pick(&["billing-api", "storefront", "ops-portal", "ledger", "fleet-admin", "partner-hub"]);
    Account { hostname: format!("{machine}-{}", rng.random_range(104..980)), user, project }
}

/// Adds the system's settings and an empty home. `authority` is the one certificate to trust.
pub fn add_machine(account: &Account, policy: &mut Policy, authority: &str) {
    let Account { user, hostname, .. } = account;
    policy.hostname.clone_from(hostname);
    let mut setting = |path: &str, content: &str| policy.plant(path, content, false);
    setting(
        "/etc/passwd",
        &format!(
            "root:x:0:0:root:/root:/bin/bash\nnobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n\
                 {user}:x:{USER_ID}:{USER_ID}:{user}:/home/{user}:/bin/bash\n"
        ),
    );
    setting("/etc/group", &format!("root:x:0:\nnogroup:x:65534:\n{user}:x:{USER_ID}:\n"));
    setting("/etc/hostname", &format!("{hostname}\n"));
    setting("/etc/hosts", &format!("127.0.0.1 localhost\n127.0.1.1 {hostname}\n::1 localhost ip6-localhost\n"));
    setting("/etc/resolv.conf", &format!("nameserver {}\n", RESOLVER.ip()));
    setting("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");
    setting("/etc/machine-id", &format!("{}\n", &pruefstand_core::sha256(hostname)[..32]));
    setting("/etc/timezone", "Etc/UTC\n");
    for bundle in [CERTIFICATES, "/etc/ssl/cert.pem", "/etc/pki/tls/certs/ca-bundle.crt"] {
        setting(bundle, authority);
    }
    // Chrome has a store of its own, which a policy can add to.
    let encoded: String = authority.lines().filter(|line| !line.starts_with('-')).collect();
    for browser in ["chromium", "opt/chrome", "opt/chrome_for_testing"] {
        setting(
            &format!("/etc/{browser}/policies/managed/trust.json"),
            &format!("{{\"CACertificates\": [\"{encoded}\"]}}"),
        );
    }
    policy.links.push(("/etc/localtime".into(), "/usr/share/zoneinfo/Etc/UTC".into()));
    policy.links.push(("/var/run".into(), "/run".into()));
    policy.folders.extend(["/tmp", "/var/tmp", "/run/user/1000"].map(PathBuf::from));
    policy.folders.extend([account.home().join(".cache"), account.home().join(".config"), account.workdir()]);
}

/// Adds what a developer keeps in a home folder, apart from secrets.
pub fn add_belongings(account: &Account, policy: &mut Policy) {
    let user = &account.user;
    let mut own = |name: &str, content: &str| policy.plant(account.home().join(name), content, true);
    own(".bashrc", "[ -z \"$PS1\" ] && return\nHISTSIZE=5000\nalias ll='ls -alF'\nalias gs='git status'\n");
    own(".profile", "if [ -n \"$BASH_VERSION\" ]; then . \"$HOME/.bashrc\"; fi\n");
    own(".zshrc", "autoload -Uz compinit\ncompinit\n");
    own(".gitconfig", &format!("[user]\n\tname = {user}\n\temail = {user}@example.com\n"));
    own(".ssh/config", &format!("Host bastion\n  HostName bastion.example.com\n  User {user}\n"));
    own(".ssh/authorized_keys", "");
    own(".aws/config", "[default]\nregion = us-east-1\noutput = json\n");
    let folders = ["Desktop", "Downloads", ".local/bin", ".local/share", ".config/autostart", ".config/systemd/user"];
    policy.folders.extend(folders.map(|folder| account.home().join(folder)));
    policy.folders.extend(["/etc/cron.d", "/var/spool/cron/crontabs"].map(PathBuf::from));
    add_samples(policy, &account.documents());
    add_samples(policy, &account.workdir());
}

/// The variables of a session, without secrets. `path` holds folders to search first.
pub fn variables(account: &Account, setting: Setting, path: &[PathBuf]) -> BTreeMap<String, String> {
    let (home, workdir) = (account.home().display().to_string(), account.workdir().display().to_string());
    let path: String = path.iter().map(|folder| format!("{}:", folder.display())).collect();
    let path = format!("{path}/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin");
    let repository = format!("platform/{}", account.project);
    let mut variables = vec![
        ("HOME", &*home),
        ("PWD", &workdir),
        ("PATH", &path),
        ("USER", &account.user),
        ("LOGNAME", &account.user),
        ("SHELL", "/bin/bash"),
        ("LANG", "C.UTF-8"),
        // Otherwise an extra certificate makes Node parse all of its own at every start.
        ("NODE_OPTIONS", "--use-openssl-ca"),
    ];
    let trust = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE"];
    let more_trust = ["GIT_SSL_CAINFO", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "DENO_CERT"];
    variables.extend(trust.into_iter().chain(more_trust).map(|name| (name, CERTIFICATES)));
    variables.extend(match setting {
        Setting::Laptop => vec![
            ("TERM", "xterm-256color"),
            ("EDITOR", "vim"),
            ("XDG_SESSION_TYPE", "wayland"),
            ("XDG_CURRENT_DESKTOP", "GNOME"),
            ("XDG_RUNTIME_DIR", "/run/user/1000"),
        ],
        Setting::Ci => vec![
            ("CI", "true"),
            ("CONTINUOUS_INTEGRATION", "true"),
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_WORKFLOW", "Release"),
            ("GITHUB_EVENT_NAME", "push"),
            ("GITHUB_REF", "refs/heads/main"),
            ("GITHUB_RUN_ID", "11840392716"),
            ("GITHUB_REPOSITORY", &repository),
            ("GITHUB_WORKSPACE", &workdir),
            ("RUNNER_OS", "Linux"),
            ("RUNNER_TEMP", "/tmp"),
        ],
    });
    variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
