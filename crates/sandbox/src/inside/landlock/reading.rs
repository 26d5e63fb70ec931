//! Opens files for a command where nothing is changed by that, and so takes no lock.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rustix::fs::{self, FileType, MemfdFlags, Mode, OFlags, SealFlags};
use rustix::io::{Errno, Result};
use shellvet_history::{FileId, Node};
use shellvet_host::lock;

use super::proc_files;
use crate::inside::call::Done;
use crate::inside::caller::Caller;
use crate::inside::covers;
use crate::inside::files::{Step, WRITING, open_again, open_terminal, reopen};
use crate::inside::own_proc::{self, HANDLE};
use crate::inside::resolve::{Found, Place, Resolver};
use crate::inside::sight::{Right, Sight};
use crate::inside::syscalls::{At, Existing};
use crate::wire::{Cover, Terms};

const PTMX: (u32, u32) = (5, 2);

pub struct Reader {
    pub sight: Arc<Sight>,
    /// Until this is set, the command has no folder open whose listing must be cut.
    pub has_lent_passage: AtomicBool,
    /// How the paths of a tool's settings end, and the copy that stands in for them.
    carried: Vec<(PathBuf, PathBuf)>,
    shown_programs: Mutex<HashSet<FileId>>,
    covers: Mutex<HashMap<Cover, File>>,
    /// The hidden files whose comments it has opened.
    pub commented: Mutex<Vec<PathBuf>>,
}

pub enum OpenOutcome {
    Opened(Step),
    /// It makes or changes a file, which is for the file policy to decide.
    IsChange,
}

impl Reader {
    pub fn new(terms: &Terms, sight: Arc<Sight>) -> Self {
        let carried = terms.carried.iter().map(|(at, to)| (at.into(), to.into())).collect();
        let (has_lent_passage, shown_programs, covers, commented) = Default::default();
        Self { sight, has_lent_passage, carried, shown_programs, covers, commented }
    }

    pub fn open(
        &self,
        resolver: &Resolver,
        at: &At,
        flags: OFlags,
        mode: Mode,
    ) -> Result<OpenOutcome> {
        self.check_program(resolver.caller)?;
        let changes = flags.intersects(WRITING | OFlags::CREATE);
        if flags.contains(OFlags::CREATE | OFlags::EXCL) {
            return Ok(OpenOutcome::IsChange);
        }
        let follow = !flags.contains(OFlags::NOFOLLOW);
        let step = match resolver.place(at).and_then(|place| resolver.follow(place, follow)) {
            Ok(Found::Named(place, Some(node))) if flags.contains(OFlags::TMPFILE) => {
                self.make_nameless(&place, &node, flags, mode)
            }
            Ok(Found::Named(place, Some(node)))
                if node.file_type() == FileType::CharacterDevice =>
            {
                self.open_device(resolver.caller, &place, &node, flags)
            }
            Ok(Found::Named(place, Some(node))) if !flags.intersects(WRITING) => {
                self.read(resolver, &place, &node, flags)
            }
            _ if changes => return Ok(OpenOutcome::IsChange),
            Ok(Found::Named(..)) => Err(Errno::NOENT),
            Ok(Found::Nameless(file) | Found::Foreign(file)) => reopen(file, flags),
            Err(error) => Err(error),
        };
        step.map(OpenOutcome::Opened)
    }

