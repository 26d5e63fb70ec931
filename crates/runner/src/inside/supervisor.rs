//! The first process of one command's namespaces: it starts the command and answers its calls.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::sys::signalfd::SignalFd;
use rustix::event::PollFlags;
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, WaitOptions, getpid, pidfd_open, setsid, wait};
use rustix::thread::CapabilitySet;

use super::answer::finish;
use super::caller::Caller;
use super::changes::Warden;
use super::ledger::Ledger;
use super::reporter::Reporter;
use super::syscalls::{self, Syscall};
use super::waiting::{GRACE, child_signals, shell_status, wait_for};
use super::{command, keeper, limits, mounts};
use crate::channel::Channel;
use crate::files::During;
use crate::guard::hidden;
use crate::protocol::exit::KILLED;
use crate::protocol::{Violation, ViolationKind};
use crate::sys::{self, Listener};
use crate::wire::{LOCK_FILE, RUN_FOLDER, Report, Rules, Start, View};

/// Taking the namespaces down keeps a CPU busy, so the result gets a head start.
const LINGERING: Duration = Duration::from_millis(2);
const LIMIT_CHECK_INTERVAL: Duration = Duration::from_millis(200);
/// Reading the memory of a process that has made itself undumpable needs this one.
const USUAL: CapabilitySet = CapabilitySet::SYS_PTRACE;
/// The others count only while a file that appeared late is being hidden.
const KEPT: CapabilitySet =
    USUAL.union(CapabilitySet::SYS_ADMIN).union(CapabilitySet::DAC_OVERRIDE);

pub fn run(rules: &Rules, runner: Channel) -> ! {
    if let Err(error) = supervise(rules, &runner) {
        let _ = runner.send(&Report::Failed(error.to_string()), &[]);
    }
    sys::exit(0)
}

fn supervise(rules: &Rules, runner: &Channel) -> io::Result<()> {
    sys::reap_automatically(false);
    // A signal to a process group crosses process namespaces.
    setsid()?;
    mounts::mount_private(rules)?;
    // It confines itself while the view is built, and then waits to be told what to run.
    let (near, far) = std::os::unix::net::UnixStream::pair()?;
    let Some(child) = sys::fork(0).during("start the command")? else {
        drop(near);
        command::run(rules, Channel::new(far));
    };
    drop(far);
    let command = Channel::new(near);

    let lock = File::options().read(true).write(true).open(Path::new(RUN_FOLDER).join(LOCK_FILE));
    let lock = lock.during("open the runner's lock")?;
    let ledger = Ledger::open(&Path::new(RUN_FOLDER).join(&rules.ledger))
        .during("open the runner's ledger")?;
    let Some((view, _)) = runner.receive::<View>()? else { return Ok(()) };
    let (covers, agent) = mounts::build_view(rules, &view)?;
    if let Some(agent) = agent {
        runner.send(&Report::Agent, &[agent.as_fd()])?;
    }
    let children = child_signals()?;
    let own = pidfd_open(getpid(), PidfdFlags::empty())?;
    runner.send(&Report::Ready, &[own.as_fd(), File::open(&rules.scratchpad)?.as_fd()])?;
    let listener = match command.receive::<std::result::Result<(), String>>()? {
        Some((Ok(()), mut fds)) => fds.pop().map(Listener),
        Some((Err(message), _)) => return Err(io::Error::other(message)),
        None => None,
    };
    let listener = Arc::new(listener.ok_or_else(|| io::Error::other("the command died"))?);
    listener.prefer_one_cpu();

    let Some((start, streams)) = runner.receive::<Start>()? else { return Ok(()) };
    mounts::apply_grant(rules, &view, start.write)?;
    let mount_table = File::open("/proc/self/mountinfo")?;
    keeper::keep_only(KEPT, USUAL)?;
    command.send(&start, &streams.iter().map(AsFd::as_fd).collect::<Vec<_>>())?;
    drop((streams, command));

    let warden =
        Warden::new(rules, view, &start, Reporter::new(runner), listener.clone(), ledger, covers)?;
    let mut supervisor =
        Supervisor { warden, listener, lock, children, mount_table, child, code: None };
    runner.send(&supervisor.watch(runner)?, &[])?;
    std::thread::sleep(LINGERING);
    Ok(())
}

struct Supervisor<'a> {
    warden: Warden<'a>,
    listener: Arc<Listener>,
    lock: File,
    children: SignalFd,
    /// Tells at once of a cover that has gone, as when an editor saves by renaming.
    mount_table: File,
    child: Pid,
    code: Option<i32>,
}

