//! Carries a command's output to its result, its stream, or the runner's own output.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Mutex;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::buffer::spare_capacity;
use tokio::io::Interest;
use tokio::net::unix::pipe;
use tokio::sync::watch;

use shellvet_host::lock;
use shellvet_host::protocol::{Encoding, Event, Violation};

use super::capture::{self, Capture, Characters};
use crate::client::{Cancel, Client};

const CHUNK_BYTES: usize = 64 << 10;
/// The most that a pipe can hold.
const PIPE_BYTES: usize = 1 << 20;
/// How long the output of a command that was stopped waits for its reader.
const READER_PATIENCE: Duration = Duration::from_secs(2);

/// What a command has produced and nobody has taken yet.
pub struct Produced {
    pub outputs: [Mutex<Capture>; 2],
    pub violations: Mutex<Vec<Violation>>,
    pub notices: Mutex<Vec<String>>,
    /// Touched whenever there is more.
    pub news: watch::Sender<()>,
}

pub struct Pump<'a> {
    pub client: &'a Client,
    pub produced: &'a Produced,
    pub streamed: Option<Encoding>,
    pub limit: u64,
    /// A stream has passed the limit.
    pub overflow: Cancel,
    /// No process of the command is left.
    pub ended: Cancel,
    /// It was stopped, so a reader that never reads isn't waited for.
    pub abandoned: Cancel,
}

impl Pump<'_> {
    pub async fn run(&self, stream: usize, pipe: OwnedFd) {
        let _ = if self.client.passes_output {
            self.pass(stream, pipe).await
        } else {
            self.capture(stream, pipe).await
        };
    }

    async fn capture(&self, stream: usize, pipe: OwnedFd) -> io::Result<()> {
        let pipe = pipe::Receiver::from_owned_fd(pipe)?;
        let (mut chunk, mut characters) = (Vec::new(), Characters::default());
        let (mut total, mut since_end) = (0, 0);
        loop {
            tokio::select! {
                biased;
                () = self.ended.cancelled() => {}
                ready = pipe.readable() => ready?,
            }
            chunk.clear();
            chunk.reserve(CHUNK_BYTES);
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
            self.deliver(stream, &chunk, characters.complete(&chunk)).await;
            if chunk.is_empty() {
                return Ok(());
            }
            tokio::task::consume_budget().await;
        }
    }

    async fn deliver(&self, stream: usize, chunk: &[u8], whole_characters: Vec<u8>) {
        if !whole_characters.is_empty() {
            lock(&self.produced.outputs[stream]).push(&whole_characters);
            self.produced.news.send_replace(());
        }
        let data = match self.streamed {
            Some(Encoding::Utf8) => capture::text(whole_characters),
            Some(Encoding::Base64) => BASE64_STANDARD.encode(chunk),
            None => return,
        };
        if !data.is_empty() {
            self.client
                .send(if stream == 0 { Event::Stdout { data } } else { Event::Stderr { data } })
                .await;
        }
    }

    /// On a thread of its own, because our own streams may block. If they close, so does the pipe.
    async fn pass(&self, stream: usize, pipe: OwnedFd) -> io::Result<()> {
        // Many commands leave a stream empty, and so need no thread for it.
        let pipe = pipe::Receiver::from_owned_fd(pipe)?;
        let is_finished = tokio::select! {
            ready = pipe.ready(Interest::READABLE) => ready?.is_read_closed(),
            () = self.ended.cancelled() => true,
        };
        if is_finished && rustix::io::ioctl_fionread(&pipe)? == 0 {
            return Ok(());
        }
        let pipe = pipe.into_blocking_fd()?;
        let own = if stream == 0 {
            io::stdout().as_fd().try_clone_to_owned()
        } else {
            io::stderr().as_fd().try_clone_to_owned()
        };
        let (own, limit, overflow) = (File::from(own?), self.limit, self.overflow.clone());
        let copied = tokio::task::spawn_blocking(move || {
            let mut pipe = File::from(pipe).take(limit);
            if capture::copy(&mut pipe, own).is_ok()
                && pipe.get_mut().read(&mut [0]).is_ok_and(|more| more > 0)
            {
                overflow.cancel();
                let _ = io::copy(pipe.get_mut(), &mut io::sink());
            }
        });
        let patience = async {
            tokio::select! {
                () = self.abandoned.cancelled() => {}
                () = self.client.cancel.cancelled() => self.ended.cancelled().await,
            }
            tokio::time::sleep(READER_PATIENCE).await;
        };
        tokio::select! {
            _ = copied => {}
            () = patience => {}
        }
        Ok(())
    }
}
