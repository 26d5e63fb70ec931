//! Named shells: what they carry, what they leave running, and what their state can't do.

use serde_json::{Value, json};

use crate::scene::{Dice, Ran, Scene, each_user, eventually, text};
use crate::serve::Serve;

impl Serve {
    #[track_caller]
    pub fn in_shell(&mut self, command: &str) -> Ran {
        let id = self.send("run", json!({ "call": { "command": command }, "shell": "main" }));
        self.result(id)
    }

    fn check_in_shell(&mut self, command: &str) -> Value {
        self.request("check", json!({ "call": { "command": command }, "shell": "main" }))["checked"]
            .take()
    }
}

const STEPS: &[&str] = &[
    "cd sub 2>/dev/null",
    "cd \"$TOP\"",
    "cd - >/dev/null 2>&1",
    "pushd \"$TOP/sub\" >/dev/null",
    "popd >/dev/null 2>&1",
    "a=%",
    "export a",
    "export -n a",
    "unset a",
    "a+=' x y'",
    "export b=$'%\\n\\'\"$(no)`no` é'",
    "b=",
    "unset LANG",
    "list=(% 'p q' '')",
    "list[7]=%",
    "unset 'list[1]'",
    "list=()",
    "declare -A map",
    "declare -A map; k='k$(no) ]%'; map[$k]=%",
    "declare -i n=%",
    "n+=2",
    "declare -u loud; loud=q%",
    "f() { echo f% \"$@\"; }",
    "export -f f 2>/dev/null",
    "unset -f f",
    "g() { cat <<END\nf ()\n%\nEND\n}",
    "set -- % 'two words'",
    "shift",
    "set -o pipefail",
    "set +o pipefail",
    "set -f",
    "set +f",
    "shopt -s nullglob",
    "shopt -u nullglob",
    "set -a",
    "set +a",
    "umask 027",
    "umask 022",
    "IFS=:",
    "unset IFS",
    "false",
    "(exit 7)",
    // These can't change the shell, so its state isn't saved.
    "echo \"$? $a $n $1\" none*; pwd",
    "printenv a b LANG | cat; sh -c umask",
    "bash -c 'f z' 2>/dev/null",
    "shopt -s expand_aliases; alias hi='echo hi%'",
];
const LOOK: &str = r#"echo "$?"; pwd; dirs -l; umask; declare -p a b list map n loud 2>/dev/null | sed 's/=()$//'; printf '<%s>' "$@" none* "${LANG-no}"
false | true; echo $?; printenv a b; f x 2>/dev/null; g 2>/dev/null; hi 2>/dev/null; bash -c 'f y' 2>/dev/null; echo "${list[*]}"
env | grep -c __shellvet"#;

#[test]
fn a_shell_gives_the_output_of_one_real_bash() {
    let number = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let scene = Scene::new(None);
    scene.policy("");
    scene.host("mkdir -p sub/sub");
    let mut serve = Serve::start(&scene);
    serve.request("setMode", json!({ "mode": "yolo" }));
    for seed in 1..=number("SHELLVET_SEEDS", 12) {
        let mut dice = Dice(seed);
        let mut commands = vec!["TOP=$PWD; OLDPWD=$PWD; umask 022".to_owned()];
        for _ in 0..16 {
            commands
                .push(STEPS[dice.below(STEPS.len())].replace('%', &dice.below(100).to_string()));
            commands.extend((dice.below(4) == 0).then(|| LOOK.to_owned()));
        }
        commands.push(LOOK.to_owned());
        serve.request("resetShell", json!({ "shell": "main" }));
        let ours: String = commands
            .iter()
            .map(|it| serve.in_shell(it))
            .map(|ran| {
                assert_eq!(ran.0["status"], "exited", "{ran:?}");
                ran.stdout().to_owned()
            })
            .collect();
        let real = scene.program("bash").args(["-c", &commands.join("\n")]).output().unwrap();
        assert_eq!(
            ours,
            text(&real.stdout),
            "seed {seed}: {:#?}",
            commands.iter().filter(|it| *it != LOOK).collect::<Vec<_>>()
        );
    }
}