impl Supervisor<'_> {
    fn watch(&mut self, runner: &Channel) -> io::Result<Report> {
        let mut next_check = Instant::now() + LIMIT_CHECK_INTERVAL;
        let (mut stopping, mut over_limit, mut has_callers) = (false, false, true);
        loop {
            let watched = [
                has_callers.then(|| (self.listener.0.as_fd(), PollFlags::IN)),
                Some((self.children.as_fd(), PollFlags::IN)),
                (!stopping).then(|| (runner.socket.as_fd(), PollFlags::IN)),
                (!stopping).then(|| (self.mount_table.as_fd(), PollFlags::PRI)),
            ];
            let [call, child, news, unmounted] =
                wait_for(watched, next_check.saturating_duration_since(Instant::now()))?;
            if call.contains(PollFlags::IN) {
                self.answer();
            } else if !call.is_empty() {
                has_callers = false;
            }
            if !child.is_empty() {
                self.children.read_signal()?;
                let any_left = self.reap(WaitOptions::NOHANG);
                if !any_left || (self.code.is_some() && !stopping) {
                    break;
                }
            }
            let must_stop = (!unmounted.is_empty() && !self.hide(&[])?)
                || (!news.is_empty() && !self.follow_view(runner)?);
            if must_stop {
                signal_all(Signal::SIGTERM);
                (stopping, next_check) = (true, Instant::now() + GRACE);
            } else if Instant::now() >= next_check {
                if stopping {
                    break;
                } else if let Some(violation) = limits::exceeded(&self.warden.rules.limits) {
                    self.warden.reporter.insist(violation);
                    over_limit = true;
                    break;
                }
                next_check = Instant::now() + LIMIT_CHECK_INTERVAL;
            }
        }
        signal_all(Signal::SIGKILL);
        self.reap(WaitOptions::empty());
        let warden = &self.warden;
        let read =
            warden.covers.read().map(|path| hidden(warden.guard.shown(&path.to_string_lossy())));
        let missed = warden.missed_port().filter(|_| self.code != Some(0));
        let full = limits::full_scratchpad(&warden.rules.scratchpad);
        read.chain(missed).chain(full).for_each(|violation| warden.reporter.insist(violation));
        if self.warden.has_staged() {
            flock(&self.lock, FlockOperation::LockExclusive)?;
            self.warden.settle_all();
            flock(&self.lock, FlockOperation::Unlock)?;
        }
        Ok(Report::Exited { code: self.code.unwrap_or(KILLED), over_limit })
    }

    /// Hides the files that have appeared on the host since the start. False if the command must stop.
    fn follow_view(&mut self, runner: &Channel) -> io::Result<bool> {
        let Ok(Some((view, _))) = runner.receive::<View>() else { return Ok(false) };
        self.warden.view.masks = view.masks;
        self.hide(&view.files)
    }

    /// Covers each secret that has no cover. False if one can't be covered.
    fn hide(&mut self, files: &[(String, Vec<u8>)]) -> io::Result<bool> {
        let Warden { covers, exempt, reporter, view, .. } = &mut self.warden;
        // The command may have locked a folder or made a socket itself.
        let masks =
            view.masks.iter().filter(|it| it.is_secret && !exempt.is_known(it.path.as_ref()));
        keeper::keep_only(KEPT, KEPT)?;
        let hidden = covers.add(files, masks);
        keeper::keep_only(KEPT, USUAL)?;
        Ok(hidden
            .inspect_err(|error| {
                reporter.insist(Violation {
                    kind: ViolationKind::Hidden,
                    target: "sandbox".to_owned(),
                    message: format!("The sandbox stopped the command: {error}."),
                    remedy: "Run it again.".to_owned(),
                })
            })
            .is_ok())
    }

    /// Whether any process is left.
    fn reap(&mut self, options: WaitOptions) -> bool {
        loop {
            match wait(options) {
                Ok(Some((pid, status))) if pid == self.child && !status.stopped() => {
                    self.code = Some(shell_status(status));
                }
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    fn answer(&mut self) {
        let Ok(call) = self.listener.receive() else { return };
        let caller = Caller(call.pid as i32);
        let done = syscalls::decode(caller, &call.data).and_then(|syscall| {
            // While one supervisor moves names, no other may be between its check and its act.
            let lock = match syscall {
                Syscall::Connect { .. } | Syscall::Umask(_) => {
                    return self.warden.perform(call.id, caller, syscall);
                }
                Syscall::Rename { .. } | Syscall::Link { .. } | Syscall::Bind { .. } => {
                    FlockOperation::LockExclusive
                }
                _ if self.warden.has_staged() => FlockOperation::LockExclusive,
                _ => FlockOperation::LockShared,
            };
            flock(&self.lock, lock)?;
            self.warden.settle_git_files();
            let done = self.warden.perform(call.id, caller, syscall);
            flock(&self.lock, FlockOperation::Unlock)?;
            done
        });
        finish(&self.listener, call.id, done);
    }
}

/// Reaches only this process namespace.
fn signal_all(signal: Signal) {
    if getpid().is_init() {
        let _ = kill(nix::unistd::Pid::from_raw(-1), signal);
    }
}
