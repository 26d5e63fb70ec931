//! A connection to a host, over which requests are passed on.

use std::io;
use std::time::{Duration, Instant};

use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1::SendRequest;
use hyper::header::{self, HeaderValue};
use hyper::{Response, Uri};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioIo;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::blocked::RequestFault;
use super::dial::{CONNECT_TIMEOUT, Link, Traffic};
use super::inspect::Outgoing;
use super::relay::End;
use super::{Failure, Proxy, Target};

/// The buffer grows to this only during a fast download, which then takes fewer system calls.
const MAX_READ_BYTES: usize = 2 << 20;
/// A server closes a connection on which nothing is said.
const FRESH_FOR: Duration = Duration::from_secs(2);

/// The connection that was made for a tunnel, before it was known to hold requests.
pub(crate) struct Dialled(End, Instant);

impl Dialled {
    pub fn new(end: End) -> Self {
        Self(end, Instant::now())
    }
}

pub(crate) struct Server {
    target: Target,
    is_tls: bool,
    /// The upstream proxy, if it is the one that gets the requests.
    upstream: Option<Intercept>,
    sender: SendRequest<Either<Incoming, Full<Bytes>>>,
    _driver: JoinSet<hyper::Result<()>>,
}

impl Server {
    pub async fn connect(
        proxy: &Proxy,
        target: &Target,
        is_tls: bool,
        dialled: Option<Dialled>,
    ) -> Result<Self, Failure> {
        let unreachable = |cause| target.unreachable(cause);
        let (end, upstream) = match dialled.filter(|it| it.1.elapsed() < FRESH_FOR) {
            Some(Dialled(end, _)) => (end, None),
            None if is_tls => {
                let link = proxy.open(target, Traffic::Tunnel).await?;
                (link.into_tunnel(target).await.map_err(unreachable)?, None)
            }
            None => {
                let Link { stream, upstream } = proxy.open(target, Traffic::Http).await?;
                (stream.into(), upstream)
            }
        };
        let mut stream = end.into_stream();
        if is_tls {
            let unverified = |cause: io::Error| {
                proxy.block_request(&target.host, None, RequestFault::Unverified(cause.to_string()))
            };
            let authority = proxy.authority.as_ref().ok_or(io::ErrorKind::Unsupported.into());
            let handshake = authority.map_err(unverified)?.connect(&target.host, stream);
            let done =
                timeout(CONNECT_TIMEOUT, handshake).await.map_err(|it| unreachable(it.into()))?;
            stream = done.map_err(|cause| match cause.kind() {
                io::ErrorKind::InvalidData => unverified(cause),
                _ => unreachable(cause),
            })?;
        }
        let (sender, connection) = hyper::client::conn::http1::Builder::new()
            .preserve_header_case(true)
            .max_buf_size(MAX_READ_BYTES)
            .handshake(TokioIo::new(stream))
            .await
            .map_err(|cause| unreachable(io::Error::other(cause)))?;
        let mut driver = JoinSet::new();
        driver.spawn(connection.with_upgrades());
        Ok(Self { target: target.clone(), is_tls, upstream, sender, _driver: driver })
    }

    /// Whether it can take another request to `target`.
    pub async fn serves(&mut self, target: &Target) -> bool {
        self.target == *target && self.sender.ready().await.is_ok()
    }

    pub async fn send(
        &mut self,
        mut request: Outgoing,
        path: &str,
    ) -> Result<Response<Incoming>, Box<dyn std::error::Error + Send + Sync>> {
        // Both names of the target are rewritten from what was checked, so they can't differ.
        let authority = self.target.host.to_string();
        let usual_port = if self.is_tls { ":443" } else { ":80" };
        let authority = authority.strip_suffix(usual_port).unwrap_or(&authority);
        let mut uri = Uri::builder();
        request.headers_mut().insert(header::HOST, HeaderValue::from_str(authority)?);
        if let Some(upstream) = &self.upstream {
            uri = uri.scheme("http").authority(authority);
            if let Some(login) = upstream.basic_auth() {
                request.headers_mut().insert(header::PROXY_AUTHORIZATION, login.clone());
            }
        }
        let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
        *request.uri_mut() = uri.path_and_query(path.to_owned() + &query).build()?;
        Ok(self.sender.send_request(request).await?)
    }
}
