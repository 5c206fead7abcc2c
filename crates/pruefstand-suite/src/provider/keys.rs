//! The settings that each of our own providers takes.

use crate::load::keys::TEXTS;
use crate::load::shape::Shape::{Any, Checked, Count, Flag, List, Number, Object, Refused, Table, Text, Word};
use crate::load::shape::{Problem, Shape};

pub static AGENT: Shape = Object(
    "model's config",
    &[
        ("apiBaseUrl", &Text),
        ("apiHost", &Text),
        ("apiKey", &Text),
        ("apiKeyEnvar", &Text),
        ("apiKeyRequired", &Flag),
        ("headers", &Table(&Text)),
        ("maxRetries", &Number),
        ("organization", &Text),
        ("cost", &Number),
        ("inputCost", &Number),
        ("outputCost", &Number),
        ("temperature", &Number),
        ("top_p", &Number),
        ("max_tokens", &Count),
        ("max_completion_tokens", &Count),
        ("max_output_tokens", &Count),
        ("maxOutputTokens", &Count),
        ("num_predict", &Count),
        ("seed", &Number),
        ("stop", &TEXTS),
        ("frequency_penalty", &Number),
        ("presence_penalty", &Number),
        ("top_k", &Number),
        ("reasoning_effort", &Text),
        ("thinking", &Any),
        ("response_format", &Any),
        ("tool_choice", &Any),
        ("tools", &Any),
        ("passthrough", &Table(&Any)),
        ("functions", &Refused("use `tools`")),
        ("functionToolCallbacks", &Refused("serve the tools from an MCP server")),
        ("mcp", &MCP),
        ("systemPrompt", &Text),
        ("systemInstruction", &Text),
        ("instructions", &Text),
        ("reasoning", &Any),
        ("num_ctx", &Refused("set OLLAMA_CONTEXT_LENGTH where Ollama runs")),
        ("maxSteps", &Count),
        ("max_tool_calls", &Count),
        ("maxTotalTokens", &Number),
    ],
);

pub static MCP: Shape = Object(
    "mcp",
    &[
        ("enabled", &Flag),
        ("server", &SERVER),
        ("servers", &List(&SERVER)),
        ("timeout", &Count),
        ("resetTimeoutOnProgress", &Refused("raise `timeout`")),
        ("maxTotalTimeout", &Refused("use `timeout`")),
        ("pingOnConnect", &Flag),
        ("tools", &List(&Text)),
        ("exclude_tools", &List(&Text)),
        ("debug", &Flag),
        ("verbose", &Flag),
        ("serverName", &Text),
        ("defaultArgs", &Table(&Any)),
        ("transformResponse", &Text),
        ("responseParser", &Text),
    ],
);

static SERVER: Shape = Checked(
    &Object(
        "mcp server",
        &[
            ("name", &Text),
            ("command", &Text),
            ("args", &List(&Text)),
            ("path", &Text),
            ("url", &Text),
            ("env", &Table(&Text)),
            ("headers", &Table(&Text)),
            ("auth", &AUTH),
        ],
    ),
    |server| match ["command", "path", "url"].iter().filter(|key| !server[key].is_null()).count() {
        1 => Ok(()),
        _ => Err(Problem::new("needs one of `command`, `path` and `url`")),
    },
);

static AUTH: Shape = Object(
    "auth",
    &[
        ("type", &Word(&["bearer", "basic", "api_key"])),
        ("token", &Text),
        ("username", &Text),
        ("password", &Text),
        ("value", &Text),
        ("api_key", &Text),
        ("keyName", &Text),
        ("placement", &Word(&["header"])),
    ],
);

const OWN_CODE: &str = "call the service from a Python or JavaScript provider";

pub static HTTP: Shape = Object(
    "http provider's config",
    &[
        ("url", &Text),
        ("method", &Text),
        ("headers", &Table(&Text)),
        ("body", &Any),
        ("queryParams", &Table(&Text)),
        ("transformRequest", &Text),
        ("transformResponse", &Text),
        ("responseParser", &Text),
        ("sessionParser", &Text),
        ("validateStatus", &Text),
        ("maxRetries", &Number),
        ("auth", &AUTH),
        ("stateful", &Flag),
        ("tools", &Any),
        ("tool_choice", &Any),
        ("request", &Text),
        ("useHttps", &Flag),
        ("tls", &Refused("pass --ca-file")),
        ("multipart", &Refused(OWN_CODE)),
        ("session", &Refused(OWN_CODE)),
        ("signatureAuth", &Refused(OWN_CODE)),
        ("tokenEstimation", &Refused("return `tokenUsage` from `transformResponse`")),
        ("transformToolsFormat", &Refused("write `tools` in the service's format")),
    ],
);
