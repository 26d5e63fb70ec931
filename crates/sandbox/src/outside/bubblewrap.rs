//! Starts bubblewrap, with the keeper inside it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use rustix::net::{Shutdown, shutdown};
use rustix::process::{Pid, Signal, kill_process_group};
use shellvet_host::files::During;
use tokio::process::Command;
use tokio::sync::{Mutex, watch};

use crate::channel::AsyncChannel;
use crate::memory::in_memory;
use crate::plan::Plan;
use crate::wire::{KEEPER_ARGUMENT, Mount, ToKeeper};

/// Bubblewrap's time grows with the square of its mounts, so past this many it gets their parents.
const MAX_SUPPLIED: usize = 32;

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

/// Gives the keeper what it makes the session's root from. It detaches all of that before any
/// command exists. The host's whole root would be quicker, but an automount could hang bubblewrap.
fn supply(bwrap: &mut Command, plan: &Plan) {
    let mut sources: BTreeSet<_> = (plan.terms.root.iter())
        .filter_map(|(_, mount)| {
            if let Mount::Host { source, .. } = mount { Some(Path::new(source)) } else { None }
        })
        .collect();
    let deepest = sources.iter().map(|path| path.iter().count()).max().unwrap_or(0);
    for depth in (2..deepest).rev() {
        if sources.len() > MAX_SUPPLIED {
            sources = sources
                .into_iter()
                .filter_map(|it| it.ancestors().find(|it| it.iter().count() <= depth))
                .collect();
        }
    }
    bwrap.args(["--proc", "/proc", "--dev-bind", "/dev", "/dev"]);
    for source in
        sources.iter().filter(|path| !path.ancestors().skip(1).any(|it| sources.contains(it)))
    {
        bwrap.arg("--dev-bind").args([source, source]);
    }
    // A keeper that isn't a static program finds its libraries through these.
    for (link, target) in plan.layout.links.iter().filter(|(link, _)| link.iter().count() == 2) {
        bwrap.arg("--symlink").args([target, link]);
    }
}

/// A running bubblewrap. Dropping it ends everything inside.
pub struct Keeper {
    channel: Mutex<AsyncChannel>,
    errors: File,
    ended: watch::Receiver<bool>,
}

impl Keeper {
    /// Its scratchpad starts as a copy of that of the `previous` one.
    pub async fn start(plan: &Plan, previous: Option<&Self>) -> io::Result<Self> {
        let program = plan.find_program("bwrap").ok_or_else(|| {
            io::Error::other("bubblewrap (bwrap) is not on PATH; install the bubblewrap package")
        })?;
        let (channel, far) = AsyncChannel::pair()?;
        let errors = in_memory(b"")?;
        let mut command = Command::new(&program);
        command.args(ARGUMENTS).args(KEEPER_CAPABILITIES.iter().flat_map(|it| ["--cap-add", it]));
        supply(&mut command, plan);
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
        let scratchpad = match previous {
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
