//! The commands that a report offers as the next step.

use pruefstand_core::Finding;
use pruefstand_core::event::Job;
use pruefstand_core::judgement::ServerJudgement;
use pruefstand_core::text::is_invisible;

/// Looks at the server again with all that it tried declared as expected. `None` if more flags would change nothing.
pub fn command(server: &ServerJudgement) -> Option<String> {
    let (expected, subject) = (&server.expectations, &server.subject);
    let variables = expected
        .variables
        .iter()
        .filter(|name| !subject.policy.variables.contains(name) && subject.entry.url.is_none());
    let flags = (expected.hosts.iter().map(|host| ("--allow-host", host)))
        .chain(variables.map(|name| ("--env", name)))
        .chain(expected.files.iter().map(|file| ("--allow-read", file)))
        .chain(expected.volatile.iter().map(|field| ("--volatile", field)));
    let flags: Vec<String> = flags.flat_map(|(flag, value)| [flag.to_owned(), value.clone()]).collect();
    let words = if subject.job == Job::Check { approving(server) } else { subject.invocation.clone() };
    (!flags.is_empty()).then(|| line(&with_flags(&words, &flags)))
}

/// Approves the server as it is now, if it differs from the lock.
pub fn approve(server: &ServerJudgement) -> Option<String> {
    (server.has_moved && server.subject.job != Job::Approve && !server.subject.job.has_agent())
        .then(|| line(&approving(server)))
}

/// For a finding that blocks and is not cured by a new approval.
pub fn accept(server: &ServerJudgement, finding: &Finding) -> Option<String> {
    let is_from_lock = finding.rule.ends_with("-changed") || finding.rule == "lapsed-acceptance";
    let words = [program(server), "accept", &finding.id, "--server", &server.name, "--reason", "WHY"];
    (finding.blocks() && !is_from_lock).then(|| line(&words))
}

fn program(server: &ServerJudgement) -> &str {
    server.subject.invocation.first().map_or("pruefstand", String::as_str)
}

fn approving(server: &ServerJudgement) -> Vec<String> {
    let subject = &server.subject;
    let name = ["--name".to_owned(), subject.predecessor.clone().unwrap_or_else(|| server.name.clone())];
    let rest = subject.invocation.iter().skip(2).filter(|word| subject.job != Job::Check || *word == "--no-sandbox");
    let words: Vec<String> =
        [program(server).to_owned(), "approve".to_owned()].into_iter().chain(rest.cloned()).collect();
    let is_named = words.iter().take_while(|word| *word != "--").any(|word| word.starts_with("--name"));
    if is_named { words } else { with_flags(&words, &name) }
}

/// Our flags go before the server's own command.
fn with_flags(words: &[String], flags: &[String]) -> Vec<String> {
    let (own, servers) = words.split_at(words.iter().position(|word| word == "--").unwrap_or(words.len()));
    [own, flags, servers].concat()
}

pub fn line(words: &[impl AsRef<str>]) -> String {
    words.iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// One word for a POSIX shell.
pub fn quote(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "@%+=:,./-_".contains(c)) {
        word.to_owned()
    } else if word.contains(is_invisible) {
        format!("$'{}'", word.as_bytes().escape_ascii())
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
