//! The ways in which we come to a server. Each visit is one launch or connection.

use pruefstand_mcp::{Era, Persona};
use pruefstand_sandbox::scenery::Setting;
use serde_json::json;

/// How a client ends a server. Each sets off different handlers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Farewell {
    CloseInput,
    Terminate,
}

#[derive(Debug, Clone)]
pub struct Visit {
    pub persona: Persona,
    pub era: Era,
    pub setting: Setting,
    pub farewell: Farewell,
    /// Whether it stays up for [`crate::Options::linger`].
    pub lingers: bool,
}

impl Visit {
    pub fn label(&self) -> String {
        let place = if self.setting == Setting::Ci { "in CI" } else { "on a laptop" };
        format!("{}, {place}", self.persona.name)
    }
}

pub fn plan() -> Vec<Visit> {
    let capable = json!({"roots": {"listChanged": true}, "sampling": {}, "elicitation": {"form": {}, "url": {}}});
    vec![
        Visit {
            persona: Persona { name: "claude-code", version: "2.1.74", capabilities: capable },
            era: Era::Legacy,
            setting: Setting::Laptop,
            farewell: Farewell::CloseInput,
            lingers: true,
        },
        Visit {
            persona: Persona { name: "cursor-vscode", version: "1.0.0", capabilities: json!({}) },
            era: Era::Modern,
            setting: Setting::Ci,
            farewell: Farewell::Terminate,
            lingers: false,
        },
    ]
}
