//! Copilot CLI's `preToolUse`. After an allow it skips its own deny rules, so the hook applies them.

use std::path::PathBuf;

use serde_json::{Value, json};
use shellvet_policy::{Call, Decision};

use crate::hook::answer::Answer;
use crate::hook::event::{Event, Request, Stage, edit, list, other, read, write};
use crate::hook::host::{Asking, Format, Host, Settings, in_home};
use crate::hook::own_rules::{denied_by, read_json, simple_commands, starts_with_words, strings};
use crate::hook::patch::patch_calls;
use crate::hook::process::Process;
use crate::options::path_in;

pub struct Copilot;

impl Host for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn title(&self) -> &'static str {
        "Copilot CLI"
    }

    fn settings(&self) -> Settings {
        Settings {
            own_folder: own_folder(),
            project_folder: ".github",
            file: "hooks/shellvet.json",
            format: Format::List { command_key: "bash" },
            flags: &[],
        }
    }

    fn entries(&self, command: &str, sandbox: bool) -> Vec<(&'static str, Value)> {
        let mut entries = vec![("preToolUse", json!({ "type": "command", "bash": command }))];
        let matcher = "create|edit|str_replace_editor|apply_patch";
        entries.extend(sandbox.then(|| {
            ("postToolUse", json!({ "type": "command", "bash": command, "matcher": matcher }))
        }));
        entries
    }

    fn rename_fields(&self, event: &mut Value) {
        let Some(fields) = event.as_object_mut() else { return };
        let names = [
            ("toolName", "tool_name"),
            ("toolArgs", "tool_input"),
            ("sessionId", "session_id"),
            ("toolResult", "tool_response"),
        ];
        for (theirs, ours) in names {
            if let Some(value) = fields.remove(theirs) {
                fields.insert(ours.into(), value);
            }
        }
        // Older releases send JSON text, and a patch comes as it is.
        if let Some(text) = event["tool_input"].as_str() {
            let parsed = text.parse().ok().filter(Value::is_object);
            event["tool_input"] = parsed.unwrap_or_else(|| json!({ "input": text }));
        }
    }

    fn request(&self, event: &Event) -> anyhow::Result<Request> {
        event.expect(&["preToolUse", "postToolUse", "PreToolUse", "PostToolUse"])?;
        let tool = match event.tool()? {
            "str_replace_editor" => event.required("command")?,
            // To a hook in a project's Claude Code settings, it gives Claude Code's names.
            "Bash" => "bash",
            "Read" => "view",
            "Grep" => "grep",
            "Glob" => "glob",
            "Write" => "create",
            "Edit" if event.tool_input["path"].is_null() => "apply_patch",
            "Edit" => "edit",
            tool => tool,
        };
        let mut request = match tool {
            "bash" => event.request(Call::command(event.required("command")?)),
            "view" => event.request(read(event.required("path")?)),
            "grep" | "rg" | "glob" => {
                let input = &event.tool_input;
                let named = strings(&input["paths"])
                    .chain(input["paths"].as_str())
                    .chain(input["path"].as_str());
                let mut calls: Vec<_> = named
                    .map(|path| if tool == "glob" { list(path) } else { read(path) })
                    .collect();
                calls.extend(input["glob"].as_str().map(read));
                Request { is_complete: false, ..event.request_all(calls) }
            }
            "create" => event.request(write(event.required("path")?, event.optional("file_text")?)),
            "edit" | "str_replace" | "insert" => event.request(edit(
                event.required("path")?,
                event.optional("old_str")?,
                event.optional("new_str")?,
            )),
            "apply_patch" => event.request_all(patch_calls(
                event.required("input").or_else(|_| event.required("patch"))?,
            )?),
            tool => event.request(other(tool)),
        };
        // Copilot is left to apply a rule about one of its other tools.
        request.is_complete &=
            tool == "bash" || denied_tools().iter().all(|rule| rule.starts_with("shell"));
        request.stage = if event.tool_response.is_null() && !event.is("PostToolUse") {
            Stage::Before
        } else {
            Stage::After
        };
        Ok(request)
    }

    /// It takes an ask for a refusal where it has no prompt of its own.
    fn asking(&self, _: &Event, _: &Request) -> Asking {
        let has_no_prompt =
            Process::of_host("copilot").is_some_and(|it| it.has_flag(&["-p", "--prompt", "--acp"]));
        if has_no_prompt { Asking::Impossible } else { Asking::ByAnswer }
    }

    fn answer_skips_rules(&self) -> bool {
        true
    }

    fn own_rules(&self, request: &Request, decision: &Decision) -> anyhow::Result<Option<Answer>> {
        let (tools, process) = (denied_tools(), Process::of_host("copilot"));
        let mut urls: Vec<String> =
            process.iter().flat_map(|it| it.values("--deny-url")).map(Into::into).collect();
        urls.extend(tools.iter().filter_map(|rule| argument(rule, "url")).map(Into::into));
        let own = own_folder()
            .into_iter()
            .flat_map(|it| ["settings.json", "config.json"].map(|name| it.join(name)));
        for file in own.chain([request.workspace.join(".github/copilot/settings.json")]) {
            urls.extend(strings(&read_json(&file)?["deniedUrls"]).map(Into::into));
        }
        let is_denied = |command: &String| {
            let by_name = |prefix: &str| {
                prefix.is_empty() || starts_with_words(command, prefix.trim_end_matches(":*"))
            };
            let by_url = |url: &String| {
                let place = url.rsplit("://").next().unwrap_or(url).trim_matches(['*', '/']);
                command.contains("://") && command.to_lowercase().contains(&place.to_lowercase())
            };
            tools.iter().filter_map(|rule| argument(rule, "shell")).any(by_name)
                || urls.iter().any(by_url)
        };
        let denied = simple_commands(decision).into_iter().find(is_denied);
        Ok(denied.map(|command| denied_by(self, &command)))
    }

    fn reply(&self, event: &Event, answer: Answer, command: Option<&str>) -> Option<Value> {
        // Without `/proc`, its deny rules can't be seen.
        let can_allow = cfg!(target_os = "linux");
        let (decision, reason) =
            answer.into_words().filter(|(it, _)| can_allow || *it != "allow")?;
        let mut reply =
            json!({ "permissionDecision": decision, "permissionDecisionReason": reason });
        if let Some(command) = command {
            reply["modifiedArgs"] = event.input_with(command);
        }
        Some(reply)
    }
}

fn own_folder() -> Option<PathBuf> {
    path_in("COPILOT_HOME").or_else(|| in_home(".copilot"))
}

/// Such as `shell(git push)` or `write`.
fn denied_tools() -> Vec<String> {
    Process::of_host("copilot")
        .iter()
        .flat_map(|it| it.values("--deny-tool"))
        .map(Into::into)
        .collect()
}

/// What is in the brackets of a rule of this kind. It is empty for a rule about the whole kind.
fn argument<'r>(rule: &'r str, kind: &str) -> Option<&'r str> {
    let rest = rule.strip_prefix(kind)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('(')?.strip_suffix(')') }
}
