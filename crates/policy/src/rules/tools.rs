//! Tools other than the shell: their classes, and the fields that a call of each may have.

use crate::effects::Effects;
use crate::flow::{Act, Start};
use crate::programs::{Access, Reading};
use crate::{Call, CallError, Config, Effect, RUN_COMMAND, Span};

const FILE_TOOLS: [(&str, Effect, Access, &str); 4] = [
    ("readFile", Effect::Read, Access::Read, "reads a file"),
    ("listDirectory", Effect::Read, Access::Stat, "lists a folder"),
    ("writeFile", Effect::Write, Access::Write, "writes a file"),
    ("editFile", Effect::Write, Access::Write, "edits a file"),
];

pub fn is_built_in(tool: &str) -> bool {
    tool == RUN_COMMAND || FILE_TOOLS.iter().any(|(name, ..)| *name == tool)
}

pub fn validate(call: &Call) -> Result<(), CallError> {
    let tool = call.tool.as_str();
    let fields = [
        ("command", call.command.is_some(), RUN_COMMAND),
        ("hosts", !call.hosts.is_empty(), RUN_COMMAND),
        ("runInBackground", call.run_in_background, RUN_COMMAND),
        ("dangerouslyDisableSandbox", call.dangerously_disable_sandbox, RUN_COMMAND),
        ("offset", call.offset.is_some(), "readFile"),
        ("length", call.length.is_some(), "readFile"),
        ("content", call.content.is_some(), "writeFile"),
        ("search", call.search.is_some(), "editFile"),
        ("replace", call.replace.is_some(), "editFile"),
        ("replaceAll", call.replace_all, "editFile"),
    ];
    let problem = if let Some((field, _, owner)) =
        fields.iter().find(|(_, is_set, owner)| *is_set && *owner != tool)
    {
        format!("call.{field} is a field of {owner}, not of {tool:?}")
    } else if tool == RUN_COMMAND && call.command.is_none() {
        "call.command is missing".to_owned()
    } else if tool == RUN_COMMAND && call.path.is_some() {
        "call.path is a field of the file tools, not of runCommand".to_owned()
    } else if tool != RUN_COMMAND
        && is_built_in(tool)
        && call.path.as_deref().is_none_or(str::is_empty)
    {
        format!("call.path is missing for {tool}")
    } else if call.path.as_deref().is_some_and(|path| path.contains('\0')) {
        "call.path holds a NUL character".to_owned()
    } else {
        return Ok(());
    };
    Err(CallError(problem))
}

/// What the call does. A tool with no class has no effects.
pub fn act(call: &Call, config: &Config, start: Start, span: Span) -> Act<'static> {
    let (effects, access, does) = match FILE_TOOLS.iter().find(|(name, ..)| *name == call.tool) {
        Some((_, effect, access, does)) => (Effects::from(*effect), *access, *does),
        None => {
            let effects =
                config.tools.get(&call.tool).map_or(Effects::NONE, |effect| (*effect).into());
            let changes = effects.has(Effects::WRITE | Effects::SYSTEM);
            (
                effects,
                if changes { Access::Write } else { Access::Read },
                "uses one of the host's own tools",
            )
        }
    };
    let mut paths = Vec::new();
    if let Some(path) = &call.path {
        let in_home =
            path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
        let (folder, path) = in_home
            .map_or((start.cwd, path.as_str()), |rest| (start.home, rest.trim_start_matches('/')));
        start.links.place(access, &[folder.to_owned()], path, span, &mut paths);
    }
    Act {
        span,
        reading: Reading { does: Some(does), ..Reading::of(effects) },
        paths,
        ..Act::default()
    }
}
