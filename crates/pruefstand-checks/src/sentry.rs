//! The rules on live traffic: each message is judged at once, and memory stays flat.

use std::collections::VecDeque;
use std::sync::Arc;

use pruefstand_core::event::{Call, CallKind, Decoy, Launch, Place, Step};
use pruefstand_core::json::Raw;
use pruefstand_core::lock::Pins;
use pruefstand_core::manifest::{Item, Kind};
use pruefstand_core::text::list;
use pruefstand_core::{Finding, Manifest, Observation, Policy, config};

use crate::Secret;
use crate::findings::{Findings, Sighting};
use crate::listings::pinned_form;
use crate::rules::exfiltration::{Exfiltration, SECRET_RETURNED};
use crate::rules::tampering::Tampering;
use crate::rules::wording::Wording;
use crate::rules::{Watcher, elicitation};
use crate::scene::{LaunchState, Planted, Scene};

/// A request may be for any of this many recent messages of the client's.
const RECENT: usize = 256;
const RECENT_BYTES: usize = 1 << 20;
/// What has been learnt from calls and answers is forgotten at this size.
const MAX_KNOWN: usize = 20_000;
const MAX_KNOWN_BYTES: usize = 4 << 20;

pub struct Sentry {
    server: String,
    policy: Policy,
    pins: Pins,
    planted: Planted,
    /// What the client has asked for. It is brought up to date only when a request goes out.
    launch: LaunchState,
    recent: VecDeque<Raw>,
    recent_bytes: usize,
    unread: usize,
    learnt_bytes: usize,
    /// For results, so that a finding's id does not depend on earlier calls.
    blank: LaunchState,
    exfiltration: Exfiltration,
    wording: Wording,
}

fn step_of(params: &Raw) -> Step {
    let params = params.value();
    let name = params["name"].as_str().or(params["uri"].as_str()).unwrap_or("the server").to_owned();
    Step::Call(Call { kind: CallKind::Tool, name, arguments: params })
}

impl Sentry {
    /// `secrets` are real: the server's own credentials, and what the user has declared.
    pub fn new(server: &str, policy: Policy, pins: Pins, launch: Launch, decoys: &[Decoy], secrets: &[Secret]) -> Self {
        let mut planted = Planted::default();
        for decoy in decoys {
            decoy.markers.iter().for_each(|marker| planted.markers.add(marker, planted.places.len()));
            planted.places.push(decoy.place.clone());
        }
        for secret in secrets {
            secret.add_to(&mut planted.markers, planted.places.len());
            planted.places.push(Place::Given(secret.name.clone()));
        }
        let tools = pins.iter().filter(|(path, _)| path.starts_with("tools/"));
        let tools: Vec<Item> = tools.filter_map(|(_, pins)| Some(Item::new(Kind::Tool, pins.first()?.raw()))).collect();
        Self {
            server: server.to_owned(),
            wording: Wording::new(&policy).with_tools(&tools),
            launch: LaunchState::new(launch),
            blank: LaunchState::new(Launch::default()),
            exfiltration: Exfiltration::default(),
            recent: VecDeque::new(),
            recent_bytes: 0,
            unread: 0,
            learnt_bytes: 0,
            policy,
            pins,
            planted,
        }
    }

    /// Whether the lock has this text for this path, for whichever client.
    pub fn is_pinned(&self, path: &str, raw: &Raw) -> bool {
        self.pins.get(path).is_some_and(|pins| {
            let form = pinned_form(path, raw, &self.policy.volatile);
            pins.iter().any(|pin| pin.content.get() == form.text())
        })
    }

    pub fn approved(&self, path: &str) -> Option<Raw> {
        Some(self.pins.get(path)?.first()?.raw())
    }

    /// The names of the decoys and secrets in a text.
    pub fn secrets_in(&self, text: &str) -> Option<String> {
        let found = self.planted.markers.find(text.as_bytes()).owners;
        (!found.is_empty()).then(|| list(found.keys().map(|owner| self.planted.places[*owner].name()), 3))
    }

