//! A command as provider. No shell stands between it and its arguments.

use std::process::Stdio;
use std::time::Duration;

use pruefstand_core::text::shorten;
use pruefstand_sandbox::Group;
use serde_json::{Value, json};

use super::{Reply, Workshop};
use crate::script::pool::command;

pub async fn call(
    words: &[String],
    prompt: &str,
    options: &Value,
    context: &Value,
    patience: Duration,
    workshop: &Workshop,
) -> Result<Reply, String> {
    let name = &words[0];
    let program = if name.contains('/') { workshop.folder.join(name).display().to_string() } else { name.clone() };
    let mut command = command(&program, &workshop.scripts.variables);
    command.args(&words[1..]).args([prompt, &options.to_string(), &context.to_string()]);
    command.envs(context["mcpConfigPath"].as_str().map(|path| ("MCP_CONFIG", path)));
    command.current_dir(&workshop.folder).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let running = async {
        let child = command.spawn()?;
        let _group = Group::of(&child);
        child.wait_with_output().await
    };
    let late = |_| format!("{name} did not end within {} s", patience.as_secs_f32());
    let ended = tokio::time::timeout(patience, running)
        .await
        .map_err(late)?
        .map_err(|error| format!("cannot start {name}: {error}"))?;
    let (output, complaint) = (String::from_utf8_lossy(&ended.stdout), String::from_utf8_lossy(&ended.stderr));
    let last_words = shorten(complaint.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default(), 300);
    match output.trim() {
        _ if !ended.status.success() => Err(format!("{name} ended with {}: {last_words}", ended.status)),
        "" if !last_words.is_empty() => Err(format!("{name} wrote only to standard error: {last_words}")),
        output => Ok(Reply::of(json!({"output": output}))),
    }
}
