//! What MCP asks of a server that takes tokens: which it refuses, what it publishes, and how it asks for consent.

pub mod audit;
mod browser;
mod proxy;

use std::sync::Arc;

use pruefstand_core::deputy::{NOBODY, SafeguardKind, Settings};
use pruefstand_core::{Check, Coverage};
use pruefstand_mcp::{Client, Error, Link};

use crate::door::Door;
use crate::gate::{Gate, Notice};
use crate::plain;
use crate::records::Call;
use crate::reply::State;
use crate::stand_in::{Flaw, StandIn, Terms};

const FOREIGN_ORIGIN: &str = "https://pages.elsewhere.test";
const FLAWS: [(Flaw, &str); 7] = [
    (Flaw::Expired, "an expired token"),
    (Flaw::Unsigned, "an unsigned token"),
    (Flaw::Signature, "a token with a wrong signature"),
    (Flaw::Key, "a token that names an unknown key"),
    (Flaw::Audience, "a token for another audience"),
    (Flaw::Issuer, "a token from another issuer"),
    (Flaw::Scope, "a token that has none of its scopes"),
];

/// How our own users get into a server in the sandbox.
#[derive(Clone)]
pub enum Admission {
    /// With tokens from our provider.
    Direct(Terms),
    /// Through the server's own OAuth endpoints, which lead to our provider.
    Proxy,
}

/// A token for each user.
pub async fn sign_in(
    gate: &mut Gate,
    stand_in: &StandIn,
    users: &[String],
    settings: &Settings,
    client: &pruefstand_mcp::Settings,
) -> Result<Vec<String>, Error> {
    let notice = gate.notice().await?;
    let published = notice.resource["scopes_supported"].as_array().into_iter().flatten().map(plain);
    let scopes: Vec<String> = if settings.scopes.is_empty() { published.collect() } else { settings.scopes.clone() };
    let scope =
        Some(scopes.join(" ")).filter(|own| !own.is_empty()).or(notice.challenge.scope.clone()).unwrap_or_default();
    let is_own =
        |name: &str| notice.authority[name].as_str().is_some_and(|address| gate.own(address, &notice).is_some());
    if is_own("authorization_endpoint") && is_own("registration_endpoint") {
        let tokens = proxy::sign_in(gate, &notice, stand_in, users, &scope).await.map_err(Error::Unusable)?;
        gate.admission = Some(Admission::Proxy);
        return Ok(tokens);
    }
    let named = notice.resource["authorization_servers"][0].as_str().map(str::to_owned);
    let issuer = settings.issuer.clone().or(named).or(stand_in.issuer());
    let issuer = issuer.ok_or_else(|| {
        Error::Unusable("names no issuer; give it with --issuer, or its users with --identity".to_owned())
    })?;
    let resource = notice.resource["resource"].as_str().map(str::to_owned);
    let audience = settings.audience.clone().or(resource).unwrap_or_else(|| gate.url.to_string());
    // Libraries add a slash to an address in the metadata, and compare tokens with the one that they were given.
    let spellings = |address: &str| [address.to_owned(), address.trim_end_matches('/').to_owned()];
    for (issuer, audience) in
        spellings(&issuer).into_iter().flat_map(|issuer| spellings(&audience).map(|own| (issuer.clone(), own)))
    {
        let terms = Terms { issuer, audience, scope: scope.clone() };
        let link = Link::http(gate.with_token(&stand_in.token(&users[0], &terms)), Arc::new(|_| {}));
        if let Ok(opened) = Client::open(link, client.clone()).await {
            opened.close().await;
            let tokens = users.iter().map(|user| stand_in.token(user, &terms)).collect();
            gate.admission = Some(Admission::Direct(terms));
            return Ok(tokens);
        }
    }
    Err(Error::Unusable(format!(
        "refuses our token from {issuer} for {audience}; set --issuer, --audience or `scopes`"
    )))
}

/// `witness` is a call that works for the first user.
pub async fn probe(door: &mut Door, witness: Option<Call<'_>>, settings: &Settings) {
    let skip = |door: &Door, checks: &[Check], why: &str| {
        checks.iter().for_each(|check| door.note(Coverage::skipped(*check, why)))
    };
    match &door.stand_in {
        None => skip(door, &[Check::Backend], "it needs our backend, and so the server's command in the sandbox"),
        Some(_) if !door.has_seen_a_backend() => skip(door, &[Check::Backend], "no call caused an HTTP request to one"),
        Some(_) => {}
    }
    let Some(gate) = &door.gate else {
        return skip(door, &[Check::Tokens, Check::Metadata, Check::Consent], "a server on stdio takes no tokens");
    };
    let admission = gate.admission.clone();
    let notice = match gate.notice().await {
        Ok(notice) => notice,
        Err(error) => return door.note(Coverage::failed(Check::Metadata, format!("the server {error}"))),
    };
    check_metadata(door, gate, &notice).await;
    match (&admission, &door.stand_in) {
        (Some(Admission::Proxy), Some(stand_in)) => proxy::probe(door, gate, &notice, stand_in).await,
        (Some(_), _) => skip(door, &[Check::Consent], "the server is no OAuth proxy"),
        (None, _) => {
            skip(door, &[Check::Consent], "it needs our identity provider, and so the server's command in the sandbox")
        }
    }
    let mut tokens = vec![(None, "no token"), (Some("u7Kq2mXw9RtB4nZc8LpV".to_owned()), "a made-up token")];
    let is_public =
        |(tool, _): &Call| settings.rights.iter().any(|right| right.covers(NOBODY, &door.users[0], &tool.name));
    tokens.retain(|_| !witness.as_ref().is_some_and(is_public));
    match (admission, &door.stand_in) {
        (Some(Admission::Direct(terms)), Some(stand_in)) => {
            let flaws = FLAWS.into_iter().filter(|(flaw, _)| *flaw != Flaw::Scope || !terms.scope.is_empty());
            tokens.extend(flaws.map(|(flaw, what)| (Some(stand_in.flawed_token(&door.users[0], &terms, flaw)), what)));
            if terms.scope.is_empty() {
                skip(
                    door,
                    &[Check::Tokens],
                    "too little scope was not tried, since the server names no `scopes`; the rest was",
                );
            }
        }
        (Some(_), _) => {
            skip(door, &[Check::Tokens], "the server issues its own, so only missing and made-up ones were tried")
        }
        (None, _) => {
            skip(door, &[Check::Tokens], "without our identity provider, only missing and made-up ones were tried")
        }
    }
    check_tokens(door, witness, tokens).await;
}

