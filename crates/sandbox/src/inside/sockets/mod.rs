//! Binds and connects a command's sockets for it.
//!
//! The supervisor makes every connection itself, on its own copy of the socket. If it let the
//! kernel go on instead, another thread could swap in another socket and address meanwhile.

mod internet;
mod tunnel;
mod unix;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd, RawFd};

use rustix::event::PollFlags;
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::{Errno, Result};
use shellvet_host::protocol::Violation;

use self::internet::{Internet, Route};
use self::unix::Unix;
use super::call::{Call, Done, WAITING_STEP};
use super::link::Link;
use super::names::Names;
use super::own_proc;
use super::resolve::Resolver;
use super::waiting::wait_for;
use crate::sys;
use crate::wire::Terms;

pub struct Sockets {
    internet: Internet,
    unix: Unix,
}

impl Sockets {
    /// `registry` is shared with the commands whose Unix sockets this one may reach.
    pub fn new(
        terms: &Terms,
        registry: File,
        names: Option<Names>,
        has_ssh_agent: bool,
    ) -> io::Result<Self> {
        Ok(Self {
            internet: Internet::new(terms, names),
            unix: Unix::new(terms, registry, has_ssh_agent)?,
        })
    }

    /// Lets the command connect to these sockets of the host's.
    pub fn allow(&mut self, sockets: &[shellvet_history::FileId]) {
        self.unix.allowed = sockets.to_vec();
    }

    /// `make` binds a Unix socket to a path, and returns a handle of the new file.
    pub fn bind(
        &self,
        link: &Link,
        socket: OwnedFd,
        address: &[u8],
        make: impl FnOnce(&OwnedFd, &[u8]) -> Result<OwnedFd>,
    ) -> Result<Done> {
        self.unix.refuse_datagram_server(link, &socket)?;
        match unix::path_in(&socket, address)? {
            Some(path) => self.unix.adopt(make(&socket, path)?)?,
            None => {
                sys::bind(socket.as_fd(), address)?;
                self.internet.note_bound(link, address);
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
        let socket = call.caller.socket(socket)?;
        if let Some(path) = unix::path_in(&socket, address)? {
            let server = self.unix.own_server(resolver, path)?;
            let connect = |path: &str| {
                rustix::net::connect(&socket, &rustix::net::SocketAddrUnix::new(path)?)
            };
            return connect_patiently(call, &socket, || own_proc::by_path(&server, connect));
        }
        match self.internet.route(link, &socket, address)? {
            Route::Inside => {
                connect_patiently(call, &socket, || sys::connect(socket.as_fd(), address))
            }
            Route::Joined(outcome) => outcome.map(|()| Done::Success),
            Route::Proxy { host, port } => {
                tunnel::open(call, &socket, &host, port).map(|()| Done::Success)
            }
        }
    }

    pub fn stand_in_for_datagrams(
        &self,
        call: &Call,
        flags: i32,
        pair_at: Option<u64>,
    ) -> Result<Done> {
        self.unix.stand_in_for_datagrams(call, flags, pair_at)
    }

    /// The servers that the command tried and didn't find, where the sandbox may be the cause.
    pub fn unanswered(&self, has_succeeded: bool) -> Vec<Violation> {
        let port = self.internet.unanswered().filter(|_| !has_succeeded);
        self.unix.unanswered(has_succeeded).into_iter().chain(port).collect()
    }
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
