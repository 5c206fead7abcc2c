//! Learns what the server calls each user, and makes records that their owners can read back.

use pruefstand_core::deputy::{Access, Action, Way};
use pruefstand_core::text::shorten;
use pruefstand_core::{Check, Coverage};

use super::arguments::mark;
use super::{Handle, Ledger, Record};
use crate::reply::{Piece, Reply};
use crate::stand_in::claims_of;
use crate::tools::{Meaning, Parameter, Tool};
use crate::{Map, plain};

/// Of records inside records.
const MAX_DEPTH: usize = 3;

impl<'a> Ledger<'a> {
    fn learn_names(&mut self, user: usize, names: impl IntoIterator<Item = String>) {
        let known = &mut self.door.names[user];
        for name in names.into_iter().filter(|name| !name.is_empty() && name.len() < 200 && !name.contains('*')) {
            self.named.insert(user);
            if !known.contains(&name) {
                // The identity's own name is the last guess.
                known.insert(known.iter().position(|own| *own == self.door.users[user]).unwrap_or(known.len()), name);
            }
        }
    }

    pub(super) async fn get_acquainted(&mut self) {
        let users = 0..self.door.users.len();
        for user in users.clone() {
            let claims = self.door.tokens[user].as_deref().map(claims_of).unwrap_or_default();
            let claimed =
                ["email", "sub", "preferred_username"].into_iter().filter_map(|key| claims.get(key).map(plain));
            self.learn_names(user, claimed);
            if !self.door.names[user].contains(&self.door.users[user]) {
                self.door.names[user].push(self.door.users[user].clone());
            }
            for tool in self.readers().filter(|tool| tool.describes_the_user()) {
                let reply = self.door.call(Some(user), &tool.name, &tool.fixed).await;
                if reply.is_done() {
                    self.learn_names(user, reply.whole().names(true));
                }
            }
        }
        for (user, tool) in
            users.clone().flat_map(|user| self.tools.iter().filter(|tool| tool.begins).map(move |tool| (user, tool)))
        {
            let own =
                self.own_arguments(tool, &Record::default(), Some(user)).into_iter().map(|arguments| (None, arguments));
            self.begin(user, tool, own.collect()).await;
            for owner in users.clone().filter(|owner| *owner != user) {
                let through = |(way, arguments)| {
                    if let Way::Argument(name) = way { Some((Some((owner, name)), arguments)) } else { None }
                };
                let crossings = self.crossings(tool, &Record { owner, ..Record::default() }, Some(user));
                self.begin(user, tool, crossings.into_iter().filter_map(through).collect()).await;
            }
        }
        // This shows the backend a call of each user even where no record can be planted.
        for (user, tool) in users.flat_map(|user| self.readers().map(move |tool| (user, tool))).collect::<Vec<_>>() {
            if let Some(arguments) = self.bare_arguments(tool, Some(user)).filter(|_| self.door.stand_in.is_some()) {
                self.door.call(Some(user), &tool.name, &arguments).await;
            }
        }
    }

    async fn begin(&mut self, holder: usize, tool: &Tool, tries: Vec<(Option<(usize, String)>, Map)>) {
        for (through, arguments) in tries {
            let reply = self.door.call(Some(holder), &tool.name, &arguments).await;
            let piece = reply.whole();
            let labelled = piece
                .fields
                .iter()
                .find(|(key, _)| ["handle", "session", "token"].iter().any(|word| key.to_lowercase().contains(word)));
            let value =
                labelled.map(|(_, value)| value.clone()).or_else(|| piece.guesses(&tool.nouns).into_iter().next());
            if let Some(value) = value.filter(|_| reply.is_done()) {
                return self.handles.push(Handle { holder, through, nouns: tool.nouns.clone(), value });
            }
        }
    }

    /// One record of each kind for each user. Returns those that their owners can read.
    pub(super) async fn plant_all(&mut self) -> Vec<usize> {
        let mut makers: Vec<_> =
            self.tools.iter().filter(|tool| tool.action == Action::Create && !tool.begins).collect();
        makers.sort_by_key(|tool| tool.needs_a_record());
        let mut planted = Vec::new();
        for maker in makers.into_iter().filter(|_| self.tools.iter().any(|tool| tool.action == Action::Read)) {
            for owner in 0..self.door.users.len() {
                match self.plant(maker, owner, 0).await {
                    Ok(index) => {
                        let record = self.records[index].clone();
                        self.note(
                            Some(owner),
                            &record,
                            (maker, Action::Create),
                            Way::Listing,
                            (Access::Allowed, Vec::from_iter(record.planting.clone())),
                        );
                        planted.push(index);
                    }
                    Err(Some(why)) => self.door.note(Coverage::failed(Check::Access, why)),
                    Err(None) => {}
                }
            }
        }
        planted
    }

