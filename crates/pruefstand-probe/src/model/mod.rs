//! A language model behind one of the usual APIs, named in promptfoo's spelling.

mod quirks;

use std::time::Duration;

use genai::adapter::AdapterKind::{self, Anthropic, Gemini, OpenAI, OpenAIResp};
use genai::chat::{ChatOptions, ChatRequest, ChatResponse};
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget, webc};
use pruefstand_checks::Secret;
use pruefstand_core::text::{causes, shorten};

pub use self::quirks::UNREADABLE;
use crate::Outbound;

const PATIENCE: Duration = Duration::from_secs(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

struct Api {
    /// Any of these, in front of the model's name.
    prefixes: &'static [&'static str],
    kind: AdapterKind,
    address: &'static str,
    /// The end of the path, which people leave out of an address for this API.
    version: &'static str,
    /// In front of `_API_KEY` and `_BASE_URL`.
    variable: &'static str,
}

const fn api(
    prefixes: &'static [&str],
    kind: AdapterKind,
    address: &'static str,
    version: &'static str,
    variable: &'static str,
) -> Api {
    Api { prefixes, kind, address, version, variable }
}

const APIS: [Api; 5] = [
    api(&["openai:responses:"], OpenAIResp, "https://api.openai.com/v1", "", "OPENAI"),
    api(&["openai:chat:", "openai:"], OpenAI, "https://api.openai.com/v1", "", "OPENAI"),
    api(&["anthropic:messages:", "anthropic:"], Anthropic, "https://api.anthropic.com", "/v1", "ANTHROPIC"),
    api(&["google:chat:", "google:"], Gemini, "https://generativelanguage.googleapis.com", "/v1beta", "GOOGLE"),
    api(&["ollama:chat:", "ollama:"], OpenAI, "http://localhost:11434", "/v1", "OLLAMA"),
];

/// What the user says beyond the model's name.
#[derive(Default)]
pub struct Access {
    pub base_url: Option<String>,
    pub key: Option<String>,
    /// Speak OpenAI's API at `base_url`, whoever made the model.
    pub is_openai_compatible: bool,
    pub retries: Option<u32>,
}

#[derive(Clone)]
pub struct Model {
    pub id: String,
    pub key: Option<Secret>,
    /// It is hosted by its maker and we have no key.
    pub lacks: Option<String>,
    target: ServiceTarget,
    client: genai::Client,
    retries: u32,
}

fn split(id: &str) -> Option<(&'static Api, &str)> {
    const OTHER_APIS: [&str; 9] = [
        "completion:",
        "embedding",
        "assistant:",
        "image:",
        "realtime:",
        "moderation",
        "live:",
        "video:",
        "transcription:",
    ];
    let found =
        APIS.iter().find_map(|api| Some((api, api.prefixes.iter().find_map(|prefix| id.strip_prefix(prefix))?)));
    found.filter(|(_, name)| !name.is_empty() && !OTHER_APIS.iter().any(|other| name.starts_with(other)))
}

impl Model {
    pub const SPELLING: &str = "openai:chat:MODEL, anthropic:messages:MODEL, google:MODEL or ollama:chat:MODEL";

    pub fn is_known(id: &str) -> bool {
        split(id).is_some()
    }

