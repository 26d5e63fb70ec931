//! Lets one command signal another of its session, as `kill` on a job's process does.
//!
//! Landlock keeps a supervisor's signals to its own command, so the keeper sends these.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixDatagram;

use nix::sys::signal::{Signal, kill};
use rustix::io::{Errno, Result};

use super::proc_files::is_a_commands;
use crate::inside::call::Done;
use crate::inside::processes::{Processes, all_ids, group_of};

/// The keeper's end.
pub struct SignalRelay(UnixDatagram);

#[derive(Clone)]
pub struct SignalSender(std::sync::Arc<UnixDatagram>);

impl SignalRelay {
    pub fn new() -> io::Result<(Self, SignalSender)> {
        UnixDatagram::pair().map(|(near, far)| (Self(near), SignalSender(far.into())))
    }

    pub fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    /// Sends one signal that is waiting. The session's domain keeps it from the host's processes.
    pub fn serve(&self) {
        let mut message = [[0; 4]; 2];
        if self.0.recv(message.as_flattened_mut()).is_ok() {
            let [process, number] = message.map(i32::from_ne_bytes);
            if let Some(signal) = Signal::try_from(number).ok().filter(|_| process > 0) {
                let _ = kill(nix::unistd::Pid::from_raw(process), signal);
            }
        }
    }
}

impl SignalSender {
    /// `target` is a process, or the negative of a group, as `kill` takes it.
    pub fn send(&self, own: &Processes, target: i32, number: i32) -> Result<Done> {
        let id = u64::from(target.unsigned_abs());
        // The command's own domain decides then, whatever the id has come to mean.
        if own.include(id) {
            return Ok(Done::Resume);
        }
        let mut members = match target > 0 {
            true => vec![id],
            false => all_ids().filter(|&it| group_of(it) == Some(id)).collect(),
        };
        members.retain(|&it| is_a_commands(it));
        if members.is_empty() {
            return Err(Errno::SRCH);
        } else if members.iter().any(|&it| own.include(it)) {
            return Ok(Done::Resume);
        } else if number != 0 && Signal::try_from(number).is_err() {
            return Err(Errno::INVAL);
        }
        for member in members.into_iter().filter(|_| number != 0) {
            let message = [member as i32, number].map(i32::to_ne_bytes);
            self.0.send(message.as_flattened()).or(Err(Errno::PERM))?;
        }
        Ok(Done::Success)
    }
}
