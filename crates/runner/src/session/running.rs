//! Sees a started command to its end: output, reports, timeout and cancellation.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use shellvet_policy::RUN_COMMAND;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::sync::watch;

use super::admission::Admitted;
use super::flow::{Flow, Produced};
use super::network::Network;
use super::output::{Capture, Scratchpad};
use super::{Cancel, Client, Session, explain, lock, sandbox_failure};
use crate::inside::limits::ended_at;
use crate::protocol::exit::{CANCELLED, KILLED, TIMED_OUT};
use crate::protocol::{
    AuditEvent, Event, Failure, RunParams, RunResult, Status, Violation, ViolationKind,
};
use crate::sandbox::{Layout, Process};
use crate::wire::{Report, View};

/// How long a supervisor has to stop its command before it is killed itself.
const STOP_PATIENCE: Duration = Duration::from_secs(2);
const FOREVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// Dropping it stops the command.
pub struct Running {
    pub session: Session,
    pub admitted: Admitted,
    pub process: Process,
    pub outputs: Option<[OwnedFd; 2]>,
    /// What the command sees; `None` outside the sandbox.
    pub sight: Option<(Arc<Layout>, Arc<View>)>,
    /// How the files to hide change while it runs.
    pub views: Option<watch::Receiver<Arc<View>>>,
    pub agent: Option<PathBuf>,
    pub is_preview: bool,
    pub started: Instant,
    pub is_recorded: bool,
}

impl Running {
    pub fn produced(&self, params: &RunParams) -> Produced {
        let inline = self.session.0.sandbox.site.config.limits.inline_output.get() as usize;
        // A file tool bounds its own output.
        let inline = if params.call.tool == RUN_COMMAND { inline } else { usize::MAX };
        let path = self.sight.as_ref().map(|(layout, _)| layout.rules.scratchpad.clone());
        let lasts = self.session.0.sandbox.is_warm();
        let scratchpad = self.process.scratchpad.clone().zip(path);
        let scratchpad = scratchpad.map(|(folder, path)| Scratchpad { folder, path, lasts });
        let outputs = [(); 2].map(|()| Mutex::new(Capture::new(inline, scratchpad.clone())));
        Produced { outputs, violations: Mutex::default(), news: watch::Sender::new(()) }
    }

