//! Starts bubblewrap, with the keeper inside it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use rustix::net::{Shutdown, shutdown};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Command;
use tokio::sync::{Mutex, watch};

use super::layout::Layout;
use crate::channel::AsyncChannel;
use crate::files::{During, in_memory};
use crate::inside::KEEPER_ARGUMENT;
use crate::wire::{Entry, Rules, ToKeeper};

/// The keeper ends when its channel does. `--die-with-parent` would strand a half-made sandbox.
const ARGUMENTS: &[&str] = &[
    "--unshare-user",
    "--unshare-pid",
    "--unshare-net",
    "--unshare-cgroup-try",
    "--as-pid-1",
    "--new-session",
    "--cap-drop",
    "ALL",
    "--chdir",
    "/",
];

/// Within the sandbox's user namespace, and never for a command.
const KEEPER_CAPABILITIES: &[&str] = &[
    // To mount, and to make each command's namespaces.
    "CAP_SYS_ADMIN",
    // To empty the bounding set.
    "CAP_SETPCAP",
    // To read the arguments of supervised calls.
    "CAP_SYS_PTRACE",
    // To hide a file in a folder that a command has locked.
    "CAP_DAC_OVERRIDE",
    // For a preview's overlay and loopback.
    "CAP_FOWNER",
    "CAP_CHOWN",
    "CAP_NET_ADMIN",
];

/// What bubblewrap gives the keeper to make the session's root from. The keeper detaches it all
/// before any command exists.
#[derive(Clone, Copy)]
pub enum Supply {
    /// Quicker, and needs no complete plan.
    WholeRoot,
    OnlyPlanned,
}

impl Supply {
    fn describe(self, bwrap: &mut Command, layout: &Layout) {
        if let Self::WholeRoot = self {
            bwrap.args(["--dev-bind", "/", "/"]);
            return;
        }
        bwrap.args(["--proc", "/proc", "--dev-bind", "/dev", "/dev"]);
        let sources = layout.rules.root.iter().filter_map(|(_, entry)| match entry {
            Entry::Host { source, .. } => Some(source),
            _ => None,
        });
        for source in sources.collect::<BTreeSet<_>>() {
            bwrap.arg("--dev-bind").args([source, source]);
        }
        // A keeper that isn't a static program finds its libraries through these.
        for (link, target) in layout.links.iter().filter(|(link, _)| link.iter().count() == 2) {
            bwrap.arg("--symlink").args([target, link]);
        }
    }
}

/// A running bubblewrap. Dropping it ends everything inside.
pub struct Keeper {
    channel: Mutex<AsyncChannel>,
    errors: File,
    ended: watch::Receiver<bool>,
}

impl Keeper {
    /// It has no use until it has been given its rules.
    pub fn start(layout: &Layout, supply: Supply) -> io::Result<Self> {
        let program = layout.find_program("bwrap").ok_or_else(|| {
            io::Error::other("bubblewrap (bwrap) is not on PATH; install the bubblewrap package")
        })?;
        let (channel, far) = AsyncChannel::pair()?;
        let errors = in_memory(b"")?;
        let mut command = Command::new(&program);
        command.args(ARGUMENTS).args(KEEPER_CAPABILITIES.iter().flat_map(|it| ["--cap-add", it]));
        supply.describe(&mut command, layout);
        // By descriptor, the program needs no mount, and is this very version.
        command.args(["--", "/proc/self/fd/1", KEEPER_ARGUMENT]).env_clear();
        command.stdin(far).stdout(File::open("/proc/self/exe")?).stderr(errors.try_clone()?);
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
        Ok(Self { channel: Mutex::new(channel), errors, ended })
    }

    pub async fn give(&self, rules: &Rules) {
        // If it has died already, the first command's failure says why.
        let _ = self.channel.lock().await.send(rules, &[]).await;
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
        let answer = self.request(ToKeeper::Sockets).await?.receive::<()>().await?;
        Ok(answer.map(|((), sockets)| sockets).unwrap_or_default())
    }

    /// Ends the sandbox, and waits until it has gone.
    pub async fn close(&self) {
        let _ = shutdown(&self.channel.lock().await.socket, Shutdown::Both);
        self.wait().await;
    }

    /// Why it died, in bubblewrap's words.
    pub async fn last_words(&self) -> io::Error {
        self.wait().await;
        let (mut errors, mut text) = (&self.errors, String::new());
        let _ = errors.rewind().and_then(|()| errors.take(2000).read_to_string(&mut text));
        io::Error::other(if text.trim().is_empty() {
            "bubblewrap ended early"
        } else {
            text.trim()
        })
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
