//! One command's supervisor: it builds the view, starts the command, and reports how that ended.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitOptions, getrlimit, kill_process, setrlimit, setsid, wait,
};
use shellvet_history::{Disk, Locks, Recorder, Settings, Store};
use shellvet_host::files::During;

use super::answering::{Answerer, FirstThread};
use super::files::{Covering, Files, Gate};
use super::lifetime::{Lifetime, catch_signals};
use super::link::Link;
use super::names::Names;
use super::sockets::Sockets;
use super::terminal::Terminal;
use super::walls::{Confinement, Hiding, Walls};
use super::{capabilities, command, limits, mounts};
use crate::channel::Channel;
use crate::guard::{Guard, wording};
use crate::memory::in_memory;
use crate::sys::{self, Listener};
use crate::wire::{Cause, Cover, Mask, Report, Sharing, Start, Terms, ToSupervisor, View};

/// What the keeper gives each supervisor, for the commands that share it.
pub struct Shared {
    pub confinement: Confinement,
    /// The locks on this file say which Unix sockets are the session's own.
    pub sockets: File,
    pub names: Option<Names>,
}

/// The command's process, confined, before it has been told what to run.
struct Waiting {
    child: Pid,
    channel: Channel,
    terminal: Option<Terminal>,
}

pub fn run(
    terms: &Terms,
    shared: Shared,
    sharing: Sharing,
    has_terminal: bool,
    mut runner: Channel,
) -> ! {
    let supervise = || {
        // A signal to a process group crosses process namespaces.
        setsid()?;
        let confinement = shared.confinement.for_command(terms, sharing)?;
        let sockets = if sharing == Sharing::Nothing { in_memory(b"")? } else { shared.sockets };
        let names = shared.names.filter(|_| sharing != Sharing::Nothing);
        let outcome = Waiting::start(terms, &confinement, has_terminal)
            .and_then(|command| prepare(terms, &confinement, command, sockets, names, &mut runner));
        confinement.end();
        outcome
    };
    if let Err(error) = supervise() {
        let _ = runner.send(&Report::Failed(error.to_string()), &[]);
    }
    // The keeper takes an orphan that was killed for a supervisor that was.
    while wait(WaitOptions::empty()).is_ok() {}
    sys::exit(0)
}

impl Waiting {
    /// It confines itself while the view is built.
    fn start(terms: &Terms, confinement: &Confinement, has_terminal: bool) -> io::Result<Self> {
        let open = || match confinement.rules() {
            Some(_) => Terminal::open(),
            None => mounts::mount_terminals().and_then(|()| Terminal::open()),
        };
        let terminal = has_terminal.then(open).transpose().during("open a terminal")?;
        let (channel, far) = Channel::blocking_pair()?;
        match confinement.fork().during("start the command")? {
            Some(child) => Ok(Self { child, channel, terminal }),
            None => command::run(terms, confinement.rules(), Channel::new(far.into())),
        }
    }

    fn filter(&self) -> io::Result<Listener> {
        let filter = match self.channel.receive::<Result<(), String>>()? {
            Some((Err(message), _)) => return Err(io::Error::other(message)),
            confined => confined.and_then(|(_, mut fds)| fds.pop()),
        };
        filter.map(Listener).ok_or_else(|| io::Error::other("the command died"))
    }

    /// The runner's next message. `None` if it has gone, or another command has killed this one.
    fn await_message(&self, runner: &Channel) -> io::Result<Option<(ToSupervisor, Vec<OwnedFd>)>> {
        let watched = [runner, &self.channel]
            .map(|it| Some((it.socket.as_fd(), rustix::event::PollFlags::IN)));
        let [_, died] = super::waiting::wait_for(watched, std::time::Duration::MAX)?;
        if died.is_empty() { runner.receive() } else { Ok(None) }
    }
}

