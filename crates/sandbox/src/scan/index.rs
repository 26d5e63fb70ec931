//! Knows where the hidden and protected files are, without a walk for each command.
//!
//! Making, removing or renaming an entry changes its folder's stamp, so a stored index needs one
//! `stat` per folder. A session that runs on has the kernel report changes, and needs none.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, FileType};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;

use std::path::{Path, PathBuf};
use std::thread;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use shellvet_host::files::Stamp;
use shellvet_policy::paths::below;
use shellvet_policy::paths::names::PACKAGE_FOLDERS;

use super::watch::Watch;

use crate::guard::Guard;

/// Below this many folders, a `stat` of each is quicker than keeping a file or a watch.
pub const LARGE: usize = 100;
/// Fewer would take less time than starting a thread does.
const FOLDERS_PER_THREAD: usize = 500;

/// Why an entry matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Note {
    /// Its name says that it may hold one.
    Secret,
    Denied,
    ProtectedFile,
    ProtectedLink,
    /// A `.git`.
    Repository,
}

#[derive(Default, Serialize, Deserialize)]
struct Folder {
    /// `None` if it must be read again regardless.
    stamp: Option<Stamp>,
    unreadable: bool,
    notes: BTreeMap<OsString, Note>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Index {
    folders: BTreeMap<OsString, Folder>,
    #[serde(skip)]
    pub changed: bool,
    #[serde(skip)]
    watch: Option<Watch>,
    #[serde(skip)]
    unwatchable: bool,
    /// The folders that have notes or are unreadable, once that is known.
    #[serde(skip)]
    notable: Option<Vec<OsString>>,
}

/// What to look for, and where.
pub struct Search<'a> {
    pub guard: &'a Guard,
    pub roots: &'a [String],
    /// Folders that are hidden whole.
    pub skipped: &'a [String],
}

impl Index {
    pub fn size(&self) -> usize {
        self.folders.len()
    }

    /// Brings the index up to date. With `keep_watching`, the next time will be quicker.
    pub fn refresh(&mut self, search: &Search, keep_watching: bool) {
        match self.watch.as_mut().and_then(Watch::changes) {
            Some(paths) => {
                let unreadable: Vec<_> = self.unreadable().map(Path::to_owned).collect();
                paths.iter().for_each(|path| self.update(search, path));
                unreadable.into_iter().for_each(|folder| self.scan(search, folder));
            }
            None => {
                self.unwatchable |= self.watch.take().is_some_and(|watch| !watch.is_complete());
                if keep_watching && !self.unwatchable && self.size() >= LARGE {
                    self.watch = Watch::new();
                }
                self.check_stamps(search);
            }
        }
        for root in search.roots {
            if !self.folders.contains_key(OsStr::new(root)) {
                self.scan(search, root.into());
            }
        }
        let folders = &self.folders;
        self.notable.get_or_insert_with(|| {
            let notable =
                folders.iter().filter(|(_, folder)| folder.unreadable || !folder.notes.is_empty());
            notable.map(|(path, _)| path.clone()).collect()
        });
    }

    pub fn notes(&self) -> impl Iterator<Item = (PathBuf, Note)> {
        self.notable_folders().flat_map(|(path, folder)| {
            folder.notes.iter().map(|(name, note)| (path.join(name), *note))
        })
    }

    /// Folders that could hold anything.
    pub fn unreadable(&self) -> impl Iterator<Item = &Path> {
        self.notable_folders().filter(|(_, folder)| folder.unreadable).map(|(path, _)| path)
    }

    fn notable_folders(&self) -> impl Iterator<Item = (&Path, &Folder)> {
        self.notable
            .iter()
            .flatten()
            .filter_map(|path| Some((Path::new(path), self.folders.get(path)?)))
    }

    fn check_stamps(&mut self, search: &Search) {
        if let Some(watch) = &mut self.watch {
            self.folders.keys().for_each(|path| watch.add(path.as_ref()));
        }
        let stale = stale_among(&self.folders.iter().collect::<Vec<_>>());
        // Parents come first, so one that has become a symlink takes its children with it.
        for path in stale {
            if self.folders.contains_key(&path) {
                self.scan(search, path.into());
            }
        }
    }

