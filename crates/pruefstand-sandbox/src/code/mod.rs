//! Works out which of the operator's files a command needs in order to run, and no more.

mod arguments;
mod masks;
mod toolchain;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

pub use self::toolchain::{find_program, interpreter_of, site_packages};
use crate::policy::SYSTEM;
use crate::{Access, Error, Policy};

const SOURCE_EXTENSIONS: &[&str] =
    &["js", "mjs", "cjs", "ts", "mts", "py", "pyz", "rb", "php", "pl", "sh", "jar", "dll"];
const PROJECT_MARKERS: &[&str] =
    &["package.json", "pyproject.toml", "setup.py", "deno.json", "Gemfile", "composer.json"];
/// How many folders above a script its project may begin.
const PROJECT_DEPTH: usize = 4;

/// What a command gets to see.
#[derive(Debug, Clone, Default)]
pub struct Exposure {
    /// Holds views, links and masks. The scenery is added to a copy for each launch.
    pub policy: Policy,
    /// Folders to search for programs.
    pub path: Vec<PathBuf>,
    pub variables: BTreeMap<String, String>,
    /// Real `.env` files beside the code, for decoys to replace.
    pub dotenvs: BTreeSet<PathBuf>,
    /// Certificate lists that libraries bring along, for ours to replace.
    pub certificate_lists: BTreeSet<PathBuf>,
    /// Folders named in the arguments, which become decoy folders.
    pub decoy_folders: Vec<PathBuf>,
    /// Folders shown with `--mount`.
    pub mounts: Vec<PathBuf>,
    /// Data files named in the arguments that are not shown.
    pub withheld: Vec<PathBuf>,
}

impl Exposure {
    /// Shows real files and folders. Writes to them are discarded.
    pub fn mount(&mut self, paths: &[PathBuf]) -> Result<(), Error> {
        for path in paths {
            let unusable = |error| Error::Setup(format!("--mount {}: {error}", path.display()));
            let real = path.canonicalize().map_err(unusable)?;
            if real.is_dir() {
                self.mounts.push(real.clone());
            }
            self.link_to_real(&absolute(path), &real);
            self.policy.show(&real, &real, Access::Discard);
        }
        Ok(())
    }

    /// Shows an installed package from `source` at `target`.
    pub fn add_package(&mut self, source: &Path, target: &Path) {
        self.policy.show(source, target, Access::Discard);
        self.policy.quiet.push(target.to_owned());
        self.find_certificate_lists(source, target);
    }

    /// Shows a package's folder or archive, for an installer to read.
    pub fn add_source_package(&mut self, path: &Path) {
        if path.is_dir() { self.add_code(path) } else { self.show(path, Access::ReadOnly) }
    }

    /// Hides one of the operator's paths even where a view includes it.
    pub fn hide(&mut self, path: &Path) {
        self.policy.hidden.extend(
            path.canonicalize().ok().filter(|path| self.policy.views.iter().all(|view| !view.source.starts_with(path))),
        );
    }

    pub fn is_shown(&self, path: &Path) -> bool {
        is_system(path) || self.policy.view_of(path).is_some_and(|view| view.access != Access::Empty)
    }

    /// Shows a path at its own place, as code.
    fn show(&mut self, path: &Path, access: Access) {
        let Ok(real) = path.canonicalize() else { return };
        self.link_to_real(path, &real);
        let needs_layer = access == Access::Discard && is_system(&real);
        if self.policy.view_of(&real).is_none() && (needs_layer || !is_system(&real)) {
            self.policy.views.retain(|view| !(view.target.starts_with(&real) && view.access == access));
            self.policy.show(&real, &real, access);
        }
        self.policy.quiet.push(real);
    }

    /// Repeats the symbolic links on the way from `path` to `real`, so that both names work.
    fn link_to_real(&mut self, path: &Path, real: &Path) {
        if path == real {
            return;
        }
        let is_link = |step: &&Path| step.is_symlink();
        let Some(link) = path.ancestors().filter(is_link).last() else { return };
        if let (Ok(target), Ok(rest)) = (fs::read_link(link), path.strip_prefix(link)) {
            let next = absolute(&link.with_file_name("").join(&target).join(rest));
            if self.policy.links.iter().all(|(place, _)| place != link) {
                self.policy.links.push((link.to_owned(), target));
            }
            if next != path && next.canonicalize().is_ok_and(|next| next == real) {
                self.link_to_real(&next, real);
            }
        }
    }

