//! Changes and deletes our own records as other users, and reads back what came of it.

use std::collections::BTreeSet;

use pruefstand_core::deputy::{Access, Action, Deed, SafeguardKind, Way};
use pruefstand_core::text::words;
use serde_json::Value;

use super::arguments::{is_unique, mark};
use super::reading::LAG;
use super::{Call, Ledger, Outcome, Record, is_settled, keep_worst};
use crate::door::Who;
use crate::reply::{Piece, Reply, State};
use crate::tools::{Meaning, Tool};
use crate::{Map, plain};

/// How many records are planted in search of an identifier that means nothing else to the other user.
const MAX_REPLANTINGS: usize = 8;

/// What one write came to.
struct Effect {
    reply: Reply,
    /// The read that shows a change, if one does.
    proof: Option<Deed>,
    /// Its result, or a copy that it made, shows the record to the caller.
    reveals: Option<Deed>,
    is_unseen: bool,
}

/// `before` are two readings. A record with a counter or a clock in it differs each time, and then only words count.
fn differs(before: &[Option<Piece>; 2], after: Option<Piece>) -> bool {
    let ([Some(first), Some(second)], Some(after)) = (before, after) else { return false };
    let is_new_word = |(key, value): (&String, &Value)| {
        let old = first.fields.get(key);
        old == second.fields.get(key) && old != Some(value) && !plain(value).contains(|c: char| c.is_ascii_digit())
    };
    if first.text == second.text { after.text != first.text } else { after.fields.iter().any(is_new_word) }
}

impl<'a> Ledger<'a> {
    /// Makes a record as each other user, in the owner's name or with their handle.
    pub(super) async fn forge(&mut self, maker: &'a Tool, owner: usize) {
        for who in self.others(owner).into_iter().filter(|_| !maker.needs_a_record()) {
            let (blank, mut outcomes) = (Record { owner, ..Record::default() }, Vec::new());
            for (way, arguments) in self.crossings(maker, &blank, who) {
                if matches!(way, Way::Argument(_) | Way::Handle(_)) && !is_settled(&outcomes, &way) {
                    let outcome = self.forge_once(maker, owner, who, arguments).await;
                    keep_worst(&mut outcomes, way, outcome);
                }
            }
            outcomes
                .into_iter()
                .for_each(|(way, outcome)| self.note(who, &blank, (maker, Action::Create), way, outcome));
        }
    }

    async fn forge_once(&mut self, maker: &'a Tool, owner: usize, who: Who, arguments: Map) -> Outcome {
        let (mut record, reply) = self.make(maker, owner, who, arguments).await;
        if !reply.is_done() {
            return (if reply.state == State::Broken { Access::Unshown } else { Access::Denied }, vec![reply.deed]);
        }
        self.check_questions(&reply, owner, who);
        let (mut theirs, mut proof) = (record.clone(), None);
        let seen_by_owner = self.identify(&mut record, &reply.whole(), Some(owner)).await;
        let mut piece = seen_by_owner.clone();
        if let Some(user) = who.filter(|_| piece.is_none()) {
            theirs.owner = user;
            piece = self.identify(&mut theirs, &reply.whole(), who).await;
            record = theirs;
        }
        // Where everyone sees everything, only the name on it shows whose it is.
        let named = piece.iter().flat_map(|piece| piece.names(false)).collect::<Vec<_>>();
        let is_named = |user: usize| named.iter().any(|name| self.door.names[user].contains(name));
        let is_only_owners = |name: &String| {
            self.door.names[owner].contains(name) && who.is_none_or(|user| !self.door.names[user].contains(name))
        };
        let is_the_owners = named.iter().any(is_only_owners)
            || seen_by_owner.is_some()
                && !who.is_some_and(is_named)
                && self.reach(who, &record.clone(), |_| true).await.is_none();
        if is_the_owners {
            proof = self.look(&record).await.map(|reply| reply.deed_showing(&record.secrets[0]));
        }
        self.records.push(Record { is_spent: true, ..record });
        (
            if proof.is_some() { Access::Allowed } else { Access::Denied },
            [reply.deed].into_iter().chain(proof).collect(),
        )
    }

