//! A pseudo-terminal for one command.
//!
//! The supervisor leads its session, as a login shell would. With the command as the leader, the
//! kernel would ignore Ctrl-Z.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::process::{Pid, ioctl_tiocsctty};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{tcsetpgrp, tcsetwinsize};

use crate::channel::Channel;
use crate::sys;
use crate::wire::{Report, TerminalUse};

pub struct Terminal {
    master: Option<OwnedFd>,
    /// While it is open, the runner's end never reads as closed.
    pub slave: OwnedFd,
}

impl Terminal {
    /// Makes it the terminal of this process, and of those that it forks from now on.
    pub fn open() -> io::Result<Self> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = openpt(flags)?;
        unlockpt(&master)?;
        let slave = ioctl_tiocgptpeer(&master, flags)?;
        ioctl_tiocsctty(&slave)?;
        Ok(Self { master: Some(master), slave })
    }

    /// Puts the process group of `child` in the foreground, and gives the runner its end.
    pub fn hand_over(
        &mut self,
        child: Pid,
        wanted: TerminalUse,
        streams: &mut [OwnedFd],
        runner: &Channel,
    ) -> io::Result<()> {
        // The leader gets these when the runner's end closes, or when it isn't in the foreground.
        [libc::SIGHUP, libc::SIGTTOU].into_iter().for_each(sys::ignore);
        tcsetwinsize(&self.slave, wanted.winsize())?;
        tcsetpgrp(&self.slave, child)?;
        for (stream, _) in streams.iter_mut().zip(wanted.streams).filter(|(_, is_on)| *is_on) {
            *stream = self.slave.try_clone()?;
        }
        self.master.take().iter().try_for_each(|it| runner.send(&Report::Terminal, &[it.as_fd()]))
    }
}
