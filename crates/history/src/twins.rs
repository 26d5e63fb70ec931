//! Finds the other name of a hard link that had to be kept as a copy, to link it again.
//!
//! That is rare, and needs a history on another filesystem, so it may walk the tree.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::node::FileId;
use crate::store::Store;

/// Pairs of ids: a file, and the copy that took its place. It is part of the logs' format.
pub const SUCCESSORS: &str = "successors";

#[derive(Default)]
pub struct Twins {
    successors: Option<HashMap<FileId, FileId>>,
    paths: Option<HashMap<FileId, PathBuf>>,
}

impl Twins {
    /// A name that the file `id`, or the copy that stands for it, has now.
    pub fn find(&mut self, store: &Store, mut id: FileId) -> Option<PathBuf> {
        let successors = self.successors.get_or_insert_with(|| read(store));
        for _ in 0..successors.len() {
            let Some(next) = successors.get(&id) else { break };
            id = *next;
        }
        let path = self.paths.get_or_insert_with(|| walk(store)).get(&id)?.clone();
        if store.disk.node(&path).ok().flatten().is_some_and(|node| node.id == id) {
            return Some(path);
        }
        self.paths.insert(walk(store)).get(&id).cloned()
    }

    /// Notes that the copy at `path` stands for the file `old`.
    pub fn note_copy(&mut self, store: &Store, old: FileId, path: &Path) -> io::Result<()> {
        let Some(new) = store.disk.node(path)?.map(|node| node.id) else { return Ok(()) };
        self.successors.as_mut().map(|successors| successors.insert(old, new));
        self.paths.as_mut().map(|paths| paths.insert(new, path.to_owned()));
        let pair = postcard::to_stdvec_cobs(&(old, new)).map_err(io::Error::other)?;
        store.create(SUCCESSORS, OFlags::WRONLY | OFlags::APPEND)?.write_all(&pair)
    }
}

fn read(store: &Store) -> HashMap<FileId, FileId> {
    let mut bytes = Vec::new();
    let _ = store.disk.read(&store.path(SUCCESSORS)).map(|mut file| file.read_to_end(&mut bytes));
    let pairs = bytes.split_inclusive_mut(|&byte| byte == 0);
    pairs.filter_map(|pair| postcard::from_bytes_cobs(pair).ok()).collect()
}

fn walk(store: &Store) -> HashMap<FileId, PathBuf> {
    let mut pending: Vec<PathBuf> = store.settings.roots.iter().map(Into::into).collect();
    let mut found = HashMap::new();
    while let Some(path) = pending.pop() {
        match store.disk.node(&path) {
            Ok(Some(node)) if node.is_folder() => {
                let names = store.disk.names(&path).unwrap_or_default();
                pending.extend(names.into_iter().map(|name| path.join(name)));
            }
            Ok(Some(node)) => drop(found.insert(node.id, path)),
            _ => {}
        }
    }
    found
}
