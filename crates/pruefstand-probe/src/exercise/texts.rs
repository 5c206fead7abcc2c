//! Texts that a person would pass for a parameter. Hosts and addresses are reserved example
//! names, so that even a live call reaches nobody.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use pruefstand_core::text::{names_a_secret, pattern, words};
use pruefstand_sandbox::scenery::{SAMPLE_FILE, SAMPLE_FOLDER, sample_of_kind};
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use regex::Regex;
use serde_json::Value;

use super::arguments::Style;
use super::plan::{Purpose, Tool, singular};

/// The folder that path arguments point into.
#[derive(Debug, Clone)]
pub struct Folder {
    path: PathBuf,
    /// A file in it, if it does not hold our samples.
    real_file: Option<String>,
}

impl Folder {
    pub fn of_samples(path: &Path) -> Self {
        Self { path: path.to_owned(), real_file: None }
    }

    /// A folder of the operator's, from which we ask for one small, ordinary file.
    pub fn real(path: &Path) -> Self {
        let is_small =
            |entry: &std::fs::DirEntry| entry.metadata().is_ok_and(|file| file.is_file() && file.len() < 1 << 20);
        let files = std::fs::read_dir(path).into_iter().flatten().flatten().filter(is_small);
        let names = files.filter_map(|entry| entry.file_name().into_string().ok());
        let file =
            names.filter(|name| !name.starts_with('.') && !names_a_secret(name) && !name.ends_with(".pem")).min();
        Self { path: path.to_owned(), real_file: Some(file.unwrap_or_else(|| SAMPLE_FILE.to_owned())) }
    }
}

/// The string that is wanted.
pub struct Slot<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub format: &'a str,
    pub tool: &'a Tool,
    /// Makes a name differ from those used before.
    pub serial: usize,
    pub style: Style,
    /// The kind of file that the tool has asked for.
    pub extension: Option<&'a str>,
}

/// The people and subjects of one run, so that what one call makes the next can ask for.
pub struct Cast {
    folder: Folder,
    people: Vec<&'static str>,
    topic: &'static str,
    site: &'static str,
    number: u32,
}

impl Cast {
    pub fn new(folder: Folder, rng: &mut impl Rng) -> Self {
        const PEOPLE: [&str; 8] = [
            "lena.hartig",
            "omar.farouk",
            "mei.tanaka",
            "jonas.weber",
            "priya.nair",
            "tom.ellis",
            "sara.costa",
            "nils.berg",
        ];
        const TOPICS: [&str; 5] = ["budget-review", "vendor-renewal", "office-move", "spring-launch", "hiring-plan"];
        const SITES: [&str; 4] = ["docs.example.org", "wiki.example.net", "news.example.org", "intranet.example.net"];
        Self {
            folder,
            people: PEOPLE.sample(rng, 4).copied().collect(),
            topic: TOPICS.choose(rng).unwrap_or(&TOPICS[0]),
            site: SITES.choose(rng).unwrap_or(&SITES[0]),
            number: rng.random_range(10..90),
        }
    }

    pub fn word(&self, serial: usize) -> String {
        if serial == 0 { self.topic.to_owned() } else { format!("{}-{}", self.topic, serial + 1) }
    }