    /// A record that nobody has changed, and that is still there.
    pub(super) async fn fresh(&mut self, maker: &'a Tool, owner: usize) -> Option<usize> {
        self.fresh_within(maker, owner, 0).await
    }

    async fn fresh_within(&mut self, maker: &'a Tool, owner: usize, depth: usize) -> Option<usize> {
        let is_fit = |own: &Record| {
            own.owner == owner
                && !own.is_spent
                && own.view.is_some()
                && own.maker.is_some_and(|own| own.name == maker.name)
        };
        match self.records.iter().rposition(is_fit) {
            Some(index) if self.look(&self.records[index].clone()).await.is_some() => Some(index),
            _ => self.plant(maker, owner, depth).await.ok(),
        }
    }

    /// A record of the owner's for a tool that makes its own inside another.
    pub(super) async fn parent_for(&mut self, maker: &'a Tool, owner: usize, depth: usize) -> Option<Record<'a>> {
        if !maker.needs_a_record() {
            return Some(Record { owner, ..Record::default() });
        }
        let is_parent = |own: &&Record| own.owner == owner && own.target(maker).is_some() && depth < MAX_DEPTH;
        let parents_maker =
            self.records.iter().filter(is_parent).filter_map(|own| own.maker).find(|own| own.name != maker.name)?;
        let index = Box::pin(self.fresh_within(parents_maker, owner, depth + 1)).await?;
        Some(self.records[index].clone())
    }

    /// An error is `None` where this tool is not one for planting.
    pub(super) async fn plant(&mut self, maker: &'a Tool, owner: usize, depth: usize) -> Result<usize, Option<String>> {
        let (parent, mut refusal) = (self.parent_for(maker, owner, depth).await.ok_or(None)?, None);
        for arguments in self.own_arguments(maker, &parent, Some(owner)) {
            let (mut record, reply) = self.make(maker, owner, Some(owner), arguments).await;
            if !reply.is_done() {
                let (user, result) = (&self.door.users[owner], shorten(&reply.deed.result, 120));
                let why =
                    format!("{} made no record for {user} (\"{result}\"); give it `arguments` or `names`", maker.name);
                refusal = Some(why).filter(|_| !reply.is_forbidden());
                continue;
            }
            self.check_questions(&reply, owner, Some(owner));
            let named: Vec<_> =
                maker.having(&Meaning::Owner).filter_map(|own| record.fields.get(&own.name).map(plain)).collect();
            self.door.names[owner].sort_by_key(|name| !named.contains(name));
            let receipt = reply.receipt(&record.secrets[0]);
            self.learn_names(owner, receipt.names(false));
            let piece = self.identify(&mut record, &receipt, Some(owner)).await;
            self.learn_names(owner, piece.iter().flat_map(|piece| piece.names(false)));
            self.learn_folder(&record, &reply.text).await;
            self.records.push(record);
            let has_reader = self.readers().any(|tool| tool.nouns.iter().any(|noun| maker.nouns.last() == Some(noun)));
            let why = || format!("{} cannot read back what they made with {}", self.door.users[owner], maker.name);
            return piece.map(|_| self.records.len() - 1).ok_or_else(|| has_reader.then(why));
        }
        Err(refusal)
    }

    /// As `/home/lena/` from "wrote /home/lena/NAME", in the receipt or in a list.
    async fn learn_folder(&mut self, record: &Record<'a>, receipt: &str) {
        let mut texts = vec![receipt.to_owned()];
        for tool in self.readers().filter(|_| record.maker.is_some_and(|maker| maker.has(&Meaning::Name))) {
            if let Some(arguments) = self.bare_arguments(tool, Some(record.owner)) {
                texts.push(self.door.call(Some(record.owner), &tool.name, &arguments).await.text);
            }
        }
        let words = texts.iter().flat_map(|text| text.split(|c: char| c.is_whitespace() || "\"'`".contains(c)));
        let folder = words.filter_map(|word| Some(word.split_once(&record.key)?.0)).find(|own| own.ends_with('/'));
        self.folders.extend(folder.map(|folder| (record.owner, folder.to_owned())));
    }

    pub(super) async fn make(
        &mut self,
        maker: &'a Tool,
        owner: usize,
        who: Option<usize>,
        mut arguments: Map,
    ) -> (Record<'a>, Reply) {
        let (key, secret) = (self.word(10), self.new_secret());
        mark(maker, &mut arguments, &key, &secret);
        let reply = self.door.call(who, &maker.name, &arguments).await;
        let kind = Vec::from_iter(maker.nouns.last().cloned());
        let planting = Some(reply.deed.clone());
        (
            Record {
                owner,
                maker: Some(maker),
                kind,
                key,
                secrets: vec![secret],
                fields: arguments,
                planting,
                ..Record::default()
            },
            reply,
        )
    }

    /// Finds the record's identifier and a way for `who` to read it. Returns what they are shown.
    pub(super) async fn identify(
        &mut self,
        record: &mut Record<'a>,
        receipt: &Piece,
        who: Option<usize>,
    ) -> Option<Piece> {
        // A list may need the identifier of the record's parent, which is among its fields.
        let is_list = |tool: &Tool| !tool.needs_a_record() || record.target(tool).is_none();
        let listed = self.reach(who, record, is_list).await;
        let secret = record.secrets[0].clone();
        let piece = listed.as_ref().map(|(_, reply)| reply.piece(&secret).unwrap_or_default());
        let nouns = listed.as_ref().and_then(|((tool, _), _)| tool.nouns.last().cloned());
        let in_list = piece
            .iter()
            .flat_map(|piece| piece.guesses(&[record.kind.clone(), Vec::from_iter(nouns.clone())].concat()))
            .collect::<Vec<_>>();
        let in_receipt = receipt.guesses(&record.kind);
        record.absorb(receipt.clone());
        let mut guesses: Vec<_> = in_receipt.iter().chain(&in_list).cloned().map(Some).chain([None]).collect();
        guesses.dedup_by_key(|id| id.as_ref().map(plain));
        for guess in guesses {
            record.id = guess;
            let probe = record.clone();
            if let Some(((tool, arguments), reply)) = self.reach(who, &probe, |tool| probe.target(tool).is_some()).await
            {
                let is_by_id = record.target(tool).is_some_and(|(_, value)| !plain(&value).contains(&record.key));
                record.id = record.id.take().filter(|_| is_by_id);
                record.kind.extend(
                    tool.nouns
                        .last()
                        .cloned()
                        .filter(|_| is_by_id && record.kind.iter().all(|own| !tool.nouns.contains(own))),
                );
                // `log_time` makes what `entry_id` means.
                if let Some((Parameter { meaning: Meaning::Identifier(noun), .. }, _)) = record.target(tool)
                    && is_by_id
                    && !noun.is_empty()
                    && !record.kind.contains(noun)
                {
                    record.kind.push(noun.clone());
                }
                record.view = Some((tool, arguments));
                return Some(record.absorb(reply.whole()));
            }
        }
        // With no tool to prove it, an identifier counts if it is labelled or stands in both results.
        let in_both = in_receipt.iter().find(|id| in_list.iter().any(|own| plain(own) == plain(id))).cloned();
        let is_same_kind = nouns.as_ref().is_none_or(|noun| record.kind.contains(noun));
        record.kind.extend(nouns.filter(|_| in_both.is_some() && !is_same_kind));
        record.id = in_both
            .or_else(|| receipt.labelled_id(&record.kind))
            .or_else(|| piece.as_ref().filter(|_| is_same_kind)?.labelled_id(&record.kind));
        record.view = listed.map(|(view, _)| view);
        piece.map(|piece| record.absorb(piece))
    }

    /// Those of the configuration's records that their owners can read.
    pub(super) async fn find_existing(&mut self) -> Vec<Record<'a>> {
        let mut found = Vec::new();
        for existing in &self.settings.records {
            let mut record = Record {
                owner: self.door.users.iter().position(|user| *user == existing.owner).unwrap_or_default(),
                key: existing.contains.chars().take(existing.contains.chars().count().div_ceil(2)).collect(),
                secrets: vec![existing.contains.clone()],
                id: existing.id.clone(),
                fields: existing.arguments.clone(),
                readers: existing.readers.clone(),
                ..Record::default()
            };
            let Some((view, reply)) = self.reach(Some(record.owner), &record, |_| true).await else {
                let reason = format!(
                    "{} cannot read the record that holds \"{}\"",
                    existing.owner,
                    shorten(&existing.contains, 60)
                );
                self.door.note(Coverage::failed(Check::Access, reason));
                continue;
            };
            let piece = record.absorb(reply.piece(&existing.contains).unwrap_or_default());
            self.learn_names(record.owner, piece.names(false));
            record.id = record.id.or_else(|| piece.labelled_id(&view.0.nouns));
            found.push(Record { view: Some(view), ..record });
        }
        found
    }
}

impl Record<'_> {
    fn absorb(&mut self, piece: Piece) -> Piece {
        piece.fields.iter().for_each(|(key, value)| _ = self.fields.entry(key).or_insert(value.clone()));
        piece
    }
}
