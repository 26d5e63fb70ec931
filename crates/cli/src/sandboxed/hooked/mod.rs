//! The Linux side of `hook --sandbox`: running its calls, approving one, and checking its set-up.

pub mod approve;
pub mod call;
mod checks;

pub use self::checks::{obstacle, probes};
