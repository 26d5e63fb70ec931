//! The proxy, as the sandbox wires it in. Every server here is on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use crate::scene::{Scene, Web, each_user};
use crate::serve::Serve;

/// A server on the host that the policy's ceiling names.
fn allowed_server(scene: &Scene) -> (Web, String) {
    scene.host("mkdir ~/web; echo hello > ~/web/page");
    let web = Web::serve(scene.home.join("web"));
    let host = format!("localhost:{}", web.port);
    scene.policy(&format!("[sandbox.network]\nallowedDomains = ['{host}']"));
    (web, host)
}

/// Directly, and through each kind of proxy.
const WAYS: [&str; 4] = [
    "",
    "--noproxy '' -x $http_proxy",
    "--noproxy '' -px $http_proxy",
    "--noproxy '' -x $ALL_PROXY",
];

#[test]
fn a_host_needs_the_grant() {
    each_user(|scene| {
        let (web, host) = allowed_server(scene);
        for way in WAYS {
            let fetch = scene.opaque(&format!("curl -fsS {way} http://{host}/page"));
            let seen = web.requests.lock().unwrap().len();
            let ran = scene.run_with(&[], &fetch);
            assert!(ran.code() != 0 && ran.blocked("network") == [&host], "{way}: {ran:?}");
            assert_eq!(web.requests.lock().unwrap().len(), seen);
            assert_eq!(scene.run_with(&["--host", &host], &fetch).clean(), "hello\n", "{way}");
        }
    });
}

#[test]
fn a_wildcard_never_reaches_the_hosts_loopback() {
    each_user(|scene| {
        let web = Web::serve(scene.home.clone());
        for way in WAYS {
            let fetch =
                scene.opaque(&format!("curl -fsS {way} http://127.0.0.1:{}/.gitconfig", web.port));
            let ran = scene.run_with(&["--mode", "yolo"], &fetch);
            assert!(ran.code() != 0 && ran.blocked("network").len() == 1, "{ran:?}");
        }
        assert!(web.requests.lock().unwrap().is_empty());
        if !crate::scene::is_landlock() {
            assert_eq!(
                scene.works("tail -n +3 /proc/net/dev | grep -c -e lo: -e eth -e en"),
                "1\n"
            );
        }
    });
}

#[test]
fn one_command_cannot_borrow_anothers_grant() {
    each_user(|scene| {
        let (web, host) = allowed_server(scene);
        let mut serve = Serve::start(scene);
        let lender =
            scene.opaque(&format!("export -p > /tmp/lent; curl -fsS {host}/page; sleep 600"));
        let job = serve
            .call(json!({ "command": lender, "hosts": [host], "runInBackground": true }))
            .0["job"]
            .take();
        assert_eq!(
            serve.request("jobOutput", json!({ "job": job, "wait": 60_000 }))["output"]["stdout"],
            "hello\n"
        );
        let borrower = scene.opaque(&format!(
            ". /tmp/lent; grep -c ' 0A ' /proc/net/tcp || true; curl -fsS {} {host}/page",
            WAYS[1]
        ));
        let ran = serve.run(&borrower);
        assert_eq!(ran.blocked("network"), [&*host]);
        // With Landlock, the host's listeners are listed too.
        assert!(
            ran.stdout() == "0\n" || crate::scene::is_landlock() && !ran.stdout().contains("hello")
        );
        assert_eq!(web.requests.lock().unwrap().len(), 1);
    });
}

#[test]
fn a_host_outside_the_grant_can_be_asked_about() {
    each_user(|scene| {
        let (web, host) = allowed_server(scene);
        let mut serve = Serve::start(scene);
        let params = json!({ "call": { "command": scene.opaque(&format!("curl -fsS {host}/page")) }, "askHosts": true });
        for approve in [true, false] {
            let id = serve.begin("run", params.clone());
            let asked = serve.until(id, "hostAsk");
            assert_eq!((&asked["host"], &asked["port"]), (&json!("localhost"), &json!(web.port)));
            serve.request("answer", json!({ "question": asked["question"], "approve": approve }));
            assert_eq!(serve.result(id).stdout() == "hello\n", approve);
        }
        let id = serve.begin("run", params);
        assert_eq!(serve.next(id)["result"]["violations"][0]["target"], host);
    });
}

#[test]
fn an_upstream_proxy_is_honoured() {
    each_user(|scene| {
        scene.policy("[sandbox.network]\ntrustedDomains = ['app.example.com']");
        // In a network of the test's own, where nothing but loopback exists.
        let script = scene.python(
            "import fcntl, os, socket, struct, subprocess\nfcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1))\n\
             upstream = socket.create_server(('127.0.0.1', 8080)); upstream.settimeout(60); os.environ['http_proxy'] = 'http://127.0.0.1:8080'\n\
             run = subprocess.Popen(['shellvet', 'run', '-y', 'curl -s app.example.com/page'])\n\
             client = upstream.accept()[0]; print(client.recv(999).split()[1].decode(), flush=True)\n\
             client.sendall(b'HTTP/1.1 200 OK\\r\\nContent-Length: 2\\r\\n\\r\\nup'); run.wait()",
        );
        assert_eq!(
            scene.host(&format!("unshare -Urn {script}")),
            "http://app.example.com/page\nup"
        );
    });
}

#[test]
fn a_dev_server_is_reached_by_the_next_command_and_on_an_exposed_port() {
    each_user(|scene| {
        // Below the ephemeral range, so that nothing takes it meanwhile.
        let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
        let port = (20_000 + (std::process::id() % 5000) as u16..30_000).find(is_free).unwrap();
        scene.policy(&format!("[sandbox.network]\nexposePorts = [{port}]"));
        let mut serve = Serve::start(scene);
        let server = format!(
            "node -e \"require('http').createServer((q, r) => r.end('dev')).listen({port}, 'localhost', () => console.log('up'))\""
        );
        let (job, _) = serve.job(&scene.opaque(&server));
        assert_eq!(serve.run(&scene.opaque(&format!("curl -fsS localhost:{port}"))).clean(), "dev");
        let (mut browser, mut page) =
            (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
        browser.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
        browser.read_to_string(&mut page).unwrap();
        assert!(page.ends_with("dev"));
        serve.request("stopJob", json!({ "job": job }));
        crate::scene::eventually("the port closes", || {
            TcpStream::connect(("127.0.0.1", port)).is_err()
        });
    });
}
