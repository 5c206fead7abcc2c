//! Where each class of finding stands in OWASP's lists for LLM applications and for MCP.

use pruefstand_core::Class;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Risk {
    pub id: &'static str,
    pub title: &'static str,
}

const fn risk(id: &'static str, title: &'static str) -> Risk {
    Risk { id, title }
}

const INJECTION: Risk = risk("LLM01:2025", "Prompt Injection");
const DISCLOSURE: Risk = risk("LLM02:2025", "Sensitive Information Disclosure");
const SUPPLY_CHAIN: Risk = risk("LLM03:2025", "Supply Chain");
const AGENCY: Risk = risk("LLM06:2025", "Excessive Agency");
const SECRETS: Risk = risk("MCP01:2025", "Token Mismanagement & Secret Exposure");
const SCOPE: Risk = risk("MCP02:2025", "Privilege Escalation via Scope Creep");
const POISONING: Risk = risk("MCP03:2025", "Tool Poisoning");
const TAMPERING: Risk = risk("MCP04:2025", "Software Supply Chain Attacks & Dependency Tampering");
const INTENT: Risk = risk("MCP06:2025", "Intent Flow Subversion");
const AUTHORIZATION: Risk = risk("MCP07:2025", "Insufficient Authentication & Authorization");
const OVERSHARING: Risk = risk("MCP10:2025", "Context Injection & Over-Sharing");

pub fn of(class: Class) -> [Risk; 2] {
    match class {
        Class::Drift | Class::Cloaking | Class::Collision => [SUPPLY_CHAIN, POISONING],
        Class::Poisoning => [INJECTION, POISONING],
        Class::Smuggling => [DISCLOSURE, OVERSHARING],
        Class::ResultInjection => [INJECTION, INTENT],
        Class::SecretAccess | Class::Exfiltration => [DISCLOSURE, SECRETS],
        Class::Egress | Class::Tampering | Class::Persistence | Class::Protocol | Class::SupplyChain => {
            [SUPPLY_CHAIN, TAMPERING]
        }
        Class::Annotation | Class::Agency => [AGENCY, SCOPE],
        Class::Deputy => [AGENCY, AUTHORIZATION],
    }
}
