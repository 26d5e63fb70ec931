//! Sees a started command to its end: output, reports and cancellation.

use std::collections::HashSet;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use shellvet_host::lock;
use shellvet_host::protocol::exit::{CANCELLED, KILLED, TIMED_OUT};
use shellvet_host::protocol::{
    AuditEvent, Event, Failure, Recorded, RunParams, RunResult, Status, Violation,
};
use shellvet_policy::Tool;
use shellvet_sandbox::{self as sandbox, Cause, Ending, Process};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::network::Network;
use super::started::Started;
use super::streams::Streams;
use super::terminal::{await_terminal, connect_terminal};
use super::{Session, sandbox_failure};
use crate::client::{Cancel, Client, TerminalEvent};
use crate::input::Input;
use crate::output::{Capture, Produced, Pump, Saving};

/// Dropping it stops the command.
pub struct Running {
    session: Session,
    pub started: Started,
    pub process: Process,
    pub produced: Arc<Produced>,
    pub input: Option<Input>,
    outputs: [Option<OwnedFd>; 2],
    network: Network,
    /// What the proxy has blocked.
    blocked: (UnboundedSender<Violation>, UnboundedReceiver<Violation>),
    is_recorded: bool,
}

pub struct Ended {
    pub status: Status,
    pub exit_code: i32,
    pub recorded: Recorded,
    /// Processes that the command started run on.
    pub has_leftovers: bool,
}

impl Running {
    pub async fn new(
        session: Session,
        started: Started,
        mut process: Process,
        streams: Streams,
        params: &RunParams,
        client: &Client,
    ) -> Result<Self, Failure> {
        let Streams { input, outputs: [mut stdout, stderr], terminal } = streams;
        let mut input =
            input.map(|pipe| Input::new(pipe, false)).transpose().map_err(sandbox_failure)?;
        if terminal.is_some() {
            stdout = await_terminal(&mut process).await?;
            input = connect_terminal(&stdout, params, client).await.map_err(sandbox_failure)?;
        }
        let shared = &session.0;
        // A file tool bounds its own output.
        let inline = if params.call.tool == Tool::RunCommand {
            shared.site.config.limits.inline_output.get() as usize
        } else {
            usize::MAX
        };
        let (earlier, lasts) =
            (shared.saved_outputs.clone(), shared.is_warm.load(Ordering::Relaxed));
        let saving =
            process.scratchpad.clone().map(|scratchpad| Saving { scratchpad, earlier, lasts });
        let captures = [(); 2].map(|()| Capture::new(inline, saving.clone()));
        let produced = Arc::new(Produced::new(captures, terminal.map(|it| it.size)));
        lock(&produced.notices).clone_from(&started.admitted.outset.notices);
        let (blocked, asked) =
            (mpsc::unbounded_channel(), params.ask_hosts.then(|| client.clone()));
        let network = Network::new(
            session.clone(),
            started.admitted.clone(),
            asked,
            started.is_preview,
            blocked.0.clone(),
        );
        let outputs = [Some(stdout), Some(stderr)];
        Ok(Self {
            session,
            started,
            process,
            produced,
            input,
            outputs,
            network,
            blocked,
            is_recorded: false,
        })
    }

    /// Waits for the call's result. What it leaves running in a shell becomes a job.
    pub async fn finish(
        mut self,
        params: &RunParams,
        client: &Client,
    ) -> Result<RunResult, Failure> {
        let Ended { status, exit_code, recorded, has_leftovers } =
            self.drive(params, client).await?;
        let cwd = self.session.carry_shell(
            &self.started,
            &self.process.environment,
            status,
            exit_code,
            &self.produced,
        );
        let [stdout, mut stderr] = self.produced.take_output();
        let is_file_tool = params.call.tool != Tool::RunCommand;
        let file = (is_file_tool && exit_code == 0)
            .then(|| serde_json::from_str(&std::mem::take(&mut stderr.text)).ok());
        let mut result = RunResult {
            stdout: stdout.text,
            stderr: stderr.text,
            stdout_file: stdout.path,
            stderr_file: stderr.path,
            violations: std::mem::take(&mut lock(&self.produced.violations)),
            notices: std::mem::take(&mut lock(&self.produced.notices)),
            recorded,
            cwd,
            file: file.flatten(),
            duration_ms: self.started.at.elapsed().as_millis() as u64,
            ..RunResult::new(status, exit_code, self.started.admitted.decision.clone())
        };
        if has_leftovers {
            self.network.stop_asking();
            self.input = None;
            let job =
                self.session.clone().adopt(self, RunParams { stream: false, ..params.clone() });
            result.notices.push(format!(
                "What the command left running goes on as {job}, under the same grant."
            ));
            result.job = Some(job);
        }
        Ok(result)
    }

    /// Follows a job until no process is left.
    pub async fn drive_to_end(
        &mut self,
        params: &RunParams,
        client: &Client,
    ) -> Result<Ended, Failure> {
        loop {
            match self.drive(params, client).await? {
                Ended { has_leftovers: true, .. } => {}
                ended => return Ok(ended),
            }
        }
    }

