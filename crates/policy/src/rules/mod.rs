//! Acts, rules and the mode to a decision.

mod built_in;
mod decide;
mod examples;
mod expression;
mod grant;
mod identity;
mod judge;
mod modes;
mod pattern;
mod places;
mod rule;
mod sieve;
mod suggest;
mod summary;
mod tools;

pub use self::built_in::built_in_rules;
pub use self::decide::decide;
pub use self::examples::run_examples;
pub use self::identity::{fingerprint, is_only};
pub use self::rule::Rule;
use crate::{Config, ConfigError};

/// Checks the names that `config` refers to.
pub fn validate(config: &Config) -> Result<(), ConfigError> {
    if let Some(id) = config
        .overrides
        .keys()
        .find(|id| !built_in::rules().iter().any(|rule| rule.id == id.as_str()))
    {
        return Err(ConfigError::new(
            format!("overrides.{id:?}"),
            "there is no built-in rule with this id; `shellvet rules` lists them",
        ));
    }
    match config.tools.keys().find(|name| tools::is_built_in(name)) {
        Some(name) => {
            Err(ConfigError::new(format!("tools.{name}"), "a built-in tool keeps its class"))
        }
        None => Ok(()),
    }
}
