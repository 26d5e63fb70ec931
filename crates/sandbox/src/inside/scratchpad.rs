//! Carries a session's scratchpad over to a new keeper.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use shellvet_history::{Disk, Node};

/// Leaves out what is mounted there.
pub fn copy_folder(from: &Disk, to: &Path) -> io::Result<()> {
    let (device, mut folders) = (Node::of(from)?.id.device, vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        for path in from.names(&folder)?.into_iter().map(|name| folder.join(name)) {
            let Some(node) = from.node(&path)?.filter(|node| node.id.device == device) else {
                continue;
            };
            let copy = to.join(&path);
            let made = match &node.target {
                Some(target) => symlink(target, &copy),
                None if node.is_folder() => fs::create_dir(&copy),
                None if node.is_file() => File::create_new(&copy)
                    .and_then(|mut file| io::copy(&mut from.read(&path)?, &mut file).map(drop)),
                None => continue,
            };
            if made.is_ok() && node.target.is_none() {
                fs::set_permissions(copy, fs::Permissions::from_mode(node.permissions()))?;
                folders.extend(node.is_folder().then_some(path));
            }
        }
    }
    Ok(())
}
