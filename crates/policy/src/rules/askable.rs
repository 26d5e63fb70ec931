//! The paths that a person can approve for one call in the sandbox: most protected names, and some
//! folders outside the workspace.

use super::places::{Places, Setting};
use crate::call::Owner;
use crate::fact::Fact;
use crate::flow::Act;
use crate::lists::paths::{FILL_FOLDERS, HOOK_MANAGERS};
use crate::paths::{below, folder_beside};
use crate::text::{self, Span, base_name};

/// What becomes of a fact about a guarded path.
#[derive(PartialEq, Eq)]
pub enum Standing {
    /// Its rule answers as it would without the sandbox.
    Fixed,
    /// Its rule asks, and the grant names the path.
    Askable,
    /// There is nothing to guard.
    Void,
}

pub fn standing(fact: Fact, place: &str, setting: Setting) -> Standing {
    let places = setting.places;
    if !setting.sandboxed || !text::is_known(place) {
        return Standing::Fixed;
    }
    let is_writable = || places.is_granted(place) || places.askable_folder(place).is_some();
    match (fact, places.owners.get(place)) {
        (Fact::WritesSecret | Fact::ReadsEnv | Fact::ReadsKey, Some(Owner::Agent)) => {
            Standing::Void
        }
        (_, Some(Owner::User)) => Standing::Fixed,
        // These lead git to settings that nobody guards.
        _ if matches!(base_name(place), ".git" | "commondir") => Standing::Fixed,
        (
            Fact::WritesSecret
            | Fact::WritesStartUp
            | Fact::WritesGitHook
            | Fact::WritesGitConfig
            | Fact::WritesToolSettings
            | Fact::MayWriteLauncher,
            _,
        ) if is_writable() => Standing::Askable,
        _ => Standing::Fixed,
    }
}

/// The folder outside the workspace that `act` needs approved in order to change `place`.
pub fn folder_for<'p>(act: &Act, place: &'p str, setting: Setting) -> Option<&'p str> {
    let places = setting.places;
    let folder = places.askable_folder(place).filter(|_| setting.sandboxed)?;
    let reading = &act.reading;
    let mut names = reading.subcommands.iter().map(|(name, _)| *name).chain([reading.program]);
    // Beside the workspace only a folder can be made, and no file.
    let is_folder = folder != place
        || places.is_listed_as_askable(folder)
        || places.owners.contains_key(folder)
        || reading.is_recursive
        || names.any(|name| FILL_FOLDERS.has(name));
    is_folder.then_some(folder)
}

/// Whether `act` is sure to change git's hooks, though it doesn't name them.
pub fn changes_hooks(act: &Act) -> bool {
    let [program, subcommand, ..] = act.argv else { return false };
    HOOK_MANAGERS.has(base_name(&program.text))
        && matches!(&*subcommand.text, "install" | "uninstall")
}

pub fn changes_folder(act: &Act) -> bool {
    matches!(act.reading.program, "cd" | "pushd")
}

/// The folder that needs approval, if `act` goes into one.
pub fn entered<'a>(act: &'a Act, setting: Setting) -> Option<(&'a str, Span)> {
    let path = act.paths.first().filter(|_| changes_folder(act))?;
    let folder = path.places.iter().find_map(|place| setting.places.askable_folder(place))?;
    Some((folder, path.span))
}

impl Places {
    fn is_listed_as_askable(&self, folder: &str) -> bool {
        self.filesystem.ask_write.iter().any(|pattern| pattern.covers(folder))
    }

    /// The match of `askWrite`, or the new folder beside the workspace, that holds `place`.
    pub fn askable_folder<'p>(&self, place: &'p str) -> Option<&'p str> {
        let listed = self.filesystem.ask_write.iter().filter_map(|pattern| pattern.matched(place));
        let beside = || {
            folder_beside(&self.workspace, &self.home, place).filter(|folder| {
                self.filesystem.ask_new_folders && self.owners.get(*folder) != Some(&Owner::User)
            })
        };
        listed
            .filter(|folder| below(folder, &self.workspace).is_none())
            .min_by_key(|folder| folder.len())
            .or_else(beside)
            .filter(|folder| text::is_known(folder))
            .filter(|_| Self::has_known_folder(place) && !self.is_granted(place))
    }
}
