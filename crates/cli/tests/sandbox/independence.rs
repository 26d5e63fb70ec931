//! One session doesn't hold up another, and tidies up after itself.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::scene::{Scene, each_user, eventually, signal};
use crate::serve::Serve;

#[test]
fn a_stopped_runner_holds_up_nobody_and_its_timeout_holds() {
    each_user(|scene| {
        let binds = "import os, socket\nprint('up', flush=True)\n\
            while True:\n socket.socket(socket.AF_UNIX).bind('s'); os.unlink('s')\n try: open(f'{os.urandom(4).hex()}.pem', 'w')\n except OSError: pass";
        let binds = scene.python(binds);
        let mut runner = scene
            .shellvet(&["run", "--timeout", "2", &binds])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        BufReader::new(runner.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        signal(runner.id(), "STOP");
        scene.host("mkdir ~/other; for at in ~/other .; do shellvet run --workspace $at --timeout 30 'touch a; mv a b'; done");
        eventually("the timeout", || {
            !scene.processes().iter().any(|(_, line)| line.starts_with("python3"))
        });
        signal(runner.id(), "CONT");
        assert_eq!(runner.wait().unwrap().code(), Some(124));
    });
}

#[test]
fn a_runner_that_is_stopped_in_an_apply_holds_up_only_changes_to_its_own_workspace() {
    let scene = Scene::new(None);
    scene.host("mkdir ~/other");
    let mut serve = Serve::start(&scene);
    let previewed = crate::preview::preview(&mut serve, "mkdir d; touch d/{1..1000}{a,b,c}");
    let id = serve.send("apply", json!({ "preview": previewed["id"] }));
    while !scene.has("d") {}
    signal(serve.child.id(), "STOP");
    scene.host("shellvet run --workspace ~/other --timeout 30 'touch a'; shellvet run --timeout 30 'ls 2>/dev/null'");
    // Whether or not the apply got to its end first, the timeout holds.
    assert!([0, 124].contains(&scene.run_with(&["--timeout", "0.5"], "touch a").code()));
    signal(serve.child.id(), "CONT");
    assert_eq!(serve.next(id)["changed"]["paths"].as_array().unwrap().len(), 3001);
}

#[test]
fn a_large_folder_is_checked_whole_when_its_move_changes_what_is_protected() {
    each_user(|scene| {
        scene.host("mkdir -p node_modules/{a,b}; touch node_modules/{a,b}/{1..1500} node_modules/b/.bashrc");
        scene.works("mv node_modules/a a; mv a c");
        assert_eq!(scene.all_fail("mv node_modules/b b").blocked("protected"), ["b/.bashrc"]);
    });
}

#[test]
fn nested_workspaces_share_their_lock() {
    let mut scene = Scene::new(None);
    scene.host("mkdir -p inner/build");
    let mut outer = Serve::start(&scene);
    let attempt = "import os\ndef attempt(call, *args, **named):\n try: call(*args, **named)\n except OSError: pass\n";
    outer.job(&scene.python(&format!(
        "{attempt}folder = os.open('inner/build', os.O_RDONLY); print('open', flush=True)\nwhile True:\n \
         attempt(lambda: os.close(os.open('.env', os.O_CREAT | os.O_WRONLY, dir_fd=folder))); attempt(os.unlink, '.env', dir_fd=folder)"
    )));
    scene.workspace.push("inner");
    let mover = scene.python(&format!(
        "{attempt}moves = 0\nwhile moves < 100:\n attempt(os.rename, 'build', 'app')\n \
         if os.path.exists('app'): assert not os.path.exists('app/.env'); os.rename('app', 'build'); moves += 1"
    ));
    assert_eq!(scene.run_with(&[], &mover).code(), 0);
}

#[test]
fn saved_outputs_make_room_for_each_other() {
    let scene = Scene::new(None);
    scene.policy("[sandbox.limits]\nscratchpadMb = 8");
    let mut serve = Serve::start(&scene);
    for _ in 0..30 {
        let ran = serve.run("head -c 500000 /dev/zero | tr '\\0' x");
        assert!(ran.stdout().contains("All of it is in"), "{}", &ran.stdout()[2000..2200]);
    }
    serve.run("head -c 5M /dev/zero > /tmp/large").clean();
}

#[test]
fn the_cache_of_a_deleted_workspace_goes() {
    each_user(|scene| {
        let fill = scene.opaque("mkdir -p $CARGO_HOME/locked/in; chmod 0 $CARGO_HOME/locked");
        let count = "ls ~/.cache/shellvet | wc -l";
        assert_eq!(scene.host(&format!("mkdir ~/gone; for at in ~/gone .; do shellvet run --workspace $at '{fill}'; done; {count}")), "2\n");
        assert_eq!(scene.host(&format!("rmdir ~/gone; shellvet run true; {count}")), "1\n");
    });
}

#[test]
fn a_session_outlives_its_state_folder() {
    each_user(|scene| {
        // The runner may be pruning the history just then.
        let delete_state = "until rm -rf ~/.local/state 2>/dev/null; do sleep .01; done";
        scene.host("echo old | tee a b");
        let mut serve = Serve::start(scene);
        let (job, _) = serve.job(&scene.opaque("echo kept > /tmp/note; rm a; echo up; until [ -e go ]; do sleep .01; done; rm b; echo done"));
        scene.host(delete_state);
        assert!(serve.run("touch go").0["checkpoint"].is_string());
        assert_eq!(
            serve.request("jobOutput", json!({ "job": job, "wait": 60_000 }))["output"]["stdout"],
            "done\n"
        );
        scene.host(delete_state);
        assert_eq!(
            crate::preview::preview(&mut serve, "cp /tmp/note c")["changes"][0]["diff"],
            "@@ -0,0 +1 @@\n+kept\n"
        );
    });
}
