//! Keeps a command to the Unix sockets of its own session.
//!
//! A socket's file leads to its server from any namespace, even through a read-only mount. So each
//! supervisor announces the files that it has bound, by a lock that ends when it does.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::Mutex;

use rustix::fs::FileType;
use rustix::io::{Errno, Result};
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with, socketpair, sockopt};
use shellvet_history::{FileId, Node};
use shellvet_host::lock;
use shellvet_host::paths::is_within;
use shellvet_host::protocol::{Violation, ViolationKind};

use super::registry::Registry;
use crate::inside::call::{Call, Done};
use crate::inside::link::Link;
use crate::inside::resolve::{Found, Place, Resolver};
use crate::inside::syscalls::{At, Existing};
use crate::wire::{Report, Terms};

const MAX_REFUSED: usize = 20;
/// Libraries try these all the time, and carry on without them.
const ROUTINE: &[&str] = &["nscd", "systemd", "dbus", "/bus", "avahi", "cups", "pulse", "shellvet"];

pub struct Unix {
    registry: Registry,
    /// The scratchpad's device, if it has one to itself.
    scratchpad: Option<u64>,
    workspace: String,
    /// While its handle is open, no other file can get a socket's inode.
    bound: Mutex<Vec<(FileId, OwnedFd)>>,
    refused: Mutex<BTreeMap<String, FileId>>,
    /// The last of the machine's own sockets that the command looked for in vain.
    missing: Mutex<Option<String>>,
    /// The host's sockets that the command is granted.
    pub allowed: Vec<FileId>,
    /// The inodes of the sockets that stand in for ones that carry datagrams.
    stand_ins: Mutex<HashSet<u64>>,
}

/// The path in `address`, if it has one and `socket` would take it.
pub fn path_in<'a>(socket: &OwnedFd, address: &'a [u8]) -> Result<Option<&'a [u8]>> {
    let path = address.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes()).unwrap_or_default();
    let path = path.split(|&byte| byte == 0).next().unwrap_or_default();
    Ok((!path.is_empty() && sockopt::socket_domain(socket)? == AddressFamily::UNIX).then_some(path))
}

impl Unix {
    pub fn new(terms: &Terms, registry: Registry, ssh_agent: Option<&str>) -> io::Result<Self> {
        let unix = Self {
            registry,
            scratchpad: Some(Node::of(File::open(&terms.scratchpad)?)?.id.device)
                .filter(|_| terms.folders.session.is_none()),
            workspace: terms.bounds.workspace.clone(),
            bound: Mutex::default(),
            refused: Mutex::default(),
            missing: Mutex::default(),
            allowed: Vec::new(),
            stand_ins: Mutex::default(),
        };
        if let Some(path) = ssh_agent {
            // It isn't announced: it is for this command alone.
            let agent = Place::at(Path::new(path))?.handle()?;
            lock(&unix.bound).push((Node::of(&agent)?.id, agent));
        }
        Ok(unix)
    }

    /// Announces the file that `handle` has open.
    pub fn adopt(&self, handle: OwnedFd) -> Result<()> {
        let (mut bound, id) = (lock(&self.bound), Node::of(&handle)?.id);
        if bound.len() == bound.capacity() {
            for (id, _) in
                bound.extract_if(.., |(_, it)| Node::of(it).is_ok_and(|node| node.links == 0))
            {
                self.registry.withdraw(id);
            }
        }
        self.registry.announce(id)?;
        bound.push((id, handle));
        Ok(())
    }

    /// A handle of the socket at `path`, if a command of the session has bound it.
    pub fn own_server(&self, resolver: &Resolver, path: &[u8]) -> Result<OwnedFd> {
        let at = At { fd: libc::AT_FDCWD, text: path.to_vec() };
        let found = resolver.find(&Existing::Path { at, follow: true });
        let text = String::from_utf8_lossy(path);
        if matches!(found, Err(Errno::NOENT) | Ok(Found::Named(_, None)))
            && ["/run", "/var/run"].iter().any(|folder| is_within(folder, &text))
            && !ROUTINE.iter().any(|name| text.contains(name))
        {
            *lock(&self.missing) = Some(text.into_owned());
        }
        let Found::Named(place, _) = found? else {
            return Err(Errno::CONNREFUSED);
        };
        let handle = place.handle()?;
        let node = Node::of(&handle)?;
        if self.is_own(node.id) || self.allowed.contains(&node.id) {
            return Ok(handle);
        }
        let mut refused = lock(&self.refused);
        let may_be_hosts =
            Some(node.id.device) != self.scratchpad && !is_within("/dev/shm", &place.text);
        if node.file_type() == FileType::Socket && may_be_hosts && refused.len() < MAX_REFUSED {
            refused.insert(place.text, node.id);
        }
        Err(Errno::CONNREFUSED)
    }

    /// A datagram can name any address, in memory that no filter can see. So the command gets a
    /// socket that keeps messages whole too, but talks only to its peer.
    pub fn stand_in_for_datagrams(
        &self,
        call: &Call,
        flags: i32,
        pair_at: Option<u64>,
    ) -> Result<Done> {
        let close_on_exec = flags & libc::SOCK_CLOEXEC != 0;
        let flags = SocketFlags::from_bits_truncate(flags as u32) | SocketFlags::CLOEXEC;
        let Some(address) = pair_at else {
            let file = socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?;
            lock(&self.stand_ins).insert(Node::of(&file)?.id.inode);
            return Ok(Done::Opened { file, close_on_exec, executable: false });
        };
        let pair = socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?;
        let lend = |end: &OwnedFd| call.listener.lend(call.id, end.as_fd(), close_on_exec, false);
        let numbers = [lend(&pair.0)?, lend(&pair.1)?].map(|number| (number as i32).to_ne_bytes());
        call.caller.write(address, numbers.as_flattened()).map(|()| Done::Success)
    }

    pub fn refuse_datagram_server(&self, link: &Link, socket: &OwnedFd) -> Result<()> {
        if !lock(&self.stand_ins).contains(&Node::of(socket)?.id.inode) {
            return Ok(());
        }
        link.tell(Report::Violation(Violation::new(
            ViolationKind::Unsupported,
            "Unix datagram socket",
            "The sandbox has no Unix sockets for datagrams, which could reach the host's.",
            "Use a stream socket, a socket pair, or UDP on localhost.",
        )));
        Err(Errno::OPNOTSUPP)
    }

    pub fn unanswered(&self, has_succeeded: bool) -> Vec<Violation> {
        let mut refused = std::mem::take(&mut *lock(&self.refused));
        // A server may have been about to start, or have replaced a file that another left.
        let is_still_there = |path: &str, id| {
            Place::at(path.as_ref())
                .and_then(|it| it.node())
                .is_ok_and(|it| it.is_some_and(|it| it.id == id))
        };
        refused.retain(|path, id| !self.is_own(*id) && is_still_there(path, *id));
        let violation = |path: String| {
            let target = shellvet_policy::paths::below(&self.workspace, &path).unwrap_or(&path);
            Violation::new(
                ViolationKind::Network,
                target,
                format!(
                    "No command of this session listens at {target}, and the host's sockets are out of reach."
                ),
                "Start the server as a background job. For one on the host, the user can add its \
                 socket to sandbox.network.allowUnixSockets.",
            )
        };
        let missing = lock(&self.missing).take().filter(|_| !has_succeeded);
        refused.into_keys().chain(missing).map(violation).collect()
    }

    fn is_own(&self, id: FileId) -> bool {
        lock(&self.bound).iter().any(|(own, _)| *own == id) || self.registry.has(id)
    }
}
