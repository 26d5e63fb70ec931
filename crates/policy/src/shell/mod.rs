//! Text to syntax: simple commands, redirects and words.
//!
//! As in bash there are two stages. [`scan`] reads words, redirects and heredocs, and leaves an
//! [`outline`] of keywords and operators. [`grammar`] has tree-sitter find the compound commands in it.
//!
//! Reading never stops at a problem. It records the first one and goes on, so that a denied command
//! is found whatever stands around it.

mod escapes;
mod grammar;
mod outline;
mod scan;
pub mod syntax;

pub use self::escapes::decode_escapes;
pub use self::scan::{Origin, read_expanding_text, read_script};
