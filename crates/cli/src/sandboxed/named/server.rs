//! The process that holds a named session.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::process::ExitCode;
use std::time::Duration;

use shellvet_host::protocol::Status;
use shellvet_host::setup::Setup;
use shellvet_runner::Session;
use shellvet_sandbox::AsyncChannel;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::address::{Sockets, key};
use super::messages::{Description, Line, ToClient, ToSession, own_program};
use crate::sandboxed::console::{Console, News, Wires};
use crate::sandboxed::run::{self, Args};
use crate::sandboxed::runtime::{Interruptions, block_on};

/// How long it waits for its first call, and at its end for the last ones to be answered.
const PATIENCE: Duration = Duration::from_secs(5);

struct Server {
    description: Description,
    /// Opened by the first call's settings.
    session: Option<Session>,
    calls: JoinSet<()>,
}

/// Its standard input is the socket to listen on.
pub fn serve(name: String, workspace: String) -> anyhow::Result<ExitCode> {
    shellvet_sandbox::leave_parent()?;
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    listener.set_nonblocking(true)?;
    let (sockets, key) = (Sockets::open()?, key(&workspace, &name));
    let description = Description { name, workspace, pid: std::process::id(), jobs: Vec::new() };
    block_on(async {
        let mut server = Server { description, session: None, calls: JoinSet::new() };
        let last_client = server.listen(tokio::net::UnixListener::from_std(listener)?).await;
        sockets.tidy(&key);
        if let Some(session) = &server.session {
            session.close().await;
        }
        let _ = timeout(PATIENCE, server.calls.join_all()).await;
        // Whoever ended the session waits for this.
        last_client.map(|_| ExitCode::SUCCESS)
    })
}

impl Server {
    /// Until the session must end. Returns the client that has caused that, if one has.
    async fn listen(&mut self, listener: tokio::net::UnixListener) -> anyhow::Result<Option<Line>> {
        let (mut interruptions, (arrived, mut requests)) =
            (Interruptions::catch()?, mpsc::unbounded_channel());
        let mut idle = std::pin::pin!(tokio::time::sleep(PATIENCE));
        loop {
            tokio::select! {
                _ = interruptions.next() => return Ok(None),
                () = &mut idle, if self.calls.is_empty() => return Ok(None),
                Some(_) = self.calls.join_next() => {
                    let patience = self.session.as_ref().map_or(0, |it| it.config().sandbox.idle_timeout);
                    idle.set(tokio::time::sleep(Duration::from_millis(patience)));
                }
                accepted = listener.accept() => {
                    let (socket, arrived) = (accepted?.0, arrived.clone());
                    if socket.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw()) {
                        let mut line = Line(AsyncChannel::new(socket));
                        tokio::spawn(async move { line.receive().await.map(|request| arrived.send((line, request)).ok()) });
                    }
                }
                Some((line, (request, fds))) = requests.recv() => {
                    if let Some(last) = self.answer(line, request, fds).await? {
                        return Ok(Some(last));
                    }
                }
            }
        }
    }

    /// Gives `line` back if the session must end.
    async fn answer(
        &mut self,
        line: Line,
        request: ToSession,
        fds: Vec<OwnedFd>,
    ) -> anyhow::Result<Option<Line>> {
        let outdated = match request {
            ToSession::Stop => return Ok(Some(line)),
            ToSession::Run { program, .. } if program != own_program()? => {
                "shellvet has been replaced"
            }
            ToSession::Run { arguments, is_in_front, .. } => {
                let args: Args = serde_json::from_value(arguments)?;
                let setup = args.options.load();
                if self.fits(setup.as_ref().ok()) {
                    let opened = async { self.session_for(setup?).await }.await;
                    let (console, wires) = Console::new(fds, is_in_front)?;
                    self.calls.spawn(call(line, opened, args, console, wires));
                    return Ok(None);
                }
                "the policy's sandbox settings have changed"
            }
            ToSession::Describe | ToSession::News(_) => {
                let jobs = self
                    .session
                    .iter()
                    .flat_map(Session::jobs)
                    .filter(|job| job.status == Status::Running);
                let description = Description {
                    jobs: jobs.map(|job| job.command).collect(),
                    ..self.description.clone()
                };
                let _ = line.send(&ToClient::Description(description), &[]).await;
                return Ok(None);
            }
        };
        let _ = line.send(&ToClient::Outdated(outdated.to_owned()), &[]).await;
        Ok(Some(line))
    }

    fn fits(&self, setup: Option<&Setup>) -> bool {
        let both = self.session.as_ref().zip(setup);
        both.is_none_or(|(session, setup)| session.fits(&setup.policy))
    }

    /// The session under the policy of `setup`, and the mode for this call.
    async fn session_for(
        &mut self,
        setup: Setup,
    ) -> anyhow::Result<(Session, Option<shellvet_policy::Mode>)> {
        let mode = setup.context.mode;
        if let Some(session) = &self.session {
            session.set_policy(setup.policy)?;
            return Ok((session.clone(), mode));
        }
        let session = Session::open(setup)?;
        // If the sandbox can't be built, the call says why.
        let _ = session.warm().await;
        Ok((self.session.insert(session).clone(), mode))
    }
}

async fn call(
    mut line: Line,
    opened: anyhow::Result<(Session, Option<shellvet_policy::Mode>)>,
    args: Args,
    mut console: Console,
    mut wires: Wires,
) {
    let _ = line.send(&ToClient::Accepted, &[]).await;
    let mut is_there = true;
    let outcome = {
        let mut work = std::pin::pin!(async {
            let (session, mode) = opened?;
            run::run_in(&session, mode, &args, &mut console).await
        });
        loop {
            tokio::select! {
                outcome = &mut work => break outcome,
                Some(()) = wires.suspend.recv() => drop(line.send(&ToClient::Suspend, &[]).await),
                message = line.receive(), if is_there => {
                    is_there = message.is_some();
                    // A client that was killed takes its command with it.
                    let news = if let Some((ToSession::News(news), _)) = message { news } else { News::Interrupted(137) };
                    let _ = wires.news.send(news);
                }
            }
        }
    };
    let status = run::exit_status(outcome, &console.streams[2]);
    // Whoever reads the client's output must see its end when the client exits.
    drop(console);
    let _ = line.send(&ToClient::Exit(status), &[]).await;
}
