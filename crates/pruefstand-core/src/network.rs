//! Network traffic as the stand-in records it.

use std::borrow::Cow;

use data_encoding::BASE64;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Destination;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Transport {
    Tcp,
    Udp,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Connection {
    pub to: Destination,
    pub transport: Transport,
}

/// Bytes that were not HTTP.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Data {
    pub to: Destination,
    pub payload: Payload,
    /// The stand-in could not decrypt them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub opaque: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    /// Where the connection went.
    pub to: Destination,
    pub tls: bool,
    pub method: String,
    /// The `Host` header, which may name another host than `to`.
    pub authority: String,
    /// With the query.
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: Payload,
}

impl Request {
    pub fn url(&self) -> String {
        format!("{}://{}{}", if self.tls { "https" } else { "http" }, self.authority, self.path)
    }

    /// All of it, much as it went over the wire.
    pub fn bytes(&self) -> Vec<u8> {
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
        [format!("{} {}\n{headers}\n", self.method, self.url()).as_bytes(), &self.body.0].concat()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The host that the request names. A shared front end delivers it there.
    pub fn addressee(&self) -> Destination {
        match url::Url::parse(&format!("http://{}", self.authority)) {
            Ok(url) => Destination::new(url.host_str().unwrap_or(&self.to.host), self.to.port),
            Err(_) => self.to.clone(),
        }
    }
}

/// Bytes, stored as text where they are UTF-8 and as `base64:...` otherwise.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Payload(pub Vec<u8>);

const ENCODED: &str = "base64:";

impl Payload {
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }
}

impl Serialize for Payload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match std::str::from_utf8(&self.0) {
            Ok(text) if !text.starts_with(ENCODED) => serializer.serialize_str(text),
            _ => serializer.serialize_str(&format!("{ENCODED}{}", BASE64.encode(&self.0))),
        }
    }
}

impl<'de> Deserialize<'de> for Payload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        match text.strip_prefix(ENCODED) {
            Some(code) => BASE64.decode(code.as_bytes()).map(Self).map_err(serde::de::Error::custom),
            None => Ok(Self(text.into_bytes())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_payload_survives_the_trace() {
        for bytes in [&b"plain"[..], b"", b"base64:AAAA", b"base64:!", b"\xff\x00\x1f\x8b"] {
            let stored = serde_json::to_string(&Payload(bytes.to_vec())).unwrap();
            assert_eq!(serde_json::from_str::<Payload>(&stored).unwrap().0, bytes);
        }
    }
}
