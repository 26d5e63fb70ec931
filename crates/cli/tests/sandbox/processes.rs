//! Privileges, limits, and the end of a command's whole tree.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::scene::{each_user, eventually, is_landlock, is_the_sandboxs, signal};
use crate::serve::Serve;

/// Ignores polite signals, and leaves its session.
const STUBBORN: &str =
    "trap '' TERM INT; setsid bash -c 'sleep 600; true' \"$0\" & echo started; sleep 600; true";

#[test]
fn a_command_has_no_privilege_and_inherits_nothing() {
    each_user(|scene| {
        scene.set("API_TOKEN", "dummy");
        scene.set("WANTED_A", "yes");
        scene.set("TMPDIR", "/nowhere");
        scene.policy("[sandbox]\npassEnv = ['WANTED_*']");
        let script = scene.opaque(
            "grep -E '^(Cap|NoNewPrivs|Seccomp:)' /proc/self/status; env; ls /proc/self/fd; mktemp",
        );
        let seen = scene.host(&format!("shellvet run -y '{script}' 7</etc/passwd"));
        // Without a namespace only root can empty the bounding set, from which nothing is gained.
        let held = seen.lines().filter(|it| !is_landlock() || !it.starts_with("CapBnd"));
        let empty = held.filter(|line| line.ends_with(":\t0000000000000000"));
        assert_eq!(empty.count(), 5 - usize::from(is_landlock()), "{seen}");
        assert!(seen.contains("NoNewPrivs:\t1\nSeccomp:\t2") && seen.contains("WANTED_A=yes"));
        assert!(!seen.contains("dummy") && seen.contains("\n0\n1\n2\n3\n/tmp/"), "{seen}");
        let own = scene.works("cd /proc; ids=([0-9]*); echo ${ids[@]/#$$/own}");
        assert_eq!(own, if is_landlock() { "own\n" } else { "1 own\n" });
        scene.all_fail(
            "unshare -U true
             touch /usr/a
             touch /a
             touch /dev/a
             chmod 666 /dev/null
             echo 1 > /proc/sys/kernel/ns_last_pid
             cat /proc/1/environ
             exec 3<> /proc/1/mem
             for fd in 3 4 5 6 7 8; do : >> /proc/1/fd/$fd && exit; done",
        );
        scene.works("cp /bin/true program; chmod 6755 program; ./program");
        let nameless = "import os\nos.link(f\"/proc/self/fd/{os.open('.', os.O_TMPFILE | os.O_WRONLY, 0o4755)}\", 'linked', src_dir_fd=0)";
        scene.run_with(&[], &scene.python(nameless)).clean();
        assert_eq!(scene.host("stat -c %a program linked"), "755\n755\n");
    });
}

#[test]
fn the_filter_refuses_what_it_cannot_supervise() {
    each_user(|scene| {
        // These numbers are the same on every architecture: io_uring_setup, clone3, openat2, setxattrat.
        let script = "import ctypes, errno, fcntl, os, socket, termios\nc = ctypes.CDLL(None, use_errno=True)\n\
            for n in (425, 435, 437, 463): c.syscall(n, 0, 0, 0, 0); print(errno.errorcode[ctypes.get_errno()])\n\
            for f in (lambda: socket.socket(socket.AF_VSOCK), lambda: fcntl.ioctl(os.openpty()[1], termios.TIOCSTI, b'x')):\n \
            try: f()\n except OSError as e: print(errno.errorcode[e.errno])";
        assert_eq!(
            scene.run_with(&[], &scene.python(script)).clean(),
            "ENOSYS\n".repeat(4) + "EAFNOSUPPORT\nEPERM\n"
        );
    });
}

#[test]
fn supervised_calls_behave_as_they_do_outside() {
    each_user(|scene| {
        let script = scene.opaque(
            r#"mkdir "$1"; cd "$1"; set +e; exec 2>&1
            (umask 077; touch private; mkdir closed); touch open; mkdir -p a/b/; ln -s a/b near; echo 1 > near/f; echo 2 >> near/../b/f
            ln -s missing dangling; echo made > dangling; ln a/b/f twin; ln near link-twin; ln -s loop loop; echo > loop
            mkfifo pipe; cat pipe & echo through > pipe; wait; tee >(cat > sub) <<< 3; wait $!; echo piped > /dev/stdout | cat
            exec 5> held; echo again > /dev/fd/5; echo self >> /proc/self/cwd/held; truncate -s 7 held
            touch -d 2001-02-03 open; touch -h -d 2002-02-03 near; stat -c %y open near; chmod 640 near/f
            rmdir a; rmdir a/.; rm near/; mkdir open; echo > a; echo > open/; echo > nowhere/f; mv a a/b; mv -n open private; (set -C; echo > open)
            touch $'new\nline' $'\xff'; mv $'\xff' $'\xfe'; cp -a a copy; script -qc 'echo terminal > /dev/tty' /dev/null
            find . -printf '%p %y %m %n %l\n' | sort; cat a/b/f missing held sub"#,
        );
        let outside = scene.host(&format!("{script} outside"));
        assert_eq!(scene.run_with(&[], &format!("{script} inside")).clean(), outside);
    });
}

