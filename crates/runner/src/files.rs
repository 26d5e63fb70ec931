//! Small things about files and paths that several modules need.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{CWD, MemfdFlags, Mode, OFlags, ResolveFlags, memfd_create, openat2};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use shellvet_policy::paths::below;

/// Differs once a file has been changed or replaced. No program can set a change time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    /// Nanoseconds since 1970.
    pub changed: i64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let changed = metadata.ctime().saturating_mul(1_000_000_000) + metadata.ctime_nsec();
        Self { inode: metadata.ino(), size: metadata.len(), changed }
    }

    /// Whether a change after `time` would be sure to give another stamp: file times are coarse.
    pub fn is_settled_at(self, time: SystemTime) -> bool {
        let counts_seconds = self.changed % 1_000_000_000 == 0;
        let tick = Duration::from_millis(if counts_seconds { 2000 } else { 20 });
        UNIX_EPOCH + Duration::from_nanos(self.changed.max(0) as u64) + tick < time
    }
}

pub fn is_within(folder: &str, path: &str) -> bool {
    below(folder, path).is_some()
}

/// `path` with its symlinks resolved, if it exists and is UTF-8.
pub fn real_path(path: impl AsRef<Path>) -> Option<String> {
    fs::canonicalize(path).ok()?.into_os_string().into_string().ok()
}

/// Where `path` leads, even if nothing is there yet, and the symlinks on the way with their targets.
pub fn trace(path: &Path) -> (PathBuf, Vec<(PathBuf, PathBuf)>) {
    if is_plain(path) {
        return (path.components().collect(), Vec::new());
    }
    let parts = |path: &Path| path.iter().rev().map(ToOwned::to_owned).collect::<Vec<_>>();
    let (mut reached, mut links, mut rest) = (PathBuf::new(), Vec::new(), parts(path));
    while let Some(part) = rest.pop() {
        if part == ".." {
            reached.pop();
        } else if part != "." {
            reached.push(part);
            if let Some(target) = fs::read_link(&reached).ok().filter(|_| links.len() < 40) {
                rest.extend(parts(&target));
                links.push((reached.clone(), target));
                reached.pop();
            }
        }
    }
    (reached, links)
}

/// Whether the absolute `path` has no `..`, and no symlink in as much of it as exists.
fn is_plain(path: &Path) -> bool {
    let (flags, exactly) = (OFlags::PATH | OFlags::CLOEXEC, ResolveFlags::NO_SYMLINKS);
    path.is_absolute()
        && path.iter().all(|part| part != "..")
        && matches!(openat2(CWD, path, flags, Mode::empty(), exactly), Ok(_) | Err(Errno::NOENT))
}

/// Reads a regular file of at most `limit` bytes. A command may have put a pipe in its place.
pub fn read_regular(path: impl AsRef<Path>, limit: u64) -> io::Result<Vec<u8>> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(Errno::ISDIR.into());
    } else if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    } else if metadata.len() > limit {
        return Err(io::Error::other(format!("it is larger than {} MiB", limit >> 20)));
    }
    let mut content = Vec::with_capacity(metadata.len() as usize + 1);
    file.take(limit).read_to_end(&mut content)?;
    Ok(content)
}

/// A file with no name, positioned at the start of `content`.
pub fn in_memory(content: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("shellvet", MemfdFlags::CLOEXEC)?);
    file.write_all(content)?;
    file.rewind()?;
    Ok(file)
}

/// `bytes` random bytes, in hexadecimal.
pub fn random_name(bytes: usize) -> io::Result<String> {
    let mut random = vec![0; bytes];
    let flags = rustix::rand::GetRandomFlags::empty();
    rustix::io::retry_on_intr(|| rustix::rand::getrandom(&mut random[..], flags))?;
    Ok(random.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// Says what was being done when an error came.
pub trait During<T> {
    fn during(self, doing: impl std::fmt::Display) -> io::Result<T>;
}

impl<T, E: Into<io::Error>> During<T> for Result<T, E> {
    fn during(self, doing: impl std::fmt::Display) -> io::Result<T> {
        self.map_err(|error| {
            let error = error.into();
            io::Error::new(error.kind(), format!("can't {doing}: {error}"))
        })
    }
}

/// What a supervised call fails with.
pub fn errno(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::ACCESS)
}
