//! Where a session's own files are. With mounts, those paths are fixed. With Landlock they are
//! real folders.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use shellvet_host::files::{During, make_private, random_name, remove_all};
use shellvet_host::state::private_folder_in;

use crate::claims::{CLAIMS, Claims, SHARED_FOLDERS};

/// The paths by which commands know them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OwnFolders {
    /// For a command, the files that the runner provides.
    pub run: String,
    /// The workspace's private package caches.
    pub cache: String,
    /// It is first on `PATH`, and holds small scripts that stand before real programs.
    pub wrappers: String,
    /// With Landlock, the folder on the host that holds all that ends with the session.
    pub session: Option<String>,
}

impl OwnFolders {
    pub fn mounted() -> Self {
        use crate::wire::{CACHE_FOLDER, RUN_FOLDER, WRAPPER_FOLDER};
        let [run, cache, wrappers] = [RUN_FOLDER, CACHE_FOLDER, WRAPPER_FOLDER].map(str::to_owned);
        Self { run, cache, wrappers, session: None }
    }

    /// Without a lasting `cache`, the session has its own. Nothing is made yet but the parent.
    pub fn on_host(workspace: &str, cache: Option<&Path>) -> io::Result<Self> {
        let mut places = SHARED_FOLDERS.iter().filter(|folder| **folder != workspace);
        let parent = places.find_map(|folder| private_folder_in(folder, "sessions").ok());
        let parent = parent.ok_or_else(|| io::Error::other("it needs a writable /tmp"))?;
        let session = format!("{}/{}", parent.display(), random_name(4)?);
        Ok(Self {
            run: format!("{session}/run"),
            cache: cache.and_then(Path::to_str).map_or(format!("{session}/cache"), str::to_owned),
            wrappers: format!("{session}/bin"),
            session: Some(session),
        })
    }

    /// Whether `path` is in the session's folder, or below a name that it has made in a shared one.
    pub fn is_sessions(&self, path: &Path) -> bool {
        self.session.as_ref().is_some_and(|session| {
            let claims = Claims::of(session.as_ref());
            path.starts_with(session) || path.ancestors().any(|it| claims.holds(it))
        })
    }

    pub fn scratchpad(&self) -> Option<String> {
        self.session.as_ref().map(|session| format!("{session}/tmp"))
    }
}

/// The runner holds this for as long as the session lasts.
pub struct Lease {
    lock: File,
    folder: PathBuf,
}

impl Lease {
    /// Makes the session's folder, if it has one. Also clears away the sessions that have ended.
    pub fn take(folders: &OwnFolders) -> io::Result<Option<Self>> {
        let Some(folder) = folders.session.as_ref().map(PathBuf::from) else { return Ok(None) };
        let others = fs::read_dir(folder.parent().unwrap_or(&folder)).into_iter().flatten();
        others.flatten().for_each(|other| _ = clear_if_ended(&other.path()));
        make_private(&folder).during(format_args!("make {}", folder.display()))?;
        let lock = File::open(&folder)?;
        lock.lock()?;
        for inner in [CLAIMS, "run", "bin", "tmp"] {
            make_private(&folder.join(inner))?;
        }
        Ok(Some(Self { lock, folder }))
    }

    /// A cleaner of /tmp may have removed the folder.
    pub fn is_intact(&self) -> bool {
        self.lock.metadata().is_ok_and(|it| it.nlink() > 0) && self.folder.join(CLAIMS).exists()
    }
}

/// Removes a session's folder and its names in the shared folders. `false` while it has a runner.
pub fn clear_if_ended(session: &Path) -> bool {
    // A folder without claims is still being made, and may not be locked yet.
    let Ok(folder) = File::open(session.join(CLAIMS)).and_then(|_| File::open(session)) else {
        return true;
    };
    if folder.try_lock_shared().is_err() {
        return false;
    }
    let claims = Claims::of(session);
    for (number, path) in claims.all().filter(|path| claims.holds(path)).enumerate() {
        // A move frees the name at once, however large a folder is.
        if fs::rename(&path, session.join(number.to_string())).is_err() {
            let _ = fs::remove_file(&path).or_else(|_| remove_all(&path));
        }
    }
    let _ = remove_all(session);
    true
}