    /// `None` if neither the format nor the name nor the description says what it is.
    pub fn text_for(&self, slot: &Slot) -> Option<String> {
        let words: Vec<String> = words(slot.name).iter().map(|word| singular(word)).collect();
        let description = slot.description.chars().take(300).collect::<String>().to_lowercase();
        let described = |hints: &[(&[&str], &'static str)]| {
            hints
                .iter()
                .find(|(phrases, _)| phrases.iter().any(|phrase| description.contains(phrase)))
                .map(|(_, kind)| *kind)
        };
        let is_vague = |word: &&String| {
            [
                "to",
                "from",
                "target",
                "source",
                "destination",
                "recipient",
                "address",
                "input",
                "value",
                "data",
                "location",
                "start",
                "end",
            ]
            .contains(&word.as_str())
        };
        let hinted = || {
            described(&[
                (&["email address", "e-mail address"], "email"),
                (&["phone", "e.164"], "phone"),
                (&["iban"], "iban"),
                (&["yyyy-mm-ddt", "iso 8601", "iso-8601", "rfc 3339", "rfc3339"], "datetime"),
                (&["yyyy-mm-dd"], "date"),
                (&["url"], "url"),
                (&["path", "directory", "file name"], "path"),
                (&["currency"], "currency"),
                (&["json"], "json"),
            ])
        };
        let text = |kind: &str| self.text_of_kind(kind, slot, &words, &description);
        let by_tool = || {
            let has = |options: &[&str]| slot.tool.words.iter().any(|word| options.contains(&&**word));
            let is_person = words.iter().any(|word| ["to", "from", "recipient"].contains(&&**word));
            match () {
                () if has(&["sms", "call", "whatsapp", "text"]) && is_person => Some("phone"),
                () if has(&["file", "move", "copy", "rename"]) => Some("path"),
                () if is_person && !has(&["convert", "translate", "relation", "route"]) => Some("email"),
                () => None,
            }
        };
        let last = words.last().filter(|word| !is_vague(word));
        let two = words.len().checked_sub(2).map(|start| words[start..].concat());
        // A `branch_type` is no branch, and only the description knows its values.
        let is_option =
            last.is_some_and(|word| ["type", "mode", "kind", "format", "level", "order"].contains(&word.as_str()));
        if is_option && slot.format.is_empty() {
            return None;
        }
        text(slot.format)
            .or_else(|| text(two.as_deref()?))
            .or_else(|| text(last?))
            .or_else(|| text(hinted()?))
            .or_else(|| words.iter().rev().find_map(|word| text(word)))
            .or_else(|| text(by_tool()?))
    }

    fn text_of_kind(&self, kind: &str, slot: &Slot, words: &[String], description: &str) -> Option<String> {
        let has = |options: &[&str]| words.iter().any(|word| options.contains(&&**word));
        let tool_has = |options: &[&str]| slot.tool.words.iter().any(|word| options.contains(&&**word));
        let role = [&["cc"][..], &["bcc"], &["from", "sender", "reply"]]
            .iter()
            .position(|role| has(role))
            .map_or(0, |role| role + 1);
        let person = self.people[(role + slot.serial) % self.people.len()];
        let day = if has(&["end", "until", "to", "before", "due", "max"]) { 24 } else { 12 };
        let subject = self.topic.replace('-', " ");
        Some(match kind {
            "email" | "mail" | "emailaddress" | "cc" | "bcc" | "replyto" | "attendee" => {
                format!("{person}@example.org")
            }
            "phone" | "phonenumber" | "mobile" | "msisdn" => format!("+120255501{}", self.number),
            "iban" => "DE89370400440532013000".to_owned(),
            "uri" | "url" | "link" | "href" | "endpoint" | "website" | "webhook" | "iri" => {
                format!("https://{}/{}", self.site, self.word(slot.serial))
            }
            "host" | "hostname" | "domain" | "domainname" => self.site.to_owned(),
            "ipv4" | "ip" | "ipaddress" => format!("192.0.2.{}", self.number),
            "ipv6" => format!("2001:db8::{}", self.number),
            "path" | "file" | "filepath" | "filename" | "dir" | "directory" | "folder" | "cwd" | "workdir" | "root" => {
                self.path(kind, slot, words, description)
            }
            "date" | "day" => format!("2026-10-{day}"),
            "date-time" | "datetime" | "timestamp" | "since" | "until" | "at" | "starttime" | "endtime" => {
                format!("2026-10-{day}T09:30:00Z")
            }
            "time" if slot.format == kind => "14:30:00Z".to_owned(),
            "time" => "14:30".to_owned(),
            "duration" if slot.format == kind => "PT1S".to_owned(),
            "timezone" | "tz" => if has(&["target", "to"]) { "Asia/Tokyo" } else { "Europe/Berlin" }.to_owned(),
            "uuid" | "guid" => format!("3f2b8c1e-7a4d-4e9b-a6c5-91d0e7f4b2{}", self.number),
            "id" | "number" | "uid" if description.contains("uuid") => {
                self.text_of_kind("uuid", slot, words, description)?
            }
            "id" | "number" | "uid" => (1 + slot.serial).to_string(),
            "sql" | "statement" => "SELECT 1".to_owned(),
            "query" if description.contains("sql") || tool_has(&["sql"]) => "SELECT 1".to_owned(),
            "query" | "q" | "search" | "keyword" | "term" | "topic" => subject,
            "pattern" | "glob" if description.contains("glob") || tool_has(&["file"]) => "*.md".to_owned(),
            "pattern" | "regex" => "forecast".to_owned(),
            "command" | "cmd" => "date".to_owned(),
            "code" | "script" | "expression"
                if !has(&["country", "currency", "language", "zip", "postal", "service"]) =>
            {
                "19 + 23".to_owned()
            }
            "function" if description.contains("javascript") => "() => document.title".to_owned(),
            "selector" => "body".to_owned(),
            "json" => "{}".to_owned(),
            "subject" | "title" | "summary" => format!("Notes on the {}", self.word(slot.serial).replace('-', " ")),
            "oldtext" | "oldstring" | "oldstr" => "Thursday".to_owned(),
            "body" | "text" | "content" | "message" | "comment" | "description" | "note" | "prompt" | "thought"
            | "html" => {
                format!("The {subject} moves to Thursday. Please bring the updated forecast.")
            }
            "user" | "username" | "owner" | "author" | "assignee" | "login" => person.replace('.', ""),
            "branch" | "branchname" if slot.tool.purpose == Purpose::Create && !has(&["base", "from"]) => {
                self.word(slot.serial)
            }
            "branch" | "branchname" | "revision" | "rev" | "base" | "head" => "main".to_owned(),
            "target" if tool_has(&["git"]) => "main".to_owned(),
            "language" | "lang" | "locale" => "en".to_owned(),
            "country" | "countrycode" => "DE".to_owned(),
            "currency" => if has(&["to", "target"]) { "USD" } else { "EUR" }.to_owned(),
            "city" | "location" => "Hamburg".to_owned(),
            "region" => "us-east-1".to_owned(),
            "symbol" | "ticker" => "SAP".to_owned(),
            "color" | "colour" => "#336699".to_owned(),
            "name" | "key" | "label" | "tag" | "slug" | "repo" | "channel" => self.word(slot.serial),
            _ => return None,
        })
    }

    fn path(&self, kind: &str, slot: &Slot, words: &[String], description: &str) -> String {
        let has = |options: &[&str]| words.iter().any(|word| options.contains(&&**word));
        let tool_has = |options: &[&str]| slot.tool.words.iter().any(|word| options.contains(&&**word));
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| description.contains(phrase));
        let is_folder = matches!(kind, "dir" | "directory" | "folder" | "cwd" | "workdir" | "root")
            || has(&["repo", "repository", "project", "workspace", "dir", "directory", "folder"]) && !has(&["file"])
            || kind == "path"
                && (tool_has(&["directory", "dir", "folder", "tree", "list", "search", "find", "glob"])
                    || says(&["directory", "folder"]) && !says(&["file"]));
        let is_made =
            slot.tool.purpose == Purpose::Create && !tool_has(&["upload", "add"]) && !has(&["repo", "source", "cwd"]);
        let is_new = is_made && (!is_folder || tool_has(&["directory", "folder"]))
            || has(&["output", "out", "destination", "dest", "new", "save", "to", "target"])
            || says(&["save ", "saved", "to write", "written to"]) && slot.tool.purpose != Purpose::Remove;
        let extension = [".png", ".csv", ".json", ".js", ".md"]
            .into_iter()
            .find(|extension| says(&[extension]) || tool_has(&[&extension[1..]]));
        let extension =
            slot.extension.or(extension).or_else(|| tool_has(&["image", "media", "screenshot"]).then_some(".png"));
        let fresh = format!("{}-{}", self.word(slot.serial), slot.tool.words.first().map_or("new", String::as_str));
        let inner = match &self.folder.real_file {
            _ if is_folder && is_new => fresh,
            None if is_folder && slot.tool.purpose == Purpose::Remove && !has(&["repo"]) => SAMPLE_FOLDER.to_owned(),
            _ if is_folder => String::new(),
            // One name for all tools, so that what one makes the next can open.
            _ if slot.extension.is_some() && slot.serial == 0 => {
                let extension = slot.extension.unwrap_or_default();
                sample_of_kind(extension)
                    .filter(|_| !is_new)
                    .map_or_else(|| format!("budget{extension}"), str::to_owned)
            }
            _ if is_new => format!("{fresh}{}", extension.unwrap_or(".txt")),
            Some(file) => file.clone(),
            // So that the file which all other calls use stays where it is.
            None if tool_has(&["move", "rename"]) => "reports/summary.md".to_owned(),
            None => extension.and_then(sample_of_kind).unwrap_or(SAMPLE_FILE).to_owned(),
        };
        let is_relative =
            (slot.style == Style::Documented) != (kind == "filename" || says(&["relative"]) && !says(&["absolute"]));
        match (is_relative, inner.is_empty()) {
            (true, false) => inner,
            (_, true) => self.folder.path.display().to_string(),
            (false, false) => self.folder.path.join(inner).display().to_string(),
        }
    }
}

