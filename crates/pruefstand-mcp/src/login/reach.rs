//! Decides whether an address that a server handed us may be contacted.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use pruefstand_core::text::{causes, shorten};
use pruefstand_core::{Destination, HostPattern};
use serde_json::Value;
use url::Url;

use super::ClientFactory;
use crate::http::read_body;

const PATIENCE: Duration = Duration::from_secs(20);
const MAX_BODY: usize = 1 << 20;

pub struct Reach {
    /// The address that the user gave.
    pub server: Url,
    pub allowed: Vec<HostPattern>,
    pub client: ClientFactory,
}

impl Reach {
    /// The addresses behind `url`, if it may be contacted. Behind a proxy there may be none.
    pub async fn check(&self, url: &Url) -> Result<Vec<SocketAddr>, String> {
        let shown = shorten(url.as_str(), 200);
        let (Some(host), Some(port), "http" | "https") = (url.host_str(), url.port_or_known_default(), url.scheme())
        else {
            return Err(format!("it sends us to {shown}, which is no web address"));
        };
        let to = Destination::new(host, port);
        let is_allowed = self.allowed.iter().any(|pattern| pattern.matches(&to));
        let is_same_host = self.server.host_str().is_some_and(|own| Destination::new(own, port) == to);
        if url.scheme() == "http" && url.origin() != self.server.origin() && !to.is_loopback() && !is_allowed {
            return Err(format!("it sends us to {shown}, which is not encrypted"));
        }
        let addresses = match url.host() {
            Some(url::Host::Ipv4(ip)) => vec![(ip, port).into()],
            Some(url::Host::Ipv6(ip)) => vec![(ip, port).into()],
            _ => tokio::net::lookup_host((host, port)).await.map(Iterator::collect).unwrap_or_default(),
        };
        if !is_allowed && !is_same_host && addresses.iter().any(|address| is_private(address.ip())) {
            return Err(format!(
                "it sends us to the private address {shown}; if that is your own login service, add --allow-host {to}"
            ));
        }
        Ok(addresses)
    }

    /// Returns the status and the JSON body. No redirect is followed, and the name is not looked up a second time.
    pub async fn send(
        &self,
        url: &Url,
        build: impl FnOnce(&reqwest::Client) -> reqwest::RequestBuilder,
    ) -> Result<(bool, Value), String> {
        let addresses = self.check(url).await?;
        let mut client = (self.client)()?.redirect(reqwest::redirect::Policy::none()).timeout(PATIENCE);
        if let Some(name) = url.domain().filter(|_| !addresses.is_empty()) {
            client = client.resolve_to_addrs(name, &addresses);
        }
        let unreachable = |error: reqwest::Error| {
            format!("{} could not be reached: {}", url.authority(), causes(&error.without_url()))
        };
        let mut response = build(&client.build().map_err(unreachable)?)
            .header("accept", "application/json")
            .send()
            .await
            .map_err(unreachable)?;
        let body = read_body(&mut response, MAX_BODY)
            .await
            .map_err(|_| format!("{} sent no usable answer", url.authority()))?;
        Ok((response.status().is_success(), serde_json::from_slice(&body).unwrap_or_default()))
    }
}

fn is_private(ip: IpAddr) -> bool {
    match ip.to_canonical() {
        IpAddr::V4(ip) => {
            let is_shared = matches!(ip.octets(), [0, ..] | [100, 64..128, ..] | [198, 18 | 19, ..] | [224..=255, ..]);
            ip.is_private() || ip.is_loopback() || ip.is_link_local() || is_shared
        }
        // Global unicast, without the range that wraps an IPv4 address.
        IpAddr::V6(ip) => !matches!(ip.segments()[0], 0x2000..0x4000) || ip.segments()[0] == 0x2002,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    /// Nothing is contacted: these are all decided from the address alone.
    #[tokio::test]
    async fn a_server_cannot_send_us_inwards() {
        let server = "https://mcp.example.com/mcp".parse().unwrap();
        let reach =
            Reach { server, allowed: vec!["127.0.0.3".parse().unwrap()], client: Arc::new(|| Err(String::new())) };
        let refused = [
            "https://127.0.0.2/",
            "https://0x7f000002/",
            "https://[::ffff:127.0.0.2]/",
            "http://login.example.com/",
            "file:///etc/hosts",
            "javascript:1",
        ];
        for url in refused {
            assert!(reach.check(&url.parse().unwrap()).await.is_err(), "{url}");
        }
        assert!(reach.check(&"https://127.0.0.3/".parse().unwrap()).await.is_ok());
    }
}
