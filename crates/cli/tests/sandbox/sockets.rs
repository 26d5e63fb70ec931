//! A command reaches the Unix sockets of its own session, and none of the host's.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixDatagram, UnixListener};

use serde_json::json;

use crate::scene::{Scene, each_user};
use crate::serve::Serve;

const CONNECT: &str = "import socket, sys\nsocket.socket(socket.AF_UNIX).connect(sys.argv[1])";

fn open_to_all(scene: &Scene, path: &str) {
    std::fs::set_permissions(scene.workspace.join(path), PermissionsExt::from_mode(0o777)).unwrap();
}

fn listen(scene: &Scene, path: &str) -> UnixListener {
    let listener = UnixListener::bind(scene.workspace.join(path)).unwrap();
    open_to_all(scene, path);
    listener.set_nonblocking(true).map(|()| listener).unwrap()
}

#[test]
fn no_stream_of_the_hosts_answers_wherever_it_is() {
    each_user(|scene| {
        scene.host("mkdir build node_modules .venv; ln -s build/x.sock link");
        let (mut serve, connect) = (Serve::start(scene), scene.python(CONNECT));
        for path in ["x.sock", "build/x.sock", "node_modules/x.sock", ".venv/x.sock"] {
            let listener = listen(scene, path);
            for mode in ["workspace", "auto"] {
                serve.request("setMode", json!({ "mode": mode }));
                assert_eq!(serve.run(&format!("{connect} {path}")).blocked("network"), [path]);
                assert_eq!(
                    serve.run(&format!("exec 3< .; {connect} /proc/self/fd/3/{path}")).code(),
                    1
                );
            }
            assert!(listener.accept().is_err());
        }
    });
}

#[test]
fn a_socket_that_appears_while_a_command_runs_does_not_answer() {
    each_user(|scene| {
        let mut serve = Serve::start(scene);
        let script = "import os, socket\nprint('up', flush=True)\n\
            while socket.socket(socket.AF_UNIX).connect_ex('late.sock') and not os.path.exists('done'): pass\nprint('over')";
        let (job, _) = serve.job(&scene.python(script));
        let listener = listen(scene, "late.sock");
        scene.host("sleep .1; touch done");
        serve.request("jobOutput", json!({ "job": job, "wait": 60_000 }));
        assert!(listener.accept().is_err());
    });
}

#[test]
fn no_datagram_reaches_the_host() {
    each_user(|scene| {
        scene.host("mkdir build");
        let server = UnixDatagram::bind(scene.workspace.join("build/x.sock")).unwrap();
        open_to_all(scene, "build/x.sock");
        let script = "from socket import *\npath = 'build/x.sock'\n\
            for make in (lambda: socket(AF_UNIX, SOCK_DGRAM), lambda: socket(AF_UNIX, SOCK_RAW), lambda: socketpair(AF_UNIX, SOCK_DGRAM)[0]):\n \
            for send in (lambda s: s.sendto(b'x', path), lambda s: s.sendmsg([b'x'], [], 0, path), lambda s: (s.connect(path), s.send(b'x'))):\n  \
            try: send(make())\n  except OSError: pass\n\
            a, b = socketpair(AF_UNIX, SOCK_DGRAM); a.send(b'1'); a.send(b'2'); print(b.recv(9), b.recv(9))\n\
            socket(AF_UNIX, SOCK_DGRAM).bind('own.sock')";
        let ran = scene.run_with(&[], &scene.python(script));
        assert_eq!((ran.stdout(), ran.blocked("unsupported").len()), ("b'1' b'2'\n", 1), "{ran:?}");
        server.set_nonblocking(true).unwrap();
        assert!(server.recv(&mut [0]).is_err());
    });
}

#[test]
fn the_sessions_own_sockets_answer_until_the_host_takes_their_place() {
    each_user(|scene| {
        let (mut serve, connect) = (Serve::start(scene), scene.python(CONNECT));
        let server = "import os, socket, time\nheld = [socket.create_server(it, family=socket.AF_UNIX) for it in ('next', '/tmp/own')]\n\
            os.rename('next', 'own.sock'); print('up', flush=True); time.sleep(600)";
        serve.job(&scene.python(server));
        serve.run(&format!("{connect} own.sock && {connect} /tmp/own")).clean();
        let previewed =
            json!({ "call": { "command": format!("{connect} /tmp/own") }, "requested": true });
        if !crate::scene::is_landlock() {
            assert_eq!(serve.request("preview", previewed)["result"]["exitCode"], 1);
        }
        scene.host("rm own.sock");
        let _listener = listen(scene, "own.sock");
        assert_eq!(serve.run(&format!("{connect} own.sock")).code(), 1);
    });
}
