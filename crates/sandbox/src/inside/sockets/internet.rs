//! Joins a command's connections to its own proxy.
//!
//! Commands share a loopback network, so a port or a password could be borrowed. Here the kernel
//! says who is calling, and the connection goes to the runner on that command's channel.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Mutex;
use std::time::Duration;

use rustix::io::{Errno, Result};
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{AddressFamily, SocketType, connect, getsockname};
use shellvet_host::lock;
use shellvet_host::protocol::{Violation, ViolationKind};

use super::host_network::HostNetwork;
use crate::inside::link::Link;
use crate::inside::names::{self, Names};
use crate::sys::errno;
use crate::wire::{PROXY_PORT, Report, Terms};

const DNS_PORT: u16 = 53;

pub struct Internet {
    host_ports: Vec<Option<u16>>,
    exposed_ports: Vec<u16>,
    /// `None` where the command's network has no name server.
    names: Option<Names>,
    activity: Mutex<Activity>,
}

#[derive(Clone, Copy, Default)]
struct Activity {
    last_called: Option<SocketAddr>,
    has_served: bool,
}

pub enum Route {
    /// As the command wrote it, the connection stays in the sandbox's network.
    Inside,
    /// It leads to the runner now, and this is how the call ends.
    Joined(Result<()>),
    /// It leads to the proxy now, which has yet to be asked for this host.
    Proxy { host: String, port: u16 },
}

impl Internet {
    pub fn new(terms: &Terms, names: Option<Names>) -> Self {
        let (host_ports, exposed_ports) = (terms.host_ports.clone(), terms.exposed_ports.clone());
        Self { host_ports, exposed_ports, names, activity: Mutex::default() }
    }

    /// With `host`, nothing stays inside but a connection to a server of the session's.
    pub fn route(
        &self,
        link: &Link,
        socket: &OwnedFd,
        address: &[u8],
        host: Option<&HostNetwork>,
    ) -> Result<Route> {
        let Some(address) = parse(address) else { return Ok(Route::Inside) };
        let route = self.choose_route(link, socket, address, host)?;
        let (Route::Inside, Some(host)) = (&route, host) else { return Ok(route) };
        let ip = address.ip().to_canonical();
        if sockopt::socket_type(socket)? != SocketType::STREAM
            || !(ip.is_loopback() || ip.is_unspecified())
        {
            return Err(Errno::NETUNREACH);
        }
        // A container's firewall leads other addresses of loopback elsewhere, as to its name server.
        let is_plain = ip.is_ipv6() || ip.is_unspecified() || ip == Ipv4Addr::LOCALHOST;
        (is_plain && host.is_own_port(address.port())).then_some(route).ok_or(Errno::CONNREFUSED)
    }

    fn choose_route(
        &self,
        link: &Link,
        socket: &OwnedFd,
        address: SocketAddr,
        host: Option<&HostNetwork>,
    ) -> Result<Route> {
        let (ip, port) = (address.ip().to_canonical(), address.port());
        let name = match ip {
            IpAddr::V4(ip) => self.names.as_ref().and_then(|names| names.at(ip)),
            IpAddr::V6(_) => None,
        };
        let is_local = name.is_none() && (ip.is_loopback() || ip.is_unspecified());
        let is_proxy = is_local && port == PROXY_PORT;
        // A server of the session's own comes first.
        let is_hosts = || {
            self.host_ports.iter().any(|named| named.is_none_or(|it| it == port))
                && !is_taken(address, host)
        };
        let is_answered = self.names.is_some() && SocketAddr::new(ip, port) == names::SERVER;
        if port == DNS_PORT && !is_answered {
            link.tell(blocked_lookup());
            return Ok(Route::Inside);
        }
        if is_local && !is_proxy && !is_hosts() {
            lock(&self.activity).last_called = Some(address).filter(|_| port != DNS_PORT);
            return Ok(Route::Inside);
        } else if sockopt::socket_type(socket)? != SocketType::STREAM
            || rustix::net::getpeername(socket).is_ok_and(|peer| peer.is_some())
        {
            return Ok(Route::Inside);
        } else if !is_local {
            let (far, _) = pair_with(socket, loopback_like(address))?;
            link.send(&Report::Connection { host_port: None }, &[far.as_fd()]);
            return Ok(Route::Proxy { host: name.unwrap_or(ip.to_string()), port });
        }
        let (far, outcome) = pair_with(socket, address)?;
        link.send(&Report::Connection { host_port: (!is_proxy).then_some(port) }, &[far.as_fd()]);
        Ok(Route::Joined(outcome))
    }

