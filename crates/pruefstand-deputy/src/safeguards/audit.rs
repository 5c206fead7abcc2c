//! Does the server's own audit log name, for each call, both the server and the user?

use std::collections::BTreeMap;
use std::sync::LazyLock;

use pruefstand_core::deputy::{SafeguardKind, Settings};
use pruefstand_core::text::{count, pattern};
use pruefstand_core::{Check, Coverage};
use pruefstand_sandbox::Program;
use regex::Regex;
use tokio::io::AsyncReadExt;

use crate::door::Door;

const MAX_LOG: u64 = 64 << 20;

/// What is in a log on this machine before the run is not about the run.
pub fn length(settings: &Settings, is_in_sandbox: bool) -> usize {
    let file = settings.audit_log.as_ref().filter(|_| !is_in_sandbox).and_then(|path| std::fs::metadata(path).ok());
    file.map_or(0, |file| file.len() as usize)
}

async fn read(door: &mut Door, path: &str) -> Result<Vec<u8>, String> {
    let (folder, mut log) = (door.workdir(), Vec::new());
    let Some(sandbox) = door.instance.sandbox() else {
        return std::fs::read(path)
            .map(|log| log.get(door.audit_start..).unwrap_or(&log).to_vec())
            .map_err(|error| error.to_string());
    };
    let program = Program { command: vec!["/bin/cat".to_owned(), path.to_owned()], folder, ..Program::default() };
    let process = sandbox.spawn(&program).await.map_err(|error| error.to_string())?;
    let mut output = process.stdout.take(MAX_LOG);
    _ = tokio::time::timeout(std::time::Duration::from_secs(10), output.read_to_end(&mut log)).await;
    if log.is_empty() { Err("it is missing or empty in the sandbox".to_owned()) } else { Ok(log) }
}

pub async fn probe(door: &mut Door, settings: &Settings) {
    static SERVER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?i-u)\b(service|server|act|actor|agent|app|azp|client|via)(_?(id|name|account|identity))?"?\s*[:=]\s*[{"]*(?:sub"\s*:\s*")?([\w@./:-]+)"#,
        )
    });
    let Some(path) = &settings.audit_log else {
        return door.note(Coverage::skipped(Check::Audit, "name the server's log with --audit-log"));
    };
    // A server may write its log out only as it ends.
    door.hang_up().await;
    let log = match read(door, path).await {
        Ok(log) => String::from_utf8_lossy(&log).to_lowercase(),
        Err(why) => return door.note(Coverage::failed(Check::Audit, format!("cannot read {path}: {why}"))),
    };
    let has_word = |line: &str, word: &str| {
        let (word, is_part) = (word.to_lowercase(), |c: char| c.is_alphanumeric() || c == '_');
        line.match_indices(&word)
            .any(|(at, _)| !line[..at].ends_with(is_part) && !line[at + word.len()..].starts_with(is_part))
    };
    let names_user = |line: &str, user: usize| door.names[user].iter().any(|name| has_word(line, name));
    let known = settings.service.clone().or_else(|| door.stand_in.as_ref()?.client_id());
    let is_no_user = |name: &str| {
        !(0..door.users.len()).any(|user| names_user(name, user)) && !["null", "none", "-"].contains(&name)
    };
    let names_server = |line: &str| match &settings.service {
        Some(name) => has_word(line, name),
        None => {
            known.iter().any(|name| has_word(line, name)) || SERVER.captures_iter(line).any(|own| is_no_user(&own[4]))
        }
    };
    let mut calls = BTreeMap::<_, usize>::new();
    door.calls.iter().for_each(|call| *calls.entry(call).or_default() += 1);
    for ((user, tool), made) in calls {
        let entries: Vec<&str> = log.lines().filter(|line| has_word(line, tool)).collect();
        let of_user: Vec<&str> = entries.iter().copied().filter(|line| names_user(line, *user)).collect();
        let whole = of_user.iter().filter(|line| names_server(line)).count();
        let (lack, example) = match () {
            () if entries.len() < made => ("leaves calls out of its audit log", None),
            () if of_user.len() < made => {
                ("does not name the user in its audit log", entries.iter().find(|line| !names_user(line, *user)))
            }
            () => ("does not name itself in its audit log", of_user.first()),
        };
        let tally =
            format!("{} made {} of {tool}, and {whole} have a line with both", door.users[*user], count(made, "call"));
        let evidence = example.map_or(tally.clone(), |line| format!("{tally}: {line}"));
        door.safeguard(SafeguardKind::Audit, whole >= made, lack, None, &evidence);
    }
}
