//! Acts, rules and the mode to a decision.

mod askable;
mod built_in;
mod credentials;
mod decide;
mod examined;
mod examples;
mod file_tools;
mod globs;
mod grant;
mod guards;
mod identity;
mod input;
mod judge;
mod named_paths;
mod pattern;
mod places;
mod record;
mod regex;
mod rule;
mod rule_set;
mod suggest;
mod summary;

pub use self::built_in::{BUILT_IN, built_in_rules};
pub use self::decide::decide;
pub use self::examples::run_examples;
pub use self::identity::{fingerprint, follow, is_only};
pub use self::named_paths::{Glob, NamedPath, Part, Usage, named_paths};
pub use self::rule::Rule;
pub use self::rule_set::RuleSet;
