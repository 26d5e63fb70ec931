//! The mounts of a session, worked out from where paths were found to lead. There is no I/O here.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use shellvet_host::paths::Trace;

use crate::wire::Mount;

/// The sandbox has its own of each.
pub const NEVER_WHOLE: &[&str] =
    &["/", "/proc", "/dev", "/dev/shm", "/run", "/tmp", "/var", "/var/cache"];

#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// Each path is mounted at itself, parents first; `true` if a grant can make it writable.
    pub mounts: BTreeMap<String, bool>,
    /// Hidden folders inside those mounts.
    pub(super) blanks: Vec<String>,
    /// Symlinks on the way to a mount, with their targets.
    pub links: BTreeMap<PathBuf, PathBuf>,
}

impl Layout {
    pub fn shows(&self, path: &str) -> bool {
        let nearest = Path::new(path).ancestors().filter_map(Path::to_str).find_map(|folder| {
            let is_blank = || self.blanks.iter().any(|blank| blank == folder).then_some(false);
            self.mounts.contains_key(folder).then_some(true).or_else(is_blank)
        });
        nearest == Some(true)
    }

    pub fn is_writable(&self, path: impl AsRef<Path>) -> bool {
        let mut folders = path.as_ref().ancestors().filter_map(Path::to_str);
        folders.any(|folder| self.mounts.get(folder) == Some(&true))
    }

    /// Whether no command can change where the traced path leads, or what is there.
    pub fn is_out_of_reach(&self, trace: &Trace) -> bool {
        !self.is_steerable(trace) && !self.is_writable(&trace.end)
    }

    /// Shows what a path leads to. Returns that place if it takes a mount of its own.
    pub(super) fn add(&mut self, trace: Trace, exists: bool, writable: bool) -> Option<String> {
        if self.is_steerable(&trace) {
            return None;
        }
        let end = trace.end.into_os_string().into_string().ok()?;
        let needs_mount = !self.is_writable(&end) && !NEVER_WHOLE.contains(&end.as_str());
        self.links.extend(trace.links.into_iter().filter(|_| exists || !needs_mount));
        (needs_mount && exists).then(|| {
            self.mounts.entry(end.clone()).or_insert(writable);
            end
        })
    }

    /// Drops what another mount already gives.
    pub(super) fn settle(&mut self) {
        for (path, writable) in std::mem::take(&mut self.mounts) {
            if !self.is_writable(&path) && (writable || !self.shows(&path)) {
                self.mounts.insert(path, writable);
            }
        }
        let links = std::mem::take(&mut self.links).into_iter();
        self.links = links.filter(|(link, _)| !self.shows(&link.to_string_lossy())).collect();
    }

    /// All of the session's root, in the order of making. `own` are the runner's folders there.
    pub(super) fn root(
        &self,
        own: Vec<(OsString, Mount)>,
        home: &str,
        scratchpad: &str,
    ) -> Vec<(OsString, Mount)> {
        let mut root = own;
        root.extend(self.blanks.iter().map(|path| (path.into(), Mount::Blank)));
        let host = |(path, &writable): (&String, _)| {
            (path.into(), Mount::Host { source: path.into(), writable })
        };
        root.extend(self.mounts.iter().map(host));
        root.sort_by(|a, b| a.0.cmp(&b.0));
        root.extend(self.links.iter().map(|(link, to)| (link.into(), Mount::Link(to.into()))));
        root.extend((!self.shows(home)).then(|| (home.into(), Mount::Folder)));
        root.push((scratchpad.into(), Mount::Folder));
        if !root.iter().any(|(path, _)| Path::new(path).starts_with("/var/tmp")) {
            root.push(("/var/tmp".into(), Mount::Link(scratchpad.into())));
        }
        root
    }

    /// A command may have made a link on the way, to choose what the next sandbox shows.
    pub(super) fn is_steerable(&self, trace: &Trace) -> bool {
        trace.links.iter().any(|(link, _)| self.is_writable(link))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leading_to(end: &str, links: &[(&str, &str)]) -> Trace {
        Trace { end: end.into(), links: links.iter().map(|(a, b)| (a.into(), b.into())).collect() }
    }

    #[test]
    fn only_what_no_other_mount_gives_is_mounted() {
        let mut layout = Layout::default();
        layout.add(leading_to("/app", &[]), true, true);
        for (end, links, exists) in [
            ("/usr", &[][..], true),
            ("/usr/bin", &[("/bin", "usr/bin")], true),
            ("/app/tools", &[], true),
            ("/home/me/private", &[("/app/data", "/home/me/private")], true),
            ("/missing", &[("/to-missing", "missing")], false),
            ("/run", &[], true),
        ] {
            layout.add(leading_to(end, links), exists, false);
        }
        layout.settle();
        assert_eq!(layout.mounts, [("/app".into(), true), ("/usr".into(), false)].into());
        assert_eq!(layout.links, [("/bin".into(), "usr/bin".into())].into());
        assert!(layout.shows("/usr/lib") && !layout.shows("/home/me/private"));
    }
}
