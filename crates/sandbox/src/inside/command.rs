//! The process that becomes the command. It is confined before it learns what to run.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{
    DumpableBehavior, Signal, set_dumpable_behavior, set_parent_process_death_signal, setpgid,
};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use shellvet_host::files::During;
use shellvet_host::protocol::exit::RUNNER_FAILED;

use super::domains::CommandRules;
use super::{capabilities, file_tools, filter, limits};
use crate::channel::Channel;
use crate::memory::in_memory;
use crate::sys;
use crate::wire::{Program, SIDE_FILE, Task, Terms};

/// Linux takes no longer argument.
const MAX_ARGUMENT_BYTES: usize = (128 << 10) - 1;

pub fn run(terms: &Terms, rules: Option<&CommandRules>, supervisor: Channel) -> ! {
    let _ = match confine(terms, rules, &supervisor) {
        Ok(listener) => supervisor.send(&Ok::<(), String>(()), &[listener.as_fd()]),
        Err(error) => {
            let _ = supervisor.send(&Err::<(), _>(error.to_string()), &[]);
            sys::exit(RUNNER_FAILED)
        }
    };
    match supervisor.receive() {
        Ok(Some((program, streams))) => execute(program, streams),
        _ => sys::exit(RUNNER_FAILED),
    }
}

/// It stays undumpable until it executes a program, so no other command can look into it.
/// Landlock sees to that by itself, and there a supervisor has no capability to look in with.
fn confine(
    terms: &Terms,
    rules: Option<&CommandRules>,
    supervisor: &Channel,
) -> io::Result<OwnedFd> {
    let others = rules.map_or(0, |_| limits::threads_on_machine());
    if let Some(rules) = rules {
        rules.enter().during("enter the Landlock domain")?;
    }
    sys::close_others(Some(supervisor.socket.as_fd()))?;
    // The session is the supervisor's, which is this command's alone. With another, the kernel
    // would schedule the two as separate groups, and each supervised call would cost more.
    setpgid(None, None)?;
    limits::set_own(&terms.limits, others)?;
    capabilities::drop_all()?;
    let mut reach = filter::Reach::Namespaces;
    if rules.is_some() {
        set_dumpable_behavior(DumpableBehavior::Dumpable)?;
        set_parent_process_death_signal(Some(Signal::KILL))?;
        let (covers_tracked_files, _) = supervisor.receive()?.ok_or(io::ErrorKind::BrokenPipe)?;
        reach = filter::Reach::Landlock { covers_tracked_files };
    }
    sys::install_filter(&filter::program(reach)).during("install the seccomp filter")
}

/// Turns this process into the task.
pub fn execute(Program { task, cwd, environment }: Program, streams: Vec<OwnedFd>) -> ! {
    let outcome = attach(streams).and_then(|()| {
        nix::sys::signal::SigSet::empty().thread_set_mask()?;
        std::env::set_current_dir(&cwd).during(format_args!("enter {cwd}"))?;
        match task {
            Task::File { path, tool } => Ok(file_tools::run(&path, tool)),
            Task::Shell(script) => {
                let (mut bash, _kept_open) = bash(&script)?;
                Err(bash.env_clear().envs(environment).exec()).during("run bash")
            }
        }
    });
    sys::exit(outcome.unwrap_or_else(|error| {
        eprintln!("shellvet: {error}");
        RUNNER_FAILED
    }))
}

fn attach(streams: Vec<OwnedFd>) -> io::Result<()> {
    let [input, output, errors, side_file @ ..] = &streams[..] else {
        return Err(io::Error::other("the command's streams were lost"));
    };
    side_file.iter().try_for_each(|file| sys::inherit_as(file.as_fd(), SIDE_FILE))?;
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
