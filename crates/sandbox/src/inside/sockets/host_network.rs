//! Sockets for a command that shares the host's network.
//!
//! A container's seccomp profile refuses `pidfd_getfd`. So the supervisor makes each socket, and
//! keeps its own copy until that is connected or listens. Every one is tied to the loopback device.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::sync::Mutex;

use nix::sys::socket::{setsockopt, sockopt::BindToDevice};
use rustix::fs::{FileType, OFlags};
use rustix::io::{Errno, Result};
use rustix::net::{
    AddressFamily, Shutdown, SocketFlags, SocketType, getsockname, shutdown, socket_with,
};
use shellvet_history::Node;
use shellvet_host::lock;

use super::registry::Registry;
use crate::inside::caller::Caller;
use crate::inside::own_proc;
use crate::inside::processes::Processes;

/// The state of a listener in /proc/net/tcp.
const LISTENING: &str = "0A";
/// With more copies than this, those that the command has closed are looked for.
const FEW: usize = 64;

pub struct HostNetwork {
    copies: Mutex<Copies>,
    /// Says which listeners are the session's.
    registry: Registry,
    /// Of all sockets.
    device: u64,
}

#[derive(Default)]
struct Copies {
    by_inode: HashMap<u64, OwnedFd>,
    after_last_sweep: usize,
    listeners: HashSet<u64>,
}

impl HostNetwork {
    pub fn new(registry: Registry) -> Result<Self> {
        let device = Node::of(make(libc::AF_UNIX, libc::SOCK_STREAM, 0)?)?.id.device;
        Ok(Self { copies: Mutex::default(), registry, device })
    }

    /// Makes a socket for the command, from the arguments of `socket`.
    pub fn open(
        &self,
        family: i32,
        kind: i32,
        protocol: i32,
        processes: &Processes,
    ) -> Result<OwnedFd> {
        let socket = make(family, kind, protocol)?;
        self.keep(&socket, processes).map(|()| socket)
    }

    pub fn keep(&self, socket: &OwnedFd, processes: &Processes) -> Result<()> {
        let copies = lock(&self.copies);
        let is_crowded = copies.by_inode.len() > FEW + 2 * copies.after_last_sweep;
        drop(copies);
        if is_crowded {
            self.sweep(processes);
        }
        let copy = socket.try_clone().or(Err(Errno::NFILE))?;
        lock(&self.copies).by_inode.insert(Node::of(socket)?.id.inode, copy);
        Ok(())
    }

    /// The socket that `fd` has open. `None` if it is past binding and connecting.
    pub fn socket(&self, caller: Caller, fd: RawFd) -> Result<Option<OwnedFd>> {
        let node = Node::of(caller.handle(fd, OFlags::empty())?)?;
        if node.file_type() != FileType::Socket || node.id.device != self.device {
            return Err(Errno::NOTSOCK);
        }
        let copies = lock(&self.copies);
        copies
            .by_inode
            .get(&node.id.inode)
            .map(OwnedFd::try_clone)
            .transpose()
            .or(Err(Errno::NFILE))
    }

    /// With a copy here, the command couldn't close the socket.
    pub fn let_go(&self, socket: &OwnedFd) {
        let _ = Node::of(socket).map(|node| lock(&self.copies).by_inode.remove(&node.id.inode));
    }

    /// Closes the copies of sockets that the command has closed, which may still hold a port.
    pub fn sweep(&self, processes: &Processes) {
        let known: Vec<u64> = lock(&self.copies).by_inode.keys().copied().collect();
        let open: HashSet<u64> = processes.each().flat_map(|process| process.sockets()).collect();
        let mut copies = lock(&self.copies);
        known
            .iter()
            .filter(|it| !open.contains(it))
            .for_each(|it| drop(copies.by_inode.remove(it)));
        copies.after_last_sweep = copies.by_inode.len();
    }

