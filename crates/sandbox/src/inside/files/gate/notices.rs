//! Tells of changes that succeed, but not as they would outside.

use std::collections::BTreeSet;
use std::path::Path;

use shellvet_policy::paths::below;

use crate::plan::private_home::PROGRAM_FOLDERS;
use crate::wire::{Start, Terms, View};

/// Tools keep their own books here all the time, and nobody looks for those outside.
const ROUTINE: &[&str] =
    &[".cache", ".npm", ".config/go", ".config/configstore", ".local/state", ".yarn", ".java"];
/// Many tools have a folder in these, the innermost first.
const SHARED: &[&str] = &[".local/share", ".local", ".config"];
const UNSIGNED: &str = "This commit is not signed, though the user's git settings sign commits: the \
    sandbox has no signing key. The user can sign it with `git commit --amend --no-edit -S`, or set \
    sandbox.allowUnsandboxed and approve the commit outside the sandbox.";

const MAX_NOTED: usize = 64;
const MAX_SHOWN: usize = 5;

#[derive(Default)]
pub struct Notices {
    cache: String,
    home: String,
    /// The caches keep what this command writes.
    lasts: bool,
    signs_commits: bool,
    has_committed: bool,
    programs: BTreeSet<String>,
    /// From home, as far down as tells one tool from another.
    in_home: BTreeSet<String>,
}

impl Notices {
    pub fn new(terms: &Terms, view: &View, start: &Start) -> Self {
        let lasts = start.write && view.layer.is_none() && !start.has_credentials;
        let cache = view.passing_cache.as_ref().unwrap_or(&terms.folders.cache).clone();
        Self {
            home: format!("{cache}/home"),
            cache,
            lasts,
            signs_commits: view.signs_commits,
            ..Self::default()
        }
    }

    pub fn note_written(&mut self, path: &str) {
        let Some((folder, _)) = below(&self.cache, path).and_then(|it| it.rsplit_once('/')) else {
            self.has_committed |= path.ends_with("/COMMIT_EDITMSG");
            return;
        };
        if PROGRAM_FOLDERS.contains(&folder) && self.programs.len() < MAX_NOTED {
            self.programs.insert(path.to_owned());
        } else if let Some(rest) = below(&self.home, path).filter(|rest| !is_routine(rest))
            && self.in_home.len() < MAX_NOTED
        {
            let shared = SHARED.iter().find(|folder| below(folder, rest).is_some());
            let depth = shared.map_or(0, |folder| folder.split('/').count());
            let names: Vec<_> = rest.split('/').take(depth + 1).collect();
            self.in_home.extend((names.len() > depth).then(|| names.join("/")));
        }
    }

    pub fn is_news_in_home(&self, path: &str) -> bool {
        below(&self.home, path).is_some_and(|rest| !is_routine(rest))
    }

    /// Call it when the command has ended. What it has removed again is no news.
    pub fn all(&self) -> Vec<String> {
        let span = match self.lasts {
            true => "later commands in this workspace have it",
            false => "it ends with this command",
        };
        let programs = self.programs.iter().filter(|path| Path::new(path).is_file());
        let programs = listed(programs.cloned()).map(|paths| {
            format!(
                "The install stayed private to the sandbox: {span}, and the user's machine is \
                 unchanged. It comes last on PATH: {paths}."
            )
        });
        let in_home = self.in_home.iter().filter(|name| Path::new(&self.home).join(name).exists());
        let in_home = listed(in_home.map(|name| format!("~/{name}"))).map(|paths| {
            format!(
                "The change to {paths} stayed in the sandbox's private home: {span}, and the \
                 user's own home is unchanged."
            )
        });
        let unsigned = (self.signs_commits && self.has_committed).then(|| UNSIGNED.to_owned());
        programs.or(in_home).into_iter().chain(unsigned).collect()
    }
}

fn is_routine(from_home: &str) -> bool {
    ROUTINE.iter().any(|known| below(known, from_home).is_some())
}

fn listed(paths: impl Iterator<Item = String>) -> Option<String> {
    Some(paths.take(MAX_SHOWN).collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}
