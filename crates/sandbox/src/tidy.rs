//! Deletes what was kept for workspaces that are gone, and what runners that were killed left.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use shellvet_host::files::remove_all;

use crate::layer::{Layer, layers_folder};
use crate::site::Site;

const DAY: Duration = Duration::from_secs(24 * 3600);
/// A cache whose workspace isn't known is kept for this long after its last use.
const UNCLAIMED_DAYS: u32 = 30;

/// It may be cut short at any moment, and goes on from there the next time.
pub fn tidy(Site { state, config, .. }: &Site) {
    Layer::sweep(&layers_folder(state));
    let owner = |folder: &Path| state.owner(folder.file_name().unwrap_or_default());
    for cache in entries(&state.caches) {
        let link = owner(&cache);
        if is_dangling(&link) || (!link.is_symlink() && is_unused(&cache, UNCLAIMED_DAYS)) {
            let _ = remove_all(&cache);
        }
    }
    // The history may be the only copy of a workspace that was deleted by mistake.
    for own in entries(&state.workspaces()).filter(|own| is_dangling(&owner(own))) {
        if is_unused(&own.join("history"), config.history.max_days.get()) {
            let _ = remove_all(&own).and_then(|()| fs::remove_file(owner(&own)));
        }
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_dangling(link: &Path) -> bool {
    link.metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) && link.is_symlink()
}

/// Whether nothing in `folder` has changed for so many days.
fn is_unused(folder: &Path, days: u32) -> bool {
    let age = |path: &Path| path.symlink_metadata().ok()?.modified().ok()?.elapsed().ok();
    let is_old = |path: PathBuf| age(&path).is_some_and(|age| age > DAY * days);
    !folder.exists() || entries(folder).chain([folder.to_owned()]).all(is_old)
}
