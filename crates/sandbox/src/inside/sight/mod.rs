//! What one command may read and write, by path. It stands in for the mounts of the same plan.

mod hidden;

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use rustix::io::{Errno, Result};
use shellvet_history::Node;
use shellvet_host::lock;
use shellvet_policy::paths::names::{self, Kind};

pub use self::hidden::Hidden;
use crate::claims::{Claims, SHARED_FOLDERS};
use crate::inside::resolve::Place;
use crate::inside::root::{DEVICE_LINKS, DEVICES};
use crate::wire::{Cover, Mount, Start, Terms, View};

pub struct Sight {
    /// The nearest one at or above a path decides.
    areas: HashMap<OsString, Area>,
    /// The folders and symlinks on the way to an area.
    passages: HashSet<OsString>,
    claims: Claims,
    hidden: Mutex<Hidden>,
    /// Handles of the terminals that the command has made.
    terminals: Mutex<Vec<OwnedFd>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Area {
    /// Of the host's files, some of which may be hidden.
    Host {
        is_writable: bool,
    },
    /// Of the session's own files.
    Own {
        is_writable: bool,
    },
    /// A folder such as /tmp, in which each name at the top has its owner.
    Shared,
    Device,
    Blank,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Right {
    None,
    /// A folder that lists only what is shown in it.
    Passage,
    Read,
    Write,
}

impl Sight {
    pub fn new(terms: &Terms, view: &View, start: &Start, hidden: Hidden) -> Self {
        let folders = &terms.folders;
        let session = Path::new(folders.session.as_deref().unwrap_or_default());
        let mut areas: HashMap<OsString, Area> = HashMap::new();
        areas.extend(SHARED_FOLDERS.iter().map(|folder| (folder.into(), Area::Shared)));
        let devices = DEVICES.iter().chain(&["ptmx", "pts/ptmx"]);
        areas.extend(devices.map(|name| (format!("/dev/{name}").into(), Area::Device)));
        let mut links: Vec<PathBuf> = vec!["/proc".into(), terms.bounds.home.clone().into()];
        links.extend(DEVICE_LINKS.iter().map(|(name, _)| Path::new("/dev").join(name)));
        for (path, mount) in &terms.root {
            let area = match mount {
                Mount::Host { source, writable } if source == path => {
                    let is_granted = terms.bounds.writable.iter().any(|it| {
                        *path == *it.path
                            && (!it.needs_approval || start.approved_paths.contains(&it.path))
                    });
                    Area::Host { is_writable: *writable && start.write && is_granted }
                }
                Mount::Blank => Area::Blank,
                Mount::Device => Area::Device,
                Mount::Link(_) => {
                    links.push(path.into());
                    continue;
                }
                _ => continue,
            };
            areas.insert(path.clone(), area);
        }
        areas.extend(session.parent().map(|all| (all.into(), Area::Blank)));
        let own = |is_writable| Area::Own { is_writable };
        // A later command with a wider grant would obey what this one left in the caches.
        let cache =
            view.passing_cache.as_ref().map_or((&folders.cache, start.write), |it| (it, true));
        for (path, is_writable) in [cache, (&terms.scratchpad, true), (&folders.wrappers, false)] {
            areas.insert(path.into(), own(is_writable));
        }
        let provided = view.files.iter().map(|(name, _)| Path::new(&folders.run).join(name));
        areas.extend(provided.map(|path| (path.into(), own(false))));

        let ends = areas.keys().map(Path::new).chain(links.iter().map(PathBuf::as_path));
        let passages = ends.flat_map(Path::ancestors).map(Into::into).collect();
        let (claims, hidden) = (Claims::of(session), Mutex::new(hidden));
        Self { areas, passages, claims, hidden, terminals: Mutex::default() }
    }

    pub fn hidden(&self) -> MutexGuard<'_, Hidden> {
        lock(&self.hidden)
    }

    /// Whether or not the file there is hidden.
    pub fn right(&self, path: &Path) -> Right {
        match self.area(path) {
            Some((_, Area::Host { is_writable } | Area::Own { is_writable })) => {
                if is_writable {
                    Right::Write
                } else {
                    Right::Read
                }
            }
            Some((_, Area::Device)) => Right::Read,
            Some((top, Area::Shared))
                if entry_of(top, path).is_some_and(|entry| self.claims.holds(entry)) =>
            {
                Right::Write
            }
            _ if self.passages.contains(path.as_os_str()) => Right::Passage,
            _ => Right::None,
        }
    }

    /// What stands in for the file at `place`, if that is hidden.
    pub fn cover(&self, place: &Place, node: &Node) -> Option<Cover> {
        matches!(self.area(&place.path)?, (_, Area::Host { .. })).then_some(())?;
        let hidden = self.hidden();
        hidden.cover(&place.path, node).or_else(|| hidden.cover_from_above(place)).cloned()
    }

    pub fn is_hidden(&self, path: &Path, node: &Node) -> bool {
        self.hidden().cover(path, node).is_some()
    }

    /// Whether `path` is the session's own, where nothing is protected.
    pub fn is_own(&self, path: &Path) -> bool {
        matches!(self.area(path), Some((_, Area::Own { .. } | Area::Shared)))
    }

    /// Fails as a mount would, unless the command may change `place`, which holds `node`.
    pub fn check_change(&self, place: &Place, node: Option<&Node>) -> Result<()> {
        let is_free =
            || node.is_none() && self.is_at_shared_top(&place.path) && is_harmless(&place.last);
        if self.right(&place.path) != Right::Write {
            return is_free().then_some(()).ok_or(Errno::ROFS);
        }
        let is_enclosed =
            !self.is_own(&place.path) && self.hidden().cover_from_above(place).is_some();
        if is_enclosed { Err(Errno::ACCESS) } else { Ok(()) }
    }

    /// Whether `path` is where a mount would be, and so can't be removed or replaced.
    pub fn is_top(&self, path: &Path) -> bool {
        self.areas.contains_key(path.as_os_str())
    }

    /// Whether a file may move or be linked between the two: all scratch space counts as one disk.
    pub fn is_one_area(&self, from: &Path, to: &Path) -> bool {
        let top = |path| self.area(path).map(|(top, _)| top);
        let is_scratch = |path| self.is_own(path) && self.right(path) != Right::Read;
        top(from) == top(to) || (is_scratch(from) && is_scratch(to))
    }

    /// Rather than on the way from one to something that the command sees.
    pub fn is_in_shared_folder(&self, path: &Path) -> bool {
        let entry = self
            .area(path)
            .filter(|it| it.1 == Area::Shared)
            .and_then(|(top, _)| entry_of(top, path));
        entry.is_some_and(|entry| !self.passages.contains(entry.as_os_str()))
    }

    pub fn is_at_shared_top(&self, path: &Path) -> bool {
        self.area(path)
            .is_some_and(|(top, area)| area == Area::Shared && path.parent() == Some(top))
    }

    /// Call it once the command has made the name `path`, or removed it.
    pub fn note_name(&self, path: &Path, is_there: bool) {
        if self.is_at_shared_top(path) && !(is_there && self.claims.holds(path)) {
            self.claims.update(path, is_there);
        }
    }

    /// A terminal's number is given out again, but by then the file behind its handle is gone.
    pub fn shows_device(&self, path: &Path, node: &Node) -> bool {
        let is_own = |handle| Node::of(handle).is_ok_and(|it| it.id == node.id && it.links > 0);
        matches!(self.area(path), Some((_, Area::Device)))
            || lock(&self.terminals).iter().any(is_own)
    }

    pub fn add_terminal(&self, handle: OwnedFd) {
        let mut terminals = lock(&self.terminals);
        terminals.retain(|it| Node::of(it).is_ok_and(|it| it.links > 0));
        terminals.push(handle);
    }

    fn area<'p>(&self, path: &'p Path) -> Option<(&'p Path, Area)> {
        path.ancestors().find_map(|top| Some((top, *self.areas.get(top.as_os_str())?)))
    }
}

/// The name directly in `top` that `path` is, or lies in.
fn entry_of<'p>(top: &Path, path: &'p Path) -> Option<&'p Path> {
    path.ancestors().find(|entry| entry.parent() == Some(top))
}

/// The host's tools look for some names in every folder above them, and shellvet keeps its own there.
fn is_harmless(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let is_obeyed = names::protected(&name).is_some_and(|it| it.guarded.kind != Kind::Secret)
        || names::guarded_inside(&name).is_some();
    !is_obeyed && !name.starts_with("shellvet-") && ![".git", "node_modules"].contains(&&*name)
}
