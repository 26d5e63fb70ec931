//! Reads an overlay's upper layer as a list of changes. Its cost follows the layer's size.

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;
use shellvet_history::{Disk, Name, Node, same_content};
use shellvet_host::files::During;
use shellvet_sandbox::{Area, Layer};

pub const OWNER_ALL: u32 = 0o700;

/// One path that differs.
pub struct Step {
    /// From the top of its area.
    pub path: PathBuf,
    pub before: Option<Node>,
    pub after: Option<Node>,
}

pub struct AreaChanges {
    /// As commands know it.
    pub top: PathBuf,
    pub lower: Disk,
    pub upper: Disk,
    /// A folder comes before what is in it.
    pub steps: Vec<Step>,
}

impl Step {
    /// A locked folder is listed even if it stays as it is, so that it can be opened on the way.
    pub fn is_change(&self) -> bool {
        !matches!((&self.before, &self.after), (Some(old), Some(new)) if old.is_folder() && old.is_like(new))
    }
}

impl AreaChanges {
    pub fn collect(layer: &Layer, area: Area, lower: Disk, top: &str) -> io::Result<Self> {
        let mut changes =
            Self { top: top.into(), lower, upper: Disk::at(layer.upper(area))?, steps: Vec::new() };
        // With each path, whether the layer hides everything that the area has there.
        let mut pending = vec![(PathBuf::new(), false)];
        while let Some((path, replaces)) = pending.pop() {
            let inner = changes.visit(&path, || replaces || layer.replaces(area, &path));
            pending.extend(
                inner
                    .during(format_args!("read the change to {}", path.display()))?
                    .into_iter()
                    .rev(),
            );
        }
        Ok(changes)
    }

    /// Each with its whole path.
    pub fn changes(&self) -> impl Iterator<Item = (PathBuf, &Step)> {
        self.steps
            .iter()
            .filter(|step| step.is_change())
            .map(|step| (self.top.join(&step.path), step))
    }

    pub fn is_same_file(&self, old: &Path, new: &Path) -> bool {
        let compare = || same_content(self.lower.read(old)?, self.upper.read(new)?);
        compare().unwrap_or(false)
    }

    /// Whether a step that is listed changes no more than a mode.
    pub fn changes_only_mode(&self, Step { path, before, after }: &Step) -> bool {
        before.as_ref().zip(after.as_ref()).is_some_and(|(old, new)| {
            old.file_type() == new.file_type()
                && old.is_like(&Node { mode: old.mode, ..new.clone() })
                && (!old.is_file() || self.is_same_file(path, path))
        })
    }

    /// Notes the change at `path`, and returns the paths below it that may have one.
    fn visit(
        &mut self,
        path: &Path,
        replaces: impl FnOnce() -> bool,
    ) -> io::Result<Vec<(PathBuf, bool)>> {
        let (before, mut after) = (self.lower.node(path)?, self.upper.node(path)?);
        // A deletion is a device. A socket means nothing without its process.
        after.take_if(|it| matches!(it.file_type(), FileType::CharacterDevice | FileType::Socket));
        if let Some(locked) =
            after.as_ref().filter(|it| it.is_folder() && it.mode & OWNER_ALL != OWNER_ALL)
        {
            let folder = self.upper.folder(path.parent().unwrap_or(path))?;
            Name { folder: folder.as_fd(), path }.set_mode(locked.mode | OWNER_ALL)?;
        }
        let [was_folder, is_folder] =
            [&before, &after].map(|node| node.as_ref().is_some_and(Node::is_folder));
        let replaces = !is_folder || replaces();
        let mut names = if is_folder { self.upper.names(path)? } else { Vec::new() };
        if was_folder && replaces {
            names.extend(self.lower.names(path)?);
            names.sort();
            names.dedup();
        }
        let is_listed = match (&before, &after) {
            (None, None) => false,
            (Some(old), Some(new)) if old.is_like(new) && old.is_folder() => {
                old.mode & OWNER_ALL != OWNER_ALL
            }
            (Some(old), Some(new)) if old.is_like(new) => {
                old.is_file() && !self.is_same_file(path, path)
            }
            _ => true,
        };
        if is_listed && path.file_name().is_some() {
            // Without the bits that would make it run as its owner.
            after.iter_mut().filter(|node| !node.is_folder()).for_each(|node| node.mode &= !0o7000);
            self.steps.push(Step { path: path.into(), before, after });
        }
        Ok(names.into_iter().map(|name| (path.join(name), replaces)).collect())
    }
}
