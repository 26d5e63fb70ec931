//! Keeps the steps of one call under one number in the audit log, and reads the log back.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use shellvet_host::audit::Search;
use shellvet_host::protocol::{AuditEntry, AuditEvent, Failure, FailureCode};
use shellvet_policy::Call;

use super::{Session, in_background};

const MAX_PENDING: usize = 1000;

/// The calls that were checked or previewed, and have been neither run nor answered.
#[derive(Default)]
pub struct Pending {
    /// Oldest first: a digest of the call, its number, and when it came.
    calls: VecDeque<(u64, u64, Instant)>,
    key: RandomState,
}

impl Pending {
    fn digest(&self, call: &Call) -> u64 {
        self.key.hash_one(serde_json::to_string(call).unwrap_or_default())
    }

    pub fn add(&mut self, call: &Call, number: u64) {
        if self.calls.len() == MAX_PENDING {
            self.calls.pop_front();
        }
        self.calls.push_back((self.digest(call), number, Instant::now()));
    }

    pub fn remove(&mut self, number: u64) {
        self.calls.retain(|(_, pending, _)| *pending != number);
    }
}

impl Session {
    /// The number under which `call` was last checked or previewed. It is given out once.
    pub(super) fn take_number(&self, call: &Call) -> Option<u64> {
        let pending = &mut self.current().pending;
        pending.calls.retain(|(.., since)| since.elapsed() <= self.approval_lifetime());
        let digest = (!pending.calls.is_empty()).then(|| pending.digest(call))?;
        let place = pending.calls.iter().rposition(|(known, ..)| *known == digest)?;
        pending.calls.remove(place).map(|(_, number, _)| number)
    }

    /// Names the person who gives the answers from now on, for the audit log.
    pub fn set_approver(&self, name: Option<&str>) {
        self.0.audit.set_approver(name);
    }

    /// The latest calls in this workspace, of every session, newest first.
    pub async fn log(&self, limit: usize) -> Result<Vec<AuditEntry>, Failure> {
        let (folder, workspace) = (self.0.site.state.root.clone(), self.0.site.workspace.clone());
        let search = Search { workspace: Some(workspace), limit: Some(limit), ..Search::default() };
        in_background(move || {
            let found = search.run(folder.as_ref()).map_err(|it| FailureCode::Io.because(it))?;
            Ok(found.calls.into_iter().rev().map(|(entry, _)| entry).collect())
        })
        .await
    }

    pub(super) fn note_failure(&self, call: u64, failure: &Failure) {
        self.note(call, AuditEvent::Failed { reason: failure.message.clone() });
    }
}
