//! Finds the real secrets in a server's entry, and puts `${NAME}` in their place.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use pruefstand_core::config::Entry;
use pruefstand_core::json::plain;
use pruefstand_core::text::{names_a_secret, pattern, words};
use regex::Regex;

const KEY_PREFIXES: [&str; 9] = ["sk-", "sk_live_", "ghp_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "ntn_", "sbp_"];
const SCHEMES: [&str; 5] = ["Bearer ", "bearer ", "Basic ", "Token ", "token "];

/// Secrets by the name of the variable that stands for each.
pub type Lifted = BTreeMap<String, String>;

/// Takes the secrets out of an entry, which can then be stored and shown. With `is_wary`, any long
/// random-looking value counts, since nobody has told us what it is.
pub fn lift_secrets(entry: &mut Entry, server: &str, is_wary: bool) -> Lifted {
    let mut lifter = Lifter { server, is_wary, lifted: Lifted::new() };
    for (name, value) in &mut entry.env {
        value.iter_mut().for_each(|value| lifter.value(name, value, true));
    }
    entry.headers.iter_mut().for_each(|(name, value)| lifter.value(name, value, false));
    entry.url.iter_mut().for_each(|url| lifter.value("url", url, false));
    entry.vantages.iter_mut().for_each(|(name, address)| lifter.value(name, address, false));
    // `-p` is a port, unless there is a user to go with it.
    let has_user = entry.command.iter().any(|word| ["-u", "-U", "--user", "--username"].contains(&&**word));
    let mut flag = String::new();
    for word in entry.command.iter_mut().skip(1) {
        let in_header = || word.split_once(':').filter(|(name, _)| names_a_secret(name) && !name.contains(['/', '{']));
        let assigned = word
            .split_once('=')
            .filter(|(name, value)| {
                !name.contains(['/', '{', ' ']) && (name.starts_with('-') || !value.contains([' ', ';']))
            })
            .or_else(in_header);
        let (name, start) = assigned
            .map_or((flag.clone(), 0), |(name, value)| (name.to_owned(), word.len() - value.trim_start().len()));
        flag = if word.starts_with('-') && start == 0 { word.clone() } else { String::new() };
        if flag.is_empty() {
            let mut value = word.split_off(start);
            let is_password = has_user && matches!(&*name, "-p" | "-P") && value.parse::<u16>().is_err();
            lifter.value(if is_password { "password" } else { &name }, &mut value, false);
            *word += &value;
        }
    }
    lifter.lifted
}

struct Lifter<'a> {
    server: &'a str,
    is_wary: bool,
    lifted: Lifted,
}

impl Lifter<'_> {
    /// `is_variable` says that `name` is a variable's already.
    fn value(&mut self, name: &str, value: &mut String, is_variable: bool) {
        for (label, secret) in
            self.find(name, value).into_iter().filter(|(_, secret)| !secret.is_empty() && !secret.contains("${"))
        {
            let mut variable =
                if is_variable && label == name && names_a_secret(name) { label } else { self.variable_for(&label) };
            while self.lifted.get(&variable).is_some_and(|other| *other != secret) {
                variable += "_2";
            }
            let placeholder = format!("${{{variable}}}");
            // A short password may also be a part of the user's or the host's name.
            let around = [format!(":{secret}@"), format!("={secret}"), format!("\"{secret}\"")]
                .into_iter()
                .find(|around| value.contains(around));
            if let Some(at) = around.map_or_else(|| value.rfind(&secret), |around| value.find(&around).map(|at| at + 1))
            {
                value.replace_range(at..at + secret.len(), &placeholder);
                self.lifted.insert(variable, secret);
            }
        }
    }

    fn variable_for(&self, label: &str) -> String {
        let name = [words(self.server), words(label)]
            .concat()
            .join("_")
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
            .to_uppercase();
        let name = name.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_');
        if names_a_secret(name) { name.to_owned() } else { format!("{name}_SECRET") }
    }

    /// Each secret in a value, as it is written there, with what to call it.
    fn find(&self, name: &str, value: &str) -> Vec<(String, String)> {
        let mut found = inline_secrets(value);
        let is_path =
            value.starts_with(['/', '~', '.']) && (Path::new(value).exists() || Path::new(value).extension().is_some());
        if let Some((_, rest)) = value.split_once("://").filter(|_| !value.starts_with('{')) {
            let place = rest.split(['?', ' ']).next().unwrap_or(rest);
            let (login, place) = place
                .rsplit_once('@')
                .filter(|(login, _)| login.contains(':') || !login.contains('/'))
                .unwrap_or(("", place));
            let password =
                login.split_once(':').map_or(if is_random(login) { login } else { "" }, |(_, password)| password);
            found.push(("password".to_owned(), password.to_owned()));

            // Hosted servers and webhooks carry their key as a part of the path.
            found.extend(
                place.split('/').skip(1).filter(|part| is_random(part)).map(|part| ("key".to_owned(), part.to_owned())),
            );
        } else if let Ok(serde_json::Value::Object(members)) = serde_json::from_str(value) {
            for (key, member) in members {
                found.extend(self.find(&key, &plain(&member)));
            }
        } else {
            let bare = SCHEMES.iter().find_map(|scheme| value.strip_prefix(scheme));
            let is_key = value.len() >= 20 && KEY_PREFIXES.iter().any(|prefix| value.starts_with(prefix))
                || self.is_wary && is_random(value);

            if (names_a_secret(name) || is_key && found.is_empty() || bare.is_some()) && !is_path && !is_switch(value) {
                found = vec![(name.to_owned(), bare.unwrap_or(value).to_owned())];
            }
        }
        found
    }
}

