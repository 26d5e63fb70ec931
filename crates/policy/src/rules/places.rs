//! Where a path is, going by its text: in the workspace, in home, writable or not.

use std::collections::BTreeMap;

use crate::call::Owner;
use crate::flow::{Links, Start, State};
use crate::hosts::HostPattern;
use crate::lists::paths;
use crate::paths::{FilesystemConfig, PathRules, below, folder_beside, normalize};
use crate::text::{self, ANY, BELOW, NAME, SECRET, STAR};
use crate::{CallError, Context, ShellState};

/// Stand-ins for a context without a workspace or home. Each ends in [`text::UNNAMED`], so no path
/// that is typed is inside.
const SOME_WORKSPACE: &str = "/workspace\u{FDD8}";
const SOME_HOME: &str = "/home/user\u{FDD8}";

pub struct Places {
    pub workspace: String,
    pub home: String,
    pub cwd: String,
    links: Vec<(String, String)>,
    pub filesystem: PathRules,
    pub owners: BTreeMap<String, Owner>,
}

/// What holds for every act of one call.
#[derive(Clone, Copy)]
pub struct Setting<'s> {
    pub places: &'s Places,
    /// The call's command, or the content that a file tool writes.
    pub source: &'s str,
    pub is_command: bool,
    pub sandboxed: bool,
    /// What the call changes goes into the history.
    pub is_undoable: bool,
    /// The ceiling, which may open ports of the host's loopback.
    pub allowed_hosts: &'s [HostPattern],
    /// Through one, a command can change the machine even from the sandbox.
    pub has_host_sockets: bool,
}

/// Whether a path is one that a grant can make writable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Inside,
    Outside,
    Unknown,
}

fn absolute(key: &str, path: &str) -> Result<String, CallError> {
    if path.starts_with('/') && text::is_known(path) {
        return Ok(normalize("/", path));
    }
    Err(CallError(format!("context.{key} must be an absolute path, not {path:?}")))
}

impl Places {
    pub fn new(context: &Context, filesystem: &FilesystemConfig) -> Result<Self, CallError> {
        let mut links = Vec::new();
        for (link, target) in &context.links {
            links.push((absolute("links", link)?, absolute("links", target)?));
        }
        let real = |key, path: &Option<String>, default: &str| {
            let folder = path.as_ref().map_or(Ok(default.into()), |path| absolute(key, path))?;
            Ok(Links(&links).follow("", &folder, true).unwrap_or(folder))
        };
        let workspace = real("workspace", &context.workspace, SOME_WORKSPACE)?;
        let home = real("home", &context.home, SOME_HOME)?;
        let cwd = normalize(&workspace, &text::from_outside(context.cwd.as_deref().unwrap_or("")));
        let filesystem = PathRules::new(filesystem, &workspace, &home);
        Ok(Self { workspace, home, cwd, links, filesystem, owners: context.owners.clone() })
    }

