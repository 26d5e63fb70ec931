//! The agents that shellvet has a hook for. A new one is a file here, and a place in [`ALL`].

mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod opencode;
mod vscode;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

pub use self::claude::config_folder as claude_folder;
use super::host::Host;

pub const ALL: [&dyn Host; 6] = [
    &claude::Claude,
    &codex::Codex,
    &copilot::Copilot,
    &cursor::Cursor,
    &gemini::Gemini,
    &opencode::OpenCode,
];

/// Reads a host's name on the command line.
pub fn by_name() -> impl TypedValueParser<Value = &'static dyn Host> {
    PossibleValuesParser::new(ALL.map(|host| PossibleValue::new(host.name()).help(host.title())))
        .try_map(|name| ALL.into_iter().find(|host| host.name() == name).ok_or("no such host"))
}
