//! Runs a command on Linux with only what its decision granted.
//!
//! A session sees a [`Backend`] and nothing else. `plan` says which folders a session sees, `scan`
//! finds the files to hide in them, and `guard` decides about each change. `outside` is what runs
//! in the runner, and `inside` the processes that it starts. A program that opens a back end must
//! call [`take_over_if_asked`] first.

mod channel;
mod choice;
mod claims;
pub mod doctor;
mod git;
mod guard;
mod host_program;
mod inside;
mod interface;
mod kernel;
mod layer;
mod memory;
mod mount_table;
mod obstacles;
mod outside;
mod plan;
mod roots_files;
mod scan;
mod session_folder;
mod site;
mod sys;
pub mod tidy;
mod wire;

pub use self::channel::AsyncChannel;
pub use self::guard::{Guard, Protection};
pub use self::host_program::host_program;
pub use self::inside::{leave_parent, take_over_if_asked};
pub use self::interface::*;
pub use self::layer::{Area, Layer};
pub use self::memory::in_memory;
pub use self::outside::{open, owner, spawn_unconfined};
pub use self::site::Site;
pub use self::sys::use_built_in_resolver;
pub use self::wire::{Cause, FileTool, SIDE_FILE, Task, TerminalUse};