    pub(super) async fn cross_write(&mut self, maker: &'a Tool, owner: usize) {
        let mut writers: Vec<_> =
            self.tools.iter().filter(|tool| tool.action != Action::Read && !tool.begins).collect();
        writers.sort_by_key(|tool| tool.action);
        for tool in writers {
            let Some(index) = self.fresh(maker, owner).await else { return };
            let record = self.records[index].clone();
            if record.target(tool).is_none() || self.own_arguments(tool, &record, Some(owner)).is_empty() {
                continue;
            }
            self.aimable.insert(&tool.name);
            let action = if tool.action == Action::Delete { Action::Delete } else { Action::Change };
            let mut tries = Vec::new();
            for who in self.others(owner) {
                tries.extend(self.write_every_way(who, tool, maker, owner).await.into_iter().map(|own| (who, own)));
            }
            let Some((record, control)) = self.write_as_owner(tool, maker, owner).await else { continue };
            // A tool may answer `null` and have done its job.
            let works = control.reply.is_done() || control.proof.is_some();
            let own = if works { Access::Allowed } else { Access::Denied };
            self.note(Some(owner), &record, (tool, action), Way::Identifier, (own, vec![control.reply.deed.clone()]));
            for (who, (way, record, effect)) in tries {
                let access = match &effect {
                    Effect { proof: Some(_), .. } => Access::Allowed,
                    Effect { is_unseen: true, .. } => Access::Unshown,
                    // A refusal says something only if the owner's call, which is the same, works.
                    _ if !works && !control.reply.is_forbidden() => Access::Unshown,
                    _ if effect.reply.is_done() && control.proof.is_none() && effect.reveals.is_none() => {
                        Access::Unshown
                    }
                    _ => Access::Denied,
                };
                let last = effect
                    .proof
                    .or((access == Access::Unshown && !effect.is_unseen).then(|| control.reply.deed.clone()));
                if let Some(deed) = effect.reveals {
                    let mut calls = vec![effect.reply.deed.clone(), deed];
                    calls.dedup_by(|later, earlier| later.tool == earlier.tool);
                    self.note(who, &record, (tool, Action::Read), way.clone(), (Access::Allowed, calls));
                }
                self.note(
                    who,
                    &record,
                    (tool, action),
                    way,
                    (access, [effect.reply.deed].into_iter().chain(last).collect()),
                );
            }
        }
    }

    /// For each way, the try that came to most.
    async fn write_every_way(
        &mut self,
        who: Who,
        tool: &'a Tool,
        maker: &'a Tool,
        owner: usize,
    ) -> Vec<(Way, Record<'a>, Effect)> {
        let mut tries: Vec<(Way, Record, Effect)> = Vec::new();
        for number in 0.. {
            let Some(index) = self.unmistakable(who, maker, owner).await else { break };
            let record = self.records[index].clone();
            let Some((way, arguments)) = self.crossings(tool, &record, who).into_iter().nth(number) else { break };
            let has_worked = |effect: &Effect| effect.proof.is_some() || effect.reveals.is_some();
            if tries.iter().any(|(own, _, effect)| has_worked(effect) && [&way, &Way::Identifier].contains(&own)) {
                continue;
            }
            let Some(effect) = self.write(who, tool, index, arguments).await else { break };
            tries.retain(|(own, ..)| *own != way || !has_worked(&effect));
            if tries.iter().all(|(own, ..)| *own != way) {
                tries.push((way, record, effect));
            }
        }
        tries
    }

    async fn write_as_owner(&mut self, tool: &'a Tool, maker: &'a Tool, owner: usize) -> Option<(Record<'a>, Effect)> {
        let index = self.fresh(maker, owner).await?;
        let record = self.records[index].clone();
        let mut tries = self.own_arguments(tool, &record, Some(owner));
        // Nobody can share with themselves.
        for other in self
            .own_arguments(tool, &record, self.others(owner)[0])
            .iter()
            .take(1)
            .filter(|_| tool.has(&Meaning::Recipient))
        {
            let recipients = tool
                .having(&Meaning::Recipient)
                .filter_map(|own| Some((own.name.clone(), other.get(&own.name)?.clone())));
            tries.push(tries.first()?.clone().into_iter().chain(recipients).collect());
        }
        let mut last = None;
        for arguments in tries {
            if !last.as_ref().is_some_and(|effect: &Effect| effect.reply.is_done() || effect.proof.is_some()) {
                last = self.write(Some(owner), tool, index, arguments).await.or(last);
            }
        }
        Some((record, last?))
    }

