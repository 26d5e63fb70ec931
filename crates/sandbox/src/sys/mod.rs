//! The system calls that no library wraps safely. All of shellvet's `unsafe` is here.

#![allow(unsafe_code)]

mod seccomp;

use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::{io, mem, ptr};

use libc::{c_int, c_long};
use rustix::fs::CWD;
use rustix::io::{Errno, Result};
use rustix::mount::MountAttrFlags;
use rustix::path::Arg;
use rustix::process::Pid;

pub use self::seccomp::{Listener, install_filter};

/// The error's number, or `EIO` if it has none.
pub fn errno(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}

fn checked(value: impl Into<c_long>) -> Result<c_long> {
    match value.into() {
        -1 => Err(errno(io::Error::last_os_error())),
        value => Ok(value),
    }
}

/// Forks into the new `namespaces`; `None` in the child. The caller must have one thread.
pub fn fork(namespaces: c_int) -> Result<Option<Pid>> {
    // SAFETY: with no stack and no shared memory, clone is fork, and with one thread no lock is held.
    let pid = unsafe { libc::syscall(libc::SYS_clone, namespaces | libc::SIGCHLD, 0, 0, 0, 0) };
    Ok(Pid::from_raw(checked(pid)? as i32))
}

/// Ends a forked process without running its parent's clean-up.
pub fn exit(status: i32) -> ! {
    // SAFETY: always safe.
    unsafe { libc::_exit(status) }
}

/// From now on, `signal` has no effect. For SIGCHLD, the kernel reaps children by itself.
pub fn ignore(signal: c_int) {
    // SAFETY: the value is not a handler.
    unsafe { libc::signal(signal, libc::SIG_IGN) };
}

/// From now on, `signal` makes a waiting call of the thread that gets it fail with `EINTR`.
pub fn interrupt_on(signal: c_int) {
    extern "C" fn do_nothing(_: c_int) {}
    // SAFETY: all zeros is a valid `sigaction`, and the handler touches nothing.
    unsafe {
        let action =
            libc::sigaction { sa_sigaction: do_nothing as *const () as usize, ..mem::zeroed() };
        libc::sigaction(signal, &action, ptr::null_mut());
    }
}

/// Undoes what `nohup` or a shell's `&` set for the runner, which commands would inherit.
pub fn reset_ignored_signals() {
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: the value is not a handler.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// Closes what a new process has past its standard streams, but for `kept`. Nothing that owns
/// another descriptor may be used or dropped afterwards.
pub fn close_others(kept: Option<BorrowedFd>) -> Result<()> {
    let close = |first: u32, last: u32| {
        // SAFETY: called first thing in a new program, or in a fork that never returns.
        checked(unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) })
    };
    let kept = kept.map_or(2, |fd| fd.as_raw_fd() as u32);
    if kept > 3 {
        close(3, kept - 1)?;
    }
    close(kept + 1, u32::MAX).map(drop)
}

/// Leaves `fd` open under `number` for the program that this process is about to become.
pub fn inherit_as(fd: BorrowedFd, number: RawFd) -> Result<()> {
    // SAFETY: nothing in this process owns so high a descriptor.
    checked(unsafe { libc::dup2(fd.as_raw_fd(), number) }).map(drop)
}

/// Gives this thread a copy of the mounts for itself.
pub fn unshare_mounts() -> Result<()> {
    // SAFETY: the descriptors stay shared.
    unsafe { rustix::thread::unshare_unsafe(rustix::thread::UnshareFlags::NEWNS) }
}

/// Asks for short turns on the CPU, which get this thread there sooner when it wakes (Linux 6.12).
pub fn prefer_short_turns() {
    // SAFETY: all zeros is a valid `sched_attr`, and the kernel keeps to the size that it is given.
    unsafe {
        let (mut wish, size) = (mem::zeroed::<libc::sched_attr>(), size_of::<libc::sched_attr>());
        if libc::syscall(libc::SYS_sched_getattr, 0, &mut wish, size, 0) == 0 {
            wish.sched_runtime = 100_000;
            libc::syscall(libc::SYS_sched_setattr, 0, &wish, 0);
        }
    }
}

/// The bytes that `fstat` gives for `fd`.
pub fn raw_stat(fd: BorrowedFd) -> Result<[u8; size_of::<libc::stat>()]> {
    let mut bytes = [0; size_of::<libc::stat>()];
    // SAFETY: the kernel writes one `stat`, at any alignment.
    checked(unsafe { libc::syscall(libc::SYS_fstat, fd.as_raw_fd(), &mut bytes) }).map(|_| bytes)
}

/// The soft limit of another process.
pub fn limit_of(process: i32, resource: rustix::process::Resource) -> Result<u64> {
    let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the kernel writes one `rlimit64`.
    checked(unsafe { libc::prlimit64(process, resource as _, ptr::null(), &mut limit) })?;
    Ok(limit.rlim_cur)
}

/// Makes the mount at `path` read-only, and with `deep` every mount below it.
pub fn seal_mount(path: impl Arg, deep: bool) -> Result<()> {
    let flags = if deep { libc::AT_RECURSIVE } else { 0 };
    set_mount_flags(CWD, path, flags, MountAttrFlags::MOUNT_ATTR_RDONLY)
}

/// Sets `limits` on every mount of `tree`.
pub fn limit_tree(tree: BorrowedFd, limits: MountAttrFlags) -> Result<()> {
    set_mount_flags(tree, "", libc::AT_RECURSIVE | libc::AT_EMPTY_PATH, limits)
}

fn set_mount_flags(
    from: BorrowedFd,
    path: impl Arg,
    how: c_int,
    set: MountAttrFlags,
) -> Result<()> {
    // struct mount_attr: what to set, what to clear, propagation, user namespace.
    let change = [u64::from(set.bits()), 0, 0, 0];
    path.into_with_c_str(|path| {
        let (from, path, size) = (from.as_raw_fd(), path.as_ptr(), size_of_val(&change));
        // SAFETY: both pointers outlive the call, and the size is that of `change`.
        checked(unsafe { libc::syscall(libc::SYS_mount_setattr, from, path, how, &change, size) })
            .map(drop)
    })
}

/// Switches on the loopback interface of the network namespace of `socket`.
pub fn raise_loopback(socket: BorrowedFd) -> Result<()> {
    // SAFETY: all zeros is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: this request reads one `ifreq`.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }).map(drop)
}

/// Binds to an address of any family, given as the bytes of a `sockaddr`.
pub fn bind(socket: BorrowedFd, address: &[u8]) -> Result<()> {
    let (start, length) = (address.as_ptr().cast(), address.len() as _);
    // SAFETY: the kernel copies `length` bytes, and checks them.
    checked(unsafe { libc::bind(socket.as_raw_fd(), start, length) }).map(drop)
}

/// As [`bind`].
pub fn connect(socket: BorrowedFd, address: &[u8]) -> Result<()> {
    let (start, length) = (address.as_ptr().cast(), address.len() as _);
    // SAFETY: the kernel copies `length` bytes, and checks them.
    checked(unsafe { libc::connect(socket.as_raw_fd(), start, length) }).map(drop)
}

/// Keeps lookups of hosts and users to the sources built into glibc: a static binary can crash in
/// the modules that nsswitch.conf would have it load.
pub fn use_built_in_resolver() {
    #[cfg(target_env = "gnu")]
    {
        use std::ffi::c_char;
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
        }
        static ONCE: std::sync::Once = std::sync::Once::new();
        ONCE.call_once(|| {
            for (database, sources) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
                // SAFETY: both are C strings, and every lookup waits here first.
                unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
            }
        });
    }
}
