//! What a call of any tool but the shell does.

use super::places::Places;
use crate::effects::Effects;
use crate::flow::Act;
use crate::paths::after_tilde;
use crate::programs::{Access, Reading};
use crate::text::{self, Span};
use crate::{Call, Config, Tool};

/// A tool with no class has no effects.
pub fn act(call: &Call, config: &Config, places: &Places, span: Span) -> Act<'static> {
    let (effects, access, does) = match &call.tool {
        Tool::ReadFile => (Effects::READ, Access::Read, "reads a file"),
        Tool::ListDirectory => (Effects::READ, Access::Stat, "lists a folder"),
        Tool::WriteFile => (Effects::WRITE, Access::Write, "writes a file"),
        Tool::EditFile => (Effects::WRITE, Access::Write, "edits a file"),
        other => {
            let effects = config.tools.get(other.name()).map_or(Effects::NONE, |it| (*it).into());
            let changes = effects.has(Effects::WRITE | Effects::SYSTEM);
            let access = if changes { Access::Write } else { Access::Read };
            (effects, access, "uses one of the host's own tools")
        }
    };
    let mut act = Act::new(span, Reading { does: Some(does), ..Reading::of(effects) });
    if let Some(path) = call.path.as_deref().map(text::from_outside) {
        let (folder, path) =
            after_tilde(&path).map_or((&places.cwd, &*path), |it| (&places.home, it));
        act.paths.extend(places.links().place(access, std::slice::from_ref(folder), path, span));
    }
    act
}