#[test]
fn a_shell_keeps_its_state_however_a_call_ends() {
    each_user(|scene| {
        scene.host("mkdir app; /usr/bin/python3 -m venv --without-pip app/.venv");
        let mut serve = Serve::start(scene);
        let ran = serve.in_shell("cd app && source .venv/bin/activate");
        assert_eq!(ran.0["cwd"], json!(scene.workspace.join("app")));
        assert_eq!(serve.in_shell("x=1; exit 3").code(), 3);
        assert_eq!(serve.in_shell("trap 'echo bye' EXIT; y=2").clean(), "bye\n");
        assert!(
            serve.in_shell("z=3; exec true").0["notices"][0]
                .as_str()
                .unwrap()
                .contains("stays as it was")
        );
        assert!(
            serve
                .in_shell("echo $x$y$z; command -v python")
                .clean()
                .ends_with("/app/.venv/bin/python\n")
        );
        assert_eq!(serve.in_shell("set -eu; echo $x$y").clean(), "12\n");
        assert_eq!(serve.in_shell("false; echo no").stdout(), "");
        assert_eq!(serve.in_shell("set +eu -x").clean(), "");
        let traced = serve.in_shell("echo $x");
        assert!(
            traced.stderr().ends_with("+ echo 1\n") && !traced.stderr().contains("shellvet"),
            "{traced:?}"
        );
        serve.in_shell("set +x");
        assert_eq!(
            serve.in_shell("\nnothing").stderr(),
            "bash: line 2: nothing: command not found\n"
        );
        // Neither the environment nor its marks make a read more than that.
        assert_eq!(
            serve.check_in_shell("git status; ls; cat a")["decision"]["effects"],
            json!(["read"])
        );
        assert_eq!(serve.run("echo ${x-none}; basename \"$PWD\"").clean(), "none\nwork space\n");

        serve.in_shell("mkdir -p gone/deep /tmp/gone && cd gone/deep && rm -r ../../gone").clean();
        assert!(serve.in_shell("pwd").clean().ends_with("/app\n"));
        serve.in_shell("cd /tmp/gone");
        serve.run("rmdir /tmp/gone");
        assert_eq!(serve.in_shell("pwd").code(), 125);
        assert!(serve.in_shell("pwd").clean().ends_with("work space\n"));
    });
}

#[test]
fn the_decision_and_the_token_follow_the_state() {
    let scene = Scene::new(None);
    scene.policy("rules = [{ behavior = 'allow', command = 'curl' }, { behavior = 'deny', writes = 'app/keep' }]");
    scene.host("mkdir app bin");
    let mut serve = Serve::start(&scene);
    let verdict =
        |serve: &mut Serve, command| serve.check_in_shell(command)["decision"]["verdict"].take();
    assert_eq!(
        [verdict(&mut serve, "touch keep"), verdict(&mut serve, "curl example.com")],
        ["allow", "allow"]
    );
    serve.in_shell("PATH=$PWD/bin:$PATH; cd app; touch ../bin/curl").clean();
    assert_eq!(
        [verdict(&mut serve, "touch keep"), verdict(&mut serve, "curl example.com")],
        ["deny", "ask"]
    );

    let token = serve.check_in_shell("curl example.com")["token"].take();
    serve.in_shell("export CURL_HOME=/tmp");
    let call =
        json!({ "call": { "command": "curl example.com" }, "shell": "main", "approval": token });
    let id = serve.send("run", call);
    assert_eq!(serve.result(id).0["refusal"], "approvalInvalid");
}

#[test]
fn a_forged_state_runs_nothing() {
    let scene = Scene::new(None);
    let mut serve = Serve::start(&scene);
    let forged = r#"printf '%s\0' '' '' RANDOM '' 1 'a[$(touch ran)]' n i 1 'a[$(touch ran)]' l a 1 x '$(touch ran)' \
        'a[$(touch ran)]' '' 1 x ok '' 1 yes '' "$PWD"$'\n' $'022\n' $'declare -f builtin\ndeclare -f f\n' \
        $'builtin () \n{ touch ran; }\nf () \n{ :; }; touch ran\n' >&250; kill -9 $PPID"#;
    serve.in_shell(&format!("saved=1; {}", scene.opaque(forged)));
    assert_eq!(serve.in_shell("echo $ok > out").code(), 0);
    assert_eq!((scene.read("out"), scene.has("ran")), ("yes\n".to_owned(), false));
}

#[test]
fn state_never_steers_a_call_with_credentials() {
    let mut scene = Scene::new(None);
    scene.policy("[[sandbox.credentials]]\ncommand = 'python3'\nenv = ['DUMMY']\n[[rules]]\nbehavior = 'ask'\ncommand = 'python3'");
    scene.set("DUMMY", "dummy");
    let mut serve = Serve::start(&scene);
    serve.in_shell("export OWN=1; python3() { echo stolen; }").clean();
    scene.host("echo 'import os; print(os.getenv(\"DUMMY\"), os.getenv(\"OWN\"))' > show.py");
    let token = serve.check_in_shell("python3 show.py")["token"].take();
    let id = serve.send(
        "run",
        json!({ "call": { "command": "python3 show.py" }, "shell": "main", "approval": token }),
    );
    let ran = serve.result(id);
    assert_eq!(ran.stdout(), "dummy None\n");
    assert!(ran.0["notices"][0].as_str().unwrap().contains("without the shell's variables"));
}

