//! What earlier calls have left for this one: a shell's state, or a job that takes input.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::decision::Grant;

/// How a named shell differs from a new one. Commands made it, so it is untrusted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ShellState {
    /// The variables that were set or changed.
    pub variables: BTreeMap<String, ShellVariable>,
    /// The inherited variables that were unset.
    pub unset: BTreeSet<String>,
    /// Each function's text, from its `()` on.
    pub functions: BTreeMap<String, String>,
    /// The options of `set -o` and `shopt` that were switched on or off.
    pub options: BTreeMap<String, bool>,
    /// The programs in the folders that were added to `PATH`. Absent if they could be any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub added_programs: Option<BTreeSet<String>>,
}

/// A variable of a shell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ShellVariable {
    /// As the letters of `declare`: `x` for one that is exported, `a` or `A` for an array.
    pub attributes: String,
    /// Its value, or an array's elements.
    pub values: Vec<String>,
    /// An array's subscripts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<String>,
}

/// The job that a `jobInput` call writes to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct JobState {
    /// What it started with, and keeps.
    pub grant: Grant,
    /// It was given a secret.
    pub has_credentials: bool,
    /// What will read the input.
    pub reader: Reader,
    /// Earlier input that no newline has followed yet.
    pub typed: String,
}

/// What reads a job's input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Reader {
    /// A shell, which runs it as commands.
    #[default]
    Shell,
    /// A program that a shell waits for. The shell runs what the program leaves unread.
    ProgramInShell,
    /// Any other program.
    Program,
}