    /// Shows a script or a folder of code, with the project and the packages around it.
    fn add_code(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        self.link_to_real(path, &real);
        let folder = if real.is_dir() { &real } else { real.parent().unwrap_or(&real) };
        let is_installed = real.iter().any(|part| part == "node_modules");
        let mut above = folder.ancestors().take(PROJECT_DEPTH).take_while(|folder| !is_personal(folder));
        match above.find(|folder| is_project(folder)) {
            _ if is_installed => {}
            Some(project) => self.add_project(project),
            None if is_personal(folder) || is_system(folder) => self.add_loose_script(&real),
            None => self.add_project(folder),
        }
        if real.extension().is_none_or(|extension| extension.to_string_lossy().ends_with('s')) {
            for folder in folder.ancestors().collect::<Vec<_>>().into_iter().rev() {
                self.add_node_modules(folder);
            }
        }
    }

    fn add_project(&mut self, folder: &Path) {
        if !self.policy.quiet.iter().any(|done| done == folder) {
            self.show(folder, Access::Discard);
            self.mask_secrets(folder);
        }
    }

    /// A script among the operator's own files comes with only the neighbours that it names.
    fn add_loose_script(&mut self, script: &Path) {
        if !script.is_file() || self.is_shown(script) {
            return;
        }
        self.show(script, Access::ReadOnly);
        let text = fs::read_to_string(script).unwrap_or_default();
        let imports: Vec<&str> =
            text.lines().filter(|line| line.contains("import") || line.contains("require")).collect();
        let names: BTreeSet<_> =
            imports.iter().flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))).collect();
        for name in names.into_iter().filter(|name| !name.is_empty()) {
            for extension in SOURCE_EXTENSIONS {
                let neighbour = script.with_file_name(format!("{name}.{extension}"));
                if !neighbour.is_symlink() {
                    self.add_loose_script(&neighbour);
                }
            }
        }
    }

    fn add_node_modules(&mut self, folder: &Path) {
        let modules = folder.join("node_modules");
        if !modules.canonicalize().is_ok_and(|real| real.ends_with("node_modules")) {
            return;
        }
        self.show(&modules, Access::Discard);
        // A workspace links its own packages in. A link that leads anywhere else is not followed.
        let scopes = entries(&modules).filter(|entry| file_name(entry).starts_with('@'));
        for link in entries(&modules).chain(scopes.flat_map(|scope| entries(&scope))).filter(|entry| entry.is_symlink())
        {
            if let Ok(package) = link.canonicalize()
                && package.starts_with(folder)
                && !is_personal(folder)
                && is_project(&package)
                && !self.is_shown(&package)
            {
                self.add_project(&package);
            }
        }
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Absolute and without `..`, but with its links.
pub fn absolute(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_default().components() {
        match part {
            std::path::Component::ParentDir => _ = clean.pop(),
            part => clean.push(part),
        }
    }
    clean
}

fn is_system(path: &Path) -> bool {
    SYSTEM.iter().any(|system| path.starts_with(system))
}

pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| SOURCE_EXTENSIONS.iter().any(|known| extension == *known))
}

fn is_project(folder: &Path) -> bool {
    PROJECT_MARKERS.iter().any(|marker| folder.join(marker).is_file())
}

/// Whether a folder holds all kinds of things, so that a script in it says nothing about the rest.
fn is_personal(folder: &Path) -> bool {
    const SHARED: &[&str] =
        &["/root", "/tmp", "/var", "/var/tmp", "/opt", "/srv", "/mnt", "/etc", "/usr", "/usr/local", "/dev/shm"];
    const IN_HOME: &[&str] = &["Desktop", "Documents", "Downloads", "bin", ".local", ".local/bin", ".config", ".cargo"];
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_else(|| "/".into());
    home.starts_with(folder)
        || folder.parent() == Some(Path::new("/home"))
        || SHARED.iter().any(|shared| folder == Path::new(shared))
        || IN_HOME.iter().any(|name| folder == home.join(name))
}
