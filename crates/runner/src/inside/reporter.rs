//! What a supervisor tells the runner while its command runs.

use std::collections::HashSet;
use std::os::fd::{AsFd, OwnedFd};

use crate::channel::Channel;
use crate::protocol::Violation;
use crate::wire::Report;

const MAX_VIOLATIONS: usize = 50;

/// Tells the runner of each violation once.
pub struct Reporter<'a> {
    runner: &'a Channel,
    targets: HashSet<String>,
}

impl<'a> Reporter<'a> {
    pub fn new(runner: &'a Channel) -> Self {
        Self { runner, targets: HashSet::new() }
    }

    pub fn violation(&mut self, violation: Violation) {
        if self.targets.len() < MAX_VIOLATIONS && self.targets.insert(violation.target.clone()) {
            self.insist(violation);
        }
    }

    /// Past the limit too.
    pub fn insist(&self, violation: Violation) {
        self.send(&Report::Violation(violation), None);
    }

    pub fn send(&self, report: &Report, fd: Option<&OwnedFd>) {
        let _ = self.runner.send(report, fd.map(AsFd::as_fd).as_slice());
    }
}
