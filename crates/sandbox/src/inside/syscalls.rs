//! Copies a supervised call's arguments out of the caller, once, so that they can't change.

use std::os::fd::RawFd;

use libc::*;
use rustix::fs::{Mode, OFlags, RenameFlags, Timespec, Timestamps, XattrFlags};
use rustix::io::{Errno, Result};

use super::caller::Caller;
use super::filter::{ARCHITECTURE, SYS_FCHMODAT2, SYS_RENAMEAT};

const MAX_ATTRIBUTE_BYTES: u64 = 64 << 10;
const PATH_FLAGS: c_int = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH;

/// A path, and the descriptor of the folder that it starts from.
pub struct At {
    pub fd: RawFd,
    pub text: Vec<u8>,
}

/// A file that exists.
pub enum Existing {
    Path { at: At, follow: bool },
    Descriptor(RawFd),
}

pub enum Change {
    Size(u64),
    Mode(Mode),
    /// The largest number leaves one as it is.
    Owner {
        user: u32,
        group: u32,
    },
    Times(Timestamps),
    SetAttribute {
        name: Vec<u8>,
        value: Vec<u8>,
        flags: XattrFlags,
    },
    RemoveAttribute(Vec<u8>),
}

pub enum FileCall {
    Open { at: At, flags: OFlags, mode: Mode },
    MakeFolder { at: At, mode: Mode },
    MakeNode { at: At, mode: u32 },
    Symlink { target: Vec<u8>, at: At },
    Remove { at: At, is_folder: bool },
    Rename { from: At, to: At, flags: RenameFlags },
    Link { from: Existing, to: At },
    Change(Existing, Change),
}

/// A call that is supervised only where a command has no namespaces.
pub enum HostCall {
    Execute(Existing),
    /// An `lstat`, whose answer goes to this address.
    Describe {
        at: At,
        address: u64,
    },
    List {
        fd: RawFd,
        address: u64,
        room: usize,
    },
    Signal {
        target: i32,
        number: i32,
    },
    /// Looks into a process that it traces.
    Trace {
        process: i32,
    },
    /// Sets the priority, processors or limits of a process, or with `None` of several.
    Adjust {
        process: Option<u64>,
    },
    /// Asks for System V memory, semaphores or messages, or for a POSIX queue.
    SharedObject,
}

pub enum Syscall {
    File(FileCall),
    Bind {
        socket: RawFd,
        address: Vec<u8>,
    },
    Connect {
        socket: RawFd,
        address: Vec<u8>,
    },
    /// Makes a Unix socket for datagrams, or a pair whose numbers go to this address.
    DatagramSocket {
        flags: c_int,
        pair_at: Option<u64>,
    },
    /// Without a network namespace: makes any other socket.
    Socket {
        family: c_int,
        kind: c_int,
        protocol: c_int,
    },
    Listen {
        socket: RawFd,
        backlog: c_int,
    },
    Host(HostCall),
    /// Traces another process, or writes to its memory.
    Control {
        process: u64,
    },
    /// Sends this signal to every process.
    SignalAll(c_int),
    /// A call of another architecture, whose numbers mean other things.
    Foreign,
}

#[allow(non_upper_case_globals, reason = "libc's names")]
pub fn decode(caller: Caller, call: &seccomp_data, is_landlock: bool) -> Result<Syscall> {
    if is_landlock
        && call.arch == ARCHITECTURE
        && let Some(decoded) = decode_host_call(caller, call)?
    {
        return Ok(decoded);
    }
    let int = |index: usize| call.args[index] as c_int;
    let address = || match usize::try_from(int(2)) {
        Ok(length) if length <= size_of::<sockaddr_storage>() => caller.bytes(call.args[1], length),
        _ => Err(Errno::INVAL),
    };
    let flags = int(1) & (SOCK_CLOEXEC | SOCK_NONBLOCK);
    Ok(match c_long::from(call.nr) {
        _ if call.arch != ARCHITECTURE => Syscall::Foreign,
        SYS_bind => Syscall::Bind { socket: int(0), address: address()? },
        SYS_connect => Syscall::Connect { socket: int(0), address: address()? },
        SYS_socket => Syscall::DatagramSocket { flags, pair_at: None },
        SYS_socketpair => Syscall::DatagramSocket { flags, pair_at: Some(call.args[3]) },
        SYS_kill => Syscall::SignalAll(int(1)),
        SYS_ptrace => Syscall::Control { process: int(1) as u64 },
        SYS_process_vm_writev => Syscall::Control { process: int(0) as u64 },
        _ => Syscall::File(decode_file_call(caller, call)?),
    })
}

