//! Carries a WebSocket (RFC 6455), and masks secrets in what its server sends.

use std::io;

use hyper::body::Bytes;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::secret::Scrubber;

/// In a frame's first byte: the payload is packed, or otherwise changed by an extension.
const EXTENSION_BITS: u8 = 0x70;
/// In its second: the payload is masked, as only a client's may be.
const MASK_BIT: u8 = 0x80;

pub(crate) fn is_named_in(headers: &HeaderMap) -> bool {
    headers.get(header::UPGRADE).is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

pub(crate) fn name_in(headers: &mut HeaderMap) {
    headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
}

/// One whose handshake has been passed on.
pub(crate) struct WebSocket {
    pub client: OnUpgrade,
    pub server: OnUpgrade,
    pub scrubber: Scrubber,
}

impl WebSocket {
    pub async fn carry(self) -> io::Result<()> {
        let (client, server) =
            tokio::try_join!(self.client, self.server).map_err(io::Error::other)?;
        let (mut client, mut server) = (TokioIo::new(client), TokioIo::new(server));
        if self.scrubber.secrets.is_empty() {
            return tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop);
        }
        let ((mut from_client, to_client), (from_server, mut to_server)) =
            (tokio::io::split(client), tokio::io::split(server));
        let up = async {
            tokio::io::copy(&mut from_client, &mut to_server).await?;
            to_server.shutdown().await
        };
        tokio::try_join!(up, scrub_frames(from_server, to_client, self.scrubber)).map(drop)
    }
}

async fn scrub_frames(
    from: impl AsyncRead + Unpin,
    to: impl AsyncWrite + Unpin,
    mut scrubber: Scrubber,
) -> io::Result<()> {
    let (mut from, mut to) = (BufReader::new(from), tokio::io::BufWriter::new(to));
    while !from.fill_buf().await?.is_empty() {
        let mut head = vec![from.read_u8().await?, from.read_u8().await?];
        if head[0] & EXTENSION_BITS != 0 || head[1] & MASK_BIT != 0 {
            return Err(io::Error::other("a frame can't be searched for secrets"));
        }
        let (length_bytes, short) = match head[1] {
            126 => (2, 0),
            127 => (8, 0),
            short => (0, u64::from(short)),
        };
        head.resize(2 + length_bytes, 0);
        from.read_exact(&mut head[2..]).await?;
        let length = head[2..].iter().fold(short, |length, &byte| length << 8 | u64::from(byte));
        to.write_all(&head).await?;
        let mut payload = (&mut from).take(length);
        while payload.limit() > 0 {
            let piece = Bytes::copy_from_slice(payload.fill_buf().await?);
            if piece.is_empty() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            payload.consume(piece.len());
            to.write_all(&scrubber.push(piece)).await?;
        }
        to.write_all(&scrubber.end()).await?;
        to.flush().await?;
    }
    to.shutdown().await
}
