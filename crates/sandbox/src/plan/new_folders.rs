//! Folders outside the workspace that calls have made, with a person's approval.
//!
//! Only what exists can be mounted, so the runner makes such a folder before its call starts. The
//! command doesn't see it until it makes the folder itself.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use shellvet_host::files::{During, replace};
use shellvet_host::paths::trace;
use shellvet_policy::paths::{PathRules, folder_beside};

use crate::site::Site;

/// The mode of a folder that no command has made yet, or that one has removed.
pub const UNMADE: u32 = 0o1701;
const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    version: u32,
    folders: Vec<Made>,
}

/// A folder of the user's may come to have the same name, and even the same inode.
#[derive(PartialEq, Serialize, Deserialize)]
struct Made {
    path: String,
    inode: u64,
    created: Option<SystemTime>,
}

impl Made {
    fn at(path: &str) -> Option<Self> {
        let found = fs::symlink_metadata(path).ok().filter(Metadata::is_dir)?;
        Some(Self { path: path.to_owned(), inode: found.ino(), created: found.created().ok() })
    }
}

pub fn is_unmade(path: impl AsRef<Path>) -> bool {
    fs::symlink_metadata(path).is_ok_and(|it| it.is_dir() && it.mode() & 0o7777 == UNMADE)
}

/// Those beside this workspace that are still there.
pub fn made_beside(site: &Site) -> Vec<String> {
    let folders = if site.config.filesystem.ask_new_folders { load(site) } else { Vec::new() };
    folders.into_iter().map(|made| made.path).collect()
}

/// The folders outside the workspace that one call is granted. Dropping it removes the unmade ones.
#[derive(Default)]
pub struct Granted(pub Vec<String>);

impl Granted {
    /// Makes those among `paths` that don't exist.
    pub fn prepare(site: &Site, paths: &[String]) -> io::Result<Self> {
        let Site { workspace, home, config, .. } = site;
        let listed = PathRules::new(&config.filesystem, workspace, home).ask_write;
        let mut granted = Self::default();
        for path in paths {
            let is_beside = config.filesystem.ask_new_folders
                && folder_beside(workspace, home, path) == Some(path);
            if !is_beside && !listed.iter().any(|it| it.matched(path) == Some(path)) {
                continue;
            }
            let is_new = match fs::create_dir(path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
                made => made.map(|()| true).during(format_args!("make the folder {path}"))?,
            };
            granted.0.push(trace(path.as_ref()).end.to_string_lossy().into_owned());
            if is_new {
                fs::set_permissions(path, Permissions::from_mode(UNMADE))?;
            }
            if is_new && is_beside {
                remember(site, path).during("note the new folder")?;
            }
        }
        Ok(granted)
    }
}

impl Drop for Granted {
    fn drop(&mut self) {
        self.0.iter().filter(|path| is_unmade(path)).for_each(|path| drop(fs::remove_dir(path)));
    }
}

fn file(site: &Site) -> PathBuf {
    site.state.own().join("new-folders.json")
}

/// Without its list, each folder counts as the user's.
fn load(site: &Site) -> Vec<Made> {
    let stored = fs::read(file(site)).ok().and_then(|it| serde_json::from_slice(&it).ok());
    let Stored { mut folders, .. } =
        stored.filter(|it: &Stored| it.version == VERSION).unwrap_or_default();
    folders.retain(|made| Made::at(&made.path).as_ref() == Some(made));
    folders
}

fn remember(site: &Site, path: &str) -> io::Result<()> {
    let folders = load(site).into_iter().chain(Made::at(path)).collect();
    site.state.make_own()?;
    replace(&file(site), &serde_json::to_vec(&Stored { version: VERSION, folders })?)
}
