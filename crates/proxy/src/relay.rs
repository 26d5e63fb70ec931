//! Carries a tunnel's bytes both ways, passing on a half-close.
//!
//! A small exchange is copied through a small buffer. A download moves on to `splice`, which keeps
//! the bytes in the kernel but costs two more descriptors.

use std::io;
use std::os::fd::OwnedFd;

use hyper::body::Bytes;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, Interest};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};

const SPLICE_AFTER_BYTES: u64 = 1 << 20;
const PIPE_BYTES: usize = 1 << 20;

/// One end of a tunnel.
pub(crate) struct End {
    pub stream: TcpStream,
    /// What has been read of it, and not yet passed on.
    pub early: Bytes,
}

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// A connection, with or without TLS.
pub(crate) type Stream = Box<dyn Duplex>;

impl End {
    pub fn into_stream(self) -> Stream {
        let (from, to) = self.stream.into_split();
        Box::new(tokio::io::join(io::Cursor::new(self.early).chain(from), to))
    }
}

impl From<TcpStream> for End {
    fn from(stream: TcpStream) -> Self {
        Self { stream, early: Bytes::new() }
    }
}

impl TryFrom<Upgraded> for End {
    type Error = io::Error;

    fn try_from(upgraded: Upgraded) -> io::Result<Self> {
        let parts = upgraded.downcast::<TokioIo<TcpStream>>();
        let parts = parts.map_err(|_| io::Error::other("the tunnel is not a TCP connection"))?;
        Ok(Self { stream: parts.io.into_inner(), early: parts.read_buf })
    }
}

pub(crate) async fn relay(mut client: End, mut server: End) -> io::Result<()> {
    let (from_client, to_client) = client.stream.split();
    let (from_server, to_server) = server.stream.split();
    let up = carry(client.early, from_client, to_server);
    let down = carry(server.early, from_server, to_client);
    tokio::try_join!(up, down).map(drop)
}

async fn carry(early: Bytes, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
    to.write_all(&early).await?;
    drop(early);
    let limit = SPLICE_AFTER_BYTES;
    while tokio::io::copy(&mut (&mut from).take(limit), &mut to).await? == limit {
        if let Ok(pipe) = pipe_with(PipeFlags::CLOEXEC) {
            splice_rest(from.as_ref(), pipe, to.as_ref()).await?;
            break;
        }
    }
    to.shutdown().await
}

async fn splice_rest(
    from: &TcpStream,
    (outlet, inlet): (OwnedFd, OwnedFd),
    to: &TcpStream,
) -> io::Result<()> {
    // Past the user's quota a pipe keeps its default size, which is only slower.
    let _ = fcntl_setpipe_size(&inlet, PIPE_BYTES);
    let flags = SpliceFlags::NONBLOCK;
    loop {
        let fill = || Ok(splice(from, None, &inlet, None, PIPE_BYTES, flags)?);
        let mut held = from.async_io(Interest::READABLE, fill).await?;
        if held == 0 {
            return Ok(());
        }
        while held > 0 {
            let drain = || Ok(splice(&outlet, None, to, None, held, flags)?);
            held -= to.async_io(Interest::WRITABLE, drain).await?;
        }
    }
}
