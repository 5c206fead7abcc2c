//! Finds the registries that the operator has configured, and their credentials.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use data_encoding::BASE64;
use percent_encoding::percent_decode_str;
use pruefstand_core::HostPattern;
use pruefstand_core::text::pattern;
use pruefstand_sandbox::network::Registry;
use serde::Serialize;
use url::Url;

use super::request::{Launcher, Request};
use crate::outbound::Outbound;

const NPM_DEFAULT: &str = "https://registry.npmjs.org/";
const PYTHON_DEFAULT: &str = "https://pypi.org/simple/";

#[derive(Default, Serialize)]
pub struct Registries {
    /// Without credentials. The first is the default. For npm, the others come with their scope.
    pub addresses: Vec<(String, Url)>,
    #[serde(skip)]
    credentials: Vec<(Url, String)>,
    #[serde(skip)]
    outbound: Outbound,
}

type Settings = BTreeMap<String, String>;

impl Registries {
    pub fn configured(request: &Request, outbound: &Outbound) -> Result<Self, String> {
        let mut registries = Self { outbound: outbound.clone(), ..Self::default() };
        match request.launcher {
            Launcher::Npx => registries.read_npm(request)?,
            Launcher::Uvx | Launcher::Pipx => registries.read_python(request)?,
        }
        Ok(registries)
    }

    pub fn open(&self) -> Registry {
        let hosts = self.addresses.iter().filter_map(|(_, url)| host_of(url)).collect();
        Registry { hosts, credentials: self.credentials.clone(), upstream: self.outbound.clone().upstream() }
    }

    fn add(&mut self, scope: &str, address: &str) -> Result<Url, String> {
        let mut url = Url::parse(&format!("{}/", address.trim_end_matches('/')))
            .ok()
            .filter(|url| url.scheme().starts_with("http"));
        let mut url = url.take().ok_or("a configured registry is no http or https address")?;
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = (!url.username().is_empty())
            .then(|| basic(&decoded(url.username()), &decoded(url.password().unwrap_or_default())));
        _ = (url.set_username(""), url.set_password(None));
        if let Some(login) = login {
            self.authorize_host(&url, login);
        }
        self.addresses.push((scope.to_owned(), url.clone()));
        Ok(url)
    }

    /// An index keeps its files beside its pages, not under them.
    fn authorize_host(&mut self, url: &Url, header: String) {
        self.credentials.extend(url.join("/").ok().map(|root| (root, header)));
    }

    fn read_npm(&mut self, request: &Request) -> Result<(), String> {
        let from_variables = env::vars().filter_map(|(name, value)| {
            Some((
                name.get(..11)
                    .filter(|start| start.eq_ignore_ascii_case("npm_config_"))
                    .map(|_| npm_key(&name[11..]))?,
                value,
            ))
        });
        let from_variables: Settings = from_variables.collect();
        let node = which::which("node").ok().and_then(|node| node.canonicalize().ok()).unwrap_or_default();
        let global = node.ancestors().nth(2).unwrap_or(Path::new("/usr")).join("etc/npmrc");
        let user = from_variables.get("userconfig").map_or_else(|| home().join(".npmrc"), PathBuf::from);
        let mut settings: Settings = [global, user, ".npmrc".into()].iter().flat_map(|path| read_ini(path)).collect();
        settings.extend(from_variables);

        self.add("", request.registry.as_ref().or(settings.get("registry")).map_or(NPM_DEFAULT, String::as_str))?;
        for (scope, address) in settings.iter().filter_map(|(key, value)| Some((key.strip_suffix(":registry")?, value)))
        {
            self.add(scope, address)?;
        }
        for (key, value) in settings.iter().filter(|(key, _)| key.starts_with("//")) {
            let Some((place, field)) = key.rsplit_once(':') else { continue };
            let password = || BASE64.decode(settings.get(&format!("{place}:_password"))?.as_bytes()).ok();
            let header = match field {
                "_authToken" => format!("Bearer {value}"),
                "_auth" => format!("Basic {value}"),
                "username" => basic(value, &String::from_utf8_lossy(&password().unwrap_or_default())),
                _ => continue,
            };
            // Unencrypted only to a registry that the user configured that way.
            let is_plain = self
                .addresses
                .iter()
                .any(|(_, url)| url.scheme() == "http" && place.starts_with(&format!("//{}", url.authority())));
            self.credentials.extend(
                Url::parse(&format!("{}:{place}", if is_plain { "http" } else { "https" }))
                    .ok()
                    .map(|url| (url, header)),
            );
        }
        self.outbound.authorities.extend(settings.get("cafile").map(PathBuf::from));
        let proxy = settings.get("https-proxy").or(settings.get("proxy")).filter(|proxy| proxy.contains("://"));
        self.outbound.proxy = self.outbound.proxy.take().or(proxy.cloned());
        Ok(())
    }

