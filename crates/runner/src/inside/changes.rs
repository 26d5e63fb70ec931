//! Performs a command's changes to files, unless they touch something protected.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, Stat};
use rustix::io::{Errno, Result};
use shellvet_policy::paths::names::Kind as Protected;

use super::answer::Done;
use super::caller::Caller;
use super::committed::Exempt;
use super::covers::Covers;
use super::ledger::Ledger;
use super::reporter::Reporter;
use super::resolve::{Found, Place, Resolver, by_descriptor, kind};
use super::staging::Staging;
use super::syscalls::{At, Change, Subject, Syscall};
use super::umask::Umasks;
use crate::files::errno;
use crate::guard::{Guard, Reason};
use crate::sys::Listener;
use crate::wire::{Report, Rules, Start, View};

/// On the host, such a file would run with the runner's rights.
pub const SET_ID: Mode = Mode::SUID.union(Mode::SGID);

pub struct Warden<'a> {
    pub rules: &'a Rules,
    pub reporter: Reporter<'a>,
    pub(super) guard: Guard,
    pub(super) view: View,
    pub(super) listener: Arc<Listener>,
    pub(super) ledger: Ledger,
    pub(super) exempt: Exempt,
    pub(super) covers: Covers,
    pub(super) ports: super::network::Ports,
    pub(super) staging: Staging,
    /// The thread whose call is being performed.
    pub(super) caller: Caller,
    pub(super) write: bool,
    pub(super) mode: shellvet_policy::Mode,
    descriptors: OwnedFd,
    umasks: Umasks,
    /// The device and inode of each protected file that has other names.
    aliased: OnceCell<HashSet<(u64, u64)>>,
}

impl<'a> Warden<'a> {
    pub fn new(
        rules: &'a Rules,
        mut view: View,
        start: &Start,
        reporter: Reporter<'a>,
        listener: Arc<Listener>,
        ledger: Ledger,
        covers: Covers,
    ) -> io::Result<Self> {
        let mut guard = Guard::new(rules);
        guard.pinned = std::mem::take(&mut view.pinned);
        Ok(Self {
            rules,
            reporter,
            guard,
            view,
            listener,
            ledger,
            covers,
            exempt: Exempt::default(),
            ports: Default::default(),
            staging: Staging::default(),
            caller: Caller(0),
            write: start.write,
            mode: start.mode,
            descriptors: File::open("/proc/self/fd")?.into(),
            umasks: Umasks::inherited(),
            aliased: OnceCell::new(),
        })
    }

    pub fn perform(&mut self, id: u64, caller: Caller, syscall: Syscall) -> Result<Done> {
        self.caller = caller;
        match syscall {
            Syscall::Open { at, flags, mode } => return self.open(id, &at, flags, mode - SET_ID),
            Syscall::Connect { socket, address } => return self.connect(socket, &address),
            Syscall::Umask(mask) => {
                self.umasks.note(mask);
                return Ok(Done::Resume);
            }
            Syscall::MakeFolder { at, mode } => self.make_folder(&at, mode),
            Syscall::MakeNode { at, mode } => self.make_node(&at, mode),
            Syscall::Symlink { target, at } => self.make_symlink(&target, &at),
            Syscall::Remove { at, is_folder } => self.remove(&at, is_folder),
            Syscall::Rename { from, to, flags } => self.rename(&from, &to, flags),
            Syscall::Link { from, to } => self.link(&from, &to),
            Syscall::Change { subject, change } => self.change(&subject, change),
            Syscall::Bind { socket, address } => self.bind(socket, &address),
        }
        .map(|()| Done::Success)
    }

    fn make_folder(&mut self, at: &At, mode: Mode) -> Result<()> {
        let place = self.new_place(at)?;
        let reason = self.guard.reason(&place.text, true);
        let for_checkout = matches!(reason, Some(Reason::Name(_))) && self.caller.is_git();
        if !for_checkout {
            self.refuse_creation(&place, reason)?;
        }
        self.adopt_umask()?;
        self.explain(&place, fs::mkdirat(&place.folder, &place.name, mode))?;
        if for_checkout {
            self.staging.folders.push(place.path);
        }
        Ok(())
    }

