//! The proxy against loopback servers. Every name resolves to 127.0.0.1.

mod opened;

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};

use super::*;

async fn bind() -> (TcpListener, u16) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// Serves each connection with `serve`, and counts them.
async fn server<F>(serve: fn(TcpStream) -> F) -> (u16, Arc<AtomicUsize>)
where
    F: Future<Output = ()> + Send + 'static,
{
    let (listener, port) = bind().await;
    let count = Arc::new(AtomicUsize::new(0));
    let counter = count.clone();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            counter.fetch_add(1, SeqCst);
            tokio::spawn(serve(stream));
        }
    });
    (port, count)
}

async fn echo(mut stream: TcpStream) {
    let (mut from, mut to) = stream.split();
    let _ = tokio::io::copy(&mut from, &mut to).await;
}

/// Answers a request with its own text, and CONNECT with its text and then an echo.
async fn mirror(stream: TcpStream) {
    let mut stream = BufReader::new(stream);
    let mut text = String::new();
    while stream.read_line(&mut text).await.unwrap_or(0) > 0 {
        if !text.ends_with("\r\n\r\n") {
            continue;
        }
        if text.starts_with("CONNECT") {
            stream.write_all(format!("HTTP/1.1 200 OK\r\n\r\n{text}").as_bytes()).await.unwrap();
            return echo(stream.into_inner()).await;
        }
        let length = text.lines().find_map(|line| line.strip_prefix("Content-Length: "));
        let length = length.map_or(0, |length| length.parse().unwrap());
        (&mut stream).take(length).read_to_string(&mut text).await.unwrap();
        let answer = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{text}", text.len());
        stream.write_all(answer.as_bytes()).await.unwrap();
        text.clear();
    }
}

struct Fixture {
    port: u16,
    blocked: Arc<Mutex<Vec<BlockedHost>>>,
    lookups: Arc<AtomicUsize>,
    task: JoinHandle<()>,
}

async fn start(allowed: &str, granted: &str) -> Fixture {
    start_with(allowed, granted, |proxy| proxy).await
}

async fn start_with(allowed: &str, granted: &str, adjust: impl FnOnce(Proxy) -> Proxy) -> Fixture {
    let ceiling = NetworkConfig {
        allowed_domains: allowed.split_whitespace().map(|it| it.parse().unwrap()).collect(),
        ..NetworkConfig::default()
    };
    let grant =
        Grant { hosts: granted.split_whitespace().map(Into::into).collect(), ..Grant::default() };
    let (blocked, lookups) = (Arc::new(Mutex::new(Vec::new())), Arc::new(AtomicUsize::new(0)));
    let (record, counter) = (blocked.clone(), lookups.clone());
    let direct = Upstream::from_variables(|_| None);
    let mut proxy = Proxy::new(&ceiling, &grant, Mode::Workspace, direct, move |host| {
        record.lock().unwrap().push(host);
    });
    proxy.names = Names::new(move |_| {
        counter.fetch_add(1, SeqCst);
        async { Ok(vec![Ipv4Addr::LOCALHOST.into()]) }
    });
    let (listener, port) = bind().await;
    let proxy = Arc::new(adjust(proxy));
    let task = tokio::spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((client, _)) = listener.accept().await {
            connections.spawn(proxy.clone().serve(client));
        }
    });
    Fixture { port, blocked, lookups, task }
}

impl Fixture {
    async fn connect(&self) -> TcpStream {
        TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).await.unwrap()
    }

    /// Sends everything, closes that direction, and reads to the end.
    async fn exchange(&self, request: impl AsRef<[u8]>) -> Vec<u8> {
        let mut stream = self.connect().await;
        let (mut from, mut to) = stream.split();
        let mut answer = Vec::new();
        let send = async {
            let _ = to.write_all(request.as_ref()).await;
            let _ = to.shutdown().await;
        };
        let _ = tokio::join!(send, from.read_to_end(&mut answer));
        answer
    }

    async fn text(&self, request: impl AsRef<[u8]>) -> String {
        String::from_utf8(self.exchange(request).await).unwrap()
    }

    async fn get(&self, url: &str) -> String {
        self.text(format!("GET {url} HTTP/1.1\r\n\r\n")).await
    }

    fn reasons(&self) -> Vec<BlockReason> {
        self.blocked.lock().unwrap().iter().map(|blocked| blocked.reason).collect()
    }
}

