//! `shellvet serve`: a session behind JSON lines.

mod lines;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use shellvet_host::protocol::{
    self, Event, Failure, FailureCode, Method, OpenParams, Reply, Request, RunParams,
};
use shellvet_host::setup::{PolicySource, Setup};
use shellvet_runner::{Cancel, Client, Requester, Session};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::timeout;

use self::lines::Output;
use crate::options::PolicyOptions;
use crate::sandboxed::runtime::{Interruptions, block_on};

/// How long the end of the session waits for its commands, and then for the client.
const CLOSING_PATIENCE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: PolicyOptions,
}

struct Server {
    options: PolicyOptions,
    output: Output,
    session: Option<Session>,
    /// Each gives its request's id and reply.
    tasks: JoinSet<(u64, Result<Reply, Failure>)>,
    calls: HashMap<u64, Control>,
}

#[derive(Clone)]
struct Control {
    cancel: Cancel,
    /// Output events that may still be sent.
    window: Option<Arc<Semaphore>>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    block_on(async {
        let mut interruptions = Interruptions::catch()?;
        // Past `Stdout`, which would search all that it carries for line ends.
        let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let status = converse(args.options, None, io::stdin(), output, interruptions.next());
        Ok(ExitCode::from(status.await?))
    })
}

/// Serves one client to its end. Without a `session`, the first request opens one.
pub async fn converse(
    options: PolicyOptions,
    session: Option<Session>,
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
    interruption: impl Future<Output = u8>,
) -> anyhow::Result<u8> {
    let (mut requests, (output, mut output_ended)) = (lines::read(input), Output::start(output));
    let version = env!("CARGO_PKG_VERSION").to_owned();
    output.event(None, Event::Hello { protocol: protocol::VERSION, version }).await;
    let mut server =
        Server { options, output, session, tasks: JoinSet::new(), calls: HashMap::new() };
    let mut interruption = pin!(interruption);
    let (status, close_id) = loop {
        tokio::select! {
            biased;
            status = &mut interruption => break (status, None),
            _ = &mut output_ended => break (0, None),
            Some(done) = server.tasks.join_next() => server.complete(done?),
            line = requests.recv() => match line {
                None => break (0, None),
                Some(Ok(Request { id, method: Method::Close(_) })) => break (0, Some(id)),
                Some(Ok(request)) => server.serve(request).await,
                Some(Err((id, failure))) => server.output.reply(id, Err(failure)),
            },
        }
    };
    server.close(close_id).await;
    if !output_ended.is_terminated() {
        let _ = timeout(CLOSING_PATIENCE, output_ended).await;
    }
    Ok(status)
}

impl Server {
    async fn serve(&mut self, Request { id, method }: Request) {
        match self.start(id, method).await.transpose() {
            Some(reply) => self.output.reply(Some(id), reply),
            // Lets it be decided before the next request is read.
            None => tokio::task::yield_now().await,
        }
    }

    fn complete(&mut self, (id, reply): (u64, Result<Reply, Failure>)) {
        self.calls.remove(&id);
        self.output.reply(Some(id), reply);
    }

    /// `None` if the reply comes later, from a task.
    async fn start(&mut self, id: u64, method: Method) -> Result<Option<Reply>, Failure> {
        if self.calls.contains_key(&id) {
            return Err(
                FailureCode::BadRequest.because(format!("request {id} is still in progress"))
            );
        }
        let session = match (&self.session, &method) {
            (Some(session), _) => session.clone(),
            (None, Method::Open(params)) => {
                let session = self.open(params).await?;
                return Ok(Some(Reply::Opened {
                    context: session.context(),
                    policy: Box::new(session.config()),
                    capabilities: session.capabilities(),
                }));
            }
            (None, _) => self.open(&OpenParams::default()).await?,
        };
        let changed = |changed| Reply::Changed { changed };
        let job_output = |output| Reply::JobOutput { output };
        match method {
            Method::Run(params) => return Ok(self.call(id, session, *params, false)),
            Method::JobInput(it) => return Ok(self.call(id, session, it.into(), false)),
            Method::ResizeJob(it) => {
                return Ok(self.later(id, async move {
                    session.resize_job(&it.job, it.size).await.map(|()| Reply::Ok)
                }));
            }
            Method::Preview(params) => return Ok(self.call(id, session, *params, true)),
            Method::Apply(it) => {
                return Ok(self.later(id, async move {
                    session.apply(&it.preview, it.approved).await.map(changed)
                }));
            }
            Method::History(it) => {
                let reply = |checkpoints| Reply::History { checkpoints };
                return Ok(self.later(id, async move { session.history(it.all).await.map(reply) }));
            }
            Method::Log(it) => {
                let (limit, reply) = (it.limit.unwrap_or(100), |entries| Reply::Log { entries });
                return Ok(self.later(id, async move { session.log(limit).await.map(reply) }));
            }
            Method::Diff(it) => {
                let reply = |diff| Reply::Diff { diff };
                return Ok(
                    self.later(id, async move { session.diff(it.checkpoint).await.map(reply) })
                );
            }
            Method::Undo(it) => {
                let by = Requester::Host { approved: it.approved };
                return Ok(self.later(id, async move {
                    session.undo(it.checkpoint, it.only, it.force, by).await.map(changed)
                }));
            }
            Method::Redo(it) => {
                let by = Requester::Host { approved: it.approved };
                return Ok(
                    self.later(id, async move { session.redo(it.force, by).await.map(changed) })
                );
            }
            Method::JobOutput(it) => {
                let [wait, quiet] = [it.wait, it.quiet].map(Duration::from_millis);
                return Ok(self.later(id, async move {
                    session.job_output(&it.job, wait, quiet).await.map(job_output)
                }));
            }
            Method::StopJob(it) => {
                return Ok(
                    self.later(id, async move { session.stop_job(&it.job).await.map(job_output) })
                );
            }
            Method::Check(it) => {
                return Ok(Some(Reply::Checked {
                    checked: Box::new(session.check(&it.call, &(&*it).into())?),
                }));
            }
            Method::Jobs(_) => return Ok(Some(Reply::Jobs { jobs: session.jobs() })),
            Method::Audit(it) => {
                return Ok(Some(Reply::Audit {
                    records: session.audit(it.limit.unwrap_or(usize::MAX)),
                }));
            }
            Method::Open(_) => {
                return Err(FailureCode::BadRequest.because("the session is already open"));
            }
            Method::ResetShell(it) => session.reset_shell(&it.shell),
            Method::Discard(it) => session.discard(&it.preview)?,
            Method::Answer(it) => session.answer(it.question, it.approve)?,
            Method::Reject(it) => session.reject_because(&it.call, it.reason),
            Method::ClearRejections(it) => session.clear_rejections(it.call.as_ref()),
            Method::SetMode(it) => session.set_mode(it.mode),
            Method::AddRules(it) => session.add_rules(it.rules)?,
            Method::RemoveRules(it) => session.remove_rules(&it.rules)?,
            Method::SetApprover(it) => session.set_approver(it.name.as_deref()),
            Method::Cancel(it) => {
                self.calls.get(&it.request).iter().for_each(|call| call.cancel.cancel())
            }
            Method::Ack(it) => {
                if let Some(window) =
                    self.calls.get(&it.request).and_then(|call| call.window.as_ref())
                {
                    window.add_permits(
                        (it.count as usize)
                            .min((u32::MAX as usize).saturating_sub(window.available_permits())),
                    );
                }
            }
            Method::Close(_) => {}
        }
        Ok(Some(Reply::Ok))
    }

