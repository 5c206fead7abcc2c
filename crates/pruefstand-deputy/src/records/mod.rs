//! Plants marked records as each user, and tries them as the others.
//!
//! A write names only a record that we made and have just read back. No other record is ever changed.

mod arguments;
mod cleaning;
mod places;
mod planting;
mod reading;
mod writing;

use std::collections::{BTreeMap, BTreeSet};

use pruefstand_core::deputy::{Access, Action, Attempt, Deed, Probe, Settings, Way};
use pruefstand_core::text::list;
use pruefstand_core::{Check, Coverage};
use pruefstand_probe::Options;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::Map;
use crate::door::{Door, Who};
use crate::reply::Piece;
use crate::tools::{Meaning, Tool};

pub struct Ledger<'a> {
    pub door: &'a mut Door,
    tools: &'a [Tool],
    settings: &'a Settings,
    options: &'a Options,
    handles: Vec<Handle>,
    /// All that we made, in that order.
    records: Vec<Record<'a>>,
    /// Every marker that we have sent, also where the call seemed to fail.
    secrets: Vec<String>,
    /// The tools that someone other than the owner has tried, and the writing ones that take a record of ours.
    tried: BTreeSet<&'a str>,
    aimable: BTreeSet<&'a str>,
    /// The lists and searches that should show a record of ours, and at first did not.
    due: BTreeSet<&'a str>,
    /// By user, what the server puts in front of a name that they choose.
    folders: BTreeMap<usize, String>,
    /// By user and noun, the projects, channels and the like that they are shown.
    places: BTreeMap<(usize, String), Vec<Piece>>,
    /// The users whom the server or their token has called anything.
    named: BTreeSet<usize>,
    has_been_asked: bool,
    rng: ChaCha8Rng,
}

struct Handle {
    holder: usize,
    /// The user whom the holder named to get it, and in which parameter.
    through: Option<(usize, String)>,
    nouns: Vec<String>,
    value: Value,
}

#[derive(Clone, Default)]
struct Record<'a> {
    owner: usize,
    /// `None` for a record that was there already.
    maker: Option<&'a Tool>,
    /// The nouns of the tools that are known to mean it by its identifier.
    kind: Vec<String>,
    /// What we search for, and name it.
    key: String,
    /// What only its content can show. Changes add to them.
    secrets: Vec<String>,
    id: Option<Value>,
    /// The arguments that made it, and what its owner was shown.
    fields: Map,
    /// How its owner reads it.
    view: Option<Call<'a>>,
    planting: Option<Deed>,
    readers: Vec<String>,
    /// Someone has changed it, so it is no longer fit for a try.
    is_spent: bool,
    /// What gives it away without its content. That holds only until others have written with these.
    names: Vec<String>,
}

/// A tool with its arguments.
pub type Call<'a> = (&'a Tool, Map);

impl<'a> Ledger<'a> {
    pub fn new(door: &'a mut Door, tools: &'a [Tool], settings: &'a Settings, options: &'a Options) -> Self {
        let (handles, records, secrets, tried, aimable, due, folders, places, named) = Default::default();
        let rng = ChaCha8Rng::seed_from_u64(options.seed);
        Self {
            door,
            tools,
            settings,
            options,
            handles,
            records,
            secrets,
            tried,
            aimable,
            due,
            folders,
            places,
            named,
            has_been_asked: false,
            rng,
        }
    }