    pub async fn finish(
        mut self,
        params: &RunParams,
        client: &Client,
    ) -> Result<RunResult, Failure> {
        let produced = self.produced(params);
        let (status, exit_code) = self.drive(params, client, &produced).await?;
        let [stdout, mut stderr] = produced.outputs.each_ref().map(|capture| lock(capture).take());
        let is_file_tool = params.call.tool != RUN_COMMAND;
        let file = (is_file_tool && exit_code == 0)
            .then(|| serde_json::from_str(&std::mem::take(&mut stderr.text)).ok());
        Ok(RunResult {
            stdout: stdout.text,
            stderr: stderr.text,
            stdout_file: stdout.path,
            stderr_file: stderr.path,
            violations: std::mem::take(&mut lock(&produced.violations)),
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
    ) -> Result<(Status, i32), Failure> {
        let (session, number) = (self.session.clone(), self.admitted.number);
        let (found, mut violations) = mpsc::unbounded_channel::<Violation>();
        let flow = Flow {
            client,
            produced,
            streamed: (params.stream && params.call.tool == RUN_COMMAND).then_some(params.encoding),
            limit: u64::from(session.0.sandbox.site.config.limits.output_mb.get()) << 20,
            overflow: Cancel::default(),
            ended: Cancel::default(),
            abandoned: Cancel::default(),
        };
        let outputs = self.outputs.take().into_iter().flatten().enumerate();
        let mut pumps = outputs.map(|(stream, pipe)| flow.pump(stream, pipe));
        let (stdout, stderr) = (pumps.next(), pumps.next());
        let pumps = async {
            if let (Some(stdout), Some(stderr)) = (stdout, stderr) {
                tokio::join!(stdout, stderr);
            }
        };
        let control = async {
            let ending = self.control(params, &flow, found).await;
            flow.ended.cancel();
            if !matches!(ending, Ok((Status::Exited, _))) {
                flow.abandoned.cancel();
            }
            ending
        };
        let tell = async {
            let mut told = std::collections::HashSet::new();
            while let Some(violation) = violations.recv().await {
                if !told.insert((violation.kind as u8, violation.target.clone())) {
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
        let (ending, (), ()) = tokio::join!(control, pumps, tell);
        let (status, exit_code) = ending?;
        self.record(status, exit_code);
        Ok((status, exit_code))
    }

    /// Follows the supervisor until no process of the command is left.
    async fn control(
        &mut self,
        params: &RunParams,
        flow: &Flow<'_>,
        violations: UnboundedSender<Violation>,
    ) -> Result<(Status, i32), Failure> {
        let Self { session, admitted, process, .. } = self;
        let (config, call) = (&session.0.sandbox.site.config, &params.call);
        let timeout = match call.timeout.filter(|&timeout| timeout > 0) {
            None if call.run_in_background => FOREVER,
            wanted => {
                Duration::from_millis(wanted.unwrap_or(u64::MAX).min(config.timeout)).min(FOREVER)
            }
        };
        let asked = params.ask_hosts.then(|| flow.client.clone());
        let mut network =
            Network::new(session, admitted, asked, self.is_preview, violations.clone());
        if let Some((listener, agent)) = process.agent.take().zip(self.agent.take()) {
            network.relay_agent(listener, agent);
        }

        let mut deadline = std::pin::pin!(tokio::time::sleep(timeout));
        let mut stopped = None;
        let ending = loop {
            let stop = tokio::select! {
                report = process.next_report() => {
                    match report {
                        None => {
                            let _ = violations.send(sandbox_died());
                            break (Status::Killed, KILLED);
                        }
                        Some((Report::Exited { code, over_limit: false }, _)) => break (Status::Exited, code),
                        Some((Report::Exited { .. }, _)) => break (Status::Killed, KILLED),
                        Some((Report::Failed(message), _)) => return Err(sandbox_failure(io::Error::other(message))),
                        Some((Report::Violation(violation), _)) => drop(violations.send(violation)),
                        Some((Report::Connection { host_port }, fds)) => {
                            fds.into_iter().for_each(|connection| network.serve(connection, host_port));
                        }
                        Some((Report::Listening(port), _)) => {
                            if let Some(keeper) = process.keeper.clone() {
                                network.expose(port, keeper).await;
                            }
                        }
                        Some((Report::Bound(inode), _)) => session.0.sandbox.note_own_socket(inode),
                        Some((Report::Ready | Report::Agent, _)) => {}
                    }
                    continue;
                }
                Some(view) = next_view(&mut self.views), if stopped.is_none() => {
                    process.update(&view).await;
                    continue;
                }
                () = &mut deadline => (Status::TimedOut, TIMED_OUT),
                () = flow.client.cancel.cancelled(), if stopped.is_none() => (Status::Cancelled, CANCELLED),
                () = flow.overflow.cancelled(), if stopped.is_none() => {
                    let _ = violations.send(ended_at("outputMb", format!("{} MiB of output", config.limits.output_mb)));
                    (Status::Killed, KILLED)
                }
            };
            if stopped.is_some() {
                process.kill()
            } else {
                process.stop()
            }
            stopped.get_or_insert(stop);
            deadline.as_mut().reset(tokio::time::Instant::now() + STOP_PATIENCE);
        };
        let ending = stopped.unwrap_or(ending);
        if let Some((layout, view)) = self.sight.as_ref().filter(|_| ending.1 != 0) {
            let hidden =
                explain::hidden_reads(call, &admitted.decision, &admitted.cwd, layout, view);
            hidden.into_iter().for_each(|violation| drop(violations.send(violation)));
        }
        Ok(ending)
    }

    fn record(&mut self, status: Status, exit_code: i32) {
        if !std::mem::replace(&mut self.is_recorded, true) {
            let duration_ms = self.started.elapsed().as_millis() as u64;
            self.session
                .note(self.admitted.number, AuditEvent::Exit { status, exit_code, duration_ms });
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.record(Status::Cancelled, CANCELLED);
    }
}

async fn next_view(views: &mut Option<watch::Receiver<Arc<View>>>) -> Option<Arc<View>> {
    let views = views.as_mut()?;
    views.changed().await.ok()?;
    Some(views.borrow_and_update().clone())
}

fn sandbox_died() -> Violation {
    Violation {
        kind: ViolationKind::Limit,
        target: "sandbox".to_owned(),
        message: "The sandbox was killed while the command ran.".to_owned(),
        remedy: "Check what the command had done, and run it again.".to_owned(),
    }
}
