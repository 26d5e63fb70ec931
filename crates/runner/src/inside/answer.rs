//! Ends a supervised call.

use std::os::fd::{AsFd, OwnedFd};

use rustix::io::Result;

use crate::sys::Listener;

/// How a supervised call ends.
pub enum Done {
    Success,
    Opened {
        file: OwnedFd,
        close_on_exec: bool,
        executable: bool,
    },
    /// The kernel may carry it out, whatever its arguments have become.
    Resume,
    /// Another thread answers it.
    Later,
}

pub fn finish(listener: &Listener, id: u64, done: Result<Done>) {
    match done {
        Ok(Done::Success) => listener.answer(id, Ok(0)),
        Ok(Done::Resume) => listener.resume(id),
        Ok(Done::Later) => {}
        // A file can't be executed while our copy of it is open for writing, so that goes first.
        Ok(Done::Opened { file, close_on_exec, executable: true }) => {
            let number = listener.lend(id, file.as_fd(), close_on_exec, false);
            drop(file);
            listener.answer(id, number);
        }
        Ok(Done::Opened { file, close_on_exec, .. }) => {
            if let Err(error) = listener.lend(id, file.as_fd(), close_on_exec, true) {
                listener.answer(id, Err(error));
            }
        }
        Err(error) => listener.answer(id, Err(error)),
    }
}
