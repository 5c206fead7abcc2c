//! Network destinations and the patterns that allow them.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text::matches_wildcard;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Destination {
    /// The name that was looked up, in lower case, or else the address.
    pub host: String,
    pub port: u16,
}

impl Destination {
    pub fn new(host: &str, port: u16) -> Self {
        Self { host: normal_host(host), port }
    }

    pub fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}

/// Lower case, without brackets or a final dot, and with one spelling for this machine.
pub fn normal_host(host: &str) -> String {
    match host.trim_matches(['[', ']']).trim_end_matches('.') {
        "127.0.0.1" | "::1" => "localhost".to_owned(),
        host => host.to_ascii_lowercase(),
    }
}

/// A host, with `*` for any text, and optionally a port.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostPattern {
    host: String,
    port: Option<u16>,
}

impl HostPattern {
    /// A lookup has no port, so any port of the pattern fits it.
    pub fn matches_name(&self, host: &str) -> bool {
        matches_wildcard(&self.host, &normal_host(host))
    }

    pub fn matches(&self, to: &Destination) -> bool {
        self.matches_name(&to.host) && self.port.is_none_or(|port| port == to.port)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a host; write it like api.example.com, *.example.com or localhost:5432")]
pub struct BadHost(String);

impl FromStr for HostPattern {
    type Err = BadHost;

    /// People paste whole addresses, so a scheme and a path are dropped.
    fn from_str(text: &str) -> Result<Self, BadHost> {
        let bad = || BadHost(text.to_owned());
        let rest = text.trim().split_once("://").map_or(text.trim(), |(_, rest)| rest);
        let authority = rest.split('/').next().unwrap_or(rest);
        if authority.len() < rest.len() && authority.parse::<IpAddr>().is_ok() && rest == text {
            return Err(bad()); // An address range, which would silently mean one address.
        }
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if authority.trim_matches(['[', ']']).parse::<IpAddr>().is_err() => {
                (host, Some(port.parse().map_err(|_| bad())?))
            }
            _ => (authority, None),
        };
        let host = normal_host(host);
        let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._*".contains(c));
        if host.is_empty() || !(is_name || host.parse::<IpAddr>().is_ok()) {
            return Err(bad());
        }
        Ok(Self { host, port })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) => Destination { host: self.host.clone(), port }.fmt(f),
            None => f.write_str(&self.host),
        }
    }
}

impl TryFrom<String> for HostPattern {
    type Error = BadHost;

    fn try_from(text: String) -> Result<Self, BadHost> {
        text.parse()
    }
}

impl From<HostPattern> for String {
    fn from(pattern: HostPattern) -> Self {
        pattern.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(pattern: &str, host: &str, port: u16) -> bool {
        pattern.parse::<HostPattern>().unwrap().matches(&Destination::new(host, port))
    }

    #[test]
    fn a_pattern_allows_its_host_and_no_look_alike() {
        assert!(allows("https://API.mail.test/v1", "api.mail.test.", 443));
        assert!(!allows("api.mail.test", "api.mail.test.other.test", 443));
        assert!(!allows("mail.test", "api.mail.test", 443));
        assert!(allows("*.mail.test", "a.b.mail.test", 25));
        assert!(!allows("*.mail.test", "notmail.test", 25));
    }

    #[test]
    fn ports_and_spellings_of_this_machine() {
        assert!(allows("127.0.0.1:5432", "::1", 5432));
        assert!(allows("[::1]:5432", "localhost", 5432));
        assert!(allows("::1", "127.0.0.1", 1));
        assert!(!allows("localhost:5432", "localhost", 6379));
    }

    #[test]
    fn what_is_no_host_is_refused() {
        for text in ["", "a.test,b.test", "a.test:http", "a b", "127.0.0.0/8"] {
            assert!(text.parse::<HostPattern>().is_err(), "{text}");
        }
    }
}
