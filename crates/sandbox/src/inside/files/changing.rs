//! Changes a file's size, mode, owner, times or attributes.

use std::os::fd::OwnedFd;

use rustix::fs::{self, AtFlags, FileType, Gid, OFlags, Uid};
use rustix::io::Errno;
use rustix::process::{Resource, Signal, geteuid};
use shellvet_history::Node;

use super::creating::SET_ID;
use super::errand::Stop;
use super::gate::Target;
use super::state::Files;
use crate::guard::{Operation, Protection};
use crate::inside::caller::Caller;
use crate::inside::own_proc;
use crate::inside::resolve::{Found, Resolver};
use crate::inside::syscalls::{Change, Existing};
use crate::wire::Report;

const OWNER_KEPT: &str =
    "The sandbox has no other users, so files that the command gave to one stay root's.";
const SET_ID_DROPPED: &str =
    "The sandbox left out a setuid or setgid bit, which would count on the host.";

pub fn change(
    files: &mut Files,
    resolver: &Resolver,
    existing: &Existing,
    change: &Change,
) -> Result<(), Stop> {
    let caller = resolver.caller;
    let notice = match resolver.find(existing)? {
        Found::Nameless(file) => apply(caller, &file, change)?,
        Found::Foreign(_) => return Err(Errno::PERM.into()),
        Found::Named(_, None) => return Err(Errno::NOENT.into()),
        Found::Named(place, Some(node)) => {
            files.gate.admit(&place, Some(&node))?;
            // `git init` flips this bit of its settings, to learn whether modes work here.
            let is_probe = matches!(change, Change::Mode(mode) if (mode.bits() ^ node.mode) & 0o7677 == 0)
                && files.gate.guard.protection(&place.text) == Some(Protection::GitSettings);
            if !is_probe {
                files.gate.require(Operation::Change, Target::existing(&place.path, &node))?;
            }
            let (handle, name) = (place.handle()?, place.name());
            let apply = || apply(caller, &handle, change);
            let applied = match change {
                Change::Size(size) => files.recorder.write(name, &node, *size == 0, apply),
                Change::SetAttribute { .. } | Change::RemoveAttribute(_) => {
                    files.recorder.change(name, &node, true, apply)
                }
                _ => files.recorder.change(name, &node, false, apply),
            };
            files.outcome(&place, applied).inspect(|_| files.gate.note_written(&place))?
        }
    };
    files.gate.reports.extend(notice.map(|notice| Report::Notice(notice.to_owned())));
    Ok(())
}

/// Says so if the outcome differs from what the command is told.
fn apply(caller: Caller, file: &OwnedFd, change: &Change) -> Result<Option<&'static str>, Errno> {
    let (proc, path) = (own_proc::folder(), own_proc::path_to(file));
    match change {
        Change::Size(size) => resize(caller, file, *size),
        Change::Mode(mode) => {
            let allowed = match Node::of(file)?.file_type() {
                FileType::Directory => *mode,
                FileType::Symlink => return Err(Errno::OPNOTSUPP),
                _ => *mode - SET_ID,
            };
            fs::chmodat(proc, path, allowed, AtFlags::empty())?;
            return Ok((allowed != *mode).then_some(SET_ID_DROPPED));
        }
        &Change::Owner { user, group } => {
            let user = (user != u32::MAX).then(|| Uid::from_raw(user));
            let group = (group != u32::MAX).then(|| Gid::from_raw(group));
            match fs::chownat(file, "", user, group, AtFlags::EMPTY_PATH) {
                // An archiver that fails here would go on to drop the mode and the times too.
                // The error is another where there is no user namespace.
                Err(Errno::INVAL | Errno::PERM)
                    if geteuid().is_root() && Node::of(file)?.owner.0 == 0 =>
                {
                    return Ok(Some(OWNER_KEPT));
                }
                Err(Errno::INVAL) => Err(Errno::PERM),
                outcome => outcome,
            }
        }
        Change::Times(times) => fs::utimensat(proc, path, times, AtFlags::empty()),
        Change::SetAttribute { name, value, flags } => {
            own_proc::by_path(file, |path| fs::setxattr(path, &name[..], value, *flags))
        }
        Change::RemoveAttribute(name) => {
            own_proc::by_path(file, |path| fs::removexattr(path, &name[..]))
        }
    }
    .map(|()| None)
}

fn resize(caller: Caller, file: &OwnedFd, size: u64) -> Result<(), Errno> {
    let node = Node::of(file)?;
    if !node.is_file() {
        return Err(if node.is_folder() { Errno::ISDIR } else { Errno::INVAL });
    }
    let file = own_proc::open(&own_proc::path_to(file), OFlags::WRONLY)?;
    if size > node.size && size > caller.limit(Resource::Fsize) {
        caller.signal(Signal::XFSZ);
        return Err(Errno::FBIG);
    }
    fs::ftruncate(file, size)
}
