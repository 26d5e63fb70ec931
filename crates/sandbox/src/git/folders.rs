//! Finds the git folders of a work tree.

use std::path::{Path, PathBuf};

use shellvet_host::files::read_regular;
use shellvet_host::paths::{is_within, real_path};

/// A work tree and its git folders.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    pub top: String,
    /// Holds the index and `HEAD`.
    pub own: String,
    /// Holds the objects, settings and hooks. Differs from `own` in a linked worktree.
    pub common: String,
}

/// The top of the work tree that `path` is in.
pub fn top_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").symlink_metadata().is_ok())
}

impl Repository {
    /// A `.git` file can name any folder, so it counts only if that folder is known to be its own.
    pub fn at(top: &Path) -> Option<Self> {
        let entry = top.join(".git");
        let top_path = real_path(top)?;
        if entry.symlink_metadata().ok()?.is_dir() {
            let own = real_path(entry)?;
            return Some(Self { top: top_path, common: own.clone(), own });
        }
        let own = real_path(top.join(line(&entry)?.strip_prefix("gitdir: ")?))?;
        let pointed = |name| real_path(Path::new(&own).join(line(&Path::new(&own).join(name))?));
        let common = if pointed("gitdir").is_some_and(|back| Some(back) == real_path(&entry)) {
            pointed("commondir").filter(|common| is_within(common, &own))?
        } else {
            let parent = Self::at(top_of(top.parent()?)?)?;
            is_within(&parent.common, &own).then(|| own.clone())?
        };
        Some(Self { top: top_path, own, common })
    }

    pub fn index(&self) -> PathBuf {
        Path::new(&self.own).join("index")
    }
}

fn line(path: &Path) -> Option<String> {
    Some(String::from_utf8(read_regular(path, 8192).ok()?).ok()?.trim_end().to_owned())
}
