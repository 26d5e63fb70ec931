//! The proxy's HTTP, CONNECT and SOCKS5. The input is what a client sends and, after `<<<<`, what
//! any server answers. A server that was sent the secret puts it in the place of each `$`.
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
use shellvet_proxy::{Authority, BlockedHost, Credential, Proxy, Upstream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};

const POLICY: &str = r#"
[sandbox.network]
allowedDomains = ["*", "localhost:8080"]
rules = [{ host = "*:81", requests = ["GET /public/**", "POST /graphql query"] }]
deniedDomains = ["denied.test", "*.denied.test", "8.8.4.4", "*:25"]
[[sandbox.credentials]]
host = "localhost:8080"
env = ["TOKEN"]
requests = ["GET /v1/**", "POST /graphql query"]
"#;
const SECRET: &str = "r3al-5ecret-va1ue";
const STAND_IN: &str = "shellvet_stand_in_0";

static AUTHORITY: LazyLock<Arc<Authority>> = LazyLock::new(|| Authority::new(&[]).unwrap().into());

static CONFIG: LazyLock<Config> = LazyLock::new(|| Config::from_toml(POLICY).unwrap());
static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());

libfuzzer_sys::fuzz_target!(init: shellvet_fuzz::confine(), |data: &[u8]| {
    let (request, answer) = match data.windows(4).position(|bytes| bytes == b"<<<<") {
        Some(at) => (&data[..at], &data[at + 4..]),
        None => (data, &[][..]),
    };
    // The fuzzer learns the secret from comparisons.
    if !has(data, &SECRET[..4]) {
        RUNTIME.block_on(exchange(request, answer.into()));
    }
});

async fn exchange(request: &[u8], answer: Arc<[u8]>) {
    let grant = Grant { hosts: vec!["*".into()], ..Grant::default() };
    let direct = Upstream::from_variables(|_| None);
    let report = |blocked: BlockedHost| {
        let is_visible = |text: &String| text.bytes().all(|it| it.is_ascii_graphic() || it == b' ');
        assert!(is_plain(&blocked.host) && blocked.request.iter().all(is_visible), "{blocked:?}");
        assert!(!format!("{blocked:?}").contains(SECRET), "{blocked:?}");
    };
    let entry = &CONFIG.sandbox.all_credentials().unwrap()[0];
    let credential =
        Credential::new(entry, vec![STAND_IN.into()], None, async || Ok(SECRET.into()));
    let proxy = Proxy::new(&CONFIG.sandbox.network, &grant, Mode::Workspace, direct, report)
        .opening(AUTHORITY.clone(), vec![credential])
        .on_network(resolve, move |addresses, port| connect(addresses, port, answer.clone()));
    let (mut client, served) = pair();
    let talk = async {
        let _ = client.write_all(request).await;
        let _ = client.shutdown().await;
        let mut seen = Vec::new();
        let _ = client.read_to_end(&mut seen).await;
        assert!(!has(&seen, SECRET), "the client saw the secret");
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
        let is_named = port == 8080 && address.to_canonical().is_loopback();
        assert!(is_named || !is_forbidden(address.to_canonical()), "dialled {address}");
    }
    if port == 1 {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    let (mut server, dialled) = pair();
    let is_local = addresses.iter().all(IpAddr::is_loopback);
    tokio::spawn(async move {
        let mut first = Vec::with_capacity(1 << 16);
        server.read_buf(&mut first).await?;
        let knows_secret = has(&first, SECRET);
        assert!(!knows_secret || is_local && is_listed(&first, "GET /v1/"), "the secret strayed");
        assert!(port != 81 || first.is_empty() || is_listed(&first, "GET /public/"), "past a rule");
        let pieces: Vec<_> = answer.split(|byte| knows_secret && *byte == b'$').collect();
        server.write_all(&pieces.join(SECRET.as_bytes())).await?;
        server.shutdown().await?;
        server.read_to_end(&mut Vec::new()).await
    });
    Ok(dialled)
}

/// By the text that the server got, not by the proxy's own patterns.
fn is_listed(request: &[u8], start: &str) -> bool {
    let text = String::from_utf8_lossy(request);
    let path = text.split([' ', '?']).nth(1).unwrap_or_default().to_ascii_lowercase();
    let path = path.replace("%2e", ".").replace("%2f", "/").replace("%5c", "\\");
    let climbs = path.split(['/', '\\']).any(|name| name == "..");
    text.starts_with(start) && !climbs || text.starts_with("POST /graphql ")
}

fn has(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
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
