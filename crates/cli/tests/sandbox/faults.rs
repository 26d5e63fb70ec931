//! Kills at random moments, and load. `SHELLVET_FAULTS` multiplies the counts.

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener};
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use crate::preview::preview;
use crate::scene::{
    Dice, Scene, each_user, eventually, is_landlock, is_the_sandboxs, signal, text,
};
use crate::serve::Serve;

fn times(usual: usize) -> usize {
    usual * std::env::var("SHELLVET_FAULTS").map_or(1, |factor| factor.parse().unwrap())
}

fn pause(dice: &mut Dice, most_ms: usize) {
    std::thread::sleep(Duration::from_micros(dice.below(most_ms * 1000) as u64));
}

#[test]
fn a_kill_at_any_moment_leaves_nothing_behind() {
    each_user(|scene| {
        scene.host("echo mine | tee kept .env a.pem");
        let (before, mut dice) = (scene.snapshot("."), Dice(1));
        let command =
            scene.opaque("while :; do echo output | tee /tmp/scratch; touch b.key || true; done");
        for round in 0..times(12) {
            let flags: &[_] = if round % 3 == 0 && !is_landlock() {
                &["run", "--preview"]
            } else {
                &["run", "--json"]
            };
            let mut runner = scene
                .shellvet(flags)
                .arg(&command)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            pause(&mut dice, 40);
            if round % 2 == 0 {
                runner.kill().unwrap();
            }
            // A bubblewrap that dies before its first call is started again.
            eventually("the runner ends", || {
                let bubblewrap = scene.processes().into_iter().find(|(_, it)| is_the_sandboxs(it));
                bubblewrap.filter(|_| round % 2 == 1).inspect(|(pid, _)| signal(*pid, "KILL"));
                runner.try_wait().unwrap().is_some()
            });
            assert!(!runner.wait().unwrap().success());
            eventually("no process", || scene.processes().is_empty());
        }
        assert_eq!(scene.snapshot("."), before);
        assert!(
            !fs::read_to_string("/proc/self/mountinfo")
                .unwrap()
                .contains(scene.root.to_str().unwrap())
        );
        assert_eq!(scene.host("shellvet run true; find ~/.local/state/shellvet -mindepth 3"), "");
        let log = scene.output(&["log"]);
        assert!(text(&log.stdout).contains("exit") && log.stderr.is_empty());
    });
}

#[test]
fn a_kill_during_a_download_leaves_no_connection() {
    each_user(|scene| {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = format!("localhost:{}", server.local_addr().unwrap().port());
        scene.policy(&format!(
            "[sandbox.network]\nallowedDomains = ['{host}']\ntrustedDomains = ['{host}']"
        ));
        let (command, mut dice) =
            (scene.opaque(&format!("curl -s --noproxy '' -o /dev/null {host}")), Dice(3));
        for round in 0..times(3) {
            let mut serve = Serve::start(scene);
            let id = serve.begin("run", json!({ "call": { "command": command } }));
            let (mut peer, _) = server.accept().unwrap();
            peer.read_exact(&mut [0]).unwrap();
            peer.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf").unwrap();
            pause(&mut dice, 10);
            match round % 3 {
                0 => {
                    peer.shutdown(Shutdown::Both).unwrap();
                    assert_ne!(serve.result(id).code(), 0);
                }
                // What the death of the host program does.
                1 => assert_eq!(serve.end(), Some(0)),
                _ => {}
            }
            drop(serve);
            // This returns only once the runner's end has closed.
            let _ = peer.read_to_end(&mut Vec::new());
            eventually("no process", || scene.processes().is_empty());
        }
    });
}

#[test]
fn a_session_outlives_its_bubblewrap() {
    each_user(|scene| {
        let mut serve = Serve::start(scene);
        let id = serve
            .begin("run", json!({ "call": { "command": "echo up; sleep 600" }, "stream": true }));
        serve.until(id, "stdout");
        scene
            .processes()
            .iter()
            .filter(|(_, line)| is_the_sandboxs(line))
            .for_each(|(pid, _)| signal(*pid, "KILL"));
        assert_eq!(serve.result(id).0["status"], "killed");
        assert_eq!(serve.run("echo again").clean(), "again\n");
    });
}

