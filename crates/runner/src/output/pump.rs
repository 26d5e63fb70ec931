//! Carries a command's output to its result, its stream, or the runner's own output.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::buffer::spare_capacity;
use rustix::termios::isatty;
use shellvet_host::protocol::{Encoding, Event};
use tokio::io::Interest;
use tokio::net::unix::pipe;

use super::capture::{self, Characters};
use super::passing::{self, PIPE_BYTES};
use super::produced::Produced;
use crate::client::{Cancel, Client};

const CHUNK_BYTES: usize = 120 << 10;
/// How long the output of a command that was stopped waits for its reader.
const READER_PATIENCE: Duration = Duration::from_secs(2);

pub struct Pump<'a> {
    pub client: &'a Client,
    pub produced: &'a Produced,
    pub streamed: Option<Encoding>,
    pub limit: u64,
    /// A stream has passed the limit.
    pub overflow: Cancel,
    /// The command has ended, though what it left running may print more.
    pub ended: Cancel,
    /// It was stopped, so a reader that never reads isn't waited for.
    pub abandoned: Cancel,
}

impl Pump<'_> {
    /// `pipe` may also be a terminal. It must not block. Says whether anybody still wants more.
    pub async fn run(&self, stream: usize, pipe: OwnedFd) -> bool {
        let Ok(pipe) = pipe::Receiver::from_owned_fd_unchecked(pipe) else { return false };
        match &self.client.outputs {
            Some(own) => self.pass(pipe, &own[stream]).await.is_ok(),
            None => self.capture(stream, pipe).await.is_ok(),
        }
    }

    async fn capture(&self, stream: usize, pipe: pipe::Receiver) -> io::Result<()> {
        let mut characters = Characters::default();
        let (mut total, mut since_end) = (0, 0);
        loop {
            tokio::select! {
                biased;
                () = self.ended.cancelled() => {}
                ready = pipe.readable() => ready?,
            }
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            // A background job may have been handed the pipe, so its end isn't waited for.
            if self.ended.is_cancelled() {
                if since_end <= PIPE_BYTES {
                    since_end += rustix::io::read(&pipe, spare_capacity(&mut chunk)).unwrap_or(0);
                }
            } else if pipe
                .try_read_buf(&mut chunk)
                .is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
            {
                continue;
            }
            if total < PIPE_BYTES as u64 && total + chunk.len() as u64 >= PIPE_BYTES as u64 {
                // A command that prints this much then waits for us less often. It may be refused.
                let _ = rustix::pipe::fcntl_setpipe_size(&pipe, 4 * CHUNK_BYTES);
            }
            total += chunk.len() as u64;
            if total > self.limit {
                self.overflow.cancel();
            }
            let is_end = chunk.is_empty();
            let encoded =
                (self.streamed == Some(Encoding::Base64)).then(|| BASE64_STANDARD.encode(&chunk));
            let whole_characters = characters.complete(chunk);
            if !whole_characters.is_empty() {
                let answer = self.produced.push(stream, &whole_characters);
                // A client that hears the raw output may have a terminal of its own, which answers.
                if !answer.is_empty() && self.streamed != Some(Encoding::Base64) {
                    let _ = rustix::io::write(&pipe, answer.as_bytes());
                }
            }
            if self.streamed.is_some() {
                self.deliver(stream, encoded.unwrap_or_else(|| capture::text(whole_characters)))
                    .await;
            }
            if is_end {
                return Ok(());
            }
            tokio::task::consume_budget().await;
        }
    }

    async fn deliver(&self, stream: usize, data: String) {
        if !data.is_empty() {
            self.client
                .send(if stream == 0 { Event::Stdout { data } } else { Event::Stderr { data } })
                .await;
        }
    }

    /// On a thread of its own, because our own streams may block. If they close, so does the pipe.
    async fn pass(&self, pipe: pipe::Receiver, own: &OwnedFd) -> io::Result<()> {
        // Many commands leave a stream empty, and so need no thread for it.
        let is_finished = tokio::select! {
            ready = pipe.ready(Interest::READABLE) => ready?.is_read_closed(),
            () = self.ended.cancelled() => true,
        };
        // A terminal doesn't count what is still on its way. Only a read waits for that.
        if is_finished && rustix::io::ioctl_fionread(&pipe)? == 0 && !isatty(&pipe) {
            return Ok(());
        }
        let (pipe, own, (ended, end)) =
            (pipe.into_nonblocking_fd()?, own.try_clone()?, io::pipe()?);
        let (limit, overflow) = (self.limit, self.overflow.clone());
        let copied = tokio::task::spawn_blocking(move || {
            passing::copy(&pipe, &own, &ended, limit, || overflow.cancel())
        });
        let patience = async {
            self.ended.cancelled().await;
            drop(end);
            tokio::select! {
                () = self.abandoned.cancelled() => {}
                () = self.client.cancel.cancelled() => {}
            }
            tokio::time::sleep(READER_PATIENCE).await;
        };
        tokio::select! {
            copied = copied => copied?,
            () = patience => Ok(()),
        }
    }
}
