//! Which files exist under guarded names: what the runner found, and what the command has added.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use shellvet_history::{FileId, Node};

use crate::wire::View;

/// By then the runner knows of a secret that the command has made.
const NEWS_TIME: Duration = Duration::from_secs(2);

pub struct GuardedFiles {
    /// Some may have gone.
    paths: BTreeSet<PathBuf>,
    /// Those of them that have several names.
    linked: OnceCell<HashSet<FileId>>,
    own_secrets: HashSet<FileId>,
    just_made: HashMap<FileId, Instant>,
}

impl GuardedFiles {
    pub fn new(view: &View) -> Self {
        let (paths, linked, own_secrets, just_made) = Default::default();
        let mut files = Self { paths, linked, own_secrets, just_made };
        files.follow(view);
        files
    }

    /// Returns the inodes of the secrets that the runner may not yet know to be the command's.
    pub fn follow(&mut self, view: &View) -> Vec<u64> {
        self.paths.extend(view.protected.iter().map(Into::into));
        self.own_secrets = view.own_secrets.iter().copied().collect();
        self.just_made.retain(|_, since| since.elapsed() < NEWS_TIME);
        self.just_made.keys().map(|id| id.inode).collect()
    }

    pub fn is_own(&self, node: &Node) -> bool {
        self.own_secrets.contains(&node.id) || self.just_made.contains_key(&node.id)
    }

    /// Whether another name of this file is guarded.
    pub fn is_protected_elsewhere(&self, node: &Node) -> bool {
        let linked = || {
            let nodes = self
                .paths
                .iter()
                .filter_map(|path| Node::at(rustix::fs::CWD, path.as_os_str()).ok()?);
            nodes.filter(|node| node.links > 1 && !self.is_own(node)).map(|node| node.id).collect()
        };
        self.linked.get_or_init(linked).contains(&node.id)
    }

    /// Those in `folder`, each from there.
    pub fn inside(&self, folder: &Path) -> Vec<PathBuf> {
        let later = self.paths.range(folder.to_owned()..).skip_while(|path| *path == folder);
        later.map_while(|path| path.strip_prefix(folder).ok()).map(Into::into).collect()
    }

    pub fn note_made(&mut self, secret: &Node) {
        self.just_made.insert(secret.id, Instant::now());
    }

    pub fn note_path(&mut self, path: PathBuf) {
        self.paths.insert(path);
    }
}