    fn make_node(&mut self, at: &At, mode: u32) -> Result<()> {
        let kind = match FileType::from_raw_mode(mode) {
            // Device 0:0 needs no capability, and would be a deletion in a preview.
            FileType::CharacterDevice | FileType::BlockDevice => return Err(Errno::PERM),
            FileType::Unknown => FileType::RegularFile,
            kind => kind,
        };
        let place = self.new_place(at)?;
        self.refuse_creation(&place, self.guard.reason(&place.text, false))?;
        self.adopt_umask()?;
        let mode = Mode::from_raw_mode(mode) - SET_ID;
        self.explain(&place, fs::mknodat(&place.folder, place.spelled(), kind, mode, 0))
    }

    fn make_symlink(&mut self, target: &[u8], at: &At) -> Result<()> {
        let place = self.new_place(at)?;
        let mut reason = self.guard.reason(&place.text, false);
        reason.take_if(|reason| self.is_checkout_of(&place, *reason, target));
        self.note_new_name(&place)?;
        self.refuse_creation(&place, reason.or(self.guard.link_reason(&place.text, target)))?;
        self.explain(&place, fs::symlinkat(target, &place.folder, place.spelled()))
    }

    fn remove(&mut self, at: &At, is_folder: bool) -> Result<()> {
        let place = self.resolver().place(at)?;
        self.before_removing(&place);
        let reason = self.guard.reason(&place.text, is_folder).or_else(|| {
            let leads_on = self.guard.link_reason(&place.text, b"");
            leads_on.filter(|_| place.link_target().is_ok())
        });
        if let Some(reason) = reason {
            if place.stat()?.is_none() {
                return if self.staging.withdraw(&place.path) { Ok(()) } else { Err(Errno::NOENT) };
            }
            // An empty folder holds nothing to protect, and the kernel removes no other.
            let is_empty_name = is_folder && matches!(reason, Reason::Name(_));
            if !is_empty_name && !self.may_remove(&place, reason) {
                return Err(self.block(&place.text, reason));
            }
        }
        let flags = if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        self.explain(&place, fs::unlinkat(&place.folder, place.spelled(), flags))?;
        self.staging.withdraw(&place.path);
        Ok(())
    }

    fn change(&mut self, subject: &Subject, change: Change) -> Result<()> {
        let found = self.resolver().find(subject)?;
        let place = match found {
            Found::Nameless(file) => return apply(&file, change),
            Found::Foreign(_) => return Err(Errno::PERM),
            Found::Named(_, None) => return Err(Errno::NOENT),
            Found::Named(place, Some(stat)) => {
                // `git init` flips this bit of its settings, to learn whether modes work here.
                let flips_only = |mode: Mode| (mode.bits() ^ stat.st_mode) & 0o7677 == 0;
                let is_probe = matches!(change, Change::Mode(mode) if flips_only(mode));
                if !(is_probe && self.is_git_config(&place)) {
                    self.refuse_change(&place, &stat)?;
                }
                place
            }
        };
        self.explain(&place, apply(&place.handle()?, change))
    }

