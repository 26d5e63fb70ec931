//! The runner's side of the sandbox: one bubblewrap for a session, and a supervisor for each command.

mod bubblewrap;
mod command;
mod hidden_reads;
mod owners;
mod ports;
mod sandbox;
mod ssh;
mod trust;
mod unconfined;
mod workspace;

pub use self::owners::owner;
pub use self::sandbox::open;
pub use self::unconfined::spawn_unconfined;