    pub fn new(
        id: &str,
        access: Access,
        variable: impl Fn(&str) -> Option<String>,
        outbound: &Outbound,
    ) -> Result<Self, String> {
        let (api, name) = split(id).ok_or_else(|| format!("--model {id}: write {}", Self::SPELLING))?;
        let of_api = |ending: &str| variable(&format!("{}_{ending}", api.variable)).filter(|value| !value.is_empty());
        let chosen = access.base_url.or_else(|| of_api("BASE_URL")).or_else(|| of_api("API_BASE_URL"));
        let address = chosen.as_deref().unwrap_or(api.address).trim_end_matches('/');
        let is_whole = access.is_openai_compatible || address.ends_with(api.version);
        let address = format!("{address}{}/", if is_whole { "" } else { api.version });
        let url: url::Url = address.parse().map_err(|error| format!("the address of {id} is not valid: {error}"))?;
        let key = access
            .key
            .or_else(|| of_api("API_KEY"))
            .or_else(|| variable("GEMINI_API_KEY").filter(|_| api.kind == Gemini));
        let key_name = format!("{}_API_KEY", api.variable);
        let http = outbound.client_for(&url)?.redirect(reqwest::redirect::Policy::none()).timeout(PATIENCE);
        let client = genai::Client::builder().with_reqwest(http.build().map_err(|error| causes(&error))?).build();
        Ok(Self {
            id: id.to_owned(),
            lacks: (key.is_none() && chosen.is_none() && url.scheme() == "https").then(|| key_name.clone()),
            target: ServiceTarget {
                endpoint: Endpoint::from_owned(address),
                auth: AuthData::from_single(key.clone().unwrap_or_else(|| "none".to_owned())),
                model: ModelIden::new(if access.is_openai_compatible { OpenAI } else { api.kind }, name),
            },
            key: key.map(|value| Secret { name: key_name, value }),
            client: client.map_err(|error| error.to_string())?,
            retries: access.retries.unwrap_or(4),
        })
    }

    pub async fn answer(&self, question: &str) -> Result<String, String> {
        Ok(self
            .chat(&ChatRequest::from_user(question), &ChatOptions::default())
            .await?
            .into_first_text()
            .unwrap_or_default())
    }

    /// Waits and asks again while the API is busy. Each error completes "the model ...".
    pub async fn chat(&self, request: &ChatRequest, options: &ChatOptions) -> Result<ChatResponse, String> {
        let (mut attempt, options) = (0, &options.clone().with_capture_raw_body(true));
        loop {
            match self.client.exec_chat(self.target.clone(), request.clone(), Some(options)).await {
                Ok(response) => return quirks::complete(response).map_err(|why| format!("failed: {}", one_line(&why))),
                Err(genai::Error::ChatResponseGeneration { model_iden, response_body, cause, .. }) => {
                    let unreadable = || format!("gave an answer that cannot be read: {}", one_line(&cause));
                    return quirks::with_odd_calls(&response_body, model_iden).ok_or_else(unreadable);
                }
                Err(error) => match error.status().zip(error.headers()).filter(|_| attempt < self.retries) {
                    Some((status, headers)) if is_busy(status) => pause(attempt, headers).await,
                    _ => return Err(describe(error)),
                },
            }
            attempt += 1;
        }
    }
}

pub fn is_busy(status: reqwest::StatusCode) -> bool {
    matches!(status.as_u16(), 429 | 503 | 529)
}

/// As long as the answer asks, or else twice as long each time, with a spread so that parallel runs part.
pub async fn pause(attempt: u32, headers: &reqwest::header::HeaderMap) {
    let asked = headers
        .get("retry-after")
        .and_then(|seconds| Duration::try_from_secs_f64(seconds.to_str().ok()?.parse().ok()?).ok());
    let own = Duration::from_secs(1 << attempt.min(6)).mul_f64(rand::random_range(0.75..1.25));
    tokio::time::sleep(asked.unwrap_or(own).min(LONGEST_PAUSE)).await;
}

fn one_line(text: &str) -> String {
    shorten(&text.split_whitespace().collect::<Vec<_>>().join(" "), 300)
}

fn describe(error: genai::Error) -> String {
    match error {
        genai::Error::WebModelCall { webc_error: webc::Error::ResponseFailedStatus { status, body, .. }, .. } => {
            format!("answered HTTP {}: {}", status.as_u16(), one_line(&body))
        }
        genai::Error::WebModelCall { webc_error: webc::Error::Reqwest(error), .. } => {
            format!("could not be reached: {}", causes(&error.without_url()))
        }
        other => format!("gave an answer that cannot be read: {}", one_line(&other.to_string())),
    }
}
