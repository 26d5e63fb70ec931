//! The standard streams of a call: pipes, a terminal, or the caller's own.

use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::fstat;
use rustix::pipe::{PipeFlags, pipe_with};
use shellvet_host::protocol::{Failure, RunParams};
use shellvet_sandbox::TerminalUse;

use super::{sandbox_failure, task};
use crate::client::Client;

/// The runner's ends.
pub struct Streams {
    pub input: Option<OwnedFd>,
    /// Standard output and standard error. Neither blocks.
    pub outputs: [OwnedFd; 2],
    pub terminal: Option<TerminalUse>,
}

impl Streams {
    /// Also returns the command's ends.
    pub fn open(params: &RunParams, client: &Client) -> Result<(Self, [OwnedFd; 3]), Failure> {
        let call = &params.call;
        let own = call
            .tty
            .then(|| TerminalUse { size: params.size.unwrap_or_default(), streams: [true; 3] });
        let terminal = client.terminal.as_ref().map(|it| it.wanted).or(own);
        let (to_input, input) = match call.open_input && !call.tty {
            true => pipe().map(|(from, to)| (from, Some(to))).map_err(sandbox_failure)?,
            false => (task::input(params, client)?, None),
        };
        let (outputs, [to_stdout, to_stderr]) = outputs(client).map_err(sandbox_failure)?;
        Ok((Self { input, outputs, terminal }, [to_input, to_stdout, to_stderr]))
    }
}

fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    Ok(pipe_with(PipeFlags::CLOEXEC)?)
}

/// The reading and the writing ends.
fn outputs(client: &Client) -> io::Result<([OwnedFd; 2], [OwnedFd; 2])> {
    let ((stdout, to_stdout), (stderr, mut to_stderr)) = (pipe()?, pipe()?);
    [&stdout, &stderr].into_iter().try_for_each(|end| rustix::io::ioctl_fionbio(end, true))?;
    // Two pipes into one place would lose the order of their lines.
    if let Some([ours, errors]) = client.outputs.as_deref() {
        let [ours, errors] = [fstat(ours)?, fstat(errors)?].map(|it| (it.st_dev, it.st_ino));
        if ours == errors {
            to_stderr = to_stdout.try_clone()?;
        }
    }
    Ok(([stdout, stderr], [to_stdout, to_stderr]))
}
