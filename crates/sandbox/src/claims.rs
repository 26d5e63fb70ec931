//! With Landlock, a session owns the names that its commands make in the host's /tmp.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

/// Programs name these outright, whatever `TMPDIR` says.
pub const SHARED_FOLDERS: &[&str] = &["/tmp", "/var/tmp", "/dev/shm"];

/// In a session's folder: below it, a link for each name that is the session's says which file.
pub const CLAIMS: &str = "claims";

/// Which of the names directly in [`SHARED_FOLDERS`] a session's commands have made.
pub struct Claims(PathBuf);

impl Claims {
    pub fn of(session: &Path) -> Self {
        Self(session.join(CLAIMS))
    }

    /// Whether what has this name now is what a command put there.
    pub fn holds(&self, path: &Path) -> bool {
        fs::read_link(self.record(path)).is_ok_and(|then| Some(then) == identity(path))
    }

    /// Call it once a command has made `path`, or removed it.
    pub fn update(&self, path: &Path, is_there: bool) {
        let record = self.record(path);
        let _ = fs::remove_file(&record);
        if let Some(identity) = identity(path).filter(|_| is_there) {
            let _ = record.parent().map(fs::create_dir_all);
            let _ = symlink(identity, record);
        }
    }

    fn record(&self, path: &Path) -> PathBuf {
        self.0.join(path.strip_prefix("/").unwrap_or(path))
    }

    pub fn all(&self) -> impl Iterator<Item = PathBuf> {
        SHARED_FOLDERS.iter().map(Path::new).flat_map(|folder| {
            let records = fs::read_dir(self.record(folder)).into_iter().flatten().flatten();
            records.map(|record| folder.join(record.file_name()))
        })
    }
}

/// An inode's number is used again, so its time of birth counts too.
fn identity(path: &Path) -> Option<PathBuf> {
    let found = fs::symlink_metadata(path).ok()?;
    let born = found.created().ok().and_then(|it| it.duration_since(std::time::UNIX_EPOCH).ok());
    Some(format!("{}-{}", found.ino(), born.unwrap_or_default().as_nanos()).into())
}
