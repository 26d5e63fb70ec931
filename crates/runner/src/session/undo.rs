//! The history of the workspace, and who may take what back.

use std::path::Path;

use shellvet_history::{Disk, Plan, Reach};
use shellvet_host::protocol::{
    AuditEvent, Changed, Checkpoint, Diff, Failure, FailureCode, RunResult, Status,
};
use shellvet_policy::Call;
use shellvet_sandbox::{Guard, Protection};

use super::admission::Admitted;
use super::{Session, in_background, sandbox_failure};

/// Who wants an undo or a redo.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Requester {
    /// A person who typed the command. No mode stands in the way.
    Person,
    /// The host program. It needs what a write to each path would.
    Host { approved: bool },
    /// The model, whose call has been decided as a write. A rule may still deny a path.
    Model,
}

/// The model is told of no more paths than this.
const MAX_TOLD: usize = 50;

impl Session {
    /// The workspace's checkpoints, newest first. With `all`, those that are undone too.
    pub async fn history(&self, all: bool) -> Result<Vec<Checkpoint>, Failure> {
        let history = self.0.history.clone();
        let rows =
            in_background(move || history.rows().map_err(|it| FailureCode::Io.because(it))).await?;
        Ok(rows
            .iter()
            .rev()
            .filter(|row| all || !row.is_undone())
            .map(|row| row.checkpoint())
            .collect())
    }

    /// What a checkpoint changed; by default, the latest.
    pub async fn diff(&self, id: Option<String>) -> Result<Diff, Failure> {
        let (history, guard) =
            (self.0.history.clone(), self.0.backend.guard().await.map_err(sandbox_failure)?);
        in_background(move || {
            let (row, changes) =
                history.diff(id.as_deref(), |path| guard.is_secret(&path.to_string_lossy()))?;
            Ok(Diff { checkpoint: row.checkpoint(), changes })
        })
        .await
    }

    /// Takes back `id` or the latest, and unless `only` is set, all after it. `force` overwrites
    /// somebody's later work.
    pub async fn undo(
        &self,
        id: Option<String>,
        only: bool,
        force: bool,
        by: Requester,
    ) -> Result<Changed, Failure> {
        self.undo_within(id, if only { Reach::OnlyFirst } else { Reach::All }, force, by).await
    }

    /// The model's `undo`: it takes back only this session's calls, and never forces.
    pub(super) async fn undo_own(
        &self,
        admitted: Admitted,
        call: &Call,
    ) -> Result<RunResult, Failure> {
        let (reach, by) = (Reach::Session(self.0.name.clone()), Requester::Model);
        let result = RunResult::new(Status::Exited, 0, admitted.decision);
        Ok(match self.undo_within(call.checkpoint.clone(), reach, false, by).await {
            Ok(Changed { checkpoints, paths, unkept, .. }) => {
                let calls = checkpoints
                    .iter()
                    .rev()
                    .map(|it| format!("Took back {}: {}\n", it.id, it.command));
                let reverted = paths.iter().take(MAX_TOLD).map(|path| {
                    format!(
                        "{} {path}\n",
                        if unkept.contains(path) { "Not kept:" } else { "Reverted" }
                    )
                });
                let more = (paths.len() > MAX_TOLD)
                    .then(|| format!("and {} more\n", paths.len() - MAX_TOLD));
                RunResult { stdout: calls.chain(reverted).chain(more).collect(), ..result }
            }
            Err(failure) => RunResult { exit_code: 1, stderr: failure.message + "\n", ..result },
        })
    }

    async fn undo_within(
        &self,
        id: Option<String>,
        reach: Reach,
        force: bool,
        by: Requester,
    ) -> Result<Changed, Failure> {
        let changed = self
            .flip(by, move |session, permit| {
                session.0.history.undo(id.as_deref(), &reach, force, permit)
            })
            .await?;
        self.note(0, AuditEvent::Undone { paths: changed.paths.len(), checkpoints: ids(&changed) });
        Ok(changed)
    }

