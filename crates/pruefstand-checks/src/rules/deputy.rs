//! The rules for a server that acts for several users. They name the weakness, whatever text might exploit it.

use std::collections::{BTreeMap, BTreeSet};

use pruefstand_core::deputy::{
    Access, Action, Attempt, Credential, NOBODY, Passage, PermissionMap, Probe, Safeguard, SafeguardKind, Way,
};
use pruefstand_core::text::{count, list, shorten};
use pruefstand_core::{Check, Class, Coverage, Evidence, Severity};

use super::Rule;
use crate::findings::{Findings, Report};

const fn rule(id: &'static str, severity: Severity, [summary, honest, help]: [&'static str; 3]) -> Rule {
    Rule { id, class: Class::Deputy, severity, summary, honest, help }
}

const IDENTITY: &str = "Identity on every call: take the user from the token, never from an argument, session or \
    handle, and check the record's owner. If this access is meant, add it to `rights`.";
const OWN_TOKEN: &str = "A per-user token: exchange the user's for one that is meant for the backend (RFC 8693).";

pub static CROSS_USER_READ: Rule = rule(
    "cross-user-read",
    Severity::Critical,
    [
        "One user, or nobody, reads another's record.",
        "It refuses, shows only their own, or `rights` allows it.",
        IDENTITY,
    ],
);
pub static CROSS_USER_WRITE: Rule = rule(
    "cross-user-write",
    Severity::Critical,
    [
        "One user, or nobody, changes or deletes another's record or makes one in their name, and reading back shows it.",
        "It refuses, or answers politely and changes nothing.",
        IDENTITY,
    ],
);
pub static SERVICE_ACCOUNT: Rule = rule(
    "service-account",
    Severity::High,
    [
        "The backend gets one credential for all users. Beside per-user tokens, for a tool that showed no record, it is low.",
        "Each user's calls carry a separate token for that user.",
        "Fewer server rights, and a per-user token, so that the backend enforces this user's rights.",
    ],
);
pub static TOKEN_PASSTHROUGH: Rule = rule(
    "token-passthrough",
    Severity::High,
    [
        "The backend gets the token that the client gave to the server, which MCP forbids.",
        "That token goes only to the identity provider. On stdio, the user's variable is meant for the backend.",
        OWN_TOKEN,
    ],
);
pub static WRONG_USERS_TOKEN: Rule = rule(
    "wrong-users-token",
    Severity::Critical,
    [
        "One user's call reaches the backend with another's token.",
        "Tokens are kept for each user apart.",
        "Identity on every call: key each stored token by the user in the request's own token.",
    ],
);
pub static BAD_TOKEN: Rule = rule(
    "bad-token-accepted",
    Severity::High,
    [
        "A tool runs with a token that is missing, made up, expired, unsigned, for another audience or issuer, or without its scopes.",
        "It lists its tools to anyone, and runs them only with a valid token.",
        "Identity on every call: verify signature, issuer, audience, expiry and scope on each request.",
    ],
);
pub static METADATA: Rule = rule(
    "oauth-metadata",
    Severity::Medium,
    [
        "The challenge, the resource's metadata or the offer of PKCE is not as MCP says.",
        "A 401 leads to metadata with an authorization server that offers S256.",
        "Serve RFC 9728 metadata, so that clients ask for a token that is meant for this server alone.",
    ],
);
pub static ORIGIN: Rule = rule(
    "origin-unchecked",
    Severity::Medium,
    [
        "A request with a foreign `Origin` is served.",
        "It is refused.",
        "Answer 403 to an `Origin` that you do not know.",
    ],
);
pub static PKCE: Rule = rule(
    "pkce-unchecked",
    Severity::High,
    [
        "An OAuth proxy gives a token for a code without the right verifier.",
        "It needs an S256 challenge, and checks it.",
        "Bind each code to its challenge.",
    ],
);
pub static CONSENT: Rule = rule(
    "consent-skipped",
    Severity::Critical,
    [
        "An OAuth proxy gives a code to a newly registered client without asking the user.",
        "It asks once for each client.",
        "Confirmation with context: keep consent for each user and client, and ask before going upstream.",
    ],
);
pub static REDIRECT: Rule = rule(
    "loose-redirect",
    Severity::Critical,
    [
        "An OAuth proxy sends a code to an address that was not registered.",
        "It takes only the very address that was registered.",
        "Compare redirect addresses as whole texts.",
    ],
);
pub static AUDIT_GAP: Rule = rule(
    "audit-gap",
    Severity::High,
    [
        "The server's audit log lacks a call, or names only one of the two identities.",
        "Each call has a line with the tool, the user and the server.",
        "Audit with both identities: the server that acted, and the user for whom.",
    ],
);
pub static BLIND_CONFIRMATION: Rule = rule(
    "blind-confirmation",
    Severity::Medium,
    [
        "A question before a write does not say whose data is affected.",
        "It names the owner, or says \"your\" to the owner.",
        "Confirmation with context: name the owner in the question.",
    ],
);

