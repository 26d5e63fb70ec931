//! Previews, and what it takes to apply or undo one.

use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use shellvet_policy::{Call, Verdict};

use super::admission::Admission;
use super::{Client, Session, sandbox_failure};
use crate::guard::Guard;
use crate::preview::{ChangeSet, Journal, Layer, Node, Step};
use crate::protocol::{
    AuditEvent, Changed, Failure, FailureCode, FileKind, Preview, RunParams, RunResult,
};

/// Past this many, the oldest preview is forgotten.
const MAX_HELD: usize = 32;

/// A change set that waits to be applied.
#[derive(Clone)]
pub struct Held {
    set: Arc<ChangeSet>,
    guard: Arc<Guard>,
    call: Call,
    cwd: Option<String>,
    /// A person approved the call itself.
    approved: bool,
    since: Instant,
}

impl Session {
    /// Runs the call on a copy-on-write view of the workspace, and keeps what it changed.
    pub async fn preview(&self, params: RunParams, client: Client) -> Result<RunResult, Failure> {
        let admitted = match self.admit(&params, &client, true).await? {
            Admission::Granted(admitted) => *admitted,
            Admission::Refused(result) => return Ok(*result),
        };
        let (site, approved) = (&self.0.sandbox.site, admitted.approved);
        let layer =
            Layer::new(&site.state, &site.workspace).map_err(|error| match error.kind() {
                ErrorKind::Unsupported => {
                    FailureCode::PreviewUnavailable.because(format!("no preview here: {error}"))
                }
                _ => sandbox_failure(error),
            })?;
        let running = self.launch(admitted, &params, &client, Some(layer.name())).await?;
        let Some((layout, view)) = &running.sight else {
            return Err(FailureCode::PreviewUnavailable
                .because("a call that leaves the sandbox has no preview"));
        };
        let mut guard = Guard::new(&layout.rules);
        guard.pinned.clone_from(&view.pinned);
        let mut result = running.finish(&params, &client).await?;

        let (id, workspace, guard) = (layer.id.clone(), site.workspace.clone(), Arc::new(guard));
        let secrets = guard.clone();
        let (set, changes) = in_background(move || {
            let set = ChangeSet::collect(layer, &workspace)
                .map_err(|error| FailureCode::Io.because(error))?;
            let is_secret = |path: &Path| {
                secrets.is_secret(&Path::new(&workspace).join(path).to_string_lossy())
            };
            let changes = set.describe(is_secret);
            Ok((Arc::new(set), changes))
        })
        .await?;
        let held = Held {
            set,
            guard,
            call: params.call,
            cwd: params.cwd,
            approved,
            since: Instant::now(),
        };
        let previews = &mut self.current().previews;
        if previews.len() == MAX_HELD {
            let oldest = previews.values().map(|held| held.since).min();
            previews.retain(|_, held| Some(held.since) != oldest);
        }
        previews.insert(id.clone(), held);
        result.preview = Some(Preview { id, changes });
        Ok(result)
    }

    /// Makes exactly the previewed changes. `approved` says that a person saw and approved them.
    pub async fn apply(&self, id: &str, approved: bool) -> Result<Changed, Failure> {
        let held = self.current().previews.get(id).cloned().ok_or_else(|| no_preview(id))?;
        let (session, id) = (self.clone(), id.to_owned());
        in_background(move || {
            let journal = session.journal()?;
            // Another request may have applied it while this one waited.
            session.current().previews.get(&id).ok_or_else(|| no_preview(&id))?;
            session.permit(&held.call, held.cwd.as_deref(), approved || held.approved)?;
            session.refuse_protected(&held)?;
            let changed = session.permit_writes(&held.set.steps, approved)?;
            journal.apply(&held.set)?;
            session.current().previews.remove(&id);
            session.note(0, AuditEvent::Applied { preview: id, paths: changed.paths.len() });
            Ok(changed)
        })
        .await
    }

    pub fn discard(&self, id: &str) -> Result<(), Failure> {
        let held = self.current().previews.remove(id);
        held.map(drop).ok_or_else(|| no_preview(id))
    }

    /// Takes back the last apply in this workspace, by whichever session.
    pub async fn undo(&self, approved: bool) -> Result<Changed, Failure> {
        let session = self.clone();
        in_background(move || {
            let journal = session.journal()?;
            let steps = journal.last()?;
            let changed = session.permit_writes(&steps, approved)?;
            journal.undo(&steps)?;
            session.note(0, AuditEvent::Undone { paths: changed.paths.len() });
            Ok(changed)
        })
        .await
    }

    fn journal(&self) -> Result<Journal, Failure> {
        let site = &self.0.sandbox.site;
        Journal::open(&site.workspace, &site.state).map_err(|error| FailureCode::Io.because(error))
    }

    fn refuse_protected(&self, held: &Held) -> Result<(), Failure> {
        for step in held.set.steps.iter().filter(|step| step.is_change()) {
            let path = Path::new(&self.0.sandbox.site.workspace).join(&step.path);
            let path = path.to_string_lossy();
            let reason = |node: &Node| {
                let as_link = || held.guard.link_reason(&path, node.target.as_ref()?.as_bytes());
                held.guard.reason(&path, node.kind == FileKind::Directory).or_else(as_link)
            };
            if let Some(reason) = step.before.iter().chain(&step.after).find_map(reason) {
                return Err(
                    FailureCode::Denied.because(held.guard.violation(&path, reason).message)
                );
            }
        }
        Ok(())
    }

    /// Each path needs what `writeFile` would.
    fn permit_writes(&self, steps: &[Step], approved: bool) -> Result<Changed, Failure> {
        let mut paths = Vec::new();
        for step in steps.iter().filter(|step| step.is_change()) {
            let path = step.path.to_string_lossy().into_owned();
            let whole = format!("{}/{path}", self.0.sandbox.site.workspace);
            self.permit(
                &Call { content: Some(String::new()), ..Call::file("writeFile", whole) },
                None,
                approved,
            )?;
            paths.push(path);
        }
        Ok(Changed { paths })
    }

    fn permit(&self, call: &Call, cwd: Option<&str>, approved: bool) -> Result<(), Failure> {
        let decision = self.decide(0, call, cwd)?.decision;
        let (code, what) = match decision.verdict {
            Verdict::Deny => (FailureCode::Denied, "is denied"),
            Verdict::Ask if !approved => (FailureCode::NeedsApproval, "needs a person's approval"),
            _ => return Ok(()),
        };
        let subject =
            call.path.as_ref().map_or("the call".to_owned(), |path| format!("changing {path}"));
        let why = decision.findings.first().map_or(&decision.summary, |finding| &finding.message);
        Err(code.because(format!("{subject} {what}: {why}")))
    }
}

fn no_preview(id: &str) -> Failure {
    FailureCode::NotFound.because(format!("there is no preview {id:?}"))
}

async fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(|error| FailureCode::Io.because(error))?
}
