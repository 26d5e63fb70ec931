//! The processes of one command, among all those in /proc.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::fs::{AtFlags, Mode, OFlags, openat, statat};
use rustix::process::{Signal, WaitId, WaitIdOptions, pidfd_send_signal, waitid};

use super::domains::SignalScope;
use super::own_proc;
use super::waiting::wait_for;
use crate::sys::Listener;

/// What tells a command's processes from the others.
#[derive(Clone)]
pub enum Processes {
    /// They are in the supervisor's mount namespace, which none can leave, and under its filter.
    InNamespace { namespace: u64, filter: Arc<Listener> },
    /// They descend from the supervisor, which inherits each orphan. With a scope, one call signals them all.
    Descendants(Option<SignalScope>),
}

pub struct Process {
    /// As the command sees it.
    pub id: u64,
    /// In /proc. It stands for this very process even if its id is reused.
    folder: OwnedFd,
}

impl Processes {
    pub fn in_own_namespace(filter: Arc<Listener>) -> rustix::io::Result<Self> {
        let namespace = statat(own_proc::folder(), "self/ns/mnt", AtFlags::empty())?.st_ino;
        Ok(Self::InNamespace { namespace, filter })
    }

    /// Whether the last one has ended, and been reaped, within `patience`.
    pub fn are_gone(&self, patience: Duration) -> bool {
        match self {
            Self::InNamespace { filter, .. } => {
                wait_for([Some((filter.0.as_fd(), PollFlags::empty()))], patience)
                    .is_ok_and(|[it]| !it.is_empty())
            }
            Self::Descendants(_) => {
                let any = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
                let is_childless = waitid(WaitId::All, any).is_err();
                std::thread::sleep(if is_childless { Duration::ZERO } else { patience });
                is_childless
            }
        }
    }

    pub fn each(&self) -> impl Iterator<Item = Process> {
        let parents = self.parents(all_ids());
        all_ids().filter_map(move |id| self.find(id, &parents))
    }

    /// Whether one of them has this id, as a command sees ids.
    pub fn include(&self, id: u64) -> bool {
        self.find(id, &self.parents(lineage(id))).is_some()
    }

    pub fn signal(&self, signal: Signal) {
        match self {
            Self::Descendants(Some(scope)) => scope.signal_all(signal),
            _ => self.each().for_each(|process| process.signal(signal)),
        }
    }

    fn parents(&self, ids: impl Iterator<Item = u64>) -> HashMap<u64, u64> {
        match self {
            Self::InNamespace { .. } => HashMap::new(),
            Self::Descendants(_) => {
                ids.filter_map(|id| Some((id, Process::open(id)?.stat([4])?[0]))).collect()
            }
        }
    }

    fn find(&self, id: u64, parents: &HashMap<u64, u64>) -> Option<Process> {
        match self {
            Self::InNamespace { namespace, .. } => Process::open(id)
                .filter(|process| id != 1 && process.namespace() == Some(*namespace)),
            Self::Descendants(_) => {
                let above = std::iter::successors(parents.get(&id), |id| parents.get(id));
                above
                    .take(parents.len())
                    .any(|&id| id == u64::from(std::process::id()))
                    .then(|| Process::open(id))?
            }
        }
    }
}

impl Process {
    fn open(id: u64) -> Option<Self> {
        rustix::fs::open(format!("/proc/{id}"), OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
            .ok()
            .map(|folder| Self { id, folder })
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        let mut file = File::from(openat(&self.folder, name, OFlags::CLOEXEC, Mode::empty()).ok()?);
        let mut bytes = Vec::with_capacity(1024);
        file.read_to_end(&mut bytes).ok().map(|_| bytes)
    }

    pub fn stat<const N: usize>(&self, numbers: [usize; N]) -> Option<[u64; N]> {
        stat_fields(&self.read("stat")?, numbers)
    }

    pub fn signal(&self, signal: Signal) {
        let _ = pidfd_send_signal(&self.folder, signal);
    }

    /// The paths that it can write to with no further call: by a descriptor, or in its memory.
    pub fn files_being_written(&self) -> Vec<PathBuf> {
        let descriptors =
            fs::read_dir(format!("/proc/{}/fd", self.id)).into_iter().flatten().flatten();
        let writable =
            descriptors.filter(|link| link.metadata().is_ok_and(|it| it.mode() & 0o200 != 0));
        let maps = self.read("maps").unwrap_or_default();
        let shared = maps.split(|&byte| byte == b'\n').filter_map(|line| {
            let access = line.split(|&byte| byte == b' ').nth(1)?;
            let path = &line[memchr::memchr(b'/', line)?..];
            matches!(access, [_, b'w', _, b's']).then(|| OsStr::from_bytes(path).into())
        });
        writable.filter_map(|link| fs::read_link(link.path()).ok()).chain(shared).collect()
    }
    /// The inodes of the sockets that it has open.
    pub fn sockets(&self) -> Vec<u64> {
        let links = fs::read_dir(format!("/proc/{}/fd", self.id)).into_iter().flatten().flatten();
        let files = links.filter_map(|link| fs::metadata(link.path()).ok());
        files.filter(|it| it.mode() & libc::S_IFMT == libc::S_IFSOCK).map(|it| it.ino()).collect()
    }

    fn namespace(&self) -> Option<u64> {
        let id = self.id;
        let of = |task: &str| {
            statat(&self.folder, format!("{task}/ns/mnt"), AtFlags::empty())
                .ok()
                .map(|it| it.st_ino)
        };
        // A process whose first thread has ended lives on in the others.
        let threads = || fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
        of(".")
            .or_else(|| threads().find_map(|it| of(&format!("task/{}", it.file_name().display()))))
    }
}

pub fn all_ids() -> impl Iterator<Item = u64> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|it| it.file_name().to_str()?.parse().ok())
}

/// A process, its parent, and so on, short of the very first.
pub fn lineage(id: u64) -> impl Iterator<Item = u64> {
    std::iter::successors(Some(id), |&id| {
        Some(Process::open(id)?.stat([4])?[0]).filter(|&it| it > 1)
    })
}

pub fn group_of(id: u64) -> Option<u64> {
    Some(Process::open(id)?.stat([5])?[0])
}

/// Fields of /proc/PID/stat, numbered as in its manual page.
pub fn stat_fields<const N: usize>(stat: &[u8], numbers: [usize; N]) -> Option<[u64; N]> {
    // The second field is the program's name, in brackets, and may hold anything.
    let rest = str::from_utf8(&stat[memchr::memrchr(b')', stat)? + 1..]).ok()?;
    let field = |number: usize| rest.split_whitespace().nth(number - 3)?.parse().ok();
    Some(numbers.map(|number| field(number).unwrap_or(0)))
}
