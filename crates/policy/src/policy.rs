//! A checked policy, ready to decide calls.

use crate::programs::Catalog;
use crate::rules::{self, Rule};
use crate::{Call, CallError, Config, ConfigError, Context, Decision};

/// A checked policy.
#[derive(Debug, Default)]
pub struct Policy {
    config: Config,
    /// The policy's own rules. The built-in ones are shared.
    rules: Vec<Rule>,
}

impl Policy {
    /// Checks `config`, and runs the examples of its rules and specs.
    pub fn new(config: Config) -> Result<Self, ConfigError> {
        Catalog(&config.programs).validate()?;
        rules::validate(&config)?;
        let rules = config
            .rules
            .iter()
            .enumerate()
            .map(|(at, rule)| Rule::new(rule, at))
            .collect::<Result<_, _>>()?;
        let policy = Self { config, rules };
        rules::run_examples(&policy)?;
        Ok(policy)
    }

    /// The settings that this policy was made from.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Decides `call`.
    pub fn check(&self, call: &Call, context: &Context) -> Result<Decision, CallError> {
        rules::decide(self, call, context)
    }

    /// A text that is equal for calls which differ only in spacing, quoting or description.
    pub fn fingerprint(&self, call: &Call) -> String {
        rules::fingerprint(self, call)
    }

    /// Whether `call` is one plain command that `pattern` covers as an allow rule would, with no
    /// redirect, expansion, assignment or wrapper.
    pub fn is_only(&self, call: &Call, context: &Context, pattern: &str) -> bool {
        rules::is_only(self, call, context, pattern)
    }

    pub(crate) fn rules(&self) -> &[Rule] {
        &self.rules
    }

    pub(crate) fn catalog(&self) -> Catalog<'_> {
        Catalog(&self.config.programs)
    }
}
