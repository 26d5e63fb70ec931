//! A rule as it is written, in a policy or in the built-in list.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fact::Fact;
use crate::modes::Verdict;

/// A rule. Every condition that it states must hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RuleConfig {
    /// The name that findings and overrides use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// What a match answers.
    pub behavior: Verdict,
    /// The tool that it applies to; absent or `*` for any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// `true`: it applies only in the sandbox. `false`: only without it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandboxed: Option<bool>,
    /// A regex on the command text, or on the content that a file tool writes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// A regex on a file tool's path, and on each path that a command names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// A program with its subcommands, flags and operands, such as `git push --force|-f`.
    #[serde(default, skip_serializing_if = "OneOrMany::is_empty")]
    pub command: OneOrMany,
    /// Patterns, as in `command`, that the command must not match.
    #[serde(default, skip_serializing_if = "OneOrMany::is_empty")]
    pub unless: OneOrMany,
    /// Globs on the name of a variable that is set.
    #[serde(default, skip_serializing_if = "OneOrMany::is_empty")]
    pub sets: OneOrMany,
    /// Globs on a path that is read.
    #[serde(default, skip_serializing_if = "OneOrMany::is_empty")]
    pub reads: OneOrMany,
    /// Globs on a path that is changed or removed.
    #[serde(default, skip_serializing_if = "OneOrMany::is_empty")]
    pub writes: OneOrMany,
    /// Something that shellvet finds by following the command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detects: Option<Fact>,
    /// Why: shown as written to the person approving and to the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// A safer alternative.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instead: Option<String>,
    /// Commands that must match. They are checked when the policy loads.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub matches: Vec<String>,
    /// Commands that must not match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignores: Vec<String>,
}

impl RuleConfig {
    /// Its id, or else its place in the policy's `rules`.
    pub fn name(&self, index: usize) -> String {
        self.id.clone().unwrap_or_else(|| format!("rules[{index}]"))
    }

    /// A rule with no condition yet.
    pub fn new(behavior: Verdict) -> Self {
        Self { behavior, ..Self::default() }
    }
}

/// One pattern, or a list of which any may match.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub enum OneOrMany {
    /// One pattern.
    One(String),
    /// Any of these.
    Many(Vec<String>),
}

impl Default for OneOrMany {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl OneOrMany {
    /// The patterns.
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }

    /// Whether there is no pattern.
    pub fn is_empty(&self) -> bool {
        self.as_slice().is_empty()
    }
}
