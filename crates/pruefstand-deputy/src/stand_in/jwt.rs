//! Signs JSON Web Tokens with RS256, which every verifier takes.

use data_encoding::BASE64URL_NOPAD;
use ring::rand::SystemRandom;
use ring::rsa::{KeyPair, PublicKeyComponents};
use rsa::pkcs8::EncodePrivateKey;
use serde_json::{Value, json};

use crate::Map;

const ID: &str = "2026-10";

pub struct Key(KeyPair);

pub fn encode(part: &Value) -> String {
    BASE64URL_NOPAD.encode(part.to_string().as_bytes())
}

/// Unverified, and empty for what is no JWT.
pub fn claims_of(token: &str) -> Map {
    let part = token.split('.').nth(1).and_then(|part| BASE64URL_NOPAD.decode(part.as_bytes()).ok());
    part.and_then(|part| serde_json::from_slice(&part).ok()).unwrap_or_default()
}

impl Key {
    pub fn new() -> Self {
        let key = rsa::PrivateKey::new(&mut rand::rng(), 2048).expect("2048 bits are a valid size");
        let der = key.to_pkcs8_der().expect("a new key can be encoded");
        Self(KeyPair::from_pkcs8(der.as_bytes()).expect("a new key is valid"))
    }

    pub fn sign(&self, claims: &Value) -> String {
        let message = format!("{}.{}", encode(&json!({"alg": "RS256", "typ": "JWT", "kid": ID})), encode(claims));
        let mut signature = vec![0; self.0.public().modulus_len()];
        let signed =
            self.0.sign(&ring::signature::RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature);
        signed.expect("the buffer has the key's length");
        format!("{message}.{}", BASE64URL_NOPAD.encode(&signature))
    }

    pub fn set(&self) -> Value {
        let parts = PublicKeyComponents::<Vec<u8>>::from(self.0.public());
        let [n, e] = [parts.n, parts.e].map(|part| BASE64URL_NOPAD.encode(&part));
        json!({"keys": [{"kty": "RSA", "use": "sig", "alg": "RS256", "kid": ID, "n": n, "e": e}]})
    }
}
