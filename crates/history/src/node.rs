//! What is known of a file, a folder or a symlink at one moment.

use std::ffi::{OsStr, OsString};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;

use rustix::fs::{AtFlags, FileType, StatxFlags, StatxTimestamp, Timespec, readlinkat, statx};
use rustix::io::{Errno, Result};
use serde::{Deserialize, Serialize};
use shellvet_host::protocol::FileKind;

/// Seconds and nanoseconds since 1970.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct Time(pub i64, pub u32);

/// Stands for one file under all its names. The time of birth tells a reused inode apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
    born: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub id: FileId,
    /// With the bits of its type.
    pub mode: u32,
    pub size: u64,
    pub links: u32,
    pub owner: (u32, u32),
    pub accessed: Time,
    pub modified: Time,
    pub changed: Time,
    /// Where a symlink leads.
    pub target: Option<OsString>,
    /// For git's index: a digest of what is staged.
    pub staged: Option<u64>,
}

impl Node {
    /// What has `name` in `folder`, or with an empty name the file that `folder` has open.
    pub fn at(folder: impl AsFd, name: &OsStr) -> Result<Option<Self>> {
        Self::find(folder, name, AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH)
    }

    /// What the symlink `name` leads to.
    pub fn behind(folder: impl AsFd, name: &OsStr) -> Result<Self> {
        Self::find(folder, name, AtFlags::empty())?.ok_or(Errno::NOENT)
    }

    fn find(folder: impl AsFd, name: &OsStr, flags: AtFlags) -> Result<Option<Self>> {
        let found = match statx(&folder, name, flags, StatxFlags::BASIC_STATS | StatxFlags::BTIME) {
            Err(Errno::NOENT) => return Ok(None),
            found => found?,
        };
        let time = |time: StatxTimestamp| Time(time.tv_sec, time.tv_nsec);
        let device = rustix::fs::makedev(found.stx_dev_major, found.stx_dev_minor);
        let mut node = Self {
            id: FileId { device, inode: found.stx_ino, born: time(found.stx_btime) },
            mode: found.stx_mode.into(),
            size: found.stx_size,
            links: found.stx_nlink,
            owner: (found.stx_uid, found.stx_gid),
            accessed: time(found.stx_atime),
            modified: time(found.stx_mtime),
            changed: time(found.stx_ctime),
            target: None,
            staged: None,
        };
        if node.file_type() == FileType::Symlink {
            let target = readlinkat(folder, name, Vec::new())?;
            node.target = Some(OsString::from_vec(target.into_bytes()));
        }
        Ok(Some(node))
    }

    /// Of the file that `file` has open.
    pub fn of(file: impl AsFd) -> Result<Self> {
        Self::at(file, OsStr::new(""))?.ok_or(Errno::NOENT)
    }

    pub fn file_type(&self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }

    pub fn kind(&self) -> FileKind {
        match self.file_type() {
            FileType::RegularFile => FileKind::File,
            FileType::Directory => FileKind::Directory,
            FileType::Symlink => FileKind::Symlink,
            _ => FileKind::Other,
        }
    }

    pub fn is_file(&self) -> bool {
        self.file_type() == FileType::RegularFile
    }

    pub fn is_folder(&self) -> bool {
        self.file_type() == FileType::Directory
    }

    pub fn permissions(&self) -> u32 {
        self.mode & 0o7777
    }

    /// Whether only the content or the times of the two could differ.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.mode, &self.target) == (other.mode, &other.target)
            && (!self.is_file() || self.size == other.size)
    }

    /// Whether nobody has changed it, going by what an undo brings back. Git rewrites its index
    /// whenever it looks, so there only what is staged counts.
    pub fn is_same_version(&self, other: &Self) -> bool {
        match (self.staged, other.staged) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.is_like(other) && (!self.is_file() || self.modified == other.modified),
        }
    }
}

impl Time {
    /// No file has this time, so an undo finds one that is recorded with it changed.
    pub(crate) const IMPOSSIBLE: Self = Self(0, u32::MAX);

    pub fn now() -> Self {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self(now.as_secs() as i64, now.subsec_nanos())
    }

    pub fn nanoseconds(self) -> i64 {
        self.0.saturating_mul(1_000_000_000).saturating_add(self.1.into())
    }

    pub fn milliseconds(self) -> u64 {
        self.0.max(0) as u64 * 1000 + u64::from(self.1) / 1_000_000
    }
}

impl From<Time> for Timespec {
    fn from(time: Time) -> Self {
        Self { tv_sec: time.0, tv_nsec: time.1.into() }
    }
}
