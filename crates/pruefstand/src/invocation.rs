//! Our own command line, in the form that a report can hand back to the user.

use std::collections::BTreeMap;

/// Without `--shard`, which would leave out the server that a suggested command is about.
pub fn current() -> Vec<String> {
    let mut words: Vec<_> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let mut own = words.iter().take_while(|word| *word != "--");
    if let Some(at) = own.position(|word| word == "--shard" || word.starts_with("--shard=")) {
        words.drain(at..=at + usize::from(words[at] == "--shard"));
    }
    words
}

/// For one of several servers. `names` are those that were given as bare words.
pub fn for_one(name: &str, names: &[String]) -> Vec<String> {
    let mut words = current();
    if names.len() != 1 && !words.iter().any(|word| word == "--name" || word.starts_with("--name=")) {
        for other in names {
            words.iter().rposition(|word| word == other).map(|at| words.remove(at));
        }
        words.extend(["--name".to_owned(), name.to_owned()]);
    }
    words
}

/// With `${NAME}` for each secret, as in the configuration.
pub fn without_secrets(words: &[String], secrets: &BTreeMap<String, String>) -> Vec<String> {
    let replace = |word: &String| {
        secrets.iter().fold(word.clone(), |word, (name, secret)| {
            let placeholder = format!("${{{name}}}");
            // A short one is replaced only where it stands as a whole value.
            let places = [("", ""), ("=", ""), (" ", ""), (":", "@"), ("=", "&"), ("\"", "\"")];
            let is_there = |(before, after): &(&str, &str)| match (before.is_empty(), after.is_empty()) {
                (true, _) => word == *secret,
                (_, true) => word.ends_with(&format!("{before}{secret}")),
                _ => word.contains(&format!("{before}{secret}{after}")),
            };
            match places.into_iter().find(is_there) {
                Some((before, after)) if secret.len() < 8 => {
                    word.replace(&format!("{before}{secret}{after}"), &format!("{before}{placeholder}{after}"))
                }
                _ if secret.len() < 8 => word,
                _ => word.replace(secret, &placeholder),
            }
        })
    };
    words.iter().map(replace).collect()
}
