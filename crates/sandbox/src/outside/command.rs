//! Follows one command's supervisor to its end, and answers what it asks.

use std::collections::HashSet;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use shellvet_host::protocol::{Violation, ViolationKind};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::{JoinSet, spawn_blocking};

use super::keeper::Keeper;
use super::workspace::{Turn, Workspace};
use super::{hidden_reads, ports};
use crate::channel::AsyncChannel;
use crate::interface::{Access, Ending, Error, Event, Launch, Process};
use crate::plan::new_folders::Granted;
use crate::wire::{Answer, Cause, Program, Question, Report, Start, ToSupervisor, View};

/// What only a command in the sandbox has.
pub struct Confined {
    pub turn: Turn,
    pub keeper: Arc<Keeper>,
    pub views: watch::Receiver<Arc<View>>,
    pub is_preview: bool,
    pub _new_folders: Granted,
    /// Ended along with the command.
    pub tasks: JoinSet<io::Result<()>>,
}

struct Follower {
    supervisor: AsyncChannel,
    events: mpsc::UnboundedSender<Event>,
    confined: Option<Confined>,
    exposed: HashSet<u16>,
    suspension: Option<oneshot::Receiver<()>>,
}

/// Waits until a supervisor is ready. Returns the descriptors that it sends; `None` if it has gone.
pub async fn ready(supervisor: &mut AsyncChannel) -> Result<Option<Vec<OwnedFd>>, Error> {
    match supervisor.receive().await? {
        Some((Report::Ready, fds)) => Ok(Some(fds)),
        Some((Report::NoPreview(message), _)) => Err(Error::NoPreview(message)),
        Some((Report::Failed(message), _)) => Err(io::Error::other(message).into()),
        _ => Ok(None),
    }
}

/// Has a supervisor that is ready run `launch`.
pub async fn start(
    supervisor: AsyncChannel,
    launch: Launch,
    confined: Option<Confined>,
) -> Result<Process, Error> {
    let Launch {
        task,
        cwd,
        environment,
        streams,
        timeout,
        access,
        mode,
        origin,
        mut named_paths,
        approved_paths,
        uses_git_remote,
        host_sockets,
        credentials,
        can_ask,
        terminal,
        side_file,
        keeps_leftovers,
        ..
    } = launch;
    let program = Program { task, cwd, environment: environment.clone().into_iter().collect() };
    let (write, has_side_file) = (access != Access::Read, side_file.is_some());
    let start = Box::new(Start {
        program,
        write,
        mode,
        timeout,
        origin,
        approved_paths,
        has_credentials: credentials.is_some(),
        host_sockets,
        can_ask,
        terminal,
        has_side_file,
        keeps_leftovers,
    });
    if let Some(confined) = confined.as_ref().filter(|_| uses_git_remote) {
        named_paths.extend(hidden_reads::local_remotes(&confined.turn.0.plan));
    }
    let needs_host = access == Access::Write && confined.is_some();
    let host =
        needs_host.then(|| shellvet_history::Disk::at("/")).transpose().map_err(io::Error::from)?;
    let fds: Vec<_> = streams
        .iter()
        .chain(&side_file)
        .map(AsFd::as_fd)
        .chain(host.as_ref().map(AsFd::as_fd))
        .collect();
    // If the supervisor has gone, its last report says why.
    let _ = supervisor.send(&ToSupervisor::Start(start), &fds).await;
    let ((events, heard), (stop, stopped)) = (mpsc::unbounded_channel(), oneshot::channel());
    let follower =
        Follower { supervisor, events, confined, exposed: HashSet::new(), suspension: None };
    tokio::spawn(follower.follow(stopped, named_paths));
    Ok(Process {
        events: heard,
        environment,
        scratchpad: None,
        layer: None,
        guard: None,
        stop: Some(stop),
    })
}

