//! Random scripts are undone and redone, with and without kills. `./x check-history` runs many more.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::scene::{Dice, Scene, each_user, eventually, signal, text};
use crate::serve::Serve;
use crate::tree::Tree;

fn count(variable: &str, usual: u64) -> u64 {
    std::env::var(variable).map_or(usual, |count| count.parse().unwrap())
}

fn operations(scene: &Scene) -> String {
    scene.python(include_str!("../../../../tests/history/operations.py")).replacen(' ', " -S ", 1)
}

fn start_afresh(scene: &Scene, script: &str, seed: u64) -> Tree {
    scene.host(&format!("chmod -R u+rwX .; find . -mindepth 1 -delete; {script} start-{seed} 80"));
    Tree::of(&scene.workspace)
}

fn undo_and_redo(scene: &Scene, seeds: impl Iterator<Item = u64>) {
    let (script, mut serve) = (operations(scene), Serve::start(scene));
    for seed in seeds {
        let (mut dice, mut now) = (Dice(seed), start_afresh(scene, &script, seed));
        let mut checkpoints = Vec::new();
        for call in 0..3 {
            let ran = serve.run(&format!("{script} {seed}-{call} {}", 1 + dice.below(60)));
            ran.clean();
            let before = std::mem::replace(&mut now, Tree::of(&scene.workspace));
            match ran.0["checkpoint"].as_str() {
                Some(id) => checkpoints.push((id.to_owned(), before)),
                None if now.is(&before) => {}
                // A file came and went. No undo is to bring back its folder's time.
                None => {
                    let when = format_args!("seed {seed}: no checkpoint");
                    now.without_folder_times().assert_is(&before.without_folder_times(), when);
                    checkpoints.clear();
                }
            }
        }
        for _ in checkpoints.iter().take(2) {
            let (id, before) = &checkpoints[dice.below(checkpoints.len())];
            for (method, params, wanted) in
                [("undo", json!({ "checkpoint": id }), before), ("redo", json!({}), &now)]
            {
                let reply = serve.request(method, params);
                assert_eq!(reply["type"], "changed", "seed {seed}: {method}: {reply}");
                Tree::of(&scene.workspace).assert_is(wanted, format_args!("seed {seed}: {method}"));
            }
        }
    }
}

#[test]
fn any_script_is_undone_and_redone_exactly() {
    let (first, count) = (count("SHELLVET_SEED", 0), count("SHELLVET_SEEDS", 30));
    let next = std::cell::Cell::new(first);
    each_user(|scene| undo_and_redo(scene, next.replace(next.get() + count)..next.get()));
}

#[test]
fn so_it_is_with_the_state_folder_on_another_filesystem() {
    let (mut scene, elsewhere) = (Scene::new(None), Scene::within(Path::new("/dev/shm"), None));
    scene.set("XDG_STATE_HOME", elsewhere.home.display());
    let first = count("SHELLVET_SEED", 0);
    undo_and_redo(&scene, first..first + count("SHELLVET_SEEDS", 30) / 2);
}

/// Kills `shellvet` within `most`, and with `all` every process of its sandbox at the same moment.
fn kill_during(scene: &Scene, args: &[&str], dice: &mut Dice, most: Duration, all: bool) {
    let mut runner =
        scene.shellvet(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    std::thread::sleep(most.mul_f64(dice.below(1000) as f64 / 1000.0));
    let own = runner.id();
    let kill_others = || {
        let others = scene.processes().into_iter().map(|(pid, _)| pid);
        others.filter(|&pid| all && pid != own).for_each(|pid| signal(pid, "KILL"));
    };
    kill_others();
    runner.kill().and_then(|()| runner.wait()).unwrap();
    eventually("no process", || {
        // The list lacked any that was forked just then, and bubblewrap's child waits for ever.
        kill_others();
        scene.processes().is_empty()
    });
}

#[test]
fn a_kill_during_a_command_or_an_undo_loses_nothing() {
    each_user(|scene| {
        let script = operations(scene);
        let timed = |args: &[&str]| {
            let (start, output) = (Instant::now(), scene.output(args));
            assert!(
                output.status.success(),
                "{args:?}: {}{}",
                text(&output.stderr),
                scene.host("shellvet history")
            );
            start.elapsed()
        };
        let checkpoints = || scene.host("shellvet history --json").matches("\"id\"").count();
        for seed in 0..count("SHELLVET_KILLS", 16) / 2 {
            let (mut dice, before) = (Dice(seed), start_afresh(scene, &script, seed));
            let (run, earlier) = (["run", &format!("{script} {seed} 300")], checkpoints());
            let (running, after) = (timed(&run), Tree::of(&scene.workspace));
            let undoing = timed(&["undo"]).max(timed(&["redo"]));

            kill_during(scene, &["undo"], &mut dice, undoing, false);
            if checkpoints() > earlier {
                Tree::of(&scene.workspace)
                    .assert_is(&after, format_args!("seed {seed}: rolled back"));
                timed(&["undo"]);
            }
            Tree::of(&scene.workspace).assert_is(&before, format_args!("seed {seed}: undone"));

            kill_during(scene, &run, &mut dice, running, seed % 2 == 1);
            if checkpoints() > earlier {
                timed(&["undo"]);
            }
            Tree::of(&scene.workspace).assert_is(&before, format_args!("seed {seed}: killed"));
        }
    });
}
