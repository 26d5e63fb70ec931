//! Opens a file for writing on a command's behalf.

use std::os::fd::OwnedFd;
use std::thread;

use rustix::fs::{self, FileType, Mode, OFlags, Stat};
use rustix::io::{Errno, Result};

use super::answer::{Done, finish};
use super::changes::Warden;
use super::resolve::{Found, HANDLE, Place, by_descriptor, kind};
use super::syscalls::At;
use crate::files::is_within;

/// Our copy must not become our terminal, or leak into git.
const OURS: OFlags = OFlags::NOCTTY.union(OFlags::CLOEXEC);
const WRITING: OFlags = OFlags::WRONLY.union(OFlags::RDWR).union(OFlags::TRUNC);
const ANY_EXECUTE: u32 = 0o111;

impl Warden<'_> {
    pub(super) fn open(&mut self, id: u64, at: &At, flags: OFlags, mode: Mode) -> Result<Done> {
        let creates = flags.contains(OFlags::CREATE);
        let place = if creates { self.new_place(at) } else { self.resolver().place(at) }?;
        let found = if creates && place.wants_folder {
            return Err(Errno::ISDIR);
        } else if creates && flags.contains(OFlags::EXCL) {
            Found::Named(place, None)
        } else {
            let found = self.resolver().follow(place, !flags.contains(OFlags::NOFOLLOW));
            found.inspect_err(|&error| self.explain_missing(at, error))?
        };
        let (place, stat) = match found {
            Found::Named(place, stat) => (place, stat),
            Found::Nameless(file) => return self.reopen(id, file, flags),
            Found::Foreign(file) => match kind(&fs::fstat(&file)?) {
                FileType::CharacterDevice => return self.reopen(id, file, flags),
                _ => return Err(Errno::ACCESS),
            },
        };
        // There the supervisor has rights that the command lacks.
        if is_within("/proc", &place.text) {
            return Err(Errno::ROFS);
        }
        match stat {
            Some(stat) => self.open_existing(id, &place, &stat, flags),
            None if !creates => Err(Errno::NOENT),
            None if place.wants_folder => Err(Errno::ISDIR),
            None => self.create(&place, flags, mode),
        }
    }

    fn create(&mut self, place: &Place, flags: OFlags, mode: Mode) -> Result<Done> {
        self.adopt_umask()?;
        let reason = self.guard.reason(&place.text, false);
        if let Some(reason) = reason
            && let Some(file) = self.stage(place, reason, flags, mode)?
        {
            return Ok(opened(file, flags, 0));
        }
        self.refuse_creation(place, reason)?;
        self.note_new_name(place)?;
        let file = fs::openat(&place.folder, &place.name, flags | OFlags::NOFOLLOW | OURS, mode);
        Ok(opened(self.explain(place, file)?, flags, mode.bits()))
    }

    fn open_existing(
        &mut self,
        id: u64,
        place: &Place,
        stat: &Stat,
        flags: OFlags,
    ) -> Result<Done> {
        match kind(stat) {
            FileType::Symlink => return Err(Errno::LOOP),
            FileType::Directory => return Err(Errno::ISDIR),
            FileType::CharacterDevice if place.text == "/dev/tty" => {
                let terminal = self.caller.terminal().ok_or(Errno::NXIO)?;
                return self.reopen(id, fs::open(terminal, HANDLE, Mode::empty())?, flags);
            }
            _ => {}
        }
        if flags.intersects(WRITING) {
            if let Some(file) = self.restage(place, flags)? {
                return Ok(opened(file, flags, 0));
            }
            self.refuse_change(place, stat)?;
        }
        let done = self.reopen(id, place.handle()?, flags);
        self.explain(place, done)
    }

    fn reopen(&self, id: u64, handle: OwnedFd, flags: OFlags) -> Result<Done> {
        let stat = fs::fstat(&handle)?;
        let open = move || {
            let own = (flags - OFlags::CREATE - OFlags::NOFOLLOW) | OURS;
            Ok(opened(fs::open(by_descriptor(&handle), own, Mode::empty())?, flags, stat.st_mode))
        };
        if kind(&stat) != FileType::Fifo || flags.contains(OFlags::NONBLOCK) {
            return open();
        }
        // This waits for a reader, whose own calls must be answered meanwhile.
        let listener = self.listener.clone();
        let waiter = thread::Builder::new().spawn(move || finish(&listener, id, open()));
        waiter.map(|_| Done::Later).map_err(|_| Errno::NOMEM)
    }
}

fn opened(file: OwnedFd, flags: OFlags, mode: u32) -> Done {
    let close_on_exec = flags.contains(OFlags::CLOEXEC);
    Done::Opened { file, close_on_exec, executable: mode & ANY_EXECUTE != 0 }
}
