//! The runner's own processes inside the sandbox. `landlock` says what differs without bubblewrap.
//!
//! Bubblewrap starts one *keeper* for a session, which mounts the session's root. For each command
//! the keeper forks a *supervisor*. That hides files, seals what the grant leaves read-only, and
//! forks the command under a seccomp filter. The filter hands it every call that makes or changes a
//! name, or connects a socket. It checks where the name really leads and performs the call itself,
//! so nothing can change between the check and the act.

mod answering;
mod call;
mod caller;
mod capabilities;
mod command;
mod covers;
mod domains;
mod file_tools;
mod files;
mod filter;
mod init;
mod keeper;
mod landlock;
mod lifetime;
mod limits;
mod link;
mod mounts;
mod names;
mod new_folders;
mod own_proc;
mod processes;
mod resolve;
mod root;
mod scratchpad;
mod sight;
mod sockets;
mod supervisor;
mod syscalls;
mod terminal;
mod unconfined;
mod waiting;
mod walls;

use std::os::fd::AsFd;
use std::{env, io};

pub use self::domains::check_kernel as check_landlock;
use crate::channel::Channel;
use crate::sys;

use crate::wire::{KEEPER_ARGUMENT, LANDLOCK_KEEPER_ARGUMENT, TRIAL_ARGUMENT, UNCONFINED_ARGUMENT};

/// Call this first in `main`. If the runner started this process as one of its own, it never returns.
pub fn take_over_if_asked() {
    let role = match env::args_os().nth(1) {
        Some(argument) if argument == KEEPER_ARGUMENT => keeper::run,
        Some(argument) if argument == LANDLOCK_KEEPER_ARGUMENT => keeper::run_with_landlock,
        Some(argument) if argument == TRIAL_ARGUMENT => |_| root::Unfinished::begin().map(drop),
        Some(argument) if argument == UNCONFINED_ARGUMENT => unconfined::run,
        _ => return,
    };
    // A supervisor that has lost a thread would leave its command waiting.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        sys::exit(1)
    }));
    if let Err(error) = take_channel().and_then(role) {
        eprintln!("{error}");
        sys::exit(1);
    }
    sys::exit(0);
}

/// For a process that outlives its parent: it keeps nothing of that but its standard streams.
/// Call it before anything else is opened.
pub fn leave_parent() -> io::Result<()> {
    sys::close_others(None)?;
    sys::reset_ignored_signals();
    rustix::process::setsid()?;
    env::set_current_dir("/")
}

/// The runner gives its channel as standard input.
fn take_channel() -> io::Result<Channel> {
    sys::close_others(None)?;
    sys::reset_ignored_signals();
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    Ok(Channel::new(socket.into()))
}
