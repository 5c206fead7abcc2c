//! What a server in the sandbox may send, and where to.

use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use pruefstand_checks::Sentry;
use pruefstand_core::network::{Data, Request};
use pruefstand_core::{Destination, Observation, Observer};
use pruefstand_sandbox::network::{Forwarder, Responder, Response, json_response};

use crate::audit::Decision;
use crate::journal::Parties;
use crate::{Journal, lock};

/// What a post shares with the sandbox's network.
pub struct Watch {
    pub parties: Parties,
    pub journal: Journal,
    pub sentry: Mutex<Sentry>,
    /// Why a request was stopped since the last answer. The server may claim success all the same.
    pub stopped: Mutex<Option<String>>,
}

pub struct Border {
    pub watch: Arc<Watch>,
    pub forwarder: Forwarder,
}

impl Border {
    fn objects_to(&self, seen: &Observation) -> bool {
        let Watch { parties, journal, sentry, stopped } = &*self.watch;
        let findings = lock(sentry).outgoing(seen);
        for finding in &findings {
            let mut stopped = lock(stopped);
            *stopped = Some(journal.finding(parties, "request", finding, Decision::Blocked));
        }
        !findings.is_empty()
    }

    fn is_approved(&self, to: &Destination) -> bool {
        let is_approved = self.forwarder.relays(to);
        if !is_approved {
            let reason = format!("{to} is not among its approved hosts");
            self.watch.journal.deed(&self.watch.parties, ("request", ""), Decision::Blocked, &reason, "");
        }
        is_approved
    }
}

impl Responder for Border {
    fn takes(&self, _: &Request) -> bool {
        true
    }

    fn respond(&self, request: Request, _: Observer) -> BoxFuture<'_, Response> {
        if !self.is_approved(&request.to)
            || !self.is_approved(&request.addressee())
            || self.objects_to(&Observation::Request(request.clone()))
        {
            let refusal = serde_json::json!({"error": "The request was blocked by policy."});
            return Box::pin(std::future::ready(json_response(403.try_into().unwrap_or_default(), &refusal)));
        }
        let watch = self.watch.clone();
        self.forwarder.respond(request, Arc::new(move |contacts| drop(lock(&watch.sentry).outgoing(&contacts))))
    }

    fn relays(&self, to: &Destination) -> bool {
        self.is_approved(to)
    }

    fn admits(&self, data: &Data) -> bool {
        !self.objects_to(&Observation::Data(data.clone()))
    }

    fn is_for_production(&self) -> bool {
        true
    }
}
