//! The variables that a suite sees, and the secrets among them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use pruefstand_checks::Secret;
use pruefstand_core::text::names_a_secret;
use serde_json::Value;

use crate::{files, lock, members, text_of};

#[derive(Debug, Clone, Default)]
pub struct Environment {
    /// From `.env` files and the suite's `env`. They win over the process's own.
    pub added: BTreeMap<String, String>,
    /// Those that were used and have not been handed to the recorder yet.
    secrets: Arc<Mutex<Vec<Secret>>>,
}

impl Environment {
    pub fn new(named: impl Iterator<Item = PathBuf>, written: &Value) -> Result<Self, String> {
        let read = |path: PathBuf| {
            // The error would quote the line, which may hold a secret.
            let malformed = |_| format!("{} has a line that is not NAME=VALUE", files::shown(&path));
            dotenvy::from_read_iter(files::text(&path)?.as_bytes()).collect::<Result<Vec<_>, _>>().map_err(malformed)
        };
        let usual = dotenvy::from_path_iter(".env").into_iter().flatten().flatten();
        let added = usual.filter(|(name, _)| std::env::var_os(name).is_none()).collect();
        let mut environment = Self { added, ..Self::default() };
        for path in named {
            environment.added.extend(read(path)?);
        }
        for (name, value) in members(written) {
            let value = super::Templates::plain(environment.clone()).fill_env(value.clone());
            environment.added.insert(name.clone(), text_of(&value).into_owned());
        }
        Ok(environment)
    }

    pub fn get(&self, name: &str) -> Option<String> {
        let value = self.added.get(name).cloned().or_else(|| std::env::var(name).ok())?;
        if names_a_secret(name) {
            self.keep_secret(name, &value);
        }
        Some(value)
    }

    pub fn keep_secret(&self, name: &str, value: &str) {
        let value = value.trim_start_matches("Bearer ").trim_start_matches("Basic ").to_owned();
        lock(&self.secrets).push(Secret { name: name.to_owned(), value });
    }

    pub fn take_secrets(&self) -> Vec<Secret> {
        std::mem::take(&mut lock(&self.secrets))
    }

    /// Notes every credential among settings, which are never a test's data.
    pub fn keep_secrets_in(&self, settings: &Value) {
        pruefstand_core::json::walk(settings, &mut |keys, value| {
            let Some((key, text)) = keys.last().zip(value.as_str()).filter(|(_, text)| !text.contains("{{")) else {
                return;
            };
            let mut entry = pruefstand_core::config::Entry::default();
            entry.headers.insert((*key).to_owned(), text.to_owned());
            if !key.ends_with("Envar") && !matches!(*key, "keyName" | "description" | "systemPrompt") {
                pruefstand_probe::lift_secrets(&mut entry, "", false)
                    .iter()
                    .for_each(|(name, secret)| self.keep_secret(name, secret));
            }
        });
    }
}

impl minijinja::value::Object for Environment {
    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        self.get(key.as_str()?).map(Into::into)
    }
}
