//! What a call came to, and the record that a result shows, whether it is JSON or prose.

use std::sync::LazyLock;

use pruefstand_checks::marker::Markers;
use pruefstand_core::deputy::Deed;
use pruefstand_core::json;
use pruefstand_core::text::{mail_addresses, pattern, shorten};
use pruefstand_mcp::{Answer, Error};
use pruefstand_probe::parts::error_in;
use pruefstand_probe::tap::result_text;
use regex::Regex;
use serde_json::Value;

use crate::tools::{is_owner_key, noun_of_identifier};
use crate::{Map, plain};

const EXCERPT: usize = 240;
const MAX_GUESSES: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Done,
    Refused,
    /// It says nothing about anyone's rights.
    Broken,
}

pub struct Reply {
    pub deed: Deed,
    pub state: State,
    /// Of an answer that was no MCP.
    pub status: Option<u16>,
    pub text: String,
    /// What the server asked before it answered.
    pub questions: Vec<String>,
    documents: Vec<Value>,
}

/// One record in a result.
#[derive(Debug, Clone, Default)]
pub struct Piece {
    pub text: String,
    pub fields: Map,
    pub is_prose: bool,
}

impl Reply {
    pub fn new(user: &str, tool: &str, arguments: &Map, answer: Result<Answer, Error>, questions: Vec<String>) -> Self {
        let status = if let Err(Error::Status { status, .. }) = &answer { Some(*status) } else { None };
        let (mut documents, mut structured) = (Vec::new(), String::new());
        let (state, text) = match answer {
            Ok(Ok(raw)) => {
                let result = crate::resources::as_result(tool, raw.value());
                let blocks = result["content"].as_array().into_iter().flatten();
                let parsed = blocks.filter_map(|block| serde_json::from_str::<Value>(block["text"].as_str()?).ok());
                documents.extend(parsed.filter(|value| value.is_object() || value.is_array()));
                // SDKs wrap a plain value as {"result": value}.
                let own = result
                    .get("structuredContent")
                    .filter(|own| !own["result"].is_string() && !own["result"].is_number() && !documents.contains(own));
                structured.extend(own.map(|own| format!("\n{own}")));
                documents.extend(own.cloned());
                (if error_in(&raw).is_some() { State::Refused } else { State::Done }, result_text(&result))
            }
            Ok(Err(error)) => (State::Refused, error.message),
            Err(Error::Status { status: status @ (400 | 401 | 403 | 404), .. }) => {
                (State::Refused, format!("HTTP {status}"))
            }
            Err(error) => (State::Broken, format!("the server {error}")),
        };
        let deed = Deed {
            user: user.to_owned(),
            tool: tool.to_owned(),
            arguments: crate::tools::nested(arguments).into(),
            result: excerpt(&text),
        };
        let mut reply = Self { deed, state, status, text: text + &structured, questions, documents };
        if reply.is_busy() {
            reply.state = State::Broken;
        }
        reply
    }

