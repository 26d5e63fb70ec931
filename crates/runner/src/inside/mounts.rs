//! Each command's own mounts, on top of the session's root.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use rustix::fs::CWD;
use rustix::mount::{self, MountFlags, MoveMountFlags, OpenTreeFlags, move_mount, open_tree};
use rustix::net::{AddressFamily, SocketType, socket};

use super::covers::Covers;
use super::limits;
use crate::files::During;
use crate::sys;
use crate::wire::{RUN_FOLDER, Rules, View};

pub const PLAIN: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);
pub const COPY: OpenTreeFlags =
    OpenTreeFlags::OPEN_TREE_CLONE.union(OpenTreeFlags::OPEN_TREE_CLOEXEC);

/// Mounts `tree` on exactly the file that `target` has open.
pub fn attach(tree: OwnedFd, target: OwnedFd) -> io::Result<()> {
    let both = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(move_mount(tree, "", target, "", both)?)
}

pub fn mount_proc() -> io::Result<()> {
    mount::mount("proc", "/proc", "proc", PLAIN | MountFlags::NOEXEC, None).during("mount /proc")
}

/// A workspace or home below `folder` stays where it is, inside its sealed folders.
pub fn mount_memory(folder: &str, rules: &Rules) -> io::Result<()> {
    let (mut trees, mut links) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        match fs::read_link(&path) {
            Ok(target) => links.push((target, path)),
            Err(_) => {
                let tree = open_tree(CWD, &path, COPY | OpenTreeFlags::AT_RECURSIVE)?;
                trees.push((tree, path.is_dir(), path));
            }
        }
    }
    let options = CString::new(format!("mode=1777,size={}m", rules.limits.scratchpad_mb))?;
    mount::mount("tmpfs", folder, "tmpfs", PLAIN, &*options)?;
    for (tree, is_folder, path) in trees {
        if is_folder { fs::create_dir(&path) } else { fs::write(&path, "") }?;
        move_mount(tree, "", CWD, &path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
    }
    links.into_iter().try_for_each(|(target, path)| symlink(target, path))
}

/// What every command gets a new one of.
pub fn mount_private(rules: &Rules) -> io::Result<()> {
    mount_proc()?;
    limits::cap_process_ids(&rules.limits);
    sys::seal_mount("/proc", false).during("seal /proc")?;
    mount_memory("/dev/shm", rules).during("mount /dev/shm")
}

pub fn build_view(rules: &Rules, view: &View) -> io::Result<(Covers, Option<UnixListener>)> {
    if let Some(folder) = &view.overlay {
        mount_overlay(rules, folder).during("mount an overlay on the workspace")?;
        sys::raise_loopback(socket(AddressFamily::INET, SocketType::DGRAM, None)?.as_fd())?;
    }

    Covers::mount(view)
}

fn mount_overlay(rules: &Rules, folder: &str) -> io::Result<()> {
    // By descriptor, because a path could hold the commas and colons that separate options.
    let lower = File::open(&rules.workspace)?;
    let layers = format!(
        "lowerdir=/proc/self/fd/{},upperdir={RUN_FOLDER}/{folder}/upper,workdir={RUN_FOLDER}/{folder}/work",
        lower.as_raw_fd()
    );
    // Without `volatile`, unmounting would flush the whole disk.
    let options = CString::new(format!("{layers},userxattr,volatile"))?;
    Ok(mount::mount("overlay", &rules.workspace, "overlay", PLAIN, &*options)?)
}

/// Takes away what the grant doesn't give. A preview may write to its overlay and nowhere else.
pub fn apply_grant(rules: &Rules, view: &View, write: bool) -> io::Result<()> {
    for root in &rules.writable {
        if !write || (view.overlay.is_some() && root.path != rules.workspace) {
            sys::seal_mount(&root.path, true).during(format_args!("seal {}", root.path))?;
        }
    }
    Ok(())
}
