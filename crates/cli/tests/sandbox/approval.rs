//! An approval covers one call, once.

use serde_json::{Value, json};

use crate::scene::{Ran, Scene};
use crate::serve::Serve;

fn asking(scene: &Scene) -> Serve {
    let mut serve = Serve::start(scene);
    serve.request("setMode", json!({ "mode": "default" }));
    serve
}

fn token(serve: &mut Serve, command: &str) -> Value {
    serve.request("check", json!({ "call": { "command": command } }))["checked"]["token"].take()
}

fn run(serve: &mut Serve, command: &str, mut params: Value) -> Ran {
    params["call"] = json!({ "command": command });
    let id = serve.send("run", params);
    serve.result(id)
}

#[test]
fn a_token_works_once_for_its_own_call_folder_and_policy() {
    let scene = Scene::new(None);
    scene.host("mkdir sub");
    let mut serve = asking(&scene);
    assert_eq!(run(&mut serve, "touch a", json!({})).0["refusal"], "needsApproval");
    assert_eq!(
        run(&mut serve, "touch a", json!({ "approval": "forged" })).0["refusal"],
        "approvalInvalid"
    );
    for (command, cwd) in [("touch b", "."), ("touch a", "sub")] {
        let approval = token(&mut serve, "touch a");
        assert_eq!(
            run(&mut serve, command, json!({ "approval": approval, "cwd": cwd })).0["refusal"],
            "approvalInvalid"
        );
    }
    let approval = token(&mut serve, "touch a");
    serve.request("addRules", json!({ "rules": [{ "behavior": "deny", "content": "other" }] }));
    assert_eq!(
        run(&mut serve, "touch a", json!({ "approval": approval })).0["refusal"],
        "approvalInvalid"
    );
    assert_eq!(scene.host("find . -type f"), "");

    let approval = token(&mut serve, "touch a");
    run(&mut serve, "touch a", json!({ "approval": approval })).clean();
    assert!(scene.has("a"));
    assert_eq!(
        run(&mut serve, "touch a", json!({ "approval": approval })).0["refusal"],
        "approvalInvalid"
    );
}

#[test]
fn a_token_expires() {
    let scene = Scene::new(None);
    scene.policy("[sandbox]\napprovalTimeout = 1");
    let mut serve = asking(&scene);
    let approval = token(&mut serve, "touch a");
    std::thread::sleep(std::time::Duration::from_millis(5));
    assert_eq!(
        run(&mut serve, "touch a", json!({ "approval": approval })).0["refusal"],
        "approvalInvalid"
    );
}

#[test]
fn a_mode_switched_while_asking_wins() {
    let scene = Scene::new(None);
    let mut serve = asking(&scene);
    let id = serve.send("run", json!({ "call": { "command": "touch a" }, "ask": true }));
    let question = serve.until(id, "ask")["question"].take();
    serve.request("setMode", json!({ "mode": "plan" }));
    serve.request("answer", json!({ "question": question, "approve": true }));
    assert_eq!(serve.result(id).0["refusal"], "denied");
    assert!(!scene.has("a"));
}

#[test]
fn an_approval_does_not_cover_a_wider_grant() {
    let scene = Scene::new(None);
    let mut serve = Serve::start(&scene);
    let command = scene.opaque("touch a");
    serve.request("setMode", json!({ "mode": "plan" }));
    let approval = token(&mut serve, &command);
    serve.request("setMode", json!({ "mode": "default" }));
    assert_eq!(
        run(&mut serve, &command, json!({ "approval": approval })).0["refusal"],
        "approvalInvalid"
    );
}

