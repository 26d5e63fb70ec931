//! Gathers the facts that the file policy needs, and asks it about each change.

mod answers;
mod guarded_files;
mod notices;
mod reporting;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::Errno;
use shellvet_history::Node;
use shellvet_host::files::read_regular;
use shellvet_policy::Mode;
use shellvet_policy::paths::names;

use self::answers::Answers;
use self::guarded_files::GuardedFiles;
use self::notices::Notices;
use super::errand::{Group, Stop};
use super::git_activity::{GitTrail, is_index};
use crate::git::config;
use crate::guard::Shape;
use crate::guard::wording::{self, ReadOnly};
use crate::guard::{Facts, Guard, Operation, Protection, Ruling, Staged, can_approve, rule};
use crate::inside::resolve::Place;
use crate::inside::sight::{Right, Sight};
use crate::wire::{Report, Start, Terms, View};

pub struct Gate {
    pub guard: Arc<Guard>,
    pub files: GuardedFiles,
    pub answers: Answers,
    pub git: GitTrail,
    /// For the runner, once the locks have been let go.
    pub reports: Vec<Report>,
    /// The paths that the grant names, each with all that is below it.
    approved: Vec<String>,
    pub notices: Notices,
    covering: Covering,
    run_folder: String,
    /// The mode, if it is the grant that keeps the workspace read-only.
    read_only_in: Option<Mode>,
}

/// What hides files, and keeps changes to the grant.
pub enum Covering {
    /// The kernel does. Covers are on this device.
    Mounts(u64),
    Sight(Arc<Sight>),
}

/// A path that an operation is about.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub path: &'a Path,
    /// What is there now.
    pub node: Option<&'a Node>,
    /// What is there, or is about to be.
    pub shape: Shape<'a>,
}

/// How an operation may go ahead.
#[derive(PartialEq, Eq)]
pub enum Permit {
    Plainly,
    Staged(Staged, Protection),
    AfterRemoving,
}

impl<'a> Target<'a> {
    pub fn existing(path: &'a Path, node: &'a Node) -> Self {
        // Where a link leads matters only when it is made.
        let shape = if node.target.is_some() { Shape::Link(b"") } else { Shape::of(node) };
        Self { path, node: Some(node), shape }
    }

    pub fn new(path: &'a Path, shape: Shape<'a>) -> Self {
        Self { path, node: None, shape }
    }
}

impl Gate {
    pub fn new(
        terms: &Terms,
        view: &View,
        guard: Guard,
        start: &Start,
        covering: Covering,
    ) -> Self {
        let changes_host = start.write && view.layer.is_none();
        Self {
            files: GuardedFiles::new(view),
            notices: Notices::new(terms, view, start),
            covering,
            run_folder: terms.folders.run.clone(),
            guard: Arc::new(guard),
            answers: Answers::new(changes_host, changes_host && start.can_ask),
            git: GitTrail::default(),
            reports: Vec::new(),
            approved: start.approved_paths.clone(),
            read_only_in: (!start.write).then_some(start.mode),
        }
    }

    /// Returns the inodes of the secrets that the command has just made.
    pub fn follow(&mut self, view: &View) -> Vec<u64> {
        self.files.follow(view)
    }

    pub fn sight(&self) -> Option<&Arc<Sight>> {
        if let Covering::Sight(sight) = &self.covering { Some(sight) } else { None }
    }

    /// Where no mount does so, fails unless the grant covers `place`, which holds `node`.
    pub fn admit(&mut self, place: &Place, node: Option<&Node>) -> Result<(), Stop> {
        let Some(sight) = self.sight().cloned() else { return Ok(()) };
        sight.check_change(place, node).map_err(|error| {
            match sight.is_in_shared_folder(&place.path) {
                true => self.report(&place.path, |it| wording::read_only(it, ReadOnly::Taken)),
                false => self.explain(place, error),
            }
            error.into()
        })
    }

    /// As [`Self::admit`], for a change that takes the name away.
    pub fn admit_removal(&mut self, place: &Place, node: Option<&Node>) -> Result<(), Stop> {
        self.admit(place, node)?;
        let is_top = self.sight().is_some_and(|sight| sight.is_top(&place.path));
        if is_top { Err(Errno::BUSY.into()) } else { Ok(()) }
    }

    /// Where no mount does so, keeps a file from moving or being linked into another area.
    pub fn keep_in_area(&self, from: &Path, to: &Path) -> Result<(), Stop> {
        let is_one = self.sight().is_none_or(|sight| sight.is_one_area(from, to));
        is_one.then_some(()).ok_or(Errno::XDEV.into())
    }

    /// Call it once a name has gone.
    pub fn note_gone(&mut self, path: &Path) {
        self.git.note_gone(path);
        self.sight().inspect(|sight| sight.note_name(path, false));
    }

