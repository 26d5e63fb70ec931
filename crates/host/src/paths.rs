//! Where a path leads on this machine.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use shellvet_policy::paths::below;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

pub fn is_within(folder: &str, path: &str) -> bool {
    below(folder, path).is_some()
}

/// `path` with its symlinks resolved, if it exists and is UTF-8.
pub fn real_path(path: impl AsRef<Path>) -> Option<String> {
    fs::canonicalize(path).ok()?.into_os_string().into_string().ok()
}

/// Where a path leads, even if nothing is there yet.
pub struct Trace {
    pub end: PathBuf,
    /// The symlinks on the way, each with its target as written.
    pub links: Vec<(PathBuf, PathBuf)>,
}

/// Follows the symlinks of the absolute `path`, dangling ones too.
pub fn trace(path: &Path) -> Trace {
    Tracer::default().trace(path)
}

/// Traces many paths at one moment, and looks only once at each name on their ways.
#[derive(Default)]
pub struct Tracer(HashMap<OsString, Result<PathBuf, ErrorKind>>);

impl Tracer {
    /// As [`trace`].
    pub fn trace(&mut self, path: &Path) -> Trace {
        let parts = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let (mut end, mut links, mut rest) = (PathBuf::new(), Vec::new(), parts(path));
        // Nothing below a missing folder can be a link.
        let mut missing: Option<PathBuf> = None;
        while let Some(part) = rest.pop() {
            if part == ".." {
                end.pop();
            } else if part != "." {
                end.push(part);
                if links.len() == MAX_LINKS
                    || missing.as_ref().is_some_and(|it| end.starts_with(it))
                {
                    continue;
                }
                let read = || fs::read_link(&end).map_err(|error| error.kind());
                match self.0.entry(end.clone().into()).or_insert_with(read) {
                    Ok(target) => {
                        rest.extend(parts(target));
                        links.push((end.clone(), target.clone()));
                        end.pop();
                    }
                    Err(ErrorKind::NotFound) => missing = Some(end.clone()),
                    Err(_) => {}
                }
            }
        }
        Trace { end, links }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_trace_follows_links_whether_or_not_their_targets_exist() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        symlink("missing/file", top.join("dangling")).unwrap();
        symlink("loop", top.join("loop")).unwrap();
        let traced = trace(&top.join("nowhere/../dangling"));
        assert_eq!((traced.end, traced.links.len()), (top.join("missing/file"), 1));
        assert_eq!(trace(&top.join("loop")).links.len(), MAX_LINKS);
    }
}
