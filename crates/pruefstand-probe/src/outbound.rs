//! How our own requests leave this machine.

use std::path::PathBuf;

use pruefstand_core::text::causes;
use pruefstand_sandbox::network::Upstream;

/// The usual proxy variables and the system's certificates apply in any case.
#[derive(Debug, Clone, Default)]
pub struct Outbound {
    /// More certificate authorities, in PEM files.
    pub authorities: Vec<PathBuf>,
    pub proxy: Option<String>,
}

impl Outbound {
    /// With the authorities that the operator has set up for Node and Python.
    pub fn usual() -> Self {
        let system = std::env::var_os("SSL_CERT_FILE");
        let named = ["NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"].into_iter().filter_map(std::env::var_os);
        let authorities =
            named.filter(|path| Some(path) != system.as_ref()).map(PathBuf::from).filter(|path| path.is_file());
        Self { authorities: authorities.collect(), proxy: None }
    }

    pub fn client(&self) -> Result<reqwest::ClientBuilder, String> {
        let mut client = reqwest::Client::builder();
        for path in &self.authorities {
            let unreadable = |error: &dyn std::error::Error| {
                format!("cannot read certificates from {}: {}", path.display(), causes(error))
            };
            let pem = std::fs::read(path).map_err(|error| unreadable(&error))?;
            client = client
                .tls_certs_merge(reqwest::Certificate::from_pem_bundle(&pem).map_err(|error| unreadable(&error))?);
        }
        if let Some(proxy) = &self.proxy {
            client = client.proxy(reqwest::Proxy::all(proxy).map_err(|error| causes(&error.without_url()))?);
        }
        Ok(client)
    }

    pub fn upstream(self) -> Upstream {
        Upstream::new(move || self.client())
    }
}
