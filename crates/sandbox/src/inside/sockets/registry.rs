//! Which sockets are a session's own. Each supervisor announces its own by a lock on one file,
//! which ends when the supervisor does.

use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use nix::fcntl::{FcntlArg, fcntl};
use rustix::io::{Errno, Result};

#[derive(Clone)]
pub struct Registry(pub Arc<File>);

impl Registry {
    pub fn announce(&self, id: impl Hash) -> Result<()> {
        let locked = fcntl(&*self.0, FcntlArg::F_SETLK(&byte_for(id, libc::F_RDLCK)));
        locked.map(drop).or(Err(Errno::NOLCK))
    }

    pub fn withdraw(&self, id: impl Hash) {
        let _ = fcntl(&*self.0, FcntlArg::F_SETLK(&byte_for(id, libc::F_UNLCK)));
    }

    /// Whether another supervisor has announced `id`. A process doesn't see its own locks.
    pub fn has(&self, id: impl Hash) -> bool {
        let mut other = byte_for(id, libc::F_WRLCK);
        fcntl(&*self.0, FcntlArg::F_GETLK(&mut other)).is_ok()
            && other.l_type != libc::F_UNLCK as i16
    }
}

fn byte_for(id: impl Hash, kind: libc::c_int) -> libc::flock {
    let place = BuildHasherDefault::<DefaultHasher>::new().hash_one(id) >> 2;
    libc::flock { l_type: kind as i16, l_whence: 0, l_start: place as i64, l_len: 1, l_pid: 0 }
}
