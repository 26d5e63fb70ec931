//! The person's terminal: questions, and keys for a command's own terminal.
//!
//! The command never holds this one, so it can't type into it.

use std::io;
use std::os::fd::OwnedFd;

use rustix::termios::{
    self, LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcgetwinsize,
    tcsetattr,
};
use shellvet_host::protocol::TerminalSize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::{Receiver, Sender};

/// Dropping it puts its settings back.
pub struct Terminal {
    /// It doesn't block.
    own: Receiver,
    /// The same, for writing.
    screen: Sender,
    /// The command's, once it has one.
    inner: Option<Sender>,
    /// The usual settings, while keys are being passed on.
    usual: Option<Termios>,
    /// Keys that the command has not taken yet.
    pending: Vec<u8>,
}

impl Terminal {
    pub fn new(own: OwnedFd) -> io::Result<Self> {
        let screen = Sender::from_owned_fd_unchecked(own.try_clone()?)?;
        Ok(Self {
            own: Receiver::from_owned_fd_unchecked(own)?,
            screen,
            inner: None,
            usual: None,
            pending: Vec::new(),
        })
    }

    pub fn size(&self) -> TerminalSize {
        let size = tcgetwinsize(&self.own).ok().filter(|it| it.ws_col > 0 && it.ws_row > 0);
        size.map(|it| TerminalSize { columns: it.ws_col, rows: it.ws_row }).unwrap_or_default()
    }

    /// `None` if it can't be asked.
    pub async fn confirm(&mut self, question: &str) -> Option<bool> {
        self.release();
        // A key that was meant for the command must not answer.
        self.inner.as_ref().map(|_| termios::tcflush(&self.own, termios::QueueSelector::IFlush));
        self.screen.write_all(format!("{question} [y/N] ").as_bytes()).await.ok()?;
        // A terminal gives one line for each read.
        let line = read(&mut self.own).await.ok()?;
        self.take_keys();
        Some(matches!(&line.trim_ascii().to_ascii_lowercase()[..], b"y" | b"yes"))
    }

    pub fn connect(&mut self, inner: OwnedFd) {
        self.inner = Sender::from_owned_fd_unchecked(inner).ok();
        self.take_keys();
    }

    pub fn disconnect(&mut self) {
        self.inner = None;
        self.release();
    }

    /// From now on every key goes to the command as it is, Ctrl-C too.
    pub fn take_keys(&mut self) {
        if let (Some(_), None, Ok(usual)) = (&self.inner, &self.usual, tcgetattr(&self.own)) {
            self.keep_typed_ahead(&usual);
            let mut raw = usual.clone();
            raw.make_raw();
            self.usual = tcsetattr(&self.own, OptionalActions::Now, &raw).ok().map(|()| usual);
        }
        self.pass_size();
    }

    /// In raw mode, a Ctrl-D that was typed earlier would be read as a NUL.
    fn keep_typed_ahead(&mut self, usual: &Termios) {
        let mut line = [0; 4096];
        while usual.local_modes.contains(LocalModes::ICANON)
            && let Ok(length) = rustix::io::read(&self.own, &mut line)
        {
            if length == 0 {
                return self.pending.push(usual.special_codes[SpecialCodeIndex::VEOF]);
            }
            self.pending.extend(&line[..length]);
        }
    }

    pub fn release(&mut self) {
        self.usual.take().map(|usual| tcsetattr(&self.own, OptionalActions::Now, &usual));
    }

    pub fn pass_size(&self) {
        self.inner.as_ref().map(|inner| termios::tcsetwinsize(inner, tcgetwinsize(&self.own)?));
    }

    /// Never ends. Dropping the future loses no key.
    pub async fn pass_keys(&mut self) -> std::convert::Infallible {
        while let Some(inner) = self.inner.as_mut().filter(|_| self.usual.is_some())
            && write(inner, &mut self.pending).await.is_ok()
            && let Some(keys) = read(&mut self.own).await.ok().filter(|keys| !keys.is_empty())
        {
            self.pending = keys;
        }
        std::future::pending().await
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.release();
    }
}

async fn read(from: &mut Receiver) -> io::Result<Vec<u8>> {
    let mut bytes = [0; 4096];
    let length = from.read(&mut bytes).await?;
    Ok(bytes[..length].to_vec())
}

/// Takes from `bytes` what it has written.
async fn write(to: &mut Sender, bytes: &mut Vec<u8>) -> io::Result<()> {
    while !bytes.is_empty() {
        let length = to.write(bytes).await?;
        bytes.drain(..length);
    }
    Ok(())
}
