//! The HTTP side: CONNECT, and requests, each of which is checked by itself.

use std::convert::Infallible;
use std::io;

use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::http::uri::Authority;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Version};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use super::blocked::RequestFault;
use super::inspect::Passed;
use super::relay::Stream;
use super::reply::{self, Body};
use super::server::{Dialled, Server};
use super::tunnel::Tunnel;
use super::websocket::{self, WebSocket};
use super::{Failure, Proxy, Target};

/// Headers about one connection, which a proxy doesn't pass on. hyper redoes the framing itself.
const HOP_BY_HOP: [&str; 7] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "upgrade",
];

/// What one client's connection has open.
#[derive(Default)]
struct Conversation {
    /// The host of the tunnel in which it takes place.
    within: Option<Target>,
    is_tls: bool,
    dialled: Option<Dialled>,
    /// Kept for the client's next request to the same target.
    server: Option<Server>,
    tunnel: Option<(OnUpgrade, Tunnel)>,
    websocket: Option<WebSocket>,
}

/// Serves a client that speaks to the proxy.
pub(crate) async fn serve(proxy: &Proxy, client: TcpStream) -> io::Result<()> {
    let ended = Conversation::default().hold(proxy, client).await?;
    let Some((upgrade, tunnel)) = ended.tunnel else { return Ok(()) };
    tunnel.join(proxy, upgrade.await.map_err(io::Error::other)?.try_into()?).await
}

/// Serves a client that speaks to `target`, through a tunnel.
pub(crate) async fn serve_opened(
    proxy: &Proxy,
    client: Stream,
    target: Target,
    is_tls: bool,
    dialled: Dialled,
) -> io::Result<()> {
    let (within, dialled) = (Some(target), Some(dialled));
    Conversation { within, is_tls, dialled, ..Default::default() }
        .hold(proxy, client)
        .await
        .map(drop)
}

