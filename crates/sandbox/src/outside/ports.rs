//! Forwards a port of the host's loopback to the command that has bound it.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use shellvet_host::protocol::{Violation, ViolationKind};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;

use super::keeper::Keeper;

pub async fn open(port: u16) -> Result<TcpListener, Violation> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
        Violation::new(
            ViolationKind::Network,
            format!("localhost:{port}"),
            format!("Port {port} can't be exposed on the host: {error}."),
            "Use another port of sandbox.network.exposePorts.",
        )
    })
}

pub async fn forward(listener: TcpListener, port: u16, keeper: Arc<Keeper>) -> io::Result<()> {
    let mut relays = JoinSet::new();
    loop {
        let (outside, _) = listener.accept().await?;
        while relays.try_join_next().is_some() {}
        relays.spawn(lead_in(outside, port, keeper.clone()));
    }
}

async fn lead_in(mut outside: TcpStream, port: u16, keeper: Arc<Keeper>) -> io::Result<()> {
    let loopbacks = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()];
    for (socket, address) in keeper.sockets().await?.into_iter().zip(loopbacks) {
        let socket = std::net::TcpStream::from(socket);
        socket.set_nonblocking(true)?;
        if let Ok(mut inside) =
            TcpSocket::from_std_stream(socket).connect((address, port).into()).await
        {
            inside.set_nodelay(true).and(outside.set_nodelay(true))?;
            return copy_bidirectional(&mut outside, &mut inside).await.map(drop);
        }
    }
    Ok(())
}