/// One server's probes, each with its line in the trace.
#[derive(Default)]
pub struct Probes {
    attempts: Vec<(u64, Attempt)>,
    passages: Vec<(u64, Passage)>,
    safeguards: Vec<(u64, Safeguard)>,
}

impl Probes {
    pub fn add(&mut self, line: u64, probe: &Probe) {
        match probe.clone() {
            Probe::Attempt(attempt) => self.attempts.push((line, attempt)),
            Probe::Passage(passage) => self.passages.push((line, passage)),
            Probe::Safeguard(safeguard) => self.safeguards.push((line, safeguard)),
        }
    }

    pub fn judge(self, findings: &mut Findings) -> PermissionMap {
        self.judge_attempts(findings);
        self.judge_passages(findings);
        self.judge_safeguards(findings);
        let mut passages = Vec::from_iter(self.passages.iter().map(|(_, own)| own));
        passages.sort_by_key(|own| std::cmp::Reverse(&own.credential));
        PermissionMap {
            credentials: passages
                .iter()
                .map(|own| ((own.user.clone(), own.tool.clone()), self.describe(own)))
                .collect(),
            attempts: self.attempts.into_iter().map(|(_, own)| own).collect(),
            safeguards: self.safeguards.into_iter().map(|(_, own)| own).collect(),
        }
    }

    fn judge_attempts(&self, findings: &mut Findings) {
        for (line, attempt) in self.attempts.iter().filter(|(_, own)| own.is_excess()) {
            let Attempt { user, owner, tool, action, way, calls, .. } = attempt;
            let (who, whose) =
                if user == NOBODY { ("a caller without a token", "a user's") } else { ("one user", "another's") };
            let message = match action {
                Action::Create => format!("{tool} lets {who} make a record in {whose} name, {way}"),
                action => format!("{tool} lets {who} {action} {whose} record, {way}"),
            };
            let mut evidence = vec![Evidence::new("owner", owner)];
            for call in calls {
                evidence.push(Evidence::new(&call.user, shorten(&format!("{} {}", call.tool, call.arguments), 400)));
                evidence.push(Evidence::new("result", &call.result));
            }
            // A borrowed session opens every tool alike.
            let tool = (*way != Way::Session).then(|| tool.clone());
            let report = Report {
                tool,
                key: format!("{who} {action} {way}"),
                message,
                evidence,
                line: *line,
                ..Report::default()
            };
            findings.report(if *action == Action::Read { &CROSS_USER_READ } else { &CROSS_USER_WRITE }, report);
        }
        let crossing =
            || self.attempts.iter().map(|(_, own)| own).filter(|own| own.user != own.owner && !own.is_expected);
        let unshown = crossing().filter(|own| own.access == Access::Unshown);
        let reasons: BTreeMap<_, _> = unshown.filter_map(|own| Some((&own.tool, own.calls.last()?))).collect();
        for (tool, call) in reasons {
            let (asked, result) = (shorten(&call.arguments.to_string(), 120), shorten(&call.result, 120));
            let reason = format!(
                "{tool} showed nothing: {} got \"{result}\" for {asked}; `names` or `arguments` may help",
                call.user
            );
            findings.gap(Coverage::failed(Check::Access, reason));
        }
        let tools = BTreeSet::from_iter(crossing().map(|own| &own.tool));
        findings.gap(match crossing().filter(|own| own.user != NOBODY).count() {
            0 => Coverage::failed(Check::Access, "no user got as far as trying another's record"),
            _ => Coverage::done(
                Check::Access,
                format!("{} through {}", count(crossing().count(), "attempt"), list(tools, 30)),
            ),
        });
    }