/// All that can be done before the grant is known.
fn prepare(
    terms: &Terms,
    confinement: &Confinement,
    command: Waiting,
    sockets: File,
    names: Option<Names>,
    runner: &mut Channel,
) -> io::Result<()> {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    sys::ignore(libc::SIGXFSZ);
    rustix::process::umask(super::files::OWN_UMASK);
    confinement.begin(terms)?;
    let scratchpad = File::open(&terms.scratchpad)?;
    let Some((ToSupervisor::View(view), _)) = runner.receive()? else { return Ok(()) };
    if let Some(Err(error)) = view.layer.as_ref().map(|layer| mounts::mount_preview(terms, layer)) {
        return runner.send(&Report::NoPreview(error.to_string()), &[]);
    }
    if confinement.rules().is_some() {
        let is_tracked =
            |it: &Mask| matches!(it.cover, Cover::Tracked { .. } | Cover::TrackedFolder(_));
        // If it has died, waiting for its filter says why.
        let _ = command.channel.send(&view.masks.iter().any(is_tracked), &[]);
    }
    let (prepared, agent) = confinement.prepare(terms, &view)?;
    let mut sockets = Sockets::new(terms, sockets, names, view.ssh_agent.as_deref())?;
    let filter = Arc::new(command.filter()?);
    let (processes, mount_table) = confinement.watch(&filter)?;
    // A thread inherits the signal mask and the capabilities.
    let signals = catch_signals()?;
    capabilities::supervise()?;
    let (first_thread, link) = (FirstThread::start()?, Link::to(runner)?);
    let guard = Guard::new(&terms.bounds, view.pins.clone());
    let fds: Vec<_> =
        [scratchpad.as_fd()].into_iter().chain(agent.as_ref().map(AsFd::as_fd)).collect();
    runner.send(&Report::Ready, &fds)?;

    let Some((ToSupervisor::Start(start), mut streams)) = command.await_message(runner)? else {
        return Ok(());
    };
    let host = (streams.len() > 3 + usize::from(start.has_side_file)).then(|| streams.pop());
    let host = host.flatten().map(Disk::from);
    let Waiting { child, channel, mut terminal } = command;
    if let Some((terminal, wanted)) = terminal.as_mut().zip(start.terminal) {
        terminal.hand_over(child, wanted, &mut streams, runner)?;
    }
    let Walls { hiding, new_folders } =
        capabilities::mounting(|| prepared.close((terms, &view, &start)))?;
    if let (Hiding::Landlock(sight, _), Some(terminal)) = (&hiding, &terminal) {
        sight.add_terminal(terminal.slave.try_clone()?);
    }
    if start.host_sockets {
        sockets.allow(&terms.host_sockets);
    }
    let (covering, host_calls) = match &hiding {
        Hiding::Mounts(covers) => (Covering::Mounts(covers.device), None),
        Hiding::Landlock(sight, calls) => (Covering::Sight(sight.clone()), Some(calls.clone())),
    };
    let (locks, recorder) = open_history(terms, &start, host)?;
    let files = Files::new(
        Gate::new(terms, &view, guard, &start, covering),
        recorder,
        new_folders,
        view.layer.is_some(),
    );
    let answerer =
        Answerer::new(filter, link, files, locks, sockets, processes.clone(), host_calls);

    // Nothing can fail from here on without ending the command first.
    let _ = kill_process(child, Signal::CONT);
    let _ = channel.send(&start.program, &streams.iter().map(AsFd::as_fd).collect::<Vec<_>>());
    first_thread.receive_for(&answerer);
    drop((streams, channel));
    let (timeout, limits, mount_table) =
        (start.timeout, Some(&terms.limits), mount_table.as_ref().map(AsFd::as_fd));
    let mut hider = Hider { terms, hiding, view, answerer: &answerer };
    let tell = &|report| answerer.link.send(&report, &[]);
    let detach = &|code| tell(Report::Detached(code, answerer.checkpoint()));
    let (detach, on_suspension) =
        (start.keeps_leftovers.then_some(detach as _), terminal.is_some().then_some(tell as _));
    let lifetime =
        Lifetime { child, processes, runner, timeout, limits, mount_table, detach, on_suspension };
    let (cause, report) = lifetime.watch(&signals, |view| hider.hide(view));
    report_ending(terms, &answerer, &hider.hiding, cause, report);
    Ok(())
}

/// Only a command that can change the host's files takes locks, and has its changes recorded.
fn open_history(terms: &Terms, start: &Start, host: Option<Disk>) -> io::Result<(Locks, Recorder)> {
    let roots = &terms.history.roots;
    let locks = host.as_ref().map(|host| Locks::open(host, terms.state_folder.as_ref(), roots));
    let locks = locks.transpose().during("open the workspace's locks")?.unwrap_or_default();
    let store = match host.filter(|_| terms.history.config.enabled) {
        Some(disk) => Store { disk, settings: terms.history.clone() },
        None => Store {
            disk: Disk::at("/")?,
            settings: Settings { roots: Vec::new(), ..terms.history.clone() },
        },
    };
    Ok((locks, Recorder::new(store, start.origin.clone())))
}

/// Hides the secrets that appear on the host, or lose their cover, while the command runs.
struct Hider<'a> {
    terms: &'a Terms,
    hiding: Hiding,
    view: View,
    answerer: &'a Answerer,
}

impl Hider<'_> {
    fn hide(&mut self, newer: Option<View>) -> io::Result<()> {
        let is_new = newer.map(|newer| self.view = newer).is_some();
        // The runner may not know yet what the command has made.
        self.answerer.follow(&self.view, |just_made| {
            self.hiding.follow(self.terms, &self.view, is_new, just_made)
        })
    }
}

fn report_ending(
    terms: &Terms,
    answerer: &Answerer,
    hiding: &Hiding,
    cause: Cause,
    report: Option<Report>,
) {
    let recorded = answerer.finish(cause == Cause::Exited(0));
    let commented = hiding.commented();
    let shown = |path| std::path::Path::strip_prefix(path, &terms.bounds.workspace).unwrap_or(path);
    let read = commented.iter().map(|path| wording::hidden(&shown(path).to_string_lossy()));
    let violations = read.chain(limits::full_scratchpad(&terms.scratchpad)).map(Report::Violation);
    for report in violations.chain(report).chain([Report::Ended(cause, recorded)]) {
        answerer.link.send(&report, &[]);
    }
}
