//! What the sandbox needs to know of git: its settings, folders and objects, and who made a commit.

mod authors;
pub mod config;
pub mod folders;
pub mod objects;
pub mod provenance;
mod refs;
mod verified;

pub use self::authors::{Authors, Changing};
