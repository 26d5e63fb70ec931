//! Gives the supervisor the mask of the caller for whom it creates a file.
//!
//! `umask` can't fail outside, so it must not be supervised: a signal could interrupt it. The mask
//! is read from /proc each time instead.

use std::fs::File;
use std::os::unix::fs::FileExt;

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::process::umask;

use crate::inside::caller::{Caller, field};
use crate::inside::own_proc;

/// For the supervisor's own files.
pub const OWN_UMASK: Mode = Mode::RWXG.union(Mode::RWXO);
const MAX_OPEN: usize = 16;

/// The status files of the latest callers. Each stands for its thread even if the id is reused.
#[derive(Default)]
pub struct Umasks(Vec<(Caller, File)>);

impl Umasks {
    pub fn of(&mut self, caller: Caller) -> Result<Mode> {
        if let Some(mask) =
            self.0.iter().rfind(|(known, _)| *known == caller).and_then(|(_, it)| read(it))
        {
            return Ok(mask);
        }
        let status = File::from(own_proc::open(&format!("{}/status", caller.0), OFlags::RDONLY)?);
        let mask = read(&status).ok_or(Errno::SRCH)?;
        self.0.drain(..self.0.len().saturating_sub(MAX_OPEN));
        self.0.push((caller, status));
        Ok(mask)
    }
}

/// Only one thread at a time creates anything.
pub fn with_umask<T>(mask: Mode, create: impl FnOnce() -> T) -> T {
    umask(mask);
    let created = create();
    umask(OWN_UMASK);
    created
}

fn read(status: &File) -> Option<Mode> {
    // It is the second line, after a short name.
    let mut start = [0; 256];
    let length = status.read_at(&mut start, 0).ok()?;
    u32::from_str_radix(field(&start[..length], "Umask:")?, 8).ok().map(Mode::from_raw_mode)
}
