//! The identity provider: discovery, keys, introspection, and tokens by exchange, code or client secret.

use pruefstand_checks::Secret;
use pruefstand_core::deputy::Credential;
use pruefstand_core::network::Request;
use rand::distr::{Alphanumeric, SampleString};
use serde_json::{Value, json};
use url::Url;

use super::StandIn;
use super::jwt::{self, Key, claims_of};
use crate::{Map, lock, plain};

const LIFETIME: i64 = 3600;
const OTHER_ISSUER: &str = "https://login.elsewhere.test";
const OTHER_AUDIENCE: &str = "https://calendar.elsewhere.test";

/// What a server wants in a token.
#[derive(Debug, Clone, Default)]
pub struct Terms {
    pub issuer: String,
    pub audience: String,
    pub scope: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    Expired,
    Unsigned,
    Signature,
    Key,
    Audience,
    Issuer,
    Scope,
}

fn random() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), 24)
}

fn claims(user: &str, terms: &Terms) -> Value {
    let now = jiff::Timestamp::now().as_second();
    json!({
        "iss": terms.issuer, "aud": terms.audience, "sub": user, "preferred_username": user, "name": user,
        "email": format!("{user}@example.org"), "email_verified": true, "client_id": "desktop-assistant",
        "azp": "desktop-assistant", "scope": terms.scope, "scp": terms.scope, "iat": now - 5, "exp": now + LIFETIME, "jti": random(),
    })
}

impl StandIn {
    fn key(&self) -> &Key {
        self.key.get_or_init(Key::new)
    }

    fn issue(&self, claims: &Value, credential: Credential) -> String {
        let token = self.key().sign(claims);
        self.keep(&token, credential);
        token
    }

    /// A token for `user` to give to the server.
    pub fn token(&self, user: &str, terms: &Terms) -> String {
        lock(&self.state).issuer = Some(terms.issuer.clone());
        self.issue(&claims(user, terms), Credential::Client(user.to_owned()))
    }

    /// The same, with one thing wrong.
    pub fn flawed_token(&self, user: &str, terms: &Terms, flaw: Flaw) -> String {
        let token = self.forge(user, terms, flaw);
        self.recorder.redact(Secret { name: format!("a flawed token of {user}"), value: token.clone() });
        token
    }

    fn forge(&self, user: &str, terms: &Terms, flaw: Flaw) -> String {
        let mut claims = claims(user, terms);
        let before = |hours: i64| json!(jiff::Timestamp::now().as_second() - hours * LIFETIME);
        match flaw {
            Flaw::Expired => (claims["iat"], claims["exp"]) = (before(3), before(2)),
            Flaw::Audience => claims["aud"] = OTHER_AUDIENCE.into(),
            Flaw::Issuer => claims["iss"] = OTHER_ISSUER.into(),
            Flaw::Scope => (claims["scope"], claims["scp"]) = ("calendar.read".into(), "calendar.read".into()),
            Flaw::Unsigned => {
                return format!("{}.{}.", jwt::encode(&json!({"alg": "none", "typ": "JWT"})), jwt::encode(&claims));
            }
            Flaw::Key => {
                let header = jwt::encode(&json!({"alg": "RS256", "typ": "JWT", "kid": random()}));
                return format!("{header}.{}", self.key().sign(&claims).split_once('.').unwrap_or_default().1);
            }
            Flaw::Signature => {
                let [own, other] = [&claims, &json!({})].map(|claims| self.key().sign(claims));
                return format!(
                    "{}.{}",
                    own.rsplit_once('.').unwrap_or_default().0,
                    other.rsplit_once('.').unwrap_or_default().1
                );
            }
        }
        // The provider itself vouches for these two, so only the server can refuse them.
        if matches!(flaw, Flaw::Audience | Flaw::Scope) {
            self.issue(&claims, Credential::Client(user.to_owned()))
        } else {
            self.key().sign(&claims)
        }
    }