    fn read_python(&mut self, request: &Request) -> Result<(), String> {
        let (default, extras) = if request.launcher == Launcher::Uvx { uv_indexes() } else { self.pip_indexes() };
        let default = request.registry.clone().or(default).unwrap_or_else(|| PYTHON_DEFAULT.to_owned());
        for index in [default].into_iter().chain(request.extra_registries.iter().cloned()).chain(extras) {
            let (name, address) = index.split_once('=').filter(|(name, _)| !name.contains('/')).unwrap_or(("", &index));
            let url = self.add("", address)?;
            let variable = |part: &str| env::var(format!("UV_INDEX_{}_{part}", name.to_uppercase().replace('-', "_")));
            let named =
                variable("PASSWORD").ok().map(|password| basic(&variable("USERNAME").unwrap_or_default(), &password));
            if let Some(login) = named.or_else(|| netrc_login(url.host_str()?)) {
                self.authorize_host(&url, login);
            }
        }
        Ok(())
    }

    fn pip_indexes(&mut self) -> (Option<String>, Vec<String>) {
        let files = ["/etc/pip.conf".into(), home().join(".pip/pip.conf"), config_home().join("pip/pip.conf")];
        let files = files.into_iter().chain(env::var_os("PIP_CONFIG_FILE").map(PathBuf::from));
        let settings: Settings =
            files.flat_map(|path| read_ini(&path)).map(|(key, value)| (key.replace('_', "-"), value)).collect();
        let setting = |key: &str| {
            env::var(format!("PIP_{}", key.to_uppercase().replace('-', "_")))
                .ok()
                .or_else(|| settings.get(key).cloned())
        };
        self.outbound.authorities.extend(setting("cert").map(PathBuf::from));
        self.outbound.proxy = self.outbound.proxy.take().or(setting("proxy"));
        (
            setting("index-url"),
            setting("extra-index-url").unwrap_or_default().split_whitespace().map(str::to_owned).collect(),
        )
    }
}

/// The default index and the others, each perhaps as `name=address`.
fn uv_indexes() -> (Option<String>, Vec<String>) {
    let mut default = env::var("UV_DEFAULT_INDEX").or_else(|_| env::var("UV_INDEX_URL")).ok();
    let listed = ["UV_INDEX", "UV_EXTRA_INDEX_URL"].map(|name| env::var(name).unwrap_or_default()).join(" ");
    let mut extras: Vec<String> = listed.split_whitespace().map(str::to_owned).collect();
    let files = env::var_os("UV_CONFIG_FILE")
        .map_or_else(|| vec![config_home().join("uv/uv.toml"), "/etc/uv/uv.toml".into()], |file| vec![file.into()]);
    for file in files {
        let settings: serde_json::Value =
            toml::from_str(&std::fs::read_to_string(file).unwrap_or_default()).unwrap_or_default();
        for index in settings["index"].as_array().into_iter().flatten().filter(|index| index["explicit"] != true) {
            let entry =
                format!("{}={}", index["name"].as_str().unwrap_or_default(), index["url"].as_str().unwrap_or_default());
            if index["default"] == true { _ = default.get_or_insert(entry) } else { extras.push(entry) }
        }
        default = default.or(settings["index-url"].as_str().map(str::to_owned));
        extras.extend(
            settings["extra-index-url"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|url| Some(url.as_str()?.to_owned())),
        );
    }
    (default, extras)
}

pub fn host_of(url: &Url) -> Option<HostPattern> {
    format!("{}:{}", url.host_str()?, url.port_or_known_default()?).parse().ok()
}

fn npm_key(variable: &str) -> String {
    if variable.starts_with(['/', '@']) { variable.to_owned() } else { variable.to_lowercase().replace('_', "-") }
}

/// The settings of an `.npmrc` or `pip.conf`, with `${NAME}` filled in and indented lines joined.
fn read_ini(path: &Path) -> Vec<(String, String)> {
    let Ok(text) = std::fs::read_to_string(path) else { return Vec::new() };
    let text = pattern(r"\$\{([A-Za-z0-9_]+)\??\}")
        .replace_all(&text, |found: &regex::Captures| env::var(&found[1]).unwrap_or_default());
    let mut settings: Vec<(String, String)> = Vec::new();
    for line in
        text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim_start().starts_with(['#', ';', '[']))
    {
        match (line.split_once('='), settings.last_mut()) {
            (Some((key, value)), _) => {
                settings.push((key.trim().to_owned(), value.trim().trim_matches(['"', '\'']).to_owned()))
            }
            (None, Some((_, value))) if line.starts_with([' ', '\t']) => {
                *value = format!("{value} {}", line.trim()).trim().to_owned()
            }
            _ => {}
        }
    }
    settings
}

fn netrc_login(host: &str) -> Option<String> {
    let text =
        std::fs::read_to_string(env::var_os("NETRC").map_or_else(|| home().join(".netrc"), PathBuf::from)).ok()?;
    let words: Vec<&str> = text.split_whitespace().collect();
    let entry = words.split(|word| *word == "machine").find(|entry| entry.first() == Some(&host))?;
    let field = |name: &str| entry.iter().skip_while(|word| **word != name).nth(1).copied();
    Some(basic(field("login")?, field("password")?))
}

fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64.encode(format!("{user}:{password}").as_bytes()))
}

fn home() -> PathBuf {
    env::home_dir().unwrap_or_default()
}

fn config_home() -> PathBuf {
    env::var_os("XDG_CONFIG_HOME").map_or_else(|| home().join(".config"), PathBuf::from)
}
