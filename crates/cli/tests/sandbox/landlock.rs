//! The promises that namespaces keep by themselves, and that the Landlock back end must keep too.
//! Every file, process and server that stands for the host's is the test's own.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::scene::{Scene, each_user, eventually, is_landlock, signal};
use crate::serve::Serve;

const LANDLOCK: &str = "[sandbox]\nbackend = 'landlock'\n";
/// Prints the error of each call, or `ok`.
const ATTEMPT: &str = "import errno, os, sys\nfrom socket import *\ndef attempt(*calls):\n for call in calls:\n  \
    try: call(); print('ok')\n  except OSError as error: print(errno.errorcode[error.errno])\n";

fn on_landlock(test: impl Fn(&mut Scene)) {
    each_user(|scene| {
        scene.policy(LANDLOCK);
        test(scene);
    });
}

fn attempts(scene: &Scene, script: &str) -> String {
    let ran = scene.run_with(&[], &scene.python(&format!("{ATTEMPT}{script}")));
    assert_eq!(ran.code(), 0, "{ran:?}");
    ran.stdout().replace('\n', " ")
}

/// A name in /tmp that no other test has.
fn unique(scene: &Scene, name: &str) -> String {
    format!("{name}-{}", &scene.root.to_str().unwrap().rsplit('-').next().unwrap())
}

#[test]
fn the_back_end_in_use_is_named_and_its_differences_are_told() {
    let scene = Scene::new(None);
    let backend = || {
        let log =
            "shellvet run true; grep -h '\"started\"' ~/.local/state/shellvet/*.jsonl | tail -1";
        serde_json::from_str::<Value>(&scene.host(log)).unwrap()["backend"].take()
    };
    assert_eq!(backend(), if is_landlock() { "landlock" } else { "bubblewrap" });
    scene.policy(LANDLOCK);
    assert_eq!(backend(), "landlock");
    let doctor = scene.host("shellvet doctor");
    assert!(
        doctor.contains("Landlock and seccomp work") && doctor.contains("no previews"),
        "{doctor}"
    );
    let refused = scene.host("! shellvet run --preview 'touch a' 2>&1");
    assert!(refused.contains("can't mount an overlay") && !scene.has("a"), "{refused}");
    scene.policy("[sandbox]\nbackend = 'bubblewrap'");
    assert_eq!(scene.output(&["run", "true"]).status.success(), !is_landlock());
}

#[test]
fn a_process_of_the_hosts_is_out_of_reach() {
    on_landlock(|scene| {
        let mut other = scene.program("sleep").arg("600").env("TOKEN", "dummy").spawn().unwrap();
        let id = other.id();
        let script = format!(
            "import ctypes, resource, signal\nlibc = ctypes.CDLL(None, use_errno=True)\n\
             def trace():\n if libc.ptrace(16, {id}, 0, 0): raise OSError(ctypes.get_errno(), '')\n\
             attempt(lambda: os.kill({id}, 15), lambda: signal.pidfd_send_signal(os.pidfd_open({id}), 15), trace,\n \
             lambda: resource.prlimit({id}, resource.RLIMIT_CPU, (1, 1)), lambda: os.setpriority(0, {id}, 19), lambda: os.sched_setaffinity({id}, [0]),\n \
             *[lambda name=name: open(f'/proc/{id}/{{name}}') for name in ('environ', 'cmdline', 'mem', 'fd/0', 'task/{id}/environ')],\n \
             lambda: os.kill(os.getppid(), 0), lambda: open(f'/proc/{{os.getppid()}}/maps'))\n\
             print([int(it) for it in os.listdir('/proc') if it.isdigit()] == [os.getpid()])"
        );
        let seen = attempts(scene, &script);
        let is_alive = other.try_wait().unwrap().is_none();
        other.kill().and_then(|()| other.wait()).unwrap();
        assert!(is_alive);
        assert_eq!(
            seen,
            "ESRCH EPERM ESRCH EPERM EPERM EPERM ENOENT ENOENT ENOENT EACCES ENOENT ESRCH ENOENT True "
        );
    });
}

#[test]
fn a_command_can_find_and_end_a_job_of_its_session_but_not_look_into_it() {
    on_landlock(|scene| {
        let mut serve = Serve::start(scene);
        let (job, _) = serve.job(&scene.opaque("echo $$ > pid; echo up; exec sleep 600"));
        let script = "id=$(<pid); until grep -q ^sleep /proc/$id/cmdline; do :; done; ! cat /proc/$id/environ; kill $id";
        serve.run(&scene.opaque(script)).clean();
        let ended = serve.request("jobOutput", json!({ "job": job, "wait": 60_000 }));
        assert!(ended.to_string().contains("\"exitCode\":143"), "{ended}");
    });
}

