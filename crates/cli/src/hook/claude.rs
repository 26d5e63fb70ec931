//! Claude Code's `PreToolUse`. No output leaves the call to its own permission rules.

use std::env;
use std::path::{Component, Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};
use shellvet_policy::Call;

use super::answer::Answer;
use super::event::{Event, Request, edit, is_note_in, list, other, read, write};
use crate::options::path_in;

pub fn request(event: &Event) -> anyhow::Result<Request> {
    event.expect(&["PreToolUse"])?;
    let input = &event.tool_input;
    let mut request = match event.tool()? {
        "Monitor" if input["command"].is_null() => event.request(other("Monitor")),
        "Bash" | "Monitor" => Request {
            // These widen Claude Code's own sandbox, which is not ours to approve.
            is_complete: input["dangerouslyDisableSandbox"] != true
                && input["allowed_domains"].is_null(),
            ..event.request(Call::command(event.required("command")?))
        },
        "Read" => event.request(read(event.required("file_path")?)),
        "Grep" => event.search("path", "glob")?,
        "Glob" | "LS" => {
            Request { is_complete: false, ..event.request(list(event.folder("path")?)) }
        }
        "Write" => event.request(write(event.required("file_path")?, event.optional("content")?)),
        "Edit" => event.request(edit(
            event.required("file_path")?,
            event.optional("old_string")?,
            event.optional("new_string")?,
        )),
        "MultiEdit" => {
            let edits = input["edits"].as_array().context("tool_input.edits is not a list")?;
            let new: Vec<_> = edits.iter().filter_map(|it| it["new_string"].as_str()).collect();
            event.request(edit(event.required("file_path")?, None, Some(&new.join("\n"))))
        }
        "NotebookEdit" => event.request(edit(
            event.required("notebook_path")?,
            None,
            event.optional("new_source")?,
        )),
        tool => event.request(other(tool)),
    };
    request.calls.retain(|call| !call.path.as_deref().is_some_and(is_plan_or_memory));
    // `cwd` follows the model's `cd`.
    if let Some(project) = path_in("CLAUDE_PROJECT_DIR") {
        request.workspace = project;
    }
    Ok(request)
}

/// Claude Code's own folder.
pub fn config_folder() -> Option<PathBuf> {
    path_in("CLAUDE_CONFIG_DIR").or_else(|| Some(env::home_dir()?.join(".claude")))
}

/// They lie among its protected settings, and a plan is written in plan mode.
fn is_plan_or_memory(path: &str) -> bool {
    let Some(folder) = config_folder() else { return false };
    let projects = folder.join("projects");
    let project =
        Path::new(path).strip_prefix(&projects).ok().and_then(|it| it.components().next());
    is_note_in(&folder.join("plans"), path)
        || matches!(project, Some(Component::Normal(name))
            if is_note_in(&projects.join(name).join("memory"), path))
}

pub fn reply(_: &Event, answer: Answer) -> Option<Value> {
    let (decision, reason) = match answer {
        Answer::Abstain => return None,
        Answer::Allow => ("allow", "shellvet: it only reads, or a rule allows it.".into()),
        Answer::Ask(reason) => ("ask", reason),
        Answer::Deny(reason) => ("deny", reason),
    };
    Some(pre_tool_use(decision, &reason))
}

pub fn pre_tool_use(decision: &str, reason: &str) -> Value {
    json!({ "hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": decision,
        "permissionDecisionReason": reason,
    } })
}
