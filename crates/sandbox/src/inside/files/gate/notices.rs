//! Tells of changes that succeed, but not as they would outside.

use std::collections::HashSet;

use shellvet_policy::paths::below;

use crate::plan::private_home::PROGRAM_FOLDERS;
use crate::wire::{CACHE_FOLDER, Start, View};

/// Tools keep their own books here all the time, and nobody looks for those outside.
const ROUTINE: &[&str] =
    &[".cache", ".npm", ".config/go", ".config/configstore", ".local/state", ".yarn", ".java"];
const UNSIGNED: &str = "This commit is not signed, though the user's git settings sign commits: the \
    sandbox has no signing key. The user can sign it with `git commit --amend --no-edit -S`, or set \
    sandbox.allowUnsandboxed and approve the commit outside the sandbox.";

pub struct Notices {
    /// The caches keep what this command writes.
    lasts: bool,
    signs_commits: bool,
    told: HashSet<Topic>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Topic {
    Program,
    Home,
    Commit,
}

impl Notices {
    pub fn new(view: &View, start: &Start) -> Self {
        let lasts = start.write && view.layer.is_none() && !start.has_credentials;
        Self { lasts, signs_commits: view.signs_commits, told: HashSet::new() }
    }

    /// What to say now that `path` has been written, once for each topic.
    pub fn about(&mut self, path: &str) -> Option<String> {
        let topic = topic(path).filter(|topic| self.told.insert(*topic))?;
        let span = match self.lasts {
            true => "later commands in this workspace have it",
            false => "it ends with this command",
        };
        match topic {
            Topic::Commit => self.signs_commits.then(|| UNSIGNED.to_owned()),
            Topic::Program => Some(format!(
                "The install stayed private to the sandbox: {span}, and the user's machine is \
                 unchanged. It is last on PATH, in {}.",
                path.rsplit_once('/')?.0
            )),
            Topic::Home => Some(format!(
                "The change to ~/{} stayed in the sandbox's private home: {span}, and the user's \
                 own home is unchanged.",
                below(CACHE_FOLDER, path)?.split('/').nth(1)?
            )),
        }
    }
}

fn topic(path: &str) -> Option<Topic> {
    let Some(cached) = below(CACHE_FOLDER, path) else {
        return path.ends_with("/COMMIT_EDITMSG").then_some(Topic::Commit);
    };
    let (folder, name) = cached.rsplit_once('/')?;
    if PROGRAM_FOLDERS.contains(&folder) && !matches!(name, "store" | "global" | ".tools" | "bin") {
        return Some(Topic::Program);
    }
    let in_home = below("home", cached)?;
    let is_routine = |known: &&str| below(known, in_home).or(below(in_home, known)).is_some();
    (!ROUTINE.iter().any(is_routine)).then_some(Topic::Home)
}
