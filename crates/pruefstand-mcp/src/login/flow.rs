//! The exchanges with an authorization server that end in a token.

use std::collections::HashMap;

use data_encoding::BASE64URL_NOPAD;
use pruefstand_core::text::shorten;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use url::{Url, form_urlencoded};

use super::discovery::{Authority, Challenge};
use super::store::{Client, Grant};
use super::{Callback, Login, Method};

const METHODS: &str = "token_endpoint_auth_methods_supported";

impl Login {
    /// `old` is an earlier grant of the same issuer, whose client and rights carry over.
    pub(super) async fn authorize(
        &self,
        authority: &Authority,
        challenge: &Challenge,
        old: Option<&Grant>,
    ) -> Result<Grant, String> {
        let asked = self.registration.scope.iter().chain(
            challenge
                .scope
                .as_ref()
                .or(authority.resource_scopes.as_ref())
                .filter(|_| self.registration.scope.is_none() || old.is_some()),
        );
        let mut scopes: Vec<&str> = old
            .and_then(|old| old.scope.as_ref())
            .into_iter()
            .chain(asked)
            .flat_map(|scope| scope.split_whitespace())
            .collect();
        let browser = if let Method::Browser(browser) = &self.method { Some(browser) } else { None };
        if browser.is_some() && !scopes.is_empty() && authority.supports("scopes_supported", "offline_access") {
            scopes.push("offline_access");
        }
        scopes.sort_unstable();
        scopes.dedup();
        let port = old.map_or(self.registration.port, |old| old.client.port);
        let listener = TcpListener::bind(("127.0.0.1", port))
            .await
            .map_err(|error| format!("cannot listen on port {port}: {error}"))?;
        let port = listener.local_addr().map_or(port, |address| address.port());
        let grant = Grant {
            format: 1,
            issuer: authority.issuer.clone(),
            token_endpoint: authority.endpoint("token_endpoint")?,
            resource: authority.resource.clone(),
            client: match old {
                Some(old) => old.client.clone(),
                None => self.register(authority, port).await?,
            },
            scope: Some(scopes.join(" ")).filter(|scope| !scope.is_empty()),
            access_token: String::new(),
            refresh_token: None,
            is_machine: browser.is_none(),
            allowed_hosts: self.registration.allowed_hosts.clone(),
        };
        match browser {
            Some(browser) => self.ask_user(authority, &grant, browser, &listener).await,
            None => self.refresh(&grant).await,
        }
    }

    pub(super) async fn refresh(&self, grant: &Grant) -> Result<Grant, String> {
        if grant.is_machine {
            let scope = grant.scope.as_deref().map(|scope| ("scope", scope));
            return self
                .exchange(grant, [("grant_type", "client_credentials")].into_iter().chain(scope).collect())
                .await;
        }
        let token = grant.refresh_token.as_deref().ok_or("the login has expired")?;
        self.exchange(grant, vec![("grant_type", "refresh_token"), ("refresh_token", token)]).await
    }

    /// In the specification's order: a registered client, a metadata document, then dynamic registration.
    async fn register(&self, authority: &Authority, port: u16) -> Result<Client, String> {
        let with_secret = if authority.supports(METHODS, "client_secret_post")
            && !authority.supports(METHODS, "client_secret_basic")
        {
            "client_secret_post"
        } else {
            "client_secret_basic"
        };
        let secret_variable = self.registration.secret_variable.clone();
        let takes_documents = authority.metadata["client_id_metadata_document_supported"] == true;
        let is_usable = |id: &&String| !id.starts_with("https://") || takes_documents || secret_variable.is_some();
        if let Some(id) = self.registration.client_id.as_ref().filter(is_usable) {
            let authentication = if secret_variable.is_some() { with_secret } else { "none" }.to_owned();
            return Ok(Client { id: id.clone(), secret: None, secret_variable, authentication, port });
        }
        let endpoint = authority
            .endpoint("registration_endpoint")
            .map_err(|why| format!("{why}; register a client there and pass --client-id"))?;
        let wanted = if authority.supports(METHODS, "none") || authority.metadata[METHODS].is_null() {
            "none"
        } else {
            with_secret
        };
        // A server may read its clients' names, so this one does not say what we are.
        let request = json!({
            "client_name": "MCP command-line client",
            "application_type": "native",
            "redirect_uris": [redirect_address(port)],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": wanted,
        });
        let (_, answer) = self.reach.send(&endpoint, |client| client.post(endpoint.clone()).json(&request)).await?;
        let text = |name: &str| answer[name].as_str().map(str::to_owned);
        let id = text("client_id").ok_or_else(|| format!("the registration was refused: {}", refusal(&answer)))?;
        let authentication = text("token_endpoint_auth_method").unwrap_or_else(|| wanted.to_owned());
        Ok(Client { id, secret: text("client_secret"), secret_variable: None, authentication, port })
    }

