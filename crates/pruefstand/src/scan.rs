//! `pruefstand scan`

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Context;
use pruefstand_core::event::Job;
use pruefstand_core::lock::Account;
use pruefstand_core::run::Header;
use pruefstand_core::{Check, Coverage, Verdict};
use pruefstand_probe::{Description, Server};

use crate::cli::Scan;
use crate::project::Project;
use crate::{invocation, output, servers, session};

pub async fn run(arguments: Scan) -> anyhow::Result<Verdict> {
    output::check(&arguments.output)?;
    let project = Project::read()?;
    let model = session::model(&arguments.opinion, &session::outbound(&arguments.network)?)?;
    let mut files = Vec::new();
    let mut gaps = Vec::new();
    for path in &arguments.paths {
        let found = manifests_in(path).with_context(|| format!("cannot read {}", path.display()))?;
        gaps.extend(
            found
                .is_empty()
                .then(|| Coverage::failed(Check::Discovery, format!("there is no .json file in {}", path.display()))),
        );
        files.extend(found);
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.clone()));
    // Two files with one stem are told apart by their paths.
    let mut stems = HashSet::new();
    let name = |file: &PathBuf| {
        Some(file.file_stem().unwrap_or_default().to_string_lossy().into_owned())
            .filter(|stem| stems.insert(stem.clone()))
            .unwrap_or_else(|| file.display().to_string())
    };
    let names: Vec<String> = files.iter().map(name).collect();

    let (folder, recorder) = session::record(&Header::new(Job::Scan, 0, names.clone()), arguments.run_dir.as_deref())?;
    gaps.into_iter().for_each(|gap| recorder.note(gap));
    let program: Vec<String> = invocation::current().into_iter().take(1).collect();
    for (name, file) in names.into_iter().zip(&files) {
        let sets = Vec::from_iter(arguments.together.then(String::new));
        let mut description = Description { name, sets, invocation: program.clone(), ..Description::default() };
        servers::add_rules(&mut description, &project);
        pruefstand_probe::scan(&Server::new(description, Account::default()), file, model.as_ref(), &recorder).await;
    }
    output::deliver(&recorder.finish(), &folder, &arguments.output)
}

fn manifests_in(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !path.metadata()?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = std::fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| {
        file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) && !file.is_dir()
    });
    files.sort();
    Ok(files)
}
