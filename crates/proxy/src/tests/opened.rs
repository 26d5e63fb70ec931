//! Tunnels that the proxy opens, to a TLS server that answers each request with its own text.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use shellvet_policy::Config;

use super::*;
use crate::secret::{Scrubber, Secret};

const VALUE: &str = "real/value+0123456789";
const STAND_IN: &str = "shellvet_stand_in_0123";
const POLICY: &str = r#"
[[sandbox.credentials]]
host = "api.test"
env = ["TOKEN"]
requests = ["GET /v1/**", "POST /graphql query"]
[[sandbox.network.rules]]
host = "files.test"
requests = ["GET /public/**"]"#;

/// The server's, the proxy's and the client's. Each trusts the one before.
static AUTHORITIES: LazyLock<[Arc<Authority>; 3]> = LazyLock::new(|| {
    let trusting = |other: &Authority| {
        let (file, own) = (tempfile::NamedTempFile::new().unwrap(), &other.trusted()[0]);
        let own = BASE64_STANDARD.encode(own);
        let pem = format!("-----BEGIN CERTIFICATE-----\n{own}\n-----END CERTIFICATE-----\n");
        std::fs::write(&file, pem).unwrap();
        Arc::new(Authority::new(&[file.path().into()]).unwrap())
    };
    let server = Arc::new(Authority::new(&[]).unwrap());
    let proxy = trusting(&server);
    [server, proxy.clone(), trusting(&proxy)]
});

struct Opened {
    proxy: Fixture,
    port: u16,
    /// The heads that the server got.
    heard: Arc<Mutex<String>>,
}

/// The server has a certificate for `name`, and also acts as the upstream proxy that leads to it.
async fn open(name: &'static str, adjust: impl FnOnce(Proxy, u16) -> Proxy) -> Opened {
    let ((listener, port), heard) = (bind().await, Arc::new(Mutex::new(String::new())));
    let record = heard.clone();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(answer(stream, name, record.clone()));
        }
    });
    let config = Config::from_toml(POLICY).unwrap().sandbox;
    let entry = &config.all_credentials().unwrap()[0];
    let credential =
        Credential::new(entry, vec![STAND_IN.into()], None, || ready(Ok(VALUE.into())));
    let proxy = start_with("api.test files.test localhost", "*", |mut proxy| {
        proxy.inspection.rules = config.network.rules;
        adjust(proxy.opening(AUTHORITIES[1].clone(), vec![credential]), port)
    });
    Opened { proxy: proxy.await, port, heard }
}

async fn head(stream: &mut (impl AsyncReadExt + Unpin)) -> io::Result<String> {
    let mut text = String::new();
    while !text.ends_with("\r\n\r\n") {
        text.push(stream.read_u8().await?.into());
    }
    Ok(text)
}

