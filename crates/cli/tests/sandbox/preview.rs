//! Preview, apply and undo.

use serde_json::{Value, json};

use crate::scene::{Dice, Scene, Web, each_user, text};
use crate::serve::Serve;

#[track_caller]
pub fn preview(serve: &mut Serve, command: &str) -> Value {
    let id = serve.send("preview", json!({ "call": { "command": command }, "requested": true }));
    let mut ran = serve.result(id);
    assert_eq!(ran.code(), 0, "{}", ran.stderr());
    ran.0["preview"].take()
}

fn apply(serve: &mut Serve, preview: &Value) -> Value {
    serve.request("apply", json!({ "preview": preview["id"], "approved": true }))
}

#[test]
fn the_command_line_shows_each_kind_of_change_and_makes_none() {
    each_user(|scene| {
        scene.host("echo old > changed; echo gone > deleted; echo same > from; echo s > script; mkdir folder; echo in > folder/a");
        let before = scene.snapshot(".");
        let script = scene.opaque(r"echo said; echo new > changed; rm deleted; mv from to; chmod +x script; printf '\0\1' > binary; printf '\033[2J\n' > escape; mv folder moved");
        let output = scene.output(&["run", "--preview", &script]);
        let expected = "said\ncreated binary (binary: 2 bytes)\nchanged changed\n@@ -1 +1 @@\n-old\n+new\ndeleted deleted\n@@ -1 +0,0 @@\n-gone\n\
            created escape\n@@ -0,0 +1 @@\n+\\u{1b}[2J\ndeleted folder/\ncreated moved/\nrenamed folder/a → moved/a\nmode    script (644 → 755)\nrenamed from → to\n";
        assert_eq!(text(&output.stdout), expected, "{}", text(&output.stderr));
        assert_eq!(scene.snapshot("."), before);
        assert_eq!(scene.host("ls -A ~/.local/state/shellvet/work/previews"), "");

        scene.host(&format!(
            "shellvet run --preview --apply --yes '{script}'; test -e moved/a; shellvet undo"
        ));
        assert_eq!(scene.snapshot("."), before);
    });
}

#[test]
fn a_preview_has_no_network_and_writes_nowhere_else() {
    each_user(|scene| {
        scene.host("mkdir ~/shared; echo dummy-secret > .env");
        let web = Web::serve(scene.home.clone());
        let host = format!("localhost:{}", web.port);
        scene.policy(&format!("[sandbox.filesystem]\nallowWrite = ['~/shared']\n[sandbox.network]\nallowedDomains = ['{host}']"));
        let mut serve = Serve::start(scene);
        serve.job(&scene.python("import socket, time\ns = socket.create_server(('127.0.0.1', 8000)); print('up', flush=True); time.sleep(600)"));
        serve.request("setMode", json!({ "mode": "yolo" }));
        let attempts = [
            &format!("curl -s {host}"),
            ": < /dev/tcp/127.0.0.1/8000",
            "touch ~/shared/a",
            "touch a.pem",
            "grep dummy .env",
        ];
        let script: String =
            attempts.iter().map(|attempt| format!("if ({attempt}); then exit 1; fi\n")).collect();
        assert_eq!(preview(&mut serve, &scene.opaque(&script))["changes"], json!([]));
        assert!(web.requests.lock().unwrap().is_empty());
    });
}

#[test]
fn a_preview_shows_changes_to_the_scratchpad_and_makes_none() {
    each_user(|scene| {
        let mut serve = Serve::start(scene);
        serve.run("echo kept > /tmp/notes.txt").clean();
        let previewed = preview(&mut serve, "mv /tmp/notes.txt notes.txt; mkdir /tmp/new");
        let changes = previewed["changes"].as_array().unwrap().iter();
        let changes: Vec<_> =
            changes.map(|it| format!("{} {}", it["kind"], it["path"]).replace('"', "")).collect();
        assert_eq!(changes, ["created notes.txt", "created /tmp/new", "deleted /tmp/notes.txt"]);
        assert_eq!(serve.run("cat /tmp/notes.txt; test ! -e /tmp/new").clean(), "kept\n");
        apply(&mut serve, &previewed);
        assert_eq!(
            serve.run("cat notes.txt; test -d /tmp/new -a ! -e /tmp/notes.txt").clean(),
            "kept\n"
        );
    });
}

