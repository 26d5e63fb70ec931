//! The built-in rules, which `build.rs` writes as Rust from `rules/*.toml`.

use std::borrow::Cow::Borrowed;
use std::sync::LazyLock;

use super::rule::Rule;
use super::rule_set::RuleSet;
use crate::config::{Fact, RuleConfig};
use crate::{Source, Verdict};

include!(concat!(env!("OUT_DIR"), "/rules.rs"));

pub static BUILT_IN: LazyLock<RuleSet> = LazyLock::new(|| RuleSet::new(&RULES));

/// The built-in rules as they are written, with their examples.
pub fn built_in_rules() -> Vec<RuleConfig> {
    serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/rules.json"))).unwrap_or_default()
}
