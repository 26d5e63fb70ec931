//! Joins a client to the host that it asked for, and opens the tunnel if a rule or credential
//! names that host.

use std::io;

use tokio::io::AsyncReadExt;

use super::blocked::RequestFault;
use super::relay::{End, relay};
use super::server::Dialled;
use super::tunnel::Tunnel;
use super::{Proxy, http};

/// The first byte of a TLS handshake.
const TLS: u8 = 0x16;

impl Tunnel {
    pub async fn join(self, proxy: &Proxy, mut client: End) -> io::Result<()> {
        let host = &self.target.host.clone();
        if !proxy.inspection.concerns(host) {
            return relay(client, self.server).await;
        }
        if client.early.is_empty() && self.server.early.is_empty() {
            let (mut ours, mut theirs) = (Vec::with_capacity(2048), [0]);
            // In some protocols the server speaks first.
            tokio::select! {
                biased;
                read = client.stream.read_buf(&mut ours) => if read? == 0 { return Ok(()) },
                read = self.server.stream.peek(&mut theirs) => if read? == 0 { return Ok(()) },
            }
            client.early = ours.into();
        }
        let is_tls = client.early.first() == Some(&TLS);
        let authority = proxy.authority.as_ref().filter(|_| is_tls);
        let client = match authority {
            Some(authority) => {
                authority.accept(host, client.into_stream()).await.inspect_err(|it| {
                    // A client that merely hangs up has nothing to be told.
                    if it.kind() == io::ErrorKind::InvalidData {
                        proxy.block_request(host, None, RequestFault::Handshake(it.to_string()));
                    }
                })?
            }
            None if starts_request(&client.early) => client.into_stream(),
            None if proxy.inspection.narrows(host) => {
                proxy.block_request(host, None, RequestFault::NotHttp);
                return Ok(());
            }
            None => return relay(client, self.server).await,
        };
        http::serve_opened(proxy, client, self.target, is_tls, Dialled::new(self.server)).await
    }
}

/// Whether `bytes` could be the start of `METHOD /`, or of a method and a full URL.
fn starts_request(bytes: &[u8]) -> bool {
    let method = bytes.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
    method > 0 && matches!(&bytes[method..], [] | [b' '] | [b' ', b'/' | b'h' | b'*', ..])
}
