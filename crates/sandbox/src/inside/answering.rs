//! The threads that receive a command's calls, and see each through to its answer.
//!
//! One thread at a time receives, and performs what is quick. Before it waits for anything, it
//! starts its successor: a signal can fail a call for as long as nobody has received it.

use std::collections::VecDeque;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, TryLockError, mpsc};
use std::time::Duration;
use std::{io, thread};

use rustix::event::PollFlags;
use rustix::io::{Errno, Result};
use shellvet_history::Locks;
use shellvet_host::lock;
use shellvet_host::protocol::{Recorded, Violation, ViolationKind};

use super::call::{Call, Done};
use super::caller::Caller;
use super::files::{self, Files, Pipes, Step, Stop};
use super::landlock::{Calls, OpenOutcome};
use super::link::Link;
use super::processes::Processes;
use super::resolve::Resolver;
use super::sockets::Sockets;
use super::syscalls::{self, FileCall, Syscall};
use super::waiting::wait_for;
use crate::sys::{self, Listener};
use crate::wire::{Report, View};

const MAX_ATTEMPTS: usize = 100;

pub struct Answerer {
    pub link: Link,
    listener: Arc<Listener>,
    received: Mutex<VecDeque<libc::seccomp_notif>>,
    processes: Processes,
    sockets: Sockets,
    pipes: Pipes,
    /// With Landlock.
    host_calls: Option<Arc<Calls>>,
    /// Held along with the locks, which can't tell this process's threads apart.
    turn: Mutex<()>,
    locks: Locks,
    /// Never held during a wait. `None` once the command has ended.
    files: Mutex<Option<Files>>,
}

/// The first thread, made before the call is known, since making one is slow.
pub struct FirstThread(mpsc::SyncSender<Arc<Answerer>>);

impl FirstThread {
    pub fn start() -> io::Result<Self> {
        let (sender, answerer) = mpsc::sync_channel::<Arc<Answerer>>(1);
        thread::Builder::new().spawn(move || answerer.recv().map(Answerer::receive))?;
        Ok(Self(sender))
    }

    pub fn receive_for(self, answerer: &Arc<Answerer>) {
        let _ = self.0.send(answerer.clone());
    }
}

impl Answerer {
    pub fn new(
        listener: Arc<Listener>,
        link: Link,
        files: Files,
        locks: Locks,
        sockets: Sockets,
        processes: Processes,
        host_calls: Option<Arc<Calls>>,
    ) -> Arc<Self> {
        listener.prefer_one_cpu();
        let (received, pipes, turn, files) =
            (Mutex::default(), Pipes::default(), Mutex::default(), Mutex::new(Some(files)));
        Arc::new(Self {
            link,
            listener,
            received,
            processes,
            sockets,
            pipes,
            host_calls,
            turn,
            locks,
            files,
        })
    }

    /// Takes note of `view`, and runs `cover` while no call is being performed. That gets the
    /// inodes of the secrets that the command has just made.
    pub fn follow<T>(&self, view: &View, cover: impl FnOnce(&[u64]) -> T) -> T {
        let mut files = lock(&self.files);
        cover(&files.as_mut().map(|files| files.gate.follow(view)).unwrap_or_default())
    }

    /// Call it when no process is left.
    pub fn finish(&self, has_succeeded: bool) -> Recorded {
        if lock(&self.files).as_ref().is_some_and(Files::has_staged) {
            let _ = self.with_files(&|| (), files::settle_all);
        }
        self.sockets
            .unanswered(has_succeeded)
            .into_iter()
            .for_each(|it| self.link.tell(Report::Violation(it)));
        let files = lock(&self.files).take();
        for notice in files.iter().flat_map(|files| files.gate.notices.all()) {
            self.link.tell(Report::Notice(notice));
        }
        let sealed = files.map_or(Ok(Recorded::default()), Files::seal);
        sealed.unwrap_or_else(|error| self.unrecorded(&error))
    }

    /// Makes a checkpoint of the changes so far, while processes run on.
    pub fn checkpoint(&self) -> Recorded {
        let seal = |files: &mut Files| {
            files::settle_all(files)?;
            let writing = self.processes.each().flat_map(|process| process.files_being_written());
            Ok(files.seal_and_go_on(writing))
        };
        let sealed = self.with_files(&|| (), seal).map_err(io::Error::from).flatten();
        sealed.unwrap_or_else(|error| self.unrecorded(&error))
    }

    fn unrecorded(&self, error: &io::Error) -> Recorded {
        self.link.tell(Report::Notice(format!("The changes are not yet in the history: {error}.")));
        Recorded::default()
    }

    fn start_thread(self: &Arc<Self>) -> io::Result<()> {
        let own = self.clone();
        thread::Builder::new().spawn(move || own.receive()).map(drop)
    }

    fn receive(self: Arc<Self>) {
        sys::prefer_short_turns();
        let hand_over = || self.start_thread().is_ok();
        while let Some(notice) = self.next_notice() {
            let call = Call::new(notice.id, Caller(notice.pid as i32), &self.listener, &hand_over);
            call.finish(
                syscalls::decode(call.caller, &notice.data, self.host_calls.is_some())
                    .and_then(|it| self.answer(&call, it)),
            );
            if call.is_handed_over() {
                return;
            }
        }
    }

