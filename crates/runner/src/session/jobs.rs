//! Commands that run on in the background.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::Session;
use super::admission::Admitted;
use super::running::{Ended, Running};
use crate::client::{Cancel, Client};
use crate::input::Input;
use crate::output::Produced;
use shellvet_host::lock;
use shellvet_host::protocol::exit::RUNNER_FAILED;
use shellvet_host::protocol::{
    Event, Failure, FailureCode, Job, JobOutput, RunParams, RunResult, Status,
};
use shellvet_policy::Decision;
use shellvet_sandbox::Access;

const MAX_RUNNING: usize = 200;
/// Past this many jobs that have ended, the oldest are forgotten.
const MAX_ENDED: usize = 100;
/// The longest wait for quiet, for a caller that names none.
const QUIET_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Jobs {
    started: u64,
    all: Vec<Arc<Background>>,
}

pub struct Background {
    pub id: String,
    command: String,
    pub decision: Decision,
    pub has_credentials: bool,
    cancel: Cancel,
    pub produced: Arc<Produced>,
    pub input: tokio::sync::Mutex<Option<Input>>,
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

    pub fn has_ended(&self) -> bool {
        self.ending.get().is_some()
    }

    async fn end(&self, ending: Result<Ended, Failure>) {
        *self.input.lock().await = None;
        let _ = self.ending.set(ending.unwrap_or_else(|failure| {
            self.produced.push(1, failure.message.as_bytes());
            Ended {
                status: Status::Killed,
                exit_code: RUNNER_FAILED,
                recorded: Default::default(),
                has_leftovers: false,
            }
        }));
        self.produced.news.send_replace(());
    }

    async fn until(&self, condition: impl Fn() -> bool) {
        let _ = self.produced.news.subscribe().wait_for(|()| condition()).await;
    }

    fn take_output(&self) -> JobOutput {
        // Its state is read first, so that an ended job's output is known to be whole.
        let job = self.describe();
        let [stdout, stderr] = self.produced.take_output();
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
        self.need_room_for_job()?;
        let (client, decision) = (Client::default(), admitted.decision.clone());
        let params = RunParams { stream: false, ask_hosts: false, ask_paths: false, ..params };
        let running =
            self.launch(admitted, &params, &client, Access::granted(&decision.grant)).await?;
        let job = Some(self.adopt(running, params));
        Ok(RunResult { job, ..RunResult::new(Status::Running, 0, decision) })
    }

    /// Runs a call in the foreground, as a job that takes input meanwhile.
    pub(super) async fn run_with_input(
        &self,
        admitted: Admitted,
        params: RunParams,
        client: Client,
    ) -> Result<RunResult, Failure> {
        self.need_room_for_job()?;
        let access = Access::granted(&admitted.decision.grant);
        let mut running = self.launch(admitted, &params, &client, access).await?;
        let job = self.register(&mut running, &params, &client);
        // A task of its own ends the job even if the caller goes away.
        let task = tokio::spawn(async move {
            client.send(Event::InputOpen { job: job.id.clone() }).await;
            let result = running.finish(&params, &client).await;
            job.end(
                result
                    .as_ref()
                    .map(|it| Ended {
                        status: it.status,
                        exit_code: it.exit_code,
                        recorded: it.recorded.clone(),
                        has_leftovers: false,
                    })
                    .map_err(Failure::clone),
            )
            .await;
            result
        });
        task.await.map_err(|error| FailureCode::Sandbox.because(error))?
    }

    fn need_room_for_job(&self) -> Result<(), Failure> {
        let full = || {
            FailureCode::BadRequest
                .because(format!("{MAX_RUNNING} jobs are running; stop one first"))
        };
        self.has_room_for_job().then_some(()).ok_or_else(full)
    }

    pub(super) fn has_room_for_job(&self) -> bool {
        self.current().jobs.all.iter().filter(|job| !job.has_ended()).count() < MAX_RUNNING
    }

    /// Makes a job of `running`, and returns its id.
    pub(super) fn adopt(&self, mut running: Running, params: RunParams) -> String {
        let client = Client::default();
        let job = self.register(&mut running, &params, &client);
        let id = job.id.clone();
        tokio::spawn(async move { job.end(running.drive_to_end(&params, &client).await).await });
        id
    }

    fn register(
        &self,
        running: &mut Running,
        params: &RunParams,
        client: &Client,
    ) -> Arc<Background> {
        let jobs = &mut self.current().jobs;
        jobs.started += 1;
        let job = Arc::new(Background {
            id: format!("job-{}", jobs.started),
            command: params.call.text().to_owned(),
            decision: running.started.admitted.decision.clone(),
            has_credentials: running.started.has_credentials,
            cancel: client.cancel.clone(),
            produced: running.produced.clone(),
            input: running.input.take().into(),
            ending: OnceLock::new(),
        });
        let mut excess =
            jobs.all.iter().filter(|job| job.has_ended()).count().saturating_sub(MAX_ENDED);
        jobs.all.retain(|job| {
            let is_forgotten = excess > 0 && job.has_ended();
            excess -= usize::from(is_forgotten);
            !is_forgotten
        });
        jobs.all.push(job.clone());
        job
    }

    pub fn jobs(&self) -> Vec<Job> {
        self.current().jobs.all.iter().map(|job| job.describe()).collect()
    }

    /// Takes what the job has printed since the last time, waiting up to `wait` for anything,
    /// and then until nothing has come for `quiet`.
    pub async fn job_output(
        &self,
        id: &str,
        wait: Duration,
        quiet: Duration,
    ) -> Result<JobOutput, Failure> {
        let job = self.job(id)?;
        let settled = async {
            job.until(|| wait.is_zero() || job.has_ended() || job.produced.has_output()).await;
            let mut news = job.produced.news.subscribe();
            while !quiet.is_zero()
                && !job.has_ended()
                && tokio::time::timeout(quiet, news.changed()).await.is_ok()
            {}
        };
        let _ = tokio::time::timeout(
            if wait.is_zero() { QUIET_PATIENCE.max(quiet) } else { wait },
            settled,
        )
        .await;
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

    pub(super) fn job(&self, id: &str) -> Result<Arc<Background>, Failure> {
        let found = self.current().jobs.all.iter().find(|job| job.id == id).cloned();
        found.ok_or_else(|| FailureCode::NotFound.because(format!("there is no job {id:?}")))
    }
}
