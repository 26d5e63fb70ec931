//! The runner's side of the sandbox: one keeper for a session, and a supervisor for each command.

mod bubblewrap;
mod command;
mod differences;
mod hidden_reads;
mod keeper;
mod owners;
mod ports;
mod sandbox;
mod ssh;
mod trust;
mod unconfined;
mod workspace;

pub use self::bubblewrap::try_bubblewrap;
pub use self::owners::owner;
pub use self::sandbox::open;
pub use self::unconfined::spawn_unconfined;
