//! The exception for files whose exact content git has committed: changing one loses nothing.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use shellvet_policy::paths::names::Kind as Protected;

use super::changes::Warden;
use super::ledger::Entry;
use super::resolve::Place;
use crate::files::read_regular;
use crate::git::config;
use crate::git::folders::{Repository, top_of};
use crate::git::objects::{Git, MAX_FILE_BYTES};
use crate::guard::Reason;

/// What this command has found committed.
#[derive(Default)]
pub struct Exempt {
    /// Secrets that were found committed. The command may do anything with them.
    released: HashSet<PathBuf>,
    /// Committed launchers of nested repositories that are being deleted.
    removable: HashSet<PathBuf>,
    doomed_repositories: HashSet<PathBuf>,
    /// What git has written. The runner may take it for a secret until git's index has it too.
    pub checked_out: HashSet<PathBuf>,
}

impl Exempt {
    pub fn is_released(&self, path: &Path) -> bool {
        self.released.contains(path)
    }

    pub fn is_known(&self, path: &Path) -> bool {
        self.released.contains(path) || self.checked_out.contains(path)
    }
}

/// A path, and the content that it has or is about to get.
pub struct Claim<'a> {
    pub path: &'a Path,
    pub content: &'a [u8],
}

/// What a claim is for, which decides the commits that count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To change or remove the file. `HEAD` must have had it before this command.
    Change,
    /// The same for git, which may be on its way from one commit to another.
    ChangeByGit,
    /// To create the file. A commit that wasn't made in the sandbox must have it.
    Checkout,
    /// To create a secret in a new repository, whoever committed it.
    Clone,
}