/// `None` for a call that means the same with namespaces.
#[allow(non_upper_case_globals, reason = "libc's names")]
fn decode_host_call(caller: Caller, call: &seccomp_data) -> Result<Option<Syscall>> {
    const IOPRIO_WHO_PROCESS: c_int = 1;
    let int = |index: usize| call.args[index] as c_int;
    let program =
        |fd, text: Vec<u8>, flags: c_int| match text.is_empty() && flags & AT_EMPTY_PATH != 0 {
            true => HostCall::Execute(Existing::Descriptor(fd)),
            false => HostCall::Execute(Existing::Path { at: At { fd, text }, follow: true }),
        };
    let adjust =
        |is_one: bool, index| HostCall::Adjust { process: is_one.then(|| int(index) as u64) };
    let is_stream =
        matches!(int(1) & !(SOCK_CLOEXEC | SOCK_NONBLOCK), SOCK_STREAM | SOCK_SEQPACKET);
    Ok(Some(Syscall::Host(match c_long::from(call.nr) {
        SYS_socket if int(0) != AF_UNIX || is_stream => {
            return Ok(Some(Syscall::Socket { family: int(0), kind: int(1), protocol: int(2) }));
        }
        SYS_listen => return Ok(Some(Syscall::Listen { socket: int(0), backlog: int(1) })),
        SYS_newfstatat if call.args[1] == 0 => {
            HostCall::Describe { at: At { fd: int(0), text: Vec::new() }, address: 0 }
        }
        SYS_newfstatat => HostCall::Describe {
            at: At { fd: int(0), text: caller.string(call.args[1])? },
            address: call.args[2],
        },
        #[cfg(target_arch = "x86_64")]
        SYS_lstat => HostCall::Describe {
            at: At { fd: AT_FDCWD, text: caller.string(call.args[0])? },
            address: call.args[1],
        },
        SYS_execve => program(AT_FDCWD, caller.string(call.args[0])?, 0),
        SYS_execveat => program(int(0), caller.string(call.args[1])?, int(4)),
        SYS_getdents64 => {
            HostCall::List { fd: int(0), address: call.args[1], room: int(2) as u32 as usize }
        }
        SYS_kill if int(0) != -1 => HostCall::Signal { target: int(0), number: int(1) },
        SYS_ptrace => HostCall::Trace { process: int(1) },
        SYS_prlimit64
        | SYS_sched_setaffinity
        | SYS_sched_setattr
        | SYS_sched_setparam
        | SYS_sched_setscheduler => adjust(true, 0),
        SYS_setpriority => adjust(int(0) == PRIO_PROCESS as c_int, 1),
        SYS_ioprio_set => adjust(int(0) == IOPRIO_WHO_PROCESS, 1),
        SYS_shmget | SYS_semget | SYS_msgget | SYS_mq_open => HostCall::SharedObject,
        _ => return Ok(None),
    })))
}