    fn bind(&mut self, socket: i32, address: &[u8]) -> Result<()> {
        let socket = self.caller.socket(socket)?;
        let name = address.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes()).unwrap_or_default();
        let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
        if name.is_empty() {
            crate::sys::bind(socket.as_fd(), address)?;
            self.note_port(address);
            return Ok(());
        }
        let place = self.new_place(&At { fd: libc::AT_FDCWD, text: name.to_vec() })?;
        self.refuse_creation(&place, self.guard.reason(&place.text, false))?;
        self.adopt_umask()?;
        // A socket remembers its address as written, so that is used if it means the same here.
        // No name can change meanwhile, because the lock is exclusive.
        rustix::process::fchdir(self.caller.folder(libc::AT_FDCWD)?)?;
        let parent = &name[..memchr::memrchr(b'/', name).map_or(0, |at| at + 1)];
        let flags = fs::ResolveFlags::NO_MAGICLINKS;
        let handle = super::resolve::HANDLE;
        let bound = match fs::openat2(CWD, [parent, b"."].concat(), handle, Mode::empty(), flags) {
            Ok(_) => crate::sys::bind(socket.as_fd(), address),
            Err(_) => rustix::process::fchdir(&place.folder).and_then(|()| {
                rustix::net::bind(&socket, &rustix::net::SocketAddrUnix::new(&place.name)?)
            }),
        };
        rustix::process::chdir("/")?;
        self.explain(&place, bound)?;
        if let Some(stat) = place.stat()?.filter(|_| self.guard.relative(&place.text).is_some()) {
            self.reporter.send(&Report::Bound(stat.st_ino), None);
        }
        Ok(())
    }

    pub(super) fn resolver(&self) -> Resolver<'_> {
        Resolver::new(self.caller, self.descriptors.as_fd())
    }

    /// The place for something new.
    pub(super) fn new_place(&mut self, at: &At) -> Result<Place> {
        let place = self.resolver().place(at);
        place.inspect_err(|&error| self.explain_missing(at, error))
    }

    pub(super) fn note_new_name(&mut self, place: &Place) -> Result<()> {
        self.ledger.note_new_name(&place.path, self.caller).map_err(errno)
    }

    pub(super) fn refuse_creation(&mut self, place: &Place, reason: Option<Reason>) -> Result<()> {
        match reason {
            None => Ok(()),
            Some(_) if self.exempt.is_released(&place.path) => Ok(()),
            Some(_) if place.stat()?.is_some() => Err(Errno::EXIST),
            Some(reason) => Err(self.block(&place.text, reason)),
        }
    }

    /// Fails if the file that is in `place` may not be changed.
    pub(super) fn refuse_change(&mut self, place: &Place, stat: &Stat) -> Result<()> {
        match self.guard.reason(&place.text, kind(stat) == FileType::Directory) {
            reason if stat.st_dev == self.covers.device => {
                Err(self.block(&place.text, reason.unwrap_or(Reason::Hidden)))
            }
            Some(Reason::Name(Protected::Secret)) if self.release_if_committed(&place.path) => {
                Ok(())
            }
            Some(reason) => Err(self.block(&place.text, reason)),
            None if self.is_alias(stat) => Err(self.block(&place.text, Reason::Pinned)),
            None => Ok(()),
        }
    }

    fn is_alias(&self, stat: &Stat) -> bool {
        let aliased = || {
            let files = self.view.protected.iter().filter_map(|path| std::fs::metadata(path).ok());
            files.filter(|file| file.nlink() > 1).map(|file| (file.dev(), file.ino())).collect()
        };
        stat.st_nlink > 1
            && kind(stat) == FileType::RegularFile
            && self.aliased.get_or_init(aliased).contains(&(stat.st_dev, stat.st_ino))
    }

    pub(super) fn adopt_umask(&mut self) -> Result<()> {
        self.umasks.adopt(self.caller)
    }
}

fn apply(file: &OwnedFd, change: Change) -> Result<()> {
    let path = by_descriptor(file);
    match change {
        Change::Size(size) => match kind(&fs::fstat(file)?) {
            FileType::RegularFile => fs::ftruncate(
                fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?,
                size,
            ),
            FileType::Directory => Err(Errno::ISDIR),
            _ => Err(Errno::INVAL),
        },
        Change::Mode(mode) => match kind(&fs::fstat(file)?) {
            FileType::Directory => fs::chmod(path, mode),
            FileType::Symlink => Err(Errno::OPNOTSUPP),
            _ => fs::chmod(path, mode - SET_ID),
        },
        Change::Times(times) => fs::utimensat(CWD, path, &times, AtFlags::empty()),
        Change::SetAttribute { name, value, flags } => fs::setxattr(path, name, &value, flags),
        Change::RemoveAttribute(name) => fs::removexattr(path, name),
    }
}