fn socks(name: &str, port: u16) -> Vec<u8> {
    [&[5, 1, 0, 5, 1, 0, 3, name.len() as u8], name.as_bytes(), &port.to_be_bytes()].concat()
}

#[tokio::test]
async fn a_request_reaches_its_target_under_the_checked_name() {
    let (port, _) = server(mirror).await;
    let proxy = start("app.test localhost", "app.test").await;
    let answer = proxy
        .text(format!(
            "POST http://App.Test.:{port}?q=1 HTTP/1.1\r\nHost: other.test\r\nX-Kept: 1\r\n\
             Proxy-Authorization: x\r\nConnection: x-hop\r\nX-Hop: 1\r\nContent-Length: 4\r\n\r\nbody"
        ))
        .await;
    assert!(answer.contains("\r\n\r\nPOST /?q=1 HTTP/1.1\r\n"), "{answer}");
    assert!(answer.contains(&format!("Host: app.test:{port}\r\n")), "{answer}");
    assert!(answer.contains("X-Kept: 1") && answer.ends_with("\r\n\r\nbody"), "{answer}");
    assert!(!["other.test", "Proxy-", "Hop"].iter().any(|it| answer.contains(it)), "{answer}");
    assert_eq!(proxy.lookups.load(SeqCst), 1);
}

#[tokio::test]
async fn many_connections_share_one_lookup() {
    let (port, connections) = server(mirror).await;
    let proxy = start("app.test localhost", "app.test").await;
    let url = format!("http://app.test:{port}/");
    for _ in 0..3 {
        tokio::join!(proxy.get(&url), proxy.get(&url));
    }
    assert_eq!((connections.load(SeqCst), proxy.lookups.load(SeqCst)), (6, 1));
}

#[tokio::test]
async fn each_request_of_a_connection_is_checked() {
    let (port, connections) = server(mirror).await;
    let proxy = start("localhost *", "localhost").await;
    let get = |host| format!("GET http://{host}:{port}/ HTTP/1.1\r\n\r\n");
    let answer = proxy.text(["localhost", "localhost", "app.test"].map(get).concat()).await;
    assert_eq!(answer.matches("200 OK").count(), 2, "{answer}");
    assert!(answer.contains("403 Forbidden") && answer.contains("trustedDomains"), "{answer}");
    assert_eq!((connections.load(SeqCst), proxy.lookups.load(SeqCst)), (1, 0));
}

#[tokio::test]
async fn tunnels_carry_early_data_and_half_closes() {
    let (port, _) = server(echo).await;
    let proxy = start(&format!("localhost:{port}"), "*").await;
    let data: Vec<u8> = (0..3_000_000_u32).map(|n| (n % 251) as u8).collect();
    let succeeded = [5, 0, 5, 0, 0, 1, 0, 0, 0, 0, 0, 0];
    for (request, reply) in [
        (
            format!("CONNECT localhost:{port} HTTP/1.1\r\n\r\n").into(),
            &b"HTTP/1.1 200 OK\r\n\r\n"[..],
        ),
        (format!("CONNECT 127.0.0.1:{port} HTTP/1.0\r\n\r\n").into(), b"HTTP/1.0 200 OK\r\n\r\n"),
        (socks("localhost", port), &succeeded),
        ([&[5, 1, 0, 5, 1, 0, 1, 127, 0, 0, 1][..], &port.to_be_bytes()].concat(), &succeeded),
    ] {
        let answer = proxy.exchange([&request[..], &data].concat()).await;
        assert!(answer == [reply, &data].concat(), "{}", request.escape_ascii());
    }
}

