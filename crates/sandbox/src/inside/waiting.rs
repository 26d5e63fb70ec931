//! Waiting for children and messages.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Result;

/// Readable when one of `wanted` has come, which then has no other effect.
pub fn signals(wanted: &[Signal]) -> io::Result<SignalFd> {
    let signals: SigSet = wanted.iter().copied().collect();
    signals.thread_block()?;
    Ok(SignalFd::with_flags(&signals, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?)
}

/// Which of `fds` have the news that is asked of them, or have ended, within `patience`.
pub fn wait_for<const N: usize>(
    fds: [Option<(BorrowedFd, PollFlags)>; N],
    patience: Duration,
) -> Result<[PollFlags; N]> {
    let mut watched: Vec<_> =
        fds.iter().flatten().map(|&(fd, news)| PollFd::from_borrowed_fd(fd, news)).collect();
    let patience = Timespec::try_from(patience).ok();
    rustix::io::retry_on_intr(|| poll(&mut watched, patience.as_ref()))?;
    let mut events = watched.iter().map(PollFd::revents);
    Ok(fds.map(|fd| fd.and_then(|_| events.next()).unwrap_or(PollFlags::empty())))
}
