//! Watches a command that was approved to run outside the sandbox, so that its tree still ends.

use std::io;

use rustix::process::{getpid, set_child_subreaper, setsid};

use super::command;
use super::lifetime::{Lifetime, catch_signals};
use super::processes::Processes;
use crate::channel::Channel;
use crate::sys;
use crate::wire::{Report, ToSupervisor};

pub fn run(mut runner: Channel) -> io::Result<()> {
    setsid()?;
    set_child_subreaper(Some(getpid()))?;
    let Some((ToSupervisor::Start(start), streams)) = runner.receive()? else { return Ok(()) };
    let signals = catch_signals()?;
    let Some(child) = sys::fork(0)? else {
        setsid()?;
        command::execute(start.program, streams);
    };
    drop(streams);
    let (processes, timeout) = (Processes::Descendants, start.timeout);
    let lifetime = Lifetime {
        child,
        processes,
        runner: &mut runner,
        timeout,
        limits: None,
        mount_table: None,
    };
    let (cause, report) = lifetime.watch(&signals, |_| Ok(()));
    report
        .into_iter()
        .chain([Report::Ended(cause, Default::default())])
        .try_for_each(|it| runner.send(&it, &[]))
}
