//! Has a named session run a command, and starts that session if need be.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::process::{Command, Stdio};

use anyhow::{Context, bail, ensure};
use tokio::sync::mpsc;

use super::address::{Sockets, key};
use super::messages::{ToClient, ToSession, own_program};
use crate::sandboxed::console::{Wires, is_in_front, own_descriptors};
use crate::sandboxed::run::Args;

const MAX_NAME_BYTES: usize = 100;
/// A session may end just as it is reached, and its successor may be another client's.
const ATTEMPTS: usize = 5;

/// Returns the exit status.
pub async fn join(name: &str, mut args: Args) -> anyhow::Result<u8> {
    ensure!(
        (1..=MAX_NAME_BYTES).contains(&name.len()),
        "a session's name has 1 to {MAX_NAME_BYTES} bytes"
    );
    let workspace = args.options.anchor()?;
    let (sockets, descriptors) = (Sockets::open()?, own_descriptors()?);
    let fds: Vec<_> = descriptors.iter().map(AsFd::as_fd).collect();
    let request = ToSession::Run {
        program: own_program()?,
        arguments: serde_json::to_value(&args)?,
        is_in_front: is_in_front(),
    };
    let ((tell, mut news), (suspend, asked)) =
        (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    Wires { news: tell, suspend: asked }.attend()?;
    for _ in 0..ATTEMPTS {
        let line = sockets
            .connect_or(&key(&workspace, name), |listener| start(name, &workspace, listener));
        let mut line = line.context("can't reach the session")?;
        let _ = line.send(&request, &fds).await;
        let mut is_accepted = false;
        loop {
            tokio::select! {
                Some(news) = news.recv() => drop(line.send(&ToSession::News(news), &[]).await),
                message = line.receive() => match message {
                    Some((ToClient::Exit(status), _)) => return Ok(status),
                    Some((ToClient::Suspend, _)) => drop(suspend.send(())),
                    Some((ToClient::Outdated(why), _)) => eprintln!("shellvet: {why}, so the session starts again, with a new shell and no jobs."),
                    Some(_) => is_accepted = true,
                    None if is_accepted => bail!("the session ended while the command ran"),
                    None => break,
                },
            }
        }
    }
    bail!("the session doesn't start; `shellvet doctor` may know why")
}

fn start(name: &str, workspace: &str, listener: UnixListener) -> io::Result<()> {
    let mut server = Command::new(std::env::current_exe()?);
    server.args(["keep-session", "--", name, workspace]).stdin(OwnedFd::from(listener));
    server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
}
