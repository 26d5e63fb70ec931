//! `shellvet run` and `shellvet doctor` as a shell sees them.

use crate::scene::{Scene, each_user, text};

#[test]
fn streams_and_status_pass_through() {
    each_user(|scene| {
        assert_eq!(
            scene.host(r"printf 'in\0\xff' | shellvet run -y cat | od -An -tx1"),
            " 69 6e 00 ff\n"
        );
        assert_eq!(
            scene.host("shellvet run -y 'echo 1; echo 2 >&2; echo 3; echo 4 >/dev/stderr' 2>&1"),
            "1\n2\n3\n4\n"
        );
        assert_eq!(scene.host("shellvet run -y yes | head -1"), "y\n");
        for (script, status) in [
            ("exit 7", 7),
            ("kill -TERM $$", 143),
            ("kill -KILL $$", 137),
            ("no-such-program", 127),
        ] {
            assert_eq!(
                scene.output(&["run", "-y", &scene.opaque(script)]).status.code(),
                Some(status),
                "{script}"
            );
        }
    });
}

#[test]
fn a_command_may_be_longer_than_an_argument() {
    let scene = Scene::new(None);
    let command = format!("wc -c <<'END'\n{}\nEND", "x".repeat(500_000));
    assert_eq!(crate::serve::Serve::start(&scene).run(&command).clean(), "500001\n");
}

#[test]
fn an_ask_needs_a_terminal_or_yes() {
    each_user(|scene| {
        let refused = scene.output(&["run", "--mode", "default", "touch a"]);
        assert_eq!(refused.status.code(), Some(126));
        assert!(text(&refused.stderr).contains("--yes") && !scene.has("a"));
        assert_eq!(
            scene.output(&["run", "--mode", "plan", "--yes", "touch a"]).status.code(),
            Some(126)
        );

        let at_terminal = |answer: &str| {
            scene.host(&scene.python(&format!(
                "import os, pty\npid, fd = pty.fork()\nif not pid: os.execvp('shellvet', ['shellvet', 'run', '--mode', 'default', 'touch a'])\n\
                 seen = b''\nwhile b'[y/N]' not in seen: seen += os.read(fd, 999)\nassert b'touch a' in seen\n\
                 os.write(fd, b'{answer}')\nprint(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))"
            )))
        };
        assert_eq!(at_terminal(r"n\n"), "126\n");
        assert_eq!(at_terminal(r"\x03"), "130\n");
        assert!(!scene.has("a"));
        assert_eq!(at_terminal(r"y\n"), "0\n");
        assert!(scene.has("a"));
    });
}

#[test]
fn the_grant_shapes_the_sandbox() {
    each_user(|scene| {
        let ran =
            scene.run_with(&["--mode", "auto"], &scene.opaque("touch /tmp/a; touch a || true"));
        assert_eq!((ran.code(), ran.blocked("readOnly")), (0, vec!["a"]));
        assert!(ran.0["violations"][0]["remedy"].as_str().unwrap().contains("workspace mode"));
        // A program that the policy takes for a reader is held to that.
        scene.host(r"printf '#!/bin/sh\ntouch a\n' > ../../bin/ls; chmod +x ../../bin/ls");
        assert_eq!(scene.run_with(&[], "ls").blocked("readOnly"), ["a"]);
        assert!(!scene.has("a"));
    });
}

#[test]
fn nothing_runs_without_a_sandbox() {
    each_user(|scene| {
        assert!(scene.host("shellvet doctor").contains("ok    preview"));
        scene.policy("sandbox.backend = 'bubblewrap'");
        // One in the workspace could be the agent's.
        scene.host(r"printf '#!/bin/sh\n: > ran\n' > bwrap; chmod +x bwrap");
        let without = |args| scene.shellvet(args).env("PATH", &scene.workspace).output().unwrap();
        let (ran, doctor) = (without(&["run", "-y", ": > ran"]), without(&["doctor"]));
        assert_eq!((ran.status.code(), doctor.status.code()), (Some(125), Some(1)));
        assert!(
            text(&ran.stderr).contains("bubblewrap")
                && text(&doctor.stdout).contains("apt install bubblewrap")
        );

        scene.host(r"printf '#!/bin/sh\necho bubblewrap 0.3.0; echo no namespaces >&2; exit 1\n' > ../../bin/bwrap; chmod +x ../../bin/bwrap");
        let ran = scene.output(&["run", "-y", ": > ran"]);
        assert!(ran.status.code() == Some(125) && text(&ran.stderr).contains("no namespaces"));
        assert!(text(&scene.output(&["doctor"]).stdout).contains("0.4 or later"));
        assert!(!scene.has("ran"));
    });
}

