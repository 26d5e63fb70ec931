//! What a call of any tool but the shell does.

use super::places::Places;
use crate::effects::Effects;
use crate::flow::{Act, PathUse};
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
        Tool::Undo if !config.tools.contains_key(call.tool.name()) => {
            (Effects::WRITE, Access::Write, "takes back what earlier calls changed")
        }
        other => {
            let effects = config.tools.get(other.name()).map_or(Effects::NONE, |it| (*it).into());
            let changes = effects.has(Effects::WRITE | Effects::SYSTEM);
            let access = if changes { Access::Write } else { Access::Read };
            (effects, access, "uses one of the host's own tools")
        }
    };
    let mut act = Act::new(span, Reading { does: Some(does), ..Reading::of(effects) });
    act.paths.extend(call.path.iter().flat_map(|path| place(path, access, places, span)));
    act
}

/// A command's `paths`, each of which may be a file or a whole folder.
pub fn requested_paths(paths: &[String], places: &Places, span: Span) -> Act<'static> {
    let reading = Reading { is_recursive: true, ..Reading::of(Effects::WRITE) };
    let mut act = Act::new(span, reading);
    act.paths.extend(paths.iter().flat_map(|it| place(it, Access::Write, places, span)));
    act
}

fn place(path: &str, access: Access, places: &Places, span: Span) -> Vec<PathUse> {
    let path = text::from_outside(path);
    let (folder, path) = after_tilde(&path).map_or((&places.cwd, &*path), |it| (&places.home, it));
    places.links().place(access, std::slice::from_ref(folder), path, span)
}
