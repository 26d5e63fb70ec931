//! Replaces the root that bubblewrap hands to the keeper with the session's.
//!
//! Bubblewrap could make these mounts, but it reads the whole mount table again for each, and
//! follows symlinks on the way to them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, ResolveFlags, fstat, openat2};
use rustix::mount::{
    self, MountAttrFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags, move_mount, open_tree,
};
use rustix::process::{chdir, fchdir, getpid, pivot_root};
use shellvet_host::files::During;

use super::mounts::{self, COPY, PLAIN};
use super::own_proc::HANDLE;
use crate::sys;
use crate::wire::{Mount, Terms};

/// Where the host's root is while the session's is being filled.
const HOST: &str = "/dev/host";
pub const DEVICES: &[&str] = &["full", "null", "random", "tty", "urandom", "zero"];
pub const DEVICE_LINKS: &[(&str, &str)] = &[
    ("fd", "/proc/self/fd"),
    ("ptmx", "pts/ptmx"),
    ("stderr", "/proc/self/fd/2"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
];
const WRITABLE: MountAttrFlags =
    MountAttrFlags::MOUNT_ATTR_NOSUID.union(MountAttrFlags::MOUNT_ATTR_NODEV);
const READ_ONLY: MountAttrFlags = WRITABLE.union(MountAttrFlags::MOUNT_ATTR_RDONLY);
/// The devices are the host's own, whose modes root could change.
const DEVICE: MountAttrFlags = READ_ONLY.difference(MountAttrFlags::MOUNT_ATTR_NODEV);

/// A root that is being filled, with the host's still attached.
pub struct Unfinished {
    host: OwnedFd,
}

impl Unfinished {
    /// Makes what is the same for every session.
    pub fn begin() -> io::Result<Self> {
        if !getpid().is_init() {
            return Err(io::Error::other("bubblewrap made no namespaces"));
        }
        enter_empty_root().during("make the sandbox's root")?;
        let root = Self { host: rustix::fs::open(HOST, HANDLE, Mode::empty())? };
        // The kernel lets a command mount its own /proc only while another is there.
        fs::create_dir("/proc")?;
        mounts::mount_proc()?;
        root.add_devices().during("make /dev")?;
        Ok(root)
    }

    pub fn finish(self, terms: &Terms) -> io::Result<()> {
        for (path, entry) in &terms.root {
            self.add(path.as_ref(), entry).during(format_args!("mount {}", path.display()))?;
        }
        drop(self);
        mount::unmount(HOST, UnmountFlags::DETACH).during("let go of the host's files")?;
        // This fails if anything is still mounted there.
        fs::remove_dir(HOST).during("let go of the host's files")?;
        // A write to these should fail rather than vanish.
        let blanks = terms.root.iter().filter(|(_, entry)| matches!(entry, Mount::Blank));
        for path in blanks.map(|(path, _)| Path::new(path)).chain([Path::new("/")]) {
            sys::seal_mount(path, false).during(format_args!("seal {}", path.display()))?;
        }
        mounts::mount_memory(&terms.scratchpad, terms).during("mount the scratchpad")
    }

    fn add(&self, path: &Path, entry: &Mount) -> io::Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        match entry {
            Mount::Host { source, writable } => {
                self.bind(source.as_ref(), path, if *writable { WRITABLE } else { READ_ONLY })
            }
            // One of the usual devices may be named too.
            Mount::Device if path.symlink_metadata().is_ok() => Ok(()),
            Mount::Device => self.bind(path, path, DEVICE),
            Mount::File(text) => {
                let source = Path::new("/dev").join(path.file_name().unwrap_or_default());
                fs::write(&source, text)?;
                let tree = open_tree(CWD, &source, COPY)?;
                sys::limit_tree(tree.as_fd(), READ_ONLY)?;
                mounts::mount_at(tree, path).and_then(|()| fs::remove_file(source))
            }
            Mount::Blank => Ok(mount::mount("tmpfs", path, "tmpfs", PLAIN, c"mode=755")?),
            Mount::Folder => fs::create_dir_all(path),
            Mount::Script(text) => File::options()
                .write(true)
                .create_new(true)
                .mode(0o755)
                .open(path)?
                .write_all(text.as_bytes()),
            // One that leads to a mount may be among those of /dev.
            Mount::Link(_) if path.is_symlink() => Ok(()),
            Mount::Link(target) => symlink(target, path),
        }
    }

    /// The plan has no symlinks in its paths, so one that is there now was put there since.
    fn bind(&self, source: &Path, path: &Path, limits: MountAttrFlags) -> io::Result<()> {
        let exactly = ResolveFlags::NO_SYMLINKS | ResolveFlags::IN_ROOT;
        let source = openat2(&self.host, source, HANDLE, Mode::empty(), exactly)?;
        let made = match FileType::from_raw_mode(fstat(&source)?.st_mode) {
            FileType::Directory => fs::create_dir(path),
            _ => File::create_new(path).map(drop),
        };
        let target = openat2(CWD, path, HANDLE, Mode::empty(), ResolveFlags::NO_SYMLINKS)
            .map_err(|error| made.err().unwrap_or(error.into()))?;
        let whole = OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_EMPTY_PATH;
        let tree = open_tree(source, "", COPY | whole)?;
        sys::limit_tree(tree.as_fd(), limits)?;
        mounts::attach(tree, target)
    }

    fn add_devices(&self) -> io::Result<()> {
        let folder = Path::new("/dev");
        for path in DEVICES.iter().map(|name| folder.join(name)) {
            self.bind(&path, &path, DEVICE)?;
        }
        for (name, target) in DEVICE_LINKS {
            symlink(target, folder.join(name))?;
        }
        fs::create_dir("/dev/shm")?;
        fs::create_dir("/dev/pts")?;
        mounts::mount_terminals()
    }
}

fn enter_empty_root() -> io::Result<()> {
    let root = mounts::new_mount("tmpfs", &[("mode", "755")])?;
    move_mount(&root, "", CWD, "/", MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
    fchdir(root)?;
    let host = HOST.trim_start_matches('/');
    fs::create_dir_all(host)?;
    pivot_root(".", host)?;
    Ok(chdir("/")?)
}
