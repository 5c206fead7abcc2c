//! A server as provider: the prompt is a call, and its result is the output.

use serde_json::{Value, json};

use super::{Call, Reply, Workshop};
use crate::toolbox::Toolbox;
use crate::{members, text_of};

pub async fn call(config: &Value, call: &Call<'_>, workshop: &Workshop) -> Result<Reply, String> {
    let written = call.vars.get("prompt").map_or(call.prompt.into(), text_of);
    let wish: Value = serde_json::from_str(&written).unwrap_or_default();
    let first = |keys: &[&str]| keys.iter().find_map(|key| wish.get(key)).cloned().unwrap_or_default();
    let Value::String(tool) = first(&["tool", "toolName", "function", "functionName", "name"]) else {
        return Err(r#"the mcp provider needs a prompt like {"tool": "NAME", "args": {}}"#.to_owned());
    };
    let given = first(&["args", "arguments", "params", "parameters"]);
    let arguments: Value =
        members(&config["defaultArgs"]).chain(members(&given)).map(|(key, value)| (key, value.clone())).collect();
    let mut toolbox = Toolbox::connect(call.desk.ok_or("the mcp provider has no server")?).await?;
    let answer = toolbox.call(&tool, &arguments).await?.ok_or_else(|| format!("no server offers the tool {tool}"))?;
    let result = answer.map_err(|error| format!("the server refused the call: {error}"))?.value();
    let content = result.get("content").map(text_of).unwrap_or_default().into_owned();
    let about = json!({"toolName": tool, "toolArgs": arguments, "originalPayload": wish});
    let mut reply = match config["transformResponse"].as_str().or(config["responseParser"].as_str()) {
        Some(code) => {
            let arguments = vec![result.clone(), content.as_str().into(), about.clone()];
            Reply::transformed(
                workshop.scripts.apply(code, &workshop.folder, "result, content, context", arguments).await?,
            )
        }
        None => Reply::of(json!({"output": content})),
    };
    reply.body = Some(content);
    reply.response["raw"] = result;
    if !reply.response["metadata"].is_object() {
        reply.response["metadata"] = json!({});
    }
    members(&about).for_each(|(key, value)| reply.response["metadata"][key] = value.clone());
    Ok(reply)
}