#[test]
fn doctor_names_the_fix_for_a_masked_proc() {
    let scene = Scene::new(None);
    // As a container has it, in namespaces of the test's own.
    let script = scene.opaque(
        "mount --bind /dev/null /proc/uptime; shellvet doctor || shellvet run 'touch a' || echo $?",
    );
    scene.policy("sandbox.backend = 'bubblewrap'");
    let seen = scene.host(&format!("unshare -Urm {script}"));
    assert!(seen.contains("systempaths=unconfined") && seen.ends_with("125\n"), "{seen}");
    assert!(!scene.has("a"));
    scene.policy("");
    let seen = scene.host(&format!("unshare -Urm {script}"));
    assert!(seen.contains("Landlock and seccomp work") && seen.contains("systempaths"), "{seen}");
}

#[test]
fn a_workspace_may_lie_in_a_folder_that_the_sandbox_replaces() {
    for parent in ["/var/tmp", "/dev/shm"] {
        let scene = Scene::within(parent.as_ref(), None);
        // That folder may not allow programs.
        let script =
            scene.opaque("touch made /tmp/a /dev/shm/a; ! touch ../outside; ! touch a.key");
        let mut run = scene.program(env!("CARGO_BIN_EXE_shellvet"));
        let output = run.args(["run", &script]).output().unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));
        assert!(scene.has("made") && !scene.has("../outside") && !scene.has("a.key"));
    }
}

#[test]
fn root_is_told_why_another_users_workspace_is_closed() {
    let scene = Scene::new(None);
    let is_root = std::os::unix::fs::chown(&scene.workspace, Some(1234), None).is_ok();
    assert_eq!(scene.run_with(&[], "touch a").blocked("readOnly").len(), usize::from(is_root));
}

#[test]
fn a_user_with_no_home_can_run_commands() {
    each_user(|scene| {
        scene.set("HOME", "/nonexistent");
        scene.set("XDG_STATE_HOME", scene.home.join("state").display());
        scene.set("XDG_CACHE_HOME", scene.home.join("cache").display());
        assert_eq!(scene.run_with(&[], "echo hi").clean(), "hi\n");
    });
}

#[test]
fn a_bad_policy_or_workspace_runs_nothing() {
    let scene = Scene::new(None);
    assert_eq!(scene.output(&["run", "--workspace", "missing", "true"]).status.code(), Some(125));
    scene.policy("[sandbox.limits]\nproceses = 5");
    let ran = scene.output(&["run", "-y", "touch a"]);
    assert!(
        ran.status.code() == Some(125) && text(&ran.stderr).contains("proceses") && !scene.has("a")
    );
}

#[test]
fn leaving_the_sandbox_needs_the_setting() {
    each_user(|scene| {
        let leave = ["--dangerously-disable-sandbox"];
        let command =
            scene.opaque("touch ~/outside; setsid bash -c 'sleep 600; true' \"$0\" & exit 3");
        assert_eq!(scene.run_with(&leave, &command).0["refusal"], "denied");
        scene.policy("[sandbox]\nallowUnsandboxed = true");
        assert_eq!(scene.run_with(&leave, &command).code(), 3);
        assert!(scene.has("../outside") && scene.processes().is_empty());
        assert_eq!(scene.run_with(&[leave[0], "--timeout", "0.1"], "sleep 600").code(), 124);
    });
}

