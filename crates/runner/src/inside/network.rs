//! Joins a command's connections to its own proxy.
//!
//! Commands share a loopback network, so a port or a password could be borrowed. Here the kernel
//! says who is calling, and the connection goes to the runner on that command's channel.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::time::Duration;

use rustix::io::{Errno, Result};
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{AddressFamily, SocketType, connect, getsockname};

use super::answer::Done;
use super::changes::Warden;
use crate::files::errno;
use crate::protocol::{Violation, ViolationKind};
use crate::wire::{PROXY_PORT, Report};

const DNS_PORT: u16 = 53;

#[derive(Clone, Copy, Default)]
pub struct Ports {
    last_called: Option<SocketAddr>,
    has_served: bool,
}

impl Warden<'_> {
    /// Any connection that the kernel makes instead stays inside the sandbox's network.
    pub(super) fn connect(&mut self, socket: RawFd, address: &[u8]) -> Result<Done> {
        let Some(address) = parse(address) else { return Ok(Done::Resume) };
        let (ip, port) = (address.ip().to_canonical(), address.port());
        let is_local = ip.is_loopback() || ip.is_unspecified();
        let is_proxy = is_local && port == PROXY_PORT;
        let is_hosts = || {
            // A server of the session's own comes first.
            self.rules.host_ports.iter().any(|named| named.is_none_or(|named| named == port))
                && !is_taken(address)
        };
        if port == DNS_PORT {
            self.report_direct("DNS".to_owned(), "a name lookup");
        }
        if is_local && !is_proxy && !is_hosts() {
            self.ports.last_called = Some(address).filter(|_| port != DNS_PORT);
            return Ok(Done::Resume);
        }
        let socket = self.caller.socket(socket)?;
        if sockopt::socket_type(&socket)? != SocketType::STREAM
            || rustix::net::getpeername(&socket).is_ok_and(|peer| peer.is_some())
        {
            return Ok(Done::Resume);
        } else if !is_local {
            let target = SocketAddr::new(ip, port).to_string();
            self.report_direct(target.clone(), &format!("a direct connection to {target}"));
            return Ok(Done::Resume);
        }
        let (far, outcome) = pair_with(&socket, address)?;
        self.reporter
            .send(&Report::Connection { host_port: (!is_proxy).then_some(port) }, Some(&far));
        outcome.map(|()| Done::Success)
    }

    /// The port of loopback that the command called last, if no command had a server there.
    pub(super) fn missed_port(&self) -> Option<Violation> {
        let Ports { last_called, has_served } = self.ports;
        let port = last_called.filter(|address| !has_served && !is_taken(*address))?.port();
        Some(Violation {
            kind: ViolationKind::Network,
            target: format!("localhost:{port}"),
            message: format!(
                "Nothing listens on localhost:{port}: the sandbox has a loopback of its own."
            ),
            remedy: format!(
                "Start the server as a background job. For one on the host, the user can add \
                 \"localhost:{port}\" to sandbox.network.allowedDomains."
            ),
        })
    }

    pub(super) fn note_port(&mut self, bound: &[u8]) {
        let port = parse(bound).map(|address| address.port());
        self.ports.has_served |= port.is_some();
        if let Some(port) = port.filter(|port| self.rules.exposed_ports.contains(port)) {
            self.reporter.send(&Report::Listening(port), None);
        }
    }

    fn report_direct(&mut self, target: String, what: &str) {
        self.reporter.violation(Violation {
            kind: ViolationKind::Network,
            target,
            message: format!("The sandbox blocked {what}: the only way out is its proxy."),
            remedy:
                "Use a program that honours HTTPS_PROXY or ALL_PROXY, and name the host in the \
                     call's \"hosts\"."
                    .to_owned(),
        });
    }
}

/// Whether a server listens at `address`. The test never takes the port from one that is starting.
fn is_taken(address: SocketAddr) -> bool {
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