#[test]
fn an_apply_that_is_killed_is_whole_or_taken_back() {
    each_user(|scene| {
        let script = scene.opaque("for n in {1..150}; do echo new > d/$n; done; mv d moved; rm e; mkdir e; echo new > e/in");
        let (mut dice, mut interrupted) = (Dice(2), 0);
        let reset =
            "find . -mindepth 1 -delete; mkdir d; for n in e d/{1..150}; do echo $n > $n; done";
        let after = (scene.host(&format!("{reset}; {script}")), scene.snapshot(".")).1;
        for round in 0.. {
            if interrupted >= times(2) {
                break;
            }
            assert!(round < 100 * times(1), "no kill came during an apply");
            scene.host(reset);
            let (before, mut serve) = (scene.snapshot("."), Serve::start(scene));
            let previewed = preview(&mut serve, &script);
            serve.send("apply", json!({ "preview": previewed["id"] }));
            while scene.has("d/99") && !scene.has("moved") {
                std::thread::yield_now();
            }
            pause(&mut dice, 4);
            drop(serve);
            let half_way = scene.snapshot(".");
            scene.host("shellvet run true");
            let recovered = scene.snapshot(".");
            assert!(recovered == before || recovered == after, "{recovered}");
            interrupted += usize::from(half_way != recovered);
        }
    });
}

#[test]
fn memory_and_descriptors_stay_flat_under_load() {
    let scene = Scene::new(None);
    let mut serve = Serve::start(&scene);
    let process = format!("/proc/{}", serve.child.id());
    let mut batch = |size: usize| {
        let ids: Vec<_> = (0..size)
            .map(|n| serve.send("run", json!({ "call": { "command": format!("echo {n}") } })))
            .collect();
        ids.into_iter()
            .enumerate()
            .for_each(|(n, id)| assert_eq!(serve.result(id).clean(), format!("{n}\n")));
    };
    let descriptors = || fs::read_dir(format!("{process}/fd")).unwrap().count();
    let pages = || {
        fs::read_to_string(format!("{process}/statm"))
            .unwrap()
            .split(' ')
            .nth(1)
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    batch(200);
    let at_first = pages();
    (0..times(4)).for_each(|_| batch(50));
    eventually("descriptors close", || descriptors() < 20);
    eprintln!("resident pages: {at_first}, then {}; descriptors: {}", pages(), descriptors());
    assert!(pages() < at_first + 1000);
}

#[test]
fn output_that_nobody_reads_does_not_outlast_the_timeout() {
    let scene = Scene::new(None);
    let mut runner = scene
        .shellvet(&["run", "--timeout", "0.2", "yes"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    assert_eq!(runner.wait().unwrap().code(), Some(124));

    let mut serve = Serve::start(&scene);
    let id = serve.send("run", json!({ "call": { "command": "yes" }, "stream": true }));
    serve.until(id, "stdout");
    assert_eq!(serve.end(), Some(0));
}

#[test]
fn a_full_disk_is_an_error_and_loses_nothing() {
    let scene = Scene::new(None);
    let grow = scene.opaque("echo new > a; head -c 600k /dev/zero > big");
    // Small disks for the workspace and the state, in namespaces of the test's own.
    let script = scene.opaque(&format!(
        r#"mkdir ~/state; export XDG_STATE_HOME=~/state; mount -t tmpfs -o size=400k none "$PWD"; cd "$PWD"; echo old > a
        mount -t tmpfs -o size=2m none ~/state; set +e
        shellvet run --preview --apply --yes '{grow}' 2>&1 | grep -o 'No space left'; ls -A; cat a
        cat /dev/zero > ~/state/filler 2>/dev/null
        for n in {{1..40}}; do shellvet run true 2>/dev/null || break; done
        shellvet run 'touch ran' 2>&1 | grep -o 'audit log.*No space left' | cut -c-9; rm ~/state/filler
        shellvet run 'ls -A'; shellvet log -n 1 2>/dev/null | grep -c exit"#
    ));
    assert_eq!(
        scene.host(&format!("unshare -Urm {script}")),
        "No space left\na\nold\naudit log\na\n1\n"
    );
}
