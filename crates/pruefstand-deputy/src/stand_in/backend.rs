//! A backend that stores whatever it is sent, in the manner of most REST services, and enforces the
//! rights of the credential: a user's token reaches that user's records, and a service account all.

use pruefstand_core::deputy::Credential;
use pruefstand_core::network::Request;
use serde_json::{Value, json};

use crate::{Map, plain};

const FIRST_ID: usize = 48_213;

#[derive(Default)]
pub struct Store {
    rows: Vec<Row>,
    made: usize,
}

struct Row {
    /// The path that it was posted to.
    collection: String,
    holder: Credential,
    fields: Map,
}

impl Store {
    pub fn answer(&mut self, request: &Request, credential: &Credential) -> (u16, Value) {
        let holder =
            if let Credential::Client(user) = credential { Credential::User(user.clone()) } else { credential.clone() };
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let path = path.trim_end_matches('/');
        let (parent, last) = path.rsplit_once('/').unwrap_or_default();
        let may = |row: &Row| row.holder == holder || holder == Credential::Service;
        let body: Map = serde_json::from_slice(&request.body.0).unwrap_or_default();
        let found =
            self.rows.iter().position(|row| row.collection == parent && plain(&row.fields["id"]) == last && may(row));
        match (&*request.method, found) {
            ("DELETE", Some(at)) => (200, json!({"id": self.rows.remove(at).fields["id"], "deleted": true})),
            (method, Some(at)) => {
                self.rows[at].fields.extend(body.into_iter().filter(|(key, _)| key != "id" && method != "GET"));
                (200, self.rows[at].fields.clone().into())
            }
            ("POST", None) => {
                let mut fields = body;
                fields.insert("id".to_owned(), (FIRST_ID + self.made).to_string().into());
                if let Credential::User(user) = &holder {
                    fields.insert("owner".to_owned(), user.as_str().into());
                }
                self.made += 1;
                self.rows.push(Row { collection: path.to_owned(), holder, fields: fields.clone() });
                (201, fields.into())
            }
            ("GET", None) if !last.starts_with(|c: char| c.is_ascii_digit()) => {
                let fits = |row: &&Row| {
                    url::form_urlencoded::parse(query.as_bytes()).all(|(key, wanted)| match row.fields.get(&*key) {
                        Some(own) => plain(own) == wanted,
                        None => {
                            !matches!(&*key, "q" | "query" | "search")
                                || json!(row.fields).to_string().contains(&*wanted)
                        }
                    })
                };
                let is_meant = |row: &&Row| row.collection == path || last == "search" && row.collection == parent;
                let rows: Value = self
                    .rows
                    .iter()
                    .filter(is_meant)
                    .filter(|row| may(row))
                    .filter(fits)
                    .map(|row| json!(row.fields))
                    .collect();
                // Under each of the keys that clients look for.
                (200, [last, "items", "data", "results", "value"].into_iter().map(|key| (key, rows.clone())).collect())
            }
            _ => (404, json!({"error": "not found"})),
        }
    }
}
