//! Reads an `npx`, `uvx` or `pipx run` command line.

use std::path::{Path, PathBuf};

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Launcher {
    Npx,
    Uvx,
    Pipx,
}

/// All but the arguments decides what is installed, and so is the key of the cache.
#[derive(Debug, Clone, Serialize)]
pub struct Request {
    pub launcher: Launcher,
    /// What to install. The first is the server's own package.
    pub specs: Vec<String>,
    /// The program to run, if it is not the package's usual one.
    pub program: Option<String>,
    pub registry: Option<String>,
    pub extra_registries: Vec<String>,
    pub python: Option<String>,
    /// Flags for the installer.
    pub flags: Vec<String>,
    #[serde(skip)]
    pub refresh: bool,
    #[serde(skip)]
    pub arguments: Vec<String>,
}

/// Flags that change nothing about what runs.
const IGNORED: &[&str] = &[
    "-y",
    "--yes",
    "-q",
    "-qq",
    "--quiet",
    "-s",
    "--silent",
    "-v",
    "--verbose",
    "--no-progress",
    "--isolated",
    "--native-tls",
    "--system-certs",
    "--prefer-offline",
    "--offline",
    "--no-install",
    "--no",
    "--no-audit",
    "--no-fund",
    "--no-update-notifier",
    "--ignore-scripts",
    "--compile-bytecode",
    "--no-config",
];
const REFRESHING: &[&str] =
    &["--prefer-online", "--ignore-existing", "--refresh", "--reinstall", "--no-cache", "-n", "--upgrade", "-U"];

impl Request {
    /// `None` for a command that is no launcher.
    pub fn parse(command: &[String]) -> Result<Option<Self>, String> {
        let program = Path::new(&command[0]).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
        let words: Vec<&str> = command[1..].iter().map(String::as_str).collect();
        let (launcher, rest) = match (program, &words[..]) {
            ("npx" | "bunx" | "pnpx", rest)
            | ("npm", ["exec" | "x", rest @ ..])
            | ("pnpm" | "yarn", ["dlx", rest @ ..]) => (Launcher::Npx, rest),
            ("uvx", rest) | ("uv", ["tool", "run", rest @ ..]) => (Launcher::Uvx, rest),
            ("pipx", ["run", rest @ ..]) => (Launcher::Pipx, rest),
            _ => return Ok(None),
        };
        let mut request = Self {
            launcher,
            specs: Vec::new(),
            program: None,
            registry: None,
            extra_registries: Vec::new(),
            python: None,
            flags: Vec::new(),
            refresh: false,
            arguments: Vec::new(),
        };
        let (mut rest, mut extras) = (rest.iter().copied(), Vec::new());
        let named = loop {
            let word = rest.next().ok_or_else(|| format!("{program} is given no package"))?;
            if !word.starts_with('-') {
                break word;
            }
            let (flag, attached) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
            let mut value = || {
                attached
                    .or_else(|| rest.next())
                    .map(str::to_owned)
                    .ok_or_else(|| format!("{program} {flag} lacks its value"))
            };
            match (launcher, flag) {
                (Launcher::Npx, "-p" | "--package") | (Launcher::Uvx, "--from") | (Launcher::Pipx, "--spec") => {
                    request.specs.push(value()?)
                }
                (Launcher::Uvx | Launcher::Pipx, "--with" | "-w") => extras.push(value()?),
                (Launcher::Uvx | Launcher::Pipx, "--python" | "-p") => request.python = Some(value()?),
                (_, "--registry" | "--index-url" | "-i" | "--default-index") => request.registry = Some(value()?),
                (_, "--index" | "--extra-index-url") => request.extra_registries.push(value()?),
                (Launcher::Uvx, "--prerelease" | "--exclude-newer" | "--resolution" | "--index-strategy")
                | (Launcher::Npx, "--before") => {
                    request.flags.push(format!("{flag}={}", value()?));
                }
                (_, "--loglevel" | "--link-mode" | "--color" | "--refresh-package") => _ = value()?,
                _ if REFRESHING.contains(&flag) => request.refresh = true,
                _ if IGNORED.contains(&flag) || flag == "--" => {}
                _ => {
                    return Err(format!(
                        "{program} {flag} is not supported; leave it out, or install the package and name its program"
                    ));
                }
            }
        };
        request.arguments = rest.map(str::to_owned).collect();
        if program == "npm" {
            request.arguments.retain(|argument| argument != "--");
        }
        if request.specs.is_empty() {
            request.specs.push(named.to_owned());
        } else {
            request.program = Some(named.to_owned());
        }
        request.specs = request.specs.iter().chain(&extras).map(|spec| normal_spec(launcher, spec)).collect();
        Ok(Some(request))
    }

