//! A session's first process. In bubblewrap, it holds the session's root, network and scratchpad.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::sys::signalfd::SignalFd;
use rustix::event::PollFlags;
use rustix::net::{AddressFamily, SocketType, socket};
use rustix::process::{WaitOptions, getpid, set_child_subreaper, wait};
use shellvet_host::files::During;

use super::domains::{CommandRules, SignalScope, check_kernel};
use super::init::Init;
use super::landlock::{self, SignalRelay};
use super::names::NameServer;
use super::root::Unfinished;
use super::scratchpad::copy_folder;
use super::supervisor::{self, Shared};
use super::waiting::{signals, wait_for};
use super::walls::Confinement;
use super::{capabilities, own_proc};
use crate::channel::Channel;
use crate::memory::in_memory;
use crate::session_folder::clear_if_ended;
use crate::sys;
use crate::wire::{Report, Sharing, Terms, ToKeeper};

/// How long supervisors have to finish their records when the session ends.
const ENDING_PATIENCE: Duration = Duration::from_secs(3);

/// Serves the runner until it goes away, which ends every process in the sandbox.
pub fn run(runner: Channel) -> io::Result<()> {
    let root = Unfinished::begin()?;
    let Some((terms, mut earlier)) = runner.receive::<Terms>()? else { return Ok(()) };
    root.finish(&terms)?;
    if let Some(scratchpad) = earlier.pop() {
        // What can't be copied is lost, as all of it would otherwise be.
        let _ = copy_folder(&scratchpad.into(), terms.scratchpad.as_ref());
    }
    // Without it, programs that go through the proxy still work.
    let (name_server, names) = NameServer::start().ok().unzip();
    own_proc::hold()?;
    capabilities::withhold_from_programs().during("give up capabilities")?;
    let children = signals(&[Signal::SIGCHLD])?;
    let confinement =
        Confinement::Namespaces { init: Init::start(&terms.limits)?, is_shared: true };
    let shared = Shared { confinement, sockets: in_memory(b"")?, names };
    serve(runner, &terms, shared, children, (name_server, None))
}

/// As [`run`], among the host's own files and processes.
pub fn run_with_landlock(runner: Channel) -> io::Result<()> {
    check_kernel()?;
    let Some((terms, _)) = runner.receive::<Terms>()? else { return Ok(()) };
    set_child_subreaper(Some(getpid()))?;
    capabilities::drop_all_but_file_rights().during("give up capabilities")?;
    own_proc::hold()?;
    landlock::provide_wrappers(&terms)?;
    let (scope, rules) = (SignalScope::for_session()?, CommandRules::new(&terms)?);
    let (children, (relay, signals)) = (signals(&[Signal::SIGCHLD])?, SignalRelay::new()?);
    let confinement = Confinement::Landlock { rules, signals, scope };
    let shared = Shared { confinement, sockets: in_memory(b"")?, names: None };
    let served = serve(runner, &terms, shared, children, (None, Some(relay)));
    scope.signal_all(rustix::process::Signal::KILL);
    // A runner that is dying may let go of the folder a moment after its channel.
    let session = Path::new(terms.folders.session.as_deref().unwrap_or_default());
    for _ in (0..100).take_while(|_| !clear_if_ended(session)) {
        std::thread::sleep(Duration::from_millis(2));
    }
    served
}

fn serve(
    runner: Channel,
    terms: &Terms,
    shared: Shared,
    children: SignalFd,
    (mut name_server, relay): (Option<NameServer>, Option<SignalRelay>),
) -> io::Result<()> {
    loop {
        let lookups = name_server.as_ref().map(NameServer::as_fd);
        let relayed = relay.as_ref().map(SignalRelay::as_fd);
        let watched = [Some(runner.socket.as_fd()), Some(children.as_fd()), lookups, relayed];
        let watched = watched.map(|fd| Some((fd?, PollFlags::IN)));
        let [request, ended, lookup, signal] = wait_for(watched, Duration::MAX)?;
        relay.iter().filter(|_| !signal.is_empty()).for_each(SignalRelay::serve);
        name_server.iter_mut().filter(|_| !lookup.is_empty()).for_each(NameServer::serve);
        // Without its supervisor, nothing else would end a command.
        if !ended.is_empty() && children.read_signal().is_ok() && has_any_failed() {
            break;
        } else if !request.is_empty() {
            let Some((request, mut fds)) = runner.receive()? else { break };
            let Some(channel) = fds.pop().map(|fd| Channel::new(fd.into())) else { continue };
            match request {
                ToKeeper::Spawn { sharing, has_terminal } => {
                    match sys::fork(namespaces(&shared, sharing)) {
                        Ok(Some(_)) => {}
                        Ok(None) => {
                            drop((runner, children, name_server, relay));
                            supervisor::run(terms, shared, sharing, has_terminal, channel);
                        }
                        Err(error) => {
                            let message = format!("can't make a command's namespaces: {error}");
                            let _ = channel.send(&Report::Failed(message), &[]);
                        }
                    }
                }
                ToKeeper::Sockets => {
                    let open = |family| socket(family, SocketType::STREAM, None);
                    send(
                        &channel,
                        [AddressFamily::INET, AddressFamily::INET6].into_iter().flat_map(open),
                    );
                }
                ToKeeper::Scratchpad => {
                    send(&channel, File::open(&terms.scratchpad).map(Into::into))
                }
            }
        }
    }
    drop(runner);
    match &shared.confinement {
        Confinement::Namespaces { init, .. } => {
            let _ = kill(nix::unistd::Pid::from_raw(-1), Signal::SIGTERM);
            init.kill();
        }
        Confinement::Landlock { scope, .. } => {
            scope.signal_all(rustix::process::Signal::TERM);
        }
    }
    let deadline = Instant::now() + ENDING_PATIENCE;
    while let (Ok(ended), Some(left)) =
        (wait(WaitOptions::NOHANG), deadline.checked_duration_since(Instant::now()))
    {
        if ended.is_none() {
            wait_for([Some((children.as_fd(), PollFlags::IN))], left)?;
            children.read_signal()?;
        }
    }
    Ok(())
}

fn namespaces(shared: &Shared, sharing: Sharing) -> i32 {
    if shared.confinement.rules().is_some() {
        return 0;
    }
    libc::CLONE_NEWNS
        | libc::CLONE_NEWIPC
        | if sharing == Sharing::Nothing { libc::CLONE_NEWNET } else { 0 }
}

/// Reaps the children that have ended.
fn has_any_failed() -> bool {
    let ended = std::iter::from_fn(|| wait(WaitOptions::NOHANG).ok().flatten());
    // A supervisor's orphans come here too, but they have been killed by then.
    ended.filter(|(_, status)| status.exit_status() != Some(0)).count() > 0
}

fn send(channel: &Channel, descriptors: impl IntoIterator<Item = OwnedFd>) {
    let descriptors: Vec<_> = descriptors.into_iter().collect();
    let _ = channel.send(&(), &descriptors.iter().map(AsFd::as_fd).collect::<Vec<_>>());
}