#[test]
fn no_server_of_the_hosts_is_reached() {
    on_landlock(|scene| {
        let (tcp, udp) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let name = unique(scene, "abstract");
        let unix =
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
        let [stream, datagram] = [tcp.local_addr(), udp.local_addr()].map(|it| it.unwrap().port());
        let script = format!(
            "tcp, udp = ('127.0.0.1', {stream}), ('127.0.0.1', {datagram})\nmute = lambda: socket(AF_INET, SOCK_DGRAM)\n\
             attempt(lambda: socket().connect(tcp), lambda: socket().connect(('0.0.0.0', {stream})), lambda: socket().sendto(b'x', MSG_FASTOPEN, tcp),\n \
             lambda: socket(AF_INET, SOCK_STREAM, 262), lambda: socket(AF_NETLINK, SOCK_RAW, 2), lambda: socket().setsockopt(SOL_SOCKET, SO_BINDTODEVICE, b''),\n \
             lambda: mute().sendto(b'x', udp), lambda: mute().sendmsg([b'x'], [], MSG_MORE, udp), lambda: mute().connect(udp), lambda: mute().bind(('', 0)),\n \
             lambda: socket(AF_UNIX).connect('\\0{name}'))"
        );
        assert_eq!(
            attempts(scene, &script),
            "ECONNREFUSED ECONNREFUSED EPERM EPROTONOSUPPORT EPROTONOSUPPORT EPERM EPIPE EPIPE ENETUNREACH ENOTSUP EPERM "
        );
        tcp.set_nonblocking(true)
            .and(udp.set_nonblocking(true))
            .and(unix.set_nonblocking(true))
            .unwrap();
        assert!(tcp.accept().is_err() && udp.recv(&mut [0]).is_err() && unix.accept().is_err());
    });
}

#[test]
fn a_server_answers_its_own_session_and_no_other() {
    on_landlock(|scene| {
        let (mut serve, name) = (Serve::start(scene), unique(scene, "own"));
        // It first finds a free port, as test runners do.
        let server = format!(
            "from socket import *\nimport time\nprobe = socket(); probe.bind(('127.0.0.1', 0)); port = probe.getsockname()[1]; probe.close()\n\
             tcp = create_server(('127.0.0.1', port), reuse_port=True); unix = create_server('\\0{name}', family=AF_UNIX)\n\
             open('port', 'w').write(str(port)); print('up', flush=True); time.sleep(600)"
        );
        serve.job(&scene.python(&server));
        let client = format!(
            "at = ('127.0.0.1', int(open('port').read()))\n\
             attempt(lambda: socket().connect(at), lambda: socket(AF_UNIX).connect('\\0{name}'), lambda: create_server(at, reuse_port=True))"
        );
        assert_eq!(serve.run(&scene.python(&format!("{ATTEMPT}{client}"))).clean(), "ok\nok\nok\n");
        let alias = "s = create_server(('', 0)); attempt(*[lambda ip=ip: socket().connect((ip, s.getsockname()[1])) for ip in ('127.0.0.1', '127.0.0.2')])\n\
            print(s.getsockopt(SOL_SOCKET, SO_BINDTODEVICE, 16))";
        assert_eq!(attempts(scene, alias), "ok ECONNREFUSED b'lo\\x00' ");
        assert_eq!(attempts(scene, &client), "ECONNREFUSED EPERM EADDRINUSE ");
    });
}

#[test]
fn tmp_works_without_showing_the_hosts_files_and_is_cleared() {
    on_landlock(|scene| {
        let hosts = tempfile::Builder::new().prefix("hosts-").tempfile_in("/tmp").unwrap();
        std::fs::set_permissions(&hosts, std::os::unix::fs::PermissionsExt::from_mode(0o777))
            .unwrap();
        let (hosts, own) = (hosts.path().display(), format!("/tmp/{}", unique(scene, "own")));
        let mut serve = Serve::start(scene);
        serve
            .run(
                &scene.opaque(&format!(
                    "mkdir {own}.new; cp /bin/echo {own}.new; mv {own}.new {own}"
                )),
            )
            .clean();
        let script =
            format!("cd {own}; ./echo runs; ls /tmp | grep -v ^shellvet-; mv echo \"$TMPDIR\"");
        assert_eq!(serve.run(&scene.opaque(&script)).clean(), format!("runs\n{}\n", &own[5..]));
        let ran = scene.all_fail(&format!(
            "cat {hosts}\necho x > {hosts}\nrm -f {hosts}\nchmod 600 {hosts}\nln {hosts} $TMPDIR/a\ntouch a; mv -f a {hosts}\nls {own}\ntouch {own}/a"
        ));
        assert!(ran.blocked("readOnly").contains(&&*hosts.to_string()), "{ran:?}");
        drop(serve);
        eventually("the name is free", || !std::path::Path::new(&own).exists());
    });
}