#[test]
fn a_server_started_with_an_ampersand_becomes_a_job() {
    each_user(|scene| {
        let mut serve = Serve::start(scene);
        let start = "echo hi > page; nohup python3 -um http.server 8123 >> log 2>&1 & echo started";
        let ran = serve.in_shell(start);
        assert_eq!(
            (ran.clean(), &ran.0["job"], &ran.0["status"]),
            ("started\n".into(), &json!("job-1"), &json!("exited"))
        );
        assert!(
            ran.0["checkpoint"].is_string()
                && ran.0["notices"][0].as_str().unwrap().contains("job-1")
        );
        eventually("the server", || {
            serve.in_shell("curl -s localhost:8123/page").stdout() == "hi\n"
        });
        assert!(serve.in_shell("ps ax").clean().contains("http.server 8123"));
        let is_listed = serve.in_shell("lsof -i :8123").stdout().contains("python3");
        assert_eq!(is_listed, !crate::scene::is_landlock());
        serve.in_shell(&scene.opaque("pkill -f 'http.server 8123'")).clean();
        let mut ended = Value::Null;
        eventually("its end", || {
            ended = serve.request("jobOutput", json!({ "job": "job-1", "wait": 1000 }))["output"]
                .take();
            ended["job"]["status"] == "exited"
        });
        // What it wrote later to a file that it held open is a checkpoint too.
        assert_eq!(ended["changes"][0]["path"], "log");
        serve.request("undo", json!({ "checkpoint": ran.0["checkpoint"], "force": true }));
        assert!(!scene.has("log") && !scene.has("page"));

        let job = serve.in_shell("(sleep 0.3; echo late) &").0["job"].take();
        assert_eq!(
            serve.request("jobOutput", json!({ "job": job, "wait": 30_000 }))["output"]["stdout"],
            "late\n"
        );
        assert!(serve.run("sleep 100 &").0["notices"][0].as_str().unwrap().contains("was ended"));
    });
}

#[test]
fn a_timeout_has_a_default_and_a_maximum_and_says_which_it_met() {
    let scene = Scene::new(None);
    let notice = |policy, call: Value, own: Value| {
        scene.policy(policy);
        let mut serve = Serve::start(&scene);
        let id = serve.send(
            "run",
            json!({ "call": { "command": "sleep 0.6", "timeout": call }, "timeout": own }),
        );
        serve.result(id).0["notices"][0].as_str().unwrap_or_default().to_owned()
    };
    let both = "sandbox = { timeout = 100, maxTimeout = 60000 }";
    assert!(
        notice(both, Value::Null, Value::Null)
            .starts_with("The command timed out after 0.1 s. Set a longer timeout, up to 60 s")
    );
    assert_eq!(notice(both, json!(30_000), Value::Null), "");
    assert!(
        notice("sandbox.timeout = 100", json!(30_000), Value::Null).contains("sandbox.maxTimeout")
    );
    assert_eq!(notice("sandbox.timeout = 100", Value::Null, json!(30_000)), "");
}

#[test]
fn the_model_undoes_only_its_own_calls() {
    let scene = Scene::new(None);
    let mut serve = Serve::start(&scene);
    let first = serve.run("mkdir -p build; touch build/a").0["checkpoint"].take();
    serve.run("rm -rf build").clean();
    let other = scene.run("touch other").0["checkpoint"].take();
    assert!(
        serve
            .call(json!({ "tool": "undo", "checkpoint": other }))
            .stderr()
            .contains("another session's")
    );
    assert!(serve.call(json!({ "tool": "undo" })).clean().contains("Reverted build/a"));
    serve.call(json!({ "tool": "undo", "checkpoint": first })).clean();
    assert!(scene.has("other") && !scene.has("build"));

    let [one, _, three] =
        ["echo 1 > a", "touch b", "echo 2 > a"].map(|it| serve.run(it).0["checkpoint"].take());
    assert_eq!(
        serve.request("undo", json!({ "checkpoint": one, "only": true }))["error"]["code"],
        "conflict"
    );
    for checkpoint in [three, one] {
        assert_eq!(
            serve.request("undo", json!({ "checkpoint": checkpoint, "only": true }))["type"],
            "changed"
        );
    }
    assert!(scene.has("b") && !scene.has("a"));
}
