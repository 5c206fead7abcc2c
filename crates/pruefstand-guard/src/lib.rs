//! Holds servers to their approval in production: the tap, the checks and the sandbox, with the lock
//! and a policy enforced.
//!
//! A [`Post`] is one server. The [`Relay`] stands between one client and all posts, and writes each
//! call to the [`audit`] log before it is made.

pub mod audit;
mod border;
mod confirm;
mod journal;
mod lists;
mod post;
mod relay;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use journal::Journal;
pub use post::{Post, Terms};
pub use relay::Relay;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