#[test]
fn a_rejection_lasts_until_it_is_cleared() {
    let scene = Scene::new(None);
    let mut serve = asking(&scene);
    let earlier = token(&mut serve, "touch a");
    let id = serve.send("run", json!({ "call": { "command": "touch a" }, "ask": true }));
    let question = serve.until(id, "ask")["question"].take();
    serve.request("answer", json!({ "question": question, "approve": false }));
    assert_eq!(serve.result(id).0["refusal"], "rejected");
    assert_eq!(run(&mut serve, "touch  'a'", json!({ "ask": true })).0["refusal"], "rejected");
    assert_eq!(run(&mut serve, "touch a", json!({ "approval": earlier })).0["refusal"], "rejected");

    serve.request("clearRejections", json!({}));
    let id = serve.send("run", json!({ "call": { "command": "touch a" }, "ask": true }));
    serve.until(id, "ask");
    serve.request("cancel", json!({ "request": id }));
    assert_eq!(serve.result(id).0["status"], "cancelled");
    assert!(!scene.has("a"));
    serve.run("touch a").clean();
}

#[test]
fn credentials_reach_only_an_approved_call_of_their_command_alone() {
    crate::scene::each_user(|scene| {
        let socket = scene.home.join("agent.sock");
        let agent = std::os::unix::net::UnixListener::bind(&socket).unwrap();
        std::fs::set_permissions(&socket, std::os::unix::fs::PermissionsExt::from_mode(0o777))
            .unwrap();
        std::thread::spawn(move || {
            agent
                .incoming()
                .flatten()
                .for_each(|mut client| drop(std::io::Write::write_all(&mut client, b"agent")));
        });
        scene.set("DEPLOY_VALUE", "dummy-credential");
        scene.set("SSH_AUTH_SOCK", socket.display());
        let script = scene.python(
            "import os, socket\nprint(os.environ.get('DEPLOY_VALUE'))\nif 'SSH_AUTH_SOCK' in os.environ:\n \
             s = socket.socket(socket.AF_UNIX); s.connect(os.environ['SSH_AUTH_SOCK']); print(s.recv(9).decode())",
        );
        scene.host(&format!(
            "cd ../../bin; printf '#!/bin/sh\\n{script}' > deploy; chmod +x deploy"
        ));
        scene.policy("[[sandbox.credentials]]\ncommand = 'deploy now'\nenv = ['DEPLOY_VALUE']\nsshAgent = true");
        let mut serve = asking(scene);
        assert_eq!(serve.run("deploy now").clean(), "dummy-credential\nagent\n");
        for other in ["deploy later", "deploy now; true", "A=1 deploy now", "deploy now | cat"] {
            assert_eq!(serve.run(other).clean(), "None\n", "{other}");
        }
        serve.request("setMode", json!({ "mode": "yolo" }));
        assert_eq!(serve.run("deploy now").clean(), "None\n");
    });
}

#[test]
fn the_audit_log_has_every_step_and_no_secret() {
    crate::scene::each_user(|scene| {
        scene.set("SERVICE_TOKEN", "dummy-value-1234");
        let mut serve = asking(scene);
        serve.run(&format!("{} dummy-value-1234 PASSWORD=hunter22", scene.opaque("touch a.key")));
        let trail = serve.request("audit", json!({}))["records"].take();
        let events: Vec<_> =
            trail.as_array().unwrap().iter().map(|it| it["event"].as_str().unwrap()).collect();
        assert_eq!(
            events,
            ["mode", "decision", "decision", "approval", "started", "violation", "exit"]
        );
        let log = scene.host("printf '{\"cut' >> ~/.local/state/shellvet/audit.jsonl; shellvet run true; shellvet log --json");
        assert_eq!(log.lines().count(), 10);
        assert!(
            log.contains("[redacted]") && !log.contains("dummy-value") && !log.contains("hunter22")
        );
        assert!(scene.host("shellvet log -n 3").contains("exit 0"));

        // Not even when home is the workspace.
        scene.workspace = scene.home.clone();
        scene.all_fail("cat .local/state/shellvet/audit.jsonl\necho >> .local/state/shellvet/audit.jsonl\nmv .local other\necho >> .config/shellvet/policy.toml");
    });
}
