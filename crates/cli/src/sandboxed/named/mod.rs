//! Named sessions: a process that stays warm between `shellvet run --session NAME` commands.
//!
//! The command line is only a client. It hands over its arguments, streams and terminal, passes
//! on its signals, and waits for the exit status.

mod address;
mod client;
mod manage;
mod messages;
mod server;

pub use self::client::join;
pub use self::manage::{ListArgs, StopArgs, list, stop};
pub use self::server::serve;
