//! Where shellvet keeps its own files. Commands can't reach them, except for their own cache.

use std::ffi::OsStr;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use rustix::fs::{Access, access};

use crate::files::make_private;

/// The folders of one workspace. The user may delete them at any time, so each is made on use.
#[derive(Clone, Debug)]
pub struct State {
    pub root: PathBuf,
    /// Holds the caches of every workspace.
    pub caches: PathBuf,
    workspace: String,
    key: String,
}

impl State {
    pub fn open(workspace: &str) -> io::Result<Self> {
        let caches = user_folder("XDG_CACHE_HOME", ".cache", "cache")?;
        Ok(Self { root: root()?, caches, workspace: workspace.to_owned(), key: key_of(workspace) })
    }

    /// The package caches that this workspace's commands fill.
    pub fn cache(&self) -> PathBuf {
        self.caches.join(&self.key)
    }

    /// Holds a folder for each workspace.
    pub fn workspaces(&self) -> PathBuf {
        self.root.join("workspaces")
    }

    /// This workspace's history, and what is known of its files.
    pub fn own(&self) -> PathBuf {
        self.workspaces().join(&self.key)
    }

    /// For the name of a cache or of a workspace's own folder, a symlink to that workspace.
    pub fn owner(&self, key: &OsStr) -> PathBuf {
        self.root.join("owners").join(key)
    }

    /// Makes [`Self::own`], and the link that says whose it is.
    pub fn make_own(&self) -> io::Result<()> {
        let link = self.owner(self.key.as_ref());
        if !link.is_symlink() {
            make_private(link.parent().unwrap_or(&link))?;
            symlink(&self.workspace, &link)
                .or_else(|error| link.read_link().map(drop).or(Err(error)))?;
        }
        make_private(&self.own())
    }
}

/// A file name that stands for `path`. It is FNV-1a, and must be the same in every release.
pub fn key_of(path: &str) -> String {
    let hash = path.bytes().fold(0x6c62272e07bb014262b821756295c58d_u128, |hash, byte| {
        (hash ^ u128::from(byte)).wrapping_mul(0x1000000000000000000013b)
    });
    format!("{hash:032x}")
}

/// The state folder, which all workspaces share.
pub fn root() -> io::Result<PathBuf> {
    user_folder("XDG_STATE_HOME", ".local/state", "state")
}

/// Where [`root`] is if this user can write there.
pub fn usual_root() -> Option<PathBuf> {
    usual_folder("XDG_STATE_HOME", ".local/state")
}

fn usual_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    let named = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let home = || env::home_dir().filter(|home| home.is_absolute() && home.is_dir());
    named.or_else(|| Some(home()?.join(in_home))).map(|base| base.join("shellvet"))
}

/// The usual folder, or for a user with no writable home, a private one in /tmp.
fn user_folder(variable: &str, in_home: &str, fallback: &str) -> io::Result<PathBuf> {
    if let Some(usual) = usual_folder(variable, in_home)
        && make_private(&usual).is_ok()
        && access(&usual, Access::WRITE_OK).is_ok()
    {
        return fs::canonicalize(usual);
    }
    private_folder_in("/tmp", fallback)
        .map_err(|error| io::Error::other(format!("{error}; set {variable}")))
}

/// A folder for this user alone, in one that every user can write to.
pub fn private_folder_in(shared: &str, purpose: &str) -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = Path::new(shared).join(format!("shellvet-{user}-{purpose}"));
    make_private(&folder)?;
    let found = fs::symlink_metadata(&folder)?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
        return Err(io::Error::other(format!("{} is not this user's alone", folder.display())));
    }
    fs::canonicalize(folder)
}
