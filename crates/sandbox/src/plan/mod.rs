//! Which of the host's folders a session sees, and the environment that goes with that.

mod discover;
pub mod environment;
mod layout;
pub mod new_folders;
mod toolchains;

pub use self::discover::Plan;
pub use self::layout::Layout;
