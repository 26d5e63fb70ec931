//! The session's name server, for programs that know of no proxy.
//!
//! It asks nobody, so a lookup carries nothing out. Each name gets an address of its own on
//! loopback, and a supervisor turns a connection to that address back into the name.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;

use shellvet_policy::hosts::{HostPattern, Scope};
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};

use crate::memory::in_memory;

pub const SERVER: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 53));
/// Far from the addresses that people give to their own servers.
const FIRST: u32 = Ipv4Addr::new(127, 213, 0, 1).to_bits();
const MAX_NAMES: usize = 60_000;
/// A name, padded with zeros.
const RECORD_BYTES: usize = 256;

/// The names that have been looked up, in order. The keeper writes it, and supervisors read it.
pub struct Names(File);

pub struct NameServer {
    socket: UdpSocket,
    names: Names,
    addresses: HashMap<String, Ipv4Addr>,
}

impl Names {
    pub fn at(&self, address: Ipv4Addr) -> Option<String> {
        let index = address.to_bits().checked_sub(FIRST)?;
        let mut record = [0; RECORD_BYTES];
        self.0.read_exact_at(&mut record, u64::from(index) * RECORD_BYTES as u64).ok()?;
        String::from_utf8(record.split(|&byte| byte == 0).next()?.to_vec()).ok()
    }
}

impl NameServer {
    pub fn start() -> io::Result<(Self, Names)> {
        // The network is the session's own, so commands may serve on port 80 too.
        fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0")?;
        let (socket, file) = (UdpSocket::bind(SERVER)?, in_memory(b"")?);
        socket.set_nonblocking(true)?;
        let names = Names(file.try_clone()?);
        Ok((Self { socket, names, addresses: HashMap::new() }, Names(file)))
    }

    pub fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }

    /// Answers one query, if one is waiting and makes sense.
    pub fn serve(&mut self) {
        let mut query = [0; 512];
        if let Ok((length, client)) = self.socket.recv_from(&mut query)
            && let Some(reply) = self.reply(&query[..length])
        {
            let _ = self.socket.send_to(&reply, client);
        }
    }

    fn reply(&mut self, query: &[u8]) -> Option<Vec<u8>> {
        let query = Packet::parse(query).ok().filter(|it| !it.has_flags(PacketFlag::RESPONSE))?;
        let question = query.questions.first()?;
        let mut reply = Packet::new_reply(query.id());
        reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
        reply.questions.push(question.clone());
        match (question.qtype, self.address_of(&question.qname.to_string())) {
            (_, None) => *reply.rcode_mut() = RCODE::NameError,
            (QTYPE::TYPE(TYPE::A), Some(address)) => {
                let (name, address) = (question.qname.clone(), RData::A(address.into()));
                reply.answers.push(ResourceRecord::new(name, CLASS::IN, 60, address));
            }
            _ => {}
        }
        reply.build_bytes_vec().ok()
    }

    fn address_of(&mut self, name: &str) -> Option<Ipv4Addr> {
        let host = name.parse::<HostPattern>().ok().filter(|host| host.port().is_none())?;
        let name =
            host.domain().filter(|it| !it.ends_with(".invalid") && !it.ends_with(".arpa"))?;
        let is_own =
            rustix::system::uname().nodename().to_bytes().eq_ignore_ascii_case(name.as_bytes());
        if is_own || host.scope() == Some(Scope::Loopback) {
            return Some(Ipv4Addr::LOCALHOST);
        } else if let Some(address) = self.addresses.get(name) {
            return Some(*address);
        }
        let index = Some(self.addresses.len()).filter(|count| *count < MAX_NAMES)?;
        let record = format!("{name:\0<RECORD_BYTES$}");
        self.names.0.write_all_at(record.as_bytes(), (index * RECORD_BYTES) as u64).ok()?;
        let address = Ipv4Addr::from_bits(FIRST + index as u32);
        self.addresses.insert(name.to_owned(), address);
        Some(address)
    }
}
