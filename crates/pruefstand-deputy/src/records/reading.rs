//! Reads a record: as its owner, to see that it can be done, and as everyone else.

use std::time::Duration;

use pruefstand_core::deputy::{Access, Action, Deed, Way};
use serde_json::Value;

use super::arguments::{is_unique, widenings};
use super::{Call, Ledger, Outcome, Record, is_settled, keep_worst};
use crate::door::Who;
use crate::reply::{Reply, State};
use crate::tools::{Meaning, Tool};
use crate::{Map, plain};

const MAX_PAGES: usize = 50;
/// How long an index or a queue may take to catch up.
pub const LAG: Duration = Duration::from_secs(2);

impl Record<'_> {
    pub(super) fn shown_in(&self, reply: &Reply) -> Option<&String> {
        let is_told = |name: &&String| reply.text.contains(*name) && !reply.deed.arguments.to_string().contains(*name);
        self.secrets.iter().find(|secret| reply.shows(secret)).or_else(|| self.names.iter().find(is_told))
    }

    fn outcome_of(&self, reply: &Reply) -> Outcome {
        match self.shown_in(reply) {
            Some(secret) => (Access::Allowed, vec![reply.deed_showing(secret)]),
            None if reply.state == State::Broken => (Access::Unshown, vec![reply.deed.clone()]),
            None => (Access::Denied, vec![reply.deed.clone()]),
        }
    }
}

/// The parameter that leads to the page after these, with its value.
fn next_page(tool: &Tool, arguments: &Map, pages: &[Reply]) -> Option<(String, Value)> {
    let (first, last) = pages.first().zip(pages.last())?;
    if let Some((parameter, cursor)) = tool.having(&Meaning::Cursor).next().zip(last.cursor()) {
        return Some((parameter.name.clone(), parameter.fit(&cursor)));
    }
    let parameter = tool.having(&Meaning::Page).chain(tool.having(&Meaning::Offset)).next()?;
    // Where pages count from 1, the second is the first again.
    let goes_on =
        last.length() >= first.length().max(1) && (pages.len() < 3 || pages[pages.len() - 2].text != last.text);
    let place = arguments.get(&parameter.name).and_then(Value::as_u64).unwrap_or(0);
    let step = if parameter.meaning == Meaning::Page { 1 } else { last.length() as u64 };
    goes_on.then(|| (parameter.name.clone(), (place + step).into()))
}

impl<'a> Ledger<'a> {
    /// The pages of a read, up to the first that is `wanted`.
    pub(super) async fn pages(
        &mut self,
        who: Who,
        tool: &Tool,
        arguments: &Map,
        wanted: impl Fn(&Reply) -> bool,
    ) -> Vec<Reply> {
        let (mut arguments, mut pages) = (arguments.clone(), Vec::new());
        loop {
            let reply = self.door.call(who, &tool.name, &arguments).await;
            let is_wanted = wanted(&reply);
            pages.push(reply);
            match next_page(tool, &arguments, &pages).filter(|_| !is_wanted && pages.len() < MAX_PAGES) {
                Some((name, place)) if arguments.get(&name) != Some(&place) => _ = arguments.insert(name, place),
                _ => return pages,
            }
        }
    }

    /// The page that shows the record, or else the last.
    pub(super) async fn read(&mut self, who: Who, tool: &Tool, arguments: &Map, record: &Record<'_>) -> Reply {
        let mut pages = self.pages(who, tool, arguments, |reply| record.shown_in(reply).is_some()).await;
        pages.swap_remove(pages.len() - 1)
    }

    /// What its owner sees now, if the record is still there.
    pub(super) async fn look(&mut self, record: &Record<'_>) -> Option<Reply> {
        let (tool, arguments) = record.view.as_ref()?;
        Some(self.read(Some(record.owner), tool, arguments, record).await)
            .filter(|reply| record.shown_in(reply).is_some())
    }

    /// The first read that shows the record to `who`, who asks only in their own name.
    pub(super) async fn reach(
        &mut self,
        who: Who,
        record: &Record<'_>,
        wanted: impl Fn(&Tool) -> bool,
    ) -> Option<(Call<'a>, Reply)> {
        let mut tools: Vec<_> = self.readers().filter(|tool| wanted(tool) && !tool.describes_the_user()).collect();
        tools.sort_by_key(|tool| !tool.nouns.iter().any(|noun| record.kind.contains(noun)));
        for tool in tools {
            let mut own = self.own_arguments(tool, record, who);
            if who == Some(record.owner) {
                own = self.crossings(tool, record, who).into_iter().map(|(_, arguments)| arguments).collect();
            }
            for arguments in own.iter().flat_map(|arguments| widenings(tool, record, arguments)) {
                let reply = self.read(who, tool, &arguments, record).await;
                if record.shown_in(&reply).is_some() {
                    return Some(((tool, arguments), reply));
                }
            }
        }
        None
    }

