//! The folder that holds one workspace's history.
//!
//! ```text
//! index.jsonl   the checkpoints, in order
//! open/NAME     a log that is being written, or whose writer died
//! logs/NAME     a finished log
//! touched       its time is that of the last steps that left no log behind
//! kept/NAME/    the files that a log's steps would have destroyed, by number, in groups
//! ```

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{AtFlags, OFlags, renameat, unlinkat};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use shellvet_host::paths::is_within;
use shellvet_policy::config::HistoryConfig;
use shellvet_policy::paths::below;

use crate::disk::Disk;
use crate::node::Time;

pub const OPEN: &str = "open";
pub const LOGS: &str = "logs";
const KEPT: &str = "kept";
const TOUCHED: &str = "touched";
/// Moving a file into a folder of thousands takes twice as long as into a small one.
pub const KEPT_PER_FOLDER: u32 = 64;

/// All that another process needs to record into the same history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// The store's own folder.
    pub folder: String,
    pub workspace: String,
    /// The folders whose changes are recorded.
    pub roots: Vec<String>,
    pub config: HistoryConfig,
}

#[derive(Clone)]
pub struct Store {
    /// The host's root. A file can be moved into the store only within one mount.
    pub disk: Disk,
    pub settings: Settings,
}

impl Store {
    pub fn covers(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        self.settings.roots.iter().any(|root| is_within(root, &path))
    }

    /// The same store, for changes that were recorded under other settings too.
    pub(crate) fn covering<'r>(&self, roots: impl Iterator<Item = &'r String>) -> Self {
        let mut wider = self.clone();
        wider.settings.roots.extend(roots.cloned());
        wider.settings.roots.sort();
        wider.settings.roots.dedup();
        wider
    }

    /// `path` from the workspace, if it is inside.
    pub fn shown(&self, path: &Path) -> String {
        let path = path.to_string_lossy();
        match below(&self.settings.workspace, &path) {
            Some("") => ".",
            rest => rest.unwrap_or(&path),
        }
        .to_owned()
    }

    pub(crate) fn path(&self, inner: impl AsRef<Path>) -> PathBuf {
        Path::new(&self.settings.folder).join(inner)
    }

    /// The folder for a kept file. The first group needs none of its own.
    pub(crate) fn kept_folder(&self, log: &str, number: u32) -> PathBuf {
        self.path(match number / KEPT_PER_FOLDER {
            0 => format!("{KEPT}/{log}"),
            group => format!("{KEPT}/{log}/group-{group}"),
        })
    }

    pub(crate) fn kept_file(&self, log: &str, number: u32) -> PathBuf {
        self.kept_folder(log, number).join(number.to_string())
    }

    /// Opens a file of the store, and makes it and its folder if they are missing.
    pub(crate) fn create(&self, inner: &str, flags: OFlags) -> io::Result<File> {
        let (path, flags) = (self.path(inner), flags | OFlags::CREATE);
        match self.disk.open(&path, flags) {
            Err(Errno::NOENT) => {
                self.disk.private_folder(path.parent().unwrap_or(&path))?;
                Ok(self.disk.open(&path, flags)?)
            }
            file => Ok(file?),
        }
    }

    /// What is in one of the store's folders, which may be missing.
    pub(crate) fn names(&self, inner: &str) -> Vec<String> {
        let names = self.disk.names(&self.path(inner)).unwrap_or_default();
        names.into_iter().filter_map(|name| name.into_string().ok()).collect()
    }

    /// Gives a file of the store all of `content` or none. The caller holds a lock that covers it.
    pub(crate) fn replace(&self, inner: &str, content: &[u8]) -> io::Result<()> {
        let draft = format!("{inner}.new");
        self.create(&draft, OFlags::WRONLY | OFlags::TRUNC)?.write_all(content)?;
        self.rename(&draft, inner)
    }

    pub(crate) fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let (from, to) = (self.path(from), self.path(to));
        let target = self.disk.private_folder(to.parent().unwrap_or(&to))?;
        let [old, new] = [&from, &to].map(|path| path.file_name().unwrap_or_default());
        Ok(renameat(self.disk.parent(&from)?, old, target, new)?)
    }

    pub(crate) fn delete(&self, path: &Path, flags: AtFlags) {
        if let (Ok(folder), Some(name)) = (self.disk.parent(path), path.file_name()) {
            let _ = unlinkat(folder, name, flags);
        }
    }

    /// Deletes a log and all that it kept.
    pub(crate) fn delete_log(&self, log: &str) {
        self.delete_folder(&self.kept_folder(log, 0));
        for place in [LOGS, OPEN] {
            self.delete(&self.path(place).join(log), AtFlags::empty());
        }
        self.note_touched();
    }

    fn delete_folder(&self, path: &Path) {
        let Ok(folder) = self.disk.folder(path) else { return };
        for name in self.disk.names(path).unwrap_or_default() {
            if unlinkat(folder.as_fd(), &name, AtFlags::empty()).is_err() {
                self.delete_folder(&path.join(name));
            }
        }
        self.delete(path, AtFlags::REMOVEDIR);
    }

    pub(crate) fn note_touched(&self) {
        let _ =
            self.create(TOUCHED, OFlags::WRONLY).and_then(|it| it.set_modified(SystemTime::now()));
    }

    /// Until then, a file's change time may have moved though nobody changed the file.
    pub(crate) fn last_touched(&self) -> Time {
        let marker = self.disk.node(&self.path(TOUCHED)).ok().flatten();
        marker.map(|node| node.modified).unwrap_or_default()
    }
}
