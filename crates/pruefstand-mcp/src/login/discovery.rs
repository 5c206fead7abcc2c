//! Finds a server's authorization server (RFC 9728, RFC 8414 and OpenID Connect).

use pruefstand_core::text::{pattern, shorten};
use serde_json::Value;
use url::Url;

use super::reach::Reach;

/// What a `WWW-Authenticate` header asks for.
#[derive(Debug, Default)]
pub struct Challenge {
    pub metadata: Option<String>,
    pub scope: Option<String>,
    pub wants_more_scope: bool,
}

impl Challenge {
    pub fn parse(header: &str) -> Self {
        let parameter = |name: &str| {
            header.find(name)?;
            let found = pattern(&format!(r#"(?:^|[ ,]){name}=(?:"([^"]*)"|([^ ,]+))"#)).captures(header)?;
            Some(found.get(1).or(found.get(2))?.as_str().to_owned())
        };
        let wants_more_scope = parameter("error").is_some_and(|error| error == "insufficient_scope");
        Self { metadata: parameter("resource_metadata"), scope: parameter("scope"), wants_more_scope }
    }
}

pub struct Authority {
    pub issuer: String,
    pub metadata: Value,
    /// The server's name for itself, for which the token is issued.
    pub resource: String,
    pub resource_scopes: Option<String>,
}

impl Authority {
    pub async fn discover(reach: &Reach, challenge: &Challenge, expected_issuer: Option<&str>) -> Result<Self, String> {
        let server = &reach.server;
        let places = match challenge.metadata.as_ref().map(|named| server.join(named)) {
            Some(Ok(named)) if named.origin() == server.origin() => vec![named],
            Some(_) => return Err("it names its metadata at another origin, which we do not follow".to_owned()),
            None => [server.path().trim_end_matches('/'), ""]
                .iter()
                .filter_map(|path| well_known(server, "oauth-protected-resource", path))
                .collect(),
        };
        // Before 2025-06-18 a server was its own authorization server, and had no such document.
        let protected = first_document(reach, places).await?.unwrap_or_default();
        let resource =
            protected["resource"].as_str().unwrap_or(server.as_str().split(['?', '#']).next().unwrap_or_default());
        let covers = |named: &Url| {
            named.origin() == server.origin()
                && format!("{}/", server.path()).starts_with(&format!("{}/", named.path().trim_end_matches('/')))
        };
        if !Url::parse(resource).is_ok_and(|named| covers(&named)) {
            return Err(format!("it asks for a token that is meant for {}", shorten(resource, 200)));
        }
        let offered: Vec<&str> =
            protected["authorization_servers"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let issuer = offered.iter().find(|issuer| Some(**issuer) == expected_issuer).or(offered.first());
        let issuer = issuer.map_or_else(|| server.origin().ascii_serialization(), |issuer| (*issuer).to_owned());
        if expected_issuer.is_some_and(|expected| expected != issuer) {
            return Err(format!("it names the issuer {}, and not the one given with --issuer", shorten(&issuer, 200)));
        }

        let base = Url::parse(&issuer).map_err(|_| "it names an issuer that is no address")?;
        reach.check(&base).await?;
        let path = base.path().trim_end_matches('/');
        let appended = base.join(&format!("{path}/.well-known/openid-configuration")).ok().filter(|_| !path.is_empty());
        let places = [
            well_known(&base, "oauth-authorization-server", path),
            well_known(&base, "openid-configuration", path),
            appended,
        ];
        let metadata = first_document(reach, places.into_iter().flatten().collect()).await?;
        let metadata = metadata
            .ok_or_else(|| format!("{} has no OAuth metadata; pass a token with --header", shorten(&issuer, 200)))?;
        // An empty path is written both with and without its slash.
        let own = metadata["issuer"].as_str().filter(|own| {
            *own == issuer || path.is_empty() && own.trim_end_matches('/') == issuer.trim_end_matches('/')
        });
        let issuer =
            own.ok_or_else(|| format!("the metadata of {} names another issuer", shorten(&issuer, 200)))?.to_owned();
        let scopes = protected["scopes_supported"]
            .as_array()
            .map(|scopes| scopes.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "));
        Ok(Self { issuer, metadata, resource: resource.to_owned(), resource_scopes: scopes })
    }

    pub fn endpoint(&self, name: &str) -> Result<Url, String> {
        self.metadata[name]
            .as_str()
            .and_then(|url| url.parse().ok())
            .ok_or_else(|| format!("its authorization server has no {name}"))
    }

    pub fn supports(&self, list: &str, value: &str) -> bool {
        self.metadata[list].as_array().is_some_and(|values| values.iter().any(|own| own == value))
    }
}

pub fn well_known(base: &Url, name: &str, path: &str) -> Option<Url> {
    base.join(&format!("/.well-known/{name}{path}")).ok()
}

async fn first_document(reach: &Reach, places: Vec<Url>) -> Result<Option<Value>, String> {
    for place in places {
        if let (true, document @ Value::Object(_)) = reach.send(&place, |client| client.get(place.clone())).await? {
            return Ok(Some(document));
        }
    }
    Ok(None)
}
