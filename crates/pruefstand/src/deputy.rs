//! `pruefstand deputy`

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{bail, ensure};
use clap::Args;
use pruefstand_core::config;
use pruefstand_core::deputy::{NOBODY, Settings};
use pruefstand_core::event::{Confinement, Job};
use pruefstand_core::run::Header;
use pruefstand_core::text::{matches_wildcard, suggestion};
use pruefstand_core::{Check, Coverage, Verdict};
use pruefstand_deputy::OWN_USERS;
use pruefstand_probe::parts::Credential;
use pruefstand_probe::{Options, Server};

use crate::cli::Vet;
use crate::output::{self, Progress};
use crate::project::Project;
use crate::{servers, session};

#[derive(Args)]
pub struct Deputy {
    /// For a server on stdio: the variable that gets each identity's value
    #[arg(long, value_name = "NAME")]
    token_env: Option<String>,
    /// The issuer that a server in the sandbox trusts [default: from its metadata]
    #[arg(long, value_name = "URL")]
    issuer: Option<String>,
    /// The audience that it expects [default: from its metadata]
    #[arg(long, value_name = "URL")]
    audience: Option<String>,
    /// The server's audit log, which for a server in the sandbox is a path in there
    #[arg(long, value_name = "FILE")]
    audit_log: Option<String>,
    #[command(flatten)]
    common: Vet,
}

pub async fn run(arguments: Deputy) -> anyhow::Result<Verdict> {
    let Vet { selection, mut allowance, run, output } = arguments.common;
    output::check(&output)?;
    let (project, identities) = (Project::read()?, std::mem::take(&mut allowance.identity));
    let mut selected = servers::select(&selection, &allowance, &project, Job::Deputy)?;
    ensure!(selected.servers.len() == 1, "deputy tests one server at a time; choose it with --name");
    let mut description = selected.servers.remove(0);
    crate::flags::add_identities(&identities, &mut description.entry)?;
    crate::flags::check(&description.entry)?;
    let seed = session::seed(run.seed);
    let server = Server::new(description, session::account(None, seed));
    let written = project.config.deputy.get(&server.name).cloned().unwrap_or_default();
    // A server on stdio with one variable that has no value gets its users through that.
    let bare =
        Vec::from_iter(server.entry.env.iter().filter(|(_, value)| value.is_none()).map(|(name, _)| name.clone()));
    let only = bare.first().cloned().filter(|_| bare.len() == 1 && !server.entry.identities.is_empty());
    let settings = Settings {
        token_env: arguments.token_env.or(written.token_env.clone()).or(only),
        issuer: arguments.issuer.or(written.issuer.clone()),
        audience: arguments.audience.or(written.audience.clone()),
        audit_log: arguments.audit_log.or(written.audit_log.clone()),
        ..written
    };
    check(&server, &settings)?;

    let (folder, recorder) =
        session::record(&Header::new(Job::Deputy, seed, vec![server.name.clone()]), run.run_dir.as_deref())?;
    if !project.config.deputy.is_empty() && !project.config.deputy.contains_key(&server.name) {
        let hint = suggestion(&server.name, project.config.deputy.keys().map(String::as_str));
        recorder.note(Coverage::skipped(
            Check::Discovery,
            format!("`deputy` in {} has nothing for --name {}{hint}", config::FILE, server.name),
        ));
    }
    let (progress, name) = (Arc::new(Progress::new()), server.name.clone());
    let shown = progress.clone();
    let options = Options {
        progress: Arc::new(move |doing| shown.show(&name, doing)),
        ..Options::new(Job::Deputy, seed, run.timeout, &folder, session::outbound(&run.network)?)
    };
    pruefstand_deputy::examine(&server, &settings, &options, &recorder, session::interrupted()).await;
    progress.clear();
    output::deliver(&recorder.finish(), &folder, &output)
}

fn check(server: &Server, settings: &Settings) -> anyhow::Result<()> {
    let mut users: Vec<&str> = server.entry.identities.keys().map(String::as_str).collect();
    let is_remote = server.confinement == Confinement::Remote;
    if users.is_empty() && server.confinement.is_watched() && settings.token_env.is_none() {
        users = OWN_USERS.to_vec();
    }
    ensure!(users.len() > 1, "deputy needs two users: --identity alice=env:ALICE_TOKEN --identity bob=env:BOB_TOKEN");
    ensure!(
        !users.contains(&NOBODY),
        "`{NOBODY}` stands for a caller without a token; give that identity another name"
    );
    let mut tokens = BTreeSet::new();
    for (user, credential) in &server.identities {
        match credential {
            Credential::Token(token) => ensure!(tokens.insert(token), "{user} has the same token as another identity"),
            Credential::Login => ensure!(is_remote, "only a remote server has logins; give {user} as env:VARIABLE"),
        }
    }
    ensure!(!is_remote || settings.token_env.is_none(), "--token-env is for a server on stdio");
    ensure!(
        server.confinement != Confinement::Unconfined || settings.token_env.is_some(),
        "--no-sandbox needs --token-env; start a server on HTTP yourself, and give its --url"
    );
    ensure!(
        server.is_sealed() || !server.policy.allow_calls.is_empty(),
        "calls to this server are real, so name the tools with --allow-call, or all with --allow-call '*'"
    );
    let of_records = settings.records.iter().flat_map(|own| own.readers.iter().chain([&own.owner]));
    let of_rights = settings.rights.iter().flat_map(|own| own.owner.iter().chain([&own.user]));
    let is_known = |name: &&String| *name == NOBODY || users.iter().any(|user| matches_wildcard(name, user));
    if let Some(name) = of_records.chain(of_rights).chain(settings.names.keys()).find(|name| !is_known(name)) {
        bail!("`deputy` in {} names the user {name}, who is no identity{}", config::FILE, suggestion(name, users));
    }
    let is_usable =
        |own: &pruefstand_core::deputy::Existing| own.contains.trim().len() >= 6 && users.contains(&&*own.owner);
    ensure!(
        settings.records.iter().all(is_usable),
        "each of `records` needs one identity as `owner`, and 6 or more characters in `contains`"
    );
    Ok(())
}
