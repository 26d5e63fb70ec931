//! The way into a running command: its terminal, or a pipe to its standard input.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::termios::{Winsize, tcgetpgrp, tcsetwinsize};
use shellvet_host::protocol::TerminalSize;
use shellvet_policy::{Decision, Reader};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::Sender;

const SHELLS: &[&str] = &["ash", "bash", "dash", "fish", "ksh", "mksh", "sh", "zsh"];
/// How long a write waits for a command that has stopped reading.
const PATIENCE: Duration = Duration::from_secs(5);
const END_OF_INPUT: &str = "\x04";

pub struct Input {
    /// `None` once a pipe has been closed.
    end: Option<Sender>,
    pub is_terminal: bool,
    /// What has been written since the last line ended.
    pub typed: String,
}

impl Input {
    pub fn new(end: OwnedFd, is_terminal: bool) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&end, true)?;
        Ok(Self {
            end: Some(Sender::from_owned_fd_unchecked(end)?),
            is_terminal,
            typed: String::new(),
        })
    }

    pub async fn write(&mut self, text: &str) -> io::Result<()> {
        let end = self.end.as_mut().ok_or_else(|| io::Error::other("its input has been ended"))?;
        let mut sent = 0;
        while sent < text.len() {
            let write = end.write(&text.as_bytes()[sent..]);
            let stalled = |_| io::Error::other(format!("it stopped reading after {sent} bytes"));
            sent += tokio::time::timeout(PATIENCE, write).await.map_err(stalled)??;
        }
        self.typed += text;
        let ends: &[char] = if self.is_terminal { &['\n', '\r', '\x03'] } else { &['\n'] };
        self.typed.drain(..self.typed.rfind(ends).map_or(0, |at| at + 1));
        Ok(())
    }

    pub async fn end(&mut self) -> io::Result<()> {
        if !self.is_terminal {
            self.end = None;
            return Ok(());
        }
        // After text on the line, the first only hands that text over.
        self.write(&END_OF_INPUT.repeat(if self.typed.is_empty() { 1 } else { 2 })).await?;
        self.typed.clear();
        Ok(())
    }

    pub fn resize(&self, TerminalSize { columns, rows }: TerminalSize) -> io::Result<()> {
        let size = Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        Ok(self.end.iter().try_for_each(|end| tcsetwinsize(end, size))?)
    }

    /// What would read input now, in a job that started under `decision`. A shell that isn't
    /// recognised only runs what a script could, under the same grant.
    pub fn reader(&self, decision: &Decision) -> Reader {
        let mut commands = decision.commands.iter();
        let has_shell = commands
            .any(|it| reads_commands(it.argv.iter().map(|word| word.as_deref().unwrap_or("-"))));
        let foreground =
            self.end.as_ref().filter(|_| self.is_terminal).and_then(|end| tcgetpgrp(end).ok());
        let words =
            foreground.and_then(|id| std::fs::read_to_string(format!("/proc/{id}/cmdline")).ok());
        match words {
            Some(words) if reads_commands(words.split_terminator('\0')) => Reader::Shell,
            Some(_) if has_shell => Reader::ProgramInShell,
            None if has_shell => Reader::Shell,
            _ => Reader::Program,
        }
    }
}

/// Whether these words start a shell that has no script but its input.
fn reads_commands<'w>(mut words: impl Iterator<Item = &'w str>) -> bool {
    let name = words.next().and_then(|name| name.rsplit(['/', '-']).next());
    let is_option =
        |word: &str| word.starts_with("--") || word.starts_with(['-', '+']) && !word.contains('c');
    name.is_some_and(|name| SHELLS.contains(&name)) && words.all(is_option)
}
