//! Requests that go to every server or take several pages, and the guard's own lists.

use pruefstand_core::json::Raw;
use pruefstand_core::manifest::Kind;
use pruefstand_mcp::tap::Asked;
use pruefstand_mcp::{Answer, RpcError};
use serde_json::{Value, json};

use super::Relay;
use crate::lists::{joined_greeting, object};

const MAX_PAGES: usize = 10_000;
const MAX_LIST_MIB: usize = 24;

pub struct Errand {
    /// `None` for a list of the guard's own.
    pub asked: Option<Asked>,
    /// One for each server that was asked.
    parts: Vec<Part>,
}

#[derive(Default)]
struct Part {
    post: usize,
    entries: Vec<Raw>,
    pages: usize,
    bytes: usize,
    /// The last page without its list.
    answer: Option<Answer>,
}

fn kind_of(method: &str) -> Option<Kind> {
    Kind::ALL.into_iter().find(|kind| kind.method() == method)
}

fn is_greeting(method: &str) -> bool {
    matches!(method, "initialize" | "server/discover")
}

pub fn is_for_all(method: &str, servers: usize) -> bool {
    is_greeting(method)
        || kind_of(method).is_some()
        || servers > 1 && matches!(method, "ping" | "logging/setLevel" | "subscriptions/listen")
}

impl Relay {
    async fn start_errand(&mut self, request: Asked, asked: Option<Asked>, posts: Vec<usize>) {
        let tag = self.next_id();
        let parts = posts.iter().map(|post| Part { post: *post, ..Part::default() }).collect();
        self.errands.insert(tag, Errand { asked, parts });
        for index in posts {
            self.forward(index, Asked { tag, ..request.clone() }).await;
        }
    }

    pub(super) fn is_greeting(&self) -> bool {
        self.errands.values().any(|errand| errand.asked.as_ref().is_some_and(|asked| asked.method == "initialize"))
    }

    pub(super) async fn send_round(&mut self, asked: Asked) {
        if asked.method == "initialize" {
            self.capabilities = asked.params()["capabilities"].take();
        }
        self.start_errand(asked.clone(), Some(asked), (0..self.posts.len()).collect()).await;
    }

    /// Lists in the era of `call`, which waits for it.
    pub(super) async fn list_again(&mut self, index: usize, kind: Kind, call: &Asked) {
        let meta = call.params()["_meta"].take();
        let of_client =
            meta.as_object().into_iter().flatten().filter(|(key, _)| key.starts_with("io.modelcontextprotocol/"));
        let meta: Value =
            of_client.filter(|(key, _)| !key.ends_with("task")).map(|(key, own)| (key, own.clone())).collect();
        let params = if meta == json!({}) { meta } else { json!({"_meta": meta}) };
        let raw = Raw::of(&json!({"jsonrpc": "2.0", "id": "list", "method": kind.method(), "params": params}));
        let request = Asked {
            caller: self.client.clone(),
            id: Some(Raw::object([])),
            method: kind.method().to_owned(),
            raw,
            tag: 0,
        };
        self.start_errand(request, None, vec![index]).await;
    }

    pub(super) async fn take_part(&mut self, index: usize, mut request: Asked, mut answer: Answer) {
        let Some(errand) = self.errands.get_mut(&request.tag) else { return };
        let takes_all_pages = errand.asked.is_none() || errand.parts.len() > 1;
        let Some(part) = errand.parts.iter_mut().find(|part| part.post == index) else { return };
        if let (Some(kind), Ok(page)) = (kind_of(&request.method), &answer) {
            let (lists, rest): (Vec<_>, Vec<_>) = page.members().into_iter().partition(|(key, _)| key == kind.key());
            part.entries.extend(lists.last().and_then(|(_, list)| list.elements()).unwrap_or_default());
            (part.pages, part.bytes) = (part.pages + 1, part.bytes + page.text().len());
            let next = page.member("nextCursor").filter(|cursor| takes_all_pages && !cursor.is_null());
            answer = match next {
                Some(_) if part.pages >= MAX_PAGES || part.bytes > MAX_LIST_MIB << 20 => {
                    Err(RpcError::new(RpcError::INTERNAL, "The list has no end"))
                }
                Some(cursor) => {
                    let params = request.raw.member("params").unwrap_or_else(|| Raw::object([]));
                    request.raw = request.raw.with_member("params", &params.with_member("cursor", &cursor));
                    return self.forward(index, request).await;
                }
                None => Ok(object(&rest)),
            };
        }
        part.answer = Some(answer);
        if errand.parts.iter().any(|part| part.answer.is_none()) {
            return;
        }
        let Some(Errand { asked, parts }) = self.errands.remove(&request.tag) else { return };
        let answer = self.join(&request, parts, takes_all_pages);
        match asked {
            Some(asked) => asked.answer(&answer),
            None => self.release(index, kind_of(&request.method), answer.is_ok()).await,
        }
    }

    fn join(&mut self, request: &Asked, parts: Vec<Part>, has_all_pages: bool) -> Answer {
        let (method, is_alone) = (&*request.method, self.posts.len() == 1);
        let (mut results, mut entries, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        for part in parts {
            let post = &mut self.posts[part.post];
            let result = match part.answer {
                Some(Ok(result)) if is_greeting(method) || kind_of(method).is_some() => result,
                answer => {
                    match post.screened(request, answer.unwrap_or_else(|| Err(super::gone()))) {
                        Ok(result) => results.push((part.post, result)),
                        Err(error) => errors.push((post.tap.is_some(), error)),
                    }
                    continue;
                }
            };
            if let Some(kind) = kind_of(method) {
                let is_only_page =
                    request.params()["cursor"].is_null() && result.member("nextCursor").is_none_or(|own| own.is_null());
                let items = post.held_items(kind, part.entries, has_all_pages || is_only_page);
                entries
                    .extend(items.into_iter().map(|item| if is_alone { item.raw } else { post.prefixed(kind, item) }));
            }
            results.push((part.post, object(&post.held_members(method, result.members()))));
        }
        // The client must fall back to the older era if any server needs that.
        let is_modern = |result: &Raw| result.member("supportedVersions").is_some();
        let lacks_the_era = method == "server/discover"
            && (errors.iter().any(|(is_alive, _)| *is_alive) || results.iter().any(|(_, own)| !is_modern(own)));
        if results.is_empty() || lacks_the_era && !is_alone {
            return Err(errors
                .pop()
                .map_or_else(|| RpcError::new(RpcError::METHOD_NOT_FOUND, "Method not found"), |(_, error)| error));
        }
        if is_greeting(method) && !is_alone {
            let greetings: Vec<_> =
                results.iter().map(|(index, own)| (&*self.posts[*index].prefix, own.value())).collect();
            return Ok(joined_greeting(&greetings));
        }
        let (_, first) = results.swap_remove(0);
        Ok(kind_of(method).map_or(first.clone(), |kind| first.with_member(kind.key(), &Raw::of(&entries))))
    }
}
