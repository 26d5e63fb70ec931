//! Copies a supervised call's arguments out of the caller, once, so that they can't change.

use std::os::fd::RawFd;

use libc::*;
use rustix::fs::{Mode, OFlags, RenameFlags, Timespec, Timestamps, XattrFlags};
use rustix::io::{Errno, Result};

use super::caller::Caller;
use super::filter::SYS_FCHMODAT2;

#[cfg(target_arch = "x86_64")]
pub const SYS_RENAMEAT: c_long = 264;
#[cfg(target_arch = "aarch64")]
pub const SYS_RENAMEAT: c_long = 38;
const MAX_ATTRIBUTE_BYTES: u64 = 64 << 10;

/// A path, and the descriptor of the folder that it starts from.
pub struct At {
    pub fd: RawFd,
    pub text: Vec<u8>,
}

/// A file that exists.
pub enum Subject {
    Path { at: At, follow: bool },
    Descriptor(RawFd),
}

pub enum Change {
    Size(u64),
    Mode(Mode),
    Times(Timestamps),
    SetAttribute { name: Vec<u8>, value: Vec<u8>, flags: XattrFlags },
    RemoveAttribute(Vec<u8>),
}

pub enum Syscall {
    Open { at: At, flags: OFlags, mode: Mode },
    MakeFolder { at: At, mode: Mode },
    MakeNode { at: At, mode: u32 },
    Symlink { target: Vec<u8>, at: At },
    Remove { at: At, is_folder: bool },
    Rename { from: At, to: At, flags: RenameFlags },
    Link { from: Subject, to: At },
    Change { subject: Subject, change: Change },
    Bind { socket: RawFd, address: Vec<u8> },
    Connect { socket: RawFd, address: Vec<u8> },
    Umask(Mode),
}

#[allow(non_upper_case_globals, reason = "libc's names")]
pub fn decode(caller: Caller, call: &seccomp_data) -> Result<Syscall> {
    let int = |index: usize| call.args[index] as c_int;
    let mode = |index: usize| Mode::from_bits_truncate(call.args[index] as u32 & 0o7777);
    let string = |index: usize| caller.string(call.args[index]);
    let here = |index| Ok(At { fd: AT_FDCWD, text: string(index)? });
    let at = |index| Ok::<_, Errno>(At { fd: int(index), text: string(index + 1)? });
    let subject = |at: Result<At>, flags: c_int| {
        at.map(|at| match at.text.is_empty() && flags & AT_EMPTY_PATH != 0 {
            true => Subject::Descriptor(at.fd),
            false => Subject::Path { at, follow: flags & AT_SYMLINK_NOFOLLOW == 0 },
        })
    };
    let open = |at, flags: c_int, mode| Syscall::Open {
        at,
        flags: OFlags::from_bits_retain(flags as u32),
        mode,
    };
    let change = |subject, change| Syscall::Change { subject, change };
    let set_attribute = || {
        if call.args[3] > MAX_ATTRIBUTE_BYTES {
            return Err(Errno::TOOBIG);
        }
        let value = caller.bytes(call.args[2], call.args[3] as usize)?;
        let flags = XattrFlags::from_bits_retain(int(4) as u32);
        Ok(Change::SetAttribute { name: string(1)?, value, flags })
    };
    let remove_attribute = || string(1).map(Change::RemoveAttribute);
    let address = || match usize::try_from(int(2)) {
        Ok(length) if length <= size_of::<sockaddr_storage>() => caller.bytes(call.args[1], length),
        _ => Err(Errno::INVAL),
    };
    let times = |index: usize, unit| read_times(caller, call.args[index], unit).map(Change::Times);
    let no_flags = RenameFlags::empty();

    Ok(match c_long::from(call.nr) {
        SYS_openat => open(at(0)?, int(2), mode(3)),
        SYS_mkdirat => Syscall::MakeFolder { at: at(0)?, mode: mode(2) },
        SYS_mknodat => Syscall::MakeNode { at: at(0)?, mode: int(2) as u32 },
        SYS_symlinkat => Syscall::Symlink { target: string(0)?, at: at(1)? },
        SYS_unlinkat => Syscall::Remove { at: at(0)?, is_folder: int(2) & AT_REMOVEDIR != 0 },
        SYS_RENAMEAT => Syscall::Rename { from: at(0)?, to: at(2)?, flags: no_flags },
        SYS_renameat2 => {
            let flags = RenameFlags::from_bits_retain(int(4) as u32);
            Syscall::Rename { from: at(0)?, to: at(2)?, flags }
        }
        SYS_linkat => {
            let no_follow = if int(4) & AT_SYMLINK_FOLLOW == 0 { AT_SYMLINK_NOFOLLOW } else { 0 };
            Syscall::Link { from: subject(at(0), int(4) | no_follow)?, to: at(2)? }
        }
        SYS_truncate => change(subject(here(0), 0)?, Change::Size(call.args[1])),
        SYS_fchmod => change(Subject::Descriptor(int(0)), Change::Mode(mode(1))),
        SYS_fchmodat => change(subject(at(0), 0)?, Change::Mode(mode(2))),
        SYS_FCHMODAT2 => change(subject(at(0), int(3))?, Change::Mode(mode(2))),
        SYS_utimensat => change(subject(at(0), int(3))?, times(2, Some(1))?),
        SYS_setxattr => change(subject(here(0), 0)?, set_attribute()?),
        SYS_lsetxattr => change(subject(here(0), AT_SYMLINK_NOFOLLOW)?, set_attribute()?),
        SYS_fsetxattr => change(Subject::Descriptor(int(0)), set_attribute()?),
        SYS_removexattr => change(subject(here(0), 0)?, remove_attribute()?),
        SYS_lremovexattr => change(subject(here(0), AT_SYMLINK_NOFOLLOW)?, remove_attribute()?),
        SYS_fremovexattr => change(Subject::Descriptor(int(0)), remove_attribute()?),
        SYS_bind => Syscall::Bind { socket: int(0), address: address()? },
        SYS_connect => Syscall::Connect { socket: int(0), address: address()? },
        SYS_umask => Syscall::Umask(mode(0)),
        #[cfg(target_arch = "x86_64")]
        legacy => match legacy {
            SYS_open => open(here(0)?, int(1), mode(2)),
            SYS_creat => open(here(0)?, O_CREAT | O_WRONLY | O_TRUNC, mode(1)),
            SYS_mkdir => Syscall::MakeFolder { at: here(0)?, mode: mode(1) },
            SYS_mknod => Syscall::MakeNode { at: here(0)?, mode: int(1) as u32 },
            SYS_symlink => Syscall::Symlink { target: string(0)?, at: here(1)? },
            SYS_unlink => Syscall::Remove { at: here(0)?, is_folder: false },
            SYS_rmdir => Syscall::Remove { at: here(0)?, is_folder: true },
            SYS_rename => Syscall::Rename { from: here(0)?, to: here(1)?, flags: no_flags },
            SYS_link => {
                Syscall::Link { from: subject(here(0), AT_SYMLINK_NOFOLLOW)?, to: here(1)? }
            }
            SYS_chmod => change(subject(here(0), 0)?, Change::Mode(mode(1))),
            SYS_utime => change(subject(here(0), 0)?, times(1, None)?),
            SYS_utimes => change(subject(here(0), 0)?, times(1, Some(1000))?),
            SYS_futimesat => change(subject(at(0), 0)?, times(2, Some(1000))?),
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
