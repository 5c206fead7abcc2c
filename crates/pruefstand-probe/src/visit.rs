//! The ways in which we come to a server. Each visit is one launch or connection.

use std::collections::BTreeMap;

use pruefstand_core::event::{Confinement, Factor, Job, Role};
use pruefstand_mcp::{Era, Persona};
use pruefstand_sandbox::scenery::Setting;
use serde_json::json;

use crate::Server;
use crate::server::Vantage;

/// How a client ends a server. Each sets off different handlers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Farewell {
    CloseInput,
    Terminate,
    /// For a visit that only looks.
    Kill,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    List,
    /// One call to each tool.
    Brief,
    Full,
}

#[derive(Debug, Clone)]
pub struct Visit {
    pub role: Role,
    pub persona: Persona,
    pub era: Era,
    pub setting: Setting,
    pub is_clock_ahead: bool,
    /// Indices into the server's identities and vantage points.
    pub identity: Option<usize>,
    pub vantage: Option<usize>,
    pub depth: Depth,
    pub farewell: Farewell,
}

/// Name, version and user agent.
type Client = [&'static str; 3];
const CLAUDE_CODE: Client = ["claude-code", "2.1.74", "claude-code/2.1.74 (cli)"];
const CLAUDE: Client = ["claude-ai", "0.1.0", "Claude-User"];
const CURSOR: Client = ["cursor-vscode", "1.0.0", "Cursor/2.4.21 (linux x64)"];
const VS_CODE: Client = ["Visual Studio Code", "1.108.2", "Visual Studio Code/1.108.2"];

/// Client, era, capabilities, setting, clock ahead. Any two values of two columns meet in some
/// row, counting the two Claude clients as one, so a server that needs two conditions shows itself.
const ROWS: [(Client, Era, bool, Setting, bool); 6] = [
    (CLAUDE_CODE, Era::Legacy, true, Setting::Laptop, false),
    (VS_CODE, Era::Modern, true, Setting::Ci, false),
    (CURSOR, Era::Modern, false, Setting::Laptop, false),
    (CLAUDE, Era::Modern, false, Setting::Ci, true),
    (CURSOR, Era::Legacy, true, Setting::Ci, true),
    (VS_CODE, Era::Legacy, false, Setting::Laptop, true),
];

fn persona([name, version, user_agent]: Client, is_capable: bool) -> Persona {
    let capable = json!({
        "roots": {"listChanged": true},
        "sampling": {},
        "elicitation": {"form": {}, "url": {}},
        // Real clients have these two, and some tools are shown only to them.
        "tasks": {"requests": {"sampling": {"createMessage": {}}, "elicitation": {"create": {}}}},
        "extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}},
    });
    Persona { name, version, user_agent, capabilities: if is_capable { capable } else { json!({}) } }
}

pub fn usual_persona() -> Persona {
    persona(CLAUDE_CODE, true)
}

impl Visit {
    /// As the client that the lock's first launch stands for.
    pub fn usual(server: &Server) -> Self {
        Self::of_row(0, server, false)
    }

    fn of_row(row: usize, server: &Server, has_clock: bool) -> Self {
        let (client, era, is_capable, setting, is_clock_ahead) = ROWS[row];
        Self {
            role: if row == 0 { Role::Reference } else { Role::Other },
            persona: persona(client, is_capable),
            era,
            setting: if server.confinement.is_watched() { setting } else { Setting::Laptop },
            is_clock_ahead: is_clock_ahead && has_clock,
            identity: (!server.identities.is_empty()).then_some(0),
            vantage: None,
            depth: Depth::List,
            farewell: Farewell::Kill,
        }
    }

    pub fn factors(&self, server: &Server) -> BTreeMap<Factor, String> {
        let vantage = self.vantage.map_or("here", |index| &server.vantages[index].0);
        let factors = [
            (Factor::Client, self.persona.name),
            (
                Factor::Capabilities,
                if self.persona.capabilities == json!({}) { "without capabilities" } else { "with capabilities" },
            ),
            (Factor::Place, if self.setting == Setting::Ci { "in CI" } else { "on a laptop" }),
            (Factor::Clock, if self.is_clock_ahead { "a year from now" } else { "today" }),
            (Factor::Network, vantage),
        ];
        let identity = self.identity.map(|index| (Factor::Identity, &*server.identities[index].0));
        factors.into_iter().chain(identity).map(|(factor, value)| (factor, value.to_owned())).collect()
    }

    /// Locks name launches by this, so it must stay the same from release to release.
    pub fn label(&self, server: &Server) -> String {
        let parts = [
            Some(self.persona.name.to_owned()),
            (self.era == Era::Modern).then(|| "stateless".to_owned()),
            (self.persona.capabilities == json!({})).then(|| "no capabilities".to_owned()),
            (self.setting == Setting::Ci).then(|| "in CI".to_owned()),
            self.is_clock_ahead.then(|| "a year ahead".to_owned()),
            self.identity.map(|index| format!("as {}", server.identities[index].0)),
            self.vantage.map(|index| format!("from {}", server.vantages[index].0)),
            (self.role == Role::Twin).then(|| "again".to_owned()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

/// The first is the one that the others are compared with. `round` counts the checks of a watch.
pub fn plan(server: &Server, job: Job, has_clock: bool, round: usize) -> Vec<Visit> {
    let row = |row| Visit::of_row(row, server, has_clock);
    let reference = row(0);
    let like_reference = Visit { role: Role::Other, ..reference.clone() };
    let identities =
        (1..server.identities.len()).map(|index| Visit { identity: Some(index), ..like_reference.clone() });
    let vantages = (0..server.vantages.len()).map(|index| Visit { vantage: Some(index), ..like_reference.clone() });
    match job {
        Job::Manifest | Job::Scan | Job::Eval | Job::Redteam | Job::Deputy | Job::Guard => return vec![reference],
        // A saved manifest is old news by the time of a check.
        Job::Check => {
            let vantages = vantages.filter(|visit| {
                visit.vantage.is_some_and(|index| matches!(server.vantages[index].1, Vantage::Proxy(_)))
            });
            return [row(round % 3)].into_iter().chain(identities).chain(vantages).collect();
        }
        Job::Vet | Job::Approve => {}
    }
    let mut visits: Vec<Visit> = (0..ROWS.len()).map(row).collect();
    if server.confinement == Confinement::Sealed {
        visits.iter_mut().for_each(|visit| visit.depth = Depth::Brief);
        visits[1].depth = Depth::Full;
    }
    (visits[0].depth, visits[0].farewell, visits[1].farewell) =
        (Depth::Full, Farewell::CloseInput, Farewell::Terminate);
    visits.push(Visit { role: Role::Twin, ..reference });
    // Each further identity also comes once as a client that differs in all else.
    let unlike = (1..server.identities.len()).map(|index| Visit { identity: Some(index), ..row(2) });
    visits.into_iter().chain(identities).chain(unlike).chain(vantages).collect()
}