#[allow(non_upper_case_globals, reason = "libc's names")]
fn decode_file_call(caller: Caller, call: &seccomp_data) -> Result<FileCall> {
    let int = |index: usize| call.args[index] as c_int;
    let only =
        |index, known: c_int| Some(int(index)).filter(|it| it & !known == 0).ok_or(Errno::INVAL);
    let mode = |index: usize| Mode::from_bits_truncate(call.args[index] as u32 & 0o7777);
    let string = |index: usize| caller.string(call.args[index]);
    let here = |index| Ok(At { fd: AT_FDCWD, text: string(index)? });
    let at = |index| Ok::<_, Errno>(At { fd: int(index), text: string(index + 1)? });
    let existing = |at: Result<At>, flags: c_int| {
        at.map(|at| match at.text.is_empty() && flags & AT_EMPTY_PATH != 0 {
            true => Existing::Descriptor(at.fd),
            false => Existing::Path { at, follow: flags & AT_SYMLINK_NOFOLLOW == 0 },
        })
    };
    let descriptor = || (int(0) >= 0).then(|| Existing::Descriptor(int(0))).ok_or(Errno::BADF);
    // With no path, the times are those of the descriptor's own file.
    let timed = |flags| if call.args[1] == 0 { descriptor() } else { existing(at(0), flags) };
    let open = |at, flags: c_int, mode| FileCall::Open {
        at,
        flags: OFlags::from_bits_retain(flags as u32),
        mode,
    };
    let change = FileCall::Change;
    let owner = |index| Change::Owner { user: int(index) as u32, group: int(index + 1) as u32 };
    let set_attribute = || {
        if call.args[3] > MAX_ATTRIBUTE_BYTES {
            return Err(Errno::TOOBIG);
        }
        let value = caller.bytes(call.args[2], call.args[3] as usize)?;
        Ok(Change::SetAttribute {
            name: string(1)?,
            value,
            flags: XattrFlags::from_bits_retain(int(4) as u32),
        })
    };
    let remove_attribute = || string(1).map(Change::RemoveAttribute);
    let times = |index: usize, unit| read_times(caller, call.args[index], unit).map(Change::Times);
    let rename = |from, to, flags: c_int| FileCall::Rename {
        from,
        to,
        flags: RenameFlags::from_bits_retain(flags as u32),
    };

    Ok(match c_long::from(call.nr) {
        SYS_openat => open(at(0)?, int(2), mode(3)),
        SYS_mkdirat => FileCall::MakeFolder { at: at(0)?, mode: mode(2) },
        SYS_mknodat => FileCall::MakeNode { at: at(0)?, mode: int(2) as u32 },
        SYS_symlinkat => FileCall::Symlink { target: string(0)?, at: at(1)? },
        SYS_unlinkat => FileCall::Remove { is_folder: only(2, AT_REMOVEDIR)? != 0, at: at(0)? },
        SYS_RENAMEAT => rename(at(0)?, at(2)?, 0),
        SYS_renameat2 => rename(at(0)?, at(2)?, int(4)),
        SYS_linkat => {
            let flags = only(4, AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)?;
            let no_follow = if flags & AT_SYMLINK_FOLLOW == 0 { AT_SYMLINK_NOFOLLOW } else { 0 };
            FileCall::Link { from: existing(at(0), flags | no_follow)?, to: at(2)? }
        }
        SYS_truncate if (call.args[1] as i64) < 0 => return Err(Errno::INVAL),
        SYS_truncate => change(existing(here(0), 0)?, Change::Size(call.args[1])),
        SYS_fchmod => change(descriptor()?, Change::Mode(mode(1))),
        SYS_fchmodat => change(existing(at(0), 0)?, Change::Mode(mode(2))),
        SYS_FCHMODAT2 => change(existing(at(0), only(3, PATH_FLAGS)?)?, Change::Mode(mode(2))),
        SYS_fchown => change(descriptor()?, owner(1)),
        SYS_fchownat => change(existing(at(0), only(4, PATH_FLAGS)?)?, owner(2)),
        SYS_utimensat => change(timed(only(3, PATH_FLAGS)?)?, times(2, Some(1))?),
        SYS_setxattr => change(existing(here(0), 0)?, set_attribute()?),
        SYS_lsetxattr => change(existing(here(0), AT_SYMLINK_NOFOLLOW)?, set_attribute()?),
        SYS_fsetxattr => change(descriptor()?, set_attribute()?),
        SYS_removexattr => change(existing(here(0), 0)?, remove_attribute()?),
        SYS_lremovexattr => change(existing(here(0), AT_SYMLINK_NOFOLLOW)?, remove_attribute()?),
        SYS_fremovexattr => change(descriptor()?, remove_attribute()?),
        #[cfg(target_arch = "x86_64")]
        legacy => match legacy {
            SYS_open => open(here(0)?, int(1), mode(2)),
            SYS_creat => open(here(0)?, O_CREAT | O_WRONLY | O_TRUNC, mode(1)),
            SYS_mkdir => FileCall::MakeFolder { at: here(0)?, mode: mode(1) },
            SYS_mknod => FileCall::MakeNode { at: here(0)?, mode: int(1) as u32 },
            SYS_symlink => FileCall::Symlink { target: string(0)?, at: here(1)? },
            SYS_unlink => FileCall::Remove { at: here(0)?, is_folder: false },
            SYS_rmdir => FileCall::Remove { at: here(0)?, is_folder: true },
            SYS_rename => rename(here(0)?, here(1)?, 0),
            SYS_link => {
                FileCall::Link { from: existing(here(0), AT_SYMLINK_NOFOLLOW)?, to: here(1)? }
            }
            SYS_chmod => change(existing(here(0), 0)?, Change::Mode(mode(1))),
            SYS_chown => change(existing(here(0), 0)?, owner(1)),
            SYS_lchown => change(existing(here(0), AT_SYMLINK_NOFOLLOW)?, owner(1)),
            SYS_utime => change(existing(here(0), 0)?, times(1, None)?),
            SYS_utimes => change(existing(here(0), 0)?, times(1, Some(1000))?),
            SYS_futimesat => change(timed(0)?, times(2, Some(1000))?),
            _ => return Err(Errno::NOSYS),
        },
        #[cfg(not(target_arch = "x86_64"))]
        _ => return Err(Errno::NOSYS),
    })
}

/// Reads two times: each is seconds, then a fraction counted in `unit` nanoseconds if there is one.
fn read_times(caller: Caller, address: u64, unit: Option<i64>) -> Result<Timestamps> {
    let mut times = [Timespec { tv_sec: 0, tv_nsec: UTIME_NOW }; 2];
    if address != 0 {
        let size = if unit.is_some() { 16 } else { 8 };
        for (time, bytes) in times.iter_mut().zip(caller.bytes(address, 2 * size)?.chunks(size)) {
            let mut numbers = bytes.as_chunks().0.iter().map(|word| i64::from_ne_bytes(*word));
            time.tv_sec = numbers.next().unwrap_or(0);
            time.tv_nsec = numbers.next().unwrap_or(0).saturating_mul(unit.unwrap_or(0));
        }
    }
    Ok(Timestamps { last_access: times[0], last_modification: times[1] })
}