    /// The kernel opens a program itself, so this can be raced. [`Self::check_program`] can't.
    pub fn check_execution(&self, resolver: &Resolver, program: &Existing) -> Result<()> {
        match resolver.find(program)? {
            Found::Named(place, Some(node)) => {
                self.check_shown(&place, &node)?;
                lock(&self.shown_programs).insert(node.id);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Ends a process that runs a hidden program, before it can load code of the command's choice.
    pub fn check_program(&self, caller: Caller) -> Result<()> {
        let link = format!("{}/exe", caller.0);
        let id = Node::behind(own_proc::folder(), link.as_ref())?.id;
        if lock(&self.shown_programs).contains(&id) {
            return Ok(());
        }
        let program = own_proc::open(&link, HANDLE)?;
        let node = Node::of(&program)?;
        let path = own_proc::read_link(&own_proc::path_to(&program))?;
        let path = path.as_os_str().as_bytes();
        let path = path.strip_suffix(b" (deleted)").filter(|_| node.links == 0).unwrap_or(path);
        let path = Path::new(std::ffi::OsStr::from_bytes(path));
        let is_shown = match Place::at(path) {
            _ if Node::behind(own_proc::folder(), "self/exe".as_ref())?.id == node.id => true,
            _ if node.links == 0 => {
                let is_in_memory = path.as_os_str().as_bytes().starts_with(b"/memfd:");
                (is_in_memory || self.sight.right(path) >= Right::Read)
                    && !self.sight.is_hidden(path, &node)
            }
            Ok(place) => self.check_shown(&place, &node).is_ok(),
            Err(_) => return Err(Errno::ACCESS),
        };
        if !is_shown {
            caller.signal(rustix::process::Signal::KILL);
            return Err(Errno::ACCESS);
        }
        lock(&self.shown_programs).insert(node.id);
        Ok(())
    }

    /// The cover of the hidden file at `at`, if git tracks that.
    pub fn tracked_cover(&self, resolver: &Resolver, at: &At) -> Option<File> {
        let place = resolver.place(at).ok()?;
        let cover = self.sight.cover(&place, &place.node().ok()??)?;
        matches!(cover, Cover::Tracked { .. }).then(|| self.cover_file(&cover).ok())?
    }

    /// Git takes a file for changed unless it is the same one each time.
    fn cover_file(&self, cover: &Cover) -> Result<File> {
        match lock(&self.covers).entry(cover.clone()) {
            Entry::Occupied(made) => made.into_mut(),
            Entry::Vacant(slot) => slot.insert(make_cover(cover)?),
        }
        .try_clone()
        .or(Err(Errno::NFILE))
    }

    fn check_shown(&self, place: &Place, node: &Node) -> Result<()> {
        if self.sight.right(&place.path) == Right::None {
            return Err(Errno::NOENT);
        }
        self.sight.cover(place, node).map_or(Ok(()), |_| Err(Errno::ACCESS))
    }

    fn read(&self, resolver: &Resolver, place: &Place, node: &Node, flags: OFlags) -> Result<Step> {
        let right = match place.path.starts_with("/proc") {
            true if place.text == "/proc" => Right::Passage,
            true if !proc_files::shows(&place.path, resolver.processes) => Right::None,
            true => self.check_process(place).map(|()| Right::Read)?,
            false => self.sight.right(&place.path),
        };
        if let Some(copy) = self.carried_copy(place, node, right) {
            return reopen(fs::open(copy, HANDLE, Mode::empty())?, flags);
        }
        match (right, node.file_type()) {
            (Right::None, _) if !place.is_held => return Err(Errno::NOENT),
            (_, FileType::Symlink) => return Err(Errno::LOOP),
            (_, FileType::BlockDevice) => return Err(Errno::ACCESS),
            (_, FileType::Directory) if flags.contains(OFlags::CREATE) => return Err(Errno::ISDIR),
            (Right::Passage, FileType::Directory) => self.has_lent_passage.store(true, Relaxed),
            (Right::Passage, _) => return Err(Errno::NOENT),
            (Right::Read, _) if is_anothers_secret(node) => return Err(Errno::ACCESS),
            _ => {}
        }
        if let Some(cover) = self.sight.cover(place, node) {
            return self.open_cover(place, &cover, flags);
        } else if node.file_type() == FileType::Fifo {
            return reopen(same(place.handle()?, node)?, flags);
        }
        let name = if place.is_dots() { ".".as_ref() } else { &*place.last };
        let own = (flags - OFlags::CREATE) | OFlags::NOFOLLOW | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = same(fs::openat(&place.folder, name, own, Mode::empty())?, node)?;
        if place.last == "mem" && place.path.starts_with("/proc") {
            self.check_process(place)?;
        }
        Ok(lend(file, flags))
    }

    /// The memory of a process would show its program.
    fn check_process(&self, place: &Place) -> Result<()> {
        let id = place.path.iter().nth(2).and_then(|name| name.to_str()?.parse().ok());
        id.filter(|_| place.last == "mem").map_or(Ok(()), |id| self.check_program(Caller(id)))
    }

    /// A tool that can see that its settings exist fails unless it can read them.
    fn carried_copy(&self, place: &Place, node: &Node, right: Right) -> Option<&Path> {
        let is_replaced =
            right == Right::None || (node.size == 0 && self.sight.is_own(&place.path));
        let mut carried = self.carried.iter().filter(|_| is_replaced && node.is_file());
        carried.find(|(end, _)| place.path.ends_with(end)).map(|(_, copy)| &**copy)
    }

    fn open_cover(&self, place: &Place, cover: &Cover, flags: OFlags) -> Result<Step> {
        if matches!(cover, Cover::LockedFile | Cover::LockedFolder | Cover::TrackedFolder(_)) {
            return Err(Errno::ACCESS);
        }
        let opened = open_again(&self.cover_file(cover)?.into(), flags)?;
        let mut commented = lock(&self.commented);
        if *cover == Cover::Comment && !commented.contains(&place.path) {
            commented.push(place.path.clone());
        }
        Ok(lend(opened, flags))
    }

    fn open_device(
        &self,
        caller: Caller,
        place: &Place,
        node: &Node,
        flags: OFlags,
    ) -> Result<Step> {
        if !self.sight.shows_device(&place.path, node) && !place.is_held {
            return Err(Errno::NOENT);
        } else if place.text == "/dev/tty" {
            return open_terminal(caller, flags);
        }
        let handle = same(place.handle()?, node)?;
        let (file, device) = (open_again(&handle, flags)?, fs::fstat(&handle)?.st_rdev);
        if (fs::major(device), fs::minor(device)) == PTMX {
            let other_end = rustix::pty::ptsname(&file, Vec::new())?;
            self.sight.add_terminal(fs::open(other_end, HANDLE, Mode::empty())?);
        }
        Ok(lend(file, flags))
    }

    /// The file gets its name, if any, by a supervised link.
    fn make_nameless(&self, place: &Place, node: &Node, flags: OFlags, mode: Mode) -> Result<Step> {
        let is_shared = self.sight.is_at_shared_top(&place.path.join("new"));
        if self.sight.right(&place.path) != Right::Write && !is_shared {
            return Err(Errno::ROFS);
        } else if self.sight.cover(place, node).is_some() {
            return Err(Errno::ACCESS);
        }
        let file =
            fs::openat(same(place.handle()?, node)?, ".", flags | OFlags::CLOEXEC, Mode::RUSR)?;
        fs::fchmod(&file, mode & Mode::from_raw_mode(0o755))?;
        Ok(lend(file, flags))
    }
}

fn make_cover(cover: &Cover) -> Result<File> {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let file = File::from(fs::memfd_create("hidden", flags)?);
    covers::fill(&file, cover).or(Err(Errno::NOMEM))?;
    // A write through its descriptor should fail rather than vanish.
    fs::fcntl_add_seals(&file, SealFlags::WRITE | SealFlags::SHRINK | SealFlags::GROW)
        .map(|()| file)
}

/// Root keeps its right to any file so that it can change its own, not to read other users'.
fn is_anothers_secret(node: &Node) -> bool {
    node.owner.0 != 0 && node.mode & 0o004 == 0 && rustix::process::geteuid().is_root()
}

/// Fails with `ERESTART` if the name has got another file since it was checked.
fn same(file: OwnedFd, checked: &Node) -> Result<OwnedFd> {
    (Node::of(&file)?.id == checked.id).then_some(file).ok_or(Errno::RESTART)
}

fn lend(file: OwnedFd, flags: OFlags) -> Step {
    let close_on_exec = flags.contains(OFlags::CLOEXEC);
    Step::Done(Done::Opened { file, close_on_exec, executable: false })
}
