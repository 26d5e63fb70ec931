//! Renames a file, or a folder with all that is in it.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, RenameFlags, StatxFlags, renameat_with, statx};
use rustix::io::Errno;
use shellvet_history::Node;
use shellvet_policy::paths::names::Kind;

use super::errand::Stop;
use super::folder_contents::Move;
use super::gate::{Gate, Permit, Target};
use super::removing::remove_hidden;
use super::state::Files;
use crate::guard::Shape;
use crate::guard::{Operation, Protection};
use crate::inside::resolve::{Place, Resolver};
use crate::inside::syscalls::At;

pub fn rename(
    files: &mut Files,
    resolver: &Resolver,
    [from, to]: [&At; 2],
    flags: RenameFlags,
) -> Result<(), Stop> {
    if flags.contains(RenameFlags::WHITEOUT) {
        return Err(Errno::PERM.into());
    }
    let (from, to) = (resolver.place(from)?, resolver.place(to)?);
    if from.is_dots() || to.is_dots() {
        return Err(Errno::BUSY.into());
    }
    // Git ends a checkout by renaming its index into place.
    if files.gate.git.holds(&from.path) {
        files.staging.settle_checkouts(&mut files.gate, &mut files.recorder)?;
    }
    let (mut node, mut replaced) = (from.node()?.ok_or(Errno::NOENT)?, to.node()?);
    if replaced.is_some() && flags.contains(RenameFlags::NOREPLACE) {
        return Err(Errno::EXIST.into());
    }
    files.gate.keep_in_area(&from.path, &to.path)?;
    files.gate.admit_removal(&from, Some(&node))?;
    files.gate.admit_removal(&to, replaced.as_ref())?;
    // No lock keeps the host from taking a free name in a folder that is shared with it.
    let is_shared = files.gate.sight().is_some_and(|sight| sight.is_at_shared_top(&to.path));
    let stays_free = is_shared && replaced.is_none() && flags.is_empty();
    let flags = if stays_free { RenameFlags::NOREPLACE } else { flags };
    let rename = || renameat_with(&from.folder, from.spelled(), &to.folder, to.spelled(), flags);
    let names = [from.name(), to.name()];
    let renamed = if flags.contains(RenameFlags::EXCHANGE) {
        let other = replaced.ok_or(Errno::NOENT)?;
        for ((from, node), (to, other)) in
            [((&from, &node), (&to, &other)), ((&to, &other), (&from, &node))]
        {
            if check_move(files, from, node, to, Some(other))? != Permit::Plainly {
                return Err(files.gate.refuse(&to.path, Protection::GitSettings));
            }
        }
        files
            .recorder
            .exchange(names, [node, other], rename)
            .inspect(|()| files.note_arrival(&from))
    } else {
        match check_move(files, &from, &node, &to, replaced.as_ref())? {
            Permit::Plainly => {}
            Permit::AfterRemoving => replaced = remove_hidden(files, &to).map(|()| None)?,
            Permit::Staged(..) => {
                files.staging.check_new_settings(
                    &mut files.gate,
                    &mut files.recorder,
                    &from,
                    &node,
                    &to,
                )?;
                node = from.node()?.ok_or(Errno::NOENT)?;
            }
        }
        let is_previewed_folder = files.is_preview && node.is_folder();
        let in_overlay = |error| match error {
            Errno::XDEV if is_previewed_folder && is_one_mount(&from, &to) => {
                move_in_overlay(&from.path, &to.path)
            }
            error => Err(error),
        };
        files.recorder.rename(names, &node, replaced.as_ref(), || rename().or_else(in_overlay))
    };
    files.outcome(&to, renamed)?;
    files.staging.withdraw(&to.path);
    match from.node() {
        Ok(Some(_)) => files.gate.git.note_gone(&from.path),
        _ => files.gate.note_gone(&from.path),
    }
    files.note_arrival(&to);
    Ok(())
}

