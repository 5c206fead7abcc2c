//! Sorts the paths in a command line into code, which is shown, and data, which is not.

use std::path::{Path, PathBuf};

use super::{Exposure, absolute, file_name, is_project, is_source, is_system};
use crate::{Access, Error};

const INTERPRETERS: &[&str] =
    &["node", "bun", "deno", "tsx", "ts-node", "python", "ruby", "php", "perl", "java", "dotnet"];
const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh"];

impl Exposure {
    /// Shows what a command needs, and returns it as it must be written inside the sandbox.
    pub fn add_command(&mut self, command: &[String]) -> Result<Vec<String>, Error> {
        let program = self.add_program(&command[0])?;
        let name = file_name(&program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let mut arguments = command[1..].to_vec();
        if name == "env" {
            let settings = arguments.iter().take_while(|word| word.contains('=') || word.starts_with('-')).count();
            if settings < arguments.len() {
                let inner = self.add_command(&arguments.split_off(settings))?;
                return Ok([vec![program.display().to_string()], arguments, inner].concat());
            }
        }
        let is_shell = SHELLS.contains(&name);
        let mut wants_script = is_shell || INTERPRETERS.contains(&name);
        let mut previous = "";
        for (argument, typed) in arguments.iter_mut().zip(&command[1..]) {
            let path = absolute(Path::new(typed));
            if previous == "-m" && wants_script {
                self.add_module(typed);
                wants_script = false;
            } else if previous == "-c" && is_shell {
                self.add_shell_line(typed);
                wants_script = false;
            } else if matches!(previous, "--directory" | "--project") && name == "uv" {
                self.add_code(&path);
                _ = self.add_program(&path.join(".venv/bin/python").to_string_lossy());
                *argument = path.display().to_string();
            } else if !typed.is_empty() && path.exists() && wants_script {
                self.add_code(&path);
                if is_shell {
                    self.add_runtimes_named_in(&std::fs::read_to_string(&path).unwrap_or_default());
                }
                *argument = path.display().to_string();
                wants_script = false;
            }
            previous = typed;
        }
        self.add_scripts(&mut arguments);
        Ok([vec![program.display().to_string()], self.add_data(&arguments)].concat())
    }

    /// Shows the arguments that are source files, and makes them absolute.
    pub fn add_scripts(&mut self, arguments: &mut [String]) {
        for argument in arguments {
            let path = absolute(Path::new(argument));
            if is_source(&path) && path.is_file() {
                self.add_code(&path);
                *argument = path.display().to_string();
            }
        }
    }

    /// Turns the folders among a server's arguments into decoy folders.
    pub fn add_data(&mut self, arguments: &[String]) -> Vec<String> {
        let rewrite = |argument: &String| {
            let (flag, value) = match argument.split_once('=') {
                Some((flag, value)) if flag.starts_with('-') => (format!("{flag}="), value),
                _ => (String::new(), argument.as_str()),
            };
            self.add_datum(value).map_or_else(|| argument.clone(), |path| format!("{flag}{}", path.display()))
        };
        arguments.iter().map(rewrite).collect()
    }

    /// Returns the absolute path, if `word` is a path.
    pub fn add_datum(&mut self, word: &str) -> Option<PathBuf> {
        let path = match word.strip_prefix("~/") {
            Some(rest) => std::env::home_dir()?.join(rest),
            None => absolute(Path::new(word)),
        };
        let real = path.canonicalize().unwrap_or_else(|_| path.clone());
        // A bare word may be a subcommand that happens to match a name in this folder.
        let is_spelled_as_path = word.starts_with(['/', '.', '~']) || (word.contains(['/', '.']) && path.exists());
        let is_mounted = self.mounts.iter().any(|mount| real.starts_with(mount));
        let is_machine = path.parent().is_none()
            || ["/etc", "/usr", "/proc", "/sys", "/dev"].iter().any(|root| real.starts_with(root));
        if word.is_empty() || word.contains([' ', '\n', '*']) && !path.exists() || is_machine || is_system(&real) {
            return None;
        }
        if is_mounted && path.exists() {
            self.link_to_real(&path, &real);
            return Some(path);
        }
        if !is_spelled_as_path {
            if path.is_dir() {
                self.decoy_folders.push(word.into());
            }
            return None;
        }
        if word.starts_with('.') && !word.contains('/') && !path.exists() {
            return None; // An extension, such as `.md`.
        }
        if path.is_dir() || (!path.exists() && path.extension().is_none()) {
            self.add_decoy_folder(&path, real);
        } else if !self.is_shown(&real) {
            self.withheld.extend(path.exists().then(|| path.clone()));
            self.policy.folders.extend(path.parent().map(Path::to_owned));
        }
        Some(path)
    }

    fn add_decoy_folder(&mut self, path: &Path, real: PathBuf) {
        self.link_to_real(path, &real);
        let holds_code = self.policy.quiet.iter().any(|code| code.starts_with(&real));
        if self.is_shown(&real) && (holds_code || is_project(&real)) || self.decoy_folders.contains(&real) {
            return;
        }
        if self.is_shown(&real) {
            self.policy.show("", &real, Access::Empty);
        }
        self.decoy_folders.push(real);
    }

    /// `python -m name` also finds a module in the current folder.
    fn add_module(&mut self, module: &str) {
        let top = absolute(Path::new(module.split('.').next().unwrap_or(module)));
        if let Some(found) = [top.with_extension("py"), top.clone()].into_iter().find(|path| path.exists()) {
            self.add_code(&found);
            self.variables.insert("PYTHONPATH".to_owned(), top.with_file_name("").display().to_string());
        }
    }

    fn add_shell_line(&mut self, line: &str) {
        self.add_runtimes_named_in(line);
        let words: Vec<_> =
            line.split(|c: char| c.is_whitespace() || "'\";&|".contains(c)).filter(|word| !word.is_empty()).collect();
        for (index, word) in words.iter().enumerate().filter(|(_, word)| word.starts_with('/')) {
            let path = Path::new(word);
            if is_source(path) || (index > 0 && words[index - 1] == "cd") {
                self.add_code(path);
            } else {
                _ = self.add_program(word);
            }
        }
    }
}
