//! Expansion: what words turn into, and what variables are given.

mod arithmetic;
mod assignment;
mod braces;
mod declare;
mod expander;
mod fields;
mod parameter;
mod words;

pub use self::expander::{Expander, Shell};
