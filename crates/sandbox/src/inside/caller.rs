//! The thread whose system call is being supervised.

use std::fs::File;
use std::io::{IoSlice, IoSliceMut};
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use rustix::fs::{AtFlags, OFlags, statat};
use rustix::io::{Errno, Result};
use rustix::process::{
    Pid, PidfdFlags, PidfdGetfdFlags, Resource, Signal, kill_process, pidfd_getfd, pidfd_open,
};

use super::own_proc::{self, HANDLE};
use super::processes::stat_fields;
use crate::sys;

const PATH_MAX: usize = libc::PATH_MAX as usize;
/// Divides every page size, so an aligned read of this much never runs into an unmapped page.
const CHUNK: usize = 512;

/// Its id as the supervisor sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Caller(pub i32);

impl Caller {
    pub fn bytes(self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.fill(address, &mut bytes)?;
        Ok(bytes)
    }

    pub fn string(self, address: u64) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < PATH_MAX {
            let start = text.len();
            let at = address.wrapping_add(start as u64);
            text.resize(start + CHUNK - at as usize % CHUNK, 0);
            self.fill(at, &mut text[start..])?;
            if let Some(end) = memchr::memchr(0, &text[start..]) {
                text.truncate(start + end);
                return Ok(text);
            }
        }
        Err(Errno::NAMETOOLONG)
    }

    fn fill(self, address: u64, buffer: &mut [u8]) -> Result<()> {
        let remote = RemoteIoVec { base: address as usize, len: buffer.len() };
        let pid = nix::unistd::Pid::from_raw(self.0);
        match process_vm_readv(pid, &mut [IoSliceMut::new(buffer)], &[remote]) {
            Ok(read) if read == remote.len => Ok(()),
            Ok(_) => Err(Errno::FAULT),
            // Older container profiles refuse the call, but not the file.
            Err(nix::Error::EPERM) => {
                self.memory()?.read_exact_at(buffer, address).or(Err(Errno::FAULT))
            }
            Err(error) => Err(Errno::from_raw_os_error(error as i32)),
        }
    }

    pub fn write(self, address: u64, bytes: &[u8]) -> Result<()> {
        let remote = RemoteIoVec { base: address as usize, len: bytes.len() };
        let written = process_vm_writev(
            nix::unistd::Pid::from_raw(self.0),
            &[IoSlice::new(bytes)],
            &[remote],
        );
        if written == Err(nix::Error::EPERM) {
            return self.memory()?.write_all_at(bytes, address).or(Err(Errno::FAULT));
        }
        (written == Ok(bytes.len())).then_some(()).ok_or(Errno::FAULT)
    }

    fn memory(self) -> Result<File> {
        own_proc::open(&format!("{}/mem", self.0), OFlags::RDWR).map(File::from)
    }

    /// The link in [`own_proc`] to what `fd` has open, or to the working folder for `AT_FDCWD`.
    pub fn link_to(self, fd: RawFd) -> String {
        match fd {
            libc::AT_FDCWD => format!("{}/cwd", self.0),
            _ => format!("{}/fd/{fd}", self.0),
        }
    }

    pub fn handle(self, fd: RawFd, flags: OFlags) -> Result<OwnedFd> {
        let handle = own_proc::open(&self.link_to(fd), HANDLE | flags);
        handle.map_err(|error| if error == Errno::NOENT { Errno::BADF } else { error })
    }

    /// The very socket that `fd` has open.
    pub fn socket(self, fd: RawFd) -> Result<OwnedFd> {
        pidfd_getfd(self.process()?, fd, PidfdGetfdFlags::empty())
    }

    /// A pidfd of its process.
    pub fn process(self) -> Result<OwnedFd> {
        let open = |id: Option<i32>| {
            pidfd_open(id.and_then(Pid::from_raw).ok_or(Errno::SRCH)?, PidfdFlags::empty())
        };
        open(Some(self.0))
            .or_else(|_| open(field(&self.status(), "Tgid:").and_then(|id| id.parse().ok())))
    }

    /// The ids of its process and of itself, as the command sees them.
    pub fn own_ids(self) -> Option<[String; 2]> {
        let status = self.status();
        let id = |name| Some(field(&status, name)?.rsplit('\t').next()?.to_owned());
        Some([id("NStgid:")?, id("NSpid:")?])
    }

    /// The device of its controlling terminal, which can only be one of the sandbox's own.
    pub fn terminal(self) -> Option<String> {
        let [device] = stat_fields(&own_proc::read(&format!("{}/stat", self.0))?, [7])?;
        (device != 0).then(|| format!("/dev/pts/{}", rustix::fs::minor(device)))
    }

    pub fn program(self) -> Option<PathBuf> {
        own_proc::read_link(&format!("{}/exe", self.0)).ok()
    }

    pub fn limit(self, resource: Resource) -> u64 {
        sys::limit_of(self.0, resource).unwrap_or(u64::MAX)
    }

    /// Fails as an open does if the caller can't take another descriptor.
    pub fn check_room(self) -> Result<()> {
        let is_free =
            |fd| statat(own_proc::folder(), self.link_to(fd), AtFlags::SYMLINK_NOFOLLOW).is_err();
        let limit = RawFd::try_from(self.limit(Resource::Nofile)).unwrap_or(RawFd::MAX);
        (0..limit).rev().any(is_free).then_some(()).ok_or(Errno::MFILE)
    }

    pub fn signal(self, signal: Signal) {
        let _ = Pid::from_raw(self.0).map(|pid| kill_process(pid, signal));
    }

    /// Whether this very thread will handle a signal when its call returns.
    pub fn has_signal(self) -> bool {
        let status = self.status();
        let set = |name| {
            field(&status, name).and_then(|it| u64::from_str_radix(it, 16).ok()).unwrap_or(0)
        };
        // The kernel gives a signal for the whole process to its first thread.
        let is_first = field(&status, "Tgid:") == Some(&self.0.to_string());
        (set("SigPnd:") | if is_first { set("ShdPnd:") } else { 0 }) & !set("SigBlk:") != 0
    }

    fn status(self) -> Vec<u8> {
        own_proc::read(&format!("{}/status", self.0)).unwrap_or_default()
    }
}

/// The value of a line of /proc/PID/status.
pub fn field<'s>(status: &'s [u8], name: &str) -> Option<&'s str> {
    let value =
        status.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(name.as_bytes()))?;
    Some(str::from_utf8(value).ok()?.trim())
}