    /// Receives all that are waiting, and returns the first. `None` once no process is left.
    fn next_notice(&self) -> Option<libc::seccomp_notif> {
        let mut received = lock(&self.received);
        loop {
            if received.is_empty() {
                received.extend(self.listener.receive());
            }
            let [news] =
                wait_for([Some((self.listener.0.as_fd(), PollFlags::IN))], Duration::ZERO).ok()?;
            if news.contains(PollFlags::IN) {
                received.extend(self.listener.receive());
            } else if !received.is_empty() || !news.is_empty() {
                return received.pop_front();
            }
        }
    }

    fn answer(&self, call: &Call, syscall: Syscall) -> Result<Done> {
        let resolver = Resolver { caller: call.caller, processes: &self.processes };
        let waiting = || call.before_waiting();
        match syscall {
            Syscall::File(file_call) => {
                let mut attempts =
                    (0..MAX_ATTEMPTS).map(|_| self.attempt(call, &resolver, &file_call));
                let step = attempts.find(|it| !matches!(it, Err(Errno::RESTART)));
                match step.unwrap_or(Err(Errno::AGAIN))? {
                    Step::Done(done) => Ok(done),
                    Step::OpenPipe(handle, flags) => self.pipes.open(call, handle, flags),
                }
            }
            Syscall::Host(wanted) => self
                .host_calls
                .as_ref()
                .ok_or(Errno::NOSYS)?
                .answer(&self.link, call, &resolver, wanted),
            Syscall::Socket { family, kind, protocol } => {
                self.sockets.open(family, kind, protocol, &self.processes)
            }
            Syscall::Listen { socket, backlog } => self.sockets.listen(&resolver, socket, backlog),
            Syscall::Bind { socket, address } => {
                let make = |socket: &_, path: &_| {
                    self.with_files(&waiting, |files| files::bind(files, &resolver, socket, path))
                };
                self.sockets.bind(&self.link, &resolver, socket, &address, make)
            }
            Syscall::Connect { socket, address } => {
                self.sockets.connect(&self.link, call, &resolver, socket, &address)
            }
            Syscall::DatagramSocket { flags, pair_at } => {
                self.sockets.stand_in_for_datagrams(call, &self.processes, flags, pair_at)
            }
            // Through another command's process, it could do what that one was granted.
            Syscall::Control { process } if self.processes.include(process) => Ok(Done::Resume),
            Syscall::Control { .. } => Err(Errno::PERM),
            Syscall::SignalAll(number) => {
                let own = call.caller.own_ids().and_then(|[process, _]| process.parse().ok());
                let others = self.processes.each().filter(|process| Some(process.id) != own);
                let signal = rustix::process::Signal::from_named_raw(number);
                let reached =
                    others.inspect(|process| signal.into_iter().for_each(|it| process.signal(it)));
                if reached.count() > 0 { Ok(Done::Success) } else { Err(Errno::SRCH) }
            }
            Syscall::Foreign => {
                let program = call.caller.program().unwrap_or_default();
                self.link.tell(Report::Violation(Violation::new(
                    ViolationKind::Unsupported,
                    program.display(),
                    format!(
                        "The sandbox ended {}: it can't supervise 32-bit system calls.",
                        program.display()
                    ),
                    "Use a 64-bit build of the program.",
                )));
                call.caller.signal(rustix::process::Signal::KILL);
                Err(Errno::NOSYS)
            }
        }
    }

    /// Fails with `ERESTART` if a name has got another file under it.
    fn attempt(&self, call: &Call, resolver: &Resolver, wanted: &FileCall) -> Result<Step> {
        if let (Some(calls), FileCall::Open { at, flags, mode }) = (&self.host_calls, wanted)
            && let OpenOutcome::Opened(step) = calls.open(resolver, at, *flags, *mode)?
        {
            return Ok(step);
        }
        self.with_files(&|| call.before_waiting(), |files| files::perform(files, resolver, wanted))
    }

    /// Tries `work` under the locks until it ends. Whatever it must wait for is done without them.
    fn with_files<T>(
        &self,
        before_waiting: &dyn Fn(),
        work: impl Fn(&mut Files) -> std::result::Result<T, Stop>,
    ) -> Result<T> {
        let mut learnt = None;
        loop {
            let turn = match self.turn.try_lock() {
                Err(TryLockError::WouldBlock) => (before_waiting(), lock(&self.turn)).1,
                turn => turn.or(Err(Errno::IO))?,
            };
            let held = self.locks.hold(before_waiting).or(Err(Errno::NOLCK))?;
            let (outcome, reports) = lock(&self.files).as_mut().ok_or(Errno::SRCH)?.attempt(
                &self.locks,
                &held,
                learnt.take(),
                &work,
            );
            drop((held, turn));
            reports.into_iter().for_each(|report| self.link.tell(report));
            match outcome {
                Ok(value) => return Ok(value),
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::Wait(errand)) => {
                    before_waiting();
                    learnt = Some(errand.run(&self.link));
                }
            }
        }
    }
}
