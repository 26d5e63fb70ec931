//! Starts a session's keeper, and talks to it.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use rustix::net::{Shutdown, shutdown};
use rustix::process::{Pid, Signal, kill_process_group};
use shellvet_host::files::During;
use tokio::process::Command;
use tokio::sync::{Mutex, watch};

use super::bubblewrap;
use crate::channel::AsyncChannel;
use crate::memory::in_memory;
use crate::plan::Plan;
use crate::wire::{KEEPER_ARGUMENT, LANDLOCK_KEEPER_ARGUMENT, ToKeeper};

/// A running keeper. Dropping it ends everything inside.
pub struct Keeper {
    channel: Mutex<AsyncChannel>,
    errors: File,
    ended: watch::Receiver<bool>,
}

impl Keeper {
    /// Its scratchpad starts as a copy of that of the `previous` one.
    pub async fn start(plan: &Plan, previous: Option<&Self>) -> io::Result<Self> {
        let is_landlock = plan.terms.folders.session.is_some();
        let mut command = if is_landlock {
            let mut own = Command::new("/proc/self/exe");
            own.arg0("shellvet").arg(LANDLOCK_KEEPER_ARGUMENT).env_clear();
            own.stdout(std::process::Stdio::null());
            own
        } else {
            bubblewrap::command(plan, KEEPER_ARGUMENT)?.into()
        };
        let (channel, far) = AsyncChannel::pair()?;
        let errors = in_memory(b"")?;
        command.stdin(far).stderr(errors.try_clone()?);
        let program = command.as_std().get_program().display().to_string();
        // Out of the terminal's reach: on Ctrl-C the runner stops the command itself.
        let mut child = command.process_group(0).spawn().during(format_args!("start {program}"))?;
        drop(command);
        let (end, ended) = watch::channel(false);
        let (group, socket) = (
            child.id().and_then(|id| Pid::from_raw(id as i32)),
            channel.socket.as_fd().try_clone_to_owned()?,
        );
        tokio::spawn(async move {
            // Killed early, bubblewrap leaves a child that waits for it for ever.
            if let (Ok(None), Some(group)) = (child.wait().await.map(|status| status.code()), group)
            {
                let _ = kill_process_group(group, Signal::KILL);
            }
            let _ = shutdown(socket, Shutdown::Both);
            end.send(true)
        });
        let scratchpad = match previous.filter(|_| !is_landlock) {
            Some(previous) => previous.descriptors(ToKeeper::Scratchpad).await?,
            None => Vec::new(),
        };
        // If it has died already, the first command's failure says why.
        let _ = channel
            .send(&plan.terms, &scratchpad.iter().map(AsFd::as_fd).collect::<Vec<_>>())
            .await;
        Ok(Self { channel: Mutex::new(channel), errors, ended })
    }

    pub async fn is_alive(&self) -> bool {
        !self.channel.lock().await.is_closed()
    }

    /// Sends `request` with a new channel, on which the answer comes.
    pub async fn request(&self, request: ToKeeper) -> io::Result<AsyncChannel> {
        let (channel, far) = AsyncChannel::pair()?;
        let _ = self.channel.lock().await.send(&request, &[far.as_fd()]).await;
        Ok(channel)
    }

    /// An IPv4 socket of the session's network, and an IPv6 one if the kernel has them.
    pub async fn sockets(&self) -> io::Result<Vec<OwnedFd>> {
        self.descriptors(ToKeeper::Sockets).await
    }

    async fn descriptors(&self, request: ToKeeper) -> io::Result<Vec<OwnedFd>> {
        let answer = self.request(request).await?.receive::<()>().await?;
        Ok(answer.map(|((), descriptors)| descriptors).unwrap_or_default())
    }

    /// Ends the sandbox, and waits until it has gone.
    pub async fn close(&self) {
        let _ = shutdown(&self.channel.lock().await.socket, Shutdown::Both);
        self.wait().await;
    }

    /// Why it died, in its own words or bubblewrap's.
    pub async fn last_words(&self) -> io::Error {
        self.wait().await;
        let (mut errors, mut text) = (&self.errors, String::new());
        let _ = errors.rewind().and_then(|()| errors.take(2000).read_to_string(&mut text));
        io::Error::other(if text.trim().is_empty() { "it ended early" } else { text.trim() })
    }

    async fn wait(&self) {
        let _ = tokio::time::timeout(Duration::from_secs(2), self.ended.clone().wait_for(|&it| it))
            .await;
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let _ = shutdown(&self.channel.get_mut().socket, Shutdown::Both);
    }
}
