//! Where a path is, going by its text: in the workspace, in home, writable or not.

mod guards;

use std::borrow::Cow;

use crate::config::FilesystemConfig;
use crate::flow::{Links, Start};
use crate::paths::{PathRules, below, normalize};
use crate::text::{self, ANY, BELOW, NAME, SECRET};
use crate::{CallError, Context};

/// Stand-ins for a context without a workspace or home. Each ends in a hole, so no path that is
/// typed in full is inside.
const SOME_WORKSPACE: &str = "/workspace\u{FDD3}";
const SOME_HOME: &str = "/home/user\u{FDD3}";

pub struct Places<'c> {
    workspace: Cow<'c, str>,
    home: Cow<'c, str>,
    cwd: Cow<'c, str>,
    links: Vec<(String, String)>,
    pub rules: PathRules,
}

/// Whether a path is one that a grant can make writable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Inside,
    Outside,
    Unknown,
}

fn absolute<'c>(
    key: &str,
    path: Option<&'c str>,
    default: &'static str,
) -> Result<Cow<'c, str>, CallError> {
    match path {
        None => Ok(default.into()),
        Some(path) if !path.starts_with('/') => {
            Err(CallError(format!("context.{key} must be an absolute path, not {path:?}")))
        }
        Some(path) => Ok(normalize("/", path).into()),
    }
}

impl<'c> Places<'c> {
    pub fn new(context: &'c Context, filesystem: &FilesystemConfig) -> Result<Self, CallError> {
        let mut links = Vec::new();
        for (link, target) in &context.links {
            let normal = |path| absolute("links", Some(path), "").map(Cow::into_owned);
            links.push((normal(link)?, normal(target)?));
        }
        let real = |folder: Cow<'c, str>| {
            Links(&links).follow("", &folder, true).map_or(folder, Cow::from)
        };
        let workspace = real(absolute("workspace", context.workspace.as_deref(), SOME_WORKSPACE)?);
        let home = real(absolute("home", context.home.as_deref(), SOME_HOME)?);
        let cwd = context
            .cwd
            .as_deref()
            .map_or(workspace.clone(), |cwd| normalize(&workspace, cwd).into());
        Ok(Self {
            rules: PathRules::new(filesystem, &workspace, &home),
            workspace,
            home,
            cwd,
            links,
        })
    }

    pub fn start(&self) -> Start<'_> {
        Start { cwd: &self.cwd, home: &self.home, links: Links(&self.links) }
    }

    /// Tries `test` on `place` in full, from the workspace, and from `~`.
    pub fn any_spelling(&self, place: &str, test: &dyn Fn(&str) -> bool) -> bool {
        test(place)
            || below(&self.workspace, place).is_some_and(test)
            || below(&self.home, place).is_some_and(|rest| test(&format!("~/{rest}")))
    }

    /// `place` for people.
    pub fn shorten(&self, place: &str) -> String {
        match (below(&self.workspace, place), below(&self.home, place)) {
            (Some(""), _) => "the workspace".to_owned(),
            (Some(rest), _) => text::display(rest),
            (None, Some(rest)) => format!("~/{}", text::display(rest)),
            (None, None) => text::display(place),
        }
    }

    /// Whether `place` surely lies below the folders that it starts with.
    pub fn is_pinned(&self, place: &str) -> bool {
        place.starts_with('/') && !place.contains([ANY, SECRET, NAME])
    }

    pub fn is_in_workspace(&self, place: &str) -> bool {
        self.is_pinned(place)
            && below(&self.workspace, place).is_some_and(|rest| !rest.starts_with('~'))
    }

    /// Whether `place` is in the workspace or an `allowWrite` path.
    fn is_granted(&self, place: &str) -> bool {
        below(&self.workspace, place).is_some()
            || self.rules.allow_write.iter().any(|allow| allow.covers(place))
    }

    /// Whether `place` is in the part of `/tmp` that the sandbox replaces with the scratchpad.
    pub fn is_scratch(&self, place: &str) -> bool {
        let is_in_home = below(&self.home, place).is_some() && below(&self.home, "/tmp").is_none();
        below("/tmp", place).is_some() && !is_in_home && !self.is_granted(place)
    }

    pub fn reach(&self, place: &str) -> Reach {
        let is_inside = self.is_granted(place) || self.is_scratch(place);
        let start = place.split(text::is_hole).next().unwrap_or_default();
        let may_be_inside = start.len() < place.len()
            && (self.workspace.starts_with(start) || "/tmp".starts_with(start));
        if !self.is_pinned(place) || (!is_inside && may_be_inside) {
            Reach::Unknown
        } else if is_inside {
            Reach::Inside
        } else {
            Reach::Outside
        }
    }

    /// Whether removing `place` surely spares the workspace's root, `.git` and all outside.
    pub fn is_safe_to_delete(&self, place: &str) -> bool {
        let Some(rest) = below(&self.workspace, place)
            .filter(|rest| !rest.contains([ANY, SECRET, NAME, text::HOST]))
        else {
            return false;
        };
        let may_be_git = |part: &str| {
            part.starts_with('.') && (text::could_be(part, ".git") || text::could_be(part, ".."))
        };
        let is_everything = |part: &str| part.chars().all(text::is_hole);
        let may_find_git = rest.starts_with(BELOW)
            && rest.rsplit('/').next().is_some_and(|name| text::could_be(name, ".git"));
        !rest.split('/').all(is_everything) && !rest.split('/').any(may_be_git) && !may_find_git
    }
}
