//! A [`Session`] decides each call, gets approval for it, runs it in a sandbox, and records it.
//!
//! It knows that sandbox only as a [`shellvet_sandbox::Backend`].

mod client;
mod decision;
mod input;
mod output;
mod preview;
mod registries;
mod session;
mod shell;

pub use self::client::{Cancel, Client, TerminalEvent};
pub use self::decision::foresee;
pub use self::registries::examine_registries;
pub use self::session::{Place, Requester, Session};