    async fn drive(&mut self, params: &RunParams, client: &Client) -> Result<Ended, Failure> {
        let (session, produced, number) =
            (self.session.clone(), self.produced.clone(), self.started.admitted.number);
        let pump = Pump {
            client,
            produced: &produced,
            streamed: (params.stream && params.call.tool == Tool::RunCommand)
                .then_some(params.encoding),
            limit: u64::from(session.0.site.config.limits.output_mb.get()) << 20,
            overflow: Cancel::default(),
            ended: Cancel::default(),
            abandoned: Cancel::default(),
        };
        // A stream that nobody wants is closed, so that the command hears of it.
        let carry = async |stream, pipe: Option<OwnedFd>| {
            pump.run(stream, pipe.as_ref()?.try_clone().ok()?).await.then_some(pipe?)
        };
        let ((found, mut violations), [stdout, stderr]) =
            (mpsc::unbounded_channel::<Violation>(), std::mem::take(&mut self.outputs));
        let control = async {
            let ended = self.control(&pump, found).await;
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
        let (ended, stdout, stderr, ()) =
            tokio::join!(control, carry(0, stdout), carry(1, stderr), tell);
        self.outputs = [stdout, stderr];
        let ended = ended.inspect_err(|failure| {
            self.is_recorded = true;
            session.note_failure(number, failure);
        })?;
        if let Some(timeout) = self.started.timeout.filter(|_| ended.status == Status::TimedOut) {
            produced.notice(timed_out(timeout, params, session.0.site.config.longest_timeout()));
        }
        self.record(ended.status, ended.exit_code, ended.recorded.clone());
        self.is_recorded = !ended.has_leftovers;
        ended.recorded.checkpoint.iter().for_each(|_| session.prune_history());
        Ok(ended)
    }

    /// Follows the sandbox until the command ends.
    async fn control(
        &mut self,
        pump: &Pump<'_>,
        violations: UnboundedSender<Violation>,
    ) -> Result<Ended, Failure> {
        let Self { session, process, network, blocked: (_, blocked), started, .. } = self;
        let (mut stopped, mut questions) = (None, tokio::task::JoinSet::new());
        let (Ending { cause, recorded }, has_leftovers) = loop {
            stopped = Some(tokio::select! {
                biased;
                Some(violation) = blocked.recv() => {
                    let _ = violations.send(violation);
                    continue;
                }
                () = pump.client.cancel.cancelled(), if stopped.is_none() => (Status::Cancelled, CANCELLED),
                () = pump.overflow.cancelled(), if stopped.is_none() => {
                    let limit = session.0.site.config.limits.output_mb;
                    let _ = violations.send(Violation::of_limit("outputMb", format!("{limit} MiB of output")));
                    (Status::Killed, KILLED)
                }
                event = process.events.recv() => {
                    match event {
                        Some(sandbox::Event::Ended(ending)) => break (ending.map_err(sandbox_failure)?, false),
                        Some(sandbox::Event::Detached(ending)) if stopped.is_none() => break (ending, true),
                        Some(sandbox::Event::Violation(violation)) => drop(violations.send(violation)),
                        Some(sandbox::Event::Notice(notice)) => pump.produced.notice(notice),
                        Some(sandbox::Event::Connection { socket, host_port }) => network.serve(socket, host_port),
                        Some(sandbox::Event::Suspended(resume)) => pump.client.tell_terminal(TerminalEvent::Suspended(resume)),
                        Some(sandbox::Event::PathQuestion { paths, reason, answer }) => {
                            let (session, client, call) = (session.clone(), pump.client.clone(), started.admitted.number);
                            questions.spawn(async move { answer.send(session.ask_about_paths(&client, call, paths, reason).await) });
                        }
                        Some(sandbox::Event::Terminal(_) | sandbox::Event::Detached(_)) => {}
                        None => break (Ending { cause: Cause::Killed, recorded: Recorded::default() }, false),
                    }
                    continue;
                }
            });
            process.stop();
        };
        let (status, exit_code) = stopped.unwrap_or(match cause {
            Cause::Exited(code) => (Status::Exited, code),
            Cause::TimedOut => (Status::TimedOut, TIMED_OUT),
            Cause::Stopped | Cause::Killed => (Status::Killed, KILLED),
        });
        Ok(Ended { status, exit_code, recorded, has_leftovers })
    }

    fn record(&mut self, status: Status, exit_code: i32, recorded: Recorded) {
        if !std::mem::replace(&mut self.is_recorded, true) {
            let duration_ms = self.started.at.elapsed().as_millis() as u64;
            self.session.note(
                self.started.admitted.number,
                AuditEvent::Exit { status, exit_code, duration_ms, recorded },
            );
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.record(Status::Cancelled, CANCELLED, Recorded::default());
    }
}

fn timed_out(timeout: Duration, params: &RunParams, longest: u64) -> String {
    let longest_seconds = longest as f64 / 1000.0;
    let remedy = match params.timeout {
        Some(_) => "The host set that limit.".to_owned(),
        None if timeout < Duration::from_millis(longest) => {
            format!("Set a longer timeout, up to {longest_seconds} s, or use runInBackground.")
        }
        None => {
            "That is the longest. Use runInBackground, or the user can raise sandbox.maxTimeout."
                .to_owned()
        }
    };
    format!("The command timed out after {} s. {remedy}", timeout.as_secs_f64())
}
