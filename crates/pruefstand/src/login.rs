//! `pruefstand login`

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use pruefstand_core::Verdict;
use pruefstand_core::lock::Account;
use pruefstand_core::text::visible;
use pruefstand_mcp::login::{Login, Method, Registration};
use pruefstand_probe::{Description, Server, log_in};
use url::Url;

use crate::cli;
use crate::project::Project;

/// How long a person gets to log in.
const PATIENCE: Duration = Duration::from_secs(300);

pub async fn run(arguments: cli::Login) -> anyhow::Result<Verdict> {
    let address = match (arguments.url, &arguments.server) {
        (Some(url), _) => url,
        (None, Some(url)) if url.contains("://") => url.clone(),
        (None, Some(name)) => {
            let entry = Project::read()?
                .config
                .servers
                .remove(name)
                .with_context(|| format!("pruefstand.yaml has no server {name}"))?;
            let server = Server::new(Description { entry, ..Description::default() }, Account::default());
            server
                .url()
                .with_context(|| format!("{name} is a local server, which takes its credentials from --env"))?
                .to_owned()
        }
        (None, None) => bail!("name a server: `pruefstand login --url URL` or `pruefstand login NAME`"),
    };
    let url: Url = address.parse().context("the address is not valid")?;
    let identity = arguments.identity.as_deref();
    if arguments.forget {
        eprintln!(
            "{}",
            if Login::forget(&url, identity) { "The stored login is deleted." } else { "No login was stored." }
        );
        return Ok(Verdict::Pass);
    }
    let secret_variable = arguments.client_secret.map(|source| {
        source
            .strip_prefix("env:")
            .map(str::to_owned)
            .context("--client-secret takes env:VARIABLE, so that the secret is in no command line")
    });
    let registration = Registration {
        client_id: arguments.client_id,
        secret_variable: secret_variable.transpose()?,
        issuer: arguments.issuer,
        scope: arguments.scope,
        port: arguments.port,
        allowed_hosts: arguments.allow_host,
    };
    let method =
        if arguments.client_credentials { Method::ClientCredentials } else { Method::Browser(Arc::new(open_browser)) };
    let outbound = crate::session::outbound(&arguments.network)?;
    match log_in(url, identity, method, registration, &outbound, PATIENCE).await {
        Ok(Some((issuer, file))) => {
            eprintln!("Logged in at {}. The token is in {}, for you alone.", visible(&issuer), file.display())
        }
        Ok(None) => eprintln!("This server needs no login."),
        Err(why) => {
            eprintln!("The login failed: {}", visible(&why));
            return Ok(Verdict::Inconclusive);
        }
    }
    Ok(Verdict::Pass)
}

/// The address is the server's choice, so it is passed as one argument and never through a shell.
fn open_browser(address: &Url) {
    eprintln!("Log in at:\n  {address}");
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let browser = std::env::var("BROWSER").ok().and_then(|line| shlex::split(&line)).filter(|words| !words.is_empty());
    let browser = browser.unwrap_or_else(|| vec![usual.to_owned()]);
    let mut command = Command::new(&browser[0]);
    command.args(&browser[1..]).arg(address.as_str()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    std::thread::spawn(move || command.status());
}
