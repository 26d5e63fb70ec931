//! Binds and connects a command's sockets for it.
//!
//! The supervisor makes every connection itself, on its own copy of the socket. If it let the
//! kernel go on instead, another thread could swap in another socket and address meanwhile.

mod host_network;
mod internet;
mod registry;
mod tunnel;
mod unix;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd, RawFd};

use rustix::event::PollFlags;
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::{Errno, Result};
use shellvet_host::protocol::{Violation, ViolationKind};

use self::host_network::HostNetwork;
use self::internet::{Internet, Route};
use self::registry::Registry;
use self::unix::Unix;
use super::call::{Call, Done, WAITING_STEP};
use super::link::Link;
use super::names::Names;
use super::own_proc;
use super::processes::Processes;
use super::resolve::Resolver;
use super::waiting::wait_for;
use crate::sys;
use crate::wire::{Report, Terms};
use rustix::net::{AddressFamily, SocketType, getpeername, sockopt};

pub struct Sockets {
    internet: Internet,
    unix: Unix,
    /// Where the command has no network of its own.
    host: Option<HostNetwork>,
}

impl Sockets {
    /// `registry` is shared with the commands whose Unix sockets this one may reach.
    pub fn new(
        terms: &Terms,
        registry: File,
        names: Option<Names>,
        ssh_agent: Option<&str>,
    ) -> io::Result<Self> {
        let registry = Registry(registry.into());
        let host = terms.folders.session.as_ref().map(|_| HostNetwork::new(registry.clone()));
        Ok(Self {
            internet: Internet::new(terms, names),
            unix: Unix::new(terms, registry, ssh_agent)?,
            host: host.transpose()?,
        })
    }

    pub fn open(
        &self,
        family: i32,
        kind: i32,
        protocol: i32,
        processes: &Processes,
    ) -> Result<Done> {
        let file =
            self.host.as_ref().ok_or(Errno::NOSYS)?.open(family, kind, protocol, processes)?;
        Ok(Done::Opened { file, close_on_exec: kind & libc::SOCK_CLOEXEC != 0, executable: false })
    }

    pub fn listen(&self, resolver: &Resolver, socket: RawFd, backlog: i32) -> Result<Done> {
        let host = self.host.as_ref().ok_or(Errno::NOSYS)?;
        host.listen(resolver.caller, socket, backlog).map(|()| Done::Success)
    }

    /// Fails with `settled` for a socket that can't be reached because it is connected or listens.
    fn find(&self, resolver: &Resolver, fd: RawFd, settled: Errno) -> Result<OwnedFd> {
        match &self.host {
            Some(host) => host.socket(resolver.caller, fd)?.ok_or(settled),
            None => resolver.caller.socket(fd),
        }
    }

    /// Lets the command connect to these sockets of the host's.
    pub fn allow(&mut self, sockets: &[shellvet_history::FileId]) {
        self.unix.allowed = sockets.to_vec();
    }

    /// `make` binds a Unix socket to a path, and returns a handle of the new file.
    pub fn bind(
        &self,
        link: &Link,
        resolver: &Resolver,
        socket: RawFd,
        address: &[u8],
        make: impl FnOnce(&OwnedFd, &[u8]) -> Result<OwnedFd>,
    ) -> Result<Done> {
        let socket = self.find(resolver, socket, Errno::INVAL)?;
        if self.host.is_some() {
            refuse_udp_server(link, &socket)?;
        }
        self.unix.refuse_datagram_server(link, &socket)?;
        match unix::path_in(&socket, address)? {
            Some(path) => self.unix.adopt(make(&socket, path)?)?,
            None => {
                let bind = || sys::bind(socket.as_fd(), address);
                match (bind(), &self.host) {
                    (Err(Errno::ADDRINUSE), Some(host)) => {
                        host.sweep(resolver.processes);
                        bind()
                    }
                    (outcome, _) => outcome,
                }?;
                self.internet.note_bound(link, address, self.host.is_some());
            }
        }
        Ok(Done::Success)
    }

