//! Keeps secrets out of the replies of a host that has been given them.

use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use flate2::write::MultiGzDecoder;
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::Response;
use hyper::body::{Bytes, Frame, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{self, HeaderMap, HeaderValue};

use super::secret::Scrubber;

pub(crate) type Body = UnsyncBoxBody<Bytes, io::Error>;

/// This much is unpacked at a time, since it can grow a thousandfold.
const PACKED_STEP_BYTES: usize = 4096;

/// Asks for a reply in which a secret can be found: whole, and packed in no way that isn't read here.
pub(crate) fn ask_for_readable(headers: &mut HeaderMap) {
    let accepted = headers.get(header::ACCEPT_ENCODING).and_then(|it| it.to_str().ok());
    let coding = if accepted.is_some_and(|it| it.contains("gzip")) { "gzip" } else { "identity" };
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static(coding));
    for name in ["range", "if-range", "request-range", "sec-websocket-extensions"] {
        headers.remove(name);
    }
}

pub(crate) fn scrub(reply: Response<Incoming>, scrubber: Scrubber) -> io::Result<Response<Body>> {
    if scrubber.secrets.is_empty() {
        return Ok(reply.map(|body| body.map_err(io::Error::other).boxed_unsync()));
    }
    let (mut head, body) = reply.into_parts();
    let is_packed = is_gzip(&head.headers)?;
    if is_packed {
        head.headers.remove(header::CONTENT_ENCODING);
        head.headers.remove(header::CONTENT_LENGTH);
    }
    head.headers.remove(header::ACCEPT_RANGES);
    head.extensions.remove::<ReasonPhrase>();
    let telling = head.headers.keys().filter(|name| scrubber.is_in_name(name.as_str()));
    for name in telling.cloned().collect::<Vec<_>>() {
        head.headers.remove(name);
    }
    for value in head.headers.values_mut() {
        if let Some(masked) = scrubber.masked(value.as_bytes()) {
            *value = HeaderValue::from_bytes(&masked).map_err(io::Error::other)?;
        }
    }
    let body =
        Scrubbed { body: Some(body), is_packed, unpacker: None, packed: Bytes::new(), scrubber };
    Ok(Response::from_parts(head, body.boxed_unsync()))
}

/// An error if the body is packed in any other way.
fn is_gzip(headers: &HeaderMap) -> io::Result<bool> {
    let codings = |name, plain: &'static str| {
        let all = headers.get_all(name).into_iter();
        all.filter(move |it: &&HeaderValue| !it.as_bytes().eq_ignore_ascii_case(plain.as_bytes()))
    };
    let mut content = codings(header::CONTENT_ENCODING, "identity");
    let other = codings(header::TRANSFER_ENCODING, "chunked").next();
    match (content.next(), content.next().or(other)) {
        (None, None) => Ok(false),
        (Some(only), None) if only.as_bytes().eq_ignore_ascii_case(b"gzip") => Ok(true),
        _ => Err(io::Error::other("its reply has an encoding that can't be searched for secrets")),
    }
}

/// It drops trailers.
struct Scrubbed {
    /// Until it has ended.
    body: Option<Incoming>,
    is_packed: bool,
    /// From the first byte on: the reply to HEAD has none.
    unpacker: Option<MultiGzDecoder<Vec<u8>>>,
    packed: Bytes,
    scrubber: Scrubber,
}

impl Scrubbed {
    /// The next piece, which may be empty.
    fn poll_piece(&mut self, context: &mut Context<'_>) -> Poll<io::Result<Bytes>> {
        if !self.packed.is_empty() {
            let unpacker = self.unpacker.get_or_insert_with(|| MultiGzDecoder::new(Vec::new()));
            unpacker.write_all(&self.packed.split_to(self.packed.len().min(PACKED_STEP_BYTES)))?;
            unpacker.flush()?;
            return Poll::Ready(Ok(self.scrubber.push(std::mem::take(unpacker.get_mut()).into())));
        }
        let Some(body) = &mut self.body else { return Poll::Ready(Ok(Bytes::new())) };
        let Some(frame) = ready!(hyper::body::Body::poll_frame(Pin::new(body), context)) else {
            self.body = None;
            let rest = self.unpacker.take().map(MultiGzDecoder::finish).transpose()?;
            let last = self.scrubber.push(rest.unwrap_or_default().into());
            return Poll::Ready(Ok([last, self.scrubber.end()].concat().into()));
        };
        let piece = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
        if self.is_packed {
            self.packed = piece;
            return Poll::Ready(Ok(Bytes::new()));
        }
        Poll::Ready(Ok(self.scrubber.push(piece)))
    }
}

impl hyper::body::Body for Scrubbed {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        while self.body.is_some() {
            let piece = ready!(self.poll_piece(context))?;
            if !piece.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(piece))));
            }
        }
        Poll::Ready(None)
    }
}
