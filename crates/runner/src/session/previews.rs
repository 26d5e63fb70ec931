//! Previews, and what it takes to apply one.

use std::sync::Arc;
use std::time::Instant;

use shellvet_history::Node;
use shellvet_host::protocol::{
    AuditEvent, Changed, Failure, FailureCode, Preview, RunParams, RunResult,
};
use shellvet_policy::Call;
use shellvet_sandbox::{Access, Guard};

use super::admission::{Admission, subject};
use super::launch::label;
use super::{Place, Session, in_background, sandbox_failure};
use crate::client::Client;
use crate::preview::ChangeSet;

/// Past this many, the oldest preview is forgotten.
const MAX_HELD: usize = 32;

/// A change set that waits to be applied.
#[derive(Clone)]
pub struct Held {
    /// The call's number in the audit log.
    number: u64,
    set: Arc<ChangeSet>,
    call: Call,
    place: Place,
    /// A person approved the call itself.
    approved: bool,
    since: Instant,
}

impl Session {
    /// Runs the call on a copy-on-write view of the files, and keeps what it changed.
    pub async fn preview(&self, params: RunParams, client: Client) -> Result<RunResult, Failure> {
        let admitted = match self.admit(&params, &client, true).await? {
            Admission::Granted(admitted) => *admitted,
            Admission::Refused(result) => return Ok(*result),
        };
        let (number, approved) = (admitted.number, admitted.approved);
        let mut running = self.launch(admitted, &params, &client, Access::Preview).await?;
        let process = &mut running.process;
        let (Some(layer), Some(scratchpad), Some(guard)) =
            (process.layer.take(), process.scratchpad.clone(), process.guard.clone())
        else {
            return Err(FailureCode::PreviewUnavailable
                .because("a call that leaves the sandbox has no preview"));
        };
        let mut result = running.finish(&params, &client).await?;
        let workspace = self.0.site.workspace.clone();
        let (changes, refusal, set) = in_background(move || {
            let set = ChangeSet::collect(layer, &workspace, scratchpad)
                .map_err(|it| FailureCode::Io.because(it))?;
            let refusal = refuse_protected(&set, &guard).err().map(|failure| failure.message);
            Ok((set.describe(&guard), refusal, Arc::new(set)))
        })
        .await?;
        let id = set.id().to_owned();
        let held = Held {
            number,
            set,
            place: Place::from(&params),
            call: params.call,
            approved,
            since: Instant::now(),
        };
        let previews = &mut self.current().previews;
        if previews.len() == MAX_HELD {
            let oldest = previews.values().map(|held| held.since).min();
            previews.retain(|_, held| Some(held.since) != oldest);
        }
        previews.insert(id.clone(), held);
        result.preview = Some(Preview { id, changes, refusal });
        Ok(result)
    }

    /// Makes exactly the previewed changes. `approved` says that a person saw and approved them.
    pub async fn apply(&self, id: &str, approved: bool) -> Result<Changed, Failure> {
        let held = self.current().previews.get(id).cloned().ok_or_else(|| no_preview(id))?;
        let (session, id, number) = (self.clone(), id.to_owned(), held.number);
        self.current().pending.remove(number);
        if approved {
            self.note(number, AuditEvent::Approval { subject: subject(&held.call), approved });
        }
        let editing = self.0.backend.edit().await.map_err(sandbox_failure)?;
        let changed = in_background(move || {
            // All of it must last until the changes have been made.
            let editing = editing;
            let (set, guard) = (&held.set, &editing.guard);
            let shown = |path: std::path::PathBuf| guard.shown(&path.to_string_lossy()).to_owned();
            let recorded =
                session.0.history.apply(session.origin(&label(&held.call)), |editor| {
                    // Another request may have applied it while this one waited.
                    session.current().previews.get(&id).ok_or_else(|| no_preview(&id))?;
                    session.permit(&held.call, &held.place, approved || held.approved)?;
                    refuse_protected(set, guard)?;
                    set.in_workspace()
                        .try_for_each(|(path, _)| session.permit_write(&path, approved))?;
                    let failed = |error| FailureCode::Io.because(error);
                    if let Some(path) = set.conflict().map_err(failed)?.map(shown) {
                        let message =
                            format!("{path} has changed since the preview, so nothing was touched");
                        return Err(FailureCode::Conflict.because(message));
                    }
                    set.apply(editor).map_err(failed)?;
                    session.current().previews.remove(&id);
                    Ok(())
                })?;
            let paths: Vec<_> = set.paths().map(shown).collect();
            let checkpoint = recorded.checkpoint.clone();
            session.note(number, AuditEvent::Applied { preview: id, paths: paths.len(), recorded });
            Ok(Changed { paths, checkpoint, ..Changed::default() })
        });
        changed
            .await
            .inspect(|_| self.prune_history())
            .inspect_err(|it| self.note_failure(number, it))
    }

    pub fn discard(&self, id: &str) -> Result<(), Failure> {
        let held = self.current().previews.remove(id);
        held.map(drop).ok_or_else(|| no_preview(id))
    }
}

fn refuse_protected(set: &ChangeSet, guard: &Guard) -> Result<(), Failure> {
    for (path, step) in set.in_workspace() {
        let refusal = |node: &Node| guard.refusal(&path.to_string_lossy(), node);
        if let Some(violation) = step.before.iter().chain(&step.after).find_map(refusal) {
            return Err(FailureCode::Denied.because(violation.message));
        }
    }
    Ok(())
}

fn no_preview(id: &str) -> Failure {
    FailureCode::NotFound.because(format!("there is no preview {id:?}"))
}
