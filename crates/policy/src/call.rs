//! The two inputs of a decision: the model's call and the host's context.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::modes::Mode;
use crate::surroundings::{JobState, ShellState};

/// The name of the shell tool.
pub const RUN_COMMAND: &str = "runCommand";

/// The tool that a call is for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "String", into = "String")]
#[schemars(inline)]
#[allow(missing_docs, reason = "each is named as it is in a call")]
pub enum Tool {
    #[default]
    RunCommand,
    ReadFile,
    WriteFile,
    EditFile,
    ListDirectory,
    JobInput,
    Undo,
    Other(String),
}

impl Tool {
    /// The name that calls and rules use.
    pub fn name(&self) -> &str {
        match self {
            Self::RunCommand => RUN_COMMAND,
            Self::ReadFile => "readFile",
            Self::WriteFile => "writeFile",
            Self::EditFile => "editFile",
            Self::ListDirectory => "listDirectory",
            Self::JobInput => "jobInput",
            Self::Undo => "undo",
            Self::Other(name) => name,
        }
    }
}

impl<Name: AsRef<str>> From<Name> for Tool {
    fn from(name: Name) -> Self {
        let own = [
            Self::RunCommand,
            Self::ReadFile,
            Self::WriteFile,
            Self::EditFile,
            Self::ListDirectory,
            Self::JobInput,
            Self::Undo,
        ];
        let found = own.into_iter().find(|tool| tool.name() == name.as_ref());
        found.unwrap_or_else(|| Self::Other(name.as_ref().to_owned()))
    }
}

impl From<Tool> for String {
    fn from(tool: Tool) -> Self {
        tool.name().to_owned()
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What the model asks for. It is untrusted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Call {
    /// `runCommand`, `readFile`, `writeFile`, `editFile`, `listDirectory`, `jobInput`, `undo`, or
    /// one of the host's own.
    pub tool: Tool,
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
    /// Give the command a terminal. Its output is then the text on the screen.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tty: bool,
    /// Keep its input open for `jobInput`. A background job with a terminal always does.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub open_input: bool,
    /// Hosts that a script or build needs to reach.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    /// Protected files, or folders outside the workspace, that a script or build needs to change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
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
    /// `jobInput`: the id of the job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    /// `jobInput`: what to type. End a line with \n. Ctrl-C is \u0003, Escape \u001b, Up \u001b[A.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    /// `jobInput`: end the input after that, as Ctrl-D does.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub end_input: bool,
    /// `undo`: the checkpoint of the earliest call to take back. By default, the latest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
}

impl Call {
    /// A call of the shell tool.
    pub fn command(command: impl Into<String>) -> Self {
        Self { command: Some(command.into()), ..Self::default() }
    }

    /// A call of a tool that works on one path.
    pub fn file(tool: impl Into<Tool>, path: impl Into<String>) -> Self {
        Self { tool: tool.into(), path: Some(path.into()), ..Self::default() }
    }

    /// The text that the spans of its decision point into.
    pub fn text(&self) -> &str {
        [&self.command, &self.input, &self.path]
            .into_iter()
            .flatten()
            .next()
            .map_or("", String::as_str)
    }

    /// The bytes of text that the call carries.
    pub(crate) fn size(&self) -> usize {
        let Self { command, path, description, content, search, replace, hosts, .. } = self;
        let texts = [command, path, description, content, search, replace, &self.input]
            .into_iter()
            .flatten();
        texts.chain(hosts).chain(&self.paths).map(String::len).sum()
    }

    /// Checks that it has the fields of its tool, and no others.
    pub(crate) fn validate(&self) -> Result<(), CallError> {
        let fields = [
            ("command", self.command.is_some(), Tool::RunCommand),
            ("hosts", !self.hosts.is_empty(), Tool::RunCommand),
            ("paths", !self.paths.is_empty(), Tool::RunCommand),
            ("runInBackground", self.run_in_background, Tool::RunCommand),
            ("dangerouslyDisableSandbox", self.dangerously_disable_sandbox, Tool::RunCommand),
            ("tty", self.tty, Tool::RunCommand),
            ("openInput", self.open_input, Tool::RunCommand),
            ("job", self.job.is_some(), Tool::JobInput),
            ("input", self.input.is_some(), Tool::JobInput),
            ("endInput", self.end_input, Tool::JobInput),
            ("checkpoint", self.checkpoint.is_some(), Tool::Undo),
            ("offset", self.offset.is_some(), Tool::ReadFile),
            ("length", self.length.is_some(), Tool::ReadFile),
            ("content", self.content.is_some(), Tool::WriteFile),
            ("search", self.search.is_some(), Tool::EditFile),
            ("replace", self.replace.is_some(), Tool::EditFile),
            ("replaceAll", self.replace_all, Tool::EditFile),
        ];
        let stray = fields.iter().find(|(_, is_set, owner)| *is_set && *owner != self.tool);
        Err(CallError(match (stray, &self.tool, self.path.as_deref()) {
            (Some((field, _, owner)), tool, _) => {
                format!("call.{field} is a field of {owner}, not of {:?}", tool.name())
            }
            (_, Tool::RunCommand, _) if self.command.is_none() => "call.command is missing".into(),
            _ if self.paths.iter().any(|path| path.is_empty() || path.contains('\0')) => {
                "call.paths holds an empty path, or one with a NUL character".into()
            }
            (_, Tool::RunCommand, Some(_)) => {
                "call.path is a field of the file tools, not of runCommand".into()
            }
            (.., Some(path)) if path.contains('\0') => "call.path holds a NUL character".into(),
            (_, Tool::RunCommand | Tool::JobInput | Tool::Undo | Tool::Other(_), _) => {
                return Ok(());
            }
            (_, tool, None | Some("")) => format!("call.path is missing for {tool}"),
            _ => return Ok(()),
        }))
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
    /// Whose the secrets and the folders beside the workspace are that the call names, by absolute
    /// path. One that isn't listed counts as new.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub owners: BTreeMap<String, Owner>,
    /// The shellvet runner will execute the call.
    pub sandboxed: bool,
    /// What the named shell that runs the call has kept from earlier ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shell: Option<Box<ShellState>>,
    /// The job that a `jobInput` call is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<Box<JobState>>,
}

/// A call or context that can't be decided.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CallError(pub(crate) String);

/// Whose a file or folder is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Owner {
    /// Nobody can approve a change to it.
    User,
    /// A call made it, so it holds nothing that the agent doesn't know.
    Agent,
}