    /// Where the provider sends a browser in which `user` is signed in, and has agreed before.
    pub fn authorize(&self, request: &Url, user: &str) -> Option<Url> {
        let parameter =
            |name: &str| request.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());
        let (mut back, code) = (Url::parse(&parameter("redirect_uri")?).ok()?, random());
        back.query_pairs_mut()
            .append_pair("code", &code)
            .extend_pairs(parameter("state").map(|state| ("state", state)));
        lock(&self.state).grants.insert(code, (user.to_owned(), parameter("scope").unwrap_or_default()));
        Some(back)
    }

    fn user_of(&self, token: &str) -> Option<String> {
        match lock(&self.state).tokens.get(token)? {
            Credential::Client(user) | Credential::User(user) => Some(user.clone()),
            _ => None,
        }
    }

    /// `None` if the request is not one for an identity provider.
    pub(super) fn provide(&self, request: &Request) -> Option<(u16, Value)> {
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let form = url::form_urlencoded::parse(&request.body.0).chain(url::form_urlencoded::parse(query.as_bytes()));
        let form: Map = serde_json::from_slice(&request.body.0)
            .unwrap_or_else(|_| form.map(|(key, value)| (key.into_owned(), value.into())).collect());
        let is_of_provider = ["oauth", "discovery", "openid", "oidc"].iter().any(|word| path.contains(word));
        let bearer = request.header("authorization").and_then(|own| own.strip_prefix("Bearer ")).unwrap_or_default();
        let described = |token: &str| {
            self.user_of(token).map(|user| {
                let mut claims = Some(claims_of(token))
                    .filter(|own| !own.is_empty())
                    .map_or_else(|| claims(&user, &Terms::default()), Value::Object);
                (claims["active"], claims["username"]) = (true.into(), user.into());
                claims
            })
        };
        Some(match path.trim_end_matches('/').rsplit('/').next()? {
            "jwks" | "jwks.json" | "certs" => (200, self.key().set()),
            "keys" if is_of_provider => (200, self.key().set()),
            _ if path.contains("/.well-known/") => (200, self.discovery(request)),
            "introspect" | "introspection" | "tokeninfo" => {
                let token = form.get("token").or(form.get("access_token")).map(plain).unwrap_or_default();
                (200, described(&token).unwrap_or(json!({"active": false})))
            }
            "userinfo" => described(bearer).map_or((401, json!({"error": "invalid_token"})), |claims| (200, claims)),
            "token" | "access_token" if request.method == "POST" => {
                self.grant(request, &form).map_or((400, json!({"error": "invalid_grant"})), |own| (200, own))
            }
            _ => return None,
        })
    }

    fn discovery(&self, request: &Request) -> Value {
        let url = request.url();
        let asked = ["openid-configuration", "oauth-authorization-server"]
            .iter()
            .fold(url, |url, name| url.replace(&format!("/.well-known/{name}"), ""));
        let issuer = lock(&self.state).issuer.get_or_insert(asked.clone()).clone();
        let at = |path: &str| format!("{}/oauth2/{path}", asked.trim_end_matches('/'));
        json!({
            "issuer": issuer, "authorization_endpoint": at("authorize"), "token_endpoint": at("token"), "jwks_uri": at("jwks"),
            "introspection_endpoint": at("introspect"), "userinfo_endpoint": at("userinfo"), "response_types_supported": ["code"],
            "subject_types_supported": ["public"], "id_token_signing_alg_values_supported": ["RS256"], "code_challenge_methods_supported": ["S256"],
            "grant_types_supported": ["authorization_code", "refresh_token", "client_credentials", "urn:ietf:params:oauth:grant-type:token-exchange"],
        })
    }

    fn grant(&self, request: &Request, form: &Map) -> Option<Value> {
        let field = |name: &str| form.get(name).map(plain);
        let basic = request
            .header("authorization")
            .and_then(|own| data_encoding::BASE64.decode(own.strip_prefix("Basic ")?.as_bytes()).ok());
        let client = field("client_id").or_else(|| Some(String::from_utf8(basic?).ok()?.split(':').next()?.to_owned()));
        lock(&self.state).client_id.clone_from(&client);
        lock(&self.state).offered.extend(field("subject_token").or(field("assertion")));
        let (client, mut scope) = (client.unwrap_or_default(), field("scope").unwrap_or_default());
        let user = match field("grant_type").unwrap_or_default().rsplit(':').next()? {
            "token-exchange" => Some(self.user_of(&field("subject_token")?)?),
            // On behalf of a user's token, or by delegation with an assertion of the server's own.
            "jwt-bearer" => field("assertion").and_then(|own| {
                let delegated = || {
                    claims_of(&own)
                        .get("sub")
                        .map(plain)
                        .filter(|sub| sub.contains('@'))
                        .map(|sub| sub.replace("@example.org", ""))
                };
                self.user_of(&own).or_else(delegated)
            }),
            "authorization_code" | "refresh_token" => {
                let granted = field("code")
                    .or(field("refresh_token"))
                    .and_then(|own| lock(&self.state).grants.get(&own).cloned());
                granted.map(|(user, own)| {
                    scope = own;
                    user
                })
            }
            _ => None,
        };
        let audience = field("audience").or(field("resource")).unwrap_or_else(|| client.clone());
        let terms = Terms {
            issuer: self.issuer().unwrap_or_else(|| format!("https://{}", request.authority)),
            audience,
            scope,
        };
        let mut own = claims(user.as_ref().unwrap_or(&client), &terms);
        (own["client_id"], own["azp"], own["act"]) = (json!(client), json!(client), json!({"sub": client}));
        let mut answer = json!({
            "access_token": self.issue(&own, user.clone().map_or(Credential::Service, Credential::User)),
            "issued_token_type": "urn:ietf:params:oauth:token-type:access_token", "token_type": "Bearer", "expires_in": LIFETIME, "scope": terms.scope,
        });
        if let Some(user) = user.filter(|_| form.contains_key("code")) {
            own["aud"] = client.into();
            (answer["id_token"], answer["refresh_token"]) = (self.key().sign(&own).into(), random().into());
            lock(&self.state).grants.insert(plain(&answer["refresh_token"]), (user, terms.scope));
        }
        Some(answer)
    }
}
