//! Renames and hard links: the calls that give an existing file, or a whole folder, a new name.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{AtFlags, CWD, FileType, Mode, RenameFlags, Stat, linkat, renameat_with};
use rustix::io::{Errno, Result};
use shellvet_policy::paths::names::Kind as Protected;

use super::changes::{SET_ID, Warden};
use super::resolve::{Found, Place, by_descriptor, kind};
use super::syscalls::{At, Subject};
use crate::files::errno;
use crate::guard::Reason;

impl Warden<'_> {
    pub(super) fn rename(&mut self, from: &At, to: &At, flags: RenameFlags) -> Result<()> {
        if flags.contains(RenameFlags::WHITEOUT) {
            return Err(Errno::PERM);
        }
        let (from, to) = (self.resolver().place(from)?, self.resolver().place(to)?);
        // Git ends a checkout by renaming its index into place.
        self.settle_checkouts();
        let source = from.stat()?.ok_or(Errno::NOENT)?;
        let replaced = to.stat()?;
        if replaced.is_some() && flags.contains(RenameFlags::NOREPLACE) {
            return Err(Errno::EXIST);
        }
        if flags.contains(RenameFlags::EXCHANGE) {
            self.check_move(&from, &source, &to)?;
            self.check_move(&to, &replaced.ok_or(Errno::NOENT)?, &from)?;
        } else if self.is_git_config(&to) && kind(&source) == FileType::RegularFile {
            self.refuse_change(&from, &source)?;
            return self.replace_git_config(&from, &source, &to);
        } else {
            if let Some(replaced) = replaced {
                self.check_replace(&to, &replaced)?;
            }
            self.check_move(&from, &source, &to)?;
        }
        self.note_new_name(&to)?;
        match renameat_with(&from.folder, from.spelled(), &to.folder, to.spelled(), flags) {
            Err(Errno::XDEV)
                if self.view.overlay.is_some()
                    && kind(&source) == FileType::Directory
                    && !flags.contains(RenameFlags::EXCHANGE)
                    && [&from, &to]
                        .iter()
                        .all(|end| end.path.starts_with(&self.rules.workspace)) =>
            {
                move_in_overlay(&from.path, &to.path).map_err(errno)?;
            }
            outcome => self.explain(&to, outcome)?,
        }
        Ok(())
    }

    pub(super) fn link(&mut self, from: &Subject, to: &At) -> Result<()> {
        let (found, to) = (self.resolver().find(from)?, self.new_place(to)?);
        self.refuse_creation(&to, self.guard.reason(&to.text, false))?;
        let handle = match found {
            Found::Nameless(file) => {
                // It was made unsupervised, with any mode.
                let mode = Mode::from_raw_mode(rustix::fs::fstat(&file)?.st_mode);
                rustix::fs::chmod(by_descriptor(&file), mode - SET_ID)?;
                file
            }
            Found::Foreign(_) => return Err(Errno::XDEV),
            Found::Named(_, None) => return Err(Errno::NOENT),
            Found::Named(from, Some(stat)) => {
                self.refuse_change(&from, &stat)?;
                if let Ok(target) = from.link_target() {
                    self.refuse_creation(&to, self.guard.link_reason(&to.text, &target))?;
                }
                from.handle()?
            }
        };
        self.note_new_name(&to)?;
        let source = by_descriptor(&handle);
        self.explain(&to, linkat(CWD, source, &to.folder, to.spelled(), AtFlags::SYMLINK_FOLLOW))
    }

    fn check_replace(&mut self, place: &Place, stat: &Stat) -> Result<()> {
        let reason =
            place.link_target().ok().and_then(|_| self.guard.link_reason(&place.text, b""));
        match reason {
            Some(reason) => Err(self.block(&place.text, reason)),
            None if self.guard.reason(&place.text, false).is_none() => Ok(()),
            None => self.refuse_change(place, stat),
        }
    }

    fn check_move(&mut self, from: &Place, source: &Stat, to: &Place) -> Result<()> {
        const SECRET: Option<Reason> = Some(Reason::Name(Protected::Secret));
        let is_folder = kind(source) == FileType::Directory;
        self.refuse_change(from, source)?;
        // The folder of hooks may be made, but not taken out of git's sight.
        if let Some(reason @ Reason::Name(Protected::GitHook)) =
            self.guard.reason(&from.text, false)
        {
            return Err(self.block(&from.text, reason));
        }
        if let Some(reason) = self.guard.reason(&to.text, is_folder) {
            let is_committed_secret = Some(reason) == SECRET
                && !is_folder
                && (self.exempt.is_released(&to.path)
                    || self.guard.reason(&from.text, false) == SECRET);
            if !is_committed_secret {
                return Err(self.block(&to.text, reason));
            }
        }
        if let Ok(target) = from.link_target() {
            self.check_link_move(&from.text, &to.text, &target)?;
        }
        let is_guarded = |place: &Place| self.guard.relative(&place.text).is_some();
        if is_folder && (is_guarded(from) || is_guarded(to)) {
            self.check_contents(&from.path, &to.path)?;
        }
        Ok(())
    }

    fn check_link_move(&mut self, from: &str, to: &str, target: &[u8]) -> Result<()> {
        for (path, target) in [(from, &b""[..]), (to, target)] {
            if let Some(reason) = self.guard.link_reason(path, target) {
                return Err(self.block(path, reason));
            }
        }
        Ok(())
    }

    /// Moving a folder removes each name in it, and creates another.
    fn check_contents(&mut self, from: &Path, to: &Path) -> Result<()> {
        let mut unless_committed = Vec::new();
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(from.join(&folder)).map_err(errno)? {
                let entry = entry.map_err(errno)?;
                let (inner, kind) =
                    (folder.join(entry.file_name()), entry.file_type().map_err(errno)?);
                let (old_path, new_path) = (from.join(&inner), to.join(&inner));
                if new_path.as_os_str().len() >= libc::PATH_MAX as usize {
                    return Err(Errno::NAMETOOLONG);
                }
                let (old, new) = (old_path.to_string_lossy(), new_path.to_string_lossy());
                if kind.is_symlink() {
                    let target = fs::read_link(&old_path).map_err(errno)?;
                    self.check_link_move(&old, &new, target.as_os_str().as_bytes())?;
                }
                let moves_whole_repository = inner.iter().any(|part| part == ".git");
                match (
                    self.guard.reason(&old, kind.is_dir()),
                    self.guard.reason(&new, kind.is_dir()),
                ) {
                    (None, None) => {}
                    (None, Some(reason)) => return Err(self.block(&new, reason)),
                    (Some(Reason::Name(Protected::GitConfig) | Reason::GitLink), after)
                        if moves_whole_repository
                            && after == self.guard.reason(&old, false)
                            && self.is_harmless_git_file(&old_path) => {}
                    (Some(reason @ Reason::Name(_)), after)
                        if after.is_none_or(|it| it == reason) =>
                    {
                        if !kind.is_dir() {
                            unless_committed.push((old_path.clone(), reason));
                        }
                    }
                    (Some(reason), _) => return Err(self.block(&old, reason)),
                }
                if kind.is_dir() {
                    folders.push(inner);
                }
            }
        }
        let paths: Vec<_> = unless_committed.iter().map(|(path, _)| path.as_path()).collect();
        match self.are_committed(&paths).iter().zip(&unless_committed).find(|(is, _)| !**is) {
            Some((_, (path, reason))) => Err(self.block(&path.to_string_lossy(), *reason)),
            None => Ok(()),
        }
    }
}

/// An unprivileged overlay can't rename a folder of its lower layer, so its entries move one by one.
fn move_in_overlay(from: &Path, to: &Path) -> io::Result<()> {
    let permissions = fs::metadata(from)?.permissions();
    match fs::remove_dir(to) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => fs::create_dir(to)?,
    }
    let open = fs::Permissions::from_mode(0o700);
    fs::set_permissions(to, open.clone()).and_then(|()| fs::set_permissions(from, open))?;
    for entry in fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()? {
        let (old, new) = (entry.path(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() {
            move_in_overlay(&old, &new)
        } else {
            fs::rename(old, new)
        }?;
    }
    fs::set_permissions(to, permissions)?;
    fs::remove_dir(from)
}