    pub fn connect(
        &self,
        link: &Link,
        call: &Call,
        resolver: &Resolver,
        socket: RawFd,
        address: &[u8],
    ) -> Result<Done> {
        let socket = self.find(resolver, socket, Errno::ISCONN)?;
        let outcome = self.connect_copy(link, call, resolver, &socket, address);
        let is_settled = outcome.is_ok()
            || getpeername(&socket).is_ok()
            || matches!(outcome, Err(Errno::INPROGRESS));
        self.host.iter().filter(|_| is_settled).for_each(|host| host.let_go(&socket));
        outcome
    }

    fn connect_copy(
        &self,
        link: &Link,
        call: &Call,
        resolver: &Resolver,
        socket: &OwnedFd,
        address: &[u8],
    ) -> Result<Done> {
        if let Some(path) = unix::path_in(socket, address)? {
            let server = self.unix.own_server(resolver, path)?;
            let connect =
                |path: &str| rustix::net::connect(socket, &rustix::net::SocketAddrUnix::new(path)?);
            return connect_patiently(call, socket, || own_proc::by_path(&server, connect));
        }
        match self.internet.route(link, socket, address, self.host.as_ref())? {
            Route::Inside => {
                connect_patiently(call, socket, || sys::connect(socket.as_fd(), address))
            }
            Route::Joined(outcome) => outcome.map(|()| Done::Success),
            Route::Proxy { host, port } => {
                tunnel::open(call, socket, &host, port).map(|()| Done::Success)
            }
        }
    }

    pub fn stand_in_for_datagrams(
        &self,
        call: &Call,
        processes: &Processes,
        flags: i32,
        pair_at: Option<u64>,
    ) -> Result<Done> {
        let done = self.unix.stand_in_for_datagrams(call, flags, pair_at)?;
        if let (Done::Opened { file, .. }, Some(host)) = (&done, &self.host) {
            host.keep(file, processes)?;
        }
        Ok(done)
    }

    /// The servers that the command tried and didn't find, where the sandbox may be the cause.
    pub fn unanswered(&self, has_succeeded: bool) -> Vec<Violation> {
        let port = self.internet.unanswered(self.host.as_ref()).filter(|_| !has_succeeded);
        self.unix.unanswered(has_succeeded).into_iter().chain(port).collect()
    }
}

fn refuse_udp_server(link: &Link, socket: &OwnedFd) -> Result<()> {
    let is_internet =
        matches!(sockopt::socket_domain(socket)?, AddressFamily::INET | AddressFamily::INET6);
    if !is_internet || sockopt::socket_type(socket)? != SocketType::DGRAM {
        return Ok(());
    }
    link.tell(Report::Violation(Violation::new(
        ViolationKind::Unsupported,
        "UDP",
        "The Landlock sandbox has no UDP, which could reach the host's servers.",
        "Use TCP on localhost, or the user can allow user namespaces for bubblewrap.",
    )));
    Err(Errno::OPNOTSUPP)
}

/// Waits as a blocking socket would, but only for as long as the caller does.
fn connect_patiently(
    call: &Call,
    socket: &OwnedFd,
    connect: impl Fn() -> Result<()>,
) -> Result<Done> {
    let flags = fcntl_getfl(socket)?;
    if flags.contains(OFlags::NONBLOCK) {
        return connect().map(|()| Done::Success);
    }
    loop {
        fcntl_setfl(socket, flags | OFlags::NONBLOCK)?;
        // On loopback, the second try has the outcome of the first.
        let outcome = connect()
            .or_else(|error| if error == Errno::INPROGRESS { connect() } else { Err(error) });
        fcntl_setfl(socket, flags)?;
        let is_under_way = match outcome {
            Err(Errno::ALREADY) => true,
            // The server's queue is full.
            Err(Errno::AGAIN) => false,
            outcome => return outcome.map(|()| Done::Success),
        };
        call.before_waiting();
        wait_for([is_under_way.then(|| (socket.as_fd(), PollFlags::OUT))], WAITING_STEP)?;
        call.keep_waiting()?;
    }
}
