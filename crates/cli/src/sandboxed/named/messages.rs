//! What a client and a named session tell each other.
//!
//! Each message is JSON, so that a session of another release can still be listed and ended.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use shellvet_host::files::Stamp;
use shellvet_sandbox::AsyncChannel;

use crate::sandboxed::console::News;

#[derive(Serialize, Deserialize)]
pub enum ToSession {
    /// Comes with the client's descriptors. Only the same `program` can read `arguments`.
    Run {
        program: Stamp,
        arguments: serde_json::Value,
        is_in_front: bool,
    },
    News(News),
    Describe,
    Stop,
}

#[derive(Serialize, Deserialize)]
pub enum ToClient {
    /// The call has been taken, so it must not be sent again.
    Accepted,
    /// The session is ending, for this reason. The client starts another.
    Outdated(String),
    Suspend,
    Exit(u8),
    Description(Description),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    pub workspace: String,
    pub pid: u32,
    /// The commands of the jobs that are running.
    pub jobs: Vec<String>,
}

pub struct Line(pub AsyncChannel);

impl Line {
    pub async fn send(&self, message: &impl Serialize, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        self.0.send(&serde_json::to_string(message)?, fds).await
    }

    /// `None` once the other end has gone. Dropping the future loses nothing.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Option<(T, Vec<OwnedFd>)> {
        let (text, fds) = self.0.receive::<String>().await.ok()??;
        Some((serde_json::from_str(&text).ok()?, fds))
    }
}

/// Differs once the binary has been replaced.
pub fn own_program() -> io::Result<Stamp> {
    // Another name for the file changes its change time, and nothing in it.
    let file = std::fs::metadata("/proc/self/exe")?;
    Ok(Stamp { changed: std::os::unix::fs::MetadataExt::mtime(&file), ..Stamp::of(&file) })
}
