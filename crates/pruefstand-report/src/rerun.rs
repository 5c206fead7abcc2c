//! The command that vets a server again with all that it tried declared as expected.

use pruefstand_core::event::Confinement;
use pruefstand_core::judgement::ServerJudgement;
use pruefstand_core::text::{REDACTED, is_invisible};

/// `None` if more flags would change nothing.
pub fn command(server: &ServerJudgement) -> Option<String> {
    let (expected, subject) = (&server.expectations, &server.subject);
    let variables = expected.variables.iter().filter(|name| !subject.policy.variables.contains(name));
    let flags = (expected.hosts.iter().map(|host| ("--allow-host", host)))
        .chain(variables.map(|name| ("--env", name)))
        .chain(expected.files.iter().map(|file| ("--allow-read", file)));
    let flags: Vec<String> = flags.flat_map(|(flag, value)| [flag.to_owned(), quote(value)]).collect();
    let split = subject.invocation.iter().position(|word| word == "--").unwrap_or(subject.invocation.len());
    let (own, servers) = subject.invocation.split_at(split);
    let own = own.iter().map(|word| match word.rsplit_once(&format!("={REDACTED}")) {
        // A sealed run does as well with a decoy as with the real value.
        Some((name, _)) if subject.confinement == Confinement::Sealed && !name.contains("://") => quote(name),
        Some((name, _)) if !name.contains("://") => {
            format!("{}=\"${}\"", quote(name), name.trim_start_matches("--env="))
        }
        _ => quote(word),
    });
    let words: Vec<String> = own.chain(flags.iter().cloned()).chain(servers.iter().map(|word| quote(word))).collect();
    (!flags.is_empty() && subject.confinement != Confinement::Remote).then(|| words.join(" "))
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