    /// Takes back the latest undo.
    pub async fn redo(&self, force: bool, by: Requester) -> Result<Changed, Failure> {
        let changed =
            self.flip(by, move |session, permit| session.0.history.redo(force, permit)).await?;
        self.note(0, AuditEvent::Redone { paths: changed.paths.len(), checkpoints: ids(&changed) });
        Ok(changed)
    }

    async fn flip(
        &self,
        by: Requester,
        flip: impl FnOnce(&Self, &dyn Fn(&Plan) -> Result<(), Failure>) -> Result<Plan, Failure>
        + Send
        + 'static,
    ) -> Result<Changed, Failure> {
        let (session, editing) =
            (self.clone(), self.0.backend.edit().await.map_err(sandbox_failure)?);
        in_background(move || {
            // All of it must last until the changes have been made.
            let editing = editing;
            let plan = flip(&session, &|plan| session.permit_plan(plan, &editing.guard, by))?;
            let shown = |path: &Path| session.0.history.store().shown(path);
            Ok(Changed {
                paths: plan
                    .differences
                    .iter()
                    .flat_map(|it| it.from.iter().chain([&it.path]))
                    .map(|it| shown(it))
                    .collect(),
                checkpoints: plan.rows.iter().map(|row| row.checkpoint()).collect(),
                unkept: plan.lost.iter().map(|path| shown(path)).collect(),
                checkpoint: None,
            })
        })
        .await
    }

    fn permit_plan(&self, plan: &Plan, guard: &Guard, by: Requester) -> Result<(), Failure> {
        let disk = &self.0.history.store().disk;
        let protection = |path: &Path| guard.protection(&path.to_string_lossy());
        let refuse = |path: &Path, why| {
            Err(FailureCode::Denied.because(format!(
                "nothing was touched: {} {why}",
                guard.shown(&path.to_string_lossy())
            )))
        };
        for difference in &plan.differences {
            for path in difference.from.iter().chain([&difference.path]) {
                match (protection(path), by) {
                    (
                        Some(Protection::DenyWrite | Protection::DenyRead | Protection::Pinned),
                        _,
                    ) => {
                        return refuse(path, "is protected now");
                    }
                    (None, Requester::Host { approved }) => self.permit_write(path, approved)?,
                    (None, Requester::Model) => self.permit_write(path, true)?,
                    // The sandbox let a command change this name, so it may be changed back.
                    _ => {}
                }
            }
            // What came into a moved folder since would be carried back with it.
            if let Some(from) = difference.from.as_ref().filter(|_| difference.is_folder())
                && !guard
                    .move_keeps_meaning(&difference.path.to_string_lossy(), &from.to_string_lossy())
            {
                let is_planted = |path: &Path| {
                    let back = from.join(path.strip_prefix(&difference.path).unwrap_or(path));
                    protection(path).is_none()
                        && protection(&back).is_some()
                        && plan.is_newer(disk, path)
                };
                if let Some(path) = find_below(disk, &difference.path, &is_planted) {
                    return refuse(&path, "would get a protected name");
                }
            }
        }
        let is_protected =
            |path: &Path| protection(path).is_some() && !plan.changes(path) && !path.is_dir();
        if let Some(path) =
            plan.overwritten.iter().find_map(|path| find_below(disk, path, &is_protected))
        {
            return refuse(&path, "is protected, and no command made it");
        }
        match (by, plan.differences.first()) {
            // With no ordinary path among them, the mode has had no say yet.
            (Requester::Host { approved }, Some(first)) if protection(&first.path).is_some() => {
                self.permit_write(self.0.site.workspace.as_ref(), approved)
            }
            _ => Ok(()),
        }
    }
}

/// `start`, or a path below it, that passes `test`.
fn find_below(
    disk: &Disk,
    start: &Path,
    test: &dyn Fn(&Path) -> bool,
) -> Option<std::path::PathBuf> {
    let mut pending = vec![start.to_owned()];
    while let Some(path) = pending.pop() {
        if test(&path) {
            return Some(path);
        }
        pending
            .extend(disk.names(&path).unwrap_or_default().into_iter().map(|name| path.join(name)));
    }
    None
}

fn ids(changed: &Changed) -> Vec<String> {
    changed.checkpoints.iter().map(|checkpoint| checkpoint.id.clone()).collect()
}
