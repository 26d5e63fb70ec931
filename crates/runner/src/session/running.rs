//! Sees a started command to its end: output, reports and cancellation.

use std::collections::HashSet;
use std::os::fd::OwnedFd;
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::Instant;

use shellvet_host::lock;
use shellvet_host::protocol::exit::{CANCELLED, KILLED, TIMED_OUT};
use shellvet_host::protocol::{
    AuditEvent, Event, Failure, Recorded, RunParams, RunResult, Status, Violation,
};
use shellvet_policy::Tool;
use shellvet_sandbox::{self as sandbox, Cause, Ending, Process};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::sync::watch;

use super::admission::Admitted;
use super::network::Network;
use super::{Session, sandbox_failure};
use crate::client::{Cancel, Client};
use crate::output::{Capture, Produced, Pump, Saving};

/// Dropping it stops the command.
pub struct Running {
    pub session: Session,
    pub admitted: Admitted,
    pub process: Process,
    pub outputs: Option<[OwnedFd; 2]>,
    pub is_preview: bool,
    pub started: Instant,
    pub is_recorded: bool,
}

pub struct Ended {
    pub status: Status,
    pub exit_code: i32,
    pub recorded: Recorded,
}

impl Running {
    pub fn produced(&self, params: &RunParams) -> Produced {
        let shared = &self.session.0;
        let inline = shared.site.config.limits.inline_output.get() as usize;
        // A file tool bounds its own output.
        let inline = if params.call.tool == Tool::RunCommand { inline } else { usize::MAX };
        let (earlier, lasts) =
            (shared.saved_outputs.clone(), shared.is_warm.load(Ordering::Relaxed));
        let saving =
            self.process.scratchpad.clone().map(|scratchpad| Saving { scratchpad, earlier, lasts });
        let outputs = [(); 2].map(|()| Mutex::new(Capture::new(inline, saving.clone())));
        Produced {
            outputs,
            violations: Mutex::default(),
            notices: Mutex::default(),
            news: watch::Sender::new(()),
        }
    }

    pub async fn finish(
        mut self,
        params: &RunParams,
        client: &Client,
    ) -> Result<RunResult, Failure> {
        let produced = self.produced(params);
        let Ended { status, exit_code, recorded } = self.drive(params, client, &produced).await?;
        let [stdout, mut stderr] = produced.outputs.each_ref().map(|capture| lock(capture).take());
        let is_file_tool = params.call.tool != Tool::RunCommand;
        let file = (is_file_tool && exit_code == 0)
            .then(|| serde_json::from_str(&std::mem::take(&mut stderr.text)).ok());
        Ok(RunResult {
            stdout: stdout.text,
            stderr: stderr.text,
            stdout_file: stdout.path,
            stderr_file: stderr.path,
            violations: std::mem::take(&mut lock(&produced.violations)),
            notices: std::mem::take(&mut lock(&produced.notices)),
            recorded,
            file: file.flatten(),
            duration_ms: self.started.elapsed().as_millis() as u64,
            ..RunResult::new(status, exit_code, self.admitted.decision.clone())
        })
    }

    pub async fn drive(
        &mut self,
        params: &RunParams,
        client: &Client,
        produced: &Produced,
    ) -> Result<Ended, Failure> {
        let (session, number) = (self.session.clone(), self.admitted.number);
        let (found, mut violations) = mpsc::unbounded_channel::<Violation>();
        let pump = Pump {
            client,
            produced,
            streamed: (params.stream && params.call.tool == Tool::RunCommand)
                .then_some(params.encoding),
            limit: u64::from(session.0.site.config.limits.output_mb.get()) << 20,
            overflow: Cancel::default(),
            ended: Cancel::default(),
            abandoned: Cancel::default(),
        };
        let outputs = self.outputs.take();
        let pumps = async {
            if let Some([stdout, stderr]) = outputs {
                tokio::join!(pump.run(0, stdout), pump.run(1, stderr));
            }
        };
        let control = async {
            let ended = self.control(params, &pump, found).await;
            pump.ended.cancel();
            if !matches!(ended, Ok(Ended { status: Status::Exited, .. })) {
                pump.abandoned.cancel();
            }
            ended
        };
        let tell = async {
            let mut told = HashSet::new();
            while let Some(violation) = violations.recv().await {
                if !told.insert((violation.kind, violation.target.clone())) {
                    continue;
                }
                session.note(number, AuditEvent::Violation { violation: violation.clone() });
                lock(&produced.violations).push(violation.clone());
                produced.news.send_replace(());
                if params.stream {
                    client.send(Event::Violation { violation }).await;
                }
            }
        };
        let (ended, (), ()) = tokio::join!(control, pumps, tell);
        let ended = ended.inspect_err(|failure| {
            self.is_recorded = true;
            session.note_failure(number, failure);
        })?;
        self.record(ended.status, ended.exit_code, ended.recorded.clone());
        ended.recorded.checkpoint.iter().for_each(|_| session.prune_history());
        Ok(ended)
    }

    /// Follows the sandbox until no process of the command is left.
    async fn control(
        &mut self,
        params: &RunParams,
        pump: &Pump<'_>,
        violations: UnboundedSender<Violation>,
    ) -> Result<Ended, Failure> {
        let Self { session, admitted, process, .. } = self;
        let asked = params.ask_hosts.then(|| pump.client.clone());
        let mut network =
            Network::new(session, admitted, asked, self.is_preview, violations.clone());
        let (mut stopped, mut questions) = (None, tokio::task::JoinSet::new());
        let Ending { cause, recorded } = loop {
            stopped = Some(tokio::select! {
                event = process.events.recv() => {
                    match event {
                        Some(sandbox::Event::Ended(ending)) => break ending.map_err(sandbox_failure)?,
                        Some(sandbox::Event::Violation(violation)) => drop(violations.send(violation)),
                        Some(sandbox::Event::Notice(notice)) => lock(&pump.produced.notices).push(notice),
                        Some(sandbox::Event::Connection { socket, host_port }) => network.serve(socket, host_port),
                        Some(sandbox::Event::PathQuestion { paths, reason, answer }) => {
                            let (session, client, call) = (session.clone(), pump.client.clone(), admitted.number);
                            questions.spawn(async move { answer.send(session.ask_about_paths(&client, call, paths, reason).await) });
                        }
                        None => break Ending { cause: Cause::Killed, recorded: Recorded::default() },
                    }
                    continue;
                }
                () = pump.client.cancel.cancelled(), if stopped.is_none() => (Status::Cancelled, CANCELLED),
                () = pump.overflow.cancelled(), if stopped.is_none() => {
                    let limit = session.0.site.config.limits.output_mb;
                    let _ = violations.send(Violation::of_limit("outputMb", format!("{limit} MiB of output")));
                    (Status::Killed, KILLED)
                }
            });
            process.stop();
        };
        let (status, exit_code) = stopped.unwrap_or(match cause {
            Cause::Exited(code) => (Status::Exited, code),
            Cause::TimedOut => (Status::TimedOut, TIMED_OUT),
            Cause::Stopped | Cause::Killed => (Status::Killed, KILLED),
        });
        Ok(Ended { status, exit_code, recorded })
    }

    fn record(&mut self, status: Status, exit_code: i32, recorded: Recorded) {
        if !std::mem::replace(&mut self.is_recorded, true) {
            let duration_ms = self.started.elapsed().as_millis() as u64;
            let event = AuditEvent::Exit { status, exit_code, duration_ms, recorded };
            self.session.note(self.admitted.number, event);
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.record(Status::Cancelled, CANCELLED, Recorded::default());
    }
}