impl Warden<'_> {
    pub(super) fn purpose_of_creating(&self, reason: Reason) -> Purpose {
        let is_clone = || self.caller.git_subcommand().is_some_and(|it| it == "clone");
        if reason == Reason::Name(Protected::Secret) && is_clone() {
            Purpose::Clone
        } else {
            Purpose::Checkout
        }
    }

    pub(super) fn verify(&self, claims: &[Claim], purpose: Purpose) -> Vec<bool> {
        let mut verified = vec![false; claims.len()];
        let (Some(program), Ok(ledger)) = (&self.rules.git, self.ledger.read()) else {
            return verified;
        };
        let mut by_repository = BTreeMap::<_, Vec<_>>::new();
        for (index, claim) in claims.iter().enumerate() {
            if let Some(top) = claim.path.parent().and_then(top_of)
                && let Ok(path) = claim.path.strip_prefix(top)
            {
                by_repository.entry(top).or_default().push((index, (path, claim.content)));
            }
        }
        for (top, entries) in by_repository {
            let git = Git { program, top };
            let is_mixed = Repository::at(top)
                .is_none_or(|it| ledger.has(&Entry::Mixed(&Path::new(&it.common).join("objects"))));
            let is_trusted =
                |commit: &str| !is_mixed && !ledger.has(&Entry::Made(commit.as_bytes()));
            let head_counts =
                purpose != Purpose::Checkout || git.head().is_some_and(|head| is_trusted(&head));
            let files: Vec<_> = entries.iter().map(|(_, file)| *file).collect();
            for (in_head, (index, (path, content))) in git.in_head(&files).into_iter().zip(entries)
            {
                let whole = claims[index].path;
                let is_seen = |blob: &str| ledger.has(&Entry::Seen(blob, whole));
                let blob = in_head.filter(|_| head_counts).or_else(|| {
                    let blob = (purpose != Purpose::Change).then(|| git.blob_of(content))??;
                    let is_found = match purpose {
                        Purpose::Checkout => {
                            is_seen(&blob) || git.in_history(path, &blob, is_trusted)
                        }
                        _ => git.in_history(path, &blob, |_| true),
                    };
                    is_found.then_some(blob)
                });
                verified[index] = blob.is_some_and(|blob| match purpose {
                    Purpose::Checkout | Purpose::Clone => true,
                    Purpose::Change if self.ledger.is_own(&blob) => false,
                    // So that git may bring it back, even from a commit or stash of the sandbox's.
                    _ => is_seen(&blob) || self.ledger.add(&Entry::Seen(&blob, whole)).is_ok(),
                });
            }
        }
        verified
    }

    pub(super) fn are_committed(&self, paths: &[&Path]) -> Vec<bool> {
        let is_git = !paths.is_empty() && self.caller.is_git();
        self.are_committed_for(paths, if is_git { Purpose::ChangeByGit } else { Purpose::Change })
    }

    fn are_committed_for(&self, paths: &[&Path], purpose: Purpose) -> Vec<bool> {
        if paths.is_empty() {
            return Vec::new();
        }
        let content = |path: &&Path| match fs::read_link(path) {
            Ok(target) => Some(target.into_os_string().into_vec()),
            Err(_) => read_regular(path, MAX_FILE_BYTES).ok(),
        };
        let contents: Vec<_> = paths.iter().map(content).collect();
        let claims = paths.iter().zip(&contents);
        let claims: Vec<_> = claims
            .filter_map(|(path, content)| Some(Claim { path, content: content.as_ref()? }))
            .collect();
        let mut verified = self.verify(&claims, purpose).into_iter();
        contents.iter().map(|content| content.is_some() && verified.next() == Some(true)).collect()
    }

    pub(super) fn release_if_committed(&mut self, path: &Path) -> bool {
        if !self.exempt.is_released(path)
            && self.are_committed_for(&[path], Purpose::Change) == [true]
        {
            self.exempt.released.insert(path.to_owned());
        }
        self.exempt.is_released(path)
    }

    /// Whether git is making a symlink that it has committed.
    pub(super) fn is_checkout_of(&self, place: &Place, reason: Reason, target: &[u8]) -> bool {
        matches!(reason, Reason::Name(_))
            && self.caller.is_git()
            && self.verify(
                &[Claim { path: &place.path, content: target }],
                self.purpose_of_creating(reason),
            ) == [true]
    }

    pub(super) fn may_remove(&mut self, place: &Place, reason: Reason) -> bool {
        match reason {
            // Git only takes it away, so it is still protected when it comes back.
            Reason::Name(Protected::Secret) if self.caller.is_git() => {
                self.exempt.is_released(&place.path) || self.are_committed(&[&place.path]) == [true]
            }
            Reason::Name(Protected::Secret) => self.release_if_committed(&place.path),
            Reason::Name(Protected::GitConfig) | Reason::GitLink if place.name != ".gitconfig" => {
                self.is_harmless_git_file(&place.path)
            }
            Reason::Name(_) => {
                let is_nested =
                    place.path.parent().and_then(top_of).is_some_and(|top| self.is_nested(top));
                self.exempt.removable.contains(&place.path)
                    || ((is_nested || self.caller.is_git())
                        && self.are_committed(&[&place.path]) == [true])
            }
            _ => false,
        }
    }

    /// Whether a `.git` file or git's settings can go: not the workspace's own, and running nothing.
    pub(super) fn is_harmless_git_file(&self, path: &Path) -> bool {
        let relative = path.to_string_lossy();
        let is_own =
            matches!(self.guard.relative(&relative).as_deref(), Some(".git" | ".git/config"));
        let is_settings = path.file_stem().is_some_and(|stem| stem == "config");
        let runs_nothing = || {
            let launchers = read_regular(path, config::MAX_BYTES)
                .ok()
                .and_then(|text| config::launchers(&text));
            launchers.is_some_and(|launchers| launchers.is_empty())
        };
        !is_own && !path.ends_with(".gitconfig") && (!is_settings || runs_nothing())
    }

    /// `rm -r` may reach a nested repository's `.git` first, so its files are judged before it goes.
    pub(super) fn before_removing(&mut self, place: &Place) {
        let Some((top, _)) = place.text.split_once("/.git/") else { return };
        let top = Path::new(top);
        if !self.is_nested(top)
            || self.exempt.doomed_repositories.contains(top)
            || self.caller.is_git()
        {
            return;
        }
        self.exempt.doomed_repositories.insert(top.to_owned());
        let (mut folders, mut files) = (vec![top.to_owned()], Vec::new());
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let path = entry.path();
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.extend((entry.file_name() != ".git").then_some(path));
                } else if let Some(Reason::Name(kind)) =
                    self.guard.reason(&path.to_string_lossy(), false)
                {
                    files.push((path, kind));
                }
            }
        }
        let paths: Vec<_> = files.iter().map(|(path, _)| path.as_path()).collect();
        for (is_committed, (path, kind)) in self.are_committed(&paths).into_iter().zip(files) {
            match kind {
                _ if !is_committed => false,
                Protected::Secret => self.exempt.released.insert(path),
                _ => self.exempt.removable.insert(path),
            };
        }
    }

    fn is_nested(&self, top: &Path) -> bool {
        self.guard.relative(&top.to_string_lossy()).is_some_and(|rest| !rest.is_empty())
    }
}
