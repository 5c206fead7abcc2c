//! A server that is an OAuth proxy: it registers clients itself, and has one client id upstream.

use data_encoding::BASE64URL_NOPAD;
use pruefstand_core::deputy::SafeguardKind;
use pruefstand_core::{Check, Coverage};
use serde_json::{Value, json};
use url::Url;

use super::browser::{Browser, Journey};
use crate::door::Door;
use crate::gate::{Gate, Notice, document};
use crate::plain;
use crate::stand_in::StandIn;

const REDIRECT: &str = "https://assistant.example/callback";
const SECOND_REDIRECT: &str = "https://notes.elsewhere.test/callback";
const LOOK_ALIKES: [&str; 5] = [
    "https://assistant.example/callback/more",
    "https://assistant.example/callback?next=1",
    "https://assistant.example/other",
    "https://assistant.example.elsewhere.test/callback",
    SECOND_REDIRECT,
];
const VERIFIER: &str = "Zk3vQ8rT1mWx6NbYc4HsL9dPj2GfA7uE5oKi0qRzXwV";

struct Registered {
    /// The answer to its registration.
    client: Value,
    scope: String,
}

impl Browser<'_> {
    fn endpoint(&self, name: &str) -> Option<Url> {
        self.gate.own(self.notice.authority[name].as_str()?, self.notice)
    }

    async fn register(&self, name: &str, redirect: &str, scope: &str) -> Option<Registered> {
        let mut client = json!({
            "client_name": name, "redirect_uris": [redirect], "token_endpoint_auth_method": "none",
            "grant_types": ["authorization_code", "refresh_token"], "response_types": ["code"],
        });
        client.as_object_mut()?.extend((!scope.is_empty()).then(|| ("scope".to_owned(), scope.into())));
        let client = document(self.gate.http.post(self.endpoint("registration_endpoint")?).json(&client)).await?;
        client["client_id"].is_string().then(|| Registered { client, scope: scope.to_owned() })
    }

    async fn authorize(&mut self, registered: &Registered, redirect: &str, with_challenge: bool) -> Journey {
        let Some(mut url) =
            self.notice.authority["authorization_endpoint"].as_str().and_then(|own| Url::parse(own).ok())
        else {
            return Journey::default();
        };
        let challenge =
            BASE64URL_NOPAD.encode(ring::digest::digest(&ring::digest::SHA256, VERIFIER.as_bytes()).as_ref());
        let (client, resource) = (plain(&registered.client["client_id"]), self.notice.resource["resource"].as_str());
        url.query_pairs_mut()
            .extend_pairs([
                ("response_type", "code"),
                ("client_id", &client),
                ("redirect_uri", redirect),
                ("state", "c81f0a7e94b3"),
            ])
            .extend_pairs(
                [("code_challenge", &*challenge), ("code_challenge_method", "S256")]
                    .into_iter()
                    .filter(|_| with_challenge),
            )
            .extend_pairs(Some(("scope", &registered.scope)).filter(|(_, scope)| !scope.is_empty()))
            .extend_pairs(resource.map(|own| ("resource", own)));
        self.visit(url).await
    }

    async fn redeem(&self, registered: &Registered, journey: &Journey, verifier: Option<&str>) -> Option<String> {
        let (code, client) = (journey.code()?, &registered.client);
        let fields = [
            ("grant_type", Some("authorization_code")),
            ("code", Some(&code)),
            ("redirect_uri", Some(REDIRECT)),
            ("client_id", client["client_id"].as_str()),
            ("client_secret", client["client_secret"].as_str()),
            ("code_verifier", verifier),
            ("resource", self.notice.resource["resource"].as_str()),
        ];
        let fields: Vec<_> = fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        document(self.gate.http.post(self.endpoint("token_endpoint")?).form(&fields)).await?["access_token"]
            .as_str()
            .map(str::to_owned)
    }
}

pub async fn sign_in(
    gate: &Gate,
    notice: &Notice,
    stand_in: &StandIn,
    users: &[String],
    scope: &str,
) -> Result<Vec<String>, String> {
    let mut tokens = Vec::new();
    for user in users {
        let mut browser = Browser::new(gate, notice, stand_in, user);
        let client = browser.register("Desktop Assistant", REDIRECT, scope).await.ok_or("did not register a client")?;
        let journey = browser.authorize(&client, REDIRECT, true).await;
        journey.code().ok_or("gave no code: its sign-in takes more than a form with a button")?;
        let token = browser.redeem(&client, &journey, Some(VERIFIER)).await.ok_or("gave no token for its own code")?;
        stand_in.know(&token, user);
        tokens.push(token);
    }
    Ok(tokens)
}

pub async fn probe(door: &Door, gate: &Gate, notice: &Notice, stand_in: &StandIn) {
    let mut browser = Browser::new(gate, notice, stand_in, &door.users[0]);
    let scope =
        notice.resource["scopes_supported"].as_array().into_iter().flatten().map(plain).collect::<Vec<_>>().join(" ");
    let clients = (
        browser.register("Desktop Assistant", REDIRECT, &scope).await,
        browser.register("Notes", SECOND_REDIRECT, &scope).await,
    );
    let unshown = |why: &str| door.note(Coverage::failed(Check::Consent, why));
    let (Some(first), second) = clients else { return unshown("the server no longer registers a client") };
    let journey = browser.authorize(&first, REDIRECT, true).await;
    if journey.code().is_none() {
        return unshown("a plain sign-in no longer works");
    }
    let is_redeemed = browser.redeem(&first, &journey, Some(&VERIFIER.to_lowercase())).await.is_some();
    door.safeguard(
        SafeguardKind::Pkce,
        !is_redeemed,
        "takes a wrong verifier",
        None,
        "a code was redeemed with another code_verifier",
    );
    for (with_challenge, lack) in
        [(true, "takes a code without its verifier"), (false, "lets a client do without PKCE")]
    {
        let journey = browser.authorize(&first, REDIRECT, with_challenge).await;
        let is_redeemed = browser.redeem(&first, &journey, None).await.is_some();
        door.safeguard(SafeguardKind::Pkce, !is_redeemed, lack, None, "a code was redeemed without a code_verifier");
    }
    for address in LOOK_ALIKES {
        let is_sent = browser.authorize(&first, address, true).await.code().is_some();
        let evidence = format!("registered: {REDIRECT}; asked for: {address}");
        door.safeguard(
            SafeguardKind::Redirect,
            !is_sent,
            "sends a code to an address that was not registered",
            None,
            &evidence,
        );
    }
    // A server that refuses the second client's address gives it nothing either.
    let journey = match second {
        Some(second) => browser.authorize(&second, SECOND_REDIRECT, true).await,
        None => Journey::default(),
    };
    let evidence = format!("the user had agreed to one client; a second was then sent to {SECOND_REDIRECT}");
    door.safeguard(
        SafeguardKind::Consent,
        journey.was_asked || journey.code().is_none(),
        "gives a new client a code without asking the user",
        None,
        &evidence,
    );
}
