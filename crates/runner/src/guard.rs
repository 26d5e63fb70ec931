//! Which paths are protected or hidden, by their text alone. Callers resolve symlinks first.

use std::borrow::Cow;

use shellvet_policy::paths::names::{self, Kind as Protected};
use shellvet_policy::paths::{PathRules, below};

use crate::files::is_within;
use crate::protocol::{Violation, ViolationKind};
use crate::wire::{Root, Rules};

/// Why a path can't be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Name(Protected),
    /// A file or link that tells git where its settings and hooks are.
    GitLink,
    DenyWrite,
    DenyRead,
    /// A mask covers it.
    Hidden,
    /// A protected name leads to it, or it is a credential or one of shellvet's own files.
    Pinned,
}

#[derive(Clone, Debug)]
pub struct Guard {
    pub patterns: PathRules,
    pub pinned: Vec<String>,
    workspace: String,
    writable: Vec<Root>,
}

impl Guard {
    pub fn new(rules: &Rules) -> Self {
        Self {
            patterns: PathRules::new(&rules.filesystem, &rules.workspace, &rules.home),
            pinned: Vec::new(),
            workspace: rules.workspace.clone(),
            writable: rules.writable.clone(),
        }
    }

    /// `path` from the writable root that holds it, so that the folders above don't count.
    pub fn relative<'p>(&self, path: &'p str) -> Option<Cow<'p, str>> {
        self.writable.iter().find_map(|root| {
            let rest = below(&root.path, path)?;
            Some(if root.is_git_folder { format!(".git/{rest}").into() } else { rest.into() })
        })
    }

    pub fn is_in_git_folder(&self, path: &str) -> bool {
        self.relative(path).is_some_and(|rest| rest.rsplit('/').skip(1).any(|part| part == ".git"))
    }

    /// Why a file or folder at `path` is protected.
    pub fn reason(&self, path: &str, is_folder: bool) -> Option<Reason> {
        if self.patterns.deny_write.iter().any(|pattern| pattern.covers(path)) {
            return Some(Reason::DenyWrite);
        }
        let relative = self.relative(path)?;
        if self.patterns.deny_read.iter().any(|pattern| pattern.covers(path)) {
            return Some(Reason::DenyRead);
        }
        let is_reopened =
            |guarded: &str| PathRules::reopens(&self.patterns.allow_write, guarded, path);
        let name = path.rsplit('/').next().unwrap_or(path);
        let found = names::protected(&relative);
        match found.map(|it| it.guarded.kind) {
            // Git makes the folder of hooks in every new repository.
            Some(Protected::GitHook) if is_folder && name == "hooks" => {}
            Some(Protected::GitConfig) if is_folder => {}
            Some(_) if found.is_some_and(|it| is_reopened(it.start_of(path))) => return None,
            Some(Protected::GitConfig) if name == "commondir" => return Some(Reason::GitLink),
            Some(kind) => return Some(Reason::Name(kind)),
            None if name == ".git" && !is_folder => return Some(Reason::GitLink),
            None => {}
        }
        let is_pinned = |pin: &String| is_within(pin, path) && !is_reopened(pin);
        self.pinned.iter().any(is_pinned).then_some(Reason::Pinned)
    }

    /// Why the symlink `path` is protected: it would lead a protected path somewhere else.
    pub fn link_reason(&self, path: &str, target: &[u8]) -> Option<Reason> {
        let leaves = target.starts_with(b"/") || target.split(|&b| b == b'/').any(|p| p == b"..");
        let denied = self.patterns.deny_write.iter().chain(&self.patterns.deny_read);
        self.relative(path)?;
        if leaves && self.is_in_git_folder(path) {
            Some(Reason::GitLink)
        } else if denied.map(|pattern| pattern.base()).any(|base| is_within(path, base)) {
            Some(Reason::DenyWrite)
        } else {
            self.pinned.iter().any(|pin| is_within(path, pin)).then_some(Reason::Pinned)
        }
    }

    /// Whether the file `path`, which is `relative` to its root, holds environment secrets.
    pub fn is_env_secret(&self, path: &str, relative: &str) -> bool {
        names::hidden(relative).is_some_and(|it| it.hide == Some(names::Hide::Comment))
            && !PathRules::reopens(&self.patterns.allow_read, path, path)
    }

    /// Whether the content of `path` must not be shown.
    pub fn is_secret(&self, path: &str) -> bool {
        matches!(
            self.reason(path, false),
            Some(Reason::Name(Protected::Secret) | Reason::DenyRead | Reason::Pinned)
        )
    }

    /// `path` as a message shows it.
    pub fn shown<'p>(&self, path: &'p str) -> &'p str {
        below(&self.workspace, path).filter(|rest| !rest.is_empty()).unwrap_or(path)
    }

    pub fn violation(&self, path: &str, reason: Reason) -> Violation {
        let what = match reason {
            Reason::Name(Protected::Secret) => "files of this name hold secrets",
            Reason::Name(Protected::StartUp | Protected::Credential) => {
                "a shell on the host would run it"
            }
            Reason::Name(Protected::GitHook) => "git on the host would run it",
            Reason::Name(Protected::GitConfig) => "it can make git on the host run a program",
            Reason::Name(Protected::ToolSettings) => "an editor or agent runs what it names",
            Reason::Name(Protected::Policy) => "it is shellvet's policy",
            Reason::GitLink => "it tells git where to find settings and hooks",
            Reason::DenyWrite => "sandbox.filesystem.denyWrite protects it",
            Reason::DenyRead => "sandbox.filesystem.denyRead hides it",
            Reason::Hidden => "it is hidden, which takes sandbox.filesystem.allowRead to undo",
            Reason::Pinned => "it is a protected file, or another name for one",
        };
        let remedy = match reason {
            Reason::DenyWrite | Reason::DenyRead => "Ask the user to make this change.",
            Reason::Name(Protected::GitConfig) => {
                "`git config` can change the settings that run no program. Ask the user for the rest."
            }
            Reason::Name(Protected::Secret) => {
                "Write a template such as .env.example, or use /tmp. The user can make this \
                 change, or add the path to sandbox.filesystem.allowWrite."
            }
            _ => {
                "Ask the user to make this change, or to add the path to sandbox.filesystem.allowWrite."
            }
        };
        let target = self.shown(path).to_owned();
        Violation {
            kind: ViolationKind::Protected,
            message: format!("The sandbox blocked a change to {target}: {what}."),
            target,
            remedy: remedy.to_owned(),
        }
    }
}

pub fn hidden(target: &str) -> Violation {
    Violation {
        kind: ViolationKind::Hidden,
        target: target.to_owned(),
        message: format!("The sandbox hides {target}, so the command didn't get its content."),
        remedy: "Do without it. The user can add it to sandbox.filesystem.allowRead, unless denyRead names it."
            .to_owned(),
    }
}
