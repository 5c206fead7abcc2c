//! Runs behaviour suites: promptfoo's files, with the tap between each agent and its servers.
//!
//! [`Suite::load`] reads and checks the files, [`Schedule`] lays out the trials, and [`Runner`]
//! runs them and records each one. Judging them is left to the checks.

mod assert;
mod desk;
mod files;
mod fingerprint;
mod hooks;
mod load;
pub mod play;
mod provider;
mod row;
mod run;
mod schedule;
mod script;
mod starter;
mod template;
mod toolbox;
mod trial;
mod vars;

pub use desk::run_if_bridge;
pub use fingerprint::fingerprint;
pub use load::{Overrides, Suite, SuiteServer, schema};
pub use run::Runner;
pub use schedule::{Filters, Schedule};
pub use starter::starter;

type Map = serde_json::Map<String, serde_json::Value>;

/// A value as text assertions read it.
fn text_of(value: &serde_json::Value) -> std::borrow::Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Into::into)
}

/// One value or a list of them. Null is none.
fn each(value: &serde_json::Value) -> &[serde_json::Value] {
    match value {
        serde_json::Value::Array(items) => items,
        serde_json::Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

fn texts(value: &serde_json::Value) -> Vec<String> {
    each(value).iter().map(|item| text_of(item).into_owned()).collect()
}

fn members(value: &serde_json::Value) -> impl Iterator<Item = (&String, &serde_json::Value)> {
    value.as_object().into_iter().flatten()
}

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// `None` for anything but a number above 0.
fn milliseconds(value: &serde_json::Value) -> Option<std::time::Duration> {
    std::time::Duration::try_from_secs_f64(value.as_f64().filter(|amount| *amount > 0.0)? / 1000.0).ok()
}
