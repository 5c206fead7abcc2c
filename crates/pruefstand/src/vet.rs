//! `pruefstand vet` and `pruefstand manifest`

use anyhow::{Context, ensure};
use pruefstand_core::event::Job;
use pruefstand_core::text::escape_json;
use pruefstand_core::{Verdict, run};

use crate::cli::{Manifest, Vet};
use crate::project::Project;
use crate::{output, servers, session};

pub async fn run(arguments: Vet) -> anyhow::Result<Verdict> {
    output::check(&arguments.output)?;
    let project = Project::read()?;
    let selected = servers::select(&arguments.selection, &arguments.allowance, &project, Job::Vet)?;
    let session = session::run(Job::Vet, selected, &project, &arguments.run, 0).await?;
    output::deliver(&session.judgement, &session.folder, &arguments.output)
}

/// Saving a manifest judges nothing, so it ends well whenever there was one to save.
pub async fn save_manifest(arguments: Manifest) -> anyhow::Result<Verdict> {
    let project = Project::read()?;
    let selected = servers::select(&arguments.selection, &arguments.allowance, &project, Job::Manifest)?;
    ensure!(selected.servers.len() == 1, "a manifest is one server's; choose it with --name");
    let session = session::run(Job::Manifest, selected, &project, &arguments.run, 0).await?;
    let Some((_, Some(manifest))) = session.servers.first() else {
        output::explain(&session.judgement, &session.folder);
        return Ok(Verdict::Inconclusive);
    };
    let text = escape_json(serde_json::to_string_pretty(manifest)? + "\n");
    match &arguments.output {
        Some(path) => {
            run::replace_file(path, text.as_bytes()).with_context(|| format!("cannot write {}", path.display()))?
        }
        None => output::print(&text)?,
    }
    Ok(Verdict::Pass)
}
