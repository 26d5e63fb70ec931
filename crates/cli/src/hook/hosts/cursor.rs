//! Cursor's `beforeShellExecution`, `beforeReadFile` and `preToolUse`. Only the first can ask, and
//! only the last can rewrite. With `failClosed` none may stay silent, so `{}` abstains.

use anyhow::Context;
use serde_json::{Value, json};
use shellvet_policy::{Call, Decision};

use crate::hook::answer::Answer;
use crate::hook::event::{Event, Request, Stage, edit, list, other, read, write};
use crate::hook::host::{Asking, Format, Host, Settings, in_home};
use crate::hook::own_rules::{denied_by, read_json, simple_commands, starts_with_words, strings};

pub struct Cursor;

impl Host for Cursor {
    fn name(&self) -> &'static str {
        "cursor"
    }

    fn title(&self) -> &'static str {
        "Cursor"
    }

    fn settings(&self) -> Settings {
        Settings {
            own_folder: in_home(".cursor"),
            project_folder: ".cursor",
            file: "hooks.json",
            format: Format::List { command_key: "command" },
            flags: &[],
        }
    }

    fn entries(&self, command: &str, sandbox: bool) -> Vec<(&'static str, Value)> {
        let plain = json!({ "command": command, "failClosed": true });
        // Reads and shell commands have events of their own.
        let matcher = if sandbox { "^(?!Read$)" } else { "^(?!Read$|Shell$)" };
        let mut entries = vec![
            ("beforeShellExecution", plain.clone()),
            ("beforeReadFile", plain),
            ("preToolUse", json!({ "command": command, "failClosed": true, "matcher": matcher })),
        ];
        entries.extend(sandbox.then(|| {
            (
                "postToolUse",
                json!({ "command": command, "matcher": "^(Write|StrReplace|Edit|Delete)$" }),
            )
        }));
        entries
    }

    fn request(&self, event: &Event) -> anyhow::Result<Request> {
        event.expect(&["beforeShellExecution", "beforeReadFile", "preToolUse", "postToolUse"])?;
        let mut request = match event.hook_event_name.as_deref() {
            Some("preToolUse") => tool_request(event)?,
            Some("postToolUse") => Request { stage: Stage::After, ..tool_request(event)? },
            Some("beforeReadFile") => {
                event.request(read(event.file_path.as_ref().context("it has no file_path")?))
            }
            _ => {
                let command = event.command.as_ref().context("it has no command")?;
                Request { stage: Stage::Prompt, ..event.request(Call::command(command)) }
            }
        };
        let roots = &event.workspace_roots;
        if let Some(root) =
            roots.iter().find(|root| request.cwd.starts_with(root)).or(roots.first())
        {
            request.cwd = root.join(request.cwd);
            request.workspace.clone_from(root);
        }
        Ok(request)
    }

    fn asking(&self, _: &Event, request: &Request) -> Asking {
        match request.stage {
            Stage::Prompt => Asking::ByAnswer,
            _ if request.command().is_some() => Asking::ByRule,
            _ => Asking::Impossible,
        }
    }

    /// Entries such as `Shell(rm)` and `Shell(curl:*)`. What follows a `*` is taken to match.
    fn own_rules(&self, request: &Request, decision: &Decision) -> anyhow::Result<Option<Answer>> {
        let files = in_home(".cursor/cli-config.json")
            .into_iter()
            .chain([request.workspace.join(".cursor/cli.json")]);
        for file in files {
            for entry in strings(&read_json(&file)?["permissions"]["deny"]) {
                let Some(rule) = entry.strip_prefix("Shell(").and_then(|it| it.strip_suffix(')'))
                else {
                    continue;
                };
                let prefix = rule.replacen(':', " ", 1);
                let is_denied = |command: &String| match prefix.split_once('*') {
                    Some((start, _)) => format!("{command} ").starts_with(start),
                    None => starts_with_words(command, &prefix),
                };
                if let Some(command) = simple_commands(decision).into_iter().find(is_denied) {
                    return Ok(Some(denied_by(self, &command)));
                }
            }
        }
        Ok(None)
    }

    fn reply(&self, event: &Event, answer: Answer, command: Option<&str>) -> Option<Value> {
        if let Some(command) = command {
            return Some(
                json!({ "permission": "allow", "updated_input": event.input_with(command) }),
            );
        }
        let can_ask = !event.is("preToolUse") && !event.is("beforeReadFile");
        Some(match if can_ask { answer } else { answer.without_asking() }.into_words() {
            None => json!({}),
            Some(("allow", _)) => json!({ "permission": "allow" }),
            Some((permission, reason)) => {
                json!({ "permission": permission, "user_message": reason, "agent_message": reason })
            }
        })
    }
}

/// The names of these fields differ between the editor and the command line.
fn tool_request(event: &Event) -> anyhow::Result<Request> {
    let field = if event.tool_input["file_path"].is_null() { "path" } else { "file_path" };
    Ok(match event.tool()? {
        "Shell" => {
            let mut request = event.request(Call::command(event.required("command")?));
            request.cwd.push(event.folder("cwd")?);
            request
        }
        "Read" | "ReadLints" => event.request(read(event.required(field)?)),
        "Grep" => event.search(field, "glob")?,
        "List" => event.request(list(event.folder(field)?)),
        "Write" | "Delete" => {
            let content = event.optional("content")?.or(event.optional("contents")?);
            event.request(write(event.required(field)?, content))
        }
        "StrReplace" | "Edit" => event.request(edit(
            event.required(field)?,
            event.optional("old_string")?,
            event.optional("new_string")?,
        )),
        "FetchMcpResource" if !event.tool_input["download_path"].is_null() => Request {
            is_complete: false,
            ..event.request_all(vec![
                other("FetchMcpResource"),
                write(event.required("download_path")?, None),
            ])
        },
        "Fetch" => event.request(other("WebFetch")),
        tool => event.request(other(tool)),
    })
}
