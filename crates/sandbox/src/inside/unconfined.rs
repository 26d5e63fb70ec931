//! Watches a command that was approved to run outside the sandbox, so that its tree still ends.

use std::io;
use std::os::fd::AsFd;

use rustix::process::{getpid, set_child_subreaper, setpgid, setsid};

use super::command;
use super::lifetime::{Lifetime, catch_signals};
use super::link::Link;
use super::processes::Processes;
use super::terminal::Terminal;
use crate::channel::Channel;
use crate::sys;
use crate::wire::{Report, ToSupervisor};

pub fn run(mut runner: Channel) -> io::Result<()> {
    setsid()?;
    set_child_subreaper(Some(getpid()))?;
    let Some((ToSupervisor::Start(start), mut streams)) = runner.receive()? else { return Ok(()) };
    let mut terminal = start.terminal.map(|_| Terminal::open()).transpose()?;
    let (signals, (channel, far)) = (catch_signals()?, Channel::blocking_pair()?);
    let Some(child) = sys::fork(0)? else {
        drop((streams, channel, terminal));
        let Some(((), streams)) = Channel::new(far.into()).receive()? else { sys::exit(1) };
        command::execute(start.program, streams);
    };
    setpgid(Some(child), Some(child))?;
    if let Some((terminal, wanted)) = terminal.as_mut().zip(start.terminal) {
        terminal.hand_over(child, wanted, &mut streams, &runner)?;
    }
    channel.send(&(), &streams.iter().map(AsFd::as_fd).collect::<Vec<_>>())?;
    drop(streams);
    let link = Link::to(&runner)?;
    let tell = &|report| link.send(&report, &[]);
    let (processes, timeout) = (Processes::Descendants(None), start.timeout);
    let lifetime = Lifetime {
        child,
        processes,
        runner: &mut runner,
        timeout,
        limits: None,
        mount_table: None,
        detach: None,
        on_suspension: terminal.is_some().then_some(tell as _),
    };
    let (cause, report) = lifetime.watch(&signals, |_| Ok(()));
    report
        .into_iter()
        .chain([Report::Ended(cause, Default::default())])
        .try_for_each(|it| runner.send(&it, &[]))
}