#[tokio::test]
async fn a_star_never_reaches_loopback_even_when_the_grant_names_it() {
    let (port, connections) = server(mirror).await;
    let proxy = start("*", "* localhost 127.0.0.1 app.test").await;
    for host in ["localhost", "127.0.0.1", "0x7f.1", "[::ffff:127.0.0.1]", "app.test"] {
        assert!(proxy.get(&format!("http://{host}:{port}/")).await.starts_with("HTTP/1.1 403"));
        let tunnel = proxy.text(format!("CONNECT {host}:{port} HTTP/1.1\r\n\r\n")).await;
        assert!(tunnel.starts_with("HTTP/1.1 403"));
        assert_eq!(proxy.exchange(socks(host, port)).await[3], 2);
    }
    assert_eq!(connections.load(SeqCst), 0);
    let blocked = proxy.blocked.lock().unwrap();
    assert_eq!(blocked.len(), 3);
    assert_eq!(blocked[2].host, format!("app.test:{port}"));
    assert!(blocked[2].remedy.contains("sandbox.network.allowedDomains"));
    assert!(blocked[2].remedy.contains(&format!("adding \"127.0.0.1:{port}\"")));
}

#[tokio::test]
async fn a_person_is_asked_once_for_each_host_inside_the_ceiling() {
    let (port, _) = server(mirror).await;
    let asked = Arc::new(Mutex::new(Vec::new()));
    let record = asked.clone();
    let ask = move |Subject { host, .. }| {
        record.lock().unwrap().push(host.clone());
        async move {
            tokio::task::yield_now().await;
            host.starts_with("yes")
        }
    };
    let proxy = start_with("yes.test no.test localhost", "", |proxy| proxy.asking(ask)).await;
    let get =
        async |name| proxy.get(&format!("http://{name}.test:{port}/")).await[9..12].to_owned();
    assert_eq!(tokio::join!(get("yes"), get("yes")), ("200".into(), "200".into()));
    assert_eq!([get("no").await, get("no").await, get("other").await], ["403"; 3]);
    assert_eq!(*asked.lock().unwrap(), [format!("yes.test:{port}"), format!("no.test:{port}")]);
    assert_eq!(proxy.reasons(), [BlockReason::Rejected, BlockReason::OutsideCeiling]);
}

#[tokio::test]
async fn plan_mode_asks_nobody() {
    let in_plan = |proxy| Proxy { mode: Mode::Plan, ..proxy }.asking(|_| async { true });
    let proxy = start_with("*", "", in_plan).await;
    assert!(proxy.get("http://app.test/").await.contains("plan mode has no network"));
}

async fn start_behind(upstream: String) -> Fixture {
    start_with("* localhost", "*", |proxy| Proxy {
        upstream: Upstream::from_variables(|name| (name == "ALL_PROXY").then(|| upstream.clone())),
        names: Names::new(|_| async { Err(io::Error::other("no such name")) }),
        ..proxy
    })
    .await
}

#[tokio::test]
async fn an_upstream_proxy_carries_all_but_loopback() {
    let (port, _) = server(mirror).await;
    let proxy = start_behind(format!("http://me:pw@127.0.0.1:{port}")).await;
    let plain = proxy.get("http://app.test/a").await;
    assert!(
        plain.contains("GET http://app.test/a ") && plain.contains("Basic bWU6cHc="),
        "{plain}"
    );
    let tunnel = proxy.text("CONNECT app.test:443 HTTP/1.1\r\n\r\nhello").await;
    assert!(tunnel.contains("CONNECT app.test:443 ") && tunnel.contains("Basic bWU6cHc="));
    assert!(tunnel.ends_with("hello"), "{tunnel}");
    let local = proxy.get(&format!("http://localhost:{port}/a")).await;
    assert!(local.contains("GET /a ") && !local.contains("Basic"), "{local}");
}

#[tokio::test]
async fn an_unusable_upstream_proxy_is_not_gone_around() {
    for upstream in ["socks5://me:pw@127.0.0.1:1", "not a url"] {
        let answer = start_behind(upstream.into()).await.get("http://app.test/").await;
        assert!(answer.starts_with("HTTP/1.1 502") && answer.contains("proxy variables"));
        assert!(!answer.contains("pw"));
    }
}

#[tokio::test]
async fn bad_requests_are_refused_with_a_cause() {
    let proxy = start("*", "").await;
    for (line, cause) in [
        ("GET /", "full URL"),
        ("GET https://app.test/", "use CONNECT"),
        ("GET http://app.test:99999/", "port"),
        ("CONNECT app.test", "port"),
        ("CONNECT *:80", "not a host"),
        ("TRACE http://app.test/", "TRACE"),
    ] {
        let answer = proxy.text(format!("{line} HTTP/1.1\r\n\r\n")).await;
        assert!(answer.starts_with("HTTP/1.1 400") && answer.contains(cause), "{line}: {answer}");
    }
    assert_eq!(proxy.exchange([5, 1, 2]).await, [5, 0xff]);
    assert_eq!(proxy.exchange(socks("a\r\nb", 80)).await[3], 1);
    assert_eq!(proxy.exchange([5, 1, 0, 5, 3, 0, 1, 127, 0, 0, 1, 0, 0]).await[3], 7);
}

