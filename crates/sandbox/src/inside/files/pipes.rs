//! Opens a named pipe, which waits until somebody opens its other end.

use std::collections::HashMap;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use nix::sys::pthread::{pthread_kill, pthread_self};
use nix::sys::signal::Signal;
use rustix::event::PollFlags;
use rustix::fs::OFlags;
use rustix::io::{Errno, Result};
use shellvet_history::{FileId, Node};
use shellvet_host::lock;

use super::opening::open_again;
use crate::inside::call::{Call, Done, WAITING_STEP};
use crate::inside::waiting::wait_for;
use crate::sys;

#[derive(Default)]
pub struct Pipes {
    /// Ends that a reader met just after their writer had died. Closing one would give that reader
    /// a false end of file, so it stays open until the next writer comes.
    orphans: Mutex<HashMap<FileId, OwnedFd>>,
}

impl Pipes {
    pub fn open(&self, call: &Call, handle: OwnedFd, flags: OFlags) -> Result<Done> {
        call.before_waiting();
        let (file, id) = (wait_for_reader(call, &handle, flags)?, Node::of(&handle)?.id);
        let mut orphans = lock(&self.orphans);
        orphans.remove(&id);
        match call.listener.lend(call.id, file.as_fd(), flags.contains(OFlags::CLOEXEC), true) {
            Err(Errno::NOENT | Errno::SRCH) if flags.intersects(OFlags::ACCMODE) => {
                drop(orphans.insert(id, file))
            }
            lent => drop(lent?),
        }
        Ok(Done::Answered)
    }
}

/// While we wait, the pipe has a writer. So another thread ends the wait when the caller's would end.
fn wait_for_reader(call: &Call, handle: &OwnedFd, flags: OFlags) -> Result<OwnedFd> {
    sys::interrupt_on(libc::SIGUSR1);
    let (opener, process, is_open) =
        (pthread_self(), call.caller.process()?, AtomicBool::new(false));
    let (listener, id, caller) = (call.listener, call.id, call.caller);
    let (done, wake) = rustix::pipe::pipe_with(rustix::pipe::PipeFlags::CLOEXEC)?;
    let watch = || {
        let mut patience = WAITING_STEP;
        while wait_for(
            [process.as_fd(), done.as_fd()].map(|fd| Some((fd, PollFlags::IN))),
            patience,
        )
        .is_ok()
            && !is_open.load(SeqCst)
        {
            if !listener.is_waiting(id) || caller.has_signal() {
                let _ = pthread_kill(opener, Signal::SIGUSR1);
                patience = Duration::from_millis(1);
                std::thread::sleep(patience);
            }
        }
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, watch).or(Err(Errno::NOMEM))?;
        let file = loop {
            match open_again(handle, flags) {
                Err(Errno::INTR) if call.keep_waiting().is_ok() => {}
                Err(Errno::INTR) => break call.keep_waiting().and(Err(Errno::INTR)),
                file => break file,
            }
        };
        is_open.store(true, SeqCst);
        drop(wake);
        file
    })
}
