//! What the history keeps, shows and refuses.

use serde_json::{Value, json};

use crate::scene::{Scene, each_user, eventually, text};
use crate::serve::Serve;
use crate::tree::Tree;

#[track_caller]
fn refusal(scene: &Scene, args: &[&str]) -> String {
    let (before, output) = (Tree::of(&scene.workspace), scene.output(args));
    assert!(!output.status.success(), "{}", text(&output.stdout));
    Tree::of(&scene.workspace).assert_is(&before, "refused");
    text(&output.stderr)
}

#[track_caller]
fn checkpoint(scene: &Scene, script: &str) -> String {
    let ran = scene.run(script);
    ran.clean();
    ran.0["checkpoint"].as_str().unwrap().to_owned()
}

fn history(scene: &Scene) -> Vec<Value> {
    serde_json::from_str(&scene.host("shellvet history --json")).unwrap()
}

#[test]
fn tracked_ignored_and_gits_own_files_all_come_back() {
    each_user(|scene| {
        scene.host("git init -q; echo 1 | tee a ignored new; echo ignored > .gitignore; git add a; git commit -qm one");
        let before = Tree::of(&scene.workspace);
        let ran = scene.run("rm -r .git/objects ignored; echo 2 > a; mv new moved; exit 3");
        let listed: Vec<_> = ran.0["changes"].as_array().unwrap().iter().collect();
        for (kind, path) in [
            ("changed", "a"),
            ("deleted", "ignored"),
            ("renamed", "moved"),
            ("deleted", ".git/objects"),
        ] {
            assert!(
                listed.iter().any(|it| it["kind"] == kind && it["path"] == path),
                "{path}: {listed:?}"
            );
        }
        assert!(scene.host("shellvet diff").contains("changed a\n@@ -1 +1 @@\n-1\n+2\n"));
        scene.host("shellvet undo");
        Tree::of(&scene.workspace).assert_is(&before, "undone");
        assert_eq!(scene.host("git fsck; git status -s"), "?? .gitignore\n?? new\n");
        assert!(scene.run("cat a").0["checkpoint"].is_null() && history(scene).is_empty());
    });
}

#[test]
fn every_kind_of_call_is_a_checkpoint() {
    each_user(|scene| {
        scene.host("mkdir ~/shared; echo 0 | tee a ~/shared/b");
        scene.policy("sandbox.filesystem.allowWrite = ['~/shared']");
        let (before, mut serve) = (Tree::of(&scene.workspace), Serve::start(scene));
        let first = serve.call(json!({ "tool": "writeFile", "path": "new/file", "content": "1" }));
        serve.call(json!({ "tool": "editFile", "path": "a", "search": "0", "replace": "1" }));
        serve.call(json!({ "command": "echo 2 >> a; sleep 60", "timeout": 1500 }));
        serve.run("echo 3 > ~/shared/b").clean();
        let (job, _) = serve.job("echo 4 >> a; echo ready; sleep 60");
        assert_eq!(
            serve.request("stopJob", json!({ "job": job }))["output"]["changes"][0]["path"],
            "a"
        );
        let preview = if crate::scene::is_landlock() { "" } else { "--preview --apply" };
        scene.host(&format!("shellvet run {preview} --yes 'echo 5 >> a'"));
        assert_eq!((history(scene).len(), scene.read("a")), (6, "1\n2\n4\n5\n".into()));
        serve.end();
        scene.host(&format!("shellvet undo {}", first.0["checkpoint"].as_str().unwrap()));
        Tree::of(&scene.workspace).assert_is(&before, "undone");
        assert_eq!(scene.read("../shared/b"), "0\n");
    });
}

#[test]
fn thousands_of_changes_are_summarised() {
    let scene = Scene::new(None);
    let ran = scene.run("mkdir many; cd many; seq 3000 | xargs touch; touch ../one");
    let changes = ran.0["changes"].as_array().unwrap();
    assert!(changes.len() < 10 && changes.iter().any(|it| it["path"] == "one"), "{changes:?}");
    assert_eq!(ran.0["changeCounts"]["created"], 3002);
}

