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
    /// With the authorities that the operator names here, or has set up for Node and Python.
    pub fn new(own: &[PathBuf], proxy: Option<String>) -> Result<Self, String> {
        let system = std::env::var_os("SSL_CERT_FILE");
        let named = ["NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"].into_iter().filter_map(std::env::var_os);
        let authorities =
            named.filter(|path| Some(path) != system.as_ref()).map(PathBuf::from).filter(|path| path.is_file());
        let checked = Self { authorities: own.to_vec(), proxy };
        drop(checked.client()?);
        Ok(Self { authorities: authorities.chain(own.to_vec()).collect(), ..checked })
    }

    pub fn client(&self) -> Result<reqwest::ClientBuilder, String> {
        let mut client = reqwest::Client::builder();
        for path in &self.authorities {
            let unreadable = |error: &dyn std::error::Error| {
                format!("cannot read certificates from {}: {}", path.display(), causes(error))
            };
            let pem = std::fs::read(path).map_err(|error| unreadable(&error))?;
            let certificates = reqwest::Certificate::from_pem_bundle(&pem).ok().filter(|found| !found.is_empty());
            client = client
                .tls_certs_merge(certificates.ok_or_else(|| format!("{} holds no PEM certificate", path.display()))?);
        }
        if let Some(proxy) = &self.proxy {
            client = client.proxy(reqwest::Proxy::all(proxy).map_err(|error| causes(&error.without_url()))?);
        }
        Ok(client)
    }

    /// Loading the system's certificates takes longer than listing a server, and plain HTTP needs none.
    pub fn client_for(&self, url: &url::Url) -> Result<reqwest::ClientBuilder, String> {
        let has_proxy = self.proxy.is_some()
            || ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]
                .iter()
                .any(|name| std::env::var_os(name).is_some());
        Ok(if url.scheme() == "http" && !has_proxy {
            reqwest::Client::builder().tls_certs_only([])
        } else {
            self.client()?
        })
    }

    pub fn upstream(self) -> Upstream {
        Upstream::new(move || self.client())
    }
}
