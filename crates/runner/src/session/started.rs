//! How a call was started, and what its shell keeps of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use shellvet_host::protocol::Status;
use shellvet_host::protocol::exit::RUNNER_FAILED;
use shellvet_sandbox::Environment;

use super::Session;
use super::admission::Admitted;
use super::shells::Outset;
use crate::output::Produced;
use crate::shell;

pub struct Started {
    pub admitted: Arc<Admitted>,
    pub at: Instant,
    pub timeout: Option<Duration>,
    pub is_preview: bool,
    pub has_credentials: bool,
    pub shell: Option<shell::Start>,
}

impl Session {
    /// Keeps the state that a call in a shell has left. Returns the folder in which it ended.
    pub(super) fn carry_shell(
        &self,
        started: &Started,
        environment: &Environment,
        status: Status,
        exit_code: i32,
        produced: &Produced,
    ) -> Option<String> {
        let Outset { cwd, shell, .. } = &started.admitted.outset;
        let ((name, _), start) =
            shell.as_ref().zip(started.shell.as_ref()).filter(|_| !started.is_preview)?;
        let mut ended = start.ended(environment).unwrap_or_else(|why| {
            let mut unchanged = start.shell.clone();
            if exit_code == RUNNER_FAILED && unchanged.folder.take().is_some() {
                produced.notice("The shell is back in the workspace.".to_owned());
            } else if status == Status::Exited {
                produced.notice(format!("The shell stays as it was before this call: {why}."));
            }
            unchanged
        });
        ended.status = exit_code as u8;
        let folder = ended.folder.clone().unwrap_or(
            if exit_code == RUNNER_FAILED { &self.0.site.workspace } else { cwd }.clone(),
        );
        self.current().shells.get_mut(name)?.follow(&start.shell, ended);
        Some(folder)
    }
}
