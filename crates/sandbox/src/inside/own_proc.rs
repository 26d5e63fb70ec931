//! The /proc in which the supervisor is. The one at that path is the commands', which lacks it.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use rustix::fs::{CWD, Mode, OFlags, openat, readlinkat};
use rustix::io::Result;
use rustix::process::fchdir;
use shellvet_host::lock;

/// Opens a file only to say which one is meant.
pub const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

static PROC: OnceLock<OwnedFd> = OnceLock::new();

/// Call it before another is mounted there.
pub fn hold() -> Result<()> {
    let proc = rustix::fs::open("/proc", HANDLE, Mode::empty())?;
    PROC.get_or_init(|| proc);
    Ok(())
}

pub fn folder() -> BorrowedFd<'static> {
    PROC.get().map_or(CWD, AsFd::as_fd)
}

pub fn open(path: &str, flags: OFlags) -> Result<OwnedFd> {
    openat(folder(), path, flags | OFlags::CLOEXEC, Mode::empty())
}

pub fn read(path: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    File::from(open(path, OFlags::RDONLY).ok()?).read_to_end(&mut bytes).ok().map(|_| bytes)
}

pub fn read_link(path: &str) -> Result<PathBuf> {
    Ok(OsString::from_vec(readlinkat(folder(), path, Vec::new())?.into_bytes()).into())
}

/// A path from [`folder`] by which the kernel reaches exactly what `fd` has open.
pub fn path_to(fd: &impl AsFd) -> String {
    format!("self/fd/{}", fd.as_fd().as_raw_fd())
}

/// For a call that takes a path but no folder to start from. It must not wait.
pub fn working_in<T>(folder: impl AsFd, call: impl FnOnce() -> Result<T>) -> Result<T> {
    static WORKING_FOLDER: Mutex<()> = Mutex::new(());
    let _held = lock(&WORKING_FOLDER);
    fchdir(folder).and_then(|()| call())
}

/// Gives such a call the path to what `fd` has open.
pub fn by_path<T>(fd: impl AsFd, call: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    working_in(folder(), || call(&path_to(&fd)))
}
