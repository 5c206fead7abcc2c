//! Removes the records that we made, and the copies that our tries made of them.

use pruefstand_core::deputy::Action;
use pruefstand_core::text::{count, list};
use pruefstand_core::{Check, Coverage};

use super::arguments::widenings;
use super::{Ledger, Record};
use crate::plain;
use crate::tools::Meaning;

impl<'a> Ledger<'a> {
    pub async fn clean_up(&mut self) {
        (self.options.progress)("cleaning up");
        let (mut stuck, mut left) = (Vec::new(), Vec::<Record>::new());
        for record in std::mem::take(&mut self.records).into_iter().rev() {
            if !self.remove(&record).await {
                stuck.push(record);
            }
        }
        for record in self.strays().await {
            if !self.remove(&record).await {
                stuck.push(record);
            }
        }
        for record in stuck {
            let is_known = left.iter().any(|own| own.secrets.contains(&record.secrets[0]) && own.id == record.id);
            if !is_known && (record.view.is_none() || self.look(&record).await.is_some()) {
                left.push(record);
            }
        }
        let describe = |record: &Record| {
            let id = record.id.as_ref().map_or_else(|| record.secrets[0].clone(), plain);
            format!("{}'s {} {id}", self.door.users[record.owner], record.kind.first().map_or("record", String::as_str))
        };
        self.door.note(match left.len() {
            0 => Coverage::done(Check::Cleanup, "every record that we made is removed"),
            number => {
                let which = list(left.iter().map(describe), 50);
                Coverage::skipped(
                    Check::Cleanup,
                    format!("no allowed tool removed {}: {which}", count(number, "record")),
                )
            }
        });
    }

    /// Says whether it is gone. Its identifier is used only while it still leads to our marker.
    async fn remove(&mut self, record: &Record<'a>) -> bool {
        if record.view.is_none() {
            return false;
        }
        let deleters = self.tools.iter().filter(|tool| tool.action == Action::Delete);
        let archivers = self.tools.iter().filter(|tool| tool.action == Action::Change && tool.says("archive"));
        let removers = deleters.chain(archivers).filter(|tool| record.target(tool).is_some());
        for tool in removers {
            for (_, arguments) in self.crossings(tool, record, Some(record.owner)) {
                if self.look(record).await.is_none() {
                    return true;
                }
                let reply = self.door.call(Some(record.owner), &tool.name, &arguments).await;
                if reply.is_deferred() {
                    tokio::time::sleep(super::reading::LAG).await;
                }
                if reply.is_done() {
                    break;
                }
            }
        }
        self.look(record).await.is_none()
    }

    /// Records with a marker of ours that some user's list still shows.
    async fn strays(&mut self) -> Vec<Record<'a>> {
        let mut found: Vec<Record> = Vec::new();
        let lists = self.readers().filter(|tool| !tool.having(&Meaning::Search).any(|own| own.is_required));
        for (tool, owner) in
            lists.flat_map(|tool| (0..self.door.users.len()).map(move |user| (tool, user))).collect::<Vec<_>>()
        {
            let blank = Record { owner, ..Record::default() };
            for arguments in self.bare_arguments(tool, Some(owner)).iter().flat_map(|own| widenings(tool, &blank, own))
            {
                let pages = self.pages(Some(owner), tool, &arguments, |_| false).await;
                for (page, secret) in
                    pages.iter().flat_map(|page| self.secrets.iter().map(move |secret| (page, secret)))
                {
                    let Some(piece) = page.text.contains(secret).then(|| page.piece(secret)).flatten() else {
                        continue;
                    };
                    let kind = Vec::from_iter(tool.nouns.last().cloned());
                    let (id, view, secrets) =
                        (piece.labelled_id(&kind), Some((tool, arguments.clone())), vec![secret.clone()]);
                    if !found.iter().any(|own| {
                        own.id == id
                            && own.kind == kind
                            && (id.is_some() || own.secrets == secrets)
                            && own.owner == owner
                    }) {
                        found.push(Record {
                            key: secret.clone(),
                            kind,
                            id,
                            view,
                            secrets,
                            fields: piece.fields,
                            ..blank.clone()
                        });
                    }
                }
            }
        }
        found
    }
}
