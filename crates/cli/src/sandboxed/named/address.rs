//! Where named sessions listen: in the state folder, which only its owner can enter, and which no
//! sandboxed command sees.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use shellvet_host::files::make_private;
use shellvet_host::state::{self, key_of};
use shellvet_sandbox::AsyncChannel;

use super::messages::Line;

pub struct Sockets(File);

pub fn key(workspace: &str, name: &str) -> String {
    key_of(&format!("{workspace}\0{name}"))
}

impl Sockets {
    pub fn open() -> io::Result<Self> {
        let folder = state::root()?.join("sessions");
        File::open(&folder)
            .or_else(|_| make_private(&folder).and_then(|()| File::open(&folder)))
            .map(Self)
    }

    pub fn keys(&self) -> io::Result<Vec<String>> {
        fs::read_dir(self.path(""))?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    pub fn connect(&self, key: &str) -> io::Result<Line> {
        AsyncChannel::adopt(UnixStream::connect(self.path(key))?.into()).map(Line)
    }

    /// If no session listens at `key`, gives `start` the socket for a new one.
    pub fn connect_or(
        &self,
        key: &str,
        start: impl FnOnce(UnixListener) -> io::Result<()>,
    ) -> io::Result<Line> {
        self.connect(key).or_else(|_| {
            self.locked(|| {
                self.connect(key).or_else(|_| {
                    let _ = fs::remove_file(self.path(key));
                    start(UnixListener::bind(self.path(key))?).and_then(|()| self.connect(key))
                })
            })
        })
    }

    /// Removes the socket at `key`, unless a session listens there.
    pub fn tidy(&self, key: &str) {
        let _ = self
            .locked(|| self.connect(key).map(drop).or_else(|_| fs::remove_file(self.path(key))));
    }

    fn locked<T>(&self, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        self.0.lock()?;
        let outcome = work();
        self.0.unlock().and(outcome)
    }

    /// A socket's path may have only about a hundred bytes.
    fn path(&self, key: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{key}", self.0.as_raw_fd()).into()
    }
}
