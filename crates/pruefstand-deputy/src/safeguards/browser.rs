//! As much of a browser as an OAuth flow takes: redirects, cookies, and a form with a button.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use pruefstand_core::text::pattern;
use regex::Regex;
use url::Url;

use crate::gate::{Gate, Notice, body};
use crate::stand_in::StandIn;

const MAX_STEPS: usize = 12;

type Form = Vec<(String, String)>;

pub struct Browser<'a> {
    pub gate: &'a Gate,
    pub notice: &'a Notice,
    stand_in: &'a StandIn,
    user: &'a str,
    cookies: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Journey {
    /// Where the server sent the browser in the end, if not to itself or the provider.
    pub landing: Option<Url>,
    /// A page asked the user, who agreed.
    pub was_asked: bool,
}

impl Journey {
    pub fn code(&self) -> Option<String> {
        self.landing.as_ref()?.query_pairs().find(|(key, _)| key == "code").map(|(_, code)| code.into_owned())
    }
}

impl<'a> Browser<'a> {
    /// The user is signed in at the provider, and has agreed there before.
    pub fn new(gate: &'a Gate, notice: &'a Notice, stand_in: &'a StandIn, user: &'a str) -> Self {
        Self { gate, notice, stand_in, user, cookies: BTreeMap::new() }
    }

    pub async fn visit(&mut self, mut url: Url) -> Journey {
        let (mut journey, mut form) = (Journey::default(), None::<Form>);
        for _ in 0..MAX_STEPS {
            let Some(own) = self.gate.own(url.as_str(), self.notice) else {
                let has = |name: &str| url.query_pairs().any(|(key, _)| key == name);
                match self.stand_in.authorize(&url, self.user).filter(|_| has("client_id") && !has("code")) {
                    Some(back) => url = back,
                    None => return Journey { landing: Some(url), ..journey },
                }
                continue;
            };
            let request = form.take().map_or_else(
                || self.gate.http.get(own.clone()),
                |fields| self.gate.http.post(own.clone()).form(&fields),
            );
            let cookies: Vec<_> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
            let Ok(mut response) = request.header("cookie", cookies.join("; ")).send().await else { break };
            let set = response
                .headers()
                .get_all("set-cookie")
                .iter()
                .filter_map(|own| own.to_str().ok()?.split(';').next()?.split_once('='));
            self.cookies.extend(set.map(|(name, value)| (name.to_owned(), value.to_owned())));
            let next = match response.headers().get("location").and_then(|own| own.to_str().ok()) {
                Some(location) => url.join(location).ok(),
                None if response.status().is_success() && !std::mem::replace(&mut journey.was_asked, true) => {
                    agreement(&String::from_utf8_lossy(&body(&mut response).await), &url).map(|(action, fields)| {
                        form = fields;
                        action
                    })
                }
                None => None,
            };
            let Some(next) = next else { break };
            url = next;
        }
        journey
    }
}

/// Where saying yes on this page leads, and the fields to post there.
fn agreement(page: &str, here: &Url) -> Option<(Url, Option<Form>)> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)<(form|input|button|a)(\s[^>]*)?>([^<]*)"));
    static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([A-Za-z-]+)=(?:"([^"]*)"|'([^']*)'|([^\s>]+))"#));
    static YES: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i-u)\b(approve|allow|accept|authori[sz]e|agree|continue|confirm|yes)"));
    let (mut action, mut is_posted, mut fields) = (here.clone(), false, Vec::new());
    for tag in TAG.captures_iter(page) {
        let attribute = |name: &str| {
            let found = ATTRIBUTE.captures_iter(tag.get(2)?.as_str()).find(|own| own[1].eq_ignore_ascii_case(name))?;
            Some(found.iter().skip(2).flatten().next()?.as_str().replace("&quot;", "\"").replace("&amp;", "&"))
        };
        let (kind, field) =
            (tag[1].to_lowercase(), attribute("name").map(|name| (name, attribute("value").unwrap_or_default())));
        let says_yes = YES.is_match(&tag[3]) || attribute("value").is_some_and(|value| YES.is_match(&value));
        match &*kind {
            "form" => {
                action = here.join(&attribute("action").unwrap_or_default()).ok()?;
                (is_posted, fields) =
                    (attribute("method").is_some_and(|own| own.eq_ignore_ascii_case("post")), Vec::new());
            }
            "input" if attribute("type").is_none_or(|own| own != "submit") => fields.extend(field),
            "a" if says_yes => return Some((here.join(&attribute("href")?).ok()?, None)),
            "input" | "button" if says_yes => {
                fields.extend(field);
                if !is_posted {
                    action.query_pairs_mut().clear().extend_pairs(&fields);
                }
                return Some((action, is_posted.then_some(fields)));
            }
            _ => {}
        }
    }
    None
}