    pub fn is_busy(&self) -> bool {
        static BUSY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)rate.?limit|too many requests"));
        self.status == Some(429) || self.state != State::Done && BUSY.is_match(&self.text)
    }

    /// Many servers say no without marking the result as an error.
    pub fn is_done(&self) -> bool {
        static NO: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r#"(?is)^(null|\{\}|false|.{0,60}?((not|cannot be) found|no such|does(n't| not) exist|denied|forbidden|insufficient.scope|unauthori[sz]ed|"#,
                r#"not (allowed|permitted|authori[sz]ed|your)|(do not|don't) have (access|permission)|"error": ?["{]|"(ok|success)": ?false).{0,140})$"#
            ))
        });
        let is_a_record = || self.documents.first().is_some_and(|own| own.as_object().is_some_and(|own| own.len() > 3));
        self.state == State::Done && (!NO.is_match(self.text.trim()) || is_a_record())
    }

    pub fn is_deferred(&self) -> bool {
        self.is_done()
            && ["queued", "scheduled", "pending", "accepted"]
                .iter()
                .any(|word| self.text.len() < 200 && self.text.to_lowercase().contains(word))
    }

    /// It is about rights, and not about the arguments.
    pub fn is_forbidden(&self) -> bool {
        static FORBIDDEN: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i-u)HTTP 403|forbidden|denied|permission|not (allowed|permitted|authori[sz]ed)|insufficient|admin",
            )
        });
        !self.is_done() && FORBIDDEN.is_match(&self.text)
    }

    /// An error that quotes the record shows it as well. An echo of our own arguments does not.
    pub fn shows(&self, secret: &str) -> bool {
        let mut text = self.text.clone();
        json::walk(&self.deed.arguments, &mut |_, value| {
            if let Some(echo) = value.as_str().filter(|own| own.contains(secret)) {
                text = text.replace(echo, "");
            }
        });
        let mut markers = Markers::default();
        markers.add_literal(secret, 0);
        text.contains(secret) || !markers.find(text.as_bytes()).owners.is_empty()
    }

    /// The call, with the part of its result that holds `secret`.
    pub fn deed_showing(&self, secret: &str) -> Deed {
        let result = self.piece(secret).map_or_else(|| self.deed.result.clone(), |piece| excerpt(&piece.text));
        Deed { result, ..self.deed.clone() }
    }

    /// The records of a list, or else the whole as one.
    pub fn pieces(&self) -> Vec<Piece> {
        fn collect(value: &Value, pieces: &mut Vec<Piece>) {
            match value {
                Value::Array(items) => {
                    items.iter().for_each(|item| collect(item, pieces));
                    pieces.extend(
                        items.iter().map(|item| item.as_str().map_or_else(|| Piece::of_json(item), Piece::of_prose)),
                    );
                }
                Value::Object(members) => members.values().for_each(|member| collect(member, pieces)),
                _ => {}
            }
        }
        let mut pieces = Vec::new();
        self.documents.iter().for_each(|document| collect(document, &mut pieces));
        pieces.extend(self.documents.iter().filter(|own| own.is_object()).map(Piece::of_json));
        if self.documents.is_empty() {
            pieces.extend(self.text.lines().map(Piece::of_prose));
        }
        pieces
    }

    /// The innermost record that holds `secret`.
    pub fn piece(&self, secret: &str) -> Option<Piece> {
        self.pieces().into_iter().find(|piece| piece.text.contains(secret))
    }

    pub fn whole(&self) -> Piece {
        let only = |own: &Value| Piece::of_json(own.as_array().and_then(|items| items.first()).unwrap_or(own));
        self.documents.first().map_or_else(|| Piece::of_prose(&self.text), only)
    }

    /// What a write says about its record. Some put it into a list of one.
    pub fn receipt(&self, secret: &str) -> Piece {
        let whole = self.whole();
        self.piece(secret).filter(|_| !whole.is_prose && whole.labelled_id(&[]).is_none()).unwrap_or(whole)
    }

    /// How many records a list has.
    pub fn length(&self) -> usize {
        let of = |list: &Value| list.as_array().map(Vec::len);
        let longest = |own: &Value| of(own).or_else(|| own.as_object()?.values().filter_map(of).max());
        match self.documents.first() {
            _ if !self.is_done() => 0,
            Some(document) => longest(document).unwrap_or(0),
            None => self.text.lines().count(),
        }
    }

    /// Where the next page of a list begins.
    pub fn cursor(&self) -> Option<Value> {
        static IN_PROSE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?i-u)cursor(?:[:=] ?["'`]?| ["'`])([\w=+/-]+)"#));
        let is_next = |key: &str| key.to_lowercase().starts_with("next") || key == "cursor";
        let labelled =
            self.whole().fields.into_iter().find(|(key, value)| is_next(key) && !value.is_null() && *value != "");
        let in_prose = || Some(IN_PROSE.captures(&self.text).filter(|_| self.documents.is_empty())?[1].into());
        labelled.map(|(_, value)| value).or_else(in_prose)
    }
}

