//! The two inputs of a decision: the model's call and the host's context.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The name of the shell tool.
pub const RUN_COMMAND: &str = "runCommand";

/// What the model asks for. It is untrusted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Call {
    /// `runCommand`, `readFile`, `writeFile`, `editFile`, `listDirectory`, or one of the host's own.
    pub tool: String,
    /// The bash command of `runCommand`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The file or folder of any other tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The model's own account of the call. It never affects the decision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// In milliseconds, capped by the policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<u64>,
    /// Start the command as a background job.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub run_in_background: bool,
    /// Hosts that a script or build needs to reach.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    /// Ask to run outside the sandbox.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dangerously_disable_sandbox: bool,
    /// `readFile`: the first byte to return.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// `readFile`: the most bytes to return.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<u64>,
    /// `writeFile`: the new content.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// `editFile`: the text to find.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<String>,
    /// `editFile`: the text to put in its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replace: Option<String>,
    /// `editFile`: replace every match, rather than require exactly one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replace_all: bool,
}

impl Default for Call {
    fn default() -> Self {
        Self {
            tool: RUN_COMMAND.to_owned(),
            command: None,
            path: None,
            description: None,
            timeout: None,
            run_in_background: false,
            hosts: Vec::new(),
            dangerously_disable_sandbox: false,
            offset: None,
            length: None,
            content: None,
            search: None,
            replace: None,
            replace_all: false,
        }
    }
}

impl Call {
    /// A call of the shell tool.
    pub fn command(command: impl Into<String>) -> Self {
        Self { command: Some(command.into()), ..Self::default() }
    }

    /// A call of a tool that works on one path.
    pub fn file(tool: impl Into<String>, path: impl Into<String>) -> Self {
        Self { tool: tool.into(), path: Some(path.into()), ..Self::default() }
    }

    /// The bytes of text that the call carries.
    pub(crate) fn size(&self) -> usize {
        [&self.command, &self.path, &self.description, &self.content, &self.search, &self.replace]
            .into_iter()
            .flatten()
            .chain(&self.hosts)
            .map(String::len)
            .sum()
    }
}

/// What the host knows. It never comes from the model.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Context {
    /// Defaults to the policy's mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// An absolute path. Without it, only relative paths count as inside the workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    /// Defaults to the workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// An absolute path: what `~` stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
    /// Symlinks that the host knows of, such as another name of the workspace or home: each one's
    /// absolute path, and the absolute folder that it leads to.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub links: BTreeMap<String, String>,
    /// The shellvet runner will execute the call.
    pub sandboxed: bool,
}

/// How much runs without asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Everything asks.
    #[default]
    Default,
    /// Reads ask, and changes are denied.
    Plan,
    /// Reads run, and changes are denied.
    Auto,
    /// Reads, and writes in the workspace, run.
    Workspace,
    /// Everything runs that no deny rule matches.
    Yolo,
}

impl Mode {
    /// Every mode.
    pub const ALL: [Self; 5] = [Self::Default, Self::Plan, Self::Auto, Self::Workspace, Self::Yolo];

    /// The name that policies and the command line use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Plan => "plan",
            Self::Auto => "auto",
            Self::Workspace => "workspace",
            Self::Yolo => "yolo",
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.into_iter().find(|mode| mode.name() == name).ok_or_else(|| {
            format!("unknown mode {name:?}; use default, plan, auto, workspace or yolo")
        })
    }
}

/// A call or context that can't be decided.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CallError(pub(crate) String);
