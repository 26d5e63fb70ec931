//! The folder in which one hook process leaves something for a later process.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;
use shellvet_host::files::{During, make_private};

/// A prompt may stay open for long. Past this, nothing on the shelf counts.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Shelf(PathBuf);

impl Shelf {
    pub fn in_state(root: &Path) -> Self {
        Self(root.join("calls"))
    }

    pub fn path(&self, id: &str, kind: &str) -> PathBuf {
        let id: String = id.chars().filter(char::is_ascii_alphanumeric).collect();
        self.0.join(format!("{id}.{kind}"))
    }

    pub fn put(&self, id: &str, kind: &str, item: &impl Serialize) -> io::Result<()> {
        let (path, text) = (self.path(id, kind), serde_json::to_vec(item)?);
        let write = || fs::write(&path, &text);
        let written = write().or_else(|_| make_private(&self.0).and_then(|()| write()));
        // Ids are as good as random, so this happens now and then.
        if id.ends_with('0') {
            self.sweep();
        }
        written.during(format_args!("write {}", path.display()))
    }

    pub fn get<T: DeserializeOwned>(&self, id: &str, kind: &str) -> Option<T> {
        self.get_within(id, kind, LIFETIME)
    }

    pub fn get_within<T: DeserializeOwned>(
        &self,
        id: &str,
        kind: &str,
        lifetime: Duration,
    ) -> Option<T> {
        let path = self.path(id, kind);
        (age(&path)? <= lifetime).then_some(())?;
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    fn sweep(&self) {
        for entry in self.0.read_dir().into_iter().flatten().flatten() {
            if age(&entry.path()).is_some_and(|age| age > LIFETIME) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

fn age(path: &Path) -> Option<Duration> {
    Some(path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}
