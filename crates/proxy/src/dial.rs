//! Outgoing connections, direct or through the user's own proxy.

use std::net::IpAddr;
use std::time::Duration;
use std::{env, io};

use http_body_util::Empty;
use hyper::body::Bytes;
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Request, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use shellvet_policy::hosts::{HostPattern, Scope};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::{End, Target};

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one address has to itself before the next is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);

/// The proxy that the runner itself must go through, if any.
pub struct Upstream(Result<Matcher, String>);

#[derive(Clone, Copy)]
pub(crate) enum Traffic {
    Http,
    Tunnel,
}

impl Upstream {
    /// From the runner's own `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy`.
    pub fn from_env() -> Self {
        Self::from_variables(|name| env::var(name).ok())
    }

    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let get = |name: &str| {
            let set = |name: &str| variable(name).filter(|value| !value.is_empty());
            set(name).or_else(|| set(&name.to_uppercase())).unwrap_or_default()
        };
        let matcher = Matcher::builder()
            .http(get("http_proxy"))
            .https(get("https_proxy"))
            .all(get("all_proxy"))
            .no(get("no_proxy"));
        Self(matcher.build_strict().map_err(|error| error.to_string()))
    }

    /// A proxy setting that can't be used is an error: traffic must not go around it.
    pub(crate) fn route(
        &self,
        host: &HostPattern,
        traffic: Traffic,
    ) -> io::Result<Option<Intercept>> {
        if host.scope() == Some(Scope::Loopback) {
            return Ok(None);
        }
        let unusable = |why: &str| io::Error::other(format!("the runner's proxy variables: {why}"));
        let scheme = match traffic {
            Traffic::Http => "http",
            Traffic::Tunnel => "https",
        };
        let uri: Uri = format!("{scheme}://{host}").parse().map_err(io::Error::other)?;
        match self.0.as_ref().map_err(|why| unusable(why))?.intercept(&uri) {
            Some(proxy) if proxy.uri().scheme_str() != Some("http") => {
                Err(unusable("only an http:// upstream proxy is supported"))
            }
            proxy => Ok(proxy),
        }
    }
}

pub(crate) async fn look_up(name: String) -> io::Result<Vec<IpAddr>> {
    Ok(tokio::net::lookup_host((name, 0)).await?.map(|found| found.ip()).collect())
}

/// The way to a target that has passed every check.
pub(crate) enum Route {
    Direct(Vec<IpAddr>),
    Through(Box<Intercept>),
}

/// An open connection to a target, or to the upstream proxy that leads there.
pub(crate) struct Link {
    pub stream: TcpStream,
    pub upstream: Option<Intercept>,
}

impl Link {
    pub fn direct(stream: TcpStream) -> Self {
        Self { stream, upstream: None }
    }

    pub async fn through(upstream: Intercept) -> io::Result<Self> {
        let uri = upstream.uri();
        let name = uri.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let stream = async { connect(look_up(name).await?, uri.port_u16().unwrap_or(80)).await }
            .await
            .map_err(|cause| io::Error::other(format!("the upstream proxy: {cause}")))?;
        Ok(Self { stream, upstream: Some(upstream) })
    }

    pub async fn into_tunnel(self, target: &Target) -> io::Result<End> {
        let Some(upstream) = self.upstream else { return Ok(self.stream.into()) };
        let tunnel = ask_for_tunnel(self.stream, target, upstream.basic_auth());
        timeout(CONNECT_TIMEOUT, tunnel).await?.map_err(io::Error::other)
    }
}

async fn ask_for_tunnel(
    stream: TcpStream,
    target: &Target,
    login: Option<&HeaderValue>,
) -> Result<End, Box<dyn std::error::Error + Send + Sync>> {
    let authority = target.host.to_string();
    let mut request = Request::connect(&authority).header(HOST, &authority);
    if let Some(login) = login {
        request = request.header(PROXY_AUTHORIZATION, login);
    }
    let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
        .title_case_headers(true)
        .handshake(TokioIo::new(stream))
        .await?;
    let mut driver = JoinSet::new();
    driver.spawn(connection.with_upgrades());
    let response = sender.send_request(request.body(Empty::<Bytes>::new())?).await?;
    if !response.status().is_success() {
        return Err(format!("the upstream proxy answered {}", response.status()).into());
    }
    Ok(hyper::upgrade::on(response).await?.try_into()?)
}

/// The first of `addresses` to answer, so that a dead IPv6 route costs no more than a moment.
pub(crate) async fn connect(addresses: Vec<IpAddr>, port: u16) -> io::Result<TcpStream> {
    let race = async {
        let mut waiting = addresses.iter();
        let mut attempts = JoinSet::new();
        let mut first_error = None;
        loop {
            if let Some(&address) = waiting.next() {
                attempts.spawn(TcpStream::connect((address, port)));
            }
            let ended = tokio::select! {
                ended = attempts.join_next() => ended,
                () = sleep(HEAD_START), if waiting.len() > 0 => continue,
            };
            match ended.transpose()? {
                Some(Ok(stream)) => return stream.set_nodelay(true).map(|()| stream),
                Some(Err(error)) => first_error = first_error.or(Some(error)),
                None => return Err(first_error.unwrap_or(io::Error::other("it has no address"))),
            }
        }
    };
    timeout(CONNECT_TIMEOUT, race).await?
}