impl Conversation {
    async fn hold(
        self,
        proxy: &Proxy,
        client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> io::Result<Self> {
        let shared = Mutex::new(self);
        let service = hyper::service::service_fn(|request| async {
            let answer = shared.lock().await.answer(proxy, request).await;
            Ok::<_, Infallible>(answer.unwrap_or_else(|failure| explain(&failure)))
        });
        hyper::server::conn::http1::Builder::new()
            .preserve_header_case(true)
            .auto_date_header(false)
            .half_close(true)
            .serve_connection(TokioIo::new(client), service)
            .with_upgrades()
            .await
            .map_err(io::Error::other)?;
        let mut ended = shared.into_inner();
        if let Some(websocket) = ended.websocket.take() {
            websocket.carry().await?;
        }
        Ok(ended)
    }

    async fn answer(
        &mut self,
        proxy: &Proxy,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Failure> {
        // A server would echo a credential back, and the upstream proxy its password.
        if request.method() == Method::TRACE {
            return Err(Failure::BadRequest("TRACE is not passed on.".to_owned()));
        }
        let target = match &self.within {
            Some(tunnel) => target_within(tunnel, self.is_tls, &request)
                .ok_or_else(|| proxy.block_request(&tunnel.host, None, RequestFault::OtherHost))?,
            None => target_of(&request)?,
        };
        if request.method() == Method::CONNECT {
            let tunnel = Tunnel::open(proxy, target).await?;
            self.tunnel = Some((hyper::upgrade::on(request), tunnel));
            return Ok(Response::default());
        }
        let mut kept = self.server.take();
        if let Some(server) = &mut kept
            && !server.serves(&target).await
        {
            kept = None;
        }
        let mut server = match kept {
            Some(server) => server,
            None => Server::connect(proxy, &target, self.is_tls, self.dialled.take()).await?,
        };
        let reply = self.pass_on(proxy, request, &target, &mut server).await;
        self.server = Some(server);
        reply
    }

    async fn pass_on(
        &mut self,
        proxy: &Proxy,
        mut request: Request<Incoming>,
        target: &Target,
        server: &mut Server,
    ) -> Result<Response<Body>, Failure> {
        let upgrade = websocket::is_named_in(request.headers());
        let upgrade = upgrade.then(|| hyper::upgrade::on(&mut request));
        strip_hop_by_hop(request.headers_mut());
        upgrade.iter().for_each(|_| websocket::name_in(request.headers_mut()));
        let as_written = request.uri().clone();
        let Passed { request, checked, scrubber, no_login } =
            proxy.inspect(request, &target.host, self.is_tls).await?;
        // A person may have taken a while to answer.
        if !server.serves(target).await {
            *server = Server::connect(proxy, target, self.is_tls, None).await?;
        }
        let is_checked = proxy.inspection.concerns(&target.host);
        let path = if is_checked { checked.path() } else { as_written.path() };
        let unreachable = |cause| target.unreachable(cause);
        let mut reply =
            server.send(request, path).await.map_err(|it| unreachable(io::Error::other(it)))?;

        if let Some(fault) = no_login.filter(|_| reply.status() == StatusCode::UNAUTHORIZED) {
            proxy.block_request(&target.host, Some(&checked), fault);
        }
        let is_switched = reply.status() == StatusCode::SWITCHING_PROTOCOLS;
        if is_switched {
            let unasked = || unreachable(io::Error::other("it switched to another protocol"));
            let client = upgrade.filter(|_| websocket::is_named_in(reply.headers()));
            let (client, server) = (client.ok_or_else(unasked)?, hyper::upgrade::on(&mut reply));
            self.websocket = Some(WebSocket { client, server, scrubber: scrubber.clone() });
        }
        let mut reply = reply::scrub(reply, scrubber).map_err(unreachable)?;
        strip_hop_by_hop(reply.headers_mut());
        if is_switched {
            websocket::name_in(reply.headers_mut());
        }
        *reply.version_mut() = Version::HTTP_11;
        Ok(reply)
    }
}

fn target_of(request: &Request<Incoming>) -> Result<Target, Failure> {
    let bad = |why: &str| Failure::BadRequest(why.to_owned());
    let authority = request.uri().authority().ok_or_else(|| {
        bad("This is the sandbox's proxy: a request needs a full URL, or CONNECT.")
    })?;
    match (request.method(), request.uri().scheme_str()) {
        (&Method::CONNECT, _) => target_at(authority, None),
        (_, Some("http")) => target_at(authority, Some(80)),
        _ => Err(bad("Only http:// URLs are fetched; use CONNECT for https:// and others.")),
    }
}

/// The target as the request names it, if each name that it has is the tunnel's.
fn target_within(tunnel: &Target, is_tls: bool, request: &Request<Incoming>) -> Option<Target> {
    let headers = request.headers().get_all(header::HOST).into_iter();
    let names = headers.map(|it| Authority::try_from(it.as_bytes()).ok());
    let mut named = tunnel.clone();
    for authority in names.chain(request.uri().authority().cloned().map(Some)) {
        named = target_at(&authority?, Some(if is_tls { 443 } else { 80 })).ok()?;
        tunnel.host.covers(&named.host).then_some(())?;
    }
    (request.method() != Method::CONNECT).then_some(named)
}

fn target_at(authority: &Authority, default_port: Option<u16>) -> Result<Target, Failure> {
    let states_no_port = authority.as_str().trim_end_matches(':').ends_with(authority.host());
    let port = authority.port_u16().or(default_port.filter(|_| states_no_port));
    let no_port = || Failure::BadRequest("The port is missing or not valid.".to_owned());
    Target::new(authority.host(), port.ok_or_else(no_port)?)
}

fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|list| list.to_str().ok());
    let listed: Vec<String> =
        listed.flat_map(|list| list.split(',')).map(|name| name.trim().to_owned()).collect();
    for name in listed.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

fn explain(failure: &Failure) -> Response<Body> {
    let text = Full::from(format!("shellvet: {failure}\n"));
    let mut response = Response::new(text.map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = match failure {
        Failure::BadRequest(_) => StatusCode::BAD_REQUEST,
        Failure::Blocked(_) => StatusCode::FORBIDDEN,
        Failure::Unreachable(..) => StatusCode::BAD_GATEWAY,
    };
    // After a refused CONNECT, what the client sent ahead must not be read as requests.
    response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    response
}