fn check_move(
    files: &mut Files,
    from: &Place,
    node: &Node,
    to: &Place,
    replaced: Option<&Node>,
) -> Result<Permit, Stop> {
    let gate = &mut files.gate;
    if !node.is_folder() {
        gate.require(Operation::Change, Target::existing(&from.path, node))?;
        // What it replaces may be a link that leads a protected path somewhere.
        if let Some(link) = replaced.filter(|replaced| replaced.target.is_some()) {
            gate.require(Operation::Change, Target::existing(&to.path, link))?;
        }
        let from_secret =
            gate.guard.protection(&from.text).and_then(Protection::kind) == Some(Kind::Secret);
        let target = Target { path: &to.path, node: replaced, shape: Shape::of(node) };
        return gate.check(Operation::Receive { from_secret }, target);
    }
    if let Some(replaced) = replaced {
        gate.require(Operation::Change, Target::existing(&to.path, replaced))?;
    }
    check_carried(gate, [&from.path, &to.path], node, false)?;
    if [from, to].iter().all(|end| gate.guard.relative(&end.text).is_none()) {
        return Ok(Permit::Plainly);
    }
    // It may hold a repository that the runner hasn't seen.
    gate.answers.before_changing_git()?;
    let inside = match gate.guard.move_keeps_meaning(&from.text, &to.text) {
        true => gate.files.inside(&from.path),
        false => files.walk(Move {
            guard: files.gate.guard.clone(),
            from: from.path.clone(),
            to: to.path.clone(),
        })?,
    };
    let (gate, old_paths) = (&mut files.gate, inside.iter().map(|inner| from.path.join(inner)));
    let is_named = |path: &Path| {
        gate.guard.protection(&path.to_string_lossy()).is_some_and(|it| it.kind().is_some())
    };
    gate.answers.learn_provenance(&old_paths.filter(|path| is_named(path)).collect::<Vec<_>>())?;
    for inner in inside {
        let (old, new) = (from.path.join(&inner), to.path.join(&inner));
        if let Some(node) = Node::at(CWD, old.as_os_str())? {
            check_carried(gate, [&old, &new], &node, inner.iter().any(|part| part == ".git"))?;
            gate.files.note_path(new);
        }
    }
    Ok(Permit::Plainly)
}

/// Moving a folder takes away each name in it, and makes another.
fn check_carried(
    gate: &mut Gate,
    [old, new]: [&Path; 2],
    node: &Node,
    with_its_repository: bool,
) -> Result<(), Stop> {
    let (source, shape) = (Target::existing(old, node), Shape::of(node));
    if source.shape.protection(&gate.guard, old).is_none() {
        gate.require(Operation::Name, Target::new(new, shape))?;
    }
    let to = shape.protection(&gate.guard, new).filter(|it| !gate.is_approved(new, *it));
    let stays_hidden = gate.guard.is_hidden_by_name(&new.to_string_lossy());
    gate.require(
        Operation::Carry { to, is_folder: node.is_folder(), with_its_repository, stays_hidden },
        source,
    )
}

fn is_one_mount(from: &Place, to: &Place) -> bool {
    let mount = |place: &Place| {
        statx(&place.folder, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID).map(|it| it.stx_mnt_id)
    };
    mount(from).is_ok() && mount(from) == mount(to)
}

/// An unprivileged overlay can't rename a folder of its lower layer, so its entries move one by one.
fn move_in_overlay(from: &Path, to: &Path) -> Result<(), Errno> {
    move_entries(from, to).map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::XDEV))
}

fn move_entries(from: &Path, to: &Path) -> io::Result<()> {
    let permissions = fs::metadata(from)?.permissions();
    match fs::remove_dir(to) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => fs::create_dir(to)?,
    }
    let open = fs::Permissions::from_mode(0o700);
    fs::set_permissions(to, open.clone()).and_then(|()| fs::set_permissions(from, open))?;
    for entry in fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()? {
        let (old, new) = (entry.path(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() { move_entries(&old, &new) } else { fs::rename(old, new) }?;
    }
    fs::set_permissions(to, permissions)?;
    fs::remove_dir(from)
}
