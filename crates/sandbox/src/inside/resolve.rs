//! Finds where a caller's path leads, as the kernel would for the caller.
//!
//! The kernel never follows a symlink for us: `/proc/self` would not mean the caller.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{self, CWD, Mode, OFlags, ResolveFlags};
use rustix::io::{Errno, Result};
use shellvet_history::{Name, Node};

use super::caller::Caller;
use super::own_proc::{self, HANDLE};
use super::processes::Processes;
use super::syscalls::{At, Existing};

const MAX_LINKS: u32 = 40;
const FOLDER: OFlags = HANDLE.union(OFlags::DIRECTORY);

/// A name in an open folder. Nothing need have that name.
pub struct Place {
    pub folder: OwnedFd,
    /// `.` or `..` for the folder itself, if the caller's path ends so.
    pub last: OsString,
    /// Absolute, and free of symlinks up to its last name.
    pub path: PathBuf,
    /// `path`, for matching against patterns.
    pub text: String,
    /// The caller wrote a slash after the name.
    pub wants_folder: bool,
    /// It was reached by a descriptor through which the caller can read it already.
    pub is_held: bool,
}

impl Place {
    /// For a path that has no symlink before its last name.
    pub fn at(path: &Path) -> Result<Self> {
        let (parent, last) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        let folder = fs::openat2(CWD, parent, FOLDER, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
        Self::new(folder, last, path.to_owned(), false)
    }

    fn new(folder: OwnedFd, last: &OsStr, path: PathBuf, wants_folder: bool) -> Result<Self> {
        // The runner can't look for files to hide past this length.
        if path.as_os_str().len() >= libc::PATH_MAX as usize {
            return Err(Errno::NAMETOOLONG);
        }
        Ok(Self {
            folder,
            last: last.into(),
            text: path.to_string_lossy().into_owned(),
            path,
            wants_folder,
            is_held: false,
        })
    }

    pub fn name(&self) -> Name<'_> {
        Name { folder: self.folder.as_fd(), path: &self.path }
    }

    /// What has the name now.
    pub fn node(&self) -> Result<Option<Node>> {
        Node::at(&self.folder, self.own_name())
    }

    pub fn handle(&self) -> Result<OwnedFd> {
        fs::openat(&self.folder, self.own_name(), HANDLE | OFlags::NOFOLLOW, Mode::empty())
    }

    /// The name as the caller wrote it, for calls that never follow their last name.
    pub fn spelled(&self) -> OsString {
        let mut name = self.last.clone();
        name.push(if self.wants_folder { "/" } else { "" });
        name
    }

    /// No call makes, removes or renames such a name.
    pub fn is_dots(&self) -> bool {
        self.last == "." || self.last == ".."
    }

    fn own_name(&self) -> &OsStr {
        if self.is_dots() { OsStr::new(".") } else { &self.last }
    }
}

#[allow(clippy::large_enum_variant, reason = "short-lived, and made for every call")]
pub enum Found {
    Named(Place, Option<Node>),
    /// A pipe, or a file that has no name.
    Nameless(OwnedFd),
    /// A terminal or file of the host's, which the command got as its standard input.
    Foreign(OwnedFd),
}

pub struct Resolver<'a> {
    pub caller: Caller,
    pub processes: &'a Processes,
}

