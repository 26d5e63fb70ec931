//! Tells the model of each change that the sandbox refused, and why.

use std::path::Path;

use rustix::fs::{Access, access};
use rustix::io::Errno;
use shellvet_history::Node;
use shellvet_host::paths::{is_within, trace};
use shellvet_host::protocol::Violation;

use super::Gate;
use crate::guard::Protection;
use crate::guard::wording::{self, ReadOnly};
use crate::inside::files::Stop;
use crate::inside::resolve::Place;
use crate::inside::sight::Right;
use crate::wire::Report;

impl Gate {
    pub fn refuse(&mut self, path: &Path, protection: Protection) -> Stop {
        match path.starts_with(&self.run_folder) {
            true => self.reports.push(Report::Violation(wording::carried_settings())),
            false => self.report(path, |target| wording::protected(target, protection)),
        }
        Errno::ACCESS.into()
    }

    pub fn refuse_unapproved(&mut self, path: &Path, protection: Protection) -> Stop {
        self.report(path, |target| wording::unapproved(target, protection));
        Errno::ACCESS.into()
    }

    pub fn report(&mut self, path: &Path, violation: impl FnOnce(&str) -> Violation) {
        self.reports.push(Report::Violation(violation(self.guard.shown(&path.to_string_lossy()))));
    }

    /// Reports the failure of a change if the sandbox caused it.
    pub fn explain(&mut self, place: &Place, error: Errno) {
        // Root has no capability over other users' files here.
        let is_others = || {
            let node = place.node().ok().flatten().or_else(|| Node::of(&place.folder).ok());
            rustix::process::geteuid().is_root() && node.is_some_and(|node| node.owner.0 != 0)
        };
        if error == Errno::ROFS {
            self.report_read_only(&place.path);
        } else if error == Errno::ACCESS
            && self.guard.relative(&place.text).is_some()
            && is_others()
        {
            self.report(&place.path, |target| wording::read_only(target, ReadOnly::OtherOwner));
        }
    }

    /// A folder that the sandbox hides is missing, so nothing can be made in it.
    pub fn explain_missing(&mut self, path: &Path) {
        let end = trace(path).end;
        let is_sealed = |folder: &Path| match self.sight() {
            Some(sight) => {
                sight.right(folder) != Right::Write && !sight.is_at_shared_top(&folder.join("new"))
            }
            None => access(folder, Access::WRITE_OK) == Err(Errno::ROFS),
        };
        if self.guard.relative(&end.to_string_lossy()).is_none()
            && end.ancestors().find(|folder| folder.exists()).is_some_and(is_sealed)
        {
            self.report_read_only(&end);
        }
    }

    fn report_read_only(&mut self, path: &Path) {
        let text = path.to_string_lossy();
        let is_inside = self.guard.relative(&text).is_some();
        // Programs try these all the time, and carry on without them.
        let is_routine = ["/proc", "/sys", "/dev"].iter().any(|folder| is_within(folder, &text));
        if is_routine
            || (path.ends_with("index.lock") && !is_inside)
            || text.contains("/__pycache__")
        {
            return;
        }
        if is_within(&self.run_folder, &text) {
            return self.reports.push(Report::Violation(wording::carried_settings()));
        }
        if self.sight().is_some_and(|sight| sight.is_own(path) && sight.right(path) == Right::Read)
        {
            // Tools try to keep their books in the caches, and carry on without.
            if self.notices.is_news_in_home(&text) {
                self.report(path, |target| wording::read_only(target, ReadOnly::Caches));
            }
            return;
        }
        let is_approved = |folder: &str| self.approved.iter().any(|it| it == folder);
        let cause = if self.guard.askable_folder(&text).is_some_and(|it| !is_approved(it)) {
            ReadOnly::Unapproved
        } else if is_inside {
            self.read_only_in.map_or(ReadOnly::ByHost, ReadOnly::ByGrant)
        } else if self.guard.is_beside_workspace(&text) {
            ReadOnly::BesideWorkspace
        } else {
            ReadOnly::Outside
        };
        self.report(path, |target| wording::read_only(target, cause));
    }
}
