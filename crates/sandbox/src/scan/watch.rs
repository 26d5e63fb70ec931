//! Which entries of the watched folders have been made, removed or renamed.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::mount_table;

pub struct Watch {
    events: OwnedFd,
    paths: HashMap<i32, Arc<Path>>,
    ids: HashMap<Arc<Path>, i32>,
    /// Every folder that was added is really watched.
    complete: bool,
}

impl Watch {
    pub fn new() -> Option<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self { events, paths: HashMap::new(), ids: HashMap::new(), complete: true })
    }

    /// False for good once the kernel is out of watches, or a folder is on a shared disk.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    pub fn add(&mut self, folder: &Path) {
        if !self.complete {
            return;
        }
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let flags = names | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
        match inotify::add_watch(&self.events, folder, flags) {
            Ok(id) => {
                let path = Arc::<Path>::from(folder);
                // A folder that has moved keeps its watch.
                if let Some(old) = self.paths.insert(id, path.clone()) {
                    self.ids.remove(&old);
                }
                if let Some(old) = self.ids.insert(path, id) {
                    self.paths.remove(&old);
                }
                self.complete = mount_table::is_local(folder);
            }
            // The index notices these itself.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => {}
            Err(_) => self.complete = false,
        }
    }

    pub fn remove(&mut self, folder: &Path) {
        if let Some(id) = self.ids.remove(folder) {
            self.paths.remove(&id);
            let _ = inotify::remove_watch(&self.events, id);
        }
    }

    /// The entries that have changed since the last time; `None` if some may have been missed.
    pub fn changes(&mut self) -> Option<BTreeSet<PathBuf>> {
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let mut reader = inotify::Reader::new(&self.events, &mut buffer);
        let mut changed = BTreeSet::new();
        loop {
            let event = match reader.next() {
                Err(Errno::AGAIN) => return self.complete.then_some(changed),
                other => other.ok()?,
            };
            if event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT) {
                return None;
            } else if let (Some(folder), Some(name)) =
                (self.paths.get(&event.wd()), event.file_name())
            {
                changed.insert(folder.join(OsStr::from_bytes(name.to_bytes())));
            }
        }
    }
}