impl Resolver<'_> {
    /// Resolves all of `at` but its last name.
    pub fn place(&self, at: &At) -> Result<Place> {
        if let Some(place) = self.plain_place(at) {
            return Ok(place);
        }
        let is_relative = !at.text.starts_with(b"/") && !at.text.is_empty();
        let start =
            is_relative.then(|| self.caller.handle(at.fd, OFlags::DIRECTORY)).transpose()?;
        self.place_from(start, &at.text, &mut { MAX_LINKS })
    }

    pub fn find(&self, existing: &Existing) -> Result<Found> {
        match existing {
            Existing::Path { at, follow } => self.follow(self.place(at)?, *follow),
            Existing::Descriptor(fd) => identify(self.caller.handle(*fd, OFlags::empty())?),
        }
    }

    /// Looks at what is in `place`, and with `follow` goes on while that is a symlink.
    pub fn follow(&self, place: Place, follow: bool) -> Result<Found> {
        self.follow_counting(place, follow, &mut { MAX_LINKS })
    }

    /// The usual path has no symlink and no `..`, so its text says where it leads.
    fn plain_place(&self, at: &At) -> Option<Place> {
        let mut path = Vec::new();
        if !at.text.starts_with(b"/") {
            path =
                own_proc::read_link(&self.caller.link_to(at.fd)).ok()?.into_os_string().into_vec();
            (path.len() > 1 && path.starts_with(b"/") && !path.ends_with(b" (deleted)"))
                .then_some(())?;
        }
        let trimmed = at.text.strip_suffix(b"/");
        let mut parts = trimmed.unwrap_or(&at.text).split(|&byte| byte == b'/');
        let name = parts.next_back().filter(|name| !matches!(*name, b"" | b"."))?;
        for part in parts.filter(|part| !matches!(*part, b"" | b".")).chain([name]) {
            (part != b"..").then_some(())?;
            path.push(b'/');
            path.extend_from_slice(part);
        }
        let place = Place::at(OsStr::from_bytes(&path).as_ref()).ok()?;
        Some(Place { wants_folder: trimmed.is_some(), ..place })
    }

    fn follow_counting(
        &self,
        mut place: Place,
        follow: bool,
        links_left: &mut u32,
    ) -> Result<Found> {
        loop {
            let wants_folder = place.wants_folder;
            let follows = follow || wants_folder;
            let target = match place.text.strip_prefix("/proc/").map(|rest| rest.split_once('/')) {
                // These lead nowhere for the supervisor, which is not in this /proc.
                Some(None) if follows && (place.last == "self" || place.last == "thread-self") => {
                    let [process, thread] = self.caller.own_ids().ok_or(Errno::NOENT)?;
                    OsString::from(if place.last == "self" {
                        process
                    } else {
                        format!("{process}/task/{thread}")
                    })
                }
                in_proc => match (place.node()?, in_proc) {
                    (Some(Node { target: Some(_), mode, .. }), Some(Some((process, _))))
                        if follows =>
                    {
                        // Another command's files are under another grant.
                        process
                            .parse()
                            .ok()
                            .filter(|&id| self.processes.include(id))
                            .ok_or(Errno::ACCESS)?;
                        let file = fs::openat(place.folder, place.last, HANDLE, Mode::empty())?;
                        return match identify(file)? {
                            // The link's mode shows that the descriptor only names its file. With
                            // that name gone, nothing says whether the file was hidden.
                            Found::Nameless(_) | Found::Foreign(_) if mode & 0o600 == 0 => {
                                Err(Errno::ACCESS)
                            }
                            Found::Named(place, Some(node)) => {
                                let is_held = mode & 0o444 == 0o400 && !node.is_folder();
                                Ok(Found::Named(Place { is_held, ..place }, Some(node)))
                            }
                            found => Ok(found),
                        };
                    }
                    (Some(Node { target: Some(target), .. }), _) if follows => target,
                    (Some(node), _) if wants_folder && !node.is_folder() => {
                        return Err(Errno::NOTDIR);
                    }
                    (node, _) => return Ok(Found::Named(place, node)),
                },
            };
            *links_left = links_left.checked_sub(1).ok_or(Errno::LOOP)?;
            place = self.place_from(Some(place.folder), target.as_bytes(), links_left)?;
            place.wants_folder |= wants_folder;
        }
    }

    fn place_from(
        &self,
        start: Option<OwnedFd>,
        text: &[u8],
        links_left: &mut u32,
    ) -> Result<Place> {
        if text.is_empty() {
            return Err(Errno::NOENT);
        }
        let trimmed = &text[..text.iter().rposition(|&byte| byte != b'/').map_or(0, |at| at + 1)];
        let (parent, last) =
            trimmed.split_at(memchr::memrchr(b'/', trimmed).map_or(0, |at| at + 1));
        let is_dots = matches!(last, b"" | b"." | b"..");
        let folder = self.folder(start, if is_dots { text } else { parent }, links_left)?;
        let last = OsStr::from_bytes(if last.is_empty() { b"." } else { last });
        let mut path = own_proc::read_link(&own_proc::path_to(&folder))?;
        path.extend((!is_dots).then_some(last));
        Place::new(folder, last, path, trimmed.len() < text.len())
    }

    fn folder(&self, start: Option<OwnedFd>, text: &[u8], links_left: &mut u32) -> Result<OwnedFd> {
        if text.is_empty() {
            return start.ok_or(Errno::NOENT);
        }
        let from = start.as_ref().map_or(CWD, AsFd::as_fd);
        match fs::openat2(from, text, FOLDER, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            Err(Errno::LOOP) => {}
            other => return other,
        }
        let mut folder = match start {
            Some(start) if !text.starts_with(b"/") => start,
            _ => fs::open("/", FOLDER, Mode::empty())?,
        };
        for part in text.split(|&byte| byte == b'/').filter(|part| !part.is_empty()) {
            let place = self.place_from(Some(folder), part, links_left)?;
            folder = match self.follow_counting(place, true, links_left)? {
                Found::Named(place, _) => fs::openat(
                    &place.folder,
                    place.own_name(),
                    FOLDER | OFlags::NOFOLLOW,
                    Mode::empty(),
                )?,
                Found::Nameless(_) | Found::Foreign(_) => return Err(Errno::NOTDIR),
            };
        }
        Ok(folder)
    }
}

/// Finds the name of an open file, so that a descriptor gives no more than that name would.
fn identify(file: OwnedFd) -> Result<Found> {
    let (node, path) = (Node::of(&file)?, own_proc::read_link(&own_proc::path_to(&file))?);
    if node.links == 0 || !path.is_absolute() {
        return Ok(Found::Nameless(file));
    }
    let root =
        || Place::new(fs::open("/", FOLDER, Mode::empty())?, OsStr::new("."), "/".into(), false);
    let place = if path == Path::new("/") { root() } else { Place::at(&path) };
    Ok(match place.and_then(|place| Ok((place.node()?, place))) {
        Ok((Some(found), place)) if found.id == node.id => Found::Named(place, Some(found)),
        _ => Found::Foreign(file),
    })
}
