//! The locks under which a name is checked, recorded and changed in one step.
//!
//! Each writable folder has a file to lock. Whoever opens it also opens those of the folders above
//! and below that are in use, so sessions share a lock only if they can change the same files.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use rustix::fs::OFlags;
use shellvet_host::state::key_of;

use crate::disk::Disk;

/// Deeper folders share the lock of the one above them, since a file's name has a limit.
const MAX_DEPTH: usize = 30;

/// In the order in which they are taken.
#[derive(Default)]
pub struct Locks(Vec<File>);

/// Dropping it unlocks.
pub struct Held<'a>(&'a [File]);

impl Locks {
    /// The locks for the folders `roots`. Their files are in the folder `state`.
    pub fn open(disk: &Disk, state: &Path, roots: &[String]) -> io::Result<Self> {
        let folder = Disk::from(disk.private_folder(&state.join("locks"))?);
        let mut files = BTreeMap::new();
        for name in roots.iter().map(|root| name_of(root)) {
            let file = folder.open(name.as_ref(), OFlags::RDWR | OFlags::CREATE)?;
            // This says "in use" for as long as the file is open. It doesn't exclude `flock`.
            fcntl(&file, FcntlArg::F_OFD_SETLK(&first_byte(libc::F_RDLCK)))?;
            files.insert(name, file);
        }
        let own: Vec<_> = files.keys().cloned().collect();
        for name in folder.names("".as_ref())?.into_iter().filter_map(|it| it.into_string().ok()) {
            let is_related = own.iter().any(|own| name.starts_with(own) || own.starts_with(&name));
            if is_related
                && !own.contains(&name)
                && let Ok(file) = folder.open(name.as_ref(), OFlags::RDWR)
            {
                let mut other = first_byte(libc::F_WRLCK);
                fcntl(&file, FcntlArg::F_OFD_GETLK(&mut other))?;
                files.extend((other.l_type != libc::F_UNLCK as i16).then_some((name, file)));
            }
        }
        Ok(Self(files.into_values().collect()))
    }

    /// Calls `before_waiting` first if somebody else holds one.
    pub fn hold(&self, mut before_waiting: impl FnMut()) -> io::Result<Held<'_>> {
        let mut held = Held(&[]);
        for (index, file) in self.0.iter().enumerate() {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    before_waiting();
                    file.lock()?;
                }
                taken => taken?,
            }
            held.0 = &self.0[..=index];
        }
        Ok(held)
    }

    /// A number that is still the same if no name has arrived in these folders meanwhile.
    pub fn arrivals(&self) -> u64 {
        self.0.iter().map(count).fold(0, u64::wrapping_add)
    }
}

impl Held<'_> {
    /// Call it whenever a name is made.
    pub fn count_arrival(&self) -> io::Result<()> {
        self.0
            .iter()
            .try_for_each(|it| it.write_all_at(&count(it).wrapping_add(1).to_ne_bytes(), 0))
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.iter().for_each(|file| drop(file.unlock()));
    }
}

fn count(file: &File) -> u64 {
    let mut bytes = [0; 8];
    let _ = file.read_at(&mut bytes, 0);
    u64::from_ne_bytes(bytes)
}

/// It starts with the name for each folder above `root`.
fn name_of(root: &str) -> String {
    root.split('/').take(MAX_DEPTH).map(|part| key_of(part)[24..].to_owned()).collect()
}

fn first_byte(kind: libc::c_int) -> libc::flock {
    libc::flock { l_type: kind as i16, l_whence: 0, l_start: 0, l_len: 1, l_pid: 0 }
}
