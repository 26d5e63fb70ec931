//! Messages with descriptors over a Unix socket.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::Interest;

const MAX_FDS: usize = 8;
/// A message starts with its length.
const HEADER_BYTES: usize = size_of::<u32>();

/// A message and the descriptors that came with it.
pub type Received<T> = Option<(T, Vec<OwnedFd>)>;

/// One end of a socket pair: blocking on std's stream, and asynchronous on tokio's.
pub struct Channel<S = std::os::unix::net::UnixStream> {
    pub socket: S,
    inbox: Inbox,
}

pub type AsyncChannel = Channel<tokio::net::UnixStream>;

impl<S> Channel<S> {
    pub fn new(socket: S) -> Self {
        Self { socket, inbox: Inbox::default() }
    }
}

impl Channel {
    /// A channel, and its other end for another process.
    pub fn blocking_pair() -> io::Result<(Self, OwnedFd)> {
        let (near, far) = std::os::unix::net::UnixStream::pair()?;
        Ok((Self::new(near), far.into()))
    }
    pub fn send(&self, message: &impl Serialize, fds: &[BorrowedFd]) -> io::Result<()> {
        Outbox::new(message, fds)?.flush(self.socket.as_fd())
    }

    /// `None` once the other end has closed.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<Received<T>> {
        Inbox::default().fill(self.socket.as_fd())
    }

    /// Fails with `WouldBlock` until a message is whole, and loses nothing by that.
    pub fn receive_now<T: DeserializeOwned>(&mut self) -> io::Result<Received<T>> {
        self.inbox.flags = RecvFlags::DONTWAIT;
        self.inbox.fill(self.socket.as_fd())
    }
}

impl AsyncChannel {
    /// A channel, and its other end for another process.
    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        let (near, far) = std::os::unix::net::UnixStream::pair()?;
        Ok((Self::adopt(near.into())?, far.into()))
    }

    pub fn adopt(socket: OwnedFd) -> io::Result<Self> {
        let socket = std::os::unix::net::UnixStream::from(socket);
        socket.set_nonblocking(true)?;
        tokio::net::UnixStream::from_std(socket).map(Self::new)
    }

    pub async fn send(&self, message: &impl Serialize, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        let mut outbox = Outbox::new(message, fds)?;
        let mut flush = || outbox.flush(self.socket.as_fd());
        // Tried at once, because a new socket isn't known to be writable until the next poll.
        match flush() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.socket.async_io(Interest::WRITABLE, flush).await
            }
            done => done,
        }
    }

    /// `None` once the other end has closed. Dropping the future loses nothing.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<Received<T>> {
        self.socket.async_io(Interest::READABLE, || self.inbox.fill(self.socket.as_fd())).await
    }

    /// Whether the other end has closed, even if its last messages are still unread.
    pub fn is_closed(&self) -> bool {
        use rustix::event::{PollFd, PollFlags, Timespec, poll};
        let mut watched = [PollFd::new(&self.socket, PollFlags::RDHUP)];
        poll(&mut watched, Some(&Timespec::default())) != Ok(0)
    }
}

struct Outbox<'a> {
    bytes: Vec<u8>,
    sent: usize,
    fds: &'a [BorrowedFd<'a>],
}

impl<'a> Outbox<'a> {
    fn new(message: &impl Serialize, fds: &'a [BorrowedFd<'a>]) -> io::Result<Self> {
        let mut bytes =
            postcard::to_extend(message, vec![0; HEADER_BYTES]).map_err(io::Error::other)?;
        let length = u32::try_from(bytes.len()).map_err(io::Error::other)?;
        bytes[..HEADER_BYTES].copy_from_slice(&length.to_ne_bytes());
        Ok(Self { bytes, sent: 0, fds })
    }

    fn flush(&mut self, socket: BorrowedFd) -> io::Result<()> {
        while self.sent < self.bytes.len() {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
            let mut control = SendAncillaryBuffer::new(&mut space);
            if self.sent == 0 && !self.fds.is_empty() {
                control.push(SendAncillaryMessage::ScmRights(self.fds));
            }
            let rest = [IoSlice::new(&self.bytes[self.sent..])];
            self.sent +=
                retry_on_intr(|| sendmsg(socket, &rest, &mut control, SendFlags::NOSIGNAL))?;
        }
        Ok(())
    }
}

/// Never reads past the end of a message, so that descriptors stay with their own.
struct Inbox {
    flags: RecvFlags,
    bytes: Vec<u8>,
    filled: usize,
    fds: Vec<OwnedFd>,
}

impl Default for Inbox {
    fn default() -> Self {
        Self { flags: RecvFlags::empty(), bytes: Vec::new(), filled: 0, fds: Vec::new() }
    }
}

impl Inbox {
    fn fill<T: DeserializeOwned>(&mut self, socket: BorrowedFd) -> io::Result<Received<T>> {
        loop {
            let wanted = match self.bytes[..self.filled].first_chunk() {
                Some(header) => (u32::from_ne_bytes(*header) as usize).max(HEADER_BYTES),
                None => HEADER_BYTES,
            };
            if self.filled == wanted {
                let Self { bytes, fds, .. } = std::mem::take(self);
                let message = postcard::from_bytes(&bytes[HEADER_BYTES..]);
                return Ok(Some((message.map_err(io::Error::other)?, fds)));
            }
            self.bytes.resize(wanted, 0);
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let mut rest = [IoSliceMut::new(&mut self.bytes[self.filled..])];
            match retry_on_intr(|| {
                recvmsg(socket, &mut rest, &mut control, self.flags | RecvFlags::CMSG_CLOEXEC)
            }) {
                Ok(read) if read.bytes > 0 => self.filled += read.bytes,
                Ok(_) | Err(rustix::io::Errno::CONNRESET) => return Ok(None),
                Err(error) => return Err(error.into()),
            }
            for message in control.drain() {
                if let RecvAncillaryMessage::ScmRights(fds) = message {
                    self.fds.extend(fds);
                }
            }
        }
    }
}
