//! The devices that `sandbox.devices` adds to the sandbox's own.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;

/// The character devices at or below `paths`. A disk is never one: it would show every file.
pub fn among(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut devices = Vec::new();
    while let Some(path) = paths.pop() {
        // The sandbox has terminals of its own.
        let is_hosts = path.starts_with("/dev") && !path.starts_with("/dev/pts");
        match fs::symlink_metadata(&path).ok().filter(|_| is_hosts).map(|it| it.file_type()) {
            Some(kind) if kind.is_char_device() => devices.push(path),
            Some(kind) if kind.is_dir() => {
                paths
                    .extend(fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path()));
            }
            _ => {}
        }
    }
    devices
}