#[tokio::test]
async fn mangled_requests_neither_panic_nor_get_out() {
    let (port, connections) = server(mirror).await;
    let direct = Upstream::from_variables(|_| None);
    let no_grant = Grant::default();
    let proxy =
        Arc::new(Proxy::new(&NetworkConfig::default(), &no_grant, Mode::Auto, direct, drop));
    let (listener, front) = bind().await;
    let samples = [
        format!("GET http://u@localhost:{port}/ HTTP/1.1\r\nConnection: a, b\r\n\r\n").into(),
        format!("CONNECT [::1]:{port} HTTP/1.1\r\n\r\n").into(),
        socks("127.0.0.1", port),
    ];
    let mut seed = 1_u64;
    let mut random = || {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize
    };
    for mut request in samples.into_iter().cycle().take(600) {
        for _ in 0..=random() % 3 {
            let at = random() % request.len();
            request[at] = random() as u8;
        }
        let mut client = TcpStream::connect((Ipv4Addr::LOCALHOST, front)).await.unwrap();
        client.write_all(&request).await.unwrap();
        client.shutdown().await.unwrap();
        proxy.clone().serve(listener.accept().await.unwrap().0).await;
    }
    assert_eq!(connections.load(SeqCst), 0);
}

#[tokio::test]
async fn tunnels_end_with_the_command() {
    let (port, _) = server(echo).await;
    let proxy = start("localhost", "*").await;
    let mut tunnel = proxy.connect().await;
    tunnel.write_all(&socks("localhost", port)).await.unwrap();
    tunnel.read_exact(&mut [0; 12]).await.unwrap();
    proxy.task.abort();
    assert_eq!(tunnel.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn a_mirror_is_reached_under_its_other_names_while_it_is_granted() {
    for (granted, host, is_reached) in [
        ("*", "files.test:443", true),
        ("*", "files.test:22", false),
        ("*", "wiki.test:443", false),
        ("files.test", "files.test:443", false),
    ] {
        let allowed_domains = ["*", "mirror.test:443"].map(|it| it.parse().unwrap()).into();
        let ceiling = NetworkConfig { allowed_domains, ..NetworkConfig::default() };
        let grant = Grant { hosts: vec![granted.into()], ..Grant::default() };
        let direct = Upstream::from_variables(|_| None);
        let proxy = Proxy::new(&ceiling, &grant, Mode::Workspace, direct, drop).on_network(
            |name| {
                Ok(vec![Ipv4Addr::new(10, 0, 0, if name == "wiki.test" { 2 } else { 1 }).into()])
            },
            |_, _| unreachable!(),
        );
        assert_eq!(proxy.would_reach(&host.parse().unwrap()).await.is_ok(), is_reached, "{host}");
    }
}

#[tokio::test]
async fn a_mirror_that_is_not_granted_is_asked_about_under_its_own_name() {
    for approves_mirror in [true, false] {
        let allowed_domains = ["*", "mirror.test:443"].map(|it| it.parse().unwrap()).into();
        let ceiling = NetworkConfig { allowed_domains, ..NetworkConfig::default() };
        let grant = Grant { hosts: vec!["files.test".into()], ..Grant::default() };
        let direct = Upstream::from_variables(|_| None);
        let proxy = Proxy::new(&ceiling, &grant, Mode::Workspace, direct, drop)
            .on_network(|_| Ok(vec![Ipv4Addr::new(10, 0, 0, 1).into()]), |_, _| unreachable!())
            .asking(move |it| async move { approves_mirror && it.host == "mirror.test:443" });
        let outcome = proxy.would_reach(&"files.test:443".parse().unwrap()).await;
        assert_eq!(outcome.is_ok(), approves_mirror);
        assert!(outcome.err().is_none_or(|why| why.contains("blocked mirror.test:443")));
    }
}