/// `key=value` pairs inside a query, a connection string or a shell line, and `user:password@tcp(...)`.
pub(crate) fn inline_secrets(text: &str) -> Vec<(String, String)> {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?:^|[\s;&?,])(?:(?<key>[A-Za-z_-][A-Za-z0-9_.-]*) ?=|(?<flag>--[a-z-]+)) ?(?:"(?<value>[^"]+)"|'(?<single>[^']+)'|(?<bare>[^\s;&"'=-][^\s;&"']*))|:(?<dsn>[^:@\s]+)@(?:tcp|unix)\("#,
        )
    });
    let secret = |found: regex::Captures| {
        let first =
            |groups: &[&str]| groups.iter().find_map(|group| found.name(group)).map(|part| part.as_str().to_owned());
        let name = first(&["key", "flag"]).unwrap_or_else(|| "password".to_owned());
        Some((name, first(&["value", "single", "bare", "dsn"])?))
            .filter(|(name, value)| names_a_secret(name) && !value.starts_with('$') && !is_switch(value))
    };
    if text.contains(['=', '@', ' ']) { PAIR.captures_iter(text).filter_map(secret).collect() } else { Vec::new() }
}

fn is_switch(value: &str) -> bool {
    ["true", "false", "none", "yes", "no", "0", "1"].contains(&&*value.to_lowercase())
}

/// A long run of letters and digits in no order, as no name has it.
fn is_random(text: &str) -> bool {
    let has_run = |run: &str| {
        run.len() >= 16 && run.chars().filter(char::is_ascii_digit).count() >= 2 && run.contains(char::is_alphabetic)
    };
    let is_uuid = text.len() == 36 && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    is_uuid
        || text.len() >= 20
            && !text.contains([' ', '@', ':'])
            && !text.starts_with(['/', '~', '.'])
            && text.split(|c: char| !c.is_ascii_alphanumeric()).any(has_run)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lift(line: &str) -> (String, Vec<String>) {
        let mut entry = Entry { command: shlex::split(line).unwrap(), ..Entry::default() };
        let lifted = lift_secrets(&mut entry, "db", true);
        (entry.command.join(" "), lifted.into_values().collect())
    }

    #[test]
    fn secrets_in_flags_headers_and_addresses_are_lifted() {
        assert_eq!(
            lift("x --api-key abc --port 1"),
            ("x --api-key ${DB_API_KEY} --port 1".to_owned(), vec!["abc".to_owned()])
        );
        assert_eq!(lift("x postgres://app:app@app.test/app").0, "x postgres://app:${DB_PASSWORD}@app.test/app");
        assert_eq!(lift("x -H 'Authorization: Bearer abc'").0, "x -H Authorization: Bearer ${DB_AUTHORIZATION}");
        assert_eq!(
            lift("x --url=https://a.test/mcp?token=t1&page=2").0,
            "x --url=https://a.test/mcp?token=${DB_TOKEN}&page=2"
        );
        assert_eq!(lift(r#"x '{"apiKey":"k1","mode":"k"}'"#).0, r#"x {"apiKey":"${DB_API_KEY}","mode":"k"}"#);
    }

    #[test]
    fn secrets_in_connection_strings_and_shell_lines_are_lifted() {
        let lines = [
            "x --connection 'Server=db.test;User Id=sa;Password=hunter2;'",
            "x 'jdbc:sqlserver://db.test;user=sa;password=hunter2'",
            "x 'host=db.test password=hunter2 user=a'",
            "x bob:hunter2@tcp(db.test:3306)/app",
            "x -u bob -p hunter2",
            "sh -c 'PASSWORD=hunter2 python3 server.py'",
            "sh -c 'python3 server.py --password hunter2 --port 1'",
        ];
        for line in lines {
            let expected = shlex::split(line).unwrap().join(" ").replace("hunter2", "${DB_PASSWORD}");
            assert_eq!(lift(line), (expected, vec!["hunter2".to_owned()]));
        }
    }

    #[test]
    fn ordinary_arguments_stay() {
        let line = "npx -y @scope/server-filesystem@2026.8.31 --no-auth --root /srv/data2026/reports https://a.test/@scope/x --token-file t.txt";
        assert_eq!(lift(line), (line.to_owned(), Vec::new()));
    }
}
