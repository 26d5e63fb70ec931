//! The policy file as people write it. [`crate::Policy::new`] turns it into checked types.

mod rule;
mod sandbox;
mod tighten;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::rule::{Fact, OneOrMany, RuleConfig};
pub use self::sandbox::{
    CredentialConfig, FilesystemConfig, HistoryConfig, NetworkConfig, ResourceLimits, SandboxConfig,
};
pub use crate::effects::Effects;
pub use crate::programs::{OptionSpec, Role, Roles, Spec, Style};
use crate::{Effect, Mode, Verdict};

/// A shellvet policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    /// Where an editor finds this file's JSON Schema. shellvet ignores it.
    #[serde(rename = "$schema", skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    /// The mode to use where the host names none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// Your own rules.
    pub rules: Vec<RuleConfig>,
    /// A new behavior for built-in rules, by id.
    pub overrides: BTreeMap<String, Override>,
    /// The class of each of the host's own tools.
    pub tools: BTreeMap<String, Effect>,
    /// Specs for your own programs. One replaces a built-in spec of the same name.
    pub programs: BTreeMap<String, Spec>,
    /// How much of a command is read.
    pub limits: Limits,
    /// The ceiling of every grant.
    pub sandbox: SandboxConfig,
    /// The mode of the workspace's own policy. Whatever it refuses is refused in any mode.
    #[serde(skip)]
    pub workspace_mode: Option<Mode>,
}

/// What a built-in rule does when it matches.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Override {
    /// Nothing.
    Off,
    /// It asks.
    Ask,
    /// It denies.
    Deny,
}

impl Override {
    /// What the rule answers; `None` if it is off.
    pub fn verdict(self) -> Option<Verdict> {
        match self {
            Self::Off => None,
            Self::Ask => Some(Verdict::Ask),
            Self::Deny => Some(Verdict::Deny),
        }
    }
}

/// Past any of these, a command is unreadable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Limits {
    /// Characters of shell syntax. Heredoc bodies don't count.
    pub characters: usize,
    /// Words, expansions and syntax nodes.
    pub nodes: usize,
    /// Simple commands.
    pub commands: usize,
    /// Steps of the parser.
    pub steps: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { characters: 10_000, nodes: 50_000, commands: 50, steps: 20_000 }
    }
}

/// A policy that can't be used. The message names the place.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct ConfigError {
    place: String,
    problem: String,
}

impl ConfigError {
    pub(crate) fn new(place: impl ToString, problem: impl ToString) -> Self {
        Self { place: place.to_string(), problem: problem.to_string() }
    }
}

impl Config {
    /// Reads a policy written in TOML.
    pub fn from_toml(text: &str) -> Result<Self, ConfigError> {
        toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            ConfigError::new(format!("line {}", before.matches('\n').count() + 1), error.message())
        })
    }

    /// Reads a policy written in JSON.
    pub fn from_json(text: &str) -> Result<Self, ConfigError> {
        let mut json = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
        let config = serde_path_to_error::deserialize(&mut json).map_err(|error| {
            let path = error.path().to_string();
            ConfigError::new(if path == "." { "policy" } else { &path }, error.inner())
        })?;
        json.end().map_err(|error| ConfigError::new("policy", error))?;
        Ok(config)
    }
}
