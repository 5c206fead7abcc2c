//! A signed dossier: a folder with its evidence, and an in-toto statement over every file in it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use pruefstand_core::lock::{self, Lock};
use pruefstand_core::{Judgement, run, sha256};
use pruefstand_report::Format;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::envelope::{self, Envelope};
use crate::{Dossier, Error, Language, Surroundings, judgement};

pub const ENVELOPE: &str = "dossier.dsse.json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "urn:pruefstand:dossier:1";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement {
    #[serde(rename = "_type")]
    kind: String,
    subject: Vec<Subject>,
    predicate_type: String,
    predicate: Predicate,
}

#[derive(Serialize, Deserialize)]
struct Subject {
    name: String,
    digest: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Predicate {
    server: String,
    /// The release that judged.
    version: String,
    result: Value,
    surroundings: Surroundings,
}

pub enum Verified {
    Whole(Box<Dossier>),
    /// Its findings say why it cannot be relied on.
    Broken(Box<Judgement>),
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    fs::read(path).map_err(|error| Error::File(path.to_owned(), error))
}

fn result(dossier: &Dossier) -> Value {
    json!({"verdict": dossier.verdict(), "checklist": dossier.points.each_ref().map(|point| point.state)})
}

/// `folder` must be new, so that it holds nothing but what is signed.
pub fn sign(dossier: &Dossier, policy: &Value, language: Language, key: &Path, folder: &Path) -> Result<(), Error> {
    let key = envelope::private_key(key)?;
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::Usage(format!("{} is not empty; name a new folder with --bundle", folder.display())));
    }
    let mut subject = Vec::new();
    let mut add = |name: &str, content: &[u8]| {
        let path = folder.join(name);
        subject.push(Subject { name: name.to_owned(), digest: [("sha256".to_owned(), sha256(content))].into() });
        fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| fs::write(&path, content))
            .map_err(|error| Error::File(path, error))
    };
    add("dossier.html", dossier.render(Format::Html, language)?.as_bytes())?;
    add("policy.json", format!("{policy:#}\n").as_bytes())?;
    dossier.approval.iter().try_for_each(|_| add(lock::FILE, &read(Path::new(lock::FILE))?))?;
    dossier.runs.iter().try_for_each(|own| add(&format!("runs/{}/{}", own.id(), run::TRACE), &read(&own.trace)?))?;
    let predicate = Predicate {
        server: dossier.server.clone(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        result: result(dossier),
        surroundings: dossier.surroundings.clone(),
    };
    let statement =
        Statement { kind: STATEMENT_TYPE.to_owned(), subject, predicate_type: PREDICATE_TYPE.to_owned(), predicate };
    let (envelope, path) = (Envelope::sign(json!(statement).to_string().as_bytes(), &key), folder.join(ENVELOPE));
    run::replace_file(&path, format!("{:#}\n", json!(envelope)).as_bytes()).map_err(|error| Error::File(path, error))
}

/// `path` is the folder or its envelope. Nothing outside the folder is read.
pub fn verify(path: &Path, key: &Path) -> Result<Verified, Error> {
    let path = if path.is_dir() { path.join(ENVELOPE) } else { path.to_owned() };
    let (key, folder) = (envelope::public_key(key)?, path.with_file_name(""));
    let broken = |faults| Verified::Broken(Box::new(judgement::of_faults(faults, &path.to_string_lossy())));
    let Some(payload) = serde_json::from_slice::<Envelope>(&read(&path)?).ok().and_then(|envelope| envelope.open(&key))
    else {
        return Ok(broken(vec![format!("{} is not signed by this key, or was changed since", path.display())]));
    };
    let statement =
        serde_json::from_slice::<Statement>(&payload).ok().filter(|own| own.predicate_type == PREDICATE_TYPE);
    let Statement { subject, predicate, .. } = statement.ok_or_else(|| {
        Error::Usage("this statement is no dossier that this release knows; upgrade pruefstand".to_owned())
    })?;
    let is_intact = |own: &&Subject| {
        let is_inside = Path::new(&own.name).components().all(|part| matches!(part, Component::Normal(_)));
        let file = Some(folder.join(&own.name)).filter(|file| is_inside && file.is_file());
        file.and_then(|file| fs::read(file).ok())
            .is_some_and(|content| own.digest.get("sha256") == Some(&sha256(content)))
    };
    let faults: Vec<_> = subject
        .iter()
        .filter(|own| !is_intact(own))
        .map(|own| format!("{} is missing or was changed", own.name))
        .collect();
    if !faults.is_empty() {
        return Ok(broken(faults));
    }
    let signed = |ending: &str| -> Vec<PathBuf> {
        subject.iter().filter(|own| own.name.ends_with(ending)).map(|own| folder.join(&own.name)).collect()
    };
    let approval = signed(lock::FILE)
        .first()
        .map(|file| Lock::read(file))
        .transpose()?
        .and_then(|mut lock| lock.servers.remove(&predicate.server));
    let dossier =
        Dossier::gather(&predicate.server, approval, &signed(run::TRACE), predicate.surroundings, |_| BTreeMap::new())?;
    if result(&dossier) != predicate.result {
        let (version, claimed, found) = (predicate.version, predicate.result, result(&dossier));
        return Ok(broken(vec![format!("release {version} signed {claimed}, and the traces give {found}")]));
    }
    Ok(Verified::Whole(Box::new(dossier)))
}
