//! The only way out of the sandbox: HTTP, CONNECT and SOCKS5 on one port, under one command's grant.
//!
//! A host is checked by name before it is looked up, so that a lookup carries nothing out. It is
//! looked up once, and only addresses that passed the check are dialled.
//!
//! A tunnel is opened only if a request rule or a credential names its host. Then `inspect` checks
//! each request, `credential` swaps its stand-ins, and `reply` masks the real values on the way back.

mod access;
mod blocked;
mod credential;
mod dial;
mod graphql;
mod http;
mod inspect;
mod join;
mod names;
mod relay;
mod reply;
mod secret;
mod server;
mod socks;
#[cfg(test)]
mod tests;
mod tls;
mod tunnel;
mod websocket;

use std::collections::{HashMap, HashSet};
use std::future::ready;
use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};

use shellvet_policy::config::NetworkConfig;
use shellvet_policy::hosts::{HostPattern, Scope};
use shellvet_policy::requests::Request;
use shellvet_policy::{Grant, Mode};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;

use self::access::Access;
pub use self::blocked::{BlockReason, BlockedHost};
use self::blocked::{MAX_REQUEST_CHARS, RequestFault};
pub use self::credential::{Credential, Login, STAND_IN_PREFIX};
pub use self::dial::Upstream;
use self::dial::{Link, Route, Traffic};
use self::inspect::Inspection;
use self::names::Names;
use self::relay::End;
pub use self::tls::Authority;
use self::tunnel::Tunnel;

/// One command may ask about, and report, this many hosts and requests. Further ones are blocked in silence.
const MAX_HOSTS: usize = 100;

type Callback<A, R> = Box<dyn Fn(A) -> Pin<Box<dyn Future<Output = R> + Send>> + Send + Sync>;

/// What a person is asked about, or told of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    /// `host:port`.
    pub host: String,
    /// The method and path, if it is one request rather than the whole host.
    pub request: Option<String>,
}

/// The network of one command. It spawns nothing that outlives the futures that it returns.
pub struct Proxy {
    access: Access,
    inspection: Inspection,
    authority: Option<Arc<Authority>>,
    mode: Mode,
    upstream: Upstream,
    names: Names,
    connect: Callback<(Vec<IpAddr>, u16), io::Result<TcpStream>>,
    ask: Option<Callback<Subject, bool>>,
    report: Box<dyn Fn(BlockedHost) + Send + Sync>,
    answers: Mutex<HashMap<Subject, Arc<OnceCell<bool>>>>,
    reported: Mutex<HashSet<Subject>>,
}

/// Why a client gets no connection.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{0}")]
    BadRequest(String),
    #[error("{} {}", .0.message, .0.remedy)]
    Blocked(Box<BlockedHost>),
    #[error("Can't reach {0}: {1}")]
    Unreachable(HostPattern, io::Error),
}

impl Proxy {
    /// `report` hears of each blocked host once, before the client does.
    pub fn new(
        ceiling: &NetworkConfig,
        grant: &Grant,
        mode: Mode,
        upstream: Upstream,
        report: impl Fn(BlockedHost) + Send + Sync + 'static,
    ) -> Self {
        Self {
            access: Access::new(ceiling, &grant.hosts),
            inspection: Inspection { rules: ceiling.rules.clone(), credentials: Vec::new() },
            authority: None,
            mode,
            upstream,
            names: Names::new(dial::look_up),
            connect: Box::new(|(addresses, port)| Box::pin(dial::connect(addresses, port))),
            ask: None,
            report: Box::new(report),
            answers: Mutex::default(),
            reported: Mutex::default(),
        }
    }

    /// Opens TLS with `authority` where a rule or one of `credentials` needs that. Without one, no
    /// TLS reaches a host that has a rule.
    #[must_use]
    pub fn opening(mut self, authority: Arc<Authority>, credentials: Vec<Credential>) -> Self {
        (self.authority, self.inspection.credentials) = (Some(authority), credentials);
        self
    }

    /// Asks about a host inside the ceiling but outside the grant, or a request outside the rules:
    /// once, while the connection waits. Plan mode never asks.
    #[must_use]
    pub fn asking<F>(mut self, ask: impl Fn(Subject) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        if self.mode != Mode::Plan {
            self.ask = Some(Box::new(move |host| Box::pin(ask(host))));
        }
        self
    }

    /// Looks names up and connects to the addresses that passed with these, not the real network.
    #[must_use]
    pub fn on_network(
        mut self,
        resolve: impl Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync + 'static,
        connect: impl Fn(&[IpAddr], u16) -> io::Result<TcpStream> + Send + Sync + 'static,
    ) -> Self {
        self.names = Names::new(move |name| ready(resolve(&name)));
        self.connect =
            Box::new(move |(addresses, port)| Box::pin(ready(connect(&addresses, port))));
        self
    }

    /// Serves one client of the proxy's port. Every failure is told to the client.
    pub async fn serve(self: Arc<Self>, client: TcpStream) {
        let mut first = [0];
        let _ = client.set_nodelay(true);
        let _ = match client.peek(&mut first).await {
            Ok(1) if first == [socks::VERSION] => socks::serve(&self, client).await,
            Ok(1) => http::serve(&self, client).await,
            _ => Ok(()),
        };
    }

    /// Joins a client that knows of no proxy to `port` on the host's loopback, if that is permitted.
    pub async fn forward(self: Arc<Self>, client: TcpStream, port: u16) {
        let _ = client.set_nodelay(true);
        let opened = async { Tunnel::open(&self, Target::new("localhost", port)?).await };
        if let Ok(tunnel) = opened.await {
            let _ = tunnel.join(&self, client.into()).await;
        }
    }

