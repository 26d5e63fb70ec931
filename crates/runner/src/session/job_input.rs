//! Input for a background job.

use shellvet_host::protocol::{Failure, FailureCode, RunResult, Status, TerminalSize};
use shellvet_policy::{Call, JobState};

use super::admission::Admitted;
use super::{Session, task};

impl Session {
    pub async fn resize_job(&self, id: &str, size: TerminalSize) -> Result<(), Failure> {
        let job = self.job(id)?;
        let input = job.input.lock().await;
        let input = input.as_ref().filter(|input| input.is_terminal);
        let input = input
            .ok_or_else(|| FailureCode::BadRequest.because(format!("{id} has no terminal")))?;
        task::check_size(size)?;
        job.produced.resize(size);
        input.resize(size).map_err(|error| FailureCode::Io.because(error))
    }

    /// What the policy must know of the job that `call` writes to.
    pub(super) fn job_state(&self, call: &Call) -> Result<JobState, Failure> {
        let bad = |message: String| FailureCode::BadRequest.because(message);
        let id = call.job.as_deref().ok_or_else(|| bad("jobInput needs `job`".into()))?;
        let job = self.job(id)?;
        let input = job
            .input
            .try_lock()
            .map_err(|_| bad(format!("{id} has not yet read its last input")))?;
        match &*input {
            _ if job.has_ended() => Err(bad(format!("{id} has ended"))),
            None => Err(bad(format!("{id} takes no input; start it with tty or openInput"))),
            Some(input) => Ok(JobState {
                grant: job.decision.grant.clone(),
                has_credentials: job.has_credentials,
                reader: input.reader(&job.decision),
                typed: input.typed.clone(),
            }),
        }
    }

    pub(super) async fn give_input(
        &self,
        admitted: Admitted,
        call: &Call,
    ) -> Result<RunResult, Failure> {
        let job = self.job(call.job.as_deref().unwrap_or_default())?;
        if let Some(input) = job.input.lock().await.as_mut() {
            let failed =
                |error| FailureCode::Io.because(format!("can't write to {}: {error}", job.id));
            input.write(call.text()).await.map_err(failed)?;
            if call.end_input {
                input.end().await.map_err(failed)?;
            }
        }
        Ok(RunResult::new(Status::Exited, 0, admitted.decision))
    }
}
