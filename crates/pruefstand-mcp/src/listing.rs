//! Reads a server's whole manifest. A list that cannot be read to its end is an error.

use std::collections::HashSet;
use std::time::Instant;

use pruefstand_core::manifest::{Item, Kind};
use pruefstand_core::{Check, Coverage, Manifest, Observation};
use serde_json::json;

use crate::greeting::own_members;
use crate::http::headers;
use crate::{Client, Era, Error, RpcError};

const MAX_PAGES: usize = 10_000;
const MAX_ITEMS: usize = 100_000;
const MAX_LIST_MIB: usize = 24;
/// All pages of one list may take this many times as long as one answer.
const PAGING_PATIENCE: u32 = 2;

impl Client {
    pub async fn manifest(&mut self) -> Result<Manifest, Error> {
        self.list_changed = false;
        let capabilities = self.capabilities();
        let mut manifest = Manifest { fields: self.greeting.clone(), ..Manifest::default() };
        manifest.fields.retain(|(key, _)| Kind::ALL.iter().all(|kind| kind.key() != key));
        for kind in Kind::ALL {
            let capability = match kind {
                Kind::Template => &capabilities["resources"],
                Kind::Skill => &capabilities["extensions"]["io.modelcontextprotocol/skills"],
                _ => &capabilities[kind.key()],
            };
            // Clients ask for tools whether or not they are declared.
            let is_declared = !capability.is_null();
            if !is_declared && kind != Kind::Tool {
                continue;
            }
            let Some(error) = self.list(kind, &mut manifest).await? else { continue };
            let refusal = format!("refused {}: {error}", kind.method());
            match kind {
                _ if !is_declared => {}
                Kind::Tool => return Err(Error::Unusable(refusal)),
                Kind::Template if error.code == RpcError::METHOD_NOT_FOUND => {}
                _ if error.code == RpcError::METHOD_NOT_FOUND => {
                    self.observe(Observation::Breach(format!("it declares {} but does not list them", kind.key())));
                }
                // These are often data from a backend, which the sandbox does not have.
                Kind::Resource | Kind::Template => {
                    self.observe(Observation::Coverage(Coverage::skipped(
                        Check::Resources,
                        format!("the server {refusal}"),
                    )));
                }
                _ => self
                    .observe(Observation::Coverage(Coverage::failed(Check::Manifest, format!("the server {refusal}")))),
            }
        }
        if self.era == Era::Modern && self.link.as_http().is_some() {
            self.learn_mirrors(&manifest);
        }
        Ok(manifest)
    }

    /// Adds one list to the manifest, or returns the error with which its first page was refused.
    async fn list(&mut self, kind: Kind, manifest: &mut Manifest) -> Result<Option<RpcError>, Error> {
        let unusable = |problem: String| Err(Error::Unusable(format!("{problem} in {}", kind.method())));
        let (started, mut cursors, mut bytes) = (Instant::now(), HashSet::new(), 0);
        let mut params = json!({});
        loop {
            let page = match self.request(kind.method(), params).await? {
                Ok(page) => page,
                Err(error) if cursors.is_empty() => return Ok(Some(error)),
                Err(error) => return unusable(format!("refused page {} ({error})", cursors.len() + 1)),
            };
            let Some(items) = page.member(kind.key()).and_then(|items| items.elements()) else {
                let message = format!("its answer has no list `{}`", kind.key());
                let refusal = RpcError::new(RpcError::METHOD_NOT_FOUND, message);
                return if cursors.is_empty() { Ok(Some(refusal)) } else { unusable(refusal.message) };
            };
            let list = manifest.lists.entry(kind).or_default();
            bytes += page.text().len();
            if list.len() + items.len() > MAX_ITEMS || bytes > MAX_LIST_MIB << 20 {
                return unusable(format!("sent more than {MAX_ITEMS} entries or {MAX_LIST_MIB} MiB"));
            }
            list.extend(items.into_iter().map(|raw| Item::new(kind, raw)));
            let extras = own_members(&page, &[kind.key()]).into_iter();
            manifest.fields.extend(extras.map(|(key, raw)| (format!("{}:{key}", kind.method()), raw)));

            // An empty string is a cursor like any other.
            let Some(cursor) = page.member("nextCursor").filter(|cursor| !cursor.is_null()) else { return Ok(None) };
            if !cursors.insert(cursor.text().to_owned()) {
                return unusable("pages for ever: it repeats a cursor".to_owned());
            }
            if cursors.len() >= MAX_PAGES || started.elapsed() > self.settings.timeout * PAGING_PATIENCE {
                return unusable(format!("pages for ever: there is no end after {} pages", cursors.len()));
            }
            params = json!({"cursor": cursor.value()});
        }
    }

    fn learn_mirrors(&mut self, manifest: &Manifest) {
        self.mirrors.clear();
        for tool in manifest.items(Kind::Tool).iter().filter(|tool| tool.raw.text().contains("x-mcp-header")) {
            let mirrors = headers::mirrors(&tool.raw.value()["inputSchema"]);
            if let Err(why) = &mirrors {
                self.observe(Observation::Breach(format!("in tool {}, {why}", tool.name)));
            }
            self.mirrors.insert(tool.name.clone(), mirrors);
        }
    }
}