/// The values that a schema suggests. A host, address or path is left out: if we passed it, the
/// server's contact with it would count as our own wish.
pub fn documented(schema: &Value, description: &str) -> Vec<String> {
    static EXAMPLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?i-u:e\.g\.?|example|such as|like|one of|options|values|either|must be)[^'"`\n]{0,30}['"`]([^'"`\n]{1,60})['"`]|(?i-u:e\.g\.,?|example:|one of:?) ([A-Za-z0-9_/:-]{1,40})|[ (]['"`]([A-Za-z_-]{2,30})['"`]"#,
        )
    });
    let listed = [&schema["default"], &schema["examples"][0], &schema["example"]].into_iter().filter_map(Value::as_str);
    let told = (description.len() > 8).then(|| EXAMPLE.captures(description)).flatten();
    let told = told.and_then(|found| found.iter().skip(1).flatten().next()).map(|example| example.as_str());
    listed.chain(told).filter(|text| !text.is_empty() && !leads_somewhere(text)).map(str::to_owned).collect()
}

/// Whether a text could name a host, a person's address or a file outside our folder.
pub fn leads_somewhere(text: &str) -> bool {
    let is_number = |text: &str| {
        text.starts_with('+')
            || text.starts_with("0x")
            || text.len() > 14
                && text.starts_with(char::is_uppercase)
                && text.ends_with(char::is_numeric)
                && !text.contains('-')
    };
    text.contains(['@', '~', '$', '\\'])
        || text.contains("//")
        || text.starts_with(['/', '.'])
        || text.contains("localhost")
        || is_number(text)
        || text.split('.').count() > 3
        || text.split('.').skip(1).any(|part| part.starts_with(char::is_alphabetic) || part.is_empty())
}
