//! The files in /etc that only root can read. Root owns them, so it needs no capability for that.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// They are looked for once. For any other user there are none.
#[derive(Clone, Debug, Default)]
pub struct RootsFiles(Arc<OnceLock<Vec<PathBuf>>>);

impl RootsFiles {
    /// The search takes longer than anything else in the start of a session.
    pub fn find_ahead(&self) {
        if rustix::process::geteuid().is_root() {
            let own = self.clone();
            let _ = std::thread::Builder::new().spawn(move || own.get().len());
        }
    }

    pub fn get(&self) -> &[PathBuf] {
        self.0.get_or_init(|| {
            let mut found = Vec::new();
            if rustix::process::geteuid().is_root() {
                find_private(Path::new("/etc"), 2, &mut found);
            }
            found
        })
    }
}

/// The entries that other users can't read, down to `depth` levels.
fn find_private(folder: &Path, depth: u32, found: &mut Vec<PathBuf>) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())) {
        match entry.metadata() {
            Ok(it) if it.mode() & 0o004 == 0 => found.push(entry.path()),
            Ok(it) if it.is_dir() && depth > 1 => find_private(&entry.path(), depth - 1, found),
            _ => {}
        }
    }
}
