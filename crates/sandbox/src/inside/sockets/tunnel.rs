//! Asks the proxy for a tunnel on a command's behalf, in SOCKS5 (RFC 1928). So a direct connection
//! meets the same checks as any other.

use std::os::fd::{AsFd, OwnedFd};

use rustix::event::PollFlags;
use rustix::io::{Errno, Result};
use rustix::net::{RecvFlags, SendFlags, connect_unspec, recv, send, sockopt};

use crate::inside::call::{Call, WAITING_STEP};
use crate::inside::waiting::wait_for;

const GREETING: [u8; 3] = [5, 1, 0];
const CONNECT_BY_NAME: [u8; 4] = [5, 1, 0, 3];
/// The answer to the greeting, and then one with an IPv4 address, which is all that the proxy gives.
const REPLY_BYTES: usize = 12;
const SUCCEEDED: u8 = 0;
const HOST_UNREACHABLE: u8 = 4;

/// `socket` leads to the proxy. If this fails, it is left unconnected, as a refusal would leave it.
pub fn open(call: &Call, socket: &OwnedFd, host: &str, port: u16) -> Result<()> {
    call.before_waiting();
    negotiate(call, socket, host, port).inspect_err(|_| {
        let _ = connect_unspec(socket);
        let _ = sockopt::socket_error(socket);
    })
}

fn negotiate(call: &Call, socket: &OwnedFd, host: &str, port: u16) -> Result<()> {
    let length = [u8::try_from(host.len()).or(Err(Errno::INVAL))?];
    let request = [&GREETING[..], &CONNECT_BY_NAME, &length, host.as_bytes(), &port.to_be_bytes()];
    send(socket, &request.concat(), SendFlags::DONTWAIT | SendFlags::NOSIGNAL)?;
    let (mut reply, mut filled) = ([0; REPLY_BYTES], 0);
    while filled < REPLY_BYTES {
        match recv(socket, &mut reply[filled..], RecvFlags::DONTWAIT) {
            Err(Errno::AGAIN) => {
                wait_for([Some((socket.as_fd(), PollFlags::IN))], WAITING_STEP)?;
                call.keep_waiting()?;
            }
            Ok((0, _)) | Err(_) => return Err(Errno::CONNREFUSED),
            Ok((count, _)) => filled += count,
        }
    }
    match reply[3] {
        SUCCEEDED => Ok(()),
        HOST_UNREACHABLE => Err(Errno::HOSTUNREACH),
        _ => Err(Errno::CONNREFUSED),
    }
}
