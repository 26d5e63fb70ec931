//! Removes a name.

use rustix::fs::{AtFlags, unlinkat};
use rustix::io::Errno;
use shellvet_history::{Failure, Node};

use super::errand::Stop;
use super::gate::{Permit, Target};
use super::state::Files;
use crate::guard::Operation;
use crate::inside::covers::without_cover;
use crate::inside::resolve::{Place, Resolver};
use crate::inside::syscalls::At;

pub fn remove(
    files: &mut Files,
    resolver: &Resolver,
    at: &At,
    is_folder: bool,
) -> Result<(), Stop> {
    let place = resolver.place(at)?;
    let flags = if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() };
    let unlink = || unlinkat(&place.folder, place.spelled(), flags);
    let Some(node) = place.node()? else {
        return if files.staging.withdraw(&place.path) { Ok(()) } else { Err(Errno::NOENT.into()) };
    };
    if place.is_dots() || node.is_folder() != is_folder || (place.wants_folder && !is_folder) {
        return Err(failure_of(&place, &node, is_folder).into());
    }
    if is_folder && let Some(removed) = files.new_folders.remove(&place.path) {
        return Ok(removed?);
    }
    files.gate.admit_removal(&place, Some(&node))?;
    if files.gate.git.holds(&place.path) {
        files.staging.settle_checkouts(&mut files.gate, &mut files.recorder)?;
    }
    files.gate.before_removing(&place.path)?;
    let operation = if is_folder { Operation::RemoveFolder } else { Operation::Remove };
    if files.gate.check(operation, Target::existing(&place.path, &node))? == Permit::AfterRemoving {
        return remove_hidden(files, &place);
    }
    files.staging.before_removing(&files.gate, &place, &node);
    let removed = files.recorder.remove(place.name(), &node, unlink);
    files.outcome(&place, removed)?;
    files.staging.withdraw(&place.path);
    files.gate.note_gone(&place.path);
    Ok(())
}

/// The kernel removes no file that the remover has something mounted on.
pub fn remove_hidden(files: &mut Files, place: &Place) -> Result<(), Stop> {
    let (path, recorder) = (&place.path, &mut files.recorder);
    let mut remove = || {
        let place = Place::at(path)?;
        let node = place.node()?.ok_or(Errno::NOENT)?;
        recorder
            .remove(place.name(), &node, || unlinkat(&place.folder, &place.last, AtFlags::empty()))
    };
    let removed = match files.gate.sight() {
        Some(sight) => Ok(remove().inspect(|()| sight.hidden().release(path))),
        None => without_cover(path, remove),
    };
    files.outcome(place, removed.unwrap_or(Err(Failure::Step(Errno::BUSY))))
}

fn failure_of(place: &Place, node: &Node, is_folder: bool) -> Errno {
    match (is_folder, node.is_folder()) {
        (true, true) if place.last == ".." => Errno::NOTEMPTY,
        (true, true) if place.text == "/" => Errno::BUSY,
        (true, true) => Errno::INVAL,
        (false, true) => Errno::ISDIR,
        (_, false) => Errno::NOTDIR,
    }
}