    /// With `is_on_host`, the port needs no forwarding.
    pub fn note_bound(&self, link: &Link, address: &[u8], is_on_host: bool) {
        let port = parse(address).map(|address| address.port());
        lock(&self.activity).has_served |= port.is_some();
        if let Some(port) = port.filter(|port| !is_on_host && self.exposed_ports.contains(port)) {
            link.tell(Report::Listening(port));
        }
    }

    /// The port of loopback that the command called last, if no command had a server there.
    pub fn unanswered(&self, host: Option<&HostNetwork>) -> Option<Violation> {
        let Activity { last_called, has_served } = *lock(&self.activity);
        let port = last_called.filter(|address| !has_served && !is_taken(*address, host))?.port();
        Some(Violation::new(
            ViolationKind::Network,
            format!("localhost:{port}"),
            format!("Nothing listens on localhost:{port}: the sandbox has a loopback of its own."),
            format!(
                "Start the server as a background job. For one on the host, the user can add \
                 \"localhost:{port}\" to sandbox.network.allowedDomains."
            ),
        ))
    }
}

fn blocked_lookup() -> Report {
    Report::Violation(Violation::new(
        ViolationKind::Network,
        "DNS",
        "The sandbox blocked a name lookup: no name server outside it can be reached.",
        "Connect to the host by its name, and name it in the call's \"hosts\". A preview has no network.",
    ))
}

/// An address on loopback that a socket which is meant for `address` can connect to.
fn loopback_like(address: SocketAddr) -> SocketAddr {
    let ip: IpAddr = match address.ip() {
        IpAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
        ip if ip.to_canonical().is_ipv4() => Ipv4Addr::LOCALHOST.to_ipv6_mapped().into(),
        IpAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
    };
    SocketAddr::new(ip, 0)
}

/// Whether a server listens at `address`. The test never takes the port from one that is starting.
fn is_taken(address: SocketAddr, host: Option<&HostNetwork>) -> bool {
    if let Some(host) = host {
        return host.is_own_port(address.port());
    }
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let bound = rustix::net::socket(family, SocketType::STREAM, None).and_then(|probe| {
        sockopt::set_socket_reuseaddr(&probe, true)?;
        rustix::net::bind(&probe, &address)
    });
    bound == Err(Errno::ADDRINUSE)
}

/// Connects `socket` to a listener that exists for it alone. Returns the far end, and the outcome.
fn pair_with(socket: &OwnedFd, mut address: SocketAddr) -> Result<(OwnedFd, Result<()>)> {
    address.set_port(0);
    let listener = TcpListener::bind(address).map_err(errno)?;
    sockopt::set_socket_timeout(&listener, Timeout::Recv, Some(Duration::from_secs(2)))?;
    // Nothing can congest this link, and a machine's default may spend timers on pacing it.
    for end in [socket.as_fd(), listener.as_fd()] {
        let _ = sockopt::set_tcp_congestion(end, "reno");
    }
    let outcome = connect(socket, &listener.local_addr().map_err(errno)?);
    if let Err(error) = outcome
        && error != Errno::INPROGRESS
    {
        return Err(error);
    }
    let near = SocketAddr::try_from(getsockname(socket)?)?;
    match listener.accept() {
        Ok((far, peer)) if (peer.ip(), peer.port()) == (near.ip(), near.port()) => {
            Ok((far.into(), outcome))
        }
        _ => Err(Errno::CONNREFUSED),
    }
}

fn parse(address: &[u8]) -> Option<SocketAddr> {
    let (family, rest) = address.split_first_chunk()?;
    let (port, rest) = rest.split_first_chunk()?;
    let ip = match i32::from(u16::from_ne_bytes(*family)) {
        libc::AF_INET => IpAddr::from(Ipv4Addr::from(*rest.first_chunk::<4>()?)),
        libc::AF_INET6 => IpAddr::from(Ipv6Addr::from(*rest.get(4..)?.first_chunk::<16>()?)),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes(*port)))
}
