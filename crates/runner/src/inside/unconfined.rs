//! Watches a command that was approved to run outside the sandbox, so that its tree still ends.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};
use std::{fs, io};

use rustix::event::PollFlags;
use rustix::process::{
    Pid, PidfdFlags, Signal, WaitOptions, getpid, kill_process, kill_process_group, pidfd_open,
    set_child_subreaper, setsid, wait,
};

use super::command;
use super::waiting::{GRACE, child_signals, shell_status, wait_for};
use crate::channel::Channel;
use crate::protocol::exit::KILLED;
use crate::sys;
use crate::wire::{Report, Start};

pub fn run(runner: Channel) -> io::Result<()> {
    setsid()?;
    set_child_subreaper(Some(getpid()))?;
    runner.send(&Report::Ready, &[pidfd_open(getpid(), PidfdFlags::empty())?.as_fd()])?;
    let Some((start, streams)) = runner.receive::<Start>()? else { return Ok(()) };
    let children = child_signals()?;
    let Some(child) = sys::fork(0)? else {
        setsid()?;
        command::execute(start, streams);
    };
    drop(streams);

    let (mut code, mut deadline) = (None, None::<Instant>);
    while code.is_none() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
        let watched = [Some(children.as_fd()), deadline.is_none().then(|| runner.socket.as_fd())];
        let watched = watched.map(|fd| Some((fd?, PollFlags::IN)));
        let [_, stop] = wait_for(watched, deadline.map_or(Duration::MAX, |_| GRACE))?;
        if !stop.is_empty() {
            let _ = kill_process_group(child, Signal::TERM);
            deadline = Some(Instant::now() + GRACE);
        }
        children.read_signal()?;
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            code = code.or((pid == child).then(|| shell_status(status)));
        }
    }
    // Each death hands its orphans to this process.
    while kill_children() && wait(WaitOptions::empty()).is_ok() {}
    let code = code.unwrap_or(KILLED);
    runner.send(&Report::Exited { code, over_limit: false }, &[])
}

/// Whether there was one to kill.
fn kill_children() -> bool {
    let own = u64::from(std::process::id());
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    processes
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|&pid| super::limits::stat_field(pid, 4) == Some(own))
        .filter_map(Pid::from_raw)
        .filter(|&pid| kill_process(pid, Signal::KILL).is_ok())
        .count()
        > 0
}
