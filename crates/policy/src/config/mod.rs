//! The policy file as people write it. [`crate::Policy::new`] turns it into checked types.

mod credential;
mod rule;
mod sandbox;
mod table;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::credential::CredentialConfig;
pub use self::rule::{OneOrMany, RuleConfig};
pub use self::sandbox::{
    BackendChoice, HistoryConfig, NetworkConfig, RequestRule, ResourceLimits, SandboxConfig,
};
use self::table::table;
pub use crate::budget::Limits;
use crate::effects::Effect;
pub use crate::effects::Effects;
pub use crate::fact::Fact;
use crate::modes::{Mode, Verdict};
pub use crate::paths::FilesystemConfig;
pub use crate::programs::{OptionSpec, Role, Roles, Spec, Style};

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
    #[serde(deserialize_with = "table")]
    pub limits: Limits,
    /// The ceiling of every grant.
    #[serde(deserialize_with = "table")]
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

    /// A problem with what follows the text `before`.
    fn after(before: &str, problem: &str) -> Self {
        let line = before.rsplit('\n').next().unwrap_or_default();
        let [line, column] = [before.matches('\n').count() + 1, line.chars().count() + 1];
        Self::new(format!("line {line}, column {column}"), problem)
    }
}

impl Config {
    /// Reads a policy written in TOML.
    pub fn from_toml(text: &str) -> Result<Self, ConfigError> {
        Self::read_toml(text)
    }

    /// Reads TOML as any type. The wasm reads it as JSON, which spares it a second reader of policies.
    pub fn read_toml<T: DeserializeOwned>(text: &str) -> Result<T, ConfigError> {
        let text = text.trim_start_matches('\u{feff}');
        toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start));
            ConfigError::after(before.unwrap_or_default(), error.message())
        })
    }

    /// Reads a policy written in JSON.
    pub fn from_json(text: &str) -> Result<Self, ConfigError> {
        let text = text.trim_start_matches('\u{feff}');
        let mut json = serde_json::Deserializer::from_str(text);
        let mut track = serde_path_to_error::Track::new();
        let config = table(serde_path_to_error::Deserializer::new(&mut json, &mut track));
        config.and_then(|config| json.end().map(|()| config)).map_err(|error| {
            let path = track.path().to_string();
            if error.is_data() {
                return ConfigError::new(if path == "." { "policy" } else { &path }, error);
            }
            // serde_json counts columns in bytes.
            let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
            let at = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
            let (before, message) =
                (text.split_at(text.floor_char_boundary(at)).0, error.to_string());
            ConfigError::after(before, message.split(" at line ").next().unwrap_or_default())
        })
    }

    /// Adds what in `workspace` makes this policy stricter, and drops the rest. A cloned
    /// repository or the agent may have written it.
    #[must_use]
    pub fn tightened_by(mut self, workspace: Self) -> Self {
        self.rules
            .extend(workspace.rules.into_iter().filter(|rule| rule.behavior != Verdict::Allow));
        for (id, theirs) in workspace.overrides {
            // Every built-in rule asks at least, so only `deny` is stricter than none.
            if self.overrides.get(&id).map_or(theirs == Override::Deny, |ours| theirs > *ours) {
                self.overrides.insert(id, theirs);
            }
        }
        self.workspace_mode = self.workspace_mode.or(workspace.mode);
        self.sandbox.tighten(workspace.sandbox);
        self
    }
}
