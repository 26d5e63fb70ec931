//! Files below one folder, reached without following any symlink.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{AtFlags, Dir, Mode, OFlags, ResolveFlags, chmodat, mkdirat, openat, openat2};
use rustix::io::{Errno, Result};
use shellvet_host::files::read_whole;

use crate::git_index;
use crate::node::Node;

/// Paths start at its top, whether or not they begin with a slash.
#[derive(Clone)]
pub struct Disk(Arc<OwnedFd>);

/// A name in an open folder. Nothing need have that name.
#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub folder: BorrowedFd<'a>,
    /// Absolute, and free of symlinks. It ends in the name.
    pub path: &'a Path,
}

impl From<OwnedFd> for Disk {
    fn from(top: OwnedFd) -> Self {
        Self(Arc::new(top))
    }
}

impl AsFd for Disk {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Disk {
    pub fn at(top: impl AsRef<Path>) -> Result<Self> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        rustix::fs::open(top.as_ref(), flags, Mode::empty()).map(Self::from)
    }

    /// A file that this makes is for its owner alone.
    pub fn open(&self, path: &Path, flags: OFlags) -> Result<File> {
        let mode = if flags.contains(OFlags::CREATE) { 0o600 } else { 0 };
        let (flags, mode) = (flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::from_raw_mode(mode));
        let path = path.strip_prefix("/").unwrap_or(path);
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        let exactly = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        openat2(&self.0, path, flags, mode, exactly).map(File::from)
    }

    pub fn folder(&self, path: &Path) -> Result<OwnedFd> {
        self.open(path, OFlags::PATH | OFlags::DIRECTORY).map(Into::into)
    }

    /// The folder that holds `path`.
    pub fn parent(&self, path: &Path) -> Result<OwnedFd> {
        self.folder(path.parent().ok_or(Errno::INVAL)?)
    }

    /// Opens the folder `path`, which is first made, for its owner alone, if it is missing.
    pub fn private_folder(&self, path: &Path) -> Result<OwnedFd> {
        if let (Err(Errno::NOENT), Some(parent), Some(name)) =
            (self.folder(path), path.parent(), path.file_name())
        {
            match mkdirat(self.private_folder(parent)?, name, Mode::RWXU) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(error) => return Err(error),
            }
        }
        self.folder(path)
    }

    /// `None` if nothing is there, or something on the way is not a folder.
    pub fn node(&self, path: &Path) -> Result<Option<Node>> {
        let mut node = match self.open(path, OFlags::PATH) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => return Ok(None),
            handle => Node::of(handle?)?,
        };
        node.staged = self.staged(path);
        Ok(Some(node))
    }

    /// As [`Self::node`] for each path, with `None` for an error. Neighbours share one lookup of their folder.
    pub(crate) fn nodes<'p>(
        &self,
        paths: impl Iterator<Item = &'p Path>,
    ) -> impl Iterator<Item = (&'p Path, Option<Node>)> {
        let mut last: Option<(&OsStr, Result<OwnedFd>)> = None;
        paths.map(move |path| {
            let mut find = || {
                let (parent, name) = (path.parent()?, path.file_name()?);
                last.take_if(|(known, _)| *known != parent.as_os_str());
                let (_, folder) =
                    last.get_or_insert_with(|| (parent.as_os_str(), self.folder(parent)));
                let node = Node::at(folder.as_ref().ok()?, name).ok()??;
                Some(Node { staged: self.staged(path), ..node })
            };
            (path, find())
        })
    }

    /// If `path` is git's index, a digest of what is staged.
    pub(crate) fn staged(&self, path: &Path) -> Option<u64> {
        let file = git_index::is_index(path).then(|| self.read(path).ok())??;
        git_index::digest(&read_whole(&file, git_index::MAX_BYTES).ok()?)
    }

    pub fn read(&self, path: &Path) -> Result<File> {
        Name { folder: self.parent(path)?.as_fd(), path }.open(OFlags::RDONLY)
    }

    /// Sorted.
    pub fn names(&self, folder: &Path) -> Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in Dir::new(self.open(folder, OFlags::RDONLY | OFlags::DIRECTORY)?)? {
            let name = OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned();
            names.extend((name != "." && name != "..").then_some(name));
        }
        names.sort();
        Ok(names)
    }
}

impl Name<'_> {
    pub fn last(&self) -> &OsStr {
        self.path.file_name().unwrap_or(OsStr::new("."))
    }

    pub fn node(&self) -> Result<Option<Node>> {
        Node::at(self.folder, self.last())
    }

    /// Opens a file of the user's whatever its mode, and doesn't wait if it has become a pipe.
    pub fn open(&self, access: OFlags) -> Result<File> {
        let flags = access | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let open = || openat(self.folder, self.last(), flags, Mode::empty()).map(File::from);
        match open() {
            Err(Errno::ACCESS) => {
                let node = self.node()?.filter(Node::is_file).ok_or(Errno::ACCESS)?;
                self.set_mode(node.mode | 0o600).or(Err(Errno::ACCESS))?;
                let file = open();
                self.set_mode(node.mode).and(file)
            }
            file => file,
        }
    }

    /// It must not be a symlink.
    pub fn set_mode(&self, mode: u32) -> Result<()> {
        chmodat(self.folder, self.last(), Mode::from_raw_mode(mode), AtFlags::empty())
    }
}

pub fn same_content(left: File, right: File) -> io::Result<bool> {
    let [mut left, mut right] = [left, right].map(|file| BufReader::with_capacity(64 << 10, file));
    loop {
        let (ours, theirs) = (left.fill_buf()?, right.fill_buf()?);
        let length = ours.len().min(theirs.len());
        if length == 0 || ours[..length] != theirs[..length] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        left.consume(length);
        right.consume(length);
    }
}
