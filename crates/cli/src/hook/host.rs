//! All that shellvet must know about an agent: its events, its replies and its settings.

use std::env;
use std::path::PathBuf;

use serde_json::{Value, json};
use shellvet_policy::Decision;

use super::answer::Answer;
use super::event::{Event, Request};
use super::ticket::Invocation;

pub trait Host: Sync {
    /// Its name on the command line.
    fn name(&self) -> &'static str;

    fn title(&self) -> &'static str;

    /// Where its hooks are listed.
    fn settings(&self) -> Settings;

    /// Each event that the hook is installed for, with the entry that starts `command`.
    fn entries(&self, command: &str, sandbox: bool) -> Vec<(&'static str, Value)>;

    /// A file in the user's own folder that lets the host start `program call`, and its text.
    fn companion(&self, _program: &str) -> Option<(&'static str, String)> {
        None
    }

    /// What `init` tells the user.
    fn notes(&self, _sandbox: bool) -> Vec<&'static str> {
        vec!["Restart the agent to load the hook."]
    }

    /// Another agent that reads this one's settings, if `event` comes from there.
    fn guest(&self, _event: &Value) -> Option<&'static dyn Host> {
        None
    }

    /// Gives an event's fields the names that [`Event`] has.
    fn rename_fields(&self, _event: &mut Value) {}

    fn request(&self, event: &Event) -> anyhow::Result<Request>;

    /// How a question about this request can reach a person.
    fn asking(&self, _event: &Event, _request: &Request) -> Asking {
        Asking::ByAnswer
    }

    /// What the host's own deny and ask rules say about a command. It is for a host that wouldn't
    /// apply them itself, after the hook's answer or to what [`Self::wrap`] makes.
    fn own_rules(
        &self,
        _request: &Request,
        _decision: &Decision,
    ) -> anyhow::Result<Option<Answer>> {
        Ok(None)
    }

    /// Whether the hook's allow or ask makes the host skip those rules, even with no rewrite.
    fn answer_skips_rules(&self) -> bool {
        false
    }

    /// The text that the host runs in place of the model's command.
    fn wrap(&self, invocation: &Invocation) -> String {
        invocation.quoting_command()
    }

    /// For a host that follows `cd`: the file in which it expects the folder where a command ended.
    /// It is asked in the process that the host's shell has started.
    fn folder_file(&self) -> Option<PathBuf> {
        None
    }

    /// `command` is what [`Self::wrap`] made, if the call is to run in the sandbox.
    fn reply(&self, event: &Event, answer: Answer, command: Option<&str>) -> Option<Value>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asking {
    /// The hook answers ask, and the host prompts.
    ByAnswer,
    /// A rule of the host's prompts for the rewritten command, and the hook hears of that prompt.
    ByRule,
    Impossible,
}

pub struct Settings {
    pub own_folder: Option<PathBuf>,
    /// From the top of a project.
    pub project_folder: &'static str,
    /// From either folder.
    pub file: &'static str,
    pub format: Format,
    /// What the hook's command needs here.
    pub flags: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// JSON with groups of hooks for each event. Only exit status 2 blocks a call.
    Groups,
    /// Versioned JSON with a list of hooks for each event. Any failure blocks a call.
    List { command_key: &'static str },
    /// A script, in which the hook's words follow [`PLUGIN_WORDS`] as JSON.
    Plugin(&'static str),
}

pub const PLUGIN_WORDS: &str = "const HOOK = ";

/// An entry of [`Format::Groups`].
pub fn group(matcher: &str, command: &str) -> Value {
    json!({ "matcher": matcher, "hooks": [{ "type": "command", "command": command }] })
}

pub fn in_home(path: &str) -> Option<PathBuf> {
    Some(env::home_dir()?.join(path))
}
