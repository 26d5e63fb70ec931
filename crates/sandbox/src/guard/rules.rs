//! Decides about one operation on one path. Nothing here depends on which program asks.

use serde::{Deserialize, Serialize};
use shellvet_policy::paths::names::Kind;

use super::paths::Protection;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Makes a file or a symlink. With `is_exclusive`, as git does: only if the name is free.
    Create {
        is_exclusive: bool,
    },
    CreateFolder,
    /// Gives the name to a file whose content can't be checked first: a link, a pipe, a socket.
    Name,
    /// Renames a file onto the name. `from_secret` says that it has a secret's name now.
    Receive {
        from_secret: bool,
    },
    /// Writes to what is there, changes its mode or times, or gives it another name.
    Change,
    /// Opens what is there and empties it.
    Rewrite,
    Remove,
    RemoveFolder,
    /// Moves it along with a folder, to a path that is protected so.
    Carry {
        to: Option<Protection>,
        is_folder: bool,
        with_its_repository: bool,
        stays_hidden: bool,
    },
}

/// How far this command has gone with git's index. It is a hint about what the command is doing,
/// which any program could give, so it only ever narrows what the content would allow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum GitActivity {
    #[default]
    None,
    HasLockedIndex,
    HoldsIndexLock,
}

/// What git has of a file's exact content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provenance {
    /// As an object: staged, stashed or committed, by anybody.
    pub is_stored: bool,
    pub is_in_head: bool,
    /// At this path, in a commit that wasn't made in a sandbox.
    pub is_trusted: bool,
    /// Its repository is not the workspace's own, but one inside it.
    pub is_nested: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Facts {
    pub protection: Option<Protection>,
    pub exists: bool,
    /// It is a folder such as `.husky`, which is harmless while it is empty.
    pub is_guarded_folder: bool,
    /// The command can't read it.
    pub is_hidden: bool,
    /// It is hidden only for its name, and lies in a build folder.
    pub is_build_output: bool,
    /// A person approved this path for this call.
    pub is_approved: bool,
    /// A command of this session made the file.
    pub is_own: bool,
    /// It is in a repository that this command made in an empty folder.
    pub is_in_new_clone: bool,
    /// One of git's own files that isn't the workspace's, and has only harmless settings.
    pub is_spare_git_file: bool,
    pub git: GitActivity,
    /// `None` until it has been asked for.
    pub provenance: Option<Provenance>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ruling {
    Allow,
    Refuse(Protection),
    /// The content goes to memory, and reaches the disk once it has passed this check.
    Stage(Staged),
    /// Remove the hidden file, and go on as if it had never been there.
    RemoveFirst,
    /// Rule again with [`Facts::provenance`].
    NeedsProvenance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Staged {
    /// It must have been committed outside the sandbox, or have been on the disk before.
    Checkout,
    /// It must make git run nothing new.
    GitFile,
}

pub fn rule(operation: Operation, facts: &Facts) -> Ruling {
    let carried_to = if let Operation::Carry { to, .. } = operation { to } else { None };
    match facts.protection.or(carried_to) {
        _ if facts.is_hidden => rule_on_hidden(operation, facts),
        None => Ruling::Allow,
        Some(protection) if facts.is_approved && can_approve(protection, facts) => Ruling::Allow,
        Some(protection) if facts.protection.is_none() => Ruling::Refuse(protection),
        Some(protection) => rule_on_protected(operation, protection, facts),
    }
}

/// Whether a person may approve a change that is refused for this reason.
pub fn can_approve(protection: Protection, facts: &Facts) -> bool {
    match protection {
        _ if facts.is_hidden => false,
        Protection::Named { guarded, .. } => match guarded.kind {
            Kind::Secret => !facts.exists,
            Kind::StartUp | Kind::GitHook | Kind::GitConfig | Kind::ToolSettings => true,
            Kind::Credential | Kind::Policy => false,
        },
        Protection::GitSettings | Protection::PinnedLauncher => true,
        Protection::GitLink | Protection::DenyWrite | Protection::DenyRead => false,
        Protection::Hidden | Protection::Pinned => false,
    }
}

/// A build must be able to clean up, and to copy a secret into its output again.
fn rule_on_hidden(operation: Operation, facts: &Facts) -> Ruling {
    match (operation, facts.protection) {
        (Operation::Remove | Operation::Rewrite | Operation::Receive { .. }, None)
            if facts.is_build_output =>
        {
            Ruling::RemoveFirst
        }
        (Operation::Carry { to: None, stays_hidden: true, .. }, None) => Ruling::Allow,
        (_, protection) => Ruling::Refuse(protection.unwrap_or(Protection::Hidden)),
    }
}

fn rule_on_protected(operation: Operation, protection: Protection, facts: &Facts) -> Ruling {
    let refuse = Ruling::Refuse(protection);
    let is_carried_whole = matches!(
        operation,
        Operation::Carry { to, with_its_repository: true, .. } if to == Some(protection)
    );
    match (protection, operation) {
        (Protection::GitSettings | Protection::GitLink, _) => match operation {
            Operation::Create { .. } => Ruling::Stage(Staged::GitFile),
            Operation::Receive { .. } if protection == Protection::GitSettings => {
                Ruling::Stage(Staged::GitFile)
            }
            // Git rewrites a submodule's `.git` file in place.
            Operation::Rewrite if protection == Protection::GitLink && facts.is_spare_git_file => {
                Ruling::Stage(Staged::GitFile)
            }
            Operation::Remove if facts.is_spare_git_file => Ruling::Allow,
            _ if is_carried_whole => Ruling::Allow,
            _ => refuse,
        },
        // An empty folder holds nothing to protect, and the kernel removes no other.
        (Protection::Named { .. } | Protection::PinnedLauncher, Operation::RemoveFolder) => {
            Ruling::Allow
        }
        (_, Operation::CreateFolder) if facts.is_guarded_folder => Ruling::Allow,
        (Protection::Named { guarded, .. }, _) => match guarded.kind {
            Kind::GitHook if is_carried_whole => Ruling::Allow,
            Kind::GitHook | Kind::Credential => refuse,
            _ if matches!(operation, Operation::Carry { to: Some(to), .. } if to != protection) => {
                refuse
            }
            Kind::Secret => rule_on_secret(operation, facts).unwrap_or(refuse),
            _ => rule_on_launcher(operation, facts).unwrap_or(refuse),
        },
        // As a hook manager's own folder is, where git's settings name it.
        (Protection::PinnedLauncher, _) => rule_on_launcher(operation, facts).unwrap_or(refuse),
        _ => refuse,
    }
}

/// What git has committed is no secret any more.
fn rule_on_secret(operation: Operation, facts: &Facts) -> Option<Ruling> {
    match operation {
        Operation::Create { is_exclusive: true } if facts.git == GitActivity::HoldsIndexLock => {
            Some(if facts.is_in_new_clone {
                Ruling::Allow
            } else {
                Ruling::Stage(Staged::Checkout)
            })
        }
        Operation::Receive { from_secret: true } if !facts.exists => Some(Ruling::Allow),
        _ if !facts.exists => None,
        _ if facts.is_own => Some(Ruling::Allow),
        _ => allow_if(facts, |git| git.is_in_head && (git.is_trusted || git.is_nested)),
    }
}

/// A launcher may go if git can bring it back, and come only with content that is trusted.
fn rule_on_launcher(operation: Operation, facts: &Facts) -> Option<Ruling> {
    match operation {
        Operation::Create { is_exclusive: true } if facts.git == GitActivity::HoldsIndexLock => {
            Some(Ruling::Stage(Staged::Checkout))
        }
        Operation::CreateFolder if facts.git == GitActivity::HoldsIndexLock => Some(Ruling::Allow),
        Operation::Remove => allow_if(facts, |git| {
            git.is_stored && (git.is_nested || facts.git >= GitActivity::HasLockedIndex)
        }),
        Operation::Carry { is_folder: true, .. } => Some(Ruling::Allow),
        Operation::Carry { .. } => allow_if(facts, |git| git.is_in_head),
        _ => None,
    }
}

fn allow_if(facts: &Facts, test: impl Fn(Provenance) -> bool) -> Option<Ruling> {
    facts.provenance.map_or(Some(Ruling::NeedsProvenance), |git| test(git).then_some(Ruling::Allow))
}

#[cfg(test)]
mod tests {
    use shellvet_policy::paths::names;

    use super::*;

    fn protection(word: &str) -> Option<Protection> {
        match word {
            "-" => None,
            "settings" => Some(Protection::GitSettings),
            "link" => Some(Protection::GitLink),
            "denied" => Some(Protection::DenyWrite),
            "pinned" => Some(Protection::Pinned),
            path => {
                let found = names::protected(path).expect(path);
                Some(Protection::Named { guarded: found.guarded, is_folder: found.is_folder })
            }
        }
    }

    fn operation(word: &str, facts: &str) -> Operation {
        let has = |fact| facts.split(' ').any(|it| it == fact);
        match word.split_once(' ').unwrap_or((word, "")) {
            ("create", _) => Operation::Create { is_exclusive: has("exclusive") },
            ("mkdir", _) => Operation::CreateFolder,
            ("name", _) => Operation::Name,
            ("receive", _) => Operation::Receive { from_secret: has("from-secret") },
            ("change", _) => Operation::Change,
            ("rewrite", _) => Operation::Rewrite,
            ("remove", _) => Operation::Remove,
            ("rmdir", _) => Operation::RemoveFolder,
            (_, to) => Operation::Carry {
                to: protection(to),
                is_folder: false,
                with_its_repository: has("whole"),
                stays_hidden: has("stays-hidden"),
            },
        }
    }

    fn facts(protected_as: &str, words: &str) -> Facts {
        let has = |fact| words.split(' ').any(|it| it == fact);
        let provenance = Provenance {
            is_stored: has("stored") || has("head"),
            is_in_head: has("head"),
            is_trusted: has("trusted"),
            is_nested: has("nested"),
        };
        let git =
            [("locking", GitActivity::HoldsIndexLock), ("locked", GitActivity::HasLockedIndex)];
        Facts {
            protection: protection(protected_as),
            exists: !has("new"),
            is_guarded_folder: protected_as == ".husky",
            is_hidden: has("hidden"),
            is_build_output: has("output"),
            is_approved: has("approved"),
            is_own: has("own"),
            is_in_new_clone: has("clone"),
            is_spare_git_file: has("spare"),
            git: git.iter().find(|(word, _)| has(word)).map(|(_, it)| *it).unwrap_or_default(),
            provenance: (!has("unasked")).then_some(provenance),
        }
    }

    #[test]
    fn each_operation_gets_its_ruling() {
        // operation | protected as | facts | ruling
        let table = "
            create         | -             | new                         | Allow
            create         | .env          | new                         | Refuse
            create         | .env          | new exclusive locked        | Refuse
            create         | .env          | new exclusive locking       | Stage(Checkout)
            create         | .env          | new exclusive locking clone | Allow
            create         | .env          | new clone                   | Refuse
            create         | .env          | new approved                | Allow
            create         | .envrc        | new exclusive locking clone | Stage(Checkout)
            create         | .git/hooks/a  | new exclusive locking       | Refuse
            create         | .git/hooks/a  | new approved                | Allow
            create         | shellvet.toml | new approved                | Refuse
            create         | denied        | new approved                | Refuse
            create         | settings      | new                         | Stage(GitFile)
            name           | settings      | new                         | Refuse
            name           | .envrc        | new locking                 | Refuse
            mkdir          | .husky        | new                         | Allow
            mkdir          | .envrc        | new                         | Refuse
            mkdir          | .husky/a      | new                         | Refuse
            mkdir          | .husky/a      | new locking                 | Allow
            mkdir          | .git/hooks/a  | new locking                 | Refuse
            mkdir          | denied        | new                         | Refuse
            change         | a.pem         | unasked                     | NeedsProvenance
            change         | a.pem         | head trusted                | Allow
            change         | a.pem         | head                        | Refuse
            change         | a.pem         | head nested                 | Allow
            change         | a.pem         | stored trusted              | Refuse
            change         | a.pem         | approved                    | Refuse
            change         | a.pem         | own                         | Allow
            change         | .envrc        | head trusted locking        | Refuse
            change         | .envrc        | own                         | Refuse
            change         | .envrc        | approved                    | Allow
            change         | .envrc        | approved hidden             | Refuse
            change         | pinned        | approved head trusted       | Refuse
            change         | -             | hidden output               | Refuse
            rewrite        | -             | hidden output               | RemoveFirst
            rewrite        | link          | spare                       | Stage(GitFile)
            rewrite        | link          |                             | Refuse
            rewrite        | settings      | spare                       | Refuse
            receive        | settings      |                             | Stage(GitFile)
            receive        | link          | new                         | Refuse
            receive        | .env          | new from-secret             | Allow
            receive        | .env          | from-secret                 | Refuse
            receive        | .envrc        | new from-secret             | Refuse
            remove         | -             | hidden output               | RemoveFirst
            remove         | -             | hidden                      | Refuse
            remove         | .env          | hidden head trusted         | Refuse
            remove         | .envrc        | head                        | Refuse
            remove         | .envrc        | stored locked               | Allow
            remove         | .envrc        | locking                     | Refuse
            remove         | .envrc        | head nested                 | Allow
            remove         | settings      | spare                       | Allow
            remove         | settings      |                             | Refuse
            rmdir          | .husky        |                             | Allow
            rmdir          | denied        |                             | Refuse
            carry .env     | -             |                             | Refuse
            carry -        | -             | hidden stays-hidden         | Allow
            carry -        | -             | hidden                      | Refuse
            carry .envrc   | .envrc        | head                        | Allow
            carry .envrc   | .envrc        | stored                      | Refuse
            carry .envrc   | a.pem         | head trusted                | Refuse
            carry settings | settings      | whole                       | Allow
            carry settings | settings      |                             | Refuse
            carry -        | .git/hooks/a  | whole                       | Refuse";
        for row in table.trim().lines() {
            let cells: Vec<_> = row.split('|').map(str::trim).collect();
            let ruling = rule(operation(cells[0], cells[2]), &facts(cells[1], cells[2]));
            assert!(format!("{ruling:?}").starts_with(cells[3]), "{row}: {ruling:?}");
        }
    }
}