    pub fn links(&self) -> Links<'_> {
        Links(&self.links)
    }

    /// Where a command starts.
    pub fn start<'s>(&'s self, shell: Option<&'s ShellState>) -> Start<'s> {
        Start { state: State::new(&self.cwd, &self.home), links: self.links(), shell }
    }

    /// Tries `test` on `place` in full, from the workspace, and from `~`.
    pub fn any_spelling(&self, place: &str, test: &dyn Fn(&str) -> bool) -> bool {
        test(place)
            || below(&self.workspace, place).is_some_and(test)
            || below(&self.home, place).is_some_and(|rest| test(&format!("~/{rest}")))
    }

    /// `place` for people.
    pub fn shorten(&self, place: &str) -> String {
        let short = match (below(&self.workspace, place), below(&self.home, place)) {
            (Some(""), _) => "the workspace",
            (None, Some(rest)) => &format!("~/{rest}"),
            (rest, _) => rest.unwrap_or(place),
        };
        short.replace(text::is_hole, "*")
    }

    /// Whether `place` is the root, a system folder or a home, or everything in one.
    pub fn is_top_folder(&self, place: &str) -> bool {
        let folder = place.trim_end_matches(['/', BELOW, STAR]);
        let is_whole =
            place.get(folder.len()..).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        place.starts_with('/')
            && is_whole
            && (folder.is_empty() || paths::SYSTEM_FOLDERS.has(folder) || self.is_home(folder))
            && (folder != self.workspace || folder == place)
    }

    pub fn is_home(&self, folder: &str) -> bool {
        let is_user_folder = |parent: &str| {
            below(parent, folder).is_some_and(|user| !user.is_empty() && !user.contains('/'))
        };
        folder == self.home.trim_end_matches('/')
            || folder == "/root"
            || is_user_folder("/home")
            || is_user_folder("/Users")
    }

    /// Whether `place` surely lies below the folders that it starts with.
    pub fn has_known_folder(place: &str) -> bool {
        place.starts_with('/') && !place.contains([ANY, SECRET, NAME])
    }

    pub fn is_in_workspace(&self, place: &str) -> bool {
        Self::has_known_folder(place)
            && below(&self.workspace, place).is_some_and(|rest| !rest.starts_with('~'))
    }

    /// Whether `place` is in the workspace or an `allowWrite` path.
    pub fn is_granted(&self, place: &str) -> bool {
        below(&self.workspace, place).is_some()
            || self.filesystem.allow_write.iter().any(|allow| allow.covers(place))
    }

    /// Whether `place` is in the part of `/tmp` that the sandbox replaces with the scratchpad.
    pub fn is_scratch(&self, place: &str) -> bool {
        let is_in_home = below(&self.home, place).is_some() && below(&self.home, "/tmp").is_none();
        let is_beside = folder_beside(&self.workspace, &self.home, place).is_some();
        let is_hosts = is_in_home || is_beside || self.askable_folder(place).is_some();
        below("/tmp", place).is_some() && !is_hosts && !self.is_granted(place)
    }

    pub fn reach(&self, place: &str) -> Reach {
        let is_inside = self.is_granted(place) || self.is_scratch(place);
        let start = place.split(text::is_hole).next().unwrap_or_default();
        let may_be_inside = start.len() < place.len()
            && (self.workspace.starts_with(start) || "/tmp".starts_with(start));
        if !Self::has_known_folder(place) || (!is_inside && may_be_inside) {
            Reach::Unknown
        } else if is_inside {
            Reach::Inside
        } else {
            Reach::Outside
        }
    }

    /// Whether removing `place` in the sandbox is routine: it is inside the workspace or the
    /// scratchpad, or is known only at run time, and doesn't name `.git`.
    pub fn is_routine_to_delete(&self, place: &str) -> bool {
        let is_open = |path: &str| path.starts_with([ANY, NAME, text::HOST]);
        let names_git =
            place.split('/').any(|part| part.starts_with('.') && text::could_be(part, ".git"));
        let in_workspace =
            below(&self.workspace, place).filter(|rest| rest.contains([ANY, NAME, text::HOST]));
        self.is_safe_to_delete(place)
            || self.is_scratch(place)
                && !self.workspace.starts_with(place.split(text::is_hole).next().unwrap_or(place))
            || (is_open(place) || in_workspace.is_some()) && !names_git
    }

    /// Whether removing `place` surely spares the workspace's root, `.git` and all outside.
    pub fn is_safe_to_delete(&self, place: &str) -> bool {
        let is_fixed = |rest: &&str| !rest.contains([ANY, SECRET, NAME, text::HOST]);
        let Some(rest) = below(&self.workspace, place).filter(is_fixed) else { return false };
        let may_be_git = |part: &str| {
            part.starts_with('.') && (text::could_be(part, ".git") || text::could_be(part, ".."))
        };
        let is_everything = |part: &str| part.chars().all(text::is_hole);
        let may_find_git = rest.starts_with(BELOW) && text::could_be(text::base_name(rest), ".git");
        !rest.split('/').all(is_everything) && !rest.split('/').any(may_be_git) && !may_find_git
    }
}
