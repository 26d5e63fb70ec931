//! Commands that run on in the background.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::Session;
use super::admission::{Admitted, subject};
use super::running::Ended;
use crate::client::{Cancel, Client};
use crate::output::Produced;
use shellvet_host::lock;
use shellvet_host::protocol::exit::RUNNER_FAILED;
use shellvet_host::protocol::{Failure, FailureCode, Job, JobOutput, RunParams, RunResult, Status};
use shellvet_sandbox::Access;

const MAX_RUNNING: usize = 200;
/// Past this many jobs that have ended, the oldest are forgotten.
const MAX_ENDED: usize = 100;

#[derive(Default)]
pub struct Jobs {
    started: u64,
    all: Vec<Arc<Background>>,
}

struct Background {
    id: String,
    command: String,
    cancel: Cancel,
    produced: Produced,
    ending: OnceLock<Ended>,
}

impl Background {
    fn describe(&self) -> Job {
        let (status, exit_code) = self.ending.get().map(|it| (it.status, it.exit_code)).unzip();
        Job {
            id: self.id.clone(),
            command: self.command.clone(),
            status: status.unwrap_or(Status::Running),
            exit_code,
        }
    }

    fn has_ended(&self) -> bool {
        self.ending.get().is_some()
    }

    async fn until(&self, condition: impl Fn() -> bool) {
        let _ = self.produced.news.subscribe().wait_for(|()| condition()).await;
    }

    fn take_output(&self) -> JobOutput {
        // Its state is read first, so that an ended job's output is known to be whole.
        let job = self.describe();
        let [stdout, stderr] = self.produced.outputs.each_ref().map(|capture| lock(capture).take());
        JobOutput {
            recorded: self
                .ending
                .get()
                .filter(|_| job.status != Status::Running)
                .map(|it| it.recorded.clone())
                .unwrap_or_default(),
            notices: std::mem::take(&mut lock(&self.produced.notices)),
            job,
            dropped_bytes: stdout.dropped + stderr.dropped,
            stdout: stdout.text,
            stderr: stderr.text,
            violations: std::mem::take(&mut lock(&self.produced.violations)),
        }
    }
}

impl Session {
    pub(super) async fn start_job(
        &self,
        admitted: Admitted,
        params: RunParams,
    ) -> Result<RunResult, Failure> {
        if self.current().jobs.all.iter().filter(|job| !job.has_ended()).count() >= MAX_RUNNING {
            return Err(FailureCode::BadRequest
                .because(format!("{MAX_RUNNING} jobs are running; stop one first")));
        }
        let (client, decision) = (Client::default(), admitted.decision.clone());
        let params = RunParams { stream: false, ask_hosts: false, ask_paths: false, ..params };
        let mut running =
            self.launch(admitted, &params, &client, Access::granted(&decision.grant)).await?;
        let jobs = &mut self.current().jobs;
        jobs.started += 1;
        let job = Arc::new(Background {
            id: format!("job-{}", jobs.started),
            command: subject(&params.call),
            cancel: client.cancel.clone(),
            produced: running.produced(&params),
            ending: OnceLock::new(),
        });
        let mut excess =
            jobs.all.iter().filter(|job| job.has_ended()).count().saturating_sub(MAX_ENDED);
        jobs.all.retain(|job| {
            !job.has_ended() || excess.checked_sub(1).map(|fewer| excess = fewer).is_none()
        });
        jobs.all.push(job.clone());
        let result =
            RunResult { job: Some(job.id.clone()), ..RunResult::new(Status::Running, 0, decision) };
        tokio::spawn(async move {
            let ending = running.drive(&params, &client, &job.produced).await;
            let _ = job.ending.set(ending.unwrap_or_else(|failure| {
                lock(&job.produced.outputs[1]).push(failure.message.as_bytes());
                Ended {
                    status: Status::Killed,
                    exit_code: RUNNER_FAILED,
                    recorded: Default::default(),
                }
            }));
            job.produced.news.send_replace(());
        });
        Ok(result)
    }

    pub fn jobs(&self) -> Vec<Job> {
        self.current().jobs.all.iter().map(|job| job.describe()).collect()
    }

    /// Takes what the job has printed since the last time, waiting up to `wait` for anything.
    pub async fn job_output(&self, id: &str, wait: Duration) -> Result<JobOutput, Failure> {
        let job = self.job(id)?;
        let has_news = || {
            job.has_ended() || job.produced.outputs.iter().any(|capture| !lock(capture).is_empty())
        };
        let _ = tokio::time::timeout(wait, job.until(has_news)).await;
        Ok(job.take_output())
    }

    pub async fn stop_job(&self, id: &str) -> Result<JobOutput, Failure> {
        let job = self.job(id)?;
        job.cancel.cancel();
        job.until(|| job.has_ended()).await;
        Ok(job.take_output())
    }

    pub(super) async fn stop_jobs(&self) {
        let all = std::mem::take(&mut self.current().jobs.all);
        all.iter().for_each(|job| job.cancel.cancel());
        for job in all {
            job.until(|| job.has_ended()).await;
        }
    }

    fn job(&self, id: &str) -> Result<Arc<Background>, Failure> {
        let found = self.current().jobs.all.iter().find(|job| job.id == id).cloned();
        found.ok_or_else(|| FailureCode::NotFound.because(format!("there is no job {id:?}")))
    }
}