    async fn open(&mut self, params: &OpenParams) -> Result<Session, Failure> {
        if let Some(other) = params.protocol.filter(|&version| version != protocol::VERSION) {
            let message = format!("this runner speaks protocol {}, not {other}", protocol::VERSION);
            return Err(FailureCode::BadRequest.because(message));
        }
        let source = match (&params.policy, &params.policy_file) {
            (Some(_), Some(_)) => {
                return Err(
                    FailureCode::BadRequest.because("give `policy` or `policyFile`, not both")
                );
            }
            (Some(config), None) => PolicySource::Inline(Box::new(config.clone())),
            (None, Some(path)) => PolicySource::File(path.into()),
            (None, None) => self.options.source(),
        };
        let workspace =
            params.workspace.as_ref().map_or(&*self.options.workspace, |path| path.as_ref());
        let setup = Setup::load(source, workspace, params.mode.or(self.options.mode));
        let setup = setup.map_err(|error| FailureCode::BadPolicy.because(error))?;
        let needs_sandbox = !setup.policy.config().sandbox.allow_unsandboxed;
        let session = Session::open(setup)?;
        session
            .warm()
            .await
            .or_else(|failure| if needs_sandbox { Err(failure) } else { Ok(()) })?;
        self.output.is_raw = params.raw_output;
        Ok(self.session.insert(session).clone())
    }

    fn later(
        &mut self,
        id: u64,
        reply: impl Future<Output = Result<Reply, Failure>> + Send + 'static,
    ) -> Option<Reply> {
        self.tasks.spawn(async move { (id, reply.await) });
        None
    }

    fn call(
        &mut self,
        id: u64,
        session: Session,
        params: RunParams,
        preview: bool,
    ) -> Option<Reply> {
        let window = params.window.map(|size| Arc::new(Semaphore::new(size.max(1) as usize)));
        let control = Control { cancel: Cancel::default(), window };
        self.calls.insert(id, control.clone());
        let ((sender, events), output) = (mpsc::channel(1), self.output.clone());
        let client = Client::new(sender, control.cancel.clone());
        self.later(id, async move {
            let work = async {
                if preview {
                    session.preview(params, client).await
                } else {
                    session.run(params, client).await
                }
            };
            let (result, ()) = tokio::join!(work, forward(id, events, &control, &output));
            result.map(|result| Reply::Result { result: Box::new(result) })
        })
    }

    async fn close(mut self, id: Option<u64>) {
        self.calls.values().for_each(|call| call.cancel.cancel());
        let _ = timeout(CLOSING_PATIENCE, async {
            while !self.calls.is_empty()
                && let Some(Ok(done)) = self.tasks.join_next().await
            {
                self.complete(done);
            }
        })
        .await;
        if let Some(session) = self.session.take() {
            session.close().await;
        }
        // An apply is never cut short, and whoever waited for a job has its end by now.
        while self.calls.is_empty()
            && let Some(Ok(done)) = self.tasks.join_next().await
        {
            self.complete(done);
        }
        self.tasks.shutdown().await;
        if id.is_some() {
            self.output.reply(id, Ok(Reply::Ok));
        }
    }
}

async fn forward(id: u64, mut events: mpsc::Receiver<Event>, control: &Control, output: &Output) {
    while let Some(event) = events.recv().await {
        let is_output = matches!(event, Event::Stdout { .. } | Event::Stderr { .. });
        let send = async {
            if let Some(window) = control.window.as_ref().filter(|_| is_output) {
                let _ = window.acquire().await.map(|room| room.forget());
            }
            output.event(Some(id), event).await;
        };
        tokio::select! {
            biased;
            () = send => {}
            () = control.cancel.cancelled() => {}
        }
    }
}
