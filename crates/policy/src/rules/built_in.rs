//! The built-in rules, which `build.rs` writes as Rust from `rules/*.toml`, so none is parsed.

use std::borrow::Cow::Borrowed;

use super::rule::Rule;
use super::sieve::{READS, SETS, Sieve, WRITES, fact_bit};
use crate::Verdict;
use crate::config::{Fact, RuleConfig};

include!(concat!(env!("OUT_DIR"), "/rules.rs"));

pub(super) fn rules() -> &'static [Rule] {
    &RULES
}

/// The built-in rules as they are written, with their examples.
pub fn built_in_rules() -> Vec<RuleConfig> {
    serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/rules-documented.json")))
        .unwrap_or_default()
}
