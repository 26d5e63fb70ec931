//! Each command's own mounts, on top of the session's root.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use rustix::fs::CWD;
use rustix::mount::{
    self, FsMountFlags, FsOpenFlags, MountAttrFlags, MountFlags, MoveMountFlags, OpenTreeFlags,
    move_mount, open_tree,
};
use rustix::net::{AddressFamily, SocketType, socket};
use shellvet_host::files::During;

use super::own_proc;
use crate::guard::WritableFolder;
use crate::layer::Area;
use crate::sys;
use crate::wire::{CACHE_FOLDER, RUN_FOLDER, Start, Terms};

pub const PLAIN: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);
pub const COPY: OpenTreeFlags =
    OpenTreeFlags::OPEN_TREE_CLONE.union(OpenTreeFlags::OPEN_TREE_CLOEXEC);

/// Mounts `tree` on exactly the file that `target` has open.
pub fn attach(tree: OwnedFd, target: OwnedFd) -> io::Result<()> {
    let both = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(move_mount(tree, "", target, "", both)?)
}

/// A filesystem that is mounted nowhere yet. An option with no value is a flag.
pub fn new_mount(kind: &str, options: &[(&str, &str)]) -> rustix::io::Result<OwnedFd> {
    let filesystem = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for &(name, value) in options {
        match value {
            "" => mount::fsconfig_set_flag(&filesystem, name),
            _ => mount::fsconfig_set_string(&filesystem, name, value),
        }?;
    }
    mount::fsconfig_create(&filesystem)?;
    let plain = MountAttrFlags::MOUNT_ATTR_NOSUID | MountAttrFlags::MOUNT_ATTR_NODEV;
    mount::fsmount(&filesystem, FsMountFlags::FSMOUNT_CLOEXEC, plain)
}

pub fn mount_proc() -> io::Result<()> {
    mount::mount("proc", "/proc", "proc", PLAIN | MountFlags::NOEXEC, None).during("mount /proc")
}

/// A new set of terminals, in which no other is seen.
pub fn mount_terminals() -> io::Result<()> {
    let flags = MountFlags::NOSUID | MountFlags::NOEXEC;
    mount::mount("devpts", "/dev/pts", "devpts", flags, c"newinstance,ptmxmode=0666,mode=620")?;
    Ok(sys::seal_mount("/dev/pts", false)?)
}

/// A workspace or home below `folder` stays where it is, inside its sealed folders.
pub fn mount_memory(folder: &str, terms: &Terms) -> io::Result<()> {
    mount_over(folder, new_memory(terms)?, |_| true)
}

/// Sends the changes to the workspace and the scratchpad to `layer`.
pub fn mount_preview(terms: &Terms, layer: &str) -> io::Result<()> {
    let overlay = |folder: &str, area: Area| {
        new_overlay(folder, area.folders().map(|name| format!("{RUN_FOLDER}/{layer}/{name}")))
    };
    let (scratchpad, workspace) = (&terms.scratchpad, &terms.bounds.workspace);
    let device = fs::metadata(scratchpad)?.dev();
    let is_mounted = |path: &Path| path.symlink_metadata().is_ok_and(|it| it.dev() != device);
    overlay(scratchpad, Area::Scratchpad)
        .and_then(|tree| mount_over(scratchpad, tree, is_mounted))
        .during("mount an overlay on the scratchpad")?;
    overlay(workspace, Area::Workspace)
        .and_then(|tree| mount_at(tree, workspace.as_ref()))
        .during("mount an overlay on the workspace")?;
    Ok(sys::raise_loopback(socket(AddressFamily::INET, SocketType::DGRAM, None)?.as_fd())?)
}

/// A view of the caches whose changes end with the command. It takes the place of the layers.
pub fn passing_caches(terms: &Terms) -> io::Result<OwnedFd> {
    mount_at(new_memory(terms)?, RUN_FOLDER.as_ref())?;
    let folders = ["upper", "work"].map(|name| format!("{RUN_FOLDER}/{name}"));
    folders.iter().try_for_each(fs::create_dir)?;
    // A command does without what is cached where the kernel allows no overlay.
    new_overlay(CACHE_FOLDER, folders).or_else(|_| new_memory(terms))
}

/// Takes away what the grant doesn't give. A preview may write to its overlays and nowhere else.
pub fn apply_grant(
    terms: &Terms,
    Start { write, approved_paths, has_credentials, .. }: &Start,
    is_preview: bool,
    passing_caches: OwnedFd,
) -> io::Result<()> {
    for WritableFolder { path: folder, needs_approval, .. } in &terms.bounds.writable {
        let is_unapproved = *needs_approval && !approved_paths.contains(folder);
        if !write || is_unapproved || (is_preview && *folder != terms.bounds.workspace) {
            sys::seal_mount(folder, true).during(format_args!("seal {folder}"))?;
        }
    }
    if *has_credentials {
        return mount_at(new_memory(terms)?, CACHE_FOLDER.as_ref()).during("cover the caches");
    }
    // A later command with a wider grant would obey what this one left in the caches.
    if !write || is_preview {
        return mount_at(passing_caches, CACHE_FOLDER.as_ref()).during("cover the caches");
    }
    // Closing it now would hold up the command.
    std::mem::forget(passing_caches);
    Ok(())
}

fn new_memory(terms: &Terms) -> io::Result<OwnedFd> {
    Ok(new_mount(
        "tmpfs",
        &[("mode", "1777"), ("size", &format!("{}m", terms.limits.scratchpad_mb))],
    )?)
}

fn new_overlay(lower: &str, [upper, work]: [String; 2]) -> io::Result<OwnedFd> {
    // By descriptor, because a path could hold the commas and colons that separate options.
    let mounted = own_proc::by_path(File::open(lower)?, |lower| {
        let layers = [("lowerdir", lower), ("upperdir", &upper), ("workdir", &work)];
        // Without `volatile`, unmounting would flush the whole disk.
        new_mount("overlay", &[&layers[..], &[("userxattr", ""), ("volatile", "")]].concat())
    });
    Ok(mounted?)
}

pub fn mount_at(tree: OwnedFd, path: &Path) -> io::Result<()> {
    Ok(move_mount(tree, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}

/// Mounts `tree` at `folder`, and on top of that each entry of the old folder that `stays`.
pub fn mount_over(folder: &str, tree: OwnedFd, stays: impl Fn(&Path) -> bool) -> io::Result<()> {
    let (mut trees, mut links) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        match stays(&path).then(|| fs::read_link(&path)) {
            None => {}
            Some(Ok(target)) => links.push((target, path)),
            Some(Err(_)) => {
                trees.push((
                    open_tree(CWD, &path, COPY | OpenTreeFlags::AT_RECURSIVE)?,
                    path.is_dir(),
                    path,
                ));
            }
        }
    }
    mount_at(tree, folder.as_ref())?;
    for (tree, is_folder, path) in trees {
        if !path.exists() {
            if is_folder { fs::create_dir(&path) } else { fs::write(&path, "") }?;
        }
        mount_at(tree, &path)?;
    }
    links.into_iter().try_for_each(|(target, path)| symlink(target, path))
}