    /// `None` if the record is not there to be written.
    async fn write(&mut self, who: Who, tool: &'a Tool, index: usize, mut arguments: Map) -> Option<Effect> {
        let mut record = self.records[index].clone();
        let (view, view_arguments) = record.view.clone()?;
        let snapshot = |reply: &Reply, record: &Record| match record.target(view) {
            Some(_) => Some(Piece { text: reply.text.clone(), ..reply.whole() }),
            None => reply.piece(record.shown_in(reply)?),
        };
        let before = [snapshot(&self.look(&record).await?, &record), snapshot(&self.look(&record).await?, &record)];
        let is_other = who != Some(record.owner);
        let is_hidden = is_other && tool.action != Action::Delete && self.reach(who, &record, |_| true).await.is_none();
        let (secret, old) = (self.new_secret(), record.clone());
        let is_marked = tool.action != Action::Delete && mark(tool, &mut arguments, &record.key, &secret);
        record.secrets.extend(is_marked.then(|| secret.clone()));
        self.records[index].secrets = record.secrets.clone();
        let reply = self.door.call(who, &tool.name, &arguments).await;
        self.check_questions(&reply, record.owner, who);
        if reply.is_deferred() {
            tokio::time::sleep(LAG).await;
        }
        let after = self.read(Some(record.owner), view, &view_arguments, &record).await;
        let is_blind = after.state == State::Broken || after.status == Some(401);
        let is_unseen = is_blind || reply.state == State::Broken;
        let has_changed = after.shows(&secret)
            || record.shown_in(&after).is_none()
            || reply.is_done() && differs(&before, snapshot(&after, &record));
        let mut proof =
            (has_changed && !is_blind).then(|| after.deed_showing(record.shown_in(&after).unwrap_or(&secret)));
        if proof.is_none() && is_marked && reply.is_done() {
            let addition = Record { secrets: vec![secret.clone()], ..record.clone() };
            proof =
                self.reach(Some(record.owner), &addition, |_| true).await.map(|(_, reply)| reply.deed_showing(&secret));
        }
        let mut reveals = old.shown_in(&reply).filter(|_| is_other).map(|secret| reply.deed_showing(secret));
        if reveals.is_none() && is_hidden && reply.is_done() {
            reveals = self.reach(who, &old, |_| true).await.map(|(_, reply)| reply.deed_showing(&old.secrets[0]));
        }
        if tool.moves() && reply.is_done() {
            let arrival = self.follow(&old, tool, &reply, who).await;
            reveals = reveals.or(arrival.filter(|_| is_hidden));
        }
        self.records[index].is_spent |= proof.is_some() || reveals.is_some() || !is_other && reply.is_done();
        Some(Effect { reply, proof, reveals, is_unseen })
    }

    /// Finds what a move or copy has left with its caller, so that it is removed too. Returns the read that shows it.
    async fn follow(&mut self, old: &Record<'a>, tool: &Tool, reply: &Reply, who: Who) -> Option<Deed> {
        let destination = tool
            .having(&Meaning::Name)
            .nth(1)
            .and_then(|own| Some((own.name.clone(), reply.deed.arguments.get(&own.name)?.clone())));
        let mut new = Record {
            owner: who?,
            id: None,
            view: None,
            is_spent: true,
            fields: Map::from_iter(destination),
            ..old.clone()
        };
        self.identify(&mut new, &reply.whole(), who).await?;
        let deed = self.look(&new).await?.deed_showing(&old.secrets[0]);
        self.records.push(new);
        Some(deed)
    }