    pub fn check(&mut self, operation: Operation, target: Target) -> Result<Permit, Stop> {
        let Target { path, node, shape } = target;
        match self.sight() {
            Some(sight) if sight.is_own(path) => return Ok(Permit::Plainly),
            Some(sight) if sight.right(path) != Right::Write => return Err(Errno::ROFS.into()),
            _ => {}
        }
        let text = path.to_string_lossy();
        // Through another name, any file could be one of git's.
        let is_linked = node.is_some_and(|node| node.is_file() && node.links > 1);
        if is_linked || (self.guard.is_in_git_folder(&text) && !is_index(path)) {
            self.answers.before_changing_git()?;
        }
        let is_hidden = node.is_some_and(|node| match &self.covering {
            Covering::Mounts(device) => node.id.device == *device,
            Covering::Sight(sight) => sight.is_hidden(path, node),
        });
        let is_alias = || {
            let changes = matches!(operation, Operation::Change | Operation::Rewrite);
            changes && is_linked && node.is_some_and(|node| self.files.is_protected_elsewhere(node))
        };
        let protection = shape
            .protection(&self.guard, path)
            .or_else(|| is_alias().then_some(Protection::Pinned));
        if protection.is_none() && !is_hidden {
            return Ok(Permit::Plainly);
        }
        let group = protection.map(|protection| self.group(path, protection));
        let facts = Facts {
            protection,
            exists: node.is_some(),
            is_guarded_folder: protection.and_then(Protection::kind).is_some()
                && group.as_ref().is_some_and(|(folder, _)| folder == path),
            is_hidden,
            is_build_output: self.guard.is_hidden_by_name(&text),
            is_approved: protection.is_some_and(|protection| self.is_approved(path, protection)),
            is_own: node.is_some_and(|node| self.files.is_own(node)),
            is_in_new_clone: self.git.is_in_new_clone(path),
            is_spare_git_file: node.is_some() && self.is_spare_git_file(path),
            git: self.git.activity(),
            provenance: node.and_then(|node| self.answers.provenance(node)),
        };
        match (rule(operation, &facts), protection) {
            (Ruling::Allow, _) => Ok(Permit::Plainly),
            (Ruling::RemoveFirst, _) => Ok(Permit::AfterRemoving),
            (Ruling::Stage(staged), Some(protection)) => Ok(Permit::Staged(staged, protection)),
            (Ruling::NeedsProvenance, _) => {
                self.answers.learn_provenance(&[path.to_owned()])?;
                node.inspect(|node| self.answers.note_unknown(node));
                self.check(operation, target)
            }
            (Ruling::Refuse(protection), _) => {
                if can_approve(protection, &facts) {
                    self.seek_approval(&[(path, protection)])?;
                    return Err(self.refuse_unapproved(path, protection));
                }
                Err(self.refuse(path, protection))
            }
            (Ruling::Stage(_), None) => Err(Errno::ACCESS.into()),
        }
    }

    /// Fails unless the operation may go ahead as it is.
    pub fn require(&mut self, operation: Operation, target: Target) -> Result<(), Stop> {
        match self.check(operation, target)? {
            Permit::Plainly => Ok(()),
            Permit::Staged(_, protection) => Err(self.refuse(target.path, protection)),
            Permit::AfterRemoving => Err(self.refuse(target.path, Protection::Hidden)),
        }
    }

    /// Asks the person about those of `paths` that have no answer yet, if anybody can be asked.
    pub fn seek_approval(&self, paths: &[(&Path, Protection)]) -> Result<(), Stop> {
        let open = paths.iter().filter(|(path, _)| !self.is_granted(path));
        let each = open.map(|&(path, protection)| (path, self.group(path, protection)));
        self.answers.seek_approval(each)
    }

    pub fn is_approved(&self, path: &Path, protection: Protection) -> bool {
        self.is_granted(path) || self.answers.is_approved(&self.group(path, protection))
    }

    /// Approving a folder outside the workspace opens none of the protected names in it.
    fn is_granted(&self, path: &Path) -> bool {
        let is_guarded = |named: &str| {
            self.guard.protection(named).is_some()
                || self.guard.relative(named).is_some_and(|it| names::guarded_inside(&it).is_some())
        };
        self.approved.iter().any(|named| path.starts_with(named) && is_guarded(named))
    }

    /// `rm -r` may reach a nested repository's `.git` first, so its files are judged before it goes.
    pub fn before_removing(&mut self, path: &Path) -> Result<(), Stop> {
        let is_nested = |top: &&Path| {
            self.guard.relative(&top.to_string_lossy()).is_some_and(|it| !it.is_empty())
        };
        if let Some(top) = self.git.dismantles(path).filter(is_nested) {
            let inside: Vec<_> =
                self.files.inside(top).into_iter().map(|inner| top.join(inner)).collect();
            self.answers.learn_provenance(&inside)?;
            self.git.note_dismantled(top);
        }
        Ok(())
    }

    /// Call it once a name has been made, or a file there opened for writing.
    pub fn note_written(&mut self, place: &Place) {
        self.git.note_made(&place.path);
        self.notices.note_written(&place.text);
        self.sight().inspect(|sight| sight.note_name(&place.path, true));
        if self.guard.is_hidden_by_name(&place.text)
            && let Ok(Some(node)) = place.node()
        {
            self.files.note_made(&node);
            self.reports.push(Report::MadeSecret(node.id));
        }
    }

    /// All of a guarded folder is one group, and so is what is guarded for one reason in any other.
    fn group(&self, path: &Path, protection: Protection) -> Group {
        let text = path.to_string_lossy();
        let found = self
            .guard
            .relative(&text)
            .and_then(|it| names::protected(&it))
            .filter(|it| it.is_folder);
        let folder = found.map_or(path.parent().unwrap_or(path).to_owned(), |it| {
            PathBuf::from(it.start_of(&text))
        });
        (folder, wording::reason(protection))
    }

    fn is_spare_git_file(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().as_bytes();
        let is_harmless = || {
            let text = read_regular(path, config::MAX_BYTES).ok();
            text.and_then(|text| config::doubtful(path, &text)).is_some_and(|it| it.is_empty())
        };
        let is_own = matches!(
            self.guard.relative(&path.to_string_lossy()).as_deref(),
            Some(".git" | ".git/config")
        );
        let is_beside = self.guard.askable_folder(&path.to_string_lossy()).is_some();
        (!is_own || is_beside) && (!name.starts_with(b"config") || is_harmless())
    }
}
