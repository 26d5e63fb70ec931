//! Runs a command in bubblewrap with only what its decision granted.
//!
//! A [`session`] decides, asks and records. It runs each call through `sandbox`, which starts the
//! processes of [`inside`]. A program that opens a session must call
//! [`inside::take_over_if_asked`] first.

mod channel;
pub mod doctor;
mod files;
mod git;
mod guard;
pub mod inside;
mod kernel;
mod preview;

mod sandbox;
pub mod session;

mod state;
mod sys;
mod wire;

use shellvet_host::{audit, protocol, setup};
use shellvet_proxy as proxy;
pub use sys::use_built_in_resolver;