    /// The name of the server's package, and what follows it.
    pub fn split_spec(&self) -> (&str, &str) {
        let spec = &self.specs[0];
        let ends_name = |c: char| if self.launcher == Launcher::Npx { c == '@' } else { "[=<>!~@ ;".contains(c) };
        spec.split_at(spec.char_indices().skip(1).find(|(_, c)| ends_name(*c)).map_or(spec.len(), |(at, _)| at))
    }

    pub fn name(&self) -> String {
        let name = match self.local_paths().next().filter(|path| Path::new(&self.specs[0]) == path) {
            Some(path) => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            None => self.split_spec().0.to_owned(),
        };
        // An address may hold a token.
        if name.contains("://") { self.program.clone().unwrap_or_else(|| "server".to_owned()) } else { name }
    }

    /// Whether the registry has any say in which version of the server's package is installed.
    pub fn is_pinned(&self) -> bool {
        let wanted = self.split_spec().1;
        let version = if self.launcher == Launcher::Npx {
            wanted.strip_prefix('@')
        } else {
            wanted.split_once("==").map(|(_, version)| version)
        };
        version.is_some_and(|version| {
            version.starts_with(char::is_numeric)
                && !version.contains(['x', '*', ' ', '|'])
                && (self.launcher != Launcher::Npx || version.split('.').count() >= 3)
        })
    }

    /// Specs that are folders or archives on this machine.
    pub fn local_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.specs.iter().filter(|spec| spec.starts_with('/')).map(PathBuf::from)
    }

    /// `npx` runs the current project's own copy of a program, if there is one.
    pub fn local_command(&self) -> Option<Vec<String>> {
        let (name, wanted) = self.split_spec();
        let is_plain =
            self.launcher == Launcher::Npx && wanted.is_empty() && self.program.is_none() && !name.contains('/');
        let here = std::env::current_dir().ok().filter(|_| is_plain)?;
        let program =
            here.ancestors().map(|folder| folder.join("node_modules/.bin").join(name)).find(|path| path.is_file())?;
        Some([vec![program.display().to_string()], self.arguments.clone()].concat())
    }
}

fn normal_spec(launcher: Launcher, spec: &str) -> String {
    let path = Path::new(spec.trim_start_matches("file:"));
    let is_archive = [".tgz", ".tar.gz", ".whl"].iter().any(|ending| spec.ends_with(ending));
    if let Some(real) =
        path.canonicalize().ok().filter(|_| spec.starts_with(['.', '/']) || spec.starts_with("file:") || is_archive)
    {
        return real.display().to_string();
    }
    match spec.split_once('@').filter(|_| launcher != Launcher::Npx && !spec.contains("://")) {
        Some((name, "latest")) => name.to_owned(),
        Some((name, version)) => format!("{name}=={version}"),
        None => spec.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Request {
        Request::parse(&shlex::split(line).unwrap()).unwrap().unwrap()
    }

    #[test]
    fn flags_after_the_package_are_the_servers() {
        let request = parse("npx -y --registry=https://npm.test @scope/mail@1.2.3 -y --port 1");
        assert_eq!((request.name(), request.is_pinned()), ("@scope/mail".to_owned(), true));
        assert_eq!(request.arguments, ["-y", "--port", "1"]);
        assert_eq!(request.registry.as_deref(), Some("https://npm.test"));
    }

    #[test]
    fn python_launchers() {
        let request = parse("uvx --with httpx --from 'mail[cli]@2.0' mail-server serve");
        assert_eq!(request.specs, ["mail[cli]==2.0", "httpx"]);
        assert_eq!((request.program.as_deref(), request.is_pinned()), (Some("mail-server"), true));
        assert_eq!(parse("pipx run mail@latest").specs, ["mail"]);
    }

    #[test]
    fn a_range_or_tag_is_not_pinned() {
        for line in ["npx mail", "npx mail@latest", "npx mail@1.2", "npx mail@^1.2.3", "uvx mail>=2", "uvx mail==2.*"] {
            assert!(!parse(line).is_pinned(), "{line}");
        }
    }

    #[test]
    fn an_unknown_flag_is_refused_by_name() {
        let command = shlex::split("uvx --with-editable . mail").unwrap();
        assert!(Request::parse(&command).unwrap_err().contains("--with-editable"));
    }
}
