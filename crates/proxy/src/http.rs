//! The HTTP side: CONNECT tunnels, and plain requests, each checked by its own target.

use std::convert::Infallible;
use std::io;

use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1::SendRequest;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Uri, Version};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use super::dial::{Link, Traffic};
use super::{End, Failure, Proxy, Target, relay};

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

type Body = Either<Incoming, Full<Bytes>>;

/// What one client's connection has open.
#[derive(Default)]
struct Outgoing {
    server: Option<Server>,
    tunnel: Option<(OnUpgrade, End)>,
}

/// A connection that is kept for the client's next request to the same target.
struct Server {
    target: Target,
    upstream: Option<Intercept>,
    sender: SendRequest<Incoming>,
    _driver: JoinSet<hyper::Result<()>>,
}

pub(crate) async fn serve(proxy: &Proxy, client: TcpStream) -> io::Result<()> {
    let outgoing = Mutex::new(Outgoing::default());
    let service = hyper::service::service_fn(|request| async {
        let answer = outgoing.lock().await.answer(proxy, request).await;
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
    let Some((upgrade, server)) = outgoing.into_inner().tunnel else { return Ok(()) };
    relay(upgrade.await.map_err(io::Error::other)?.try_into()?, server).await
}

impl Outgoing {
    async fn answer(
        &mut self,
        proxy: &Proxy,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Failure> {
        let target = target_of(&request)?;
        if request.method() == Method::CONNECT {
            let server = proxy.tunnel(&target).await?;
            self.tunnel = Some((hyper::upgrade::on(request), server));
            return Ok(Response::new(Either::Right(Full::default())));
        }
        let mut kept = self.server.take().filter(|server| server.target == target);
        if let Some(server) = &mut kept
            && server.sender.ready().await.is_err()
        {
            kept = None;
        }
        let server = self.server.insert(match kept {
            Some(server) => server,
            None => Server::start(proxy.open(&target, Traffic::Http).await?, &target).await?,
        });
        server.pass_on(request).await.map_err(|cause| target.unreachable(io::Error::other(cause)))
    }
}

impl Server {
    async fn start(link: Link, target: &Target) -> Result<Self, Failure> {
        let (sender, connection) = hyper::client::conn::http1::Builder::new()
            .preserve_header_case(true)
            .handshake(TokioIo::new(link.stream))
            .await
            .map_err(|cause| target.unreachable(io::Error::other(cause)))?;
        let mut driver = JoinSet::new();
        driver.spawn(connection);
        Ok(Self { target: target.clone(), upstream: link.upstream, sender, _driver: driver })
    }

    async fn pass_on(
        &mut self,
        mut request: Request<Incoming>,
    ) -> Result<Response<Body>, Box<dyn std::error::Error + Send + Sync>> {
        // Both names of the target are rewritten from what was checked, so they can't differ.
        let authority = self.target.host.to_string();
        let authority = authority.strip_suffix(":80").unwrap_or(&authority);
        let mut uri = Uri::builder();
        strip_hop_by_hop(request.headers_mut());
        request.headers_mut().insert(header::HOST, HeaderValue::from_str(authority)?);
        if let Some(upstream) = &self.upstream {
            uri = uri.scheme("http").authority(authority);
            if let Some(login) = upstream.basic_auth() {
                request.headers_mut().insert(header::PROXY_AUTHORIZATION, login.clone());
            }
        }
        let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
        *request.uri_mut() =
            uri.path_and_query(request.uri().path().to_owned() + &query).build()?;

        let mut response = self.sender.send_request(request).await?;
        strip_hop_by_hop(response.headers_mut());
        *response.version_mut() = Version::HTTP_11;
        Ok(response.map(Either::Left))
    }
}

fn target_of(request: &Request<Incoming>) -> Result<Target, Failure> {
    let bad = |why: &str| Failure::BadRequest(why.to_owned());
    let authority = request.uri().authority().ok_or_else(|| {
        bad("This is the sandbox's proxy: a request needs a full URL, or CONNECT.")
    })?;
    let default_port = match (request.method(), request.uri().scheme_str()) {
        (&Method::CONNECT, _) => None,
        // The upstream proxy would echo its password back.
        (&Method::TRACE, _) => return Err(bad("TRACE is not passed on.")),
        (_, Some("http")) => Some(80),
        _ => {
            return Err(bad("Only http:// URLs are fetched; use CONNECT for https:// and others."));
        }
    };
    let states_no_port = authority.as_str().trim_end_matches(':').ends_with(authority.host());
    let port = authority.port_u16().or(default_port.filter(|_| states_no_port));
    Target::new(authority.host(), port.ok_or_else(|| bad("The port is missing or not valid."))?)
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
    let mut response = Response::new(Either::Right(format!("shellvet: {failure}\n").into()));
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
