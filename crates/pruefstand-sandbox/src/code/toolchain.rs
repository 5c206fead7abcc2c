//! Finds a program, and the interpreter and libraries that it runs on.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Exposure, absolute, entries, file_name, is_personal, is_project, is_system};
use crate::{Access, Error};

/// The parts of an installation that hold code. Its `etc` and its top folder can hold tokens.
const PREFIX_PARTS: &[&str] = &["bin", "lib", "lib64", "libexec", "include", "share", "ssl", "conf", "pyvenv.cfg"];
const VERSION_MANAGERS: &[&str] = &["pyenv", "asdf", "mise", "rbenv", "nodenv", "volta"];

/// Looks a program up as the shell would, and past a version manager's shim to the real one.
pub fn find_program(name: &str) -> Result<PathBuf, Error> {
    let found = which::which(name).map_err(|_| {
        let problem = match (Path::new(name).exists(), name.contains('/')) {
            (true, true) => "it is not an executable file; name its interpreter first",
            (true, false) => "it is not on PATH; name its interpreter first, or write ./ before it",
            (false, true) => "there is no such file",
            (false, false) => "it is not installed or not on PATH",
        };
        Error::Spawn(format!("{name}: {problem}"))
    })?;
    let found = absolute(&found);
    Ok(behind_shim(&found).unwrap_or(found))
}

fn behind_shim(shim: &Path) -> Option<PathBuf> {
    let root = shim.parent().filter(|folder| folder.ends_with("shims") || folder.ends_with(".volta/bin"))?.parent()?;
    let manager = VERSION_MANAGERS.iter().find(|manager| file_name(root).ends_with(*manager))?;
    let manager = which::which(manager).unwrap_or_else(|_| root.join("bin").join(manager));
    let answer = Command::new(manager).arg("which").arg(shim.file_name()?).output().ok()?;
    Some(PathBuf::from(String::from_utf8(answer.stdout).ok()?.trim())).filter(|path| path.is_file())
}

impl Exposure {
    /// Shows a program with all that it needs, and returns where it is.
    pub fn add_program(&mut self, name: &str) -> Result<PathBuf, Error> {
        let program = find_program(name)?;
        self.add_executable(&program);
        Ok(program)
    }

    fn add_executable(&mut self, program: &Path) {
        let Ok(real) = program.canonicalize() else { return };
        if self.policy.quiet.iter().any(|done| done == program) {
            return;
        }
        self.policy.quiet.push(program.to_owned());
        self.link_to_real(program, &real);
        if let Some(folder) =
            program.parent().filter(|folder| !is_system(folder) && !self.path.iter().any(|known| known == folder))
        {
            self.path.push(folder.to_owned());
        }
        for prefix in [program, &real].into_iter().filter_map(prefix_of) {
            self.add_prefix(prefix);
        }
        if file_name(&real).starts_with("python") {
            self.add_python_libraries(program);
        }
        match interpreter_of(&real) {
            Some(interpreter) => {
                if prefix_of(&real).is_none()
                    && !real.parent().is_some_and(|folder| is_system(folder) && folder.ends_with("bin"))
                {
                    self.add_code(&real);
                }
                _ = self.add_program(&interpreter);
                if interpreter.ends_with("sh") {
                    self.add_runtimes_named_in(&fs::read_to_string(&real).unwrap_or_default());
                }
            }
            None => self.show(&real, Access::ReadOnly),
        }
    }

    /// A shell script or command line starts other programs by name.
    pub(super) fn add_runtimes_named_in(&mut self, script: &str) {
        for runtime in ["node", "python3", "python", "bun", "deno", "ruby"] {
            if script.split(|c: char| !c.is_alphanumeric()).any(|word| word == runtime) {
                _ = self.add_program(runtime);
            }
        }
    }

