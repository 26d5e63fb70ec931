//! Which files are hidden. A file is known by its path, which covers whatever replaces it, and by
//! its inode, which covers it wherever it is moved.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{CWD, Mode, ResolveFlags, openat2};
use shellvet_history::{FileId, Node};

use crate::inside::own_proc::HANDLE;
use crate::inside::resolve::Place;
use crate::wire::{Cover, Mask, Terms};

#[derive(Default)]
pub struct Hidden {
    paths: HashMap<OsString, Cover>,
    /// While its handle is open, no other file can get the inode.
    inodes: HashMap<FileId, (Cover, OwnedFd)>,
    /// The folders in which commands can move things.
    movable: Vec<String>,
    has_movable_folder: bool,
}

impl Hidden {
    pub fn new(terms: &Terms, masks: &[Mask]) -> Self {
        let movable = terms.bounds.writable.iter().map(|it| it.path.clone()).collect();
        let mut hidden = Self { movable, ..Self::default() };
        hidden.follow(masks.iter(), &[]);
        hidden
    }

    /// A file whose inode is among the `spared` stays in sight.
    pub fn follow<'a>(&mut self, masks: impl Iterator<Item = &'a Mask>, spared: &[u64]) {
        self.paths.clear();
        for Mask { path, cover, .. } in masks {
            let handle = openat2(CWD, path, HANDLE, Mode::empty(), ResolveFlags::NO_SYMLINKS);
            if let Ok((node, handle)) = handle.and_then(|it| Ok((Node::of(&it)?, it))) {
                if spared.contains(&node.id.inode) {
                    continue;
                }
                self.has_movable_folder |= node.is_folder()
                    && self.movable.iter().any(|root| Path::new(path).starts_with(root));
                self.inodes.insert(node.id, (cover.clone(), handle));
            }
            self.paths.insert(path.clone(), cover.clone());
        }
    }

    /// The command has removed the hidden file at `path`, and may put its own there.
    pub fn release(&mut self, path: &Path) {
        self.paths.remove(path.as_os_str());
    }

    /// What stands in for the file at `path`.
    pub fn cover(&self, path: &Path, node: &Node) -> Option<&Cover> {
        self.paths.get(path.as_os_str()).or_else(|| Some(&self.inodes.get(&node.id)?.0))
    }

    /// What stands in for `place`, if a folder above it is hidden.
    pub fn cover_from_above(&self, place: &Place) -> Option<&Cover> {
        let mut folders = place.path.ancestors().skip(1);
        match folders.find_map(|it| Some((it, self.paths.get(it.as_os_str())?))) {
            Some((folder, Cover::TrackedFolder(files))) => {
                let tracked = files.iter().find(|(name, _)| folder.join(name) == place.path);
                Some(tracked.map_or(&Cover::LockedFile, |(_, cover)| cover))
            }
            Some(_) => Some(&Cover::LockedFile),
            None => self.encloses(place).then_some(&Cover::LockedFile),
        }
    }

    /// Goes up from the open folder, so that no move can mislead it.
    fn encloses(&self, place: &Place) -> bool {
        let can_move = self.movable.iter().any(|root| place.path.starts_with(root));
        let (mut way, mut below) = (OsString::from("."), None);
        if !self.has_movable_folder || !can_move {
            return false;
        }
        loop {
            match Node::at(&place.folder, &way) {
                Ok(Some(node)) if below == Some(node.id) => return false,
                Ok(Some(node)) if !self.inodes.contains_key(&node.id) => below = Some(node.id),
                _ => return true,
            }
            way.push("/..");
        }
    }
}
