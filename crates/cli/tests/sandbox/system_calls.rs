//! Supervised calls end as they do outside, or the result says that they didn't.

use crate::scene::{Scene, each_user};

#[track_caller]
fn python(scene: &Scene, script: &str) -> String {
    scene.run_with(&[], &scene.python(script)).clean()
}

#[test]
fn umask_never_fails_and_always_counts() {
    each_user(|scene| {
        let script = "import os, signal\nsignal.signal(signal.SIGALRM, lambda *_: None); signal.setitimer(0, 1e-4, 1e-4)\n\
            for n in range(3000):\n mask = (0o077, 0o022)[n % 2]; assert os.umask(mask) in (0o077, 0o022, 0o002)\n \
            os.close(os.open('f', os.O_CREAT | os.O_WRONLY, 0o666)); assert os.stat('f').st_mode & 0o777 == 0o666 & ~mask\n \
            while os.path.exists('f'):\n  try: os.unlink('f')\n  except InterruptedError: pass\nsignal.setitimer(0, 0)";
        python(scene, script);
    });
}

#[test]
fn a_call_is_received_while_another_waits() {
    each_user(|scene| {
        // The first writer waits for a reader. The handler restarts no call.
        let script = r#"mkfifo pipe; echo x > pipe &
            perl -e '$SIG{ALRM} = sub { print "woken\n" }; alarm 1; open(F, ">", "pipe") or print "$!\n"; open(G, ">", "made") or die'
            cat pipe"#;
        assert_eq!(scene.works(script), "woken\nInterrupted system call\nx\n");
    });
}

#[test]
fn an_archive_of_another_owner_keeps_its_modes_and_times() {
    each_user(|scene| {
        scene.host("mkdir in; echo 1 > in/a; chmod 741 in/a; touch -d 2001-02-03 in/a; tar cf a.tar --owner=4321 --group=4321 in; rm -r in");
        for unpack in ["python3 -m tarfile -e a.tar", "tar xpf a.tar"] {
            let ran = scene.run(&format!("{unpack}; stat -c '%a %y' in/a; rm -r in"));
            assert!(ran.clean().starts_with("741 2001-02-03"), "{ran:?}");
            let is_root = scene.host("id -u") == "0\n";
            assert_eq!(
                ran.0["notices"][0].as_str().is_some_and(|it| it.contains("stay root's")),
                is_root
            );
        }
    });
}

#[test]
fn a_killed_writer_leaves_no_end_of_file_in_a_pipe() {
    each_user(|scene| {
        let script = "mkfifo pipe; for round in 1 2 3; do
            echo lost > pipe & sleep .1; kill -9 $!; wait $! 2>/dev/null || true
            (sleep .1; echo real > pipe) & read -r line < pipe; echo $line; wait; done";
        assert_eq!(scene.works(script), "real\n".repeat(3));
    });
}

#[test]
fn a_descriptor_for_reading_changes_nothing_of_a_protected_file() {
    each_user(|scene| {
        scene.host("echo 1 > .bashrc; touch -d 2001-02-03 .bashrc");
        let script = "import fcntl, os, struct\nfile = os.open('.bashrc', os.O_RDONLY)\n\
            for change in (lambda: os.utime(file), lambda: os.fchown(file, -1, -1), lambda: fcntl.ioctl(file, 0x40086602, struct.pack('l', 0x80040))):\n \
            try: change(); print('changed')\n except PermissionError: pass";
        let ran = scene.run_with(&[], &scene.python(script));
        assert_eq!((ran.stdout(), ran.blocked("protected")), ("", vec![".bashrc"]));
        assert!(scene.host("stat -c %y .bashrc").starts_with("2001"));
    });
}

#[test]
fn a_processs_own_limits_hold() {
    each_user(|scene| {
        let script = scene.python(
            "import errno, os, resource as r, sys\nos.chdir(sys.argv[1]); open('old', 'w').write('kept')\n\
             def attempt(call):\n try: call()\n except OSError as error: print(errno.errorcode[error.errno])\n\
             r.setrlimit(r.RLIMIT_FSIZE, (100, 100)); attempt(lambda: os.truncate('old', 101))\n\
             r.setrlimit(r.RLIMIT_NOFILE, (3, 3)); attempt(lambda: open('new', 'w')); attempt(lambda: open('old', 'w'))\n\
             print(os.path.exists('new'), os.stat('old').st_size)",
        );
        let outside = scene.host(&format!("mkdir in out; {script} out"));
        assert_eq!(outside, "EFBIG\nEMFILE\nEMFILE\nFalse 4\n");
        assert_eq!(scene.run_with(&[], &format!("{script} in")).clean(), outside);
    });
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_32_bit_program_is_ended_with_its_reason() {
    let scene = Scene::new(None);
    // It exits through the 32-bit entry.
    let source = r#"void _start(void) { __asm__("int $0x80" :: "a"(1), "b"(7)); }"#;
    scene.host(&format!("echo '{source}' | cc -x c -nostdlib -static -o old -"));
    let runs_outside = scene.program("./old").status().unwrap().code() == Some(7);
    let ran = scene.run("./old");
    assert_eq!(ran.blocked("unsupported").len(), usize::from(runs_outside), "{ran:?}");
    assert_ne!(ran.code(), 7);
}

#[test]
fn cpythons_own_tests_of_these_calls_pass() {
    each_user(|scene| {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/cpython/compare.py");
        let copy = scene.root.join("bin/compare.py");
        std::fs::copy(script, &copy).unwrap();
        let suites = std::env::var("SHELLVET_CPYTHON_SUITES")
            .unwrap_or("posix fcntl tempfile shutil".into());
        eprint!("{}", scene.host(&format!("python3 {} {suites}", copy.display())));
    });
}
