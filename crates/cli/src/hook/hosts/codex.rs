//! Codex's `PreToolUse`, which can deny or rewrite, and `PermissionRequest`, which comes before its
//! prompt. Codex runs a call that a hook answers with ask, so a rule of its own must do the asking.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use shellvet_host::setup::read_text;
use shellvet_policy::{Call, Decision};

use crate::hook::answer::Answer;
use crate::hook::event::{Event, Request, Stage, other, pre_tool_use, read};
use crate::hook::host::{Asking, Format, Host, Settings, group, in_home};
use crate::hook::own_rules::{asked_by, denied_by, files_in};
use crate::hook::patch::patch_calls;
use crate::hook::process::Process;
use crate::options::path_in;

const COMPANION: &str = "rules/shellvet.rules";

pub struct Codex;

impl Host for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn title(&self) -> &'static str {
        "Codex"
    }

    fn settings(&self) -> Settings {
        Settings {
            own_folder: own_folder(),
            project_folder: ".codex",
            file: "hooks.json",
            format: Format::Groups,
            // An event's `cwd` is the model's choice, but the hook starts in the session's folder.
            flags: &["--workspace", "."],
        }
    }

    fn entries(&self, command: &str, sandbox: bool) -> Vec<(&'static str, Value)> {
        let mut entries =
            vec![("PreToolUse", group("*", command)), ("PermissionRequest", group("*", command))];
        entries.extend(sandbox.then(|| ("PostToolUse", group("^(Bash|apply_patch)$", command))));
        entries
    }

    fn companion(&self, program: &str) -> Option<(&'static str, String)> {
        let program = Value::from(program);
        let text = format!(
            r#"# Written by `shellvet init codex`. These calls run in shellvet's sandbox, and not in Codex's.
prefix_rule(pattern = [{program}, "call"], decision = "allow")
prefix_rule(pattern = [{program}, "call", "--ask"], decision = "prompt", justification = "shellvet's policy asks about it")
"#
        );
        Some((COMPANION, text))
    }

    fn notes(&self, _: bool) -> Vec<&'static str> {
        vec!["Codex runs a hook only once you trust it: start Codex and enter /hooks."]
    }

    fn request(&self, event: &Event) -> anyhow::Result<Request> {
        event.expect(&["PreToolUse", "PermissionRequest", "PostToolUse"])?;
        let mut request = match event.tool()? {
            "Bash" => match lone_patch(event.required("command")?) {
                Some(patch) => event.request_all(patch_calls(patch)?),
                None => Request {
                    // A prompt about a host, which the command's text doesn't decide.
                    is_complete: !event
                        .optional("description")?
                        .is_some_and(|text| text.starts_with("network-access")),
                    ..event.request(Call::command(event.required("command")?))
                },
            },
            "apply_patch" => event.request_all(patch_calls(event.required("command")?)?),
            "view_image" => event.request(read(event.required("path")?)),
            tool => event.request(other(tool)),
        };
        if let Some(workspace) = &event.workspace_cwd {
            request.workspace.clone_from(workspace);
        }
        request.stage = match event.hook_event_name.as_deref() {
            Some("PermissionRequest") => Stage::Prompt,
            Some("PostToolUse") => Stage::After,
            _ => Stage::Before,
        };
        Ok(request)
    }

    fn asking(&self, event: &Event, request: &Request) -> Asking {
        let never_prompts =
            matches!(event.permission_mode.as_deref(), Some("bypassPermissions" | "dontAsk"));
        match request.stage {
            Stage::Prompt => Asking::ByAnswer,
            _ if request.command().is_some() && !never_prompts => Asking::ByRule,
            _ => Asking::Impossible,
        }
    }

    /// Its rules are programs, so Codex itself is asked, about each command that they may mean.
    fn own_rules(&self, request: &Request, decision: &Decision) -> anyhow::Result<Option<Answer>> {
        let folders =
            own_folder().into_iter().chain([request.workspace.join(".codex"), "/etc/codex".into()]);
        let mut files: Vec<_> =
            folders.flat_map(|it| files_in(&it.join("rules"), "rules")).collect();
        files.retain(|path| !path.ends_with(COMPANION));
        let mut restrictions = String::new();
        for path in &files {
            let text = read_text(path).with_context(|| format!("can't read {}", path.display()))?;
            if text.contains("forbidden") || text.contains("prompt") {
                restrictions += &text;
            }
        }
        let mut strictest = None;
        for command in &decision.commands {
            let words: Vec<&str> = command.argv.iter().map_while(Option::as_deref).collect();
            let name = words.first().and_then(|program| program.rsplit('/').next());
            if name.is_some_and(|name| {
                ['"', '\''].iter().any(|quote| restrictions.contains(&format!("{name}{quote}")))
            }) {
                let checked =
                    check(&files, &words).context("can't ask Codex about its own rules")?;
                strictest = strictest.max(match checked["decision"].as_str() {
                    Some("forbidden") => Some(denied_by(self, &words.join(" "))),
                    Some("prompt") => Some(asked_by(self, &words.join(" "))),
                    _ => None,
                });
            }
        }
        Ok(strictest)
    }

    fn reply(&self, event: &Event, answer: Answer, command: Option<&str>) -> Option<Value> {
        if event.is("PermissionRequest") {
            let decision = match answer {
                Answer::Allow => json!({ "behavior": "allow" }),
                Answer::Abstain | Answer::Ask(_) => return None,
                Answer::Deny(reason) => json!({ "behavior": "deny", "message": reason }),
            };
            return Some(
                json!({ "hookSpecificOutput": { "hookEventName": "PermissionRequest", "decision": decision } }),
            );
        }
        if let Some(command) = command {
            let mut reply = pre_tool_use("allow", "shellvet: it runs in the sandbox.");
            reply["hookSpecificOutput"]["updatedInput"] = json!({ "command": command });
            return Some(reply);
        }
        match answer.without_asking() {
            Answer::Deny(reason) => Some(pre_tool_use("deny", &reason)),
            _ => None,
        }
    }
}

/// Codex applies the patch itself if a command is only `apply_patch` with a literal here-document.
fn lone_patch(command: &str) -> Option<&str> {
    let (first, rest) = command.trim_end_matches('\n').split_once('\n')?;
    let (patch, end) = rest.rsplit_once('\n')?;
    let start = first.strip_prefix("apply_patch <<")?.trim_start_matches(' ');
    let is_literal = [format!("'{end}'"), format!("\"{end}\"")].iter().any(|it| it == start)
        || (start == end && !patch.contains(['$', '`', '\\']));
    let is_word = !end.is_empty() && end.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    (is_literal && is_word && patch.split('\n').all(|line| line != end)).then_some(patch)
}

fn own_folder() -> Option<PathBuf> {
    path_in("CODEX_HOME").or_else(|| in_home(".codex"))
}

fn check(files: &[PathBuf], words: &[&str]) -> anyhow::Result<Value> {
    let running = Process::of_host("codex")
        .and_then(|it| std::fs::read_link(format!("/proc/{}/exe", it.id)).ok());
    let mut codex =
        Command::new(running.filter(|path| path.ends_with("codex")).unwrap_or("codex".into()));
    codex.args(["execpolicy", "check", "--resolve-host-executables"]);
    for file in files {
        codex.arg("--rules").arg(file);
    }
    let output = codex.arg("--").args(words).stdin(Stdio::null()).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(serde_json::from_slice(&output.stdout)?)
}
