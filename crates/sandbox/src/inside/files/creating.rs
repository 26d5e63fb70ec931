//! The calls that make a name, other than `open`.

use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::net::SocketAddrUnix;
use shellvet_history::Node;

use super::errand::Stop;
use super::gate::{Permit, Target};
use super::state::Files;
use super::umask::with_umask;
use crate::guard::Shape;
use crate::guard::{Operation, Staged};
use crate::inside::own_proc::{self, HANDLE};
use crate::inside::resolve::{Found, Place, Resolver};
use crate::inside::syscalls::{At, Existing};
use crate::wire::Claim;

/// On the host, such a file would run with the runner's rights.
pub const SET_ID: Mode = Mode::SUID.union(Mode::SGID);

pub fn make_folder(
    files: &mut Files,
    resolver: &Resolver,
    at: &At,
    mode: Mode,
) -> Result<(), Stop> {
    let (place, mask) = (files.new_place(resolver, at)?, files.umasks.of(resolver.caller)?);
    if let Some(real) = files.new_folders.named_by(&place.path) {
        return Ok(files.new_folders.make(&real, mode - mask)?);
    } else if place.node()?.is_some() {
        return Err(Errno::EXIST.into());
    }
    files.gate.admit(&place, None)?;
    files.gate.require(Operation::CreateFolder, Target::new(&place.path, Shape::Folder))?;
    create(files, &place, false, || {
        with_umask(mask, || fs::mkdirat(&place.folder, &place.last, mode))
    })
}

pub fn make_node(files: &mut Files, resolver: &Resolver, at: &At, mode: u32) -> Result<(), Stop> {
    let kind = match FileType::from_raw_mode(mode) {
        // Device 0:0 needs no capability, and would be a deletion in a preview.
        FileType::CharacterDevice | FileType::BlockDevice => return Err(Errno::PERM.into()),
        FileType::Unknown if mode & libc::S_IFMT == 0 => FileType::RegularFile,
        kind => kind,
    };
    let place = free_place(files, resolver, at)?;
    files.gate.require(Operation::Name, Target::new(&place.path, Shape::File))?;
    let (mask, mode) = (files.umasks.of(resolver.caller)?, Mode::from_raw_mode(mode) - SET_ID);
    create(files, &place, false, || {
        with_umask(mask, || fs::mknodat(&place.folder, place.spelled(), kind, mode, 0))
    })
}

pub fn make_symlink(
    files: &mut Files,
    resolver: &Resolver,
    target: &[u8],
    at: &At,
) -> Result<(), Stop> {
    let place = free_place(files, resolver, at)?;
    let new = Target::new(&place.path, Shape::Link(target));
    if let Permit::Staged(staged, _) =
        files.gate.check(Operation::Create { is_exclusive: true }, new)?
    {
        // Its content is whole already.
        let claim = [Claim { path: place.path.clone().into(), content: target.to_vec() }];
        if staged != Staged::Checkout || files.gate.answers.are_trusted(&claim)? != [true] {
            files.gate.require(Operation::Name, new)?;
        }
        files.gate.files.note_path(place.path.clone());
    }
    create(files, &place, false, || fs::symlinkat(target, &place.folder, place.spelled()))
}

pub fn link(files: &mut Files, resolver: &Resolver, from: &Existing, to: &At) -> Result<(), Stop> {
    let to = free_place(files, resolver, to)?;
    let (handle, node) = match resolver.find(from)? {
        Found::Nameless(file) => {
            // It was made unsupervised, with any mode.
            let node = Node::of(&file)?;
            let mode = Mode::from_raw_mode(node.mode) - SET_ID;
            fs::chmodat(own_proc::folder(), own_proc::path_to(&file), mode, AtFlags::empty())?;
            (file, node)
        }
        Found::Foreign(_) => return Err(Errno::XDEV.into()),
        Found::Named(_, None) => return Err(Errno::NOENT.into()),
        Found::Named(from, Some(node)) => {
            files.gate.keep_in_area(&from.path, &to.path)?;
            files.gate.admit(&from, Some(&node))?;
            files.gate.require(Operation::Change, Target::existing(&from.path, &node))?;
            (from.handle()?, node)
        }
    };
    files.gate.require(Operation::Name, Target::new(&to.path, Shape::of(&node)))?;
    let (proc, source) = (own_proc::folder(), own_proc::path_to(&handle));
    create(files, &to, node.links > 0, || {
        fs::linkat(proc, source, &to.folder, to.spelled(), AtFlags::SYMLINK_FOLLOW)
    })
}

/// Binds a Unix socket to `path`, and returns a handle of the new file.
pub fn bind(
    files: &mut Files,
    resolver: &Resolver,
    socket: &OwnedFd,
    path: &[u8],
) -> Result<OwnedFd, Stop> {
    let place = match free_place(files, resolver, &At { fd: libc::AT_FDCWD, text: path.to_vec() }) {
        Err(Stop::Failed(Errno::EXIST)) => return Err(Errno::ADDRINUSE.into()),
        place => place?,
    };
    files.gate.require(Operation::Name, Target::new(&place.path, Shape::File))?;
    let mask = files.umasks.of(resolver.caller)?;
    // A socket remembers its address as written, so that is used if it means the same here.
    let start = resolver.caller.handle(libc::AT_FDCWD, OFlags::DIRECTORY)?;
    let parent = [&path[..memchr::memrchr(b'/', path).map_or(0, |at| at + 1)], b"."].concat();
    let from = if path.starts_with(b"/") { CWD } else { start.as_fd() };
    let (folder, address) =
        match fs::openat2(from, parent, HANDLE, Mode::empty(), ResolveFlags::NO_MAGICLINKS) {
            Ok(_) => (&start, SocketAddrUnix::new(path)?),
            Err(_) => (&place.folder, SocketAddrUnix::new(&place.last)?),
        };
    let bind = || {
        with_umask(mask, || own_proc::working_in(folder, || rustix::net::bind(socket, &address)))
    };
    create(files, &place, false, bind)?;
    Ok(place.handle()?)
}

/// Makes a name that the policy has allowed.
pub fn create<T>(
    files: &mut Files,
    place: &Place,
    is_link: bool,
    make: impl FnOnce() -> Result<T, Errno>,
) -> Result<T, Stop> {
    let made = files.recorder.create(place.name(), is_link, make);
    files.outcome(place, made).inspect(|_| files.note_arrival(place))
}

fn free_place(files: &mut Files, resolver: &Resolver, at: &At) -> Result<Place, Stop> {
    let place = files.new_place(resolver, at)?;
    if place.node()?.is_some() {
        return Err(Errno::EXIST.into());
    }
    files.gate.admit(&place, None).map(|()| place)
}