    /// Whether a tunnel to `host` would be dialled, and if not, why. It connects to nothing.
    pub async fn would_reach(&self, host: &HostPattern) -> Result<(), String> {
        let target = Target { host: host.clone(), port: host.port().unwrap_or(443) };
        self.route(&target, Traffic::Tunnel).await.map(drop).map_err(|why| why.to_string())
    }

    async fn open(&self, target: &Target, traffic: Traffic) -> Result<Link, Failure> {
        match self.route(target, traffic).await? {
            Route::Through(upstream) => Link::through(*upstream).await,
            Route::Direct(to) => (self.connect)((to, target.port)).await.map(Link::direct),
        }
        .map_err(|cause| target.unreachable(cause))
    }

    async fn route(&self, target: &Target, traffic: Traffic) -> Result<Route, Failure> {
        let host = &target.host;
        let block = |reason| self.block(host, reason);
        let unreachable = |cause| target.unreachable(cause);
        self.admit(host).await?;

        let upstream = self.upstream.route(host, traffic).map_err(unreachable)?;
        let found = self.names.addresses(host, upstream.is_some()).await;
        match upstream {
            Some(upstream) => {
                self.access.check_delegated(target, &found.unwrap_or_default()).map_err(block)?;
                Ok(Route::Through(Box::new(upstream)))
            }
            None => {
                let found = found.map_err(unreachable)?;
                match self.access.filter(target, &found) {
                    Err(reason @ BlockReason::NotPublic { .. }) => {
                        let (named, shared) = self
                            .shared_with_named(target, &found)
                            .await
                            .ok_or_else(|| block(reason))?;
                        // It is that host which the command would reach, so it must have it too.
                        self.admit(&named).await?;
                        Ok(shared)
                    }
                    filtered => filtered,
                }
                .map(Route::Direct)
                .map_err(block)
            }
        }
    }

    /// Checks `host` by its name, and asks about it if only the grant lacks it.
    async fn admit(&self, host: &HostPattern) -> Result<(), Failure> {
        match self.access.check_name(host) {
            Err(BlockReason::OutsideGrant) => self.seek_approval(host, None).await,
            checked => checked,
        }
        .map_err(|reason| self.block(host, reason))
    }

    /// A named host, and those of `found` that it also has. A mirror answers under several names.
    async fn shared_with_named(
        &self,
        target: &Target,
        found: &[IpAddr],
    ) -> Option<(HostPattern, Vec<IpAddr>)> {
        let mut named = self.access.named_on(target.port);
        // Another name would lead past the rules.
        named.retain(|it| !self.inspection.narrows(&it.host));
        for named in named {
            let theirs = self.names.addresses(&named.host, false).await;
            let mut shared = theirs.unwrap_or_default();
            shared.retain(|it| found.contains(it) && Scope::of(*it) == Scope::Private);
            if let Ok(permitted @ [_, ..]) = self.access.filter(&named, &shared).as_deref() {
                return Some((named.host, permitted.to_vec()));
            }
        }
        None
    }

    async fn seek_request_approval(
        &self,
        host: &HostPattern,
        request: &Request,
    ) -> Result<(), RequestFault> {
        let text = Some(request.to_string()).filter(|it| it.len() <= MAX_REQUEST_CHARS);
        let answer = self.seek_approval(host, Some(text.ok_or(RequestFault::OutsideRules)?)).await;
        answer.map_err(|reason| match reason {
            BlockReason::Rejected => RequestFault::Rejected,
            _ => RequestFault::OutsideRules,
        })
    }

    async fn seek_approval(
        &self,
        host: &HostPattern,
        request: Option<String>,
    ) -> Result<(), BlockReason> {
        let subject = Subject { host: host.to_string(), request };
        let ask = self.ask.as_ref().ok_or(BlockReason::OutsideGrant)?;
        let answer = {
            let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
            if answers.len() >= MAX_HOSTS && !answers.contains_key(&subject) {
                return Err(BlockReason::OutsideGrant);
            }
            answers.entry(subject.clone()).or_default().clone()
        };
        let approved = *answer.get_or_init(|| ask(subject)).await;
        if approved { Ok(()) } else { Err(BlockReason::Rejected) }
    }

    fn block(&self, host: &HostPattern, reason: BlockReason) -> Failure {
        self.tell(BlockedHost::new(host, reason, self.mode))
    }

    fn block_request(
        &self,
        host: &HostPattern,
        request: Option<&Request>,
        fault: RequestFault,
    ) -> Failure {
        self.tell(BlockedHost::of_request(host, request, fault))
    }

    fn tell(&self, blocked: BlockedHost) -> Failure {
        let subject = Subject { host: blocked.host.clone(), request: blocked.request.clone() };
        let is_new = {
            let mut reported = self.reported.lock().unwrap_or_else(PoisonError::into_inner);
            reported.len() < MAX_HOSTS && reported.insert(subject)
        };
        if is_new {
            (self.report)(blocked.clone());
        }
        Failure::Blocked(Box::new(blocked))
    }
}

/// One host and port that a client asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Target {
    host: HostPattern,
    port: u16,
}

impl Target {
    fn new(name: &str, port: u16) -> Result<Self, Failure> {
        let is_bare_ipv6 = name.contains(':') && !name.starts_with('[');
        let text = if is_bare_ipv6 { format!("[{name}]:{port}") } else { format!("{name}:{port}") };
        match text.parse::<HostPattern>() {
            Ok(host) if host.domain().is_some() || host.address().is_some() => {
                Ok(Self { host, port })
            }
            _ => Err(Failure::BadRequest(format!("{name:.260?} is not a host name or address."))),
        }
    }

    fn unreachable(&self, cause: io::Error) -> Failure {
        Failure::Unreachable(self.host.clone(), cause)
    }
}
