//! The process that becomes the command. It is confined before it learns what to run.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{DumpableBehavior, set_dumpable_behavior, setpgid};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use rustix::thread::CapabilitySet;

use super::{file_tools, filter, keeper, limits};
use crate::channel::Channel;
use crate::files::{During, in_memory};
use crate::protocol::exit::RUNNER_FAILED;
use crate::sys;
use crate::wire::{Rules, Start, Task};

/// Linux takes no longer argument.
const MAX_ARGUMENT_BYTES: usize = (128 << 10) - 1;

pub fn run(rules: &Rules, supervisor: Channel) -> ! {
    let _ = match confine(rules) {
        Ok(listener) => supervisor.send(&Ok::<(), String>(()), &[listener.as_fd()]),
        Err(error) => {
            let _ = supervisor.send(&Err::<(), _>(error.to_string()), &[]);
            sys::exit(RUNNER_FAILED)
        }
    };
    match supervisor.receive() {
        Ok(Some((start, streams))) => execute(start, streams),
        _ => sys::exit(RUNNER_FAILED),
    }
}

fn confine(rules: &Rules) -> io::Result<OwnedFd> {
    // The session is the supervisor's, which is this command's alone. With another, the kernel
    // would schedule the two as separate groups, and each supervised call would cost more.
    setpgid(None, None)?;
    limits::set_own(&rules.limits)?;
    keeper::keep_only(CapabilitySet::empty(), CapabilitySet::empty())?;
    set_dumpable_behavior(DumpableBehavior::Dumpable)?;
    sys::install_filter(&filter::program()).during("install the seccomp filter")
}

/// Turns this process into the task.
pub fn execute(start: Start, streams: Vec<OwnedFd>) -> ! {
    let outcome = attach(streams).and_then(|()| {
        std::env::set_current_dir(&start.cwd).during(format_args!("enter {}", start.cwd))?;
        match start.task {
            Task::File { path, tool } => Ok(file_tools::run(&path, tool)),
            Task::Shell(script) => {
                let (mut bash, _kept_open) = bash(&script)?;
                Err(bash.env_clear().envs(start.env).exec()).during("run bash")
            }
        }
    });
    sys::exit(outcome.unwrap_or_else(|error| {
        eprintln!("shellvet: {error}");
        RUNNER_FAILED
    }))
}

fn attach(streams: Vec<OwnedFd>) -> io::Result<()> {
    let [input, output, errors] = &streams[..] else {
        return Err(io::Error::other("the command's streams were lost"));
    };
    Ok(dup2_stdin(input).and(dup2_stdout(output)).and(dup2_stderr(errors))?)
}

fn bash(script: &str) -> io::Result<(Command, Option<std::fs::File>)> {
    let mut bash = Command::new(if Path::new("/bin/bash").exists() { "/bin/bash" } else { "bash" });
    // Bash reads ~/.bashrc even for `-c` when its input is a socket.
    bash.arg0("bash").args(["--norc", "-c", "--"]);
    if script.len() <= MAX_ARGUMENT_BYTES {
        bash.arg(script);
        return Ok((bash, None));
    }
    let file = in_memory(script.as_bytes())?;
    fcntl_setfd(&file, FdFlags::empty())?;
    let (fd, text) = (file.as_raw_fd(), "BASH_EXECUTION_STRING");
    bash.arg(format!("IFS= read -rd '' {text} <&{fd}; exec {fd}<&-; eval -- \"${text}\""));
    Ok((bash, Some(file)))
}