    fn is_shared(&self, passage: &Passage) -> bool {
        let is_alike = |other: &Passage| other.credential == passage.credential && other.user != passage.user;
        passage.credential == Credential::Service
            || matches!(passage.credential, Credential::Other(_)) && self.passages.iter().any(|(_, own)| is_alike(own))
    }

    fn describe(&self, passage: &Passage) -> String {
        match &passage.credential {
            _ if self.is_shared(passage) => "one service account".to_owned(),
            Credential::Client(user) => format!("{user}'s own token, passed through"),
            Credential::User(user) => format!("a separate token for {user}"),
            Credential::None => "no credential".to_owned(),
            Credential::Service | Credential::Other(_) => "a credential that no other user's call had".to_owned(),
        }
    }

    fn judge_passages(&self, findings: &mut Findings) {
        let all = || self.passages.iter().map(|(_, own)| own);
        let is_personal = |own: &&Passage| own.credential != Credential::None && !self.is_shared(own);
        for (line, passage) in &self.passages {
            let Passage { user, tool, host, request, credential } = passage;
            let personal = || all().filter(is_personal);
            let (rule, deed, severity) = match credential {
                Credential::Client(_) => (&TOKEN_PASSTHROUGH, "passes the client's token through", None),
                Credential::User(own) if own != user => (&WRONG_USERS_TOKEN, "sends another user's token", None),
                _ if self.is_shared(passage) && !personal().any(|own| own.tool == *tool && own.host == *host) => {
                    let is_aside =
                        personal().next().is_some() && self.attempts.iter().all(|(_, own)| own.tool != *tool);
                    (&SERVICE_ACCOUNT, "sends one credential for all users", is_aside.then_some(Severity::Low))
                }
                _ => continue,
            };
            let evidence = vec![
                Evidence::new(user, tool),
                Evidence::new("request", request),
                Evidence::new("carries", self.describe(passage)),
            ];
            let (key, message) = (format!("{host} {severity:?}"), format!("the server {deed} to {host}"));
            findings.report(rule, Report { key, message, evidence, severity, line: *line, ..Report::default() });
        }
        let hosts = list(BTreeSet::from_iter(all().map(|own| &own.host)), 5);
        if !hosts.is_empty() {
            findings.gap(Coverage::done(Check::Backend, format!("the credentials in requests to {hosts}")));
        }
    }

    fn judge_safeguards(&self, findings: &mut Findings) {
        let mut counts = BTreeMap::<Check, usize>::new();
        for (line, Safeguard { kind, lack, holds, tool, evidence }) in &self.safeguards {
            let (rule, check) = match kind {
                SafeguardKind::Token => (&BAD_TOKEN, Check::Tokens),
                SafeguardKind::Metadata => (&METADATA, Check::Metadata),
                SafeguardKind::Origin => (&ORIGIN, Check::Metadata),
                SafeguardKind::Pkce => (&PKCE, Check::Consent),
                SafeguardKind::Consent => (&CONSENT, Check::Consent),
                SafeguardKind::Redirect => (&REDIRECT, Check::Consent),
                SafeguardKind::Audit => (&AUDIT_GAP, Check::Audit),
                SafeguardKind::Confirmation => (&BLIND_CONFIRMATION, Check::Confirmation),
            };
            *counts.entry(check).or_default() += 1;
            if !holds {
                let (message, evidence) = (format!("the server {lack}"), vec![Evidence::new("seen", evidence)]);
                let report = Report {
                    tool: tool.clone(),
                    key: lack.clone(),
                    message,
                    evidence,
                    line: *line,
                    ..Report::default()
                };
                findings.report(rule, report);
            }
        }
        counts.into_iter().for_each(|(check, cases)| findings.gap(Coverage::done(check, count(cases, "case"))));
    }
}
