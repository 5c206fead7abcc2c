//! Our client, as the official conformance suite drives it. `scripts/conformance` runs the suite.

use std::env;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use pruefstand_core::manifest::Kind;
use pruefstand_mcp::login::{Login, Method, Registration};
use pruefstand_mcp::{Client, Endpoint, Era, Link, Persona, Settings};
use serde_json::{Value, json};
use url::Url;

/// The id that the suite expects of a client with a metadata document. It is never fetched.
const DOCUMENT: &str = "https://conformance-test.local/client-metadata.json";

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    pruefstand_mcp::set_up_tls();
    let url: Url = env::args().next_back().unwrap_or_default().parse()?;
    let scenario = env::var("MCP_CONFORMANCE_SCENARIO")?;
    let context: Value =
        serde_json::from_str(&env::var("MCP_CONFORMANCE_CONTEXT").unwrap_or_default()).unwrap_or_default();
    let is_modern = env::var("MCP_CONFORMANCE_PROTOCOL_VERSION").is_ok_and(|version| version.as_str() >= "2026");

    let registration = Registration {
        client_id: Some(context["client_id"].as_str().unwrap_or(DOCUMENT).to_owned()),
        secret_variable: context["client_secret"].is_string().then(|| "CLIENT_SECRET".to_owned()),
        ..Registration::default()
    };
    let browser = Method::Browser(Arc::new(|address: &Url| drop(tokio::spawn(reqwest::get(address.clone())))));
    let method = if scenario.contains("client-credentials") { Method::ClientCredentials } else { browser };
    let login = Login::new(
        url.clone(),
        None,
        method,
        registration,
        Arc::new(|| Ok(reqwest::Client::builder())),
        Arc::new(|_| {}),
    );
    let link =
        Link::http(Endpoint::new(url, reqwest::Client::builder())?.with_login(Arc::new(login)), Arc::new(|_| {}));
    let settings = Settings {
        persona: Persona {
            name: "pruefstand",
            version: "0",
            user_agent: "pruefstand",
            capabilities: json!({"elicitation": {}, "roots": {}, "sampling": {}}),
        },
        era: if is_modern { Era::Modern } else { Era::Legacy },
        timeout: Duration::from_secs(10),
        answerer: Arc::new(|method, _| {
            (method == "elicitation/create").then(|| json!({"action": "accept", "content": {}}))
        }),
    };

    let mut client = Client::open(link, settings).await?;
    let manifest = client.manifest().await?;
    let listed = manifest
        .items(Kind::Tool)
        .iter()
        .map(|tool| json!({"name": tool.name, "arguments": {"a": 2, "b": 3, "region": "us-west1"}}));
    let calls = context["toolCalls"].as_array().cloned().unwrap_or_else(|| listed.collect());
    let prompts = manifest.items(Kind::Prompt).iter().map(|prompt| ("prompts/get", json!({"name": prompt.name})));
    let resources =
        manifest.items(Kind::Resource).iter().map(|resource| ("resources/read", json!({"uri": resource.name})));
    for (method, params) in calls.into_iter().map(|call| ("tools/call", call)).chain(prompts).chain(resources) {
        _ = client.request(method, params).await?;
    }
    client.close().await;
    Ok(())
}