impl Follower {
    async fn follow(mut self, mut stopped: oneshot::Receiver<()>, named_paths: Vec<String>) {
        let ending = loop {
            let views = self.confined.as_mut().map(|confined| &mut confined.views);
            let order = tokio::select! {
                report = self.supervisor.receive() => match report.ok().flatten() {
                    Some((report, fds)) => match self.hear(report, fds).await {
                        Some(ending) => break ending,
                        None => continue,
                    },
                    None => break Ok(self.died()),
                },
                Some(view) = next_view(views) => ToSupervisor::View(View::clone(&view)),
                Some(_) = async { Some(self.suspension.as_mut()?.await) } => {
                    self.suspension = None;
                    ToSupervisor::Resume
                }
                _ = &mut stopped, if !stopped.is_terminated() => ToSupervisor::Stop,
            };
            let _ = self.supervisor.send(&order, &[]).await;
        };
        if let Some(Confined { turn, views, .. }) = self.confined.take() {
            if !matches!(ending, Ok(Ending { cause: Cause::Exited(0), .. })) {
                let hidden = hidden_reads::among(&named_paths, &turn.0.plan, &views.borrow());
                hidden.into_iter().for_each(|violation| self.tell(Event::Violation(violation)));
            }
            if turn.0.is_unsettled() {
                let _ = spawn_blocking(move || drop(turn)).await;
            }
        }
        self.tell(Event::Ended(ending));
    }

    async fn hear(
        &mut self,
        report: Report,
        mut fds: Vec<OwnedFd>,
    ) -> Option<Result<Ending, Error>> {
        match (report, &mut self.confined, fds.pop()) {
            (Report::Ended(cause, recorded), ..) => return Some(Ok(Ending { cause, recorded })),
            (Report::Failed(message), ..) => return Some(Err(io::Error::other(message).into())),
            (Report::Violation(violation), ..) => self.tell(Event::Violation(violation)),
            (Report::Terminal, _, Some(master)) => self.tell(Event::Terminal(master)),
            (Report::Suspended, ..) => {
                let (resume, resumed) = oneshot::channel();
                self.suspension = Some(resumed);
                self.tell(Event::Suspended(resume));
            }
            (Report::Detached(code, recorded), ..) => {
                self.tell(Event::Detached(Ending { cause: Cause::Exited(code), recorded }))
            }
            (Report::Notice(notice), ..) => self.tell(Event::Notice(notice)),
            (Report::Connection { host_port }, _, Some(socket)) => {
                self.tell(Event::Connection { socket, host_port })
            }
            (Report::MadeSecret(id), Some(confined), _) => confined.turn.0.note_made(id),
            (Report::Listening(port), Some(confined), _)
                if !confined.is_preview && self.exposed.insert(port) =>
            {
                match ports::open(port).await {
                    Ok(it) => drop(confined.tasks.spawn(ports::forward(
                        it,
                        port,
                        confined.keeper.clone(),
                    ))),
                    Err(violation) => self.tell(Event::Violation(violation)),
                }
            }
            (Report::Question(question), Some(confined), Some(asker)) => {
                while confined.tasks.try_join_next().is_some() {}
                confined.tasks.spawn(answer(
                    question,
                    asker,
                    confined.turn.0.clone(),
                    self.events.clone(),
                ));
            }
            _ => {}
        }
        None
    }

    fn died(&self) -> Ending {
        self.tell(Event::Violation(Violation::new(
            ViolationKind::Limit,
            "sandbox",
            "The sandbox was killed while the command ran.",
            "Check what the command had done, and run it again.",
        )));
        Ending { cause: Cause::Killed, recorded: Default::default() }
    }

    fn tell(&self, event: Event) {
        let _ = self.events.send(event);
    }
}

async fn answer(
    question: Question,
    asker: OwnedFd,
    workspace: Arc<Workspace>,
    events: mpsc::UnboundedSender<Event>,
) -> io::Result<()> {
    let answer = match question {
        Question::Approval { paths, reason } => {
            let (answer, answered) = oneshot::channel();
            let _ = events.send(Event::PathQuestion { paths, reason, answer });
            Answer { is_yes: answered.await.unwrap_or(false), ..Answer::default() }
        }
        question => spawn_blocking(move || workspace.answer(&question)).await?,
    };
    AsyncChannel::adopt(asker)?.send(&answer, &[]).await
}

async fn next_view(views: Option<&mut watch::Receiver<Arc<View>>>) -> Option<Arc<View>> {
    let views = views?;
    views.changed().await.ok()?;
    Some(views.borrow_and_update().clone())
}
