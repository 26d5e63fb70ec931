//! Sees a command's processes to their end. It waits for nothing but them and the clock, so a
//! timeout holds whatever the runner does.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use nix::sys::signalfd::SignalFd;
use rustix::event::PollFlags;
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, wait};
use shellvet_host::protocol::{Violation, ViolationKind};
use shellvet_policy::config::ResourceLimits;

use super::limits;
use super::processes::Processes;
use super::waiting::{signals, wait_for};
use crate::channel::Channel;
use crate::wire::{Cause, Report, ToSupervisor, View};

const LIMIT_CHECK_INTERVAL: Duration = Duration::from_millis(200);
/// How long a stopped command has to remove its lock files.
const GRACE: Duration = Duration::from_millis(300);
/// How long what the command leaves behind has to end by itself, as a `>(tee log)` does.
const STRAGGLING: Duration = Duration::from_millis(30);
const STEP: Duration = Duration::from_millis(1);

pub struct Lifetime<'a> {
    pub child: Pid,
    pub processes: Processes,
    pub runner: &'a mut Channel,
    pub timeout: Option<Duration>,
    pub limits: Option<&'a ResourceLimits>,
    /// Tells at once of a cover that has gone, as when an editor saves by renaming.
    pub mount_table: Option<BorrowedFd<'a>>,
    /// If set, what the command leaves running goes on, and this hears the command's status.
    pub detach: Option<&'a dyn Fn(i32)>,
    /// Tells the runner, if the command has a terminal at which it can be suspended.
    pub on_suspension: Option<&'a dyn Fn(Report)>,
}

/// Call it before the command starts. The keeper sends SIGTERM when the session ends.
pub fn catch_signals() -> io::Result<SignalFd> {
    signals(&[nix::sys::signal::SIGCHLD, nix::sys::signal::SIGTERM])
}

impl Lifetime<'_> {
    /// `hide` gets each new view, or `None` if a mount has gone. Returns once no process is left,
    /// with what the runner must be told.
    pub fn watch(
        mut self,
        signals: &SignalFd,
        mut hide: impl FnMut(Option<View>) -> io::Result<()>,
    ) -> (Cause, Option<Report>) {
        let mut outcome = self.run(signals, None, &mut hide);
        if let (&Ok(Cause::Exited(code)), Some(detach)) = (&outcome, self.detach)
            && !self.are_gone_within(STRAGGLING)
        {
            detach(code);
            self.timeout = None;
            outcome = self.run(signals, Some(code), &mut hide);
        }
        let (cause, mut report) = match outcome {
            Ok(cause) => (cause, None),
            Err(violation) => (Cause::Killed, Some(Report::Violation(violation))),
        };
        match cause {
            Cause::Exited(_) if !self.are_gone_within(STRAGGLING) => report = self.left_behind(),
            Cause::Stopped | Cause::TimedOut => {
                [Signal::TERM, Signal::CONT].into_iter().for_each(|it| self.processes.signal(it));
                self.are_gone_within(GRACE);
            }
            _ => {}
        }
        while !self.are_gone_within(Duration::ZERO) {
            self.processes.signal(Signal::KILL);
            self.processes.are_gone(STEP);
        }
        (cause, report)
    }

    /// Until the command's own process ends, or the command must. If that process has `exited`,
    /// until the others have too.
    fn run(
        &mut self,
        signals: &SignalFd,
        exited: Option<i32>,
        mut hide: impl FnMut(Option<View>) -> io::Result<()>,
    ) -> Result<Cause, Violation> {
        let deadline = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let mut next_check = Instant::now() + LIMIT_CHECK_INTERVAL;
        loop {
            let watched = [
                Some((signals.as_fd(), PollFlags::IN)),
                Some((self.runner.socket.as_fd(), PollFlags::IN)),
                self.mount_table.map(|table| (table, PollFlags::PRI)),
            ];
            let until = deadline.map_or(next_check, |deadline| deadline.min(next_check));
            let [signalled, news, unmounted] =
                wait_for(watched, until.saturating_duration_since(Instant::now()))
                    .map_err(stopped)?;
            if !signalled.is_empty() {
                while let Ok(Some(signal)) = signals.read_signal() {
                    (signal.ssi_signo != libc::SIGTERM as u32)
                        .then_some(())
                        .ok_or_else(|| stopped("it was shut down"))?;
                }
                if let Some(code) = self.reap() {
                    return Ok(Cause::Exited(code));
                }
            }
            if let Some(code) = exited.filter(|_| self.are_gone_within(Duration::ZERO)) {
                return Ok(Cause::Exited(code));
            } else if !unmounted.is_empty() {
                hide(None).map_err(stopped)?;
            }
            match (!news.is_empty()).then(|| self.runner.receive_now()) {
                None => {}
                Some(Ok(Some((ToSupervisor::View(view), _)))) => {
                    hide(Some(view)).map_err(stopped)?
                }
                Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
                Some(Ok(Some((ToSupervisor::Resume, _)))) => {
                    let _ = kill_process_group(self.child, Signal::CONT);
                }
                Some(Ok(Some(_))) => return Ok(Cause::Stopped),
                Some(_) => return Err(stopped("the runner has gone")),
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(Cause::TimedOut);
            } else if Instant::now() >= next_check {
                self.limits
                    .and_then(|it| limits::exceeded(it, &self.processes))
                    .map_or(Ok(()), Err)?;
                next_check = Instant::now() + LIMIT_CHECK_INTERVAL;
            }
        }
    }

    fn are_gone_within(&self, patience: Duration) -> bool {
        let deadline = Instant::now() + patience;
        loop {
            self.reap();
            let left = deadline.saturating_duration_since(Instant::now());
            if self.processes.are_gone(left.min(STEP)) || left.is_zero() {
                return self.processes.are_gone(Duration::ZERO);
            }
        }
    }

    /// The status of the command's own process as a shell gives it, if that has just ended.
    fn reap(&self) -> Option<i32> {
        let news =
            std::iter::from_fn(|| wait(WaitOptions::NOHANG | WaitOptions::UNTRACED).ok().flatten());
        let (_, status) = news.filter(|(pid, _)| *pid == self.child).last()?;
        self.on_suspension.filter(|_| status.stopped()).inspect(|tell| tell(Report::Suspended));
        status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal))
    }

    fn left_behind(&self) -> Option<Report> {
        let name = self.processes.each().find_map(|process| process.read("comm"))?;
        Some(Report::Notice(format!(
            "The command left {:?} running, which was ended with it. To keep a process, start it \
             with runInBackground, or in a named shell.",
            String::from_utf8_lossy(name.trim_ascii_end())
        )))
    }
}

fn stopped(why: impl std::fmt::Display) -> Violation {
    let message = format!("The sandbox stopped the command: {why}.");
    Violation::new(
        ViolationKind::Limit,
        "sandbox",
        message,
        "Check what it had done, and run it again.",
    )
}