async fn body(stream: &mut (impl AsyncReadExt + Unpin), head: &str) -> String {
    let length = head
        .lines()
        .find_map(|it| it.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut text = String::new();
    stream.take(length.unwrap_or(0)).read_to_string(&mut text).await.unwrap();
    text
}

async fn answer(mut stream: TcpStream, name: &str, heard: Arc<Mutex<String>>) -> io::Result<()> {
    let mut first = [0];
    stream.peek(&mut first).await?;
    if first == *b"C" {
        let asked = head(&mut stream).await?;
        heard.lock().unwrap().push_str(&asked);
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    }
    let mut stream = AUTHORITIES[0].accept(&name.parse().unwrap(), Box::new(stream)).await?;
    loop {
        let text = head(&mut stream).await?;
        body(&mut stream, &text).await;
        heard.lock().unwrap().push_str(&text);
        let reply = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{text}", text.len());
        stream.write_all(reply.as_bytes()).await?;
    }
}

impl Opened {
    /// The replies to `requests`, all sent on one connection. `HOST` stands for the host.
    async fn send(&self, name: &str, requests: &[&str]) -> Vec<String> {
        let (host, mut stream) = (format!("{name}:{}", self.port), self.proxy.connect().await);
        stream.write_all(format!("CONNECT {host} HTTP/1.1\r\n\r\n").as_bytes()).await.unwrap();
        assert!(head(&mut stream).await.unwrap().starts_with("HTTP/1.1 200"));
        let mut stream =
            AUTHORITIES[2].connect(&host.parse().unwrap(), Box::new(stream)).await.unwrap();
        let mut replies = Vec::new();
        for request in requests {
            let (request, content) = request.split_once("\n\n").unwrap_or((request, ""));
            let (line, headers) = request.split_once('\n').unwrap_or((request, "Host: HOST"));
            let headers = headers.replace("HOST", &host).replace('\n', "\r\n");
            let length = content.len();
            let text = format!(
                "{line} HTTP/1.1\r\n{headers}\r\nContent-Length: {length}\r\n\r\n{content}"
            );
            stream.write_all(text.replace("STAND_IN", STAND_IN).as_bytes()).await.unwrap();
            let head = head(&mut stream).await.unwrap();
            replies.push(body(&mut stream, &head).await);
        }
        replies
    }

    fn heard(&self) -> String {
        self.heard.lock().unwrap().clone()
    }
}

#[tokio::test]
async fn a_stand_in_is_swapped_on_the_way_out_and_the_value_masked_on_the_way_back() {
    let opened = open("api.test", |proxy, _| proxy).await;
    let basic = |password| BASE64_STANDARD.encode(format!("me:{password}"));
    let with_basic = format!("GET /v1/b\nHost: HOST\nAuthorization: basic {}", basic(STAND_IN));
    let with_key =
        "GET /v1/a\nHost: HOST\nX-Api-Key: STAND_IN\nRange: bytes=0-9\nX-HTTP-Method: PUT";
    let replies = opened.send("api.test", &[with_key, &with_basic, "DELETE /other"]).await.concat();
    let heard = opened.heard();
    assert!(
        heard.contains(&format!("X-Api-Key: {VALUE}")) && heard.contains(&basic(VALUE)),
        "{heard}"
    );
    assert!(heard.contains("DELETE /other") && !heard.contains("Range") && !heard.contains("PUT"));
    assert!(replies.contains(&format!("X-Api-Key: {}\r\n", "*".repeat(VALUE.len()))), "{replies}");
    assert!(replies.contains("Basic bWU6****"), "{replies}");
    assert_eq!(opened.proxy.reasons(), []);
}

#[tokio::test]
async fn a_stand_in_anywhere_else_is_refused() {
    let login = "\nHost: HOST\nAuthorization: Bearer STAND_IN";
    for (name, request) in [
        ("api.test", format!("POST /v1/a{login}")),
        ("api.test", format!("GET /v1/%2e%2e/admin{login}")),
        ("api.test", "GET /v1/a\nHost: HOST\nUser-Agent: STAND_IN".into()),
        ("api.test", "GET /v1/a?key=STAND_IN".into()),
        ("api.test", format!("POST /graphql{login}\n\n{}", r#"{"query":"{a} mutation M{b}"}"#)),
        ("api.test", format!("POST /graphql?query=x{login}\n\n{}", r#"{"query":"{a}"}"#)),
        ("files.test", format!("GET /public/a{login}")),
    ] {
        let opened = open(name, |proxy, _| proxy).await;
        let replies = opened.send(name, &[&request]).await;
        assert!(replies[0].contains("stand-in for TOKEN"), "{request}: {replies:?}");
        assert_eq!(
            (opened.heard(), opened.proxy.reasons()),
            ("".into(), vec![BlockReason::Request])
        );
    }
    let opened = open("api.test", |proxy, _| proxy).await;
    let query = format!("POST /graphql{login}\n\n{}", r#"{"query":"query Q { a }"}"#);
    opened.send("api.test", &[&query]).await;
    assert!(opened.heard().contains(VALUE));

    // Plain HTTP is good enough for loopback alone.
    let port = server(mirror).await.0;
    let plain = format!("GET http://api.test:{port}/v1/a HTTP/1.1\r\nX-Token: {STAND_IN}\r\n\r\n");
    assert!(opened.proxy.text(plain).await.starts_with("HTTP/1.1 403"));
}

#[tokio::test]
async fn each_request_meets_the_rules_and_names_the_tunnels_host() {
    for (request, refusal) in [
        ("PUT /public/a", "no rule"),
        ("GET /public/../private", "no rule"),
        ("GET /public/..%2fprivate", "no rule"),
        ("GET /public/a\nHost: api.test", "another host"),
        ("GET /public/a\nHost: HOST\nHost: api.test", "another host"),
        ("GET https://api.test/public/a", "another host"),
        ("CONNECT files.test:22", "another host"),
    ] {
        let opened = open("files.test", |proxy, _| proxy).await;
        let replies = opened.send("files.test", &["GET /x/../%70ublic/a?q=/..", request]).await;
        assert!(replies[0].starts_with("GET /public/a?q=/.. "), "{replies:?}");
        assert!(replies[1].contains(refusal), "{request}: {replies:?}");
        assert_eq!(opened.heard().matches("HTTP/1.1").count(), 1);
    }
}

#[tokio::test]
async fn an_approval_is_for_one_method_and_path() {
    let ask = |subject: Subject| ready(subject.request.as_deref() == Some("PUT /a"));
    let opened = open("files.test", |proxy, _| proxy.asking(ask)).await;
    let replies = opened.send("files.test", &["PUT /a", "PUT /b"]).await;
    assert!(
        replies[0].starts_with("PUT /a") && replies[1].contains("didn't approve"),
        "{replies:?}"
    );
}

#[tokio::test]
async fn a_host_is_verified_also_through_an_upstream_proxy() {
    let request = ["GET /v1/a\nHost: HOST\nX-Token: STAND_IN"];
    let behind = |mut proxy: Proxy, port| {
        let url = format!("http://127.0.0.1:{port}");
        proxy.upstream =
            Upstream::from_variables(|name| (name == "https_proxy").then(|| url.clone()));
        proxy
    };
    let opened = open("api.test", behind).await;
    opened.send("api.test", &request).await;
    assert!(opened.heard().starts_with("CONNECT api.test") && opened.heard().contains(VALUE));

    for opened in [open("other.test", behind).await, open("other.test", |proxy, _| proxy).await] {
        assert!(opened.send("api.test", &request).await[0].contains("can't be verified"));
        assert!(!opened.heard().contains(VALUE));
    }
}

#[tokio::test]
async fn other_protocols_pass_a_host_with_a_credential_but_not_one_with_rules() {
    let (opened, (port, _)) = (open("api.test", |proxy, _| proxy).await, server(echo).await);
    for (name, passes) in [("api.test", true), ("files.test", false)] {
        let answer =
            opened.proxy.exchange([socks(name, port), b"SSH-2.0-a\r\n".into()].concat()).await;
        assert_eq!(answer.ends_with(b"SSH-2.0-a\r\n"), passes, "{name}");
    }
    assert_eq!(opened.proxy.reasons(), [BlockReason::Request]);
}

#[test]
fn a_secret_is_masked_wherever_a_stream_is_cut() {
    let mut scrubber = Scrubber::default();
    scrubber.secrets.push(Arc::new(Secret::new(VALUE, None).unwrap()));
    let encoded = ["", "a", "ab"].map(|before| BASE64_STANDARD.encode(format!("{before}{VALUE}!")));
    let text = format!("rre {VALUE} real%2Fvalue%2B0123456789 {} re", encoded.join(" "));
    let whole = scrubber.masked(text.as_bytes()).unwrap();
    let left = String::from_utf8_lossy(&whole).replace('*', "");
    assert_eq!(left, "rre   IQ== YXSE= YWJkh re");
    for size in 1..text.len() {
        let pieces = text.as_bytes().chunks(size).map(|it| scrubber.push(it.to_vec().into()));
        let mut seen = pieces.collect::<Vec<_>>().concat();
        seen.extend(scrubber.end());
        assert_eq!(seen, whole, "pieces of {size}");
    }
    assert_eq!(scrubber.push("data: re\n\n".into()), "data: re\n\n");
    assert!(Secret::new("short", None).is_err() && Secret::new("two\nlines of it", None).is_err());
}
