//! Finds what in a folder is guarded where it is, or would be after a move.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::io::{Errno, Result};

use crate::guard::{Guard, Shape};

/// Each path starts inside the folder.
pub type Contents = Vec<PathBuf>;

#[derive(Clone)]
pub struct Move {
    pub guard: Arc<Guard>,
    pub from: PathBuf,
    pub to: PathBuf,
}

impl Move {
    /// `None` if the folder has more than `limit` entries.
    pub fn walk(&self, mut limit: usize) -> Result<Option<Contents>> {
        let errno = |error: std::io::Error| Errno::from_io_error(&error).unwrap_or(Errno::ACCESS);
        let (mut folders, mut found) = (vec![PathBuf::new()], Vec::new());
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(self.from.join(&folder)).map_err(errno)? {
                let Some(fewer) = limit.checked_sub(1) else { return Ok(None) };
                limit = fewer;
                let entry = entry.map_err(errno)?;
                let (inner, kind) =
                    (folder.join(entry.file_name()), entry.file_type().map_err(errno)?);
                let (old, new) = (entry.path(), self.to.join(&inner));
                if new.as_os_str().len() >= libc::PATH_MAX as usize {
                    return Err(Errno::NAMETOOLONG);
                }
                let target =
                    kind.is_symlink().then(|| fs::read_link(&old)).transpose().map_err(errno)?;
                let shape = match &target {
                    Some(target) => Shape::Link(target.as_os_str().as_bytes()),
                    None if kind.is_dir() => Shape::Folder,
                    None => Shape::File,
                };
                let is_guarded = shape.protection(&self.guard, &old).is_some()
                    || shape.protection(&self.guard, &new).is_some()
                    || self.guard.is_hidden_by_name(&old.to_string_lossy());
                found.extend(is_guarded.then(|| inner.clone()));
                folders.extend(kind.is_dir().then_some(inner));
            }
        }
        Ok(Some(found))
    }
}
