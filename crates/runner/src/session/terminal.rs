//! Joins a call's terminal to whoever types into it.

use std::io;
use std::os::fd::OwnedFd;

use shellvet_host::protocol::{Failure, RunParams};
use shellvet_sandbox::{self as sandbox, Process};

use super::sandbox_failure;
use crate::client::{Client, TerminalEvent};
use crate::input::Input;

pub async fn await_terminal(process: &mut Process) -> Result<OwnedFd, Failure> {
    match process.events.recv().await {
        Some(sandbox::Event::Terminal(master)) => Ok(master),
        Some(sandbox::Event::Ended(Err(error))) => Err(sandbox_failure(error)),
        _ => Err(sandbox_failure(io::Error::other("the command got no terminal"))),
    }
}

/// Gives the keyboard to the client, if it has one. Otherwise the runner types.
pub async fn connect_terminal(
    master: &OwnedFd,
    params: &RunParams,
    client: &Client,
) -> io::Result<Option<Input>> {
    let mut input = Input::new(master.try_clone()?, true)?;
    if client.terminal.is_some() {
        client.tell_terminal(TerminalEvent::Opened(master.try_clone()?));
        return Ok(None);
    }
    input.write(params.stdin.as_deref().unwrap_or_default()).await?;
    // Nobody will type into such a call, so a prompt must not wait.
    if !params.call.run_in_background && !params.call.open_input {
        input.end().await?;
    }
    Ok(Some(input))
}
