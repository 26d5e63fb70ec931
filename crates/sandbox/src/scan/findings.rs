//! Follows each file that must be hidden or protected to its other names.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::{DirEntryExt, FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use shellvet_host::files::{Stamp, read_regular};
use shellvet_host::paths::{Trace, trace};
use shellvet_policy::paths::names::{self, Hide, Kind};

use crate::git::config;
use crate::guard::Pins;
use crate::plan::Plan;

/// Why a path may have to be hidden.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Name(Hide),
    /// The policy says so, or it is a credential.
    Denied,
    /// A folder that could hold anything.
    Unreadable,
}

pub struct Candidate {
    pub reason: Reason,
    pub metadata: Metadata,
}

impl Candidate {
    /// A folder's mask holds whatever happens inside it.
    pub fn stamp(&self) -> Stamp {
        match self.metadata.is_dir() {
            true => Stamp { inode: self.metadata.ino(), ..Stamp::default() },
            false => Stamp::of(&self.metadata),
        }
    }
}

/// Which list of [`Pins`] a path goes to.
#[derive(Clone, Copy)]
pub enum Pin {
    Secret,
    Launcher,
}

pub struct Findings<'a> {
    plan: &'a Plan,
    pub candidates: BTreeMap<OsString, Candidate>,
    pub pins: Pins,
    pub protected: Vec<OsString>,
}

impl<'a> Findings<'a> {
    pub fn new(plan: &'a Plan, pins: Pins) -> Self {
        Self { plan, candidates: BTreeMap::new(), pins, protected: Vec::new() }
    }

    pub fn hide(&mut self, path: &Path, reason: Reason) {
        let layout = &self.plan.layout;
        match fs::symlink_metadata(path) {
            Ok(metadata) if metadata.is_symlink() => {
                let target = trace(path).end;
                // Such a name is protected anyway, and free once it is committed.
                let inner = target
                    .strip_prefix(&self.plan.terms.bounds.workspace)
                    .ok()
                    .and_then(Path::to_str);
                let kind = inner.and_then(names::protected).map(|found| found.guarded.kind);
                if kind != Some(Kind::Secret) || reason == Reason::Denied {
                    self.pin_target(path, Pin::Secret);
                }
                if !target.is_symlink() && layout.shows(&target.to_string_lossy()) {
                    self.hide(&target, reason);
                }
            }
            // A folder called `.env` is a Python environment.
            Ok(metadata) if matches!(reason, Reason::Name(_)) && metadata.is_dir() => {}
            Ok(metadata) if metadata.file_type().is_char_device() => {}
            Ok(metadata) => {
                self.candidates.insert(path.into(), Candidate { reason, metadata });
            }
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            // A command could unlock the folder that keeps us out, so that is hidden instead.
            Err(_) => {
                if let Some(parent) = path.parent().filter(|it| layout.is_writable(it)) {
                    self.hide(parent, Reason::Unreadable);
                }
            }
        }
    }

    /// For a link that is protected by its own name.
    pub fn pin_target(&mut self, link: &Path, pin: Pin) {
        if let Ok(target) = fs::read_link(link) {
            self.pin(&link.with_file_name(target), pin);
        }
    }

    /// Protects what `path` leads to, and the links on the way.
    pub fn pin(&mut self, path: &Path, pin: Pin) {
        let Trace { end, links } = trace(path);
        if end.is_file() {
            self.protected.push(end.clone().into());
        }
        let workspace = Path::new(&self.plan.terms.bounds.workspace);
        // A link on the way is protected as the start of the path that goes through it.
        let ways = links.into_iter().map(|(link, _)| link.join("*"));
        let paths = ways
            .chain([end])
            .filter(|it| !workspace.starts_with(it) && self.plan.layout.is_writable(it));
        match pin {
            Pin::Secret => &mut self.pins.secrets,
            Pin::Launcher => &mut self.pins.launchers,
        }
        .extend(paths.map(|path| path.to_string_lossy().into_owned()));
    }

    /// Hooks and settings that the workspace's repository keeps under other names.
    pub fn pin_git_launchers(&mut self, users_hooks: Option<&Path>) {
        let Some(repository) = &self.plan.repository else { return };
        let (top, common) = (Path::new(&repository.top), Path::new(&repository.common));
        let (hooks, settings) = (common.join("hooks"), common.join("config"));
        let entries =
            fs::read_dir(&hooks).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut launchers: Vec<_> =
            entries.filter(|it| it.extension().is_none_or(|end| end != "sample")).collect();
        launchers.extend([hooks, settings.clone()].into_iter().filter(|path| path.is_symlink()));
        launchers.extend(users_hooks.map(|folder| top.join(folder)));
        let text = read_regular(&settings, config::MAX_BYTES).unwrap_or_default();
        for setting in config::parse(&text).unwrap_or_default() {
            if setting.key == "core.hookspath" {
                let folder = top.join(&setting.value);
                // Husky's hooks run the scripts in the folder above them.
                launchers.push(
                    folder.parent().filter(|_| folder.ends_with("_")).unwrap_or(&folder).into(),
                );
            } else if setting.key.starts_with("include") && setting.key.ends_with(".path") {
                launchers.push(common.join(&setting.value));
            }
        }
        launchers.iter().for_each(|path| self.pin(path, Pin::Launcher));
        self.protected.push(settings.into());
    }

    /// A hidden file with several hard links is rare enough to be worth a whole walk.
    pub fn hide_other_names(&mut self, roots: &[String]) {
        let is_searched =
            |path: &OsString| roots.iter().any(|root| Path::new(path).starts_with(root));
        let linked: HashMap<_, _> = (self.candidates.iter())
            .filter(|(path, it)| {
                it.metadata.is_file() && it.metadata.nlink() > 1 && is_searched(path)
            })
            .map(|(_, it)| (it.metadata.ino(), (it.metadata.dev(), it.reason)))
            .collect();
        let mut folders: Vec<PathBuf> =
            roots.iter().filter(|_| !linked.is_empty()).map(Into::into).collect();
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push(entry.path());
                } else if let Some(&(device, reason)) = linked.get(&entry.ino())
                    && entry.metadata().is_ok_and(|found| found.dev() == device)
                {
                    self.hide(&entry.path(), reason);
                    self.pin(&entry.path(), Pin::Secret);
                }
            }
        }
    }
}
