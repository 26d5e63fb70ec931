//! What a command has done in git's folders, going by the names that it has made there.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::guard::GitActivity;

#[derive(Default)]
pub struct GitTrail {
    held_locks: HashSet<PathBuf>,
    has_locked: bool,
    /// Folders that were empty when the command made a `.git` in them.
    new_clones: Vec<PathBuf>,
    /// Nested repositories from which it has begun to remove git's own files.
    dismantled: HashSet<PathBuf>,
}

/// Whether `path`, in a git folder, is the index or a lock on one.
pub fn is_index(path: &Path) -> bool {
    let is_in_refs =
        path.iter().rev().take_while(|part| *part != ".git").any(|part| part == "refs");
    !is_in_refs && path.file_name().is_some_and(|name| name == "index" || is_index_lock(path))
}

fn is_index_lock(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b"index") && name.ends_with(b".lock")
}

impl GitTrail {
    pub fn activity(&self) -> GitActivity {
        match (self.held_locks.is_empty(), self.has_locked) {
            (false, _) => GitActivity::HoldsIndexLock,
            (true, true) => GitActivity::HasLockedIndex,
            (true, false) => GitActivity::None,
        }
    }

    pub fn is_in_new_clone(&self, path: &Path) -> bool {
        self.new_clones.iter().any(|top| path.starts_with(top))
    }

    pub fn holds(&self, lock: &Path) -> bool {
        self.held_locks.contains(lock)
    }

    pub fn note_made(&mut self, path: &Path) {
        if is_index_lock(path) {
            self.has_locked |= self.held_locks.insert(path.to_owned());
        } else if let Some(top) = path.parent().filter(|_| path.ends_with(".git")) {
            let is_alone = std::fs::read_dir(top).is_ok_and(|mut entries| entries.nth(1).is_none());
            self.new_clones.extend(is_alone.then(|| top.to_owned()));
        }
    }

    pub fn note_gone(&mut self, path: &Path) {
        if !self.held_locks.is_empty() {
            self.held_locks.remove(path);
        }
    }

    /// The top of the repository that removing `path` may make unreadable, until that is noted.
    pub fn dismantles<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let name = path.file_name()?.as_encoded_bytes();
        let is_routine = name.ends_with(b".lock") || name.starts_with(b"tmp_");
        let top = path.ancestors().find(|it| it.ends_with(".git") && !is_routine)?.parent()?;
        (!self.dismantled.contains(top)).then_some(top)
    }

    pub fn note_dismantled(&mut self, top: &Path) {
        self.dismantled.insert(top.to_owned());
    }
}