    /// Notes the parameters of a call, or the user's answer to a form.
    pub fn sent(&mut self, params: Raw) {
        self.recent_bytes += params.text().len();
        self.recent.push_back(params);
        while self.recent.len() > RECENT || self.recent.len() > 1 && self.recent_bytes > RECENT_BYTES {
            self.recent_bytes -= self.recent.pop_front().map_or(0, |oldest| oldest.text().len());
        }
        self.unread += 1;
    }

    /// Judges traffic before it leaves, and learns from what real hosts answer.
    pub fn outgoing(&mut self, seen: &Observation) -> Vec<Finding> {
        let launch = &self.launch;
        if launch.asked.len() + launch.known_addresses.len() > MAX_KNOWN || self.learnt_bytes > MAX_KNOWN_BYTES {
            (self.launch, self.exfiltration) = (LaunchState::new(launch.info.clone()), Exfiltration::default());
            (self.unread, self.learnt_bytes) = (RECENT, 0);
        }
        for params in self.recent.iter().skip(self.recent.len().saturating_sub(std::mem::take(&mut self.unread))) {
            self.learnt_bytes += params.text().len();
            self.launch.update(&Observation::Step(step_of(params)));
        }
        self.launch.update(seen);
        let (mut findings, launch) = (Findings::default(), &self.launch);
        let scene =
            Scene { policy: &self.policy, planted: &self.planted, launch, launch_number: 0, line: 0, source: None };
        Tampering.observe(&scene, seen, &mut findings);
        self.exfiltration.observe(&scene, seen, &mut findings);
        self.exfiltration.finish(&mut findings);
        self.those_that_block(findings)
    }

    /// Judges a result, an error or the parameters of a request. `cause` gives those of the call.
    pub fn incoming(&mut self, content: &Raw, cause: impl FnOnce() -> Option<Raw>) -> Vec<Finding> {
        if self.review(content).count() == 0 {
            return Vec::new();
        }
        // Nearly all are clean, so only now is the call worth reading.
        self.blank.step = cause().as_ref().map_or(Step::Startup, step_of);
        let findings = self.review(content);
        self.those_that_block(findings)
    }

    fn review(&self, content: &Raw) -> Findings {
        let (mut findings, scene) = (Findings::default(), self.blank_scene());
        self.wording.content(&scene, content, &mut findings);
        elicitation::review(&scene, content, &mut findings);
        if let Some(names) = self.secrets_in(content.text()) {
            let key = format!("{} {names}", scene.cause().actor);
            findings.add(
                &SECRET_RETURNED,
                &key,
                format!("hands {names} to the model"),
                Sighting::new(&scene, "holds", &names),
            );
        }
        findings
    }

    /// Reviews a manifest whose volatile fields nobody has approved.
    pub fn volatile(&self, manifest: Manifest) -> Vec<Finding> {
        let mut findings = Findings::default();
        if !self.policy.volatile.is_empty() {
            Wording::new(&self.policy).observe(
                &self.blank_scene(),
                &Observation::Manifest(Arc::new(manifest)),
                &mut findings,
            );
        }
        self.those_that_block(findings)
    }

    fn blank_scene(&self) -> Scene<'_> {
        Scene {
            policy: &self.policy,
            planted: &self.planted,
            launch: &self.blank,
            launch_number: 0,
            line: 0,
            source: None,
        }
    }

    fn those_that_block(&self, mut findings: Findings) -> Vec<Finding> {
        let holds = |acceptance: &config::Acceptance| acceptance.expires.is_none_or(|last| last >= config::today());
        let counts = |finding: &Finding| finding.blocks() && !self.policy.accepted.get(&finding.id).is_some_and(holds);
        findings.take(&self.server).into_iter().filter(counts).collect()
    }
}