#[test]
fn hundreds_of_files_come_back_and_leave_nothing_behind() {
    let scene = Scene::new(None);
    let list = "grep -r . . | sort";
    let before = scene.host(&format!("for n in $(seq 300); do echo $n > $n; done; {list}"));
    checkpoint(&scene, "rm 1*; for name in *; do echo more >> $name; done");
    assert_eq!(scene.host(&format!("shellvet undo >/dev/null; {list}")), before);
    let kept = "find ~/.local/state/shellvet -path '*/kept/*' | sort";
    let before = scene.host(kept);
    assert!(scene.run("for name in *; do : >> $name; done").0["checkpoint"].is_null());
    assert_eq!(scene.host(kept), before);
}

#[test]
fn a_persons_later_work_is_never_destroyed() {
    each_user(|scene| {
        scene.host("echo 0 > a");
        checkpoint(scene, "echo 1 > a; mkdir made");
        for (work, path) in [("echo mine > made/b", "made/b"), ("echo 2 > a", "a")] {
            scene.host(work);
            let said = refusal(scene, &["undo"]);
            assert!(said.contains(path) && said.contains("--force"), "{said}");
        }
        assert_eq!(scene.host("shellvet undo --force >/dev/null; ls; cat a"), "a\n0\n");
        assert_eq!(scene.host("shellvet redo >/dev/null; cat a made/b"), "2\nmine\n");
    });
}

#[test]
fn an_edit_is_noticed_whatever_its_time_and_a_call_that_changed_nothing_is_no_edit() {
    let scene = Scene::new(None);
    checkpoint(&scene, "echo 1 > a");
    assert!(scene.run("chmod u+r a; ln a b; rm b").0["checkpoint"].is_null());
    scene.host(
        "shellvet undo; shellvet redo; sleep 0.02; cp -p a ~/then; echo 2 > a; touch -r ~/then a",
    );
    assert!(refusal(&scene, &["undo"]).contains("a changed since"));
}

#[test]
fn an_undo_goes_through_no_symlink_and_to_no_protected_path() {
    each_user(|scene| {
        scene.host("mkdir d ~/other; echo 0 | tee d/a b");
        checkpoint(scene, "rm d/a");
        scene.host("rmdir d; ln -s ~/other d");
        refusal(scene, &["undo"]);
        assert_eq!(scene.host("shellvet undo --force >/dev/null; ls ~/other; cat d/a"), "0\n");

        checkpoint(scene, "echo 1 > b");
        scene.policy("sandbox.filesystem.denyWrite = ['b']");
        assert!(refusal(scene, &["undo", "--force"]).contains("b is protected"));
    });
}

#[test]
fn an_id_stands_for_one_checkpoint() {
    let scene = Scene::new(None);
    let ids = ["touch a", "touch b", "touch c"].map(|script| checkpoint(&scene, script));
    assert_eq!(scene.host(&format!("shellvet undo {} >/dev/null; ls", ids[1])), "a\n");
    assert!(refusal(&scene, &["undo", &ids[2]]).contains("is undone"));
    assert!(refusal(&scene, &["undo", &ids[0][..4]]).contains("no checkpoint"));
    assert_eq!(scene.host("shellvet undo >/dev/null; shellvet redo >/dev/null; ls"), "a\n");
    assert_eq!(scene.host("shellvet redo >/dev/null; ls"), "a\nb\nc\n");
    assert!(refusal(&scene, &["redo"]).contains("nothing to redo"));
}

#[test]
fn a_call_that_overlaps_another_is_undone_only_where_they_are_apart() {
    each_user(|scene| {
        scene.host("echo 0 | tee own shared");
        let mut serve = Serve::start(scene);
        let job = "echo log > log; echo ready; until test -e /tmp/proceed; do sleep 0.01; done; echo 2 >> shared; sleep 60";
        let (job, _) = serve.job(&scene.opaque(job));
        serve.run("echo 1 > own").clean();
        assert_eq!(scene.host("shellvet undo >/dev/null; cat own log"), "0\nlog\n");

        let shared = serve.run("echo 1 >> shared; touch /tmp/proceed").0["checkpoint"].take();
        eventually("the job's write", || scene.read("shared") == "0\n1\n2\n");
        assert!(refusal(scene, &["undo"]).contains("is still running"));
        serve.request("stopJob", json!({ "job": job }));
        assert_eq!(serve.request("undo", json!({ "checkpoint": shared }))["type"], "changed");
        assert_eq!(scene.host("ls; cat shared"), "own\nshared\n0\n");
    });
}