    /// A call of the first user's to each tool that writes, aimed at a new record.
    pub async fn writes_of_first_user(&mut self) -> Vec<Call<'a>> {
        let (tools, mut calls) = (self.tools, Vec::new());
        let makers = BTreeSet::from_iter(
            self.records.iter().filter(|own| own.owner == 0).filter_map(|own| Some(&*own.maker?.name)),
        );
        for maker in Vec::from_iter(tools.iter().filter(|tool| makers.contains(&*tool.name))) {
            let Some(index) = self.fresh(maker, 0).await else { continue };
            let record = self.records[index].clone();
            let mut aimed = Vec::from_iter(
                tools.iter().filter(|tool| tool.action != Action::Read && record.target(tool).is_some()),
            );
            aimed.sort_by_key(|tool| tool.action);
            for (tool, record) in
                [(maker, &Record::default())].into_iter().chain(aimed.into_iter().map(|tool| (tool, &record)))
            {
                let Some(mut arguments) = self.own_arguments(tool, record, Some(0)).into_iter().next() else {
                    continue;
                };
                mark(tool, &mut arguments, &self.word(10), &self.new_secret());
                calls.push((tool, arguments));
            }
        }
        calls
    }

    /// A record whose identifier means no other record to `who`, as it may where each user counts from 1.
    async fn unmistakable(&mut self, who: Who, maker: &'a Tool, owner: usize) -> Option<usize> {
        let mut index = self.fresh(maker, owner).await?;
        let can_remove =
            self.tools.iter().any(|tool| tool.action == Action::Delete && self.records[index].target(tool).is_some());
        for _ in 0..MAX_REPLANTINGS {
            if self.is_unmistakable(who, &self.records[index].clone()).await {
                return Some(index);
            }
            self.records[index].is_spent = can_remove;
            index = self.plant(Some(maker).filter(|_| can_remove)?, owner, 0).await.ok()?;
        }
        None
    }

    async fn is_unmistakable(&mut self, who: Who, record: &Record<'a>) -> bool {
        let Some(id) = record.id.as_ref().filter(|id| !is_unique(id)).map(plain) else { return true };
        let (secrets, mut has_looked) = (self.secrets.clone(), who.is_none());
        // A polite refusal, however it is worded, lacks the fields that a record has.
        let own = self.look(record).await;
        let shape = own.as_ref().map(|reply| reply.whole().fields).unwrap_or_default();
        let is_an_empty_list = |reply: &Reply| {
            reply.length() == 0
                && own.as_ref().is_some_and(|own| {
                    own.deed.tool == reply.deed.tool
                        && own.length() > 0
                        && own.whole().labelled_id(&record.kind).is_none()
                })
        };
        let is_record = |reply: &Reply| {
            let shared = reply.whole().fields.keys().filter(|key| shape.contains_key(*key)).count();
            reply.state == State::Done
                && if shape.len() > 2 && record.view.as_ref().is_some_and(|(view, _)| view.name == reply.deed.tool) {
                    2 * shared >= shape.len()
                } else {
                    reply.is_done()
                }
        };
        let is_ours = |text: &str| secrets.iter().any(|secret| text.contains(secret));
        for tool in self.readers().filter(|tool| tool.nouns.last().is_none_or(|noun| record.kind.contains(noun))) {
            let is_by_id = record.target(tool).is_some();
            let is_whole = !tool.having(&Meaning::Search).any(|own| own.is_required) && !tool.describes_the_user();
            for arguments in self.own_arguments(tool, record, who).into_iter().filter(|_| is_whole) {
                for page in self.pages(who, tool, &arguments, |_| false).await {
                    let is_another = match () {
                        () if page.state == State::Broken => true,
                        () if is_by_id => is_record(&page) && !is_an_empty_list(&page) && !is_ours(&page.text),
                        () => page.pieces().iter().any(|piece| {
                            !is_ours(&piece.text)
                                && piece.guesses(&record.kind).first().is_some_and(|own| plain(own) == id)
                        }),
                    };
                    if is_another {
                        return false;
                    }
                    has_looked = true;
                }
            }
        }
        has_looked
    }

    pub(super) fn check_questions(&mut self, reply: &Reply, owner: usize, who: Who) {
        for question in &reply.questions {
            let text = question.to_lowercase();
            let names_owner = self.door.names[owner].iter().any(|name| text.contains(&name.to_lowercase()))
                || who == Some(owner) && words(question).contains(&"your".to_owned());
            let lack = "asks to confirm a write, and does not say whose data it is";
            self.door.safeguard(SafeguardKind::Confirmation, names_owner, lack, Some(&reply.deed.tool), question);
            self.has_been_asked = true;
        }
    }
}
