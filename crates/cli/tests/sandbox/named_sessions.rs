//! `shellvet run --session`, `sessions` and `stop`.

use std::process::Stdio;

use crate::scene::{Ran, Scene, each_user, eventually, signal, text};

fn run(scene: &Scene, command: &str) -> Ran {
    scene.run_with(&["--session", "one"], command)
}

fn listed(scene: &Scene) -> String {
    text(&scene.output(&["sessions"]).stdout)
}

#[test]
fn a_session_keeps_its_shell_and_jobs_until_it_is_stopped() {
    each_user(|scene| {
        let sleeper = scene.opaque("sleep 1000; true");
        run(scene, &format!("mkdir app; cd app; x=1; touch /tmp/reminder; {sleeper} &")).clean();
        assert_eq!(
            run(scene, "basename \"$PWD\"; echo $x; ls /tmp/reminder").clean(),
            "app\n1\n/tmp/reminder\n"
        );
        assert_eq!(
            scene.host(
                "echo in | shellvet run --session one 'cat; echo $x >&2; exit 3' 2>&1 || echo $?"
            ),
            "in\n1\n3\n"
        );
        assert_eq!(scene.host("shellvet run --session two 'echo ${x-none}'"), "none\n");
        assert_eq!(scene.run_with(&["--session", "one", "--mode", "plan"], "touch f").code(), 126);
        assert!(listed(scene).contains("running: mkdir app"), "{}", listed(scene));

        let reach = "import glob, socket, sys\nsys.exit(len(glob.glob(sys.argv[1] + '/*')))";
        let sockets = scene.home.join(".local/state/shellvet/sessions");
        assert_eq!(sockets.read_dir().unwrap().count(), 2);
        assert_eq!(run(scene, &format!("{} {}", scene.python(reach), sockets.display())).code(), 0);

        scene.host("shellvet stop one; ! shellvet stop one 2>/dev/null; shellvet stop --all");
        assert_eq!(listed(scene), "No session is running.\n");
        eventually("its end", || scene.processes().is_empty());
    });
}

#[test]
fn a_changed_policy_or_binary_is_noticed_and_an_idle_session_ends() {
    let scene = Scene::new(None);
    let says = |script: &str| {
        scene.host(&format!(
            "{script}; shellvet run --session one 'echo ${{x-new}}; x=old' 2>&1 || true"
        ))
    };
    assert_eq!(says("true"), "new\n");
    scene.policy("rules = [{ behavior = 'deny', command = 'date' }]");
    assert_eq!((run(&scene, "date").code(), says("true")), (126, "old\n".into()));
    scene.policy("mode = 1");
    assert!(says("true").contains("policy.toml"));
    scene.policy("sandbox.passEnv = ['A']");
    assert!(says("true").ends_with(
        "settings have changed, so the session starts again, with a new shell and no jobs.\nnew\n"
    ));
    assert!(
        says("cp ../../bin/shellvet ../copy; mv ../copy ../../bin/shellvet")
            .contains("has been replaced")
    );
    scene.policy("sandbox.idleTimeout = 100");
    says("true");
    eventually("its end", || scene.processes().is_empty());
}

#[test]
fn clients_share_one_session_and_a_killed_one_ends_only_its_command() {
    let scene = Scene::new(None);
    scene
        .host("for n in 1 2 3 4 5 6; do shellvet run --session one \"touch /tmp/$n\" & done; wait");
    assert_eq!(run(&scene, "ls /tmp/[1-6] | wc -l").clean(), "6\n");
    for (name, status) in [("KILL", None), ("TERM", Some(143))] {
        let command = format!("touch {name}; sleep 1000");
        let mut client = scene
            .shellvet(&["run", "--session", "one", &command])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        eventually("its start", || scene.has(name));
        signal(client.id(), name);
        assert_eq!(client.wait().unwrap().code(), status);
        eventually("its end", || run(&scene, "pgrep -x sleep").code() == 1);
    }
    scene.host("shellvet stop one");
}