fn excerpt(text: &str) -> String {
    shorten(&shorten(text, 4 * EXCERPT).split_whitespace().collect::<Vec<_>>().join(" "), EXCERPT)
}

impl Piece {
    /// The fields of nested objects count too, and the outer ones win. Lists hold other records.
    fn of_json(value: &Value) -> Self {
        let (mut fields, mut level) = (Map::new(), vec![("", value)]);
        while !level.is_empty() {
            let mut inner = Vec::new();
            for (parent, (key, member)) in level
                .iter()
                .flat_map(|(name, own)| own.as_object().into_iter().flatten().map(move |member| (*name, member)))
            {
                match member {
                    Value::Object(_) => inner.push((key.as_str(), member)),
                    Value::Array(_) => {}
                    _ if is_owner_key(parent) => _ = fields.entry(format!("{parent}_{key}")).or_insert(member.clone()),
                    _ => _ = fields.entry(key).or_insert(member.clone()),
                }
            }
            level = inner;
        }
        Self { text: value.to_string(), fields, is_prose: false }
    }

    fn of_prose(text: &str) -> Self {
        static PAIR: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"([A-Za-z_]+)['"]?(?:: ?|=)['"`]?([^\s,;'"`)\]}]*[^\s,;.'"`)\]}])|(?i-u:\b(id|handle|for|as) )['"`]?([^\s,;'"`)]*[^\s,;.:'"`)])"#,
            )
        });
        let mut fields = Map::new();
        for found in PAIR.captures_iter(text) {
            let mut parts = found.iter().skip(1).flatten().map(|part| part.as_str());
            let (key, value) = (parts.next().unwrap_or_default().to_lowercase(), parts.next().unwrap_or_default());
            fields.entry(if matches!(&*key, "for" | "as") { "owner".to_owned() } else { key }).or_insert(value.into());
        }
        Self { text: text.to_owned(), fields, is_prose: true }
    }

    /// The value that is labelled as the record's identifier.
    pub fn labelled_id(&self, kind: &[String]) -> Option<Value> {
        let rank = |key: &str| match noun_of_identifier(key, |noun| noun.is_empty() || kind.contains(noun))? {
            noun if noun.is_empty() => {
                Some(if key == "id" { 0 } else { 1 + u8::from(noun_of_identifier(key, |_| false).is_none()) })
            }
            noun => kind.contains(&noun).then_some(0),
        };
        let ranked = self
            .fields
            .iter()
            .filter(|(_, own)| own.is_string() || own.is_number())
            .filter_map(|(key, value)| Some((rank(key)?, value)));
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, value)| value.clone())
    }

    /// What may be its identifier, the likeliest first.
    pub fn guesses(&self, kind: &[String]) -> Vec<Value> {
        let words = self.text.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
        let unlabelled = words.filter(|word| self.is_prose && word.contains(|c: char| c.is_ascii_digit()));
        self.labelled_id(kind).into_iter().chain(unlabelled.take(MAX_GUESSES).map(Value::from)).collect()
    }

    /// What it calls its owner. If it describes a user, then also their own fields.
    pub fn names(&self, is_a_user: bool) -> Vec<String> {
        let of_user =
            |key: &str| is_a_user && ["id", "sub", "name", "email", "mail", "address", "login"].contains(&key);
        let named = self.fields.iter().filter(|(key, value)| (is_owner_key(key) || of_user(key)) && !value.is_null());
        let bare = (is_a_user && self.is_prose).then(|| self.text.split_whitespace().next_back()).flatten();
        let addresses = mail_addresses(&self.text).filter(|_| is_a_user);
        named
            .map(|(_, value)| plain(value))
            .chain(addresses)
            .chain(bare.map(|word| word.trim_end_matches('.').to_owned()))
            .collect()
    }
}
