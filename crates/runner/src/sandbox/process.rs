//! The runner's handle on one command's supervisor.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Stdio;
use std::sync::Arc;

use rustix::process::{Signal, pidfd_send_signal};

use super::bubblewrap::Keeper;
use crate::channel::{AsyncChannel, Received};
use crate::inside::UNCONFINED_ARGUMENT;
use crate::wire::{Report, Start, View};

/// Dropping it stops the command.
pub struct Process {
    channel: AsyncChannel,
    pidfd: OwnedFd,
    pub scratchpad: Option<Arc<OwnedFd>>,
    /// The listener of the socket that stands for the SSH agent.
    pub agent: Option<OwnedFd>,
    /// `None` outside the sandbox.
    pub keeper: Option<Arc<Keeper>>,
}

impl Process {
    /// Waits until the supervisor on `channel` has built its view.
    pub async fn ready(mut channel: AsyncChannel, keeper: Option<Arc<Keeper>>) -> io::Result<Self> {
        let mut agent = None;
        loop {
            let Some((report, fds)) = channel.receive().await? else { break };
            let mut fds = fds.into_iter();
            match (report, fds.next()) {
                (Report::Agent, listener) => agent = listener,
                (Report::Ready, Some(pidfd)) => {
                    return Ok(Self {
                        channel,
                        pidfd,
                        scratchpad: fds.next().map(Arc::new),
                        agent,
                        keeper,
                    });
                }
                (Report::Failed(message), _) => return Err(io::Error::other(message)),
                _ => return Err(io::Error::other("the runner is out of file descriptors")),
            }
        }
        Err(match keeper {
            Some(keeper) => keeper.last_words().await,
            None => io::Error::other("the command's supervisor ended early"),
        })
    }

    /// A supervisor outside the sandbox.
    pub async fn unconfined() -> io::Result<Self> {
        let (channel, far) = AsyncChannel::pair()?;
        let mut child = tokio::process::Command::new("/proc/self/exe")
            .arg(UNCONFINED_ARGUMENT)
            .stdin(far)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        tokio::spawn(async move { child.wait().await });
        Self::ready(channel, None).await
    }

    pub async fn start(&self, start: &Start, streams: [OwnedFd; 3]) {
        // If the supervisor has gone, its last report says why.
        let _ = self.channel.send(start, &streams.each_ref().map(AsFd::as_fd)).await;
    }

    /// Has the running command's supervisor hide the files that are new in `view`.
    pub async fn update(&self, view: &View) {
        let (masks, files) = (view.masks.clone(), view.files.clone());
        let _ = self.channel.send(&View { masks, files, ..View::default() }, &[]).await;
    }

    /// `None` once the supervisor has gone.
    pub async fn next_report(&mut self) -> Received<Report> {
        self.channel.receive().await.ok().flatten()
    }

    /// Asks for every process to be ended.
    pub fn stop(&self) {
        let _ = rustix::net::shutdown(&self.channel.socket, rustix::net::Shutdown::Write);
    }

    /// For a supervisor that doesn't answer. Its namespace's processes die with it.
    pub fn kill(&self) {
        let _ = pidfd_send_signal(&self.pidfd, Signal::KILL);
    }
}
