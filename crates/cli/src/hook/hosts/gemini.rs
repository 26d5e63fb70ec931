//! Gemini CLI's `BeforeTool`. Its own policy still applies after an allow, but an ask overrides it.

mod rules;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Context;
use serde::Deserialize;
use serde_json::{Value, json};
use shellvet_policy::{Call, Decision};

use crate::hook::answer::Answer;
use crate::hook::event::{Event, Request, Stage, edit, is_note_in, list, other, read, write};
use crate::hook::host::{Asking, Format, Host, Settings, group, in_home};
use crate::hook::own_rules::{asked_by, denied_by, simple_commands};
use crate::hook::process::Process;
use crate::hook::ticket::quoted;
use crate::options::path_in;

pub struct Gemini;

impl Host for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn title(&self) -> &'static str {
        "Gemini CLI"
    }

    fn settings(&self) -> Settings {
        Settings {
            own_folder: own_folder(),
            project_folder: ".gemini",
            file: "settings.json",
            format: Format::Groups,
            flags: &[],
        }
    }

    fn entries(&self, command: &str, sandbox: bool) -> Vec<(&'static str, Value)> {
        let mut entries = vec![("BeforeTool", group("*", command))];
        entries.extend(sandbox.then(|| ("AfterTool", group("^(write_file|replace)$", command))));
        entries
    }

    fn companion(&self, program: &str) -> Option<(&'static str, String)> {
        let prefix = toml_edit::Value::from(format!("{} call", quoted(program)));
        let text = format!(
            r#"# Written by `shellvet init gemini`. Its hook decides these calls, and asks where it must.

[[rule]]
toolName = "run_shell_command"
commandPrefix = {prefix}
decision = "allow"
priority = 999
modes = ["default", "autoEdit", "yolo"]
"#
        );
        Some((rules::COMPANION, text))
    }

    fn notes(&self, _: bool) -> Vec<&'static str> {
        vec![
            "Restart the agent to load the hook. With --acp, as editors start it, Gemini CLI runs no hook.",
        ]
    }

    fn request(&self, event: &Event) -> anyhow::Result<Request> {
        event.expect(&["BeforeTool", "AfterTool"])?;
        let mut request = match event.tool()? {
            "run_shell_command" => {
                let mut request = event.request(Call::command(event.required("command")?));
                request.cwd.push(event.folder("dir_path")?);
                request
            }
            "read_file" => event.request(read(event.required("file_path")?)),
            "read_many_files" => {
                let globs = Vec::<String>::deserialize(&event.tool_input["include"])
                    .context("tool_input.include is not a list of paths")?;
                let calls = globs.into_iter().map(read).collect();
                Request { is_complete: false, ..event.request_all(calls) }
            }
            "grep_search" | "search_file_content" => event.search("dir_path", "include_pattern")?,
            "list_directory" | "glob" => {
                Request { is_complete: false, ..event.request(list(event.folder("dir_path")?)) }
            }
            "write_file" => {
                event.request(write(event.required("file_path")?, event.optional("content")?))
            }
            "replace" => event.request(edit(
                event.required("file_path")?,
                event.optional("old_string")?,
                event.optional("new_string")?,
            )),
            tool => event.request(other(tool)),
        };
        request.stage = if event.is("AfterTool") { Stage::After } else { Stage::Before };
        // Its plans lie among its protected settings.
        if let Some(plans) = env::var_os("GEMINI_PLANS_DIR") {
            let is_plan = |path: &str| is_note_in(plans.as_ref(), path);
            request.calls.retain(|call| !call.path.as_deref().is_some_and(is_plan));
        }
        Ok(request)
    }

    /// Without its prompt, it waits for ever after an ask. Only its process tells us so.
    fn asking(&self, _: &Event, _: &Request) -> Asking {
        let is_headless = Process::of_host("gemini").is_some_and(|process| {
            let input = fs::read_link(format!("/proc/{}/fd/0", process.id)).unwrap_or_default();
            let on_terminal = input.starts_with("/dev") && input != Path::new("/dev/null");
            process.has_flag(&["-p", "--prompt"]) || !on_terminal
        });
        if is_headless { Asking::Impossible } else { Asking::ByAnswer }
    }

    fn answer_skips_rules(&self) -> bool {
        true
    }

    fn own_rules(&self, request: &Request, decision: &Decision) -> anyhow::Result<Option<Answer>> {
        let rules = rules::read(own_folder(), &request.workspace)?;
        let answer = |command: &String| match rules::decision(&rules, command)? {
            "deny" => Some(denied_by(self, command)),
            "ask_user" => Some(asked_by(self, command)),
            _ => None,
        };
        let whole = request.command().map(str::to_owned);
        let parts = simple_commands(decision);
        // A rule may span several commands. One for all commands is settled by the parts.
        let whole = whole.filter(|whole| parts.is_empty() || rules::names(&rules, whole));
        Ok(parts.iter().chain(&whole).filter_map(answer).max())
    }

    fn reply(&self, event: &Event, answer: Answer, command: Option<&str>) -> Option<Value> {
        let (decision, reason) = answer.into_words()?;
        let mut reply = json!({ "decision": decision, "reason": reason });
        // The prompt shows `systemMessage`, and the model gets `reason`.
        if decision == "ask" {
            reply["systemMessage"] = reason.into();
        }
        if let Some(command) = command {
            reply["hookSpecificOutput"] = json!({ "tool_input": event.input_with(command) });
        }
        Some(reply)
    }
}

fn own_folder() -> Option<PathBuf> {
    path_in("GEMINI_CLI_HOME").map(|home| home.join(".gemini")).or_else(|| in_home(".gemini"))
}