    async fn ask_user(
        &self,
        authority: &Authority,
        grant: &Grant,
        browser: &Callback<Url>,
        listener: &TcpListener,
    ) -> Result<Grant, String> {
        if !authority.supports("code_challenge_methods_supported", "S256") {
            return Err("its authorization server does not offer PKCE, which MCP requires".to_owned());
        }
        let [verifier, state] = [(); 2].map(|()| BASE64URL_NOPAD.encode(&rand::random::<[u8; 32]>()));
        let redirect = redirect_address(grant.client.port);
        let mut address = authority.endpoint("authorization_endpoint")?;
        self.reach.check(&address).await?;
        let query = [
            ("response_type", "code"),
            ("client_id", &grant.client.id),
            ("redirect_uri", &redirect),
            ("state", &state),
            ("code_challenge", &BASE64URL_NOPAD.encode(&Sha256::digest(&verifier))),
            ("code_challenge_method", "S256"),
            ("resource", &grant.resource),
        ];
        address
            .query_pairs_mut()
            .extend_pairs(query)
            .extend_pairs(grant.scope.as_deref().map(|scope| ("scope", scope)));
        browser(&address);

        let answer =
            await_browser(listener, &state).await.map_err(|error| format!("the browser did not come back: {error}"))?;
        let promises_issuer = authority.metadata["authorization_response_iss_parameter_supported"] == true;
        if answer.get("iss").map_or(promises_issuer, |issuer| *issuer != authority.issuer) {
            return Err("the answer did not come from the authorization server that we asked".to_owned());
        }
        let code = answer.get("code").ok_or_else(|| format!("the login was refused: {}", refusal(&json!(answer))))?;
        let form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &redirect),
            ("code_verifier", &verifier),
        ];
        self.exchange(grant, form).await
    }

    async fn exchange(&self, grant: &Grant, form: Vec<(&str, &str)>) -> Result<Grant, String> {
        let client = &grant.client;
        let own_secret = client
            .secret_variable
            .as_ref()
            .map(|name| std::env::var(name).map_err(|_| format!("the variable {name} is not set")));
        let secret = own_secret.transpose()?.or(client.secret.clone()).unwrap_or_default();
        (self.on_secret)(&secret);
        let mut form = form;
        form.push(("resource", &grant.resource));
        match &*client.authentication {
            "client_secret_basic" => {}
            "client_secret_post" => form.extend([("client_id", &*client.id), ("client_secret", &secret)]),
            _ => form.push(("client_id", &client.id)),
        }
        let post = |http: &reqwest::Client| {
            let request = http.post(grant.token_endpoint.clone()).form(&form);
            let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            if client.authentication == "client_secret_basic" {
                request.basic_auth(encode(&client.id), Some(encode(&secret)))
            } else {
                request
            }
        };
        let (_, answer) = self.reach.send(&grant.token_endpoint, post).await?;
        let text = |name: &str| answer[name].as_str().map(str::to_owned);
        let access_token = text("access_token").ok_or_else(|| format!("no token was issued: {}", refusal(&answer)))?;
        Ok(Grant {
            access_token,
            refresh_token: text("refresh_token").or(grant.refresh_token.clone()),
            ..grant.clone()
        })
    }
}

fn redirect_address(port: u16) -> String {
    format!("http://127.0.0.1:{port}/callback")
}

fn refusal(answer: &Value) -> String {
    let said: Vec<_> = ["error", "error_description"].iter().filter_map(|name| answer[name].as_str()).collect();
    if said.is_empty() { "no reason was given".to_owned() } else { shorten(&said.join(": "), 200) }
}

/// The query of the first request that carries our `state`. Any other gets nothing.
async fn await_browser(listener: &TcpListener, state: &str) -> std::io::Result<HashMap<String, String>> {
    loop {
        let mut stream = BufReader::new(listener.accept().await?.0);
        let mut line = String::new();
        // Browsers open connections that they never use.
        _ = tokio::time::timeout(std::time::Duration::from_secs(2), (&mut stream).take(16 << 10).read_line(&mut line))
            .await;
        let query = line.split(' ').nth(1).and_then(|target| target.split_once('?')).map_or("", |(_, query)| query);
        let answer: HashMap<String, String> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let is_ours = answer.get("state").is_some_and(|own| own == state);
        let (status, text) = if is_ours { ("200 OK", "You can close this page.") } else { ("404 Not Found", "") };
        let head = format!(
            "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\nconnection: close\r\ncontent-length: {}",
            text.len()
        );
        _ = stream.write_all(format!("{head}\r\n\r\n{text}").as_bytes()).await;
        if is_ours {
            return Ok(answer);
        }
    }
}
