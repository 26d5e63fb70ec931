//! Finds where a caller's path leads, as the kernel would for the caller.
//!
//! The kernel never follows a symlink for us: `/proc/self` would mean the supervisor.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, Stat};
use rustix::io::{Errno, Result};

use super::caller::Caller;
use super::syscalls::{At, Subject};

const MAX_LINKS: u32 = 40;
pub const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// A name in an open folder. Nothing need have that name.
pub struct Place {
    pub folder: OwnedFd,
    pub name: OsString,
    /// Absolute, and free of symlinks up to its last name.
    pub path: PathBuf,
    /// `path`, for matching against patterns.
    pub text: String,
    /// The caller wrote a slash after the name.
    pub wants_folder: bool,
}

impl Place {
    /// What has the name now.
    pub fn stat(&self) -> Result<Option<Stat>> {
        match fs::statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            other => other.map(Some),
        }
    }

    pub fn handle(&self) -> Result<OwnedFd> {
        fs::openat(&self.folder, &self.name, HANDLE | OFlags::NOFOLLOW, Mode::empty())
    }

    /// The name as the caller wrote it, for calls that never follow their last name.
    pub fn spelled(&self) -> OsString {
        let mut name = self.name.clone();
        name.push(if self.wants_folder { "/" } else { "" });
        name
    }

    pub fn link_target(&self) -> Result<Vec<u8>> {
        Ok(fs::readlinkat(&self.folder, &self.name, Vec::new())?.into_bytes())
    }
}

#[allow(clippy::large_enum_variant, reason = "short-lived, and made for every call")]
pub enum Found {
    Named(Place, Option<Stat>),
    /// A pipe, or a file that has no name.
    Nameless(OwnedFd),
    /// A terminal or file of the host's, which the command got as its standard input.
    Foreign(OwnedFd),
}

pub fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

/// A path by which the kernel reaches exactly what `fd` has open.
pub fn by_descriptor(fd: impl AsFd) -> String {
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd())
}

pub struct Resolver<'a> {
    caller: Caller,
    /// The supervisor's own /proc/self/fd.
    descriptors: BorrowedFd<'a>,
    links_left: u32,
}

impl<'a> Resolver<'a> {
    pub fn new(caller: Caller, descriptors: BorrowedFd<'a>) -> Self {
        Self { caller, descriptors, links_left: MAX_LINKS }
    }

    /// Resolves all of `at` but its last name.
    pub fn place(&mut self, at: &At) -> Result<Place> {
        if let Some(place) = self.plain_place(at) {
            return Ok(place);
        }
        let start = (!at.text.starts_with(b"/")).then(|| self.caller.folder(at.fd)).transpose()?;
        self.place_from(start, &at.text)
    }

    /// The usual path has no symlink and no `..`, so its text says where it leads.
    fn plain_place(&self, at: &At) -> Option<Place> {
        let mut path = Vec::with_capacity(256);
        if !at.text.starts_with(b"/") {
            path = fs::readlinkat(CWD, self.caller.link_to(at.fd), path).ok()?.into_bytes();
            (path.starts_with(b"/") && !path.ends_with(b" (deleted)")).then_some(())?;
            path.truncate(if path.len() == 1 { 0 } else { path.len() });
        }
        let (mut parts, mut last) = (at.text.split(|&byte| byte == b'/'), 0);
        let name = parts.next_back().filter(|name| !matches!(*name, b"" | b"." | b".."))?;
        for part in parts.filter(|part| !matches!(*part, b"" | b".")).chain([name]) {
            (part != b"..").then_some(())?;
            path.push(b'/');
            last = path.len();
            path.extend_from_slice(part);
        }
        (path.len() < libc::PATH_MAX as usize).then_some(())?;
        let (flags, exactly) = (HANDLE | OFlags::DIRECTORY, ResolveFlags::NO_SYMLINKS);
        let folder = fs::openat2(CWD, &path[..last], flags, Mode::empty(), exactly).ok()?;
        let (name, path) =
            (OsStr::from_bytes(name).into(), PathBuf::from(OsString::from_vec(path)));
        let text = path.to_string_lossy().into_owned();
        Some(Place { folder, name, path, text, wants_folder: false })
    }

    pub fn find(&mut self, subject: &Subject) -> Result<Found> {
        match subject {
            Subject::Path { at, follow } => {
                let place = self.place(at)?;
                self.follow(place, *follow)
            }
            Subject::Descriptor(fd) => {
                let link = self.caller.link_to(*fd);
                self.identify(fs::open(link, HANDLE, Mode::empty()).map_err(|_| Errno::BADF)?)
            }
        }
    }

