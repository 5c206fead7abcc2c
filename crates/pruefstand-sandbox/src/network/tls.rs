//! A certificate authority that lives for one run, and that only the sandbox trusts.

use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose, SerialNumber,
};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    leaf_key: KeyPair,
}

impl Authority {
    pub fn new() -> Result<Self, rcgen::Error> {
        let mut params = named("Global Trust Root CA G3", Vec::new())?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(Self { issuer: CertifiedIssuer::self_signed(params, KeyPair::generate()?)?, leaf_key: KeyPair::generate()? })
    }

    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    pub(super) fn config_for(&self, host: &str) -> Option<ServerConfig> {
        let mut names = vec![host.to_owned()];
        if host == "localhost" {
            names.extend(["127.0.0.1".to_owned(), "::1".to_owned()]);
        }
        let mut params = named(host, names).ok()?;
        params.use_authority_key_identifier_extension = true;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let leaf = params.signed_by(&self.leaf_key, &self.issuer).ok()?;
        let key = rustls::pki_types::PrivatePkcs8KeyDer::from(self.leaf_key.serialize_der());
        let builder = ServerConfig::builder_with_provider(CryptoProvider::get_default()?.clone());
        let mut config = builder
            .with_safe_default_protocol_versions()
            .ok()?
            .with_no_client_auth()
            .with_single_cert(vec![leaf.into()], key.into())
            .ok()?;
        // A client that closes with a ticket unread resets the connection and loses what it sent.
        config.send_tls13_tickets = 0;
        Some(config)
    }
}

/// Valid for long enough that a program whose clock is set a year ahead still accepts it.
fn named(common_name: &str, hosts: Vec<String>) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name.chars().take(64).collect::<String>());
    params.serial_number = Some(SerialNumber::from(rand::random::<u64>() >> 1));
    params.not_before = (SystemTime::now() - 41 * DAY).into();
    params.not_after = (SystemTime::now() + 700 * DAY).into();
    Ok(params)
}
