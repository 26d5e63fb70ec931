//! Programs that know of no proxy, and the host's sockets and devices that a policy names.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use crate::scene::{Scene, each_user};

/// Runs shellvet in a network of the test's own, behind a proxy that tells each client its target.
fn behind_mock(scene: &Scene, command: &str) -> String {
    let script = scene.python(&format!(
        r#"import fcntl, os, socket, struct, subprocess, threading
fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1))
upstream = socket.create_server(('127.0.0.1', 8080)); os.environ['https_proxy'] = 'http://127.0.0.1:8080'
def serve():
    while True:
        client = upstream.accept()[0]; target = client.recv(999).split()[1]
        client.sendall(b'HTTP/1.1 200 OK\r\n\r\n'); client.recv(999)
        client.sendall(b'HTTP/1.0 200 OK\r\n\r\n' + target); client.close()
threading.Thread(target=serve, daemon=True).start()
subprocess.run(['shellvet', 'run', '-y', {command:?}], stderr=1)"#
    ));
    let listed = "echo 10.0.0.7 first.example.com db.example.com > ~/hosts";
    scene
        .host(&format!("{listed}; unshare -Urnm sh -c 'mount --bind ~/hosts /etc/hosts; {script}'"))
}

#[test]
fn any_program_reaches_a_granted_host_by_name() {
    each_user(|scene| {
        let network =
            "allowedDomains = ['*', 'db.example.com']\ntrustedDomains = ['db.example.com']";
        scene.policy(&format!("[sandbox.network]\n{network}"));
        let client = scene.python(
            r#"import socket
for host in 'db.example.com', 'other.example.com', '192.0.2.1', 'none.invalid':
    try:
        link = socket.create_connection((host, 5432)); link.send(b'hello'); print(link.recv(99).split()[-1].decode())
    except OSError as error: print(type(error).__name__)"#,
        );
        let seen = behind_mock(scene, &client);
        let answers =
            "db.example.com:5432\nConnectionRefusedError\nConnectionRefusedError\ngaierror\n";
        assert!(seen.starts_with(answers), "{seen}");
        assert!(
            seen.contains("blocked other.example.com:5432") && seen.contains("blocked 192.0.2.1")
        );

        let fetch = r#"env -u NODE_USE_ENV_PROXY node -e "fetch('http://db.example.com/').then(it => it.text()).then(console.log)""#;
        assert_eq!(behind_mock(scene, &scene.opaque(fetch)), "db.example.com:80\n");
    });
}

#[test]
fn a_socket_of_the_host_is_reached_only_if_the_policy_names_it() {
    each_user(|scene| {
        for name in ["named", "other"] {
            let path = scene.root.join(name);
            let server = UnixListener::bind(&path).unwrap();
            std::fs::set_permissions(path, PermissionsExt::from_mode(0o777)).unwrap();
            std::thread::spawn(move || server.incoming().try_for_each(|it| it?.write_all(b"host")));
        }
        let root = scene.root.display();
        scene.policy(&format!(
            "[sandbox]\nnetwork.allowUnixSockets = ['{root}/named']\nfilesystem.allowRead = ['{root}/other']"
        ));
        let client = |name: &str| {
            scene.python(&format!(
                "import socket; s = socket.socket(socket.AF_UNIX); s.connect('{root}/{name}'); print(s.recv(9))"
            ))
        };
        assert_eq!(scene.run_with(&[], &client("named")).clean(), "b'host'\n");
        assert_eq!(scene.run_with(&[], &client("other")).blocked("network").len(), 1);
        let absent =
            "import socket; socket.socket(socket.AF_UNIX).connect('/run/absent-in-test.sock')";
        let absent = scene.run_with(&[], &scene.python(absent));
        assert_eq!(absent.blocked("network"), ["/run/absent-in-test.sock"]);
        let preview = (!crate::scene::is_landlock()).then_some(&["--preview"][..]);
        for flags in preview.into_iter().chain([&["--mode", "auto"][..]]) {
            assert_eq!(scene.run_with(flags, &client("named")).blocked("network").len(), 1);
        }
    });
}

#[test]
fn a_device_is_there_only_if_the_policy_names_it() {
    each_user(|scene| {
        scene.policy("sandbox.devices = ['/dev/shm/gpu*', '/dev/null']");
        let command =
            scene.opaque("ls /dev/shm; echo a > /dev/shm/gpu0; head -c 3 /dev/shm/gpu0 | wc -c");
        // In mounts of the test's own, where /dev/zero has two more names.
        let script = scene.opaque(&format!(
            "mount -t tmpfs none /dev/shm; for n in gpu0 other; do touch /dev/shm/$n; mount --bind /dev/zero /dev/shm/$n; done
            shellvet run -y '{command}'"
        ));
        assert_eq!(scene.host(&format!("unshare -Urm {script}")), "gpu0\n3\n");
        scene.policy("sandbox.devices = ['/etc/passwd']");
        assert_eq!(scene.output(&["run", "true"]).status.code(), Some(125));
    });
}
