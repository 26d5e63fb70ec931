//! Starts a command that a person approved to run outside the sandbox.

use std::io;
use std::process::Stdio;

use super::command;
use crate::channel::AsyncChannel;
use crate::interface::{Error, Launch, Process};
use crate::wire::UNCONFINED_ARGUMENT;

/// It has all the runner's rights and environment. Only its timeout and its end are enforced.
pub async fn spawn_unconfined(mut launch: Launch) -> Result<Process, Error> {
    let (channel, far) = AsyncChannel::pair()?;
    let mut supervisor = tokio::process::Command::new("/proc/self/exe");
    supervisor.arg(UNCONFINED_ARGUMENT).stdin(far).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = supervisor
        .spawn()
        .map_err(|error| io::Error::other(format!("can't start a supervisor: {error}")))?;
    tokio::spawn(async move { child.wait().await });
    launch.environment = std::env::vars_os().chain(launch.environment).collect();
    command::start(channel, launch, None).await
}
