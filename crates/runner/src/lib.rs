//! Runs a command in bubblewrap with only what its decision granted.
//!
//! A [`session`] decides, asks and records. It runs each call through `sandbox`, which starts the
//! processes of [`inside`]. A program that opens a session must call
//! [`inside::take_over_if_asked`] first.

pub mod audit;
mod channel;
pub mod doctor;
mod files;
mod git;
mod guard;
pub mod inside;
mod kernel;
mod preview;
pub mod protocol;
pub mod proxy;
mod sandbox;
pub mod session;
pub mod setup;
mod state;
mod sys;
mod wire;

pub use sys::use_built_in_resolver;
