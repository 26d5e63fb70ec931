//! The agent in VS Code. It loads Claude Code's hooks, and calls them with tools of its own.

use anyhow::Context;
use serde_json::Value;
use shellvet_policy::Call;

use crate::hook::answer::Answer;
use crate::hook::event::{Event, Request, Stage, edit, list, pre_tool_use, read, write};
use crate::hook::host::{Format, Host, Settings};
use crate::hook::patch::patch_calls;

pub struct VsCode;

type Reader = fn(&Event) -> anyhow::Result<Request>;

impl VsCode {
    pub fn has_tool(tool: &str) -> bool {
        reader(tool).is_some()
    }
}

/// Its manual and its events name the same tools differently.
fn reader(tool: &str) -> Option<Reader> {
    Some(match tool {
        "runTerminalCommand" | "runInTerminal" | "run_in_terminal" => |event| {
            // Its terminal stays in whichever folder the last command left it, so nothing is sure.
            Ok(Request {
                is_complete: false,
                ..event.request(Call::command(event.required("command")?))
            })
        },
        "read_file" | "readFile" => |event| Ok(event.request(read(event.required("filePath")?))),
        "list_dir" | "listDirectory" => |event| Ok(event.request(list(event.folder("path")?))),
        "create_file" | "createFile" => |event| {
            let path = event.required("filePath").or_else(|_| event.required("path"))?;
            Ok(event.request(write(path, event.optional("content")?)))
        },
        "replace_string_in_file" | "insert_edit_into_file" | "edit_notebook_file" => {
            |event| Ok(event.request(edit_in(&event.tool_input)?))
        }
        "multi_replace_string_in_file" | "editFiles" => |event| {
            let edits =
                ["replacements", "files"].iter().find_map(|key| event.tool_input[key].as_array());
            let calls = edits.context("tool_input names no files")?.iter().map(edit_in);
            Ok(event.request_all(calls.collect::<anyhow::Result<_>>()?))
        },
        "apply_patch" => |event| Ok(event.request_all(patch_calls(event.required("input")?)?)),
        _ => return None,
    })
}

fn edit_in(input: &Value) -> anyhow::Result<Call> {
    let path = input.as_str().or(input["filePath"].as_str()).context("an edit has no filePath")?;
    let new = ["newString", "code", "newCode"].iter().find_map(|key| input[key].as_str());
    Ok(edit(path, input["oldString"].as_str(), new))
}

impl Host for VsCode {
    fn name(&self) -> &'static str {
        "vscode"
    }

    fn title(&self) -> &'static str {
        "VS Code"
    }

    /// It has no hook of its own.
    fn settings(&self) -> Settings {
        Settings {
            own_folder: None,
            project_folder: ".vscode",
            file: "hooks.json",
            format: Format::Groups,
            flags: &[],
        }
    }

    fn entries(&self, _: &str, _: bool) -> Vec<(&'static str, Value)> {
        Vec::new()
    }

    fn request(&self, event: &Event) -> anyhow::Result<Request> {
        event.expect(&["PreToolUse", "PostToolUse"])?;
        let stage = if event.is("PostToolUse") { Stage::After } else { Stage::Before };
        Ok(Request { stage, ..reader(event.tool()?).context("the tool is unknown")?(event)? })
    }

    fn reply(&self, _: &Event, answer: Answer, _: Option<&str>) -> Option<Value> {
        answer.into_words().map(|(decision, reason)| pre_tool_use(decision, &reason))
    }
}
