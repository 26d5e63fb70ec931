//! The folder that takes a preview's changes.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use rustix::fs::fgetxattr;
use rustix::io::Errno;

use super::tree::remove_all;
use crate::files::{Stamp, random_name};
use crate::state::{State, make_private};
use crate::wire::LAYERS;

/// Dropping it removes the folder.
pub struct Layer {
    pub id: String,
    folder: PathBuf,
    /// When it was made, by the clock of file times.
    pub made: i64,
    /// Locked, which shows other runners that it is still in use.
    claim: File,
}

impl Layer {
    pub fn new(state: &State, workspace: &str) -> io::Result<Self> {
        let (all, id) = (&state.layers, random_name(8)?);
        make_private(all)?;
        let sweeping = File::open(all)?;
        sweeping.lock_shared()?;
        let folder = all.join(&id);
        fs::create_dir(&folder)?;
        let claim = File::open(&folder)?;
        claim.lock()?;
        let mut layer = Self { id, folder, made: 0, claim };
        // Without attributes an overlay still mounts, but can't remove or replace a folder.
        if fgetxattr(&layer.claim, "user.overlay.opaque", &mut [0]) == Err(Errno::NOTSUP) {
            let message = format!(
                "{} has no extended attributes; set XDG_STATE_HOME to a folder on a local disk",
                all.display()
            );
            return Err(io::Error::new(io::ErrorKind::Unsupported, message));
        }
        fs::create_dir(layer.folder.join("work"))?;
        fs::create_dir(layer.upper())?;
        fs::set_permissions(layer.upper(), fs::metadata(workspace)?.permissions())?;
        layer.made = Stamp::of(&fs::metadata(layer.upper())?).changed;
        Ok(layer)
    }

    /// Its path from the work folder.
    pub fn name(&self) -> String {
        format!("{LAYERS}/{}", self.id)
    }

    pub fn upper(&self) -> PathBuf {
        self.folder.join("upper")
    }

    /// Removes the layers of runners that were killed.
    pub fn sweep(state: &State) {
        let all = &state.layers;
        let Some(_sweeping) = File::open(all).ok().filter(|all| all.try_lock().is_ok()) else {
            return;
        };
        for entry in fs::read_dir(all).into_iter().flatten().flatten() {
            if File::open(entry.path()).is_ok_and(|layer| layer.try_lock().is_ok()) {
                let _ = remove_all(&entry.path());
            }
        }
    }
}

impl Drop for Layer {
    fn drop(&mut self) {
        let _ = remove_all(&self.folder);
    }
}
