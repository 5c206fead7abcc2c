//! Provides the package behind `npx`, `uvx` or `pipx run`.
//!
//! The launcher itself never runs. Its installer does, in a sandbox that reaches only the
//! configured registries, and we then start the package's program directly. What install scripts
//! did is cached with the package and goes into the trace of every run that uses it.

mod cache;
mod npm;
mod python;
mod registries;
mod request;
mod workshop;

use std::path::{Path, PathBuf};
use std::time::Duration;

use pruefstand_core::event::{Job, Package};
use pruefstand_core::lock::Approval;
use pruefstand_core::{Check, Coverage, HostPattern, Observation};
use pruefstand_sandbox::code::Exposure;
use serde::{Deserialize, Serialize};

use self::cache::Slot;
pub use self::cache::cache_folder;
use self::registries::Registries;
use self::request::Launcher;
pub use self::request::Request;
use self::workshop::Workshop;
use crate::recorder::ServerLog;
use crate::{Options, Server};

const LISTING_PATIENCE: Duration = Duration::from_secs(10);

/// A package that is ready to run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Installed {
    pub package: Package,
    /// Where it is on this machine.
    tree: PathBuf,
    /// Where it is in a sandbox.
    place: PathBuf,
    /// In a sandbox.
    program: PathBuf,
    /// `node`, or the Python that its environment was made with.
    interpreter: String,
}

impl Installed {
    fn is_usable(&self) -> bool {
        self.tree.is_dir() && which::which(&self.interpreter).is_ok()
    }

    /// Shows the package and returns the command that starts it.
    pub fn expose(
        &self,
        exposure: &mut Exposure,
        arguments: &[String],
    ) -> Result<Vec<String>, pruefstand_sandbox::Error> {
        exposure.add_package(&self.tree, &self.place);
        exposure.path.extend(self.program.parent().map(Path::to_owned));
        exposure.add_program(&self.interpreter)?;
        // A program such as `tsx` is itself given code.
        let mut arguments = arguments.to_vec();
        exposure.add_scripts(&mut arguments);
        Ok([vec![self.program.display().to_string()], exposure.add_data(&arguments)].concat())
    }
}

/// What a registry has of a package just now.
#[derive(Default)]
struct Listing {
    /// Changes when a release is added.
    fingerprint: String,
    /// Where the registry keeps the files.
    file_hosts: Vec<HostPattern>,
}

pub async fn provide(
    request: &Request,
    server: &Server,
    options: &Options,
    log: &ServerLog,
) -> Result<Installed, Coverage> {
    let failed = |why: String| Coverage::failed(Check::Install, why);
    let registries = Registries::configured(request, &options.outbound).map_err(failed)?;
    let live_hosts = Workshop::live_hosts(server);
    let slot = Slot::new(&(request, &registries, live_hosts));
    let is_local = request.local_paths().next().is_some();
    let cached = slot.read().filter(|_| !is_local && !request.refresh);
    let mut registry = registries.open();
    let mut coverage = Coverage::done(Check::Install, "downloaded and installed in the sandbox");

    let entry = match cached {
        Some(entry) if request.is_pinned() && entry.is_fresh() => entry,
        cached => {
            let ask = async {
                match request.launcher {
                    Launcher::Npx => npm::listing(request, &registries, &registry).await,
                    Launcher::Uvx | Launcher::Pipx => python::listing(request, &registries, &registry).await,
                }
            };
            match (cached, tokio::time::timeout(LISTING_PATIENCE, ask).await.ok().flatten()) {
                (Some(entry), Some(listing)) if entry.fingerprint == listing.fingerprint && entry.is_fresh() => entry,
                (Some(entry), None) => {
                    coverage = Coverage::skipped(
                        Check::Install,
                        "the registry did not answer, so the cached copy was used; a newer version may exist",
                    );
                    entry
                }
                (_, listing) => {
                    let listing = listing.unwrap_or_default();
                    registry.hosts.extend(listing.file_hosts);
                    let mut workshop = Workshop::new(request, server, options, registry).map_err(failed)?;
                    let installed = match request.launcher {
                        Launcher::Npx => npm::install(request, &registries, &mut workshop).await,
                        Launcher::Uvx | Launcher::Pipx => python::install(request, &registries, &mut workshop).await,
                    };
                    let (folder, launches) = workshop.finish();
                    let installed = installed.inspect_err(|_| replay(&launches, log)).map_err(failed)?;
                    let stored = slot.write(installed, folder, launches, listing.fingerprint);
                    stored.map_err(|error| failed(format!("cannot write to {}: {error}", cache_folder().display())))?
                }
            }
        }
    };
    if options.job == Job::Approve {
        cache::keep(request, &entry.installed)
            .map_err(|error| failed(format!("cannot write to {}: {error}", cache_folder().display())))?;
    }
    replay(&entry.launches, log);
    log.observe(Observation::Package(entry.installed.package.clone()));
    log.observe(Observation::Coverage(coverage));
    Ok(entry.installed)
}

/// The very package that was approved, dependencies included. Where this machine does not have it,
/// that version is installed as the registry had it then.
pub async fn provide_approved(
    request: &Request,
    approval: &Approval,
    server: &Server,
    options: &Options,
    log: &ServerLog,
) -> Result<Installed, Coverage> {
    let differs = |why: String| {
        Coverage::failed(Check::Lock, format!("{why}; review it with `pruefstand approve {}`", server.name))
    };
    let approved = approval.package.as_ref().ok_or_else(|| differs("the lock names no package for it".to_owned()))?;
    if let Some(installed) = cache::find_kept(request, approved) {
        return Ok(installed);
    }
    let (mut exact, (name, rest)) = (request.clone(), request.split_spec());
    let extras = rest.find(']').filter(|_| rest.starts_with('[')).map_or("", |end| &rest[..=end]);
    let (joint, date_flag) =
        if request.launcher == Launcher::Npx { ("@", "--before") } else { ("==", "--exclude-newer") };
    if !name.starts_with('/') && !request.specs[0].contains(':') {
        exact.specs[0] = format!("{name}{extras}{joint}{}", approved.version);
    }
    let mut installed = provide(&exact, server, options, log).await?;
    if installed.package.digest == approved.digest && installed.package != *approved {
        exact.flags.push(format!("{date_flag}={}", approval.approved_at));
        installed = provide(&exact, server, options, log).await.unwrap_or(installed);
    }
    if installed.package != *approved {
        let what = if installed.package.digest == approved.digest { "the dependencies" } else { "the files" };
        return Err(differs(format!(
            "{what} of {} {} are not those that were approved",
            approved.name, approved.version
        )));
    }
    _ = cache::keep(request, &installed);
    Ok(installed)
}

fn replay(launches: &[Vec<Observation>], log: &ServerLog) {
    for launch in launches {
        let observer = log.launch(None);
        launch.iter().cloned().for_each(|seen| observer(seen));
    }
}
