//! One supervised call, from its arrival to its answer.

use std::cell::Cell;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use rustix::io::{Errno, Result};

use super::caller::Caller;
use crate::sys::Listener;

/// How often a call that waits looks whether its caller still does.
pub const WAITING_STEP: Duration = Duration::from_millis(10);
/// The kernel's ERESTARTSYS, which becomes `EINTR` or a new try, as the signal's handler asks.
const INTERRUPTED: i32 = 512;

pub struct Call<'a> {
    pub id: u64,
    pub caller: Caller,
    pub listener: &'a Listener,
    /// Starts another thread that receives calls. Says whether that worked.
    hand_over: &'a dyn Fn() -> bool,
    is_handed_over: Cell<bool>,
}

/// How a supervised call ends.
pub enum Done {
    Success,
    Number(i64),
    Opened {
        file: OwnedFd,
        close_on_exec: bool,
        executable: bool,
    },
    /// The kernel may carry it out. Only for a call whose arguments can't change.
    Resume,
    Answered,
}

impl<'a> Call<'a> {
    pub fn new(
        id: u64,
        caller: Caller,
        listener: &'a Listener,
        hand_over: &'a dyn Fn() -> bool,
    ) -> Self {
        Self { id, caller, listener, hand_over, is_handed_over: Cell::new(false) }
    }

    /// Call it before anything that can take long, so that the command's other calls go on.
    pub fn before_waiting(&self) {
        self.is_handed_over.set(self.is_handed_over.get() || (self.hand_over)());
    }

    /// Whether another thread receives the calls now.
    pub fn is_handed_over(&self) -> bool {
        self.is_handed_over.get()
    }

    /// Fails if the caller has died or has a signal to handle, which would end its wait outside.
    pub fn keep_waiting(&self) -> Result<()> {
        if !self.listener.is_waiting(self.id) {
            Err(Errno::SRCH)
        } else if self.caller.has_signal() {
            Err(Errno::from_raw_os_error(INTERRUPTED))
        } else {
            Ok(())
        }
    }

    pub fn finish(&self, done: Result<Done>) {
        let Self { id, listener, .. } = *self;
        match done {
            Ok(Done::Success) => listener.answer(id, Ok(0)),
            Ok(Done::Number(number)) => listener.answer(id, Ok(number)),
            Ok(Done::Resume) => listener.resume(id),
            Ok(Done::Answered) => {}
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
}
