//! Why a path is protected or hidden, by its text alone. Callers resolve symlinks first.

use std::borrow::Cow;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use shellvet_host::paths::is_within;
use shellvet_policy::config::FilesystemConfig;
use shellvet_policy::paths::names::{self, Guarded, Kind};
use shellvet_policy::paths::{PathPattern, PathRules, below, folder_beside};

/// Where a session may write, and what the policy says of paths.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bounds {
    pub workspace: String,
    pub home: String,
    /// What a write grant makes writable. The workspace is first.
    pub writable: Vec<WritableFolder>,
    pub filesystem: FilesystemConfig,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WritableFolder {
    pub path: String,
    pub is_git_folder: bool,
    /// It is writable only for a call whose grant names it.
    pub needs_approval: bool,
}

/// Paths that are protected whatever their names, with everything below them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pins {
    /// Credentials, shellvet's own files, and what a secret's or a denied name leads to.
    pub secrets: Vec<String>,
    /// What the host runs later, under a name that doesn't say so.
    pub launchers: Vec<String>,
}

/// Why a path can't be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    /// A guarded name. With `is_folder`, a folder of that name or something in one.
    Named {
        guarded: &'static Guarded,
        is_folder: bool,
    },
    /// The settings in a git folder.
    GitSettings,
    /// A file or link that tells git where its settings and hooks are.
    GitLink,
    DenyWrite,
    DenyRead,
    Hidden,
    /// One of [`Pins::launchers`].
    PinnedLauncher,
    /// One of [`Pins::secrets`], or another name for a protected file.
    Pinned,
}

impl Protection {
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Named { guarded, .. } => Some(guarded.kind),
            _ => None,
        }
    }
}

/// What a name stands for.
#[derive(Clone, Copy)]
pub enum Shape<'a> {
    File,
    Folder,
    /// With its target.
    Link(&'a [u8]),
}