#[test]
fn nothing_outside_the_grant_is_read_or_changed_by_any_way_to_it() {
    on_landlock(|scene| {
        scene.host("mkdir ~/private; echo dummy-secret > ~/private/a; cp /bin/echo ~/private/program; echo 1 > kept");
        let before = scene.snapshot("~/private");
        let script = format!(
            "os.chdir('{}/private'); handle = os.open('a', os.O_PATH); inside = '{}/'\n\
             attempt(lambda: open('a'), lambda: open(f'/proc/self/fd/{{handle}}'), lambda: os.listdir('.'), lambda: os.execv('program', ['x']),\n \
             lambda: os.link('a', inside + 'b'), lambda: os.rename('a', inside + 'b'), lambda: os.open('a', os.O_CREAT), lambda: open('a', 'r+'),\n \
             lambda: os.truncate('a', 0), lambda: os.chmod(f'/proc/self/fd/{{handle}}', 0), lambda: os.utime('a'), lambda: os.setxattr('a', 'user.a', b''),\n \
             lambda: os.mkdir('b'), lambda: os.symlink('a', 'b'), lambda: os.mkfifo('b'), lambda: socket(AF_UNIX).bind('b'), lambda: os.unlink('a'),\n \
             lambda: os.open('.', os.O_TMPFILE | os.O_WRONLY), lambda: os.rename(inside, inside[:-1] + '2'))",
            scene.home.display(),
            scene.workspace.display()
        );
        let refused =
            "ENOENT ENOENT ENOENT ENOENT EXDEV EXDEV ENOENT ".to_owned() + &"EROFS ".repeat(11);
        assert_eq!(attempts(scene, &script), refused + "EXDEV ");
        assert_eq!(scene.snapshot("~/private"), before);
        let read_only = scene.run_with(&["--mode", "plan"], "cat kept; cat ~/private/a");
        assert!(!read_only.stdout().contains("dummy"));
    });
}

#[test]
fn a_hidden_file_stays_hidden_behind_a_handle_and_as_a_program() {
    on_landlock(|scene| {
        scene.policy(&format!("{LANDLOCK}[sandbox.filesystem]\ndenyRead = ['private']"));
        scene.host("mkdir dist private; echo dummy-secret | tee dist/.env private/a; cp /bin/echo private/program");
        let script = "handle = os.open('dist/.env', os.O_PATH); inner = os.open('private', os.O_PATH); path = f'/proc/self/fd/{handle}'\n\
            print(open(path).read(16)); os.unlink('dist/.env')\n\
            attempt(lambda: open(path), lambda: os.open('a', 0, dir_fd=inner), lambda: os.link('private/a', 'b'), lambda: os.rename('private/a', 'b'),\n \
            lambda: os.execv('private/program', ['x']))";
        assert_eq!(
            attempts(scene, script),
            format!("# shellvet hides ENOENT {}", "EACCES ".repeat(4))
        );
        // The history keeps a file that is removed, out of sight.
        scene.host("cp /bin/bash shell; echo held > held");
        assert_eq!(
            scene.works("./shell -c 'exec 3< held; rm shell held; read -r a < /dev/fd/3; echo $a'"),
            "held\n"
        );
        // The kernel finds a script's interpreter by itself, so the program is ended once it runs.
        let ran = scene.run("echo '#!private/program ran' > script; chmod +x script; ./script");
        assert_eq!((ran.code(), ran.stdout()), (137, ""));
    });
}

#[test]
fn the_hosts_shared_memory_and_terminals_are_out_of_reach() {
    on_landlock(|scene| {
        let inner = scene.python(&format!(
            "{ATTEMPT}attempt(lambda: open(sys.argv[1], 'wb'), lambda: open(os.ttyname(os.openpty()[1]), 'wb'))"
        ));
        let outer = scene.python(&format!(
            "import os, subprocess\nsubprocess.run(['shellvet', 'run', '-y', '{inner} ' + os.ttyname(os.openpty()[1])])"
        ));
        assert_eq!(scene.host(&outer), "ENOENT\nok\n");
        let ran = scene.run_with(
            &[],
            &scene.python("import ctypes; print(ctypes.CDLL(None).shmget(0, 1, 0))"),
        );
        assert_eq!((ran.stdout(), ran.blocked("unsupported")), ("-1\n", vec!["System V IPC"]));
    });
}

#[test]
fn a_tree_ends_when_its_supervisor_or_keeper_is_killed() {
    on_landlock(|scene| {
        let script = "trap '' TERM; (setsid bash -c 'sleep 600; true' \"$0\" &); echo $PPID; sleep 600; true";
        for is_keeper in [false, true] {
            let mut runner = scene.shellvet(&["run", "-y", &scene.opaque(script)]);
            let mut runner = runner.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
            let mut supervisor = String::new();
            BufReader::new(runner.stdout.as_mut().unwrap()).read_line(&mut supervisor).unwrap();
            let stat =
                std::fs::read_to_string(format!("/proc/{}/stat", supervisor.trim())).unwrap();
            let victim = stat.split(' ').nth(if is_keeper { 3 } else { 0 }).unwrap();
            let line = std::fs::read_to_string(format!("/proc/{victim}/cmdline")).unwrap();
            assert!(line.contains("--internal-landlock-keeper"));
            signal(victim.parse().unwrap(), "KILL");
            assert!(!runner.wait().unwrap().success());
            eventually("no process", || scene.processes().is_empty());
        }
    });
}
