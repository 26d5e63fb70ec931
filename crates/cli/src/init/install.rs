//! Puts the hook in a host's settings, and takes it out again.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Context;
use jsonc_parser::cst::{CstArray, CstNode};
use serde_json::json;

use super::change::Change;
use super::json;
use crate::hook::{Host, claude_folder};
use crate::options::path_in;

pub struct Installation {
    host: Host,
    name: &'static str,
    events: &'static [&'static str],
    settings: PathBuf,
    is_shared: bool,
}

impl Installation {
    pub fn new(host: Host, in_project: bool) -> anyhow::Result<Self> {
        let under = |home: Option<PathBuf>, name| Some(home.or_else(env::home_dir)?.join(name));
        let (name, file, events, own_folder): (_, _, &[_], _) = match host {
            Host::Claude => ("claude", "settings.json", &["PreToolUse"], claude_folder()),
            Host::Codex => (
                "codex",
                "hooks.json",
                &["PreToolUse", "PermissionRequest"],
                path_in("CODEX_HOME").or_else(|| under(None, ".codex")),
            ),
            Host::Gemini => (
                "gemini",
                "settings.json",
                &["BeforeTool"],
                under(path_in("GEMINI_CLI_HOME"), ".gemini"),
            ),
            Host::Cursor => (
                "cursor",
                "hooks.json",
                &["beforeShellExecution", "beforeReadFile", "preToolUse"],
                under(None, ".cursor"),
            ),
        };
        let folder = if in_project {
            env::current_dir()?.join(format!(".{name}"))
        } else {
            own_folder.context("there is no home folder; try --project")?
        };
        Ok(Self { host, name, events, settings: folder.join(file), is_shared: in_project })
    }

    pub fn next_step(&self) -> &'static str {
        match self.host {
            Host::Codex => {
                "Codex runs a hook only once you trust it: start Codex and enter /hooks."
            }
            _ => "Restart the agent to load the hook.",
        }
    }

    /// A hook that is already there keeps its other settings, and gets the current command.
    pub fn add(&self, policy: Option<&Path>) -> anyhow::Result<Change> {
        Change::new(self.settings.clone(), |text| {
            let root = json::parse(text.unwrap_or("{}\n"))?;
            if self.host == Host::Cursor && json::object(&root)?.get("version").is_none() {
                json::object(&root)?.append("version", 1.into());
            }
            for &event in self.events {
                let entries = json::list(&root, &["hooks", event])?;
                let ours = self.find(&entries);
                for (hook, flags) in &ours {
                    if let Some(old) = hook.as_object().and_then(|hook| hook.get("command")) {
                        old.set_value(self.command(policy, flags)?.into());
                    }
                }
                if ours.is_empty() {
                    entries.append(json::input(&self.entry(event, &self.command(policy, &[])?)));
                }
            }
            Ok(Some(root.to_string()))
        })
    }

    pub fn remove(&self) -> anyhow::Result<Change> {
        Change::new(self.settings.clone(), |text| {
            let Some(text) = text else { return Ok(None) };
            let root = json::parse(text)?;
            let hooks = root.object_value().and_then(|settings| settings.object_value("hooks"));
            for &event in self.events {
                let entries = hooks.as_ref().and_then(|hooks| hooks.array_value(event));
                for (hook, _) in entries.iter().flat_map(|entries| self.find(entries)) {
                    remove_with_emptied_parents(hook);
                }
            }
            let left = root.to_string();
            let is_bare = matches!(&*left.replace([' ', '\n'], ""), "{}" | r#"{"version":1}"#);
            Ok((!is_bare || left == text || self.settings.is_symlink()).then_some(left))
        })
    }

    fn entry(&self, event: &str, command: &str) -> serde_json::Value {
        match self.host {
            // Its shell commands and reads have events of their own.
            Host::Cursor if event == "preToolUse" => json!({
                "command": command,
                "failClosed": true,
                "matcher": "^(Write|StrReplace|Edit|Delete|Grep)$",
            }),
            Host::Cursor => json!({ "command": command, "failClosed": true }),
            _ => json!({ "matcher": "*", "hooks": [{ "type": "command", "command": command }] }),
        }
    }

    fn command(&self, policy: Option<&Path>, old_flags: &[String]) -> anyhow::Result<String> {
        // Others check a project's settings out, and their shellvet lies elsewhere.
        let program = if self.is_shared { "shellvet".into() } else { env::current_exe()? };
        let mut words = vec![utf8(&program)?, "hook", self.name];
        words.extend(old_flags.iter().map(String::as_str));
        // Codex's `cwd` is the model's choice, but the hook starts in the session's folder.
        if self.host == Host::Codex && !words.iter().any(|word| word.starts_with("--workspace")) {
            words.extend(["--workspace", "."]);
        }
        if let Some(policy) = policy {
            if let Some(at) = words.iter().position(|word| *word == "--policy") {
                words.drain(at..words.len().min(at + 2));
            }
            words.extend(["--policy", utf8(policy)?]);
        }
        // Hosts run the tool after any other failure, such as a crash or a missing program.
        let or_block = if self.host == Host::Cursor { "" } else { " || exit 2" };
        Ok(shlex::try_join(words)? + or_block)
    }

    /// Our hooks among an event's entries, each with the flags that it passes.
    fn find(&self, entries: &CstArray) -> Vec<(CstNode, Vec<String>)> {
        let hooks = entries.elements().into_iter().flat_map(|entry| {
            let group = entry.as_object().and_then(|entry| entry.array_value("hooks"));
            group.map_or(vec![entry], |group| group.elements())
        });
        hooks
            .filter_map(|hook| {
                let settings = hook.to_serde_value()?;
                let words =
                    shlex::split(settings["command"].as_str()?.trim_end_matches(" || exit 2"))?;
                let [program, action, host, flags @ ..] = &words[..] else { return None };
                let is_ours = Path::new(program).ends_with("shellvet")
                    && action == "hook"
                    && host == self.name;
                is_ours.then(|| (hook, flags.to_vec()))
            })
            .collect()
    }
}

fn utf8(path: &Path) -> anyhow::Result<&str> {
    path.to_str().with_context(|| format!("the path {} is not UTF-8", path.display()))
}

/// A group, an event and `hooks` itself mean nothing once their last hook is gone.
fn remove_with_emptied_parents(hook: CstNode) {
    let mut doomed = hook.clone();
    for parent in hook.ancestors() {
        let is_settings = parent.parent().is_none_or(|above| above.is_root());
        let is_group = parent.is_object() && parent.parent().is_some_and(|above| above.is_array());
        let has_more = parent.children_exclude_trivia_and_tokens().len() > 1
            && !parent.is_object_prop()
            && !is_group;
        if is_settings || has_more {
            break;
        }
        doomed = parent.into();
    }
    doomed.remove();
}
