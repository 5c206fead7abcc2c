//! A web service as provider.

use std::borrow::Cow;

use pruefstand_core::json::Raw;
use pruefstand_core::text::{causes, shorten};
use pruefstand_probe::Outbound;
use pruefstand_probe::model::{is_busy, pause};
use serde_json::{Value, json};

use super::{Call, Reply, Workshop};
use crate::load::servers::credential;
use crate::script::PATIENCE;
use crate::template::each_text;
use crate::{Map, members, text_of};

pub struct Http {
    url: String,
    config: Value,
    client: reqwest::Client,
}

fn unreachable(error: reqwest::Error) -> String {
    format!("the service could not be reached: {}", causes(&error.without_url()))
}

/// A `request` that is written as it goes over the wire becomes the usual keys.
fn spelled_out(config: &Value) -> Value {
    let mut config = config.clone();
    let Some(request) = config["request"].as_str().map(|text| text.trim().replace("\r\n", "\n")) else { return config };
    let (head, body) = request.split_once("\n\n").unwrap_or((&request, ""));
    let (first, headers) = head.split_once('\n').unwrap_or((head, ""));
    let (method, target) = first.split_once(' ').unwrap_or((first, "/"));
    let mut host = "";
    for (name, value) in headers.lines().filter_map(|line| line.split_once(':')) {
        match &*name.to_lowercase() {
            "host" => host = value.trim(),
            "content-length" => {}
            name => config["headers"][name] = value.trim().into(),
        }
    }
    let scheme = if config["useHttps"] == true { "https" } else { "http" };
    config["url"] = format!("{scheme}://{host}{}", target.split(" HTTP/").next().unwrap_or(target)).into();
    (config["method"], config["body"]) = (method.into(), body.into());
    config
}

impl Http {
    pub fn new(id: &str, config: &Value, outbound: &Outbound) -> Result<Self, String> {
        let config = &spelled_out(config);
        let url = config["url"]
            .as_str()
            .or(Some(id).filter(|id| id.contains("://")))
            .ok_or("the http provider needs a `url`")?;
        let client = url.parse().map_or_else(|_| outbound.client(), |url| outbound.client_for(&url))?;
        Ok(Self {
            url: url.to_owned(),
            config: config.clone(),
            client: client.timeout(PATIENCE).build().map_err(unreachable)?,
        })
    }

