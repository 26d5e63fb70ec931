//! Opens a file for writing on a command's behalf.

use std::os::fd::OwnedFd;

use rustix::fs::{self, Access, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;
use shellvet_history::{Failure, Node};
use shellvet_host::paths::is_within;

use super::creating::{self, SET_ID};
use super::errand::{Errand, Stop};
use super::gate::{Permit, Target};
use super::removing::remove_hidden;
use super::state::Files;
use super::umask::with_umask;
use crate::guard::{Operation, Protection, Shape, Staged};
use crate::inside::call::Done;
use crate::inside::caller::Caller;
use crate::inside::own_proc::{self, HANDLE};
use crate::inside::resolve::{Found, Place, Resolver};
use crate::inside::syscalls::At;

/// Our copy must not become our terminal.
const OURS: OFlags = OFlags::NOCTTY.union(OFlags::CLOEXEC);
pub const WRITING: OFlags = OFlags::WRONLY.union(OFlags::RDWR).union(OFlags::TRUNC);
const ANY_EXECUTE: u32 = 0o111;

/// How far a call has come under the locks.
pub enum Step {
    Done(Done),
    /// The pipe that this handle has open may be opened so, which waits for its other end.
    OpenPipe(OwnedFd, OFlags),
}

pub fn open(
    files: &mut Files,
    resolver: &Resolver,
    at: &At,
    flags: OFlags,
    mode: Mode,
) -> Result<Step, Stop> {
    let creates = flags.contains(OFlags::CREATE);
    if creates && flags.contains(OFlags::DIRECTORY) {
        return Err(Errno::INVAL.into());
    }
    let place = if creates { files.new_place(resolver, at)? } else { resolver.place(at)? };
    let is_exclusive = creates && flags.contains(OFlags::EXCL);
    if creates && place.wants_folder {
        return Err(Errno::ISDIR.into());
    }
    let found = resolver.follow(place, !is_exclusive && !flags.contains(OFlags::NOFOLLOW));
    match found.map_err(|error| files.missing(resolver, at, error))? {
        Found::Nameless(file) => Ok(reopen(file, flags)?),
        Found::Foreign(file) if Node::of(&file)?.file_type() == FileType::CharacterDevice => {
            Ok(reopen(file, flags)?)
        }
        Found::Foreign(_) => Err(Errno::ACCESS.into()),
        // There the supervisor has rights that the command lacks.
        Found::Named(place, _) if is_within("/proc", &place.text) => Err(Errno::ROFS.into()),
        Found::Named(_, Some(_)) if is_exclusive => Err(Errno::EXIST.into()),
        Found::Named(place, Some(node)) => {
            open_existing(files, resolver, &place, &node, flags, mode)
        }
        Found::Named(_, None) if !creates => Err(Errno::NOENT.into()),
        Found::Named(place, None) if place.wants_folder => Err(Errno::ISDIR.into()),
        Found::Named(place, None) => create(files, resolver, &place, flags, mode),
    }
}

fn create(
    files: &mut Files,
    resolver: &Resolver,
    place: &Place,
    flags: OFlags,
    mode: Mode,
) -> Result<Step, Stop> {
    files.gate.admit(place, None)?;
    resolver.caller.check_room()?;
    let (mask, mode) = (files.umasks.of(resolver.caller)?, mode - SET_ID);
    let operation = Operation::Create { is_exclusive: flags.contains(OFlags::EXCL) };
    if let Permit::Staged(staged, protection) =
        files.gate.check(operation, Target::new(&place.path, Shape::File))?
    {
        return stage(files, place, staged, protection, flags, mode - mask);
    }
    let own = flags | OFlags::EXCL | OURS;
    match creating::create(files, place, false, || {
        with_umask(mask, || fs::openat(&place.folder, &place.last, own, mode))
    }) {
        // Somebody whom no lock holds was quicker.
        Err(Stop::Failed(Errno::EXIST)) => Err(Errand::TryAgain.into()),
        file => Ok(opened(file?, flags, mode.bits())),
    }
}

fn open_existing(
    files: &mut Files,
    resolver: &Resolver,
    place: &Place,
    node: &Node,
    flags: OFlags,
    mode: Mode,
) -> Result<Step, Stop> {
    match node.file_type() {
        FileType::Symlink => return Err(Errno::LOOP.into()),
        FileType::Directory => return Err(Errno::ISDIR.into()),
        // With Landlock, such an open gets here only if the file has just appeared.
        kind if files.gate.sight().is_some()
            && (!flags.intersects(WRITING)
                || matches!(kind, FileType::CharacterDevice | FileType::BlockDevice)) =>
        {
            return Err(
                if kind == FileType::BlockDevice { Errno::ACCESS } else { Errno::RESTART }.into()
            );
        }
        FileType::CharacterDevice if place.text == "/dev/tty" => {
            return Ok(open_terminal(resolver.caller, flags)?);
        }
        _ if !flags.intersects(WRITING) => return Ok(reopen(place.handle()?, flags)?),
        _ => {}
    }
    files.gate.admit(place, Some(node))?;
    let empties = flags.contains(OFlags::TRUNC) && node.is_file();
    if empties {
        resolver.caller.check_room()?;
    }
    let operation = if empties && flags.contains(OFlags::CREATE) {
        Operation::Rewrite
    } else {
        Operation::Change
    };
    match files.gate.check(operation, Target::existing(&place.path, node))? {
        Permit::Staged(staged, protection) => {
            stage(files, place, staged, protection, flags, Mode::from_raw_mode(node.mode))
        }
        Permit::AfterRemoving => {
            remove_hidden(files, place).and_then(|()| create(files, resolver, place, flags, mode))
        }
        Permit::Plainly => {
            let handle = place.handle()?;
            let step = files.recorder.write(place.name(), node, empties, || reopen(handle, flags));
            files.outcome(place, step).inspect(|_| files.gate.note_written(place))
        }
    }
}

fn stage(
    files: &mut Files,
    place: &Place,
    staged: Staged,
    protection: Protection,
    flags: OFlags,
    mode: Mode,
) -> Result<Step, Stop> {
    let is_writable = fs::accessat(&place.folder, ".", Access::WRITE_OK, AtFlags::EACCESS);
    files.outcome(place, is_writable.map_err(Failure::Step))?;
    let file = files.staging.stage(
        &mut files.gate,
        &mut files.recorder,
        place,
        staged,
        protection,
        mode,
    )?;
    files.note_arrival(place);
    Ok(opened(file, flags, 0))
}

/// Opens what `/dev/tty` means to `caller`.
pub fn open_terminal(caller: Caller, flags: OFlags) -> Result<Step, Errno> {
    let terminal = caller.terminal().ok_or(Errno::NXIO)?;
    reopen(fs::open(terminal, HANDLE, Mode::empty())?, flags)
}

pub fn reopen(handle: OwnedFd, flags: OFlags) -> Result<Step, Errno> {
    let node = Node::of(&handle)?;
    if node.file_type() == FileType::Fifo && !flags.contains(OFlags::NONBLOCK) {
        return Ok(Step::OpenPipe(handle, flags));
    }
    open_again(&handle, flags).map(|file| opened(file, flags, node.mode))
}

/// Opens exactly the file that `handle` has open, with the flags of a command's call.
pub fn open_again(handle: &OwnedFd, flags: OFlags) -> Result<OwnedFd, Errno> {
    own_proc::open(
        &own_proc::path_to(handle),
        (flags - OFlags::CREATE - OFlags::EXCL - OFlags::NOFOLLOW) | OURS,
    )
}

fn opened(file: OwnedFd, flags: OFlags, mode: u32) -> Step {
    Step::Done(Done::Opened {
        file,
        close_on_exec: flags.contains(OFlags::CLOEXEC),
        executable: mode & ANY_EXECUTE != 0,
    })
}
