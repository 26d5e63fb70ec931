//! All that an undo promises to bring back of a folder.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

/// A line for each path: its kind, mode, time, content, attribute and first other name.
pub struct Tree(BTreeSet<String>);

impl Tree {
    pub fn of(top: &Path) -> Self {
        let (mut paths, mut pending) = (BTreeSet::new(), vec![top.to_owned()]);
        while let Some(path) = pending.pop() {
            if !path.is_symlink() && path.is_dir() {
                pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
            }
            paths.insert(path);
        }
        let mut first_names = HashMap::<u64, PathBuf>::new();
        let describe = |path: PathBuf| {
            let (found, name) = (path.symlink_metadata().unwrap(), path.strip_prefix(top).unwrap());
            let content = if found.is_file() { fs::read(&path).unwrap() } else { Vec::new() };
            let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(&content);
            let mut note = [0; 64];
            let note = rustix::fs::lgetxattr(&path, "user.note", &mut note).map(|n| &note[..n]);
            format!(
                "{name:?} {:o} {:?} {} bytes {digest:x} {:?} {:?} first called {:?}",
                found.mode(),
                // What flows through a pipe moves its time too.
                (!found.file_type().is_fifo()).then_some((found.mtime(), found.mtime_nsec())),
                content.len(),
                fs::read_link(&path).ok(),
                note.ok(),
                first_names.entry(found.ino()).or_insert(name.to_owned()),
            )
        };
        Self(paths.into_iter().map(describe).collect())
    }

    pub fn without_folder_times(&self) -> Self {
        let untimed = |line: &String| match line.split_once(" Some((") {
            Some((start, rest)) if start.rsplit(' ').next().unwrap().starts_with('4') => {
                format!("{start}{}", rest.split_once("))").unwrap().1)
            }
            _ => line.clone(),
        };
        Self(self.0.iter().map(untimed).collect())
    }

    pub fn is(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    #[track_caller]
    pub fn assert_is(&self, wanted: &Self, when: impl std::fmt::Display) {
        let only =
            |a: &Self, b: &Self| a.0.difference(&b.0).cloned().collect::<Vec<_>>().join("\n");
        assert!(
            self.is(wanted),
            "{when}\nfound:\n{}\nwanted:\n{}",
            only(self, wanted),
            only(wanted, self)
        );
    }
}
