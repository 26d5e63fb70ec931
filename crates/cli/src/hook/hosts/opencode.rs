//! OpenCode, which has plug-ins in place of hooks. Ours hands each event to the hook.

use serde_json::{Value, json};
use shellvet_policy::Call;

use crate::hook::answer::Answer;
use crate::hook::event::{Event, Request, Stage, edit, list, other, read, write};
use crate::hook::host::{Asking, Format, Host, Settings, in_home};
use crate::hook::patch::patch_calls;
use crate::hook::ticket::{Invocation, quoted};
use crate::options::path_in;

pub struct OpenCode;

impl Host for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn title(&self) -> &'static str {
        "OpenCode"
    }

    fn settings(&self) -> Settings {
        let config = path_in("XDG_CONFIG_HOME").or_else(|| in_home(".config"));
        Settings {
            own_folder: config.map(|folder| folder.join("opencode")),
            project_folder: ".opencode",
            file: "plugins/shellvet.js",
            format: Format::Plugin(include_str!("opencode.js")),
            flags: &[],
        }
    }

    fn entries(&self, _: &str, _: bool) -> Vec<(&'static str, Value)> {
        Vec::new()
    }

    fn request(&self, event: &Event) -> anyhow::Result<Request> {
        event.expect(&["tool.execute.before", "tool.execute.after", "permission.asked"])?;
        let mut request = match event.tool()? {
            "bash" => {
                let mut request = event.request(Call::command(event.required("command")?));
                request.cwd.push(event.folder("workdir")?);
                request
            }
            "read" => event.request(read(event.required("filePath")?)),
            "grep" => event.search("path", "include")?,
            "glob" | "list" => event.request(list(event.folder("path")?)),
            "write" => {
                event.request(write(event.required("filePath")?, event.optional("content")?))
            }
            "edit" => event.request(edit(
                event.required("filePath")?,
                event.optional("oldString")?,
                event.optional("newString")?,
            )),
            "apply_patch" => event.request_all(patch_calls(event.required("patchText")?)?),
            tool => event.request(other(tool)),
        };
        request.stage = match event.hook_event_name.as_deref() {
            Some("permission.asked") => Stage::Prompt,
            Some("tool.execute.after") => Stage::After,
            _ => Stage::Before,
        };
        Ok(request)
    }

    fn asking(&self, _: &Event, request: &Request) -> Asking {
        if request.command().is_some() { Asking::ByRule } else { Asking::Impossible }
    }

    /// It applies its rules to each command in the text. The plug-in adds one that asks about this
    /// marker, whose name is new each time, so that "always" covers no later call.
    fn wrap(&self, invocation: &Invocation) -> String {
        let marker = |question| format!("shellvet-asks-{} {}\n", invocation.id, quoted(question));
        invocation.ahead_of_command(&invocation.question.map(marker).unwrap_or_default())
    }

    fn reply(&self, _: &Event, answer: Answer, command: Option<&str>) -> Option<Value> {
        match (command, answer.without_asking()) {
            (Some(command), _) => Some(json!({ "args": { "command": command } })),
            (None, Answer::Deny(reason)) => Some(json!({ "error": reason })),
            _ => None,
        }
    }
}
