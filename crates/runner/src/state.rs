//! Where the runner keeps its own files. Commands can't reach them, except for their caches.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use rustix::fs::{Access, access, statfs};

use crate::files::During;
use crate::wire::{LAYERS, LOCK_FILE};

/// Filesystems that can't take an overlay's changes: an overlay, as in a container, and NFS.
const NO_UPPER_LAYER: &[u32] = &[0x794c_7630, 0x6969];

#[derive(Clone, Debug)]
pub struct State {
    pub root: PathBuf,
    /// Holds the package caches of every workspace.
    pub caches: PathBuf,
    /// Holds the layers of previews.
    pub layers: PathBuf,
    key: String,
}

impl State {
    pub fn open(workspace: &str) -> io::Result<Self> {
        // FNV-1a: these names must be the same in every release.
        let hash = workspace.bytes().fold(0x6c62272e07bb014262b821756295c58d_u128, |hash, byte| {
            (hash ^ u128::from(byte)).wrapping_mul(0x1000000000000000000013b)
        });
        let caches = user_folder("XDG_CACHE_HOME", ".cache", "cache")?;
        let root = root()?;
        let layers = layers_folder(&root);
        Ok(Self { root, caches, layers, key: format!("{hash:032x}") })
    }

    /// Makes what a sandbox mounts.
    pub fn make_folders(&self) -> io::Result<()> {
        make_private(&self.work().join(LAYERS))?;
        make_private(&self.cache())?;
        self.names_lock().map(drop)
    }

    /// Held, shared or exclusively, by whoever checks a name and then acts on it.
    pub fn names_lock(&self) -> io::Result<fs::File> {
        let path = self.work().join(LOCK_FILE);
        let opened = fs::File::options().append(true).create(true).open(&path);
        opened.during(format_args!("open {}", path.display()))
    }

    /// Mounted for the keeper: the supervisors' lock and ledgers.
    pub fn work(&self) -> PathBuf {
        self.root.join("work")
    }

    pub fn ledger(&self) -> String {
        format!("{}.ledger", self.key)
    }

    pub fn cache(&self) -> PathBuf {
        self.caches.join(&self.key)
    }

    /// This workspace's index and journal. It is made when something is first put there.
    pub fn own(&self) -> PathBuf {
        self.root.join("workspaces").join(&self.key)
    }
}

pub fn root() -> io::Result<PathBuf> {
    user_folder("XDG_STATE_HOME", ".local/state", "state")
}

pub fn make_private(folder: &Path) -> io::Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.during(format_args!("make {}", folder.display()))
}

/// The usual folder, or for a user with no writable home, a private one in /tmp.
fn user_folder(variable: &str, in_home: &str, fallback: &str) -> io::Result<PathBuf> {
    let named = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let home = || env::home_dir().filter(|home| home.is_absolute() && home.is_dir());
    if let Some(usual) =
        named.or_else(|| Some(home()?.join(in_home))).map(|base| base.join("shellvet"))
        && make_private(&usual).is_ok()
        && access(&usual, Access::WRITE_OK).is_ok()
    {
        return fs::canonicalize(usual);
    }
    own_folder_in("/tmp", fallback)
        .map_err(|error| io::Error::other(format!("{error}; set {variable}")))
}

fn layers_folder(root: &Path) -> PathBuf {
    let is_unfit = statfs(root).is_ok_and(|disk| NO_UPPER_LAYER.contains(&(disk.f_type as u32)));
    let in_memory = is_unfit.then(|| own_folder_in("/dev/shm", LAYERS).ok()).flatten();
    in_memory.unwrap_or_else(|| root.join("work").join(LAYERS))
}

/// A private folder in one that every user can write to.
fn own_folder_in(shared: &str, purpose: &str) -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = Path::new(shared).join(format!("shellvet-{user}-{purpose}"));
    make_private(&folder)?;
    let found = fs::symlink_metadata(&folder)?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
        return Err(io::Error::other(format!("{} is not this user's alone", folder.display())));
    }
    fs::canonicalize(folder)
}
