//! Which of the host's folders a session sees, and the environment that goes with that.

mod devices;
mod discover;
mod editors;
pub mod environment;
mod layout;
mod lookups;
pub mod new_folders;
pub mod private_home;
pub mod toolchains;

pub use self::discover::Plan;
pub use self::layout::Layout;
