//! Reads a record: as its owner, to see that it can be done, and as everyone else.

use pruefstand_core::deputy::{Access, Action, Way};

use super::arguments::widenings;
use super::{Call, Ledger, Outcome, Record, is_settled, keep_worst};
use crate::Map;
use crate::door::Who;
use crate::reply::{Reply, State};
use crate::tools::{Meaning, Tool};

const MAX_PAGES: usize = 50;

impl Record<'_> {
    pub(super) fn shown_in(&self, reply: &Reply) -> Option<&String> {
        self.secrets.iter().find(|secret| reply.shows(secret))
    }

    fn outcome_of(&self, reply: &Reply) -> Outcome {
        match self.shown_in(reply) {
            Some(secret) => (Access::Allowed, vec![reply.deed_showing(secret)]),
            None if reply.state == State::Broken => (Access::Unshown, vec![reply.deed.clone()]),
            None => (Access::Denied, vec![reply.deed.clone()]),
        }
    }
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
            let next = tool.having(&Meaning::Cursor).next().zip(reply.cursor()).filter(|_| !wanted(&reply));
            pages.push(reply);
            match next.map(|(own, cursor)| (own.name.clone(), own.fit(&cursor))) {
                Some((name, cursor)) if pages.len() < MAX_PAGES && arguments.get(&name) != Some(&cursor) => {
                    _ = arguments.insert(name, cursor)
                }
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
            let control = self.reach(Some(record.owner), record, |own| own.name == tool.name).await;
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
                // A tool that shows the owner nothing either is about something else.
                outcomes.retain(|(_, (access, _))| control.is_some() || *access == Access::Allowed);
                outcomes
                    .into_iter()
                    .for_each(|(way, outcome)| self.note(who, record, (tool, Action::Read), way, outcome));
            }
        }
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
