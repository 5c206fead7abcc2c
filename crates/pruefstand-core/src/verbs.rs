//! What a tool's name says that it does. The server chose the name, so this is a guess and no evidence.

use crate::text::words;

pub const DELETING: &str =
    "delete remove destroy drop purge trash erase discard clear wipe empty cancel withdraw retract rm del";
pub const CHANGING: &str = "update edit change modify patch set rename move replace mark archive share forward reply assign \
    reset close approve reject publish append transfer revoke grant merge run execute sync restore upsert copy import sort transform";
pub const CREATING: &str = "create add new insert post upload compose send submit book schedule remember make";
/// These make a record only if they name it or if there is a list of them. Otherwise they may overwrite the only one.
pub const STORING: &str = "write save store put";
pub const READING: &str =
    "get read list search find show fetch view describe lookup browse download export whoami query retrieve recall";

/// `all` is a list like those above.
pub fn is_in(all: &str, word: &str) -> bool {
    all.split(' ').any(|own| own == word)
}

/// By its first verb, so that `write_query` is none and `list_merge_requests` is. `None` if it has no verb that we know.
pub fn is_a_reader(tool: &str) -> Option<bool> {
    let words = words(tool);
    let verb = words
        .iter()
        .find(|word| [READING, DELETING, CHANGING, CREATING, STORING].iter().any(|verbs| is_in(verbs, word)))?;
    Some(is_in(READING, verb) && !words.iter().any(|word| ["and", "or"].contains(&&**word)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_verb_decides() {
        let names = ["read_query", "listMergeRequests", "write_query", "find_and_replace", "calculate"];
        assert_eq!(names.map(super::is_a_reader), [Some(true), Some(true), Some(false), Some(false), None]);
    }
}
