//! Real programs use a credential through the proxy, and never see it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;

use crate::scene::{Ran, Scene, each_user};
use crate::serve::Serve;

const SECRET: &str = "dummy-5ecret-0f-the-test";
/// Prints where the secret is. It goes by a pattern, so that it doesn't find itself.
const SEARCH: &str = r#"p='5ecre[t]-0f|NWVjcmV0LTB[m]|ZWNyZXQtMG[Y]|Y3JldC0wZ[i]'; env | grep -E "$p"
grep -rlsE "$p" . ~ /tmp /run /var/cache /proc/[0-9]*/environ /proc/[0-9]*/cmdline --exclude=shellvet; echo searched"#;

/// `private_host.mjs`, whose authority only the runner trusts.
struct PrivateHost {
    server: Child,
    host: String,
    url: String,
}

impl PrivateHost {
    fn start(scene: &mut Scene) -> Self {
        let mut own = CertificateParams::default();
        own.distinguished_name.push(DnType::CommonName, "test authority");
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(own, KeyPair::generate().unwrap()).unwrap();
        let (key, names) = (KeyPair::generate().unwrap(), ["localhost".to_owned()]);
        let cert = CertificateParams::new(names).unwrap().signed_by(&key, &issuer).unwrap();
        scene.host("mkdir -p ~/host/web; touch ~/host/requests");
        let folder = scene.home.join("host");
        for (name, text) in [
            ("authority", issuer.pem()),
            ("cert", cert.pem()),
            ("key", key.serialize_pem()),
            ("secret", SECRET.into()),
            ("server.mjs", include_str!("private_host.mjs").into()),
        ] {
            fs::write(folder.join(name), text).unwrap();
        }
        scene.set("SSL_CERT_FILE", folder.join("authority").display());
        let mut node = scene.program("node");
        node.arg(folder.join("server.mjs"))
            .arg(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut server = node.spawn().unwrap();
        let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { server, host: format!("localhost:{port}"), url: format!("https://localhost:{port}") }
    }

    /// Scripts may reach it. `entry` goes on a credential for it.
    fn trust(&self, scene: &Scene, entry: &str) {
        let host = &self.host;
        scene.policy(&format!(
            "[sandbox]\npassEnv = ['API_*']\n\
             [sandbox.network]\nallowedDomains = ['{host}']\ntrustedDomains = ['{host}']\n\
             [[sandbox.credentials]]\nhost = '{host}'\n{entry}"
        ));
    }
}

impl Drop for PrivateHost {
    fn drop(&mut self) {
        self.server.stdin = None;
        let _ = self.server.wait();
    }
}

#[track_caller]
fn assert_unseen(scene: &Scene, ran: &Ran) {
    assert!(!ran.0.to_string().contains(SECRET), "{ran:?}");
    assert!(!scene.host("cat ~/.local/state/shellvet/audit.jsonl").contains(SECRET));
}

#[test]
fn git_clones_and_pushes_with_a_password_that_a_host_command_prints() {
    each_user(|scene| {
        let host = PrivateHost::start(scene);
        scene.host("git init -q --bare ~/host/app.git");
        let entry = |requests: &str| {
            let source = format!("['cat', '{}/host/secret']", scene.home.display());
            host.trust(
                scene,
                &format!("username = 'me'\nvalueCommand = {source}\nrequests = [{requests}]"),
            );
        };
        entry("'GET /*/info/refs', 'POST /*/git-{upload,receive}-pack'");
        let ran = scene.run(&format!(
            "git clone -q {0}/app.git; cd app; head -c 2000000 /dev/urandom > large; git add large
            git commit -qm one; git push -q origin main; git clone -q {0}/app.git ../again
            cmp large ../again/large; set +e; {SEARCH}",
            host.url
        ));
        assert_eq!(ran.clean(), "searched\n");
        assert_unseen(scene, &ran);

        entry("'GET /*/info/refs', 'POST /*/git-upload-pack'");
        let ran = scene.run("cd app; git pull -q; git commit -q --allow-empty -m two; git push -q");
        assert_eq!(
            ran.blocked("request"),
            [format!("POST /app.git/git-receive-pack at {}", host.host)]
        );
        assert_eq!(scene.host("git -C ~/host/app.git log --format=%s main"), "one\n");
    });
}

#[test]
fn an_api_streams_and_echoes_without_giving_the_secret_away() {
    each_user(|scene| {
        let host = PrivateHost::start(scene);
        let (url, mask) = (&host.url, "*".repeat(SECRET.len()));
        scene.set("API_TOKEN", SECRET);
        host.trust(scene, "env = ['API_TOKEN']\nrequests = ['GET /api/*']");
        let stream = scene.python(&format!(
            "import os, urllib.request as u\n\
             get = lambda path: u.urlopen(u.Request('{url}/api/' + path, headers={{'Authorization': 'Bearer ' + os.environ['API_TOKEN']}}))\n\
             events = get('stream'); print(events.readline()); get('next'); print(events.read())"
        ));
        let ran = scene.run(&format!(
            r#"{stream}; get() {{ curl -sSi -u "me:$API_TOKEN" "$@"; }}
            get {url}/api/echo; get --noproxy '' --http2 --compressed {url}/api/packed
            get --noproxy '' -x "$ALL_PROXY" {url}/api/redirect; get {url}/api/unreadable
            node -e 'https.get("{url}/api/socket", {{ headers: {{ upgrade: "websocket", connection: "upgrade", authorization: process.env.API_TOKEN }} }})
              .on("upgrade", (_, socket) => socket.on("data", (frame) => (console.log("frame " + frame.subarray(2)), process.exit())).write("\x01"))'
            set +e; {SEARCH}"#
        ));
        let seen = ran.clean();
        for part in [
            format!("b'data: one\\n'\nb'\\ndata: {mask}\\n\\n'"),
            format!("x-echo: {mask}"),
            format!("{mask} {}", "*".repeat(SECRET.len() * 4 / 3)),
            format!("packed {mask}"),
            format!("/elsewhere?{mask}"),
            "can't be searched for secrets".to_owned(),
            format!("frame {mask} d\nsearched\n"),
        ] {
            assert!(seen.contains(&part), "{part} is not in {seen}");
        }
        assert_unseen(scene, &ran);
        let summary = ran.0["decision"]["summary"].as_str().unwrap();
        assert!(summary.ends_with(&format!("Can use API_TOKEN at {}.", host.host)), "{summary}");

        let stray = scene.run(&format!(r#"curl -sf -u "me:$API_TOKEN" -X DELETE {url}/api/echo"#));
        assert_eq!(stray.blocked("request"), [format!("DELETE /api/echo at {}", host.host)]);
        // A call with no network has no stand-in, and `passEnv` doesn't hand the value over.
        scene.policy(
            "[sandbox]\npassEnv = ['API_*']\n\
             credentials = [{ host = 'example.com', env = ['API_TOKEN'], requests = ['GET /'] }]",
        );
        assert_eq!(scene.works("echo ${API_TOKEN-unset}"), "unset\n");
    });
}

#[test]
fn a_value_comes_from_no_place_that_a_command_can_read_or_change() {
    let mut scene = Scene::new(None);
    let host = PrivateHost::start(&mut scene);
    let call = format!(r#"curl -s -u "me:$API_TOKEN" {}/api/packed; cat token || true"#, host.url);
    scene.host("cp ~/host/secret token; printf '#!/bin/sh\ntouch \"$0.ran\"' > own; chmod +x own");
    let entry = |source: String| {
        host.trust(&scene, &format!("env = ['API_TOKEN']\nrequests = ['GET /**']\n{source}"));
        scene.run(&call)
    };
    let ran = entry(format!("valueFile = '{}/token'", scene.workspace.display()));
    assert!(ran.stdout().starts_with("packed ***"), "{ran:?}");
    assert_unseen(&scene, &ran);
    let ran = entry(format!("valueCommand = ['{}/own']", scene.workspace.display()));
    assert!(
        ran.stdout().contains("outside the writable paths") && !scene.has("own.ran"),
        "{ran:?}"
    );
    assert!(entry(String::new()).stdout().contains("API_TOKEN: it isn't set"));
}

#[test]
fn private_packages_install_with_no_policy_and_their_scripts_cannot_publish() {
    each_user(|scene| {
        let private = PrivateHost::start(scene);
        let PrivateHost { host, url, .. } = &private;
        let script = format!(
            "{SEARCH}\nfor to in '-X PUT {url}/npm/@own/dep' {url}/npm/-/whoami; do curl -so /dev/null -w '%{{http_code}}\\n' $to; done"
        );
        let package = json!({ "name": "@own/dep", "version": "1.0.0", "scripts": { "postinstall": "bash search > found" },
                              "dist": { "tarball": format!("{url}/npm/dep.tgz") } });
        let index = json!({ "name": "@own/dep", "dist-tags": { "latest": "1.0.0" }, "versions": { "1.0.0": package } });
        scene.host("cd ~/host/web; mkdir -p package npm/@own simple/dep dep-1.0.dist-info");
        for (name, text) in [
            ("package/search", script),
            ("package/package.json", package.to_string()),
            ("npm/@own/dep", index.to_string()),
            ("simple/dep/index.html", "<a href='/dep-1.0-py3-none-any.whl'>dep</a>".into()),
            ("dep.py", "print('from dep')".into()),
            ("dep-1.0.dist-info/RECORD", String::new()),
            (
                "dep-1.0.dist-info/METADATA",
                "Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n".into(),
            ),
            ("dep-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n".into()),
        ] {
            fs::write(scene.home.join("host/web").join(name), text).unwrap();
        }
        scene.host(&format!(
            "echo {{}} > package.json; mkdir ~/.pip; cd ~/host/web; tar czf npm/dep.tgz package
            python3 -m zipfile -c dep-1.0-py3-none-any.whl dep.py dep-1.0.dist-info
            printf 'audit=false\n@own:registry={url}/npm/\n//{host}/npm/:_authToken={SECRET}' > ~/.npmrc
            printf '[global]\nindex-url = https://me:{SECRET}@{host}/simple' > ~/.pip/pip.conf"
        ));
        let ran = scene.run_with(
            &[],
            "python3 -m venv py && py/bin/pip install -q dep && py/bin/python -m dep",
        );
        assert_eq!(ran.clean(), "from dep\n");
        assert_unseen(scene, &ran);
        scene.host("rm ~/.pip/pip.conf; rm -r py");

        let ran = scene.run_with(&[], "npm install @own/dep");
        assert_eq!((ran.code(), ran.blocked("request").len()), (0, 2), "{ran:?}");
        assert_eq!(scene.read("node_modules/@own/dep/found"), "searched\n401\n401\n");
        assert_unseen(scene, &ran);
        // What is no install has no login.
        let other = scene
            .run_with(&[], &format!("curl -ko /dev/null -sw '%{{http_code}}' {url}/npm/dep.tgz"));
        assert_eq!(other.stdout(), "401");
    });
}

#[test]
fn a_request_outside_the_rules_is_asked_about() {
    let mut scene = Scene::new(None);
    let PrivateHost { host, url, .. } = &PrivateHost::start(&mut scene);
    scene.policy(&format!(
        "[sandbox.network]\nallowedDomains = ['{host}']\ntrustedDomains = ['{host}']\n\
         rules = [{{ host = '{host}', requests = ['GET /**'] }}]"
    ));
    let script = format!(
        "for how in GET PUT DELETE; do curl -so /dev/null -w '%{{http_code}} ' -X $how {url}/a; done"
    );
    let mut serve = Serve::start(&scene);
    let id = serve
        .begin("run", json!({ "call": { "command": scene.opaque(&script) }, "askHosts": true }));
    for (request, approve) in [("PUT /a", true), ("DELETE /a", false)] {
        let asked = serve.until(id, "hostAsk");
        assert_eq!(asked["request"], request);
        serve.request("answer", json!({ "question": asked["question"], "approve": approve }));
    }
    let ran = serve.result(id);
    assert_eq!((ran.stdout(), ran.blocked("request").len()), ("401 401 403 ", 1));
}