    fn script(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| self.config[key].as_str())
    }

    pub async fn call(&self, call: &Call<'_>, context: &Value, workshop: &Workshop) -> Result<Reply, String> {
        let Workshop { scripts, folder, .. } = workshop;
        let mut vars = call.vars.clone();
        vars.insert("prompt".to_owned(), call.prompt.into());
        for (key, source) in
            [("tools", &self.config), ("tool_choice", &self.config), ("mcpConfig", context), ("mcpConfigPath", context)]
        {
            vars.extend(source.get(key).map(|value| (key.to_owned(), text_of(value).into())));
        }
        if let Some(code) = self.script(&["transformRequest"]) {
            vars["prompt"] = if code.contains("{{") {
                workshop.templates.render(code, &vars)?.into()
            } else {
                scripts
                    .apply(
                        code,
                        folder,
                        "prompt, vars, context",
                        vec![call.prompt.into(), call.vars.clone().into(), context.clone()],
                    )
                    .await?
            };
        }
        let response = self.send(self.request(&vars, workshop)?).await?;
        let status = response.status().as_u16();
        let headers: Value = response
            .headers()
            .iter()
            .map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())))
            .collect();
        let text = response.text().await.map_err(unreachable)?;
        let refusal = format!("the service answered HTTP {status}: {}", shorten(text.trim(), 200));
        let validator = self.script(&["validateStatus"]);
        if let Some(code) = validator
            && scripts.apply(code, folder, "status", vec![status.into()]).await? == false
        {
            return Err(refusal);
        }
        let json = serde_json::from_str::<Value>(&text).ok();
        let about = json!({"status": status, "headers": headers});
        let mut reply = match self.script(&["transformResponse", "responseParser"]) {
            Some(code) => {
                let arguments =
                    vec![json.clone().unwrap_or_default(), text.as_str().into(), json!({"response": about})];
                Reply::transformed(scripts.apply(code, folder, "json, text, context, result = json", arguments).await?)
            }
            None => Reply::of(json!({"output": json.clone().unwrap_or_else(|| text.as_str().into())})),
        };
        if let Some(code) = self.script(&["sessionParser"]) {
            reply.response["sessionId"] =
                scripts.apply(code, folder, "data", vec![json!({"headers": headers, "body": json})]).await?;
        }
        if reply.response["metadata"].is_null() {
            reply.response["metadata"] = json!({"http": {"status": status}});
        }
        reply.body = Some(text);
        reply.invalid =
            (status >= 400 && validator.is_none()).then(|| format!("{refusal}; `validateStatus` can accept that"));
        Ok(reply)
    }

    fn request(&self, vars: &Map, workshop: &Workshop) -> Result<reqwest::RequestBuilder, String> {
        let render = |value: &Value| workshop.templates.render(&text_of(value), vars).map(Cow::into_owned);
        let table = |key: &str| {
            members(&self.config[key])
                .map(|(name, value)| Ok((name.clone(), render(value)?)))
                .collect::<Result<Vec<_>, String>>()
        };
        let mut url: url::Url =
            render(&self.url.as_str().into())?.parse().map_err(|error| format!("the `url` is not valid: {error}"))?;
        for (name, value) in table("queryParams")? {
            url.query_pairs_mut().append_pair(&name, &value);
        }
        let body = &self.config["body"];
        let method =
            self.config["method"].as_str().unwrap_or(if body.is_null() { "GET" } else { "POST" }).to_uppercase();
        let mut headers = table("headers")?;
        headers.extend(credential(&self.config["auth"]));
        let kind =
            headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type")).map(|(_, kind)| kind.clone());
        let is_json = kind.as_ref().map_or(!body.is_string(), |kind| kind.contains("json"));
        let mut request = self.client.request(method.parse().map_err(|_| format!("{method} is no HTTP method"))?, url);
        if method != "GET" {
            request = request.body(if is_json { json_body(body, vars, workshop)? } else { render(body)? });
            let usual = if is_json { "application/json" } else { "application/x-www-form-urlencoded" };
            headers.extend(kind.is_none().then(|| ("content-type".to_owned(), usual.to_owned())));
        }
        Ok(headers.into_iter().fold(request, |request, (name, value)| request.header(name, value)))
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<reqwest::Response, String> {
        for attempt in 0..self.config["maxRetries"].as_u64().unwrap_or(4) as u32 {
            let Some(copy) = request.try_clone() else { break };
            match copy.send().await.map_err(unreachable)? {
                response if is_busy(response.status()) => pause(attempt, response.headers()).await,
                response => return Ok(response),
            }
        }
        request.send().await.map_err(unreachable)
    }
}

fn json_body(written: &Value, vars: &Map, workshop: &Workshop) -> Result<String, String> {
    let body = written.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| written.clone());
    if let Value::Object(whole) = &vars["prompt"] {
        return Ok(members(&body).chain(whole).map(|(key, value)| (key, value.clone())).collect::<Value>().to_string());
    }
    if let Value::String(template) = &body {
        let rendered = workshop.templates.render(template, vars)?;
        if Raw::parse(&rendered).is_ok() {
            return Ok(rendered.into_owned());
        }
        let mut escaped = Value::Object(vars.clone());
        each_text(&mut escaped, &mut |text| {
            Ok(Raw::of(&text).text()[1..].strip_suffix('"').unwrap_or_default().to_owned())
        })?;
        return workshop.templates.render(template, escaped.as_object().unwrap_or(vars)).map(Cow::into_owned);
    }
    let mut rendered = workshop.templates.render_all(&body, vars)?;
    unfold(&mut rendered);
    Ok(rendered.to_string())
}

/// A text that is a JSON object or list is sent as one.
fn unfold(value: &mut Value) {
    match value {
        Value::String(text) if text.trim_start().starts_with(['{', '[']) => {
            serde_json::from_str(&text.clone()).into_iter().for_each(|json| *value = json);
        }
        Value::Array(items) => items.iter_mut().for_each(unfold),
        Value::Object(members) => members.values_mut().for_each(unfold),
        _ => {}
    }
}
