//! DSSE envelopes with Ed25519, and keys as OpenSSL writes them.

use std::path::Path;

use data_encoding::BASE64;
use pruefstand_core::sha256;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde::{Deserialize, Serialize};

use crate::Error;

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
/// What stands before the key itself in a SubjectPublicKeyInfo for Ed25519.
const PUBLIC_PREFIX: [u8; 12] = [0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<Signature>,
}

#[derive(Serialize, Deserialize)]
struct Signature {
    #[serde(default)]
    keyid: String,
    sig: String,
}

fn der(path: &Path) -> Result<Vec<u8>, Error> {
    let text = std::fs::read(path).map_err(|error| Error::File(path.to_owned(), error))?;
    Ok(pem::parse(text).map(pem::Pem::into_contents).unwrap_or_default())
}

pub fn private_key(path: &Path) -> Result<Ed25519KeyPair, Error> {
    Ed25519KeyPair::from_pkcs8_maybe_unchecked(&der(path)?).map_err(|_| {
        let help = "`openssl genpkey -algorithm ed25519 -out key.pem` makes one";
        Error::Usage(format!("{} is no unencrypted private Ed25519 key in PEM; {help}", path.display()))
    })
}

pub fn public_key(path: &Path) -> Result<Vec<u8>, Error> {
    der(path)?.strip_prefix(&PUBLIC_PREFIX).map(<[u8]>::to_vec).ok_or_else(|| {
        let help = "its owner gets it with `openssl pkey -in key.pem -pubout`";
        Error::Usage(format!("{} is no public Ed25519 key in PEM; {help}", path.display()))
    })
}

/// DSSE's pre-authentication encoding.
fn signed_form(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()).as_bytes(), payload].concat()
}

impl Envelope {
    pub fn sign(payload: &[u8], key: &Ed25519KeyPair) -> Self {
        let signature =
            Signature { keyid: sha256(key.public_key()), sig: BASE64.encode(key.sign(&signed_form(payload)).as_ref()) };
        Self { payload_type: PAYLOAD_TYPE.to_owned(), payload: BASE64.encode(payload), signatures: vec![signature] }
    }

    /// The payload, if this key signed it.
    pub fn open(&self, key: &[u8]) -> Option<Vec<u8>> {
        let payload = BASE64.decode(self.payload.as_bytes()).ok().filter(|_| self.payload_type == PAYLOAD_TYPE)?;
        let (key, message) = (UnparsedPublicKey::new(&ED25519, key), signed_form(&payload));
        let mut signatures = self.signatures.iter().filter_map(|own| BASE64.decode(own.sig.as_bytes()).ok());
        signatures.any(|signature| key.verify(&message, &signature).is_ok()).then_some(payload)
    }
}
