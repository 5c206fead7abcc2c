//! Which of several servers a request is for.

use pruefstand_core::json::Raw;
use pruefstand_mcp::RpcError;
use pruefstand_mcp::tap::Asked;

use super::Relay;
use crate::Post;
use crate::lists::JOINT;

impl Relay {
    /// Takes the server's prefix out of the request.
    pub(super) fn route(&self, asked: &mut Asked) -> Result<usize, RpcError> {
        if self.posts.len() == 1 {
            return Ok(0);
        }
        let params = asked.raw.member("params").unwrap_or_else(|| Raw::object([]));
        let reference = params.member("ref").filter(|_| asked.method == "completion/complete");
        let text = |key: &str| reference.as_ref().unwrap_or(&params).member(key)?.string();
        let unknown = |what: &str| RpcError::new(RpcError::INVALID_PARAMS, what);
        match (text("name"), text("uri")) {
            (Some(name), _) => {
                let (prefix, own) = name.split_once(JOINT).unwrap_or_default();
                let index = self
                    .posts
                    .iter()
                    .position(|post| post.prefix == prefix)
                    .ok_or_else(|| unknown("Unknown name; each begins with its server's, as in SERVER__NAME"))?;
                let named = reference.as_ref().unwrap_or(&params).with_member("name", &Raw::of(&own));
                asked.raw = asked.raw.with_member(
                    "params",
                    &if reference.is_some() { params.with_member("ref", &named) } else { named },
                );
                Ok(index)
            }
            (_, Some(address)) => {
                self.owner_of(&address).ok_or_else(|| unknown("No single server has listed this resource"))
            }
            _ => Err(RpcError::new(RpcError::METHOD_NOT_FOUND, "Method not found")),
        }
    }

    /// An address that two servers claim goes to neither.
    fn owner_of(&self, address: &str) -> Option<usize> {
        let scheme = |address: &'_ str| address.split(':').next().unwrap_or_default().to_owned();
        let has_resources = |post: &Post| {
            post.terms
                .approval
                .pins
                .get("capabilities")
                .into_iter()
                .flatten()
                .any(|pin| pin.raw().member("resources").is_some())
        };
        let claims: [&dyn Fn(&Post) -> bool; 3] = [
            &|post| {
                post.standing
                    .addresses
                    .iter()
                    .any(|(own, is_start)| own == address || *is_start && address.starts_with(own))
            },
            &|post| post.standing.addresses.iter().any(|(own, _)| scheme(own) == scheme(address)),
            &has_resources,
        ];
        let claimants = |claim: &&dyn Fn(&Post) -> bool| {
            Vec::from_iter((0..self.posts.len()).filter(|index| claim(&self.posts[*index])))
        };
        let owners = claims.iter().map(claimants).find(|owners| !owners.is_empty())?;
        (owners.len() == 1).then(|| owners[0])
    }
}
