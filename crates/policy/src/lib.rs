//! Reads a shell command as bash would, and answers allow, ask or deny.
//!
//! There is no I/O and no clock here, so the same input gives the same decision on every target.

#![forbid(unsafe_code)]
#![deny(missing_docs)]
#![cfg_attr(
    not(test),
    deny(
        clippy::unwrap_used,
        clippy::expect_used,
        clippy::panic,
        clippy::indexing_slicing,
        clippy::string_slice
    )
)]

mod budget;
mod call;
pub mod config;
mod decision;
mod effects;
mod flow;
pub mod hosts;
pub mod paths;
mod policy;
mod programs;
mod rules;
mod shell;
mod text;

pub use call::{Call, CallError, Context, Mode, RUN_COMMAND};
pub use config::{Config, ConfigError};
pub use decision::{Command, Decision, Effect, Finding, Grant, Span, Verdict};
pub use policy::Policy;
pub use programs::built_in_programs;
pub use rules::built_in_rules;
