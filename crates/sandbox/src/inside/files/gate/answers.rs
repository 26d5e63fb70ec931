//! What the runner has told this supervisor. Each method that lacks an answer stops to ask.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use shellvet_history::Node;
use shellvet_host::files::read_regular;

use crate::git::objects::MAX_FILE_BYTES;
use crate::guard::Provenance;
use crate::inside::files::errand::{Errand, Group, Stop, Topic, Version};
use crate::wire::{Answer, Claim};

pub struct Answers {
    /// `None` until the runner has been asked.
    may_change_git: Option<bool>,
    can_ask_person: bool,
    provenance: HashMap<Version, Provenance>,
    checkouts: HashMap<(OsString, Vec<u8>), bool>,
    approvals: HashMap<Group, bool>,
}

impl Answers {
    pub fn new(changes_host: bool, can_ask_person: bool) -> Self {
        let (provenance, checkouts, approvals) = Default::default();
        Self {
            may_change_git: (!changes_host).then_some(true),
            can_ask_person,
            provenance,
            checkouts,
            approvals,
        }
    }

    pub fn learn(&mut self, topic: Topic, Answer { is_yes, provenance }: Answer) {
        let mut each = provenance.into_iter().chain(std::iter::repeat(Provenance::default()));
        match topic {
            Topic::ChangeGit => self.may_change_git = Some(is_yes),
            Topic::OnDisk(files) => {
                self.provenance.extend(files.into_iter().map(|(it, _)| it).zip(each))
            }
            Topic::Checkout(claims) => {
                let trusted = each.by_ref().map(|provenance| provenance.is_trusted);
                self.checkouts
                    .extend(claims.into_iter().map(|it| (it.path, it.content)).zip(trusted));
            }
            Topic::Approval { groups, .. } => {
                self.approvals.extend(groups.into_iter().map(|it| (it, is_yes)))
            }
        }
    }

    /// It fails if the runner can't write down that a command's commits are about to come.
    pub fn before_changing_git(&self) -> Result<(), Stop> {
        match self.may_change_git {
            None => Err(Errand::Ask(Topic::ChangeGit).into()),
            Some(may) => may.then_some(()).ok_or(Errno::NOSPC.into()),
        }
    }

    pub fn provenance(&self, node: &Node) -> Option<Provenance> {
        self.provenance.get(&Version::of(node)).copied()
    }

    /// For a file that git can't have: one that is unreadable, huge, or no regular file.
    pub fn note_unknown(&mut self, node: &Node) {
        self.provenance.entry(Version::of(node)).or_default();
    }

    /// Asks about all of `paths` at once.
    pub fn learn_provenance(&self, paths: &[PathBuf]) -> Result<(), Stop> {
        let claim = |path: &PathBuf| {
            let node = Node::at(rustix::fs::CWD, path.as_os_str())
                .ok()?
                .filter(|it| self.provenance(it).is_none())?;
            let target = node.target.clone().map(OsString::into_vec);
            let content = target.or_else(|| read_regular(path, MAX_FILE_BYTES).ok())?;
            Some((Version::of(&node), Claim { path: path.into(), content }))
        };
        let files: Vec<_> = paths.iter().filter_map(claim).collect();
        if files.is_empty() { Ok(()) } else { Err(Errand::Ask(Topic::OnDisk(files)).into()) }
    }

    /// Whether a checkout may write each of `claims`.
    pub fn are_trusted(&self, claims: &[Claim]) -> Result<Vec<bool>, Stop> {
        let known = |claim: &Claim| {
            self.checkouts.get(&(claim.path.clone(), claim.content.clone())).copied()
        };
        claims
            .iter()
            .map(known)
            .collect::<Option<_>>()
            .ok_or_else(|| Errand::Ask(Topic::Checkout(claims.to_vec())).into())
    }

    pub fn is_approved(&self, group: &Group) -> bool {
        self.approvals.get(group) == Some(&true)
    }

    pub fn seek_approval<'p>(
        &self,
        paths: impl Iterator<Item = (&'p Path, Group)>,
    ) -> Result<(), Stop> {
        let open =
            paths.filter(|(_, group)| self.can_ask_person && !self.approvals.contains_key(group));
        let (paths, groups): (Vec<_>, Vec<_>) =
            open.map(|(path, it)| (path.to_string_lossy().into_owned(), it)).unzip();
        match groups.first() {
            None => Ok(()),
            Some(&(_, reason)) => {
                Err(Errand::Ask(Topic::Approval { paths, reason, groups }).into())
            }
        }
    }
}