    fn add_prefix(&mut self, prefix: &Path) {
        let Ok(real_prefix) = prefix.canonicalize() else { return };
        let settings = fs::read_to_string(prefix.join("pyvenv.cfg")).ok();
        for part in PREFIX_PARTS.iter().map(|part| prefix.join(part)) {
            if part.canonicalize().is_ok_and(|real| real.starts_with(&real_prefix) && real != real_prefix) {
                let holds_packages = settings.is_some() && part.ends_with("lib");
                self.show(&part, if holds_packages { Access::Discard } else { Access::ReadOnly });
            }
        }
        // An environment with a copy of Python, not a link, still needs the original's library.
        let base = settings.iter().flat_map(|text| text.lines()).find_map(|line| line.strip_prefix("home = "));
        if let Some(base) =
            base.map(|folder| Path::new(folder).join("python3")).filter(|base| prefix_of(base).is_some())
        {
            self.add_executable(&base);
        }
    }

    fn add_python_libraries(&mut self, python: &Path) {
        let Some(prefix) = python.ancestors().nth(2).and_then(|prefix| prefix.canonicalize().ok()) else { return };
        let mut prefixes = vec![prefix.clone()];
        let user_base = std::env::home_dir().unwrap_or_default().join(".local");
        if !prefix.join("pyvenv.cfg").exists() && site_packages(&user_base).next().is_some() {
            site_packages(&user_base).for_each(|folder| self.show(&folder, Access::ReadOnly));
            self.variables.insert("PYTHONUSERBASE".to_owned(), user_base.display().to_string());
            prefixes.push(user_base);
        }
        for prefix in prefixes {
            self.find_certificate_lists(&prefix, &prefix);
            if prefix.join("pyvenv.cfg").exists() {
                site_packages(&prefix).for_each(|folder| self.add_editable_installs(&folder));
            }
        }
    }

    /// `pip install -e` leaves the code in its project, and a note of where that is.
    fn add_editable_installs(&mut self, site_packages: &Path) {
        for package in entries(site_packages).filter(|entry| file_name(entry).ends_with(".dist-info")) {
            let note = fs::read(package.join("direct_url.json")).unwrap_or_default();
            let note: serde_json::Value = serde_json::from_slice(&note).unwrap_or_default();
            let url = note["url"].as_str().filter(|_| note["dir_info"]["editable"] == true);
            let project = url.and_then(|url| reqwest::Url::parse(url).ok()?.to_file_path().ok()?.canonicalize().ok());
            if let Some(project) = project.filter(|project| is_project(project) && !is_personal(project)) {
                self.add_project(&project);
            }
        }
    }

    /// Some Python libraries trust only the list that they ship, whatever the variables say.
    pub(super) fn find_certificate_lists(&mut self, source: &Path, target: &Path) {
        for folder in site_packages(source) {
            for list in
                ["certifi/cacert.pem", "botocore/cacert.pem", "httplib2/cacerts.txt"].map(|name| folder.join(name))
            {
                if let Some(inner) = list.strip_prefix(source).ok().filter(|_| list.is_file() && !list.is_symlink()) {
                    self.certificate_lists.insert(target.join(inner));
                }
            }
        }
    }
}

/// The package folders of a Python installation or environment.
pub fn site_packages(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let versions = entries(&prefix.join("lib")).filter(|folder| file_name(folder).starts_with("python3"));
    versions.map(|folder| folder.join("site-packages")).filter(|folder| folder.is_dir())
}

/// The installation that a program belongs to, as nvm, pyenv, conda and virtual environments lay it out.
fn prefix_of(program: &Path) -> Option<&Path> {
    let prefix = program.parent().filter(|folder| folder.ends_with("bin") && !is_system(folder))?.parent()?;
    let is_installation =
        ["pyvenv.cfg", "conda-meta", "include", "lib/node_modules"].iter().any(|sign| prefix.join(sign).exists());
    (!is_personal(prefix) && (is_installation || site_packages(prefix).next().is_some())).then_some(prefix)
}

/// The program that a script's `#!` line names.
pub fn interpreter_of(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(1024).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let words = start.strip_prefix("#!")?.lines().next()?.split_whitespace();
    words
        .into_iter()
        .find(|word| !word.ends_with("/env") && !word.starts_with('-') && !word.contains('='))
        .map(str::to_owned)
}