    /// Looks at what is in `place`, and with `follow` goes on while that is a symlink.
    pub fn follow(&mut self, mut place: Place, follow: bool) -> Result<Found> {
        loop {
            let stat = place.stat()?;
            let wants_folder = place.wants_folder;
            match stat.as_ref().map(kind) {
                Some(FileType::Symlink) if follow || wants_folder => {}
                Some(kind) if wants_folder && kind != FileType::Directory => {
                    return Err(Errno::NOTDIR);
                }
                _ => return Ok(Found::Named(place, stat)),
            }
            self.links_left = self.links_left.checked_sub(1).ok_or(Errno::LOOP)?;
            let target = match place.text.strip_prefix("/proc/").map(|rest| rest.split_once('/')) {
                Some(None) if place.name == "self" || place.name == "thread-self" => {
                    self.caller.0.to_string().into_bytes()
                }
                Some(Some((process, _))) => {
                    if Path::new("/proc/self/task").join(process).exists() {
                        return Err(Errno::ACCESS);
                    }
                    return self.identify(fs::openat(
                        place.folder,
                        place.name,
                        HANDLE,
                        Mode::empty(),
                    )?);
                }
                _ => place.link_target()?,
            };
            place = self.place_from(Some(place.folder), &target)?;
            place.wants_folder |= wants_folder;
        }
    }

    /// Finds the name of an open file, so that a descriptor gives no more than that name would.
    fn identify(&mut self, file: OwnedFd) -> Result<Found> {
        let (stat, path) = (fs::fstat(&file)?, self.path_of(&file)?);
        if stat.st_nlink == 0 || !path.is_absolute() {
            return Ok(Found::Nameless(file));
        }
        let named = self.place_from(None, path.as_os_str().as_bytes());
        match named.and_then(|place| Ok((place.stat()?, place))) {
            Ok((Some(found), place))
                if (found.st_dev, found.st_ino) == (stat.st_dev, stat.st_ino) =>
            {
                Ok(Found::Named(place, Some(found)))
            }
            _ => Ok(Found::Foreign(file)),
        }
    }

    fn place_from(&mut self, start: Option<OwnedFd>, text: &[u8]) -> Result<Place> {
        if text.is_empty() {
            return Err(Errno::NOENT);
        }
        let trimmed = &text[..text.iter().rposition(|&byte| byte != b'/').map_or(0, |at| at + 1)];
        let (parent, name) =
            match trimmed.split_at(memchr::memrchr(b'/', trimmed).map_or(0, |at| at + 1)) {
                (_, b"" | b"." | b"..") => (text, &b"."[..]),
                split => split,
            };
        let folder = self.folder(start, parent)?;
        let mut path = self.path_of(&folder)?;
        let name = OsStr::from_bytes(name).to_owned();
        if name != "." {
            path.push(&name);
        }
        // The runner can't look for files to hide past this length.
        if path.as_os_str().len() >= libc::PATH_MAX as usize {
            return Err(Errno::NAMETOOLONG);
        }
        let wants_folder = trimmed.len() < text.len();
        Ok(Place { folder, name, text: path.to_string_lossy().into_owned(), path, wants_folder })
    }

    fn folder(&mut self, start: Option<OwnedFd>, text: &[u8]) -> Result<OwnedFd> {
        if text.is_empty() {
            return start.ok_or(Errno::NOENT);
        }
        let from = start.as_ref().map_or(CWD, AsFd::as_fd);
        let flags = HANDLE | OFlags::DIRECTORY;
        match fs::openat2(from, text, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            Err(Errno::LOOP) => {}
            other => return other,
        }
        let mut folder = match start {
            Some(start) if !text.starts_with(b"/") => start,
            _ => fs::open("/", flags, Mode::empty())?,
        };
        for part in text.split(|&byte| byte == b'/').filter(|part| !part.is_empty()) {
            let place = self.place_from(Some(folder), part)?;
            folder = match self.follow(place, true)? {
                Found::Named(place, _) => {
                    fs::openat(place.folder, place.name, flags | OFlags::NOFOLLOW, Mode::empty())?
                }
                Found::Nameless(_) | Found::Foreign(_) => return Err(Errno::NOTDIR),
            };
        }
        Ok(folder)
    }

    fn path_of(&self, fd: &OwnedFd) -> Result<PathBuf> {
        let path = fs::readlinkat(self.descriptors, rustix::path::DecInt::from_fd(fd), Vec::new())?;
        Ok(OsString::from_vec(path.into_bytes()).into())
    }
}