impl Shape<'_> {
    pub fn of(node: &shellvet_history::Node) -> Shape<'_> {
        match &node.target {
            Some(target) => Shape::Link(target.as_bytes()),
            None if node.is_folder() => Shape::Folder,
            None => Shape::File,
        }
    }

    pub fn protection(self, guard: &Guard, path: &Path) -> Option<Protection> {
        let path = path.to_string_lossy();
        match self {
            Self::File => guard.protection(&path),
            Self::Folder => guard.folder_protection(&path),
            Self::Link(target) => guard.link_protection(&path, target),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Guard {
    pub(crate) patterns: PathRules,
    pins: Pins,
    bounds: Bounds,
}

impl Guard {
    pub(crate) fn new(bounds: &Bounds, pins: Pins) -> Self {
        let patterns = PathRules::new(&bounds.filesystem, &bounds.workspace, &bounds.home);
        Self { patterns, pins, bounds: bounds.clone() }
    }

    /// Why a file at `path` is protected.
    pub fn protection(&self, path: &str) -> Option<Protection> {
        let covers = |patterns: &[PathPattern]| patterns.iter().any(|it| it.covers(path));
        if covers(&self.patterns.deny_write) {
            return Some(Protection::DenyWrite);
        }
        let relative = self.relative(path)?;
        if covers(&self.patterns.deny_read) {
            return Some(Protection::DenyRead);
        }
        let is_open = |guarded: &str| PathRules::reopens(&self.patterns.allow_write, guarded, path);
        let is_pinned = |pins: &[String]| pins.iter().any(|it| is_within(it, path) && !is_open(it));
        let named = names::protected(&relative).filter(|found| {
            // `.vscode` in the policy means the settings in it, too.
            let start = found.start_of(path);
            let folder = start
                .rsplit_once('/')
                .filter(|(it, _)| names::guarded_inside(it.trim_start_matches('/')).is_some());
            !is_open(folder.map_or(start, |(folder, _)| folder))
        });
        let name = path.rsplit('/').next().unwrap_or(path);
        match named {
            _ if is_pinned(&self.pins.secrets) => Some(Protection::Pinned),
            Some(_) if name == "commondir" && self.is_in_git_folder(path) => {
                Some(Protection::GitLink)
            }
            Some(found) if found.guarded.kind == Kind::GitConfig && name != ".gitconfig" => {
                Some(Protection::GitSettings)
            }
            Some(found) => {
                Some(Protection::Named { guarded: found.guarded, is_folder: found.is_folder })
            }
            None if name == ".git" => Some(Protection::GitLink),
            None => is_pinned(&self.pins.launchers).then_some(Protection::PinnedLauncher),
        }
    }

    /// Why a folder at `path` is protected.
    pub fn folder_protection(&self, path: &str) -> Option<Protection> {
        match self.protection(path)? {
            Protection::GitSettings | Protection::GitLink => None,
            // A Python environment.
            Protection::Named { is_folder: false, .. } if path.ends_with("/.env") => None,
            protection => Some(protection),
        }
    }

    /// Why a symlink at `path` is protected. It may lead a protected path somewhere else.
    pub fn link_protection(&self, path: &str, target: &[u8]) -> Option<Protection> {
        let (relative, own) = (self.relative(path)?, self.protection(path));
        let leaves = target.starts_with(b"/") || target.split(|&b| b == b'/').any(|p| p == b"..");
        let holds = |pins: &[String]| pins.iter().any(|pin| is_within(path, pin));
        if self.denied().any(|pattern| is_within(path, pattern.base())) {
            Some(Protection::DenyWrite)
        } else if own.is_some() {
            own
        } else if holds(&self.pins.secrets) {
            Some(Protection::Pinned)
        } else if holds(&self.pins.launchers) {
            Some(Protection::PinnedLauncher)
        } else if leaves && self.is_in_git_folder(path) {
            Some(Protection::GitLink)
        } else {
            let is_open = PathRules::reopens(&self.patterns.allow_write, path, path);
            let guarded = names::guarded_inside(&relative).filter(|_| !is_open)?;
            Some(Protection::Named { guarded, is_folder: false })
        }
    }

    /// Whether what is in a folder is guarded in the same way after a move, whatever that is.
    pub fn move_keeps_meaning(&self, from: &str, to: &str) -> bool {
        let is_plain = |path: &str| {
            let pins = self.pins.secrets.iter().chain(&self.pins.launchers).map(String::as_str);
            let patterns =
                self.denied().chain(&self.patterns.allow_write).chain(&self.patterns.allow_read);
            let mut related =
                patterns.map(|it| (it.base(), it.is_plain())).chain(pins.map(|it| (it, true)));
            self.relative(path).is_some_and(|relative| !names::changes_what_is_guarded(&relative))
                && !related.any(|(base, is_plain)| {
                    is_within(path, base) || (!is_plain && is_within(base, path))
                })
        };
        is_plain(from) && is_plain(to)
    }

    /// Why the file at `path`, which is `relative` to the folder that was searched, may be hidden.
    pub(crate) fn hidden_name(&self, path: &str, relative: &str) -> Option<&'static Guarded> {
        names::hidden(relative)
            .filter(|_| !PathRules::reopens(&self.patterns.allow_read, path, path))
    }

    pub(crate) fn is_hidden_by_name(&self, path: &str) -> bool {
        self.relative(path).is_some_and(|relative| self.hidden_name(path, &relative).is_some())
    }

    /// Whether the content of `path` must not be shown.
    pub fn is_secret(&self, path: &str) -> bool {
        matches!(self.protection(path), Some(Protection::DenyRead | Protection::Pinned))
            || self.is_hidden_by_name(path)
    }

    /// `path` from the writable folder that holds it, so that the folders above don't count.
    pub(crate) fn relative<'p>(&self, path: &'p str) -> Option<Cow<'p, str>> {
        self.bounds.writable.iter().find_map(|root| {
            let rest = below(&root.path, path)?;
            Some(if root.is_git_folder { format!(".git/{rest}").into() } else { rest.into() })
        })
    }

    /// The folder outside the workspace that holds `path`, if it needs a person's approval.
    pub(crate) fn askable_folder(&self, path: &str) -> Option<&str> {
        let askable = self.bounds.writable.iter().filter(|folder| folder.needs_approval);
        askable.map(|folder| &*folder.path).find(|folder| is_within(folder, path))
    }

    /// Whether a call could ask to make the folder beside the workspace that holds `path`.
    pub(crate) fn is_beside_workspace(&self, path: &str) -> bool {
        self.patterns.ask_new_folders
            && folder_beside(&self.bounds.workspace, &self.bounds.home, path).is_some()
    }

    /// Also true of the git folder itself.
    pub(crate) fn is_in_git_folder(&self, path: &str) -> bool {
        self.relative(path).is_some_and(|rest| rest.split('/').any(|part| part == ".git"))
    }

    /// `path` as a message shows it.
    pub fn shown<'p>(&self, path: &'p str) -> &'p str {
        below(&self.bounds.workspace, path).filter(|rest| !rest.is_empty()).unwrap_or(path)
    }

    fn denied(&self) -> impl Iterator<Item = &PathPattern> {
        self.patterns.deny_write.iter().chain(&self.patterns.deny_read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guard() -> Guard {
        let folder = |path: &str, is_git_folder| WritableFolder {
            path: path.into(),
            is_git_folder,
            needs_approval: false,
        };
        let filesystem = FilesystemConfig {
            deny_write: vec!["db/migrations".into()],
            allow_write: vec!["./open/.vscode".into()],
            ..FilesystemConfig::default()
        };
        let writable = vec![folder("/app", false), folder("/main/.git", true)];
        let bounds =
            Bounds { workspace: "/app".into(), home: "/home/me".into(), writable, filesystem };
        let pins =
            Pins { secrets: vec!["/app/real/env".into()], launchers: vec!["/app/hooks".into()] };
        Guard::new(&bounds, pins)
    }

    fn word(protection: Option<Protection>) -> String {
        protection
            .map_or("free".into(), |it| it.kind().map_or(format!("{it:?}"), |it| format!("{it:?}")))
    }

    #[test]
    fn a_path_is_protected_as_a_file_a_folder_or_a_link() {
        // path | as a file | as a folder | as a link to `..`
        let table = "
            /app/src/a.rs                 | free           | free           | free
            /tmp/.env                     | free           | free           | free
            /app/.env                     | Secret         | free           | Secret
            /app/a.pem                    | Secret         | Secret         | Secret
            /app/.vscode                  | free           | free           | ToolSettings
            /app/.vscode/tasks.json       | ToolSettings   | ToolSettings   | ToolSettings
            /app/open/.vscode/tasks.json  | free           | free           | free
            /app/a/.git                   | GitLink        | free           | GitLink
            /app/.git/modules             | free           | free           | GitLink
            /main/.git/config             | GitSettings    | free           | GitSettings
            /main/.git/hooks/pre-push     | GitHook        | GitHook        | GitHook
            /app/db                       | free           | free           | DenyWrite
            /app/db/migrations/1.sql      | DenyWrite      | DenyWrite      | DenyWrite
            /app/real                     | free           | free           | Pinned
            /app/hooks/pre-commit         | PinnedLauncher | PinnedLauncher | PinnedLauncher";
        let guard = guard();
        for row in table.trim().lines() {
            let cells: Vec<_> = row.split('|').map(str::trim).collect();
            let path = cells[0];
            let found = [
                guard.protection(path),
                guard.folder_protection(path),
                guard.link_protection(path, b".."),
            ];
            assert_eq!(found.map(word), cells[1..], "{path}");
        }
    }

    #[test]
    fn only_a_move_between_ordinary_folders_keeps_its_meaning() {
        let guard = guard();
        assert!(guard.move_keeps_meaning("/app/a/b", "/app/c"));
        for other in ["node_modules/a", "build", ".claude", ".git/a", "db", "real", "open"] {
            assert!(!guard.move_keeps_meaning("/app/a", &format!("/app/{other}")), "{other}");
        }
    }
}
