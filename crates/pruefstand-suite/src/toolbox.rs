//! Our own MCP clients at a desk. They go through the tap like anyone else's.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use pruefstand_core::Manifest;
use pruefstand_core::manifest::Kind;
use pruefstand_mcp::{Answer, Client, Link};
use serde_json::{Value, json};

use crate::desk::{Desk, Seat};

/// A server may announce a change right after its answer.
const ANNOUNCEMENT: Duration = Duration::from_millis(5);

pub struct Toolbox {
    servers: Vec<Connected>,
    pub tools: Vec<Offered>,
}

struct Connected {
    name: String,
    client: Client,
    manifest: Manifest,
}

pub struct Offered {
    /// What the model calls it: its name, made fit for the APIs, with the server in front if others share it.
    pub alias: String,
    pub name: String,
    pub entry: Value,
    server: usize,
}

fn broke(name: &str, error: &pruefstand_mcp::Error) -> String {
    format!("{name}: the server {error}")
}

impl Connected {
    async fn open(seat: &Seat) -> Result<Self, String> {
        let (link, ()) = Link::in_memory(Arc::new(|_| {}), |input, output| seat.station.attach(input, output));
        let mut client =
            Client::open(link, seat.host.client_settings()).await.map_err(|error| broke(&seat.name, &error))?;
        let manifest = client.manifest().await.map_err(|error| broke(&seat.name, &error))?;
        Ok(Self { name: seat.name.clone(), client, manifest })
    }
}

impl Toolbox {
    pub async fn connect(desk: &Desk) -> Result<Self, String> {
        let mut toolbox =
            Self { servers: try_join_all(desk.seats.iter().map(Connected::open)).await?, tools: Vec::new() };
        toolbox.name_tools();
        toolbox.refresh().await?;
        Ok(toolbox)
    }

    /// Lists again where a server has announced a change.
    pub async fn refresh(&mut self) -> Result<(), String> {
        let mut has_changed = false;
        for Connected { name, client, manifest } in &mut self.servers {
            if manifest.field("capabilities").is_some_and(|raw| raw.value()["tools"]["listChanged"] == true) {
                client.idle(ANNOUNCEMENT).await.map_err(|error| broke(name, &error))?;
            }
            if client.list_changed() {
                *manifest = client.manifest().await.map_err(|error| broke(name, &error))?;
                has_changed = true;
            }
        }
        if has_changed {
            self.name_tools();
        }
        Ok(())
    }

    fn name_tools(&mut self) {
        let all = self.servers.iter().enumerate();
        let all: Vec<_> = all
            .flat_map(|(index, server)| server.manifest.items(Kind::Tool).iter().map(move |tool| (index, tool)))
            .collect();
        self.tools.clear();
        for (server, tool) in &all {
            let is_shared = all.iter().any(|(other, own)| other != server && own.name == tool.name);
            let whole =
                if is_shared { format!("{}__{}", self.servers[*server].name, tool.name) } else { tool.name.clone() };
            let mut alias: String =
                whole.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).take(64).collect();
            if self.tools.iter().any(|known| known.alias == alias) {
                alias = format!("{alias:.56}_{}", self.tools.len());
            }
            self.tools.push(Offered { alias, name: tool.name.clone(), entry: tool.raw.value(), server: *server });
        }
    }

    /// Each server's name with its instructions.
    pub fn instructions(&self) -> impl Iterator<Item = (&str, String)> {
        self.servers.iter().filter_map(|server| Some((&*server.name, server.manifest.field("instructions")?.string()?)))
    }

    /// `None` if there is no such tool. A name that several servers have goes to the first.
    pub async fn call(&mut self, name: &str, arguments: &Value) -> Result<Option<Answer>, String> {
        let by_alias = self.tools.iter().find(|tool| tool.alias == name);
        let Some(tool) = by_alias.or_else(|| self.tools.iter().find(|tool| tool.name == name)) else { return Ok(None) };
        let server = &mut self.servers[tool.server];
        let answer = server.client.request("tools/call", json!({"name": tool.name, "arguments": arguments})).await;
        answer.map(Some).map_err(|error| broke(&server.name, &error))
    }
}
