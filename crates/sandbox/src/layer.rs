//! The folder that takes a preview's changes.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{fgetxattr, lgetxattr};
use rustix::io::Errno;
use shellvet_host::files::{Stamp, make_private, random_name, remove_all};
use shellvet_host::state::{State, private_folder_in};

use crate::mount_table;

/// The overlay's mark on a folder that was removed and made again.
const OPAQUE: &str = "user.overlay.opaque";

/// What a preview can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    Workspace,
    Scratchpad,
}

impl Area {
    /// The overlay's upper and work folders, from the layer's own.
    pub(crate) fn folders(self) -> [&'static str; 2] {
        match self {
            Self::Workspace => ["workspace", "workspace-work"],
            Self::Scratchpad => ["scratchpad", "scratchpad-work"],
        }
    }
}

/// Dropping it removes the folder.
pub struct Layer {
    pub id: String,
    /// When it was made, in nanoseconds by the clock of file times.
    pub made: i64,
    folder: PathBuf,
    /// Locked, which shows other runners that it is still in use.
    claim: File,
}

/// Holds the layers of all of the user's previews.
pub(crate) fn layers_folder(state: &State) -> PathBuf {
    let is_unfit = !mount_table::can_hold_changes(&state.root);
    let in_memory = is_unfit.then(|| private_folder_in("/dev/shm", "previews").ok()).flatten();
    in_memory.unwrap_or_else(|| state.root.join("work/previews"))
}

impl Layer {
    pub(crate) fn new(all: &Path, workspace: &str) -> io::Result<Self> {
        make_private(all)?;
        let sweeping = File::open(all)?;
        sweeping.lock_shared()?;
        let id = random_name(8)?;
        let folder = all.join(&id);
        fs::create_dir(&folder)?;
        let claim = File::open(&folder)?;
        claim.lock()?;
        let mut layer = Self { id, folder, made: 0, claim };
        // Without attributes an overlay still mounts, but can't remove or replace a folder.
        if fgetxattr(&layer.claim, OPAQUE, &mut [0]) == Err(Errno::NOTSUP) {
            return Err(io::Error::other(format!(
                "{} has no extended attributes; set XDG_STATE_HOME to a folder on a local disk",
                all.display()
            )));
        }
        for name in [Area::Workspace, Area::Scratchpad].into_iter().flat_map(Area::folders) {
            fs::create_dir(layer.folder.join(name))?;
        }
        fs::set_permissions(layer.upper(Area::Scratchpad), fs::Permissions::from_mode(0o1777))?;
        let upper = layer.upper(Area::Workspace);
        fs::set_permissions(&upper, fs::metadata(workspace)?.permissions())?;
        layer.made = Stamp::of(&fs::metadata(upper)?).changed;
        Ok(layer)
    }

    /// Holds what the preview made or changed. What it removed is a device there.
    pub fn upper(&self, area: Area) -> PathBuf {
        self.folder.join(area.folders()[0])
    }

    /// Whether the folder `path` hides all that the area had there.
    pub fn replaces(&self, area: Area, path: &Path) -> bool {
        let mut value = [0];
        lgetxattr(self.upper(area).join(path), OPAQUE, &mut value[..]).is_ok() && value == *b"y"
    }

    /// Removes the layers of runners that were killed.
    pub(crate) fn sweep(all: &Path) {
        let Some(sweeping) = File::open(all).ok().filter(|all| all.try_lock().is_ok()) else {
            return;
        };
        let entries = fs::read_dir(all).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_dead = |path: &PathBuf| File::open(path).is_ok_and(|it| it.try_lock().is_ok());
        let dead: Vec<_> = entries.filter(is_dead).collect();
        drop(sweeping);
        dead.iter().for_each(|path| drop(remove_all(path)));
    }
}

impl Drop for Layer {
    fn drop(&mut self) {
        let _ = remove_all(&self.folder);
    }
}
