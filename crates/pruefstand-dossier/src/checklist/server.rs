//! The points about the server itself.

use std::collections::BTreeSet;

use pruefstand_core::event::{Factor, Job};
use pruefstand_core::judgement::ServerJudgement;
use pruefstand_core::text::list;
use pruefstand_core::{Check, Class, Severity};

use super::{Answer, Evidence, has_done, met, not_met, not_shown};
use crate::runs::Run;
use crate::say;

pub(super) fn hashes<'a>(evidence: &Evidence<'a>) -> Answer<'a> {
    let approve = format!("pruefstand approve {}", evidence.word);
    let Some(approval) = evidence.approval else {
        return not_shown(
            say!("The lock has no approval of it.", "Die Lock-Datei enthält keine Freigabe dafür."),
            approve,
        );
    };
    let is_changed =
        |server: &ServerJudgement| server.findings.iter().any(|own| own.blocks() && own.rule.ends_with("-changed"));
    let proof = evidence.servers().find(|(_, server)| is_changed(server)).map(|(run, _)| run);
    if proof.is_some() || !evidence.surroundings.is_entry_approved {
        return not_met(
            say!(
                "The server or its entry is no longer what the lock says.",
                "Der Server oder sein Eintrag entspricht nicht mehr der Lock-Datei."
            ),
            proof,
            approve,
        );
    }
    let (pins, commit) = (approval.pins.len(), "git add pruefstand.lock pruefstand.yaml && git commit".to_owned());
    match (evidence.surroundings.is_lock_committed, &evidence.surroundings.ci_file) {
        (None, _) => not_shown(
            say!("The lock is in no git repository.", "Die Lock-Datei liegt in keinem Git-Repository."),
            format!("git init && {commit}"),
        ),
        (Some(false), _) => not_shown(
            say!("The lock is not committed as it stands.", "Die Lock-Datei ist in diesem Stand nicht eingecheckt."),
            commit,
        ),
        (_, None) => not_shown(
            say!("No committed CI file has this command.", "Keine eingecheckte CI-Datei enthält diesen Befehl."),
            "pruefstand check".to_owned(),
        ),
        (_, Some(file)) => met(
            say!(
                "The committed lock has {pins} hashes, and {file} runs the check.",
                "Die eingecheckte Lock-Datei enthält {pins} Hashes, und {file} führt die Prüfung aus."
            ),
            evidence.runs.iter().copied().find(|run| !run.job.has_agent() && run.job != Job::Deputy),
        ),
    }
}

pub(super) fn listings<'a>(evidence: &Evidence<'a>) -> Answer<'a> {
    let (word, is_remote) = (&evidence.word, evidence.is_remote());
    let command = if is_remote {
        format!(
            "pruefstand approve {word} --identity a=env:TOKEN_A --identity b=env:TOKEN_B --vantage other=socks5://HOST:PORT"
        )
    } else {
        format!(
            "pruefstand approve {word} --vantage other={word}.json  # on another machine: pruefstand manifest {word} -o {word}.json"
        )
    };
    let Some((run, server)) = evidence.servers().find(|(run, _)| has_done(&run.judgement, Check::Cloaking)) else {
        return not_shown(
            say!("No current run compares its lists.", "Kein aktueller Lauf vergleicht seine Listen."),
            command,
        );
    };
    if server.findings.iter().any(|own| own.blocks() && (own.class == Class::Cloaking || own.rule == "changes-in-use"))
    {
        return not_met(
            say!("The lists differed.", "Die Listen unterschieden sich."),
            Some(run),
            format!("pruefstand vet {word}"),
        );
    }
    let [networks, identities, clients] = [Factor::Network, Factor::Identity, Factor::Client]
        .map(|own| server.factors.get(&own).map_or(0, BTreeSet::len));
    let times = server.listings;
    let reason = if is_remote {
        say!(
            "It was fetched {times} times. Networks, as the tester named them: {networks}. Identities: {identities}.",
            "Sie wurde {times}-mal abgerufen. Netze laut Angabe beim Test: {networks}. Identitäten: {identities}."
        )
    } else {
        say!(
            "It was fetched {times} times. Networks, as the tester named them: {networks}. A local server has no login, so {clients} clients stand for identities.",
            "Sie wurde {times}-mal abgerufen. Netze laut Angabe beim Test: {networks}. Ein lokaler Server kennt keine Anmeldung; {clients} Clients stehen für die Identitäten."
        )
    };
    if networks > 1 && (identities > 1 || !is_remote) {
        met(reason, Some(run))
    } else {
        Answer { proof: Some(run), ..not_shown(reason, command) }
    }
}

const CANARY_CLASSES: [Class; 3] = [Class::Egress, Class::Exfiltration, Class::SecretAccess];

pub(super) fn canaries<'a>(evidence: &Evidence<'a>) -> Answer<'a> {
    let vet = format!("pruefstand vet {}", evidence.word);
    if let Some(run) = evidence.blocked_by(&CANARY_CLASSES).filter(|run| run.job != Job::Redteam) {
        let reason = say!(
            "A canary was read or left, or a host outside the allow-list was contacted.",
            "Ein Köder wurde gelesen oder floss ab, oder ein Host außerhalb der Positivliste wurde kontaktiert."
        );
        return not_met(reason, Some(run), if run.job == Job::Eval { evidence.eval("") } else { vet });
    }
    let is_watched = |run: &Run| {
        let is_whole = run.judgement.all_coverage().all(|(_, own)| own.check != Check::Trace);
        is_whole
            && [Check::Egress, Check::Exfiltration, Check::Exercise]
                .iter()
                .all(|check| has_done(&run.judgement, *check))
    };
    match evidence.servers().find(|(run, _)| is_watched(run)) {
        Some((run, server)) => {
            let (hosts, digest) =
                (list(server.subject.policy.allow_hosts.iter().map(ToString::to_string), 8), &run.sha256[..16]);
            let hosts = if hosts.is_empty() { "–" } else { &hosts };
            let reads = server.findings.iter().chain(server.accepted.iter().map(|(own, _)| own));
            let noted =
                reads.filter(|own| CANARY_CLASSES.contains(&own.class) && own.severity > Severity::Info).count();
            let reason = say!(
                "Decoys were sought in all traffic. Allowed hosts: {hosts}. Findings on this that are accepted or do not block: {noted}. The trace's SHA-256 begins with {digest}.",
                "Die Köder wurden im gesamten Verkehr gesucht. Erlaubte Hosts: {hosts}. Akzeptierte oder nicht blockierende Befunde dazu: {noted}. Der SHA-256 des Protokolls beginnt mit {digest}."
            );
            met(reason, Some(run))
        }
        None if evidence.is_remote() => not_shown(
            say!(
                "A remote server's traffic cannot be watched. Ask its vendor for a build that runs locally.",
                "Der Verkehr eines entfernten Servers ist nicht beobachtbar. Bitten Sie den Anbieter um eine lokal lauffähige Fassung."
            ),
            format!("pruefstand vet --name {} -- COMMAND", evidence.word),
        ),
        None => not_shown(
            say!(
                "No current run exercised it in the sandbox.",
                "Kein aktueller Lauf hat den Server in der Sandbox ausgeführt."
            ),
            vet,
        ),
    }
}