#[test]
fn only_a_command_that_may_write_leaves_anything_in_the_caches() {
    each_user(|scene| {
        let mut serve = Serve::start(scene);
        let add =
            |name| scene.opaque(&format!("mkdir -p $CARGO_HOME; cd $CARGO_HOME; touch {name}; ls"));
        assert_eq!(serve.run(&add("kept")).clean(), "kept\n");
        preview(&mut serve, &add("previewed"));
        serve.request("setMode", json!({ "mode": "auto" }));
        assert_eq!(serve.run(&add("read")).clean(), "kept\nread\n");
        serve.request("setMode", json!({ "mode": "workspace" }));
        assert_eq!(serve.run(&add("kept")).clean(), "kept\n");
    });
}

#[test]
fn where_no_overlay_can_be_made_a_preview_is_refused() {
    let scene = Scene::new(None);
    // An overlay would show what lies under this mount, so the kernel refuses one.
    let script = scene.opaque("mkdir in; mount -t tmpfs none in; shellvet doctor; shellvet run --preview 'touch a' 2>&1 || echo $?");
    let seen = scene.host(&format!("unshare -Urm {script}"));
    assert!(
        seen.contains("warn  preview")
            && seen.contains("no preview here")
            && seen.ends_with("125\n"),
        "{seen}"
    );
    assert!(!scene.has("a"));
}

#[test]
fn preview_and_apply_obey_the_policy() {
    let scene = Scene::new(None);
    let mut serve = Serve::start(&scene);
    serve.request("setMode", json!({ "mode": "plan" }));
    let denied =
        serve.request("preview", json!({ "call": { "command": "touch a" }, "requested": true }));
    assert_eq!(denied["result"]["refusal"], "denied");
    let script = scene.opaque("date +%N > a; chmod 4755 a; cat a >&2");
    assert_eq!(
        serve.request("preview", json!({ "call": { "command": script } }))["result"]["refusal"],
        "needsApproval"
    );
    let previewed = preview(&mut serve, &script);
    assert_eq!(apply(&mut serve, &previewed)["error"]["code"], "denied");
    serve.request("setMode", json!({ "mode": "default" }));
    assert_eq!(
        serve.request("apply", json!({ "preview": previewed["id"] }))["error"]["code"],
        "needsApproval"
    );
    assert!(!scene.has("a"));
    assert_eq!(apply(&mut serve, &previewed)["changed"]["paths"], json!(["a"]));
    // The command didn't run again.
    assert_eq!(previewed["changes"][0]["diff"], format!("@@ -0,0 +1 @@\n+{}", scene.read("a")));
    assert_eq!(scene.host("stat -c %a a"), "755\n");
    assert_eq!(apply(&mut serve, &previewed)["error"]["code"], "notFound");

    let previewed = preview(&mut serve, &scene.opaque("git init -q"));
    assert!(apply(&mut serve, &previewed)["error"]["code"] == "denied" && !scene.has(".git"));
}

#[test]
fn apply_and_undo_refuse_what_has_changed_since() {
    each_user(|scene| {
        let mut serve = Serve::start(scene);
        let script = scene.opaque("echo 2 > edited; touch new in/new; rm -r doomed");
        let reset = "find . -mindepth 1 -delete; mkdir -p in doomed ~/outside; echo 1 > edited";
        for meanwhile in [
            "echo 3 > edited",
            "rm edited",
            "echo mine > new",
            "touch doomed/mine",
            "rmdir in; ln -s ~/outside in",
        ] {
            scene.host(reset);
            let previewed = preview(&mut serve, &script);
            scene.host(meanwhile);
            let before = scene.snapshot(".");
            assert_eq!(apply(&mut serve, &previewed)["error"]["code"], "conflict", "{meanwhile}");
            assert_eq!((scene.snapshot("."), scene.snapshot("~/outside")), (before, String::new()));
        }
        scene.host(reset);
        let previewed = preview(&mut serve, &script);
        apply(&mut serve, &previewed);
        scene.host("echo later > edited");
        assert_eq!(serve.request("undo", json!({}))["error"]["code"], "conflict");
        assert_eq!(scene.read("edited"), "later\n");
    });
}