    /// Reads `start` again, and every folder below it that is new.
    fn scan(&mut self, search: &Search, start: PathBuf) {
        (self.changed, self.notable) = (true, None);
        let mut pending = vec![start];
        while let Some(path) = pending.pop() {
            if let Some(watch) = &mut self.watch {
                watch.add(&path);
            }
            let (time, mut folder) = (SystemTime::now(), Folder::default());
            let listing = fs::symlink_metadata(&path).and_then(|found| {
                if !found.is_dir() {
                    return Err(ErrorKind::NotADirectory.into());
                }
                for entry in fs::read_dir(&path)? {
                    let entry = entry?;
                    let kind = match entry.file_type() {
                        Err(error) if error.kind() == ErrorKind::NotFound => continue,
                        kind => kind?,
                    };
                    let inner = entry.path();
                    let note = search.note(&inner, kind);
                    folder.notes.extend(note.map(|note| (entry.file_name(), note)));
                    if search.enters(&inner, kind, note)
                        && !self.folders.contains_key(inner.as_os_str())
                    {
                        pending.push(inner);
                    }
                }
                Ok(Stamp::of(&found))
            });
            match listing {
                Ok(stamp) => folder.stamp = stamp.is_settled_at(time).then_some(stamp),
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
                {
                    self.forget(&path);
                    continue;
                }
                Err(_) => folder.unreadable = true,
            }
            self.folders.insert(path.into(), folder);
        }
    }

    /// Looks again at one entry that was made, removed or renamed.
    fn update(&mut self, search: &Search, path: &Path) {
        self.forget(path);
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return };
        let Some(folder) = self.folders.get_mut(parent.as_os_str()) else { return };
        let kind = match fs::symlink_metadata(path) {
            Ok(found) => Some(found.file_type()),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(_) => return self.scan(search, parent.to_owned()),
        };
        let note = kind.and_then(|kind| search.note(path, kind));
        let before = match note {
            Some(note) => folder.notes.insert(name.to_owned(), note),
            None => folder.notes.remove(name),
        };
        if before != note {
            self.notable = None;
        }
        if kind.is_some_and(|kind| search.enters(path, kind, note)) {
            self.scan(search, path.to_owned());
        }
    }

    fn forget(&mut self, path: &Path) {
        let bound =
            |end: &[u8]| OsStr::from_bytes(&[path.as_os_str().as_bytes(), end].concat()).to_owned();
        // `0` is the character after the slash.
        let inner = self.folders.range(bound(b"/")..bound(b"0")).map(|(path, _)| path.clone());
        for gone in inner.chain([path.into()]).collect::<Vec<OsString>>() {
            if self.folders.remove(&gone).is_some()
                && let Some(watch) = &mut self.watch
            {
                watch.remove(gone.as_ref());
            }
        }
    }
}

/// The folders that must be read again, in their order.
fn stale_among(folders: &[(&OsString, &Folder)]) -> Vec<OsString> {
    let check = |share: &[(&OsString, &Folder)]| {
        let stale =
            share.iter().filter(|(path, it)| it.stamp.is_none() || Stamp::at(path) != it.stamp);
        stale.map(|(path, _)| (*path).clone()).collect::<Vec<_>>()
    };
    if folders.len() <= FOLDERS_PER_THREAD {
        return check(folders);
    }
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let mut shares = folders.chunks(folders.len().div_ceil(threads).max(FOLDERS_PER_THREAD));
    thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let start =
            |share| (share, thread::Builder::new().spawn_scoped(scope, move || check(share)));
        let others: Vec<_> = shares.map(start).collect();
        let mut stale = check(own);
        for (share, helper) in others {
            stale.extend(helper.ok().and_then(|it| it.join().ok()).unwrap_or_else(|| check(share)));
        }
        stale
    })
}

impl Search<'_> {
    fn note(&self, path: &Path, kind: FileType) -> Option<Note> {
        let path = &*path.to_string_lossy();
        let relative =
            || self.roots.iter().filter_map(|root| below(root, path)).min_by_key(|rest| rest.len());
        if self.guard.patterns.deny_read.iter().any(|pattern| pattern.covers(path)) {
            Some(Note::Denied)
        } else if path.ends_with("/.git") {
            Some(Note::Repository)
        } else if kind.is_dir() {
            None
        } else if self.guard.hidden_name(path, relative()?).is_some() {
            Some(Note::Secret)
        } else if kind.is_symlink() {
            self.guard.link_protection(path, b"").map(|_| Note::ProtectedLink)
        } else {
            self.guard.protection(path).map(|_| Note::ProtectedFile)
        }
    }

    fn enters(&self, path: &Path, kind: FileType, note: Option<Note>) -> bool {
        let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
        let patterns = &self.guard.patterns;
        // Only a glob of the user's can name something in there.
        let holds_nothing = || {
            PACKAGE_FOLDERS.contains(&name)
                && patterns.deny_read.iter().all(|pattern| pattern.is_plain())
        };
        kind.is_dir()
            && note.is_none()
            && !holds_nothing()
            && !self.skipped.iter().any(|skipped| path == Path::new(skipped))
    }
}
