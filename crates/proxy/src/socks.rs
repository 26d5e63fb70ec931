//! SOCKS5 (RFC 1928): CONNECT only, with no login.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::tunnel::Tunnel;
use super::{Failure, Proxy, Target};

pub(crate) const VERSION: u8 = 5;
const NO_LOGIN: u8 = 0;
const NO_ACCEPTABLE_METHOD: u8 = 0xff;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const DOMAIN: u8 = 3;
const IPV6: u8 = 4;

enum Reply {
    Succeeded = 0,
    Failed = 1,
    NotAllowed = 2,
    HostUnreachable = 4,
    ConnectionRefused = 5,
    CommandNotSupported = 7,
    AddressTypeNotSupported = 8,
}

pub(crate) async fn serve(proxy: &Proxy, mut client: TcpStream) -> io::Result<()> {
    let [_version] = read(&mut client).await?;
    if !read_counted(&mut client).await?.contains(&NO_LOGIN) {
        return client.write_all(&[VERSION, NO_ACCEPTABLE_METHOD]).await;
    }
    client.write_all(&[VERSION, NO_LOGIN]).await?;

    let [version, command, _reserved, address_type] = read(&mut client).await?;
    let name = match address_type {
        IPV4 => Ipv4Addr::from(read::<4>(&mut client).await?).to_string(),
        IPV6 => Ipv6Addr::from(read::<16>(&mut client).await?).to_string(),
        DOMAIN => String::from_utf8_lossy(&read_counted(&mut client).await?).into_owned(),
        _ => return reply(&mut client, Reply::AddressTypeNotSupported).await,
    };
    let port = client.read_u16().await?;
    if (version, command) != (VERSION, CONNECT) {
        return reply(&mut client, Reply::CommandNotSupported).await;
    }
    let refusal = match async { Tunnel::open(proxy, Target::new(&name, port)?).await }.await {
        Ok(tunnel) => {
            reply(&mut client, Reply::Succeeded).await?;
            return tunnel.join(proxy, client.into()).await;
        }
        Err(Failure::BadRequest(_)) => Reply::Failed,
        Err(Failure::Blocked(_)) => Reply::NotAllowed,
        Err(Failure::Unreachable(_, cause)) => match cause.kind() {
            io::ErrorKind::ConnectionRefused => Reply::ConnectionRefused,
            _ => Reply::HostUnreachable,
        },
    };
    reply(&mut client, refusal).await
}

async fn read<const N: usize>(client: &mut TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    client.read_exact(&mut bytes).await.map(|_| bytes)
}

async fn read_counted(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await.map(|_| bytes)
}

/// The bound address is left as zeros: the host's own is none of the command's business.
async fn reply(client: &mut TcpStream, reply: Reply) -> io::Result<()> {
    client.write_all(&[VERSION, reply as u8, 0, IPV4, 0, 0, 0, 0, 0, 0]).await
}