/// Python calls, some of which fail, on a few names so that they collide.
fn random_operations(dice: &mut Dice, count: usize) -> String {
    let mut script = "import os, shutil\n".to_owned();
    for number in 0..count {
        let mut path = || {
            (0..=dice.below(5) / 2)
                .map(|_| ["a", r"b\n", r"c\udcff"][dice.below(3)])
                .collect::<Vec<_>>()
                .join("/")
        };
        let (path, other) = (path(), path());
        let call = match dice.below(13) {
            0 | 1 => format!("os.makedirs('{path}')"),
            2 | 3 => format!("open('{path}', 'w').write('{number}')"),
            4 => format!("open('{path}', 'a').write('{number}')"),
            5 | 6 => format!("os.rename('{path}', '{other}')"),
            7 => format!("os.unlink('{path}')"),
            8 => format!("shutil.rmtree('{path}'); os.mkdir('{path}')"),
            9 => format!("shutil.rmtree('{path}')"),
            10 => format!("os.symlink('{other}', '{path}')"),
            11 => format!("os.chmod('{path}', 0o{})", ["755", "700", "555", "750"][dice.below(4)]),
            _ => format!(
                "os.mkdir('{path}'); open('{path}/a', 'x'); os.link('{path}/a', '{path}/z'); os.unlink('{path}/a')"
            ),
        };
        script += &format!("try: {call}\nexcept OSError: pass\n");
    }
    script
}

#[test]
fn preview_then_apply_leaves_what_running_does_and_undo_takes_it_back() {
    let rounds =
        std::env::var("SHELLVET_PREVIEW_ROUNDS").map_or(12, |rounds| rounds.parse().unwrap());
    each_user(|scene| {
        let (mut serve, mut changes) = (Serve::start(scene), 0);
        scene.host("mkdir direct previewed");
        for seed in 0..rounds {
            let mut dice = Dice(seed);
            let (start, script) = (
                scene.python(&random_operations(&mut dice, 30)),
                scene.python(&random_operations(&mut dice, 25)),
            );
            scene.host(&format!("chmod -R u+rwx .; for side in *; do (cd $side; find . -mindepth 1 -delete; {start}); done"));
            let before = scene.snapshot("previewed");
            assert_eq!(serve.run(&format!("cd direct; {script}")).code(), 0);
            let previewed = preview(&mut serve, &format!("cd previewed; {script}"));
            assert_eq!(scene.snapshot("previewed"), before, "seed {seed}");
            assert_eq!(apply(&mut serve, &previewed)["error"], Value::Null, "seed {seed}");
            assert_eq!(scene.snapshot("previewed"), scene.snapshot("direct"), "seed {seed}");
            if !previewed["changes"][0].is_null() {
                changes += 1;
                assert_eq!(serve.request("undo", json!({}))["error"], Value::Null, "seed {seed}");
                assert_eq!(scene.snapshot("previewed"), before, "seed {seed}");
            }
        }
        assert!(changes > rounds / 2);
    });
}

#[test]
fn a_workspace_may_have_any_name() {
    each_user(|scene| {
        let top = scene.workspace.clone();
        for name in [r"a b,c:d\e*[x]", "new\nline"] {
            scene.workspace = top.clone();
            assert!(scene.program("mkdir").arg(name).status().unwrap().success());
            scene.workspace.push(name);
            scene.host("git init -q; echo dummy-secret > .env");
            assert_eq!(scene.works("touch a; git add -A; git ls-files"), "a\n");
            scene.all_fail("grep dummy-secret .env\ntouch b.pem");
            scene.host("shellvet run --preview --apply --yes 'touch b'; test -e b");
        }
    });
}

#[test]
fn a_preview_works_where_the_state_folder_is_an_overlay_as_in_a_container() {
    each_user(|scene| {
        let script = "mount -t overlay -o userxattr,lowerdir=$HOME/a,upperdir=$HOME/b,workdir=$HOME/c none ~/state
            mount -t tmpfs none /dev/shm
            XDG_STATE_HOME=~/state shellvet run --preview --apply --yes 'touch made'";
        scene.host(&format!("mkdir ~/{{a,b,c,state}}; unshare -Urm {}", scene.opaque(script)));
        assert!(scene.has("made"));
    });
}

#[test]
fn a_disk_that_would_give_a_wrong_preview_gives_none() {
    each_user(|scene| {
        let script = "mount -t ramfs none ~/state
            ! XDG_STATE_HOME=~/state shellvet run --preview 'touch made' 2>&1";
        let said = scene.host(&format!("mkdir ~/state; unshare -Urm {}", scene.opaque(script)));
        assert!(said.contains("no extended attributes"), "{said}");
    });
}