#[test]
fn bubblewrap_is_kept_from_a_mount_that_may_not_answer() {
    each_user(|scene| {
        // It notes what it is given.
        let wrapper = format!(
            "#!/bin/sh\necho \"$*\" >> {}/given\nexec {} \"$@\"\n",
            scene.home.display(),
            scene.host("command -v bwrap").trim()
        );
        std::fs::write(scene.home.join("bwrap"), wrapper).unwrap();
        scene.host("mkdir ~/disk ~/bin; install ~/bwrap ~/bin; echo dummy-secret > .env");
        let inside = scene.opaque("touch made; test ! -e ~/disk; ! grep dummy-secret .env");
        let script =
            format!("mount -t ramfs none ~/disk; PATH=~/bin:$PATH shellvet run '{inside}'");
        scene.host(&format!("unshare -Urm {}", scene.opaque(&script)));
        let given = scene.host("cat ~/given");
        assert!(
            scene.has("made") && given.contains("/usr /usr") && !given.contains(" / / "),
            "{given}"
        );
    });
}

#[test]
fn nothing_of_the_hosts_root_is_left_but_what_was_planned() {
    each_user(|scene| {
        let seen =
            scene.works("ls -A /dev /run /var | xargs; stat -c %i /dev/.. / /.. | uniq | wc -l");
        let expected = "/dev: fd full null ptmx pts random shm stderr stdin stdout tty urandom zero /run: shellvet shellvet-bin /var: cache tmp\n1\n";
        assert_eq!(seen, expected);
        let loose =
            "awk '$6 !~ /nosuid/ || $6 !~ /nodev/ && $5 !~ /^.dev.[a-z]+$/' /proc/self/mountinfo";
        assert_eq!(scene.works(loose), "");
    });
}

#[test]
fn each_process_creates_files_under_its_own_mask() {
    each_user(|scene| {
        let modes = scene.works(
            "umask 022; touch a; (umask 077; touch b; mkdir c) & (umask 002; touch d) & wait
             : > e; umask 027; : > f; stat -c %a a b c d e f | xargs",
        );
        assert_eq!(modes, "644 600 700 664 644 640\n");
    });
}

#[test]
fn bad_arguments_and_homes_are_explained() {
    use std::os::unix::ffi::OsStrExt;
    let scene = crate::scene::Scene::new(None);
    assert!(
        text(&scene.output(&["run", "git", "status"]).stderr).contains("quote the whole command")
    );
    let home = std::ffi::OsStr::from_bytes(b"/nonexistent/\xff");
    let output = scene.shellvet(&["check", "ls"]).env("HOME", home).output().unwrap();
    assert!(text(&output.stderr).contains("not UTF-8") && output.status.code() == Some(2));
    let long = scene.run("seq 100000");
    assert!(long.stdout().contains("ends with this run"));
}

#[test]
fn a_workspace_and_home_may_be_named_through_symlinks() {
    each_user(|scene| {
        scene.host("mkdir -p ~/.ssh ~/links; ln -s \"$PWD\" ~/links/app; ln -s ~ ~/links/home");
        scene.host(r#"cd ~/links/app; shellvet run "touch $PWD/a"; test -e a"#);
        scene.host(
            r#"shellvet run --workspace ~/links/app "cd $HOME/links/app && touch b"; test -e b"#,
        );
        scene.host(r#"HOME=~/links/home shellvet run "touch ~/'work space'/c ~/'work space'/d"; test -e d"#);
        for path in ["~/.ssh/a", "$HOME/.ssh/a", "$HOME/links/home/.ssh/a"] {
            let check = format!(r#"HOME=~/links/home shellvet check "cat {path}" >&2 || echo $?"#);
            assert_eq!(scene.host(&check), "4\n", "{path}");
        }
        scene.policy(&format!(
            "[sandbox.filesystem]\ndenyWrite = ['{}/links/app/e']",
            scene.home.display()
        ));
        scene.host(r#"cd ~/links/app; ! shellvet run --yes "touch $PWD/e"; ! shellvet run --yes 'touch e'; test ! -e e"#);
    });
}
