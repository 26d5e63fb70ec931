//! Installs a seccomp filter, and answers the calls that it hands over.

use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::{mem, ptr};

use rustix::io::{Errno, Result};

use super::checked;

/// Puts this process under `program`, and returns the descriptor on which its calls arrive.
pub fn install_filter(program: &[libc::sock_filter]) -> Result<OwnedFd> {
    let program =
        libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    let install = |flags: libc::c_ulong| {
        // SAFETY: the kernel only reads the program, whose length is given.
        checked(unsafe {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
        })
    };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // From Linux 5.19, a signal can't restart a call that the supervisor has begun to perform.
    let listener = match install(flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
        Err(Errno::INVAL) => install(flags),
        other => other,
    }?;
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as RawFd) })
}

/// The supervisor's end of a seccomp filter.
pub struct Listener(pub OwnedFd);

impl Listener {
    /// Asks the kernel to switch between caller and supervisor on one CPU (Linux 6.6).
    pub fn prefer_one_cpu(&self) {
        const SYNC_WAKE_UP: libc::c_ulong = 1;
        // SAFETY: this request takes a number.
        unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP)
        };
    }

    pub fn receive(&self) -> Result<libc::seccomp_notif> {
        // SAFETY: all zeros is a valid `seccomp_notif`, and what the kernel requires.
        let mut call: libc::seccomp_notif = unsafe { mem::zeroed() };
        self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call)?;
        Ok(call)
    }

    /// Whether the caller of `id` still waits for its answer.
    pub fn is_waiting(&self, mut id: u64) -> bool {
        self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id).is_ok()
    }

    /// Ends the call with `outcome`. A caller that has died needs no answer.
    pub fn answer(&self, id: u64, outcome: Result<i64>) {
        let (val, error) = outcome.map_or_else(|error| (0, -error.raw_os_error()), |val| (val, 0));
        let mut answer = libc::seccomp_notif_resp { id, val, error, flags: 0 };
        let _ = self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer);
    }

    /// Lets the kernel carry out the call, with whatever its arguments point to by then.
    pub fn resume(&self, id: u64) {
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let mut answer = libc::seccomp_notif_resp { id, val: 0, error: 0, flags };
        let _ = self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer);
    }

    /// Copies `fd` into the caller. With `finish`, its number there also ends the call.
    pub fn lend(&self, id: u64, fd: BorrowedFd, close_on_exec: bool, finish: bool) -> Result<i64> {
        let mut loan = libc::seccomp_notif_addfd {
            id,
            flags: if finish { libc::SECCOMP_ADDFD_FLAG_SEND as u32 } else { 0 },
            srcfd: fd.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut loan)
    }

    /// Copies `fd` into the caller, in the place of its descriptor `number`.
    pub fn replace(
        &self,
        id: u64,
        fd: BorrowedFd,
        number: RawFd,
        close_on_exec: bool,
    ) -> Result<()> {
        let mut loan = libc::seccomp_notif_addfd {
            id,
            flags: libc::SECCOMP_ADDFD_FLAG_SETFD as u32,
            srcfd: fd.as_raw_fd() as u32,
            newfd: number as u32,
            newfd_flags: if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut loan).map(drop)
    }

    fn control<T>(&self, request: libc::Ioctl, argument: &mut T) -> Result<i64> {
        // SAFETY: each caller above pairs a request with the structure that it takes.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), request, ptr::from_mut(argument)) })
    }
}
