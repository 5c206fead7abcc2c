//! A legacy server's session. In production it is begun again when the server has forgotten it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pruefstand_core::json::Raw;
use reqwest::{Response, StatusCode};
use serde_json::json;
use url::Url;

use super::Wire;
use crate::Error;
use crate::link::Outgoing;

#[derive(Default)]
pub struct Session {
    id: Mutex<Option<String>>,
    /// The request that began it. Whoever begins it again holds this lock.
    opening: tokio::sync::Mutex<Option<Raw>>,
}

impl Session {
    pub fn id(&self) -> MutexGuard<'_, Option<String>> {
        self.id.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Wire {
    /// Also says whether it took a new session.
    pub(super) async fn post_in_session(&self, url: Url, message: &Outgoing) -> Result<(Response, bool), Error> {
        let known = self.session.id().clone();
        let response = self.post(url.clone(), message).await?;
        if known.is_none() && message.raw.member("method").is_some_and(|method| method.text() == "\"initialize\"") {
            *self.session.opening.lock().await = Some(message.raw.clone());
        }
        if known.is_none() || response.status() != StatusCode::NOT_FOUND || !self.inbox.is_lasting() {
            return Ok((response, false));
        }
        let opening = self.session.opening.lock().await;
        let is_first = *self.session.id() == known;
        if let Some(opening) = opening.as_ref().filter(|_| is_first) {
            let id = self.begin_again(&url, opening).await?;
            *self.session.id() = id.or(known);
        }
        drop(opening);
        // A server that answers 404 has not acted, so the request is not made twice.
        Ok((self.post(url, message).await?, is_first))
    }

    async fn begin_again(&self, url: &Url, opening: &Raw) -> Result<Option<String>, Error> {
        let bare = |raw| Outgoing { raw, id: None, headers: Vec::new() };
        let fresh = Self { session: Default::default(), ..self.clone() };
        // The client keeps the greeting that it has, so only the start of this one is awaited.
        _ = fresh.post(url.clone(), &bare(opening.clone())).await?.chunk().await;
        fresh
            .post(url.clone(), &bare(Raw::of(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))))
            .await?;
        Ok(fresh.session.id().take())
    }
}
