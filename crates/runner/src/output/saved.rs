//! Long outputs in the scratchpad. The oldest make room for new ones, and most of it stays free.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex};

use rustix::fs::{AtFlags, OFlags, fstatvfs, unlinkat};
use shellvet_host::files::random_name;
use shellvet_host::lock;
use shellvet_sandbox::Scratchpad;

/// The scratchpad is memory, so only this much of one output is saved.
const MAX_BYTES: u64 = 64 << 20;
const MAX_FILES: usize = 200;

/// The names of a session's saved outputs, oldest first.
#[derive(Clone, Default)]
pub struct SavedOutputs(Arc<Mutex<VecDeque<String>>>);

/// Where one command's long output goes.
#[derive(Clone)]
pub struct Saving {
    pub scratchpad: Scratchpad,
    pub earlier: SavedOutputs,
    /// Another call can follow, and read what was saved.
    pub lasts: bool,
}

impl Saving {
    /// A new file, the path by which commands know it, and how many bytes it may take.
    pub fn create(&self) -> io::Result<(File, String, u64)> {
        let (Scratchpad { disk, path }, mut names) = (&self.scratchpad, lock(&self.earlier.0));
        let space = fstatvfs(disk)?;
        let share = space.f_blocks * space.f_frsize / 4;
        let size =
            |name: &String| disk.node(name.as_ref()).ok().flatten().map_or(0, |node| node.size);
        let (room, mut taken) = ((share / 2).min(MAX_BYTES), names.iter().map(size).sum::<u64>());
        while (taken + room > share || names.len() >= MAX_FILES)
            && let Some(oldest) = names.pop_front()
        {
            taken = taken.saturating_sub(size(&oldest));
            let _ = unlinkat(disk, oldest, AtFlags::empty());
        }
        // Commands can write to the folder, so the file must be a new one.
        let name = format!("shellvet-output-{}.txt", random_name(6)?);
        let file = disk.open(name.as_ref(), OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
        let (space, path) = (fstatvfs(disk)?, format!("{path}/{name}"));
        names.push_back(name);
        Ok((file, path, room.min(space.f_bavail * space.f_frsize / 4)))
    }
}
