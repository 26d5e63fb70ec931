//! Reads a shell command as bash would, and answers allow, ask or deny.
//!
//! There is no I/O and no clock here, so the same input gives the same decision on every target.

#![forbid(unsafe_code)]
#![deny(missing_docs)]
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![deny(clippy::indexing_slicing, clippy::string_slice)]

mod budget;
mod call;
pub mod config;
pub mod credentials;
mod decision;
mod effects;
mod fact;
mod flow;
pub mod hosts;
mod lists;
mod modes;
mod only_programs;
pub mod paths;
mod policy;
mod programs;
pub mod requests;
mod rules;
pub mod secret_words;
mod shell;
mod sorted;
mod surroundings;
mod text;

pub use call::{Call, CallError, Context, Owner, RUN_COMMAND, Tool};
pub use config::{Config, ConfigError};
pub use decision::{Command, Decision, Finding, Grant, GrantedCredential, Source};
pub use effects::Effect;
pub use modes::{Mode, Verdict};
pub use policy::Policy;
pub use programs::built_in_programs;
pub use rules::{Glob, NamedPath, Part, Usage, built_in_rules};
pub use surroundings::{JobState, Reader, ShellState, ShellVariable};
pub use text::Span;
