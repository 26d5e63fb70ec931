//! Writes the files that the runner provides, where bubblewrap's sandbox has mounts for them.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use shellvet_host::files::{make_private, replace};

use crate::wire::{Mount, Terms, View};

pub fn provide_wrappers(terms: &Terms) -> io::Result<()> {
    for (path, mount) in &terms.root {
        if let Mount::Script(text) = mount {
            replace(path.as_ref(), text.as_bytes())?;
            fs::set_permissions(path, Permissions::from_mode(0o700))?;
        }
    }
    Ok(())
}

/// The session's commands share the folder, and each reads only the names in its own view.
pub fn provide_files(terms: &Terms, view: &View) -> io::Result<()> {
    for (name, content) in &view.files {
        let path = Path::new(&terms.folders.run).join(name);
        if !fs::read(&path).is_ok_and(|present| present == *content) {
            make_private(path.parent().unwrap_or(&path))?;
            replace(&path, content)?;
        }
    }
    view.passing_cache.iter().try_for_each(|folder| make_private(folder.as_ref()))
}
