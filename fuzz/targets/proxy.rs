//! The proxy's HTTP, CONNECT and SOCKS5. The input is what a client sends and, after `<<<<`, what
//! any server answers.
//!
//! Lookups and connections are stand-ins, and each stream is an unnamed socket pair.

#![no_main]

use std::io;
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use shellvet_policy::{Config, Grant, Mode};
use shellvet_runner::proxy::{BlockedHost, Proxy, Upstream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};

const POLICY: &str = r#"
[sandbox.network]
allowedDomains = ["*"]
deniedDomains = ["denied.test", "*.denied.test", "8.8.4.4", "*:25"]
"#;

static CONFIG: LazyLock<Config> = LazyLock::new(|| Config::from_toml(POLICY).unwrap());
static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());

libfuzzer_sys::fuzz_target!(init: shellvet_fuzz::confine(), |data: &[u8]| {
    let (request, answer) = match data.windows(4).position(|bytes| bytes == b"<<<<") {
        Some(at) => (&data[..at], &data[at + 4..]),
        None => (data, &[][..]),
    };
    RUNTIME.block_on(exchange(request, answer.into()));
});

async fn exchange(request: &[u8], answer: Arc<[u8]>) {
    let grant = Grant { hosts: vec!["*".into()], ..Grant::default() };
    let direct = Upstream::from_variables(|_| None);
    let report = |blocked: BlockedHost| assert!(is_plain(&blocked.host), "{blocked:?}");
    let proxy = Proxy::new(&CONFIG.sandbox.network, &grant, Mode::Workspace, direct, report)
        .on_network(resolve, move |addresses, port| connect(addresses, port, answer.clone()));
    let (mut client, served) = pair();
    let talk = async {
        let _ = client.write_all(request).await;
        let _ = client.shutdown().await;
        let _ = client.read_to_end(&mut Vec::new()).await;
    };
    let both = async { tokio::join!(Arc::new(proxy).serve(served), talk) };
    tokio::time::timeout(Duration::from_secs(60), both).await.expect("it ends when its peers have");
}

fn resolve(name: &str) -> io::Result<Vec<IpAddr>> {
    let labels = format!(".{}", name.trim_end_matches('.').to_ascii_lowercase());
    assert!(!labels.ends_with(".denied.test"), "looked up the denied {name:?}");
    assert!(is_plain(name), "looked up {name:?}");
    let found: &[&str] = match name.bytes().next() {
        Some(b'l') => &["127.0.0.1", "::1"],
        Some(b'm') => &["10.0.0.1", "8.8.8.8", "8.8.4.4", "::ffff:127.0.0.1"],
        Some(b'n') => return Err(io::ErrorKind::NotFound.into()),
        _ => &["8.8.8.8"],
    };
    Ok(found.iter().map(|address| address.parse().unwrap()).collect())
}

fn connect(addresses: &[IpAddr], port: u16, answer: Arc<[u8]>) -> io::Result<TcpStream> {
    assert_ne!(port, 25, "dialled a denied port");
    for address in addresses {
        assert!(!is_forbidden(address.to_canonical()), "dialled {address}");
    }
    if port == 1 {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    let (mut server, dialled) = pair();
    tokio::spawn(async move {
        server.read_u8().await?;
        server.write_all(&answer).await?;
        server.shutdown().await?;
        server.read_to_end(&mut Vec::new()).await
    });
    Ok(dialled)
}

/// By the standard library's account of addresses, not the proxy's own.
fn is_forbidden(address: IpAddr) -> bool {
    address.is_loopback()
        || address.is_unspecified()
        || address.is_multicast()
        || match address {
            IpAddr::V4(v4) => v4.is_private() || v4.is_link_local() || v4.octets() == [8, 8, 4, 4],
            IpAddr::V6(v6) => v6.is_unique_local() || v6.is_unicast_link_local(),
        }
}

fn is_plain(host: &str) -> bool {
    host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:[]".contains(&byte))
}

/// The proxy only reads, writes, peeks and shuts down, which any stream socket does.
fn pair() -> (TcpStream, TcpStream) {
    let adopt = |end: UnixStream| {
        end.set_nonblocking(true).unwrap();
        TcpStream::from_std(OwnedFd::from(end).into()).unwrap()
    };
    let (left, right) = UnixStream::pair().unwrap();
    (adopt(left), adopt(right))
}