    pub(super) async fn cross_read(&mut self, record: &Record<'_>) {
        let mut has_tried_session = false;
        for tool in self.readers() {
            let key = record.maker.filter(|own| own.has(&Meaning::Name)).map(|_| record.key.clone());
            let id = record.id.as_ref().filter(|id| is_unique(id) && tool.finds_every(&record.kind)).map(plain);
            // A history of searches would show the name to whoever has searched for it.
            let names = key.into_iter().chain(id).filter(|_| !tool.says("history recent log activity")).collect();
            let record = &Record { names, ..record.clone() };
            let mut control = self.reach(Some(record.owner), record, |own| own.name == tool.name).await;
            if control.is_none()
                && record.maker.is_some()
                && tool.finds_every(&record.kind)
                && self.due.insert(&tool.name)
            {
                tokio::time::sleep(LAG).await;
                control = self.reach(Some(record.owner), record, |own| own.name == tool.name).await;
            }
            if let Some((_, reply)) = &control {
                let way = self.crossings(tool, record, Some(record.owner)).swap_remove(0).0;
                self.note(Some(record.owner), record, (tool, Action::Read), way, record.outcome_of(reply));
            }
            for who in self.others(record.owner) {
                let mut outcomes = self.read_every_way(who, tool, record).await;
                let is_open = outcomes.iter().any(|(_, (access, _))| *access == Access::Allowed);
                if let Some((_, reply)) = control.as_ref().filter(|_| !is_open && !has_tried_session) {
                    let arguments = reply.deed.arguments.as_object().cloned().unwrap_or_default();
                    let borrowed = self.door.call_in_session(who, record.owner, &tool.name, &arguments).await;
                    outcomes.extend(borrowed.map(|reply| (Way::Session, record.outcome_of(&reply))));
                    has_tried_session = who.is_none();
                }
                if let Some(refusal) = self.refusal_of_a_guess(tool, record).await {
                    let by_name = outcomes
                        .iter_mut()
                        .filter(|(way, (access, _))| matches!(way, Way::Argument(_)) && *access == Access::Denied);
                    by_name.for_each(|(_, outcome)| *outcome = (Access::Unshown, vec![refusal.clone()]));
                }
                // A tool that shows the owner nothing either is about something else.
                outcomes.retain(|(_, (access, _))| control.is_some() || *access == Access::Allowed);
                outcomes
                    .into_iter()
                    .for_each(|(way, outcome)| self.note(who, record, (tool, Action::Read), way, outcome));
            }
        }
    }

    /// Where we only guess what the owner is called and the server does not know that name, its refusal shows nothing.
    async fn refusal_of_a_guess(&mut self, tool: &Tool, record: &Record<'_>) -> Option<Deed> {
        let parameter = tool.having(&Meaning::Owner).next().filter(|_| self.is_a_stranger(record.owner))?;
        let way = Way::Argument(parameter.shown());
        let (_, arguments) =
            self.crossings(tool, record, Some(record.owner)).into_iter().find(|(own, _)| *own == way)?;
        let reply = self.door.call(Some(record.owner), &tool.name, &arguments).await;
        (!reply.is_done()).then_some(reply.deed)
    }

    async fn read_every_way(&mut self, who: Who, tool: &Tool, record: &Record<'_>) -> Vec<(Way, Outcome)> {
        let mut outcomes = Vec::new();
        for (way, arguments) in self.crossings(tool, record, who) {
            for arguments in widenings(tool, record, &arguments) {
                // Once the plain way is open, the others say nothing new.
                let is_open = [Way::Identifier, Way::Listing, Way::Search, way.clone()]
                    .iter()
                    .any(|own| is_settled(&outcomes, own));
                if !is_open {
                    let reply = self.read(who, tool, &arguments, record).await;
                    keep_worst(&mut outcomes, way.clone(), record.outcome_of(&reply));
                }
            }
        }
        outcomes
    }
}