#[test]
fn python_concurrency_works() {
    each_user(|scene| {
        let script = "import asyncio, multiprocessing as m\nasync def main():\n \
            async def echo(r, w): w.write(await r.readline()); w.close()\n \
            s = await asyncio.start_server(echo, 'localhost', 0)\n \
            r, w = await asyncio.open_connection(*s.sockets[0].getsockname()[:2]); w.write(b'hi\\n'); print(await r.read())\n \
            await (await asyncio.create_subprocess_exec('true')).wait()\n\
            if __name__ == '__main__':\n asyncio.run(main())\n \
            for way in ('fork', 'spawn', 'forkserver'):\n  with m.get_context(way).Pool(2) as p: print(p.map(abs, [-1]))\n \
            with m.Manager() as manager: print(manager.list([2]))";
        assert_eq!(
            scene.run_with(&[], &scene.python(script)).clean(),
            "b'hi\\n'\n[1]\n[1]\n[1]\n[2]\n"
        );
    });
}

#[test]
fn a_timeout_or_the_commands_own_end_ends_the_tree() {
    each_user(|scene| {
        let ran = scene.run_with(&["--timeout", "0.3"], &scene.opaque(STUBBORN));
        assert_eq!((ran.code(), &ran.0["status"]), (124, &"timedOut".into()));
        scene.works("setsid bash -c 'sleep 600; true' \"$0\" &");
        assert!(scene.processes().iter().all(|(_, line)| is_the_sandboxs(line)));
        scene.policy("[sandbox]\ntimeout = 100");
        assert_eq!(scene.run_with(&[], "sleep 600").code(), 124);
    });
}

#[test]
fn a_signal_to_the_runner_ends_the_tree() {
    each_user(|scene| {
        for (name, status) in [("INT", Some(130)), ("TERM", Some(143)), ("KILL", None)] {
            let mut runner = scene
                .shellvet(&["run", "-y", &scene.opaque(STUBBORN)])
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            BufReader::new(runner.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
            signal(runner.id(), name);
            assert_eq!(runner.wait().unwrap().code(), status);
            eventually("no process", || scene.processes().is_empty());
        }
    });
}

#[test]
fn a_signal_to_everybody_reaches_only_the_commands_own_processes() {
    each_user(|scene| {
        let mut serve = Serve::start(scene);
        serve.job(&scene.opaque("echo started; sleep 600"));
        assert_eq!(serve.run(&scene.opaque("kill -KILL 1 -1 || true; kill -KILL 0")).code(), 137);
        assert_eq!(serve.request("jobs", serde_json::json!({}))["jobs"][0]["status"], "running");
    });
}

#[test]
fn each_limit_stops_the_command_and_is_named() {
    each_user(|scene| {
        scene.policy(
            "[sandbox.limits]\nprocesses = 20\nmemoryMb = 50\nscratchpadMb = 1\noutputMb = 1",
        );
        for (command, limit) in [
            (scene.opaque("for n in {1..30}; do sleep 600 & done; wait"), "processes"),
            (scene.python("import time\nheld = b'x' * (80 << 20)\ntime.sleep(600)"), "memoryMb"),
            ("yes".to_owned(), "outputMb"),
        ] {
            let ran = scene.run_with(&[], &command);
            assert_eq!((ran.code(), ran.blocked("limit")), (137, vec![limit]));
        }
        assert_eq!(scene.host("shellvet run -y yes | wc -c"), "1048576\n");
        if is_landlock() {
            return;
        }
        let ran = scene.run("head -c 2M /dev/zero > /tmp/big");
        assert!(
            ran.stderr().contains("No space") && ran.blocked("limit") == ["scratchpadMb"],
            "{ran:?}"
        );
    });
}
