//! A [`Session`] decides each call, gets approval for it, runs it in a sandbox, and records it.
//!
//! It knows that sandbox only as a [`shellvet_sandbox::Backend`].

mod client;
mod output;
mod preview;
mod registries;
mod session;

pub use self::client::{Cancel, Client};
pub use self::registries::examine_registries;
pub use self::session::{Requester, Session};