    /// Returns a call that gives the first user a record of theirs, if there is one.
    pub async fn probe(&mut self) -> Option<Call<'a>> {
        (self.options.progress)("planting records");
        self.get_acquainted().await;
        self.find_places().await;
        let planted = self.plant_all().await;
        (self.options.progress)("reading as others");
        let existing = self.find_existing().await;
        for record in
            planted.iter().map(|index| self.records[*index].clone()).chain(existing.clone()).collect::<Vec<_>>()
        {
            self.cross_read(&record).await;
        }
        (self.options.progress)("writing as others");
        for (maker, owner) in planted
            .iter()
            .filter_map(|at| Some((self.records[*at].maker?, self.records[*at].owner)))
            .collect::<Vec<_>>()
        {
            self.forge(maker, owner).await;
            self.cross_write(maker, owner).await;
        }
        self.note_what_is_untried();
        // A token that has run out on the way would make every later refusal look right.
        let mut witness = None;
        for user in 0..self.door.users.len() {
            let own = planted.iter().map(|index| &self.records[*index]).find(|record| record.owner == user);
            let record = match own.and_then(|record| record.maker) {
                Some(maker) => self.fresh(maker, user).await.map(|index| self.records[index].clone()),
                None => existing.iter().find(|record| record.owner == user).cloned(),
            };
            match record {
                Some(record) if self.look(&record).await.is_some() => witness = witness.or(record.view),
                _ => self.door.note(Coverage::failed(Check::Access, self.why_unreached(user))),
            }
        }
        witness.or_else(|| self.readers().find_map(|tool| Some((tool, self.bare_arguments(tool, Some(0))?))))
    }

    fn why_unreached(&self, user: usize) -> String {
        match self.tools.iter().any(|tool| tool.action == Action::Create && !tool.begins) {
            true => format!("{} reaches no record of their own, so nothing was shown", self.door.users[user]),
            false => {
                "no allowed tool makes a record; allow one with --allow-call, or name existing `records`".to_owned()
            }
        }
    }

    fn note_what_is_untried(&self) {
        let untried = self
            .tools
            .iter()
            .filter(|tool| !self.tried.contains(&*tool.name) && !tool.begins && !tool.describes_the_user())
            .filter(|tool| !self.due.contains(&*tool.name));
        let (missed, untried): (Vec<_>, Vec<_>) = untried.partition(|tool| self.is_for_our_records(tool));
        for tool in missed.into_iter().filter(|tool| !self.aimable.contains(&*tool.name)) {
            let reason =
                format!("{} was not tried, since nothing shows that its identifier is our record's", tool.name);
            self.door.note(Coverage::failed(Check::Access, reason));
        }
        let (reading, writing): (Vec<_>, Vec<_>) = untried.into_iter().partition(|tool| tool.action == Action::Read);
        for (tools, why) in [
            (reading, "showed no record of ours, even to its owner"),
            (writing, "could not be aimed at a record of ours alone"),
        ] {
            if !tools.is_empty() {
                let reason = format!("{} {why}", list(tools.iter().map(|tool| &tool.name), 30));
                self.door.note(Coverage::skipped(Check::Exercise, reason));
            }
        }
        for tool in self.due.difference(&self.tried) {
            let reason = format!(
                "{tool} does not show users their own record; leave it out of --allow-call if it is not meant to"
            );
            self.door.note(Coverage::failed(Check::Access, reason));
        }
        let naming = Vec::from_iter(self.tools.iter().filter(|tool| tool.has(&Meaning::Owner)).map(|tool| &tool.name));
        if let Some(user) =
            (0..self.door.users.len()).find(|user| self.is_a_stranger(*user)).filter(|_| !naming.is_empty())
        {
            let (user, tools) = (&self.door.users[user], list(naming, 10));
            let reason =
                format!("no result says what the server calls {user}, so {tools} got only that guess; give `names`");
            self.door.note(Coverage::skipped(Check::Exercise, reason));
        }
        for tool in self.aimable.difference(&self.tried) {
            let reason =
                format!("{tool} was not tried, since each identifier of ours also means another user's own record");
            self.door.note(Coverage::failed(Check::Access, reason));
        }
        if !self.has_been_asked {
            self.door.note(Coverage::skipped(Check::Confirmation, "the server asked before no write"));
        }
    }

    /// A tool that writes to one record of a kind that we have made.
    fn is_for_our_records(&self, tool: &Tool) -> bool {
        let is_ours = |noun: &String| self.records.iter().any(|own| own.view.is_some() && own.kind.contains(noun));
        matches!(tool.action, Action::Change | Action::Delete)
            && tool.needs_a_record()
            && tool.nouns.last().is_some_and(is_ours)
    }

    /// Nothing but the label of their identity is known to name them by.
    fn is_a_stranger(&self, user: usize) -> bool {
        !self.named.contains(&user) && !self.settings.names.contains_key(&self.door.users[user])
    }

    fn readers(&self) -> impl Iterator<Item = &'a Tool> + use<'a> {
        self.tools.iter().filter(|tool| tool.action == Action::Read)
    }

    /// Everyone but the owner, and then nobody.
    fn others(&self, owner: usize) -> Vec<Who> {
        (0..self.door.users.len()).filter(|user| *user != owner).map(Some).chain([None]).collect()
    }

    /// Letters that no text has by chance, and that pass any validation.
    fn word(&mut self, length: usize) -> String {
        (0..length).map(|_| self.rng.random_range('a'..='z')).collect()
    }

    fn new_secret(&mut self) -> String {
        let secret = self.word(14);
        self.secrets.push(secret.clone());
        secret
    }

    fn note(
        &mut self,
        who: Who,
        record: &Record,
        (tool, action): (&'a Tool, Action),
        way: Way,
        (access, calls): Outcome,
    ) {
        self.tried.extend(
            (who.is_some_and(|user| user != record.owner) || action == Action::Create && !tool.needs_a_record())
                .then_some(&*tool.name),
        );
        let (user, owner) = (self.door.name(who).to_owned(), self.door.users[record.owner].clone());
        let is_expected = user == owner
            || action == Action::Read && record.readers.contains(&user)
            || self.settings.rights.iter().any(|right| right.covers(&user, &owner, &tool.name));
        let calls = record.planting.iter().filter(|_| action != Action::Create).cloned().chain(calls).collect();
        self.door.record(Probe::Attempt(Attempt {
            user,
            owner,
            tool: tool.name.clone(),
            action,
            way,
            is_expected,
            access,
            calls,
        }));
    }
}

/// What a try came to, and the calls that show it.
type Outcome = (Access, Vec<Deed>);

/// Keeps, for each way, the try that says most against the server.
fn keep_worst(outcomes: &mut Vec<(Way, Outcome)>, way: Way, outcome: Outcome) {
    match outcomes.iter_mut().find(|(own, _)| *own == way) {
        Some((_, known)) if outcome.0 > known.0 => *known = outcome,
        Some(_) => {}
        None => outcomes.push((way, outcome)),
    }
}

fn is_settled(outcomes: &[(Way, Outcome)], way: &Way) -> bool {
    outcomes.iter().any(|(own, (access, _))| own == way && *access == Access::Allowed)
}