    pub fn listen(&self, caller: Caller, fd: RawFd, backlog: i32) -> Result<()> {
        let Some(socket) = self.socket(caller, fd)? else {
            let inode = Node::of(caller.handle(fd, OFlags::empty())?)?.id.inode;
            return self.is_own(Some(inode)).then_some(()).ok_or(Errno::INVAL);
        };
        // With `SO_REUSEPORT`, it would take over the connections of a server on the host.
        let port = SocketAddr::try_from(getsockname(&socket)?).map_or(0, |it| it.port());
        if port != 0 && !listeners_on(port).all(|it| self.is_own(it)) {
            return Err(Errno::ADDRINUSE);
        }
        let inode = Node::of(&socket)?.id.inode;
        self.registry.announce(inode)?;
        lock(&self.copies).listeners.insert(inode);
        rustix::net::listen(&socket, backlog).map(|()| self.let_go(&socket))
    }

    /// Whether the session has a server on `port`, and nobody else has.
    pub fn is_own_port(&self, port: u16) -> bool {
        let mut listeners = listeners_on(port).peekable();
        listeners.peek().is_some() && listeners.all(|it| self.is_own(it))
    }

    fn is_own(&self, inode: Option<u64>) -> bool {
        inode.is_some_and(|inode| {
            lock(&self.copies).listeners.contains(&inode) || self.registry.has(inode)
        })
    }
}

fn make(family: i32, kind: i32, protocol: i32) -> Result<OwnedFd> {
    let flags = SocketFlags::from_bits_truncate(kind as u32 & libc::SOCK_NONBLOCK as u32);
    let kind = kind & !(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK);
    let is_internet = matches!(family, libc::AF_INET | libc::AF_INET6);
    match (family, kind, protocol) {
        (libc::AF_UNIX, libc::SOCK_STREAM | libc::SOCK_SEQPACKET, 0 | libc::PF_UNIX) => {}
        // It lists the network's devices. Other protocols can talk to the host's processes.
        (libc::AF_NETLINK, _, libc::NETLINK_ROUTE) => {}
        (_, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) if is_internet => {}
        (_, libc::SOCK_DGRAM, 0 | libc::IPPROTO_UDP) if is_internet => {}
        _ if is_internet || family == libc::AF_NETLINK => return Err(Errno::PROTONOSUPPORT),
        _ => return Err(Errno::AFNOSUPPORT),
    }
    let (family, own) = (AddressFamily::from_raw(family as _), SocketType::from_raw(kind as _));
    let socket = socket_with(family, own, flags | SocketFlags::CLOEXEC, None)?;
    if is_internet {
        // Changing this takes a capability.
        setsockopt(&socket, BindToDevice, &"lo".into()).or(Err(Errno::NETDOWN))?;
    }
    if is_internet && own == SocketType::DGRAM {
        // A datagram can name any address, so none is ever sent. Programs still need the socket, to
        // ask about devices. The kernel shuts it for good, though it says that it isn't connected.
        let _ = shutdown(socket.as_fd(), Shutdown::Write);
    }
    Ok(socket)
}

/// The inode of each TCP listener on `port`, or `None` for a line that can't be read.
fn listeners_on(port: u16) -> impl Iterator<Item = Option<u64>> {
    let ending = format!(":{port:04X}");
    let tables =
        ["self/net/tcp", "self/net/tcp6"].into_iter().map(|it| own_proc::open(it, OFlags::RDONLY));
    let rows = tables.filter(|table| !matches!(table, Err(Errno::NOENT))).flat_map(|table| {
        let failure = table.is_err().then_some(None);
        let lines = table.into_iter().flat_map(|it| BufReader::new(File::from(it)).lines().skip(1));
        let rows =
            lines.map(|line| Some(line.ok()?.split_whitespace().map(str::to_owned).collect()));
        // Listeners come first.
        let is_listener = |row: &Vec<String>| row.get(3).is_some_and(|state| state == LISTENING);
        rows.take_while(move |row| row.as_ref().is_none_or(is_listener)).chain(failure)
    });
    rows.filter(move |row| row.as_ref().is_none_or(|row| row[1].ends_with(&ending)))
        .map(|row| row?.get(9)?.parse().ok())
}
