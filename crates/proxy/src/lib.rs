//! The only way out of the sandbox: HTTP, CONNECT and SOCKS5 on one port, under one command's grant.
//!
//! A host is checked by name before it is looked up, so that a lookup carries nothing out. It is
//! looked up once, and only addresses that passed the check are dialled.

mod access;
mod blocked;
mod dial;
mod http;
mod relay;
mod socks;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::future::ready;
use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};

use shellvet_policy::config::NetworkConfig;
use shellvet_policy::hosts::{HostPattern, Scope};
use shellvet_policy::{Grant, Mode};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;

use self::access::Access;
pub use self::blocked::{BlockReason, BlockedHost};
pub use self::dial::Upstream;
use self::dial::{Link, Route, Traffic};
use self::relay::{End, relay};

/// One command may ask about, and report, this many hosts. Further ones are blocked in silence.
const MAX_HOSTS: usize = 100;

type Callback<A, R> = Box<dyn Fn(A) -> Pin<Box<dyn Future<Output = R> + Send>> + Send + Sync>;

/// The network of one command. It spawns nothing that outlives the futures that it returns.
pub struct Proxy {
    access: Access,
    mode: Mode,
    upstream: Upstream,
    resolve: Callback<String, io::Result<Vec<IpAddr>>>,
    connect: Callback<(Vec<IpAddr>, u16), io::Result<TcpStream>>,
    ask: Option<Callback<String, bool>>,
    report: Box<dyn Fn(BlockedHost) + Send + Sync>,
    answers: Mutex<HashMap<HostPattern, Arc<OnceCell<bool>>>>,
    reported: Mutex<HashSet<HostPattern>>,
}

/// Why a client gets no connection.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{0}")]
    BadRequest(String),
    #[error("{} {}", .0.message, .0.remedy)]
    Blocked(BlockedHost),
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
            mode,
            upstream,
            resolve: Box::new(|name| Box::pin(dial::look_up(name))),
            connect: Box::new(|(addresses, port)| Box::pin(dial::connect(addresses, port))),
            ask: None,
            report: Box::new(report),
            answers: Mutex::default(),
            reported: Mutex::default(),
        }
    }

    /// Asks about a `host:port` inside the ceiling but outside the grant, once, while the
    /// connection waits. Plan mode never asks.
    #[must_use]
    pub fn asking<F>(mut self, ask: impl Fn(String) -> F + Send + Sync + 'static) -> Self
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
        self.resolve = Box::new(move |name| Box::pin(ready(resolve(&name))));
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
        let opened = async {
            let target = Target::new("localhost", port)?;
            self.tunnel(&target).await
        };
        if let Ok(server) = opened.await {
            let _ = relay(client.into(), server).await;
        }
    }

    /// Whether a tunnel to `host` would be dialled, and if not, why. It connects to nothing.
    pub async fn would_reach(&self, host: &HostPattern) -> Result<(), String> {
        let target = Target { host: host.clone(), port: host.port().unwrap_or(443) };
        self.route(&target, Traffic::Tunnel).await.map(drop).map_err(|why| why.to_string())
    }

    async fn tunnel(&self, target: &Target) -> Result<End, Failure> {
        let link = self.open(target, Traffic::Tunnel).await?;
        link.into_tunnel(target).await.map_err(|cause| target.unreachable(cause))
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
        match self.access.check_name(host) {
            Err(BlockReason::OutsideGrant) => self.seek_approval(host).await,
            checked => checked,
        }
        .map_err(block)?;

        let upstream = self.upstream.route(host, traffic).map_err(unreachable)?;
        let found = dial::addresses(host, &self.resolve, upstream.is_some()).await;
        match upstream {
            Some(upstream) => {
                self.access.check_delegated(target, &found.unwrap_or_default()).map_err(block)?;
                Ok(Route::Through(Box::new(upstream)))
            }
            None => {
                let found = found.map_err(unreachable)?;
                match self.access.filter(target, &found) {
                    Err(reason @ BlockReason::NotPublic { .. }) => {
                        self.shared_with_named(target, &found).await.ok_or(reason)
                    }
                    filtered => filtered,
                }
                .map(Route::Direct)
                .map_err(block)
            }
        }
    }

    /// Those of `found` that a named host also has. A mirror answers under several names.
    async fn shared_with_named(&self, target: &Target, found: &[IpAddr]) -> Option<Vec<IpAddr>> {
        for named in self.access.named_on(target.port) {
            let theirs = dial::addresses(&named.host, &self.resolve, false).await;
            let mut shared = theirs.unwrap_or_default();
            shared.retain(|it| found.contains(it) && Scope::of(*it) == Scope::Private);
            if let Ok(permitted @ [_, ..]) = self.access.filter(&named, &shared).as_deref() {
                return Some(permitted.to_vec());
            }
        }
        None
    }

    async fn seek_approval(&self, host: &HostPattern) -> Result<(), BlockReason> {
        let ask = self.ask.as_ref().ok_or(BlockReason::OutsideGrant)?;
        let answer = {
            let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
            if answers.len() >= MAX_HOSTS && !answers.contains_key(host) {
                return Err(BlockReason::OutsideGrant);
            }
            answers.entry(host.clone()).or_default().clone()
        };
        let approved = *answer.get_or_init(|| ask(host.to_string())).await;
        if approved { Ok(()) } else { Err(BlockReason::Rejected) }
    }

    fn block(&self, host: &HostPattern, reason: BlockReason) -> Failure {
        let blocked = BlockedHost::new(host, reason, self.mode);
        let is_new = {
            let mut reported = self.reported.lock().unwrap_or_else(PoisonError::into_inner);
            reported.len() < MAX_HOSTS && reported.insert(host.clone())
        };
        if is_new {
            (self.report)(blocked.clone());
        }
        Failure::Blocked(blocked)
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
