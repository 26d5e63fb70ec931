//! What a command did on a copy-on-write view of the files, and how that is made real.

mod apply;
mod collect;
mod renames;

use std::io;
use std::path::{Path, PathBuf};

use shellvet_history::{Disk, Editor, Side, describe};
use shellvet_host::protocol::Change;
use shellvet_sandbox::{Area, Guard, Layer, Scratchpad};

use self::collect::AreaChanges;
pub use self::collect::Step;

/// Dropping it removes the changes.
pub struct ChangeSet {
    layer: Layer,
    workspace: AreaChanges,
    scratchpad: AreaChanges,
}

impl ChangeSet {
    pub fn collect(layer: Layer, workspace: &str, scratchpad: Scratchpad) -> io::Result<Self> {
        Ok(Self {
            workspace: AreaChanges::collect(
                &layer,
                Area::Workspace,
                Disk::at(workspace)?,
                workspace,
            )?,
            scratchpad: AreaChanges::collect(
                &layer,
                Area::Scratchpad,
                scratchpad.disk,
                &scratchpad.path,
            )?,
            layer,
        })
    }

    pub fn id(&self) -> &str {
        &self.layer.id
    }

    /// The changes to the workspace, each with its whole path.
    pub fn in_workspace(&self) -> impl Iterator<Item = (PathBuf, &Step)> {
        self.workspace.changes()
    }

    /// The whole path of each change.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.workspace.changes().chain(self.scratchpad.changes()).map(|(path, _)| path)
    }

    /// No secret's content is shown.
    pub fn describe(&self, guard: &Guard) -> Vec<Change> {
        let describe_area = |area: &AreaChanges| {
            let whole = |path: &Path| area.top.join(path).to_string_lossy().into_owned();
            let shown = |path: &Path| guard.shown(&whole(path)).to_owned();
            describe(&renames::differences(area), shown, |difference, side| match side {
                _ if guard.is_secret(&whole(&difference.path)) => Err("a protected file"),
                Side::Before => area.lower.read(&difference.path).or(Err("unreadable")),
                Side::After => area.upper.read(&difference.path).or(Err("unreadable")),
            })
        };
        [&self.workspace, &self.scratchpad].into_iter().flat_map(describe_area).collect()
    }

    /// The whole path of something that is no longer as the preview found it.
    pub fn conflict(&self) -> io::Result<Option<PathBuf>> {
        let of = |area: &AreaChanges| {
            apply::conflict(area, self.layer.made).map(|it| it.map(|it| area.top.join(it)))
        };
        Ok(of(&self.workspace)?.or(of(&self.scratchpad)?))
    }

    /// The scratchpad has no history, so it comes last.
    pub fn apply(&self, editor: &mut Editor) -> io::Result<()> {
        apply::apply(&self.workspace, &self.workspace.top, editor)?;
        apply::apply(&self.scratchpad, Path::new(""), &mut editor.on(&self.scratchpad.lower))
    }
}
