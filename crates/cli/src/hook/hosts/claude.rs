//! Claude Code's `PreToolUse`. No output leaves the call to its own permission rules.

use std::path::{Component, Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};
use shellvet_policy::{Call, Decision};

use super::copilot::Copilot;
use super::cursor::Cursor;
use super::vscode::VsCode;
use crate::hook::answer::Answer;
use crate::hook::event::{
    Event, Request, Stage, edit, is_note_in, list, other, pre_tool_use, read, write,
};
use crate::hook::host::{Asking, Format, Host, Settings, group, in_home};
use crate::hook::own_rules::{asked_by, denied_by, read_json, strings};
use crate::hook::process::Process;
use crate::hook::ticket::Invocation;
use crate::options::path_in;

pub struct Claude;

impl Host for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn settings(&self) -> Settings {
        Settings {
            own_folder: config_folder(),
            project_folder: ".claude",
            file: "settings.json",
            format: Format::Groups,
            flags: &[],
        }
    }

    fn entries(&self, command: &str, sandbox: bool) -> Vec<(&'static str, Value)> {
        let mut entries = vec![("PreToolUse", group("*", command))];
        entries.extend(
            sandbox.then(|| ("PostToolUse", group("Write|Edit|MultiEdit|NotebookEdit", command))),
        );
        entries
    }

    fn notes(&self, sandbox: bool) -> Vec<&'static str> {
        let settings = config_folder().and_then(|it| read_json(&it.join("settings.json")).ok());
        let has_own_sandbox = settings.is_some_and(|it| it["sandbox"]["enabled"] == true);
        let mut notes = vec!["Restart the agent to load the hook."];
        notes.extend((sandbox && has_own_sandbox).then_some(
            "Claude Code's own sandbox is on, and shellvet's can't start inside it. Set sandbox.enabled to false in its settings.",
        ));
        notes
    }

    fn guest(&self, event: &Value) -> Option<&'static dyn Host> {
        if event["cursor_version"].is_string() || event["hook_event_name"] == "preToolUse" {
            Some(&Cursor)
        } else if event["timestamp"].is_string() && path_in("COPILOT_CLI").is_some() {
            Some(&Copilot)
        } else {
            event["tool_name"].as_str().is_some_and(VsCode::has_tool).then_some(&VsCode)
        }
    }

    fn request(&self, event: &Event) -> anyhow::Result<Request> {
        event.expect(&["PreToolUse", "PostToolUse"])?;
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
            "Write" => {
                event.request(write(event.required("file_path")?, event.optional("content")?))
            }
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
        request.stage = if event.is("PostToolUse") { Stage::After } else { Stage::Before };
        // `cwd` follows the model's `cd`.
        if let Some(project) = path_in("CLAUDE_PROJECT_DIR") {
            request.workspace = project;
        }
        Ok(request)
    }

    fn asking(&self, event: &Event, _: &Request) -> Asking {
        if event.permission_mode.as_deref() == Some("dontAsk") {
            Asking::Impossible
        } else {
            Asking::ByAnswer
        }
    }

    /// A rule such as `Bash(a && b)` is compared with the whole text, which the rewrite lengthens.
    fn own_rules(&self, request: &Request, _: &Decision) -> anyhow::Result<Option<Answer>> {
        let Some(command) =
            request.command().filter(|it| it.contains(['|', '&', ';', '<', '>', '\n', '(', '`']))
        else {
            return Ok(None);
        };
        let rule = format!("Bash({})", command.trim());
        let project = ["settings.json", "settings.local.json"]
            .map(|it| request.workspace.join(".claude").join(it));
        let files = config_folder().map(|it| it.join("settings.json")).into_iter().chain(project);
        let answer = |file: PathBuf| {
            // Claude Code skips a file that it can't read, too.
            let settings = read_json(&file).ok()?;
            let has_rule = |list: &str| {
                strings(&settings["permissions"][list])
                    .any(|it| it.replace("\\(", "(").replace("\\)", ")") == rule)
            };
            let denial = has_rule("deny").then(|| denied_by(self, command));
            denial.or_else(|| has_rule("ask").then(|| asked_by(self, command)))
        };
        Ok(files.chain(["/etc/claude-code/managed-settings.json".into()]).filter_map(answer).max())
    }

    /// Its rules come from many places, and it applies them to all the text that it is to run.
    fn wrap(&self, invocation: &Invocation) -> String {
        invocation.ahead_of_command("")
    }

    /// Its script ends by writing the folder there, but the `exit` in our text comes first. The
    /// model's text stands in quotes before that end, so it can't pass for it.
    fn folder_file(&self) -> Option<PathBuf> {
        let shell = Process::read(std::os::unix::process::parent_id())?;
        let (_, file) = shell.words.last()?.rsplit_once(" pwd -P >| ")?;
        let [file] = &shlex::split(file)?[..] else { return None };
        let name = Path::new(file).file_name()?.to_str()?;
        (file.starts_with('/') && name.starts_with("claude-") && name.ends_with("-cwd"))
            .then(|| file.into())
    }

    fn reply(&self, event: &Event, answer: Answer, command: Option<&str>) -> Option<Value> {
        let (decision, reason) = answer.into_words()?;
        let mut reply = pre_tool_use(decision, &reason);
        if let Some(command) = command {
            reply["hookSpecificOutput"]["updatedInput"] = json!(event.input_with(command));
        }
        Some(reply)
    }
}

/// Claude Code's own folder.
pub fn config_folder() -> Option<PathBuf> {
    path_in("CLAUDE_CONFIG_DIR").or_else(|| in_home(".claude"))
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
