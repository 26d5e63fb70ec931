//! Asking for a protected path, or for a folder outside the workspace.

use serde_json::{Value, json};

use crate::scene::{Ran, Scene, each_user};
use crate::serve::Serve;

/// Runs a script, answers each of its questions with `approve`, and returns their paths too.
fn answering(scene: &Scene, serve: &mut Serve, script: &str, approve: bool) -> (Ran, Vec<Value>) {
    let call = json!({ "command": scene.opaque(script) });
    let (id, mut asked) = (serve.begin("run", json!({ "call": call, "askPaths": true })), vec![]);
    loop {
        let mut message = serve.next(id);
        if message["type"] != "pathAsk" {
            return (Ran(message["result"].take()), asked);
        }
        serve.request("answer", json!({ "question": message["question"], "approve": approve }));
        asked.push(message["paths"].take());
    }
}

#[test]
fn an_approval_covers_the_paths_that_the_call_names() {
    each_user(|scene| {
        scene.host("echo A=1 > .env.example; echo REAL=dummy > .env; mkdir test");
        let mut serve = Serve::start(scene);
        let unapproved = json!({ "call": { "command": "cp .env.example .env.local" } });
        assert_eq!(serve.request("run", unapproved)["result"]["refusal"], "needsApproval");
        serve.run("cp .env.example .env.local").clean();
        // It is the session's own now, so nobody is asked.
        let own = json!({ "call": { "command": "echo B=2 >> .env.local; cat .env.local" } });
        assert_eq!(serve.request("run", own)["result"]["stdout"], "A=1\nB=2\n");
        assert_eq!(serve.run("echo B=2 >> .env").0["refusal"], "denied");

        let script = scene.opaque("echo key > test/a.pem; ! echo key > test/b.pem");
        let ran = serve.call(json!({ "command": script, "paths": ["test/a.pem", "test"] }));
        assert_eq!((ran.code(), ran.blocked("protected")), (0, vec!["test/b.pem"]));
        assert!(scene.has("test/a.pem") && !scene.has("test/b.pem"));
        assert_eq!(scene.read(".env"), "REAL=dummy\n");
    });
}

#[test]
fn a_script_waits_for_one_answer_about_a_group_of_files() {
    each_user(|scene| {
        scene.host("git init -q");
        let mut serve = Serve::start(scene);
        let hooks =
            "for h in pre-commit pre-push; do echo : > .git/hooks/$h; chmod +x .git/hooks/$h; done";
        let (ran, asked) = answering(scene, &mut serve, hooks, true);
        ran.clean();
        assert!(asked == [json!([".git/hooks/pre-commit"])] && scene.has(".git/hooks/pre-push"));
        // An approval ends with its call, and a rejection lasts.
        for questions in [1, 0] {
            let (ran, asked) = answering(scene, &mut serve, "rm .git/hooks/pre-push", false);
            assert_eq!(ran.blocked("protected"), [".git/hooks/pre-push"]);
            assert_eq!(asked.len(), questions);
        }
        let unasked = scene.run_with(&["--mode", "yolo"], &scene.opaque("touch .mcp.json"));
        assert!(unasked.blocked("protected") == [".mcp.json"] && !scene.has(".mcp.json"));
    });
}

#[test]
fn some_paths_are_never_asked_about() {
    each_user(|scene| {
        scene.host("echo dummy > .env; echo dummy > .envrc; touch kept");
        scene.policy("[sandbox.filesystem]\ndenyWrite = ['kept']");
        let script = "for f in .env .envrc kept shellvet.toml; do ! echo x >> $f; done";
        let (ran, asked) = answering(scene, &mut Serve::start(scene), script, true);
        assert_eq!((ran.blocked("protected").len(), asked), (4, vec![]));
        assert_eq!(scene.host("cat .env .envrc kept"), "dummy\ndummy\n");
    });
}

#[test]
fn a_new_folder_beside_the_workspace_behaves_as_outside() {
    each_user(|scene| {
        scene.host("git init -q; mkdir src ../users; echo a > src/a; git add .; git commit -qm a");
        let mut serve = Serve::start(scene);
        serve.run("echo A=1 > .env; echo kept > /tmp/memo").clean();
        serve.run("mkdir -m 750 ../empty && cp -r src ../copy && false && mkdir ../unused");
        assert_eq!(scene.host("stat -c %a ../empty; ls ../copy"), "750\na\n");
        assert!(!scene.has("../unused"));
        assert_eq!(serve.run("cat .env /tmp/memo").clean(), "A=1\nkept\n");
        assert_eq!(serve.run("touch ../users/a").0["refusal"], "denied");

        serve.run("git worktree add -q ../fix").clean();
        let script = scene.opaque("echo b > b; git add b; git commit -qm b");
        scene.run_with(&[], &format!("cd ../fix && {script}")).clean();
        assert_eq!(scene.host("git log --format=%s fix"), "b\na\n");
        let unapproved = scene.run("cat ../fix/b; touch ../fix/c");
        assert_eq!((unapproved.stdout(), unapproved.blocked("readOnly").len()), ("b\n", 1));
        let inner = scene.run_with(&["--path", "../fix"], &scene.opaque("touch ../fix/.mcp.json"));
        assert_eq!(inner.blocked("protected").len(), 1);
        serve.run("git worktree remove ../fix").clean();
        assert!(!scene.has("../fix"));
    });
}

#[test]
fn ask_write_opens_a_folder_for_one_call() {
    each_user(|scene| {
        scene.host("mkdir ~/notes; echo a > ~/notes/a");
        scene.policy("[sandbox.filesystem]\naskWrite = ['~/notes']\naskNewFolders = false");
        assert_eq!(scene.run("echo b >> ../notes/a").blocked("readOnly").len(), 1);
        scene.run_with(&[], "echo b >> ~/notes/a").clean();
        assert_eq!(scene.read("../notes/a"), "a\nb\n");
        assert_eq!(scene.run_with(&[], "mkdir ../new").0["refusal"], "denied");
    });
}

#[test]
fn approving_a_folder_does_not_open_the_hooks_of_a_repository_in_it() {
    each_user(|scene| {
        scene.host("git init -q ../main; cd ../main; git commit -q --allow-empty -m a; git worktree add -qb w '../work space'");
        scene.policy("sandbox.filesystem.askWrite = ['~/main']");
        let hook = scene.opaque("touch ../main/.git/hooks/pre-push");
        assert_eq!(scene.run_with(&["--path", "../main"], &hook).blocked("protected").len(), 1);
    });
}

#[test]
fn a_template_and_a_virtual_environment_need_no_approval() {
    each_user(|scene| {
        scene.works("mkdir -p app/.vscode; echo {} > app/.vscode/extensions.json");
        for command in ["python3 -m venv --without-pip .env", ".env/bin/python -c 1"] {
            assert!(scene.output(&["run", command]).status.success(), "{command}");
        }
    });
}
