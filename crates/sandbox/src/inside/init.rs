//! The first process of the namespace that commands run in. It only reaps orphans.
//!
//! Supervisors stay outside that namespace, so no command can see or signal one.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::process::{Pid, PidfdFlags, Signal, getpid, pidfd_open, pidfd_send_signal};
use rustix::thread::{ThreadNameSpaceType, move_into_thread_name_spaces};
use shellvet_host::files::During;
use shellvet_policy::config::ResourceLimits;

use super::{capabilities, limits, mounts};
use crate::channel::Channel;
use crate::sys;

pub struct Init(OwnedFd);

impl Init {
    /// Also mounts the new namespace's /proc.
    pub fn start(limits: &ResourceLimits) -> io::Result<Self> {
        let (channel, far) = Channel::blocking_pair()?;
        let Some(pid) = sys::fork(libc::CLONE_NEWPID).during("make a process namespace")? else {
            run(Channel::new(far.into()), limits)
        };
        drop(far);
        match channel.receive::<Result<(), String>>()? {
            Some((Ok(()), _)) => Ok(Self(pidfd_open(pid, PidfdFlags::empty())?)),
            Some((Err(message), _)) => Err(io::Error::other(message)),
            None => Err(io::Error::other("the sandbox's first process ended early")),
        }
    }

    /// Forks into its namespace; `None` in the child.
    pub fn fork(&self) -> io::Result<Option<Pid>> {
        let own = pidfd_open(getpid(), PidfdFlags::empty())?;
        let choose = |of: &OwnedFd| {
            move_into_thread_name_spaces(of.as_fd(), ThreadNameSpaceType::PROCESS_ID)
        };
        choose(&self.0)?;
        let child = sys::fork(0)?;
        // A process can have threads only while its children would go to its own namespace.
        child.map_or(Ok(()), |_| choose(&own))?;
        Ok(child)
    }

    /// The kernel then kills every process in the namespace.
    pub fn kill(&self) {
        let _ = pidfd_send_signal(&self.0, Signal::KILL);
    }
}

fn run(parent: Channel, limits: &ResourceLimits) -> ! {
    let prepare = || {
        sys::close_others(Some(parent.socket.as_fd()))?;
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        sys::ignore(libc::SIGCHLD);
        mounts::mount_proc()?;
        limits::cap_process_ids(limits);
        sys::seal_mount("/proc", false).during("seal /proc")?;
        capabilities::drop_all()
    };
    let prepared = prepare().map_err(|error| error.to_string());
    if parent.send(&prepared, &[]).is_err() || prepared.is_err() {
        sys::exit(1);
    }
    loop {
        rustix::event::pause();
    }
}
