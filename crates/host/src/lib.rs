//! What shellvet needs from any machine, with or without a sandbox: the workspace and its policy,
//! the state folder, the audit log, and the types that clients see.

pub mod audit;
pub mod files;
pub mod paths;
pub mod protocol;
pub mod setup;
pub mod state;
pub mod tools;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex`, even if a thread panicked while it held it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
