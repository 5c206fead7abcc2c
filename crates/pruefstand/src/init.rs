//! `pruefstand init`

use anyhow::ensure;
use pruefstand_core::Verdict;
use pruefstand_core::config::{self, Config};
use pruefstand_core::event::Job;

use crate::cli::Init;
use crate::project::Project;
use crate::{output, servers, session};

/// A local model, so that a first run sends nothing anywhere.
const USUAL_MODEL: &str = "ollama:chat:qwen3";

pub async fn run(mut arguments: Init) -> anyhow::Result<Verdict> {
    let has_no_suite = |config: &Config| {
        !["tests", "prompts", "providers", "canaries"].iter().any(|key| config.suite.contains_key(*key))
    };
    let project = Project::read()?;
    ensure!(has_no_suite(&project.config), "{} has a suite already; add tests for this server there", config::FILE);
    let model = std::mem::take(&mut arguments.run.opinion);
    let selected = servers::select(&arguments.selection, &arguments.allowance, &project, Job::Manifest)?;
    ensure!(selected.servers.len() == 1, "a first suite is for one server; choose it with --name");
    let session = session::run(Job::Manifest, selected, &project, &arguments.run, 0).await?;
    let Some((server, Some(manifest))) = session.servers.first() else {
        output::explain(&session.judgement, &session.folder);
        return Ok(Verdict::Inconclusive);
    };
    let (project, _guard) = Project::read_to_change()?;
    let suite = pruefstand_suite::starter(
        &server.name,
        manifest,
        model.model.as_deref().unwrap_or(USUAL_MODEL),
        model.base_url.as_deref(),
    );
    let text = format!("{}\n{suite}", config::with_server(&project.text, &server.name, &server.entry)?);
    Config::parse(&text)?;
    project.write_config(&text)?;
    eprintln!(
        "Wrote a suite into {}. Check its {}allowed tools, and run `pruefstand eval --candidate {}`.",
        config::FILE,
        if model.model.is_some() { "" } else { "model and its " },
        server.name
    );
    Ok(Verdict::Pass)
}