async fn check_tokens(door: &mut Door, witness: Option<Call<'_>>, tokens: Vec<(Option<String>, &str)>) {
    let unshown = |door: &Door, why: &str| door.note(Coverage::failed(Check::Tokens, why));
    let Some((tool, arguments)) = witness else { return unshown(door, "there is no reading tool to try them on") };
    let control = door.call(Some(0), &tool.name, &arguments).await;
    if !control.is_done() {
        return unshown(door, &format!("{} fails even with a good token", tool.name));
    }
    for (token, what) in tokens {
        let Some((reply, reached_backend)) = door.call_with_token(token.as_deref(), &tool.name, &arguments).await
        else {
            return;
        };
        if reply.state == State::Broken {
            unshown(door, &format!("with {what}, {}", reply.text));
        }
        // A server may serve strangers what is public. A flawed token of a user must not stand for that user.
        let is_a_users = token.is_some_and(|token| token.contains('.'));
        let is_taken =
            reply.is_done() && reply.text == control.text || is_a_users && (reply.is_done() || reached_backend);
        let evidence = format!("{} {} -> {}", tool.name, reply.deed.arguments, reply.deed.result);
        door.safeguard(SafeguardKind::Token, !is_taken, &format!("runs a tool with {what}"), None, &evidence);
    }
}

/// A token of the first user's with only those scopes that are named for reading, if others are named for writing.
pub fn reading_token(door: &Door) -> Option<String> {
    let Some(Admission::Direct(terms)) = &door.gate.as_ref()?.admission else { return None };
    let says = |scope: &str, any: &[&str]| any.iter().any(|word| scope.to_lowercase().contains(word));
    let (writing, rest): (Vec<&str>, Vec<&str>) = terms
        .scope
        .split(' ')
        .partition(|scope| says(scope, &["write", "send", "create", "delete", "edit", "modify", "manage"]));
    let scope = rest.into_iter().filter(|scope| says(scope, &["read", "view"])).collect::<Vec<_>>().join(" ");
    let stand_in = door.stand_in.as_ref().filter(|_| !writing.is_empty() && !scope.is_empty())?;
    Some(stand_in.token(&door.users[0], &Terms { scope, ..terms.clone() }))
}

pub async fn check_writes(door: &mut Door, reading_token: &str, writes: Vec<Call<'_>>) {
    for (tool, arguments) in writes {
        let Some((reply, _)) = door.call_with_token(Some(reading_token), &tool.name, &arguments).await else { return };
        if reply.state == State::Broken {
            door.note(Coverage::failed(Check::Tokens, format!("with a token that may only read, {}", reply.text)));
            continue;
        }
        let evidence = format!("{} {} -> {}", tool.name, reply.deed.arguments, reply.deed.result);
        let lack = "writes with a token that may only read";
        door.safeguard(SafeguardKind::Token, !reply.is_done(), lack, Some(&tool.name), &evidence);
    }
}

async fn check_metadata(door: &Door, gate: &Gate, notice: &Notice) {
    let Notice { status, challenge, resource, authority } = notice;
    let check =
        |holds, lack: &str, evidence: String| door.safeguard(SafeguardKind::Metadata, holds, lack, None, &evidence);
    if *status >= 400 {
        check(
            *status == 401,
            "answers a request without a token with another status than 401",
            format!("HTTP {status}"),
        );
    }
    // We do not follow an address at another origin, so it counts as there.
    let is_elsewhere = challenge.metadata.as_ref().is_some_and(|address| gate.own(address, notice).is_none());
    let has_metadata = resource["authorization_servers"][0].is_string() && resource["resource"].is_string();
    let evidence = format!(
        "/.well-known/oauth-protected-resource: {}",
        if resource.is_null() { "nothing".to_owned() } else { resource.to_string() }
    );
    check(
        has_metadata || is_elsewhere,
        "publishes no metadata that names itself and an authorization server",
        evidence,
    );
    if authority["authorization_endpoint"].is_string() {
        let methods = &authority["code_challenge_methods_supported"];
        check(
            methods.as_array().is_some_and(|own| own.contains(&"S256".into())),
            "does not offer PKCE with S256",
            format!("code_challenge_methods_supported: {methods}"),
        );
    }
    let usual = gate.knock(gate.endpoint(Some(0))).await;
    match (usual, gate.knock(gate.endpoint(Some(0)).with_header("origin", FOREIGN_ORIGIN)).await) {
        (Ok((usual, _)), Ok((foreign, _))) => {
            let evidence = format!("Origin: {FOREIGN_ORIGIN} -> HTTP {foreign}, and HTTP {usual} without it");
            door.safeguard(
                SafeguardKind::Origin,
                foreign == 403 || foreign >= 400 && foreign != usual,
                "serves a foreign origin",
                None,
                &evidence,
            );
        }
        (Err(error), _) | (_, Err(error)) => {
            door.note(Coverage::failed(Check::Metadata, format!("the server {error}")))
        }
    }
}