#[test]
fn only_its_owner_reaches_the_history() {
    each_user(|scene| {
        scene.host("echo private > a; chmod 666 a");
        checkpoint(scene, "rm a");
        let kept = scene.host("grep -rl private ~/.local/state/shellvet");
        scene.all_fail(&format!(
            "cat {kept}\nrm {kept}\ngrep -rs private /proc/*/fd/ /proc/*/root/{kept}"
        ));
        assert_eq!(scene.host("stat -c %a ~/.local/state/shellvet; ls -A"), "700\n");
    });
}

#[test]
fn churn_flushes_nothing_of_value_and_build_output_goes_first() {
    let scene = Scene::new(None);
    scene.policy("sandbox.history.maxMb = 4");
    scene.host("mkdir node_modules; head -c 3M /dev/urandom > node_modules/big; echo precious > a");
    let first = checkpoint(&scene, "rm -r a node_modules");
    for _ in 0..8 {
        checkpoint(&scene, "head -c 2M /dev/urandom > churn");
    }
    let megabytes: u32 =
        scene.host("du -sm ~/.local/state/shellvet | cut -f1").trim().parse().unwrap();
    assert!(megabytes <= 7, "{megabytes}");
    assert_eq!(history(&scene).last().unwrap()["unkept"], json!(["node_modules/big"]));
    assert!(scene.host(&format!("shellvet undo {first}")).contains("not kept node_modules/big"));
    assert_eq!(scene.read("a"), "precious\n");
}

#[test]
fn a_deleted_file_is_kept_whatever_its_size_and_a_changed_one_is_named() {
    let scene = Scene::within("/dev/shm".as_ref(), None);
    scene.policy("sandbox.history = { maxMb = 1, maxFileMb = 1 }");
    let sum = scene
        .host("head -c 3M /dev/urandom | tee emptied changed > deleted; md5sum emptied deleted");
    checkpoint(&scene, "rm deleted; : > emptied");
    assert_eq!(scene.host("shellvet undo >/dev/null; md5sum emptied deleted"), sum);
    assert_eq!(scene.run("echo more >> changed").0["unkept"], json!(["changed"]));
    assert!(scene.host("shellvet history").contains("not kept: changed"));
    assert!(refusal(&scene, &["undo"]).contains("the old content of changed"));
}

#[test]
fn a_change_that_a_full_disk_cant_record_fails() {
    let scene = Scene::new(None);
    scene.host("head -c 900k /dev/urandom > a; cp a ~/copy");
    let script = scene.opaque(
        "mkdir ~/state; export XDG_STATE_HOME=~/state; mount -t tmpfs -o size=600k none ~/state; set +e
        for change in 'rm a' ': > a' 'touch b && mv b a'; do shellvet run \"$change\" 2>&1 | grep -c 'recorded for undo'; done
        cmp a ~/copy",
    );
    assert_eq!(scene.host(&format!("unshare -Urm {script}")), "1\n1\n1\n");
}

#[test]
fn it_can_be_switched_off() {
    let scene = Scene::new(None);
    scene.policy("sandbox.history.enabled = false");
    assert!(scene.run("touch a").0["checkpoint"].is_null() && history(&scene).is_empty());
}

#[test]
fn an_apply_of_the_first_release_is_undone() {
    let record = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/first-release/undo-record");
    let scene = Scene::new(None);
    let key = shellvet_host::state::key_of(scene.workspace.to_str().unwrap());
    scene.host(&format!(
        "umask 022; mkdir -p d ~/.local/state/shellvet/workspaces/{key}; cp -r '{record}' $_/last
        echo new > a; echo c > d/c; ln -s a l"
    ));
    assert_eq!(
        scene.host("shellvet undo >/dev/null; find . -mindepth 1 | sort; cat a b"),
        "./a\n./b\n./d\nold\ngone\n"
    );
    assert_eq!(scene.host("shellvet redo >/dev/null; cat l d/c"), "new\nc\n");
}
