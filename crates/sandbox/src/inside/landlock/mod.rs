//! Confinement with no namespace and no capability.
//!
//! Landlock leaves a command no right to change a file or to use TCP, and keeps its signals and
//! tracing to its own processes. The supervisor then does what mounts do under bubblewrap: it opens
//! every file for the command, as far as its `Sight` shows it, and makes every socket.

mod calls;
mod listing;
mod proc_files;
mod reading;
mod run_folder;
mod signals;

pub use self::calls::Calls;
pub use self::reading::OpenOutcome;
pub use self::run_folder::{provide_files, provide_wrappers};
pub use self::signals::{SignalRelay, SignalSender};
