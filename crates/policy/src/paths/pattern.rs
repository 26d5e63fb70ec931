//! The `sandbox.filesystem` patterns.

use fast_glob::glob_match;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::pieces;

/// Paths and globs. One without a slash matches at any depth, and so does `name/` in a deny
/// list. `~` is home.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct FilesystemConfig {
    /// Also readable.
    pub allow_read: Vec<String>,
    /// Also hidden.
    pub deny_read: Vec<String>,
    /// Also writable, by grant.
    pub allow_write: Vec<String>,
    /// Also protected.
    pub deny_write: Vec<String>,
    /// Outside the workspace: readable, and writable for a call that a person approves for it.
    pub ask_write: Vec<String>,
    /// A call may ask for a new folder beside the workspace.
    pub ask_new_folders: bool,
}

impl Default for FilesystemConfig {
    fn default() -> Self {
        let [allow_read, deny_read, allow_write, deny_write, ask_write] = Default::default();
        Self { allow_read, deny_read, allow_write, deny_write, ask_write, ask_new_folders: true }
    }
}

/// Resolves `.`, `..` and repeated slashes in `path`, from the absolute folder `base`.
pub fn normalize(base: &str, path: &str) -> String {
    let base = if path.starts_with('/') { "" } else { base };
    let mut normal = String::with_capacity(base.len() + path.len() + 1);
    for part in pieces(base, b'/').chain(pieces(path, b'/')) {
        match part {
            "" | "." => {}
            ".." => normal.truncate(normal.rfind('/').unwrap_or(0)),
            _ => {
                normal.push('/');
                normal.push_str(part);
            }
        }
    }
    if normal.is_empty() {
        normal.push('/');
    }
    normal
}

/// The rest of `path` if it starts at home: `a` for `~/a`, and nothing for `~`.
pub fn after_tilde(path: &str) -> Option<&str> {
    below("~", path).map(|rest| rest.trim_start_matches('/'))
}

/// `path` with a leading `~` spelled out.
pub fn expand_home(path: &str, home: &str) -> String {
    after_tilde(path).map_or(path.to_owned(), |rest| format!("{home}/{rest}"))
}

/// The name in a pattern such as `logs/`, which `.gitignore` matches at any depth.
pub(crate) fn folder_name(pattern: &str) -> Option<&str> {
    let name = pattern.strip_suffix('/')?;
    (!name.contains('/') && !matches!(name, "" | "." | ".." | "~")).then_some(name)
}

/// A path or glob from the policy. It covers what it matches and everything below.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathPattern {
    /// The literal folder that the pattern starts from. Its name is never read as a glob.
    base: String,
    /// What must follow `base`; empty for a plain path.
    glob: String,
}

impl PathPattern {
    /// Anchors `pattern`: `~` is home, a relative one starts at the workspace, and one without a
    /// slash matches at any depth of it.
    pub fn new(pattern: &str, workspace: &str, home: &str) -> Self {
        let (root, rest) = match after_tilde(pattern) {
            Some(rest) => (home, rest),
            _ if !pattern.contains('/') && !matches!(pattern, "." | "..") => {
                return Self { base: workspace.to_owned(), glob: format!("**/{pattern}") };
            }
            _ => (workspace, pattern),
        };
        let wild = rest.find(['*', '?', '[', '{']);
        let split = wild.map_or(rest.len(), |at| {
            rest.get(..at).and_then(|s| s.rfind('/')).map_or(0, |at| at + 1)
        });
        let (literal, glob) = rest.split_at(split);
        Self { base: normalize(root, literal), glob: glob.trim_end_matches('/').to_owned() }
    }

    /// The absolute folder below which every match lies; the path itself for a plain pattern.
    pub fn base(&self) -> &str {
        &self.base
    }

    /// Whether the pattern is one path, with no wildcard.
    pub fn is_plain(&self) -> bool {
        self.glob.is_empty()
    }

    /// The most names below the base that a match can have; `None` for any number.
    pub fn depth(&self) -> Option<usize> {
        (!self.glob.contains("**")).then(|| self.glob.split('/').count())
    }

    /// Whether the pattern matches the absolute, normal `path` or a folder above it.
    pub fn covers(&self, path: &str) -> bool {
        self.matched(path).is_some()
    }

    /// The shortest start of `path` that the pattern matches.
    pub fn matched<'p>(&self, path: &'p str) -> Option<&'p str> {
        let rest = below(&self.base, path)?;
        if self.is_plain() {
            return path.get(..self.base.len());
        }
        let mut ends = rest.match_indices('/').map(|(at, _)| at).chain([rest.len()]);
        let end = ends.find(|&end| {
            rest.get(..end).is_some_and(|start| !start.is_empty() && glob_match(&self.glob, start))
        })?;
        path.get(..path.len() - rest.len() + end)
    }
}

/// The part of `path` below `folder`: empty for the folder itself, `None` outside it.
pub fn below<'p>(folder: &str, path: &'p str) -> Option<&'p str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// The policy's lists, anchored to one workspace and home.
#[derive(Clone, Debug, Default)]
pub struct PathRules {
    /// `allowRead`.
    pub allow_read: Vec<PathPattern>,
    /// `denyRead`.
    pub deny_read: Vec<PathPattern>,
    /// `allowWrite`.
    pub allow_write: Vec<PathPattern>,
    /// `denyWrite`.
    pub deny_write: Vec<PathPattern>,
    /// `askWrite`.
    pub ask_write: Vec<PathPattern>,
    /// `askNewFolders`.
    pub ask_new_folders: bool,
}

impl PathRules {
    /// Anchors the patterns of `config`.
    pub fn new(config: &FilesystemConfig, workspace: &str, home: &str) -> Self {
        let anchor =
            |list: &[String]| list.iter().map(|p| PathPattern::new(p, workspace, home)).collect();
        let anchor_denied = |list: &[String]| {
            let names = list.iter().map(|pattern| folder_name(pattern).unwrap_or(pattern));
            names.map(|pattern| PathPattern::new(pattern, workspace, home)).collect()
        };
        Self {
            allow_read: anchor(&config.allow_read),
            deny_read: anchor_denied(&config.deny_read),
            allow_write: anchor(&config.allow_write),
            deny_write: anchor_denied(&config.deny_write),
            ask_write: anchor(&config.ask_write),
            ask_new_folders: config.ask_new_folders,
        }
    }

    /// Whether one of `allows` re-opens `path`, which a default guards because of `guarded`: the
    /// path itself or a folder above it. A pattern that only covers a wider folder doesn't.
    pub fn reopens(allows: &[PathPattern], guarded: &str, path: &str) -> bool {
        allows.iter().any(|allow| allow.matched(path).is_some_and(|it| it.len() >= guarded.len()))
    }
}

/// The folder beside the workspace that holds `path`, if a call may ask to make one of that name.
pub fn folder_beside<'p>(workspace: &str, home: &str, path: &'p str) -> Option<&'p str> {
    let parent = workspace.rsplit_once('/')?.0;
    let name = below(parent, path)?.split('/').next()?;
    let folder = path.get(..parent.len() + 1 + name.len())?;
    // Programs look for their settings in hidden folders, and a login puts `~/bin` on PATH.
    let is_plain = !name.starts_with('.') && (parent != home || name != "bin");
    let is_free = below(folder, workspace).is_none() && below(folder, home).is_none();
    (is_plain && is_free && !name.is_empty() && !matches!(parent, "" | "/tmp")).then_some(folder)
}
