//! The calls that are supervised only where a command has no namespaces.

use std::os::fd::{AsFd, RawFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use shellvet_host::lock;
use shellvet_host::protocol::{Violation, ViolationKind};

use super::reading::{OpenOutcome, Reader};
use super::signals::SignalSender;
use super::{listing, proc_files};
use crate::inside::call::{Call, Done};
use crate::inside::caller::Caller;
use crate::inside::link::Link;
use crate::inside::own_proc;
use crate::inside::resolve::Resolver;
use crate::inside::sight::{Right, Sight};
use crate::inside::syscalls::{At, HostCall};
use crate::sys;
use crate::wire::{Report, Terms};

pub struct Calls {
    reader: Reader,
    signals: SignalSender,
}

impl Calls {
    pub fn new(terms: &Terms, sight: Arc<Sight>, signals: SignalSender) -> Self {
        Self { reader: Reader::new(terms, sight), signals }
    }

    pub fn open(
        &self,
        resolver: &Resolver,
        at: &At,
        flags: OFlags,
        mode: Mode,
    ) -> Result<OpenOutcome> {
        self.reader.open(resolver, at, flags, mode)
    }

    pub fn answer(
        &self,
        link: &Link,
        call: &Call,
        resolver: &Resolver,
        wanted: HostCall,
    ) -> Result<Done> {
        let is_own = |id| resolver.processes.include(id);
        match wanted {
            HostCall::Execute(program) => self.reader.check_execution(resolver, &program)?,
            HostCall::Describe { at, address } => {
                if let Some(cover) = self.reader.tracked_cover(resolver, &at) {
                    return call
                        .caller
                        .write(address, &sys::raw_stat(cover.as_fd())?)
                        .map(|()| Done::Success);
                }
            }
            HostCall::List { fd, address, room } => {
                return self.list(call, resolver, fd, (address, room));
            }
            HostCall::Signal { target, number } => {
                return self.signals.send(resolver.processes, target, number);
            }
            HostCall::Trace { process } if !is_own(process as u64) => return Err(Errno::SRCH),
            HostCall::Trace { process } => match self.reader.check_program(Caller(process)) {
                // One that is ending has no program.
                Err(Errno::NOENT) => {}
                checked => checked?,
            },
            HostCall::Adjust { process: Some(id) } if id == 0 || is_own(id) => {}
            HostCall::Adjust { .. } => return Err(Errno::PERM),
            HostCall::SharedObject => {
                link.tell(Report::Violation(Violation::new(
                    ViolationKind::Unsupported,
                    "System V IPC",
                    "The Landlock sandbox has no System V IPC or message queues, which would be the host's.",
                    "Use files in /dev/shm, or the user can allow user namespaces for bubblewrap.",
                )));
                return Err(Errno::NOSYS);
            }
        }
        Ok(Done::Resume)
    }

    /// The hidden files whose comments have been opened.
    pub fn commented(&self) -> Vec<PathBuf> {
        lock(&self.reader.commented).clone()
    }

    fn list(
        &self,
        call: &Call,
        resolver: &Resolver,
        fd: RawFd,
        buffer: (u64, usize),
    ) -> Result<Done> {
        let Reader { sight, has_lent_passage, .. } = &self.reader;
        let path =
            has_lent_passage.load(Relaxed).then(|| own_proc::read_link(&call.caller.link_to(fd)));
        let Some(Ok(path)) =
            path.filter(|it| it.as_ref().is_ok_and(|it| sight.right(it) == Right::Passage))
        else {
            return Ok(Done::Resume);
        };
        let shows = |entry: &Path| match entry.starts_with("/proc") {
            true => proc_files::shows(entry, resolver.processes),
            false => sight.right(entry) != Right::None,
        };
        listing::list(call, (fd, &path), buffer, shows).map(Done::Number)
    }
}
