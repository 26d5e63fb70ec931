//! What the hosts' events have in common.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use shellvet_host::state::key_of;
use shellvet_policy::Call;

/// The fields that any host sends and we read. Hosts add others from one release to the next.
#[derive(Deserialize)]
pub struct Event {
    pub hook_event_name: Option<String>,
    pub cwd: Option<String>,
    pub permission_mode: Option<String>,
    pub tool_name: Option<String>,
    #[serde(default)]
    pub tool_input: Value,
    #[serde(default)]
    pub tool_response: Value,
    pub session_id: Option<String>,
    /// Codex.
    pub workspace_cwd: Option<PathBuf>,
    /// Cursor, as are the rest.
    #[serde(default)]
    pub workspace_roots: Vec<PathBuf>,
    pub conversation_id: Option<String>,
    pub command: Option<String>,
    pub file_path: Option<String>,
}

/// One use of a host's tool, in shellvet's terms.
pub struct Request {
    /// The strictest of their answers is the answer.
    pub calls: Vec<Call>,
    pub workspace: PathBuf,
    pub cwd: PathBuf,
    pub is_planning: bool,
    /// The calls are all that the tool does, so shellvet can vouch for it.
    pub is_complete: bool,
    pub stage: Stage,
}

/// When the host sends an event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Before,
    /// After any rewrite, where it may prompt.
    Prompt,
    After,
}

impl Request {
    /// The text of a call of the host's shell tool.
    pub fn command(&self) -> Option<&str> {
        self.calls.first()?.command.as_deref()
    }
}

impl Event {
    /// The name of the conversation's session, which its subagents share.
    pub fn session(&self, host: &str) -> String {
        let conversation = self.session_id.as_ref().or(self.conversation_id.as_ref());
        format!("{host}-{}", &key_of(conversation.map_or("", String::as_str))[24..])
    }

    /// The shell tool's input, with another command.
    pub fn input_with(&self, command: &str) -> Value {
        let mut input = self.tool_input.clone();
        input["command"] = command.into();
        input
    }
    pub fn is(&self, name: &str) -> bool {
        self.hook_event_name.as_deref() == Some(name)
    }

    pub fn expect(&self, names: &[&str]) -> anyhow::Result<()> {
        match self.hook_event_name.as_deref() {
            Some(name) if !names.contains(&name) => {
                bail!("this hook answers {}, not {name:?}", names.join(" and "))
            }
            _ => Ok(()),
        }
    }

    pub fn tool(&self) -> anyhow::Result<&str> {
        self.tool_name.as_deref().filter(|name| !name.is_empty()).context("it has no tool_name")
    }

    pub fn optional(&self, field: &str) -> anyhow::Result<Option<&str>> {
        ensure!(self.tool_input.is_object(), "tool_input is not an object");
        match &self.tool_input[field] {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text)),
            _ => bail!("tool_input.{field} is not a string"),
        }
    }

    pub fn required(&self, field: &str) -> anyhow::Result<&str> {
        self.optional(field)?.with_context(|| format!("it has no tool_input.{field}"))
    }

    /// The folder in `field`, where none means the current one.
    pub fn folder(&self, field: &str) -> anyhow::Result<&str> {
        Ok(self.optional(field)?.filter(|path| !path.is_empty()).unwrap_or("."))
    }

    /// A search of the folder in `folder`, and of the files that `glob` picks there.
    pub fn search(&self, folder: &str, glob: &str) -> anyhow::Result<Request> {
        let folder = self.folder(folder)?;
        let picked = self.optional(glob)?.map(|glob| format!("{folder}/{glob}"));
        let calls = [folder.to_owned()].into_iter().chain(picked).map(read).collect();
        Ok(Request { is_complete: false, ..self.request_all(calls) })
    }

    pub fn request(&self, call: Call) -> Request {
        self.request_all(vec![call])
    }

    pub fn request_all(&self, calls: Vec<Call>) -> Request {
        let cwd = Path::new(self.cwd.as_deref().filter(|cwd| !cwd.is_empty()).unwrap_or("."));
        Request {
            calls,
            workspace: cwd.into(),
            cwd: cwd.into(),
            is_planning: self.permission_mode.as_deref() == Some("plan"),
            is_complete: true,
            stage: Stage::Before,
        }
    }
}

pub fn read(path: impl Into<String>) -> Call {
    Call::file("readFile", path)
}

pub fn list(path: &str) -> Call {
    Call::file("listDirectory", path)
}

pub fn write(path: &str, content: Option<&str>) -> Call {
    Call { content: Some(content.unwrap_or_default().into()), ..Call::file("writeFile", path) }
}

pub fn edit(path: &str, old: Option<&str>, new: Option<&str>) -> Call {
    Call {
        search: Some(old.unwrap_or_default().into()),
        replace: Some(new.unwrap_or_default().into()),
        ..Call::file("editFile", path)
    }
}

/// One of the host's own tools, which rules and the `tools` table know by its name.
pub fn other(tool: &str) -> Call {
    Call { tool: tool.into(), ..Call::default() }
}

/// Whether `path` is a Markdown file that the host keeps for itself in `folder`, such as a plan.
pub fn is_note_in(folder: &Path, path: &str) -> bool {
    let path = Path::new(path);
    folder.is_absolute()
        && path.parent() == Some(folder)
        && path.extension().is_some_and(|extension| extension == "md")
        && !path.is_symlink()
}

/// An answer in the form that Claude Code began, and others took over.
pub fn pre_tool_use(decision: &str, reason: &str) -> Value {
    json!({ "hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": decision,
        "permissionDecisionReason": reason,
    } })
}
